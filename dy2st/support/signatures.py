"""What can be learnt of any callable without calling it."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

from dy2st.errors import Location


def python_function(function: Callable[..., Any]) -> types.FunctionType | None:
    """The function that holds the code, inside any wrappers, partials and methods."""
    inner = inspect.unwrap(function)
    if isinstance(inner, functools.partial):
        return python_function(inner.func)
    if isinstance(inner, types.MethodType):
        return python_function(inner.__func__)
    found = inner if isinstance(inner, types.FunctionType) else type(inner).__call__
    return found if isinstance(found, types.FunctionType) else None


def location_of(function: Callable[..., Any]) -> Location | None:
    found = python_function(function)
    return found and Location.of(found.__code__)


def positional_names(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # written in C
        return []
    return [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
