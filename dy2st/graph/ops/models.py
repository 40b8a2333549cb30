"""A value with the slopes of another expression, whose own value would be less exact."""

from __future__ import annotations

from dy2st.graph.ir import Conditions, Gradients, Node, Value, register
from dy2st.graph.ops.conditions import (
    broadcast_together,
    shape_of,
)
from dy2st.graph.ops.control import Mark
from dy2st.graph.types import Type


class SlopedLike(Mark):
    """`sloped_like(x, model)`. The model is dead code unless a gradient comes this way."""

    def requires(self, x: Value, *model: Value) -> Conditions:
        yield len(model) == 1 and x.dtype == model[0].dtype and x.dtype.kind in "fc"
        yield from broadcast_together(shape_of(x), shape_of(model[0]))

    def infer(self, x: Value, *model: Value) -> Type:
        return x.type

    def gradient(self, node: Node, g: Value) -> Gradients:
        return None, g


sloped_like = register("sloped_like", SlopedLike(passes_gradient=True))
