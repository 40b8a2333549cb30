"""What `raise` and `match` need at trace time."""

from __future__ import annotations

import operator
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from dy2st.errors import NeedsConstants
from dy2st.graph.ir import Constant
from dy2st.graph.types import BOOL, OBJECT
from dy2st.program import recipe_steps
from dy2st.trace.callbacks import call_host
from dy2st.trace.calls import call
from dy2st.trace.concrete import from_plain, to_plain
from dy2st.trace.control.branches import refuse_unless
from dy2st.trace.probes import probe
from dy2st.trace.python.contexts import Traceback, with_block
from dy2st.trace.python.objects import has_attribute
from dy2st.trace.python.truth import truth
from dy2st.trace.state import Raised, current
from dy2st.trace.values.kinds import (
    IMPLEMENTATIONS,
    Deferred,
    Opaque,
    class_of,
    fail,
    implements,
    narrow,
    pick,
    unsupported,
)


def _instance(error: Any) -> Any:
    error = call(error) if isinstance(error, type) else error
    if not issubclass(class_of(error), BaseException):
        fail(TypeError, "exceptions must derive from BaseException")
    return error


def _handled() -> Any:
    return next((error for error in map(pick, current().handling[::-1]) if error is not None), None)


def _raise(*operands: Any) -> None:
    if not operands:
        if (error := _handled()) is None:
            fail(RuntimeError, "No active exception to reraise")
        raise Raised(error, implicit=False)
    error = _instance(operands[0])
    is_new = not any(error is narrow(handled) for handled in current().handling)
    for cause in operands[1:]:
        error = Deferred(
            class_of(error), recipe_steps.with_cause, (error, cause and _instance(cause))
        )
    raise Raised(error, implicit=False, is_new=is_new)


@implements(sys.exception)
def _exception() -> Any:
    if (error := _handled()) is None:
        unsupported("Asking for the exception outside a handler", "pass it in as an argument.")
    return error


@implements(sys.exc_info)
def _exception_info() -> Any:
    return call(type, error := _exception()), error, Traceback()


@implements(BaseException.__traceback__)
def _traceback(error: Any) -> Any:
    if error is not _handled():
        unsupported("The traceback of an exception that is not being handled")
    return Traceback()


def _link(name: str, setter: Any, error: Any) -> Any:
    """The cause or the context. An error that was made at run time has its own."""
    if isinstance(error, Opaque):
        unsupported(f"The `{name}` of an error from a library")
    if not isinstance(error, Deferred) or error.function not in _LINKS.values():
        return None
    return error.args[1] if error.function is setter else _link(name, setter, pick(error.args[0]))


_LINKS = {"__cause__": recipe_steps.with_cause, "__context__": recipe_steps.with_context}
for _name, _setter in _LINKS.items():
    implements(vars(BaseException)[_name])(partial(_link, _name, _setter))


@implements(BaseException.args)
def _arguments(error: Any) -> Any:
    if not isinstance(error, Opaque):
        return from_plain(to_plain(error, force=True).args)
    is_text = call_host(_has_one_message, (error,), {}, [BOOL])[0]
    refuse_unless(is_text, "The `args` of this exception are not one string.", "use str().")
    return (Opaque(call_host(_message, (error,), {}, [OBJECT])[0], str),)


def _has_one_message(error: BaseException) -> bool:
    return list(map(type, error.args)) == [str]


def _message(error: BaseException) -> str:
    return error.args[0]


def _holds(test: Any) -> bool:
    if not isinstance(outcome := truth(test), Constant):
        unsupported(
            "A pattern whose keys or class depend on the data", "use `if`.", cls=NeedsConstants
        )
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
        call(operator.delitem, rest, key)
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
    "probe": probe,
}
