"""Differences, integrals, interpolation and convolution of sampled functions."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import indexed, length, neighbours, size_product, sliced, with_length
from dy2st.graph.ops.control import repeat, select
from dy2st.graph.ops.elementwise import (
    cast,
    equal,
    isfinite,
    isnan,
    logical_not,
    maximum,
    minimum,
    not_equal,
    where,
)
from dy2st.graph.ops.indexing import INDEX
from dy2st.graph.ops.linalg import conjugated
from dy2st.graph.ops.models import sloped_like
from dy2st.graph.ops.reductions import everywhere
from dy2st.graph.ops.sorting import interpolate, searchsorted
from dy2st.graph.ops.stencil import stencil
from dy2st.library.numpy.joining import joined
from dy2st.library.numpy.operands import (
    as_array,
    axes_of,
    axis_of,
    inexact,
    promoted,
    result,
    sloped_as,
    value_of,
)
from dy2st.library.numpy.reductions import sum_
from dy2st.library.numpy.registry import stands_for
from dy2st.library.numpy.sorting import picked
from dy2st.library.numpy.ufuncs import compute
from dy2st.trace.concrete import concrete_index
from dy2st.trace.control.branches import branch, refuse_unless, require
from dy2st.trace.control.loops import limit_unrolling
from dy2st.trace.libraries import NO_VALUE
from dy2st.trace.state import current
from dy2st.trace.values.facts import known
from dy2st.trace.values.kinds import Array
from dy2st.trace.values.memory_order import order_for

_IDLE_INTERP_PASSES = np.lib.NumpyVersion(np.__version__) >= "2.5.0"
_MANY_TAPS = 32
"""From here on, a running sum in single precision would lose more digits than NumPy's does."""


def _steps(value: Value, axis: int) -> Value:
    before, after = neighbours(value, axis)
    return not_equal(after, before) if value.dtype == bool else after - before


@stands_for(np.diff)
def _diff(
    a: Any, n: Any = 1, axis: Any = -1, prepend: Any = NO_VALUE, append: Any = NO_VALUE
) -> Any:
    value, order = value_of(a), concrete_index(n)
    if order == 0:
        return a
    if order < 0 or not value.shape or prepend is None or append is None:
        raise NotImplementedError
    limit_unrolling(order)
    axis = axis_of(axis, value.rank)
    parts = promoted(*(value_of(part) for part in (prepend, a, append) if part is not NO_VALUE))
    edge = with_length(value, axis, 1)
    value = joined([part if part.shape else views.broadcast_to(part, edge) for part in parts], axis)
    for _ in range(order):
        value = _steps(value, axis)
    return Array.holding(value, order_for(a))


def _slopes(value: Value, axis: int, spacing: Any) -> Value:
    """Central differences inside, and one-sided ones at the two ends."""
    size, points = length(value, axis), value_of(spacing)
    if points.shape:
        problem = "when 1d, distances must match the length of the corresponding dimension"
        require(Constant(points.rank == 1) & equal(length(points, 0), size), ValueError, problem)
    problem = "Shape of array too small to calculate a numerical gradient"
    require(size >= 2, IndexError if points.shape else ValueError, problem)
    low, middle, high = (sliced(value, axis, k, maximum(size - 2, 0)) for k in range(3))
    steps = _steps(value, axis)
    if not points.shape:
        inside = compute(np.divide, high - low, 2.0 * spacing)
        ends = compute(np.divide, steps, spacing)
    else:
        gaps = _steps(inexact(points), 0)
        inside = _slopes_between(low, middle, high, axis, gaps)
        ends = compute(np.divide, steps, _spread_along(gaps, axis, steps))
    parts = sliced(ends, axis, 0, 1), inside, sliced(ends, axis, size - 2, 1)
    return joined([cast(part, value.dtype) for part in parts], axis)


def _spread_along(vector: Value, axis: int, like: Value) -> Value:
    return views.read(vector, views.Window.of([axis], views.shape_of(like)))


def _slopes_between(low: Value, middle: Value, high: Value, axis: int, gaps: Value) -> Value:
    """Where all the gaps are equal, NumPy does not read the middle sample, which may be NaN."""
    behind, ahead = neighbours(gaps)
    span = behind + ahead
    weights = -ahead / (behind * span), (ahead - behind) / (behind * ahead), behind / (ahead * span)
    is_even = everywhere(equal(behind, ahead))
    middle = where(is_even & logical_not(isfinite(middle)), 0, middle)
    first, second, third = (
        compute(np.multiply, _spread_along(weight, axis, samples), samples)
        for weight, samples in zip(weights, (low, middle, high))
    )
    uneven = first + second + third
    even = compute(np.divide, high - low, indexed(gaps, 0, 0) * 2)
    return where(is_even, sloped_as(even, uneven), uneven)  # to move a point is to part the gaps


@stands_for(np.gradient)
def _gradient(f: Any, *varargs: Any, axis: Any = None) -> Any:
    value = value_of(f)
    axes, spacings = axes_of(axis, value.rank), varargs or (1.0,)
    if len(spacings) == 1 and not value_of(spacings[0]).shape:
        spacings *= len(axes)
    if len(spacings) != len(axes) or any(value_of(it).dtype == bool for it in (f, *spacings)):
        raise NotImplementedError
    slopes = (_slopes(inexact(value), *pair) for pair in zip(axes, spacings))
    found = tuple(Array.holding(slope, order_for(f)) for slope in slopes)
    return found[0] if len(found) == 1 else found


@stands_for(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    heights, points = value_of(y), None if x is None else value_of(x)
    if not heights.shape or (points is not None and points.rank not in (1, heights.rank)):
        raise NotImplementedError
    axis = axis_of(axis, heights.rank)
    if points is not None:
        dx = _steps(points, 0 if points.rank == 1 else axis)
        if points.rank == 1:
            shape = [length(dx, 0) if k == axis else 1 for k in range(heights.rank)]
            dx = views.read(dx, views.Window.of([axis], shape))
    before, after = neighbours(heights, axis)
    return sum_(as_array(compute(np.divide, compute(np.multiply, dx, after + before), 2.0)), axis)


@stands_for(np.interp)
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    given = list(map(value_of, (x, xp, fp)))
    if any(value.dtype.kind == "c" for value in given) or not given[1].rank == given[2].rank == 1:
        raise NotImplementedError
    points, knots, heights = (cast(value, float) for value in given)
    require(
        equal(length(knots, 0), length(heights, 0)),
        ValueError,
        "fp and xp are not of the same length.",
    )

    def without_knots() -> Any:
        is_idle = Constant(_IDLE_INTERP_PASSES) & equal(size_product(views.shape_of(points)), 0)
        require(is_idle, ValueError, "array of sample points is empty")
        return result(points)

    return branch(
        length(knots, 0) > 0,
        lambda: _interpolated(points, knots, heights, left, right),
        without_knots,
    )


def _interpolated(points: Value, knots: Value, heights: Value, left: Any, right: Any) -> Any:
    """Only the formula needs rising knots, and to test them costs more than a look-up does."""
    last, (before, after) = length(knots, 0) - 1, neighbours(knots)
    ends = [
        indexed(heights, 0, k) if end is None else value_of(end, float)
        for k, end in ((0, left), (last, right))
    ]
    if any(end.shape for end in ends):
        raise NotImplementedError
    below, above = points < indexed(knots, 0, 0), points > indexed(knots, 0, last)
    is_defined = everywhere(before <= after) | everywhere(below | above)
    if not current().tailors():
        refuse_unless(is_defined, "`np.interp` needs rising sample points.", "sort them.")
    found = where(above, ends[1], where(below, ends[0], _between_knots(points, knots, heights)))
    if current().tailors():
        model = found * where(is_defined, Constant(np.float64(1)), np.nan)
        found = sloped_like(interpolate(points, knots, heights, *ends), model)
    return result(found)


def _between_knots(points: Value, knots: Value, heights: Value) -> Value:
    last = length(knots, 0) - 1
    upper = minimum(maximum(searchsorted(knots, points, side="right"), 1), cast(last, INDEX))
    x0, x1, y0, y1 = (
        picked(v, k, 0) for v in (knots, heights) for k in (maximum(upper - 1, 0), upper)
    )
    slope = (y1 - y0) / (x1 - x0)
    from_above = slope * (points - x1) + y1
    found = where(equal(points, x1), from_above, slope * (points - x0) + y0)
    # As NumPy does, where a height is infinite or two sample points are one.
    for is_exact, exact in (
        (equal(points, x1) | equal(last, 0), y1),
        (equal(points, x0), y0),
        (Constant(True), from_above),
        (equal(y0, y1) & logical_not(isnan(points)), y0),
    ):
        found = where(isnan(found) & is_exact, exact, found)
    return found


def _convolved(a: Value, v: Value, mode: Any, leans_right: Value) -> Array:
    """`leans_right` says which of the two central parts "same" means, for an even kernel."""
    if a.rank != 1 or v.rank != 1 or mode not in ("full", "same", "valid"):
        raise NotImplementedError
    if dims.is_less(a.shape[0], v.shape[0]):
        a, v = v, a
    size, taps, dtype = length(a, 0), length(v, 0), a.dtype
    if dtype.kind in "fc" and dims.is_less(v.shape[0], _MANY_TAPS) is not True:
        a, v = (cast(part, np.result_type(dtype, float)) for part in (a, v))
    short, long = minimum(size, taps), maximum(size, taps)
    require(short > 0, ValueError, "the inputs cannot be empty")
    first, count = {
        "full": (Constant(0), size + taps - 1),
        "same": ((short - 1 + cast(leans_right, int, python=True)) // 2, long),
        "valid": (short - 1, long - short + 1),
    }[mode]
    if dtype.kind not in "fc" or dims.is_less(a.shape[0], _MANY_TAPS):
        return Array.holding(cast(_tap_by_tap(a, v, first, count), dtype))

    def in_parts(signal: Value, kernel: Value) -> list[Value]:
        """The kernel lies wholly inside the signal, but for the two ends."""
        inside = stencil(signal, views.flip(kernel, 0), skips_zeros=False)
        ends = (first, short - 1 - first), (long, first + count - long)
        if mode == "valid":
            return [inside]
        head, tail = (_tap_by_tap(signal, kernel, *end) for end in ends)
        return [joined([head, inside, tail], 0)]

    kind = a.type.with_shape([maximum(count, 0).type.content])
    ways = partial(in_parts, a, v), partial(in_parts, v, a)
    return Array.holding(cast(select(known(size >= taps), *ways, [kind])[0], dtype))


def _tap_by_tap(a: Value, v: Value, first: Value, count: Value) -> Value:
    """A stretch of the full convolution."""

    def add_tap(tap: Value, total: Value) -> list[Value]:
        start = maximum(first, tap)
        overlap = maximum(minimum(first + count, tap + length(a, 0)) - start, 0)
        term = sliced(a, 0, start - tap, overlap) * indexed(v, 0, tap)
        return [
            views.write(total, views.whole(total).along(0, start - first, overlap), term, "add")
        ]

    return repeat(length(v, 0), [views.zeros(a.dtype, [maximum(count, 0)])], add_tap)[0]


@stands_for(np.convolve)
def _convolve(a: Any, v: Any, mode: Any = "full") -> Array:
    signal, kernel = promoted(value_of(a), value_of(v))
    return _convolved(signal, kernel, mode, Constant(False))


@stands_for(np.correlate)
def _correlate(a: Any, v: Any, mode: Any = "valid") -> Array:
    signal, kernel = promoted(value_of(a), value_of(v))
    if signal.rank != 1 or kernel.rank != 1:
        raise NotImplementedError
    is_swapped = length(signal, 0) < length(kernel, 0)
    return _convolved(signal, conjugated(views.flip(kernel, 0)), mode, is_swapped)
