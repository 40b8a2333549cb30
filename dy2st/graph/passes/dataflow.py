"""Which values flow into which, across the borders of blocks."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

from dy2st.graph.ir import Node, Value
from dy2st.graph.ops.control import Loop, if_, while_

Item = TypeVar("Item", bound=Hashable)


def handovers(node: Node) -> Iterator[tuple[Value, Value]]:
    """The pairs (source, target) in which a block op hands a value on unchanged."""
    body = node.blocks[0]
    if node.op is if_:
        for block in node.blocks:
            yield from zip(block.results, node.outputs)
    elif node.op is while_:
        loop = Loop.of(node)
        yield from zip(loop.initials, loop.carried)
        yield from zip(loop.nexts, loop.carried)
        yield from zip(loop.carried, loop.finals)
    else:
        yield from zip(node.inputs, body.params)
        yield from zip(body.results, node.outputs)


def reachable(starts: Iterable[Item], edges: Mapping[Item, Iterable[Item]]) -> set[Item]:
    seen, pending = set(), list(starts)
    while pending:
        if (item := pending.pop()) not in seen:
            seen.add(item)
            pending.extend(edges.get(item, ()))
    return seen
