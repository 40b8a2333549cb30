"""The tracer's rules for `grad`, `vjp`, `jvp` and `jacobian`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dy2st.autodiff import (
    MemoryLimit,
    Recording,
    emit_with_gradient,
    emit_with_jacobians,
    emit_with_pullback,
    emit_with_tangents,
)
from dy2st.autodiff.activity import active_values
from dy2st.errors import ConversionError
from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Constant, Value
from dy2st.graph.ops.elementwise import cast
from dy2st.trace.callbacks import snapshot
from dy2st.trace.calls import call
from dy2st.trace.control.branches import proceed
from dy2st.trace.state import UNDEFINED, current, user_location
from dy2st.trace.values.kinds import (
    Opaque,
    Ref,
    class_of,
    describe,
    fail,
    pick,
    possibilities,
    promoted,
    wrap,
)
from dy2st.transforms import trees
from dy2st.transforms.arguments import Run, run_watching
from dy2st.transforms.caches import with_linked_caches
from dy2st.transforms.loop_forms import reform_loops
from dy2st.transforms.marks import orders, with_orders
from dy2st.transforms.pullback import new_pullback
from dy2st.transforms.wrappers import Definition, traced
from dy2st.transforms.zeros import note_sure_zeros

Derive: TypeAlias = Callable[[Block, list[Value], Any], Any]
"""Emits a forward pass, given its inputs and a tree like its results, and gives a derivative."""


class Wanted(NamedTuple):
    argnums: int | tuple[int, ...] | None
    """None stands for all the arguments."""
    has_aux: bool
    memory_limit: float | None = None


class Differentiated:
    """One call of a function, with some of its arguments singled out."""

    def __init__(self, wanted: Wanted, function: Any, args: Sequence[Any]) -> None:
        self.wanted, self.function, self.args = wanted, function, args
        self.definition = Definition.of(function)
        self.positions = self.checked_positions()
        self.models = tuple(map(self.checked_copy, self.positions))
        """The arguments as they were before the call."""

    def checked_positions(self) -> list[int]:
        argnums, count = self.wanted.argnums, len(self.args)
        if argnums is None:
            return list(range(count))
        listed = argnums if isinstance(argnums, tuple) else (argnums,)
        if not all(-count <= position < count for position in listed):
            given = f"`{self.definition.name}` was given {count} by position"
            reason = f"argnums={argnums} asks for an argument that is not there: {given}."
            raise self.definition.refusal(reason, "pass the differentiated ones by position.")
        positions = [position % count for position in listed]
        if len(set(positions)) < len(positions):
            raise self.definition.refusal(f"argnums={argnums} names an argument twice.")
        return positions

    def checked_copy(self, position: int) -> Any:
        """Beside a float, anything else is a setting. Integers alone are more likely a slip."""
        name = self.definition.label(position)
        has_floats = bool(trees.inexact_leaves(self.args[position]))

        def copied(leaf: Any, label: str) -> Any:
            is_data = trees.is_numeric(leaf) or isinstance(leaf, Opaque | Ref)
            is_setting = not is_data or class_of(promoted(leaf)) is bool
            if has_floats or (is_setting and (label != name or leaf is None)):
                return snapshot(leaf)
            reason = f"`{label}` is {describe(leaf)}, which has no gradient."
            raise self.definition.refusal(reason, "make it a float, or do not differentiate it.")

        return trees.map_leaves(copied, self.args[position], name)

    def run(self, kwargs: dict[str, Any], finish: Callable[[Any], Any], order: int = 1) -> Run:
        """The result is `(value, aux, finish(value))`."""

        def traced_call(*args: Any) -> Any:
            result = call(self.function, *args, **kwargs)
            value, aux = call(_pair, self, result) if self.wanted.has_aux else (result, None)
            return value, aux, finish(value)

        prepare = functools.partial(with_linked_caches, self.models)
        with with_orders(orders.get() + order):
            run = run_watching(traced_call, self.args, self.positions, prepare=prepare)
        if run.mixes_names:
            raise self.definition.refusal(
                f"`{self.definition.name}` writes to a differentiated argument that it also has "
                "under another name, so their partial derivatives cannot be told apart.",
                "pass a copy, or write to a copy.",
            )
        return run

    def derived(
        self, kwargs: dict[str, Any], derive: Derive, order: int = 1
    ) -> tuple[Any, Any, Any]:
        """Emit the call. Returns its value, its aux, and what `derive` makes of it."""
        trees.require_fixed_length(self.models, "An argument")
        run = self.run(kwargs, functools.partial(call, trees.copied), order)
        if run.outcome and run.outcome[1] is None and trees.has_one_type(run.result[2]):
            value, aux, output = run.result
            with current().builder.inside(run.block):
                run.block.results = list(map(trees.read, _result_leaves(output)))
            self.note_zeros(run, run.block.results)
            return value, aux, derive(run.block, run.inputs, output)
        # The data decides what there is to differentiate, so that takes a second run.
        recording = Recording(run.block)
        value, aux, output = proceed(run.outcome)
        return value, aux, call(_derived_again, recording, derive, run.inputs, output)

    def note_zeros(self, run: Run, results: Sequence[Value]) -> None:
        note_sure_zeros(run, results, self.definition, self.wanted.argnums is not None)

    def arranged(self, gradients: tuple[Any, ...]) -> Any:
        return gradients[0] if isinstance(self.wanted.argnums, int) else gradients


@traced
def _pair(differentiated: Differentiated, result: Any) -> tuple[Any, ...]:
    result, definition = pick(result), differentiated.definition
    branch = trees.branch_of(result) if issubclass(class_of(result), tuple | list) else None
    if branch is None or len(branch.parts) != 2:
        reason = f"With has_aux, `{definition.name}` must return a pair, not {describe(result)}."
        raise definition.refusal(reason, "return `value, aux`.")
    return tuple(branch.parts.values())


def _is_real_scalar(value: Any) -> bool:
    return (
        trees.is_numeric(value)
        and not (found := trees.read(value)).shape
        and found.dtype.kind != "c"
    )


def _loss(definition: Definition, value: Any) -> Any:
    """The value as one float, however many types it may have."""
    value = promoted(value)
    if not any(map(_is_real_scalar, possibilities(value))):
        reason = (
            f"`{definition.name}` returns {describe(value)}, but a gradient needs a real scalar."
        )
        node = trees.read(value).node if trees.is_numeric(value) else None
        location = (node and node.location) or user_location() or definition.location
        raise ConversionError(reason, "sum the result, or use dy2st.jacobian.", location)
    return call(_as_float, value)


@traced
def _as_float(value: Any) -> Any:
    if not _is_real_scalar(value := pick(promoted(value))):
        fail(TypeError, f"a gradient needs a real scalar result, not {describe(value)}")
    return wrap(cast(trees.read(value), np.float64))


@traced
def value_and_grad(wanted: Wanted, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    differentiated = Differentiated(wanted, function, args)
    run = differentiated.run(kwargs, functools.partial(_loss, differentiated.definition))
    losses = [] if run.result is UNDEFINED else [trees.read(run.result[2])]
    seeds = [(loss, Constant(np.float64(1))) for loss in losses]
    differentiated.note_zeros(run, losses)
    if not current().float_errors.noticed():
        reform_loops(run.block, active_values(run.block, run.inputs, losses))
    # Under a `try` this runs even where the function raised, so that every stack is emptied.
    with current().float_errors.noting_slopes():
        cotangents = emit_with_gradient(
            run.block, run.inputs, seeds, MemoryLimit(wanted.memory_limit)
        )
    value, aux, _ = proceed(run.outcome)
    current().float_errors.report_slopes(cotangents)
    gradient = differentiated.arranged(trees.shaped_like(differentiated.models, cotangents))
    return ((value, aux) if wanted.has_aux else value), gradient


@traced
def grad(wanted: Wanted, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    result, gradient = value_and_grad(wanted, function, *args, **kwargs)
    return (gradient, result[1]) if wanted.has_aux else gradient


def _result_leaves(value: Any) -> list[Any]:
    trees.require_fixed_length(value, "The result")
    return trees.inexact_leaves(value)


@traced
def _derived_again(recording: Recording, derive: Derive, inputs: list[Value], value: Any) -> Any:
    leaves = _result_leaves(value)
    with Builder(outputs := Block(), user_location).active():
        outputs.results = list(map(trees.read, leaves))
    return derive(recording.again(outputs), inputs, value)


@traced
def vjp(options: tuple[Wanted, str | None], function: Any, /, *primals: Any) -> Any:
    wanted, backend = options
    differentiated = Differentiated(wanted, function, primals)

    def pullback(forward: Block, inputs: list[Value], value: Any) -> Any:
        if any(node.blocks for node in forward.nodes) and not current().tailors():
            # What a loop saves has no fixed shape, which some exports need: they run it again.
            backward = Recording(forward).pullback(Block(results=forward.results), inputs)
        else:
            backward = emit_with_pullback(forward, inputs, MemoryLimit(wanted.memory_limit))
        return new_pullback(*backward, backend, value, differentiated.models)

    value, aux, back = differentiated.derived({}, pullback)
    return (value, back, aux) if wanted.has_aux else (value, back)


@traced
def jvp(has_aux: bool, function: Any, /, *primals_and_tangents: Any) -> Any:
    count = len(primals_and_tangents) // 2
    primals, tangents = primals_and_tangents[:count], primals_and_tangents[count:]
    differentiated = Differentiated(Wanted(None, has_aux), function, primals)
    direction = [
        part
        for k, pair in enumerate(zip(differentiated.models, tangents))
        for part in trees.matching(*pair, differentiated.definition.label(k), "The tangent")
    ]

    def pushed_forward(forward: Block, inputs: list[Value], value: Any) -> Any:
        (found,) = emit_with_tangents(forward, inputs, [direction])
        return trees.shaped_like(trees.map_leaves(_inexact_or_none, value), found)

    # A custom rule is differentiated once more in order to transpose it.
    value, aux, tangent = differentiated.derived({}, pushed_forward, order=2)
    return (value, tangent, aux) if has_aux else (value, tangent)


def _inexact_or_none(leaf: Any, label: str) -> Any:
    return leaf if trees.is_inexact(leaf) else None


@traced
def jacobian(wanted: Wanted, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    differentiated = Differentiated(wanted, function, args)
    definition, float_errors = differentiated.definition, current().float_errors

    def require_real(leaf: Any, label: str) -> Any:
        if trees.is_inexact(leaf) and trees.read(leaf).dtype.kind == "c":
            reason = f"`{label}` of `{definition.name}` is complex, so it has no real Jacobian."
            raise definition.refusal(reason, "return its real and imaginary parts.")
        return leaf

    def jacobians(forward: Block, inputs: list[Value], value: Any) -> Any:
        with current().builder.inside(forward):
            trees.map_leaves(require_real, value, "result")
        with float_errors.noting_slopes():
            tables = emit_with_jacobians(forward, inputs)
        float_errors.report_slopes(tables)
        rest = iter(tables)

        def blocks(leaf: Any, label: str) -> Any:
            if not trees.is_inexact(leaf):
                return None
            own = [cast(t, x.dtype, x.type.python and not t.shape) for x, t in zip(inputs, rest)]
            fill = trees.filled if trees.read(leaf).shape else trees.shaped_like
            return differentiated.arranged(fill(differentiated.models, own))

        return trees.map_leaves(blocks, value)

    _, aux, found = differentiated.derived(kwargs, jacobians, order=2)
    return (found, aux) if wanted.has_aux else found
