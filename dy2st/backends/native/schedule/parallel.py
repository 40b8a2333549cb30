"""Finds the loops whose trips are independent, so that threads can share them."""

from __future__ import annotations

from dy2st.backends.native.schedule.coverage import (
    FACTORISATIONS,
    PARALLEL_WORK,
    has_c_form,
    is_small,
    is_small_system,
)
from dy2st.backends.native.schedule.fusion import cost_of, size_of
from dy2st.graph import dims
from dy2st.graph.ir import Block, Node, Value, is_constant
from dy2st.graph.ops import views
from dy2st.graph.ops.control import Loop, if_, while_
from dy2st.graph.ops.functions import function_of

GUESSED_TRIPS = 16
SCALAR_SLOWDOWN = 4
"""Work is counted in operations on one lane of a vector, which scalar code does not use."""


def is_worth_sharing(node: Node) -> bool:
    if node.op is not while_ or not has_independent_trips(Loop.of(node)):
        return False
    limit = node.inputs[0].type.content
    return not isinstance(limit, int) or limit * work_of(node.blocks[0]) >= PARALLEL_WORK


def has_independent_trips(loop: Loop) -> bool:
    """Whether all that a loop carries is arrays, of which each trip sets its own part."""
    body, index, carried = loop.body, loop.index, loop.carried
    if not (carried and loop.is_counted):
        return False
    if not all(map(has_c_form, body.walk())) or not all(
        v.is_array and not is_small(v.type) for v in carried
    ):
        return False
    # Large products and factorisations have threads of their own.
    if any(node.op.name == "matmul" and size_of(node.output) > 4096 for node in body.walk()):
        return False
    if any(
        n.op.name in (*FACTORISATIONS, "fourier") and not is_small_system(n) for n in body.walk()
    ):
        return False
    return all(
        _only_sets_own_part(body, param, result, index)
        for param, result in zip(carried, loop.nexts)
    )


def _only_sets_own_part(body: Block, param: Value, result: Value, index: Value) -> bool:
    versions, places = {param}, set()

    def follow(block: Block) -> bool:
        for node in block.nodes:
            if node.op is while_:
                loop = Loop.of(node)
                for initial, inner, final in zip(loop.initials, loop.carried, loop.finals):
                    versions.update([inner, final] if initial in versions else [])
            elif (
                node.op is views.update
                and node.inputs[0] in versions
                and node.attrs["mode"] == "set"
            ):
                versions.add(node.output)
                places.add(_own_axis(views.window_of(node), index))
            elif versions.intersection(node.inputs) and node.op is not views.dim:
                return False
            if not all(map(follow, node.blocks)):
                return False
            if node.op is if_:
                versions.update(
                    o for o, r in zip(node.outputs, node.blocks[0].results) if r in versions
                )
            for inner_block in node.blocks:
                if any(
                    (r in versions) != (o in versions)
                    for r, o in zip(inner_block.results, node.outputs)
                ):
                    return False
        return True

    return follow(body) and result in versions and len(places) == 1 and None not in places


def _own_axis(window: views.Window, index: Value) -> tuple[int, int, int] | None:
    """An axis that the trips share out in equal parts, their length, and which part is trip 0's."""
    (symbol,) = dims.terms_of(index.type.content)
    for position, (axis, start, step) in enumerate(zip(window.axes, window.starts, window.steps)):
        length = dims.terms_of(start.type.content).get(symbol, 0)
        first = start.type.content - index.type.content * length
        last = first if axis is None else first + step.type.content * (window.dims[axis] - 1)
        low, high = dims.hull([first, last])
        if length > 0 and low // length == high // length:
            return position, length, low // length
    return None


def work_of(block: Block) -> int:
    """A rough count of the operations in one run of a block."""
    total = 0
    for node in block.nodes:
        if node.op is while_:
            limit = node.inputs[0].type.content
            is_counted = isinstance(limit, int) and is_constant(Loop.of(node).again, True)
            total += (max(limit, 0) if is_counted else GUESSED_TRIPS) * work_of(node.blocks[0])
        elif function := function_of(node):
            total += work_of(function.body)
        elif node.blocks:
            total += max(map(work_of, node.blocks))
        elif node.outputs and node.output.is_array and not node.op.consumes and not node.op.borrows:
            total += size_of(node.output) * cost_of(node)
        else:
            total += SCALAR_SLOWDOWN * cost_of(node)
    return min(total, 2**40)
