"""Fused loop nests: element-wise results, reductions and updates over one iteration space."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np

from dy2st.backends.native.code import MAX_SMALL_SIZE, Code, offset, product
from dy2st.backends.native.elements import (
    Elements,
    Flat,
    Index,
    address,
    broadcast_index,
    cone,
    reads_flat,
    window_index,
)
from dy2st.backends.native.functions import Variable
from dy2st.backends.native.fusion import cost_of
from dy2st.backends.native.scalars import c_type, identity_of, template
from dy2st.graph.ir import Constant, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.reductions import reduce

LANES = 256
"""A reduction along the innermost axis keeps this many totals, and folds them at the end."""
PARALLEL_WORK = 400_000
"""Less work than this is done before threads could agree on it."""
SEQUENTIAL_BELOW = 8
"""NumPy adds fewer values than this in order, and so do we."""


@dataclass
class Reduction:
    node: Node
    target: Variable
    """The result, or one partial result for each chunk if threads share the reduced axis."""
    is_partial: bool = False

    def combined(self, left: str, right: str) -> str:
        return str(template(self.node.attrs["kind"], self.node.output.dtype)).format(left, right)

    @property
    def identity(self) -> str:
        return identity_of(self.node.attrs["kind"], self.node.output.dtype)


@dataclass
class Nest:
    """The loops of a kernel, and the statements that open and close each level."""

    names: list[str]
    bounds: list[tuple[str, str]]
    inner: int | None
    """The length of the innermost loop, if it is known."""
    in_blocks: bool = False
    opening: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    closing: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))

    @property
    def is_short(self) -> bool:
        return self.inner is not None and self.inner < SEQUENTIAL_BELOW


class LoopNest:
    """Runs `roots` over `space`, the array or window whose indices the loops count."""

    def __init__(
        self, code: Code, lazy: set[Node], roots: Sequence[Node], stored: Sequence[Node]
    ) -> None:
        self.code, self.stored, first = code, stored, roots[0]
        self.update = first if first.op is views.update else None
        reductions = [node for node in roots if node.op is reduce]
        self.computed = lazy | {
            node for node in roots if node not in reductions and node is not self.update
        }
        read = [
            n.inputs[0] if n.op is reduce else n.inputs[1] if n is self.update else n.output
            for n in roots
        ]
        if self.update:
            window = views.window_of(first)
            self.shape, self.extents = window.dims, [code.place(size).data for size in window.shape]
        else:
            self.shape, self.extents = read[0].shape, list(code.place(read[0]).sizes)
        self.is_flat = (
            not self.update
            and not any(node.output.shape for node in reductions)
            and all(reads_flat(value, self.computed) for value in read)
        )
        self.cost = len(roots) + sum(map(cost_of, cone(read, self.computed)))
        self.axes = [axis for axis, size in enumerate(self.shape) if size != 1]
        self.axes = self.axes[:1] if self.is_flat else self.axes
        self.static_size = (
            math.prod(self.shape) if all(isinstance(s, int) for s in self.shape) else None
        )
        self.reductions = [Reduction(node, self.result_of(node)) for node in reductions]

    def result_of(self, node: Node) -> Variable:
        data = (
            self.code.place(node.output).data
            if node.output.shape
            else self.code.local_array(node.output.dtype, 1)
        )
        assert isinstance(data, Variable)
        return data

    def sizes(self) -> list[str]:
        return list(map(self.code.text, self.extents))

    def has_independent_steps(self) -> bool:
        """Only a step that is zero at run time makes two additions meet in one element."""
        if self.update is None or self.update.attrs["mode"] == "set":
            return True
        return all(isinstance(step, Constant) for step in views.window_of(self.update).steps)

    def emit(self) -> None:
        code, sizes = self.code, self.sizes()
        rows = product(sizes) if self.is_flat else sizes[self.axes[0]] if self.axes else "1"
        if self.static_size is not None and self.static_size <= MAX_SMALL_SIZE:
            self.initialise("1")
            if self.static_size:
                with code.braces():
                    self.nest("0", rows)
        elif self.static_size is not None and self.static_size * self.cost < PARALLEL_WORK:
            self.initialise("1")
            with code.outlined() as kernel:
                self.nest(
                    "0", product(self.sizes()) if self.is_flat else self.sizes()[self.axes[0]]
                )
            code.line(f"burn(ctx, {self.static_size * self.cost});")
            code.line(f"{kernel['name']}(ctx, {kernel['arguments']}, 0, 0, 0);")
        else:
            self.launch(rows, product([*sizes, str(self.cost)]))
        for reduction in self.reductions:
            if not (output := reduction.node.output).shape:
                code.declare(output)
                code.line(f"{code.name(output)} = {code.text(reduction.target)}[0];")

    def launch(self, rows: str, work: str) -> None:
        code, results = self.code, [reduction.target for reduction in self.reductions]
        split = self.axes and self.has_independent_steps()
        chunks = code.variable("int64_t", f"chunks_for({rows}, {work})" if split else "1").name
        for reduction in self.reductions:
            if self.axes and self.axes[0] in reduction.node.attrs["axes"]:
                shared = f"ctx->allocate(ctx, {chunks} * {code.bytes_of(reduction.node.output)})"
                own = code.text(reduction.target)
                reduction.target = code.variable(
                    reduction.target.ctype, f"{chunks} > 1 ? {shared} : {own}"
                )
                reduction.is_partial = True
        self.initialise(chunks)
        with code.outlined() as kernel:
            self.nest("low", "high")
        code.line(f"burn(ctx, {work});")
        code.line(
            f"if ({work}) launch(ctx, {kernel['name']}, {kernel['arguments']}, {rows}, {chunks});"
        )
        for reduction, result in zip(self.reductions, results):
            if reduction.is_partial:
                self.gather_partials(reduction, code.text(result), chunks)
                reduction.target = result

    def count_of(self, reduction: Reduction) -> str:
        output = reduction.node.output
        return product(self.code.sizes(output) if output.shape else [])

    def initialise(self, chunks: str) -> None:
        for reduction in self.reductions:
            count = self.count_of(reduction) + (f" * {chunks}" if reduction.is_partial else "")
            with self.code.loops([count]) as (i,):
                self.code.line(f"{self.code.text(reduction.target)}[{i}] = {reduction.identity};")

    def gather_partials(self, reduction: Reduction, result: str, chunks: str) -> None:
        code, partials, count = (
            self.code,
            self.code.text(reduction.target),
            self.count_of(reduction),
        )
        with code.braces(f"if ({chunks} > 1)"):
            with code.loops([chunks, count]) as (chunk, i):
                part = f"{partials}[{chunk} * {count} + {i}]"
                total = reduction.combined(f"{result}[{i}]", part)
                code.line(f"{result}[{i}] = {chunk} ? {total} : {part};")
            code.line(f"ctx->release(ctx, {partials});")

    def nest(self, low: str, high: str) -> None:
        code, sizes = self.code, self.sizes()
        names = [code.fresh("i") for _ in self.axes]
        index: Index = tuple(
            names[self.axes.index(a)] if a in self.axes else "0" for a in range(len(sizes))
        )
        index = Flat(names or ["0"]) if self.is_flat else index
        bounds = [(low, high), *(("0", sizes[axis]) for axis in self.axes[1:])][: len(names)]
        inner = (
            (self.static_size if self.is_flat else self.shape[self.axes[-1]]) if self.axes else 1
        )
        nest = Nest(names, bounds, inner if isinstance(inner, int) else None)
        elements = Elements(code, self.computed, names, vector=not nest.is_short)
        body = self.stores(elements, index)
        for reduction in self.reductions:
            term = elements.get(reduction.node.inputs[0], index)
            body.append(self.accumulate(reduction, term, self.cell(reduction, index), nest))
        elements.statements[-1] += body
        self.level(0, nest, elements)

    def accumulate(self, reduction: Reduction, term: str, cell: str, nest: Nest) -> str:
        """The statement that takes in one term. What must surround it is added to the nest."""
        reduced, dtype = reduction.node.attrs["axes"], reduction.node.output.dtype
        # The running total lives inside the last loop over an axis that the result keeps.
        level = max((1 + k for k, axis in enumerate(self.axes) if axis not in reduced), default=0)
        depth, total = len(nest.names), self.code.fresh("r")
        if level == depth:
            return f"{cell} = {reduction.combined(cell, term)};"
        is_one_pass = level == depth - 1 and nest.inner is not None and nest.inner <= LANES
        dtype = np.dtype(float) if dtype == np.float32 and not is_one_pass else dtype
        ctype = c_type(dtype)
        if nest.is_short:
            nest.opening[level].append(f"{ctype} {total} = {reduction.identity};")
            nest.closing[level].append(f"{cell} = {reduction.combined(cell, total)};")
            return f"{total} = {reduction.combined(total, term)};"
        # One total for each position in a block keeps the loop free of dependences.
        (start, stop), width = nest.bounds[-1], max(64 // dtype.itemsize, 1)
        used = f"({stop} - {start} < {LANES} ? {stop} - {start} : {LANES})"
        padded = f"({used} + {width - 1}) / {width} * {width}"
        lanes = f"for (int64_t l = {used if is_one_pass else 0}; l < {padded}; l++)"
        clear = f"{lanes} {total}[l] = {reduction.identity};"
        nest.opening[0].append(f"{ctype} {total}[{LANES}] __attribute__((aligned(64)));")
        nest.opening[0 if is_one_pass else level].append(clear)
        macro = "DEFINE_VECTOR_FOLD" if dtype.kind == "f" else "DEFINE_FOLD"
        kind, step = reduction.node.attrs["kind"], reduction.combined("a", "b")
        fold = self.code.define("fold", f"{macro}(NAME, {ctype}, {kind}, {step})")
        nest.closing[level].append(f"{ctype} {total}_all = {fold}({total}, {padded});")
        nest.closing[level].append(f"{cell} = {reduction.combined(cell, f'{total}_all')};")
        nest.in_blocks = True
        lane = f"{total}[{nest.names[-1]} - first]"
        return f"{lane} = {term if is_one_pass else reduction.combined(lane, term)};"

    def level(self, depth: int, nest: Nest, elements: Elements) -> None:
        code = self.code
        for statement in nest.opening[depth]:
            code.line(statement)
        elements.flush(depth)
        if depth < len(nest.names):
            name, (start, stop) = nest.names[depth], nest.bounds[depth]
            with ExitStack() as scopes:
                if depth == len(nest.names) - 1:
                    if nest.in_blocks:
                        scopes.enter_context(
                            code.braces(
                                f"for (int64_t first = {start}; first < {stop}; first += {LANES})"
                            )
                        )
                        code.line(
                            f"int64_t last = {stop} - first < {LANES} ? {stop} : first + {LANES};"
                        )
                        start, stop = "first", "last"
                    code.line(self.pragma(nest.is_short))
                with code.braces(f"for (int64_t {name} = {start}; {name} < {stop}; {name}++)"):
                    self.level(depth + 1, nest, elements)
        for statement in nest.closing[depth]:
            code.line(statement)

    def pragma(self, is_short: bool) -> str:
        if is_short:
            return f"#pragma GCC unroll {SEQUENTIAL_BELOW}"
        return "#pragma omp simd" if self.has_independent_steps() else ""

    def stores(self, elements: Elements, index: Index) -> list[str]:
        if self.update is None:
            return [
                f"{address(self.code, n.output, index)} = {elements.get(n.output, index)};"
                for n in self.stored
            ]
        target, value = self.update.inputs[:2]
        cell = address(
            self.code, target, window_index(self.code, views.window_of(self.update), index)
        )
        return [assignment(self.update, cell, elements.get(value, broadcast_index(value, index)))]

    def cell(self, reduction: Reduction, index: Index) -> str:
        output, reduced = reduction.node.output, reduction.node.attrs["axes"]
        kept = [i for axis, i in enumerate(index) if axis not in reduced] if output.shape else []
        position = offset(kept, self.code.sizes(output) if kept else [])
        own = f"chunk * {self.count_of(reduction)} + " if reduction.is_partial else ""
        return f"{self.code.text(reduction.target)}[{own}{position}]"


def assignment(node: Node, cell: str, value: str) -> str:
    """The statement by which an `update` or a `scatter` stores one element."""
    if node.attrs["mode"] == "add":
        value = str(template("add", node.output.dtype)).format(cell, value)
    return f"{cell} = {value};"


def element_of(code: Code, lazy: set[Node], value: Value, index: Sequence[str]) -> str:
    """Read one element, here and now."""
    elements = Elements(code, lazy)
    text = elements.get(value, tuple(index))
    elements.flush()
    return text
