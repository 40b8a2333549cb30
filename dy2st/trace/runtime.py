"""The names that rewritten code calls while it is traced."""

from __future__ import annotations

from builtins import BaseException, GeneratorExit, slice  # noqa: UP029 - the user's names must not shadow them
from collections.abc import Callable
from typing import Any

from dy2st.trace import calls
from dy2st.trace.calls import Star, keywords
from dy2st.trace.concrete import NotConcrete, to_plain
from dy2st.trace.control.branches import Local, attempt, handle
from dy2st.trace.merge.shelves import shelved
from dy2st.trace.python import flow
from dy2st.trace.python.flow import cond, while_loop
from dy2st.trace.python.generators import ClosableStream, plain_items, plain_truth
from dy2st.trace.python.iteration import Stream
from dy2st.trace.python.operators import OPERATIONS
from dy2st.trace.state import UNBOUND, UNDEFINED, Box, Raised, current
from dy2st.trace.values.kinds import fail, new_dict, run_at_trace_time, unsupported

__all__ = [
    "BaseException",
    "ClosableStream",
    "GeneratorExit",
    "Local",
    "Star",
    "Stream",
    "UNBOUND",
    "UNDEFINED",
    "attempt",
    "call",
    "catches",
    "cond",
    "flow",
    "global_box",
    "handle",
    "imported",
    "keywords",
    "new_dict",
    "op",
    "plain_items",
    "plain_truth",
    "slice",
    "store",
    "unsupported",
    "while_loop",
]
_MAKERS = {id(OPERATIONS[cls + form]) for cls in ("list", "dict", "set") for form in ("", "_of")}


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = calls.call(function, *args, **kwargs)
    return shelved(result) if id(function) in _MAKERS else result


def op(name: str, *operands: Any) -> Any:
    return call(OPERATIONS[name], *operands)


def store(value: Any, name: str, owner: Any, key: Any) -> None:
    """An assignment evaluates its value first."""
    op(name, owner, key, value)


def catches(classes: Callable[[], tuple[Any, ...]]) -> tuple[Any, ...]:
    """Python looks these up only once there is an exception, but the tracer needs them first."""
    try:
        return to_plain(classes())
    except (Raised, NotConcrete):
        unsupported("An `except` clause that names no class", "check the name.")


def global_box(scope: dict[str, Any], name: str) -> Box:
    return current().outside.name(scope, name)


def imported(scope: dict[str, Any], name: str, level: int, attribute: str | None) -> Any:
    """A module, or one name from it. The import itself happens once, while tracing."""
    module = run_at_trace_time(
        __import__, name, scope, None, [attribute] if attribute else [], level
    )
    if attribute is None:
        return module
    if not hasattr(module, attribute):
        fail(ImportError, f"cannot import name {attribute!r} from {module.__name__!r}")
    return call(getattr, module, attribute)
