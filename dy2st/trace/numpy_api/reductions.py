"""Sums, extrema, means and their kin."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dy2st.graph.ir import Value
from dy2st.graph.ops import views
from dy2st.graph.ops.elementwise import cast
from dy2st.graph.ops.reductions import arg_reduce, cumsum, reduce
from dy2st.trace.branches import require
from dy2st.trace.numpy_api.operands import (
    as_array,
    axes_of,
    axis_of,
    dtype_of,
    flattened,
    order_for,
    size_product,
    value_of,
)
from dy2st.trace.numpy_api.ufuncs import deliver
from dy2st.trace.values import implements


def kept(reduced: Value, axes: tuple[int, ...], source: Value) -> Value:
    shape = [1 if axis in axes else size for axis, size in enumerate(views.shape_of(source))]
    return views.spread(reduced, axes, shape)


def _accumulator(value: Value, dtype: Any) -> Value:
    return cast(value, np.zeros(0, value.dtype).sum().dtype if dtype is None else dtype_of(dtype))


def _reduction(compute: Callable[[Value, tuple[int, ...], Any], Value]) -> Callable[..., Any]:
    def reduction(
        a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False
    ) -> Any:
        value = value_of(a)
        axes = tuple(sorted(axes_of(axis, value.rank)))
        reduced = compute(value, axes, dtype)
        return deliver(kept(reduced, axes, value) if keepdims else reduced, out, order_for(a))

    return reduction


def _without_dtype(compute: Callable[[Value, tuple[int, ...]], Value]) -> Callable[..., Any]:
    reduction = _reduction(lambda value, axes, _: compute(value, axes))
    return lambda a, axis=None, out=None, keepdims=False: reduction(a, axis, None, out, keepdims)


def _extremum(kind: str) -> Callable[..., Any]:
    def compute(value: Value, axes: tuple[int, ...]) -> Value:
        for axis in axes:
            problem = f"zero-size array to reduction operation {kind} which has no identity"
            require(views.dim(value, axis=axis) > 0, ValueError, problem)
        return reduce(value, kind=kind, axes=axes)

    return _without_dtype(compute)


def mean_of(value: Value, axes: tuple[int, ...], dtype: Any = None) -> Value:
    value = cast(value, dtype_of(dtype or (value.dtype if value.dtype.kind in "fc" else float)))
    count = size_product([views.dim(value, axis=axis) for axis in axes])
    return reduce(value, kind="add", axes=axes) / cast(count, value.dtype)


sum_ = _reduction(lambda x, axes, dtype: reduce(_accumulator(x, dtype), kind="add", axes=axes))
prod = _reduction(lambda x, axes, dtype: reduce(_accumulator(x, dtype), kind="multiply", axes=axes))
implements(np.sum, np.ndarray.sum)(sum_)
implements(np.prod, np.ndarray.prod)(prod)
implements(np.mean, np.ndarray.mean)(_reduction(mean_of))
implements(np.max, np.amax, np.ndarray.max)(_extremum("maximum"))
implements(np.min, np.amin, np.ndarray.min)(_extremum("minimum"))
implements(np.any, np.ndarray.any)(
    _without_dtype(lambda x, axes: reduce(cast(x, bool), kind="add", axes=axes))
)
implements(np.all, np.ndarray.all)(
    _without_dtype(lambda x, axes: reduce(cast(x, bool), kind="multiply", axes=axes))
)


def _position_of(kind: str) -> Callable[..., Any]:
    def position(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
        value = value_of(a)
        line, along = (flattened(value), 0) if axis is None else (value, axis_of(axis, value.rank))
        require(
            views.dim(line, axis=along) > 0,
            ValueError,
            f"attempt to get {kind} of an empty sequence",
        )
        found = arg_reduce(line, kind=kind, axis=along)
        return deliver(kept(found, axes_of(axis, value.rank), value) if keepdims else found, out)

    return position


implements(np.argmax, np.ndarray.argmax)(_position_of("argmax"))
implements(np.argmin, np.ndarray.argmin)(_position_of("argmin"))


@implements(np.cumsum, np.ndarray.cumsum)
def _cumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    value = _accumulator(value_of(a), dtype)
    value, axis = (flattened(value), 0) if axis is None else (value, axis_of(axis, value.rank))
    return deliver(cumsum(value, axis=axis), out)


@implements(np.trace, np.ndarray.trace)
def trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    return sum_(np.diagonal(as_array(a), offset, axis1, axis2), -1)
