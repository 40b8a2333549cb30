"""What NumPy does to every argument: making arrays, broadcasting, and reading axes and shapes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from dy2st.errors import NeedsConstants
from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import flattened
from dy2st.graph.ops.control import TRUE, stop_gradient
from dy2st.graph.ops.elementwise import broadcast_size, cast, equal, isfinite, not_equal, where
from dy2st.graph.ops.reductions import everywhere
from dy2st.graph.ops.views import Window
from dy2st.graph.types import DTYPES, PYTHON_DTYPES
from dy2st.library.numpy import mixed_numbers as mixed
from dy2st.program.reads import ask
from dy2st.trace.boundary.foreign import is_foreign
from dy2st.trace.calls import call
from dy2st.trace.concrete import NotConcrete, concrete_index, index_value, to_plain
from dy2st.trace.control.branches import refuse_unless, require
from dy2st.trace.control.loops import graph_loop
from dy2st.trace.merge import forms
from dy2st.trace.merge.lifting import LiftedNumber
from dy2st.trace.merge.rows import Rows
from dy2st.trace.python.arithmetic import to_int
from dy2st.trace.python.iteration import Range, fixed_items
from dy2st.trace.python.long_tuples import LongTuple
from dy2st.trace.python.truth import truth
from dy2st.trace.values.facts import decide
from dy2st.trace.values.kinds import (
    IMPLEMENTATIONS,
    Array,
    Choice,
    Ref,
    Variable,
    class_of,
    fail,
    is_number,
    message,
    narrow,
    number_type,
    pick,
    possibilities,
    run_at_trace_time,
    unsupported,
    wrap,
)

RAGGED = "setting an array element with a sequence. The requested array has an inhomogeneous shape"


def dtype_of(spec: Any) -> np.dtype:
    dtype = run_at_trace_time(np.dtype, to_plain(spec, force=True))
    return dtype if dtype in DTYPES else unsupported(f"The dtype {dtype}", "use another dtype.")


def is_sequence(value: Any) -> bool:
    return issubclass(class_of(value), list | tuple | range)


def flag(option: Any) -> bool:
    """An option that decides the result's type."""
    return option if isinstance(option, bool) else decide(lambda: truth(option))


def letter_of(order: Any) -> Any:
    """NumPy reads a memory order in either case."""
    return order.upper() if isinstance(order, str) else order


def integer_of(number: Any) -> Value:
    """As `index_value`, for a function that has its own way with a float or a bool."""
    cls = class_of(number)
    if issubclass(cls, bool) or (cls is not int and value_of(number).dtype.kind not in "iu"):
        raise NotImplementedError
    return index_value(number)


def growing_rows(thing: Any) -> Rows | None:
    """The content of a list whose length depends on the data."""
    thing = thing.items if isinstance(thing, LongTuple) else thing
    is_growing = isinstance(thing, Ref) and isinstance(rows := thing.get(), Rows)
    return _without_placeholders(rows.stored()) if is_growing else None


def _without_placeholders(rows: Rows) -> Rows:
    """A list of None that has been filled in by the time that NumPy gets it."""
    element, blank = rows.element, forms.Same(None)
    if not (isinstance(element, forms.Either) and len(element.options) == 2):
        return rows
    if blank not in element.options:
        return rows
    tag = 1 - element.options.index(blank)
    is_filled = everywhere(equal(rows.columns[0], tag))
    refuse_unless(is_filled, "A list that goes to NumPy still holds None.", "fill it with np.nan.")
    return replace(rows, storage=rows.storage[1:], element=element.options[tag])


def value_of(thing: Any, dtype: Any = None) -> Value:
    """The elements of `np.asarray(thing, dtype)`."""
    if (value := _unsplit(thing, dtype)) is not None:
        return value
    thing = thing if isinstance(thing, Value) else pick(thing)
    if dtype is None and is_sequence(thing) and (found := mixed.dtype_of_items(thing)) is not None:
        return _stacked_as(thing, found)
    if isinstance(thing, Value | Variable):
        value = thing if isinstance(thing, Value) else thing.read()
        dtype = value.dtype if dtype is None else dtype_of(dtype)
        return stored_number(value, dtype) if value.type.python else cast(value, dtype)
    dtype = None if dtype is None else dtype_of(dtype)
    if is_foreign(thing) and thing.cls is np.ndarray:
        unsupported("Computing with an array of objects or strings", "convert it with astype.")
    if is_foreign(thing):
        return value_of(call(ask, np.asarray, thing), dtype)
    try:
        data = run_at_trace_time(np.array, to_plain(thing), dtype, order="C")
        dtype_of(data.dtype)
        return Constant(data)
    except NotConcrete:
        if (
            convert := IMPLEMENTATIONS.get(getattr(class_of(thing), "__array__", None))
        ) is not None:
            return value_of(convert(thing), dtype)
    if isinstance(thing, Range):
        if dtype is None and not flag(thing):
            return views.zeros(np.dtype(float), [0])
        return value_of(IMPLEMENTATIONS[np.arange](thing.start, thing.stop, thing.step), dtype)
    if not hasattr(class_of(thing), "__len__") or not hasattr(class_of(thing), "index"):
        unsupported(f"A {class_of(thing).__name__} as an array")
    if (rows := growing_rows(thing)) is None:
        return stack([stored_value(item, dtype) for item in fixed_items(thing)], RAGGED)
    # An empty list makes a float64 vector, whatever its elements would have been.
    example = narrow(rows.examples()[0])
    is_flat = isinstance(rows.element, forms.Number) or mixed.is_mixed(example)
    has_dtype = is_flat and all(number_type(it).dtype == float for it in possibilities(example))
    if not (has_dtype or (is_flat and dtype is not None)) and decide(lambda: equal(rows.length, 0)):
        return views.zeros(dtype_of(dtype), [0])
    return value_of(stacked_rows(rows, dtype), dtype)


def _unsplit(thing: Any, dtype: Any) -> Value | None:
    """A number of mixed kinds, if each of them converts to one dtype with no check."""
    if not (isinstance(thing, Choice) and mixed.is_mixed(thing := narrow(thing))):
        return None
    own = {number_type(option).dtype for option in possibilities(thing)}
    if dtype is None:
        return mixed.converted(thing, *own) if len(own) == 1 else None
    dtype = dtype_of(dtype)
    is_plain = dtype.kind in "fc" and all(np.can_cast(it, dtype, "same_kind") for it in own)
    return mixed.converted(thing, dtype) if is_plain else None


def _stacked_as(thing: Any, dtype: np.dtype) -> Value:
    """Nested lists, whose numbers are known to fit a dtype."""
    if mixed.is_mixed(thing := narrow(thing)):
        return mixed.converted(thing, dtype)
    if not is_sequence(thing) or not fixed_items(thing):
        return cast(value_of(thing), dtype)
    return stack([_stacked_as(item, dtype) for item in fixed_items(thing)], RAGGED)


def stored_value(thing: Any, dtype: Any) -> Value:
    """As `value_of`, for an assignment or an item of a list, where NumPy checks its scalars too."""
    if (value := _unsplit(thing, dtype)) is not None:
        return value
    thing = pick(thing)
    if dtype is not None and is_number(thing) and dtype_of(dtype).kind == "i":
        value = thing.read() if isinstance(thing, Variable) else Constant(thing)
        return stored_number(value, dtype_of(dtype))
    return value_of(thing, dtype)


def stored_number(value: Value, dtype: np.dtype) -> Value:
    """Cast by way of a built-in, which fails where a plain cast would wrap or drop a part."""
    if value.type.python and value.dtype.kind == "c" and dtype.kind not in "bc":
        fail(TypeError, "argument must be a real number, not 'complex'")
    if dtype.kind in "iu" and value.dtype.kind != "c" and not np.can_cast(value.dtype, dtype):
        value, limits = to_int(value), np.iinfo(dtype)
        fits = (value >= int(limits.min)) & (value <= min(int(limits.max), dims.INT_MAX))
        require(
            fits, OverflowError, message(f"Python integer {{}} out of bounds for {dtype}", value)
        )
    return cast(value, dtype)


def stacked_rows(rows: Rows, dtype: Any = None) -> Value:
    """The elements of a growing list as one array. `dtype` is the one that it will be cast to."""
    if (stacked := rows.stacked()) is not None:
        return stacked
    if mixed.is_mixed(rows.examples()[0]):
        return _stacked_numbers(rows, dtype)
    require(rows.length > 0, ValueError, "need at least one array to stack")
    item_at = items_alike(rows, dtype)
    first = value_of(item_at(Constant(0)))
    table = Array.holding(views.zeros(first.dtype, [rows.length, *views.shape_of(first)]))

    def copy_row(index: Value) -> Value:
        row = value_of(item_at(index))
        require_same_shape(row, first, RAGGED)
        table.view(table.window.at(0, index)).write(row)
        return TRUE

    graph_loop(rows.length, TRUE, copy_row)
    return table.read()


def items_alike(rows: Rows, wanted: Any = None) -> Callable[[Value], Any]:
    """Reads the items of a list, in their common dtype if the data decides their own."""
    if not mixed.has_mixed_numbers(rows.examples()[0]):
        if isinstance(rows.element, forms.Either):
            unsupported("Making an array of a list whose items differ in type", cls=NeedsConstants)
        return rows.get
    dtype = mixed.dtype_of_rows(rows) if wanted is None else wanted

    def converted(item: Any) -> Array:
        return Array.holding((_stacked_as if wanted is None else value_of)(item, dtype))

    def item_at(index: Value) -> Array:
        if isinstance(item := narrow(call(converted, rows.get(index))), Choice):
            unsupported("Making an array of a list whose items differ in rank", cls=NeedsConstants)
        return item

    return item_at


def _stacked_numbers(rows: Rows, wanted: Any) -> Value:
    dtype = mixed.dtype_of_rows(rows) if wanted is None else dtype_of(wanted)
    if isinstance(rows.element, LiftedNumber) and rows.columns[1].dtype == dtype:
        return views.read(rows.columns[1], Window.whole([rows.length]))
    table = Array.holding(views.zeros(dtype, [rows.length]))

    def copy_number(index: Value) -> Value:
        number = rows.get(index)
        number = number if wanted is not None else wrap(mixed.converted(number, dtype))
        call(operator.setitem, table, wrap(index), number)
        return TRUE

    graph_loop(rows.length, TRUE, copy_number)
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
    thing = thing if isinstance(thing, Value) else pick(thing)
    return thing if isinstance(thing, Array) else Array.holding(value_of(thing))


def inexact(value: Value) -> Value:
    return value if value.dtype.kind in "fc" else cast(value, float)


def sloped_as(exact: Value, model: Value) -> Value:
    """The first value, with the derivatives of the second, which equals it up to rounding."""
    return stop_gradient(exact) - where(isfinite(model), stop_gradient(model) - model, 0)


def weak_type(thing: Any) -> Any:
    """What decides promotion: int, float or complex for a built-in, and else None."""
    cls = class_of(thing) if is_number(thing) else None
    return cls if cls in PYTHON_DTYPES and cls is not bool else None


def common_dtype(*things: Any) -> np.dtype:
    kinds = (weak_type(t)() if weak_type(t) else value_of(t).dtype for t in things)
    return np.result_type(*kinds)


def promoted(*things: Any) -> list[Value]:
    strong = [thing if weak_type(thing) else value_of(thing) for thing in things]
    dtype = common_dtype(*strong)
    return [value_of(thing, dtype) for thing in strong]


def dtype_from(function: Callable[..., Any], *values: Value, **options: Any) -> np.dtype:
    """The dtype that NumPy's function gives, or its type error: it is run on one element."""
    samples = (np.ones(1, value.dtype) for value in values)
    options = {name: to_plain(option, force=True) for name, option in options.items()}
    return dtype_of(run_at_trace_time(function, *samples, **options).dtype)


def _sizes_shown(sizes: Sequence[Value]) -> tuple[Any, ...]:
    return tuple(map(wrap, sizes))


def joint_sizes(
    shapes: Sequence[Sequence[Value]], error: type[Exception] = ValueError
) -> list[Value]:
    """The shape that these broadcast to, with a check that they do."""
    template = "operands could not be broadcast together with shapes" + " {}" * len(shapes)
    problem, sizes = message(template, *map(_sizes_shown, shapes)), []
    for axis in range(-max(map(len, shapes)), 0):
        joint: Value = Constant(1)
        for size in (shape[axis] for shape in shapes if len(shape) >= -axis):
            require(equal(joint, size) | equal(joint, 1) | equal(size, 1), error, problem)
            joint = broadcast_size(joint, size)
        sizes.append(joint)
    return sizes


def broadcast(values: Sequence[Value]) -> list[Value]:
    """Operands for an element-wise op. Only a size that may turn out to be 1 needs a view."""
    if len({value.shape for value in values if value.shape}) < 2:
        return list(values)
    shape = joint_sizes(list(map(views.shape_of, values)))
    return [_stretched(value, shape) for value in values]


def broadcast_fully(values: Sequence[Value], error: type[Exception] = ValueError) -> list[Value]:
    shape = joint_sizes(list(map(views.shape_of, values)), error)
    return [views.broadcast_to(_stretched(value, shape), shape) for value in values]


def stretching(sizes: Sequence[Value], shape: Sequence[Value]) -> Window:
    """The window that gives the symbolic sizes those of `shape`, stepping by 0 where they are 1."""
    sizes, steps = list(sizes), []
    for axis, wanted in enumerate(shape[len(shape) - len(sizes) :]):
        is_plain = sizes[axis].type.content in (1, wanted.type.content)
        steps.append(Constant(1) if is_plain else cast(not_equal(sizes[axis], 1), int, python=True))
        sizes[axis] = sizes[axis] if is_plain else wanted
    return replace(Window.whole(sizes), steps=tuple(steps))


def _stretched(value: Value, shape: Sequence[Value]) -> Value:
    return views.read(value, stretching(views.shape_of(value), shape)) if value.shape else value


def require_broadcasts(sizes: Sequence[Value], shape: Sequence[Value]) -> None:
    template = "could not broadcast input array from shape {} into shape {}"
    problem = message(template, _sizes_shown(sizes), _sizes_shown(shape))
    padded = [Constant(1)] * (len(sizes) - len(shape)) + list(shape)
    for size, wanted in zip(sizes[::-1], padded[::-1]):
        require(equal(size, wanted) | equal(size, 1), ValueError, problem)


def fitted(value: Value, shape: Sequence[Value]) -> Value:
    """A value that broadcasts to a shape, as assignment requires."""
    require_broadcasts(views.shape_of(value), shape)
    while value.rank > len(shape):
        value = views.read(value, views.whole(value).at(0, 0))
    return _stretched(value, shape)


def filled(value: Value, shape: Sequence[Value]) -> Value:
    return views.broadcast_to(fitted(value, shape), shape)


def result(value: Value, order: str | None = "C") -> Any:
    """A new array, or at rank 0 a NumPy scalar."""
    return Array.holding(value, order) if value.shape else wrap(cast(value, value.dtype))


def deliver(value: Value, out: Any, order: str | None = "C") -> Any:
    """A new array or scalar, or else `out` with the value in it."""
    if out is None:
        return result(value, order)
    if not isinstance(out, Array) or out.dtype != value.dtype:
        raise NotImplementedError("each function has its own rules for casting to `out`")
    require_same_shape(value, out.read(), "output array has the wrong shape")
    out.write(value)
    return out


def axis_of(axis: Any, rank: int) -> int:
    return run_at_trace_time(
        normalize_axis_index, concrete_index(axis, "to serve as an axis"), rank
    )


def axes_of(axes: Any, rank: int, may_repeat: bool = False) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(rank))
    numbers = [concrete_index(axis, "to serve as an axis") for axis in listed(axes)]
    return run_at_trace_time(normalize_axis_tuple, numbers, rank, None, may_repeat)


def line_of(thing: Any, axis: Any) -> tuple[Value, int]:
    """The elements and the axis to work along, for a function that flattens if it has none."""
    value = value_of(thing)
    value = flattened(value) if axis is None or not value.shape else value
    return value, 0 if axis is None else axis_of(axis, value.rank)


def listed(thing: Any) -> tuple[Any, ...]:
    """The items of an argument that may be a sequence or a single number."""
    is_many = is_sequence(thing) or (isinstance(pick(thing), Array) and pick(thing).ndim > 0)
    return fixed_items(thing) if is_many else (thing,)


def sizes_of(shape: Any) -> list[Value]:
    if any(class_of(size) is bool for size in listed(shape)):
        raise NotImplementedError
    return list(map(index_value, listed(shape)))


def checked_sizes(shape: Any) -> list[Value]:
    sizes = sizes_of(shape)
    for size in sizes:
        require(size >= 0, ValueError, "negative dimensions are not allowed")
    return sizes
