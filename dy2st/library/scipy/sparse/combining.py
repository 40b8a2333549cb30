"""Sparse matrices that are made of others."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from dy2st.library.scipy.primitives import accept, expect
from dy2st.library.scipy.sparse.building import identity
from dy2st.library.scipy.sparse.storage import (
    FAR,
    dtype_of,
    entries,
    from_entries,
    in_format,
    is_sparse,
    reach_of,
    result_class,
    storage_of,
)
from dy2st.library.scipy.support import covers, is_integer

TRACED = True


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
    return from_entries(result_class(sparse.kron, A, B, format), shape, FAR, found)


@covers(sparse.kronsum)
def kronsum(A: Any, B: Any, format: Any = None) -> Any:
    cls, (m, n) = result_class(sparse.kronsum, A, B, format), (A.shape[0], B.shape[0])
    expect(A.shape == (m, m) and B.shape == (n, n), ValueError, "A and B must be square")
    parts = zip(_kronecker(identity(n, dtype_of(A)), A), _kronecker(B, identity(m, dtype_of(B))))
    return from_entries(cls, (m * n, m * n), FAR, [np.concatenate(pair) for pair in parts])


def _triangle(side: int) -> Callable[..., Any]:
    def triangle(A: Any, k: Any = 0, format: Any = None) -> Any:
        accept(is_integer(k))
        values, rows, columns = entries(A)
        kept, cls = side * (columns - rows - k) >= 0, in_format(type(A), format or "coo")
        return from_entries(cls, A.shape, reach_of(A), (values[kept], rows[kept], columns[kept]))

    return triangle


covers(sparse.tril)(_triangle(-1))
covers(sparse.triu)(_triangle(1))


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
    return from_entries(cls, shape, FAR, [np.concatenate(arrays) for arrays in zip(*parts)])


@covers(sparse.block_diag)
def block_diag(mats: Any, format: Any = None) -> Any:
    accept(isinstance(mats, (list, tuple)) and all([is_sparse(block) for block in mats]))
    grid = [[None] * k + [block] + [None] * (len(mats) - k - 1) for k, block in enumerate(mats)]
    return _joined(result_class(sparse.block_diag, mats, format), grid)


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
