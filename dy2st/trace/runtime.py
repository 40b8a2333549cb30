"""The names that rewritten code calls while it is traced."""

from __future__ import annotations

from typing import Any

from dy2st.trace import builtin_api, containers, control, effects, math_api, numpy_api, operators
from dy2st.trace.calls import call
from dy2st.trace.operators import OPERATIONS
from dy2st.trace.state import Box, current

__all__ = [
    *("BaseException", "Local", "Star", "Stream", "UNBOUND", "UNDEFINED", "attempt", "call"),
    *("cond", "flow", "global_box", "handle", "imported", "keywords", "new_dict", "op"),
    *("plain_items", "plain_truth", "slice", "store", "unsupported", "while_loop"),
]
_REGISTERED = builtin_api, containers, effects, math_api, numpy_api, operators

flow = control


def op(name: str, *operands: Any) -> Any:
    return call(OPERATIONS[name], *operands)


def store(value: Any, name: str, owner: Any, key: Any) -> None:
    """An assignment evaluates its value first."""
    op(name, owner, key, value)


def global_box(scope: dict[str, Any], name: str) -> Box:
    return current().outside.name(scope, name)


def imported(thing: Any) -> Any:
    outside = current().outside
    return outside.lift(thing, outside.root(thing, getattr(thing, "__name__", "an import")))
