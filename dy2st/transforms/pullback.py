"""What `vjp` returns: a backward graph with its saved values, inside a trace or out of one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from dy2st.function import StaticFunction
from dy2st.graph.copying import emit_instance
from dy2st.graph.ir import Block, Value
from dy2st.graph.ops.control import host
from dy2st.graph.types import OBJECT
from dy2st.spec import InputSpec
from dy2st.support.liftable import Liftable
from dy2st.trace.exits import Rebuildable
from dy2st.trace.state import current, refuse
from dy2st.trace.values.kinds import Choice, Opaque, pick, wrap
from dy2st.transforms import trees
from dy2st.transforms.wrappers import Applied, Transformed, traced


@dataclass(eq=False)
class Backward:
    """Every call of one `vjp` graph shares this, and so the cache of its static function."""

    block: Block
    backend: str | None
    repeats_writes: bool
    """A host call in a custom rule first stores what the forward pass has written."""

    @functools.cached_property
    def static(self) -> StaticFunction:
        return StaticFunction(Transformed(pullback, self), backend=self.backend)


State: TypeAlias = dict[Backward, tuple[Any, Any, Any]]
"""The saved values, a model of the result and one of the arguments. The graph is their key, so
that pullbacks of different graphs merge as a Choice and not part by part."""


def new_pullback(
    block: Block, saved: list[Value], backend: str | None, result: Any, arguments: Any
) -> Applied:
    calls_host = any(node.op is host for node in block.walk())
    backward = Backward(block, backend, calls_host and bool(current().outside.written()))
    held = tuple(Opaque(value, object) if value.type == OBJECT else wrap(value) for value in saved)
    return _Traced(_call_traced, ({backward: (held, result, arguments)},))


@traced
def pullback(backward: Backward, saved: Any, result: Any, arguments: Any, cotangent: Any) -> Any:
    values = [item.value if isinstance(item, Opaque) else trees.read(item) for item in saved]
    cotangents = trees.matching(result, cotangent, "result", "The cotangent")
    return trees.shaped_like(arguments, emit_instance(backward.block, [*values, *cotangents]))


@traced
def _call_traced(state: State, cotangent: Any) -> Any:
    ((backward, (saved, result, arguments)),) = pick(state).items()
    return pullback(backward, saved, result, arguments, cotangent)


@dataclass(frozen=True, eq=False)
class _Traced(Applied, Rebuildable):
    def as_recipe(self, writer: Any) -> Any:
        (state,) = self.args
        options = state.options if isinstance(state, Choice) else [state]
        if any(backward.repeats_writes for option in options for backward in option):
            refuse(
                "A pullback whose rule calls Python cannot outlive a call that writes to objects.",
                "call the pullback in the static function that calls vjp.",
            )
        return writer.apply(_as_python, state)


def _as_python(state: State) -> Callable[[Any], Any]:
    ((backward, (saved, *models)),) = state.items()
    return functools.partial(
        backward.static, tuple(map(_held, saved, backward.block.params)), *models
    )


def _held(item: Any, param: Value) -> Any:
    if param.type == OBJECT:
        return _Held(item)
    return _Varying(item) if param.type.static_size is None else item


@dataclass
class _Varying(Liftable):
    """A saved array whose size is up to the data, and so is no reason to trace again."""

    array: np.ndarray

    def lifted_into(self, outside: Any, path: Any) -> Any:
        outside.sizes.specs[path.label] = InputSpec([None] * self.array.ndim, self.array.dtype)
        return outside.attribute(path, self, "array", path.label)


@dataclass
class _Held(Liftable):
    """A saved object, which comes back into a trace as the opaque value that it was."""

    thing: Any

    def lifted_into(self, outside: Any, path: Any) -> Opaque:
        inner = outside.guard.path("attribute", path, "thing", path.label)
        return Opaque(outside.object_input(inner), object)
