"""Builds the backward pass. It uses forward values freely; `residuals` then brings them to it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cache
from typing import Any, TypeAlias

from dy2st.autodiff.activity import active_values, differentiated_values
from dy2st.autodiff.calls import custom_results, emit_recomputed, is_custom, no_rule
from dy2st.autodiff.functions import emit_pullback
from dy2st.autodiff.rerun import record
from dy2st.autodiff.residuals import save_residuals
from dy2st.autodiff.roots import cancel_roots
from dy2st.autodiff.segments import MemoryLimit
from dy2st.autodiff.singular_points import SingularPoints
from dy2st.errors import ConversionError
from dy2st.graph import dims
from dy2st.graph.builder import Builder, current
from dy2st.graph.copying import Copier
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import (
    TRUE,
    Loop,
    call,
    emit_loop,
    if_,
    loop_block,
    or_zeros,
    pop,
    while_,
)
from dy2st.graph.ops.elementwise import cast
from dy2st.graph.ops.functions import function_of
from dy2st.graph.ops.reductions import reduce
from dy2st.graph.passes.dead_code import remove_dead_code
from dy2st.graph.types import ArrayType, StackType, Type

Totals: TypeAlias = dict[Value, Value]
"""The cotangent gathered so far for each value. One that is absent is zero."""
Cotangents: TypeAlias = Sequence[Value | None]
Seeds: TypeAlias = Sequence[tuple[Value, Value]]
"""Outputs, each with its cotangent."""

on_gradient: ContextVar[Callable[..., None] | None] = ContextVar("on_gradient", default=None)
"""Is told each node whose rule has run, the slopes that went in, and those that came out."""


@contextmanager
def observing(observer: Callable[..., None] | None) -> Iterator[None]:
    token = on_gradient.set(observer)
    try:
        yield
    finally:
        on_gradient.reset(token)


def emit_with_gradient(
    forward: Block, inputs: Sequence[Value], seeds: Seeds, limit: MemoryLimit | None = None
) -> list[Value]:
    """Emit a block's nodes and their backward pass, and return a cotangent for each input.

    The inputs are outer values that the block uses.
    """
    totals = _emit_both_passes(forward, inputs, seeds, {}, limit or MemoryLimit())
    return [_total(totals, value) for value in inputs]


def _emit_both_passes(
    forward: Block, inputs: Sequence[Value], seeds: Seeds, totals: Totals, limit: MemoryLimit
) -> Totals:
    backward, reached = backward_pass(forward, inputs, seeds, totals, limit)
    current().splice(forward)
    current().splice(backward)
    return dict(zip(reached, backward.results))


def backward_pass(
    forward: Block, inputs: Sequence[Value], seeds: Seeds, totals: Totals, limit: MemoryLimit
) -> tuple[Block, list[Value]]:
    """The block to run after the forward one, and the inputs whose cotangents it gives."""
    builder = current()
    cancel_roots(forward)
    active = differentiated_values(forward, inputs, [output for output, _ in seeds])
    reverse = Reverse(forward, active, limit)
    with builder.inside(forward), builder.inside(Block()) as backward:
        totals = reverse.block(forward, seeds, totals)
    reached = [value for value in inputs if value in totals]
    backward.results = [totals[value] for value in reached]
    remove_dead_code(backward)
    save_residuals(forward, backward, reverse.origins, limit)
    return backward, reached


class Reverse:
    def __init__(self, forward: Block, active: set[Value], limit: MemoryLimit) -> None:
        self.forward, self.active, self.limit = forward, active, limit
        self.singular_points = SingularPoints(forward, active)
        self.homes: dict[Node | None, Block] = {n: b for b in forward.blocks() for n in b.nodes}
        self.origins: dict[Node, Node] = {}
        """The forward `if` or `while` that each backward one mirrors."""

    def block(self, block: Block, seeds: Iterable[tuple[Value, Any]], totals: Totals) -> Totals:
        """Totals of outer values are threaded through, so that indexed reads add in place."""
        totals = dict(totals)
        for value, cotangent in seeds:
            self.add(totals, value, cotangent)
        # With the block in sight, a rule that wants cos(x) finds it if the forward pass has it.
        with current().seeing(block):
            for node in reversed(block.nodes):
                cotangents = [totals.pop(output, None) for output in node.outputs]
                if any(cotangent is not None for cotangent in cotangents) or self.pops(node):
                    with current().at(node.location):
                        self.node(node, cotangents, totals)
        return totals

    def pops(self, node: Node) -> bool:
        """The mirror of each active `push` will pop, so a `pop`'s must push, if only zeros."""
        nodes = (node, *(inner for block in node.blocks for inner in block.walk()))
        return any(inner.op is pop and inner.inputs[0] in self.active for inner in nodes)

    def add(self, totals: Totals, value: Value, change: Any) -> None:
        if change is None or value not in self.active:
            return
        holder = self.holder(value)

        def reshaped(total: Value, like: Value) -> Value:
            return total if holder is value else views.reshape(total, *views.shape_of(like))

        if isinstance(change, Value):
            total = reshaped(conformed(change, value), holder)
            totals[holder] = views.accumulate(totals[holder], total) if holder in totals else total
        else:
            totals[holder] = reshaped(change(reshaped(_total(totals, holder), value)), holder)

    def node(self, node: Node, cotangents: Cotangents, totals: Totals) -> None:
        if node.op is if_:
            return self.branch(node, cotangents, totals)
        if node.op is while_:
            return self.loop(node, cotangents[1:], totals)
        if is_custom(node):
            return self.custom(node, cotangents, totals)
        if node.op is call:
            return self.recompute(node, cotangents, totals)
        if function_of(node):
            for pair in emit_pullback(node, cotangents, self.active, _within(self.limit.given)):
                self.add(totals, *pair)
            return None
        if node.op.gradient is None:
            raise no_rule(node)
        changes = list(node.op.gradient(node, *cotangents))
        if observe := on_gradient.get():
            observe(node, cotangents, [c for v, c in zip(node.inputs, changes) if v in self.active])
        if node.op is views.update and self.homes[node] is not self.forward:
            changes[1] = _detached(changes[1], node.output)
        for position, (operand, change) in enumerate(zip(node.inputs, changes)):
            if operand in self.active and isinstance(change, Value):
                change = self.singular_points.mended(change, node, position, cotangents[0])
            self.add(totals, operand, change)

    def holder(self, value: Value) -> Value:
        """A reshape shares its source's total: adding up two would cost their size on each trip."""
        is_reshaped = value.op is views.reshape and value.node in self.homes
        return self.holder(value.node.inputs[0]) if value.node and is_reshaped else value

    def captured(self, node: Node) -> list[Value]:
        values = (value for block in node.blocks for value in block.captures())
        return list(dict.fromkeys(self.holder(value) for value in values if value in self.active))

    def branch(self, node: Node, cotangents: Cotangents, totals: Totals) -> None:
        builder, mirrors, ends = current(), [Block(), Block()], []
        for block, mirror in zip(node.blocks, mirrors):
            with builder.inside(mirror):
                ends.append(self.block(block, zip(block.results, cotangents), totals))
        changed = [
            value
            for value in self.captured(node)
            if any(end.get(value) is not totals.get(value) for end in ends)
        ]
        for mirror, end in zip(mirrors, ends):
            with builder.inside(mirror):
                mirror.results = [_total(end, value) for value in changed]
        mirrored = builder.append(if_, node.inputs, [v.type for v in changed], blocks=mirrors)
        self.origins[mirrored] = node
        totals.update(zip(changed, mirrored.outputs))

    def loop(self, node: Node, cotangents: Cotangents, totals: Totals) -> None:
        loop, captured = Loop.of(node), self.captured(node)
        params, results, finals, trips = loop.carried, loop.nexts, loop.finals, loop.trips
        carried = [k for k, param in enumerate(params) if param in self.active]
        initials = [or_zeros(cotangents[k], finals[k]) for k in carried]
        initials += [_total(totals, value) for value in captured]

        def types() -> list[Type]:
            changing = [_on_any_trip(params[k].type, finals[k].type) for k in carried]
            return changing + [value.type for value in captured]

        with current().inside(loop_block(trips, types())) as mirror:
            seeds = zip((results[k] for k in carried), mirror.params[1:])
            running = dict(zip(captured, mirror.params[1 + len(carried) :]))
            end = self.block(loop.body, seeds, running)
            differentiated = [*(params[k] for k in carried), *captured]
            mirror.results = [TRUE, *(_total(end, value) for value in differentiated)]
        _, *outputs = emit_loop(trips, TRUE, initials, mirror, types())
        self.origins[current().block.nodes[-1]] = node
        totals.update(zip(captured, outputs[len(carried) :]))
        for k, output in zip(carried, outputs):
            self.add(totals, loop.initials[k], output)

    def recompute(self, node: Node, cotangents: Cotangents, totals: Totals) -> None:
        """Run a checkpoint's block again, and differentiate that run: only its inputs are saved."""
        (body,) = node.blocks
        replay = record(body)
        body.results += replay.params
        tapes = [node.add_output(tape.type) for tape in replay.params]
        with Builder(again := Block()).active():
            # Within a branch or a loop, the first run is out of reach of the simplifier. Out here
            # it would merge the two runs, unless the second starts from copies.
            shared = replay.captures() if self.homes[node] is self.forward else []
            copies = {value: views.copy(value) for value in shared if value.is_array}
            again.results = Copier(copies).inline(replay, tapes)
        seeds = [(value, g) for value, g in zip(again.results, cotangents) if g is not None]
        inputs = [value for value in again.captures() if value in self.active]
        so_far = {value: totals.pop(value) for value in inputs if value in totals}
        with Builder(both := Block(), current().locate).active():
            found = _emit_both_passes(again, inputs, seeds, so_far, self.limit)
        both.results = list(found.values())
        remove_dead_code(both)
        # A checkpoint again, for the sake of the next order.
        for value, total in zip(found, emit_recomputed(both)):
            self.add(totals, value, total)

    def custom(self, node: Node, cotangents: Cotangents, totals: Totals) -> None:
        (body, *rule), results = node.blocks, custom_results(node)
        leaks = any(g is not None for g in cotangents[len(results) :])
        closed_over = self.active.intersection(body.captures())
        if leaks or active_values(body, closed_over, body.results[: len(results)]):
            way = "leaves other than as its result" if leaks else "is not a positional argument"
            raise ConversionError(
                f"A differentiated value in `{node.attrs['name']}` {way}, so its rule misses it.",
                "pass it in by position, and return it instead of storing it.",
                node.location,
            )
        if not rule:
            raise node.attrs["refusal"]
        seeds = map(or_zeros, cotangents, results)
        changes = Copier().inline(rule[0], [*seeds, *node.inputs, *node.outputs])
        for operand, change in zip(node.inputs, changes):
            self.add(totals, operand, None if views.is_zeros(change) else change)


@cache
def _within(limit: float | None) -> Callable[..., list[Value]]:
    """One object for each limit, since a graph function keeps a pullback for each."""
    return lambda forward, inputs, seeds: emit_with_gradient(
        forward, inputs, seeds, MemoryLimit(limit)
    )


def _total(totals: Totals, value: Value) -> Value:
    return or_zeros(totals.get(value), value)


def _detached(region: Any, array: Value) -> Value:
    """Copy a small region now: a later read of it would keep the array from changing in place."""

    def is_most(part: dims.Dim, whole: dims.Dim) -> bool:
        margin = whole - part
        return isinstance(margin, int) and (not isinstance(part, int) or margin < part)

    is_large = region.rank == array.rank and all(map(is_most, region.shape, array.shape))
    return views.copy(region) if region.shape and not is_large else region


def _on_any_trip(param: Type, final: Type) -> Type:
    """A size that changes from trip to trip gets a symbol of its own."""
    if not (isinstance(param, ArrayType) and isinstance(final, ArrayType)):
        return param
    sizes = (a if a == b else dims.unknown_size() for a, b in zip(param.shape, final.shape))
    return replace(param, shape=tuple(sizes))


def conformed(change: Value, value: Value) -> Value:
    """Sum over the axes that a value was broadcast along, and take its dtype."""
    if isinstance(value.type, StackType):
        return change
    extra = change.rank - value.rank
    if extra >= 0:
        ones = [k for k, size in enumerate(value.shape) if size == 1 != change.shape[extra + k]]
        change = reduce(change, kind="add", axes=(*range(extra), *(extra + k for k in ones)))
        if ones:
            shape = views.shape_of(change)
            for axis in ones:
                shape.insert(axis, views.ONE)
            change = views.spread(change, ones, shape)
    if extra < 0 or any(mine == 1 != theirs for mine, theirs in zip(change.shape, value.shape)):
        change = views.broadcast_to(change, views.shape_of(value))
    return cast(change, value.dtype, value.type.python)
