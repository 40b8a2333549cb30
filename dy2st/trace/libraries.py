"""Tells the user's code and classes, which are traced, from those of libraries, which are not."""

from __future__ import annotations

import functools
import sys
import sysconfig
import types
from typing import Any

import numpy as np

NO_VALUE = vars(np)["_NoValue"]
"""The default of those options that NumPy must tell from None."""

_LIBRARIES = {"numpy", "scipy", "dy2st"}
_TRACED_FUNCTIONS: dict[Any, tuple[str, ...]] = {
    "functools": ("_lt_from", "_le_from", "_gt_from", "_ge_from"),  # what `total_ordering` adds
    "heapq": ("_siftup", "_siftdown"),
    "colorsys": ("",),
}
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_STATELESS_BASES = ("object", "ABC", "Generic", "Protocol", "SimpleNamespace", "Namespace")
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


def is_plain_module(module: str | None) -> bool:
    """Whether one of our modules says, by `TRACED = True`, that it knows nothing of the tracer."""
    is_ours = (module or "").startswith("dy2st.")
    return is_ours and "TRACED" in vars(sys.modules[module or ""])


@functools.cache
def is_library(module: str | None) -> bool:
    if is_plain_module(module):
        return False
    top = (module or "").partition(".")[0]
    if top in _LIBRARIES:
        return True
    file = getattr(sys.modules.get(top), "__file__", None) or _STANDARD_LIBRARY
    return top in sys.stdlib_module_names and file.startswith(_STANDARD_LIBRARY)


def is_traceable(function: types.FunctionType) -> bool:
    module, name = function.__globals__.get("__name__"), function.__code__.co_name
    return not is_library(module) or name.startswith(_TRACED_FUNCTIONS.get(module, ()))


def is_users(cls: type) -> bool:
    """Whether the user wrote this class, whatever it derives from."""
    in_python = cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE
    return in_python and not is_library(cls.__module__)


def is_user_class(cls: type) -> bool:
    """Whether all of an instance's state is in its attributes."""

    def is_plain(base: type) -> bool:
        stateless = base.__name__ in _STATELESS_BASES or base.__name__ == "_AttributeHolder"
        return is_users(base) or (stateless and is_library(base.__module__))

    return cls is not object and all(map(is_plain, cls.__mro__))


def is_library_function(thing: Any) -> bool:
    """A compiled function that is bound to no object."""
    if isinstance(thing, types.BuiltinFunctionType):
        return isinstance(thing.__self__, types.ModuleType | type | None)
    return type(thing).__name__ == "cython_function_or_method"


def slots_of(cls: type) -> dict[str, Any]:
    members = (item for base in cls.__mro__ for item in vars(base).items())
    return {
        name: member
        for name, member in members
        if isinstance(member, types.MemberDescriptorType) and name != "__dict__"
    }
