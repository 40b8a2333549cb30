"""The discrete Fourier transform."""

from __future__ import annotations

from typing import Any

import numpy as np

from dy2st.graph.ir import Conditions, Gradients, Node, Op, Value, register
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import length, placed, with_length
from dy2st.graph.ops.conditions import (
    shape_of,
)
from dy2st.graph.ops.elementwise import cast, conjugate, equal, where
from dy2st.graph.types import ArrayType


class Fourier(Op):
    """`np.fft`'s function `kind` along the last axis, never scaled, for a positive `size`.

    The operand has `size` elements, or `size // 2 + 1` for "irfft". It is real only for "rfft".
    """

    is_linear = True

    def requires(self, x: Value, size: Value, *, kind: Any) -> Conditions:
        yield kind in ("fft", "ifft", "rfft", "irfft") and size.type.is_int and x.rank > 0
        yield x.dtype.kind == ("f" if kind == "rfft" else "c")
        yield size > 0
        yield equal(shape_of(x)[-1], size // 2 + 1 if kind == "irfft" else size)

    def infer(self, x: Value, size: Value, *, kind: str) -> ArrayType:
        count = size // 2 + 1 if kind == "rfft" else size
        dtype = np.finfo(x.dtype).dtype if kind == "irfft" else np.result_type(x.dtype, 1j)
        return ArrayType(dtype, (*x.shape[:-1], count.type.content))

    def evaluate(self, x: np.ndarray, size: int, *, kind: str) -> np.ndarray:
        return getattr(np.fft, kind)(x, size, norm="forward" if kind[0] == "i" else "backward")

    def size_of(self, node: Node, axis: int) -> Value:
        x, size = node.inputs
        if axis < x.rank - 1:
            return length(x, axis)
        return size // 2 + 1 if node.attrs["kind"] == "rfft" else size

    def gradient(self, node: Node, g: Value) -> Gradients:
        size, kind = node.inputs[1], node.attrs["kind"]
        if kind == "rfft":
            padded = placed(views.zeros(g.dtype, with_length(g, -1, size)), -1, 0, g)
            return [cast(self(padded, size, kind="fft"), node.inputs[0].dtype)]
        if kind == "irfft":
            half = conjugate(self(g, size, kind="rfft"))
            doubled = views.iota(length(half, -1)) * 2
            is_own_mirror = equal(doubled, 0) | equal(doubled, cast(size, doubled.dtype))
            return [where(is_own_mirror, half, half * 2)]
        return [self(g, size, kind=kind)]  # its matrix is symmetric


fourier = register("fourier", Fourier())
