"""Copies a graph through the builder, which folds and merges nodes, and tidies the block ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from dy2st.graph import Graph
from dy2st.graph.builder import Builder, current
from dy2st.graph.copying import Copier
from dy2st.graph.ir import Block, Constant, Node, Value, is_constant
from dy2st.graph.ops.control import FALSE, TRUE, Loop, Mark, call, check, if_, undefined, while_
from dy2st.graph.ops.elementwise import cast, logical_not


def simplified(graph: Graph, can_spell: Callable[[Node], bool] = lambda _: True) -> Graph:
    """What a target cannot spell is expanded into other ops, where the op says how."""
    return copied(graph, Simplifier(can_spell))


def copied(graph: Graph, copier: Copier) -> Graph:
    body = Block([Value(param.type, name=param.name) for param in graph.body.params])
    for param in body.params:
        param.born = 0
    with Builder(body).active():
        body.results = copier.inline(graph.body, body.params)
    return replace(graph, body=body)


class Simplifier(Copier):
    def __init__(self, can_spell: Callable[[Node], bool] = lambda _: True) -> None:
        super().__init__()
        self.can_spell = can_spell
        self.decided: dict[Value, Constant] = {}
        """The tests whose outcome is known at the point being copied."""

    def lookup(self, values: Sequence[Value]) -> list[Value]:
        return [self.decided.get(copy, copy) for copy in super().lookup(values)]

    def node(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if node.op is if_:
            return self.copy_if(node, inputs[0])
        if node.op is while_:
            return self.copy_while(node, inputs)
        if node.op is call:
            return self.inline(node.blocks[0], inputs)
        if isinstance(node.op, Mark):
            return inputs[:1]
        if node.op.expand and not self.can_spell(node):
            found = node.op.expand(*inputs, **node.attrs)
            pairs = zip(found if isinstance(found, list) else [found], node.outputs)
            return [cast(value, like.dtype, like.type.python) for value, like in pairs]
        if node.op is check:
            if is_constant(inputs[0], True):
                return []
            self.decide(inputs[0], True)
        return super().node(node, inputs)

    def decide(self, test: Value, outcome: bool) -> None:
        if not isinstance(test, Constant):
            self.decided[test] = Constant(outcome)
            if test.node and test.op is logical_not and test.node.inputs[0].type == test.type:
                self.decide(test.node.inputs[0], not outcome)

    def nested(self, block: Block, params: list[Value], arguments: list[Value]) -> Block:
        decided = dict(self.decided)
        with current().inside(Block(params)) as copy:
            copy.results = self.inline(block, arguments)
        self.decided = decided
        return copy

    def copy_if(self, node: Node, test: Value) -> Sequence[Value]:
        if isinstance(test, Constant):
            return self.inline(node.blocks[0 if test.data else 1])
        decided, blocks = dict(self.decided), []
        for block, outcome in zip(node.blocks, (True, False)):
            self.decide(test, outcome)
            blocks.append(self.nested(block, [], []))
            self.decided = dict(decided)
        copy = current().append(if_, [test], [v.type for v in node.outputs], blocks=blocks)
        inner = {value for block in blocks for value in block.defined()}
        seen: dict[tuple[Value, Value], Value] = {}
        outputs = []
        for output, yes, no in zip(copy.outputs, blocks[0].results, blocks[1].results):
            given = {value for value in (yes, no) if value.op is not undefined}
            if len(given) == 1 and not given & inner:
                output = given.pop()
            elif (yes, no) in ((TRUE, FALSE), (FALSE, TRUE)):
                output = test if yes == TRUE else logical_not(test)
            outputs.append(seen.setdefault((yes, no), output))
        return outputs

    def copy_while(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        loop, (limit, go, *initials) = Loop.of(node), inputs
        if is_constant(go, False) or (isinstance(limit, Constant) and limit.data <= 0):
            return [Constant(0), *initials]
        params = [Value(param.type) for param in loop.body.params]
        invariant = [
            result in (param, initial)
            for param, result, initial in zip(loop.carried, loop.nexts, loop.initials)
        ]
        arguments = [i if fixed else p for i, p, fixed in zip(initials, params[1:], invariant)]
        copy = self.nested(loop.body, params, [params[0], *arguments])
        types = [value.type for value in node.outputs]
        trips, *finals = current().append(while_, inputs, types, blocks=[copy]).outputs
        if is_constant(go, True) and is_constant(copy.results[0], True):
            trips = limit if isinstance(limit, Constant) else trips
        return [trips, *(i if fixed else f for i, f, fixed in zip(initials, finals, invariant))]
