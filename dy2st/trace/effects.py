"""Calls that must happen at run time, in order."""

from __future__ import annotations

import io
import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial, update_wrapper
from itertools import islice
from types import FrameType
from typing import Any

from dy2st import recipe
from dy2st.error_state import under
from dy2st.errors import Location
from dy2st.graph.ir import Value
from dy2st.graph.ops.control import host, undefined
from dy2st.graph.types import BOOL, FLOAT, INT, OBJECT, Type
from dy2st.opaque import call_opaque, log_at, warn_at, warn_beyond
from dy2st.recipe import Apply, Literal
from dy2st.trace.branches import AnyError, branch
from dy2st.trace.calls import FALLBACKS
from dy2st.trace.concrete import concrete_index
from dy2st.trace.exits import RecipeWriter, call_host
from dy2st.trace.functions import is_own_frame
from dy2st.trace.libraries import is_library
from dy2st.trace.python_api.strings import printable
from dy2st.trace.state import SCOPE, Raised, current, note, user_frames, user_location
from dy2st.trace.values import Opaque, implements, unsupported, wrap


def _in_error_state(function: Any) -> Any:
    """The graph enters no `np.errstate`, so each of its calls does."""
    modes = dict(current().float_errors.overrides)
    if modes.pop("call", None) is not None and function is not call_opaque:
        unsupported("This call under np.errstate(call=...)", "use np.seterrcall, outside.")
    return (
        update_wrapper(partial(under, modes, function), function, updated=()) if modes else function
    )


def emit_attempt(
    writer: RecipeWriter, results: Apply, types: Sequence[Type], name: str
) -> tuple[list[Value], Callable[[], None]]:
    """Emit a call whose exception is a result, and give the function that raises it in turn."""
    blanks = Literal(tuple(undefined.evaluate(kind=kind) for kind in types))
    action = Apply(
        recipe.attempt, (blanks, Literal(_in_error_state(results.function)), *results.arguments)
    )
    note("callback", f"{name} is called in Python")
    attrs = {"function": recipe.HostCall(action, name=name), "types": (BOOL, OBJECT, *types)}
    outputs = current().builder.emit(host, list(writer.operands), attrs)

    def raising() -> None:
        raise Raised(Opaque(outputs[1], AnyError))

    return outputs, lambda: branch(outputs[0], raising, lambda: None)


def call_library(
    function: Any, args: Sequence[Any], kwargs: dict[str, Any], types: Sequence[Type] = ()
) -> list[Value]:
    """A run-time call that may raise, but that neither reads nor writes the program's state."""
    trace, name = current(), getattr(function, "__name__", "a method")
    if not (
        trace.catchers
        or trace.outside.written()
        or trace.discoveries.catches_calls
        or trace.polling.has_polled
    ):
        trace.outside.has_failing_call = True
        return call_host(_in_error_state(function), args, kwargs, types)
    writer = RecipeWriter(by_value=True)
    results = writer.apply(recipe.results_of, len(types), function, tuple(args), kwargs)
    outputs, propagate = emit_attempt(writer, results, types, name)
    propagate()
    return outputs[2:]


@implements(print, takes_choices=True)
def _print(*args: Any, **options: Any) -> None:
    call_host(print, tuple(map(printable, args)), options)


def _at_run_time(function: Any, *types: Type) -> Callable[..., Any]:
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        results = call_library(function, args, kwargs, types)
        return wrap(results[0]) if results else None

    return implements(takes_choices=True)(stand_in)


_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time")
_EFFECTS: dict[Any, tuple[Type, ...]] = {
    **{getattr(time, clock): (FLOAT,) for clock in _CLOCKS},
    **{getattr(time, f"{clock}_ns"): (INT,) for clock in _CLOCKS},
    logging.Logger.isEnabledFor: (BOOL,),
    time.sleep: (),
    sys.exit: (),
}
for _function, _types in _EFFECTS.items():
    implements(_function)(_at_run_time(_function, *_types))


@implements(warnings.warn)
def _warn(message: Any, category: Any = None, stacklevel: Any = 1) -> None:
    level = max(concrete_index(stacklevel), 1)
    if level > len(callers := list(islice(_callers(), level))):
        call_library(warn_beyond, (level - len(callers), message, category), {})
        return
    frame = callers[level - 1]
    location = Location(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)
    scope = Opaque(current().outside.module_input(frame.f_globals[SCOPE]), dict)
    call_library(warn_at, (Literal(location), scope, message, category), {})


def _callers() -> Iterator[FrameType]:
    """For each frame that Python would have, the innermost of the blocks that it has become."""
    innermost = None
    for frame in user_frames():
        if innermost is None:
            yield (innermost := frame)
        if is_own_frame(frame):
            innermost = None
        elif frame.f_code.co_name.startswith(("comprehension", "generator_expression", "producer")):
            unsupported("A stacklevel that reaches past a comprehension", "use a `for` loop.")


@implements(logging.Logger.log, takes_choices=True)
def _log(logger: Any, level: Any, msg: Any, *args: Any, extra: Any = None) -> None:
    call_library(log_at, (Literal(user_location()), logger, level, msg, args, extra), {})


def _log_at_level(level: int, logger: Any, /, *args: Any, **kwargs: Any) -> None:
    _log(logger, level, *args, **kwargs)


implements(logging.log)(partial(_log, None))
for _name in ("debug", "info", "warning", "error", "critical"):
    _level = getattr(logging, _name.upper())
    implements(getattr(logging, _name))(partial(_log_at_level, _level, None))
    implements(getattr(logging.Logger, _name))(partial(_log_at_level, _level))


@implements(logging.getLogger)
def _get_logger(*name: Any) -> Opaque:
    return Opaque(call_library(logging.getLogger, name, {}, [OBJECT])[0], logging.Logger)


def _stream_method(method: Any) -> Callable[..., Any] | None:
    owner = getattr(method, "__objclass__", object)
    if not (issubclass(owner, io.IOBase) and is_library(owner.__module__)):
        return None
    types = {"write": (INT,), "flush": ()}.get(method.__name__)
    return None if types is None else _at_run_time(method, *types)


FALLBACKS.append(_stream_method)
