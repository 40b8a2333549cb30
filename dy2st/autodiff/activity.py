"""Which values need a cotangent: those on a differentiable path from an input to an output."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product

from dy2st.autodiff.calls import custom_results, is_custom, no_rule
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops.control import Loop, call, push, stop_gradient, while_
from dy2st.graph.ops.functions import Function, function_of
from dy2st.graph.ops.models import sloped_like
from dy2st.graph.ops.views import dim
from dy2st.graph.passes.dataflow import handovers, reachable
from dy2st.graph.types import OBJECT, StackType, Type, is_differentiable


def active_values(block: Block, inputs: Iterable[Value], outputs: Iterable[Value]) -> set[Value]:
    pairs = list(flows(block))
    return _downstream(inputs, pairs) & _downstream(outputs, map(reversed, pairs))


def differentiated_values(
    block: Block, inputs: Iterable[Value], outputs: Iterable[Value]
) -> set[Value]:
    """The active values. A slope that went into a library's object cannot be had back."""
    active = active_values(block, inputs, outputs)
    for node in active_steps(block, active):
        is_step = is_custom(node) or not node.blocks
        takes = is_step and any(it.type == OBJECT and it in active for it in node.inputs)
        if takes and any(is_differentiable(it.type) and it in active for it in node.outputs):
            raise no_rule(node)
    return active


def active_steps(block: Block, active: set[Value]) -> Iterator[Node]:
    """The nodes that need a tangent. A call with a rule of its own is one step."""
    for node in block.nodes:
        if not active.isdisjoint(node.outputs):
            yield node
            for inner in () if is_custom(node) else node.blocks:
                yield from active_steps(inner, active)


def effects_of(block: Block, inputs: Iterable[Value]) -> set[Value]:
    """The values that have a slope by these."""
    return _downstream(inputs, flows(block))


def causes_of(block: Block, outputs: Iterable[Value]) -> set[Value]:
    """The values that have any say in these, if only through a test or an index."""
    return _downstream(outputs, (pair[::-1] for node in block.walk() for pair in _influences(node)))


def stack_versions(block: Block, stacks: Iterable[Value]) -> set[Value]:
    """The same stacks, before and after each push and pop."""
    pairs = [
        pair
        for node in block.walk()
        for pair in (handovers(node) if node.blocks else product(node.inputs, node.outputs))
        if all(isinstance(value.type, StackType) for value in pair)
    ]
    return _downstream(stacks, [*pairs, *map(reversed, pairs)])


def pushes_on(block: Block, stacks: Iterable[Value]) -> set[Node]:
    versions = stack_versions(block, stacks)
    return {node for node in block.walk() if node.op is push and node.output in versions}


def _downstream(starts: Iterable[Value], pairs: Iterable[Iterable[Value]]) -> set[Value]:
    targets = defaultdict(list)
    for source, target in pairs:
        targets[source].append(target)
    return reachable(starts, targets)


def _influences(node: Node) -> Iterator[tuple[Value, Value]]:
    if node.op is while_:
        loop = Loop.of(node)
        yield from product([loop.limit, loop.go, loop.again], node.outputs)
    elif node.op is not dim and (node.op is not call or is_custom(node)):
        yield from product(node.inputs, node.outputs)
    if node.blocks:
        yield from handovers(node)


def flows(block: Block) -> Iterator[tuple[Value, Value]]:
    """The pairs (source, target) in which the target has a slope by the source."""
    for node in block.walk():
        for source, target in _flows(node):
            if _may_hold_slope(source.type) and _may_hold_slope(target.type):
                yield source, target


def _may_hold_slope(kind: Type) -> bool:
    return kind == OBJECT or is_differentiable(kind)


def _flows(node: Node) -> Iterator[tuple[Value, Value]]:
    if is_custom(node):
        yield from product(node.inputs, custom_results(node))
    if node.blocks:
        yield from handovers(node)
    elif node.op is sloped_like:
        yield node.inputs[1], node.output
    elif function := function_of(node):
        yield from ((node.inputs[i], node.outputs[k]) for i, k in function.derived(_flows_through))
    elif node.op is not stop_gradient:
        yield from product(node.inputs, node.outputs)


def _flows_through(function: Function) -> list[tuple[int, int]]:
    body, pairs = function.body, list(flows(function.body))
    reached = (_downstream([param], pairs) for param in body.params)
    places = list(enumerate(body.results))
    return [(i, k) for i, found in enumerate(reached) for k, result in places if result in found]
