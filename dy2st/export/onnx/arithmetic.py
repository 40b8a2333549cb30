"""Expansions of the element-wise primitives."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dy2st.export.onnx.expanding import EXPANSIONS, expands, expands_in_float64, pointwise
from dy2st.graph.ir import Constant, Value, is_constant
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops import views
from dy2st.graph.ops.control import repeat
from dy2st.graph.ops.elementwise import absolute, cast, equal, exp, isinf, isnan, log, sqrt, where


def _filled(like: Value, number: Any) -> Value:
    return views.broadcast_to(Constant(like.dtype.type(number)), views.shape_of(like))


def _on_integers(name: str, result: Callable[[Value], Value]) -> None:
    EXPANSIONS[name] = lambda x: None if x.dtype.kind == "f" else result(x)


for _name in ("floor", "ceil", "rint"):
    _on_integers(_name, lambda x: x)
for _name in ("isnan", "isinf"):
    _on_integers(_name, lambda x: _filled(x, 0))

EXPANSIONS |= {
    "conjugate": lambda x: x,
    "imag": lambda x: _filled(x, 0),
}


def _snapped(estimate: Value, inverse: Callable[[Value], Value], x: Value) -> Value:
    """The whole number nearby, where that is the true result."""
    whole = ops.rint(estimate)
    return where(equal(inverse(whole), x) & (absolute(whole - estimate) < 1e-9), whole, estimate)


@expands_in_float64
def _exp2(x: Value) -> Value:
    return ops.power(2, x)


@expands_in_float64
def _log2(x: Value) -> Value:
    return _snapped(log(x) / math.log(2), ops.exp2, x)


@expands_in_float64
def _log10(x: Value) -> Value:
    return _snapped(log(x) / math.log(10), lambda whole: ops.power(10, whole), x)


@expands_in_float64
def _cbrt(x: Value) -> Value:
    """A step of Newton's method undoes the error of 1 / 3."""
    rough = absolute(x) ** (1 / 3)
    root = rough - (rough - absolute(x) / (rough * rough)) / 3
    return ops.copysign(
        where(isnan(root), rough, _snapped(root, lambda r: r * r * r, absolute(x))), x
    )


@expands
def _trunc(x: Value) -> Value:
    return where(x < 0, ops.ceil(x), ops.floor(x)) if x.dtype.kind == "f" else x


@expands
def _signbit(x: Value) -> Value:
    return (x < 0) | (1 / x < 0)


@expands
def _copysign(size: Value, sign: Value) -> Value:
    return absolute(size) * (1 - 2 * cast(ops.signbit(sign), size.dtype))


@expands
def _sign(x: Value) -> Value:
    if x.dtype.kind != "f":
        return cast(x > 0, np.int64) - cast(x < 0, np.int64)
    return where(isnan(x), x, pointwise("Sign", x))


@expands
def _absolute(x: Value) -> Value | None:
    return x if x.dtype.kind == "u" else None


@expands
def _where(test: Value, yes: Value, no: Value) -> Value | None:
    if yes.dtype == bool:
        return (test & yes) | (ops.logical_not(test) & no)
    if yes.dtype.kind != "f" or (isinstance(yes, Constant) and not np.signbit(yes.data).any()):
        return None
    # ONNX Runtime loses the sign of a zero on the first side, and its optimiser sees through Not.
    return where(ops.bitwise_xor(test, True), 1, yes) * where(test, 1, no)


@expands
def _divide(top: Value, bottom: Value) -> Value | None:
    """ONNX Runtime would turn `1 / x * y` into `y / x`."""
    return -(-1 / bottom) if is_constant(top, 1) else None


@expands
def _logical_not(x: Value) -> Value | None:
    return None if x.dtype == bool else equal(x, 0)


@expands_in_float64
def _hypot(left: Value, right: Value) -> Value:
    sizes = absolute(left), absolute(right)
    large, small = ops.maximum(*sizes), ops.minimum(*sizes)
    ratio = small / where(equal(large, 0), 1, large)
    return where(isinf(left) | isinf(right), math.inf, large * sqrt(1 + ratio * ratio))


@expands_in_float64
def _expm1(x: Value) -> Value:
    power = exp(x)
    # The rounding errors of `power - 1` and `log(power)` cancel.
    near_zero = where(equal(power, 1), x, (power - 1) * (x / log(power)))
    return where(absolute(x) < 1, near_zero, power - 1)


@expands_in_float64
def _log1p(x: Value) -> Value:
    total = 1 + x
    near_zero = where(equal(total, 1), x, log(total) * (x / (total - 1)))
    return where(absolute(x) < 0.5, near_zero, log(total))


@expands_in_float64
def _tan(x: Value) -> Value:
    return ops.sin(x) / ops.cos(x)


@expands_in_float64
def _sinh(x: Value) -> Value:
    return ops.tanh(x) * ops.cosh(x)


@expands_in_float64
def _cosh(x: Value) -> Value:
    root = exp(absolute(x) / 2)  # for where `exp(x)` overflows, and its half does not
    return where(absolute(x) < 700, 0.5 * (exp(x) + exp(-x)), 0.5 * root * root)


@expands_in_float64
def _arctan(x: Value) -> Value:
    """The float32 angle, plus the tangent of its error, which equals so small an error."""
    x = ops.maximum(ops.minimum(x, 1e30), -1e30)
    rough = cast(pointwise("Atan", cast(x, np.float32)), x.dtype)
    sine, cosine = ops.sin(rough), ops.cos(rough)
    return ops.copysign(rough + (x * cosine - sine) / (cosine + x * sine), x)


@expands_in_float64
def _arctan2(rise: Value, run: Value) -> Value:
    slope = where(isinf(rise) & isinf(run), 1, absolute(rise / run))
    angle = ops.arctan(where(equal(rise, 0) & equal(run, 0), 0, slope))
    return ops.copysign(where(ops.signbit(run), math.pi - angle, angle), rise)


@expands_in_float64
def _arcsin(x: Value) -> Value:
    return ops.arctan2(x, sqrt((1 - x) * (1 + x)))


@expands_in_float64
def _arccos(x: Value) -> Value:
    return ops.arctan2(sqrt((1 - x) * (1 + x)), x)


@expands_in_float64
def _arcsinh(x: Value) -> Value:
    size = absolute(x)
    moderate = ops.log1p(size + size * size / (1 + sqrt(1 + size * size)))
    return ops.copysign(where(size > 1e8, log(size) + math.log(2), moderate), x)


@expands_in_float64
def _arccosh(x: Value) -> Value:
    moderate = ops.log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1))
    return where(x > 1e8, log(x) + math.log(2), moderate)


@expands_in_float64
def _arctanh(x: Value) -> Value:
    return 0.5 * (ops.log1p(x) - ops.log1p(-x))


def _quotient(top: Value, bottom: Value) -> Value:
    """Of integers, truncated. Dividing by 0, or the least int by -1, would stop the runtime."""
    is_special = equal(bottom, 0) if top.dtype.kind == "u" else equal(bottom, 0) | equal(bottom, -1)
    return where(is_special, top * bottom, pointwise("Div", top, where(is_special, 1, bottom)))


@expands
def _fmod(top: Value, bottom: Value) -> Value:
    if top.dtype.kind == "f":
        return pointwise("Mod", top, bottom, fmod=1)
    return where(equal(bottom, 0), 0, top - _quotient(top, bottom) * bottom)


def _wraps(rest: Value, bottom: Value) -> Value:
    """Whether flooring, rather than truncating, takes one more step."""
    return ops.not_equal(rest, 0) & ops.bitwise_xor(rest < 0, bottom < 0)


@expands
def _remainder(top: Value, bottom: Value) -> Value:
    rest = ops.fmod(top, bottom)
    rest = where(_wraps(rest, bottom), rest + bottom, rest)
    return ops.copysign(rest, bottom) if top.dtype.kind == "f" else rest


@expands
def _floor_divide(top: Value, bottom: Value) -> Value:
    rest = ops.fmod(top, bottom)
    step = cast(_wraps(rest, bottom), top.dtype)
    if top.dtype.kind == "f":
        whole = ops.rint((top - rest) / bottom - step)
        return where(equal(bottom, 0), top / bottom, ops.copysign(whole, top / bottom))
    return _quotient(top, bottom) - step


@expands
def _power(base: Value, exponent: Value) -> Value | None:
    """ONNX Runtime's power of integers goes through a float, and so loses digits."""
    if base.dtype.kind == "f":
        return None

    one = Constant(np.int64(1))

    def step(_: Value, product: Value, square: Value, rest: Value) -> list[Value]:
        is_odd = equal(rest & 1, 1)
        return [
            where(is_odd, product * square, product),
            square * square,
            _shifted(rest, one, "RIGHT"),
        ]

    bits = 64
    if isinstance(exponent, Constant) and not exponent.shape and exponent.data >= 0:
        bits = int(exponent.data).bit_length()
    base, exponent = cast(base, base.dtype), cast(exponent, base.dtype)
    return repeat(bits, [_filled(base | exponent, 1), base, exponent], step)[0]


def _shifted(x: Value, count: Value, direction: str) -> Value:
    bits = pointwise("BitShift", cast(x, np.uint64), cast(count, np.uint64), direction=direction)
    return where((count < 0) | (count > 63), 0, cast(bits, x.dtype))


@expands
def _left_shift(x: Value, count: Value) -> Value:
    return _shifted(x, count, "LEFT")


@expands
def _right_shift(x: Value, count: Value) -> Value:
    sign = 0 - cast(x < 0, x.dtype)
    return ops.bitwise_xor(_shifted(ops.bitwise_xor(x, sign), count, "RIGHT"), sign)
