"""The forms in which the stand-ins hold a matrix, and the ways between them.

A *storage* is `(form, reach, data, *positions)`. The form names the format whose arrays these are,
whatever the matrix's class. No entry is further than `reach` from the diagonal.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from dy2st.library.scipy.primitives import accept, at_trace_time, expect, primitive
from dy2st.library.scipy.sparse.assembled import assembled, is_exact, is_worth_reading, own_storage
from dy2st.library.scipy.support import StandIn, covers
from dy2st.support.trees import mapped

TRACED = True

Storage = tuple[Any, ...]

FORMS = ("csr", "csc", "coo", "dia")
_BY_NAME = {
    (f, kind): getattr(sparse, f"{f}_{kind}") for kind in ("matrix", "array") for f in FORMS
}
CLASSES = {cls: name for name, cls in _BY_NAME.items()}
"""The format and the kind of each."""
FAR = 1 << 40
"""The reach of a matrix of which nothing is known."""


def method(*names: str) -> Callable[[StandIn], StandIn]:
    found = {getattr(cls, name) for cls in CLASSES for name in names if hasattr(cls, name)}
    return covers(*found)


def is_sparse(thing: Any) -> bool:
    return isinstance(thing, (sparse.spmatrix, sparse.sparray))


def format_of(cls: type) -> str:
    return CLASSES[cls][0]


def storage_of(matrix: Any) -> Storage:
    if (storage := own_storage(matrix)) is not None:
        return storage
    accept(type(matrix) in CLASSES, is_worth_reading(matrix))
    form, data = format_of(type(matrix)), matrix.data
    accept(len(matrix.shape) == 2, data.dtype.kind in "fci")
    if form == "dia":
        return form, FAR, data, matrix.offsets
    if form == "coo":
        return form, FAR, data, *matrix.coords
    return form, FAR, data, matrix.indices, matrix.indptr


def dtype_of(matrix: Any) -> Any:
    return matrix.dtype if type(matrix) is np.ndarray else storage_of(matrix)[2].dtype


def reach_of(matrix: Any) -> Any:
    return storage_of(matrix)[1]


def entries(matrix: Any) -> tuple[Any, Any, Any]:
    """Values, rows and columns. A place may come more than once."""
    form, _, data, *positions = storage_of(matrix)
    if form == "coo":
        return data, positions[0], positions[1]
    if form == "dia":
        columns = np.broadcast_to(np.arange(data.shape[1]), data.shape)
        rows = columns - positions[0][:, None]
        is_inside = (rows >= 0) & (rows < matrix.shape[0]) & (columns < matrix.shape[1])
        return data[is_inside], rows[is_inside], columns[is_inside]
    indices, starts = positions
    lines = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return (data, lines, indices) if form == "csr" else (data, indices, lines)


def expect_inside(rows: Any, columns: Any, shape: Any) -> None:
    expect(len(rows) == len(columns), ValueError, "all index arrays must have the same length")
    is_inside = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
    expect(is_inside.all(), ValueError, "an index exceeds the matrix's dimensions")


def compressed(values: Any, rows: Any, columns: Any, shape: Any) -> tuple[Any, Any, Any]:
    """In sorted rows, with one entry for each place."""
    expect_inside(rows, columns, shape)
    positions = rows.astype(np.int64), columns.astype(np.int64)
    slots, indices, starts = primitive("compress", *positions, int(shape[0]), int(shape[1]))
    data = np.zeros(len(indices), values.dtype)
    np.add.at(data, slots, values)
    return data, indices, starts


def by_rows(matrix: Any) -> tuple[Any, ...]:
    storage = storage_of(matrix)
    return storage[2:] if storage[0] == "csr" else compressed(*entries(matrix), matrix.shape)


def from_entries(cls: type, shape: Any, reach: Any, found: Any, exact: bool = False) -> Any:
    values, rows, columns = found
    storage: Storage = "coo", reach, values.copy(), rows.copy(), columns.copy()
    if format_of(cls) == "csc":
        storage = "csc", reach, *compressed(values, columns, rows, shape[::-1])
    elif format_of(cls) != "coo":
        storage = "csr", reach, *compressed(values, rows, columns, shape)
    return assembled(cls, shape, storage, exact)


def with_data(matrix: Any, data: Any) -> Any:
    form, reach, _, *positions = storage_of(matrix)
    storage = form, reach, data, *[array.copy() for array in positions]
    return assembled(type(matrix), matrix.shape, storage, is_exact(matrix))


def _class_made_by(function: Any, args: Any) -> type:
    return type(function(*mapped(lambda it: it(np.eye(4)) if it in CLASSES else it, args)))


def _class_of(thing: Any) -> Any:
    accept(thing is None or isinstance(thing, str) or type(thing) in CLASSES)
    return type(thing) if is_sparse(thing) else thing


def result_class(function: Any, *args: Any) -> type:
    """SciPy's choice, as it shows on small matrices of the same classes."""
    cls = at_trace_time(_class_made_by, function, mapped(_class_of, args))
    accept(cls in CLASSES)
    return cls


def in_format(cls: type, format: Any) -> type:
    accept(format is None or format in FORMS)
    return cls if format is None else _BY_NAME[format, CLASSES[cls][1]]


def converted(matrix: Any, cls: type, copy: Any) -> Any:
    """It shares memory with the original where SciPy's would."""
    (form, reach, *arrays), old, new = storage_of(matrix), format_of(type(matrix)), format_of(cls)
    if old == new:
        storage = form, reach, *[array.copy() if copy else array for array in arrays]
        return assembled(cls, matrix.shape, storage, is_exact(matrix))
    accept(new != "dia", copy or old == "dia" or new != "coo")
    exact = is_exact(matrix) and old != "dia" and "coo" in (old, new)
    return from_entries(cls, matrix.shape, reach, entries(matrix), exact)
