"""A rule that computes `x[mask] = f(y[mask])` for every element, and then selects."""

from __future__ import annotations

from collections.abc import Callable

from dy2st.graph.ir import Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.elementwise import Elementwise, where
from dy2st.graph.ops.indexing import gather, nonzero

MAX_STEPS = 24


def masked_update(is_vectorised: Callable[[Node], bool], node: Node) -> list[Value] | None:
    """That takes one pass in vectors, where finding the positions alone takes one without."""
    target, values, *indices = node.inputs
    finder = indices[0].node
    if target.rank != 1 or finder is None or finder.op is not nonzero:
        return None
    mask, steps, pending = finder.inputs[0], set[Node](), [values]
    while pending:
        value = pending.pop()
        if value.shape and value.node not in steps:
            step = value.node
            if step is None or len(steps) > MAX_STEPS or value.shape != indices[0].shape:
                return None
            steps.add(step)
            if isinstance(step.op, Elementwise) and is_vectorised(step):
                pending += step.inputs
            elif not _is_fill(step) and not _is_picked(step, indices[0], mask):
                return None
    if target.shape != mask.shape:
        return None
    # In the mask's shape before it was flattened, so that it fuses with what makes and uses it.
    shape = views.shape_of(mask.node.inputs[0] if mask.node and mask.op is views.reshape else mask)
    wholes: dict[Value, Value] = {}
    for step in sorted(steps, key=lambda step: step.output.born):
        if step.op is gather:
            wholes[step.output] = views.reshape(step.inputs[0], *shape)
        elif step.op is views.view:
            wholes[step.output] = views.broadcast_to(step.inputs[0], shape)
        else:
            wholes[step.output] = step.op(*(wholes.get(v, v) for v in step.inputs), **step.attrs)
    source = target.node.inputs[0] if target.node and target.op is views.copy else target
    old, new = views.reshape(source, *shape), wholes[values]
    new = old + new if node.attrs["mode"] == "add" else new
    return [views.reshape(where(views.reshape(mask, *shape), new, old), *views.shape_of(target))]


def _is_fill(node: Node) -> bool:
    return node.op is views.view and not node.inputs[0].shape


def _is_picked(node: Node, positions: Value, mask: Value) -> bool:
    return (
        node.op is gather and node.inputs[1:] == [positions] and node.inputs[0].shape == mask.shape
    )
