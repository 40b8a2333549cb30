"""The wrappers in `scipy.linalg.lapack` and `blas`, for real numbers.

A routine that fails leaves its work half done, so that case is left to it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from dy2st.library.registry import register
from dy2st.library.scipy.linalg import equations, spectra
from dy2st.library.scipy.linalg.equations import (
    as_columns,
    band_solution,
    beside_the_rest,
    packed_factors,
    shaped_as,
    substituted,
    triangular_root,
)
from dy2st.library.scipy.primitives import (
    accept,
    at_trace_time,
    constant,
    second_opinion,
    with_slopes,
)
from dy2st.library.scipy.support import StandIn, covers

TRACED = True


def _in_both_precisions(library: Any, name: str) -> Callable[[StandIn], StandIn]:
    return covers(getattr(library, f"s{name}"), getattr(library, f"d{name}"))


def _finder(original: Any) -> Callable[..., Any]:
    def find(names: Any, arrays: Any = (), dtype: Any = None, ilp64: Any = False) -> Any:
        samples = [np.array([0], array.dtype) for array in arrays]
        return at_trace_time(original, names, samples, dtype, ilp64)

    return find


for _original in (lapack.get_lapack_funcs, blas.get_blas_funcs):
    register(_original)(_finder(_original))


def _flag(option: Any, options: int = 2) -> int:
    accept(isinstance(option, int))
    accept(0 <= constant(option) < options)
    return constant(option)


def _square(a: Any) -> Any:
    accept(np.ndim(a) == 2 and len(a) == len(a.T) > 0)
    return a


@_in_both_precisions(lapack, "potrf")
def potrf(a: Any, lower: Any = 0, clean: Any = 1) -> Any:
    root, is_definite = triangular_root(_square(a), _flag(lower))
    root = root if _flag(clean) else beside_the_rest(root, a, lower)
    return second_opinion((root, 0), not (is_definite and np.isfinite(root).all()))


@_in_both_precisions(lapack, "potrs")
def potrs(c: Any, b: Any, lower: Any = 0) -> Any:
    return equations.cho_solve((_square(c), _flag(lower)), _beside(c, b), False), 0


def _beside(a: Any, b: Any) -> Any:
    accept(np.ndim(b) in (1, 2) and len(b) == len(a) and np.size(b) > 0)
    return b


@_in_both_precisions(lapack, "posv")
def posv(a: Any, b: Any, lower: Any = 0) -> Any:
    root, is_definite = triangular_root(_square(a), _flag(lower))
    x, _ = potrs(root, b, lower)
    is_fine = is_definite and np.isfinite(x).all()
    return second_opinion((beside_the_rest(root, a, lower), x, 0), not is_fine)


@_in_both_precisions(lapack, "potri")
def potri(c: Any, lower: Any = 0) -> Any:
    inverse, _ = potrs(_square(c), np.eye(len(c), dtype=c.dtype), lower)
    is_doubtful = not (np.diagonal(c).all() and np.isfinite(c).all())
    return second_opinion((beside_the_rest(inverse, c, lower), 0), is_doubtful)


@_in_both_precisions(lapack, "trtrs")
def trtrs(a: Any, b: Any, lower: Any = 0, trans: Any = 0, unitdiag: Any = 0) -> Any:
    columns = as_columns(_beside(_square(a), b), len(a))
    x = substituted(a, columns, _flag(lower), _flag(trans, 3), bool(_flag(unitdiag)))
    return second_opinion((shaped_as(b, x), 0), not np.diagonal(a).all())


@_in_both_precisions(lapack, "trtri")
def trtri(c: Any, lower: Any = 0) -> Any:
    inverse = substituted(_square(c), np.eye(len(c), dtype=c.dtype), _flag(lower))
    is_doubtful = not (np.diagonal(c).all() and np.isfinite(c).all())
    return second_opinion((beside_the_rest(inverse, c, lower), 0), is_doubtful)


@_in_both_precisions(lapack, "getrf")
def getrf(a: Any) -> Any:
    packed, pivots, _ = packed_factors(_square(a))
    return second_opinion((packed, pivots, 0), not np.diagonal(packed).all())


@_in_both_precisions(lapack, "getrs")
def getrs(lu: Any, piv: Any, b: Any, trans: Any = 0) -> Any:
    return equations.lu_solve((_square(lu), piv), _beside(lu, b), _flag(trans, 3), False), 0


@_in_both_precisions(lapack, "gesv")
def gesv(a: Any, b: Any) -> Any:
    packed, pivots, _ = packed_factors(_square(a))
    x, _ = getrs(packed, pivots, b)
    return second_opinion((packed, pivots, x, 0), not np.diagonal(packed).all())


@_in_both_precisions(lapack, "gtsv")
def gtsv(dl: Any, d: Any, du: Any, b: Any) -> Any:
    accept(np.ndim(dl) == np.ndim(d) == np.ndim(du) == 1)
    accept(len(dl) == len(du) == len(d) - 1 > 0)
    bands = np.zeros((3, len(d)), d.dtype)
    bands[0, 1:], bands[1], bands[2, :-1] = du, d, dl
    x, is_regular, factors = band_solution(bands, 1, _beside(d, b))
    second = np.concatenate([factors[2:, 0], dl[-1:]])  # LAPACK does not touch the last
    found = second, factors[:, 2].copy(), factors[1:, 1].copy()
    return second_opinion((*[_unsloped(part, bands) for part in found], x, 0), not is_regular)


def _unsloped(factor: Any, bands: Any) -> Any:
    """The factors of a band have no rule, so a loss that uses them has a slope of NaN."""
    return with_slopes(factor, np.full_like(factor, bands.sum() * np.nan))


def _oriented(a: Any, trans: Any) -> Any:
    accept(np.ndim(a) == 2 and np.size(a) > 0)
    return a.T if _flag(trans, 3) else a


def _combined(alpha: Any, product: Any, beta: Any, addend: Any) -> Any:
    """BLAS does not read what it would multiply by zero."""
    accept(isinstance(alpha, (int, float)), isinstance(beta, (int, float)))
    total = product * product.dtype.type(alpha)
    if addend is not None:
        accept(np.shape(addend) == product.shape)
        total = total + addend * product.dtype.type(beta)
    return second_opinion(np.asfortranarray(total), not np.isfinite(total).all())


@_in_both_precisions(blas, "gemm")
def gemm(
    alpha: Any, a: Any, b: Any, beta: Any = 0.0, c: Any = None, trans_a: Any = 0, trans_b: Any = 0
) -> Any:
    a, b = _oriented(a, trans_a), _oriented(b, trans_b)
    return _combined(alpha, a @ _beside(a.T, b), beta, c)


@_in_both_precisions(blas, "gemv")
def gemv(alpha: Any, a: Any, x: Any, beta: Any = 0.0, y: Any = None, *, trans: Any = 0) -> Any:
    a = _oriented(a, trans)
    accept(np.ndim(x) == 1)
    return _combined(alpha, a @ _beside(a.T, x), beta, y)


@_in_both_precisions(blas, "syrk")
def syrk(alpha: Any, a: Any, *, trans: Any = 0, lower: Any = 0) -> Any:
    a = _oriented(a, trans)
    return _combined(alpha, np.tril(a @ a.T) if _flag(lower) else np.triu(a @ a.T), 0.0, None)


@_in_both_precisions(blas, "ger")
def ger(alpha: Any, x: Any, y: Any, *, a: Any = None) -> Any:
    accept(np.ndim(x) == np.ndim(y) == 1)
    return _combined(alpha, np.outer(x, y), 1.0, a)


@_in_both_precisions(blas, "trsm")
def trsm(
    alpha: Any, a: Any, b: Any, side: Any = 0, lower: Any = 0, trans_a: Any = 0, diag: Any = 0
) -> Any:
    columns = _beside(_square(a), _oriented(b, _flag(side)))
    trans = int(bool(_flag(trans_a, 3)) != bool(side))
    x = substituted(a, columns, _flag(lower), trans, bool(_flag(diag)))
    return _combined(alpha, x.T if side else x, 0.0, None)


@_in_both_precisions(blas, "trsv")
def trsv(a: Any, x: Any, *, lower: Any = 0, trans: Any = 0, diag: Any = 0) -> Any:
    accept(np.ndim(x) == 1)
    columns = _beside(_square(a), x)[:, None]
    return shaped_as(x, substituted(a, columns, _flag(lower), _flag(trans, 3), bool(_flag(diag))))


@_in_both_precisions(blas, "dot")
def dot(x: Any, y: Any) -> float:
    accept(np.ndim(x) == np.ndim(y) == 1)
    return float(x @ _beside(x, y))


@_in_both_precisions(blas, "asum")
def asum(x: Any) -> float:
    accept(np.ndim(x) == 1 and len(x) > 0)
    return float(np.abs(x).sum())


@_in_both_precisions(blas, "nrm2")
def nrm2(x: Any) -> float:
    accept(np.ndim(x) == 1 and len(x) > 0)
    return spectra.norm(x, check_finite=False)
