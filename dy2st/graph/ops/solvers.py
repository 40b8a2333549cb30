"""Triangular and banded systems, and the LU factors of one matrix. SciPy's LAPACK evaluates them.

No solve fails: a zero pivot gives infinities, so whoever builds the graph checks the factors.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

import numpy as np

from dy2st.graph.ir import Conditions, Gradients, Node, Op, Value, register
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import expanded, length, swapped
from dy2st.graph.ops.conditions import is_square, shape_of
from dy2st.graph.ops.control import as_test
from dy2st.graph.ops.elementwise import cast, equal, maximum, minimum, scale, where
from dy2st.graph.ops.indexing import INDEX, gather, scatter
from dy2st.graph.ops.linalg import identity_like, matmul, offsets, solve
from dy2st.graph.ops.reductions import everywhere, reduce
from dy2st.graph.types import BOOL, ArrayType

PIVOT = np.dtype(np.int32)


def _routine(library: str, name: str, like: np.ndarray) -> Any:
    return getattr(import_module("scipy.linalg"), f"get_{library}_funcs")(name, dtype=like.dtype)


def are_positions(positions: Value, size: Value) -> Value:
    positions = cast(positions, INDEX)
    return as_test(everywhere((positions >= 0) & (positions < cast(size, INDEX))))


def entry_products(left: Value, right: Value, rows: Value, columns: Value) -> Value:
    """Some entries of `left @ right.T`, of which the left factor is a cotangent."""
    products = scale(gather(left, rows), gather(right, columns))
    return reduce(products, kind="add", axes=(rows.rank,))


class LinearSolve(Op):
    """`solve(right, matrix, *rest, transposed)`, for the columns of `right`.

    The rest is the matrix's layout and factors, which the solve of the gradient uses again.
    """

    linear_in = (0,)

    def by_matrix(self, node: Node, left: Value, right: Value) -> Value:
        """The stored entries of `left @ right.T`."""
        raise NotImplementedError

    def infer(self, right: Value, *rest: Value, **attrs: Any) -> ArrayType:
        return right.type

    def size_of(self, node: Node, axis: int) -> Value:
        return length(node.inputs[0], axis)

    def gradient(self, node: Node, g: Value) -> Gradients:
        transposed = node.attrs["transposed"]
        by_right = self(g, *node.inputs[1:], **node.attrs | {"transposed": not transposed})
        sides = (node.output, by_right) if transposed else (by_right, node.output)
        return by_right, -self.by_matrix(node, *sides)


def _triangle(matrix: Value, lower: bool, strictly: bool) -> Value:
    inwards = -offsets(matrix) if lower else offsets(matrix)
    return where(inwards >= int(strictly), matrix, 0)


class Substitute(LinearSolve):
    """Reads one triangle of the matrix, and with `unit` takes its diagonal to be ones."""

    def requires(self, right: Value, matrix: Value, **attrs: Any) -> Conditions:
        yield attrs.keys() == {"lower", "unit", "transposed"}
        yield all(type(flag) is bool for flag in attrs.values())
        yield right.rank == matrix.rank == 2 and right.dtype == matrix.dtype
        yield from is_square(matrix)
        yield equal(length(matrix, 0), length(right, 0))

    def evaluate(
        self, right: Any, matrix: Any, *, lower: bool, unit: bool, transposed: bool
    ) -> Any:
        if not right.size:
            return right.copy()
        options = {"side": 1, "lower": not lower, "trans_a": transposed, "diag": unit}
        return _routine("blas", "trsm", matrix)(1, matrix.T, right.T, **options).T

    def simplify(self, *operands: Value, **attrs: Any) -> Value | None:
        right, matrix = operands
        if matrix.op is not views.view or not matrix.node or matrix.node.attrs["axes"] != (1, 0):
            return None
        mirrored = {name: not attrs[name] for name in ("lower", "transposed")}
        return self(right, swapped(matrix), **attrs | mirrored)

    def expand(self, right: Value, matrix: Value, **attrs: Any) -> Value:  # type: ignore[override]
        used = _triangle(matrix, attrs["lower"], attrs["unit"])
        used = used + identity_like(matrix) if attrs["unit"] else used
        return solve(swapped(used) if attrs["transposed"] else used, right)[0]

    def by_matrix(self, node: Node, left: Value, right: Value) -> Value:
        product = matmul(left, swapped(right), cotangent=int(node.attrs["transposed"]))
        return _triangle(product, node.attrs["lower"], node.attrs["unit"])


class LU(Op):
    """The packed factors, the row that each was swapped with, and the order that this gives.

    The operand and the factors are transposed, since that is how LAPACK lays them out.
    """

    is_total = True

    def requires(self, matrix: Value) -> Conditions:
        yield matrix.rank == 2
        yield from is_square(matrix)

    def infer(self, matrix: Value) -> list[ArrayType]:
        return [matrix.type, *(ArrayType(dtype, matrix.shape[:1]) for dtype in (PIVOT, INDEX))]

    def evaluate(self, matrix: np.ndarray) -> tuple[np.ndarray, ...]:
        order = np.arange(len(matrix))
        if not matrix.size:
            return matrix.copy(), order.astype(PIVOT), order
        packed, pivots, _ = _routine("lapack", "getrf", matrix)(matrix.T)
        for row, other in enumerate(pivots):
            order[row], order[other] = order[other], order[row]
        return packed.T, pivots, order

    def gradient(self, node: Node, g: Value, *_: None) -> Gradients:
        packed, g = swapped(node.output), swapped(g)
        lower = _triangle(packed, True, True) + identity_like(packed)
        by_lower = swapped(lower) @ _triangle(g, True, True)
        by_upper = _triangle(g, False, False) @ swapped(_triangle(packed, False, False))
        inner = where(offsets(packed) < 0, by_lower, by_upper)
        inner = substitute(swapped(inner), packed, lower=False, unit=False, transposed=False)
        rows = substitute(swapped(inner), packed, lower=True, unit=True, transposed=True)
        blank = views.zeros(g.dtype, shape_of(g))
        return [swapped(scatter(blank, rows, node.outputs[2], mode="add"))]


def _is_band(bands: Value, below: Value) -> Conditions:
    yield bands.rank == 2 and bands.dtype.kind in "fc" and below.type.is_int
    yield below >= 0
    yield below < length(bands, 0)


class BandFactors(Op):
    """`factors, pivots, ok = band_factors(bands, below)`, laid out as by LAPACK's `gbtrf`.

    Row k of the bands holds a diagonal, aligned by column, and the last `below` are under the main
    one. `ok` says that the matrix is regular or, with `definite`, positive definite.
    """

    is_total = True

    def requires(self, bands: Value, below: Value, *, definite: Any) -> Conditions:
        yield type(definite) is bool
        yield from _is_band(bands, below)

    def infer(self, bands: Value, below: Value, *, definite: bool) -> list[ArrayType]:
        count, size = bands.shape
        factors = bands.type.with_shape((size, count + below.type.content))
        return [factors, ArrayType(PIVOT, (size,)), BOOL]

    def evaluate(self, bands: np.ndarray, below: int, *, definite: bool) -> tuple[Any, ...]:
        room, above = np.pad(bands, [(below, 0), (0, 0)]), len(bands) - below - 1
        if not room.size:
            return room.T.copy(), np.zeros(0, PIVOT), True
        factors, pivots, info = _routine("lapack", "gbtrf", bands)(room, below, above)
        if definite:
            info = info or _routine("lapack", "pbtrf", bands)(bands[above:], lower=True)[1]
        return factors.T, pivots, not info

    def gradient(self, node: Node, *cotangents: Value | None) -> Gradients:
        return []  # the solve has the slopes


class BandSolve(LinearSolve):
    def requires(self, right: Value, *rest: Value, transposed: Any) -> Conditions:
        yield len(rest) == 4 and type(transposed) is bool
        bands, below, factors, pivots = rest
        yield from _is_band(bands, below)
        yield right.rank == factors.rank == 2 and right.dtype == factors.dtype == bands.dtype
        yield pivots.rank == 1 and pivots.dtype == PIVOT
        yield from (equal(length(x, 0), length(bands, 1)) for x in (right, factors, pivots))
        yield equal(length(factors, 1), length(bands, 0) + below)
        yield are_positions(pivots, length(bands, 1))

    def evaluate(self, right: np.ndarray, *rest: Any, transposed: bool) -> np.ndarray:
        bands, below, factors, pivots = rest
        if not right.size:
            return right.copy()
        given = factors.T, below, len(bands) - below - 1, right, pivots.copy()
        return np.ascontiguousarray(_routine("lapack", "gbtrs", right)(*given, trans=transposed)[0])

    def by_matrix(self, node: Node, left: Value, right: Value) -> Value:
        bands, below = node.inputs[1:3]
        count, size = shape_of(bands)
        columns = expanded(views.iota(size), 0, count)
        rows = columns + expanded(views.iota(count) + cast(below + 1 - count, INDEX), 1)
        inside = minimum(maximum(rows, 0), cast(size - 1, INDEX))
        return where(equal(rows, inside), entry_products(left, right, inside, columns), 0)


substitute, lu = register("substitute", Substitute()), register("lu", LU())
band_factors = register("band_factors", BandFactors())
band_solve = register("band_solve", BandSolve())
