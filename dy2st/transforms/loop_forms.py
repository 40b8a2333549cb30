"""Gives a loop its quicker form before it is differentiated.

Afterwards it would be too late: the backward pass ties each trip to the last, by stacks and sums.
"""

from __future__ import annotations

from collections.abc import Sequence

from dy2st.autodiff.activity import active_values
from dy2st.autodiff.singular_points import SingularPoints
from dy2st.backends.native.scalars import is_vectorised
from dy2st.backends.native.schedule.fusion import is_slow
from dy2st.graph.builder import Builder
from dy2st.graph.copying import Copier
from dy2st.graph.ir import Block, Node, Op, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import TRUE, Mark, call, check, generalise, if_, undefined, while_
from dy2st.graph.ops.elementwise import Elementwise
from dy2st.graph.ops.linalg import matmul
from dy2st.graph.passes import lanes, lookahead, products
from dy2st.graph.passes.dead_code import remove_dead_code
from dy2st.graph.passes.hoist import hoist_invariants
from dy2st.graph.passes.rewriting import Rewriter, Rule
from dy2st.graph.passes.simplify import Simplifier
from dy2st.graph.passes.trips import is_at_one_cell
from dy2st.trace.state import current

WIDTH = 32
"""The masks are saved as bytes, and GCC only vectorises a loop that fills a vector with them."""


def reform_loops(forward: Block, active: set[Value]) -> None:
    for node in forward.nodes:
        form = node.op is while_ and (_in_lanes(node, active) or _with_products_ahead(node))
        if form and current().tailors():
            _become(node, form)
        elif node.op in (if_, while_):
            for block in node.blocks:
                reform_loops(block, active)


def _in_lanes(loop: Node, active: set[Value]) -> Block | None:
    nodes, replaced = list(loop.blocks[0].walk()), list[Node]()
    if not (any(map(is_slow, nodes)) and all(map(_is_scalar, nodes))):
        return None

    def by_any_rule(node: Node) -> Sequence[Value] | None:
        results = lanes.across_trips(is_vectorised, node, WIDTH)
        results = results or lanes.along_diagonals(is_vectorised, is_slow, node)
        replaced.extend([node] if results else [])
        return results

    form = _rewritten(plain := _tidied(_holding(loop)), while_, by_any_rule)
    # Where a slope is infinite, the rules may give NaN through a mask but not through a branch.
    has_masks = any(node.blocks for node in nodes)
    if not replaced or (has_masks and any(_has_steep_trips(it, active) for it in (plain, form))):
        return None
    return form


def _has_steep_trips(form: Block, active: set[Value]) -> bool:
    inputs = active.intersection(form.captures())
    points = SingularPoints(form, active_values(form, inputs, form.results))
    return any(node.output.shape or node not in form.nodes for node, _ in points.steep)


def _is_scalar(node: Node) -> bool:
    if isinstance(node.op, Elementwise):
        return not node.output.shape
    return node.op in (if_, while_, check, undefined, views.dim) or is_at_one_cell(node)


def _with_products_ahead(loop: Node) -> Block | None:
    (body,) = loop.blocks
    varying = set(body.defined())
    for node in body.nodes:
        if node.op is views.view and node.inputs[0] not in varying:
            varying.remove(node.output)
    if not any(node.op is matmul and varying.isdisjoint(node.inputs) for node in body.nodes):
        return None
    if any(node.op is call or isinstance(node.op, Mark) for node in body.walk()):
        return None  # to simplify these away would lose their rules
    form = _tidied(_rewritten(_tidied(_holding(loop)), matmul, products.sum_of_products))
    lookahead.look_ahead(form, lambda _: False, is_slow)
    return _copy(form, Copier()) if any(node.op is matmul for node in form.nodes) else None


def _holding(loop: Node) -> Block:
    return Block([], [loop], loop.outputs)


def _rewritten(block: Block, op: Op, rule: Rule) -> Block:
    return _copy(block, Rewriter(lambda _: True, {op: [rule]}))


def _tidied(block: Block) -> Block:
    remove_dead_code(block := _copy(block, Simplifier()))
    hoist_invariants(block)
    return block


def _copy(block: Block, copier: Copier) -> Block:
    with Builder(copy := Block()).active():
        copy.results = copier.inline(block)
    return copy


def _become(node: Node, block: Block) -> None:
    """The tracer holds the node's outputs, so it stays, as an `if` that always takes the block."""
    with Builder(never := Block()).active():
        never.results = [undefined(kind=generalise(output.type)) for output in node.outputs]
    node.op, node.inputs, node.blocks = if_, [TRUE], [block, never]
