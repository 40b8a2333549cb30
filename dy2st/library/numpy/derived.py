"""Functions that are a line or two over the others.

NumPy hands a call on a traced array to its stand-in, so these are written in NumPy itself.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dy2st.graph.ops import views
from dy2st.graph.ops.axes import flattened, length, placed, size_product
from dy2st.graph.ops.elementwise import equal, maximum, not_equal
from dy2st.graph.ops.reductions import everywhere
from dy2st.library.numpy.grids import arange, linspace
from dy2st.library.numpy.indexing import write_cyclically
from dy2st.library.numpy.operands import (
    as_array,
    axis_of,
    checked_sizes,
    inexact,
    integer_of,
    line_of,
    promoted,
    value_of,
)
from dy2st.library.numpy.reductions import without_nan
from dy2st.library.numpy.registry import stands_for
from dy2st.library.numpy.shapes import ravel
from dy2st.trace.control.branches import require
from dy2st.trace.python.iteration import fixed_items
from dy2st.trace.values.kinds import Array, wrap


def _array(thing: Any, kinds: str = "biufc", ranks: range = range(65)) -> Any:
    """The argument as an array. Any other kind of dtype, or rank, is left to NumPy."""
    array = as_array(thing)
    if array.dtype.kind not in kinds or array.ndim not in ranks:
        raise NotImplementedError
    return array


_VECTOR, _STACK, _NOT_SCALAR = range(1, 2), range(2, 65), range(1, 65)


@stands_for(np.fix)
def _fix(x: Any) -> Any:
    return np.trunc(_array(x, "f", _NOT_SCALAR))


@stands_for(np.geomspace)
def _geomspace(start: Any, stop: Any, num: Any = 50) -> Any:
    first, last = (_array(inexact(value_of(end)), "f") for end in (start, stop))
    if first.dtype != float or last.dtype != float:
        raise NotImplementedError
    is_nonzero = everywhere(not_equal(first.read(), 0)) & everywhere(not_equal(last.read(), 0))
    require(is_nonzero, ValueError, "Geometric sequence cannot include zero")
    sign = np.sign(first)
    first, last = first / sign, last / sign
    points = 10.0 ** linspace(np.log10(first), np.log10(last), num)
    points[-1:], points[:1] = last, first
    return points * sign


@stands_for(np.ediff1d)
def _ediff1d(ary: Any) -> Any:
    line = np.ravel(_array(ary))
    return line[1:] - line[:-1]


@stands_for(np.unwrap)
def _unwrap(p: Any, discont: Any = None, axis: Any = -1, *, period: Any = math.tau) -> Any:
    if type(period) not in (int, float) or type(discont) not in (int, float, type(None)):
        raise NotImplementedError
    angles = np.moveaxis(_array(p, "f", _NOT_SCALAR), axis, -1)
    steps, half = np.diff(angles), period / 2
    folded = (steps + half) % period - half
    folded = np.where(np.equal(folded, -half) & (steps > 0), half, folded)
    is_smooth, unwrapped = abs(steps) < (half if discont is None else discont), np.copy(angles)
    unwrapped[..., 1:] += np.cumsum(np.where(is_smooth, 0, folded - steps), -1)
    return np.moveaxis(unwrapped, -1, axis)


@stands_for(np.nancumprod)
def _nancumprod(a: Any, axis: Any = None) -> Any:
    return np.cumprod(_array(without_nan(a, 1)), axis)


@stands_for(np.cumulative_sum)
def _cumulative_sum(x: Any, /, *, axis: Any = None) -> Any:
    return np.cumsum(_array(x, ranks=_VECTOR if axis is None else _NOT_SCALAR), axis)


@stands_for(np.compress)
def _compress(condition: Any, a: Any, axis: Any = None) -> Any:
    return np.take(_array(a), np.flatnonzero(_array(condition, ranks=_VECTOR)), axis)


@stands_for(np.ndarray.compress)
def _compress_method(a: Any, condition: Any, axis: Any = None) -> Any:
    return _compress(condition, a, axis)


@stands_for(np.extract)
def _extract(condition: Any, arr: Any) -> Any:
    return np.take(_array(arr), np.flatnonzero(_array(condition)))


@stands_for(np.choose, np.ndarray.choose)
def _choose(a: Any, choices: Any, *, mode: str = "raise") -> Any:
    picks, options = _array(a, "iu", _NOT_SCALAR), promoted(*fixed_items(choices))
    if mode not in ("raise", "wrap", "clip") or picks.dtype == np.uint64:
        raise NotImplementedError
    if mode != "raise":
        picks = picks % len(options) if mode == "wrap" else np.clip(picks, 0, len(options) - 1)
    is_valid = value_of((picks >= 0) & (picks < len(options)))
    require(everywhere(is_valid), ValueError, "invalid entry in choice array")
    chosen = _array(options[0])
    for number, option in enumerate(options):
        chosen = np.where(np.equal(picks, number), _array(option), chosen)
    return chosen


@stands_for(np.resize)
def _resize(a: Any, new_shape: Any) -> Any:
    source, sizes = flattened(value_of(a)), checked_sizes(new_shape)
    blank = views.zeros(source.dtype, [maximum(length(source, 0), 1)])  # nothing resizes to zeros
    made = Array.holding(views.zeros(source.dtype, sizes))
    write_cyclically(ravel(made), placed(blank, 0, 0, source))
    return made


@stands_for(np.unstack)
def _unstack(x: Any, /, *, axis: Any = 0) -> Any:
    return fixed_items(np.moveaxis(_array(x, ranks=_NOT_SCALAR), axis, 0))


@stands_for(np.rollaxis)
def _rollaxis(a: Any, axis: Any) -> Any:
    return np.moveaxis(_array(a), axis_of(axis, _array(a).ndim), 0)


@stands_for(np.polyder)
def _polyder(p: Any) -> Any:
    coefficients = _array(p, ranks=_VECTOR)
    return coefficients[:-1] * arange(coefficients.shape[0] - 1, 0, -1)


@stands_for(np.polyfit)
def _polyfit(x: Any, y: Any, deg: Any) -> Any:
    points, heights = _array(x, ranks=_VECTOR) + 0.0, _array(y, ranks=range(1, 3)) + 0.0
    count = points.window.shape[0]
    require(integer_of(deg) >= 0, ValueError, "expected deg >= 0")
    require(count > 0, TypeError, "expected non-empty vector for x")
    require(
        equal(count, heights.window.shape[0]), TypeError, "expected x and y to have same length"
    )
    powers = np.vander(points, wrap(integer_of(deg) + 1))
    scales = np.linalg.norm(powers, axis=0)
    tolerance = wrap(count) * np.finfo(points.dtype).eps
    return np.transpose(
        np.transpose(np.linalg.lstsq(powers / scales, heights, tolerance)[0]) / scales
    )


@stands_for(np.linalg.cond)
def _cond(x: Any) -> Any:
    matrix = _array(x, ranks=_STACK)
    is_filled = size_product(matrix.window.shape[-2:]) > 0
    require(is_filled, np.linalg.LinAlgError, "cond is not defined on empty arrays")
    values: Any = np.linalg.svdvals(matrix)
    ratio = values[..., 0] / values[..., -1]
    return np.where(np.isnan(ratio), np.inf, ratio)[()]


@stands_for(np.linalg.vector_norm)
def _vector_norm(x: Any, /, *, axis: Any = None, ord: Any = 2) -> Any:
    if isinstance(axis, tuple):
        raise NotImplementedError
    line, axis = line_of(x, axis)
    return np.linalg.norm(_array(line), ord, axis)


@stands_for(np.linalg.matrix_norm)
def _matrix_norm(x: Any, /, *, keepdims: Any = False, ord: Any = "fro") -> Any:
    return np.linalg.norm(_array(x), ord, (-2, -1), keepdims)


@stands_for(np.linalg.trace)
def _trace(x: Any, /, *, offset: Any = 0) -> Any:
    return np.trace(_array(x), offset, -2, -1)


@stands_for(np.linalg.diagonal)
def _diagonal(x: Any, /, *, offset: Any = 0) -> Any:
    return np.diagonal(_array(x), offset, -2, -1)


@stands_for(np.linalg.outer)
def _outer(x1: Any, x2: Any, /) -> Any:
    return np.outer(_array(x1, ranks=_VECTOR), _array(x2, ranks=_VECTOR))


@stands_for(np.linalg.tensordot)
def _tensordot(x1: Any, x2: Any, /, *, axes: Any = 2) -> Any:
    return np.tensordot(_array(x1), x2, axes)
