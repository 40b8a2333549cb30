"""Means, spreads and covariances."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import (
    expanded,
    indexed,
    length,
    size_product,
    swapped,
)
from dy2st.graph.ops.elementwise import (
    cast,
    equal,
    imag,
    isnan,
    logical_not,
    maximum,
    minimum,
    not_equal,
    sqrt,
    where,
)
from dy2st.graph.ops.indexing import INDEX
from dy2st.graph.ops.linalg import adjoint
from dy2st.graph.ops.models import sloped_like
from dy2st.graph.ops.reductions import everywhere, reduce
from dy2st.library.numpy.joining import joined
from dy2st.library.numpy.operands import (
    as_array,
    axes_of,
    deliver,
    filled,
    flag,
    inexact,
    integer_of,
    promoted,
    result,
    value_of,
)
from dy2st.library.numpy.pointwise import real_part
from dy2st.library.numpy.reductions import count_along, kept, reduced_axes, without_nan
from dy2st.library.numpy.registry import stands_for
from dy2st.library.numpy.ufuncs import mask_of
from dy2st.trace.control.branches import branch, require
from dy2st.trace.values.kinds import Array
from dy2st.trace.values.memory_order import order_for


def squared_size(value: Value) -> Value:
    real = real_part(value)
    return real * real + imag(value) * imag(value) if value.dtype.kind == "c" else real * real


def root_of_squares(total: Value) -> Value:
    """A square root. In this form, JAX too finds a slope of zero for a length of zero."""
    is_zero = equal(total, 0)
    return sloped_like(where(is_zero, 0, sqrt(where(is_zero, 1, total))), sqrt(total))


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
    if value.dtype.kind not in "fc" or (dtype is not None and name != "mean") or ddof is None:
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
    if weight.rank == value.rank and list(axes_of(axis, value.rank)) == sorted(axes):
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
    freedom = maximum(length(data, 1) - integer_of(spare), 0)
    return centred @ adjoint(centred) * (1 / cast(freedom, data.dtype))


@stands_for(np.cov)
def _cov(m: Any, y: Any = None, rowvar: Any = True, bias: Any = False, ddof: Any = None) -> Any:
    covariance = _covariance(m, y, rowvar, int(not flag(bias)) if ddof is None else ddof)
    return _unless_single(covariance, Array.holding, covariance)


@stands_for(np.corrcoef)
def _corrcoef(x: Any, y: Any = None, rowvar: Any = True) -> Any:
    covariance = _covariance(x, y, rowvar, 1)
    if covariance.dtype.kind == "c":
        raise NotImplementedError
    spread = sqrt(views.read(covariance, views.Window.of([0, 0], [length(covariance, 0)])))
    correlation = minimum(maximum(covariance / expanded(spread, 1) / spread, -1), 1)
    return _unless_single(covariance, lambda variance: result(variance / variance), correlation)


def _unless_single(covariance: Value, single: Callable[[Value], Any], matrix: Value) -> Any:
    """NumPy squeezes the matrix of a single variable."""
    return branch(
        equal(length(covariance, 0), 1),
        lambda: single(indexed(indexed(covariance, 0, 0), 0, 0)),
        lambda: Array.holding(matrix),
    )
