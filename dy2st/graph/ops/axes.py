"""Shorthands for views along one axis. An axis may be negative, and nothing is checked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.elementwise import maximum
from dy2st.graph.ops.views import Window


def length(x: Value, axis: int) -> Value:
    return views.dim(x, axis=axis % x.rank)


def size_product(sizes: Sequence[Value]) -> Value:
    total: Value = Constant(1)
    for size in sizes:
        total = total * size
    return total


def flattened(x: Value) -> Value:
    return views.reshape(x, size_product(views.shape_of(x)))


def sliced(x: Value, axis: int, start: Any, size: Any, step: Any = 1) -> Value:
    return views.read(x, views.whole(x).along(axis % x.rank, start, size, step))


def indexed(x: Value, axis: int, index: Any) -> Value:
    return views.read(x, views.whole(x).at(axis % x.rank, index))


def neighbours(x: Value, axis: int = 0) -> tuple[Value, Value]:
    """Each element but the last, and the one after it."""
    count = maximum(length(x, axis) - 1, 0)
    return sliced(x, axis, 0, count), sliced(x, axis, 1, count)


def placed(x: Value, axis: int, start: Any, part: Value) -> Value:
    """The array with `part`, which has its rank, written from `start` on."""
    return views.write(x, views.whole(x).along(axis % x.rank, start, length(part, axis)), part)


def expanded(x: Value, axis: int, size: Any = 1) -> Value:
    """With a new axis, along which the elements repeat."""
    axis, shape = axis % (x.rank + 1), views.shape_of(x)
    return views.spread(x, [axis], [*shape[:axis], size, *shape[axis:]])


def moved(x: Value, axis: int, destination: int) -> Value:
    order = [other for other in range(x.rank) if other != axis % x.rank]
    order.insert(destination % x.rank, axis % x.rank)
    return views.transpose(x, order)


def swapped(matrix: Value) -> Value:
    return moved(matrix, -1, -2)


def with_length(x: Value, axis: int, size: Any) -> list[Value]:
    """The array's shape, with one size replaced."""
    shape = views.shape_of(x)
    shape[axis] = size
    return shape


def coordinate(shape: Sequence[Any], axis: int) -> Value:
    """Each element's own position along an axis."""
    return views.read(views.iota(shape[axis]), Window.of([axis % len(shape)], shape))
