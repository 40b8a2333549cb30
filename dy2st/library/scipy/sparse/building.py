"""Making sparse matrices from arrays and diagonals, and changing their format."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from dy2st.library.registry import register
from dy2st.library.scipy.primitives import accept, expect, with_slopes
from dy2st.library.scipy.sparse.assembled import assembled, is_exact
from dy2st.library.scipy.sparse.storage import (
    CLASSES,
    FAR,
    FORMS,
    converted,
    entries,
    expect_inside,
    format_of,
    from_entries,
    in_format,
    is_sparse,
    method,
    storage_of,
    with_data,
)
from dy2st.library.scipy.support import covers, is_integer, is_sequence

TRACED = True

register(sparse.issparse)(is_sparse)


def _shape(given: Any) -> tuple[int, int]:
    accept(is_sequence(given) and len(given) == 2)
    accept(is_integer(given[0]), is_integer(given[1]))
    expect(given[0] >= 0 and given[1] >= 0, ValueError, "'shape' elements cannot be negative")
    return int(given[0]), int(given[1])


def _array(given: Any, rank: int, kinds: str, dtype: Any = None, copy: Any = False) -> Any:
    array = np.asarray(given, dtype)
    accept(array.ndim == rank, array.dtype.kind in kinds, array.dtype != np.float16)
    return array.copy() if copy else array


def _positions(cls: type, first: Any, second: Any, copy: Any) -> list[Any]:
    """The very arrays, where SciPy has no need to cast them."""
    pair = [_array(first, 1, "iu", copy=copy), _array(second, 1, "iu", copy=copy)]
    kept = (np.int32, np.int64) if issubclass(cls, sparse.sparray) else (np.int32,)
    is_kept = pair[0].dtype == pair[1].dtype and pair[0].dtype in kept
    return pair if is_kept else [array.astype(np.int64) for array in pair]


def _from_coordinates(cls: type, shape: Any, copy: Any, values: Any, places: Any) -> Any:
    accept(is_sequence(places) and len(places) == 2)
    rows, columns = _positions(cls, places[0], places[1], copy)
    shape = _shape((int(rows.max()) + 1, int(columns.max()) + 1) if shape is None else shape)
    expect(len(values) == len(rows), ValueError, "all index and data arrays must have one length")
    if format_of(cls) != "coo":
        return from_entries(cls, shape, FAR, (values, rows, columns), True)
    expect_inside(rows, columns, shape)
    return assembled(cls, shape, ("coo", FAR, values, rows, columns), True)


def _from_compressed(cls: type, shape: Any, copy: Any, data: Any, indices: Any, starts: Any) -> Any:
    accept(format_of(cls) in ("csr", "csc"))
    shape, (indices, starts) = _shape(shape), _positions(cls, indices, starts, copy)
    lines = shape[0] if format_of(cls) == "csr" else shape[1]
    expect(len(starts) == lines + 1, ValueError, "the index pointer has the wrong size")
    expect(len(data) == len(indices), ValueError, "indices and data should have the same size")
    expect(starts[0] == 0, ValueError, "index pointer should start with 0")
    accept(starts[-1] == len(data))
    return assembled(cls, shape, (format_of(cls), FAR, data, indices, starts), True)


def _from_dense(cls: type, dense: Any) -> Any:
    """To keep the zeros would cost all that is gained, so one entry gives them slopes of NaN."""
    rows, columns = np.nonzero((dense != 0) | (np.arange(dense.size) == 0).reshape(dense.shape))
    values = dense[rows, columns]
    values = with_slopes(values, values + np.where(dense == 0, dense * np.nan, 0).sum())
    return from_entries(cls, dense.shape, FAR, (values, rows, columns))


def _from_diagonals(cls: type, data: Any, offsets: Any, shape: Any, format: Any = None) -> Any:
    """Each row of the data is aligned by column."""
    offsets = list(offsets) if is_sequence(offsets) else [offsets]
    accept(len(offsets) > 0, *[is_integer(offset) for offset in offsets])
    expect(len(data) == len(offsets), ValueError, "there must be one offset for each diagonal")
    reach, offsets = max([abs(int(offset)) for offset in offsets]), np.array(offsets, np.int64)
    is_distinct = (offsets[:, None] == offsets).sum() == len(offsets)
    expect(is_distinct, ValueError, "offset array contains duplicates")
    matrix = assembled(cls, _shape(shape), ("dia", reach, data, offsets))
    return matrix if format in (None, "dia") else converted(matrix, in_format(cls, format), True)


def _constructor(cls: type) -> Callable[..., Any]:
    def construct(arg1: Any, shape: Any = None, dtype: Any = None, copy: Any = False) -> Any:
        if is_sparse(arg1):
            accept(shape is None, dtype is None)
            return converted(arg1, cls, copy)
        if not isinstance(arg1, tuple):
            accept(shape is None, format_of(cls) != "dia")
            return _from_dense(cls, _array(arg1, 2, "fci", dtype))
        accept(len(arg1) in (2, 3))
        if is_integer(arg1[0]):
            accept(shape is None, format_of(cls) != "dia")
            values, nowhere = _array(np.zeros(0), 1, "fci", dtype), np.zeros(0, np.int64)
            return from_entries(cls, _shape(arg1), 0, (values, nowhere, nowhere), True)
        if format_of(cls) == "dia":
            accept(len(arg1) == 2)
            return _from_diagonals(
                cls, _array(np.atleast_2d(arg1[0]), 2, "fci", dtype, copy), arg1[1], shape
            )
        make: Any = _from_coordinates if len(arg1) == 2 else _from_compressed
        return make(cls, shape, copy, _array(arg1[0], 1, "fci", dtype, copy), *arg1[1:])

    return construct


def _diagonal_builders(cls: type) -> tuple[Any, Any]:
    def diags(
        diagonals: Any, offsets: Any = 0, shape: Any = None, format: Any = None, dtype: Any = ...
    ) -> Any:
        accept(is_sequence(diagonals))
        diagonals, offsets = (
            (diagonals, offsets) if is_sequence(offsets) else ([diagonals], [offsets])
        )
        diagonals = [_array(np.atleast_1d(diagonal), 1, "fci") for diagonal in diagonals]
        accept(len(diagonals) == len(offsets) > 0, *[is_integer(offset) for offset in offsets])
        if dtype is None or dtype is ...:  # SciPy warns of a change to its choice for integers
            common = np.result_type(*diagonals)
            accept(dtype is None or common == np.result_type(*[d[:0] * 1.0 for d in diagonals]))
            dtype = common
        size = len(diagonals[0]) + abs(int(offsets[0]))
        height, width = _shape((size, size) if shape is None else shape)
        data = _array(np.zeros((len(diagonals), width), dtype), 2, "fci")
        for row, diagonal, offset in zip(data, diagonals, offsets):
            start, length = max(int(offset), 0), min(height + offset, width - offset, height, width)
            expect(length >= 0, ValueError, "an offset is out of bounds")
            row[start : start + length] = diagonal[:length]
        return _from_diagonals(cls, data, offsets, (height, width), format)

    def eye(m: Any, n: Any = None, k: Any = 0, dtype: Any = float, format: Any = None) -> Any:
        shape = _shape((m, m if n is None else n))
        accept(is_integer(k))
        expect(-shape[0] <= k <= shape[1], ValueError, "an offset is out of bounds")
        return _from_diagonals(
            cls, _array(np.ones((1, shape[1]), dtype), 2, "fci"), k, shape, format
        )

    return diags, eye


for _class in CLASSES:
    covers(_class)(_constructor(_class))
_diags, _eye = _diagonal_builders(sparse.dia_matrix)
for _original, _stand_in in zip(
    (sparse.diags, sparse.eye, sparse.diags_array, sparse.eye_array),
    (_diags, _eye, *_diagonal_builders(sparse.dia_array)),
):
    covers(_original)(_stand_in)


@covers(sparse.identity)
def identity(n: Any, dtype: Any = float, format: Any = None) -> Any:
    return _eye(n, n, 0, dtype, format)


@covers(sparse.spdiags)
def spdiags(data: Any, diags: Any, m: Any = None, n: Any = None, format: Any = None) -> Any:
    data = _array(np.atleast_2d(data), 2, "fci")
    shape = (data.shape[1],) * 2 if m is None and n is None else m if n is None else (m, n)
    return _from_diagonals(sparse.dia_matrix, data, diags, shape, format)


@method("asformat")
def asformat(self: Any, format: Any, copy: Any = False) -> Any:
    storage_of(self)
    cls = in_format(type(self), format)
    return self if cls is type(self) and not copy else converted(self, cls, copy)


def _conversion(format: str) -> Callable[..., Any]:
    def convert(self: Any, copy: Any = None) -> Any:
        """Only the way from compressed lines to coordinates copies by default."""
        storage_of(self)
        is_expanded = format == "coo" and format_of(type(self)) in ("csr", "csc")
        return asformat(self, format, is_expanded if copy is None else copy)

    return convert


for _format in FORMS:
    method(f"to{_format}")(_conversion(_format))


@method("copy")
def copy(self: Any) -> Any:
    return with_data(self, storage_of(self)[2].copy())


@method("transpose")
def transpose(self: Any) -> Any:
    form, reach, data, *positions = storage_of(self)
    cls, shape = (
        in_format(type(self), {"csr": "csc", "csc": "csr"}.get(format_of(type(self)))),
        self.shape[::-1],
    )
    if format_of(cls) == "dia":
        values, rows, columns = entries(self)
        return from_entries(cls, shape, reach, (values, columns, rows))
    if form == "coo":
        return assembled(cls, shape, (form, reach, data, *positions[::-1]), is_exact(self))
    storage = "csc" if form == "csr" else "csr", reach, data, *positions
    return assembled(cls, shape, storage, is_exact(self))
