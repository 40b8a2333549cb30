"""Writes a graph as Python source.

A Python int is held as such. A bool or a float64 may be built-in or NumPy's, as is quickest, and
any other scalar is NumPy's. Objects reach the source through its namespace, never as text.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from dy2st.errors import Location, integer_overflow, raise_at
from dy2st.graph import Graph
from dy2st.graph.dims import INT_MAX, INT_MIN
from dy2st.graph.ir import Block, Constant, Node, Value, is_constant
from dy2st.graph.ops import control, elementwise, views
from dy2st.graph.ops.control import Loop
from dy2st.graph.ops.functions import Function, invoke
from dy2st.graph.ops.reductions import reduce
from dy2st.graph.passes import optimised
from dy2st.graph.passes.memory import MemoryPlan
from dy2st.graph.types import ArrayType

_OPERATORS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "divide_integers": "{0} / {1} if {1} else 0.0",
    "negative": "-{}",
    "absolute": "abs({})",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "equal": "{} == {}",
    "not_equal": "{} != {}",
    "bitwise_and": "{} & {}",
    "bitwise_or": "{} | {}",
    "bitwise_xor": "{} ^ {}",
    "matmul": "{} @ {}",
}
_INT_OPERATORS = {
    "floor_divide": "{} // {}",
    "remainder": "{} % {}",
    "multiply_modulo": "({} * {} + {}) % {}",
    "maximum": "max({}, {})",
    "minimum": "min({}, {})",
    # Past these counts the result overflows anyway, and computing it could take for ever.
    "power": "{0} ** ({1} if {1} < 66 else 64 + {1} % 2)",
    "left_shift": "{} << min({}, 64)",
    "right_shift": "{} >> {}",
    "invert": "~{}",
}


_BOOL_OPERATORS = {"add": "{} | {}", "invert": "not {}", "logical_not": "not {}"}
_FLOAT_OPERATORS = {
    "isnan": "{0} != {0}",
    "isinf": "abs({}) == 1e999",
    "isfinite": "abs({}) < 1e999",
}
_BUILTINS: dict[np.dtype, type] = {np.dtype(bool): bool, np.dtype(float): float}


def _holder(kind: ArrayType) -> type:
    return int if kind.is_int else _BUILTINS.get(kind.dtype, kind.dtype.type)


def _is_held_alike(source: Value, result: Value) -> bool:
    return not source.shape and source.dtype == result.dtype and source.dtype.kind != "i"


def _overflow(location: Location | None) -> None:
    raise_at(integer_overflow(location), location)


class PythonWriter:
    def __init__(self, graph: Graph) -> None:
        graph = optimised(graph, rounds=1)
        self.plan = MemoryPlan(graph, (node for node in graph.walk() if node.op.borrows))
        self.plan.assign_owners()
        self.namespace: dict[str, Any] = {}
        self.names: dict[Value, str] = {}
        self.lines: list[str] = []
        self.depth = 0
        body = graph.body
        with self.suite(f"def run(call, {self.listed(body.params)}):"):
            self.adopt(body.params)
            for array in (value for value in body.params if value.is_array):
                name, dtype = self.name(array), self.refer(array.dtype)
                self.line(f"if not {name}.dtype.isnative: {name} = {name}.astype({dtype})")
            for name in (self.name(body.params[position]) for position in sorted(graph.donated)):
                # Only what has changed is stored into such an array, so it is no scratch space.
                self.line(f"if not {name}.flags.c_contiguous: {name} = {name}.copy()")
            self.block(body)
            self.line(f"return ({''.join(f'{self.boxed(v)}, ' for v in body.results)})")
        self.source = "\n".join(self.lines)

    def line(self, text: str) -> None:
        self.lines.append(" " * self.depth + text)

    @contextmanager
    def suite(self, header: str) -> Iterator[None]:
        self.line(header)
        self.depth, length = self.depth + 1, len(self.lines)
        yield
        if len(self.lines) == length:
            self.line("pass")
        self.depth -= 1

    def refer(self, thing: Any) -> str:
        name = f"k{len(self.namespace)}"
        self.namespace[name] = thing
        return name

    def name(self, value: Value) -> str:
        if value not in self.names:
            if not isinstance(value, Constant):
                self.names[value] = f"v{len(self.names)}"
            elif value.shape:
                self.names[value] = self.refer(value.data)
            else:
                number = _holder(value.type)(value.data)
                is_literal = type(number) in (bool, int, float) and math.isfinite(number)
                self.names[value] = f"({number!r})" if is_literal else self.refer(number)
        return self.names[value]

    def listed(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.name, values))

    def boxed(self, value: Value) -> str:
        """A value as the caller's Python sees it."""
        if isinstance(value.type, ArrayType) and not value.shape:
            return f"{self.refer(value.type.scalar_class)}({self.name(value)})"
        return self.name(value)

    def copied(self, value: Value) -> str:
        """A value for Python code, which may keep it or change it."""
        return self.boxed(value) + ".copy()" * value.is_array

    def converted(self, text: str, kind: ArrayType) -> str:
        return f"{self.refer(_holder(kind))}({text})"

    def adopt(self, values: Iterable[Value]) -> None:
        """Bring scalars that came from Python into our representation."""
        for value in values:
            if (
                isinstance(value.type, ArrayType)
                and value.type.python
                and value.dtype not in _BUILTINS
            ):
                self.line(f"{self.name(value)} = {self.converted(self.name(value), value.type)}")

    def assign(self, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        pairs = [pair for pair in zip(targets, sources) if self.name(pair[0]) != self.name(pair[1])]
        if pairs:
            self.line(" = ".join(map(self.listed, zip(*pairs))))

    def block(self, block: Block) -> None:
        for node in block.nodes:
            _STATEMENTS.get(node.op.name, PythonWriter.simple)(self, node)
            large = [
                v
                for v in self.plan.freed[node]
                if v.is_array and (v.type.static_size or INT_MAX) > 1024
            ]
            if large:
                self.line(" = ".join([*map(self.name, large), "None"]))

    def simple(self, node: Node) -> None:
        if node.op is elementwise.cast and _is_held_alike(node.inputs[0], node.output):
            self.names[node.output] = self.name(node.inputs[0])
            return
        expression = self.expression(node)
        if expression is None:
            function = partial(node.op.evaluate, **node.attrs) if node.attrs else node.op.evaluate
            call = f"{self.refer(function)}({self.listed(node.inputs)})"
            self.line(f"{self.listed(node.outputs)} = {call}")
            self.adopt(node.outputs)
        else:
            self.line(f"{self.name(node.output)} = {expression}")
        if node.op is views.view and node.inputs[0].shape and self.needs_memory(node):
            self.line(f"{self.name(node.output)} = {self.name(node.output)}.copy()")
        if elementwise.may_overflow(node):
            fits = f"{INT_MIN} <= {self.name(node.output)} <= {INT_MAX}"
            self.line(f"if not {fits}: {self.refer(partial(_overflow, node.location))}()")

    def needs_memory(self, node: Node) -> bool:
        return node.output.is_array and node not in self.plan.lazy

    def expression(self, node: Node) -> str | None:
        """A quicker spelling than a call to the op's `evaluate`, if there is one."""
        op, names = node.op, list(map(self.name, node.inputs))
        if isinstance(op, elementwise.Elementwise) and not node.output.shape:
            return self.scalar_expression(node, names)
        if isinstance(op, elementwise.Ufunc) and (spare := self.spare_operand(node)) is not None:
            return f"{self.refer(op.ufunc)}({', '.join(names)}, out={self.name(spare)})"
        if op.name in _OPERATORS and not node.attrs:
            return _OPERATORS[op.name].format(*names)
        if op is views.dim:
            return f"{names[0]}.shape[{node.attrs['axis']}]"
        if op is reduce:
            function = self.refer(getattr(np, node.attrs["kind"]).reduce)
            return f"{function}({names[0]}, {node.attrs['axes']}, {self.refer(node.output.dtype)})"
        if op is not views.view:
            return None
        source, window = node.inputs[0], views.window_of(node)
        if not window.shape and source.shape and source.dtype in _BUILTINS:
            return f"{names[0]}.item({self.listed(window.starts)})"
        if not source.shape and self.needs_memory(node):
            shape = f"({self.listed(window.shape)},)"
            return f"{self.refer(np.full)}({shape}, {names[0]}, {self.refer(source.dtype)})"
        return self.view(source, window)

    def spare_operand(self, node: Node) -> Value | None:
        """An operand that dies here, and whose memory can take the result."""
        viewed = {s for v in node.inputs if self.plan.is_lazy(v) for s in self.plan.sources(v)}
        dying = (v for v in self.plan.freed[node] if v in node.inputs and v not in viewed)
        return next((value for value in dying if value.type == node.output.type), None)

    def scalar_expression(self, node: Node, names: list[str]) -> str | None:
        op, last = node.op, node.inputs[-1]
        special = {"b": _BOOL_OPERATORS, "f": _FLOAT_OPERATORS}.get(last.dtype.kind, {})
        special = _INT_OPERATORS if node.output.type.is_int else special
        if op is elementwise.divide:  # a built-in float would raise
            return "{0} / {1} if {1} else {divide}({0}, {1})".format(
                *names, divide=self.refer(np.divide)
            )
        if text := special.get(op.name) or _OPERATORS.get(op.name):
            return text.format(*names)
        if op is elementwise.where and node.inputs[1].type == last.type == node.output.type:
            return "{1} if {0} else {2}".format(*names)
        if op is elementwise.scale:
            return "{0} * {1} if {0} else {0}".format(*names)
        if op is elementwise.cast and np.can_cast(last.dtype, node.output.dtype):
            return self.converted(names[0], node.output.type)
        return None

    def subscript(self, source: Value, window: views.Window) -> str | None:
        """A window as a basic index, if it neither repeats nor reorders anything."""
        followed = [axis for axis in window.axes if axis is not None]
        forward = all(isinstance(step, Constant) and step.data > 0 for step in window.steps)
        if not source.shape or window.repeated_axes or not forward:
            return None
        if followed != sorted(set(followed)):
            return None
        parts, placed = [], 0
        for axis, start, step in zip(window.axes, window.starts, window.steps):
            first = self.name(start)
            if axis is None:
                parts.append(first)
                continue
            stop = f"{first} + {self.name(window.shape[axis])} * {self.name(step)}"
            parts += [*["None"] * (axis - placed), f"{first}:{stop}:{self.name(step)}"]
            placed = axis + 1
        parts += ["None"] * (len(window.shape) - placed)
        return f"{self.name(source)}[{', '.join(parts)}]"

    def view(self, source: Value, window: views.Window) -> str | None:
        if sorted(window.axes, key=str) == list(range(len(window.shape))):
            order = tuple(map(window.axes.index, range(len(window.shape))))
            shape = tuple(window.shape[axis] for axis in window.axes if axis is not None)
            plain = views.Window(tuple(range(len(shape))), shape, window.starts, window.steps)
            sliced = self.subscript(source, plain)
            if sliced is not None and plain.axes != window.axes:
                return f"{sliced}.transpose{order}"
        return self.subscript(source, window)

    def update(self, node: Node) -> None:
        target, value = node.inputs[:2]
        region = self.subscript(target, views.window_of(node))
        if region is None:
            return self.simple(node)
        self.line(f"{region} {'=' if node.attrs['mode'] == 'set' else '+='} {self.name(value)}")
        self.names[node.output] = self.name(target)

    def if_(self, node: Node) -> None:
        for header, block in zip((f"if {self.name(node.inputs[0])}:", "else:"), node.blocks):
            with self.suite(header):
                self.block(block)
                self.assign(node.outputs, block.results)

    def while_(self, node: Node) -> None:
        loop = Loop.of(node)
        index, trips, limit, go = map(self.name, (loop.index, loop.trips, loop.limit, loop.go))
        self.names.update(zip(loop.finals, map(self.name, loop.carried)))
        self.assign(loop.carried, loop.initials)
        self.line(f"{index} = -1")
        with self.suite(f"for {index} in range({limit} if {go} else 0):"):
            self.block(loop.body)
            self.line(f"{trips} = {self.name(loop.again)}")
            self.assign(loop.carried, loop.nexts)
            if not is_constant(loop.again, True):
                self.line(f"if not {trips}: break")
        self.line(f"{trips} = {index} + 1")

    def host(self, node: Node) -> None:
        arguments = ", ".join(map(self.copied, node.inputs))
        function = self.refer(node.attrs["function"])
        self.line(f"[{self.listed(node.outputs)}] = call({function}, {arguments})")
        self.adopt(node.outputs)
        for name in (self.name(value) for value in node.outputs if value.is_array):
            self.line(f"{name} = {name}.copy()")

    def invoke(self, node: Node) -> None:
        function = node.attrs["function"]
        arguments = ", ".join(map(self.boxed, node.inputs[: len(function.body.params)]))
        run = self.refer(function.derived(_compiled))
        self.line(f"[{self.listed(node.outputs)}] = {run}(call, {arguments})")
        self.adopt(node.outputs)

    def check(self, node: Node) -> None:
        error = f"{self.refer(node.attrs['error'])}({', '.join(map(self.copied, node.inputs[1:]))})"
        fail = f"{self.refer(raise_at)}({error}, {self.refer(node.location)})"
        self.line(f"if not {self.name(node.inputs[0])}: {fail}")


def compiled(graph: Graph) -> Callable[..., tuple[Any, ...]]:
    """It takes a function that calls back into plain Python, and then the graph's inputs."""
    writer = PythonWriter(graph)
    exec(compile(writer.source, "<dy2st graph>", "exec"), writer.namespace)
    return writer.namespace["run"]


def _compiled(function: Function) -> Callable[..., tuple[Any, ...]]:
    return compiled(Graph(function.name, function.body))


_STATEMENTS: dict[str, Callable[[PythonWriter, Node], None]] = {
    views.update.name: PythonWriter.update,
    control.if_.name: PythonWriter.if_,
    control.while_.name: PythonWriter.while_,
    control.host.name: PythonWriter.host,
    control.check.name: PythonWriter.check,
    invoke.name: PythonWriter.invoke,
}
