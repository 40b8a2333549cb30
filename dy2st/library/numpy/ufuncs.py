"""Calling a ufunc: its loop, its options, and how each is built from the primitives."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dy2st.graph.ir import OPS, Constant, Value, is_constant
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops.axes import size_product
from dy2st.graph.ops.conditions import shape_of
from dy2st.graph.ops.control import as_test
from dy2st.graph.ops.linalg import conjugated
from dy2st.graph.ops.reductions import everywhere
from dy2st.library.numpy.compiled_ufuncs import by_inner_loop
from dy2st.library.numpy.operands import (
    as_array,
    broadcast,
    dtype_of,
    fitted,
    result,
    value_of,
    weak_type,
)
from dy2st.library.numpy.registry import backed, stands_for
from dy2st.trace.calls import FAMILIES, call
from dy2st.trace.concrete import to_plain
from dy2st.trace.control.branches import require
from dy2st.trace.values.kinds import Array, fail, pick, run_at_trace_time
from dy2st.trace.values.memory_order import order_for


def _truth(x: Value) -> Value:
    return ops.cast(x, bool)


def _power(base: Value, exponent: Value) -> Value:
    if exponent.dtype.kind == "i":
        problem = "Integers to negative integer powers are not allowed."
        is_idle = ops.equal(size_product(shape_of(base)), 0)
        require(as_test(everywhere(exponent >= 0)) | is_idle, ValueError, problem)
    if base.shape and base.dtype.kind in "fc" and is_constant(exponent, 0.5):
        return ops.sqrt(base)
    return base**exponent


def _rounding(op: Callable[[Value], Value], x: Value) -> Value:
    return op(x) if x.dtype.kind == "f" else x


def _ignoring_nan(op: Callable[[Value, Value], Value], a: Value, b: Value) -> Value:
    if a.dtype.kind not in "fc":
        return op(a, b)
    return op(ops.where(ops.isnan(a), b, a), ops.where(ops.isnan(b), a, b))


def _log_of_sum(exp: Callable[[Value], Value], unit: float, a: Value, b: Value) -> Value:
    high, low = ops.where(a > b, a, b), ops.where(a > b, b, a)
    gap = ops.where(ops.isinf(high) & ops.equal(a, b), 0, low - high)
    return high + ops.log1p(exp(gap)) * unit


def _heaviside(x: Value, at_zero: Value) -> Value:
    return ops.where(ops.equal(x, 0), at_zero, (ops.sign(x) + 1) * 0.5)


def _reciprocal(x: Value) -> Value:
    if x.dtype.kind not in "fc":
        raise NotImplementedError
    if x.dtype.kind == "c":
        return ops.where(ops.equal(x, 0), complex(math.nan, math.nan), 1 / x)
    return 1 / x


def _modf(x: Value) -> tuple[Value, Value]:
    return ops.copysign(ops.where(ops.isinf(x), 0, x - ops.trunc(x)), x), ops.trunc(x)


def _radians(x: Value) -> Value:
    return x * (x.dtype.type(math.pi) / 180)


def _degrees(x: Value) -> Value:
    return x * (180 / x.dtype.type(math.pi))


EMITTERS: dict[np.ufunc, Callable[..., Any]] = {
    **{op.ufunc: op for op in OPS.values() if isinstance(op, ops.Ufunc)},
    **{op.ufunc: partial(_rounding, op) for op in (ops.floor, ops.ceil, ops.trunc)},
    np.power: _power,
    np.float_power: ops.power,
    np.greater: lambda a, b: ops.less(b, a),
    np.greater_equal: lambda a, b: ops.less_equal(b, a),
    np.positive: lambda x: x,
    np.square: lambda x: x * x,
    np.reciprocal: _reciprocal,
    np.conjugate: conjugated,
    np.fabs: ops.absolute,
    np.fmax: partial(_ignoring_nan, ops.maximum),
    np.fmin: partial(_ignoring_nan, ops.minimum),
    np.logaddexp: partial(_log_of_sum, ops.exp, 1),
    np.logaddexp2: partial(_log_of_sum, ops.exp2, 1 / math.log(2)),
    np.heaviside: _heaviside,
    np.divmod: lambda a, b: (a // b, a % b),
    np.modf: _modf,
    np.logical_and: lambda a, b: _truth(a) & _truth(b),
    np.logical_or: lambda a, b: _truth(a) | _truth(b),
    np.logical_xor: lambda a, b: ops.not_equal(_truth(a), _truth(b)),
    np.logical_not: lambda x: ops.logical_not(_truth(x)),
    **dict.fromkeys([np.deg2rad, np.radians], _radians),
    **dict.fromkeys([np.rad2deg, np.degrees], _degrees),
}
"""How each ufunc is built, from operands that have the dtypes of its loop."""

_OUT_MAY_BE_ELLIPSIS = np.lib.NumpyVersion(np.__version__) >= "2.3.0"
_OUTER_KEEPS_WEAK_TYPES = np.lib.NumpyVersion(np.__version__) >= "2.6.0"
_COMPARISONS = {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal}


def _may_not_fit(operand: Any, other: Any) -> bool:
    """Whether a Python int could lie outside the integer dtype that it is compared with."""
    if (
        weak_type(operand) is not int
        or not isinstance(other, Value)
        or other.dtype.kind not in "iu"
    ):
        return False
    limits = np.iinfo(other.dtype)
    return not (isinstance(operand, int) and limits.min <= operand <= limits.max)


def _mixed_comparison(emit: Callable[..., Value], left: Value, right: Value) -> Value:
    """An int64 against a uint64. Where the first is negative, any smaller number can stand in."""
    is_negative = (left if left.dtype.kind == "i" else right) < 0
    stand_ins = (-1, 0) if left.dtype.kind == "i" else (0, -1)
    if_negative = emit(*(Constant(np.int64(number)) for number in stand_ins))
    otherwise = emit(ops.cast(left, np.uint64), ops.cast(right, np.uint64))
    return ops.where(is_negative, if_negative, otherwise)


def compute(
    ufunc: np.ufunc, *operands: Any, out: Any = None, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    """The ufunc's value. Of `out`, only the dtype is used."""
    given = [operand if weak_type(operand) else value_of(operand) for operand in operands]
    if not any(isinstance(operand, Value) for operand in given):
        given = list(map(value_of, given))
    elif ufunc in _COMPARISONS:
        given = [value_of(a) if _may_not_fit(a, b) else a for a, b in zip(given, given[::-1])]
    kinds = [weak_type(operand) or operand.dtype for operand in given]
    options = {"casting": to_plain(casting)}
    if dtype is not None:
        dtype = dtype.type if isinstance(dtype, type(np.dtype)) else dtype  # a class of dtypes
        options["signature"] = (*[None] * ufunc.nin, *[dtype_of(dtype)] * ufunc.nout)
    outputs = [None if out is None else out.dtype] * ufunc.nout
    loop = run_at_trace_time(ufunc.resolve_dtypes, (*kinds, *outputs), **options)
    values = broadcast([value_of(operand, kind) for operand, kind in zip(given, loop)])
    if ufunc not in EMITTERS:
        return by_inner_loop(ufunc, *values)
    if values[0].dtype != values[-1].dtype:
        return _mixed_comparison(EMITTERS[ufunc], *values)
    return EMITTERS[ufunc](*values)


def apply_ufunc(
    ufunc: np.ufunc,
    *args: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: str = "same_kind",
) -> Any:
    if not ufunc.nin <= len(args) <= ufunc.nargs:
        fail(
            TypeError, f"{ufunc.__name__}() takes {ufunc.nin} arguments but {len(args)} were given"
        )
    operands, outs = (
        args[: ufunc.nin],
        args[ufunc.nin :] or (out if isinstance(out, tuple) else (out,)),
    )
    if (out := pick(outs[0])) is Ellipsis and _OUT_MAY_BE_ELLIPSIS and ufunc.nout == 1:
        return as_array(apply_ufunc(ufunc, *operands, where=where, dtype=dtype, casting=casting))
    if out is not None and not isinstance(out, Array):
        fail(TypeError, "return arrays must be of ArrayType")
    if (out is None and where is not True) or (out is not None and ufunc.nout > 1):
        raise NotImplementedError
    value = compute(ufunc, *operands, out=out, dtype=dtype, casting=casting)
    if ufunc.nout > 1:
        return tuple(result(part, order_for(*operands)) for part in value)
    if out is None:
        return result(value, order_for(*operands))
    if value.rank > out.ndim:
        fail(ValueError, "non-broadcastable output operand")
    write_where(out, value, where)
    return out


def mask_of(where: Any) -> Value:
    if isinstance(where, Array) and where.dtype != bool:
        fail(TypeError, f"Cannot cast array data from {where.dtype!r} to dtype('bool')")
    return value_of(where, bool)


def write_where(out: Array, value: Value, where: Any) -> None:
    value = ops.cast(fitted(value, out.window.shape), out.dtype)
    if where is not True:
        value = ops.where(fitted(mask_of(where), out.window.shape), value, out.read())
    out.write(value)


for _ufunc in EMITTERS:
    stands_for(_ufunc)(partial(apply_ufunc, _ufunc))


def _any_other(function: Any) -> Callable[..., Any] | None:
    is_elementwise = isinstance(function, np.ufunc) and function.signature is None
    return backed(partial(apply_ufunc, function), function) if is_elementwise else None


FAMILIES.insert(0, _any_other)


def binary_emitter(ufunc: np.ufunc, dtype: np.dtype) -> Callable[[Value, Value], Value]:
    """For the methods of a ufunc, whose loops have no place for `power`'s check of integers."""
    needs_check = ufunc is np.power and dtype.kind not in "fc"
    if ufunc not in EMITTERS or (ufunc.nin, ufunc.nout) != (2, 1) or needs_check:
        raise NotImplementedError
    return EMITTERS[ufunc]


@stands_for(np.ufunc.outer)
def _outer(ufunc: np.ufunc, a: Any, b: Any, /, **options: Any) -> Any:
    if ufunc.signature or ufunc.nin != 2:
        raise NotImplementedError
    if _OUTER_KEEPS_WEAK_TYPES and (weak_type(a) or weak_type(b)):
        return call(ufunc, a, b, **options)
    left, right = as_array(a), as_array(b)
    return call(ufunc, left[(..., *[None] * right.ndim)], right, **options)
