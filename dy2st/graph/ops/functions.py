"""Graph functions: a block that many places run, so that it is compiled once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from dy2st.graph.builder import current
from dy2st.graph.ir import Block, Node, Op, Value
from dy2st.graph.ops.control import UNLIMITED, Loop, generalise, while_
from dy2st.graph.types import Type

Derived = TypeVar("Derived")


@dataclass(eq=False)
class Function:
    """Its body captures nothing, and has no effect but to fail a check."""

    name: str
    body: Block
    _derived: dict[Hashable, Any] = field(default_factory=dict)

    @cached_property
    def may_not_return(self) -> bool:
        return any(
            node.op.effect or (node.op is while_ and Loop.of(node).limit == UNLIMITED)
            for node in self.body.walk()
        )

    def derived(self, make: Callable[..., Derived], *options: Hashable) -> Derived:
        """`make(self, *options)`, which is worked out once for all the calls."""
        if (key := (make, *options)) not in self._derived:
            self._derived[key] = make(self, *options)
        return self._derived[key]

    @property
    def op(self) -> Invoke:
        return invoke_checked if self.may_not_return else invoke

    def emit(self, inputs: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        return current().emit(self.op, list(inputs), {"function": self}, list(types))

    def __repr__(self) -> str:
        return self.name


class Invoke(Op):
    """`results = invoke(*inputs)`. Inputs past the function's params are only kept alive.

    Only a graph that is to be called has these, so no file or export need know them.
    """

    name, shareable = "invoke", False

    def __init__(self, effect: bool) -> None:
        self.effect = effect

    def infer(self, *operands: Value, function: Function) -> list[Type]:
        return [generalise(result.type) for result in function.body.results]

    def has_tangent(self, node: Node) -> bool:
        return node.attrs["function"].derived(_has_tangents)


invoke, invoke_checked = Invoke(effect=False), Invoke(effect=True)


def _has_tangents(function: Function) -> bool:
    steps = (
        node for node in function.body.walk() if node.op.gradient is not None or function_of(node)
    )
    return all(node.op.has_tangent(node) for node in steps)


def function_of(node: Node) -> Function | None:
    return node.attrs["function"] if isinstance(node.op, Invoke) else None
