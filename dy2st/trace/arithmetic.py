"""Python's own arithmetic on built-in numbers, with its errors."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from dy2st.errors import ConversionError
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops.control import check
from dy2st.recipe import Apply, Exit, Literal
from dy2st.trace.branches import branch, require
from dy2st.trace.state import user_location
from dy2st.trace.values import Scalar, class_of, known, natively, number_value, wrap

_KINDS = [bool, int, float, complex]


def converted(number: Any, kind: type) -> Value:
    if isinstance(number, Scalar):
        return ops.cast(number.value, kind, python=True)
    return number_value(natively(kind, number))


def refuse_unless(ok: Value, reason: str, fix: str, cls: type = ConversionError) -> None:
    """A refusal that only some data brings about, so that it has to wait until run time."""
    if known(ok) != Constant(True):
        error = Apply(cls, tuple(map(Literal, (reason, fix, user_location()))))
        check(known(ok), error=Exit(error), implicit=True)


def _dividing(op: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def divide(top: Value, bottom: Value) -> Value:
        require(ops.not_equal(bottom, 0), ZeroDivisionError, "division by zero")
        return op(top, bottom)

    return divide


def _shifting(op: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def shift(number: Value, count: Value) -> Value:
        require(count >= 0, ValueError, "negative shift count")
        return op(number, count)

    return shift


def _float_power(base: Value, exponent: Value) -> Value:
    if base.dtype.kind == "c":
        require(
            ops.not_equal(base, 0) | (ops.cast(exponent, float, python=True) >= 0),
            ZeroDivisionError,
            "zero to a negative power",
        )
        return base**exponent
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
    result = base * base if exponent == Constant(2.0) else base**exponent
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
    operator.truediv: (_dividing(ops.divide), float, complex),
    operator.floordiv: (_dividing(ops.floor_divide), int, float),
    operator.mod: (_dividing(ops.remainder), int, float),
    operator.pow: (_power, int, complex),
    operator.lshift: (_shifting(ops.left_shift), int, int),
    operator.rshift: (_shifting(ops.right_shift), int, int),
    operator.and_: (ops.bitwise_and, bool, int),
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


def arithmetic(function: Any, *numbers: Any) -> Any:
    classes = list(map(class_of, numbers))
    emit, narrowest, widest = _OPERATORS.get(function, (None, bool, None))
    kind = max(narrowest, *classes, key=_KINDS.index)
    if emit is None or widest is None or _KINDS.index(kind) > _KINDS.index(widest):
        return natively(function, *(cls(1) for cls in classes))  # raises Python's TypeError
    result = emit(*(converted(number, kind) for number in numbers))
    return wrap(result) if isinstance(result, Value) else result
