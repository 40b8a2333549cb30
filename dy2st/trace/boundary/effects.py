"""Emits the calls to plain Python that happen at run time, in order, and that may raise."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, update_wrapper
from typing import Any

from dy2st.graph.ir import Value
from dy2st.graph.ops.control import host, undefined
from dy2st.graph.types import BOOL, OBJECT, Type
from dy2st.program import recipe_steps
from dy2st.program.error_state import under
from dy2st.program.host_calls import call_plain_python
from dy2st.program.recipe import Apply, HostCall, Literal
from dy2st.trace.callbacks import call_host
from dy2st.trace.control.branches import AnyError, branch
from dy2st.trace.discoveries import CatchCalls, ReadInOrder
from dy2st.trace.exits import RecipeWriter
from dy2st.trace.state import Raised, current, note
from dy2st.trace.values.kinds import Opaque, unsupported


def in_error_state(function: Any) -> Any:
    """The graph enters no `np.errstate`, so each of its calls does."""
    modes = dict(current().float_errors.overrides)
    if modes.pop("call", None) is not None and function is not call_plain_python:
        unsupported("This call under np.errstate(call=...)", "use np.seterrcall, outside.")
    return (
        update_wrapper(partial(under, modes, function), function, updated=()) if modes else function
    )


def emit_attempt(
    writer: RecipeWriter,
    results: Apply,
    types: Sequence[Type],
    name: str,
    kind: type[HostCall] = HostCall,
) -> tuple[list[Value], Callable[[], None]]:
    """Emit a call whose exception is a result, and give the function that raises it in turn."""
    blanks = Literal(tuple(undefined.evaluate(kind=it) for it in types))
    action = Apply(
        recipe_steps.attempt,
        (blanks, Literal(in_error_state(results.function)), *results.arguments),
    )
    note("callback", f"{name} is called in Python")
    attrs = {"function": kind(action, name=name), "types": (BOOL, OBJECT, *types)}
    outputs = current().builder.emit(host, list(writer.operands), attrs)

    def raising() -> None:
        raise Raised(Opaque(outputs[1], AnyError))

    return outputs, lambda: branch(outputs[0], raising, lambda: None)


def call_library(
    function: Any,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    types: Sequence[Type] = (),
    kind: type[HostCall] = HostCall,
) -> list[Value]:
    """A run-time call that may raise, but that neither reads nor writes the program's state."""
    trace, name = current(), getattr(function, "__name__", "a method")
    if not (
        trace.catchers
        or trace.outside.written()
        or trace.knows(CatchCalls())
        or trace.polling.has_polled
    ):
        trace.outside.has_failing_call = True
        return call_host(in_error_state(function), args, kwargs, types, kind)
    writer = RecipeWriter(by_value=True)
    results = writer.apply(recipe_steps.results_of, len(types), function, tuple(args), kwargs)
    outputs, propagate = emit_attempt(writer, results, types, name, kind)
    propagate()
    return outputs[2:]


def read_in_order_after_effects() -> None:
    if current().outside.has_effects:
        current().discover(ReadInOrder())
