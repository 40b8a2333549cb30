"""Bounds what a loop saves for its backward pass, however many trips it takes.

The loop counts the bytes that it pushes. Each time that they fill a share of the limit, it marks
the place by saving its state. After the first mark it only counts. The backward pass takes the
segments from the last: it runs each again from its mark, this time saving, and then backwards.
So a loop that stays within its share does no work twice.

The share grows to match the marks, so that past the limit, memory goes with the square root of
the trips.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from dy2st.autodiff.activity import pushes_on
from dy2st.autodiff.carrying import carry
from dy2st.autodiff.rerun import record
from dy2st.graph import dims
from dy2st.graph.builder import Builder, current
from dy2st.graph.ir import Block, Constant, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import size_product
from dy2st.graph.ops.control import (
    TRUE,
    Loop,
    emit_loop,
    loop_block,
    pop,
    push,
    select,
    undefined,
    while_,
)
from dy2st.graph.ops.elementwise import add, cast, maximum, where
from dy2st.graph.types import BOOL, FLOAT, INT, ArrayType, StackType

DEFAULT_BYTES = 2**30
GUESSED_TRIPS = 2**17
"""Unless a limit is given, a loop that would stay within it for this long is left as it is."""


@dataclass
class Stack:
    """A stack on its way out through the blocks. The `_in` values await their definition."""

    forward_in: Value
    forward_out: Value
    backward_in: Value
    backward_out: Value


class MemoryLimit:
    """Shares out the bytes of one backward pass. None stands for the default."""

    def __init__(self, given: float | None = None) -> None:
        self.given, self.loops = given, 0

    def share_for(self, loop: Node) -> float | None:
        """The bytes for each of three: the first segment, a later one, and the marks."""
        size = self.given or DEFAULT_BYTES
        if sum(self.most_bytes(*each) for each in _pushes([loop], 1)) <= size:
            return None
        self.loops += 1
        return size / (3 * self.loops)

    def most_bytes(self, item: ArrayType, repeats: float) -> float:
        if self.given:
            return math.prod(map(dims.greatest, item.shape)) * item.dtype.itemsize * repeats
        repeats = repeats if repeats < 2**31 else GUESSED_TRIPS
        return item.guessed_size * item.dtype.itemsize * repeats


def _pushes(nodes: list[Node], repeats: float) -> Iterator[tuple[ArrayType, float]]:
    """What each push saves, and how often it can run."""
    for node in nodes:
        if node.op is push:
            yield node.output.type.element, repeats
        trips = dims.greatest(Loop.of(node).limit.type.content) if node.op is while_ else 1
        for block in node.blocks:
            yield from _pushes(block.nodes, repeats * trips)


def in_segments(
    node: Node, mirror: Node, stacks: list[Stack], limit: MemoryLimit
) -> tuple[list[Node], list[Stack]]:
    """The nodes to take the mirror's place, and the stacks of the marks.

    The loop and its mirror both carry the stacks of their residuals last.
    """
    carried = Loop.of(node).carried
    residuals = range(len(carried) - len(stacks), len(carried))
    # A stack cannot be saved, so a loop of an inner derivative has no marks.
    has_stacks = any(isinstance(value.type, StackType) for value in carried[: residuals.start])
    if has_stacks or (share := limit.share_for(node)) is None:
        return [mirror], []
    with Builder(backward := Block(), lambda: node.location).active():
        segments = Segments(node, residuals, share)
        segments.emit_backwards(mirror)
    return backward.nodes, segments.marks


class Segments:
    """Gives a loop its marks. `residuals` are the positions of the stacks among what it carries."""

    def __init__(self, node: Node, residuals: range, share: float) -> None:
        self.trips, self.residuals, is_past_first = node.output, residuals, Value(BOOL)
        (self.replay,) = record(Block(nodes=[node]), when=is_past_first).nodes
        loop = Loop.of(node)
        self.kept = [k for k, v in enumerate(loop.carried) if isinstance(v.type, ArrayType)]
        """The positions of what a mark holds, after the index of its trip."""
        held, count = Value(FLOAT), Value(_count_type())
        with Builder(start := Block(), current().locate).active():
            state = [loop.index, *(self.mark_of(loop.carried[k], k) for k in self.kept)]
            kinds = [StackType(value.type.with_content(None)) for value in state]
            stacks = list(map(Value, kinds))
            marked = cast(count, float, python=True) * sum(map(_bytes_of, state))
            is_full = held >= maximum(marked, share)
            pushed = select(is_full, lambda: [*map(push, stacks, state)], lambda: stacks, kinds)
            counted, left = where(is_full, count + 1, count), where(is_full, 0, held)
            _take_over((counted > 0).node, [is_past_first])
        pushes = pushes_on(loop.body, [loop.carried[k] for k in residuals])
        (left,) = carry(loop.body, pushes, [left], partial(_counted_push, is_past_first))
        loop.body.nodes[:0] = start.nodes
        loop.body.params += [held, count, *stacks]
        loop.body.results += [left, counted, *pushed]
        _, self.count = node.add_output(FLOAT), node.add_output(_count_type())
        self.marks = [Stack(Value(k), node.add_output(k), Value(k), Value(k)) for k in kinds]
        node.inputs += [Constant(0.0), views.ZERO, *(mark.forward_in for mark in self.marks)]

    def mark_of(self, value: Value, position: int) -> Value:
        """After the residuals come the tapes, whose lengths say where a replay is to read."""
        return views.dim(value, axis=0) if position >= self.residuals.stop else value

    def emit_backwards(self, mirror: Node) -> None:
        """A loop over the segments, around the mirror's body. It carries where the next ends."""
        loop, marks = Loop.of(mirror), [mark.backward_in for mark in self.marks]
        own, depth = len(loop.finals) - len(self.residuals), len(self.residuals)
        types = [*(value.type for value in (*loop.finals, *marks)), _count_type()]
        with current().inside(loop_block(self.count + 1, types)) as body:
            index, *carried, end = body.params
            totals, stacks = carried[:own], carried[own:]
            start, *stacks = select(
                index < self.count,
                lambda: self.run_again(end, stacks[:depth], stacks[depth:]),
                lambda: [views.ZERO, *stacks],
                [_count_type(), *(stack.type for stack in stacks)],
            )
            finals = _run_part(mirror, self.trips - end, end - start, [*totals, *stacks[:depth]])
            body.results = [TRUE, *finals, *stacks[depth:], start]
        initials = [*loop.initials, *marks, self.trips]
        done, *_, end = emit_loop(self.count + 1, TRUE, initials, body, types)
        _take_over(done.node, [done, *loop.finals, *(m.backward_out for m in self.marks), end])

    def run_again(self, end: Value, residuals: list[Value], marks: list[Value]) -> list[Value]:
        """From the latest mark. Returns the index of its trip, and both kinds of stack."""
        rest, (start, *state) = zip(*map(pop, marks))
        given = dict(zip([*self.kept, *self.residuals], [*state, *residuals]))
        carried = enumerate(Loop.of(self.replay).carried)
        initials = [given[k] if k in given else undefined(kind=v.type) for k, v in carried]
        finals = _run_part(self.replay, start, end - start, initials)
        return [start, *(finals[k] for k in self.residuals), *rest]


def _counted_push(only_counts: Value, node: Node, held: Value) -> list[Value]:
    stack, value = node.inputs
    held = held + _bytes_of(value)
    (after,) = select(only_counts, lambda: [stack], lambda: [push(stack, value)], [stack.type])
    _take_over(after.node, node.outputs)
    return [held]


def _count_type() -> ArrayType:
    return INT.with_content(dims.unknown([0]))


def _bytes_of(value: Value) -> Value:
    return cast(size_product(views.shape_of(value)), float, python=True) * value.dtype.itemsize


def _run_part(node: Node, first: Value, count: Value, initials: list[Value]) -> list[Value]:
    """Emit `count` trips of a loop's own body, from the trip `first` on."""
    loop, body = Loop.of(node), node.blocks[0]
    body.params[0], body.results[0] = loop_block(count, []).params[0], TRUE
    body.nodes.insert(0, shift := Node(add, [body.params[0], first], location=node.location))
    _take_over(shift, [loop.index])
    return emit_loop(count, TRUE, initials, body, [value.type for value in loop.finals])[1:]


def _take_over(node: Node | None, outputs: list[Value]) -> None:
    """Have a node define these values, so that none of their users has to change."""
    assert node is not None
    node.outputs = outputs
    for value in outputs:
        value.node = node
