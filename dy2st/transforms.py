"""`grad` and `value_and_grad`. Each is a static function whose trace differentiates another."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dy2st.autodiff import emit_with_gradient
from dy2st.function import StaticFunction
from dy2st.graph.ir import Block, Value
from dy2st.graph.ops.control import watch
from dy2st.graph.ops.elementwise import number_like
from dy2st.trace.branches import proceed, run_scope
from dy2st.trace.calls import call
from dy2st.trace.state import current, refuse
from dy2st.trace.structure import structure_of
from dy2st.trace.values import (
    Array,
    Bound,
    Choice,
    Ref,
    Scalar,
    describe,
    implements,
    is_number,
    narrow,
    number_value,
    pick,
    wrap,
)


class Gradient:
    """What a gradient's static function wraps. It exists only as a trace."""

    def __init__(self, function: Callable[..., Any], *options: Any) -> None:
        self.__wrapped__, self.options = function, options
        self.__name__ = f"grad_{getattr(function, '__name__', 'function')}"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return StaticFunction(self)._run(args, kwargs, None)

    def lifted_into(self, outside: Any, path: Any) -> Bound:
        outside.guard.path("attribute", path, "options", path.label).require("equal", self.options)
        function = outside.attribute(path, self, "__wrapped__", path.label)
        return Bound(_differentiate, (function, *self.options))


def _static_gradient(f: Callable[..., Any], *options: Any) -> StaticFunction:
    settings = (f._input_spec, f._backend) if isinstance(f, StaticFunction) else ()
    return StaticFunction(Gradient(f, *options), *settings)


def grad(
    f: Callable[..., Any], argnums: int | tuple[int, ...] = 0, has_aux: bool = False
) -> StaticFunction:
    """The gradient of a scalar function, for the arguments at `argnums`."""
    return _static_gradient(f, argnums, has_aux, False)


def value_and_grad(
    f: Callable[..., Any], argnums: int | tuple[int, ...] = 0, has_aux: bool = False
) -> StaticFunction:
    """Like `grad`, but the result is `(value, gradient)`."""
    return _static_gradient(f, argnums, has_aux, True)


implements(grad)(
    lambda f, argnums=0, has_aux=False: Bound(_differentiate, (f, argnums, has_aux, False))
)
implements(value_and_grad)(
    lambda f, argnums=0, has_aux=False: Bound(_differentiate, (f, argnums, has_aux, True))
)


def _map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    tree = pick(tree)
    if isinstance(tree, Ref):
        return Ref(tree.cls, _map_leaves(function, tree.get()))
    structure = None if isinstance(tree, Array) else structure_of(tree)
    if structure is None:
        return function(tree)
    return structure.rebuild([_map_leaves(function, part) for part in structure.parts])


def _like(model: Any, value: Value) -> Any:
    return Array.holding(value) if isinstance(model, Array) else wrap(value)


def _loss_of(result: Any) -> Any:
    if not (isinstance(result, Array) or is_number(result)) or getattr(result, "shape", ()):
        refuse(f"A gradient needs a scalar result, not {describe(result)}.", "sum the result.")
    value = result.read() if isinstance(result, Array) else number_value(result)
    return Scalar(value)


def _differentiate(
    function: Any, argnums: Any, has_aux: bool, with_value: bool, /, *args: Any, **kwargs: Any
) -> Any:
    positions = argnums if isinstance(argnums, tuple) else (argnums,)
    leaves: list[tuple[Any, Any, Value]] = []

    def watched(leaf: Any) -> Any:
        if not (isinstance(leaf, Array) or is_number(leaf)):
            refuse(f"There is no gradient for an argument that is {describe(leaf)}.")
        value = leaf.read() if isinstance(leaf, Array) else number_value(leaf)
        if value.dtype.kind not in "fc":
            refuse(
                f"There is no gradient for an argument of type {describe(leaf)}.",
                "make it a float.",
            )
        marked = watch(value)
        leaves.append((leaf, _like(leaf, marked), marked))
        return leaves[-1][1]

    arguments = list(args)
    for position in positions:
        arguments[position] = _map_leaves(watched, args[position])
    builder = current().builder
    with builder.inside(Block()) as forward:
        result = proceed(run_scope(lambda: call(function, *arguments, **kwargs)))
        loss = call(_loss_of, narrow(result)[0] if has_aux else result)
    assert not isinstance(loss, Choice)
    seeds = [(loss.value, number_like(1, loss.value))]
    cotangents = iter(emit_with_gradient(forward, [marked for *_, marked in leaves], seeds))
    for original, stand_in, marked in leaves:
        if isinstance(original, Array) and stand_in.buffer.content is not marked:
            original.write(stand_in.read())
    gradients = tuple(
        _map_leaves(lambda leaf: _like(leaf, next(cotangents)), args[p]) for p in positions
    )
    gradient = gradients if isinstance(argnums, tuple) else gradients[0]
    if with_value:
        return result, gradient
    return (gradient, narrow(result)[1]) if has_aux else gradient


implements(_differentiate, takes_choices=True)(_differentiate)
implements(_loss_of)(_loss_of)
