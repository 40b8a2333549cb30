"""Element-wise slopes at huge, tiny and nearly singular arguments, against mpmath."""

import math

import mpmath
import numpy as np
import pytest

from dy2st import grad

SMALL = [1e-140, 1e-20, 1e-9, 0.3]
NEAR_ONE = [1 - 2**-52, 1 - 1e-9]
LARGE = [7.5, 1e9, 1e90]
TAILS = [20.0, 46.0, 200.0]


def signed(*groups):
    return [sign * x for group in groups for x in group for sign in (1, -1)]


ROWS = {
    "sqrt": (np.sqrt, mpmath.sqrt, SMALL + LARGE),
    "cbrt": (np.cbrt, lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)), signed(SMALL[1:], LARGE)),
    "exp": (np.exp, mpmath.exp, signed(SMALL, TAILS)),
    "exp2": (np.exp2, lambda x: 2**x, signed(SMALL, TAILS)),
    "expm1": (np.expm1, mpmath.expm1, signed(SMALL, TAILS)),
    "log": (np.log, mpmath.log, SMALL + LARGE),
    "log2": (np.log2, lambda x: mpmath.log(x, 2), SMALL + LARGE),
    "log10": (np.log10, mpmath.log10, [*SMALL, *LARGE, 1e308]),
    "log1p": (np.log1p, mpmath.log1p, signed(SMALL, NEAR_ONE) + LARGE),
    "sin": (np.sin, mpmath.sin, signed(SMALL, LARGE, [math.pi / 2])),
    "cos": (np.cos, mpmath.cos, signed(SMALL, LARGE, [math.pi])),
    "tan": (np.tan, mpmath.tan, signed(SMALL, LARGE, [math.pi / 2])),
    "arcsin": (np.arcsin, mpmath.asin, signed(SMALL, NEAR_ONE)),
    "arccos": (np.arccos, mpmath.acos, signed(SMALL, NEAR_ONE)),
    "arctan": (np.arctan, mpmath.atan, signed(SMALL, LARGE, [1e200])),
    "sinh": (np.sinh, mpmath.sinh, signed(SMALL, TAILS)),
    "cosh": (np.cosh, mpmath.cosh, signed(SMALL, TAILS)),
    "tanh": (np.tanh, mpmath.tanh, signed(SMALL, TAILS, [800.0])),
    "arcsinh": (np.arcsinh, mpmath.asinh, signed(SMALL, LARGE, [1e200])),
    "arccosh": (np.arccosh, mpmath.acosh, [1 + 2**-52, 1 + 1e-9, *LARGE, 1e200]),
    "arctanh": (np.arctanh, mpmath.atanh, signed(SMALL, NEAR_ONE)),
    "sinc": (np.sinc, mpmath.sincpi, signed(SMALL, [0.32, 7.4])),
    "inverse": (lambda x: 1e-200 / x, lambda x: 1e-200 / x, [1e-100, 0.3, 1e9]),
    "base": (lambda x: x**-0.3, lambda x: x**-0.3, SMALL[1:] + LARGE),
    "exponent": (lambda x: 1.5**x, lambda x: 1.5**x, signed(SMALL, TAILS)),
    "rise": (lambda x: np.arctan2(x, 1e-100), lambda x: mpmath.atan2(x, 1e-100), [1e-100, 0.3]),
    "run": (lambda x: np.arctan2(1e200, x), lambda x: mpmath.atan2(1e200, x), [1e200, -1e199]),
    "hypot": (lambda x: np.hypot(x, 1e200), lambda x: mpmath.hypot(x, 1e200), [1e200, -1e100]),
    "fmod": (lambda x: np.fmod(1.0, x), lambda x: mpmath.fmod(1, x), [0.1, 0.3]),
    "remainder": (lambda x: 1.0 % x, lambda x: mpmath.fmod(1, x), [0.1, 0.3]),
    "logaddexp": (
        lambda x: np.logaddexp(x, 0),
        lambda x: mpmath.log1p(mpmath.exp(x)),
        signed(SMALL, TAILS, [0.0]),
    ),
    "erf": (math.erf, mpmath.erf, signed(SMALL[1:], [5.0])),
    "erfc": (math.erfc, mpmath.erfc, [*signed(SMALL[1:]), 20.0]),
    "gamma": (math.gamma, mpmath.gamma, [1e-20, 0.3, 150.0, -3 + 1e-12, -100.3]),
    "lgamma": (math.lgamma, lambda x: mpmath.loggamma(x).real, [1e-20, 7.5, 1e20, -1e9 - 0.3]),
}
SLOW = ("erf", "erfc", "gamma", "lgamma")


@pytest.mark.parametrize("name", ROWS)
def test_two_orders_keep_their_digits(name):
    function, exact, points = ROWS[name]
    for order in (1, 2):
        function = grad(function)
        for x in points:
            with mpmath.workdps(60 if name in SLOW else 500):
                step = mpmath.mpf(10) ** -40 * (x if abs(x) > 1e150 else min(abs(x) or 1, 1))
                want = float(mpmath.diff(exact, mpmath.mpf(x), order, h=step))
            assert function(x) == pytest.approx(want, rel=1e-12, abs=1e-250), (order, x)
