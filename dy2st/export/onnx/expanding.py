"""Rewrites the primitives that ONNX lacks, or ONNX Runtime lacks in float64, in terms of others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dy2st.export.lowering import cannot_export
from dy2st.export.onnx.integers import in_int64
from dy2st.graph import Graph
from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Node, Op, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops.elementwise import cast
from dy2st.graph.passes.dead_code import remove_dead_code
from dy2st.graph.passes.simplify import Simplifier
from dy2st.graph.types import ArrayType


class Operator(Op):
    """An ONNX operator as a graph op. Its result has the type `like`."""

    name, shareable = "onnx", False

    def infer(self, *operands: Value, op_type: str, like: ArrayType, **attrs: Any) -> ArrayType:
        return like


operator = Operator()


def pointwise(op_type: str, *operands: Value, **attrs: Any) -> Value:
    like = operands[0].type.with_shape(ops.joint_shape([value.shape for value in operands]))
    return operator(*operands, op_type=op_type, like=like, **attrs)


class Expanding(Simplifier):
    def __init__(self) -> None:
        super().__init__()
        self.changed = False

    def node(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        arrays = (v for v in (*inputs, *node.outputs) if isinstance(v.type, ArrayType))
        if any(value.dtype.kind == "c" for value in arrays):
            what, fix = f"`{node.op.name}` on complex numbers", "keep the two parts in real arrays."
            cannot_export("ONNX", what, fix, node.location)
        found = in_int64(node, inputs)
        if found is None and (expand := EXPANSIONS.get(node.op.name, node.op.expand)):
            found = expand(*inputs, **node.attrs)
        if found is None:
            return super().node(node, inputs)
        self.changed = True
        pairs = zip(found if isinstance(found, list) else [found], node.outputs)
        return [cast(new, old.dtype, old.type.python) for new, old in pairs]


def expanded_graph(graph: Graph) -> Graph:
    """An expansion may use primitives that have expansions of their own."""
    while True:
        body, expanding = Block(graph.body.params), Expanding()
        with Builder(body).active():
            body.results = expanding.inline(graph.body, body.params)
        remove_dead_code(body)
        graph = Graph(graph.name, body)
        if not expanding.changed:
            return graph


EXPANSIONS: dict[str, Callable[..., Any]] = {}
"""By primitive: `(*operands, **attrs)` gives its results, or None to leave it as it is."""


def expands(function: Callable[..., Any]) -> Callable[..., Any]:
    EXPANSIONS[function.__name__.lstrip("_")] = function
    return function


def expands_in_float64(function: Callable[..., Any]) -> Callable[..., Any]:
    """For what would lose digits in float32. The operands that it gets are float64."""

    def expansion(*operands: Value) -> Any:
        return function(*(cast(operand, np.float64) for operand in operands))

    EXPANSIONS[function.__name__.lstrip("_")] = expansion
    return function
