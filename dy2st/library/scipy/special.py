"""The functions of `scipy.special` that are not ufuncs."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special

import dy2st
from dy2st.library.registry import call_original, register
from dy2st.library.scipy import slopes  # noqa: F401 - the derivatives of the ufuncs
from dy2st.library.scipy.followed import by_source, internal

TRACED = True

by_source(
    "scipy.special",
    """
    comb factorial ivp jvp kvp lambertw multigammaln perm polygamma softplus spherical_in
    spherical_jn spherical_kn spherical_yn yvp zeta
    """,
)


@internal("scipy.special._basic", "_factorialx_array_approx")
def _factorials(n: Any, k: int, extend: str) -> Any:
    if k != 1 or extend != "zero":
        return call_original(special._basic._factorialx_array_approx, n, k, extend)
    return np.where(n < 0, 0, special.gamma(n + 1)).astype(float)


def _shift(peak: Any) -> Any:
    """What to take from the exponents. It cancels, and so has no slope."""
    return dy2st.stop_gradient(np.where(np.isfinite(peak), peak, 0))


@register(special.logsumexp)
def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    kinds = [
        it if isinstance(it, float | int) else np.asarray(it) for it in (a, b) if it is not None
    ]
    dtype = np.result_type(*kinds, 1.0)
    if dtype.kind != "f":
        return call_original(special.logsumexp, a, axis, b, keepdims, return_sign)
    a = np.atleast_1d(np.asarray(a, dtype))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if b is None:
            out = _log_of_sum(a, axis)
            sign = np.where(out == -np.inf, 0, np.where(np.isnan(out), out, 1))
        else:
            out, sign = _log_of_weighted_sum(a, np.asarray(b, dtype), axis)
            out = out if return_sign else np.where(sign < 0, np.nan, out)
    if not keepdims:
        out, sign = np.squeeze(out, axis)[()], np.squeeze(sign, axis)[()]
    return (out, sign) if return_sign else out


def _log_of_sum(a: Any, axis: Any) -> Any:
    """The largest term is left out of the sum, so that the others keep their digits."""
    peak = np.max(a, axis, keepdims=True, initial=-np.inf)
    shift, is_peak = _shift(peak), (a == peak).astype(a.dtype)
    others = np.sum(np.exp(a - shift) - is_peak, axis, keepdims=True)
    return np.log1p(others + (np.sum(is_peak, axis, keepdims=True) - 1)) + shift


def _log_of_weighted_sum(a: Any, b: Any, axis: Any) -> tuple[Any, Any]:
    shift = _shift(np.max(np.where(b == 0, -np.inf, a), axis, keepdims=True, initial=-np.inf))
    powers = np.exp(a - shift)
    total = np.sum(np.where((b == 0) & ~np.isfinite(powers), 0, b * powers), axis, keepdims=True)
    out = np.log(np.abs(total)) + shift
    if not np.isfinite(out).all():  # there, a weight of zero hides no infinity
        plain = np.sum(b * np.exp(a), axis, keepdims=True)
        total = np.where(np.isfinite(out), total, plain)
        out = np.where(np.isfinite(out), out, np.log(np.abs(plain)))
    return out, np.sign(total)


@register(special.softmax)
def softmax(x: Any, axis: Any = None) -> Any:
    x = np.asarray(x)
    powers = np.exp(x - dy2st.stop_gradient(np.max(x, axis, keepdims=True)))
    return powers / np.sum(powers, axis, keepdims=True)


@register(special.log_softmax)
def log_softmax(x: Any, axis: Any = None) -> Any:
    x = np.asarray(x)
    shifted = x - _shift(np.max(x, axis, keepdims=True))
    with np.errstate(divide="ignore"):
        total = np.log(np.sum(np.exp(shifted), axis, keepdims=True))
    return shifted - total
