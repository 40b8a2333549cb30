"""Sorting along the last axis, and searching. NaN comes after every number."""

from __future__ import annotations

from typing import Any

import numpy as np

from dy2st.graph.ir import Conditions, Gradients, Node, Op, Value, register
from dy2st.graph.ops.elementwise import equal
from dy2st.graph.ops.indexing import INDEX, indices_along, scatter
from dy2st.graph.ops.views import dim
from dy2st.graph.types import ArrayType


class Sort(Op):
    is_exact = True

    def requires(self, x: Value) -> Conditions:
        yield x.rank > 0

    def infer(self, x: Value) -> ArrayType:
        return x.type

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return np.sort(x)

    def size_of(self, node: Node, axis: int) -> Value:
        return dim(node.inputs[0], axis=axis)

    def gradient(self, node: Node, g: Value) -> Gradients:
        sources = indices_along(argsort(node.inputs[0], stable=True), -1)
        return [lambda total: scatter(total, g, *sources, mode="add")]


class ArgSort(Op):
    """Unless it is `stable`, ties fall as NumPy's default sort leaves them on this processor."""

    def requires(self, x: Value, *, stable: Any) -> Conditions:
        yield x.rank > 0 and type(stable) is bool

    def infer(self, x: Value, *, stable: bool) -> ArrayType:
        return ArrayType(INDEX, x.shape)

    def evaluate(self, x: np.ndarray, *, stable: bool) -> np.ndarray:
        return np.argsort(x, stable=stable)

    def size_of(self, node: Node, axis: int) -> Value:
        return dim(node.inputs[0], axis=axis)


class SearchSorted(Op):
    """Where each key belongs in a sorted vector of its dtype. `side` is "left" or "right"."""

    def requires(self, vector: Value, keys: Value, *, side: Any) -> Conditions:
        yield vector.rank == 1 and vector.dtype == keys.dtype and side in ("left", "right")

    def infer(self, vector: Value, keys: Value, *, side: str) -> ArrayType:
        return ArrayType(INDEX, keys.shape)

    def evaluate(self, vector: np.ndarray, keys: Any, *, side: Any) -> Any:
        return vector.searchsorted(keys, side)

    def size_of(self, node: Node, axis: int) -> Value:
        return dim(node.inputs[1], axis=axis)


class Interpolate(Op):
    """`np.interp(points, knots, heights, left, right)` in float64. Its slopes come from a model."""

    is_exact = True

    def requires(self, points: Value, knots: Value, heights: Value, *ends: Value) -> Conditions:
        yield all(value.dtype == float for value in (points, knots, heights, *ends))
        yield [value.rank for value in (knots, heights, *ends)] == [1, 1, 0, 0]
        yield dim(knots, axis=0) > 0
        yield equal(dim(knots, axis=0), dim(heights, axis=0))

    def infer(self, points: Value, *table: Value) -> ArrayType:
        return points.type.with_shape(points.shape)

    def evaluate(self, *operands: Any) -> Any:
        return np.interp(*operands)

    def size_of(self, node: Node, axis: int) -> Value:
        return dim(node.inputs[0], axis=axis)


interpolate = register("interpolate", Interpolate())
sort, argsort = register("sort", Sort()), register("argsort", ArgSort())
searchsorted = register("searchsorted", SearchSorted())
