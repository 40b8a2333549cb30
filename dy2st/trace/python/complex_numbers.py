"""Python's arithmetic on built-in complex numbers, where it is not NumPy's."""

from __future__ import annotations

import operator
import sys
from collections.abc import Sequence
from typing import Any

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.trace.control.branches import refuse_unless, require

OPERATORS = (operator.add, operator.sub, operator.mul, operator.truediv, operator.pow, abs)
_MULTIPLIED_POWERS = range(1, 101)
_FIX = "use np.complex128."


def _parts(number: Value) -> tuple[Value, Value]:
    return ops.cast(number, float, python=True), ops.imag(number)


def _has_infinity(number: Value) -> Value:
    return ops.bitwise_or(*map(ops.isinf, _parts(number)))


def apply(function: Any, operands: Sequence[Value], were_real: Sequence[bool]) -> Value:
    if function is abs:
        return _absolute(*operands)
    if function is operator.pow:
        return _power(*operands)
    left, right = operands
    if sys.version_info >= (3, 14):
        return _mixed_mode(function, left, right, *were_real)
    return _quotient(left, right) if function is operator.truediv else function(left, right)


def _absolute(number: Value) -> Value:
    size = ops.absolute(number)
    in_range = ops.logical_not(ops.isinf(size)) | _has_infinity(number)
    require(in_range, OverflowError, "absolute value too large")
    return size


def _quotient(top: Value, bottom: Value, top_is_real: bool = False) -> Value:
    """Smith's method. NumPy multiplies by a reciprocal, so that its 3 / (10 + 0j) is not 0.3."""
    (a, b), (c, d) = _parts(top), _parts(bottom)
    is_flat = ops.absolute(c) >= ops.absolute(d)
    major, minor = ops.where(is_flat, c, d), ops.where(is_flat, d, c)
    ratio = minor / major
    size = major + minor * ratio
    if top_is_real:
        flat, steep = (a, -a * ratio), (a * ratio, -a)
    else:
        flat, steep = (a + b * ratio, b - a * ratio), (a * ratio + b, b * ratio - a)
    return ops.complex_(*(ops.where(is_flat, *pair) / size for pair in zip(flat, steep)))


def _power(base: Value, exponent: Value) -> Value:
    real, imaginary = _parts(exponent)
    is_pole = ops.equal(base, 0) & ((real < 0) | ops.not_equal(imaginary, 0))
    require(ops.logical_not(is_pole), ZeroDivisionError, "zero to a negative or complex power")
    if isinstance(exponent, Constant) and exponent.data in _MULTIPLIED_POWERS:
        result: Value = Constant(1 + 0j)
        for bit in f"{int(exponent.data.real):b}"[::-1]:
            result, base = result * base if bit == "1" else result, base * base
    else:
        is_plain = (
            ops.isfinite(real) & ops.isfinite(imaginary) & ops.logical_not(_has_infinity(base))
        )
        refuse_unless(is_plain, "A complex power has an operand that is not finite.", _FIX)
        result = base**exponent
    require(ops.logical_not(_has_infinity(result)), OverflowError, "complex exponentiation")
    return result


def _mixed_mode(
    function: Any, left: Value, right: Value, left_is_real: bool, right_is_real: bool
) -> Value:
    """From Python 3.14, a real operand has no imaginary part, rather than one that is zero."""
    (a, b), (c, d) = _parts(left), _parts(right)
    is_additive, is_division = (
        function in (operator.add, operator.sub),
        function is operator.truediv,
    )
    if right_is_real:
        return ops.complex_(function(a, c), b if is_additive else function(b, c))
    if left_is_real and not is_division:
        return ops.complex_(function(a, c), function(Constant(-0.0) if is_additive else a, d))
    result = _quotient(left, right, left_is_real) if is_division else function(left, right)
    if not is_additive:
        is_lost = ops.bitwise_and(*map(ops.isnan, _parts(result)))
        is_recovered = is_lost & (_has_infinity(left) | _has_infinity(right))
        reason = "Python may recover an infinity or a zero from this complex NaN."
        refuse_unless(ops.logical_not(is_recovered), reason, _FIX)
    return result
