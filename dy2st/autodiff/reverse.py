"""Builds the backward pass. It uses forward values freely; `residuals` then brings them to it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeAlias

from dy2st.errors import ConversionError
from dy2st.graph import dims
from dy2st.graph.builder import current
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import TRUE, emit_loop, if_, loop_block, while_, zeros_like
from dy2st.graph.ops.elementwise import cast
from dy2st.graph.ops.reductions import reduce
from dy2st.graph.types import ArrayType, StackType, Type

Totals: TypeAlias = dict[Value, Value]
"""The cotangent gathered so far for each value. One that is absent is zero."""


class Reverse:
    def __init__(self, active: set[Value]) -> None:
        self.active = active
        self.origins: dict[Node, Node] = {}
        """The forward `if` or `while` that each backward one mirrors."""

    def block(self, block: Block, seeds: Iterable[tuple[Value, Any]], totals: Totals) -> Totals:
        """Totals of outer values are threaded through, so that indexed reads add in place."""
        totals = dict(totals)
        for value, cotangent in seeds:
            self.add(totals, value, cotangent)
        for node in reversed(block.nodes):
            cotangents = [totals.pop(output, None) for output in node.outputs]
            if any(cotangent is not None for cotangent in cotangents):
                with current().at(node.location):
                    self.node(node, cotangents, totals)
        return totals

    def add(self, totals: Totals, value: Value, change: Any) -> None:
        if change is None or value not in self.active:
            return
        if not isinstance(change, Value):
            totals[value] = change(_total(totals, value))
        else:
            change = _conformed(change, value)
            totals[value] = views.accumulate(totals[value], change) if value in totals else change

    def node(self, node: Node, cotangents: list[Value | None], totals: Totals) -> None:
        if node.op is if_:
            return self.branch(node, cotangents, totals)
        if node.op is while_:
            return self.loop(node, cotangents[1:], totals)
        if node.op.gradient is None:
            name = node.attrs.get("function", node.op.name)
            fix = "give it one with dy2st.custom_vjp, or use dy2st.stop_gradient on its input."
            raise ConversionError(f"`{name}` has no gradient rule.", fix, node.location)
        for operand, change in zip(node.inputs, node.op.gradient(node, *cotangents)):
            self.add(totals, operand, change)

    def captured(self, node: Node) -> list[Value]:
        values = dict.fromkeys(value for block in node.blocks for value in block.captures())
        return [value for value in values if value in self.active]

    def branch(self, node: Node, cotangents: list[Value | None], totals: Totals) -> None:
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

    def loop(self, node: Node, cotangents: list[Value | None], totals: Totals) -> None:
        (body,), (trips, *finals), captured = node.blocks, node.outputs, self.captured(node)
        carried = [k for k, param in enumerate(body.params[1:]) if param in self.active]
        params, results = body.params[1:], body.results[1:]
        initials = [
            zeros_like(finals[k]) if cotangents[k] is None else cotangents[k] for k in carried
        ]
        initials += [_total(totals, value) for value in captured]

        def types() -> list[Type]:
            changing = [_on_any_trip(params[k].type, finals[k].type) for k in carried]
            return changing + [value.type for value in captured]

        with current().inside(loop_block(trips, types())) as mirror:
            seeds = zip((results[k] for k in carried), mirror.params[1:])
            end = self.block(body, seeds, dict(zip(captured, mirror.params[1 + len(carried) :])))
            differentiated = [*(params[k] for k in carried), *captured]
            mirror.results = [TRUE, *(_total(end, value) for value in differentiated)]
        _, *outputs = emit_loop(trips, TRUE, initials, mirror, types())  # type: ignore[arg-type]
        self.origins[current().block.nodes[-1]] = node
        totals.update(zip(captured, outputs[len(carried) :]))
        for k, output in zip(carried, outputs):
            self.add(totals, node.inputs[2 + k], output)


def _total(totals: Totals, value: Value) -> Value:
    """A real cotangent: zeros of the value's run-time shape, if it has gathered none."""
    return totals[value] if value in totals else zeros_like(value)


def _on_any_trip(param: Type, final: Type) -> Type:
    """A size that changes from trip to trip gets a symbol of its own."""
    if not (isinstance(param, ArrayType) and isinstance(final, ArrayType)):
        return param
    sizes = (a if a == b else dims.unknown_size() for a, b in zip(param.shape, final.shape))
    return replace(param, shape=tuple(sizes))


def _conformed(change: Value, value: Value) -> Value:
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
