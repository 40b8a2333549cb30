"""`scipy.linalg`: norms, eigenvalues, singular values and least squares."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError
from scipy import linalg

from dy2st.library.scipy.linalg.equations import (
    IS_BATCHED,
    as_columns,
    assumed,
    expect_square,
    operands,
    substituted,
    triangular_root,
)
from dy2st.library.scipy.primitives import (
    accept,
    expect,
    original_result,
    primitive,
    second_opinion,
    with_slopes,
)
from dy2st.library.scipy.support import covers

TRACED = True


@covers(linalg.det)
def det(a: Any, check_finite: Any = True) -> Any:
    a = _double_matrix(a, check_finite)
    expect_square(a)
    return np.linalg.det(a)


@covers(linalg.norm)
def norm(
    a: Any, ord: Any = None, axis: Any = None, keepdims: Any = False, check_finite: Any = True
) -> Any:
    accept(np.asarray(a).dtype.kind in "fc")
    (a,) = operands(check_finite, a)
    found = np.linalg.norm(a, ord, axis, keepdims)
    if axis is not None or keepdims or not a.size:
        return found
    if a.ndim == 1 and ord in (None, 2):  # BLAS scales the squares, and gives a built-in float
        limits = np.finfo(a.dtype)
        if not limits.tiny**0.4 < found < limits.max**0.4 and 0 < np.abs(a).max() < np.inf:
            found = np.abs(a).max() * np.linalg.norm(a / np.abs(a).max())
        return float(found)
    accept(a.ndim != 2 or ord not in (1, np.inf))  # the class of the result depends on the layout
    return found


@covers(linalg.eigvalsh)
def eigvalsh(a: Any, b: Any = None, lower: Any = True, check_finite: Any = True) -> Any:
    return eigh(a, b, lower, True, check_finite)


@covers(linalg.eigh)
def eigh(
    a: Any, b: Any = None, lower: Any = True, eigvals_only: Any = False, check_finite: Any = True
) -> Any:
    a, *weights = operands(check_finite, a) if b is None else operands(check_finite, a, b)
    expect_square(a)
    accept(a.dtype.kind == "f" or (eigvals_only and b is None))
    is_definite = True
    if weights:
        expect_square(weights[0])
        expect(len(a) == len(weights[0]), ValueError, "wrong b dimensions")
        root, is_definite = triangular_root(weights[0] if lower else weights[0].T, True)
        a = substituted(root, substituted(root, assumed(a, "sym", lower), True).T, True)
    if eigvals_only:
        values, ok = primitive("eigh", a, vectors=False, upper=not lower)
        expect(is_definite, LinAlgError, "b is not positive definite")
        return second_opinion(values, not (ok and np.isfinite(a).all()))
    values, vectors, _ = primitive("eigh", a, vectors=True, upper=not lower)
    return _with_scipys_signs(values, substituted(root, vectors, True, 1) if weights else vectors)


def _with_scipys_signs(values: Any, vectors: Any) -> tuple[Any, Any]:
    """The sign of a vector is up to the algorithm and its rounding, so only SciPy's own will do.

    Ours are then computed only for their slopes, which are NaN unless the two orders agree.
    """
    exact = original_result((values, np.asfortranarray(vectors)))
    agrees = np.abs(exact[0] - values) <= np.abs(values).sum() * np.finfo(values.dtype).eps ** 0.5
    marks = np.where(agrees, 1, np.nan).astype(values.real.dtype)
    turned = vectors * (_signs(vectors, exact[1]) * marks)
    return with_slopes(exact[0], values * marks), with_slopes(exact[1], turned)


def _signs(vectors: Any, others: Any) -> Any:
    """What turns each column to point the way of the other's."""
    return np.where((vectors.conj() * others).real.sum(axis=0) < 0, -1, 1).astype(np.int8)


@covers(linalg.eigvals)
def eigvals(a: Any, check_finite: Any = True) -> Any:
    return eig(a, False, check_finite)


@covers(linalg.eig)
def eig(a: Any, right: Any = True, check_finite: Any = True) -> Any:
    a = _double_matrix(a, check_finite)
    expect_square(a)
    values, ok = primitive("eig", a, vectors=False)
    accept(ok)
    if not right:
        return values
    is_real = a.dtype.kind == "f" and not values.imag.any()
    values, vectors, _ = primitive("eig", a, vectors=True)
    if is_real:
        return _with_scipys_signs(values, vectors.real)
    return _with_scipys_signs(values, vectors)


def _double_matrix(a: Any, check_finite: Any) -> Any:
    """NumPy calls the same routines as SciPy, but always in double precision."""
    (a,) = operands(check_finite, a)
    accept(a.ndim == 2, a.dtype.char in "dD")
    return a


@covers(linalg.svdvals)
def svdvals(a: Any, check_finite: Any = True) -> Any:
    return svd(a, True, False, check_finite)


@covers(linalg.svd)
def svd(a: Any, full_matrices: Any = True, compute_uv: Any = True, check_finite: Any = True) -> Any:
    a = _double_matrix(a, check_finite)
    expect(not np.isnan(a).any(), ValueError, "A has a NaN entry")
    if not compute_uv:
        return np.linalg.svdvals(a)
    accept(a.dtype.kind == "f")
    u, s, vh, _ = primitive("svd", a, mode="full" if full_matrices else "reduced")
    exact = original_result((np.asfortranarray(u), s, np.asfortranarray(vh)))
    models = u * _signs(u, exact[0]), s, vh * _signs(vh.T, exact[2].T)[:, None]
    return tuple([with_slopes(*pair) for pair in zip(exact, models)])


@covers(linalg.qr)
def qr(a: Any, mode: Any = "full", check_finite: Any = True) -> Any:
    accept(mode in ("full", "economic", "r"))
    q, r = np.linalg.qr(
        _double_matrix(a, check_finite), "reduced" if mode == "economic" else "complete"
    )
    return (r,) if mode == "r" else (np.asfortranarray(q), r)


@covers(linalg.pinv)
def pinv(a: Any, rtol: Any = None, check_finite: Any = True) -> Any:
    a = _double_matrix(a, check_finite)
    rtol = max(a.shape) * np.finfo(a.dtype).eps if rtol is None else rtol
    expect(not (rtol < 0 or np.isnan(a).any()), ValueError, "rtol is negative, or A has a NaN")
    return np.asfortranarray(np.linalg.pinv(a, rtol))


@covers(linalg.lstsq)
def lstsq(a: Any, b: Any, cond: Any = None, check_finite: Any = True) -> Any:
    a, b = operands(check_finite, _double_matrix(a, False), b)
    accept(a.size > 0, b.size > 0, a.dtype.kind == "f")
    as_columns(b, len(a))
    x, residues, rank, values = np.linalg.lstsq(a, b, np.finfo(float).eps if cond is None else cond)
    if not IS_BATCHED:
        return x, residues[0] if b.ndim == 1 and len(residues) else residues, int(rank), values
    if len(a) > len(x):
        residues = residues if len(residues) else np.full(b.size // len(b), np.nan)
        residues = residues.reshape(b.shape[1:])
    return x, residues, np.int64(rank), values
