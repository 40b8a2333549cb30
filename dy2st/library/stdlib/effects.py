"""Printing, logging, warnings and clocks, which must happen at run time and in order."""

from __future__ import annotations

import io
import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from types import FrameType
from typing import Any

from dy2st.errors import Location
from dy2st.graph.types import BOOL, FLOAT, INT, OBJECT, Type
from dy2st.library.arguments import parts_within
from dy2st.program.host_calls import is_silent, log_at, warn_at, warn_beyond
from dy2st.program.recipe import Literal
from dy2st.trace.boundary.effects import call_library, read_in_order_after_effects
from dy2st.trace.boundary.foreign import is_foreign
from dy2st.trace.boundary.outside import from_outside
from dy2st.trace.callbacks import call_host
from dy2st.trace.calls import FAMILIES
from dy2st.trace.concrete import concrete_index
from dy2st.trace.discoveries import ReadInOrder
from dy2st.trace.functions import is_own_frame
from dy2st.trace.libraries import is_library
from dy2st.trace.pending import shown_to
from dy2st.trace.purity import FILES
from dy2st.trace.python.strings import printable
from dy2st.trace.state import (
    SCOPE,
    current,
    rewritten_frames,
    user_frame,
    user_frames,
    user_location,
)
from dy2st.trace.values.kinds import Opaque, Scalar, implements, narrow, pick, unsupported, wrap


@implements(print, takes_choices=True)
def _print(*args: Any, **options: Any) -> None:
    if not current().is_lenient:
        current().outside.advanced.update([FILES] * ("file" in options))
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
    time.sleep: (),
    sys.exit: (),
}
for _function, _types in _EFFECTS.items():
    implements(_function)(_at_run_time(_function, *_types))


@implements(warnings.warn)
def _warn(message: Any, category: Any = None, stacklevel: Any = 1) -> None:
    if current().is_lenient:
        return
    if next(rewritten_frames()) is user_frame():
        return _emit_warning(message, category, max(concrete_index(stacklevel), 1))
    # A library's own is rare, and should not keep a function from being saved or exported.
    if (trace := current()).tailors():
        notes = len(trace.notes)
        _emit_warning(message, category, 1)
        del trace.notes[notes:]


def _emit_warning(message: Any, category: Any, level: int) -> None:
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


def _early_level(level: Any) -> int | None:
    """A constant, or an input such as `logging.DEBUG`, which the guard then holds to its value."""
    level, outside = narrow(level), current().outside
    if isinstance(level, Scalar) and (path := outside.source_of(level.value)):
        if path.starts_at_arguments():
            return None
        path.require("equal", level := outside.things[path])
    return level if type(level) is int else None


def _is_off(logger: Any, level: Any) -> bool:
    """Whether the guard can vouch that a level is disabled, so that its calls cost nothing."""
    trace, outside = current(), current().outside
    if trace.knows(ReadInOrder()) or (number := _early_level(level)) is None:
        return False
    path = outside.source_of(logger.value) if isinstance(logger := pick(logger), Opaque) else None
    path = outside.root(logging.root, "logging.root") if logger is None else path
    if path is None or not trace.tailors():
        return False
    test = partial(is_silent, number, logger is None)
    is_off = test(outside.things[path])
    answer = outside.guard.path("slot", path, property(test), f"the level of {path.label}")
    answer.require("is", is_off)
    if is_off:
        outside.finishers.append(read_in_order_after_effects)
    return is_off


@implements(logging.Logger.isEnabledFor)
def _is_enabled(logger: Any, level: Any) -> Any:
    if current().is_lenient or _is_off(logger, level):
        return False
    return wrap(call_library(logging.Logger.isEnabledFor, (logger, level), {}, [BOOL])[0])


@implements(logging.Logger.log, takes_choices=True)
def _log(logger: Any, level: Any, msg: Any, *args: Any, extra: Any = None) -> None:
    if not (current().is_lenient or _is_off(logger, level)):
        shown_to("log", (it.value for it in parts_within((msg, args)) if is_foreign(it)))
        call_library(log_at, (Literal(user_location()), logger, level, msg, args, extra), {})


def _log_at_level(level: int, logger: Any, /, *args: Any, **kwargs: Any) -> None:
    _log(logger, level, *args, **kwargs)


implements(logging.log)(partial(_log, None))
for _name in ("debug", "info", "warning", "error", "critical"):
    _level = getattr(logging, _name.upper())
    implements(getattr(logging, _name))(partial(_log_at_level, _level, None))
    implements(getattr(logging.Logger, _name))(partial(_log_at_level, _level))


@implements(logging.getLogger)
def _get_logger(name: Any = None) -> Any:
    if isinstance(name, str | None):  # a name has one logger for ever
        return from_outside(logging.getLogger(name), f"the logger {name!r}")
    return Opaque(call_library(logging.getLogger, (name,), {}, [OBJECT])[0], logging.Logger)


def _stream_method(method: Any) -> Callable[..., Any] | None:
    owner = getattr(method, "__objclass__", object)
    if not (issubclass(owner, io.IOBase) and is_library(owner.__module__)):
        return None
    types = {"write": (INT,), "flush": ()}.get(method.__name__)
    if types is None:
        return None
    current().outside.advanced.add(FILES)
    return _at_run_time(method, *types)


FAMILIES.append(_stream_method)
