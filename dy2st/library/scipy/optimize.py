"""The scalar root finders. A root takes its slopes from the equation, not from the iterations."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize

import dy2st
from dy2st.library.registry import register
from dy2st.library.scipy.deferred import deferred
from dy2st.library.scipy.followed import by_source
from dy2st.library.scipy.sources import follow

TRACED = True

Function = Callable[..., Any]

by_source("scipy.optimize", "rosen rosen_der rosen_hess rosen_hess_prod")


@register(optimize.RootResults)
def root_results(root: Any, iterations: int, function_calls: int, flag: int, method: str) -> Any:
    known = {"root": root, "iterations": iterations, "function_calls": function_calls}
    known |= {"converged": flag == 0, "method": method}
    known["flag"] = "converged" if flag == 0 else "convergence error"
    cls = optimize.RootResults
    return deferred(cls, known, cls, root, iterations, function_calls, flag, method)


def _with_slopes(root: Any, has_converged: Any, function: Function, args: Any) -> Any:
    def residual(x: Any) -> Any:
        return np.reshape(function(x, *args), np.shape(x)) * np.where(has_converged, 1, np.nan)

    held = dy2st.stop_gradient(root)
    return dy2st.custom_root(lambda: held, residual=residual)()


def _reported(root: Any, iterations: int, calls: int, has_converged: bool, method: str) -> Any:
    return root, root_results(root, iterations, calls, 0 if has_converged else -2, method)


@register(optimize.newton)
def newton(
    func: Function,
    x0: Any,
    fprime: Any = None,
    args: Any = (),
    tol: float = 1.48e-8,
    maxiter: int = 50,
    fprime2: Any = None,
    x1: Any = None,
    rtol: float = 0.0,
    full_output: bool = False,
    disp: bool = True,
) -> Any:
    options = fprime, args, tol, maxiter, fprime2, x1, rtol
    if np.size(x0) > 1:
        root = follow(optimize.newton, func, x0, *options, full_output, disp)
        return _with_slopes(root, True, func, args)
    root, run = follow(optimize.newton, func, x0, *options, True, disp)
    root = _with_slopes(root, run.converged, func, args)
    if full_output:
        return _reported(root, run.iterations, run.function_calls, run.converged, run.method)
    return root


def _brent(
    f: Function, low: Any, f_low: Any, high: Any, f_high: Any, xtol: Any, rtol: Any, limit: int
) -> tuple[Any, int, int, bool]:
    """`best` is the latest estimate, `last` the one before, and the root lies towards `far`."""
    last, f_last, best, f_best, far, f_far = low, f_low, high, f_high, low, f_low
    step = earlier_step = best - last
    for count in range(limit):
        if f_best != 0 and (f_last < 0) != (f_best < 0):
            far, f_far = last, f_last
            step = earlier_step = best - last
        if abs(f_far) < abs(f_best):
            last, f_last, best, f_best, far, f_far = best, f_best, far, f_far, best, f_best
        least, half = (xtol + rtol * abs(best)) / 2, (far - best) / 2
        if f_best == 0 or abs(half) < least:
            return best, count + 1, count, True
        guess = np.float64(np.inf)
        if abs(earlier_step) > least and abs(f_best) < abs(f_last):
            guess = _interpolated_step(last, f_last, best, f_best, far, f_far)
        if 2 * abs(guess) < min(abs(earlier_step), 3 * abs(half) - least):
            earlier_step, step = step, guess
        else:
            earlier_step = step = half
        last, f_last = best, f_best
        best = best + (step if abs(step) > least else np.copysign(least, half))
        f_best = f(best)
    return best, limit, limit, False


def _interpolated_step(last: Any, f_last: Any, best: Any, f_best: Any, far: Any, f_far: Any) -> Any:
    """By the secant, or by inverse quadratic interpolation if there are three points."""
    with np.errstate(all="ignore"):
        if last == far:
            return -f_best * (best - last) / (f_best - f_last)
        to_last, to_far = (f_last - f_best) / (last - best), (f_far - f_best) / (far - best)
        return -f_best * (f_far * to_far - f_last * to_last) / (to_far * to_last * (f_far - f_last))


def _bisection(
    f: Function, low: Any, f_low: Any, high: Any, f_high: Any, xtol: Any, rtol: Any, limit: int
) -> tuple[Any, int, int, bool]:
    width = high - low
    for count in range(limit):
        width = width * 0.5
        middle = low + width
        f_middle = f(middle)
        if f_middle == 0 or abs(width) < xtol + rtol * abs(middle):
            return middle, count + 1, count + 1, True
        if (f_middle < 0) == (f_low < 0):
            low = middle
    return low, limit, limit, False


def _bracketing(search: Function, method: str) -> Function:
    def find_root(
        f: Function,
        a: float,
        b: float,
        args: Any = (),
        xtol: float = 2e-12,
        rtol: float = 2.0**-50,
        maxiter: int = 100,
        full_output: bool = False,
        disp: bool = True,
    ) -> Any:
        args, maxiter = args if isinstance(args, tuple) else (args,), operator.index(maxiter)
        if xtol <= 0:
            raise ValueError(f"xtol too small ({xtol:g} <= 0)")
        if rtol < 2.0**-50:
            raise ValueError(f"rtol too small ({rtol:g} < {2.0**-50:g})")
        if maxiter < 0:
            raise ValueError("maxiter must be >= 0")

        def checked(x: Any) -> Any:
            if np.isnan(value := f(float(x), *args)):
                raise ValueError(f"The function value at x={x} is NaN; solver cannot continue.")
            return np.float64(float(value))

        low, high = np.float64(float(a)), np.float64(float(b))
        f_low, f_high = checked(low), checked(high)
        if f_low == 0 or f_high == 0:
            root, iterations, calls, has_converged = low if f_low == 0 else high, 1, 0, True
        elif (f_low < 0) == (f_high < 0):
            raise ValueError("f(a) and f(b) must have different signs")
        else:
            found = search(checked, low, f_low, high, f_high, xtol, rtol, maxiter)
            root, iterations, calls, has_converged = found
        if disp and not has_converged:
            raise RuntimeError(f"Failed to converge after {maxiter} iterations.")
        root = _with_slopes(float(root), has_converged, f, args)
        return (
            _reported(root, iterations, calls + 2, has_converged, method) if full_output else root
        )

    return find_root


register(optimize.brentq)(_bracketing(_brent, "brentq"))
register(optimize.bisect)(_bracketing(_bisection, "bisect"))
