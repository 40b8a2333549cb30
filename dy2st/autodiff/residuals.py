"""Brings forward values into the backward blocks that use them.

A value is recomputed where that needs less memory than saving it. Any other crosses on a stack of
its own: pushed at the end of its block, and popped at the start of that block's mirror.
"""

from __future__ import annotations

import math

from dy2st.autodiff.segments import MemoryLimit, Stack, in_segments
from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Node, Op, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import new_stack, pop, push, undefined, while_
from dy2st.graph.ops.elementwise import Elementwise, Ufunc, equal
from dy2st.graph.scopes import rename
from dy2st.graph.types import StackType

LARGE_BYTES = 32 * 1024


def save_residuals(
    forward: Block, backward: Block, origins: dict[Node, Node], limit: MemoryLimit
) -> None:
    nested = {value for node in forward.walk() for b in node.blocks for value in b.defined()}
    stacks = Residuals(origins, nested, limit).of_children(backward)
    _measure_in_forward(forward, backward, set())
    for stack in stacks:
        made = stack.forward_in
        made.node = Node(new_stack, [], {"kind": made.type}, outputs=[made])
        forward.nodes.insert(0, made.node)
    rename(backward, {stack.backward_in: stack.forward_out for stack in stacks})


class Residuals:
    def __init__(self, origins: dict[Node, Node], nested: set[Value], limit: MemoryLimit) -> None:
        self.origins, self.nested, self.limit = origins, nested, limit

    def of_children(self, backward: Block) -> list[Stack]:
        stacks = []
        for mirror in list(backward.nodes):
            if (node := self.origins.get(mirror)) is not None:
                stacks += (own := self.of_node(node, mirror))
                if node.op is while_:
                    at = backward.nodes.index(mirror)
                    backward.nodes[at : at + 1], marks = in_segments(node, mirror, own, self.limit)
                    stacks += marks
                    self.nested.update(node.outputs if node.output in self.nested else ())
        return stacks

    def of_node(self, node: Node, mirror: Node) -> list[Stack]:
        stacks = []
        for side, blocks in enumerate(zip(node.blocks, mirror.blocks)):
            for stack in self.of_block(*blocks, node):
                forward_ends = _thread(node, side, stack.forward_in, stack.forward_out)
                backward_ends = _thread(mirror, side, stack.backward_in, stack.backward_out)
                stacks.append(Stack(*forward_ends, *backward_ends))
        return stacks

    def of_block(self, forward: Block, backward: Block, owner: Node) -> list[Stack]:
        stacks = self.of_children(backward)
        _measure_in_forward(forward, backward, self.nested)
        wanted = set(backward.captures())
        supply = Supply(self, forward, _compared(backward))
        if owner.op is while_:
            with Builder(supply.prologue).active():
                supply.copies[forward.params[0]] = owner.output - 1 - backward.params[0]
        for value in forward.defined():
            if value in wanted:
                supply.provide(value)
        rename(backward, supply.copies)
        backward.nodes[:0] = supply.prologue.nodes
        return stacks + supply.stacks


class Supply:
    """Provides the values of one forward block to its mirror."""

    def __init__(self, residuals: Residuals, forward: Block, compared: set[Value]) -> None:
        self.compared = compared
        self.residuals, self.forward, self.own = residuals, forward, set(forward.defined())
        self.prologue = Block()
        self.copies: dict[Value, Value] = {}
        self.stacks: list[Stack] = []
        self.costs: dict[Value, float] = {}

    def cost(self, value: Value) -> float:
        """The bytes that each trip must save for the mirror to have this value."""
        if value in self.copies or value not in self.residuals.nested:
            return 0
        if value not in self.own:
            return _bytes(value) if value.is_array else 0
        if value not in self.costs:
            self.costs[value] = min(_bytes(value), self.cost_to_recompute(value))
        return self.costs[value]

    def cost_to_recompute(self, value: Value) -> float:
        node = value.node
        if node is None or not (isinstance(node.op, Elementwise) or node.op in _FREE):
            return math.inf
        cost = sum(map(self.cost, set(node.inputs)))
        if not isinstance(node.op, Ufunc) or node.op.is_cheap:
            return cost
        if value in self.compared and node.op.name != "divide":
            return math.inf  # a second evaluation of, say, `exp` may round differently
        is_invariant = not any(v in self.residuals.nested for v in node.inputs)
        return cost if is_invariant or _bytes(value) >= LARGE_BYTES else math.inf

    def provide(self, value: Value) -> Value:
        if value in self.own and value not in self.copies:
            recompute = value.node is not None and self.cost_to_recompute(value) < _bytes(value)
            self.copies[value] = self.recomputed(value) if recompute else self.saved(value)
            self.costs.clear()
        return self.copies.get(value, value)

    def recomputed(self, value: Value) -> Value:
        node = value.node
        assert node is not None
        inputs = list(map(self.provide, node.inputs))
        return _append(self.prologue, node.op, inputs, [value], node)[0]

    def saved(self, value: Value) -> Value:
        pushed_on, popped_from = Value(StackType(value.type)), Value(StackType(value.type))
        (pushed,) = _append(self.forward, push, [pushed_on, value], [pushed_on])
        popped, copy = _append(self.prologue, pop, [popped_from], [popped_from, value])
        self.stacks.append(Stack(pushed_on, pushed, popped_from, popped))
        return copy


_FREE = {views.view, views.reshape, views.iota, undefined}


def _compared(backward: Block) -> set[Value]:
    """What the backward pass's tests for equality depend on, element by element."""
    found: set[Value] = set()
    pending = [value for node in backward.walk() if node.op is equal for value in node.inputs]
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            if value.node and (isinstance(value.op, Elementwise) or value.op in _FREE):
                pending += value.node.inputs
    return found


def _append(
    block: Block, op: Op, inputs: list[Value], like: list[Value], model: Node | None = None
) -> list[Value]:
    builder = Builder(block, lambda: model.location if model else None)
    types = [value.type for value in like]
    return builder.append(op, inputs, types, model.attrs if model else None).outputs


def _bytes(value: Value) -> float:
    if isinstance(value.type, StackType):
        return math.inf
    return max(value.type.guessed_size, 1) * value.dtype.itemsize


def _thread(node: Node, side: int, entering: Value, leaving: Value) -> tuple[Value, Value]:
    """Pass a stack through a block op. Returns the stack before the op, and after it."""
    for position, block in enumerate(node.blocks):
        block.results.append(leaving if position == side else entering)
    if node.op is while_:
        node.blocks[0].params.append(entering)
        node.inputs.append(entering := Value(entering.type))
    return entering, node.add_output(entering.type)


def _measure_in_forward(forward: Block, backward: Block, nested: set[Value]) -> None:
    """Where the backward pass needs only an array's size, take that while the array is there."""
    own = set(forward.defined())
    measures: dict[Node | None, list[Node]] = {}
    for block in backward.blocks():
        moved = [node for node in block.nodes if node.op is views.dim and node.inputs[0] in own]
        for node in moved:
            block.nodes.remove(node)
            nested.add(node.output)
            measures.setdefault(node.inputs[0].node, []).append(node)
    after = (new for node in forward.nodes for new in (node, *measures.get(node, ())))
    forward.nodes = [*measures.get(None, ()), *after]
