"""Structured arrays, as one array for each field. Each stand-in takes its original."""

from __future__ import annotations

from typing import Any

import numpy as np

from dy2st.library.dtypes.parts import (
    as_dtype,
    as_records,
    by_numpy,
    column,
    columns,
    refuse,
    rows,
)

TRACED = True


def _is_records(value: Any) -> bool:
    return isinstance(value, (np.ndarray, np.void)) and value.dtype.names is not None


def _field_named(records: Any, key: Any) -> str | None:
    if isinstance(key, str):
        return key
    is_position = isinstance(records, np.void) and isinstance(key, (int, np.integer))
    return records.dtype.names[key] if is_position else None


def _has_ellipsis(key: tuple[Any, ...]) -> bool:
    return any([part is ... for part in key])  # noqa: C419


def _for_field(key: tuple[Any, ...], extra_axes: int) -> tuple[Any, ...]:
    """An index that gives a view even of one element, and leaves a field's own axes whole."""
    return key + ((slice(None),) * extra_axes if _has_ellipsis(key) else (...,))


def measured(function: Any, records: Any) -> Any:
    if function is len and isinstance(records, np.void):
        return len(records.dtype.names or ())
    return function(rows(records))


def item(function: Any, records: Any, key: Any) -> Any:
    name = _field_named(records, key)
    if name is not None:
        field = column(records, name)
        return field[()] if isinstance(records, np.void) else field
    key = key if isinstance(key, tuple) else (key,)
    places = rows(records)[_for_field(key, 0)]
    fields = [
        None if field is None else field[_for_field(key, field.ndim - records.ndim)]
        for field in columns(records)
    ]
    is_one = places.ndim == 0 and not _has_ellipsis(key)
    return as_records(places, records.dtype, tuple(fields), is_one)


def assigned(function: Any, records: Any, key: Any, value: Any) -> None:
    name, names = _field_named(records, key), records.dtype.names
    if name is not None:
        column(records, name)[...] = value
        return
    if _is_records(value):
        if len(value.dtype.names) != len(names):
            raise TypeError("Cannot cast array data between dtypes with different fields")
        values = [column(value, name).copy() for name in value.dtype.names]
    elif isinstance(value, tuple):
        if len(value) != len(names):
            counts = f"length {len(value)} to structure with {len(names)} fields"
            raise ValueError(f"could not assign tuple of {counts}.")
        values = list(value)
    else:
        values = [_plain(value, records)] * len(names)
    key = key if isinstance(key, tuple) else (key,)
    for name, part in zip(names, values):
        field = column(records, name)
        field[_for_field(key, field.ndim - records.ndim) if field.ndim > records.ndim else key] = (
            part
        )


def _plain(value: Any, records: Any) -> Any:
    """A list would have its tuples for records, and an array would meet a field's own axes."""
    if isinstance(value, list) or np.ndim(value):
        refuse("Assigning a list or a plain array", records)
    return value


def copied(function: Any, records: Any) -> Any:
    fields = [None if field is None else field.copy() for field in columns(records)]
    is_one = isinstance(records, np.void) and function is not np.copy
    return as_records(rows(records).copy(), records.dtype, tuple(fields), is_one)


def filled(function: Any, shape: Any, dtype: Any, value: Any) -> Any:
    dtype, places = as_dtype(dtype), np.zeros(shape, bool)
    fields = [np.zeros(places.shape + dtype[k].shape, dtype[k].base) for k in dtype.names]
    records = as_records(places, dtype, tuple(fields))
    if not (type(value) is int and function is not np.full and value == 0):
        records[...] = _plain(value, records)
    return records


def listed(items: Any, dtype: Any) -> Any:
    """`np.array` of a list of tuples or records."""
    records = np.zeros(len(items), dtype)
    for position, row in enumerate(items):
        records[position] = row
    return records


def joined(function: Any, arrays: Any) -> Any:
    dtype = arrays[0].dtype
    if not all([array.dtype == dtype for array in arrays]):  # noqa: C419
        return by_numpy(function, arrays)
    fields = [np.concatenate([column(array, name) for array in arrays]) for name in dtype.names]
    return as_records(np.concatenate([rows(array) for array in arrays]), dtype, tuple(fields))


def in_order(function: Any, records: Any, **options: Any) -> Any:
    if records.ndim != 1:
        return by_numpy(function, records, **options)
    ordered = records[np.argsort(records, **options)]
    if function is np.sort:
        return ordered
    records[...] = ordered
    return None
