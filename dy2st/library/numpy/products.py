"""Products of arrays, from `dot` to `cross`."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from dy2st.graph.ir import Value
from dy2st.graph.ops import linalg, views
from dy2st.graph.ops.axes import expanded, flattened, indexed, length, moved, size_product, sliced
from dy2st.graph.ops.elementwise import cast, equal
from dy2st.graph.ops.reductions import reduce
from dy2st.library.numpy.creation import at_least
from dy2st.library.numpy.operands import (
    as_array,
    axes_of,
    axis_of,
    broadcast,
    deliver,
    dtype_of,
    filled,
    is_sequence,
    joint_sizes,
    promoted,
    result,
    stack,
    value_of,
)
from dy2st.library.numpy.registry import stands_for
from dy2st.library.numpy.ufuncs import compute
from dy2st.trace.concrete import concrete_index
from dy2st.trace.control.branches import refuse_unless, require
from dy2st.trace.python.iteration import fixed_items
from dy2st.trace.values.kinds import Array, fail, message, unsupported
from dy2st.trace.values.memory_order import has_order


def same_batches(left: Value, right: Value) -> list[Value]:
    """Both stacks of matrices, with their leading axes broadcast."""
    batch = joint_sizes([views.shape_of(value)[:-2] for value in (left, right)])
    return [filled(value, [*batch, *views.shape_of(value)[-2:]]) for value in (left, right)]


def _require_aligned(left: Value, right: Value) -> None:
    problem = message("mismatch in the core dimension (size {} is different from {})", left, right)
    require(equal(left, right), ValueError, problem)


def merged(value: Value, *groups: Sequence[int]) -> Value:
    """The array with its axes in the order given, and each group of them as one."""
    shape = views.shape_of(value)
    sizes = (size_product([shape[axis] for axis in group]) for group in groups)
    return views.reshape(views.transpose(value, list(itertools.chain(*groups))), *sizes)


def multiplied(left: Value, right: Value) -> Value:
    if not (left.rank and right.rank):
        fail(ValueError, "matmul: Input operand does not have enough dimensions")
    _require_aligned(length(left, -1), length(right, max(right.rank - 2, 0)))
    if left.rank == right.rank == 1:
        return reduce(left * right, kind="add", axes=(0,))
    rows = expanded(left, 0) if left.rank == 1 else left
    product = linalg.matmul(*same_batches(rows, expanded(right, 1) if right.rank == 1 else right))
    if 1 in (left.rank, right.rank):
        return indexed(product, -2 if left.rank == 1 else -1, 0)
    return product


def widened(values: list[Value], dtype: Any, casting: Any = "safe") -> list[Value]:
    """Promoted operands in the `dtype` that a product is asked to use, if any."""
    if dtype is None:
        return values
    if not np.can_cast(values[0].dtype, dtype := dtype_of(dtype), casting):
        raise NotImplementedError
    return [cast(value, dtype) for value in values]


@stands_for(np.matmul)
def _matmul(a: Any, b: Any, /, out: Any = None, *, dtype: Any = None) -> Any:
    operands = widened(promoted(value_of(a), value_of(b)), dtype, "same_kind")
    return deliver(multiplied(*operands), out)


@stands_for(np.linalg.matmul)
def _linalg_matmul(x1: Any, x2: Any, /) -> Any:
    return _matmul(x1, x2)


def _contracted(left: Value, right: Value, mine: Sequence[int], theirs: Sequence[int]) -> Value:
    for one, other in zip(mine, theirs):
        _require_aligned(length(left, one), length(right, other))
    rows = [axis for axis in range(left.rank) if axis not in mine]
    columns = [axis for axis in range(right.rank) if axis not in theirs]
    product = merged(left, rows, mine) @ merged(right, theirs, columns)
    return views.reshape(
        product, *(length(left, k) for k in rows), *(length(right, k) for k in columns)
    )


@stands_for(np.dot, np.ndarray.dot)
def dot(a: Any, b: Any, out: Any = None) -> Any:
    left, right = promoted(value_of(a), value_of(b))
    if isinstance(out, Array) and not has_order(out, "C"):
        if has_order(out, "C") is None:
            unsupported("`np.dot` into an array that may not be contiguous", "use np.matmul.")
        fail(ValueError, "output array is not acceptable (must be a C-Array)")
    if not (left.rank and right.rank):
        return deliver(left * right, out, None)
    if max(left.rank, right.rank) > 2:
        return deliver(_contracted(left, right, [left.rank - 1], [max(right.rank - 2, 0)]), out)
    return deliver(multiplied(left, right), out)


@stands_for(np.inner)
def _inner(a: Any, b: Any, /) -> Any:
    left, right = value_of(a), value_of(b)
    return dot(left, moved(right, -1, -2) if left.rank and right.rank > 1 else right)


@stands_for(np.vdot)
def _vdot(a: Any, b: Any, /) -> Any:
    return dot(linalg.conjugated(flattened(value_of(a))), flattened(value_of(b)))


@stands_for(np.vecdot, np.linalg.vecdot)
def _vecdot(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    values = promoted(value_of(x1), value_of(x2))
    if not all(value.shape for value in values):
        raise NotImplementedError
    left, right = (moved(value, axis_of(axis, value.rank), -1) for value in values)
    _require_aligned(length(left, -1), length(right, -1))
    products = compute(np.multiply, linalg.conjugated(left), right)
    return result(reduce(products, kind="add", axes=(products.rank - 1,)), None)


@stands_for(np.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    left, right = promoted(value_of(a), value_of(b))
    if not is_sequence(axes):
        count = concrete_index(axes)
        axes = range(-count, 0), range(count)
        if not 0 <= count <= min(left.rank, right.rank):
            raise NotImplementedError
    mine, theirs = (axes_of(part, v.rank) for part, v in zip(fixed_items(axes), (left, right)))
    if len(mine) != len(theirs):
        fail(ValueError, "shape-mismatch for sum")
    return Array.holding(_contracted(left, right, mine, theirs))


@stands_for(np.outer)
def _outer(a: Any, b: Any, out: Any = None) -> Any:
    left, right = promoted(flattened(value_of(a)), flattened(value_of(b)))
    return deliver(expanded(left, 1) * right, out)


@stands_for(np.kron)
def _kron(a: Any, b: Any) -> Any:
    values = promoted(value_of(a), value_of(b))
    rank = max(value.rank for value in values)
    left, right = (at_least(as_array(value), rank).read() for value in values)
    pairs = list(zip(views.shape_of(left), views.shape_of(right)))
    shape = list(itertools.chain(*pairs))
    blocks = views.spread(left, range(1, 2 * rank, 2), shape) * views.spread(
        right, range(0, 2 * rank, 2), shape
    )
    return result(views.reshape(blocks, *(outer * inner for outer, inner in pairs)), None)


@stands_for(np.cross, np.linalg.cross)
def _cross(a: Any, b: Any) -> Array:
    values = promoted(value_of(a), value_of(b))
    if values[0].dtype == bool or any(
        not v.shape or (isinstance(v.shape[-1], int) and v.shape[-1] != 3) for v in values
    ):
        raise NotImplementedError
    for value in values:
        refuse_unless(
            equal(length(value, -1), 3),
            "`np.cross` needs vectors of size 3 here.",
            "fix that size in input_spec.",
        )
    left, right = broadcast([sliced(value, -1, 0, 3) for value in values])
    parts = [
        indexed(left, -1, i) * indexed(right, -1, j) - indexed(left, -1, j) * indexed(right, -1, i)
        for i, j in ((1, 2), (2, 0), (0, 1))
    ]
    return Array.holding(stack(parts, "", axis=parts[0].rank))
