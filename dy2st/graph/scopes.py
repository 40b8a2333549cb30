"""Edits that change where values can be seen."""

from __future__ import annotations

from collections.abc import Iterable

from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Constant, Node, Value
from dy2st.graph.ops.control import generalise, undefined


def rename(body: Block, names: dict[Value, Value]) -> None:
    def renamed(values: list[Value]) -> list[Value]:
        return [v if isinstance(v, Constant) else names.get(v, v) for v in values]

    for block in body.blocks():
        block.results = renamed(block.results)
        for node in block.nodes:
            node.inputs = renamed(node.inputs)


def expose(branch: Node, arm: Block, values: Iterable[Value]) -> None:
    """Make values of one arm results of its `if`, so that whoever holds them can go on using them.

    They mean nothing if the other arm ran.
    """
    (other,), inner = (block for block in branch.blocks if block is not arm), {}
    for value in values:
        inner[value] = stand_in = Value(value.type, maker := value.node)
        assert maker is not None
        maker.outputs = [stand_in if output is value else output for output in maker.outputs]
        stand_in.born, value.node = value.born, branch
        branch.outputs.append(value)
    rename(arm, inner)
    arm.results += inner.values()
    with Builder(other).active():
        other.results += [undefined(kind=generalise(value.type)) for value in inner]
