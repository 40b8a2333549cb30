"""Attributes of arrays, and the functions that reshape, reorder and join them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.elementwise import cast, equal, maximum, minimum
from dy2st.graph.ops.views import Window
from dy2st.trace.branches import require
from dy2st.trace.concrete import concrete_index
from dy2st.trace.forms import order_of
from dy2st.trace.iteration import fixed_items
from dy2st.trace.numpy_api.operands import (
    as_array,
    axes_of,
    axis_of,
    flattened,
    promoted,
    require_same_shape,
    result,
    size_product,
    sizes_of,
    stack,
    stacked_rows,
    value_of,
)
from dy2st.trace.rows import Rows
from dy2st.trace.truth import only_element
from dy2st.trace.values import Array, Ref, Reshaped, decide, fail, implements, message, wrap

implements(np.ndarray.dtype)(lambda a: a.dtype)
implements(np.ndarray.ndim, np.ndim)(lambda a: as_array(a).ndim)
implements(np.ndarray.shape, np.shape)(lambda a: as_array(a).shape)
implements(np.ndarray.size, np.size)(lambda a: wrap(size_product(as_array(a).window.shape)))


@implements(np.ndarray.item)
def item(a: Any) -> Any:
    value = only_element(
        as_array(a), ValueError, "can only convert an array of size 1 to a Python scalar"
    )
    return wrap(cast(value, type(a.dtype.type(0).item()), python=True))


def permuted(array: Array, order: Sequence[int]) -> Array:
    shape = [array.window.shape[axis] for axis in order]
    return array.view(Window.of([order.index(axis) for axis in range(array.ndim)], shape))


@implements(np.transpose, np.ndarray.transpose, np.ndarray.T)
def transpose(a: Any, *listed: Any, axes: Any = None) -> Any:
    array, axes = as_array(a), listed if len(listed) > 1 else listed[0] if listed else axes
    order = axes_of(axes, array.ndim)[:: -1 if axes is None else 1]
    if len(order) != array.ndim:
        fail(ValueError, "axes don't match array")
    return permuted(array, order) if array.ndim else a


def _resolved_sizes(shape: Any, total: Value) -> list[Value]:
    sizes = sizes_of(shape)
    problem = message(
        "cannot reshape array of size {} into shape {}", total, tuple(map(wrap, sizes))
    )
    free = [axis for axis, size in enumerate(sizes) if decide(lambda size=size: size < 0)]  # type: ignore[misc]
    if len(free) > 1:
        fail(ValueError, "can only specify one unknown dimension")
    for axis in free:
        others = size_product(sizes[:axis] + sizes[axis + 1 :])
        require(others > 0, ValueError, problem)
        sizes[axis] = total // others
    require(equal(size_product(sizes), total), ValueError, problem)
    return sizes


def _reshapes_in_place(array: Array, sizes: Sequence[Value]) -> bool | None:
    """Whether NumPy's reshape gives a view. It is asked, on a stand-in with the same strides."""
    if order_of(array) == "C" or array.ndim == 1:
        return True
    numbers = [*array.window.numbers, *sizes]
    order = getattr(array.source, "order", None)
    if (
        order is None
        or array.buffer.type.static_size is None
        or not all(isinstance(n, Constant) for n in numbers)
    ):
        return None
    window = Window.unflatten(array.window.axes, [number.data for number in array.window.numbers])
    stand_in = window.apply(np.empty(array.buffer.type.shape, np.int8, order))
    return np.may_share_memory(stand_in, stand_in.reshape([size.data for size in sizes]))  # type: ignore[attr-defined]


def reshaped(array: Array, sizes: Sequence[Value], is_view: bool | None) -> Array:
    if is_view:
        return Array(Reshaped(array, tuple(sizes)), Window.whole(sizes), array.writeable)
    copy = Array.holding(views.reshape(array.read(), *sizes))
    if is_view is None:  # it depends on the strides, so a write to either is refused if it matters
        for other, blame in array.buffer.closure().items():
            copy.buffer.entangle(other, blame)
    return copy


@implements(np.reshape, np.ndarray.reshape)
def reshape(a: Any, *listed: Any, shape: Any = None) -> Array:
    array, shape = as_array(a), listed if len(listed) > 1 else listed[0] if listed else shape
    sizes = _resolved_sizes(shape, size_product(array.window.shape))
    window = views.unit_axes_window(array.window.dims, sizes)
    return (
        array.view(window) if window else reshaped(array, sizes, _reshapes_in_place(array, sizes))
    )


@implements(np.ravel, np.ndarray.ravel)
def ravel(a: Any) -> Array:
    array = as_array(a)
    if order_of(array) == "C":
        return reshape(array, -1)
    is_sure = array.buffer.order is not None and array.buffer.type.static_size is not None
    is_sure &= all(
        isinstance(size, Constant) for size in (*array.window.shape, *array.window.steps)
    )
    return reshaped(array, [size_product(array.window.shape)], False if is_sure else None)


implements(np.ndarray.flatten)(lambda a: Array.holding(flattened(value_of(a))))


@implements(np.squeeze, np.ndarray.squeeze)
def squeeze(a: Any, axis: Any = None) -> Array:
    array = as_array(a)
    window = Window.whole(array.window.shape)
    for dropped in sorted(axes_of(axis, array.ndim), reverse=True):
        size = array.window.shape[dropped]
        if axis is not None:
            require(
                equal(size, 1),
                ValueError,
                "cannot select an axis to squeeze out which has size not equal to one",
            )
        if axis is not None or decide(lambda size=size: equal(size, 1)):  # type: ignore[misc]
            window = window.at(dropped, 0)
    return array.view(window)


@implements(np.diagonal, np.ndarray.diagonal)
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    array, offset = as_array(a), concrete_index(offset)
    pair = axes_of((axis1, axis2), array.ndim)
    array = permuted(array, [*(axis for axis in range(array.ndim) if axis not in pair), *pair])
    *batch, rows, columns = array.window.shape
    starts = Constant(max(-offset, 0)), Constant(max(offset, 0))
    length = maximum(minimum(rows - starts[0], columns - starts[1]), 0)
    window = Window.of([*range(len(batch) + 1), len(batch)], [*batch, length])
    return array.view(
        Window(window.axes, window.shape, (*window.starts[:-2], *starts), window.steps),
        writeable=False,
    )


def _growing(arrays: Any) -> Rows | None:
    return rows if isinstance(arrays, Ref) and isinstance(rows := arrays.get(), Rows) else None


@implements(np.stack)
def _stack(arrays: Any, axis: Any = 0) -> Array:
    if (rows := _growing(arrays)) is not None:
        require(rows.length > 0, ValueError, "need at least one array to stack")
        stacked = stacked_rows(rows)
        order = list(range(1, stacked.rank))
        order.insert(axis_of(axis, stacked.rank), 0)
        return Array.holding(views.transpose(stacked, order))
    values = [value_of(part) for part in fixed_items(arrays)]
    if not values:
        fail(ValueError, "need at least one array to stack")
    return Array.holding(
        stack(
            values, "all input arrays must have the same shape", axis_of(axis, values[0].rank + 1)
        )
    )


@implements(np.concatenate)
def concatenate(arrays: Any, axis: Any = 0) -> Array:
    parts = fixed_items(arrays)
    if not parts:
        fail(ValueError, "need at least one array to concatenate")
    values = promoted(*map(value_of, parts))
    if axis is None:
        values, axis = list(map(flattened, values)), 0
    if not values[0].shape:
        fail(ValueError, "zero-dimensional arrays cannot be concatenated")
    axis, shape, offsets = axis_of(axis, values[0].rank), views.shape_of(values[0]), [Constant(0)]
    for value in values:
        problem = (
            "all the input array dimensions except for the concatenation axis must match exactly"
        )
        require_same_shape(value, values[0], problem, ignoring=axis)
        offsets.append(offsets[-1] + views.shape_of(value)[axis])  # type: ignore[arg-type]
    shape[axis] = offsets[-1]
    joined = views.zeros(values[0].dtype, shape)
    for value, offset in zip(values, offsets):
        joined = views.write(
            joined, Window.whole(shape).along(axis, offset, views.shape_of(value)[axis]), value
        )
    return result(joined)


def _at_least(part: Any, rank: int) -> Array:
    array = as_array(part)
    return array[(None,) * (rank - array.ndim)] if array.ndim < rank else array


@implements(np.vstack)
def vstack(tup: Any) -> Array:
    return concatenate(tuple(_at_least(part, 2) for part in fixed_items(tup)))


@implements(np.hstack)
def hstack(tup: Any) -> Array:
    parts = tuple(_at_least(part, 1) for part in fixed_items(tup))
    return concatenate(parts, axis=int(bool(parts) and parts[0].ndim > 1))
