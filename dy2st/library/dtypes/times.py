"""Dates and durations, as arithmetic on their ticks. Each stand-in takes its original."""

from __future__ import annotations

from typing import Any

import numpy as np

from dy2st.library.dtypes.parts import (
    as_dtype,
    as_times,
    by_numpy,
    loop_dtypes,
    refuse,
    tick_ratio,
    ticks,
)

TRACED = True


def _nat() -> Any:
    return np.int64(-(2**63))


def _is_numpy(value: Any) -> bool:
    return isinstance(value, (np.ndarray, np.generic))


def is_time(value: Any) -> bool:
    return _is_numpy(value) and value.dtype.kind in "mM"


def _is_whole(value: Any) -> bool:
    return type(value) is int or (_is_numpy(value) and value.dtype.kind in "iu")


def _choose(test: Any, yes: Any, no: Any) -> Any:
    """As from a ufunc: a scalar, if there are no axes."""
    return np.where(test, yes, no)[()] if np.ndim(test) == 0 else np.where(test, yes, no)


def ticks_as(value: Any, dtype: np.dtype) -> Any:
    """The ticks that anything has once it is converted to a dtype. They may be a view."""
    if _is_whole(value):
        return np.int64(value) if type(value) is int else value.astype(np.int64)
    ratio = tick_ratio(value.dtype, dtype) if is_time(value) else None
    if ratio is None:
        converted = by_numpy(np.array, value, dtype)
        return ticks(converted) if converted.ndim else ticks(converted)[()]
    counts = ticks(value)
    if ratio == (1, 1):
        return counts
    scaled = np.multiply(counts, ratio[0]) if ratio[1] == 1 else np.floor_divide(counts, ratio[1])
    return _choose(counts == _nat(), _nat(), scaled)


def _like(original: Any, counts: Any) -> Any:
    """A copy that is an array or a scalar as the original is."""
    return np.array(counts) if isinstance(original, np.ndarray) else np.asarray(counts)[()]


def measured(function: Any, times: Any, /, *args: Any, **kwargs: Any) -> Any:
    return function(ticks(times), *args, **kwargs)


def moved(function: Any, times: Any, /, *args: Any, **kwargs: Any) -> Any:
    return as_times(function(ticks(times), *args, **kwargs), times.dtype)


def assigned(function: Any, times: Any, key: Any, value: Any) -> None:
    if is_time(times):
        ticks(times)[key] = ticks_as(value, times.dtype)
    else:
        times[key] = by_numpy(np.array, value, times.dtype)


def converted(function: Any, value: Any, dtype: Any, **options: Any) -> Any:
    """`astype`."""
    dtype = as_dtype(dtype)
    if options and not (len(options) == 1 and options.get("copy") is True):
        refuse("An option of `astype`", value)
    if dtype.kind in "iuf":
        return ticks(value).astype(dtype)
    if dtype.kind not in "mM" or np.datetime_data(dtype)[0] == "generic":
        return by_numpy(function, value, dtype)
    return as_times(_like(value, ticks_as(value, dtype)), dtype)


def viewed(function: Any, value: Any, dtype: Any) -> Any:
    dtype, counts = as_dtype(dtype), ticks(value) if is_time(value) else value
    if dtype.kind not in "mM":
        return counts[...] if dtype == np.int64 and counts.ndim else counts.view(dtype)
    return as_times(counts if counts.dtype == np.int64 else counts.view(np.int64), dtype)


def scalar(cls: Any, value: Any, *unit: Any) -> Any:
    if unit and type(value) is int:
        return as_times(np.int64(value), cls(0, *unit).dtype)
    return by_numpy(cls, value, *unit)


def filled(function: Any, shape: Any, dtype: Any, value: Any) -> Any:
    dtype = value.dtype if dtype is None else as_dtype(dtype)
    return as_times(np.full(shape, ticks_as(value, dtype), np.int64), dtype)


def is_nat(function: Any, times: Any) -> Any:
    return ticks(times) == _nat()


def unary(ufunc: Any, times: Any) -> Any:
    """To negate NaT wraps round to NaT."""
    if times.dtype.kind != "m":
        return by_numpy(ufunc, times)
    return as_times(ufunc(ticks(times)), times.dtype)


def _dtype_of(operand: Any) -> Any:
    if type(operand) is int:
        return np.dtype(np.int64)
    return operand.dtype if is_time(operand) or _is_whole(operand) else None


def binary(ufunc: Any, left: Any, right: Any) -> Any:
    given = _dtype_of(left), _dtype_of(right)
    if given[0] is None or given[1] is None:
        return by_numpy(ufunc, left, right)
    first, second, result = loop_dtypes(ufunc, *given)
    if ufunc is np.divide and result.kind != "f":
        return by_numpy(ufunc, left, right)
    a, b = ticks_as(left, first), ticks_as(right, second)
    if ufunc is np.multiply:
        is_unknown = np.broadcast_arrays(a, b)[first.kind != "m"] == _nat()
    else:
        is_unknown = (a == _nat()) | (b == _nat())
    if ufunc is np.divide:
        return _choose(is_unknown, np.nan, np.divide(a, b))
    if result.kind == "b":
        return ufunc(a, b) | is_unknown if ufunc is np.not_equal else ufunc(a, b) & ~is_unknown
    return as_times(_choose(is_unknown, _nat(), ufunc(a, b)), result)


def differences(function: Any, times: Any, *args: Any, **kwargs: Any) -> Any:
    if args or kwargs or times.ndim == 0:
        return by_numpy(function, times, *args, **kwargs)
    return times[..., 1:] - times[..., :-1]


def greatest(function: Any, times: Any, axis: Any = None, **options: Any) -> Any:
    if options:
        return by_numpy(function, times, axis, **options)
    least = np.min(ticks(times), axis)
    return as_times(_choose(least == _nat(), least, np.max(ticks(times), axis)), times.dtype)


def least(function: Any, times: Any, axis: Any = None, **options: Any) -> Any:
    if options:
        return by_numpy(function, times, axis, **options)
    return as_times(np.min(ticks(times), axis), times.dtype)


def _common(items: Any) -> Any:
    dtype = items[0].dtype
    for item in items[1:]:
        dtype = np.promote_types(dtype, item.dtype)
    return dtype


def chosen(function: Any, test: Any, *options: Any) -> Any:
    if len(options) != 2 or is_time(test) or not (is_time(options[0]) and is_time(options[1])):
        return by_numpy(function, test, *options)
    dtype = _common(options)
    return as_times(np.where(test, *[ticks_as(option, dtype) for option in options]), dtype)


def position(function: Any, times: Any, sought: Any, side: Any = "left") -> Any:
    """`searchsorted`. NaT sorts last, where one less than its ticks wraps round to."""
    if not (is_time(times) and is_time(sought)):
        return by_numpy(function, times, sought, side)
    dtype = _common((times, sought))
    keys = [np.subtract(ticks_as(value, dtype), 1) for value in (times, sought)]
    return np.searchsorted(keys[0], keys[1], side)
