"""Element-wise functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dy2st.graph.ir import OPS, Constant, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops import views
from dy2st.graph.ops.reductions import reduce
from dy2st.trace.branches import branch, require
from dy2st.trace.numpy_api.operands import (
    as_array,
    broadcast,
    dtype_of,
    fitted,
    order_for,
    promoted,
    result,
    value_of,
    weak_type,
)
from dy2st.trace.values import Array, fail, implements, natively, pick, wrap


def _truth(x: Value) -> Value:
    return ops.cast(x, bool)


def _power(base: Value, exponent: Value) -> Value:
    if exponent.dtype.kind == "i":
        negative = reduce(exponent < 0, kind="add", axes=tuple(range(exponent.rank)))
        require(
            ops.logical_not(negative),
            ValueError,
            "Integers to negative integer powers are not allowed.",
        )
    if (
        isinstance(exponent, Constant)
        and not exponent.shape
        and exponent.data == 0.5
        and base.shape
    ):
        return ops.sqrt(base)
    return base**exponent


def _rounding(op: Callable[[Value], Value]) -> Callable[[Value], Value]:
    return lambda x: op(x) if x.dtype.kind == "f" else x


EMITTERS: dict[np.ufunc, Callable[..., Value]] = {
    **{op.ufunc: op for op in OPS.values() if isinstance(op, ops.Ufunc)},
    **{getattr(np, name): _rounding(OPS[name]) for name in ("floor", "ceil", "trunc")},
    np.power: _power,
    np.greater: lambda a, b: ops.less(b, a),
    np.greater_equal: lambda a, b: ops.less_equal(b, a),
    np.positive: lambda x: x,
    np.square: lambda x: x * x,
    np.fabs: ops.absolute,
    np.logical_and: lambda a, b: _truth(a) & _truth(b),
    np.logical_or: lambda a, b: _truth(a) | _truth(b),
    np.logical_xor: lambda a, b: ops.not_equal(_truth(a), _truth(b)),
    np.logical_not: lambda x: ops.logical_not(_truth(x)),
    np.deg2rad: lambda x: x * (math.pi / 180),
    np.rad2deg: lambda x: x * (180 / math.pi),
}
"""How each ufunc is built, from operands that have the dtypes of its loop."""

_COMPARISONS = {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal}


def apply_ufunc(ufunc: np.ufunc, *args: Any, out: Any = None, dtype: Any = None) -> Any:
    operands, (out,) = (
        args[: ufunc.nin],
        args[ufunc.nin :] or (out if isinstance(out, tuple) else (out,)),
    )
    if out is not None and not isinstance(out := pick(out), Array):
        fail(TypeError, "return arrays must be of ArrayType")
    values = [None if weak_type(operand) else value_of(operand) for operand in operands]
    given = [
        weak_type(operand) if value is None else value.dtype
        for operand, value in zip(operands, values)
    ]
    if not any(isinstance(kind, np.dtype) for kind in given) or (
        ufunc in _COMPARISONS and int in given and all(np.dtype(k).kind in "iu" for k in given)
    ):
        given = list(map(np.dtype, given))
    signature = {} if dtype is None else {"signature": (*[None] * ufunc.nin, dtype_of(dtype))}
    *loop, _ = natively(
        ufunc.resolve_dtypes, (*given, None if out is None else out.dtype), **signature
    )
    cast = [
        value_of(o if v is None else v, dtype_of(kind))
        for o, v, kind in zip(operands, values, loop)
    ]
    return deliver(EMITTERS[ufunc](*broadcast(cast)), out, order_for(*operands))


def deliver(value: Value, out: Array | None, order: str | None = "C") -> Any:
    """A new array or scalar, or else `out` with the value in it."""
    if out is None:
        return result(value, order)
    if value.rank > out.ndim:
        fail(ValueError, "non-broadcastable output operand")
    out.write(fitted(value, out.window.shape))
    return out


for _ufunc in EMITTERS:
    implements(_ufunc)(
        lambda *args, _ufunc=_ufunc, **options: apply_ufunc(_ufunc, *args, **options)
    )


@implements(np.where)
def where(condition: Any, *sides: Any) -> Any:
    if not sides:
        return np.nonzero(as_array(condition))
    yes, no = promoted(*sides)
    chosen = ops.where(*broadcast([_truth(value_of(condition)), yes, no]))
    return Array.holding(chosen, order_for(condition, *sides))


@implements(np.clip, np.ndarray.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None) -> Any:
    a = a if a_min is None else apply_ufunc(np.maximum, a, a_min)
    a = a if a_max is None else apply_ufunc(np.minimum, a, a_max)
    return deliver(value_of(a), out)


@implements(np.round, np.around, np.ndarray.round)
def round_(a: Any, decimals: int = 0) -> Any:
    value, factor = value_of(a), 10.0 ** abs(decimals)
    if value.dtype.kind != "f":
        raise NotImplementedError("only floats can be rounded")
    scaled = (
        ops.rint(value * factor) / factor if decimals >= 0 else ops.rint(value / factor) * factor
    )
    return result(scaled, order_for(a))


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any) -> Any:
    left, right = promoted(a1, a2)
    if left.rank != right.rank:
        return False
    same: Value = Constant(True)
    for sizes in zip(views.shape_of(left), views.shape_of(right)):
        same = same & ops.equal(*sizes)

    def compare() -> Any:
        equal = reduce(ops.equal(left, right), kind="multiply", axes=tuple(range(left.rank)))
        return wrap(ops.cast(equal, bool, python=True))

    return branch(same, compare, lambda: False)
