"""`scipy.stats`: the multivariate densities, and statistics of samples."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

import dy2st
from dy2st.library.registry import call_original, register
from dy2st.library.scipy import distributions  # noqa: F401 - it registers the univariate ones
from dy2st.library.scipy.deferred import deferred
from dy2st.library.scipy.followed import by_source, following, internal
from dy2st.library.scipy.primitives import accept
from dy2st.library.scipy.sources import follow, try_to_follow
from dy2st.library.scipy.support import covers, if_finite
from dy2st.program.reads import ask

TRACED = True

_Normal, _FrozenNormal = type(stats.multivariate_normal), type(stats.multivariate_normal())

by_source("scipy.stats", "rankdata")
by_source(
    "scipy.stats._multivariate",
    "multivariate_normal_frozen.pdf dirichlet_gen.logpdf dirichlet_gen.pdf",
)


def _cover_density(density: Any) -> None:
    @covers(density)
    def stand_in(
        self: Any, x: Any, mean: Any = None, cov: Any = 1, allow_singular: Any = False
    ) -> Any:
        found = try_to_follow(density, self, x, mean, cov, allow_singular)
        accept(found is not NotImplemented)
        return if_finite(found, np.subtract(x, 0 if mean is None else np.sum(mean)))


_cover_density(_Normal.logpdf)
_cover_density(_Normal.pdf)


@internal("scipy.stats._multivariate", "_PSD.__init__")
def _factorise(psd: Any, matrix: Any, allow_singular: bool = True) -> None:
    """By Cholesky's method, since eigenvectors have no slopes where two variances are equal."""
    if allow_singular:
        return ask(type(psd).__init__, psd, matrix)
    spectrum = np.linalg.eigvalsh(dy2st.stop_gradient(np.asarray_chkfinite(matrix)))
    least = 1e6 * np.finfo(float).eps * np.abs(spectrum).max()
    if spectrum[0] < -least:
        raise ValueError("The input matrix must be symmetric positive semidefinite.")
    if spectrum[0] <= least:
        raise np.linalg.LinAlgError("The input matrix must be symmetric positive definite.")
    root = np.linalg.cholesky(matrix)
    psd._M, psd.U, psd.rank = matrix, np.linalg.inv(root).T, len(matrix)
    psd.log_pdet = 2 * np.log(np.diag(root)).sum()


@register(_Normal.__call__)
def _freeze(normal: Any, mean: Any = None, cov: Any = 1, *args: Any, **options: Any) -> Any:
    if args or options or mean is None or isinstance(cov, stats.Covariance):
        return ask(_Normal.__call__, normal, mean, cov, *args, **options)
    centre, spread = np.atleast_1d(np.asarray(mean, float)), np.array(cov, float)
    normal.logpdf(centre, centre, spread)  # for its errors
    known = {"mean": centre, "dim": len(centre), "_spread": spread}
    return deferred(_FrozenNormal, known, _FrozenNormal, centre, spread)


_by_its_factors = following(_FrozenNormal.logpdf)


def _is_deferred(frozen: Any) -> bool:
    return hasattr(frozen, "_spread")


@register(_FrozenNormal.logpdf)
def _frozen_logpdf(frozen: Any, x: Any) -> Any:
    if follow(_is_deferred, frozen):
        return stats.multivariate_normal.logpdf(x, frozen.mean, frozen._spread)
    return _by_its_factors(frozen, x)


@register(stats.zscore)
def zscore(a: Any, axis: Any = 0, ddof: int = 0, nan_policy: str = "propagate") -> Any:
    sample = np.asarray(a)
    if nan_policy != "propagate" or sample.dtype.kind not in "iuf" or not sample.ndim:
        return call_original(stats.zscore, a, axis, ddof, nan_policy)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = sample.mean(axis, keepdims=True)
        deviation = sample.std(axis, ddof=ddof, keepdims=True)
        is_flat = deviation <= np.abs(mean * np.finfo(mean.dtype).eps)
        return (sample - mean) / np.where(is_flat | np.isinf(deviation), np.nan, deviation)


def _without_policy(original: Any) -> Callable[..., Any]:
    """SciPy wraps these in a handler of axes, masks and NaNs, which by default adds nothing."""
    inner = inspect.unwrap(original)

    def statistic(sample: Any, *args: Any, **options: Any) -> Any:
        values = np.asarray(sample)
        is_plain = (
            options.get("nan_policy", "propagate") == "propagate" and "keepdims" not in options
        )
        if is_plain and len(args) < 2 and values.dtype.kind == "f" and values.ndim:
            found = try_to_follow(inner, values, *args, **options)
            if found is not NotImplemented:
                return found
        return call_original(original, sample, *args, **options)

    return statistic


STATISTICS = "entropy gmean hmean kurtosis median_abs_deviation skew"
for _name in STATISTICS.split():
    register(getattr(stats, _name))(_without_policy(getattr(stats, _name)))
