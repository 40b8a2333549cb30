"""How NumPy would have laid an array out, which decides whether a reshape is a view."""

from __future__ import annotations

from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Constant
from dy2st.graph.ops.views import ONE, Window
from dy2st.trace.values.kinds import Array, Buffer


def order_of(array: Array) -> str | None:
    """The order, "C" or "F", in which NumPy's array would surely be contiguous, if any."""
    source, window = array.source, array.window
    if isinstance(source, Buffer):
        order, shape = source.order, source.type.shape
    else:
        order = "C" if order_of(source.parent) == "C" else None
        shape = tuple(size.type.content for size in source.shape)
    if order is None or window.repeated_axes:
        return None
    slowest_first = list(zip(window.axes, shape, window.steps))[:: -1 if order == "F" else 1]
    axes: list[int] = []
    for axis, size, step in slowest_first:
        if size == 1 or (not axes and (axis is None or window.dims[axis] == 1)):
            continue
        # Only the slowest axis that moves may be cut short.
        if axis is None or axis in axes or step != ONE or (axes and window.dims[axis] != size):
            return None
        axes.append(axis)
    return "C" if axes == sorted(axes) else "F" if axes == sorted(axes, reverse=True) else None


def _stride_order(array: Array) -> str | None:
    """Whether the strides fall ("C") or rise ("F"), or "" if there are not two to compare."""
    axes = [a for a in array.window.axes if a is not None and array.window.dims[a] != 1]
    if len(axes) < 2:
        return ""
    if (base := getattr(array.source, "order", "C")) is None:
        return None
    axes = axes[::-1] if base == "F" else axes
    return "C" if axes == sorted(axes) else "F" if axes == sorted(axes)[::-1] else None


def order_for(*operands: Any) -> str | None:
    """The memory order that NumPy gives a result computed from these operands."""
    arrays = [operand for operand in operands if isinstance(operand, Array)]
    orders = set(map(_stride_order, arrays)) - {""} or {"C"}
    if orders == {"F"} and len({array.ndim for array in arrays if array.ndim > 1}) > 1:
        return None
    return orders.pop() if len(orders) == 1 else None


def strided_like(array: Array) -> np.ndarray | None:
    """An array with the strides that NumPy's would have, if those are known."""
    order, shape = getattr(array.source, "order", None), array.buffer.type.shape
    numbers = [number.data for number in array.window.numbers if isinstance(number, Constant)]
    if (
        order is None
        or array.buffer.type.static_size is None
        or len(numbers) < len(array.window.numbers)
    ):
        return None
    return Window.unflatten(array.window.axes, numbers).apply(np.empty(shape, np.int8, order))


def has_order(array: Array, order: str) -> bool | None:
    """Whether NumPy's array would be contiguous in "C" or "F" order, if that is known."""
    if (own := order_of(array)) is not None and (own == order or array.ndim < 2):
        return True
    if (stand_in := strided_like(array)) is not None:
        return stand_in.flags.c_contiguous if order == "C" else stand_in.flags.f_contiguous
    is_wide = all(dims.least(size) > 1 for size in array.window.dims)
    return False if own is not None and is_wide else None
