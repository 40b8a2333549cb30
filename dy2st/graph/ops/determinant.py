"""The determinant. It is a polynomial, so it has slopes of every order at a singular matrix too."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dy2st.graph.ir import Conditions, Gradients, Node, Op, Value, register
from dy2st.graph.ops.axes import expanded, length, sliced, swapped
from dy2st.graph.ops.conditions import (
    is_square,
)
from dy2st.graph.ops.control import as_test, repeat, select, stop_gradient, zeros_like
from dy2st.graph.ops.elementwise import (
    absolute,
    cast,
    equal,
    exp,
    isfinite,
    logical_not,
    maximum,
    scale,
    where,
)
from dy2st.graph.ops.factorisations import svd
from dy2st.graph.ops.linalg import conjugated, identity_like, slogdet, solve
from dy2st.graph.ops.models import sloped_like
from dy2st.graph.ops.reductions import everywhere, product_of_others, reduce
from dy2st.graph.types import ArrayType


class Determinant(Op):
    def requires(self, matrix: Value) -> Conditions:
        return is_square(matrix)

    def infer(self, matrix: Value) -> ArrayType:
        return matrix.type.with_shape(matrix.shape[:-2])

    def evaluate(self, matrix: np.ndarray) -> Any:
        return np.linalg.det(matrix)

    def gradient(self, node: Node, g: Value) -> Gradients:
        (matrix,) = node.inputs
        # How much a rounding of an element changes the determinant. Scaling a row leaves it.
        terms = absolute(matrix * _inverse_transposed(matrix))
        condition = reduce(terms, kind="add", axes=(matrix.rank - 2, matrix.rank - 1))
        limit = cast(length(matrix, -1), condition.dtype) / _epsilon(matrix) ** (1 / 3)
        is_regular = cast(node.output, bool) & (condition <= limit)
        (cofactors,) = select(
            as_test(everywhere(is_regular) | logical_not(everywhere(isfinite(matrix)))),
            lambda: [_regular_cofactors(matrix)],
            lambda: [_singular_cofactors(matrix)],
            [matrix.type],
        )
        return [scale(_as_matrices(g), cofactors)]


def _as_matrices(numbers: Value) -> Value:
    return expanded(expanded(numbers, -1), -1)


def _epsilon(matrix: Value) -> float:
    return float(np.finfo(matrix.dtype).eps)


def _inverse_transposed(matrix: Value) -> Value:
    """From the same factors as the determinant, so that the error of a small pivot cancels."""
    return swapped(solve(matrix, identity_like(matrix))[0])


def _regular_cofactors(matrix: Value) -> Value:
    return _as_matrices(det(matrix)) * _inverse_transposed(matrix)


def _singular_cofactors(matrix: Value) -> Value:
    """Singular vectors give the cofactors, but have no slopes where several values are zero."""
    u, s, vh, _ = svd(stop_gradient(matrix), mode="reduced")
    last = s.rank - 1
    others = expanded(cast(product_of_others(s, last), u.dtype), -2)
    cofactors = _as_matrices(slogdet(u @ vh)[0]) * conjugated(u * others @ vh)

    def extreme(kind: str, values: Value) -> Value:
        return expanded(reduce(values, kind=kind, axes=(last,)), -1)

    # The nth derivative loses digits to the spread of the n smallest values.
    largest, fourth = extreme("maximum", s), sliced(s, -1, maximum(length(s, -1) - 4, 0), 1)
    is_null = s <= maximum(largest * _epsilon(s) ** 0.75, fourth * _epsilon(s) ** (1 / 3))
    radius = where(equal(largest, 0), 1, extreme("minimum", where(is_null, largest, s)) * 0.5)
    shift = u * expanded(cast(where(is_null, radius, 0), u.dtype), -2) @ vh
    return sloped_like(cofactors, _mean_around(matrix, shift))


def _mean_around(matrix: Value, shift: Value) -> Value:
    """The cofactors, as their mean over a circle of regular matrices.

    Those of `matrix + z * shift` are a polynomial in z, of a degree below the matrix's size.
    """
    count, dtype = length(matrix, -1), np.result_type(matrix.dtype, 1j)
    centre, shift = cast(matrix, dtype), cast(shift, dtype)

    def add_point(index: Value, total: Value) -> list[Value]:
        z = exp(cast(index, dtype) / cast(count, dtype) * (2j * math.pi))
        return [total + _regular_cofactors(centre + z * shift)]

    (total,) = repeat(count, [zeros_like(centre)], add_point)
    return cast(total / cast(count, dtype), matrix.dtype)


det = register("det", Determinant())
