"""Calls. The user's functions are traced, known ones are replaced, and pure ones simply run."""

from __future__ import annotations

import types
from collections.abc import Callable
from functools import partial
from typing import Any

from dy2st.errors import ConversionError, NeedsConstants
from dy2st.trace.concrete import NotConcrete, from_plain, to_plain
from dy2st.trace.control.branches import split
from dy2st.trace.control.callees import call_traced
from dy2st.trace.functions import Unconverted
from dy2st.trace.purity import is_pure, name_of
from dy2st.trace.stand_ins import STAND_INS, stand_in_for
from dy2st.trace.state import NeedsSplit, current, refuse, user_location
from dy2st.trace.values.kinds import (
    IMPLEMENTATIONS,
    TAKE_CHOICES,
    Bound,
    Choice,
    Lifted,
    Opaque,
    Ref,
    class_of,
    fail,
    narrow,
    pick,
    resolve,
    run_at_trace_time,
    table_of,
    unsupported,
)
from dy2st.trace.values.structure import is_traced_function, parts_of

_OURS = ("dy2st.trace.", "dy2st.library.")

FALLBACKS: list[Callable[[Any], Callable[..., Any] | None]] = []
"""Each may offer a stand-in for a callable that has no implementation of its own."""

SHORTCUTS: dict[Callable[..., Any], Callable[..., Any]] = {}
"""For some stand-ins, a way to take lifted numbers whole. It may answer `NotImplemented`."""


class Star:
    """`*iterable`, which is read before the arguments after it are evaluated."""

    def __init__(self, iterable: Any) -> None:
        self.items = call(tuple, iterable)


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
    original = function.original if isinstance(function, Unconverted) else function
    if (registered := stand_in_for(original)) is not None:
        outside = current().outside
        table = outside.root(STAND_INS, "the stand-ins")
        function = outside.child("lookup", table, original, registered, registered.__name__).lift()
    if isinstance(function, Unconverted):
        function = function.converted
    if is_traced_function(function):
        return call_traced(function, args, kwargs)
    stand_in = _stand_in(function)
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
        fix = "call it through dy2st.host_call."
        raise NeedsConstants(reason, fix, user_location(), details) from error


def _has_lifted(value: Any) -> bool:
    return isinstance(value, Lifted) or (
        type(value) in (tuple, slice) and any(map(_has_lifted, parts_of(value)))
    )


def _stand_in(function: Any) -> Callable[..., Any]:
    if type(function).__hash__ is not None and function in IMPLEMENTATIONS:
        return IMPLEMENTATIONS[function]
    if isinstance(function, types.FunctionType) and function.__module__.startswith(_OURS):
        return function
    if found := next(filter(None, (offer(function) for offer in FALLBACKS)), None):
        return found
    if not IMPLEMENTATIONS[callable](function):
        fail(TypeError, f"'{class_of(function).__name__}' object is not callable")
    if isinstance(function, Opaque | Ref):
        unsupported(f"Calling a {function.cls.__name__}")
    return partial(call_pure, function)


def call_pure(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Run a library function now, on constants."""
    name = name_of(function)
    if not is_pure(function):
        refuse(
            f"`{name}` is not known to be free of effects, so it cannot run while tracing.",
            f"call it as dy2st.host_call({name}, ..., returns=...), or pass its result in.",
        )
    try:
        plain_args, plain_values = to_plain((args, tuple(kwargs.values())), force=True)
    except NotConcrete:
        unsupported(f"`{name}` on these arguments", cls=NeedsConstants)
    return from_plain(run_at_trace_time(function, *plain_args, **dict(zip(kwargs, plain_values))))
