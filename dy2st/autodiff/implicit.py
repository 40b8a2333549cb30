"""The implicit function theorem, as the rule of a call that hands a solver's result on.

The rule reads that result, so differentiating the rule meets the same call again: one rule gives
every order.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dy2st.autodiff import calls
from dy2st.autodiff.activity import active_values
from dy2st.autodiff.jacobians import by_rows
from dy2st.autodiff.pullbacks import Recording
from dy2st.errors import ConversionError
from dy2st.graph.builder import current
from dy2st.graph.copying import Copier, emit_instance
from dy2st.graph.ir import Block, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import expanded, flattened, indexed, placed, size_product, sliced, swapped
from dy2st.graph.ops.control import Mark, ones_like, stop_gradient, watch
from dy2st.graph.ops.elementwise import Elementwise, cast, complex_, imag, scale
from dy2st.graph.ops.linalg import conjugated, solve
from dy2st.graph.types import is_differentiable


def emit_roots(roots: Sequence[Value], residual: Block, name: str) -> Sequence[Value]:
    """The same values, with slopes by whatever the residual captures.

    The residual has a param for each root, and its results hold as many real numbers as they do.
    """
    inputs = [value for value in residual.captures() if is_differentiable(value.type)]
    node = calls.emit_custom(Block(inputs, [], list(map(stop_gradient, roots))), name)
    try:
        with current().inside(Block([Value(root.type) for root in node.outputs])) as rule:
            rule.results = _pulled_back(residual, inputs, node.outputs, rule.params)
    except ConversionError as refusal:  # which matters only if a gradient comes this way
        node.attrs["refusal"] = refusal.with_traceback(None)
    else:
        calls.set_rule(node, rule)
    return node.outputs


def real_count(values: Sequence[Value]) -> Value:
    return sum((size_product(views.shape_of(part)) for part in _real_parts(values)), views.ZERO)


def _pulled_back(
    residual: Block, inputs: list[Value], roots: list[Value], cotangents: list[Value]
) -> list[Value]:
    is_diagonal, marked = _is_diagonal(residual), list(map(watch, inputs))
    unknowns = watch(roots[0] if is_diagonal else _packed(roots))
    with current().inside(Block()) as forward:
        given = [unknowns] if is_diagonal else _unpacked(unknowns, roots)
        errors = Copier(dict(zip(inputs, marked))).inline(residual, given)
        error = errors[0] if is_diagonal else _packed(errors)
        error = cast(views.reshape(error, *views.shape_of(unknowns)), unknowns.dtype)
    recording, outputs = Recording(forward), Block(results=[error])

    def pull_back(wanted: list[Value], cotangent: Value) -> list[Value]:
        block, saved = recording.pullback(outputs, wanted)
        return emit_instance(block, [*saved, cotangent])

    if is_diagonal:
        weights = scale(cotangents[0], 1 / pull_back([unknowns], ones_like(error))[0])
    else:
        (matrix,) = by_rows(recording, error, [unknowns])
        column = expanded(_packed(list(map(conjugated, cotangents))), -1)
        weights = indexed(solve(swapped(matrix), column)[0], -1, 0)
    return pull_back(marked, cast(-weights, error.dtype))


def _is_diagonal(residual: Block) -> bool:
    """Whether each element of one real array has an equation to itself."""
    (root, *others), error = residual.params, residual.results[0]
    if others or len(residual.results) > 1 or not root.dtype.kind == error.dtype.kind == "f":
        return False
    active = active_values(residual, [root], [error])
    steps = (node for node in residual.walk() if not active.isdisjoint(node.outputs))
    is_pointwise = all(isinstance(node.op, Elementwise | Mark) for node in steps)
    return root.type.static_size == 1 or (is_pointwise and root.shape == error.shape)


def _real_parts(values: Sequence[Value]) -> list[Value]:
    return [
        part
        for value in values
        for part in (
            [cast(value, np.finfo(value.dtype).dtype), imag(value)]
            if value.dtype.kind == "c"
            else [value]
        )
    ]


def _packed(values: Sequence[Value]) -> Value:
    """All their real numbers, in one vector."""
    vector = views.zeros(np.dtype(np.float64), [real_count(values)])
    start: Value = views.ZERO
    for part in _real_parts(values):
        vector = placed(vector, 0, start, flattened(cast(part, vector.dtype)))
        start += real_count([part])
    return vector


def _unpacked(vector: Value, models: Sequence[Value]) -> list[Value]:
    parts = []
    start: Value = views.ZERO
    for model in _real_parts(models):
        part = sliced(vector, 0, start, count := real_count([model]))
        parts.append(views.reshape(part, *views.shape_of(model)))
        start += count
    rest = iter(parts)
    joined = (
        complex_(next(rest), next(rest)) if m.dtype.kind == "c" else next(rest) for m in models
    )
    return [cast(value, model.dtype, model.type.python) for value, model in zip(joined, models)]
