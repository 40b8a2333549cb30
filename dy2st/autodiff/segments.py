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
    generalise,
    loop_block,
    pop,
    push,
    select,
    undefined,
    while_,
)
from dy2st.graph.ops.elementwise import add, cast, equal, maximum, where
from dy2st.graph.types import FLOAT, INT, ArrayType, StackType, Type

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
    def __init__(self, size: float | None = None) -> None:
        self.size, self.is_given = DEFAULT_BYTES if size is None else size, size is not None
        self.loops = 0

    def share_for(self, loop: Node) -> float | None:
        """The bytes for each of three: the first segment, a later one, and the marks."""
        if sum(map(self.most_bytes, *zip(*_pushes([loop], 1)))) <= self.size:
            return None
        self.loops += 1
        return self.size / (3 * self.loops)

    def most_bytes(self, item: ArrayType, repeats: float) -> float:
        if self.is_given:
            return math.prod(map(dims.greatest, item.shape)) * item.dtype.itemsize * repeats
        return (
            item.guessed_size
            * item.dtype.itemsize
            * (repeats if repeats < 2**31 else GUESSED_TRIPS)
        )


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
    own = len(Loop.of(node).carried) - len(stacks)
    is_derivative = any(isinstance(v.type, StackType) for v in Loop.of(node).carried[:own])
    if is_derivative or not stacks or (share := limit.share_for(node)) is None:
        return [mirror], []
    (replay,) = record(Block(nodes=[node])).nodes
    residuals = range(own, own + len(stacks))
    kept, count, ends = _add_marks(node, residuals, share)
    marks = [
        Stack(start, end, Value(start.type), Value(start.type))
        for start, end in zip(node.inputs[-len(ends) :], ends)
    ]
    with Builder(outer := Block(), lambda: node.location).active():
        _backwards_by_segment(
            node, mirror, partial(_replayed, replay, kept, residuals), count, marks, len(stacks)
        )
    return outer.nodes, marks


def _add_marks(node: Node, residuals: range, share: float) -> tuple[list[int], Value, list[Value]]:
    """Returns which carried values a mark holds, how many marks there were, and their stacks."""
    loop, body = Loop.of(node), node.blocks[0]
    kept = [k for k, value in enumerate(loop.carried) if isinstance(value.type, ArrayType)]
    pushes = pushes_on(body, [loop.carried[k] for k in residuals])
    held, count = Value(FLOAT), Value(INT.with_content(dims.unknown_size()))
    with Builder(start := Block(), lambda: node.location).active():
        # Those after the residuals are tapes, whose lengths say where a replay is to read.
        state = [loop.index, *(_mark_of(loop.carried[k], k >= residuals.stop) for k in kept)]
        stacks = [Value(StackType(generalise(value.type))) for value in state]
        marked = cast(count, float, python=True) * sum(map(_bytes_of, state))
        is_full = held >= maximum(marked, share)
        kinds = [stack.type for stack in stacks]
        pushed = select(is_full, lambda: [*map(push, stacks, state)], lambda: stacks, kinds)
        new_count, left = where(is_full, count + 1, count), where(is_full, 0, held)
        is_saving = equal(new_count, 0)

    def save(saving: Node, held: Value) -> list[Value]:
        stack, value = saving.inputs
        held = held + _bytes_of(value)
        (after,) = select(is_saving, lambda: [push(stack, value)], lambda: [stack], [stack.type])
        _take_over(after.node, saving.outputs)
        return [held]

    (left,) = carry(body, pushes, [left], save)
    body.nodes[:0] = start.nodes
    body.params += [held, count, *stacks]
    body.results += [left, new_count, *pushed]
    node.inputs += [Constant(0.0), views.ZERO, *map(Value, kinds)]
    _, total, *ends = map(node.add_output, [FLOAT, INT.with_content(dims.unknown_size()), *kinds])
    return kept, total, ends


def _mark_of(value: Value, is_tape: bool) -> Value:
    return views.dim(value, axis=0) if is_tape else value


def _bytes_of(value: Value) -> Value:
    return cast(size_product(views.shape_of(value)), float, python=True) * value.dtype.itemsize


def _backwards_by_segment(
    node: Node,
    mirror: Node,
    replayed: partial[list[Value]],
    count: Value,
    marks: list[Stack],
    depth: int,
) -> None:
    trips, backward = Loop.of(node).trips, Loop.of(mirror)
    position = INT.with_content(dims.unknown([0]))
    mark_types: list[Type] = [mark.backward_in.type for mark in marks]
    types = [*(value.type for value in backward.finals), *mark_types, position]
    with current().inside(loop_block(count + 1, types)) as body:
        index, *carried, end = body.params
        totals, saved, stacks = _split(carried, len(backward.finals) - depth, depth)

        def again() -> list[Value]:
            rests, (start, *state) = zip(*map(pop, stacks))
            return [start, *replayed(start, end, state, saved), *rests]

        kinds = [generalise(position), *(value.type for value in (*saved, *stacks))]
        start, *rest = select(index < count, again, lambda: [views.ZERO, *saved, *stacks], kinds)
        finals = _run_part(mirror, trips - end, end - start, [*totals, *rest[:depth]])
        body.results = [TRUE, *finals, *rest[depth:], start]
    initials = [*backward.initials, *(mark.backward_in for mark in marks), trips]
    done, *_, end = emit_loop(count + 1, TRUE, initials, body, types)
    _take_over(done.node, [done, *backward.finals, *(mark.backward_out for mark in marks), end])


def _split(values: list[Value], first: int, second: int) -> tuple[list[Value], ...]:
    return values[:first], values[first : first + second], values[first + second :]


def _replayed(
    replay: Node,
    kept: list[int],
    residuals: range,
    start: Value,
    end: Value,
    state: list[Value],
    saved: list[Value],
) -> list[Value]:
    """The stacks of the residuals, with those of one segment on top."""
    given = dict(zip([*kept, *residuals], [*state, *saved]))
    carried = enumerate(Loop.of(replay).carried)
    initials = [given[k] if k in given else undefined(kind=value.type) for k, value in carried]
    finals = _run_part(replay, start, end - start, initials)
    return [finals[k] for k in residuals]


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
