"""The `math` module, which gives built-in floats and raises where NumPy would give NaN."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from dy2st.graph.ir import OPS, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops import special
from dy2st.graph.types import BOOL, COMPLEX, FLOAT, INT, Type
from dy2st.library.numpy.twins import TWINS, sloped_like, twin_or
from dy2st.library.stdlib.builtin_functions import computed
from dy2st.trace.callbacks import call_host
from dy2st.trace.calls import call, call_pure
from dy2st.trace.control.branches import require
from dy2st.trace.python import models
from dy2st.trace.python.arithmetic import real_power, to_int
from dy2st.trace.python.objects import call_model, is_instance, special_method
from dy2st.trace.values.kinds import Variable, class_of, fail, implements, number_value, wrap


def _define(function: Callable[..., Any], emit: Callable[..., Value]) -> None:
    def stand_in(*args: Any) -> Any:
        if not any(isinstance(arg, Variable) or is_instance(arg) for arg in args):
            return call_pure(function, *args)
        if any(class_of(arg) is str for arg in args):
            fail(TypeError, "must be real number, not str")
        if function in (math.floor, math.ceil, math.trunc):
            if class_of(args[0]) is int:
                return args[0]
            if (method := special_method(args[0], f"__{function.__name__}__")) is not None:
                return call(method)
            if function is math.trunc and not hasattr(class_of(args[0]), "__trunc__"):
                fail(TypeError, f"type {class_of(args[0]).__name__} doesn't define __trunc__")
        return wrap(emit(*(number_value(call(float, arg)) for arg in args)))

    implements(function)(stand_in)


def _checked(emit: Callable[..., Value], overflows: bool) -> Callable[..., Value]:
    """NaN from numbers is a domain error. Infinity from finite ones is an overflow, or a pole."""

    def checked(*operands: Value) -> Value:
        result = emit(*operands)
        had_nan = reduce(ops.bitwise_or, map(ops.isnan, operands))
        had_infinity = reduce(ops.bitwise_or, map(ops.isinf, operands))
        require(ops.logical_not(ops.isnan(result)) | had_nan, ValueError, "math domain error")
        error = (
            (OverflowError, "math range error") if overflows else (ValueError, "math domain error")
        )
        require(ops.logical_not(ops.isinf(result)) | had_infinity, *error)
        return result

    return checked


for _name in "sqrt log2 log10 log1p sin cos tan asin acos acosh atanh fmod".split():
    _op = OPS[f"arc{_name[1:]}" if _name[0] == "a" else _name]
    _define(getattr(math, _name), _checked(_op, overflows=False))
for _name in "exp exp2 expm1 sinh cosh".split():
    _define(getattr(math, _name), _checked(OPS[_name], overflows=True))
for _name in "erf erfc atan asinh atan2 tanh cbrt copysign isnan isinf isfinite".split():
    _define(getattr(math, _name), OPS[f"arc{_name[1:]}" if _name[0] == "a" else _name])
for _name in ("floor", "ceil", "trunc"):
    _define(getattr(math, _name), lambda x, op=OPS[_name]: to_int(op(x)))


def _log(x: Value, *base: Value) -> Value:
    logarithms = [_checked(ops.log, overflows=False)(value) for value in (x, *base)]
    for divisor in logarithms[1:]:
        require(ops.not_equal(divisor, 0), ZeroDivisionError, "float division by zero")
    return reduce(ops.divide, logarithms)


def _pow(base: Value, exponent: Value) -> Value:
    is_pole = ops.equal(base, 0) & (exponent < 0) & ops.isfinite(exponent)
    require(ops.logical_not(is_pole), ValueError, "math domain error")
    return _checked(real_power, overflows=True)(base, exponent)


def _hypot(*sides: Value) -> Value:
    if len(sides) == 2:
        return ops.hypot(*sides)
    return number_value(call_model(models.length_of, tuple(map(wrap, sides))))


def _with_poles(op: Callable[[Value], Value], x: Value) -> Value:
    is_pole = ops.equal(ops.floor(x), x) & (x <= 0) & ops.isfinite(x)
    require(ops.logical_not(is_pole), ValueError, "math domain error")
    return _checked(op, overflows=True)(x)


_define(math.gamma, partial(_with_poles, special.gamma))
_define(math.lgamma, partial(_with_poles, special.lgamma))
_define(math.log, _log)
_define(math.pow, _pow)
_define(math.fabs, ops.absolute)
_define(math.hypot, _hypot)
_define(math.degrees, lambda x: x * (180 / math.pi))
_define(math.radians, lambda x: x * (math.pi / 180))


def _called_back(
    function: Callable[..., Any], call_back: Callable[..., Any], model: Any = None
) -> None:
    implements(function)(partial(twin_or, call_back, function))
    if model is not None:
        TWINS[function] = sloped_like(model)


def _pair(function: Callable[[float], Any], second: Type, x: Any) -> Any:
    if not isinstance(x, Variable):
        return call_pure(function, x)
    return tuple(map(wrap, call_host(function, (call(float, x),), {}, [FLOAT, second])))


def _complex_model(ufunc: np.ufunc, found: Any, z: Any) -> Any:
    return ufunc(call(complex, z))


_MODELS: dict[Any, Callable[..., Any]] = {
    math.ldexp: lambda _, x, i: x * np.exp2(i),
    math.remainder: lambda found, x, y: x - y * np.rint((x - found) / y),
    cmath.rect: lambda _, size, angle: size * np.exp(angle * 1j),
    cmath.phase: lambda _, z: np.angle(z),
    **{
        getattr(cmath, name): partial(_complex_model, getattr(np, name))
        for name in "exp sqrt sin cos tan sinh cosh tanh".split()
    },
    cmath.log: lambda _, *parts: reduce(
        np.divide, (_complex_model(np.log, None, part) for part in parts)
    ),
}

# These have no primitive.
for _module, _kind, _names in (
    (math, FLOAT, "ldexp nextafter remainder ulp"),
    (math, INT, "factorial comb perm isqrt"),
    (cmath, COMPLEX, "exp log sqrt sin cos tan sinh cosh tanh rect"),
    (cmath, FLOAT, "phase"),
    (cmath, BOOL, "isnan isinf isfinite"),
):
    for _function in (getattr(_module, name) for name in _names.split()):
        _called_back(_function, partial(computed, _function, _kind), _MODELS.get(_function))

_called_back(math.modf, partial(_pair, math.modf, FLOAT), lambda _, x: (x, None))
_called_back(
    math.frexp, partial(_pair, math.frexp, INT), lambda found, x: (x * np.exp2(-found[1]), None)
)
TWINS[math.fsum] = sloped_like(lambda _, items: call(sum, items))


@implements(math.fsum)
def _fsum(iterable: Any) -> Any:
    return twin_or(partial(computed, math.fsum, FLOAT), math.fsum, call(list, iterable))
