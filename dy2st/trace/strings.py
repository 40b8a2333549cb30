"""Strings made from run-time values. They stay `Deferred` until they are printed or returned."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dy2st import recipe
from dy2st.trace.concrete import NotConcrete, thaw
from dy2st.trace.exits import snapshot
from dy2st.trace.iteration import collect
from dy2st.trace.values import Deferred, implements, natively, new_dict


def deferred(function: Callable[..., str], *args: Any) -> Any:
    try:
        return natively(function, *thaw(args))
    except NotConcrete:
        return Deferred(str, function, snapshot(args))


def joined(*parts: Any) -> Any:
    return deferred("".join, parts)


def formatted(value: Any, conversion: int, spec: Any) -> Any:
    if conversion != -1:
        value = deferred({"s": str, "r": repr, "a": ascii}[chr(conversion)], value)
    return deferred(format, value, spec)


for _function in (str, repr, format):
    implements(_function)(lambda *args, function=_function: deferred(function, *args))


@implements(str.format)
def _format(*args: Any, **named: Any) -> Any:
    return deferred(recipe.invoke, str.format, args, new_dict(named))


@implements(str.join)
def _join(separator: Any, parts: Any) -> Any:
    return deferred(str.join, separator, collect(parts))
