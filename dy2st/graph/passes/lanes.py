"""Rules that run the independent trips of scalar loops in the lanes of vectors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from dy2st.graph import dims
from dy2st.graph.copying import Copier
from dy2st.graph.ir import Constant, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import FALSE, Loop, generalise, repeat, select, while_
from dy2st.graph.ops.elementwise import Elementwise, logical_not, maximum, may_overflow, minimum
from dy2st.graph.passes.batching import Batch, ScalarBody, is_any
from dy2st.graph.passes.trips import Meeting, Trips, cell_of, is_at_one_cell, is_within
from dy2st.graph.types import BOOL, ArrayType, Type

LANES = 16
"""Trips with loops of their own go this many at a time, since all must wait for the longest."""


def across_trips(
    is_vectorised: Callable[[Node], bool], node: Node, width: int = LANES
) -> list[Value] | None:
    """For a loop in which no trip reads what an earlier one has written."""
    loop = Loop.of(node)
    if dims.greatest(loop.limit.type.content) < LANES:
        return None
    body = ScalarBody(loop, Trips(loop.body, [loop.index]), is_vectorised)
    if not body.can_batch or not all(map(is_ahead, map(body.distance, body.accesses))):
        return None
    total = maximum(loop.limit, 0)
    if not any(inner.op is while_ for inner in body.nodes):
        return [total, *_some_trips(body, loop.initials, views.ZERO, total, total)]

    def strip(number: Value, *arrays: Value) -> list[Value]:
        first = number * width
        return _some_trips(body, arrays, first, minimum(total - first, width), Constant(width))

    return [total, *repeat((total - 1) // width + 1, loop.initials, strip)]


def is_ahead(distance: tuple[int, ...] | Meeting) -> bool:
    """A batch reads all its cells before it writes any."""
    return distance is Meeting.NEVER if isinstance(distance, Meeting) else distance[0] >= 0


def _some_trips(
    body: ScalarBody, arrays: Sequence[Value], first: Value, count: Value, lanes: Value
) -> list[Value]:
    """As a batch, unless they are too few, one is out of bounds, or one fails."""
    types = [generalise(array.type) for array in arrays]
    are_enough = count >= maximum(lanes, LANES)

    def are_within() -> list[Value]:
        ends = (first, first + lanes - 1)
        roots, test = dict(zip(body.loop.carried, arrays)), are_enough
        for access in body.accesses:
            array = roots.get(body.roots.get(access.inputs[0]), access.inputs[0])  # type: ignore[arg-type]
            for start, size in zip(cell_of(access), views.shape_of(array)):
                if body.trips.slopes(start) is not None:
                    test &= is_within([body.trips.at(start, [end]) for end in ends], [size] * 2)
        return [test]

    def at_once() -> list[Value]:
        batch = Batch(body, arrays, [first], [1], lanes)
        batch.run(body.loop.body)
        is_done = logical_not(is_any(batch.failed))
        return [is_done, *select(is_done, batch.written, lambda: arrays, types)]

    def one_trip(index: Value, *carried: Value) -> list[Value]:
        trip = first + index
        return _Renumbered(body.loop.index, trip).inline(body.loop.body, [trip, *carried])[1:]

    (is_safe,) = select(are_enough, are_within, lambda: [FALSE], [BOOL])
    is_done, *results = select(is_safe, at_once, lambda: [FALSE, *arrays], [BOOL, *types])
    return select(is_done, lambda: results, lambda: repeat(count, results, one_trip), types)


class _Renumbered(Copier):
    """Says in the types what the loop's index now is, so that threads can still share the trips."""

    def __init__(self, old: Value, new: Value) -> None:
        super().__init__()
        self.old, self.new = old.type.content, new.type.content

    def retyped(self, kind: Type) -> Type:
        if not isinstance(kind, ArrayType) or kind.content is None:
            return kind
        slope = dims.terms_of(kind.content).get(tuple(dims.symbols_of(self.old)), 0)
        return replace(kind, content=kind.content + (self.new - self.old) * slope)


def along_diagonals(
    is_vectorised: Callable[[Node], bool], is_slow: Callable[[Node], bool], node: Node
) -> list[Value] | None:
    """For two loops that fill a table, each cell from earlier ones, with slow functions."""
    outer = Loop.of(node)
    if not outer.is_counted or not outer.body.nodes or outer.body.nodes[-1].op is not while_:
        return None
    *preamble, last = outer.body.nodes
    inner = Loop.of(last)
    trips = Trips(outer.body, [outer.index, inner.index])
    limits = outer.limit, inner.limit
    is_perfect = (inner.initials, inner.finals) == (outer.carried, outer.nexts)
    if (
        not is_perfect
        or inner.limit in trips.inner
        or not all(_is_tame(n, trips) for n in preamble)
    ):
        return None
    if any(not LANES <= dims.greatest(limit.type.content) <= dims.MAX_SIZE for limit in limits):
        return None
    joint = replace(inner.body, nodes=[*preamble, *inner.body.nodes])
    body = ScalarBody(replace(inner, body=joint), trips, is_vectorised)
    if not body.can_batch or body.may_fail or not any(map(is_slow, body.nodes)):
        return None
    if not all(trips.is_always_within(n) and keeps_order(body.distance(n)) for n in body.accesses):
        return None
    rows, columns = (maximum(limit, 0) for limit in limits)

    def diagonal(number: Value, *arrays: Value) -> list[Value]:
        top = maximum(number - columns + 1, 0)
        count = minimum(number + 1, rows) - top
        batch = Batch(body, arrays, [top, number - top], [1, -1], maximum(count, 0))
        batch.run(joint)
        return batch.written()

    is_filled = minimum(minimum(rows, columns), 1)
    return [rows, *repeat((rows + columns - 1) * is_filled, outer.initials, diagonal)]


def _is_tame(node: Node, trips: Trips) -> bool:
    """Whether a node of the outer loop may as well run on each trip of the inner one."""
    if is_at_one_cell(node):
        return node.op is views.view and node.inputs[0] not in trips.inner
    return isinstance(node.op, Elementwise) and not may_overflow(node)


def keeps_order(distance: tuple[int, ...] | Meeting) -> bool:
    """Whether a cell is written on an earlier diagonal just if it was on an earlier trip."""
    if isinstance(distance, Meeting):
        return distance is Meeting.NEVER
    return (distance < (0, 0)) == (sum(distance) < 0)
