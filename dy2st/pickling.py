"""How a static function travels to another process: by name, or else with its source.

cloudpickle sends the functions of a script, a notebook or a closure as bytecode. The worker has
to trace them, and cannot count on having their files.
"""

from __future__ import annotations

import dis
import gc
import hashlib
import linecache
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeAlias

from dy2st.errors import ConversionError
from dy2st.rewrite.source import definition_and_text

Sources: TypeAlias = dict[tuple[Any, ...], tuple[str, list[str]]]
"""For each function's code, the name of its file, and lines that hold its definition."""

_TWIN = "._twin"


def reduced(static: Any, *options: Any) -> Any:
    """The result of `__reduce__`. The options follow the function in the constructor."""
    function = static.__wrapped__
    if _is_importable(static):
        return static.__qualname__
    if _named(static) is static and isinstance(function, FunctionType):
        function = static._twin
    sources = {
        _key(it.__code__): (PurePath(it.__code__.co_filename.strip("<>")).name, lines)
        for it in _sent_by_value(function)
        if (lines := _own_lines(it))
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
        key = _key(it.__code__)
        source = sources.get(key) or sources.get(key[:3])  # the first release's keys are shorter
        if source and not _own_lines(it):
            file, lines = source
            digest = hashlib.sha256("".join(lines).encode()).hexdigest()[:8]
            file = f"<{file} {digest}>"
            linecache.cache[file] = 0, None, lines, file  # with no date, it is never reloaded
            it.__code__ = _moved(it.__code__, file)
    return cls(function, *options)


def _key(code: CodeType) -> tuple[Any, ...]:
    """The table of positions tells apart the lambdas of one line."""
    return code.co_qualname, code.co_firstlineno, code.co_code, code.co_linetable


def _own_lines(function: FunctionType) -> list[str]:
    """A module that holds the definition, on the lines where it was, and no other text."""
    try:
        node, text = definition_and_text(function)
    except ConversionError:
        return []
    source = (text.encode() if isinstance(text, str) else text).splitlines(keepends=True)
    before, own = [b"\n"] * (node.lineno - 1), source[node.lineno - 1 : node.end_lineno]
    own[-1] = own[-1][: node.end_col_offset]
    if function.__code__.co_name == "<lambda>":
        own[0] = b"(" + own[0][node.col_offset :]
        own[-1] += b")"
    elif node.col_offset:
        before[0] = b"if ...:\n"
    own[-1] += b"\n"
    return [line.decode(errors="replace") for line in before + own]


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
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield step.argval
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
