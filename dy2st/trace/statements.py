"""What `raise`, `with` and `match` need at trace time."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dy2st import recipe
from dy2st.trace import containers
from dy2st.trace.calls import call
from dy2st.trace.objects import has_attribute, special_method
from dy2st.trace.state import Raised, current, refuse
from dy2st.trace.values import (
    IMPLEMENTATIONS,
    Deferred,
    class_of,
    fail,
    implements,
    unsupported,
)


def _instance(error: Any) -> Any:
    error = call(error) if isinstance(error, type) else error
    if not issubclass(class_of(error), BaseException):
        fail(TypeError, "exceptions must derive from BaseException")
    return error


def _raise(*operands: Any) -> None:
    if not operands:
        if not current().handling:
            fail(RuntimeError, "No active exception to reraise")
        return call(_raise, current().handling[-1])
    error = _instance(operands[0])
    for cause in operands[1:]:
        error = Deferred(class_of(error), recipe.with_cause, (error, cause and _instance(cause)))
    raise Raised(error, implicit=False)


_QUIET = object()
"""A context that only changes which warnings are shown, which a graph never does."""


@implements(np.errstate)
def _errstate(**modes: Any) -> Any:
    if not set(modes.values()) <= {"ignore", "warn", None}:
        refuse(
            'np.errstate can only be "ignore" or "warn" here.', "test the result with np.isfinite."
        )
    return _QUIET


def _protocol(manager: Any, name: str) -> Any:
    method = special_method(manager, name)
    if method is None and not hasattr(class_of(manager), name):
        fail(
            TypeError,
            f"'{class_of(manager).__name__}' object does not support the context manager protocol",
        )
    return method or unsupported(f"`with` on a {class_of(manager).__name__}")


def _enter(manager: Any) -> Any:
    return None if manager is _QUIET else call(_protocol(manager, "__enter__"))


def _exit(manager: Any, error: Any) -> Any:
    if manager is _QUIET:
        return False
    return call(_protocol(manager, "__exit__"), error and class_of(error), error, None)


def _matches_sequence(subject: Any, count: int, star: int | None = None) -> Any:
    if not issubclass(class_of(subject), Sequence) or class_of(subject) in (str, bytes):
        return False
    length = containers.length(subject)
    return call(operator.eq, length, count) if star is None else length >= count - 1


def _matches_mapping(subject: Any, *keys: Any) -> bool:
    return issubclass(class_of(subject), Mapping) and all(
        containers.contains(subject, k) for k in keys
    )


def _without(subject: Any, *keys: Any) -> Any:
    rest = containers.shallow_copy(subject)
    for key in keys:
        containers.delete_item(rest, key)
    return rest


def _field_name(cls: type, key: int | str) -> str | None:
    """None for the built-in classes, whose one positional pattern matches the whole subject."""
    if isinstance(key, str) or hasattr(cls, "__match_args__"):
        return key if isinstance(key, str) else cls.__match_args__[key]  # type: ignore[attr-defined]
    return (
        None
        if cls.__module__ == "builtins"
        else fail(TypeError, f"{cls.__name__}() accepts 0 positional sub-patterns")
    )


def _matches_class(subject: Any, cls: type, *keys: int | str) -> bool:
    names = (_field_name(cls, key) for key in keys)
    return issubclass(class_of(subject), cls) and all(has_attribute(subject, n) for n in names if n)


def _field(subject: Any, cls: type, key: int | str) -> Any:
    name = _field_name(cls, key)
    return subject if name is None else IMPLEMENTATIONS[getattr](subject, name)


OPERATIONS = {
    "raise": _raise,
    "enter": _enter,
    "exit": _exit,
    "suppressible": lambda manager: () if manager is _QUIET else BaseException,
    "matches_sequence": _matches_sequence,
    "matches_mapping": _matches_mapping,
    "matches_class": _matches_class,
    "without": _without,
    "field": _field,
}
