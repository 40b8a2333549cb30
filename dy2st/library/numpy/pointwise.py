"""Element-wise functions that are not ufuncs, and comparisons of whole arrays."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import indexed, length
from dy2st.graph.ops.control import as_test, repeat
from dy2st.graph.ops.models import sloped_like
from dy2st.graph.ops.reductions import everywhere
from dy2st.library.numpy.operands import (
    as_array,
    broadcast,
    common_dtype,
    fitted,
    flag,
    inexact,
    promoted,
    result,
    value_of,
    weak_type,
)
from dy2st.library.numpy.registry import stands_for
from dy2st.library.numpy.sharing import perhaps_view_by
from dy2st.library.numpy.ufuncs import apply_ufunc, compute
from dy2st.trace.concrete import concrete_index
from dy2st.trace.control.branches import branch
from dy2st.trace.libraries import NO_VALUE
from dy2st.trace.python.iteration import fixed_items
from dy2st.trace.values.kinds import (
    IMPLEMENTATIONS,
    Array,
    class_of,
    fail,
    implements,
    number_value,
    wrap,
)
from dy2st.trace.values.memory_order import order_for

_EXACT_POWERS_OF_TEN = 22
_ROUNDING_COPIES_INTEGERS = np.round(_whole := np.zeros(1, int)) is not _whole


@stands_for(np.where)
def where(condition: Any, *sides: Any) -> Any:
    if not sides:
        return IMPLEMENTATIONS[np.nonzero](condition)
    if len(sides) != 2:
        fail(ValueError, "either both or neither of x and y should be given")
    dtype = common_dtype(*sides)
    yes, no = (ops.cast(value_of(side), dtype) for side in sides)
    chosen = ops.where(*broadcast([value_of(condition, bool), yes, no]))
    return Array.holding(chosen, order_for(condition, *sides))


@stands_for(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Array:
    tests, choices = list(map(value_of, fixed_items(condlist))), fixed_items(choicelist)
    if len(tests) != len(choices) or not tests or any(test.dtype != bool for test in tests):
        raise NotImplementedError
    *values, chosen = promoted(*choices, default)
    for test, value in zip(tests[::-1], values[::-1]):
        chosen = ops.where(*broadcast([test, value, chosen]))
    return Array.holding(chosen)


@stands_for(np.ndarray.clip)
def _clip_method(a: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
    if (array := as_array(a)).dtype.kind == "c":
        raise NotImplementedError
    if array.dtype.kind in "iu":  # a Python int beyond the dtype's range clips nothing
        limits = np.iinfo(array.dtype)
        if weak_type(min) is int:
            min = wrap(ops.maximum(number_value(min), Constant(int(limits.min))))
        if weak_type(max) is int and array.dtype != np.uint64:
            max = wrap(ops.minimum(number_value(max), Constant(int(limits.max))))
    if min is None and max is None:
        return apply_ufunc(np.positive, array, out=out)
    if min is None or max is None:
        ufunc, bound = (np.minimum, max) if min is None else (np.maximum, min)
        return apply_ufunc(ufunc, array, bound, out=out)
    # Of two equal zeros, NumPy keeps the element if each bound is one number, and else the bound.
    sizes = [size for bound in (min, max) if not weak_type(bound) for size in value_of(bound).shape]
    step = -1 if all(size == 1 for size in sizes) else 1
    raised = _second_of_equals(np.maximum, (array, min)[::step], common_dtype(array, min, max))
    return _second_of_equals(np.minimum, (raised, max)[::step], None, out)


def _second_of_equals(extreme: np.ufunc, pair: Any, dtype: Any, out: Any = None) -> Any:
    if ops.ORDERS_ZEROS and (value := compute(extreme, *pair, dtype=dtype)).dtype.kind == "f":
        second = value_of(pair[1], value.dtype)
        value = sloped_like(ops.where(ops.equal(value, second), second, value), value)
        return apply_ufunc(np.positive, result(value, order_for(*pair)), out=out)
    return apply_ufunc(extreme, *pair, dtype=dtype, out=out)


@stands_for(np.clip)
def _clip(
    a: Any, a_min: Any = NO_VALUE, a_max: Any = NO_VALUE, out: Any = None, **bounds: Any
) -> Any:
    given = [bound for bound in (a_min, a_max) if bound is not NO_VALUE]
    if len(given) == 1 or (given and bounds) or not set(bounds) <= {"min", "max"}:
        raise NotImplementedError
    low, high = given or (bounds.get("min"), bounds.get("max"))
    return _clip_method(a, low, high, out)


@stands_for(np.round, np.around, np.ndarray.round)
def _round(a: Any, decimals: Any = 0) -> Any:
    value, digits = value_of(a), concrete_index(decimals)
    if value.dtype.kind in "iu" and digits >= 0:
        is_itself = isinstance(a, Array) and not _ROUNDING_COPIES_INTEGERS
        return a if is_itself and a.ndim else result(value, order_for(a))
    if value.dtype.kind != "f" or abs(digits) > _EXACT_POWERS_OF_TEN:
        raise NotImplementedError
    factor = 10.0 ** abs(digits)
    scaled = ops.rint(value * factor) / factor if digits >= 0 else ops.rint(value / factor) * factor
    return result(scaled, order_for(a))


def real_part(value: Value) -> Value:
    return ops.cast(value, np.finfo(value.dtype).dtype) if value.dtype.kind == "c" else value


def imaginary_part(value: Value) -> Value:
    is_complex = value.dtype.kind == "c"
    return ops.imag(value) if is_complex else views.zeros(value.dtype, views.shape_of(value))


def _part(part: Any, a: Any) -> Any:
    a = a * 1 if class_of(a) is bool else a
    if weak_type(a):
        value = part(number_value(a))
        return wrap(ops.cast(value, value.dtype, python=True))
    value = value_of(a)
    if isinstance(a, Array) and value.dtype.kind == "c":
        return perhaps_view_by("real" if part is real_part else "imag", part(value), a)
    if isinstance(a, Array):
        return a if part is real_part else Array.holding(part(value), writeable=False)
    return result(part(value))


stands_for(np.real, np.ndarray.real)(partial(_part, real_part))
stands_for(np.imag, np.ndarray.imag)(partial(_part, imaginary_part))


def _set_part(name: str, array: Array, new: Any) -> None:
    if array.dtype.kind != "c":
        if name == "imag":
            fail(TypeError, "array does not have imaginary part to set")
        return array.write(fitted(value_of(new, array.dtype), array.window.shape))
    parts = {"real": real_part(array.read()), "imag": ops.imag(array.read())}
    parts[name] = fitted(value_of(new, parts[name].dtype), array.window.shape)
    array.write(ops.complex_(*parts.values()))


for _name in ("real", "imag"):
    implements((np.ndarray, _name))(partial(_set_part, _name))


@stands_for(np.ndarray.conj, np.ndarray.conjugate)
def _conjugate(a: Any) -> Any:
    return apply_ufunc(np.conjugate, a) if a.dtype.kind == "c" else a


@stands_for(np.angle)
def _angle(z: Any, deg: Any = False) -> Any:
    value = value_of(z)
    rise = ops.imag(value) if value.dtype.kind == "c" else 0
    angle = compute(np.arctan2, rise, real_part(value))
    return result(angle * (180 / math.pi) if flag(deg) else angle, order_for(z))


@stands_for(np.sinc)
def _sinc(x: Any) -> Any:
    angle = inexact(value_of(x)) * math.pi
    is_zero = ops.equal(angle, 0)
    ratio = ops.where(is_zero, 1, ops.sin(angle) / ops.where(is_zero, 1, angle))
    series: Value = ops.number_like(1, angle)
    for k in range(20, 0, -2):
        series = 1 - series * (angle * angle) / (k * (k + 1))
    # Near zero, the slopes of the ratio are small differences of large terms.
    model = ops.where(ops.absolute(angle) < 1, series, ratio)
    return result(sloped_like(ratio, model), order_for(x))


@stands_for(np.nan_to_num)
def _nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    value = cleaned = value_of(x)
    if value.dtype.kind == "c":
        raise NotImplementedError
    if value.dtype.kind == "f":
        largest = np.finfo(value.dtype).max
        for test, new in (
            (ops.isnan(value), nan),
            (ops.equal(value, math.inf), largest if posinf is None else posinf),
            (ops.equal(value, -math.inf), -largest if neginf is None else neginf),
        ):
            cleaned = ops.where(
                test, fitted(value_of(new, value.dtype), views.shape_of(value)), cleaned
            )
    if flag(copy) or not isinstance(x, Array):
        return result(cleaned, order_for(x))
    x.write(cleaned)
    return x if x.ndim else result(cleaned)


def _is_infinity(infinity: float, x: Any) -> Any:
    if (value := value_of(x)).dtype.kind != "f":
        raise NotImplementedError
    return result(ops.equal(value, infinity), order_for(x))


stands_for(np.isposinf)(partial(_is_infinity, math.inf))
stands_for(np.isneginf)(partial(_is_infinity, -math.inf))


@stands_for(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    coefficients, points = promoted(value_of(p), value_of(x))
    if coefficients.rank != 1 or coefficients.shape == (0,):
        raise NotImplementedError

    def horner(index: Value, total: Value) -> list[Value]:
        return [total * points + indexed(coefficients, 0, index)]

    total = views.zeros(points.dtype, views.shape_of(points))
    if isinstance(count := coefficients.shape[0], int) and count <= 16:  # unrolled, it fuses
        for index in range(count):
            (total,) = horner(Constant(index), total)
        return result(total, order_for(x))
    return result(repeat(length(coefficients, 0), [total], horner)[0], order_for(x))


def _closeness(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Value:
    if not weak_type(b):
        b = value_of(b)
        b = as_array(ops.cast(b, np.result_type(b.dtype, 1.0)))
    elif weak_type(b) is int:
        b = b * 1.0
    a = a if weak_type(a) else as_array(a)
    is_near = compute(np.less_equal, abs(a - b), atol + rtol * abs(b))
    is_near = compute(np.bitwise_and, is_near, compute(np.isfinite, b))
    is_close = compute(np.bitwise_or, is_near, compute(np.equal, a, b))
    return _or_both_nan(is_close, a, b) if flag(equal_nan) else is_close


def _or_both_nan(same: Value, a: Any, b: Any) -> Value:
    both = compute(np.bitwise_and, compute(np.isnan, a), compute(np.isnan, b))
    return compute(np.bitwise_or, same, both)


@stands_for(np.isclose)
def _isclose(*args: Any, **options: Any) -> Any:
    return result(_closeness(*args, **options), order_for(*args[:2]))


@stands_for(np.allclose)
def _allclose(*args: Any, **options: Any) -> Any:
    return wrap(as_test(everywhere(_closeness(*args, **options))))


@stands_for(np.array_equal)
def _array_equal(a1: Any, a2: Any, equal_nan: Any = False) -> Any:
    left, right, nan_is_equal = value_of(a1), value_of(a2), flag(equal_nan)
    same_shape: Value = Constant(left.rank == right.rank)
    for sizes in zip(views.shape_of(left), views.shape_of(right)):
        same_shape = same_shape & ops.equal(*sizes)

    def compare() -> Any:
        same = compute(np.equal, left, right)
        return wrap(as_test(everywhere(_or_both_nan(same, left, right) if nan_is_equal else same)))

    return branch(same_shape, compare, lambda: False)
