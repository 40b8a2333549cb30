"""How a static function travels to another process: by name, or else with its source.

cloudpickle sends the functions of a script, a notebook or a closure as bytecode. The worker has
to trace them, and cannot count on having their files.
"""

from __future__ import annotations

import gc
import hashlib
import linecache
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeAlias

Sources: TypeAlias = dict[tuple[str, int, bytes], tuple[str, list[str]]]
"""For each function's code, the name and the lines of its file."""

_TWIN = "._twin"


def reduced(static: Any, *options: Any) -> Any:
    """The result of `__reduce__`. The options follow the function in the constructor."""
    function = static.__wrapped__
    if _is_importable(static):
        return static.__qualname__
    if _named(static) is static and isinstance(function, FunctionType):
        function = static._twin
    sources = {
        _key(it.__code__): (it.__code__.co_filename, lines)
        for it in _sent_by_value(function)
        if (lines := linecache.getlines(it.__code__.co_filename, it.__globals__))
    }
    return restored, (type(static), function, options, sources)


def twin_of(static: Any) -> FunctionType:
    """A copy of a script's decorated function, under a name that leads to the copy.

    The original's name leads to the static function, so plain `pickle` would reject it.
    """
    it = static.__wrapped__
    twin = FunctionType(it.__code__, it.__globals__, it.__name__, it.__defaults__, it.__closure__)
    twin.__kwdefaults__, twin.__qualname__ = it.__kwdefaults__, static.__qualname__ + _TWIN
    vars(twin).update(vars(it))
    return twin


def restored(cls: type, function: Any, options: tuple[Any, ...], sources: Sources) -> Any:
    if isinstance(function, FunctionType) and function.__qualname__.endswith(_TWIN):
        name = function.__qualname__.removesuffix(_TWIN)
        if _named(function) is function:  # it came by name, so this process has the script
            return pkgutil.resolve_name(f"{function.__module__}:{name}")
        function.__qualname__ = name
    for it in _sent_by_value(function):
        file, lines = sources.get(_key(it.__code__), ("", []))
        if lines and linecache.getlines(it.__code__.co_filename, it.__globals__) != lines:
            digest = hashlib.sha256("".join(lines).encode()).hexdigest()[:8]
            file = f"<{file} {digest}>"
            linecache.cache[file] = 0, None, lines, file  # with no date, it is never reloaded
            it.__code__ = _moved(it.__code__, file)
    return cls(function, *options)


def _key(code: CodeType) -> tuple[str, int, bytes]:
    return code.co_qualname, code.co_firstlineno, code.co_code


def _moved(code: CodeType, file: str) -> CodeType:
    constants = (_moved(it, file) if isinstance(it, CodeType) else it for it in code.co_consts)
    return code.replace(co_filename=file, co_consts=tuple(constants))


def _named(thing: Any) -> Any:
    """What the thing's own name leads to."""
    with suppress(AttributeError, ValueError):
        if thing.__module__ in sys.modules:
            return pkgutil.resolve_name(f"{thing.__module__}:{thing.__qualname__}")
    return None


def _is_importable(thing: Any) -> bool:
    return _named(thing) is thing and thing.__module__ != "__main__"


def _global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def _sent_by_value(start: Any) -> Iterator[FunctionType]:
    """The functions that an object leads to, and that another process cannot import."""
    seen, pending = {}, [start]
    while pending:
        if id(thing := pending.pop()) in seen or isinstance(thing, ModuleType):
            continue
        seen[id(thing)] = thing
        if isinstance(thing, FunctionType | type) and _is_importable(thing):
            continue
        if isinstance(thing, FunctionType):
            yield thing
            pending += map(thing.__globals__.get, _global_names(thing.__code__))
            pending += thing.__closure__, thing.__defaults__, thing.__kwdefaults__, vars(thing)
        elif not hasattr(type(thing), "_twin"):  # a static function brings its own sources
            pending += gc.get_referents(thing)
