"""ONNX Runtime has few kernels for integers other than int64, so those are computed in that."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dy2st.graph.ir import Node, Value
from dy2st.graph.ops import elementwise as ops

INT64 = np.dtype(np.int64)

_ORDERED = (ops.less, ops.less_equal, ops.maximum, ops.minimum)
_UNSIGNED = (ops.floor_divide, ops.remainder, ops.fmod, ops.right_shift, ops.sign, ops.absolute)
"""Their expansions know of uint64. The others give the same bits for int64."""


def widened(x: Value) -> Value:
    """An int64 with the same sums and products, once they are cast back."""
    return x if x.dtype.kind == "f" else ops.cast(x, INT64)


def ordered(x: Value) -> Value:
    """An int64 that sorts as `x` does."""
    return widened(x) + np.iinfo(INT64).min if x.dtype == np.uint64 else widened(x)


def unordered(keys: Value, like: Value) -> Value:
    return keys + np.iinfo(INT64).min if like.dtype == np.uint64 else keys


def in_int64(node: Node, operands: Sequence[Value]) -> Value | None:
    """The result of an element-wise op on other integers, before it is cast back."""
    last = operands[-1] if operands else None
    if not isinstance(node.op, ops.Ufunc | ops.Where) or last is None:
        return None
    if node.op is ops.where:
        return ops.where(operands[0], *map(widened, operands[1:])) if _is_other(last) else None
    if not any(map(_is_other, operands)) or (last.dtype == np.uint64 and node.op in _UNSIGNED):
        return None
    if operands[0].dtype != last.dtype:
        return _compared_across_signs(node, *operands)
    if node.op not in _ORDERED:
        return node.op(*map(widened, operands))
    result = node.op(*map(ordered, operands))
    return result if result.dtype == bool else unordered(result, last)


def _is_other(x: Value) -> bool:
    return x.dtype.kind in "iu" and x.dtype != INT64


def _compared_across_signs(node: Node, left: Value, right: Value) -> Value:
    """NumPy compares an int64 with a uint64 exactly. Where either has its top bit, signs decide."""
    is_left_signed = left.dtype == INT64
    left, right = widened(left), widened(right)
    signs = map(np.int64, (-1, 0) if is_left_signed else (0, -1))
    return ops.where((left | right) < 0, node.op(*signs), node.op(left, right))
