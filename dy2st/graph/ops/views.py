"""Shapes, views and functional updates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from dy2st.graph.ir import (
    OPS,
    Conditions,
    Constant,
    Gradients,
    Node,
    Op,
    Value,
    as_value,
    is_constant,
    register,
)
from dy2st.graph.ops.conditions import (
    are_sizes,
    either,
    is_axis,
    shape_of,
)
from dy2st.graph.ops.elementwise import add, equal, subtract
from dy2st.graph.types import INT, ArrayType

Axes: TypeAlias = tuple[int | None, ...]
ZERO, ONE = Constant(0), Constant(1)


@dataclass(frozen=True)
class Window:
    """An affine view. Source axis k is read at `starts[k] + steps[k] * index[axes[k]]`.

    An axis of None stays at its start; a result axis that no source axis follows is a broadcast;
    two source axes that follow the same one make a diagonal. So this is every basic index,
    transpose, flip and broadcast. The numbers are Values, or ints when a node is evaluated.
    """

    axes: Axes
    shape: tuple[Any, ...]
    starts: tuple[Any, ...]
    steps: tuple[Any, ...]

    @staticmethod
    def of(axes: Sequence[int | None], shape: Sequence[Any]) -> Window:
        return Window(
            tuple(axes), tuple(map(as_value, shape)), (ZERO,) * len(axes), (ONE,) * len(axes)
        )

    @staticmethod
    def whole(shape: Sequence[Any]) -> Window:
        return Window.of(range(len(shape)), shape)

    @staticmethod
    def unflatten(axes: Axes, numbers: Sequence[Any]) -> Window:
        rank, middle = len(numbers) - 2 * len(axes), len(numbers) - len(axes)
        parts = numbers[:rank], numbers[rank:middle], numbers[middle:]
        return Window(axes, *map(tuple, parts))

    @property
    def numbers(self) -> tuple[Any, ...]:
        return (*self.shape, *self.starts, *self.steps)

    @property
    def dims(self) -> tuple[Any, ...]:
        return tuple(size.type.content for size in self.shape)

    @property
    def repeated_axes(self) -> tuple[int, ...]:
        return tuple(a for a, size in enumerate(self.dims) if a not in self.axes and size != 1)

    def along(self, axis: int, start: Any, size: Any, step: Any = 1) -> Window:
        """Slice one axis of this window."""
        shape, starts, steps = list(self.shape), [ZERO] * len(self.shape), [ONE] * len(self.shape)
        shape[axis], starts[axis], steps[axis] = map(as_value, (size, start, step))  # type: ignore[call-overload]
        return self.then(Window(tuple(range(len(shape))), tuple(shape), (*starts,), (*steps,)))

    def at(self, axis: int, index: Any) -> Window:
        """Index one axis of this window away."""
        axes = [None if k == axis else k - (k > axis) for k in range(len(self.shape))]
        dropped = Window.of(axes, self.shape[:axis] + self.shape[axis + 1 :])
        return self.along(axis, index, 1).then(dropped)

    def then(self, inner: Window) -> Window:
        """The one window that equals `inner` applied to the result of this one."""
        axes, starts, steps = [], [], []
        for axis, start, step in zip(self.axes, self.starts, self.steps):
            followed = None if axis is None else inner.axes[axis]
            axes.append(followed)
            starts.append(start if axis is None else start + step * inner.starts[axis])
            steps.append(ONE if axis is None or followed is None else step * inner.steps[axis])
        return Window(tuple(axes), inner.shape, tuple(starts), tuple(steps))

    def covers(self, shape: Sequence[Any]) -> bool:
        """Whether this is all of an array of that shape, in its own order."""
        return (
            self.axes == tuple(range(len(self.shape)))
            and self.dims == tuple(shape)
            and all(is_constant(start, 0) for start in self.starts)
            and all(is_constant(step, 1) for step in self.steps)
        )

    def is_contiguous_in(self, shape: Sequence[Any]) -> bool:
        """Whether this is one stretch of an array of that shape, in its own order."""
        moving = [axis for axis, size in enumerate(self.dims) if size != 1]
        followed = [
            (a, size, step) for a, size, step in zip(self.axes, shape, self.steps) if size != 1
        ]
        while followed and followed[0][0] not in moving:
            del followed[0]
        return (
            [axis for axis, _, _ in followed] == moving
            and all(is_constant(step, 1) for _, _, step in followed)
            and all(self.dims[axis] == size for axis, size, _ in followed[1:] if axis is not None)
        )

    def apply(self, array: Any) -> np.ndarray:
        """The NumPy view, for a window of ints."""
        array = np.asarray(array)
        if 0 in self.shape:
            return np.empty(self.shape, array.dtype)
        strides = [0] * len(self.shape)
        for axis, step, stride in zip(self.axes, self.steps, array.strides):
            if axis is not None:
                strides[axis] += step * stride
        corner = array[(*(slice(start, None) for start in self.starts), ...)]
        return as_strided(corner, self.shape, strides)


def window_of(node: Node) -> Window:
    return Window.unflatten(node.attrs["axes"], node.inputs[1 + (node.op is update) :])


class Size(Op):
    def requires(self, x: Value, *, axis: Any) -> Conditions:
        yield is_axis(axis, x.rank)

    def infer(self, x: Value, *, axis: int) -> ArrayType:
        return INT.with_content(x.shape[axis])

    def evaluate(self, x: np.ndarray, *, axis: int) -> int:
        return x.shape[axis]

    def simplify(self, *operands: Value, **attrs: Any) -> Value | None:
        (x,), axis = operands, attrs["axis"]
        if isinstance(x.shape[axis], int):
            return Constant(x.shape[axis])
        return x.node.op.size_of(x.node, axis) if x.node else None


class View(Op):
    borrows = True
    is_exact = is_linear = True

    def requires(self, x: Value, *numbers: Value, axes: Any) -> Conditions:
        yield type(axes) is tuple and len(axes) == x.rank and len(numbers) >= 2 * x.rank
        window = Window.unflatten(axes, numbers)
        yield all(number.type.is_int for number in numbers)
        yield all(axis is None or is_axis(axis, len(window.shape)) for axis in axes)
        yield from are_sizes(*window.shape)
        is_empty = either(*(equal(size, 0) for size in window.shape))
        for axis, start, step, size in zip(axes, window.starts, window.steps, shape_of(x)):
            for end in (
                [start] if axis is None else [start, start + step * (window.shape[axis] - 1)]
            ):
                yield either(is_empty, end >= 0)
                yield either(is_empty, end < size)

    def infer(self, x: Value, *numbers: Value, axes: Axes) -> ArrayType:
        return x.type.with_shape(Window.unflatten(axes, numbers).dims)

    def evaluate(self, x: Any, *numbers: int, axes: Axes) -> Any:
        return Window.unflatten(axes, numbers).apply(x)[()]

    def simplify(self, *operands: Value, **attrs: Any) -> Value | None:
        x, window = operands[0], Window.unflatten(attrs["axes"], operands[1:])
        if window.covers(x.shape) and not x.type.python:
            return x
        if x.op is self and x.node and x.shape:
            return read(x.node.inputs[0], window_of(x.node).then(window))
        return None

    def size_of(self, node: Node, axis: int) -> Value:
        return node.inputs[1 + axis]

    def gradient(self, node: Node, g: Value) -> Gradients:
        window = window_of(node)
        if repeated := window.repeated_axes:
            g = OPS["reduce"](g, kind="add", axes=repeated)
            for axis in reversed(repeated):
                window = window.at(axis, 0)
        if window.covers(node.inputs[0].shape):
            return [g]
        return [lambda total: write(total, window, g, "add")]


class Update(Op):
    """The array with a window of it set to a value, or increased by one. The value broadcasts."""

    consumes = (0,)
    is_exact = is_linear = True

    def requires(self, x: Value, value: Value, *numbers: Value, axes: Any, mode: Any) -> Conditions:
        yield mode in ("set", "add") and value.dtype == x.dtype
        yield from view.requires(x, *numbers, axes=axes)
        shape = Window.unflatten(axes, numbers).shape
        yield value.rank <= len(shape)
        yield from (equal(a, b) for a, b in zip(shape_of(value)[::-1], shape[::-1]) if a != ONE)

    def infer(self, x: Value, value: Value, *numbers: Value, axes: Axes, mode: str) -> ArrayType:
        return x.type

    def evaluate(self, x: np.ndarray, value: Any, *numbers: int, axes: Axes, mode: str) -> Any:
        window = Window.unflatten(axes, numbers)
        region = window.apply(x)
        if mode == "set":
            region[...] = value
        elif 0 in window.steps:
            np.add.at(region, tuple(np.indices(region.shape, sparse=True)), value)
        else:
            region += value
        return x

    def simplify(self, *operands: Value, **attrs: Any) -> Value | None:
        x, value, *numbers = operands
        window, sets = Window.unflatten(attrs["axes"], numbers), attrs["mode"] == "set"
        if 0 in window.dims:
            return x
        if not x.shape:  # a scalar has no memory to update, and the window's axes have size 1
            value = read(value, Window.of([None] * value.rank, []))
            return value if sets else accumulate(x, value)
        if window.covers(x.shape):
            return broadcast_to(value, window.shape) if sets else accumulate(x, value)

        def is_region(value: Value) -> bool:
            node = value.node
            return node is not None and node.op is view and (node.inputs, window_of(node)) == here

        here = [x, *numbers], window
        if sets and is_region(value):
            return x
        if sets and value.shape and value.node and value.op in (add, subtract):
            region, change = value.node.inputs
            if is_region(region) and x.dtype.char not in "?e":
                return write(x, window, change if value.op is add else -change, "add")
        return None

    def size_of(self, node: Node, axis: int) -> Value:
        return dim(node.inputs[0], axis=axis)

    def gradient(self, node: Node, g: Value) -> Gradients:
        window = window_of(node)
        region = read(g, window)
        overwritten = node.attrs["mode"] == "set"
        return write(g, window, Constant(g.dtype.type(0))) if overwritten else g, region


class Reshape(Op):
    borrows = True
    is_exact = is_linear = True

    def requires(self, x: Value, *shape: Value) -> Conditions:
        yield from are_sizes(*shape)
        counts: list[Value] = [ONE, ONE]
        for side, sizes in enumerate((shape_of(x), shape)):
            for size in sizes:
                counts[side] *= size
        yield equal(*counts)

    def infer(self, x: Value, *shape: Value) -> ArrayType:
        return x.type.with_shape([size.type.content for size in shape])

    def evaluate(self, x: np.ndarray, *shape: int) -> np.ndarray:
        return np.asarray(x).reshape(shape)

    def simplify(self, *operands: Value, **attrs: Any) -> Value | None:
        x, *shape = operands
        if x.op is self and x.node:
            return self(x.node.inputs[0], *shape)
        window = unit_axes_window(x.shape, shape) if shape else Window.of([None] * x.rank, [])
        return None if window is None else read(x, window)

    def size_of(self, node: Node, axis: int) -> Value:
        return node.inputs[1 + axis]

    def gradient(self, node: Node, g: Value) -> Gradients:
        return [self(g, *shape_of(node.inputs[0]))]


class Resize(Op):
    """Crop each axis, or pad it with zeros. A change to the first alone is amortised O(1)."""

    consumes = (0,)
    infer, size_of = Reshape.infer, Reshape.size_of  # type: ignore[assignment]
    is_exact = is_linear = True

    def requires(self, x: Value, *shape: Value) -> Conditions:
        yield 0 < x.rank == len(shape)
        yield from are_sizes(*shape)

    def evaluate(self, x: np.ndarray, *shape: int) -> np.ndarray:
        room = x.base
        if isinstance(room, _Room) and shape[0] <= len(room) and shape[1:] == room.shape[1:]:
            if x.shape[1:] == shape[1:] and x.flags.c_contiguous:
                resized = np.ndarray(shape, x.dtype, room)
                resized[len(x) :] = 0
                return resized
        resized = np.ndarray(shape, x.dtype, _Room((2 * shape[0] + 4, *shape[1:]), x.dtype))
        shared = tuple(slice(min(pair)) for pair in zip(x.shape, shape))
        resized[...] = 0
        resized[shared] = x[shared]
        return resized

    def gradient(self, node: Node, g: Value) -> Gradients:
        return [self(g, *shape_of(node.inputs[0]))]


class _Room(np.ndarray):
    """Memory with spare rows, behind an array that `resize` made."""


class Iota(Op):
    def requires(self, length: Value) -> Conditions:
        yield from are_sizes(length)

    def infer(self, length: Value) -> ArrayType:
        return ArrayType(np.dtype(np.int64), (length.type.content,))

    def evaluate(self, length: int) -> np.ndarray:
        return np.arange(length, dtype=np.int64)

    def size_of(self, node: Node, axis: int) -> Value:
        return node.inputs[0]


class Copy(Op):
    """The same value in memory of its own. Only the memory plan inserts it."""

    shareable = False
    is_exact = is_linear = True

    def requires(self, x: Value) -> Conditions:
        yield x.rank > 0

    def infer(self, x: Value) -> ArrayType:
        return x.type

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return x.copy()

    def gradient(self, node: Node, g: Value) -> Gradients:
        return [g]


dim, view, update = register("dim", Size()), register("view", View()), register("update", Update())
reshape, resize = register("reshape", Reshape()), register("resize", Resize())
iota, copy = register("iota", Iota()), register("copy", Copy())


def whole(x: Value) -> Window:
    return Window.whole(shape_of(x))


def read(x: Value, window: Window) -> Value:
    return view(x, *window.numbers, axes=window.axes)


def write(x: Value, window: Window, value: Value, mode: str = "set") -> Value:
    return update(x, value, *window.numbers, axes=window.axes, mode=mode)


def unit_axes_window(old: Sequence[Any], new: Sequence[Value]) -> Window | None:
    """The window for a reshape that only adds or drops axes of size 1."""
    kept = [axis for axis, size in enumerate(new) if size.type.content != 1]
    if [size for size in old if size != 1] != [new[axis].type.content for axis in kept]:
        return None
    if len(old) == len(new) and all(old[axis] != 1 for axis in kept):
        return Window.whole(new)
    following = iter(kept)
    return Window.of([None if size == 1 else next(following) for size in old], new)


def broadcast_to(x: Value, shape: Sequence[Any]) -> Value:
    """Repeat along missing axes and axes of constant size 1."""
    window, extra = Window.whole(shape), len(shape) - x.rank
    axes = [
        None if size == 1 and window.dims[extra + axis] != 1 else extra + axis
        for axis, size in enumerate(x.shape)
    ]
    return read(x, Window.of(axes, shape))


def transpose(x: Value, order: Sequence[int]) -> Value:
    shape = shape_of(x)
    return read(x, Window.of([order.index(k) for k in range(x.rank)], [shape[k] for k in order]))


def flip(x: Value, axis: int) -> Value:
    size = dim(x, axis=axis)
    return read(x, whole(x).along(axis, size - 1, size, -1))


def spread(x: Value, axes: Sequence[int], shape: Sequence[Any]) -> Value:
    """Undo a reduction over `axes`, by repeating."""
    return read(x, Window.of([axis for axis in range(len(shape)) if axis not in axes], shape))


def zeros(dtype: np.dtype, shape: Sequence[Any]) -> Value:
    return broadcast_to(Constant(dtype.type(0)), shape)


def is_filled_with(x: Value, number: int) -> bool:
    return is_constant(x.node.inputs[0] if x.node and x.op is view else x, number)


def is_zeros(x: Value) -> bool:
    return is_filled_with(x, 0)


def accumulate(total: Value, change: Value) -> Value:
    if total.shape and is_zeros(total):
        return broadcast_to(change, shape_of(total))
    return total + change
