"""`scipy.linalg`: linear equations, and the factors that solve them."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy
from numpy.linalg import LinAlgError
from scipy import linalg

from dy2st.library.scipy.primitives import accept, constant, expect, primitive, second_opinion
from dy2st.library.scipy.support import covers, is_integer

TRACED = True

IS_BATCHED = np.lib.NumpyVersion(scipy.__version__) >= "1.18.0.dev0"
"""From here on, one matrix gives the types that a stack does."""

_TRANSPOSES = {0: 0, 1: 1, 2: 2, "N": 0, "T": 1, "C": 2}
_GENERAL = (None, "gen", "general")
_HERMITIAN = ("her", "hermitian", "pos", "positive definite")
_SYMMETRIC = ("sym", "symmetric")


def operands(check_finite: Any, *given: Any) -> list[Any]:
    """Arrays of the one dtype that LAPACK would work in."""
    arrays = [np.asarray(array) for array in given]
    for array in arrays:
        is_wide = array.dtype.kind in "iu" and array.itemsize >= 4 and array.size > 0
        accept(is_wide or array.dtype.char in "fdFD")
    if check_finite:
        for array in arrays:
            expect(np.isfinite(array).all(), ValueError, "array must not contain infs or NaNs")
    dtype = np.result_type(np.float32, *arrays)
    return [np.asarray(array, dtype) for array in arrays]


def expect_square(a: Any, error: type[Exception] = ValueError) -> None:
    accept(a.ndim == 2)
    expect(a.shape[0] == a.shape[1], error, "expected square matrix")


def as_columns(b: Any, rows: Any) -> Any:
    accept(b.ndim in (1, 2))
    expect(len(b) == rows, ValueError, "the shapes of the matrix and of b are incompatible")
    return b[:, None] if b.ndim == 1 else b


def shaped_as(b: Any, columns: Any) -> Any:
    return columns[:, 0].copy() if b.ndim == 1 else np.asfortranarray(columns)


def substituted(a: Any, columns: Any, lower: Any, trans: int = 0, unit: bool = False) -> Any:
    if trans == 2:
        return substituted(a, columns.conj(), lower, 1, unit).conj()
    return primitive("substitute", columns, a, lower=bool(lower), unit=unit, transposed=trans == 1)


def _transpose_code(trans: Any) -> int:
    accept(isinstance(trans, (int, str)))
    accept(constant(trans) in _TRANSPOSES)
    return _TRANSPOSES[constant(trans)]


@covers(linalg.solve_triangular)
def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: Any = False,
    unit_diagonal: Any = False,
    check_finite: Any = True,
) -> Any:
    a, b = operands(check_finite, a, b)
    expect_square(a)
    columns = as_columns(b, len(a))
    if not unit_diagonal:
        expect(np.diagonal(a).all() | (b.size == 0), LinAlgError, "singular matrix")
    return shaped_as(b, substituted(a, columns, lower, _transpose_code(trans), bool(unit_diagonal)))


def triangular_root(a: Any, lower: Any) -> tuple[Any, Any]:
    """The Cholesky factor, and whether there is one."""
    root, is_definite = primitive("cholesky", a if lower else a.T)
    return np.asfortranarray(root if lower else root.T), is_definite


def beside_the_rest(root: Any, a: Any, lower: Any) -> Any:
    """LAPACK leaves the other triangle as it was."""
    is_lower = np.tri(len(a), dtype=bool)
    return np.asfortranarray(np.where(is_lower if lower else is_lower.T, root, a))


@covers(linalg.cholesky)
def cholesky(a: Any, lower: Any = False, check_finite: Any = True) -> Any:
    (a,) = operands(check_finite, a)
    expect_square(a)
    root, is_definite = triangular_root(a, lower)
    expect(is_definite, LinAlgError, "the matrix is not positive definite")
    return root


@covers(linalg.cho_factor)
def cho_factor(a: Any, lower: Any = False, check_finite: Any = True) -> Any:
    (a,) = operands(False, a)
    root = cholesky(a, lower, check_finite)
    return (root, np.array(lower)) if IS_BATCHED else (beside_the_rest(root, a, lower), lower)


@covers(linalg.cho_solve)
def cho_solve(c_and_lower: Any, b: Any, check_finite: Any = True) -> Any:
    root, lower = c_and_lower
    root, b = operands(check_finite, root, b)
    expect_square(root)
    halfway = substituted(root, as_columns(b, len(root)), lower, 0 if lower else 2)
    return shaped_as(b, substituted(root, halfway, lower, 2 if lower else 0))


def packed_factors(a: Any) -> tuple[Any, Any, Any]:
    expect_square(a)
    packed, pivots, order = primitive("lu", a.T)
    return packed.T, pivots, order


@covers(linalg.lu_factor)
def lu_factor(a: Any, check_finite: Any = True) -> Any:
    (a,) = operands(check_finite, a)
    accept(a.ndim == 2 and len(a) == len(a.T))
    packed, pivots, _ = packed_factors(a)
    return second_opinion((packed, pivots), not np.diagonal(packed).all())


@covers(linalg.lu)
def lu(a: Any, permute_l: Any = False, check_finite: Any = True) -> Any:
    (a,) = operands(check_finite, a)
    accept(a.ndim == 2 and len(a) == len(a.T) > 1 and a.dtype.kind == "f")
    packed, _, order = packed_factors(a)
    lower, upper = np.tril(packed, -1) + np.eye(len(a), dtype=a.dtype), np.triu(packed).copy()
    if permute_l:
        return lower[np.argsort(order)], upper
    return (np.arange(len(a))[:, None] == order).astype(a.dtype), lower.copy(), upper


@covers(linalg.lu_solve)
def lu_solve(lu_and_piv: Any, b: Any, trans: Any = 0, check_finite: Any = True) -> Any:
    packed, pivots = lu_and_piv
    packed, b = operands(False, packed, operands(check_finite, b)[0])
    accept(is_integer(trans), np.asarray(pivots).dtype.kind == "i", np.ndim(pivots) == 1)
    expect_square(packed)
    expect(len(pivots) == len(packed), ValueError, "there must be one pivot for each row")
    columns, order, trans = as_columns(b, len(packed)), np.arange(len(b)), _transpose_code(trans)
    for row, other in enumerate(np.asarray(pivots)):
        order[row], order[other] = order[other], order[row]
    if not trans:
        return shaped_as(
            b, substituted(packed, substituted(packed, columns[order], True, 0, True), False)
        )
    x = np.empty_like(columns)
    x[order] = substituted(packed, substituted(packed, columns, False, trans), True, trans, True)
    return shaped_as(b, x)


def band_solution(bands: Any, below: Any, b: Any, definite: bool = False) -> tuple[Any, ...]:
    """The solution, whether there is one, and the factors."""
    columns = as_columns(b, bands.shape[1])
    factors, pivots, ok = primitive("band_factors", bands, below, definite=definite)
    x = primitive("band_solve", columns, bands, below, factors, pivots, transposed=False)
    return shaped_as(b, x), ok | (b.size == 0), factors


@covers(linalg.solve_banded)
def solve_banded(l_and_u: Any, ab: Any, b: Any, check_finite: Any = True) -> Any:
    below, above = l_and_u
    bands, right = operands(check_finite, ab, b)
    accept(is_integer(below), is_integer(above), bands.ndim == 2)
    below, above = int(constant(below)), int(constant(above))
    accept(below >= 0, above >= 0, bands.shape[1] != 1 or np.asarray(b).dtype == right.dtype)
    expect(len(bands) == below + above + 1, ValueError, "l + u + 1 does not equal ab.shape[0]")
    x, is_regular, _ = band_solution(bands, below, right)
    expect(is_regular | (len(x) == 1), LinAlgError, "singular matrix")
    return x


@covers(linalg.solveh_banded)
def solveh_banded(ab: Any, b: Any, lower: Any = False, check_finite: Any = True) -> Any:
    half, b = operands(check_finite, ab, b)
    accept(half.ndim == 2 and half.dtype.kind == "f")
    width, size = len(half) - 1, half.shape[1]
    accept(width >= 0, size > 1)
    bands = np.zeros((2 * width + 1, size), half.dtype)
    for k in range(min(width + 1, size)):
        diagonal = half[k, : size - k] if lower else half[width - k, k:]
        bands[width + k, : size - k] = bands[width - k, k:] = diagonal
    x, is_definite, _ = band_solution(bands, width, b, definite=True)
    expect(is_definite, LinAlgError, "the matrix is not positive definite")
    return x


def assumed(a: Any, assume_a: Any, lower: Any) -> Any:
    """The matrix that SciPy takes this one for."""
    accept(assume_a in _GENERAL + _HERMITIAN + _SYMMETRIC)
    if assume_a in _GENERAL:
        return a
    is_lower = np.tri(len(a), dtype=bool)
    accept(a.dtype.kind == "f" or assume_a in _SYMMETRIC)
    return np.where(is_lower if lower else is_lower.T, a, a.T)


def _solution(a: Any, columns: Any, assume_a: Any) -> tuple[Any, Any]:
    """The solution, and whether SciPy might warn of the condition number.

    How much one more right-hand side grows is an estimate of that, unless its pattern is unlucky.
    """
    probe = (np.arange(1, len(a) + 1) ** 2 * 0.6180339887498949 % 1 - 0.45).astype(a.dtype)
    sides = np.concatenate([columns, probe[:, None]], axis=1)
    if assume_a in ("pos", "positive definite"):
        root, ok = triangular_root(a, True)
        x = cho_solve((root, True), sides, False)
    else:
        x, ok = primitive("solve", a, sides)
    expect(ok | (columns.size == 0), LinAlgError, "A singular matrix detected.")
    condition = np.abs(a).sum(axis=0).max(initial=0) * np.abs(x[:, -1]).sum()
    return x[:, :-1], not condition < np.finfo(a.dtype).eps ** -0.8


@covers(linalg.solve)
def solve(
    a: Any,
    b: Any,
    lower: Any = False,
    check_finite: Any = True,
    assume_a: Any = None,
    transposed: Any = False,
) -> Any:
    a, b = operands(check_finite, a, b)
    expect_square(a)
    accept(len(a) != 1 or (b.shape[:1] == (1,) and assume_a in _GENERAL))
    accept(not transposed or a.dtype.kind == "f")
    a = assumed(a, assume_a, lower)
    x, is_doubtful = _solution(a.T if transposed else a, as_columns(b, len(a)), assume_a)
    return second_opinion((x[:, 0] if b.ndim == 1 else x).copy(), is_doubtful)


@covers(linalg.inv)
def inv(a: Any, check_finite: Any = True, assume_a: Any = None, lower: Any = False) -> Any:
    (a,) = operands(check_finite, a)
    expect_square(a)
    accept(assume_a in (None, "gen", "general", "pos", "sym", "her"))
    x, is_doubtful = _solution(assumed(a, assume_a, lower), np.eye(len(a), dtype=a.dtype), assume_a)
    return second_opinion(x.copy(), is_doubtful)
