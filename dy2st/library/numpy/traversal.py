"""Visiting an array element by element, or line by line."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dy2st.graph.ir import Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import size_product
from dy2st.graph.ops.control import TRUE
from dy2st.graph.ops.elementwise import maximum
from dy2st.graph.ops.views import Window
from dy2st.library.numpy.indexing import flat_view, get_item, set_item, write_cyclically
from dy2st.library.numpy.operands import as_array, axis_of, checked_sizes, result, value_of
from dy2st.library.numpy.registry import stands_for
from dy2st.library.numpy.shapes import moveaxis, ravel
from dy2st.trace.calls import call
from dy2st.trace.control.branches import require
from dy2st.trace.control.loops import graph_loop
from dy2st.trace.python.iteration import Cursor, Indexed, cursor_over
from dy2st.trace.values.byte_order import copied_from, may_be_swapped
from dy2st.trace.values.kinds import Array, Composite, implements, unsupported, wrap


@dataclass(frozen=True, eq=False)
class Flat(Composite):
    """`a.flat`, whose writes reach the array whatever its strides."""

    line: Array
    cursor: Cursor
    cls = np.flatiter


@stands_for(np.ndarray.flat)
def _flat(a: Any) -> Flat:
    line = flat_view(as_array(a))
    return Flat(line, cursor_over(line))


@implements(np.flatiter.__getitem__)
def _get_flat(flat: Flat, key: Any) -> Any:
    flat.cursor.set(0)  # as NumPy does
    return copied_from(result(value_of(get_item(flat.line, key))), flat.line)


@implements(np.flatiter.__setitem__)
def _set_flat(flat: Flat, key: Any, new: Any) -> None:
    if isinstance(region := _get_flat(flat, key), Array):
        write_cyclically(ravel(region), value_of(new, region.dtype))
    set_item(flat.line, key, region if isinstance(region, Array) else new)


implements(np.flatiter.__iter__)(lambda flat: flat.cursor)


@implements(np.flatiter.__array__)
def _flat_items(flat: Flat) -> Array:
    if may_be_swapped(flat.line):
        unsupported("An array of `flat` of a byte-swapped array", "use `flatten`.")
    return flat.line


def _position(count: Value, shape: Sequence[Value]) -> list[Value]:
    """The index of the element that comes after `count` others."""
    position: list[Value] = []
    for size in shape[::-1]:
        position.insert(0, count % maximum(size, 1))
        count = count // maximum(size, 1)
    return position


def _at(array: Array, position: Sequence[Value]) -> Array:
    window = Window.whole(array.window.shape)
    for index in position:
        window = window.at(0, index)
    return array.view(window)


@stands_for(np.ndindex)
def _ndindex(*shape: Any) -> Cursor:
    sizes = checked_sizes(shape[0] if len(shape) == 1 else shape)
    return Cursor(
        Indexed(lambda: size_product(sizes), lambda k: tuple(map(wrap, _position(k, sizes))))
    )


@stands_for(np.ndenumerate)
def _ndenumerate(arr: Any) -> Cursor:
    array = as_array(arr)

    def entry(count: Value) -> tuple[Any, Any]:
        position = _position(count, array.window.shape)
        return tuple(map(wrap, position)), result(_at(array, position).read())

    return Cursor(Indexed(lambda: size_product(array.window.shape), entry))


@stands_for(np.apply_along_axis)
def _apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **options: Any) -> Array:
    axis = axis_of(axis, as_array(arr).ndim)
    lines = moveaxis(as_array(arr), axis, -1)
    batch = lines.window.shape[:-1]
    problem = "Cannot apply_along_axis when any iteration dimensions are 0"
    require(size_product(batch) > 0, ValueError, problem)

    def applied(position: Sequence[Value]) -> Any:
        return call(func1d, _at(lines, position), *args, **options)

    first = value_of(applied([views.ZERO] * len(batch)))
    found = Array.holding(views.broadcast_to(first, [*batch, *views.shape_of(first)]))

    def step(count: Value) -> Value:
        position = _position(count + 1, batch)
        call(operator.setitem, _at(found, position), ..., applied(position))
        return TRUE

    graph_loop(size_product(batch) - 1, TRUE, step)
    return moveaxis(found, range(len(batch), found.ndim), range(axis, axis + first.rank))
