"""What `raise` and `match` need at trace time."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any

from dy2st import recipe
from dy2st.graph.ir import Constant
from dy2st.trace.calls import call
from dy2st.trace.python_api import containers
from dy2st.trace.python_api.contexts import with_block
from dy2st.trace.python_api.objects import has_attribute
from dy2st.trace.python_api.truth import truth
from dy2st.trace.state import Raised, current
from dy2st.trace.values import (
    IMPLEMENTATIONS,
    Deferred,
    class_of,
    fail,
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


def _holds(test: Any) -> bool:
    if not isinstance(outcome := truth(test), Constant):
        unsupported("A pattern whose keys or class depend on the data", "use `if`.")
    return outcome.data


def _matches_sequence(subject: Any, count: int, star: int | None = None) -> Any:
    if not issubclass(class_of(subject), Sequence) or class_of(subject) in (str, bytes):
        return False
    length = call(len, subject)
    return (
        call(operator.eq, length, count) if star is None else call(operator.ge, length, count - 1)
    )


def _matches_mapping(subject: Any, *keys: Any) -> bool:
    if not issubclass(class_of(subject), Mapping):
        return False
    return all(_holds(call(operator.contains, subject, key)) for key in keys)


def _without(subject: Any, *keys: Any) -> Any:
    rest = call(dict, subject)
    for key in keys:
        containers.delete_item(rest, key)
    return rest


def _field_name(cls: type, key: int | str) -> str | None:
    """None for the built-in classes, whose one positional pattern matches the whole subject."""
    if isinstance(key, str):
        return key
    if cls.__module__ == "builtins" and key == 0:
        return None
    if key >= len(names := getattr(cls, "__match_args__", ())):
        fail(TypeError, f"{cls.__name__}() accepts {len(names)} positional sub-patterns")
    return names[key]


def _matches_class(subject: Any, cls: type, *keys: int | str) -> bool:
    if not _holds(call(isinstance, subject, cls)):
        return False
    names = (_field_name(cls, key) for key in keys)
    return all(_holds(has_attribute(subject, name)) for name in names if name)


def _field(subject: Any, cls: type, key: int | str) -> Any:
    name = _field_name(cls, key)
    return subject if name is None else IMPLEMENTATIONS[getattr](subject, name)


OPERATIONS = {
    "raise": _raise,
    "with": with_block,
    "matches_sequence": _matches_sequence,
    "matches_mapping": _matches_mapping,
    "matches_class": _matches_class,
    "without": _without,
    "field": _field,
}
