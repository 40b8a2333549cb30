"""Registers the functions whose own source traces well, and the helpers that they share."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from dy2st.library.registry import register
from dy2st.library.scipy.sources import try_to_follow
from dy2st.program.reads import ask

TRACED = True

INTERNAL: set[Any] = set()
"""The functions whose stand-in only serves another."""


def named(module: str, names: str) -> list[Any]:
    """Those of the names that this version of SciPy has."""
    found = []
    for name in names.split():
        with suppress(AttributeError, ImportError):
            found.append(pkgutil.resolve_name(f"{module}.{name}"))
    return found


def internal(module: str, names: str) -> Callable[[Any], Any]:
    """A stand-in for a private function. Where that is gone, its callers are called back."""

    def decorate(stand_in: Any) -> Any:
        for function in named(module, names):
            register(function)(stand_in)
            INTERNAL.add(function)
        return stand_in

    return decorate


def by_source(module: str, names: str) -> None:
    for function in named(module, names):
        register(function)(following(function))


def following(function: Any) -> Callable[..., Any]:
    def followed(*args: Any, **kwargs: Any) -> Any:
        found = try_to_follow(function, *args, **kwargs)
        return ask(function, *args, **kwargs) if found is NotImplemented else found

    return followed


def masked(is_kept: Any, x: Any) -> Any:
    """SciPy would leave the other elements out. As NaNs they raise no error, and take no time."""
    return np.where(is_kept, x, np.nan) if x.dtype.kind == "f" else x


def _helpers(names: str) -> Callable[[Any], Any]:
    """Those of the array API, by which SciPy serves other kinds of array than a graph has."""
    homes = "_lib._array_api _lib.array_api_compat _external.array_api_compat".split()
    return internal("scipy", " ".join(f"{home}.{name}" for home in homes for name in names.split()))


@_helpers("array_namespace")
def _namespace(*arrays: Any, **options: Any) -> Any:
    return np


@_helpers("is_numpy is_numpy_namespace")
def _yes(xp: Any) -> bool:
    return True


@_helpers("is_cupy is_dask is_jax is_torch is_jax_array is_lazy_array is_torch_array")
def _no(thing: Any) -> bool:
    return False


@_helpers("is_array_api_obj is_numpy_array")
def _is_array(thing: Any) -> bool:
    return isinstance(thing, (np.ndarray, np.generic))


@_helpers("device")
def _device(array: Any) -> None:
    return None


@_helpers("size")
def _size(array: Any) -> int:
    return array.size


@internal("scipy", "_lib.array_api_extra.apply_where _external.array_api_extra.apply_where")
def _apply_where(
    test: Any, args: Any, yes: Any, no: Any = None, /, *, fill_value: Any = None, xp: Any = None
) -> Any:
    args = [np.asarray(arg) for arg in (args if isinstance(args, tuple) else (args,))]
    chosen = yes(*[masked(test, arg) for arg in args])
    other = fill_value if no is None else no(*[masked(~test, arg) for arg in args])
    return np.broadcast_arrays(np.where(test, chosen, other), *args)[0].copy()
