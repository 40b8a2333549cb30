"""Counting values into bins."""

from __future__ import annotations

from typing import Any

import numpy as np

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import (
    flattened,
    indexed,
    length,
    neighbours,
    sliced,
)
from dy2st.graph.ops.control import select
from dy2st.graph.ops.elementwise import (
    cast,
    equal,
    isfinite,
    logical_not,
    maximum,
    minimum,
    where,
)
from dy2st.graph.ops.indexing import INDEX, gather, scatter
from dy2st.graph.ops.reductions import cumsum, everywhere, reduce
from dy2st.graph.ops.sorting import argsort, searchsorted
from dy2st.library.numpy.grids import linspace
from dy2st.library.numpy.joining import joined
from dy2st.library.numpy.operands import (
    as_array,
    common_dtype,
    flag,
    inexact,
    promoted,
    require_same_shape,
    value_of,
)
from dy2st.library.numpy.reductions import max_, sum_
from dy2st.library.numpy.registry import stands_for
from dy2st.library.numpy.ufuncs import compute
from dy2st.trace.concrete import index_value
from dy2st.trace.control.branches import branch, refuse_unless, require
from dy2st.trace.python.iteration import fixed_items
from dy2st.trace.values.facts import known
from dy2st.trace.values.kinds import Array, wrap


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


def _binned(data: Value, amounts: Value | None, edges: Value, is_even: bool) -> Value:
    count = maximum(length(edges, 0) - 1, 0)
    found = _even_bins(data, edges) if is_even else searchsorted(edges, data, side="right") - 1
    inside = (data >= indexed(edges, 0, 0)) & (data <= indexed(edges, 0, count)) & (count > 0)
    spare = cast(count, INDEX)  # a further bin takes what lies outside
    bins = where(inside, minimum(found, spare - 1), spare)
    if amounts is None:
        return sliced(_tallied(bins, None, count + 1), 0, 0, count)
    wide = cast(amounts, np.result_type(amounts.dtype, float))
    return cast(sliced(_tallied(bins, wide, count + 1), 0, 0, count), amounts.dtype)


def _between_running_totals(data: Value, amounts: Value, edges: Value) -> Value:
    """NumPy's way for weights in uneven bins. A weight that is not finite reaches later bins."""
    if amounts.dtype == bool:
        raise NotImplementedError
    order = argsort(data, stable=False)
    wide = np.result_type(amounts.dtype, float) if amounts.dtype.kind in "fc" else amounts.dtype
    totals = joined([views.zeros(wide, [1]), cumsum(cast(gather(amounts, order), wide), axis=0)], 0)
    left, right = (searchsorted(gather(data, order), edges, side=s) for s in ("left", "right"))
    is_last = equal(views.iota(length(edges, 0)), cast(length(edges, 0) - 1, INDEX))
    before, after = neighbours(gather(totals, where(is_last, right, left)))
    return cast(after - before, amounts.dtype)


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
    if amounts is None or is_even:
        tally = _binned(data, amounts, limits, is_even)
    else:
        tally = _between_running_totals(data, amounts, limits)
    if density is not None and flag(density):
        widths = cast(sliced(edges, 0, 1, count) - sliced(edges, 0, 0, count), float)
        tally = compute(
            np.divide, compute(np.divide, tally, widths), value_of(sum_(as_array(tally)))
        )
    return Array.holding(tally), bins if isinstance(bins, Array) and not is_even else Array.holding(
        edges
    )
