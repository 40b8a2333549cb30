"""Python's own arithmetic on built-in numbers, with its errors."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from dy2st.errors import IntegerOverflow
from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops.integers import divide_integers
from dy2st.trace.control.branches import branch, refuse_unless, require
from dy2st.trace.python import complex_numbers, modular
from dy2st.trace.values.facts import known
from dy2st.trace.values.kinds import Scalar, class_of, number_value, run_at_trace_time, wrap

_KINDS = [bool, int, float, complex]


def converted(number: Any, kind: type) -> Value:
    if isinstance(number, Scalar):
        return ops.cast(number.value, kind, python=True)
    return number_value(run_at_trace_time(kind, number))


def _shifting(op: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def shift(number: Value, count: Value) -> Value:
        require(count >= 0, ValueError, "negative shift count")
        return op(number, count)

    return shift


def real_power(base: Value, exponent: Value) -> Value:
    """C's `pow`. NumPy takes a power of 0.5 for a square root, which differs at -0.0 and -inf."""
    if isinstance(exponent, Constant) and exponent.data != 0.5:
        return base * base if exponent.data == 2 else base**exponent
    unsigned = ops.where(ops.isinf(base), math.inf, base + 0.0)
    return ops.where(ops.equal(exponent, 0.5), unsigned, base) ** exponent


def _float_power(base: Value, exponent: Value) -> Value:
    if not (isinstance(exponent, Constant) and exponent.data >= 0):
        require(
            ops.not_equal(base, 0) | ops.logical_not(exponent < 0) | ops.isinf(exponent),
            ZeroDivisionError,
            "0.0 cannot be raised to a negative power",
        )
    is_whole = ops.logical_not(ops.floor(exponent) < exponent)
    if known(is_whole) != Constant(True):
        refuse_unless(
            is_whole | ops.logical_not(base < 0) | ops.isinf(base),
            "A negative float to a fractional power is complex in Python.",
            "use np.power, or make the base complex.",
        )
    result = real_power(base, exponent)
    in_range = ops.logical_not(ops.isinf(result)) | ops.isinf(base) | ops.isinf(exponent)
    require(in_range, OverflowError, 34, "Numerical result out of range")
    return result


def _power(base: Value, exponent: Value) -> Any:
    if not base.type.is_int:
        return _float_power(base, exponent)
    floats = [ops.cast(number, float, python=True) for number in (base, exponent)]
    if isinstance(exponent, Constant) and exponent.data >= 0:
        return base * base if exponent.data == 2 else base**exponent
    # An int for some exponents and a float for others: `branch` keeps both exact.
    return branch(exponent >= 0, lambda: wrap(base**exponent), lambda: wrap(_float_power(*floats)))


# Each operator, the narrowest kind that it computes in, and the widest that it takes.
_OPERATORS: dict[Any, tuple[Callable[..., Any], type, type]] = {
    operator.add: (ops.add, int, complex),
    operator.sub: (ops.subtract, int, complex),
    operator.mul: (ops.multiply, int, complex),
    operator.truediv: (ops.divide, float, complex),
    operator.floordiv: (ops.floor_divide, int, float),
    operator.mod: (modular.remainder, int, float),
    operator.pow: (_power, int, complex),
    operator.lshift: (_shifting(ops.left_shift), int, int),
    operator.rshift: (_shifting(ops.right_shift), int, int),
    operator.and_: (modular.masked, bool, int),
    operator.or_: (ops.bitwise_or, bool, int),
    operator.xor: (ops.bitwise_xor, bool, int),
    operator.eq: (ops.equal, bool, complex),
    operator.ne: (ops.not_equal, bool, complex),
    operator.lt: (ops.less, bool, float),
    operator.le: (ops.less_equal, bool, float),
    operator.gt: (operator.gt, bool, float),
    operator.ge: (operator.ge, bool, float),
    operator.neg: (ops.negative, int, complex),
    operator.pos: (lambda number: number, int, complex),
    operator.invert: (ops.invert, int, int),
    abs: (ops.absolute, int, complex),
}


_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)


def _fits_64_bits(number: Any) -> bool:
    return isinstance(number, Scalar) or dims.INT_MIN <= number <= dims.INT_MAX


def _is_wide(number: Any) -> bool:
    """Whether a number may be an int that no float equals."""
    if class_of(number) is not int:
        return False
    bounds = dims.hull([number.value.type.content]) if isinstance(number, Scalar) else [number]
    return max(map(abs, bounds)) > 2**53


def _may_round_twice(top: Any, bottom: Any) -> bool:
    is_power_of_two = type(bottom) is int and bottom.bit_count() == 1
    fit = _fits_64_bits(top) and _fits_64_bits(bottom)
    return fit and not is_power_of_two and (_is_wide(top) or _is_wide(bottom))


def _compare_exactly(compare: Callable[..., Value], left: Any, right: Any) -> Value:
    """As floats, unless rounding the int has made a tie: Python compares the true values."""
    first, second = converted(left, float), converted(right, float)
    if any(isinstance(side, Constant) and not abs(side.data) >= 2**53 for side in (first, second)):
        return compare(first, second)
    residues = [_residue(left, first), _residue(right, second)]
    return ops.where(ops.equal(first, second), compare(*residues), compare(first, second))


def _residue(number: Any, rounded: Value) -> Value:
    """What a number exceeds its nearest float by."""
    if class_of(number) is not int:
        return Constant(0.0)
    if not isinstance(number, Scalar):
        return Constant(float(number - int(float(number))))
    low = number.value & Constant(2**32 - 1)
    high = ops.cast(ops.bitwise_xor(number.value, low), float, python=True)
    return (high - rounded) + ops.cast(low, float, python=True)


def arithmetic(function: Any, *numbers: Any) -> Any:
    classes = list(map(class_of, numbers))
    emit, narrowest, widest = _OPERATORS.get(function, (None, bool, None))
    kind = max(narrowest, *classes, key=_KINDS.index)
    if emit is None or widest is None or _KINDS.index(kind) > _KINDS.index(widest):
        return run_at_trace_time(
            function, *(cls(1) for cls in classes)
        )  # raises Python's TypeError
    if function in _COMPARISONS and kind is not complex and any(map(_is_wide, numbers)):
        if kind is float or not all(map(_fits_64_bits, numbers)):
            return wrap(_compare_exactly(emit, *numbers))
    if function is operator.truediv and set(classes) == {int} and _may_round_twice(*numbers):
        emit, kind = divide_integers, int
    if function is operator.mod and kind is int and numbers[1] == 2**63:
        return arithmetic(operator.and_, numbers[0], dims.INT_MAX)
    operands = [converted(number, kind) for number in numbers]
    if function in (operator.truediv, operator.floordiv, operator.mod):
        try:
            function(classes[0](1), classes[1](0))
        except ZeroDivisionError as error:  # its wording varies with the types and the version
            require(ops.not_equal(operands[1], 0), ZeroDivisionError, *error.args)
    if kind is complex and function in complex_numbers.OPERATORS:
        return wrap(
            complex_numbers.apply(function, operands, [cls is not complex for cls in classes])
        )
    result = emit(*operands)
    if (
        function in _COMPARISONS
        and isinstance(result, Constant)
        and any(map(modular.has_assumed_bounds, operands))
    ):
        return wrap(_compare_exactly(emit, *numbers))  # so that the product's check stays
    return wrap(result) if isinstance(result, Value) else result


def to_int(value: Value) -> Value:
    """Truncate as `int` does."""
    if value.dtype.kind == "f":
        require(
            ops.logical_not(ops.isnan(value)), ValueError, "cannot convert float NaN to integer"
        )
        require(ops.isfinite(value), OverflowError, "cannot convert float infinity to integer")
    if value.dtype.kind == "f" or value.dtype == np.uint64:
        fits = value < 2**63 if value.dtype.kind == "u" else (value < 2**63) & (value >= -(2**63))
        refuse_unless(
            fits, "A Python int grew past 64 bits.", "keep it as a float.", IntegerOverflow
        )
    return ops.cast(value, int, python=True)
