"""`to_jax`: traces on stand-ins for JAX's arrays, then interprets the graph on them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from dy2st.errors import ConversionError
from dy2st.export.capture import Capture, follow
from dy2st.export.jax.interpreter import FIXED_SHAPES, Interpreter, stack_capacities
from dy2st.export.lowering import Lowered, Lowering, with_values
from dy2st.graph.builder import current
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops import control
from dy2st.graph.types import OBJECT, StackType


def export(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function, updated=())
    def exported(*args: Any, **kwargs: Any) -> Any:
        if not jax.config.read("jax_enable_x64"):
            raise RuntimeError(
                "Python's numbers and NumPy's defaults have 64 bits, which JAX would cut to 32. "
                'Call jax.config.update("jax_enable_x64", True) first; float32 arrays stay float32.'
            )
        positional, named = jax.tree.map(_stand_in, (args, kwargs))
        capture = Capture(function, positional, named, symbolic=False)
        arguments = capture.named(args, kwargs)
        _fix_known_numbers(capture, arguments)
        lowered = Lowered(capture, KeepingGradients())
        body = lowered.graph.body
        if any(isinstance(value.type, StackType) for value in body.results):
            lowered.refuse("a list whose length depends on the data", FIXED_SHAPES)
        inputs = [follow(arguments, place) for place in lowered.places]
        return with_values(lowered.result, Interpreter(stack_capacities(body)).block(body, inputs))

    return exported


def _stand_in(leaf: Any) -> Any:
    """A NumPy value of the same type. A weakly typed scalar stands for a Python number."""
    if not isinstance(leaf, jax.Array):
        return leaf
    zeros = np.zeros(leaf.shape, leaf.dtype)
    return zeros if leaf.ndim else zeros.item() if leaf.weak_type else zeros[()]


def _fix_known_numbers(capture: Capture, arguments: dict[str, Any]) -> None:
    """Python ints can be sizes and trip counts. A stand-in must never have become a constant."""
    for value, place in capture.places.items():
        if type(number := follow(arguments, place)) is int and value.type != OBJECT:
            capture.weights[value] = number
    for place, checks in capture.checks.items():
        if "repr" in checks and isinstance(follow(arguments, place), jax.Array):
            reason = f"The function needs `{place[0]}` as a constant, but JAX is tracing it."
            capture.refuse(reason, "name it in static_argnums.")


class KeepingGradients(Lowering):
    """Keeps what `jax.grad` has to know."""

    target = "JAX"

    def copy(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if node.op is control.stop_gradient:
            return current().emit(node.op, inputs, {})
        if node.op is not control.call:
            return super().copy(node, inputs)
        attrs, blocks = dict(node.attrs), [self.whole(node.blocks[0])]
        try:
            blocks += map(self.whole, node.blocks[1:])
        except ConversionError as refusal:  # which matters only if a gradient comes this way
            attrs["refusal"] = refusal
        types = [value.type for value in node.outputs]
        return current().append(node.op, inputs, types, attrs, blocks).outputs

    def whole(self, block: Block) -> Block:
        params = [Value(param.type) for param in block.params]
        return self.nested(block, params, params)
