"""Carries some values of our own through the branches and loops of a finished block."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from dy2st.graph import dims
from dy2st.graph.builder import Builder, current
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops.control import call, while_
from dy2st.graph.types import INT, Type

Step = Callable[..., Sequence[Value]]
"""(node, *state) -> the new state. What it emits takes the node's place, so it may `keep` that."""


def carry(
    block: Block, targets: Collection[Node], state: Sequence[Value], step: Step
) -> list[Value]:
    """Apply a step wherever a target would run. The state is counts, floats and vectors."""
    nodes, block.nodes = block.nodes, []
    for node in nodes:
        if node in targets:
            with Builder(added := Block()).active() as builder, builder.at(node.location):
                state = step(node, *state)
            block.nodes += added.nodes
            continue
        if any(inner in targets for each in node.blocks for inner in each.walk()):
            state = _carry_through(node, targets, state, step)
        block.nodes.append(node)
    return list(state)


def keep(node: Node) -> None:
    current().block.nodes.append(node)


def _carry_through(
    node: Node, targets: Collection[Node], state: Sequence[Value], step: Step
) -> list[Value]:
    if node.op is while_:
        node.inputs += state
        state = [Value(grown(value)) for value in state]
        node.blocks[0].params += state
    for inner in node.blocks[:1] if node.op is call else node.blocks:
        ends = carry(inner, targets, state, step)
        inner.results += ends
    return [node.add_output(grown(value)) for value in state]


def grown(value: Value) -> Type:
    if value.type.is_int:
        return INT.with_content(dims.unknown_size())
    return value.type.with_shape([dims.unknown_size()]) if value.shape else value.type
