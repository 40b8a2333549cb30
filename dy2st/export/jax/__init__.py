"""`to_jax`: traces on stand-ins for JAX's arrays, then interprets the graph on them."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import jax
import numpy as np
from jax.core import Tracer

from dy2st.errors import ConversionError
from dy2st.export.capture import Capture, follow
from dy2st.export.fingerprint import fingerprint
from dy2st.export.jax.interpreter import FIXED_SHAPES, Interpreter, stack_capacities
from dy2st.export.jax.primitives import TRANSLATIONS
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
        positional, named = _stand_ins((args, kwargs))
        capture = Capture(function, positional, named, symbolic=False)
        _refuse_lost_order(function, capture, (args, kwargs))
        arguments = capture.named(args, kwargs)
        _fix_known_numbers(capture, arguments)
        lowered = Lowered(
            capture, KeepingGradients("JAX", lambda node: node.op.name in TRANSLATIONS)
        )
        body = lowered.graph.body
        if any(isinstance(value.type, StackType) for value in body.results):
            lowered.refuse("a list whose length depends on the data", FIXED_SHAPES)
        inputs = [follow(arguments, place) for place in lowered.places]
        return with_values(lowered.result, Interpreter(stack_capacities(body)).block(body, inputs))

    return exported


def _stand_ins(tree: Any, reorder: Callable[[Any], Iterable[Any]] = list) -> Any:
    """JAX's own map would sort each dict. `reorder` gives the keys of one."""

    def replaced(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: _stand_ins(part[key], reorder) for key in reorder(part)}
        return _stand_in(part)

    return jax.tree.map(replaced, tree, is_leaf=lambda part: isinstance(part, dict))


def _refuse_lost_order(function: Callable[..., Any], capture: Capture, call: Any) -> None:
    """JAX's transforms sort the dicts that they pass on, so try the function on other orders."""
    sizes = [0]

    def may_have_been_sorted(mapping: dict[Any, Any]) -> bool:
        leaves = jax.tree.leaves(list(mapping.values()))
        if isinstance(mapping, OrderedDict) or not any(isinstance(it, Tracer) for it in leaves):
            return False
        with suppress(TypeError):
            if list(mapping) == sorted(mapping):
                sizes.append(len(mapping))
                return True
        return False

    def reversal(mapping: dict[Any, Any]) -> list[Any]:
        return [*mapping][:: -1 if may_have_been_sorted(mapping) else 1]

    def rotation(mapping: dict[Any, Any]) -> list[Any]:
        turn = may_have_been_sorted(mapping)
        return [*mapping][turn:] + [*mapping][:turn]

    for fewest_keys, reorder in (2, reversal), (3, rotation):
        args, kwargs = _stand_ins(call, reorder)
        if max(sizes) < fewest_keys:
            return
        if fingerprint(Capture(function, args, kwargs, symbolic=False)) != fingerprint(capture):
            capture.refuse(
                "The function depends on the order of a dict or of keywords, which JAX sorts.",
                "pass a collections.OrderedDict or a list, or loop over `sorted(...)`.",
            )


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

    def node(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if node.op is control.stop_gradient:
            return current().emit(node.op, inputs, {})
        if node.op is not control.call:
            return super().node(node, inputs)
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
