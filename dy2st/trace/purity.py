"""Which library functions have no effect, and give the same answer whenever they are called."""

from __future__ import annotations

import builtins
import enum
import itertools
from typing import Any

import numpy as np

_MODULES = {"math", "cmath", "operator", "_operator", "string", "textwrap", "unicodedata"}
_IMMUTABLE = (str, bytes, int, float, complex, tuple, range, slice, frozenset, np.generic, np.dtype)
_BUILTINS = "abs ascii bin chr divmod format hex issubclass oct ord pow repr round sorted"
_FUNCTIONS = {
    *(getattr(builtins, name) for name in _BUILTINS.split()),
    *(np.finfo, np.iinfo, np.promote_types, np.issubdtype, np.broadcast_shapes, np.can_cast),
    *(itertools.product, itertools.permutations, itertools.combinations, itertools.pairwise),
    itertools.combinations_with_replacement,
}


def name_of(function: Any) -> str:
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None)
    module = (getattr(function, "__module__", None) or "").lstrip("_").replace("numpy", "np")
    name = name or type(function).__name__
    return f"{module}.{name}" if module not in ("", "builtins") and "dy2st" not in module else name


def is_pure(function: Any) -> bool:
    if isinstance(function, type) and issubclass(function, (*_IMMUTABLE, enum.Enum)):
        return True
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    if isinstance(owner, type) and issubclass(owner, _IMMUTABLE):
        return True
    return getattr(function, "__module__", None) in _MODULES or function in _FUNCTIONS
