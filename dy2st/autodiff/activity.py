"""Which values need a cotangent: those on a differentiable path from an input to an output."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product

from dy2st.autodiff.calls import custom_results, is_custom
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops.control import stop_gradient
from dy2st.graph.ops.models import sloped_like
from dy2st.graph.passes.dataflow import handovers, reachable
from dy2st.graph.types import is_differentiable


def active_values(block: Block, inputs: Iterable[Value], outputs: Iterable[Value]) -> set[Value]:
    forward, backward = defaultdict(list), defaultdict(list)
    for source, target in flows(block):
        forward[source].append(target)
        backward[target].append(source)
    return reachable(inputs, forward) & reachable(outputs, backward)


def flows(block: Block) -> Iterator[tuple[Value, Value]]:
    """The pairs (source, target) in which the target has a slope by the source."""
    for node in block.walk():
        for source, target in _flows(node):
            if is_differentiable(source.type) and is_differentiable(target.type):
                yield source, target


def _flows(node: Node) -> Iterator[tuple[Value, Value]]:
    if is_custom(node):
        yield from product(node.inputs, custom_results(node))
    if node.blocks:
        yield from handovers(node)
    elif node.op is sloped_like:
        yield node.inputs[1], node.output
    elif node.op is not stop_gradient:
        yield from product(node.inputs, node.outputs)
