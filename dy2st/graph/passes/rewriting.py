"""Simplifies a graph, and lets rules replace some of its nodes with quicker ones."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from dy2st.graph.builder import current
from dy2st.graph.ir import Node, Op, Value
from dy2st.graph.passes.simplify import Simplifier

Rule: TypeAlias = Callable[[Node], Sequence[Value] | None]
"""Emits what replaces a node and returns its results, or emits nothing and returns None."""


class Rewriter(Simplifier):
    """The first rule that applies to a node has it, after the nodes in its blocks."""

    def __init__(
        self, can_spell: Callable[[Node], bool], rules: Mapping[Op, Sequence[Rule]]
    ) -> None:
        super().__init__(can_spell)
        self.rules = rules

    def node(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if node.op not in self.rules:
            return super().node(node, inputs)
        if not node.blocks:
            return self.replacement(replace(node, inputs=inputs)) or super().node(node, inputs)
        nodes = current().block.nodes
        count, outputs = len(nodes), super().node(node, inputs)
        if len(nodes) != count + 1 or nodes[-1].op is not node.op:  # it was simplified away
            return outputs
        copy = nodes.pop()
        if (results := self.replacement(copy)) is None:
            nodes.append(copy)
        renamed = dict(zip(copy.outputs, results or ()))
        return [renamed.get(value, value) for value in outputs]

    def replacement(self, node: Node) -> Sequence[Value] | None:
        return next(filter(None, (rule(node) for rule in self.rules[node.op])), None)
