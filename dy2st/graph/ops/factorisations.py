"""Factorisations of stacks of matrices. The last result of each says whether all succeeded.

The rules are stated for conjugated cotangents, as the literature states them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Conditions, Gradients, Node, Op, Value, register
from dy2st.graph.ops.axes import expanded, length, placed, sliced, swapped
from dy2st.graph.ops.conditions import (
    is_matrix,
    is_square,
    shape_of,
)
from dy2st.graph.ops.control import Refusal, as_test, check, or_zeros, stop_gradient, zeros_like
from dy2st.graph.ops.dependence import Dependence
from dy2st.graph.ops.elementwise import (
    absolute,
    cast,
    conjugate,
    equal,
    imag,
    minimum,
    nan_where,
    not_equal,
    number_like,
    scale,
    where,
)
from dy2st.graph.ops.indexing import gather, indices_along
from dy2st.graph.ops.linalg import (
    adjoint,
    conjugated,
    identity_like,
    offsets,
    solve,
    unless_unused,
)
from dy2st.graph.ops.reductions import arg_reduce, everywhere, reduce
from dy2st.graph.ops.views import Window, broadcast_to, iota, read
from dy2st.graph.types import BOOL, ArrayType


class Factorisation(Op):
    def factors(self, matrix: np.ndarray, *numbers: Any, **attrs: Any) -> Sequence[np.ndarray]:
        raise NotImplementedError

    def pull_back(self, node: Node, *cotangents: Value | None) -> Value:
        raise NotImplementedError

    def evaluate(self, matrix: np.ndarray, *numbers: Any, **attrs: Any) -> tuple[Any, ...]:
        try:
            return (*self.factors(matrix, *numbers, **attrs), True)
        except np.linalg.LinAlgError:
            identity = np.eye(*matrix.shape[-2:], dtype=matrix.dtype)
            return (
                *self.factors(np.broadcast_to(identity, matrix.shape), *numbers, **attrs),
                False,
            )

    def gradient(self, node: Node, *cotangents: Value | None) -> Gradients:
        given = [None if g is None else conjugated(g) for g in cotangents[:-1]]
        return [unless_unused(conjugated(self.pull_back(node, *given)), *cotangents)]


def _real_vectors(matrix: Value, size: dims.Dim) -> ArrayType:
    return ArrayType(np.finfo(matrix.dtype).dtype, (*matrix.shape[:-2], size))


def _matrices(matrix: Value, rows: dims.Dim, columns: dims.Dim) -> ArrayType:
    return matrix.type.with_shape((*matrix.shape[:-2], rows, columns))


def _lower_half(matrix: Value) -> Value:
    """The lower triangle, with half of the diagonal."""
    offset = offsets(matrix)
    return where(offset < 0, matrix, where(equal(offset, 0), matrix * 0.5, 0))


def _folded(g: Value) -> Value:
    """The cotangent of a lower triangle, from that of the Hermitian matrix that it stands for."""
    return _lower_half(g + adjoint(g))


def _size(x: Value, rank: int) -> Value:
    """The sum of the absolute values along the last `rank` axes, which stay with length one."""
    size = absolute(stop_gradient(x))
    for axis in range(-rank, 0):
        size = expanded(reduce(size, kind="add", axes=(x.rank + axis,)), axis)
    return size


def _resolution(x: Value) -> float:
    """Below this relative size, a difference has lost all but a quarter of its digits."""
    return float(np.finfo(x.dtype).eps) ** 0.75


def _repeats(values: Value) -> Value:
    """For each pair of values, whether only rounding tells them apart."""
    gaps = absolute(expanded(values, -2) - expanded(values, -1))
    return gaps <= expanded(_size(values, 1), -1) * _resolution(values)


def _shared_by_ties(g: Value, values: Value) -> Value:
    """As in `np.max`: which of several equal values is the first is up to the smallest change."""
    ties = cast(_repeats(values), g.dtype)
    total, count = (
        reduce(x, kind="add", axes=(g.rank,)) for x in (scale(ties, expanded(g, -2)), ties)
    )
    return total / count


def _used_columns(g: Value, node: Node) -> Value:
    """A row that says which vectors the loss depends on, here or arbitrarily close by."""
    is_used = Dependence(node.outputs, through_products=True).may_be_nonzero(g)
    return expanded(reduce(broadcast_to(is_used, shape_of(g)), kind="add", axes=(g.rank - 2,)), -2)


def _over_gaps(g: Value, values: Value, is_used: Value) -> Value:
    """Each off-diagonal `g[i, j] / (values[j] - values[i])`, and zeros on the diagonal.

    At a repeated value that is 0 / 0, unless the loss leaves both vectors alone.
    """
    gaps, repeats = expanded(values, -2) - expanded(values, -1), _repeats(values)
    is_unknown = repeats & not_equal(offsets(g), 0) & (is_used | swapped(is_used))
    inverse = where(repeats, 0, 1 / where(repeats, 1, gaps))
    return g * cast(nan_where(is_unknown, inverse), g.dtype)


def _has_phases(node: Node) -> bool:
    return node.inputs[0].dtype.kind == "c"


def _may_complete_a_basis(node: Node) -> bool:
    return not dims.is_equal(*node.inputs[0].shape[-2:])


def _without_phase(g: Value, *pairs: tuple[Value, Value]) -> Value:
    """NaN if the loss depends on the phase of a vector, which LAPACK picks as it pleases.

    Each pair is some vectors and their cotangent. The same columns of all share one phase.
    """
    if g.dtype.kind != "c":
        return g
    turns = (imag(conjugate(vectors) * by_vectors) for vectors, by_vectors in pairs)
    turn: Any = sum(expanded(reduce(t, kind="add", axes=(g.rank - 2,)), -2) for t in turns)
    noise = sum(_size(by_vectors, 2) for _, by_vectors in pairs) * np.finfo(g.dtype).eps ** 0.5
    return g * cast(nan_where(_size(turn, 2) > noise, number_like(1, noise)), g.dtype)


def _leading_columns(g: Value, count: Value, node: Node) -> Value:
    """The columns that complete a basis are arbitrary, so a loss must not depend on them."""
    extra = sliced(g, -1, count, length(g, -1) - count)
    unused = everywhere(equal(extra, 0))
    reason = f"The vectors with which `{node.op}` completes a basis have no gradient."
    refusal = Refusal(reason, "ask for the reduced factors.", node.location)
    if dims.is_equal(extra.shape[-1], 0) is not True:
        check(as_test(unused), error=refusal, implicit=True)
    return sliced(g, -1, 0, count)


def _with_vectors(node: Node) -> list[Value]:
    """A second factorisation would have phases of its own, as far as a higher order can tell."""
    if node.attrs["vectors"]:
        return node.outputs
    return node.op(*node.inputs, **node.attrs | {"vectors": True})


class Cholesky(Factorisation):
    """The lower factor, from the lower triangle."""

    def requires(self, matrix: Value) -> Conditions:
        return is_square(matrix)

    def infer(self, matrix: Value) -> list[ArrayType]:
        return [matrix.type, BOOL]

    def factors(self, matrix: np.ndarray, *numbers: Any, **attrs: Any) -> Sequence[np.ndarray]:
        return [np.linalg.cholesky(matrix)]

    def pull_back(self, node: Node, *cotangents: Any) -> Value:
        upper = adjoint(node.output)
        inner = _lower_half(upper @ cotangents[0])
        return _folded(solve(upper, adjoint(solve(upper, inner)[0]))[0])


class HermitianEigen(Factorisation):
    """The eigenvalues and, with `vectors`, the eigenvectors, from one triangle."""

    def requires(self, matrix: Value, *, vectors: Any, upper: Any = False) -> Conditions:
        yield type(upper) is bool
        yield from eig.requires(matrix, vectors=vectors)

    def infer(self, matrix: Value, *, vectors: bool, upper: bool = False) -> list[ArrayType]:
        return [_real_vectors(matrix, matrix.shape[-1]), *[matrix.type] * vectors, BOOL]

    def factors(self, matrix: np.ndarray, *numbers: Any, **attrs: Any) -> Sequence[np.ndarray]:
        side: Any = "U" if attrs.get("upper") else "L"
        if attrs["vectors"]:
            return np.linalg.eigh(matrix, side)
        return [np.linalg.eigvalsh(matrix, side)]

    def has_tangent(self, node: Node) -> bool:
        return not (node.attrs["vectors"] and _has_phases(node))

    def pull_back(self, node: Node, *cotangents: Value | None) -> Value:
        values, vectors, _ = _with_vectors(node)
        by_values, by_vectors = (*cotangents, None)[:2]
        by_values = _shared_by_ties(or_zeros(by_values, values), values)
        left = vectors * expanded(cast(by_values, vectors.dtype), -2)
        if by_vectors is not None:
            turn = _skew(adjoint(vectors) @ by_vectors) * 0.5
            left = left + vectors @ _over_gaps(turn, values, _used_columns(by_vectors, node))
            left = _without_phase(left, (vectors, by_vectors))
        lower = _folded(left @ adjoint(vectors))
        return adjoint(lower) if node.attrs.get("upper") else lower


class Eigen(Factorisation):
    """The eigenvalues and, with `vectors`, the right eigenvectors. Both are complex."""

    def requires(self, matrix: Value, *, vectors: Any) -> Conditions:
        yield type(vectors) is bool
        yield from is_square(matrix)

    def infer(self, matrix: Value, *, vectors: bool) -> list[ArrayType]:
        kind = ArrayType(np.result_type(matrix.dtype, 1j), matrix.shape)
        return [kind.with_shape(matrix.shape[:-1]), *[kind] * vectors, BOOL]

    def factors(self, matrix: np.ndarray, *numbers: Any, **attrs: Any) -> Sequence[np.ndarray]:
        found = np.linalg.eig(matrix) if attrs["vectors"] else [np.linalg.eigvals(matrix)]
        return [part.astype(np.result_type(matrix.dtype, 1j)) for part in found]

    def pull_back(self, node: Node, *cotangents: Value | None) -> Value:
        values, vectors, _ = _with_vectors(node)
        by_values, by_vectors = or_zeros(cotangents[0], values), (*cotangents, None)[1]
        if not node.attrs["vectors"]:
            by_values = gather(by_values, *indices_along(_nearest(values, node.output), -1))
        inner = where(equal(offsets(vectors), 0), expanded(by_values, -1), 0)
        if by_vectors is not None:
            turn = adjoint(vectors) @ _within_gauge(by_vectors, vectors)
            inner = inner + _over_gaps(turn, conjugate(values), _used_columns(by_vectors, node))
        # Vectors that are all but parallel belong to a matrix that lacks a full set.
        inverse, _ = solve(adjoint(vectors), identity_like(vectors))
        is_defective = _size(inverse, 2) * _resolution(vectors) > 1
        return nan_where(is_defective, number_like(1, inner)) * inverse @ inner @ adjoint(vectors)


def _nearest(values: Value, others: Value) -> Value:
    """Where each is among the others. Without its vectors, LAPACK may find another order."""
    distances = absolute(expanded(values, -1) - expanded(others, -2))
    slack = expanded(absolute(values), -1) * float(np.finfo(values.dtype).eps) ** 0.5
    is_in_place = equal(offsets(distances), 0) & (distances <= slack)
    return arg_reduce(where(is_in_place, -1, distances), kind="argmin", axis=values.rank)


def _within_gauge(g: Value, vectors: Value) -> Value:
    """LAPACK keeps each vector at length one, and its largest element real."""
    rows = vectors.rank - 2
    along = expanded(reduce(conjugate(vectors) * g, kind="add", axes=(rows,)), -2)
    sizes = where(equal(imag(vectors), 0), absolute(vectors), -1)
    largest = expanded(arg_reduce(sizes, kind="argmax", axis=rows), -2)
    is_real = equal(expanded(iota(length(vectors, -2)), -1), largest)
    turn = (along - conjugate(along)) * 0.5
    return g - vectors * (along - turn) - where(is_real, turn / conjugate(vectors), 0)


class QR(Factorisation):
    def requires(self, matrix: Value, *, complete: Any) -> Conditions:
        yield type(complete) is bool
        yield from is_matrix(matrix)

    def infer(self, matrix: Value, *, complete: bool) -> list[ArrayType]:
        rows, columns = matrix.shape[-2:]
        inner = rows if complete else dims.minimum(rows, columns)
        return [_matrices(matrix, rows, inner), _matrices(matrix, inner, columns), BOOL]

    def factors(self, matrix: np.ndarray, *numbers: Any, **attrs: Any) -> Sequence[np.ndarray]:
        return np.linalg.qr(matrix, "complete" if attrs["complete"] else "reduced")

    def has_tangent(self, node: Node) -> bool:
        return not (node.attrs["complete"] and _may_complete_a_basis(node))

    def pull_back(self, node: Node, *cotangents: Value | None) -> Value:
        (matrix,), (q, r, _) = node.inputs, node.outputs
        by_q, by_r = map(or_zeros, cotangents, (q, r))
        rank = minimum(length(matrix, -2), length(matrix, -1))
        if node.attrs["complete"]:
            q, by_q = sliced(q, -1, 0, rank), _leading_columns(by_q, rank, node)
            r, by_r = sliced(r, -2, 0, rank), sliced(by_r, -2, 0, rank)
        # The columns past the square part of a wide matrix are only multiplied by Q.
        rest, by_rest = (sliced(m, -1, rank, length(m, -1) - rank) for m in (matrix, by_r))
        by_q, square = by_q + rest @ adjoint(by_rest), sliced(r, -1, 0, rank)
        lower = _lower_half(square @ adjoint(sliced(by_r, -1, 0, rank)) - adjoint(by_q) @ q)
        by_square, _ = solve(square, adjoint(by_q + q @ (lower + adjoint(lower))))
        by_square = by_square * nan_where(_lacks_rank(square), number_like(1, square))
        return placed(placed(zeros_like(matrix), -1, 0, adjoint(by_square)), -1, rank, q @ by_rest)


def _lacks_rank(triangle: Value) -> Value:
    """Whether some column of R has nothing but rounding on the diagonal."""
    noise = swapped(_size(swapped(triangle), 1))
    is_lost = equal(offsets(triangle), 0) & (absolute(triangle) <= noise * _resolution(triangle))
    return _size(cast(is_lost, noise.dtype), 2) > 0


def _skew(matrix: Value) -> Value:
    return matrix - adjoint(matrix)


class SingularValues(Factorisation):
    """`u, s, vh` for the `mode` "full" or "reduced", and `s` alone for "values"."""

    def requires(self, matrix: Value, *, mode: Any) -> Conditions:
        yield mode in ("full", "reduced", "values")
        yield from is_matrix(matrix)

    def infer(self, matrix: Value, *, mode: str) -> list[ArrayType]:
        rows, columns = matrix.shape[-2:]
        rank = dims.minimum(rows, columns)
        if mode == "values":
            return [_real_vectors(matrix, rank), BOOL]
        left, right = (rows, columns) if mode == "full" else (rank, rank)
        values = _real_vectors(matrix, rank)
        return [_matrices(matrix, rows, left), values, _matrices(matrix, right, columns), BOOL]

    def factors(self, matrix: np.ndarray, *numbers: Any, **attrs: Any) -> Sequence[np.ndarray]:
        if attrs["mode"] == "values":
            return [np.linalg.svdvals(matrix)]
        return np.linalg.svd(matrix, full_matrices=attrs["mode"] == "full")

    def has_tangent(self, node: Node) -> bool:
        mode = node.attrs["mode"]
        is_arbitrary = _has_phases(node) or (mode == "full" and _may_complete_a_basis(node))
        return mode == "values" or not is_arbitrary

    def pull_back(self, node: Node, *cotangents: Value | None) -> Value:
        if node.attrs["mode"] == "values":
            u, s, vh, _ = self(node.inputs[0], mode="reduced")
            by_u, by_s, by_vh = None, cotangents[0], None
        else:
            (u, s, vh, _), (by_u, by_s, by_vh) = node.outputs, cotangents
        rank = length(s, -1)
        u, v = sliced(u, -1, 0, rank), sliced(adjoint(vh), -1, 0, rank)
        by_s = _shared_by_ties(or_zeros(by_s, s), s)
        total, pairs = u * expanded(cast(by_s, u.dtype), -2) @ adjoint(v), []
        if by_u is not None:
            pairs.append((u, by_u := _leading_columns(by_u, rank, node)))
            total = total + self._by_vectors(node, u, s, v, by_u)
        if by_vh is not None:
            pairs.append((v, by_v := _leading_columns(adjoint(by_vh), rank, node)))
            total = total + adjoint(self._by_vectors(node, v, s, u, by_v))
        return _without_phase(total, *pairs) if pairs else total

    @staticmethod
    def _by_vectors(node: Node, own: Value, values: Value, other: Value, g: Value) -> Value:
        """What the cotangent of the left vectors adds. The right ones are its mirror image."""
        within, is_used, row = adjoint(own) @ g, _used_columns(g, node), expanded(values, -2)
        is_null = row <= expanded(_size(values, 1), -2) * _resolution(values)
        sums = row + swapped(row)
        shares = cast(row / where(equal(sums, 0), 1, sums), own.dtype)
        inner = _over_gaps(_skew(within), values, is_used) * shares
        inverses = where(is_null, 0, 1 / where(is_null, 1, row))
        inverses = cast(nan_where(is_null & is_used, inverses), own.dtype)
        if own.dtype.kind == "c":  # the two sides share each phase
            inner = inner + where(equal(offsets(inner), 0), _skew(within) * inverses * 0.25, 0)
        is_tall = length(own, -2) > length(own, -1)
        outside = where(is_tall, (g - own @ within) * inverses, 0)
        return (own @ inner + outside) @ adjoint(other)


class PseudoInverse(Factorisation):
    """The rule holds at repeated singular values, but takes those that are cut off to be zero."""

    def requires(self, matrix: Value, tolerance: Value) -> Conditions:
        yield tolerance.dtype.kind == "f" and not tolerance.shape
        yield from is_matrix(matrix)

    def infer(self, matrix: Value, tolerance: Value) -> list[ArrayType]:
        return [_matrices(matrix, matrix.shape[-1], matrix.shape[-2]), BOOL]

    def factors(self, matrix: np.ndarray, *numbers: Any, **attrs: Any) -> Sequence[np.ndarray]:
        return [np.linalg.pinv(matrix, *numbers)]

    def expand(self, matrix: Value, tolerance: Value) -> list[Value]:  # type: ignore[override]
        u, s, vh, succeeded = svd(matrix, mode="reduced")
        largest = read(s, Window.of([*range(s.rank - 1), None], shape_of(s)))
        counts = cast(s, float) > cast(tolerance, float) * cast(largest, float)
        inverses = cast(where(counts, 1 / where(counts, s, 1), 0), u.dtype)
        return [adjoint(vh) @ (expanded(inverses, -1) * adjoint(u)), succeeded]

    def pull_back(self, node: Node, *cotangents: Any) -> Value:
        matrix, inverse, back = node.inputs[0], node.output, adjoint(cotangents[0])
        left, right = back @ inverse @ adjoint(inverse), adjoint(inverse) @ inverse @ back
        within = adjoint(inverse @ back @ inverse)
        return left - matrix @ (inverse @ left) + right - right @ inverse @ matrix - within


cholesky, eigh = register("cholesky", Cholesky()), register("eigh", HermitianEigen())
qr, svd = register("qr", QR()), register("svd", SingularValues())
eig, pinv = register("eig", Eigen()), register("pinv", PseudoInverse())
