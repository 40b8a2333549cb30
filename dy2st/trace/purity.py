"""Which library functions have no effect, and give the same answer whenever they are called."""

from __future__ import annotations

import builtins
import enum
import operator
from typing import Any

import numpy as np

from dy2st.trace.libraries import is_users

_MODULES = {"math", "cmath", "operator", "_operator", "string", "textwrap", "unicodedata"}
_IMMUTABLE = (str, bytes, int, float, complex, tuple, range, slice, frozenset, np.generic, np.dtype)
_BUILTINS = "abs chr divmod issubclass ord pow round"
_FUNCTIONS = {
    *(getattr(builtins, name) for name in _BUILTINS.split()),
    *(np.finfo, np.iinfo, np.promote_types, np.issubdtype, np.broadcast_shapes, np.can_cast),
    *(np.lib.array_utils.normalize_axis_index, np.lib.array_utils.normalize_axis_tuple),
}
_WRITERS = (operator.iconcat, operator.methodcaller)


def name_of(function: Any) -> str:
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None)
    module = (getattr(function, "__module__", None) or "").lstrip("_").replace("numpy", "np")
    name = name or type(function).__name__
    return f"{module}.{name}" if module not in ("", "builtins") and "dy2st" not in module else name


def is_pure(function: Any) -> bool:
    if function in _WRITERS:
        return False
    if isinstance(function, type) and issubclass(function, enum.Enum):
        return not is_users(next(base for base in function.__mro__ if "_missing_" in vars(base)))
    if isinstance(function, type) and not is_users(function) and issubclass(function, _IMMUTABLE):
        return True
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    if isinstance(owner, type) and issubclass(owner, _IMMUTABLE):
        return True
    return getattr(function, "__module__", None) in _MODULES or function in _FUNCTIONS
