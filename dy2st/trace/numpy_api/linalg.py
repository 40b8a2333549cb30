"""Products of arrays, and `np.linalg`."""

from __future__ import annotations

from typing import Any

import numpy as np

from dy2st.graph.ir import Value
from dy2st.graph.ops import linalg, views
from dy2st.graph.ops.elementwise import absolute, cast, equal, sqrt
from dy2st.graph.ops.reductions import reduce
from dy2st.graph.ops.views import Window
from dy2st.trace.branches import require
from dy2st.trace.numpy_api.operands import (
    axes_of,
    broadcast,
    fitted,
    flattened,
    promoted,
    result,
    value_of,
)
from dy2st.trace.numpy_api.reductions import kept
from dy2st.trace.numpy_api.ufuncs import apply_ufunc, deliver
from dy2st.trace.values import fail, implements, message

SlogdetResult = type(np.linalg.slogdet(np.eye(1)))


def _as_column(vector: Value) -> Value:
    return views.read(vector, Window.of([0], [*views.shape_of(vector), 1]))


def _same_batches(left: Value, right: Value) -> list[Value]:
    """Both stacks of matrices, with their leading axes broadcast."""
    if left.rank == right.rank == 2:
        return [left, right]
    corners = [views.zeros(np.dtype(bool), views.shape_of(value)[:-2]) for value in (left, right)]
    first, second = broadcast(corners)
    batch = views.shape_of(first | second)
    shapes = [[*batch, *views.shape_of(value)[-2:]] for value in (left, right)]
    return [views.broadcast_to(fitted(v, shape), shape) for v, shape in zip((left, right), shapes)]


@implements(np.matmul)
def matmul(a: Any, b: Any, out: Any = None) -> Any:
    left, right = promoted(value_of(a), value_of(b))
    if not (left.rank and right.rank):
        fail(ValueError, "matmul: Input operand does not have enough dimensions")
    inner = views.shape_of(left)[-1], views.shape_of(right)[max(right.rank - 2, 0)]
    require(
        equal(*inner),
        ValueError,
        message("matmul: mismatch in the core dimension (size {} is different from {})", *inner),
    )
    if left.rank == right.rank == 1:
        return deliver(reduce(left * right, kind="add", axes=(0,)), out)
    rows = linalg.swapped(_as_column(left)) if left.rank == 1 else left
    product = linalg.matmul(*_same_batches(rows, _as_column(right) if right.rank == 1 else right))
    if 1 in (left.rank, right.rank):
        product = views.read(
            product, views.whole(product).at(product.rank - 1 - (left.rank == 1), 0)
        )
    return deliver(product, out)


@implements(np.dot, np.ndarray.dot)
def dot(a: Any, b: Any, out: Any = None) -> Any:
    left, right = value_of(a), value_of(b)
    if not (left.rank and right.rank):
        return apply_ufunc(np.multiply, result(left), result(right), out=out)
    if right.rank > 2:
        raise NotImplementedError("np.dot with a stack on the right")
    return matmul(left, right, out)


@implements(np.outer)
def outer(a: Any, b: Any) -> Any:
    left, right = promoted(flattened(value_of(a)), flattened(value_of(b)))
    return result(_as_column(left) * right)


def inexact(value: Value) -> Value:
    return value if value.dtype.kind in "fc" else cast(value, float)


def square_matrices(a: Any) -> Value:
    value = inexact(value_of(a))
    if value.rank < 2:
        fail(
            np.linalg.LinAlgError,
            f"{value.rank}-dimensional array given. Array must be at least two-dimensional",
        )
    require(
        equal(*views.shape_of(value)[-2:]),
        np.linalg.LinAlgError,
        "Last 2 dimensions of the array must be square",
    )
    return value


def _solved(matrix: Value, right: Value) -> Value:
    solution, is_regular = linalg.solve(matrix, right)
    require(is_regular, np.linalg.LinAlgError, "Singular matrix")
    return solution


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    matrix, right = promoted(square_matrices(a), inexact(value_of(b)))
    columns = _as_column(right) if right.rank == 1 else right
    require(
        equal(views.shape_of(matrix)[-1], views.shape_of(columns)[-2]),
        ValueError,
        "solve: mismatch in the core dimension",
    )
    solution = _solved(*_same_batches(matrix, columns))
    return result(
        views.read(solution, views.whole(solution).at(solution.rank - 1, 0))
        if right.rank == 1
        else solution
    )


@implements(np.linalg.inv)
def inv(a: Any) -> Any:
    matrix = square_matrices(a)
    return result(_solved(matrix, linalg.identity_like(matrix)))


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    return SlogdetResult(*map(result, linalg.slogdet(square_matrices(a))))


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is not None:
        raise NotImplementedError("only the default norm is supported")
    value = inexact(value_of(x))
    size, axes = (
        absolute(value) if value.dtype.kind == "c" else value,
        tuple(sorted(axes_of(axis, value.rank))),
    )
    length = sqrt(reduce(size * size, kind="add", axes=axes))
    return result(kept(length, axes, value) if keepdims else length)
