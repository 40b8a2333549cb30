"""`scipy.integrate`: the sampled rules, `quad`, and `solve_ivp` with an explicit method."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import integrate

import dy2st
from dy2st.library.registry import register
from dy2st.library.scipy import ode  # noqa: F401 - it registers `solve_ivp`
from dy2st.library.scipy.followed import by_source
from dy2st.library.scipy.quadrature import epsilon, estimator, integral
from dy2st.library.scipy.sources import follow

TRACED = True

Function = Callable[..., Any]

by_source("scipy.integrate", "trapezoid cumulative_trapezoid simpson cumulative_simpson romb")

_TROUBLES = (
    "The maximum number of subdivisions has been achieved.",
    "Roundoff error prevents the requested tolerance from being achieved.",
    "Extremely bad integrand behavior occurs at some points of the interval.",
    "The algorithm does not converge, for roundoff error in the extrapolation.",
    "The integral is probably divergent, or slowly convergent.",
)


@register(integrate.quad)
def quad(
    func: Function,
    a: float,
    b: float,
    args: Any = (),
    full_output: Any = False,
    epsabs: float = 1.49e-8,
    epsrel: float = 1.49e-8,
    limit: int = 50,
    *rest: Any,
    **options: Any,
) -> Any:
    if full_output or rest or options:
        kind = complex if options.get("complex_func") else float
        given = func, a, b, args, full_output, epsabs, epsrel, limit, *rest
        returns = object if full_output else (kind, kind)
        return dy2st.host_call(integrate.quad, *given, returns=returns, **options)
    extra = args if isinstance(args, tuple) else (args,)
    if a == b:
        return 0.0, 0.0
    low, high, limit = float(min(a, b)), float(max(a, b)), operator.index(limit)
    if epsabs <= 0 and epsrel < 50 * epsilon():
        raise ValueError("If 'epsabs'<=0, 'epsrel' must be greater than 50*(machine epsilon).")
    if limit < 1:
        raise ValueError("Invalid 'limit' argument. There must be at least one subinterval")
    estimate = estimator(lambda x: float(func(x, *extra)), low, high)
    ends = np.array([0.0, 1.0] if low == -np.inf or high == np.inf else [low, high])
    value, error, trouble = integral(estimate, ends[0], ends[1], epsabs, epsrel, limit)
    if trouble:
        warnings.warn(_TROUBLES[trouble - 1], integrate.IntegrationWarning, stacklevel=2)
    return float(-value if b < a else value), float(error)


@register(integrate.fixed_quad)
def fixed_quad(*args: Any, **kwargs: Any) -> Any:
    return follow(integrate.fixed_quad, *args, **kwargs)
