"""Indexing by arrays. The indices have one shape, are in range, and address the leading axes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import OPS, Conditions, Gradients, Node, Op, Value, register
from dy2st.graph.ops.axes import coordinate, size_product
from dy2st.graph.ops.conditions import (
    same_sizes,
    shape_of,
)
from dy2st.graph.ops.elementwise import cast, equal, where
from dy2st.graph.ops.views import dim, iota, reshape, spread, transpose, zeros
from dy2st.graph.types import ArrayType

INDEX = np.dtype(np.int64)


class Gather(Op):
    is_exact = is_linear = True

    def requires(self, x: Value, *indices: Value) -> Conditions:
        yield 0 < len(indices) <= x.rank and all(index.dtype == INDEX for index in indices)
        for index, size in zip(indices, shape_of(x)):
            yield from same_sizes(shape_of(index), shape_of(indices[0]))
            yield cast(
                OPS["reduce"](
                    (index >= 0) & (index < cast(size, INDEX)),
                    kind="multiply",
                    axes=tuple(range(index.rank)),
                ),
                bool,
                python=True,
            )

    def infer(self, x: Value, *indices: Value) -> ArrayType:
        return x.type.with_shape(indices[0].shape + x.shape[len(indices) :])

    def evaluate(self, x: np.ndarray, *indices: np.ndarray) -> np.ndarray:
        return x[indices]

    def size_of(self, node: Node, axis: int) -> Value:
        x, *indices = node.inputs
        beyond = axis - indices[0].rank
        return dim(indices[0], axis=axis) if beyond < 0 else dim(x, axis=len(indices) + beyond)

    def gradient(self, node: Node, g: Value) -> Gradients:
        return [lambda total: scatter(total, g, *node.inputs[1:], mode="add")]


class Scatter(Op):
    """Set or add at the indices, in order. The values have the shape that `gather` would give."""

    consumes = (0,)
    is_exact = is_linear = True

    def requires(self, x: Value, values: Value, *indices: Value, mode: Any) -> Conditions:
        yield mode in ("set", "add") and values.dtype == x.dtype
        yield from gather.requires(x, *indices)
        yield from same_sizes(
            shape_of(values), [*shape_of(indices[0]), *shape_of(x)[len(indices) :]]
        )

    def infer(self, x: Value, values: Value, *indices: Value, mode: str) -> ArrayType:
        return x.type

    def evaluate(self, x: np.ndarray, values: Any, *indices: np.ndarray, mode: str) -> np.ndarray:
        if mode == "set":
            x[indices] = values
        else:
            np.add.at(x, indices, values)
        return x

    def size_of(self, node: Node, axis: int) -> Value:
        return dim(node.inputs[0], axis=axis)

    def gradient(self, node: Node, g: Value) -> Gradients:
        x, values, *indices = node.inputs
        picked = gather(g, *indices)
        if node.attrs["mode"] == "add":
            return g, picked
        # Of the values stored at one index, only the last survives.
        shape = shape_of(indices[0])
        order = reshape(iota(size_product(shape)), *shape)
        order = spread(order, range(order.rank, picked.rank), shape_of(picked))
        # The places are about to be cleared, so they can find the winners at no cost in the size
        # of the array. Less precision counts exactly only so far.
        count = order.type.static_size or math.inf
        if g.dtype.char in "dD" or count < 2 ** np.finfo(g.dtype).nmant:
            g = winners = self(g, order := cast(order, g.dtype), *indices, mode="set")
        else:
            winners = self(zeros(INDEX, shape_of(x)), order, *indices, mode="set")
        last = equal(gather(winners, *indices), order)
        cleared = self(g, zeros(g.dtype, shape_of(values)), *indices, mode="set")
        return cleared, where(last, picked, 0)


class Nonzero(Op):
    """The positions of the true entries of a vector."""

    def requires(self, mask: Value) -> Conditions:
        yield mask.rank == 1 and mask.dtype == bool

    def infer(self, mask: Value) -> ArrayType:
        return ArrayType(INDEX, (dims.unknown([0], mask.shape),))

    def evaluate(self, mask: np.ndarray) -> np.ndarray:
        return mask.nonzero()[0]


gather, scatter = register("gather", Gather()), register("scatter", Scatter())
nonzero = register("nonzero", Nonzero())


def taken(x: Value, indices: Value, axis: int) -> Value:
    """`np.take`, for indices that are in range."""
    gathered = gather(transpose(x, [axis, *(k for k in range(x.rank) if k != axis)]), indices)
    own, rest = range(indices.rank), range(indices.rank, gathered.rank)
    return transpose(gathered, [*rest[:axis], *own, *rest[axis:]])


def indices_along(indices: Value, axis: int) -> list[Value]:
    """An index for every axis, which takes `indices` along one and stays put along the others."""
    shape, axis = shape_of(indices), axis % indices.rank
    return [indices if k == axis else coordinate(shape, k) for k in range(indices.rank)]
