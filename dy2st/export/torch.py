"""A static function as a PyTorch operation. Tensors and arrays share their memory."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from dy2st.errors import ConversionError
from dy2st.export.pullback import leaves, pullback, with_leaves
from dy2st.function import StaticFunction
from dy2st.graph.ir import Graph
from dy2st.graph.ops.control import host


def export(function: Callable[..., Any]) -> Callable[..., Any]:
    forward = function if isinstance(function, StaticFunction) else StaticFunction(function)
    backward = StaticFunction(pullback, backend=forward._backend)

    @functools.wraps(function, updated=())
    def layer(*args: Any, **kwargs: Any) -> Any:
        return _Call(forward, backward, (args, kwargs)).record()

    return layer


class _Call:
    """One call. Its backward pass is another, of `pullback`, so every order follows."""

    def __init__(self, function: StaticFunction, backward: StaticFunction, call: Any) -> None:
        self.function, self.backward, self.given = function, backward, leaves(call)
        self.outline = _outline(call)
        self.result_outline: Any = None

    def record(self) -> Any:
        given, self.given = self.given, [_unless_tensor(leaf) for leaf in self.given]
        outputs = _Operation.apply(self, *given)
        return with_leaves(self.result_outline, list(outputs))

    def run(self, given: tuple[Any, ...]) -> tuple[Any, ...]:
        args, kwargs = with_leaves(self.outline, list(map(_as_array, given)))
        result = self.function(*args, **kwargs)
        self.result_outline = _outline(result)
        return tuple(map(_as_tensor, leaves(result)))

    def pull_back(self, tensors: Any, wanted: list[bool], cotangents: list[Any]) -> list[Any]:
        rest = iter(tensors)
        given = [next(rest) if leaf is torch.Tensor else leaf for leaf in self.given]
        arrays, keywords = with_leaves(self.outline, list(map(_as_array, given)))
        program, _ = self.function._program(*arrays, **keywords)
        _require_repeatable(program.graph, writes=bool(program.exit.stores))
        args = self.function, with_leaves(self.outline, given), wanted, cotangents
        gradients = iter(_Call(self.backward, self.backward, (args, {})).record())
        return [next(gradients) if flag else None for flag in wanted]


class _Operation(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, call: _Call, *given: Any) -> tuple[Any, ...]:
        context.call = call
        context.set_materialize_grads(False)
        context.save_for_backward(*(leaf for leaf in given if isinstance(leaf, torch.Tensor)))
        return call.run(given)

    @staticmethod
    def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
        wanted = list(context.needs_input_grad[1:])
        return None, *context.call.pull_back(context.saved_tensors, wanted, list(cotangents))


@functools.lru_cache(maxsize=64)
def _require_repeatable(graph: Graph, writes: bool) -> None:
    """The backward pass runs the function again, so a draw would differ and a print repeat."""
    callback = next((node for node in graph.walk() if node.op is host), None)
    if callback or writes:
        what = f"calls `{callback.attrs['function']}`" if callback else "writes to outside state"
        raise ConversionError(
            f"PyTorch cannot differentiate `{graph.name}`, which {what}.",
            "do that outside the function, and pass any result in.",
            callback.location if callback else None,
        )


def _outline(tree: Any) -> Any:
    """The structure alone, so that no tensor is kept alive behind autograd's back."""
    return with_leaves(tree, [None] * len(leaves(tree)))


def _unless_tensor(leaf: Any) -> Any:
    return torch.Tensor if isinstance(leaf, torch.Tensor) else leaf


def _as_array(leaf: Any) -> Any:
    """Read-only, because autograd would not see a write."""
    if not isinstance(leaf, torch.Tensor | np.ndarray):
        return leaf
    if isinstance(leaf, torch.Tensor):
        leaf = leaf.detach().resolve_conj().resolve_neg().numpy()
    array = leaf.view()
    array.flags.writeable = False
    return array if array.ndim else array[()]


def _as_tensor(leaf: Any) -> Any:
    if not isinstance(leaf, np.ndarray | np.generic | int | float | complex):
        return leaf
    array = np.asarray(leaf)
    is_borrowed = not array.flags.writeable or any(stride < 0 for stride in array.strides)
    return torch.from_numpy(array.copy() if is_borrowed else array)
