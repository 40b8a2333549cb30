"""The shape of an array, and the views that reshape and reorder it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import expanded, flattened, length, moved, size_product
from dy2st.graph.ops.elementwise import cast, equal, maximum, minimum, where
from dy2st.graph.ops.indexing import taken
from dy2st.graph.ops.views import Window
from dy2st.library.numpy.creation import at_least, copy_mode
from dy2st.library.numpy.operands import (
    as_array,
    axes_of,
    axis_of,
    checked_sizes,
    integer_of,
    joint_sizes,
    letter_of,
    listed,
    require_broadcasts,
    result,
    sizes_of,
    stretching,
    value_of,
)
from dy2st.library.numpy.registry import stands_for
from dy2st.library.numpy.sharing import perhaps_view_by
from dy2st.trace.concrete import concrete_index, index_value
from dy2st.trace.control.branches import require
from dy2st.trace.state import current
from dy2st.trace.values.facts import decide, known
from dy2st.trace.values.kinds import (
    Array,
    Reshaped,
    class_of,
    fail,
    implements,
    message,
    unsupported,
    wrap,
)
from dy2st.trace.values.memory_order import has_order, order_of, strided_like


@stands_for(np.ndarray.ndim, np.ndim)
def _ndim(a: Any) -> int:
    return as_array(a).ndim


@stands_for(np.ndarray.shape, np.shape)
def _shape(a: Any) -> tuple[Any, ...]:
    return as_array(a).shape


@stands_for(np.ndarray.size, np.size)
def _size(a: Any, axis: Any = None) -> Any:
    shape = as_array(a).window.shape
    return wrap(size_product([shape[k] for k in axes_of(axis, len(shape))]))


def _like(original: Any, view: Array) -> Any:
    """The methods of a NumPy scalar give a scalar where those of an array give a 0-d view."""
    return (
        result(view.read())
        if issubclass(class_of(original), np.generic) and not view.ndim
        else view
    )


def permuted(array: Array, order: Sequence[int]) -> Array:
    shape = [array.window.shape[axis] for axis in order]
    return array.view(Window.of([order.index(axis) for axis in range(array.ndim)], shape))


def _packed(arguments: tuple[Any, ...], default: Any) -> Any:
    """Methods take `(2, 3)` or `2, 3`."""
    return arguments if len(arguments) > 1 else arguments[0] if arguments else default


@stands_for(np.transpose, np.ndarray.transpose, np.ndarray.T)
def transpose(a: Any, *order: Any, axes: Any = None) -> Any:
    array, axes = as_array(a), _packed(order, axes)
    if axes is not None and len(listed(axes)) != array.ndim:
        fail(ValueError, "axes don't match array")
    return _like(a, permuted(array, axes_of(axes, array.ndim)[:: -1 if axes is None else 1]))


@stands_for(np.swapaxes, np.ndarray.swapaxes)
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Array:
    array = as_array(a)
    order, first, second = (
        list(range(array.ndim)),
        axis_of(axis1, array.ndim),
        axis_of(axis2, array.ndim),
    )
    order[first], order[second] = second, first
    return permuted(array, order)


@stands_for(np.matrix_transpose, np.linalg.matrix_transpose, np.ndarray.mT)
def _matrix_transpose(x: Any) -> Array:
    if as_array(x).ndim < 2:
        fail(ValueError, "matrix transpose with ndim < 2 is undefined")
    return swapaxes(x, -1, -2)


@stands_for(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    array = as_array(a)
    moving, places = axes_of(source, array.ndim), axes_of(destination, array.ndim)
    if len(moving) != len(places):
        fail(ValueError, "`source` and `destination` must have the same number of elements")
    order = [axis for axis in range(array.ndim) if axis not in moving]
    for place, axis in sorted(zip(places, moving)):
        order.insert(place, axis)
    return _like(a, permuted(array, order))


@stands_for(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    array = as_array(m)
    axes = axes_of(axis, array.ndim)
    return array[tuple(slice(None, None, -1 if k in axes else 1) for k in range(array.ndim))]


def _flip_along(axis: int, m: Any) -> Array:
    if as_array(m).ndim <= axis:
        fail(ValueError, f"Input must be >= {axis + 1}-d.")
    return flip(m, axis)


stands_for(np.flipud)(partial(_flip_along, 0))
stands_for(np.fliplr)(partial(_flip_along, 1))


@stands_for(np.rot90)
def _rot90(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Array:
    array, turns = as_array(m), concrete_index(integer_of(k)) % 4
    plane = list(map(concrete_index, listed(axes)))
    if len(plane) != 2 or len({a % array.ndim for a in plane if -array.ndim <= a < array.ndim}) < 2:
        raise NotImplementedError
    first, second = plane
    flipped = flip(array, [(), (second,), (first, second), (first,)][turns])
    return swapaxes(flipped, first, second) if turns % 2 else flipped


def _resolved_sizes(shape: Any, total: Value) -> list[Value]:
    sizes = sizes_of(shape)
    problem = message(
        "cannot reshape array of size {} into shape {}", total, tuple(map(wrap, sizes))
    )
    is_free = [known(size < 0) for size in sizes]
    free_count = sum(cast(test, int, python=True) for test in is_free) + Constant(0)
    require(free_count <= 1, ValueError, "can only specify one unknown dimension")
    if Constant(True) in is_free:
        is_free = [Constant(test == Constant(True)) for test in is_free]
    others = size_product(
        [where(test, Constant(1), maximum(size, 0)) for test, size in zip(is_free, sizes)]
    )
    if free_count != Constant(0):
        require((others > 0) | equal(free_count, 0), ValueError, problem)
        share = total // maximum(others, 1)
        sizes = [where(test, share, maximum(size, 0)) for test, size in zip(is_free, sizes)]
    require(equal(size_product(sizes), total), ValueError, problem)
    return sizes


def _reshapes_in_place(array: Array, sizes: Sequence[Value]) -> bool | None:
    if order_of(array) == "C" or array.ndim == 1 or array.window.dims == Window.whole(sizes).dims:
        return True
    shape = [size.data for size in sizes if isinstance(size, Constant)]
    if (stand_in := strided_like(array)) is None or len(shape) < len(sizes):
        return None
    return not stand_in.size or np.may_share_memory(stand_in, stand_in.reshape(shape))


def _reshaped(
    array: Array, sizes: Sequence[Value], is_view: bool | None, viewer: str, *args: Any
) -> Array:
    if is_view and (window := views.unit_axes_window(array.window.dims, sizes)):
        return array.view(window)
    if is_view:
        source = Reshaped(array, tuple(sizes))
        source.read()  # here, or else a loop that indexes it would reshape on every trip
        return Array(source, Window.whole(sizes), array.writeable)
    value = views.reshape(array.read(), *sizes)
    if is_view is None:
        return perhaps_view_by(viewer, value, array, *args)
    return Array.holding(value)


@stands_for(np.ndarray.reshape)
def reshape(a: Any, *sizes: Any, order: str = "C", copy: Any = None) -> Any:
    array, shape, copy = as_array(a), _packed(sizes, None), copy_mode(copy)
    if letter_of(order) not in ("C", "F") or shape is None:
        raise NotImplementedError
    if letter_of(order) == "F":
        return transpose(reshape(transpose(array), listed(shape)[::-1], copy=copy))
    resolved = _resolved_sizes(shape, size_product(array.window.shape))
    only_unit_axes = views.unit_axes_window(array.window.dims, resolved) is not None
    is_view = not copy and (only_unit_axes or _reshapes_in_place(array, resolved))
    if copy is False and is_view is None:
        unsupported("`copy=False` for an array whose strides are not known", "leave it out.")
    if copy is False and not is_view:
        fail(ValueError, "Unable to avoid creating a copy while reshaping.")
    return _like(a, _reshaped(array, resolved, is_view, "reshape", tuple(map(wrap, resolved))))


@stands_for(np.reshape)
def _reshape_function(a: Any, shape: Any, order: str = "C", *, copy: Any = None) -> Any:
    return reshape(a, shape, order=order, copy=copy)


@implements((np.ndarray, "shape"))
def _set_shape(array: Array, shape: Any) -> None:
    """Every name for the array sees the new shape, so the handle itself has to change."""
    fix = "write `a = a.reshape(...)`."
    if array.born == 0:
        unsupported("Assigning to the `shape` of an array from outside the function", fix)
    before = array.view(Window.whole(array.window.shape))
    after = reshape(before, shape)
    if after.buffer is not array.buffer:
        unsupported("Assigning to the `shape` of an array that may not be contiguous", fix)
    if array.buffer.aliases:
        array.buffer.mutate(array.buffer.get())  # it may be one of several, so tell the others
    array.source, array.window, array.is_whole = after.source, after.window, False
    current().reshaped.append((array.born, next(dims.clock)))


@stands_for(np.ravel, np.ndarray.ravel)
def ravel(a: Any, order: str = "C") -> Array:
    array = as_array(a)
    if (order := letter_of(order)) not in ("C", "F"):
        raise NotImplementedError
    array = transpose(array) if order == "F" else array
    return _reshaped(array, [size_product(array.window.shape)], has_order(array, "C"), "ravel")


@stands_for(np.ndarray.view)
def _view(a: Any) -> Any:
    return _like(a, as_array(a)[...])


@stands_for(np.ndarray.flatten)
def _flatten(a: Any, order: str = "C") -> Array:
    if (order := letter_of(order)) not in ("C", "F"):
        raise NotImplementedError
    return Array.holding(flattened(value_of(transpose(a) if order == "F" else a)))


@stands_for(np.squeeze, np.ndarray.squeeze)
def _squeeze(a: Any, axis: Any = None) -> Any:
    array = as_array(a)
    window, problem = Window.whole(array.window.shape), "cannot select an axis to squeeze out"
    for dropped in sorted(axes_of(axis, array.ndim), reverse=True):
        is_one = partial(equal, array.window.shape[dropped], 1)
        if axis is not None:
            require(is_one(), ValueError, f"{problem} which has size not equal to one")
        if axis is not None or decide(is_one):
            window = window.at(dropped, 0)
    return _like(a, array.view(window))


@stands_for(np.expand_dims)
def _expand_dims(a: Any, axis: Any) -> Array:
    array = as_array(a)
    rank = array.ndim + len(listed(axis))
    added = axes_of(axis, rank)
    return array[(*(None if k in added else slice(None) for k in range(rank)), ...)]


def at_least_3d(array: Array) -> Array:
    return at_least(array, 2)[..., None] if array.ndim < 3 else array


def _each_at_least(rank: int, *arys: Any) -> Any:
    made = tuple(at_least_3d(a) if rank == 3 else at_least(a, rank) for a in map(as_array, arys))
    return made[0] if len(made) == 1 else made


for _rank, _function in enumerate([np.atleast_1d, np.atleast_2d, np.atleast_3d], 1):
    stands_for(_function)(partial(_each_at_least, _rank))


def _repeated(array: Array, shape: Sequence[Value]) -> Array:
    stretched = array.view(stretching(array.window.shape, shape))
    extra = len(shape) - array.ndim
    axes = [None if size == 1 else extra + axis for axis, size in enumerate(stretched.window.dims)]
    return stretched.view(Window.of(axes, shape), writeable=False)


@stands_for(np.broadcast_to)
def _broadcast_to(array: Any, shape: Any) -> Array:
    source, sizes = as_array(array), checked_sizes(shape)
    if source.ndim > len(sizes):
        fail(ValueError, "input operand has more dimensions than allowed by the axis remapping")
    require_broadcasts(source.window.shape, sizes)
    return _repeated(source, sizes)


@stands_for(np.broadcast_arrays)
def _broadcast_arrays(*args: Any) -> tuple[Array, ...]:
    arrays = list(map(as_array, args))
    shape = joint_sizes([array.window.shape for array in arrays])
    return tuple(
        array
        if array.window.dims == Window.whole(shape).dims
        else perhaps_view_by(
            "broadcast", _repeated(array, shape).read(), array, tuple(map(wrap, shape))
        )
        for array in arrays
    )


@stands_for(np.broadcast_shapes)
def _broadcast_shapes(*shapes: Any) -> tuple[Any, ...]:
    return tuple(map(wrap, joint_sizes([(), *map(checked_sizes, shapes)])))


@stands_for(np.lib.stride_tricks.sliding_window_view)
def _sliding_windows(x: Any, window_shape: Any, axis: Any = None) -> Array:
    array, widths = as_array(x), checked_sizes(window_shape)
    value, axes = array.read(), axes_of(axis, array.ndim, may_repeat=True)
    if len(axes) != len(widths):
        fail(ValueError, "window_shape must have a size for each axis")
    for along, width in zip(axes, widths):
        count = length(value, along) - width + 1
        require(count > 0, ValueError, "window shape cannot be larger than input array shape")
        positions = expanded(views.iota(maximum(count, 1)), 1) + views.iota(width)
        value = moved(taken(value, positions, along), along + 1, -1)
    windows = perhaps_view_by("windows", value, array, tuple(map(wrap, widths)), axes)
    windows.writeable = False
    return windows


def diagonal_of(array: Array, offset: Value) -> Array:
    """A view along the last two axes."""
    *batch, rows, columns = array.window.shape
    down, across = maximum(-offset, 0), maximum(offset, 0)
    size = maximum(minimum(rows - down, columns - across), 0)
    window = Window.of([*range(len(batch) + 1), len(batch)], [*batch, size])
    return array.view(replace(window, starts=(*window.starts[:-2], down, across)))


@stands_for(np.diagonal, np.ndarray.diagonal)
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    if as_array(a).ndim < 2:
        fail(ValueError, "diag requires an array of at least two dimensions")
    line = diagonal_of(moveaxis(a, (axis1, axis2), (-2, -1)), index_value(offset))
    return line.view(Window.whole(line.window.shape), writeable=False)


@stands_for(type(np.s_).__getitem__)
def _index_expression(owner: Any, key: Any) -> Any:
    return key if isinstance(key, tuple) or not owner.maketuple else (key,)
