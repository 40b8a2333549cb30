"""Turns fused nodes into a nest. A stored array is loaded, and a lazy one is computed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from dy2st.backends.native.loops.expressions import (
    ZERO,
    Apply,
    Counter,
    Given,
    Index,
    Scalar,
    computed,
    counter,
    load,
    offset,
)
from dy2st.backends.native.loops.nests import Nest, Reduction, Write
from dy2st.backends.native.schedule.fusion import reads_flat
from dy2st.backends.native.schedule.selection import is_selection
from dy2st.graph import dims
from dy2st.graph.ir import Constant, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.indexing import INDEX, gather
from dy2st.graph.ops.reductions import reduce

Point: TypeAlias = tuple[Index, ...]
"""An index for each axis."""


class Lowering:
    def __init__(self, unstored: set[Node]) -> None:
        self.unstored = unstored
        self.givens: dict[tuple[Value, int | None], Given] = {}
        self.elements: dict[tuple[Value, Point], Scalar] = {}

    def given(self, value: Value, axis: int | None = None) -> Given:
        if (value, axis) not in self.givens:
            dtype, is_pointer = (value.dtype, value.is_array) if axis is None else (INDEX, False)
            self.givens[value, axis] = Given(dtype, value=value, axis=axis, is_pointer=is_pointer)
        return self.givens[value, axis]

    def integer(self, value: Value) -> Index:
        return Index.of(int(value.data) if isinstance(value, Constant) else self.given(value))

    def sizes(self, value: Value) -> list[Index]:
        sizes = (
            n if isinstance(n, int) else self.given(value, k) for k, n in enumerate(value.shape)
        )
        return list(map(Index.of, sizes))

    def position(self, array: Value, point: Point) -> Index:
        return offset(point, self.sizes(array))

    def through(self, window: views.Window, point: Point) -> Point:
        return tuple(
            self.integer(start) + (0 if axis is None else self.integer(step) * point[axis])
            for axis, start, step in zip(window.axes, window.starts, window.steps)
        )

    def operand(self, value: Value, shape: Sequence[Any], point: Point) -> Scalar:
        """The element of a value that is broadcast to a shape."""
        axes = zip(value.shape, shape[-value.rank :], point[-value.rank :])
        return self.element(value, tuple(ZERO if n == 1 != m else i for n, m, i in axes))

    def element(self, value: Value, point: Point) -> Scalar:
        if not value.shape:
            return self.given(value)
        if (value, point) not in self.elements:
            if value.node in self.unstored:
                self.elements[value, point] = self.compute(value.node, point)
            else:
                self.elements[value, point] = load(self.given(value), self.position(value, point))
        return self.elements[value, point]

    def compute(self, node: Node, point: Point) -> Scalar:
        source, output = node.inputs[0], node.output
        if node.op is views.view:
            return self.element(source, self.through(views.window_of(node), point))
        if node.op is views.copy:
            return self.element(source, point)
        if node.op is views.iota:
            return point[0]
        if node.op is views.reshape:
            return self.element(source, self.unravelled(source, self.position(output, point)))
        if node.op is gather:
            rank = node.inputs[1].rank
            picked = (Index.of(self.element(v, point[:rank])) for v in node.inputs[1:])
            return self.element(source, (*picked, *point[rank:]))
        if is_selection(node) and self.unstored.isdisjoint(v.node for v in node.inputs):
            pointers = tuple(map(self.given, node.inputs))
            chosen = Apply(output.dtype, pointers, name="where", is_pointer=True)
            return load(chosen, self.position(output, point))
        operands = tuple(self.operand(value, output.shape, point) for value in node.inputs)
        return Apply(output.dtype, operands, name=node.op.name, node=node)

    def unravelled(self, value: Value, flat: Index) -> Point:
        """The point at a position in C order. It divides only where the terms do not part."""
        if reads_flat(value, self.unstored):
            return (*[ZERO] * (value.rank - 1), flat)
        point: list[Index] = []
        for size in self.sizes(value)[:0:-1]:
            length = size.constant
            whole = Index(
                (m, n // length) for m, n in flat.terms.items() if length and not n % length
            )
            rest = flat - whole * size
            if dims.least(rest.dim) >= 0 and dims.is_less(rest.dim, size.dim):
                flat, inner = whole, rest
            else:
                flat, inner = computed("quotient", flat, size), computed("rest", flat, size)
            point.append(inner)
        return (flat, *point[::-1])


def _space(sizes: Sequence[Index]) -> tuple[tuple[Counter, ...], Point]:
    counters = {axis: counter(size) for axis, size in enumerate(sizes) if size.constant != 1}
    return (*counters.values(),), tuple(Index.of(counters.get(k, 0)) for k in range(len(sizes)))


def kernel_nest(members: Sequence[Node], stored: Sequence[Node], lazy: set[Node]) -> Nest:
    """Element-wise results and reductions over one shape."""
    lowering = Lowering(lazy | {node for node in members if node.op is not reduce})
    terms = {node: node.inputs[0] if node.op is reduce else node.output for node in members}
    counters, point = _space(lowering.sizes(terms[members[0]]))
    writes, reductions = [], []
    for node, term in terms.items():
        value, result = lowering.element(term, point), node.output
        if node.op is reduce:
            kind, axes = node.attrs["kind"], node.attrs["axes"]
            kept = tuple(index for axis, index in enumerate(point) if axis not in axes)
            rounds = kind in ("add", "multiply") and result.dtype.kind in "fc"
            is_ordered = rounds and node.attrs.get("ordered", True)
            cell = lowering.given(result), lowering.position(result, kept)
            reductions.append(
                Reduction(*cell, value, kind=kind, result=result, is_ordered=is_ordered)
            )
        elif node in stored:
            writes.append(Write(lowering.given(result), lowering.position(result, point), value))
    return Nest(counters, tuple(writes), tuple(reductions))


def update_nest(node: Node, lazy: set[Node]) -> Nest:
    lowering, (target, value), window = Lowering(lazy), node.inputs[:2], views.window_of(node)
    counters, point = _space([*map(lowering.integer, window.shape)])
    adds = node.attrs["mode"] == "add"
    position = lowering.position(target, lowering.through(window, point))
    element = lowering.operand(value, window.dims, point)
    write = Write(lowering.given(target), position, element, "add" if adds else None)
    has_fixed_steps = all(isinstance(step, Constant) for step in window.steps)
    return Nest(counters, (write,), may_collide=adds and not has_fixed_steps)
