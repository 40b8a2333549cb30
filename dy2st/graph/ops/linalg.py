"""Linear algebra on stacks of matrices. Operands have one rank, of at least two."""

from __future__ import annotations

from typing import Any

import numpy as np

from dy2st.graph.ir import Conditions, Gradients, Node, Op, Value, register
from dy2st.graph.ops.axes import expanded, length, swapped
from dy2st.graph.ops.conditions import (
    broadcast_together,
    is_axis,
    is_square,
    same_sizes,
    shape_of,
)
from dy2st.graph.ops.control import is_probe
from dy2st.graph.ops.elementwise import cast, conjugate, equal, isnan, joint_shape, scale, where
from dy2st.graph.ops.reductions import reduce
from dy2st.graph.ops.views import broadcast_to, dim, iota, spread
from dy2st.graph.types import BOOL, ArrayType


def conjugated(x: Value) -> Value:
    return conjugate(x) if x.dtype.kind == "c" else x


def adjoint(matrix: Value) -> Value:
    return conjugated(swapped(matrix))


def offsets(matrix: Value) -> Value:
    """The diagonal that each element of one matrix lies on: its column less its row."""
    return iota(length(matrix, -1)) - expanded(iota(length(matrix, -2)), 1)


def identity_like(matrix: Value) -> Value:
    return broadcast_to(cast(equal(offsets(matrix), 0), matrix.dtype), shape_of(matrix))


def unless_unused(gradient: Value, *cotangents: Value | None) -> Value:
    """In a stack of matrices, one whose results nothing uses gets zeros in place of NaN."""
    if any(map(is_probe, cotangents)):
        return gradient
    batch, is_stray = gradient.rank - 2, isnan(gradient)
    for g in cotangents:
        if g is not None:
            is_unused = reduce(equal(g, 0), kind="multiply", axes=tuple(range(batch, g.rank)))
            is_stray = is_stray & expanded(expanded(is_unused, -1), -1)
    return where(is_stray, 0, gradient)


class Matmul(Op):
    """The leading axes broadcast where their size is the constant 1.

    The operand at position `cotangent` is what the first is to `scale`: its zeros leave no NaN.
    """

    linear_in = (0, 1)

    def requires(self, left: Value, right: Value, *, cotangent: Any = None) -> Conditions:
        yield cotangent is None or (is_axis(cotangent, 2) and left.dtype.kind in "fc")
        yield left.rank == right.rank >= 2 and left.dtype == right.dtype
        yield equal(shape_of(left)[-1], shape_of(right)[-2])
        yield from broadcast_together(shape_of(left)[:-2], shape_of(right)[:-2])

    def infer(self, left: Value, right: Value, *, cotangent: int | None = None) -> ArrayType:
        batch = joint_shape([left.shape[:-2], right.shape[:-2]])
        return left.type.with_shape((*batch, left.shape[-2], right.shape[-1]))

    def evaluate(self, *operands: np.ndarray, cotangent: int | None = None) -> np.ndarray:
        product = np.matmul(*operands)
        if cotangent is None or not np.isnan(product).any():
            return product
        used, is_finite = operands[cotangent] != 0, np.isfinite(operands[1 - cotangent])
        cleaned = operands[cotangent], np.where(is_finite, operands[1 - cotangent], 0)
        order = slice(None, None, -1 if cotangent else 1)
        return np.where(np.matmul(*(used, ~is_finite)[order]), product, np.matmul(*cleaned[order]))

    def simplify(self, *operands: Value, **attrs: Any) -> Value | None:
        (left, right), side = operands, attrs.get("cotangent")
        if left.shape[-1] == right.shape[-2] == 1:  # an outer product can be fused into its user
            return left * right if side is None else scale(operands[side], operands[1 - side])
        return None

    def size_of(self, node: Node, axis: int) -> Value:
        left, right = node.inputs
        from_right = axis == left.rank - 1 or left.shape[axis] == 1
        return dim(right if from_right else left, axis=axis)

    def gradient(self, node: Node, g: Value) -> Gradients:
        (left, right), side = node.inputs, node.attrs.get("cotangent")
        return (
            self(g, swapped(right), cotangent=1 if side == 1 else 0),
            self(swapped(left), g, cotangent=0 if side == 0 else 1),
        )


class Solve(Op):
    """The solutions, and whether every matrix was regular. The leading axes are equal."""

    linear_in = (1,)

    def requires(self, matrix: Value, right: Value) -> Conditions:
        yield matrix.dtype == right.dtype
        yield from is_square(matrix)
        yield from same_sizes(shape_of(matrix)[:-1], shape_of(right)[:-1])

    def infer(self, matrix: Value, right: Value) -> list[ArrayType]:
        return [right.type, BOOL]

    def evaluate(self, matrix: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, bool]:
        try:
            return np.linalg.solve(matrix, right), True
        except np.linalg.LinAlgError:
            return np.full(right.shape, np.nan, right.dtype), False

    def size_of(self, node: Node, axis: int) -> Value:
        return dim(node.inputs[1], axis=axis)

    def gradient(self, node: Node, g: Value, _: None) -> Gradients:
        by_right = unless_unused(self(swapped(node.inputs[0]), g)[0], g)
        return -matmul(by_right, swapped(node.output), cotangent=0), by_right


class SignAndLogDeterminant(Op):
    def requires(self, matrix: Value) -> Conditions:
        return is_square(matrix)

    def infer(self, matrix: Value) -> list[ArrayType]:
        batch = matrix.shape[:-2]
        return [ArrayType(matrix.dtype, batch), ArrayType(np.finfo(matrix.dtype).dtype, batch)]

    def evaluate(self, matrix: np.ndarray) -> Any:
        return np.linalg.slogdet(matrix)

    def gradient(self, node: Node, by_sign: Value | None, by_log: Value | None) -> Gradients:
        (matrix,) = node.inputs
        g = None if by_log is None else cast(by_log, matrix.dtype)
        if by_sign is not None and matrix.dtype.kind == "c":
            turn = by_sign * node.output
            turn = (turn - conjugate(turn)) * 0.5
            g = turn if g is None else g + turn
        if g is None:
            return []
        inverse, _ = solve(swapped(matrix), identity_like(matrix))
        return [scale(spread(g, [g.rank, g.rank + 1], shape_of(matrix)), inverse)]


matmul, solve = register("matmul", Matmul()), register("solve", Solve())
slogdet = register("slogdet", SignAndLogDeterminant())
