"""Arrays that may share memory, and the copies that stand in for views that no window describes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dy2st.graph.ir import Value
from dy2st.program import recipe_steps
from dy2st.trace.merge import forms
from dy2st.trace.merge.rows import Rows
from dy2st.trace.state import Box, Untracked
from dy2st.trace.values.kinds import Array, Choice, Deferred, Items, Ref, resolve

_ALWAYS_VIEWS = ("real", "imag", "windows", "broadcast")


def may_overlap(thing: Any, array: Any) -> bool:
    """Whether something is, or holds, an array that may share memory with this one."""
    if not isinstance(array, Array):
        return False
    thing = thing.get() if isinstance(thing := resolve(thing), Ref) else thing
    if isinstance(thing, Array | Rows):
        return (thing.token if isinstance(thing, Rows) else thing.buffer) in array.buffer.closure()
    parts = thing.items if isinstance(thing, Items) else thing
    parts = thing.options if isinstance(thing, Choice) else parts
    return isinstance(parts, tuple) and any(may_overlap(part, array) for part in parts)


def is_same_array(left: Array, right: Any) -> bool:
    return isinstance(right, Array) and left.source is right.source and left.window == right.window


def _outside_array(array: Array) -> Any:
    """As `forms.origin_of`. A merge cannot emit the nodes that follow a view, but a call can."""
    if array.buffer.origin is None or array.is_whole or array.source is not array.buffer:
        return forms.origin_of(array)

    def followed(origin: Any) -> Any:
        if isinstance(origin, Choice):
            return Choice(origin.tag, tuple(map(followed, origin.options)))
        return origin.view(array.window) if isinstance(origin, Array) else origin

    return followed(array.buffer.origin.content)


def _view_of(source: Array, viewer: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """Arrays leave in C order, so the viewer may not see the layout that it would have."""
    is_always_view = viewer is recipe_steps.view_or and args[0] in _ALWAYS_VIEWS
    if is_always_view or source.buffer.order == "C" or len(source.buffer.type.shape) < 2:
        return Deferred(np.ndarray, viewer, (source, *args))
    return Untracked("This hands out an array together with what may be a view of it.", "copy one.")


def perhaps_view(value: Value, source: Array, viewer: Callable[..., Any], *args: Any) -> Array:
    """A copy where NumPy may give a view. Reading either after a write to the other is refused.

    If the copy is handed out, `viewer(copy, source, *args)` gives what NumPy would have.
    """
    copy, base = Array.standing_in(value, None), _outside_array(source)
    for other, blame in source.buffer.closure().items():
        copy.buffer.add_alias(other, blame)
    options = base.options if isinstance(base, Choice) else [base]
    if any(isinstance(option, Deferred | Untracked) for option in options):
        copy.buffer.come_from(forms.lost_origin(copy.buffer))
    elif base is not None:
        copy.buffer.come_from(Deferred(np.ndarray, viewer, (base, *args)))
    else:
        copy.buffer.viewed = Box(_view_of(source, viewer, args))
        copy.buffer.companions.append(copy.buffer.viewed)
    return copy


def perhaps_view_by(viewer: str, value: Value, source: Array, *args: Any) -> Array:
    """As `perhaps_view`, by one of `recipe_steps.VIEWERS`, which a saved file can name."""
    return perhaps_view(value, source, recipe_steps.view_or, viewer, *args)
