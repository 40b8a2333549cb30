"""Making sparse matrices: from arrays, from diagonals, and from other matrices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from dy2st.library.registry import register
from dy2st.library.scipy.primitives import accept, expect, with_slopes
from dy2st.library.scipy.sparse.assembled import assembled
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
    result_class,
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
    accept(array.ndim == rank, array.dtype.kind in kinds)
    return array.copy() if copy else array


def _from_coordinates(cls: type, values: Any, positions: Any, shape: Any) -> Any:
    accept(is_sequence(positions) and len(positions) == 2)
    rows, columns = (
        _array(positions[0], 1, "iu", copy=True),
        _array(positions[1], 1, "iu", copy=True),
    )
    shape = _shape((int(rows.max()) + 1, int(columns.max()) + 1) if shape is None else shape)
    expect(len(values) == len(rows), ValueError, "all index and data arrays must have one length")
    rows, columns = rows.astype(np.int64), columns.astype(np.int64)
    if format_of(cls) != "coo":
        return from_entries(cls, shape, FAR, values, rows, columns)
    expect_inside(rows, columns, shape)
    return assembled(cls, shape, ("coo", FAR, values, rows, columns))


def _from_compressed(cls: type, data: Any, indices: Any, starts: Any, shape: Any) -> Any:
    accept(format_of(cls) in ("csr", "csc"))
    shape, positions = (
        _shape(shape),
        [_array(p, 1, "i").astype(np.int64) for p in (indices, starts)],
    )
    lines = shape[0] if format_of(cls) == "csr" else shape[1]
    expect(len(positions[1]) == lines + 1, ValueError, "the index pointer has the wrong size")
    expect(len(data) == len(positions[0]), ValueError, "indices and data should have the same size")
    expect(positions[1][0] == 0, ValueError, "index pointer should start with 0")
    accept(positions[1][-1] == len(data))
    return assembled(cls, shape, (format_of(cls), FAR, data, *positions))


def _from_dense(cls: type, dense: Any) -> Any:
    """To keep the zeros would cost all that is gained, so one entry gives them slopes of NaN."""
    rows, columns = np.nonzero((dense != 0) | (np.arange(dense.size) == 0).reshape(dense.shape))
    values = dense[rows, columns]
    values = with_slopes(values, values + np.where(dense == 0, dense * np.nan, 0).sum())
    return from_entries(cls, dense.shape, FAR, values, rows, columns)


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
            return from_entries(cls, _shape(arg1), 0, values, nowhere, nowhere)
        if format_of(cls) == "dia":
            accept(len(arg1) == 2)
            return _from_diagonals(
                cls, _array(np.atleast_2d(arg1[0]), 2, "fci", dtype, copy), arg1[1], shape
            )
        make: Any = _from_coordinates if len(arg1) == 2 else _from_compressed
        return make(cls, _array(arg1[0], 1, "fci", dtype, copy), *arg1[1:], shape)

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
        is_expanded = format == "coo" and isinstance(self, CLASSES[:2] + CLASSES[4:6])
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
        return from_entries(cls, shape, reach, values, columns, rows)
    if form == "coo":
        return assembled(cls, shape, (form, reach, data, *positions[::-1]))
    return assembled(cls, shape, ("csc" if form == "csr" else "csr", reach, data, *positions))


def _kronecker(a: Any, b: Any) -> tuple[Any, Any, Any]:
    (x, i, j), (y, k, m) = entries(a), entries(b)
    rows = i.astype(np.int64)[:, None] * b.shape[0] + k
    return (
        np.outer(x, y).ravel(),
        rows.ravel(),
        (j.astype(np.int64)[:, None] * b.shape[1] + m).ravel(),
    )


@covers(sparse.kron)
def kron(A: Any, B: Any, format: Any = None) -> Any:
    """With no format, SciPy makes blocks of a matrix that is at least half full."""
    accept(format is not None or 2 * storage_of(B)[2].size < B.shape[0] * B.shape[1])
    found, shape = _kronecker(A, B), (A.shape[0] * B.shape[0], A.shape[1] * B.shape[1])
    return from_entries(result_class(sparse.kron, A, B, format), shape, FAR, *found)


def _joined(cls: type, grid: list[list[Any]]) -> Any:
    """Each row and each column of the grid has a matrix, and None stands for zeros."""
    blocks = [
        (i, j, it) for i, row in enumerate(grid) for j, it in enumerate(row) if it is not None
    ]
    heights, widths = (
        {i: it.shape[0] for i, _, it in blocks},
        {j: it.shape[1] for _, j, it in blocks},
    )
    accept(len(heights) == len(grid), *[len(row) == len(widths) for row in grid])
    parts = []
    for i, j, block in blocks:
        expect(block.shape == (heights[i], widths[j]), ValueError, "incompatible dimensions")
        values, rows, columns = entries(block)
        top, left = sum([heights[k] for k in range(i)]), sum([widths[k] for k in range(j)])
        parts.append((values, rows.astype(np.int64) + top, columns.astype(np.int64) + left))
    shape = sum(heights.values()), sum(widths.values())
    return from_entries(cls, shape, FAR, *[np.concatenate(arrays) for arrays in zip(*parts)])


def _grid_builder(function: Any) -> Callable[..., Any]:
    def build(blocks: Any, format: Any = None) -> Any:
        accept(
            isinstance(blocks, (list, tuple)), *[isinstance(row, (list, tuple)) for row in blocks]
        )
        return _joined(result_class(function, blocks, format), blocks)

    return build


def _stacker(function: Any) -> Callable[..., Any]:
    def stack(blocks: Any, format: Any = None) -> Any:
        accept(isinstance(blocks, (list, tuple)) and all([is_sparse(block) for block in blocks]))
        cls = result_class(function, blocks, format)
        return _joined(cls, [blocks] if function is sparse.hstack else [[it] for it in blocks])

    return stack


for _original in (sparse.bmat, sparse.block_array):
    covers(_original)(_grid_builder(_original))
for _original in (sparse.hstack, sparse.vstack):
    covers(_original)(_stacker(_original))
