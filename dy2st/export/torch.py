"""A static function as a PyTorch operation. Tensors and arrays share their memory."""

from __future__ import annotations

import enum
import functools
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch

from dy2st.errors import ConversionError
from dy2st.export import pullback
from dy2st.function import StaticFunction
from dy2st.graph import Graph
from dy2st.program import error_state
from dy2st.program.recipe import needs_python
from dy2st.support.signatures import location_of
from dy2st.support.trees import leaves_of, with_leaves

_NUMERIC = (np.ndarray, np.generic, int, float, complex)
_INERT = (types.NoneType, str, bytes, range, type, np.dtype, enum.Enum)
"""The results that can hold no array."""


def export(function: Callable[..., Any]) -> Callable[..., Any]:
    return Layer(function if isinstance(function, StaticFunction) else StaticFunction(function))


class _Passes(NamedTuple):
    forward: StaticFunction
    backward: StaticFunction
    pullback: StaticFunction


class Layer:
    def __init__(self, function: StaticFunction) -> None:
        functools.update_wrapper(self, function, updated=())
        passes = pullback.forward, pullback.backward, pullback.pullback
        self.function = function
        self.passes = _Passes(*(StaticFunction(it, backend=function._backend) for it in passes))

    @torch.compiler.disable  # so that torch.compile calls it, and does not trace dy2st itself
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return _Call(self.function, self.passes, (args, kwargs)).record()

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return export, (self.function,)


class _Call:
    """One call. A backward pass that is itself recorded is another, so every order follows."""

    def __init__(self, function: StaticFunction, passes: _Passes, call: Any) -> None:
        self.function, self.passes = function, passes
        self.given, self.outline = list(map(self.prepared, leaves_of(call))), _outline(call)
        self.result_outline: Any = None
        self.is_recorded = torch.is_grad_enabled() and any(
            isinstance(leaf, torch.Tensor) and leaf.requires_grad for leaf in self.given
        )
        self.reading: _Reading | None = None
        self.refusal: ConversionError | None = None

    def refuse(self, reason: str, fix: str) -> NoReturn:
        raise ConversionError(reason, fix, location_of(self.function.__wrapped__))

    def prepared(self, leaf: Any) -> Any:
        if not isinstance(leaf, torch.Tensor):
            return leaf
        if leaf.dtype in (torch.bfloat16, torch.float16) and torch.is_autocast_enabled("cpu"):
            return leaf.float()
        if leaf.dtype == torch.bfloat16 or not leaf.is_cpu:
            what = f"a {leaf.dtype} tensor on {leaf.device}"
            self.refuse(f"NumPy has no array for {what}.", "pass `tensor.float().cpu()`.")
        if leaf.layout == torch.strided:
            return leaf
        return (leaf * 1).to_dense()  # `to_dense` alone misreads values that are broadcast

    def record(self) -> Any:
        given = list(map(_copied, self.given)) if self.is_recorded else self.given
        self.given = [torch.Tensor if isinstance(leaf, torch.Tensor) else leaf for leaf in given]
        outputs = _Operation.apply(self, *given)
        return with_leaves(self.result_outline, list(outputs))

    def run(self, given: tuple[Any, ...], wanted: list[bool]) -> tuple[tuple[Any, ...], Any]:
        """The outputs, and their pullback if there is one."""
        args, kwargs = call = with_leaves(self.outline, list(map(_as_array, given)))
        operands = self.function, call, wanted
        if self.is_recorded:
            try:
                self.reading = _Reading(self.function, self.outline, given)
                self.passes.forward._graphs.find_or_trace(operands, {}, error_state.present())
            except ConversionError as refusal:  # which matters only to a backward pass
                self.refusal = refusal
        if self.is_recorded and not self.refusal:
            result, back = self.passes.forward(*operands)
        else:
            result, back = self.function(*args, **kwargs), None
        self.result_outline, outputs = _outline(result), leaves_of(result)
        for leaf in outputs:
            if not isinstance(leaf, _NUMERIC + _INERT):
                reason = (
                    f"PyTorch would not find the arrays in the `{type(leaf).__name__}` returned."
                )
                self.refuse(reason, "return them in tuples, lists and dicts.")
        return tuple(_as_tensor(leaf, outputs[:k]) for k, leaf in enumerate(outputs)), back

    def pull_back(self, back: Any, cotangents: list[Any]) -> list[Any]:
        return _Call(self.passes.backward, self.passes, ((back, cotangents), {})).record()

    def run_again(self, tensors: Any, wanted: list[bool], cotangents: list[Any]) -> list[Any]:
        """The same gradients, in such a way that autograd sees their arguments."""
        rest = iter(tensors)
        given = [next(rest) if leaf is torch.Tensor else leaf for leaf in self.given]
        assert self.reading is not None
        program = self.reading.entry.program
        _require_repeatable(program.graph, writes=bool(program.exit.stores))
        if changed := self.reading.change(given):
            self.refuse(
                f"`{changed}` has changed since the forward pass, which `create_graph` repeats.",
                "pass it as an argument, or change it after `backward()`.",
            )
        args = self.function, with_leaves(self.outline, given), wanted, cotangents
        return _Call(self.passes.pullback, self.passes, (args, {})).record()


class _Reading:
    """What a call has read besides its arguments: globals, cells and attributes."""

    def __init__(self, function: StaticFunction, outline: Any, given: Sequence[Any]) -> None:
        args, kwargs = with_leaves(outline, arrays := list(map(_as_array, given)))
        self.outline = outline
        self.entry, inputs = function._graphs.find_or_trace(args, kwargs)
        own = set(map(id, arrays))
        self.contents = {
            k: np.asarray(data).tobytes()
            for k, data in enumerate(inputs)
            if isinstance(data, _NUMERIC) and id(data) not in own
        }

    def change(self, given: Sequence[Any]) -> str | None:
        """The name of something that the same call would now find different."""
        call, guard = (
            with_leaves(self.outline, list(map(_as_array, given))),
            self.entry.program.guard,
        )
        if (inputs := self.entry.fetch(*call)) is None:
            return guard.compile(blame=True)(*call)
        changed = (k for k, old in self.contents.items() if np.asarray(inputs[k]).tobytes() != old)
        return next((guard.inputs[k].label for k in changed), None)


class _Operation(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, call: _Call, *given: Any) -> tuple[Any, ...]:
        context.call = call
        context.set_materialize_grads(False)
        keeper: Any = torch.empty(0)  # autograd frees this after the backward pass
        outputs, keeper.back = call.run(given, list(context.needs_input_grad[1:]))
        context.save_for_backward(keeper, *(it for it in given if isinstance(it, torch.Tensor)))
        return outputs

    @staticmethod
    def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
        wanted, (keeper, *tensors) = list(context.needs_input_grad[1:]), context.saved_tensors
        if context.call.refusal:
            raise context.call.refusal
        if (back := vars(keeper).get("back")) and not torch.is_grad_enabled():
            gradients = iter(context.call.pull_back(back, list(cotangents)))
        else:
            gradients = iter(context.call.run_again(tensors, wanted, list(cotangents)))
        return None, *(next(gradients) if flag else None for flag in wanted)


@functools.lru_cache(maxsize=64)
def _require_repeatable(graph: Graph, writes: bool) -> None:
    """`create_graph` runs the function again, so a draw would differ and a print repeat."""
    callback = next(filter(needs_python, graph.walk()), None)
    if callback or writes:
        what = f"calls `{callback.attrs['function']}`" if callback else "writes to outside state"
        raise ConversionError(
            f"PyTorch cannot differentiate `{graph.name}` twice, since it {what}.",
            "do that outside the function, and pass any result in.",
            callback.location if callback else None,
        )


def _outline(tree: Any) -> Any:
    """The structure alone, so that no tensor is kept alive behind autograd's back."""
    return with_leaves(tree, [None] * len(leaves_of(tree)))


def _copied(leaf: Any) -> Any:
    """For the backward pass. Autograd notices a write to a tensor, but not one to an array."""
    return leaf.copy("K") if isinstance(leaf, np.ndarray) else leaf


def _as_array(leaf: Any) -> Any:
    """Read-only, because autograd would not see a write."""
    if not isinstance(leaf, torch.Tensor | np.ndarray):
        return leaf
    if isinstance(leaf, torch.Tensor):
        leaf = (leaf.clone() if leaf._is_zerotensor() else leaf).numpy(force=True)
    array = leaf.view()
    array.flags.writeable = False
    return array if array.ndim else array[()]


def _as_tensor(leaf: Any, earlier: list[Any]) -> Any:
    """With memory of its own, because autograd would not know that two outputs share theirs."""
    if not isinstance(leaf, _NUMERIC):
        return leaf
    array = np.asarray(leaf)
    is_borrowed = not array.flags.writeable or any(stride < 0 for stride in array.strides)
    is_shared = any(isinstance(it, np.ndarray) and np.may_share_memory(it, array) for it in earlier)
    return torch.from_numpy(array.copy() if is_borrowed or is_shared else array)
