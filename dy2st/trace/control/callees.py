"""Running a callee whose source is traced: in line, unless it recurses or is worth sharing."""

from __future__ import annotations

import inspect
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from types import FunctionType, GeneratorType
from typing import Any

from dy2st.errors import ConversionError, NeedsConstants
from dy2st.trace.control.branches import proceed
from dy2st.trace.control.helpers import MIN_NODES, Helper
from dy2st.trace.control.loops import MAX_UNROLLED_TRIPS
from dy2st.trace.control.recursion import Arguments, Procedure
from dy2st.trace.discoveries import Unroll
from dy2st.trace.functions import is_own_code
from dy2st.trace.state import (
    STEPS_PER_NODE,
    Box,
    Checkpoint,
    Signal,
    current,
    current_site,
    note,
    refuse,
)
from dy2st.trace.values.kinds import Array, Choice, Opaque, Ref, fail, is_number, resolve
from dy2st.trace.values.structure import constant_key, structure_of

MAX_CALL_DEPTH = 120
MAX_INLINED_DEPTH, MAX_INLINED_CALLS, MAX_INLINED_PURE_CALLS = 100, 32, 500
"""How far a recursion is followed in line while no test of it depends on the data."""


@dataclass(eq=False)
class Activation:
    """A call that is being traced."""

    function: FunctionType
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    start: Checkpoint
    repeats: int = 0
    """How many like calls have been made within it."""
    inlined: int = 0
    """How many calls of its function, like or not."""
    procedure: Procedure | None = None
    stays_in_line: bool = False

    @cached_property
    def callee(self) -> Hashable:
        """Equal for one function, but not for two closures of one definition."""
        return _outline(self.function)[0]

    @cached_property
    def arguments(self) -> Arguments | None:
        """By name, or None if they do not fit the parameters."""
        try:
            bound = inspect.signature(self.function).bind(*self.args, **self.kwargs)
        except TypeError:
            return None
        bound.apply_defaults()
        return bound.arguments

    @cached_property
    def outline(self) -> Hashable:
        return _outline(self.arguments)


class Recurses(Signal):
    """The call should be traced again, as a procedure."""

    def __init__(self, activation: Activation) -> None:
        self.activation = activation


def call_traced(function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    trace = current()
    call = Activation(function, args, kwargs, trace.checkpoint())
    code = function.__code__
    outer = [it for it in trace.calls if it.function.__code__ is code and it.callee == call.callee]
    if outer and call.arguments is not None and not any(it.stays_in_line for it in outer):
        if procedure := next((it.procedure for it in outer if it.procedure), None):
            return procedure.inner_call(call.arguments)
        if alike := next((it for it in outer if it.outline == call.outline), None):
            _weigh_repeat(alike)
    _limit_inlining(outer)
    trace.calls.append(call)
    try:
        try:
            return _run(function, args, kwargs) if outer else _shared_or_in_line(call)
        except Recurses as found:
            if found.activation is not call:
                raise
        trace.rollback(call.start)
        return _recursion(call)
    finally:
        trace.calls.pop()


def _limit_inlining(outer: list[Activation]) -> None:
    fix = "let a recursion pass numbers, arrays and flat lists, or write it as a `while` loop."
    if len(current().calls) >= MAX_CALL_DEPTH:
        refuse(f"Calls nest more than {MAX_CALL_DEPTH} deep.", fix, cls=NeedsConstants)
    if outer and not any(it.procedure for it in outer):
        outer[0].inlined += 1
        if outer[0].inlined > MAX_UNROLLED_TRIPS:
            reason = (
                f"This recursion would have to be unrolled more than {MAX_UNROLLED_TRIPS} times."
            )
            refuse(reason, fix)


def _shared_or_in_line(call: Activation) -> Any:
    trace, function, code = current(), call.function, call.function.__code__
    helper, steps = trace.helpers.get(code), trace.steps
    if helper and helper.is_worth_sharing() and call.arguments is not None:
        run = partial(_run_by_name, function)
        if outcome := helper.call(call.callee, run, call.arguments, current_site()):
            return proceed(outcome)
    result = _run(function, call.args, call.kwargs)
    if trace.steps - steps > MIN_NODES * STEPS_PER_NODE and is_own_code(code, function.__globals__):
        if (count := len(trace.nodes_since(call.start))) >= MIN_NODES:
            trace.helpers.setdefault(code, Helper(code.co_name)).note_inlined(current_site(), count)
    return result


def _run(function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    try:
        result = function(*args, **kwargs)
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next is None:
            fail(TypeError, *error.args)  # the arguments do not fit the parameters
        raise
    if isinstance(result, GeneratorType) and result not in current().generators:
        current().generators[result] = Box(0), 0
    return result


def _outline(value: Any) -> Any:
    """What could end a recursion while it is traced. Numbers, sizes and text are left out."""
    if is_number(value := resolve(value)) or isinstance(value, Choice):
        return float
    if isinstance(value, Array | str):
        return type(value)
    if isinstance(value, Opaque) or (isinstance(value, Ref) and value.born):
        return value.cls
    if structure := structure_of(value):
        return structure.key, *map(_outline, structure.parts)
    return constant_key(value)


def _weigh_repeat(call: Activation) -> None:
    trace, builder = current(), current().builder
    call.repeats += 1
    is_steered = len(builder.open_blocks) > call.start.depth
    is_pure = len(builder.block.nodes) == call.start.nodes
    is_long = call.repeats > (MAX_INLINED_PURE_CALLS if is_pure else MAX_INLINED_CALLS)
    if is_steered or is_long or len(trace.calls) > MAX_INLINED_DEPTH:
        raise Recurses(call)


def _recursion(call: Activation) -> Any:
    """As a procedure, or else in line to its end, if it has one that the tracer can see."""
    trace, site = current(), current_site()
    in_line = partial(_run, call.function, call.args, call.kwargs)
    call.stays_in_line = trace.knows(Unroll(site))
    if call.stays_in_line:
        return in_line()
    enclosing = next((it.procedure for it in reversed(trace.calls) if it.procedure), None)
    call.procedure = Procedure(partial(_run_by_name, call.function), enclosing)
    try:
        outcome = call.procedure.outermost_call(call.arguments or {})
    except NeedsConstants as obstacle:
        trace.rollback(call.start)
        call.procedure, call.stays_in_line = None, True
        try:
            result = in_line()
        except ConversionError:
            raise obstacle from None
        trace.remember(Unroll(site))
        return result
    trace.could_unroll.add(site)
    note("recursive", f"`{call.function.__name__}` runs as a loop over a stack")
    return proceed(outcome)


def _run_by_name(function: FunctionType, arguments: Arguments) -> Any:
    bound = inspect.BoundArguments(inspect.signature(function), arguments)  # type: ignore[arg-type]
    return _run(function, bound.args, bound.kwargs)
