"""`host_call`, `not_to_static` and cached functions: the user's own code, run as plain Python."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from dy2st.errors import ConversionError
from dy2st.escapes import NotToStatic, host_call
from dy2st.graph.ir import Value
from dy2st.graph.types import ArrayType
from dy2st.program.host_calls import Returns, check_declaration
from dy2st.spec import InputSpec
from dy2st.trace.boundary.gathering import Gatherer
from dy2st.trace.boundary.outside import Outside, from_outside
from dy2st.trace.boundary.plain_calls import emit_plain_call
from dy2st.trace.boundary.sizes import Sizes
from dy2st.trace.boundary.watching import watch
from dy2st.trace.calls import FAMILIES, call
from dy2st.trace.concrete import NotConcrete, concrete_index, to_plain
from dy2st.trace.control.branches import run_scope
from dy2st.trace.discoveries import Discovery, Specialise
from dy2st.trace.python.iteration import fixed_items
from dy2st.trace.state import (
    Retrace,
    Trace,
    active,
    current,
    refuse,
)
from dy2st.trace.values.kinds import (
    Array,
    Scalar,
    class_of,
    implements,
    is_number,
    narrow,
    pick,
    run_at_trace_time,
)

_CACHED = type(functools.cache(len))
_inferring: ContextVar[tuple[Any, ...]] = ContextVar("inferring", default=())


@implements(InputSpec)
def _input_spec(shape: Any, dtype: Any = "float64") -> InputSpec:
    """A size that is known only at run time is left open, rather than fixed by a guard."""
    sizes = [None if isinstance(size, Scalar) else to_plain(size) for size in fixed_items(shape)]
    whole = [s if isinstance(s, str | None) else concrete_index(s) for s in sizes]
    return run_at_trace_time(InputSpec, whole, dtype)


@implements(host_call, takes_choices=True)
def _host_call(fn: Any, /, *args: Any, returns: Any = None, **kwargs: Any) -> Any:
    declared = to_plain(returns)
    run_at_trace_time(check_declaration, declared)
    return emit_plain_call(fn, args, kwargs, declared)


def _imitation(value: Any, outer: Outside) -> Any:
    """A value of the same type, in the trace that is now current."""
    if isinstance(value, Scalar):
        return Scalar(Value(value.value.type))
    if isinstance(value, Array):
        return Array.holding(Value(ArrayType(value.dtype, value.window.dims)))
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [_imitation(narrow(item), outer) for item in value])
    if (thing := outer.original(value)) is not None:
        return from_outside(thing, "an argument")
    return to_plain(value)


def _declaration(value: Any) -> Returns:
    value = narrow(value)
    if type(value) is tuple:
        return tuple(map(_declaration, value))
    if isinstance(value, Array) and value.ndim:
        return InputSpec([None] * value.ndim, value.dtype)
    if value is None:
        return type(None)
    return class_of(value) if is_number(value) or isinstance(value, str) else object


def _inferred(function: Any, args: Any, kwargs: dict[str, Any]) -> Returns:
    """What a function would return, from a trace that is then thrown away."""
    outer, discoveries = current().outside, dict[Discovery, None]()
    args, kwargs = tuple(map(pick, args)), {name: pick(arg) for name, arg in kwargs.items()}

    def imitate() -> Any:
        named = {name: _imitation(arg, outer) for name, arg in kwargs.items()}
        return call(from_outside(function, "the function"), *_imitation(args, outer), **named)

    while function not in _inferring.get():
        trace = Trace(discoveries, outer.trace.runtime, outer.trace.resolve)
        trace.outside = Outside(trace, Sizes({}, {}))
        trace.gatherer = Gatherer(trace.outside)
        with contextlib.ExitStack() as scope:
            scope.callback(active.reset, active.set(trace))
            scope.callback(_inferring.reset, _inferring.set((*_inferring.get(), function)))
            scope.enter_context(trace.builder.active())
            watch(trace, None)
            try:
                outcome = run_scope(imitate)
            except Retrace:
                continue
            except (ConversionError, NotConcrete):
                if trace.remember(*map(Specialise, trace.outside.sizes.guessed)):
                    continue
                break
            if outcome:
                return _declaration(outcome[0])
            break
    return object


def _stand_in(function: Any) -> Callable[..., Any] | None:
    if not isinstance(function, NotToStatic | _CACHED):
        return None

    def as_host_call(*args: Any, **kwargs: Any) -> Any:
        if not current().calls:
            refuse(
                "All of this function would run as plain Python.",
                "apply to_static first, below the other decorator.",
            )
        returns = getattr(function, "returns", None)
        returns = returns or _inferred(function.__wrapped__, args, kwargs)
        return emit_plain_call(function, args, kwargs, returns)

    return implements(takes_choices=True)(as_host_call)


FAMILIES.append(_stand_in)
