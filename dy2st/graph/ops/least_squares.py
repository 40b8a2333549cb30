"""Least squares. A product with the pseudo-inverse is not backward stable, so it has its own op."""

from __future__ import annotations

from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Conditions, Gradients, Node, Op, Value, register
from dy2st.graph.ops.axes import expanded
from dy2st.graph.ops.conditions import (
    shape_of,
)
from dy2st.graph.ops.control import or_zeros
from dy2st.graph.ops.elementwise import cast, equal
from dy2st.graph.ops.factorisations import pinv, svd
from dy2st.graph.ops.linalg import adjoint, conjugated, unless_unused
from dy2st.graph.types import BOOL, ArrayType


class LeastSquares(Op):
    """`np.linalg.lstsq` of two matrices, and whether it succeeded.

    The residuals are zeros where NumPy gives none. As for `pinv`, the rule takes the singular
    values that are cut off to be zero.
    """

    def requires(self, matrix: Value, right: Value, tolerance: Value) -> Conditions:
        yield matrix.rank == right.rank == 2 and matrix.dtype == right.dtype
        yield from pinv.requires(matrix, tolerance)
        yield equal(shape_of(matrix)[0], shape_of(right)[0])

    def infer(self, matrix: Value, right: Value, tolerance: Value) -> list[ArrayType]:
        (rows, columns), count = matrix.shape, right.shape[1]
        real = np.finfo(matrix.dtype).dtype
        return [
            ArrayType(matrix.dtype, (columns, count)),
            ArrayType(real, (count,)),
            ArrayType(np.dtype(np.int32), ()),
            ArrayType(real, (dims.minimum(rows, columns),)),
            BOOL,
        ]

    def evaluate(self, matrix: np.ndarray, right: np.ndarray, tolerance: float) -> tuple[Any, ...]:
        try:
            solution, residuals, rank, values = np.linalg.lstsq(matrix, right, tolerance)
        except np.linalg.LinAlgError:
            return (*self.evaluate(np.zeros_like(matrix), np.zeros_like(right), 0.5)[:-1], False)
        residuals = residuals if residuals.size else np.zeros(right.shape[1], values.dtype)
        return np.ascontiguousarray(solution), residuals, rank, values, True

    def gradient(self, node: Node, *cotangents: Value | None) -> Gradients:
        (matrix, right, tolerance), solution = node.inputs, node.outputs[0]
        by_solution, by_residuals, _, by_values, _ = cotangents
        back, errors = conjugated(or_zeros(by_solution, solution)), right - matrix @ solution
        inverse, _ = pinv(matrix, tolerance)
        by_right = adjoint(inverse) @ back
        by_matrix = errors @ adjoint(inverse @ by_right)
        by_matrix += adjoint(inverse) @ solution @ adjoint(back - adjoint(matrix) @ by_right)
        if by_residuals is not None:
            by_right += errors * cast(by_residuals * 2, matrix.dtype)
        by_matrix -= by_right @ adjoint(solution)
        if by_values is not None:
            u, _, vh, _ = svd(matrix, mode="reduced")
            by_matrix += u * expanded(cast(by_values, u.dtype), -2) @ vh
        given = by_solution, by_residuals, by_values
        return [unless_unused(conjugated(g), *given) for g in (by_matrix, by_right)]


lstsq = register("lstsq", LeastSquares())
