# ruff: noqa: E501
import numpy as np
from scipy import interpolate

AT, HEIGHTS = np.array([0, 0.2, 0.5, 0.6, 1]), np.array([1, 3, 2, 2.5, 0])
KNOTS = np.array([0, 0.3, 0.5, 1])
CUBIC = interpolate.CubicSpline(AT, np.outer([1, 2], HEIGHTS), axis=1)
BASIS = interpolate.make_interp_spline(AT, HEIGHTS)
FITTED = interpolate.UnivariateSpline(AT, HEIGHTS, s=0.1, ext="const")
LINE = interpolate.interp1d(AT, HEIGHTS, "quadratic", fill_value="extrapolate")
GRID = interpolate.RegularGridInterpolator((AT, AT), np.outer(HEIGHTS, AT), bounds_error=False)

ROWS = {
    "interpolate.PPoly.__call__ interpolate.PPoly.derivative interpolate.PPoly.antiderivative": """
        CUBIC(x), CUBIC(s, 1, "periodic"), CUBIC.derivative()(x, 0, False), CUBIC.antiderivative(2)(x)
    """,
    "interpolate.PPoly.integrate interpolate.BSpline.derivative": """
        CUBIC.integrate(s - 1, s), BASIS.derivative()(x)
    """,
    "interpolate.CubicSpline interpolate.CubicHermiteSpline interpolate.PPoly": """
        interpolate.CubicSpline(KNOTS * s, y, bc_type="natural")(x)
        interpolate.CubicHermiteSpline(KNOTS, y, y * y)(x), interpolate.PPoly(M[:, :3], KNOTS[::-1])(x)
    """,
    "interpolate.PchipInterpolator interpolate.Akima1DInterpolator": """
        interpolate.PchipInterpolator(KNOTS, y)(x), interpolate.Akima1DInterpolator(KNOTS, y)(x)
    """,
    "interpolate.BSpline interpolate.BSpline.__call__ interpolate.make_interp_spline": """
        BASIS(x, 1), interpolate.BSpline(np.arange(7) - 2, y, 2)(x), interpolate.make_interp_spline(KNOTS * s, M.T, 2)(x)
    """,
    "interpolate.interp1d interpolate.interp1d.__call__ interpolate.UnivariateSpline.__call__": """
        LINE(x), FITTED(x), interpolate.interp1d(KNOTS, M, bounds_error=False, fill_value=s)(x)
    """,
    "interpolate.RegularGridInterpolator interpolate.RegularGridInterpolator.__call__ interpolate.interpn": """
        GRID((x, s)), interpolate.interpn((KNOTS, KNOTS[::-1]), A, M[:, :2])
    """,
}
VALUES = """
    interpolate.interp1d(KNOTS, y, "nearest")(x)
    interpolate.CubicSpline(x, y)(s)
    interpolate.make_interp_spline(KNOTS, y, 1)(x)
    BASIS(x, 4), BASIS(x, 0, False), FITTED(x, 1), CUBIC.roots()[0].shape
"""
NATIVE = "CUBIC(s), BASIS(x), GRID((x, y))"
