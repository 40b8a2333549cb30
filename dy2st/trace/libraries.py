"""Tells whose code a function or class is, and whether the tracer can hold an object's state."""

from __future__ import annotations

import functools
import sys
import sysconfig
import types
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

import numpy as np

NO_VALUE = vars(np)["_NoValue"]
"""The default of those options that NumPy must tell from None."""

_LIBRARIES = {"numpy", "scipy", "dy2st"}
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_STATELESS_BASES = ("object", "Generic", "SimpleNamespace", "Namespace", "_AttributeHolder")
_MIXINS = {"abc", "collections", "collections.abc", "contextlib", "inspect", "numbers", "typing"}
"""The standard modules whose classes keep their state in plain attributes."""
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


@functools.cache
def is_installed(module: str | None) -> bool:
    """Whether a module comes from a package that the user did not write."""
    file = getattr(sys.modules.get((module or "").partition(".")[0]), "__file__", None) or ""
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


@functools.cache
def has_compiled_core(module: str | None) -> bool:
    prefix = (module or "").partition(".")[0] + "."
    parts = (part for name, part in list(sys.modules.items()) if name.startswith(prefix))
    files = (getattr(part, "__file__", None) or "" for part in parts)
    return is_installed(module) and any(file.endswith(tuple(EXTENSION_SUFFIXES)) for file in files)


def is_traceable(function: types.FunctionType) -> bool:
    """Whether it is guarded by its code. A library's function is guarded by its identity."""
    return not is_library(function.__globals__.get("__name__"))


def is_in_python(cls: type) -> bool:
    """A compiled class has methods with no source, or else is immutable."""
    is_mutable = cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE
    return is_mutable and not isinstance(vars(cls).get("__new__"), types.BuiltinFunctionType)


def is_users(cls: type) -> bool:
    """Whether the user wrote this class, whatever it derives from."""
    return is_in_python(cls) and not is_library(cls.__module__)


def is_user_class(cls: type) -> bool:
    """Whether all of an instance's state is in its attributes, which the tracer then holds."""

    def is_plain(base: type) -> bool:
        if is_users(base):
            return not _is_out_of_reach(base)
        is_mixin = is_in_python(base) and base.__module__ in _MIXINS
        return is_mixin or base.__name__ in _STATELESS_BASES

    return cls is not object and all(map(is_plain, cls.__mro__))


def _is_out_of_reach(cls: type) -> bool:
    """A package's table over compiled storage, or its handle on a resource."""
    if not is_installed(cls.__module__):
        return False
    is_table = hasattr(cls, "__array__") and has_compiled_core(cls.__module__)
    return is_table or vars(cls).keys() >= {"__new__", "__del__"}


def is_library_function(thing: Any) -> bool:
    """A compiled function that is bound to no object."""
    if isinstance(thing, types.BuiltinFunctionType):
        return isinstance(thing.__self__, types.ModuleType | type | None)
    is_multimethod = type(thing).__module__ == "uarray"  # as the functions of `scipy.fft` are
    is_cythons = type(thing).__name__ in ("cython_function_or_method", "fused_cython_function")
    return is_cythons or is_multimethod or is_fortran(thing)


def is_fortran(thing: Any) -> bool:
    """A routine that f2py has wrapped. Its docstring starts with how to call it."""
    return type(thing).__name__ == "fortran"


def slots_of(cls: type) -> dict[str, Any]:
    members = (item for base in cls.__mro__ for item in vars(base).items())
    return {
        name: member
        for name, member in members
        if isinstance(member, types.MemberDescriptorType) and name != "__dict__"
    }
