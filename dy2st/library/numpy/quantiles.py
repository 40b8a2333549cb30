"""Medians and quantiles."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import (
    flattened,
    indexed,
    length,
    moved,
)
from dy2st.graph.ops.control import select
from dy2st.graph.ops.elementwise import (
    cast,
    equal,
    floor,
    isnan,
    minimum,
    where,
)
from dy2st.graph.ops.indexing import INDEX, gather
from dy2st.graph.ops.reductions import everywhere
from dy2st.graph.ops.sorting import sort
from dy2st.library.numpy.operands import (
    axes_of,
    dtype_from,
    flag,
    inexact,
    is_sequence,
    result,
    value_of,
    weak_type,
)
from dy2st.library.numpy.reductions import kept
from dy2st.library.numpy.registry import stands_for
from dy2st.trace.control.branches import require
from dy2st.trace.values.facts import known
from dy2st.trace.values.memory_order import order_for


def _ordered(a: Any, axis: Any) -> tuple[Value, tuple[int, ...]]:
    """The values sorted along a first axis, and the axes that it replaces."""
    value = value_of(a)
    if value.dtype.kind in "bc" or (axis is not None and is_sequence(axis)):
        raise NotImplementedError
    axes = axes_of(axis, value.rank)
    return moved(sort(flattened(value) if axis is None else moved(value, axes[0], -1)), -1, 0), axes


def _nan_if_any(found: Value, ordered: Value) -> Value:
    last = cast(indexed(ordered, 0, length(ordered, 0) - 1), found.dtype)
    return where(isnan(last), last, found)


@stands_for(np.median)
def _median(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    ordered, axes = _ordered(a, axis)
    ordered, count = inexact(ordered), length(ordered, 0)
    empty = views.broadcast_to(Constant(ordered.dtype.type(np.nan)), views.shape_of(ordered)[1:])

    def middle() -> list[Value]:
        low, high = indexed(ordered, 0, (count - 1) // 2), indexed(ordered, 0, count // 2)
        middle = where(equal(count % 2, 1), low, (low + high) / 2) + 0  # a mean is never -0.0
        return [_nan_if_any(middle, ordered)]

    (median,) = select(known(count > 0), middle, lambda: [empty], [empty.type])
    return result(kept(median, axes, value_of(a)) if flag(keepdims) else median, order_for(a))


def _picks_an_element(integer: Any) -> bool:
    """Even beside an infinity. Some versions of NumPy take a Python int as a float."""
    with np.errstate(invalid="ignore"):
        return bool(np.quantile([0, np.inf], 0 * integer) == 0)


def _quantile(function: Any, whole: int, a: Any, q: Any, axis: Any = None) -> Any:
    (ordered, _), fractions = _ordered(a, axis), value_of(q)
    sample = weak_type(q)(1) if weak_type(q) else np.ones((1,) * fractions.rank, fractions.dtype)
    dtype = dtype_from(function, ordered, q=sample)
    if dtype.kind != "f":
        raise NotImplementedError
    is_rank = whole == 1 and fractions.dtype.kind in "biu" and _picks_an_element(sample)
    fractions, last = inexact(fractions) / whole, length(ordered, 0) - 1
    problem = f"{function.__name__.title()}s must be in the range [0, {whole}]"
    require(everywhere((fractions >= 0) & (fractions <= 1)), ValueError, problem)
    require(last >= 0, IndexError, "index -1 is out of bounds for axis 0 with size 0")
    position = flattened(fractions) * cast(last, fractions.dtype)
    below = minimum(cast(floor(position), INDEX), cast(last, INDEX))
    low, high = (gather(ordered, k) for k in (below, minimum(below + 1, cast(last, INDEX))))
    share = views.read(position - floor(position), views.Window.of([0], views.shape_of(low)))
    gap, low, high, near, far = (cast(v, dtype) for v in (high - low, low, high, share, 1 - share))
    found = low if is_rank else where(share < 0.5, low + gap * near, high - gap * far)
    shape = [*views.shape_of(fractions), *views.shape_of(ordered)[1:]]
    return result(views.reshape(_nan_if_any(found, ordered), *shape), None)


stands_for(np.quantile)(partial(_quantile, np.quantile, 1))


stands_for(np.percentile)(partial(_quantile, np.percentile, 100))
