"""What NumPy does to every argument: making arrays, broadcasting, and reading axes and shapes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import TRUE
from dy2st.graph.ops.elementwise import broadcast_size, cast, equal, not_equal
from dy2st.graph.ops.views import Window
from dy2st.graph.types import DTYPES, PYTHON_DTYPES
from dy2st.trace import forms
from dy2st.trace.branches import require
from dy2st.trace.concrete import NotConcrete, concrete_index, index_value, thaw
from dy2st.trace.iteration import Range, fixed_items
from dy2st.trace.loops import graph_loop
from dy2st.trace.rows import Rows
from dy2st.trace.values import (
    Array,
    Ref,
    Scalar,
    Variable,
    class_of,
    decide,
    is_number,
    message,
    natively,
    pick,
    unsupported,
    wrap,
)

RAGGED = "setting an array element with a sequence. The requested array has an inhomogeneous shape"


def dtype_of(spec: Any) -> np.dtype:
    dtype = natively(np.dtype, spec)
    return dtype if dtype in DTYPES else unsupported(f"The dtype {dtype}", "use another dtype.")


def is_sequence(value: Any) -> bool:
    return issubclass(class_of(value), list | tuple | range)


def value_of(thing: Any, dtype: Any = None) -> Value:
    """The elements of `np.asarray(thing, dtype)`."""
    thing = thing if isinstance(thing, Value) else pick(thing)
    if isinstance(thing, Value | Variable):
        value = thing if isinstance(thing, Value) else thing.read()
        return cast_operand(value, value.dtype if dtype is None else dtype_of(dtype))
    try:
        data = natively(np.array, thaw(thing), dtype)
        return cast(Constant(data), dtype_of(data.dtype))
    except NotConcrete:
        if not is_sequence(thing):
            unsupported(f"A {class_of(thing).__name__} as an array")
    if isinstance(thing, Range):
        return value_of(np.arange(Scalar(index_value(thing.start)), thing.stop, thing.step), dtype)
    if isinstance(thing, Ref) and isinstance(rows := thing.get(), Rows):
        # An empty list makes a float64 vector, whatever its elements would have been.
        is_flat = isinstance(rows.element, forms.Number) and (
            dtype or rows.columns[0].dtype == float
        )
        if not is_flat and decide(lambda: equal(rows.length, 0)):
            return views.zeros(dtype_of(dtype), [0])
        return value_of(stacked_rows(rows), dtype)
    return stack([value_of(item, dtype) for item in fixed_items(thing)], RAGGED)


def cast_operand(value: Value, dtype: np.dtype) -> Value:
    """Cast as NumPy does, which refuses a Python int that the dtype cannot hold."""
    if value.type.is_int and dtype.kind in "iu" and dtype != value.dtype:
        limits, problem = (
            np.iinfo(dtype),
            message(f"Python integer {{}} out of bounds for {dtype}", value),
        )
        require(value >= int(limits.min), OverflowError, problem)
        require(value <= min(int(limits.max), dims.INT_MAX), OverflowError, problem)
    return cast(value, dtype)


def stacked_rows(rows: Rows) -> Value:
    """The elements of a growing list as one array."""
    rows.token.get()
    if isinstance(rows.element, forms.Number | forms.ByValue) and len(rows.columns) == 1:
        return rows.columns[0]
    if isinstance(rows.element, forms.Either):
        unsupported("Making an array of a list whose items differ in type")
    require(rows.length > 0, ValueError, "need at least one array to stack")
    first = value_of(rows.get(Constant(0)))
    table = Array.holding(views.zeros(first.dtype, [rows.length, *views.shape_of(first)]))

    def copy_row(index: Value) -> Value:
        row = value_of(rows.get(index))
        require_same_shape(row, first, RAGGED)
        table.view(table.window.at(0, index)).write(row)
        return TRUE

    graph_loop(rows.length, TRUE, copy_row)
    return table.read()


def require_same_shape(
    left: Value, right: Value, problem: str, ignoring: int | None = None
) -> None:
    require(Constant(left.rank == right.rank), ValueError, problem)
    for axis, sizes in enumerate(zip(views.shape_of(left), views.shape_of(right))):
        if axis != ignoring:
            require(equal(*sizes), ValueError, problem)


def stack(values: Sequence[Value], problem: str, axis: int = 0) -> Value:
    dtype, shape = np.result_type(*(value.dtype for value in values)), views.shape_of(values[0])
    stacked = views.zeros(dtype, [*shape[:axis], len(values), *shape[axis:]])
    for position, value in enumerate(values):
        require_same_shape(value, values[0], problem)
        stacked = views.write(stacked, views.whole(stacked).at(axis, position), cast(value, dtype))
    return stacked


def as_array(thing: Any) -> Array:
    thing = pick(thing)
    return thing if isinstance(thing, Array) else Array.holding(value_of(thing))


def weak_type(thing: Any) -> Any:
    """What decides promotion: int, float or complex for a built-in, and else None."""
    cls = class_of(thing) if is_number(thing) else None
    return cls if cls in PYTHON_DTYPES and cls is not bool else None


def promoted(*things: Any) -> list[Value]:
    values = [None if weak_type(thing) else value_of(thing) for thing in things]
    dtype = np.result_type(
        *(weak_type(t)() if v is None else v.dtype for t, v in zip(things, values))
    )
    return [value_of(t if v is None else v, dtype) for t, v in zip(things, values)]


def _shapes_text(values: Sequence[Value]) -> Any:
    return [tuple(map(wrap, views.shape_of(value))) for value in values]


def broadcast(values: Sequence[Value], error: type[Exception] = ValueError) -> list[Value]:
    """Check the shapes. Only an axis that may turn out to be 1 at run time needs a view."""
    if len({value.shape for value in values if value.shape}) < 2:
        return list(values)
    template = "operands could not be broadcast together with shapes" + " {}" * len(values)
    problem, shape = message(template, *_shapes_text(values)), []
    for axis in range(-max(value.rank for value in values), 0):
        joint: Value = Constant(1)
        for size in (views.shape_of(value)[axis] for value in values if value.rank >= -axis):
            require(equal(joint, size) | equal(joint, 1) | equal(size, 1), error, problem)
            joint = broadcast_size(joint, size)
        shape.append(joint)
    return [_stretched(value, shape) for value in values]


def _stretched(value: Value, shape: Sequence[Value]) -> Value:
    sizes, steps = views.shape_of(value), [Constant(1)] * value.rank
    for axis, wanted in enumerate(shape[len(shape) - value.rank :]):
        if value.shape[axis] not in (1, wanted.type.content):
            sizes[axis], steps[axis] = wanted, cast(not_equal(sizes[axis], 1), int, python=True)  # type: ignore[call-overload]
    whole = Window.whole(sizes)
    return (
        views.read(value, Window(whole.axes, whole.shape, whole.starts, tuple(steps)))
        if value.shape
        else value
    )


def fitted(value: Value, shape: Sequence[Value]) -> Value:
    """A value that broadcasts to a shape, as assignment requires."""
    target = tuple(map(wrap, shape))
    problem = message(
        "could not broadcast input array from shape {} into shape {}",
        *_shapes_text([value]),
        target,
    )
    while value.rank > len(shape):
        require(equal(views.shape_of(value)[0], 1), ValueError, problem)
        value = views.read(value, views.whole(value).at(0, 0))
    for size, wanted in zip(views.shape_of(value)[::-1], shape[::-1]):
        require(equal(size, wanted) | equal(size, 1), ValueError, problem)
    return _stretched(value, shape)


def order_for(*operands: Any) -> str | None:
    """The memory order that NumPy gives a result computed from these operands."""
    orders = set()
    for array in (
        operand for operand in operands if isinstance(operand, Array) and operand.ndim > 1
    ):
        axes = [a for a in array.window.axes if a is not None and array.window.dims[a] != 1]
        base = getattr(array.source, "order", "C")
        if len(axes) > 1:
            axes = axes[:: -1 if base == "F" else 1]
            orders.add(
                base
                and ("C" if axes == sorted(axes) else "F" if axes == sorted(axes)[::-1] else None)
            )
    return orders.pop() if len(orders) == 1 else None if orders else "C"


def result(value: Value, order: str | None = "C") -> Any:
    """A new array, or at rank 0 a NumPy scalar."""
    return Array.holding(value, order) if value.shape else wrap(cast(value, value.dtype))


def axis_of(axis: Any, rank: int) -> int:
    return natively(normalize_axis_index, concrete_index(axis, "to serve as an axis"), rank)


def axes_of(axes: Any, rank: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(rank))
    listed = fixed_items(axes) if is_sequence(axes) else (axes,)
    return natively(
        normalize_axis_tuple, [concrete_index(a, "to serve as an axis") for a in listed], rank
    )


def sizes_of(shape: Any) -> list[Value]:
    is_many = is_sequence(shape) or (isinstance(pick(shape), Array) and shape.ndim > 0)
    return [index_value(size) for size in (fixed_items(shape) if is_many else (shape,))]


def size_product(sizes: Sequence[Value]) -> Value:
    total: Value = Constant(1)
    for size in sizes:
        total = total * size
    return total


def flattened(value: Value) -> Value:
    return views.reshape(value, size_product(views.shape_of(value)))
