"""Makes a call, in the way that the resolver has chosen."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

from dy2st.errors import HOST_CALL, ConversionError, NeedsConstants
from dy2st.program.reads import ask
from dy2st.trace.boundary.foreign import is_foreign
from dy2st.trace.concrete import NotConcrete, from_plain, to_plain
from dy2st.trace.control.branches import leaves_few_forks, split
from dy2st.trace.control.callees import call_traced
from dy2st.trace.functions import Unconverted
from dy2st.trace.purity import is_pure, name_of
from dy2st.trace.state import Box, NeedsSplit, current, rewritten_frames, user_frame, user_location
from dy2st.trace.values.kinds import (
    TAKE_CHOICES,
    Bound,
    Choice,
    Lifted,
    Opaque,
    Ref,
    fail,
    narrow,
    pick,
    resolve,
    run_at_trace_time,
    table_of,
    unsupported,
)
from dy2st.trace.values.structure import is_traced_function, parts_of

FAMILIES: list[Callable[[Any], Callable[..., Any] | None]] = []
"""Each gives the stand-in for a whole kind of callables, such as classes, and None for others."""

SHORTCUTS: dict[Callable[..., Any], Callable[..., Any]] = {}
"""For some stand-ins, a way to take lifted numbers whole. It may answer `NotImplemented`."""


_SYNTAX = (getattr, setattr, delattr)


class Step(enum.Enum):
    """Which of the resolver's steps answered, as `explain` words it."""

    STAND_IN = "replaced by a stand-in"
    CONSTANT = "run once, while tracing"
    PYTHON = "run as Python on every call"
    TRACED = "traced"
    CALLED_BACK = "called back"


class Resolution(NamedTuple):
    step: Step
    action: Any


class Star:
    """`*iterable`, which is read before the arguments after it are evaluated."""

    def __init__(self, iterable: Any) -> None:
        self.items = call(tuple, iterable)


@leaves_few_forks
def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Make a call, once for each option of whichever Choices it turns out to depend on."""
    trace = current()
    start = trace.checkpoint()
    try:
        return _dispatch(pick(function), _expanded(args), kwargs)
    except NeedsSplit as need:
        trace.rollback(start)
        again = trace.checkpoint().time
        tag, options = need.emit(), need.options
        if any(
            start.time < value.born < again
            for value in [tag, *(tag.node.inputs if tag.node else ())]
        ):
            unsupported(
                "This use of a value whose type depends on the data",
                "test it with `if`.",
                cls=NeedsConstants,
            )
    return split(tag, lambda: call(function, *args, **kwargs), options)


def _expanded(args: tuple[Any, ...]) -> tuple[Any, ...]:
    if not any(isinstance(arg, Star) for arg in args):
        return args
    groups = (pick(a.items) if isinstance(a, Star) else (a,) for a in args)
    return tuple(item for group in groups for item in group)


def keywords(*groups: Any) -> dict[str, Any]:
    """The keyword arguments of a call that has a `**`."""
    merged: dict[str, Any] = {}
    for group in map(pick, groups):
        if isinstance(table := table_of(group), Ref) and table.cls is dict:
            table = table.get()
        if not isinstance(table, dict):
            unsupported("`**` on anything but a dict")
        for name, value in table.items():
            if name in merged or not isinstance(name, str):
                fail(TypeError, f"got a bad or repeated keyword argument {name!r}")
            merged[name] = resolve(value)
    return merged


def _dispatch(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if isinstance(function, Bound):
        return _dispatch(
            pick(function.function), (*function.args, *args), dict(function.keywords) | kwargs
        )
    trace = current()
    step, stand_in = trace.resolve(function, args, kwargs)
    _record(step, function)
    if isinstance(stand_in, Unconverted):
        stand_in = stand_in.converted
    if is_traced_function(stand_in):
        return call_traced(stand_in, args, kwargs)
    try:
        if stand_in in SHORTCUTS and not kwargs and current().watcher.is_idle:
            args = tuple(narrow(a) if isinstance(a, Choice) else a for a in args)
            if _has_lifted(args) and (found := SHORTCUTS[stand_in](*args)) is not NotImplemented:
                return found
        if stand_in not in TAKE_CHOICES:
            args, kwargs = tuple(map(pick, args)), {k: pick(v) for k, v in kwargs.items()}
        return current().watcher.call(function, stand_in, args, kwargs)
    except (ConversionError, MemoryError):
        raise
    except Exception as error:
        # Not the program's exception: those are signals. Baking it in could differ from Python.
        is_syntax = str(getattr(function, "__module__", "")).startswith("dy2st")
        what = "This operation" if is_syntax else f"`{name_of(function)}`"
        reason = f"{what} cannot be converted with these arguments."
        details = (f"{type(error).__name__}: {error}".splitlines()[0][:200],)
        raise NeedsConstants(reason, HOST_CALL, user_location(), details) from error


def _record(step: Step, callee: Any) -> None:
    """For `explain`, if the user's own code made the call."""
    callee = callee.original if isinstance(callee, Unconverted) else callee
    if isinstance(callee, Box | Opaque) or is_traced_function(callee):
        return
    if id(callee) not in (answers := current().answers):
        is_ours = str(getattr(callee, "__module__", "")).startswith("dy2st") or callee in _SYNTAX
        if is_ours or (frame := user_frame()) and next(rewritten_frames()) is frame:
            answers[id(callee)] = None if is_ours else (step.value, name_of(callee))


def _has_lifted(value: Any) -> bool:
    return isinstance(value, Lifted) or (
        type(value) in (tuple, slice) and any(map(_has_lifted, parts_of(value)))
    )


def call_pure(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Run a library function now, on constants."""
    name = name_of(function)
    if any(map(is_foreign, (*args, *kwargs.values()))):
        return call(ask, function, *args, **kwargs)
    if not is_pure(function):
        unsupported(f"`{name}` on these arguments")
    try:
        plain_args, plain_values = to_plain((args, tuple(kwargs.values())), force=True)
    except NotConcrete:
        unsupported(f"`{name}` on these arguments", cls=NeedsConstants)
    return from_plain(run_at_trace_time(function, *plain_args, **dict(zip(kwargs, plain_values))))
