"""Takes times and records apart, and puts them together. `holding` has the tracer's twins."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np


def ticks(times: Any) -> Any:
    """A view of how many of its units each time is."""
    return times.view(np.int64)


def as_times(counts: Any, dtype: np.dtype) -> Any:
    return counts.view(dtype)


def columns(records: Any) -> tuple[Any, ...]:
    """A view of each field, which is an array even for a single record."""
    return tuple(np.asarray(records)[name] for name in records.dtype.names)


def column(records: Any, name: str) -> Any:
    return np.asarray(records)[name]


def rows(records: Any) -> Any:
    """An array of their shape. What is done to it says where the records of a result lie."""
    return np.asarray(records)


def as_records(rows: Any, dtype: np.dtype, fields: tuple[Any, ...], is_one: bool = False) -> Any:
    records = rows if rows.dtype == dtype else np.zeros(rows.shape, dtype)
    for name, field in zip(dtype.names or (), fields):
        if field is not None and not np.may_share_memory(records[name], field):
            records[name] = field
    return records[()] if is_one else records


def by_numpy(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Leave a call that writes nothing, and gives no view, to NumPy."""
    return function(*args, **kwargs)


def refuse(what: str, value: Any) -> NoReturn:
    raise NotImplementedError(what)


def as_dtype(spec: Any) -> np.dtype:
    return np.dtype(spec)


def loop_dtypes(ufunc: np.ufunc, left: np.dtype, right: np.dtype) -> tuple[np.dtype, ...]:
    return ufunc.resolve_dtypes((left, right, None))


def tick_ratio(source: np.dtype, target: np.dtype) -> tuple[int, int] | None:
    """What to multiply and divide by, if times convert so simply. Months and years do not."""
    (unit, _), (other, _) = np.datetime_data(source), np.datetime_data(target)
    if source.kind == target.kind and (source == target or unit == "generic"):
        return 1, 1
    if source.kind != target.kind or {unit, other} & {"Y", "M", "generic"}:
        return None
    steps = [np.ones((), dtype.str.replace("M8", "m8")) for dtype in (source, target)]
    common = np.result_type(*steps)
    many, few = (int(step.astype(common).astype(np.int64)) for step in steps)
    return (many, few) if 1 in (many, few) else None
