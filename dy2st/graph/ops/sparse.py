"""Products and solves with a matrix in compressed rows: `data`, `indices` and `starts`.

Compressed columns are the same with `transposed`. SciPy evaluates these.
"""

from __future__ import annotations

import contextlib
from importlib import import_module
from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Conditions, Constant, Gradients, Node, Op, Value, register
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import indexed, length, neighbours, sliced
from dy2st.graph.ops.conditions import are_sizes
from dy2st.graph.ops.control import as_test
from dy2st.graph.ops.elementwise import cast, equal
from dy2st.graph.ops.indexing import INDEX, scatter
from dy2st.graph.ops.reductions import cumsum, everywhere
from dy2st.graph.ops.solvers import PIVOT, LinearSolve, are_positions, entry_products
from dy2st.graph.types import BOOL, ArrayType


def _is_compressed(data: Value, indices: Value, starts: Value, *shape: Value) -> Conditions:
    yield data.rank == indices.rank == starts.rank == 1 and data.dtype.kind in "fc"
    yield indices.dtype == starts.dtype and starts.dtype in (PIVOT, INDEX)
    yield from are_sizes(*shape)
    yield equal(length(starts, 0), shape[0] + 1)
    yield equal(length(indices, 0), length(data, 0))
    before, after = neighbours(starts)
    yield as_test(equal(indexed(starts, 0, 0), 0) & everywhere(before <= after))
    yield equal(cast(indexed(starts, 0, shape[0]), int, python=True), length(data, 0))
    yield are_positions(indices, shape[1])


def _positions(indices: Value, starts: Value) -> tuple[Value, Value]:
    """The row and the column of each entry."""
    count, ends = length(indices, 0), cast(neighbours(starts)[1], INDEX)
    ones = views.broadcast_to(Constant(np.int64(1)), [length(ends, 0)])
    rows_ending = scatter(views.zeros(INDEX, [count + 1]), ones, ends, mode="add")
    return cumsum(sliced(rows_ending, 0, 0, count), axis=0), cast(indices, INDEX)


def _matrix(data: Any, indices: Any, starts: Any, columns: int) -> Any:
    """SciPy's matrix, or None if SciPy would read outside the arrays."""
    is_aligned = starts[:1].tolist() == [0] and starts[-1] == len(data) == len(indices)
    if (
        not is_aligned
        or (starts[:-1] > starts[1:]).any()
        or ((indices < 0) | (indices >= columns)).any()
    ):
        return None
    shape = len(starts) - 1, columns
    return import_module("scipy.sparse").csr_array((data, indices, starts), shape)


class Compress(Op):
    """`slots, indices, starts = compress(rows, columns, *shape)`: the layout of some entries in
    sorted rows, and the slot of each. Those at one place share a slot.
    """

    def requires(self, rows: Value, columns: Value, *shape: Value) -> Conditions:
        yield len(shape) == 2 and rows.rank == columns.rank == 1
        yield rows.dtype == columns.dtype == INDEX
        yield from are_sizes(*shape)
        yield equal(length(rows, 0), length(columns, 0))
        yield from map(are_positions, (rows, columns), shape)

    def infer(self, rows: Value, columns: Value, *shape: Value) -> list[ArrayType]:
        sizes = dims.unknown_size(), shape[0].type.content + 1
        return [rows.type, *(ArrayType(INDEX, (size,)) for size in sizes)]

    def evaluate(self, rows: Any, columns: Any, height: int, width: int) -> tuple[Any, ...]:
        places, slots = np.unique(rows * width + columns, return_inverse=True)
        return slots, places % width, np.searchsorted(places, np.arange(height + 1) * width)


class SparseProduct(Op):
    """`sparse_product(right, data, indices, starts, columns)`, for the columns of `right`.

    The second result says whether all the indices were in range, which costs least to see here.
    """

    linear_in = (0, 1)

    def requires(self, right: Value, *matrix: Value, transposed: Any) -> Conditions:
        yield len(matrix) == 4 and type(transposed) is bool and matrix[2].rank == 1
        data, indices, starts, columns = matrix
        yield from _is_compressed(data, indices, starts, length(starts, 0) - 1, columns)
        yield right.rank == 2 and right.dtype == data.dtype
        yield equal(length(right, 0), length(starts, 0) - 1 if transposed else columns)

    def infer(self, right: Value, *matrix: Value, transposed: bool) -> list[ArrayType]:
        rows = matrix[3].type.content if transposed else matrix[2].shape[0] - 1
        return [right.type.with_shape((rows, right.shape[1])), BOOL]

    def evaluate(self, right: np.ndarray, *matrix: Any, transposed: bool) -> tuple[Any, bool]:
        if (found := _matrix(*matrix)) is None:
            rows = matrix[3] if transposed else len(matrix[2]) - 1
            return np.zeros((rows, right.shape[1]), right.dtype), False
        return (found.T if transposed else found) @ right, True

    def gradient(self, node: Node, g: Value, _: None) -> Gradients:
        (right, *matrix), transposed = node.inputs, node.attrs["transposed"]
        positions = _positions(*matrix[1:3])[:: -1 if transposed else 1]
        return self(g, *matrix, transposed=not transposed)[0], entry_products(g, right, *positions)


class SparseFactors(Op):
    """SuperLU's factors of a square matrix, and whether it is regular.

    They are a lower and an upper triangle in compressed rows, of which the upper has a diagonal of
    ones, and then where each row and each column has gone.
    """

    is_total = True

    def requires(self, data: Value, indices: Value, starts: Value) -> Conditions:
        yield starts.rank == 1
        yield from _is_compressed(data, indices, starts, *[length(starts, 0) - 1] * 2)

    def infer(self, data: Value, indices: Value, starts: Value) -> list[ArrayType]:
        def triangle(count: dims.Dim) -> list[ArrayType]:
            shapes = (count,), starts.shape
            return [data.type.with_shape((count,)), *(ArrayType(PIVOT, s) for s in shapes)]

        moves = [ArrayType(PIVOT, (starts.shape[0] - 1,))] * 2
        return [*triangle(dims.unknown_size()), *triangle(dims.unknown_size()), *moves, BOOL]

    def evaluate(self, data: Any, indices: Any, starts: Any) -> tuple[Any, ...]:
        size, found = len(starts) - 1, None
        if (
            size
            and (matrix := _matrix(data.copy(), indices.copy(), starts.copy(), size)) is not None
        ):
            with contextlib.suppress(RuntimeError):
                found = import_module("scipy.sparse.linalg").splu(matrix.T)
        if found is None:
            steps = np.arange(size + 1, dtype=PIVOT)
            lost = np.full(size, np.nan, data.dtype), steps[:-1], steps
            return *(part.copy() for part in (*lost, *lost, steps[:-1], steps[:-1])), not size
        parts = [getattr(m, name) for m in (found.U, found.L) for name in _COMPRESSED]
        return *parts, found.perm_c.copy(), found.perm_r.copy(), True

    def gradient(self, node: Node, *cotangents: Value | None) -> Gradients:
        return []  # the solve has the slopes


_COMPRESSED = ("data", "indices", "indptr")


class SparseSolve(LinearSolve):
    """`sparse_solve(right, data, indices, starts, *factors)`."""

    def requires(self, right: Value, *rest: Value, transposed: Any) -> Conditions:
        yield len(rest) == 11 and right.rank == 2 and type(transposed) is bool
        yield all(part.dtype == PIVOT for part in (rest[4], rest[7], *rest[9:]))
        size = length(right, 0)
        for data, indices, starts in (rest[:3], rest[3:6], rest[6:9]):
            yield data.dtype == right.dtype
            yield from _is_compressed(data, indices, starts, size, size)
        for moves in rest[9:]:
            yield moves.rank == 1
            yield equal(length(moves, 0), size)
            yield are_positions(moves, size)

    def evaluate(self, right: np.ndarray, *rest: Any, transposed: bool) -> np.ndarray:
        lower, upper = (_matrix(rest[k], rest[k + 1], rest[k + 2], len(right)) for k in (3, 6))
        first, last = rest[9:][:: -1 if transposed else 1]
        if transposed:
            lower, upper = upper.T, lower.T
        substitute = import_module("scipy.sparse.linalg").spsolve_triangular
        moved = np.zeros_like(right)
        moved[first] = right
        try:
            return substitute(upper, substitute(lower, moved), lower=False)[last]
        except np.linalg.LinAlgError:
            return np.full_like(moved, np.nan)

    def by_matrix(self, node: Node, left: Value, right: Value) -> Value:
        return entry_products(left, right, *_positions(*node.inputs[2:4]))


compress = register("compress", Compress())
sparse_product = register("sparse_product", SparseProduct())
sparse_factors = register("sparse_factors", SparseFactors())
sparse_solve = register("sparse_solve", SparseSolve())
