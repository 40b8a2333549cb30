"""Blocks, effects, stacks and markers: the primitives that are not array arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dy2st.errors import ConversionError, Location
from dy2st.graph import dims
from dy2st.graph.builder import current
from dy2st.graph.ir import (
    Block,
    Conditions,
    Constant,
    Gradients,
    Node,
    Op,
    Value,
    as_value,
    register,
)
from dy2st.graph.ops.conditions import (
    shape_of,
)
from dy2st.graph.ops.elementwise import cast, number_like
from dy2st.graph.ops.views import broadcast_to, is_filled_with, zeros
from dy2st.graph.types import BOOL, INT, ArrayType, StackType, Type

TRUE, FALSE = Constant(True), Constant(False)
UNLIMITED = Constant(dims.INT_MAX)


class BlockOp(Op):
    """Autodiff has rules of its own for these."""

    def has_tangent(self, node: Node) -> bool:
        return True


class If(BlockOp):
    """`results = if(test)`, with a block for true and one for false."""


class While(BlockOp):
    """`trips, *finals = while(limit, go, *initials)`.

    The block maps `index, *carried` to `go, *carried`, and runs while `go` and `index < limit`.
    """


@dataclass(frozen=True)
class Loop:
    """The parts of a `while` node, by name."""

    body: Block
    limit: Value
    go: Value
    initials: list[Value]
    index: Value
    carried: list[Value]
    again: Value
    """Whether to go on, after a trip."""
    nexts: list[Value]
    trips: Value
    finals: list[Value]

    @staticmethod
    def of(node: Node) -> Loop:
        (body,), (limit, go, *initials), (trips, *finals) = node.blocks, node.inputs, node.outputs
        (index, *carried), (again, *nexts) = body.params, body.results
        return Loop(body, limit, go, initials, index, carried, again, nexts, trips, finals)

    @property
    def is_counted(self) -> bool:
        """Whether only the limit ends it."""
        return self.go == TRUE and self.again == TRUE


class Call(BlockOp):
    """`results = call(*inputs)`: a block that autodiff treats as a whole. Passes inline it."""


class Undefined(Op):
    """Stands where a path has no value to give. Nothing depends on its content."""

    shareable = False
    is_exact = True

    def infer(self, *, kind: Type) -> Type:
        return kind

    def evaluate(self, *, kind: Type) -> Any:
        if not isinstance(kind, ArrayType):
            return None
        return np.zeros([size if isinstance(size, int) else 0 for size in kind.shape], kind.dtype)[
            ()
        ]


class Host(Op):
    """Calls back into Python: `function(*operands)` returns a sequence of the given types."""

    effect = True

    def infer(self, *operands: Value, function: Any, types: tuple[Type, ...]) -> list[Type]:
        return list(types)


class Poll(Op):
    """The present value of a flag, which a signal's handler may set at any time."""

    name, effect = "poll", True

    def infer(self, *, flag: np.ndarray) -> Type:
        return BOOL

    def evaluate(self, *, flag: np.ndarray) -> bool:
        return flag.item()


class Check(Op):
    """`check(ok, *operands)`: unless `ok`, raises the exception `error(*operands)`.

    `implicit` marks the checks that Python and NumPy make, as against a `raise` in the source.
    """

    effect = True

    def infer(self, ok: Value, *operands: Value, error: Any, implicit: bool) -> list[Type]:
        return []


@dataclass(frozen=True)
class Refusal:
    """The `error` of a check that only some data fails, where plain Python would have gone on."""

    reason: str
    fix: str
    location: Location | None
    cls: type[ConversionError] = ConversionError

    def __call__(self) -> ConversionError:
        return self.cls(self.reason, self.fix, self.location)

    def __repr__(self) -> str:
        return self.cls.__name__


class Mark(Op):
    """The identity, as a value of its own that autodiff can start from or stop at."""

    shareable = False

    def __init__(self, passes_gradient: bool) -> None:
        self.passes_gradient = self.is_linear = passes_gradient

    is_exact = True

    def requires(self, x: Value) -> Conditions:
        yield from ()

    def infer(self, x: Value) -> Type:
        return x.type

    def size_of(self, node: Node, axis: int) -> Value:
        return shape_of(node.inputs[0])[axis]

    def gradient(self, node: Node, g: Value) -> Gradients:
        return [g if self.passes_gradient else None]


class NewStack(Op):
    shareable, is_linear = False, True

    def infer(self, *, kind: StackType) -> Type:
        return kind

    def evaluate(self, *, kind: StackType) -> list[Any]:
        return []


class Push(Op):
    shareable, consumes = False, (0, 1)
    is_linear = True

    def infer(self, stack: Value, value: Value) -> Type:
        return stack.type

    def evaluate(self, stack: list[Any], value: Any) -> list[Any]:
        stack.append(value)
        return stack

    def gradient(self, node: Node, g: Value) -> Gradients:
        return pop(g)


class Pop(Op):
    shareable, consumes = False, (0,)
    is_exact = is_linear = True

    def infer(self, stack: Value) -> list[Type]:
        return [stack.type, stack.type.element]

    def evaluate(self, stack: list[Any]) -> tuple[list[Any], Any]:
        return stack, stack.pop()

    def gradient(self, node: Node, *cotangents: Value | None) -> Gradients:
        return [
            push(*(zeros_like(v) if g is None else g for v, g in zip(node.outputs, cotangents)))
        ]


if_, while_, call = register("if", If()), register("while", While()), register("call", Call())
undefined = register("undefined", Undefined())
host, check = register("host", Host()), register("check", Check())
poll = Poll()  # no file or pickle holds one, so it is not registered
watch, stop_gradient = register("watch", Mark(True)), register("stop_gradient", Mark(False))
new_stack = register("new_stack", NewStack())
push, pop = register("push", Push()), register("pop", Pop())


def zeros_like(value: Value) -> Value:
    """The zero cotangent of any differentiable value, with its run-time shape."""
    if isinstance(value.type, StackType):
        return new_stack(kind=value.type)
    if value.type.python:
        return Constant(value.type.scalar_class(0))
    return zeros(value.dtype, shape_of(value))


def ones_like(value: Value) -> Value:
    one = number_like(1, value)
    return broadcast_to(one, shape_of(value)) if value.shape else one


def probe(result: Value) -> Value:
    """A cotangent on which a rule is run in order to be transposed. No part of it is unused."""
    return watch(ones_like(result))


def is_probe(g: Value | None) -> bool:
    source = g.node.inputs[0] if g is not None and g.node and g.op is watch else None
    return source is not None and is_filled_with(source, 1)


def or_zeros(cotangent: Value | None, value: Value) -> Value:
    return zeros_like(value) if cotangent is None else cotangent


def as_test(value: Value) -> Value:
    return cast(value, bool, python=True)


def generalise(kind: Type) -> Type:
    """The type without what is known of its content."""
    return kind.with_content(None) if isinstance(kind, ArrayType) else kind


def select(
    test: Value,
    on_true: Callable[[], Sequence[Value]],
    on_false: Callable[[], Sequence[Value]],
    types: Sequence[Type],
) -> list[Value]:
    """Emit an `if` whose blocks the two functions fill."""
    if isinstance(test, Constant):
        return list((on_true if test.data else on_false)())
    builder, blocks = current(), [Block(), Block()]
    for block, fill in zip(blocks, (on_true, on_false)):
        with builder.inside(block):
            block.results = list(fill())
    return builder.append(if_, [test], types, blocks=blocks).outputs


def loop_block(limit: Value, types: Sequence[Type]) -> Block:
    index = Value(INT.with_content(dims.unknown([0], [limit.type.content - 1])))
    return Block([index, *map(Value, types)])


def emit_loop(
    limit: Value, go: Value, initials: Sequence[Value], body: Block, types: Sequence[Type]
) -> list[Value]:
    trips = INT.with_content(dims.unknown([0], [dims.maximum(limit.type.content, 0)]))
    return current().append(while_, [limit, go, *initials], [trips, *types], blocks=[body]).outputs


def repeat(
    count: Any, initials: Sequence[Value], step: Callable[..., Sequence[Value]]
) -> list[Value]:
    """Emit a loop of `count` trips over `step(index, *carried)`, whose shapes do not change."""
    count, types = as_value(count), [generalise(value.type) for value in initials]
    with current().inside(loop_block(count, types)) as body:
        body.results = [TRUE, *step(*body.params)]
    return emit_loop(count, TRUE, initials, body, types)[1:]
