"""Checks that a graph is well formed: scopes, arities and types."""

from __future__ import annotations

from collections.abc import Sequence

from dy2st.graph import Graph
from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Constant, Node, Value
from dy2st.graph.ops.control import call, check, if_, while_
from dy2st.graph.types import BOOL, INT, Type, compatible


class InvalidGraph(Exception):
    pass


def verify(graph: Graph) -> None:
    with Builder(Block()).active():
        _verify_block(graph.body, set())


def _verify_block(block: Block, visible: set[Value]) -> None:
    visible.update(block.params)
    for node in block.nodes:
        _require_visible(node.inputs, visible, node.op.name)
        for inner in node.blocks:
            _verify_block(inner, visible)
        _verify_types(node)
        if visible.intersection(node.outputs):
            raise InvalidGraph(f"{node.op.name} defines a value a second time")
        visible.update(node.outputs)
    _require_visible(block.results, visible, "a block's result")
    visible.difference_update(block.defined())


def _require_visible(values: Sequence[Value], visible: set[Value], user: str) -> None:
    for value in values:
        if not isinstance(value, Constant) and value not in visible:
            raise InvalidGraph(f"{user} uses {value}, which is not defined there")


def _verify_types(node: Node) -> None:
    def match(values: Sequence[Value], types: Sequence[Type]) -> None:
        found = [value.type for value in values]
        if len(found) != len(types) or not all(map(compatible, found, types)):
            where = f" at {node.location}" if node.location else ""
            raise InvalidGraph(f"{node.op.name}{where} has {found} where {types} belong")

    types = [value.type for value in node.outputs]
    if node.op is if_:
        match(node.inputs, [BOOL])
        for block in node.blocks:
            match(block.results, types)
    elif node.op is while_:
        match(node.inputs, [INT, BOOL, *types[1:]])
        match(node.blocks[0].params, [INT, *types[1:]])
        match(node.blocks[0].results, [BOOL, *types[1:]])
    elif node.op is call:
        match(node.blocks[0].params, [value.type for value in node.inputs])
        match(node.blocks[0].results, types)
    else:
        if node.op is check:
            match(node.inputs[:1], [BOOL])
        inferred = node.op.infer(*node.inputs, **node.attrs)
        match(node.outputs, inferred if isinstance(inferred, list) else [inferred])
