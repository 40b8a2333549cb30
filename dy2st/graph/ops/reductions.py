"""Reductions and running sums. The result keeps the operand's dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from dy2st.graph.ir import Conditions, Constant, Gradients, Node, Op, Value, register
from dy2st.graph.ops.conditions import (
    is_axis,
    shape_of,
)
from dy2st.graph.ops.control import repeat
from dy2st.graph.ops.elementwise import cast, equal, scale, where
from dy2st.graph.ops.indexing import INDEX
from dy2st.graph.ops.views import broadcast_to, dim, flip, read, spread, whole, write, zeros
from dy2st.graph.types import ArrayType


def _kept(x: Value, axes: tuple[int, ...]) -> list[int]:
    return [axis for axis in range(x.rank) if axis not in axes]


class Reduce(Op):
    """`kind` is "add", "multiply", "maximum" or "minimum". The last two need an element.

    A sum that is not `ordered` may add its terms in any order. No saved file holds one.
    """

    def requires(self, x: Value, *, kind: Any, axes: Any) -> Conditions:
        yield kind in ("add", "multiply", "maximum", "minimum")
        yield type(axes) is tuple and all(is_axis(axis, x.rank) for axis in axes)
        yield len(set(axes)) == len(axes)
        if kind in ("maximum", "minimum"):
            yield from (shape_of(x)[axis] > 0 for axis in axes)

    def infer(self, x: Value, *, axes: tuple[int, ...], **_: Any) -> ArrayType:
        return x.type.with_shape([x.shape[axis] for axis in _kept(x, axes)])

    def evaluate(self, x: np.ndarray, *, kind: str, axes: tuple[int, ...], **_: Any) -> Any:
        return getattr(np, kind).reduce(x, axes, x.dtype)

    def simplify(self, *operands: Value, **attrs: Any) -> Value | None:
        return None if attrs["axes"] else operands[0]

    def size_of(self, node: Node, axis: int) -> Value:
        return dim(node.inputs[0], axis=_kept(node.inputs[0], node.attrs["axes"])[axis])

    def gradient(self, node: Node, g: Value) -> Gradients:
        (x,), kind, axes = node.inputs, node.attrs["kind"], node.attrs["axes"]
        shape = shape_of(x)
        if kind == "add":
            return [spread(g, axes, shape)]
        if kind == "multiply":
            g = spread(g, axes, shape)
            for done, axis in enumerate(axes):
                partial = spread(self(x, kind=kind, axes=axes[:done]), axes[:done], shape)
                g = scale(g, product_of_others(partial, axis))
            return [g]
        is_extreme = equal(x, spread(node.output, axes, shape))
        ties = self(cast(is_extreme, x.dtype), kind="add", axes=axes)
        return [where(is_extreme, spread(g / ties, axes, shape), 0)]


def product_of_others(x: Value, axis: int) -> Value:
    """For each entry, the product of all the rest. It never divides, so zeros are safe."""
    return _product_before(x, axis) * flip(_product_before(flip(x, axis), axis), axis)


def _product_before(x: Value, axis: int) -> Value:
    def step(index: Value, running: Value, products: Value) -> list[Value]:
        place = whole(x).at(axis, index)
        return [running * read(x, place), write(products, place, running)]

    ones = broadcast_to(Constant(x.dtype.type(1)), whole(x).at(axis, 0).shape)
    return repeat(dim(x, axis=axis), [ones, zeros(x.dtype, shape_of(x))], step)[1]


class ArgReduce(Op):
    """`kind` is "argmax" or "argmin", along an axis that is not empty."""

    def requires(self, x: Value, *, kind: Any, axis: Any) -> Conditions:
        yield kind in ("argmax", "argmin") and is_axis(axis, x.rank)
        yield shape_of(x)[axis] > 0

    def infer(self, x: Value, *, kind: str, axis: int) -> ArrayType:
        return ArrayType(INDEX, x.shape[:axis] + x.shape[axis + 1 :])

    def evaluate(self, x: np.ndarray, *, kind: str, axis: int) -> Any:
        return getattr(x, kind)(axis)


class CumulativeSum(Op):
    is_linear = True

    def requires(self, x: Value, *, axis: Any) -> Conditions:
        yield is_axis(axis, x.rank)

    def infer(self, x: Value, *, axis: int) -> ArrayType:
        return x.type

    def evaluate(self, x: np.ndarray, *, axis: int) -> np.ndarray:
        return x.cumsum(axis, x.dtype)

    def size_of(self, node: Node, axis: int) -> Value:
        return dim(node.inputs[0], axis=axis)

    def gradient(self, node: Node, g: Value) -> Gradients:
        axis = node.attrs["axis"]
        return [flip(self(flip(g, axis), axis=axis), axis)]


reduce, arg_reduce = register("reduce", Reduce()), register("arg_reduce", ArgReduce())
cumsum = register("cumsum", CumulativeSum())


def everywhere(mask: Value) -> Value:
    return reduce(mask, kind="multiply", axes=tuple(range(mask.rank)))


def anywhere(mask: Value) -> Value:
    return reduce(mask, kind="add", axes=tuple(range(mask.rank)))
