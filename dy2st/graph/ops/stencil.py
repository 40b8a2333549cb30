"""A small array of weights, slid over a large one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dy2st.graph.ir import Conditions, Gradients, Node, Op, Value, register
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import length, size_product
from dy2st.graph.ops.conditions import shape_of
from dy2st.graph.ops.control import repeat
from dy2st.graph.ops.elementwise import scale
from dy2st.graph.types import ArrayType


def _box(starts: Sequence[Value], shape: Sequence[Value]) -> views.Window:
    return replace(views.Window.whole(shape), starts=tuple(starts))


class Stencil(Op):
    """The weighted sum at each place where the weights lie wholly inside the array.

    With `skips_zeros`, a weight of zero hides even a NaN.
    """

    linear_in = (0, 1)

    def requires(self, x: Value, weights: Value, *, skips_zeros: Any) -> Conditions:
        yield type(skips_zeros) is bool and x.rank == weights.rank > 0
        yield x.dtype == weights.dtype and x.dtype.kind in "fc"
        for size, taps in zip(shape_of(x), shape_of(weights)):
            yield taps > 0
            yield taps <= size + 1

    def infer(self, x: Value, weights: Value, *, skips_zeros: bool) -> ArrayType:
        return x.type.with_shape([size - taps + 1 for size, taps in zip(x.shape, weights.shape)])

    def evaluate(self, x: np.ndarray, weights: np.ndarray, *, skips_zeros: bool) -> np.ndarray:
        total = np.zeros(np.subtract(x.shape, weights.shape) + 1, x.dtype)

        def part(corner: Any, shape: Sequence[int]) -> np.ndarray:
            return x[tuple(slice(start, start + size) for start, size in zip(corner, shape))]

        is_used = weights != 0 if skips_zeros else np.ones(weights.shape, bool)
        if weights.size > total.size:
            for place in np.ndindex(total.shape):
                total[place] = np.sum(part(place, weights.shape) * weights, where=is_used)
        else:
            for tap in np.argwhere(is_used):
                total += weights[*tap] * part(tap, total.shape)
        return total

    def size_of(self, node: Node, axis: int) -> Value:
        return length(node.inputs[0], axis) - length(node.inputs[1], axis) + 1

    def expand(self, x: Value, weights: Value, **attrs: Any) -> Value:  # type: ignore[override]
        taps = shape_of(weights)
        shape = [size - count + 1 for size, count in zip(shape_of(x), taps)]

        def add_tap(tap: Value, total: Value) -> list[Value]:
            corner = [tap // size_product(taps[k + 1 :]) % taps[k] for k in range(x.rank)]
            weight = views.read(
                weights, replace(_box(corner, taps), axes=(None,) * x.rank, shape=())
            )
            part = views.read(x, _box(corner, shape))
            return [total + (scale(weight, part) if attrs["skips_zeros"] else weight * part)]

        return repeat(size_product(taps), [views.zeros(x.dtype, shape)], add_tap)[0]

    def gradient(self, node: Node, g: Value) -> Gradients:
        x, weights = node.inputs
        margins, mirrored = [taps - 1 for taps in shape_of(weights)], weights
        for axis in range(x.rank):
            mirrored = mirrored if weights.shape[axis] == 1 else views.flip(mirrored, axis)
        blank = views.zeros(g.dtype, [size + more for size, more in zip(shape_of(x), margins)])
        padded = views.write(blank, _box(margins, shape_of(g)), g)
        return self(padded, mirrored, **node.attrs), self(x, g, skips_zeros=True)


stencil = register("stencil", Stencil())
