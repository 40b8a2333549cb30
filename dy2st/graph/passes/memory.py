"""Turns functional updates into in-place ones, by giving every array exactly one owner.

A *lazy* node has no memory: it reads its operands wherever it is itself read. Any other array is
owned by the block that made it, until a node consumes it (an update, a loop that carries it, the
block's results) or it is freed. Where a consumer cannot have what it wants, the plan makes the
smaller copy: of a view that would see the write, if that is enough, and else of the array.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from dy2st.graph import Graph
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops.control import if_, while_
from dy2st.graph.ops.views import copy, reshape
from dy2st.graph.types import StackType


def has_memory(value: Value) -> bool:
    return value.is_array or isinstance(value.type, StackType)


class MemoryPlan:
    """Settles which nodes stay lazy. A back end may then reorder nodes, before `assign_owners`."""

    def __init__(self, graph: Graph, lazy: Iterable[Node]) -> None:
        self.graph = graph
        self.lazy = {node for node in lazy if node.output.is_array}
        self.freed: dict[Node | Block, list[Value]] = defaultdict(list)
        """What to free after a node, or on entering a block."""
        self.wanted: dict[Node, list[Value]] = {}
        """What each node would consume if it could."""
        self.reads = cache(lambda node: list(filter(has_memory, node.reads())))
        self._settle_laziness(graph.body)

    def assign_owners(self) -> None:
        """Insert copies, so that every consumer may overwrite or keep its operand."""
        body = self.graph.body
        self._assign(body, [body.params[position] for position in sorted(self.graph.donated)])

    def is_lazy(self, value: Value) -> bool:
        return value.node in self.lazy

    def consumed(self, node: Node) -> Iterable[int]:
        """The positions of the operands that a node takes over."""
        if node.op is while_:
            return range(2, len(node.inputs))
        return (0,) if node.op is reshape and node not in self.lazy else node.op.consumes

    def sources(self, value: Value) -> set[Value]:
        """The arrays whose memory is touched by reading a value."""
        found, pending = set(), [value]
        while pending:
            if (value := pending.pop()) not in found:
                found.add(value)
                if value.node in self.lazy:
                    pending += self.reads(value.node)
        return {value for value in found if value.node not in self.lazy}

    def _settle_laziness(self, block: Block) -> set[Value]:
        """Give memory to the lazy values that need it. Returns what the block would consume."""
        end = len(block.nodes)
        wanted = {value for value in block.results if has_memory(value)}
        taken_at = dict.fromkeys(wanted, end)
        last_read: dict[Value, int] = {}
        for position in reversed(range(end)):
            node = block.nodes[position]
            if node in self.lazy:
                until = last_read.get(node.output, position)
                taken = (taken_at.get(source, end) for source in self.sources(node.output))
                if node.output in wanted or min(taken, default=end) <= min(until, end - 1):
                    self.lazy.remove(node)
            takes = [node.inputs[k] for k in self.consumed(node)]
            for inner in node.blocks:
                inner_wanted = self._settle_laziness(inner)
                if node.op is if_:
                    takes += [v for v in inner.captures() if v in inner_wanted]
            self.wanted[node] = [value for value in takes if has_memory(value)]
            for value in self.wanted[node]:
                # A view that one branch wants is copied there, not ahead of the test.
                if node.op is not if_ or not self.is_lazy(value):
                    wanted.add(value)
                taken_at[value] = position
            until = last_read.get(node.output, position) if node in self.lazy else position
            for value in self.reads(node):
                last_read[value] = max(last_read.get(value, until), until)
        return wanted

    def _assign(self, block: Block, given: Iterable[Value]) -> None:
        touched = {
            node: {source for value in self.reads(node) for source in self.sources(value)}
            for node in block.nodes
        }
        last_use: dict[Value, Node | None] = {}
        for node in block.nodes:
            last_use.update(dict.fromkeys([*node.outputs, *touched[node]], node))
        for value in block.results:
            last_use.update(dict.fromkeys(self.sources(value)))
        owned = dict.fromkeys(value for value in given if has_memory(value))
        self.freed[block] = [value for value in owned if value not in last_use]
        nodes: list[Node] = []

        def take(values: list[Value], positions: Iterable[int], user: Node | None) -> None:
            positions = [k for k in positions if has_memory(values[k])]
            others = [v for k, v in enumerate(values) if k not in positions]
            if user is not None:
                others += [value for inner in user.blocks for value in inner.captures()]
            shared = {source for value in others for source in self.sources(value)}
            for k in positions:
                if values[k] in owned and last_use[values[k]] is user and values[k] not in shared:
                    del owned[values[k]]
                else:
                    nodes.append(Node(copy, [values[k]], location=user.location if user else None))
                    values[k] = nodes[-1].add_output(values[k].type)

        def free_after(node: Node | None, key: Node | Block) -> None:
            for value in [value for value in owned if last_use.get(value, block) is node]:
                del owned[value]
                self.freed[key].append(value)

        for node in block.nodes:
            take(node.inputs, self.consumed(node), node)
            if node.op is if_:
                borrowed = {s for v in self.reads(node) if self.is_lazy(v) for s in self.sources(v)}
                moved = [
                    value
                    for value in dict.fromkeys(self.wanted[node])
                    if value in owned and last_use[value] is node and value not in borrowed
                ]
                for value in moved:
                    del owned[value]
                for inner in node.blocks:
                    self._assign(inner, moved)
            elif node.blocks:
                self._assign(node.blocks[0], node.blocks[0].params)
            nodes.append(node)
            if node not in self.lazy:
                owned.update(dict.fromkeys(value for value in node.outputs if has_memory(value)))
            free_after(node, node)
        take(block.results, range(len(block.results)), None)
        free_after(None, nodes[-1] if nodes else block)
        block.nodes = nodes
