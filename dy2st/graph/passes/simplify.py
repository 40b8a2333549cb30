"""Copies a graph through the builder, which folds and merges nodes, and tidies the block ops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dy2st.graph.builder import Builder, current
from dy2st.graph.ir import Block, Constant, Graph, Node, Value, is_constant
from dy2st.graph.ops.control import FALSE, TRUE, Mark, call, check, if_, undefined, while_
from dy2st.graph.ops.elementwise import logical_not


def simplified(graph: Graph) -> Graph:
    body = Block([Value(param.type, name=param.name) for param in graph.body.params])
    for param in body.params:
        param.born = 0
    with Builder(body).active():
        body.results = Simplifier().inline(graph.body, body.params)
    return replace(graph, body=body)


class Simplifier:
    def __init__(self) -> None:
        self.copies: dict[Value, Value] = {}
        self.decided: dict[Value, Constant] = {}
        """The tests whose outcome is known at the point being copied."""

    def lookup(self, values: Sequence[Value]) -> list[Value]:
        copies = (self.copies.get(value, value) for value in values)
        return [self.decided.get(copy, copy) for copy in copies]

    def inline(self, block: Block, arguments: Sequence[Value] = ()) -> list[Value]:
        """Emit a copy of a block's nodes where the builder stands."""
        self.copies.update(zip(block.params, arguments))
        for node in block.nodes:
            with current().at(node.location):
                self.copies.update(zip(node.outputs, self.copy(node, self.lookup(node.inputs))))
        return self.lookup(block.results)

    def copy(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if node.op is if_:
            return self.copy_if(node, inputs[0])
        if node.op is while_:
            return self.copy_while(node, inputs)
        if node.op is call:
            return self.inline(node.blocks[0], inputs)
        if isinstance(node.op, Mark):
            return inputs[:1]
        if node.op is check:
            if is_constant(inputs[0], True):
                return []
            self.decide(inputs[0], True)
        return current().emit(node.op, inputs, node.attrs, [v.type for v in node.outputs])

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
        (body,), (limit, go, *initials) = node.blocks, inputs
        if is_constant(go, False) or (isinstance(limit, Constant) and limit.data <= 0):
            return [Constant(0), *initials]
        params = [Value(param.type) for param in body.params]
        invariant = [
            result in (param, initial)
            for param, result, initial in zip(body.params[1:], body.results[1:], node.inputs[2:])
        ]
        arguments = [i if fixed else p for i, p, fixed in zip(initials, params[1:], invariant)]
        copy = self.nested(body, params, [params[0], *arguments])
        types = [value.type for value in node.outputs]
        trips, *finals = current().append(while_, inputs, types, blocks=[copy]).outputs
        if is_constant(go, True) and is_constant(copy.results[0], True):
            trips = limit if isinstance(limit, Constant) else trips
        return [trips, *(i if fixed else f for i, f, fixed in zip(initials, finals, invariant))]
