"""Arrays that follow from their positions: ranges, grids, diagonals and triangles."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from dy2st.graph.ir import Constant, Value, is_constant
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import coordinate, expanded, flattened, length, moved
from dy2st.graph.ops.control import FALSE
from dy2st.graph.ops.elementwise import (
    cast,
    ceil,
    equal,
    floor,
    isfinite,
    logical_not,
    maximum,
    not_equal,
    signbit,
    where,
)
from dy2st.graph.ops.indexing import INDEX, nonzero
from dy2st.graph.ops.linalg import offsets
from dy2st.graph.ops.reductions import anywhere
from dy2st.graph.ops.views import Window
from dy2st.library.numpy.indexing import true_positions, write_cyclically
from dy2st.library.numpy.operands import (
    as_array,
    axis_of,
    broadcast_fully,
    checked_sizes,
    common_dtype,
    dtype_of,
    flag,
    inexact,
    integer_of,
    promoted,
    result,
    stack,
    value_of,
)
from dy2st.library.numpy.reductions import accumulate
from dy2st.library.numpy.registry import stands_for
from dy2st.library.numpy.shapes import diagonal, diagonal_of
from dy2st.library.numpy.ufuncs import compute
from dy2st.trace.calls import call
from dy2st.trace.concrete import index_value
from dy2st.trace.control.branches import refuse_unless, require
from dy2st.trace.values.facts import known
from dy2st.trace.values.kinds import Array, class_of, fail, pick, wrap
from dy2st.trace.values.memory_order import order_for

_EQUAL_INFINITIES_SPAN_NOTHING = np.lib.NumpyVersion(np.__version__) >= "2.6.0"


def _count_of_range(start: Any, stop: Any, step: Any) -> Value:
    """It is negative where the range runs the wrong way."""
    require(not_equal(value_of(step), 0), ZeroDivisionError, "division by zero")
    if all(value_of(bound).dtype == INDEX for bound in (start, stop, step)):
        return -((index_value(start) - index_value(stop)) // index_value(step))
    span = stop - start
    ratio = value_of(span / step)
    require(isfinite(ratio), ValueError, "arange: cannot compute length")
    has_underflowed = equal(ratio, 0) & not_equal(value_of(span), 0) & logical_not(signbit(ratio))
    return index_value(call(int, wrap(where(has_underflowed, 1, ceil(ratio)))))


@stands_for(np.arange)
def arange(start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None) -> Array:
    start, stop = (0, start) if stop is None else (0 if start is None else start, stop)
    step = 1 if step is None else step
    bounds = list(map(value_of, (start, stop, step)))
    dtype = dtype_of(np.result_type(INDEX, *(b.dtype for b in bounds)) if dtype is None else dtype)
    if dtype.kind in "bc" or any(bound.shape or bound.dtype.kind in "bc" for bound in bounds):
        raise NotImplementedError
    positions = views.iota(maximum(_count_of_range(start, stop, step), 0))
    values, first = cast(positions, dtype), cast(bounds[0], dtype)
    if dtype.kind in "iu" and bounds[0].dtype.kind in "iu" and bounds[2].dtype.kind in "iu":
        stride = cast(bounds[2], dtype)
        values = values if is_constant(stride, 1) else values * stride
        return Array.holding(values if is_constant(first, 0) else first + values)
    second = cast(value_of(start + step), dtype)
    values = first + values * (second - first)
    if not all(bound.dtype.kind in "iu" for bound in bounds):  # NumPy stores the first two as such
        values = where(positions < 2, where(positions < 1, first, second), values)
    return Array.holding(values)


@stands_for(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    retstep: Any = False,
    dtype: Any = None,
    axis: Any = 0,
) -> Any:
    count = index_value(num)
    require(count >= 0, ValueError, "Number of samples must be non-negative.")
    first, last = broadcast_fully(list(map(inexact, promoted(start, stop, 1.0)[:2])))
    steps = count - 1 if flag(endpoint) else count
    span, divisor = last - first, cast(maximum(steps, 1), first.dtype)
    if _EQUAL_INFINITIES_SPAN_NOTHING:
        span = where(equal(first, last) & logical_not(isfinite(first)), 0, span)
    step = span / divisor
    position = coordinate([count, *views.shape_of(first)], 0)
    vanishes = anywhere(equal(step, 0))  # perhaps by underflow, so NumPy then divides last
    points = cast(position, first.dtype) / where(vanishes, divisor, 1)
    points = points * where(vanishes, span, step) + first
    if flag(endpoint):
        points = where(equal(position, cast(maximum(steps, 1), INDEX)), last, points)
    if dtype is not None:
        points = cast(floor(points) if dtype_of(dtype).kind in "iu" else points, dtype_of(dtype))
    axis = axis_of(axis, points.rank)
    made = Array.holding(moved(points, 0, axis), None if axis else "C")
    if not flag(retstep):
        return made
    if known(steps > 0) == FALSE:
        return made, np.nan
    reason = "`np.linspace` has no step to give for so few points."
    refuse_unless(steps > 0, reason, "leave `retstep` out.")
    return made, result(step)


@stands_for(np.logspace)
def _logspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True, base: Any = 10.0) -> Any:
    if value_of(base).shape:
        raise NotImplementedError
    return result(compute(np.power, base, linspace(start, stop, num, endpoint)))


def _bounds_of(key: slice) -> tuple[Any, Any, Any]:
    start, stop, step = map(pick, (key.start, key.stop, key.step))
    return 0 if start is None else start, stop, 1 if step is None else step


def _is_count(step: Any) -> bool:
    """In `np.mgrid` and `np.r_`, an imaginary step is a number of points."""
    return issubclass(class_of(step), complex | np.complexfloating)


def points_of(key: slice) -> Array:
    """What a slice means to `np.r_`."""
    start, stop, step = _bounds_of(key)
    if _is_count(step):
        return linspace(start, stop, call(int, abs(step)))
    return arange(start, stop, step)


def _grid_lines(keys: Sequence[slice], may_be_empty: bool) -> list[Value]:
    """Neither `arange` nor `linspace` rounds as `np.mgrid` does."""
    bounds, lines = list(map(_bounds_of, keys)), []
    numbers = [abs(n) if _is_count(n) else n for three in bounds for n in three]
    dtype = common_dtype(0, *numbers)
    for start, stop, step in bounds:
        if _is_count(step):
            count = index_value(call(int, abs(step)))
            step = (stop - start) / wrap(where(equal(count, 1), Constant(1), count - 1))
        else:
            count = _count_of_range(start, stop, step)
        require((count >= 0) | Constant(may_be_empty), ValueError, "negative dimensions")
        line = compute(np.multiply, cast(views.iota(maximum(count, 0)), dtype), step)
        lines.append(cast(compute(np.add, line, start), dtype))
    return lines


def _crossed(vectors: list[Value], sparse: bool) -> list[Value]:
    """Each vector along its own axis of the grid that they span."""
    shape, grids = [length(vector, 0) for vector in vectors], []
    for axis, vector in enumerate(vectors):
        sizes = [size if k == axis or not sparse else 1 for k, size in enumerate(shape)]
        grids.append(views.read(vector, Window.of([axis], sizes)))
    return grids


@stands_for(type(np.mgrid).__getitem__)
def _grid(owner: Any, key: Any) -> Any:
    if isinstance(key, slice):
        if _is_count(_bounds_of(key)[2]):
            return Array.holding(_grid_lines([key], True)[0])
        return points_of(key)
    sparse = class_of(owner) is type(np.ogrid)
    grids = _crossed(_grid_lines(key, sparse), sparse)
    return tuple(map(Array.holding, grids)) if sparse else Array.holding(stack(grids, ""))


@stands_for(np.meshgrid)
def _meshgrid(*xi: Any, sparse: Any = False, indexing: str = "xy") -> tuple[Array, ...]:
    if indexing not in ("xy", "ij"):
        fail(ValueError, "Valid values for `indexing` are 'xy' and 'ij'.")
    order = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    grids = _crossed([flattened(value_of(xi[k])) for k in order], flag(sparse))
    return tuple(Array.holding(grids[k]) for k in order)


@stands_for(np.ix_)
def _ix(*args: Any) -> tuple[Array, ...]:
    vectors = [as_array(arg) for arg in args]
    if any(vector.ndim != 1 or 0 in vector.window.dims for vector in vectors):
        raise NotImplementedError
    vectors = [
        as_array(nonzero(vector.read())) if vector.dtype == bool else vector for vector in vectors
    ]
    return tuple(
        vector[tuple(slice(None) if k == axis else None for k in range(len(vectors)))]
        for axis, vector in enumerate(vectors)
    )


@stands_for(np.indices)
def _indices(dimensions: Any, dtype: Any = int) -> Array:
    if not (shape := checked_sizes(dimensions)):
        raise NotImplementedError
    grids = [cast(coordinate(shape, axis), dtype_of(dtype)) for axis in range(len(shape))]
    return Array.holding(stack(grids, ""))


@stands_for(np.fromfunction)
def _fromfunction(function: Any, shape: Any, *, dtype: Any = float, **options: Any) -> Any:
    sizes = checked_sizes(shape)
    grids = [cast(coordinate(sizes, axis), dtype_of(dtype)) for axis in range(len(sizes))]
    return call(function, *map(Array.holding, grids), **options)


def _diagonal_numbers(rows: Any, columns: Any, k: Any) -> Value:
    """For each element of a matrix, how far it lies above the diagonal `k`."""
    shape = checked_sizes((rows, rows if columns is None else columns))
    return offsets(views.zeros(INDEX, shape)) - cast(integer_of(k), INDEX)


@stands_for(np.eye)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Array:
    return Array.holding(cast(equal(_diagonal_numbers(N, M, k), 0), dtype_of(dtype)))


@stands_for(np.identity)
def _identity(n: Any, dtype: Any = None) -> Array:
    return eye(n, dtype=dtype)


@stands_for(np.tri)
def _tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Array:
    rows, columns = (wrap(maximum(integer_of(size), 0)) for size in (N, N if M is None else M))
    return Array.holding(cast(_diagonal_numbers(rows, columns, k) <= 0, dtype_of(dtype)))


def _triangle(sign: int, m: Any, k: Any = 0) -> Array:
    value = value_of(m)
    if not value.shape:
        raise NotImplementedError
    value = expanded(value, 0, length(value, 0)) if value.rank == 1 else value
    inside = (offsets(value) - cast(integer_of(k), INDEX)) * sign >= 0
    return Array.holding(where(inside, value, 0), "C" if order_for(m) == "C" else None)


def _triangle_indices(sign: int, n: Any, k: Any = 0, m: Any = None) -> tuple[Array, ...]:
    rows, columns = (wrap(maximum(integer_of(size), 0)) for size in (n, n if m is None else m))
    return tuple(
        map(Array.holding, true_positions(_diagonal_numbers(rows, columns, k) * sign >= 0))
    )


stands_for(np.triu)(partial(_triangle, 1))
stands_for(np.tril)(partial(_triangle, -1))
stands_for(np.triu_indices)(partial(_triangle_indices, 1))
stands_for(np.tril_indices)(partial(_triangle_indices, -1))


@stands_for(np.diag_indices)
def _diag_indices(n: Any) -> tuple[Array, Array]:
    positions = arange(n)
    return positions, positions


@stands_for(np.diagflat)
def _diagflat(v: Any, k: Any = 0) -> Array:
    vector, offset = flattened(value_of(v)), index_value(k)
    size = length(vector, 0) + maximum(maximum(offset, -offset), 0)
    made = Array.holding(views.zeros(vector.dtype, [size, size]))
    diagonal_of(made, offset).write(vector)
    return made


@stands_for(np.diag)
def _diag(v: Any, k: Any = 0) -> Array:
    source = as_array(v)
    if source.ndim not in (1, 2):
        fail(ValueError, "Input must be 1- or 2-d.")
    return diagonal(source, k) if source.ndim == 2 else _diagflat(source, k)


@stands_for(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any) -> None:
    if not isinstance(a, Array) or a.ndim != 2:
        raise NotImplementedError
    line = diagonal_of(a, Constant(0))
    write_cyclically(line, value_of(val, a.dtype))


@stands_for(np.vander)
def _vander(x: Any, N: Any = None, increasing: Any = False) -> Array:
    points = value_of(x)
    if points.rank != 1:
        fail(ValueError, "x must be a one-dimensional array or sequence.")
    (count,) = checked_sizes(wrap(length(points, 0)) if N is None else N)
    dtype = np.result_type(points.dtype, INDEX)
    factors = expanded(cast(points, dtype), 1, count)
    factors = where(equal(coordinate(views.shape_of(factors), 1), 0), 1, factors)
    powers = value_of(accumulate(np.multiply, factors, 1))  # a power would round otherwise
    return Array.holding(powers if flag(increasing) else views.flip(powers, 1))
