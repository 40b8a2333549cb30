"""Which library functions have no effect, and which of those always give the same answer."""

from __future__ import annotations

import builtins
import enum
import functools
import io
import operator
import random
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dy2st.program.reads import stored_attribute
from dy2st.trace.libraries import is_library, is_users

_WRITING = r"_|i(?!ndex|nv|s_)|setitem|delitem|call|methodcaller"
_WRITING_METHOD = r"pop|setdefault|_*i(add|sub|mul|truediv|floordiv|mod|pow|or|and|xor)_*$"
_MODULES = {"math", "cmath", "operator", "_operator", "string", "textwrap", "unicodedata"}
_IMMUTABLE = (str, bytes, int, float, complex, tuple, range, slice, frozenset, np.generic, np.dtype)
_BUILTINS = "abs chr divmod issubclass ord pow round"
_FUNCTIONS = {
    *(getattr(builtins, name) for name in _BUILTINS.split()),
    *(np.finfo, np.iinfo, np.promote_types, np.issubdtype, np.broadcast_shapes, np.can_cast),
    *(np.lib.array_utils.normalize_axis_index, np.lib.array_utils.normalize_axis_tuple),
}
_QUIET_MODULES = """
    ast base64 binascii calendar codecs collections copy dataclasses datetime decimal difflib
    enum fnmatch fractions functools genericpath hashlib itertools json keyword ntpath numpy
    pathlib platform posixpath re scipy statistics struct types typing urllib.parse uuid
    zlib zoneinfo
""".split()
"""Their job is not to change the process, so that a rehearsal finds what effects they have."""
_SETTERS = (
    "set",
    "register",
    "unregister",
    "seed",
    "reset",
    "clear",
    "purge",
    "local",
    "default_rng",
)
_GETTERS = ("get", "is", "signature", "cpu_count", "listdir")
_FILE_READERS = ("load", "read_", "genfromtxt", "fromfile", "listdir")
_FILE_TESTS = ("exists", "is_file", "is_dir", "isfile", "isdir", "stat", "getsize", "getenv")
_READS = {
    *(getattr, len, bool, int, float, complex, abs, round, divmod, list, tuple, dict),
    *(np.array, np.asarray, stored_attribute),
    *(f for name, f in vars(operator).items() if callable(f) and not re.match(_WRITING, name)),
}
GENERATORS: tuple[type, ...] = (
    np.random.Generator,
    np.random.BitGenerator,
    np.random.RandomState,
    random.Random,
)
FILES: tuple[type, ...] = (io.IOBase,)
CACHED = type(functools.cache(len))
_WRITERS = (operator.iconcat, operator.methodcaller)


def name_of(function: Any) -> str:
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None)
    module = (getattr(function, "__module__", None) or "").lstrip("_").replace("numpy", "np")
    name = (name or type(function).__name__).rpartition("<locals>.")[2].removeprefix("function ")
    module = "np" if isinstance(function, np.ufunc) and hasattr(np, name) else module
    module = (
        module.partition("._")[0]
        if is_library(getattr(function, "__module__", None)) or module == "np"
        else ""
    )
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


def _short_name(function: Any) -> str:
    return getattr(function, "__name__", "")


def is_setter(function: Any) -> bool:
    """Whether a free function's name says that it changes the process."""
    is_method = "." in getattr(function, "__qualname__", "")
    return _short_name(function).startswith(_SETTERS) and not is_method


def may_be_pure(function: Any) -> bool:
    """Whether a library's function or class is worth a rehearsal."""
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    module = getattr(owner if isinstance(owner, type) else function, "__module__", None) or ""
    module, name = module.lstrip("_"), _short_name(function)
    if is_setter(function) or ".random" in module:
        return False
    is_getter = name.startswith(_GETTERS) and name not in ("getpass", "getch", "getrandbits")
    is_quiet = module in _QUIET_MODULES or module.partition(".")[0] in _QUIET_MODULES
    return is_quiet or (is_getter and module != "inspect") or name.startswith(("is", "signature"))


def reads_the_world(function: Any) -> bool:
    return _short_name(function).startswith((*_FILE_READERS, *_FILE_TESTS))


def streams_read(function: Any, objects: list[Any]) -> set[tuple[type, ...]]:
    """The families whose state a call may report. The graph advances those by itself."""
    found = {kind for kind in (GENERATORS, FILES) if any(isinstance(it, kind) for it in objects)}
    return found | {FILES} if reads_the_world(function) else found


def is_changeable(thing: Any) -> bool:
    """Whether an effect could change what it answers. A `Decimal` follows a global context."""
    return not is_immutable(thing) or type(thing).__module__ == "decimal"


def is_immutable(thing: Any) -> bool:
    """As its having a hash of its own promises."""
    has_own_hash = type(thing).__hash__ not in (None, object.__hash__)
    return (has_own_hash and not isinstance(thing, tuple)) or isinstance(thing, type | None)


def is_lookup(function: Any) -> bool:
    names = ("getattr", "__getattr__", "stored_attribute", "getitem", "__getitem__")
    return _short_name(function) in names


def looks_like_a_write(function: Any, args: Any, kwargs: dict[str, Any], results: Any) -> bool:
    """For a call that changed nothing in its rehearsal, perhaps by the luck of the data."""
    if all(map(is_immutable, (*args, *kwargs.values()))):
        return False
    has_target = any(kwargs.get(name, False) is not False for name in ("out", "output", "inplace"))
    is_named_so = re.match(_WRITING_METHOD, _short_name(function)) is not None
    is_stream = any(isinstance(arg, Iterator | io.IOBase) for arg in args)  # it may be at its end
    return has_target or is_named_so or is_stream or any(result is None for result in results)


def is_conventional_read(function: Any, args: tuple[Any, ...]) -> bool:
    """Whether Python's conventions promise that a call changes nothing."""
    if any(isinstance(arg, Iterator | io.IOBase) for arg in args):
        return function in (getattr, stored_attribute)
    if args and hasattr(type(args[0]), "__missing__"):
        return function in (getattr, stored_attribute)
    name = _short_name(function)
    is_query = is_lookup(function) or name in ("__contains__", "__len__")
    is_query |= (
        name in ("get", "keys", "values", "items") and bool(args) and isinstance(args[0], Mapping)
    )
    is_reader = name.startswith(_FILE_READERS) and is_library(getattr(function, "__module__", ""))
    return is_query or is_reader or isinstance(function, CACHED) or function in _READS
