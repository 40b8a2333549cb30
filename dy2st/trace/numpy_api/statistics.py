"""Means, spreads, quantiles and histograms."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import (
    expanded,
    flattened,
    indexed,
    length,
    moved,
    size_product,
    sliced,
    swapped,
)
from dy2st.graph.ops.control import select
from dy2st.graph.ops.elementwise import (
    cast,
    equal,
    floor,
    imag,
    isfinite,
    isnan,
    logical_not,
    maximum,
    minimum,
    not_equal,
    sqrt,
    where,
)
from dy2st.graph.ops.indexing import INDEX, gather, scatter
from dy2st.graph.ops.linalg import adjoint
from dy2st.graph.ops.reductions import everywhere, reduce
from dy2st.graph.ops.sorting import searchsorted, sort
from dy2st.trace.arithmetic import refuse_unless
from dy2st.trace.branches import branch, require
from dy2st.trace.concrete import index_value
from dy2st.trace.iteration import fixed_items
from dy2st.trace.numpy_api.grids import linspace
from dy2st.trace.numpy_api.joining import joined
from dy2st.trace.numpy_api.operands import (
    as_array,
    axes_of,
    common_dtype,
    deliver,
    dtype_from,
    filled,
    flag,
    inexact,
    is_sequence,
    order_for,
    promoted,
    require_same_shape,
    result,
    value_of,
    weak_type,
)
from dy2st.trace.numpy_api.pointwise import real_part
from dy2st.trace.numpy_api.reductions import (
    count_along,
    kept,
    max_,
    reduced_axes,
    sum_,
    without_nan,
)
from dy2st.trace.numpy_api.registry import stands_for
from dy2st.trace.numpy_api.ufuncs import compute, mask_of
from dy2st.trace.values import Array, known, wrap


def squared_size(value: Value) -> Value:
    real = real_part(value)
    return real * real + imag(value) * imag(value) if value.dtype.kind == "c" else real * real


def root_of_squares(total: Value) -> Value:
    """A square root whose slope at zero is zero, so that a zero length gives no NaN."""
    is_zero = equal(total, 0)
    return where(is_zero, 0, sqrt(where(is_zero, 1, total)))


def _averaged(value: Value, axes: tuple[int, ...], mask: Value | None, spare: Any = 0) -> Value:
    """The sum over the count, less `spare` degrees of freedom."""
    count = count_along(value, axes)
    if mask is not None:
        value, count = where(mask, value, 0), reduce(cast(mask, INDEX), kind="add", axes=axes)
    if not isinstance(spare, int) or spare:
        count = maximum(cast(count, float) - value_of(spare, float), 0)
    return reduce(value, kind="add", axes=axes) / cast(count, value.dtype)


def _moment(
    name: str,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    value = inexact(value_of(a)) if dtype is None else value_of(a, dtype)
    if value.dtype.kind not in "fc" or (dtype is not None and name != "mean"):
        raise NotImplementedError
    axes, shape = tuple(sorted(axes_of(axis, value.rank))), views.shape_of(value)
    mask = None if where is True else filled(mask_of(where), shape)
    moment = _averaged(value, axes, mask)
    if name != "mean":
        moment = _averaged(squared_size(value - kept(moment, axes, value)), axes, mask, ddof)
    moment = root_of_squares(moment) if name == "std" else moment
    return deliver(kept(moment, axes, value) if flag(keepdims) else moment, out, order_for(a))


@stands_for(np.mean, np.ndarray.mean)
def mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    return _moment("mean", a, axis, dtype, out, 0, keepdims, where=where)


stands_for(np.var, np.ndarray.var)(partial(_moment, "var"))
stands_for(np.std, np.ndarray.std)(partial(_moment, "std"))


def _moment_of_numbers(
    name: str, a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False
) -> Any:
    if not isinstance(ddof, int) or ddof:
        raise NotImplementedError
    is_number = as_array(logical_not(isnan(inexact(value_of(a)))))
    return _moment(name, without_nan(a, 0), axis, keepdims=keepdims, where=is_number)


stands_for(np.nanmean)(partial(_moment_of_numbers, "mean"))
stands_for(np.nanvar)(partial(_moment_of_numbers, "var"))
stands_for(np.nanstd)(partial(_moment_of_numbers, "std"))


@stands_for(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: Any = False) -> Any:
    if weights is None:
        found = mean(a, axis, keepdims=keepdims)
        require(
            size_product(views.shape_of(value_of(found))) > 0, ZeroDivisionError, "division by zero"
        )
        return found
    value, weight = promoted(inexact(value_of(a)), value_of(weights))
    axes, shape = reduced_axes(value, axis), views.shape_of(value)
    problem = "Shape of weights must be consistent with shape of a along specified axis."
    if weight.rank == value.rank:
        for sizes in zip(views.shape_of(weight), shape):
            require(equal(*sizes), TypeError if axis is None else ValueError, problem)
    elif weight.rank == len(axes) == 1:
        require(equal(length(weight, 0), shape[axes[0]]), ValueError, problem)
        weight = views.read(weight, views.Window.of(axes, shape))
    else:
        raise NotImplementedError
    total = reduce(weight, kind="add", axes=axes)
    require(
        everywhere(not_equal(total, 0)),
        ZeroDivisionError,
        "Weights sum to zero, can't be normalized",
    )
    average = reduce(value * weight, kind="add", axes=axes) / total
    return result(kept(average, axes, value) if flag(keepdims) else average, order_for(a))


def _variables(thing: Any, by_rows: bool) -> Value:
    """A matrix with a row for each variable."""
    value = value_of(thing)
    if value.rank not in (1, 2):
        raise NotImplementedError
    if value.rank == 1:
        return expanded(value, 0)
    if not by_rows and dims.is_equal(value.shape[0], 1) is not False:
        raise NotImplementedError  # NumPy's versions disagree on a single row
    return value if by_rows else swapped(value)


def _covariance(m: Any, y: Any, rowvar: Any, spare: Any) -> Value:
    parts = [_variables(part, flag(rowvar)) for part in (m, y) if part is not None]
    *parts, _ = promoted(*parts, Constant(np.float64(0)))
    data = joined(parts, 0)
    centred = data - expanded(_averaged(data, (1,), None), 1)
    freedom = maximum(length(data, 1) - index_value(spare), 0)
    return centred @ adjoint(centred) * (1 / cast(freedom, data.dtype))


@stands_for(np.cov)
def _cov(m: Any, y: Any = None, rowvar: Any = True, bias: Any = False, ddof: Any = None) -> Any:
    covariance = _covariance(m, y, rowvar, int(not flag(bias)) if ddof is None else ddof)
    return _unless_single(covariance, Array.holding)


@stands_for(np.corrcoef)
def _corrcoef(x: Any, y: Any = None, rowvar: Any = True) -> Any:
    covariance = _covariance(x, y, rowvar, 1)
    if covariance.dtype.kind == "c":
        raise NotImplementedError
    spread = sqrt(views.read(covariance, views.Window.of([0, 0], [length(covariance, 0)])))
    return _unless_single(
        minimum(maximum(covariance / expanded(spread, 1) / spread, -1), 1), result
    )


def _unless_single(matrix: Value, make: Any) -> Any:
    """NumPy squeezes the matrix of a single variable."""
    return branch(
        equal(length(matrix, 0), 1),
        lambda: make(indexed(indexed(matrix, 0, 0), 0, 0)),
        lambda: make(matrix),
    )


def _ordered(a: Any, axis: Any) -> tuple[Value, tuple[int, ...]]:
    """The values sorted along a first axis, and the axes that it replaces."""
    value = value_of(a)
    if value.dtype.kind in "bc" or (axis is not None and is_sequence(axis)):
        raise NotImplementedError
    axes = axes_of(axis, value.rank)
    return moved(sort(flattened(value) if axis is None else moved(value, axes[0], -1)), -1, 0), axes


def _nan_if_any(found: Value, ordered: Value) -> Value:
    last = cast(indexed(ordered, 0, length(ordered, 0) - 1), found.dtype)
    return where(isnan(last), last, found)


@stands_for(np.median)
def _median(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    ordered, axes = _ordered(a, axis)
    ordered, count = inexact(ordered), length(ordered, 0)
    empty = views.broadcast_to(Constant(ordered.dtype.type(np.nan)), views.shape_of(ordered)[1:])

    def middle() -> list[Value]:
        low, high = indexed(ordered, 0, (count - 1) // 2), indexed(ordered, 0, count // 2)
        return [_nan_if_any(where(equal(count % 2, 1), low, (low + high) / 2), ordered)]

    (median,) = select(known(count > 0), middle, lambda: [empty], [empty.type])
    return result(kept(median, axes, value_of(a)) if flag(keepdims) else median, order_for(a))


def _quantile(function: Any, whole: int, a: Any, q: Any, axis: Any = None) -> Any:
    (ordered, _), fractions = _ordered(a, axis), value_of(q)
    sample = weak_type(q)(1) if weak_type(q) else np.ones((1,) * fractions.rank, fractions.dtype)
    dtype = dtype_from(function, ordered, q=sample)
    if dtype.kind != "f":
        raise NotImplementedError
    fractions, last = cast(fractions, float) / whole, length(ordered, 0) - 1
    problem = f"{function.__name__.title()}s must be in the range [0, {whole}]"
    require(everywhere((fractions >= 0) & (fractions <= 1)), ValueError, problem)
    require(last >= 0, IndexError, "index -1 is out of bounds for axis 0 with size 0")
    position = flattened(fractions) * cast(last, float)
    below = cast(floor(position), INDEX)
    low, high = (gather(ordered, k) for k in (below, minimum(below + 1, cast(last, INDEX))))
    share = cast(position - floor(position), dtype)
    share = views.read(share, views.Window.of([0], views.shape_of(low)))
    gap, low, high = (cast(part, dtype) for part in (high - low, low, high))
    found = where(share < 0.5, low + gap * share, high - gap * (1 - share))
    shape = [*views.shape_of(fractions), *views.shape_of(ordered)[1:]]
    return result(views.reshape(_nan_if_any(found, ordered), *shape), None)


stands_for(np.quantile)(partial(_quantile, np.quantile, 1))
stands_for(np.percentile)(partial(_quantile, np.percentile, 100))


def _tallied(bins: Value, weights: Value | None, count: Value) -> Value:
    amounts = Constant(np.int64(1)) if weights is None else weights
    amounts = views.broadcast_to(amounts, views.shape_of(bins))
    return scatter(views.zeros(amounts.dtype, [count]), amounts, bins, mode="add")


@stands_for(np.bincount)
def _bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Array:
    bins, least = value_of(x), index_value(minlength)
    amounts = None if weights is None else value_of(weights)
    if (
        bins.rank != 1
        or not np.can_cast(bins.dtype, INDEX)
        or (amounts is not None and amounts.dtype.kind == "c")
    ):
        raise NotImplementedError
    bins = cast(bins, INDEX)
    require(least >= 0, ValueError, "'minlength' must not be negative")
    require(everywhere(bins >= 0), ValueError, "'list' argument must have no negative elements")
    if amounts is not None:
        require_same_shape(amounts, bins, "The weights and list don't have the same length.")
        amounts = cast(amounts, float)
    needed = cast(value_of(max_(as_array(bins), initial=-1)), int, python=True) + 1
    count = maximum(maximum(needed, least), 0)
    return branch(
        Constant(amounts is None) | equal(length(bins, 0), 0),  # NumPy then ignores the weights
        lambda: Array.holding(_tallied(bins, None, count)),
        lambda: Array.holding(_tallied(bins, amounts, count)),
    )


def _even_edges(data: Value, count: Value, limits: Any) -> Value:
    require(count >= 1, ValueError, "`bins` must be positive, when an integer")
    if limits is None:
        unit = [Constant(data.dtype.type(end)) for end in (0, 1)]
        ends = select(
            known(length(data, 0) > 0),
            lambda: [reduce(data, kind=kind, axes=(0,)) for kind in ("minimum", "maximum")],
            lambda: unit,
            [end.type for end in unit],
        )
        limits = tuple(map(wrap, ends))
    limits = fixed_items(limits)
    dtype = np.result_type(common_dtype(*limits, data), 1.0)
    first, last = map(inexact, promoted(*limits))
    require(first <= last, ValueError, "max must be larger than min in range parameter.")
    require(isfinite(first) & isfinite(last), ValueError, "the range is not finite")
    margin = cast(equal(first, last), first.dtype) * 0.5
    edges = value_of(linspace(wrap(first - margin), wrap(last + margin), wrap(count + 1)), dtype)
    rising = sliced(edges, 0, 0, count) < sliced(edges, 0, 1, count)
    require(everywhere(rising), ValueError, "Too many bins for data range.")
    return edges


def _even_bins(data: Value, edges: Value) -> Value:
    """Arithmetic finds each bin to within one, and the edges settle it."""
    count = length(edges, 0) - 1
    first, last = indexed(edges, 0, 0), indexed(edges, 0, count)
    inside = where((data >= first) & (data <= last), data, first)
    guess = cast((inside - first) / (last - first) * cast(count, data.dtype), INDEX)
    guess = minimum(guess, cast(count - 1, INDEX))
    return (
        guess
        - cast(data < gather(edges, guess), INDEX)
        + cast(data >= gather(edges, guess + 1), INDEX)
    )


@stands_for(np.histogram)
def _histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, Array]:
    data, amounts = flattened(value_of(a)), None
    if isinstance(bins, str) or data.dtype.kind in "bc" or value_of(bins).rank > 1:
        raise NotImplementedError
    if weights is not None:
        require_same_shape(
            value_of(weights), value_of(a), "weights should have the same shape as a."
        )
        amounts = flattened(value_of(weights))
    if is_even := not value_of(bins).shape:
        edges = _even_edges(data, index_value(bins), range)
    else:
        edges = value_of(bins)
        refuse_unless(length(edges, 0) > 0, "A histogram needs an edge.", "give it bins.")
    data, limits = promoted(data, edges)
    count = maximum(length(edges, 0) - 1, 0)
    falls = sliced(edges, 0, 0, count) > sliced(edges, 0, 1, count)
    require(everywhere(logical_not(falls)), ValueError, "`bins` must increase monotonically")
    found = _even_bins(data, limits) if is_even else searchsorted(limits, data, side="right") - 1
    inside = (data >= indexed(limits, 0, 0)) & (data <= indexed(limits, 0, count)) & (count > 0)
    spare = cast(count, INDEX)  # a further bin takes what lies outside
    tally = sliced(
        _tallied(where(inside, minimum(found, spare - 1), spare), amounts, count + 1), 0, 0, count
    )
    if density is not None and flag(density):
        widths = cast(sliced(edges, 0, 1, count) - sliced(edges, 0, 0, count), float)
        tally = compute(
            np.divide, compute(np.divide, tally, widths), value_of(sum_(as_array(tally)))
        )
    return Array.holding(tally), bins if isinstance(bins, Array) and not is_even else Array.holding(
        edges
    )
