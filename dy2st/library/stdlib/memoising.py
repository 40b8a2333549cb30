"""`functools.lru_cache` on a function that the program defines. The graph holds its table."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from dy2st.library.registry import register

TRACED = True


@register(functools.cache)
def cache(function: Callable[..., Any], /) -> Callable[..., Any]:
    return _memoised(function, None, False)


@register(functools.lru_cache)
def lru_cache(maxsize: Any = 128, typed: bool = False) -> Callable[..., Any]:
    if callable(maxsize):
        return _memoised(maxsize, 128, typed)
    if not (maxsize is None or isinstance(maxsize, int)):
        raise TypeError("Expected first argument to be an integer, a callable, or None")
    return lambda function: _memoised(function, maxsize, typed)


def _memoised(function: Callable[..., Any], room: int | None, typed: bool) -> Callable[..., Any]:
    table: dict[Any, Any] = {}

    def remembering(*args: Any, **kwargs: Any) -> Any:
        # Even in an untyped cache, a lone int is not the key that an equal float is.
        key = (len(args) == 1 and not kwargs and type(args[0]) is int, *args)
        if kwargs:
            key = (key, *kwargs.items())
        if typed:
            key = (key, *[str(type(value)) for value in (*args, *kwargs.values())])
        if key in table:
            if room is not None:
                table[key] = table.pop(key)
            return table[key]
        result = function(*args, **kwargs)
        if key not in table:
            table[key] = result
            if room is not None and len(table) > room:
                del table[next(iter(table))]
        return result

    return remembering
