"""Sums, extrema, running totals, and the `reduce` and `accumulate` of ufuncs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import flattened, indexed, length, size_product
from dy2st.graph.ops.control import as_test, repeat, select
from dy2st.graph.ops.elementwise import cast, equal, isnan, maximum, not_equal
from dy2st.graph.ops.elementwise import where as choose
from dy2st.graph.ops.reductions import anywhere, arg_reduce, cumsum, reduce
from dy2st.library.numpy.operands import (
    as_array,
    axes_of,
    axis_of,
    deliver,
    dtype_from,
    filled,
    flag,
    is_sequence,
    line_of,
    result,
    value_of,
)
from dy2st.library.numpy.registry import backed, stands_for
from dy2st.library.numpy.shapes import diagonal
from dy2st.library.numpy.ufuncs import binary_emitter, mask_of
from dy2st.trace.control.branches import require
from dy2st.trace.libraries import NO_VALUE
from dy2st.trace.values.facts import known
from dy2st.trace.values.kinds import implements, wrap
from dy2st.trace.values.memory_order import order_for

_KINDS = {np.add: "add", np.multiply: "multiply", np.maximum: "maximum", np.minimum: "minimum"}
_KINDS |= {np.logical_or: "add", np.logical_and: "multiply"}
_COUNT_IS_INT = type(np.count_nonzero([1])) is int


def reduced_axes(value: Value, axis: Any) -> tuple[int, ...]:
    if not value.shape and axis is not None and not is_sequence(axis):
        return axes_of(axis, 1)[:0]  # NumPy lets a scalar have an axis 0
    return tuple(sorted(axes_of(axis, value.rank)))


def count_along(value: Value, axes: tuple[int, ...]) -> Value:
    return size_product([length(value, axis) for axis in axes])


def kept(reduced: Value, axes: tuple[int, ...], source: Value) -> Value:
    shape = [1 if axis in axes else size for axis, size in enumerate(views.shape_of(source))]
    return views.spread(reduced, axes, shape)


def reduce_in_order(value: Value, kind: str, axes: tuple[int, ...], order: str | None) -> Value:
    """NumPy takes the terms as they lie in memory, which decides how a total is rounded."""
    if order != "F" or kind not in ("add", "multiply") or value.dtype.kind not in "fc":
        return reduce(value, kind=kind, axes=axes)
    mirrored = tuple(value.rank - 1 - axis for axis in reversed(axes))
    total = reduce(views.transpose(value, range(value.rank)[::-1]), kind=kind, axes=mirrored)
    return views.transpose(total, range(total.rank)[::-1])


def _folded(emit: Callable[[Value, Value], Value], value: Value, axis: int, start: Value) -> Value:
    def step(index: Value, total: Value) -> list[Value]:
        return [emit(total, indexed(value, axis, index))]

    return repeat(length(value, axis), [start], step)[0]


@stands_for(np.ufunc.reduce)
def reduce_with(
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = NO_VALUE,
    where: Any = True,
) -> Any:
    if initial is None and ufunc.identity is not None:
        raise NotImplementedError  # it rules the identity out
    value, initial = value_of(array), None if initial is NO_VALUE else initial
    axes = reduced_axes(value, axis)
    value = cast(value, dtype_from(ufunc.reduce, value, dtype=dtype))
    emit = binary_emitter(ufunc, value.dtype)
    shape = [size for k, size in enumerate(views.shape_of(value)) if k not in axes]
    start = None if initial is None else filled(value_of(initial, value.dtype), shape)
    if start is None and ufunc.identity is None:
        problem = f"zero-size array to reduction operation {ufunc.__name__} which has no identity"
        require(count_along(value, axes) > 0, ValueError, problem)
    if where is not True:
        if ufunc not in _KINDS or (initial is None and ufunc.identity is None):
            raise NotImplementedError
        neutral = value_of(initial if ufunc.identity is None else ufunc.identity, value.dtype)
        value = choose(filled(mask_of(where), views.shape_of(value)), value, neutral)
    if ufunc not in _KINDS:
        total = _reduced_by_loop(ufunc, value, axes, start)
    elif start is None:
        total = reduce_in_order(value, _KINDS[ufunc], axes, order_for(array))
    else:
        (total,) = select(
            known(count_along(value, axes) > 0),
            lambda: [emit(start, reduce_in_order(value, _KINDS[ufunc], axes, order_for(array)))],
            lambda: [start],
            [start.type],
        )
    return deliver(kept(total, axes, value) if flag(keepdims) else total, out, order_for(array))


def _reduced_by_loop(
    ufunc: np.ufunc, value: Value, axes: tuple[int, ...], start: Value | None
) -> Value:
    if len(axes) == value.rank > 1 and ufunc.identity is not None:  # so the order is free
        value, axes = flattened(value), (0,)
    if len(axes) != 1:
        raise NotImplementedError
    (axis,), emit = axes, binary_emitter(ufunc, value.dtype)
    if start is None and ufunc.identity is not None:
        identity = cast(Constant(np.array(ufunc.identity)), value.dtype)
        start = views.broadcast_to(identity, views.whole(value).at(axis, 0).shape)
    if start is None:
        rest = views.whole(value).along(axis, 1, maximum(length(value, axis) - 1, 0))
        start, value = indexed(value, axis, 0), views.read(value, rest)
    return _folded(emit, value, axis, start)


def _with_dtype(ufunc: np.ufunc) -> Callable[..., Any]:
    def reduction(a: Any, axis: Any = None, *args: Any, **options: Any) -> Any:
        return reduce_with(ufunc, a, axis, *args, **options)

    return reduction


def _without_dtype(ufunc: np.ufunc, dtype: Any = None) -> Callable[..., Any]:
    def reduction(a: Any, axis: Any = None, *args: Any, **options: Any) -> Any:
        return reduce_with(ufunc, a, axis, dtype, *args, **options)

    return reduction


sum_ = stands_for(np.sum, np.ndarray.sum)(_with_dtype(np.add))
prod = stands_for(np.prod, np.ndarray.prod)(_with_dtype(np.multiply))
max_ = stands_for(np.max, np.amax, np.ndarray.max)(_without_dtype(np.maximum))
min_ = stands_for(np.min, np.amin, np.ndarray.min)(_without_dtype(np.minimum))
any_ = stands_for(np.any, np.ndarray.any)(_without_dtype(np.logical_or, bool))
all_ = stands_for(np.all, np.ndarray.all)(_without_dtype(np.logical_and, bool))


@stands_for(np.ptp)
def _ptp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return max_(a, axis, keepdims=keepdims) - min_(a, axis, keepdims=keepdims)


def _minmax(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return min_(a, axis, keepdims=keepdims), max_(a, axis, keepdims=keepdims)


if minmax := getattr(np, "minmax", None):  # from NumPy 2.6
    implements(minmax)(backed(_minmax, minmax))


@stands_for(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    count = sum_(as_array(value_of(a, bool)), axis, keepdims=keepdims)
    is_int = _COUNT_IS_INT and axis is None and not flag(keepdims)
    return wrap(cast(value_of(count), int, python=True)) if is_int else count


def _position_of(
    kind: str, a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False
) -> Any:
    line, along = line_of(a, axis)
    require(length(line, along) > 0, ValueError, f"attempt to get {kind} of an empty sequence")
    found, value = arg_reduce(line, kind=kind, axis=along), value_of(a)
    return deliver(kept(found, reduced_axes(value, axis), value) if flag(keepdims) else found, out)


stands_for(np.argmax, np.ndarray.argmax)(partial(_position_of, "argmax"))
stands_for(np.argmin, np.ndarray.argmin)(partial(_position_of, "argmin"))


@stands_for(np.ufunc.accumulate)
def accumulate(
    ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    if not (value := value_of(array)).shape:
        raise NotImplementedError
    axis, value = (
        axis_of(axis, value.rank),
        cast(value, dtype_from(ufunc.accumulate, value, dtype=dtype)),
    )
    emit, order = binary_emitter(ufunc, value.dtype), "C" if order_for(array) == "C" else None
    if ufunc is np.add:
        return deliver(cumsum(value, axis=axis), out, order)

    def step(index: Value, totals: Value) -> list[Value]:
        total = emit(indexed(totals, axis, index), indexed(value, axis, index + 1))
        return [views.write(totals, views.whole(totals).at(axis, index + 1), total)]

    return deliver(repeat(maximum(length(value, axis) - 1, 0), [value], step)[0], out, order)


def _running(ufunc: np.ufunc, a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    line, axis = line_of(a, axis)
    return accumulate(ufunc, a if line.rank > 1 else line, axis, dtype, out)


stands_for(np.cumsum, np.ndarray.cumsum)(partial(_running, np.add))
stands_for(np.cumprod, np.ndarray.cumprod)(partial(_running, np.multiply))


def without_nan(a: Any, replacement: float) -> Any:
    value = value_of(a)
    if value.dtype.kind in "fc":
        value = choose(isnan(value), replacement, value)
    return result(value, order_for(a))


def _skipping_nan(
    function: Callable[..., Any], neutral: float, a: Any, *args: Any, **options: Any
) -> Any:
    return function(without_nan(a, neutral), *args, **options)


stands_for(np.nansum)(partial(_skipping_nan, sum_, 0))
stands_for(np.nanprod)(partial(_skipping_nan, prod, 1))
stands_for(np.nancumsum)(partial(_skipping_nan, partial(_running, np.add), 0))


def _extremum_of_numbers(
    extremum: Callable[..., Any], neutral: float, a: Any, axis: Any = None, *, keepdims: Any = False
) -> Any:
    found = value_of(extremum(without_nan(a, neutral), axis, keepdims=keepdims))
    if found.dtype.kind in "fc":
        numbers, all_nan = found, partial(all_, axis=axis, keepdims=keepdims)
        # Not `isnan` again, whose mask would then be stored for this rare case.
        (found,) = select(
            as_test(anywhere(equal(found, neutral))),
            lambda: [
                choose(
                    value_of(all_nan(as_array(not_equal(value_of(a), value_of(a))))),
                    np.nan,
                    numbers,
                )
            ],
            lambda: [numbers],
            [found.type],
        )
    return result(found, order_for(a))


stands_for(np.nanmax)(partial(_extremum_of_numbers, max_, -np.inf))
stands_for(np.nanmin)(partial(_extremum_of_numbers, min_, np.inf))


@stands_for(np.trace, np.ndarray.trace)
def _trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None) -> Any:
    return sum_(diagonal(a, offset, axis1, axis2), -1, dtype)
