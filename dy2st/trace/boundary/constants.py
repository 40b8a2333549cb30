"""Attributes of the outside objects that stand for themselves, such as enum members and modules.

What is read from one is frozen only if it is known to be immutable. Anything else is guarded.
"""

from __future__ import annotations

import enum
from typing import Any

import numpy as np

from dy2st.trace.concrete import from_plain
from dy2st.trace.state import UNBOUND, current
from dy2st.trace.values.kinds import pick

_ATOMS = (str, bytes, int, float, complex, range, np.generic, np.dtype, np.finfo, np.iinfo)


def is_immutable(thing: Any) -> bool:
    if type(thing) in (tuple, frozenset):
        return all(map(is_immutable, thing))
    return thing is None or isinstance(thing, _ATOMS)


def own_attribute(owner: Any, name: str) -> Any:
    return own_entry(vars(owner), name)


def own_entry(table: dict[str, Any], name: str) -> Any:
    """What a namespace holds under a name, which may be `UNBOUND` on this call only."""
    outside = current().outside
    box = outside.name(table, name)
    is_builtin_instead = name not in table and box.content is outside.initial[box]
    content = pick(box.get())
    return UNBOUND if is_builtin_instead else content


def has_own_attributes(owner: Any) -> bool:
    is_fixed = isinstance(owner, np.finfo | np.iinfo | np.ufunc)
    return not is_fixed and type(getattr(owner, "__dict__", None)) is dict


def attribute_of(owner: Any, name: str) -> Any:
    if isinstance(owner, enum.Enum) and name in ("name", "value", "_name_", "_value_"):
        if is_immutable(found := getattr(owner, name)):
            return found
    elif not has_own_attributes(owner):
        if isinstance(owner, (*_ATOMS, tuple, frozenset, slice, np.ufunc)):
            return from_plain(getattr(owner, name, UNBOUND))
    elif (found := own_attribute(owner, name)) is not UNBOUND:
        return found
    outside, label = current().outside, getattr(owner, "__name__", type(owner).__name__)
    return outside.attribute(outside.root(owner, label), owner, name)
