"""Outside arrays that share memory, as views of the one array that owns it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dy2st.graph.ir import Constant
from dy2st.graph.ops.views import Window
from dy2st.trace.values.kinds import Array, Reshaped


def memory_of(view: np.ndarray) -> np.ndarray:
    return view.base if type(view.base) is np.ndarray else view


def placement_of(view: np.ndarray) -> tuple[Any, ...]:
    offset = view.ctypes.data - memory_of(view).ctypes.data
    return offset, view.shape, view.strides, view.dtype, view.flags.writeable


def as_view_of(owner: Array, view: np.ndarray) -> Array | None:
    """The view as a window onto its owner, or None if no window describes it."""
    memory = memory_of(view)
    if not memory.flags.c_contiguous or memory.dtype != view.dtype:
        return None
    shape, window = _window(memory.size, view)
    try:
        found = window.apply(memory.reshape(shape))
    except (ValueError, IndexError):
        return None
    for axis, size, start, step in zip(window.axes, shape, window.starts, window.steps):
        if axis is not None and not 0 <= start + step * (view.shape[axis] - 1) < size:
            return None
    if found.ctypes.data != view.ctypes.data or _steps(found) != _steps(view):
        return None
    numbers = tuple(map(Constant, window.numbers))
    source = owner.source if shape == memory.shape else Reshaped(owner, (*map(Constant, shape),))
    return Array(source, Window.unflatten(window.axes, numbers), view.flags.writeable)


def _steps(view: np.ndarray) -> dict[int, int]:
    """The stride of each axis that moves through memory."""
    moving = zip(range(view.ndim), view.shape, view.strides)
    return {axis: stride for axis, size, stride in moving if size > 1 and stride}


def _window(size: int, view: np.ndarray) -> tuple[tuple[int, ...], Window]:
    """A shape for the memory in which each axis of the view follows one axis, and that window."""
    strides = {axis: stride // view.itemsize for axis, stride in _steps(view).items()}
    axes = sorted(strides, key=lambda axis: -abs(strides[axis]))
    shape, steps, unit = [], [], size
    for axis in axes:
        inner = 1 if axis == axes[-1] else math.gcd(unit, strides[axis])
        shape.append(unit // inner)
        steps.append(strides[axis] // inner)
        unit = inner
    sizes = tuple(shape) or (size,)
    starts = np.unravel_index(placement_of(view)[0] // view.itemsize, sizes)
    followed = tuple(axes) or (None,)
    return sizes, Window(followed, view.shape, tuple(map(int, starts)), tuple(steps) or (1,))
