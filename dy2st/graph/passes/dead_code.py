"""Removes the nodes, block results and carried values that nothing needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from dy2st.graph.ir import Block, Node, Value, is_constant
from dy2st.graph.ops.control import UNLIMITED, Loop, if_, while_
from dy2st.graph.passes.dataflow import handovers, reachable


def remove_dead_code(body: Block) -> None:
    needs: dict[Node | Value, list[Node | Value]] = defaultdict(list)
    for block in body.blocks():
        for node in block.nodes:
            _add_needs(node, needs)
    # A loop with no limit may never end, and that is behaviour too.
    kept = [
        node
        for node in body.walk()
        if node.op.effect or (node.op is while_ and is_constant(node.inputs[0], UNLIMITED.data))
    ]
    roots: list[Node | Value] = [*body.results, *kept]
    live = reachable(roots, needs)
    for block in list(body.blocks()):
        block.nodes = [node for node in block.nodes if node in live]
        block.known.clear()
        for node in block.nodes:
            _drop_dead_results(node, live)


def _add_needs(node: Node, needs: dict[Node | Value, list[Node | Value]]) -> None:
    for output in node.outputs:
        needs[output].append(node)
    for block in node.blocks:
        for inner in block.nodes:
            needs[inner].append(node)
    if node.op is if_:
        needs[node] += node.inputs
    elif node.op is while_:
        loop = Loop.of(node)
        needs[node] += [loop.limit, loop.go, loop.again]
    else:
        needs[node] += [*node.inputs, *(v for block in node.blocks for v in block.results)]
    if node.blocks:
        for source, target in handovers(node):
            needs[target].append(source)


def _drop_dead_results(node: Node, live: set[Node | Value]) -> None:
    def kept(values: list[Value], flags: Iterable[bool]) -> list[Value]:
        return [value for value, flag in zip(values, flags) if flag]

    if node.op is if_:
        flags = [output in live for output in node.outputs]
        node.outputs = kept(node.outputs, flags)
        for block in node.blocks:
            block.results = kept(block.results, flags)
    elif node.op is while_:
        (body,) = node.blocks
        flags = [True, *(param in live for param in Loop.of(node).carried)]
        node.inputs, node.outputs = kept(node.inputs, [True, *flags]), kept(node.outputs, flags)
        body.params, body.results = kept(body.params, flags), kept(body.results, flags)
