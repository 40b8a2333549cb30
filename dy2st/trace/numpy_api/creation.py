"""Functions that make new arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.elementwise import cast, ceil, equal, maximum, not_equal
from dy2st.graph.ops.views import Window
from dy2st.graph.types import DTYPES
from dy2st.trace.branches import require
from dy2st.trace.calls import call
from dy2st.trace.concrete import concrete_index, index_value
from dy2st.trace.forms import order_of
from dy2st.trace.numpy_api.operands import (
    as_array,
    dtype_of,
    fitted,
    order_for,
    promoted,
    result,
    sizes_of,
    value_of,
)
from dy2st.trace.values import Array, Variable, fail, implements, pick, wrap


def checked_sizes(shape: Any) -> list[Value]:
    sizes = sizes_of(shape)
    for size in sizes:
        require(size >= 0, ValueError, "negative dimensions are not allowed")
    return sizes


def _layout(order: str, like: Any = None) -> str | None:
    if order == "A":
        return "F" if isinstance(like, Array) and order_of(like) == "F" else "C"
    return order_for(like) if order == "K" else order


@implements(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Array:
    sizes = checked_sizes(shape)
    return Array.holding(
        views.broadcast_to(fitted(value_of(fill_value, dtype), sizes), sizes), order
    )


@implements(np.full_like)
def full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: str = "K", shape: Any = None
) -> Array:
    like = as_array(a)
    made = full(
        like.shape if shape is None else shape, fill_value, like.dtype if dtype is None else dtype
    )
    made.buffer.order = _layout(order, like) if made.ndim > 1 else "C"
    return made


for _fill, _makers in ((0, (np.zeros, np.empty, np.ndarray)), (1, (np.ones,))):
    implements(*_makers)(
        lambda shape, dtype=None, order="C", *, _fill=_fill: full(
            shape, _fill, dtype_of(dtype), order
        )
    )
for _fill, _makers in ((0, (np.zeros_like, np.empty_like)), (1, (np.ones_like,))):
    implements(*_makers)(
        lambda a, *args, _fill=_fill, **options: full_like(a, _fill, *args, **options)
    )


@implements(np.array)
def array(
    object: Any, dtype: Any = None, *, copy: bool | None = True, order: str = "K", ndmin: int = 0
) -> Array:
    source = pick(object)
    if (
        isinstance(source, Array)
        and not copy
        and (dtype is None or dtype_of(dtype) == source.dtype)
    ):
        if order in ("K", "A", order_of(source)):
            return source if source.ndim >= ndmin else source[(None,) * (ndmin - source.ndim)]
    if copy is False:
        fail(ValueError, "Unable to avoid copy while creating an array as requested.")
    value = value_of(source, dtype)
    value = views.reshape(value, *[1] * (ndmin - value.rank), *views.shape_of(value))
    return Array.holding(value, _layout(order, source))


@implements(np.asarray, np.asanyarray)
def asarray(
    a: Any, dtype: Any = None, order: str | None = None, *, copy: bool | None = None
) -> Array:
    return array(a, dtype, copy=copy, order=order or "K")


implements(np.copy)(lambda a, order="K": array(a, order=order))


@implements(np.ndarray.copy)
def _copy(a: Variable, order: str = "C") -> Any:
    return array(a, order=order) if isinstance(a, Array) else a


@implements(np.ndarray.astype, np.astype)
def astype(a: Variable, dtype: Any, order: str = "K", *, copy: bool = True) -> Any:
    return (
        array(a, dtype, copy=copy or None, order=order)
        if isinstance(a, Array)
        else result(value_of(a, dtype))
    )


for _dtype in DTYPES:
    implements(_dtype.type)(lambda x=0, *, _dtype=_dtype: result(value_of(x, _dtype)))


@implements(np.arange)
def arange(*bounds: Any, dtype: Any = None) -> Array:
    start, stop, step = [*([0] if len(bounds) == 1 else []), *bounds, 1][:3]
    first, last, stride = promoted(
        *(value_of(bound) for bound in (start, stop, step)), np.int64(0)
    )[:3]
    require(not_equal(stride, 0), ZeroDivisionError, "division by zero")
    if first.dtype.kind == "f":
        count = index_value(call(int, wrap(ceil((last - first) / stride))))
        stride = (first + stride) - first  # as NumPy rounds it
    else:
        count = -((index_value(start) - index_value(stop)) // index_value(step))
    values = cast(views.iota(maximum(count, 0)), first.dtype)
    values = (
        values
        if first == Constant(first.dtype.type(0)) and stride == Constant(first.dtype.type(1))
        else first + values * stride
    )
    return Array.holding(value_of(values, dtype))


@implements(np.eye)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Array:
    rows, columns = checked_sizes((N, N if M is None else M))
    down = views.read(views.iota(rows), Window.of([0], [rows, 1]))
    return Array.holding(
        cast(equal(down + cast(index_value(k), np.int64), views.iota(columns)), dtype_of(dtype))
    )


@implements(np.diag)
def diag(v: Any, k: Any = 0) -> Array:
    source, offset = as_array(v), concrete_index(k)
    if source.ndim == 2:
        return np.diagonal(source, offset)
    if source.ndim != 1:
        fail(ValueError, "Input must be 1- or 2-d.")
    size = source.shape[0] + abs(offset)
    made = full((size, size), 0, source.dtype)
    starts = Constant(max(-offset, 0)), Constant(max(offset, 0))
    made.view(Window((0, 0), source.window.shape, starts, (Constant(1),) * 2)).write(source.read())
    return made
