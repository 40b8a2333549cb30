"""How the trips of a loop differ: which integers are affine, and which cells they share."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import TypeAlias

from dy2st.graph import dims
from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Constant, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import TRUE
from dy2st.graph.ops.elementwise import add, may_overflow, multiply, negative, subtract

Slopes: TypeAlias = tuple[int, ...]
"""How much an integer grows with each index."""


class Meeting(Enum):
    NEVER = auto()
    UNKNOWN = auto()


class Trips:
    """Of one loop, or of several, each inside the last."""

    def __init__(self, body: Block, indices: Sequence[Value]) -> None:
        self.inner = {value for block in body.blocks() for value in block.defined()}
        self.flat, self.indices = (0,) * len(indices), indices
        self.known: dict[Value, Slopes | None] = {
            index: tuple(int(index is other) for other in indices) for index in indices
        }
        for node in body.walk():
            if node.op in (add, subtract, multiply, negative) and node.output.type.is_int:
                self.known[node.output] = None if may_overflow(node) else self._of_node(node)

    def slopes(self, value: Value) -> Slopes | None:
        return self.known.get(value, None if value in self.inner else self.flat)

    def _of_node(self, node: Node) -> Slopes | None:
        left, right = map(self.slopes, (node.inputs[0], node.inputs[-1]))
        if left is None or right is None:
            return None
        if node.op is not multiply:
            weights = {add: (1, 1), subtract: (1, -1), negative: (-1, 0)}[node.op]  # type: ignore[index]
            return tuple(weights[0] * a + weights[1] * b for a, b in zip(left, right))
        for factor, slopes in zip(node.inputs, (right, left)):
            if isinstance(factor, Constant):
                return tuple(int(factor.data) * slope for slope in slopes)
        return self.flat if left == right == self.flat else None

    def at(self, value: Value, point: Sequence[Value]) -> Value:
        """Emits an affine integer's value on one trip, which must be a trip that runs."""
        copies = dict(zip(self.indices, point))

        def copy(value: Value) -> Value:
            if value in self.inner and value not in copies and value.node:
                copies[value] = value.node.op(*map(copy, value.node.inputs))
            return copies.get(value, value)

        return copy(value)

    def is_always_within(self, access: Node) -> bool:
        """Whether it is in bounds on every trip, whatever the branches and checks before it say."""
        if any(self.slopes(start) is None for start in cell_of(access)):
            return False
        with Builder(Block()).active():
            cell = [self.at(start, self.indices).type.content for start in cell_of(access)]
        sizes = access.inputs[0].shape
        return all(dims.least(at) >= 0 and dims.is_less(at, size) for at, size in zip(cell, sizes))

    def distance(self, access: Node, write: Node) -> Slopes | Meeting:
        """How many trips later the write comes to the cell that the access is at now."""
        steps: dict[int, int] = {}
        is_clear = True
        for own, other in zip(cell_of(access), cell_of(write)):
            slopes, gap = self.slopes(other), own.type.content - other.type.content
            moving = [(k, slope) for k, slope in enumerate(slopes or ()) if slope]
            if slopes is None or slopes != self.slopes(own) or len(moving) > 1:
                is_clear = False
            elif not moving:
                if dims.is_equal(gap, 0) is False:
                    return Meeting.NEVER
                is_clear &= gap == 0
            elif isinstance(gap, int) and gap % moving[0][1]:
                return Meeting.NEVER
            elif isinstance(gap, int):
                is_clear &= (
                    steps.setdefault(moving[0][0], gap // moving[0][1]) == gap // moving[0][1]
                )
            else:
                is_clear = False
        if not is_clear or len(steps) < len(self.indices):
            return Meeting.UNKNOWN
        return tuple(steps[k] for k in range(len(self.indices)))


def is_at_one_cell(node: Node) -> bool:
    is_access = node.op is views.view or node.op is views.update
    return is_access and node.inputs[0].is_array and not views.window_of(node).shape


def cell_of(access: Node) -> tuple[Value, ...]:
    return views.window_of(access).starts


def is_within(positions: Sequence[Value], sizes: Sequence[Value]) -> Value:
    test: Value = TRUE
    for position, size in zip(positions, sizes):
        test = test & (position >= 0) & (position < size)
    return test
