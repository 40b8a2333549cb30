"""Runs many trips of a scalar loop at once, as code on arrays with one lane for each trip.

Both sides of a branch run, and an inner loop goes on until its last lane has finished, under masks.
Nothing fails: a lane that would have is marked, and the caller then runs the trips one by one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from dy2st.graph import dims
from dy2st.graph.builder import current
from dy2st.graph.ir import Block, Constant, Node, Value, as_value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import Loop, check, emit_loop, if_, loop_block, undefined, while_
from dy2st.graph.ops.elementwise import (
    Elementwise,
    add,
    cast,
    logical_not,
    maximum,
    may_overflow,
    minimum,
    multiply,
    negative,
    not_equal,
    power,
    subtract,
    where,
)
from dy2st.graph.ops.indexing import INDEX
from dy2st.graph.ops.reductions import reduce
from dy2st.graph.passes.dataflow import handovers
from dy2st.graph.passes.trips import Meeting, Slopes, Trips, cell_of, is_at_one_cell
from dy2st.graph.types import ArrayType

MAX_NODES = 300
MAX_MASKED_TRIPS = 1 << 16
"""A lane may never end, where one by one an earlier trip would have raised. So we give up here."""
_SAFE_OPERANDS = {add: 2**62, subtract: 2**62, negative: 2**62, multiply: 2**31}
YES, NO = Constant(np.True_), Constant(np.False_)


class ScalarBody:
    """A loop's body that works on scalars, and writes one cell of each array that it carries."""

    def __init__(self, loop: Loop, trips: Trips, is_vectorised: Callable[[Node], bool]) -> None:
        self.loop, self.trips, self.nodes = loop, trips, list(loop.body.walk())
        self.roots = {array: array for array in loop.carried}
        """For each version of a carried array: that array, as the trip began."""
        self.varying = set(trips.indices) | set(loop.carried)
        self.writes: dict[Value, Node] = {}
        self.is_vectorised = is_vectorised
        self.can_batch = (
            loop.is_counted
            and 0 < len(loop.carried) == sum(array.is_array for array in loop.carried)
            and len(self.nodes) <= MAX_NODES
            and self.follow(loop.body)
            and [self.roots.get(result) for result in loop.nexts] == loop.carried
            and len(self.writes) == len(loop.carried)
        )

    def follow(self, block: Block) -> bool:
        for node in block.nodes:
            if node.blocks:
                self.hand_over(node)
                self.varying.update(node.outputs, *(b.params[1:] for b in node.blocks))
                if node.op not in (if_, while_) or not all(map(self.follow, node.blocks)):
                    return False
                self.hand_over(node)
                pairs = [pair for pair in handovers(node) if _is_not_a_number(pair[1])]
                if any(a not in self.roots or self.roots[a] is not self.roots[b] for a, b in pairs):
                    return False
            elif not self.is_allowed(node):
                return False
            elif node.op is not views.dim and not self.varying.isdisjoint(node.inputs):
                self.varying.update(node.outputs)
        return True

    def hand_over(self, node: Node) -> None:
        for source, target in handovers(node):
            if source in self.roots:
                self.roots.setdefault(target, self.roots[source])

    def is_allowed(self, node: Node) -> bool:
        if node.op is check or node.op is views.dim:
            return True
        if not is_at_one_cell(node):
            is_arithmetic = isinstance(node.op, Elementwise) and self.is_vectorised(node)
            is_number = len(node.outputs) == 1 and not _is_not_a_number(node.output)
            is_safe = node.op in _SAFE_OPERANDS or not may_overflow(node)
            return is_number and is_safe and (is_arithmetic or node.op is undefined)
        array = node.inputs[0]
        if node.op is views.update and array in self.roots:
            self.roots[node.output] = self.roots[array]
            return (
                self.trips.distance(node, self.writes.setdefault(self.roots[array], node))
                == self.trips.flat
            )
        return node.op is views.view and all(
            self.trips.slopes(start) is not None
            or (start not in self.varying and dims.least(size) > 0 and array not in self.roots)
            for start, size in zip(cell_of(node), array.shape)
        )

    def distance(self, access: Node) -> Slopes | Meeting:
        root = self.roots.get(access.inputs[0])
        return Meeting.NEVER if root is None else self.trips.distance(access, self.writes[root])

    @property
    def accesses(self) -> list[Node]:
        return list(filter(is_at_one_cell, self.nodes))

    @property
    def may_fail(self) -> bool:
        return any(n.op is check or n.op is while_ or may_overflow(n) for n in self.nodes)


def _is_not_a_number(value: Value) -> bool:
    return not isinstance(value.type, ArrayType) or value.is_array


class Batch:
    """The trips `first + steps * lane`. A version of a carried array stands for their cells."""

    def __init__(
        self,
        body: ScalarBody,
        arrays: Sequence[Value],
        first: Sequence[Value],
        steps: Sequence[int],
        count: Value,
    ) -> None:
        self.body, self.first, self.steps, self.count = body, first, steps, count
        self.arrays = dict(zip(body.loop.carried, arrays))
        self.copies: dict[Value, Value] = {}
        self.failed: Value = NO
        for index, start, step in zip(body.trips.indices, first, steps):
            self.copies[index] = views.iota(count) * step + cast(start, INDEX)
        for root, write in body.writes.items():
            self.copies[root] = views.read(self.arrays[root], self.window(write))

    def get(self, value: Value) -> Value:
        """Never a built-in, whose arithmetic is checked even in lanes that are masked."""
        return self.copies[value] if value in self.copies else cast(value, value.dtype)

    def spread(self, value: Value) -> Value:
        return views.broadcast_to(value, [self.count])

    def array(self, version: Value) -> Value:
        return self.arrays[self.body.roots[version]] if version in self.body.roots else version

    def window(self, access: Node) -> views.Window:
        starts, steps = [], []
        for start, size in zip(cell_of(access), views.shape_of(self.array(access.inputs[0]))):
            if (slopes := self.body.trips.slopes(start)) is None:
                starts.append(
                    maximum(minimum(cast(self.get(start), int, python=True), size - 1), 0)
                )
            else:
                starts.append(self.body.trips.at(start, self.first))
            steps.append(sum(slope * step for slope, step in zip(slopes or (), self.steps)))
        axes = tuple(0 if step else None for step in steps)
        shape = (self.count,) if any(steps) else ()
        return views.Window(axes, shape, tuple(starts), tuple(Constant(n or 1) for n in steps))

    def written(self) -> list[Value]:
        """The carried arrays after these trips."""
        loop, writes = self.body.loop, self.body.writes
        return [
            views.write(self.arrays[root], self.window(writes[root]), self.get(result))
            for root, result in zip(loop.carried, loop.nexts)
        ]

    def run(self, block: Block, mask: Value = YES) -> None:
        for node in block.nodes:
            if node.op is check:
                self.failed |= mask & logical_not(self.get(node.inputs[0]))
            elif node.op is if_:
                self.branch(node, mask)
            elif node.op is while_:
                self.repeat(Loop.of(node), mask)
            else:
                self.copies[node.output] = self.result(node, mask)

    def result(self, node: Node, mask: Value) -> Value:
        if node.op is undefined:
            return Constant(node.output.dtype.type(0))
        source = node.inputs[0]
        if node.op is views.dim:
            return cast(views.dim(self.array(source), **node.attrs), INDEX)
        if node.op is views.update:
            value = self.get(node.inputs[1])
            return value if node.attrs["mode"] == "set" else self.get(source) + value
        if node.op is views.view:
            is_own = self.body.distance(node) == self.body.trips.flat
            return self.get(source) if is_own else views.read(self.array(source), self.window(node))
        operands = list(map(self.get, node.inputs))
        if node.op is cast:
            return cast(operands[0], node.output.dtype)
        if may_overflow(node):
            bound = _SAFE_OPERANDS[node.op]  # type: ignore[index]
            for operand, known in zip(operands, (v.type.content for v in node.inputs)):
                if dims.greatest(known) >= bound:
                    self.failed |= mask & (operand >= bound)
                if dims.least(known) <= -bound:
                    self.failed |= mask & (operand <= -bound)
        if node.op is power and operands[0].shape:  # NumPy has other ways with a scalar exponent
            operands[1] = self.spread(operands[1])
        return node.op(*operands, **node.attrs)

    def branch(self, node: Node, mask: Value) -> None:
        test, (yes, no) = self.get(node.inputs[0]), node.blocks
        self.run(yes, mask & test)
        self.run(no, mask & logical_not(test))
        for output, *sides in zip(node.outputs, yes.results, no.results):
            given = [self.get(side) for side in sides if side.op is not undefined] or [
                self.get(sides[0])
            ]
            self.copies[output] = where(test, *given) if len(given) > 1 else given[0]

    def repeat(self, loop: Loop, mask: Value) -> None:
        """Masks are carried as integers, which are as wide as the numbers that they select."""
        limit, zero = self.get(loop.limit), Constant(INDEX.type(0))
        running = mask & self.get(loop.go) & (limit > 0) & logical_not(self.failed)
        is_even = loop.is_counted and not limit.shape
        flags = (cast(running, INDEX), cast(self.failed, INDEX), zero)
        initials = [self.spread(v) for v in (*flags, *map(self.get, loop.initials))]
        most = cast(limit, int, python=True) if is_even else Constant(MAX_MASKED_TRIPS)
        types = [value.type for value in initials]
        with current().inside(loop_block(most, types)) as body:
            index, running, failed, trips, *carried = body.params
            index, live = cast(index, INDEX), not_equal(running, 0)
            self.copies.update(zip(loop.body.params, (index, *carried)))
            self.failed = NO
            self.run(loop.body, live)
            nexts, again = [self.spread(self.get(value)) for value in loop.nexts], as_value(True)
            if self.failed != NO:
                failed |= cast(self.failed, INDEX)
                again = logical_not(is_any(failed)) if is_even else again
            if not is_even:
                nexts = [where(live, new, old) for new, old in zip(nexts, carried)]
                trips += running
                live = live & self.get(loop.again) & logical_not(self.failed)
                live = live if loop.limit == Constant(dims.INT_MAX) else live & (index + 1 < limit)
                running = cast(live, INDEX)
                again = is_any(running)
            body.results = [again, running, failed, trips, *nexts]
        _, running, failed, trips, *finals = emit_loop(
            most, is_any(initials[0]), initials, body, types
        )
        self.failed = not_equal(failed if is_even else failed | running, 0)
        self.copies.update(
            zip((loop.trips, *loop.finals), (maximum(limit, 0) if is_even else trips, *finals))
        )


def is_any(flags: Value) -> Value:
    total = reduce(cast(flags, INDEX), kind="add", axes=tuple(range(flags.rank)))
    return cast(total, bool, python=True)
