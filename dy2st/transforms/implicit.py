"""The tracer's rule for `custom_root`."""

from __future__ import annotations

from typing import Any

from dy2st.autodiff.implicit import emit_roots, real_count
from dy2st.graph.ir import Block, Value
from dy2st.graph.ops.control import host, zeros_like
from dy2st.graph.ops.elementwise import equal
from dy2st.trace.calls import call
from dy2st.trace.control.branches import require
from dy2st.trace.state import current
from dy2st.trace.values.kinds import message, wrap
from dy2st.transforms import trees
from dy2st.transforms.marks import made_of, orders, run_for_later, with_orders
from dy2st.transforms.wrappers import Definition, traced


@traced
def custom_root(options: None, solver: Any, residual: Any, /, *args: Any, **kwargs: Any) -> Any:
    time = current().checkpoint().time
    before = trees.copied(args), {name: trees.copied(it) for name, it in kwargs.items()}
    with with_orders(0):
        root = call(solver, *args, **kwargs)
    return call(_with_slopes, Definition.of(solver), residual, before, time, root)


@traced
def _with_slopes(definition: Definition, residual: Any, given: Any, time: int, root: Any) -> Any:
    args, kwargs = given
    trees.require_fixed_length(root, "The root")
    if not (roots := list(map(trees.read, trees.inexact_leaves(root)))):
        return root
    block = Block([Value(value.type) for value in roots])

    def errors() -> Any:
        found = call(residual, trees.filled(root, block.params), *args, **kwargs)
        return call(_as_equations, definition, tuple(block.params), found)

    # Python never calls the residual, so what it writes or prints is dropped.
    with with_orders(orders.get() + 1):
        arm = run_for_later(block, errors)
    for inner in list(block.blocks()):
        inner.nodes = [node for node in inner.nodes if node.op is not host or node.outputs]
    with current().builder.inside(block):
        block.results = list(arm.outcome[0] if arm.outcome else map(zeros_like, block.params))
    return made_of(root, iter(emit_roots(roots, block, definition.name)), time)


@traced
def _as_equations(definition: Definition, roots: tuple[Value, ...], found: Any) -> Any:
    trees.require_fixed_length(found, "The residual")
    errors = tuple(map(trees.read, trees.inexact_leaves(found)))
    counts = real_count(errors), real_count(roots)
    text = "the residual of `{}` has {} real numbers, but its root has {}"
    require(equal(*counts), ValueError, message(text, definition.name, *map(wrap, counts)))
    return errors
