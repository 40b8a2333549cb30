"""Factorisations of stacks of matrices. The last result of each says whether all succeeded.

The rules are stated for conjugated cotangents, as the literature states them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.builder import Gradients, Op, register
from dy2st.graph.ir import Node, Value
from dy2st.graph.ops.axes import expanded, length, placed, sliced, swapped
from dy2st.graph.ops.control import Refusal, as_test, check, or_zeros, select, zeros_like
from dy2st.graph.ops.elementwise import (
    absolute,
    cast,
    conjugate,
    equal,
    imag,
    minimum,
    not_equal,
    scale,
    where,
)
from dy2st.graph.ops.indexing import gather, indices_along
from dy2st.graph.ops.linalg import (
    adjoint,
    conjugated,
    identity_like,
    offsets,
    slogdet,
    solve,
    unless_unused,
)
from dy2st.graph.ops.reductions import arg_reduce, everywhere, product_of_others, reduce
from dy2st.graph.ops.views import iota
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
        return [unless_unused(conjugated(self.pull_back(node, *given)), *given)]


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


def _over_gaps(g: Value, values: Value) -> Value:
    """Each off-diagonal `g[i, j] / (values[j] - values[i])`, and zeros on the diagonal."""
    on_diagonal = equal(offsets(g), 0)
    gaps = where(on_diagonal, 1, expanded(values, -2) - expanded(values, -1))
    return scale(where(on_diagonal, 0, g), cast(1 / gaps, g.dtype))


def _leading_columns(g: Value, count: Value, node: Node) -> Value:
    """The columns that complete a basis are arbitrary, so a loss must not depend on them."""
    extra = sliced(g, -1, count, length(g, -1) - count)
    unused = everywhere(equal(extra, 0))
    reason = f"The vectors with which `{node.op}` completes a basis have no gradient."
    refusal = Refusal(reason, "ask for the reduced factors.", node.location)
    if dims.is_equal(extra.shape[-1], 0) is not True:
        check(as_test(unused), error=refusal, implicit=True)
    return sliced(g, -1, 0, count)


class Cholesky(Factorisation):
    """The lower factor, from the lower triangle."""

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

    def infer(self, matrix: Value, *, vectors: bool, upper: bool = False) -> list[ArrayType]:
        return [_real_vectors(matrix, matrix.shape[-1]), *[matrix.type] * vectors, BOOL]

    def factors(self, matrix: np.ndarray, *numbers: Any, **attrs: Any) -> Sequence[np.ndarray]:
        side: Any = "U" if attrs.get("upper") else "L"
        if attrs["vectors"]:
            return np.linalg.eigh(matrix, side)
        return [np.linalg.eigvalsh(matrix, side)]

    def pull_back(self, node: Node, *cotangents: Value | None) -> Value:
        values, vectors, _ = self(node.inputs[0], **node.attrs | {"vectors": True})
        by_values, by_vectors = (*cotangents, None)[:2]
        left = vectors * expanded(cast(or_zeros(by_values, values), vectors.dtype), -2)
        if by_vectors is not None:
            turn = adjoint(vectors) @ by_vectors
            left = left + vectors @ _over_gaps((turn - adjoint(turn)) * 0.5, values)
        lower = _folded(left @ adjoint(vectors))
        return adjoint(lower) if node.attrs.get("upper") else lower


class Eigen(Factorisation):
    """The eigenvalues and, with `vectors`, the right eigenvectors. Both are complex."""

    def infer(self, matrix: Value, *, vectors: bool) -> list[ArrayType]:
        kind = ArrayType(np.result_type(matrix.dtype, 1j), matrix.shape)
        return [kind.with_shape(matrix.shape[:-1]), *[kind] * vectors, BOOL]

    def factors(self, matrix: np.ndarray, *numbers: Any, **attrs: Any) -> Sequence[np.ndarray]:
        found = np.linalg.eig(matrix) if attrs["vectors"] else [np.linalg.eigvals(matrix)]
        return [part.astype(np.result_type(matrix.dtype, 1j)) for part in found]

    def pull_back(self, node: Node, *cotangents: Value | None) -> Value:
        values, vectors, _ = self(node.inputs[0], vectors=True)
        by_values, by_vectors = or_zeros(cotangents[0], values), (*cotangents, None)[1]
        if not node.attrs["vectors"]:
            by_values = gather(by_values, *indices_along(_nearest(values, node.output), -1))
        inner = where(equal(offsets(vectors), 0), expanded(by_values, -1), 0)
        if by_vectors is not None:
            turn = adjoint(vectors) @ _within_gauge(by_vectors, vectors)
            inner = inner + _over_gaps(turn, conjugate(values))
        return solve(adjoint(vectors), inner @ adjoint(vectors))[0]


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
    def infer(self, matrix: Value, *, complete: bool) -> list[ArrayType]:
        rows, columns = matrix.shape[-2:]
        inner = rows if complete else dims.minimum(rows, columns)
        return [_matrices(matrix, rows, inner), _matrices(matrix, inner, columns), BOOL]

    def factors(self, matrix: np.ndarray, *numbers: Any, **attrs: Any) -> Sequence[np.ndarray]:
        return np.linalg.qr(matrix, "complete" if attrs["complete"] else "reduced")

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
        return placed(placed(zeros_like(matrix), -1, 0, adjoint(by_square)), -1, rank, q @ by_rest)


def _skew(matrix: Value) -> Value:
    return matrix - adjoint(matrix)


class SingularValues(Factorisation):
    """`u, s, vh` for the `mode` "full" or "reduced", and `s` alone for "values"."""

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

    def pull_back(self, node: Node, *cotangents: Value | None) -> Value:
        if node.attrs["mode"] == "values":
            u, s, vh, _ = self(node.inputs[0], mode="reduced")
            by_u, by_s, by_vh = None, cotangents[0], None
        else:
            (u, s, vh, _), (by_u, by_s, by_vh) = node.outputs, cotangents
        rank = length(s, -1)
        u, v = sliced(u, -1, 0, rank), sliced(adjoint(vh), -1, 0, rank)
        total = u * expanded(cast(or_zeros(by_s, s), u.dtype), -2) @ adjoint(v)
        if by_u is not None:
            total = total + self._by_vectors(u, s, v, _leading_columns(by_u, rank, node))
        if by_vh is not None:
            by_v = _leading_columns(adjoint(by_vh), rank, node)
            total = total + adjoint(self._by_vectors(v, s, u, by_v))
        return total

    @staticmethod
    def _by_vectors(own: Value, values: Value, other: Value, g: Value) -> Value:
        """What the cotangent of the left vectors adds. The right ones are its mirror image."""
        within, columns = adjoint(own) @ g, expanded(cast(values, own.dtype), -2)
        inner = _over_gaps(_skew(within), values * values) * columns
        if own.dtype.kind == "c":  # the two sides share each phase
            inner = inner + scale(where(equal(offsets(inner), 0), _skew(within), 0), 0.25 / columns)
        is_tall = length(own, -2) > length(own, -1)
        outside = scale(where(is_tall, g - own @ within, 0), 1 / columns)
        return (own @ inner + outside) @ adjoint(other)


class PseudoInverse(Factorisation):
    """The rule holds at repeated singular values, but takes those that are cut off to be zero."""

    def infer(self, matrix: Value, tolerance: Value) -> list[ArrayType]:
        return [_matrices(matrix, matrix.shape[-1], matrix.shape[-2]), BOOL]

    def factors(self, matrix: np.ndarray, *numbers: Any, **attrs: Any) -> Sequence[np.ndarray]:
        return [np.linalg.pinv(matrix, *numbers)]

    def pull_back(self, node: Node, *cotangents: Any) -> Value:
        matrix, inverse, back = node.inputs[0], node.output, adjoint(cotangents[0])
        left, right = back @ inverse @ adjoint(inverse), adjoint(inverse) @ inverse @ back
        within = adjoint(inverse @ back @ inverse)
        return left - matrix @ (inverse @ left) + right - right @ inverse @ matrix - within


class Determinant(Op):
    """Not composed from `slogdet`, since a singular matrix has a gradient too."""

    def infer(self, matrix: Value) -> ArrayType:
        return matrix.type.with_shape(matrix.shape[:-2])

    def evaluate(self, matrix: np.ndarray) -> Any:
        return np.linalg.det(matrix)

    def gradient(self, node: Node, g: Value) -> Gradients:
        (matrix,) = node.inputs
        is_regular = as_test(everywhere(not_equal(node.output, 0)))

        def by_inverse() -> list[Value]:
            inverse, _ = solve(swapped(matrix), identity_like(matrix))
            return [expanded(expanded(node.output, -1), -1) * inverse]

        def by_singular_values() -> list[Value]:
            u, s, vh, _ = svd(matrix, mode="reduced")
            others = expanded(cast(product_of_others(s, s.rank - 1), u.dtype), -2)
            phase = expanded(expanded(slogdet(u @ vh)[0], -1), -1)
            return [phase * conjugated(u * others @ vh)]

        (cofactors,) = select(is_regular, by_inverse, by_singular_values, [matrix.type])
        return [scale(expanded(expanded(g, -1), -1), cofactors)]


cholesky, eigh = register("cholesky", Cholesky()), register("eigh", HermitianEigen())
qr, svd = register("qr", QR()), register("svd", SingularValues())
det = register("det", Determinant())
eig, pinv = register("eig", Eigen()), register("pinv", PseudoInverse())
