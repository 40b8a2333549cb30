"""Prints the statements of the loop IR as C."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import Any

import numpy as np

from dy2st.backends.native.c.code import Code
from dy2st.backends.native.loops import expressions as ir
from dy2st.backends.native.loops.arranging import SHORT
from dy2st.backends.native.loops.statements import (
    Declare,
    Do,
    If,
    Let,
    Loop,
    Search,
    Statement,
    Store,
    Trips,
)
from dy2st.backends.native.scalars import (
    blend_template,
    c_type,
    doubt_template,
    element_type,
    node_template,
    template,
)
from dy2st.graph.ir import Node

_PRAGMAS = {
    Trips.IN_ORDER: "",
    Trips.UNROLLED: f"#pragma GCC unroll {SHORT}",
    Trips.IN_VECTORS: "#pragma omp simd",
    Trips.ROLLED_UP: "ROLLED_SIMD",
}
_SUM_STEPS = {
    "of": "{sum}_of({0}, {1})",
    "start": "{sum}_start(&{0}, {1}, {2})",
    "room": "{0}.terms + {0}.filled",
    "take": "{sum}_take(&{0}, {1})",
    "absorb": "{sum}_absorb(&{0}, {1} + {2}, {3})",
    "total": "{sum}_total(&{0})",
    "hand_on": "(({sum} *){1})[{2}] = {0}",
}


def sum_type(code: Code, dtype: np.dtype) -> str:
    macros = f"#define SUM NAME\n#define TERM {c_type(dtype)}\n"
    macros += f"#define PART {c_type(np.finfo(dtype).dtype)}\n"
    return code.define("sum", macros + '#include "sums.h"')


class Printer:
    def __init__(self, code: Code) -> None:
        self.code = code
        self.names: dict[ir.Scalar, str] = {}
        self.in_vectors = False
        self.outside: Container[ir.Scalar] = ()
        """What was named before the innermost loop began."""

    def text(self, scalar: ir.Scalar) -> str:
        """An expression that can be the operand of any other."""
        code = self.code
        match scalar:
            case _ if scalar in self.names:
                return self.names[scalar]
            case ir.Given(value=value, axis=axis):
                return code.name(value) if axis is None else code.sizes(value)[axis]
            case ir.Named(variable=variable):
                return code.text(variable)  # type: ignore[arg-type]
            case ir.Index():
                return self.index(scalar)
            case ir.Load():
                return self.formula(scalar)
        return f"({self.formula(scalar)})"

    def index(self, index: ir.Index) -> str:
        terms = [
            " * ".join([*map(self.text, monomial), *([f"{count}L"] if count != 1 else [])]) or "1L"
            for monomial, count in index.terms.items()
        ]
        text = " + ".join(terms) or "0L"
        return (
            text
            if len(terms) < 2 and index.terms.get((), 1) > 0 and " " not in text
            else f"({text})"
        )

    def formula(self, scalar: Any) -> str:
        operands = scalar.operands
        match scalar:
            case ir.Load():
                form: Any = "{0}[{1}]"
            case ir.Apply(name="where", is_pointer=True):
                form = "{0} ? {1} : {2}"
            case ir.Apply(name="where") if self.is_uniform(operands[0]):
                form = blend_template(scalar.dtype)
            case ir.Apply(node=None):
                form = template(scalar.name, operands[-1].dtype)
            case ir.Apply(node=Node() as node):
                form = node_template(node, self.in_vectors)
            case ir.Doubt(operands=(doubted,)):
                form, operands = doubt_template(doubted.node), doubted.operands
            case _:
                form = _SUM_STEPS[scalar.step].replace("{sum}", sum_type(self.code, scalar.dtype))
        return form.format(*map(self.text, operands))

    def is_uniform(self, test: ir.Scalar) -> bool:
        """Whether it is the same in every lane. GCC 12 cannot vectorise a `?` on such a test."""
        return self.in_vectors and (test in self.outside or isinstance(test, ir.Given | ir.Named))

    def name(self, scalar: ir.Scalar, stem: str) -> str:
        self.names[scalar] = self.code.fresh(stem)
        return self.names[scalar]

    def print(self, statements: Iterable[Statement]) -> None:
        for statement in statements:
            self.statement(statement)

    def statement(self, statement: Statement) -> None:
        code = self.code
        match statement:
            case Let(scalar, value):
                text = self.formula(scalar) if value is None else self.text(value)
                ctype = (
                    f"{element_type(scalar.dtype)} *" if scalar.is_pointer else c_type(scalar.dtype)
                )
                code.line(f"{ctype} {self.name(scalar, 't')} = {text};")
            case Declare(ir.Local(length=None) as state):
                code.line(f"{sum_type(code, state.dtype)} {self.name(state, 'r')};")
            case Declare(array):
                name = self.name(array, "r")
                code.line(f"{element_type(array.dtype)} {name}[{array.length or 1}] ALIGNED;")
            case Store(pointer, position, value):
                code.line(f"{self.text(pointer)}[{self.text(position)}] = {self.text(value)};")
            case Do(action):
                code.line(f"{self.formula(action)};")
            case If(test, then, otherwise):
                self.scope(f"if ({self.text(test)})", then)
                if otherwise:
                    self.scope("else", otherwise)
            case Loop(body=body) if any(isinstance(part, Loop) for part in body):
                self.loop(statement, "OUTER")
            case Loop():
                self.loop(statement, _PRAGMAS[statement.trips])
            case Search(found, loop, tests):
                code.line(f"int64_t {self.name(found, 'r')} = 0;")
                pragma = f"{_PRAGMAS[Trips.IN_VECTORS]} reduction(|: {self.text(found)})"
                self.loop(loop, pragma, [(found, test) for test in tests])

    def scope(self, header: str, body: list[Statement]) -> None:
        outer = dict(self.names)
        with self.code.braces(header):
            self.print(body)
        self.names = outer

    def loop(self, loop: Loop, pragma: str, tests: Iterable[tuple[Any, Any]] = ()) -> None:
        outer, was_in_vectors = dict(self.names), self.in_vectors
        self.outside = outer
        start, stop, step = (self.text(ir.Index.of(n)) for n in (loop.start, loop.stop, loop.step))
        i, self.in_vectors = (
            self.name(loop.counter, "i"),
            loop.trips in (Trips.IN_VECTORS, Trips.ROLLED_UP),
        )
        self.code.lines([pragma] if pragma else [])
        with self.code.braces(f"for (int64_t {i} = {start}; {i} < {stop}; {i} += {step})"):
            self.print(loop.body)
            self.code.lines([f"{self.text(found)} |= {self.text(test)};" for found, test in tests])
        self.names, self.in_vectors = outer, was_in_vectors
