"""`scipy.interpolate`, by its own source. Only its compiled kernels are written here."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import interpolate, linalg

from dy2st.library.registry import register
from dy2st.library.scipy.followed import INTERNAL, by_source, internal, named
from dy2st.library.scipy.primitives import constant
from dy2st.library.scipy.sources import follow, try_to_follow
from dy2st.program.reads import ask

TRACED = True

by_source(
    "scipy.interpolate",
    """
    CubicSpline CubicHermiteSpline PchipInterpolator Akima1DInterpolator PPoly PPoly.__call__
    PPoly.derivative PPoly.antiderivative PPoly.integrate BSpline BSpline.__call__
    BSpline.derivative interp1d interp1d.__call__ RegularGridInterpolator.__call__ interpn
    """,
)


def _left_to_scipy(method: Any) -> None:
    """The resolver would trace it, for a spline that the function has made, and then refuse."""
    register(method)(lambda *args, **kwargs: ask(method, *args, **kwargs))
    INTERNAL.add(method)


for _method in named(
    "scipy.interpolate", "PPoly.roots PPoly.solve BSpline.integrate BSpline.antiderivative"
):
    _left_to_scipy(_method)


def _interval(breaks: Any, x: Any, first: Any, last: Any) -> Any:
    """Each interval holds its left end. The first and the last hold all that lies beyond."""
    return np.clip(np.searchsorted(breaks, x, "right") - 1, first, last)


def _unrolled(start: int, stop: int) -> tuple[int, ...]:
    """A loop over these is straight-line code, which fuses into one pass over the points."""
    return tuple(range(constant(start), constant(stop)))


def _polynomial(c: Any, piece: Any, offset: Any, order: int) -> Any:
    total, power = np.zeros((len(piece), 1)), 1.0
    for degree in _unrolled(order, len(c)):
        total = total + c[-1 - degree, piece] * power * math.perm(degree, constant(order))
        power = power * offset[:, None]
    return total


@internal(
    "scipy.interpolate",
    "PPoly._ensure_c_contiguous _interpolate._PPoly._ensure_c_contiguous "
    "BSpline._ensure_c_contiguous _bsplines._BSpline._ensure_c_contiguous",
)
def _any_layout_will_do(spline: Any) -> None:
    return None


@internal("scipy.interpolate._bsplines", "_get_xp_bspline_cls")
def _class_for_numpy(xp: Any) -> Any:
    return interpolate._bsplines._BSpline, np


@internal("scipy.interpolate._ppoly", "evaluate")
def _piecewise(c: Any, breaks: Any, x: Any, order: int, extrapolate: bool, out: Any) -> None:
    if order < 0:
        raise ValueError("Order of derivative cannot be negative")
    if breaks[0] <= breaks[-1]:
        low, high, piece = breaks[0], breaks[-1], _interval(breaks, x, 0, len(breaks) - 2)
    else:
        low, high, piece = breaks[-1], breaks[0], _interval(-breaks, -x, 0, len(breaks) - 2)
    with np.errstate(all="ignore"):
        values = _polynomial(c, piece, x - breaks[piece], order)
    has_value = (x == x) & (extrapolate | ((low <= x) & (x <= high)))
    out[...] = np.where(has_value[:, None], values, np.nan)


@internal("scipy.interpolate._ppoly", "fix_continuity")
def _join_pieces(c: Any, breaks: Any, smoothness: int) -> None:
    for order in range(smoothness, -1, -1):
        ends = _polynomial(c, np.arange(len(breaks) - 1), np.diff(breaks), order)
        row = c[len(c) - 1 - order]
        row[1:] = row[0] + np.cumsum(ends / math.gamma(order + 1) - row, axis=0)[:-1]


@internal("scipy.interpolate._ppoly", "integrate")
def _area(c: Any, breaks: Any, start: Any, end: Any, extrapolate: bool, out: Any) -> None:
    if not start <= end:
        raise ValueError("Integral bounds not in order")
    low, high = np.minimum(breaks[:-1], breaks[1:]), np.maximum(breaks[:-1], breaks[1:])
    is_inside = low.min() <= start and end <= high.max()
    low[np.argmin(low)], high[np.argmax(high)] = -np.inf, np.inf
    powers = np.arange(len(c), 0, -1)[:, None, None]
    lower, upper = [(np.clip(it, low, high) - breaks[:-1])[:, None] for it in (start, end)]
    areas = np.sum(c / powers * (upper**powers - lower**powers), axis=(0, 1))
    out[...] = np.where(extrapolate or is_inside, areas, np.nan)


def _basis(knots: Any, degree: int, x: Any, left: Any, order: int) -> Any:
    """The B-splines that are not zero at each point, by the recurrence of Cox and de Boor."""
    basis = np.zeros((degree + 1, len(x)))
    basis[0] = order <= degree
    for level in range(1, degree + 1):
        carried = np.zeros(len(x))
        for k in range(level):
            start, end = knots[left + k + 1 - level], knots[left + k + 1]
            share = np.where(start == end, 0, basis[k] / (end - start))
            if level > degree - order:
                basis[k], carried = carried - level * share, level * share
            else:
                basis[k], carried = carried + share * (end - x), share * (x - start)
        basis[level] = carried
    return basis


@internal("scipy.interpolate._dierckx", "evaluate_spline")
def _spline(knots: Any, c: Any, degree: int, x: Any, order: int, extrapolate: bool) -> Any:
    if order < 0:
        raise NotImplementedError("Cannot do derivative order.")
    end = len(knots) - degree - 1
    left, total = _interval(knots, x, degree, end - 1), np.zeros((len(x), c.shape[1]))
    with np.errstate(all="ignore"):
        basis = _basis(knots, degree, x, left, order)
        for k in range(degree + 1):
            total = total + c[left + k - degree] * basis[k][:, None]
    has_value = (x == x) & (bool(extrapolate) | ((knots[degree] <= x) & (x <= knots[end])))
    return np.where(has_value[:, None], total, np.nan)


@register(interpolate.make_interp_spline)
def make_interp_spline(
    x: Any,
    y: Any,
    k: int = 3,
    t: Any = None,
    bc_type: Any = None,
    axis: int = 0,
    check_finite: bool = True,
) -> Any:
    points, values = np.asarray(x), np.asarray(y)
    is_real = points.dtype.kind in "iuf" and values.dtype.kind in "iuf"
    if t is not None or bc_type is not None or points.ndim != 1 or not is_real:
        return ask(interpolate.make_interp_spline, x, y, k, t, bc_type, axis, check_finite)
    if (k := constant(k)) < 2:
        return follow(interpolate.make_interp_spline, x, y, k, t, bc_type, axis, check_finite)
    x, y = points.astype(float), np.moveaxis(values.astype(float), axis, 0)
    if check_finite and not (np.isfinite(x).all() and np.isfinite(y).all()):
        raise ValueError("Array must not contain infs or nans.")
    if len(x) != len(y) or len(x) <= k or np.any(x[1:] <= x[:-1]):
        raise ValueError(f"Expect x to be strictly increasing, as long as y, and longer than {k}.")
    inner = x[(k + 1) // 2 : -(k + 1) // 2] if k % 2 else ((x[1:] + x[:-1]) / 2)[k // 2 : -k // 2]
    knots = np.concatenate([np.full(k + 1, x[0]), inner, np.full(k + 1, x[-1])])
    left, bands = _interval(knots, x, k, len(x) - 1), np.zeros((2 * k + 1, len(x)))
    columns = left + np.arange(-k, 1)[:, None]
    bands[k + np.arange(len(x)) - columns, columns] = _basis(knots, k, x, left, 0)
    c = linalg.solve_banded((k, k), bands, y.reshape(len(y), -1), check_finite=False)
    c, axis = c.reshape(y.shape), axis % y.ndim
    return follow(interpolate.BSpline.construct_fast, knots, c, k, axis=axis)


@register(interpolate.UnivariateSpline.__call__)
def _smoothing_spline(self: Any, x: Any, nu: int = 0, ext: Any = None) -> Any:
    at = np.asarray(x)
    if ext is not None or at.dtype.kind not in "iuf" or at.ndim > 1 or constant(nu) != 0:
        return ask(interpolate.UnivariateSpline.__call__, self, x, nu, ext)
    (knots, c, degree), mode = follow(_fit_of, self)
    line, low, high = np.ravel(at).astype(float), knots[degree], knots[-1 - degree]
    is_outside = (line < low) | (line > high)
    if mode == 2 and is_outside.any():
        raise ValueError("Found x value not in the domain")
    line = np.where(is_outside & (mode == 3), np.where(line < low, low, high), line)
    found = _spline(knots, c[:, None], degree, line, 0, True)[:, 0]
    return np.where(is_outside & (mode == 1), 0, found).reshape(at.shape)


def _fit_of(spline: Any) -> Any:
    return spline._eval_args, spline.ext


@register(interpolate.RegularGridInterpolator)
def _regular_grid(points: Any, values: Any, *args: Any, **options: Any) -> Any:
    """SciPy would flip the values along a list of axes, which here depends on the data."""
    cls, flipped = interpolate.RegularGridInterpolator, np.asarray(values)
    for axis in range(min(len(points), flipped.ndim)):
        if len(points[axis]) and points[axis][0] > points[axis][-1]:
            flipped = np.flip(flipped, axis)
    found = try_to_follow(cls, points, flipped, *args, **options)
    return ask(cls, points, values, *args, **options) if found is NotImplemented else found


@internal("scipy.interpolate._rgi", "_check_points")
def _ascending(points: Any) -> tuple[Any, tuple[()]]:
    grid = []
    for axis in range(len(points)):
        line = np.asarray(points[axis], float)
        line = line[:: -1 if len(line) and line[0] > line[-1] else 1].copy()
        if not np.all(line[1:] > line[:-1]):
            raise ValueError(
                f"The points in dimension {axis} must be strictly ascending or descending"
            )
        grid.append(line)
    return tuple(grid), ()


@internal("scipy.interpolate._rgi", "_ndim_coords_from_arrays")
def _as_points(points: Any, ndim: Any = None) -> Any:
    """With their coordinates along the last axis."""
    if isinstance(points, tuple) and len(points) > 1:
        return np.stack(np.broadcast_arrays(*points), axis=-1).astype(float)
    points = np.asarray(points[0] if isinstance(points, tuple) else points)
    return points.reshape(-1, 1 if ndim is None else ndim) if points.ndim == 1 else points


@internal("scipy.interpolate._rgi_cython", "find_indices")
def _cells(grid: Any, points: Any) -> tuple[Any, Any]:
    cells, fractions = np.zeros(points.shape, np.intp), np.zeros(points.shape)
    for axis in range(len(grid)):
        line, x = grid[axis], points[axis]
        if len(line) == 1:
            cells[axis] = -1
        else:
            cells[axis] = cell = _interval(line, x, 0, len(line) - 2)
            fractions[axis] = (x - line[cell]) / (line[cell + 1] - line[cell])
    return cells, fractions


@internal("scipy.interpolate._rgi_cython", "evaluate_linear_2d")
def _bilinear(values: Any, cells: Any, fractions: Any, grid: Any, out: Any) -> Any:
    (row, column), (down, right) = cells, fractions
    with np.errstate(all="ignore"):
        upper = values[row, column] * (1 - right) + values[row, column + 1] * right
        lower = values[row + 1, column] * (1 - right) + values[row + 1, column + 1] * right
        return upper * (1 - down) + lower * down
