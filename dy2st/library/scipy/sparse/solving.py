"""`scipy.sparse.linalg`: the direct solvers, and conjugate gradients."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from dy2st.library.scipy.primitives import accept, expect, is_surely, primitive, with_slopes
from dy2st.library.scipy.sparse.assembled import assembled, is_exact, is_worth_reading, own_storage
from dy2st.library.scipy.sparse.storage import (
    by_rows,
    dtype_of,
    entries,
    format_of,
    is_sparse,
    reach_of,
    storage_of,
)
from dy2st.library.scipy.support import covers

TRACED = True

MAX_REACH = 32
"""Up to here, it is quicker to solve a matrix as a band than to find its structure."""


def _expect_usable(matrix: Any, formats: tuple[str, ...], complaint: str) -> None:
    """SciPy sorts a matrix in place, which the program could see unless it is sorted already."""
    storage_of(matrix)
    if format_of(type(matrix)) not in formats:
        warnings.warn(complaint, sparse.SparseEfficiencyWarning, stacklevel=1)
    elif own_storage(matrix) is None:
        accept(is_surely(matrix.has_canonical_format))
    elif is_exact(matrix):
        _, rows, columns = entries(matrix.T if matrix.format == "csc" else matrix)
        accept((np.diff(rows * np.int64(matrix.shape[0]) + columns) > 0).all())
    expect(matrix.shape[0] == matrix.shape[1], ValueError, "matrix must be square")


def _factored(matrix: Any, dtype: Any) -> tuple[tuple[Any, ...], Any]:
    """What `_solved` needs, and whether the matrix is regular."""
    if reach_of(matrix) <= MAX_REACH:
        (values, rows, columns), reach = entries(matrix), int(reach_of(matrix))
        bands = np.zeros((2 * reach + 1, matrix.shape[0]), dtype)
        np.add.at(bands, (reach + rows - columns, columns), values)
        *factors, is_regular = primitive("band_factors", bands, reach, definite=False)
        return ("band_solve", False, bands, reach, *factors), is_regular & ~np.isnan(bands).any()
    by_columns = storage_of(matrix)[0] == "csc"
    data, indices, starts = storage_of(matrix)[2:] if by_columns else by_rows(matrix)
    accept(len(starts) - 1 == matrix.shape[0])
    arrays = np.asarray(data, dtype), indices, starts
    *factors, is_regular = primitive("sparse_factors", *arrays)
    return ("sparse_solve", by_columns, *arrays, *factors), is_regular


def _solved(factors: tuple[Any, ...], b: Any, size: Any, transposed: bool = False) -> Any:
    op, is_transposed, *operands = factors
    accept(b.ndim in (1, 2))
    expect(len(b) == size, ValueError, "matrix - rhs dimension mismatch")
    columns = np.asarray(b[:, None] if b.ndim == 1 else b, operands[0].dtype)
    x = primitive(op, columns, *operands, transposed=is_transposed != transposed)
    return x.reshape(len(x)) if b.ndim == 1 else np.asfortranarray(x)


@covers(linalg.spsolve)
def spsolve(A: Any, b: Any) -> Any:
    accept(type(b) in (np.ndarray, list, tuple), is_sparse(A) and dtype_of(A).kind in "fc")
    _expect_usable(A, ("csc", "csr"), "spsolve requires A be CSC or CSR matrix format")
    b = np.asarray(b)
    factors, is_regular = _factored(A, np.result_type(dtype_of(A), b))
    x = _solved(factors, b[:, 0] if b.ndim == 2 and b.shape[1] == 1 else b, A.shape[0])
    if not is_regular:
        warnings.warn("Matrix is exactly singular", linalg.MatrixRankWarning, stacklevel=1)
    return x * (1 if is_regular else np.nan)


@covers(linalg.splu)
def splu(A: Any) -> Any:
    accept(is_sparse(A) and dtype_of(A).kind in "fc")
    _expect_usable(A, ("csc",), "splu converted its input to CSC format")
    factors, is_regular = _factored(A.copy(), dtype_of(A))
    expect(is_regular, RuntimeError, "Factor is exactly singular")
    return assembled(linalg.SuperLU, A.shape, factors)


def _prebuilt_factors(superlu: Any) -> tuple[Any, ...]:
    """The matrix itself is needed only for its slopes, so an empty one takes its place."""
    upper, lower = storage_of(superlu.U)[2:], storage_of(superlu.L)[2:]
    empty = upper[0][:0], upper[1][:0], np.zeros_like(upper[2])
    return "sparse_solve", True, *empty, *upper, *lower, superlu.perm_c, superlu.perm_r


@covers(linalg.SuperLU.solve)
def solve(self: Any, rhs: Any, trans: Any = "N") -> Any:
    accept(is_worth_reading(self), type(rhs) is np.ndarray, trans in ("N", "T"))
    factors = own_storage(self) or _prebuilt_factors(self)
    accept(np.can_cast(rhs.dtype, factors[2].dtype))
    return _solved(factors, rhs, len(factors[-1]), trans == "T")


@covers(linalg.factorized)
def factorized(A: Any) -> Any:
    return splu(A).solve


@covers(linalg.cg)
def cg(
    A: Any,
    b: Any,
    x0: Any = None,
    rtol: Any = 1e-5,
    atol: Any = 0.0,
    maxiter: Any = None,
    M: Any = None,
) -> Any:
    matrices, vectors = [A] if M is None else [A, M], [b] if x0 is None else [b, x0]
    accept(all([type(it) is np.ndarray or is_sparse(it) for it in matrices]), atol is not None)
    accept(all([type(it) is np.ndarray and it.ndim == 1 for it in vectors]))
    accept(all([dtype_of(it) == np.float64 for it in matrices + vectors]))
    fits = [it.shape == (len(b), len(b)) for it in matrices] + [len(it) == len(b) for it in vectors]
    expect(all(fits) and atol >= 0, ValueError, "the shapes are incompatible, or atol is negative")
    if not (size := np.linalg.norm(b)):
        return with_slopes(b.copy(), b * np.nan), 0
    limit = 10 * len(b) if maxiter is None else maxiter
    x, residual = (np.zeros(len(b)), b.copy()) if x0 is None else (x0.copy(), b - A @ x0)
    direction, before = np.zeros(len(b)), np.float64(1)
    for _ in range(limit):
        if np.linalg.norm(residual) < max(float(atol), float(rtol * size)):
            return x, 0
        guess = residual if M is None else M @ residual
        weight = residual @ guess
        direction, before = direction * (weight / before) + guess, weight
        image = A @ direction
        step = weight / (direction @ image)
        x += step * direction
        residual -= step * image
    return x, limit
