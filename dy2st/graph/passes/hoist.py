"""Moves work that is the same on every trip out of its loop."""

from __future__ import annotations

from dy2st.graph import dims
from dy2st.graph.ir import Block, Constant, Node, Value, is_constant
from dy2st.graph.ops import views
from dy2st.graph.ops.compiled_ufuncs import compiled_ufunc
from dy2st.graph.ops.control import Loop, while_
from dy2st.graph.ops.elementwise import Elementwise, may_overflow
from dy2st.graph.ops.linalg import matmul
from dy2st.graph.ops.reductions import reduce

MAX_HOISTED_SIZE = 4096
"""A larger array may be cheaper to compute inside a fused loop than to keep in memory."""
MAX_SPECULATIVE_SIZE = 1 << 18
"""No larger array is made for a loop that may have no trips."""


def hoist_invariants(block: Block) -> None:
    nodes: list[Node] = []
    for node in block.nodes:
        for inner in node.blocks:
            hoist_invariants(inner)
        if node.op is while_:
            body = (loop := Loop.of(node)).body
            varying, kept = set(body.params), []
            stored = {value for user in body.nodes if user.op is matmul for value in user.inputs}
            has_trips = is_constant(loop.go, True) and dims.least(loop.limit.type.content) > 0
            for inner_node in body.nodes:
                is_invariant = varying.isdisjoint(inner_node.inputs)
                if (
                    is_invariant
                    and _is_harmless(inner_node)
                    and _pays(inner_node, stored, has_trips)
                ):
                    nodes.append(inner_node)
                else:
                    kept.append(inner_node)
                    varying.update(inner_node.outputs)
            body.nodes = kept
        nodes.append(node)
    block.nodes = nodes


def _is_harmless(node: Node) -> bool:
    """Whether a node may run ahead of the checks before it, and even if the loop has no trips."""
    if node.op is views.dim or node.op.is_total:
        return True
    if any(v.is_array and v.type.static_size is None for v in (*node.inputs, *node.outputs)):
        return False
    if node.op is views.view:  # constant bounds were checked while tracing
        return all(isinstance(number, Constant) for number in node.inputs[1:])
    if not (isinstance(node.op, Elementwise) or node.op in (reduce, matmul, compiled_ufunc)):
        return False
    if node.output.type.is_int:  # division by zero raises on the NumPy back end
        return node.op.name in ("add", "subtract", "multiply") and not may_overflow(node)
    return True


def _pays(node: Node, stored: set[Value], has_trips: bool) -> bool:
    """`stored` are the arrays that need memory in any case."""
    if node.op.borrows or node.op.is_total:
        return True
    size = node.output.type.static_size
    if isinstance(node.op, Elementwise) and node.output not in stored:
        return size <= MAX_HOISTED_SIZE
    return has_trips or size <= MAX_SPECULATIVE_SIZE
