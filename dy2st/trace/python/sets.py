"""Operations on whole sets: Python's own on constants, and otherwise a model's."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import MethodDescriptorType
from typing import Any

from dy2st.trace.calls import call, call_pure
from dy2st.trace.concrete import from_plain, is_concrete, to_plain
from dy2st.trace.functions import original_constants
from dy2st.trace.python import containers, set_models
from dy2st.trace.python.objects import call_model
from dy2st.trace.python.tables import KEYS, shuffled, to_set
from dy2st.trace.values.kinds import class_of, implements

_METHODS = """
    union intersection difference symmetric_difference isdisjoint issubset issuperset
    update intersection_update difference_update symmetric_difference_update
""".split()
CLASSES = {set, frozenset, KEYS}
OPERATORS = {
    "or": "union",
    "and": "intersection",
    "sub": "difference",
    "xor": "symmetric_difference",
    "le": "issubset",
    "ge": "issuperset",
    **{name: name for name in ("eq", "ne", "lt", "gt")},
}
UPDATES = {
    "or": set.update,
    "and": set.intersection_update,
    "sub": set.difference_update,
    "xor": set.symmetric_difference_update,
}


def of_constants(is_iterated: bool, *items: Any) -> Any:
    """Its order is that of Python's frozenset, which differs between source and cached bytecode."""
    made = to_set(items)
    if is_concrete(made):
        wanted = set(map(repr, to_plain(made)))
        for kept in original_constants():
            if isinstance(kept, frozenset) and set(map(repr, kept)) == wanted:
                return tuple(kept) if is_iterated else from_plain(set(kept))
    return made


def operation(name: str, function: Callable[..., Any], *operands: Any) -> Any:
    if KEYS in map(class_of, operands) and not isinstance(function, MethodDescriptorType):
        operands = tuple(shuffled(call(set, it)) for it in operands)
    if not all(map(is_concrete, operands)):
        return call_model(getattr(set_models, name), *operands)
    if not name.endswith("update"):
        return call_pure(function, *operands)
    return containers.edit(operands[0], function, *to_plain(operands[1:]))


for _name in _METHODS:
    implements(getattr(set, _name))(partial(operation, _name, getattr(set, _name)))
