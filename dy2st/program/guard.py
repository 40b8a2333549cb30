"""The guard of a graph: how to reach each outside object that it read, and what must hold of it."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from operator import methodcaller
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, TypeAlias

import numpy as np

from dy2st.program.recipe_steps import Missing
from dy2st.support.scope import name_in

Fetch: TypeAlias = Callable[[tuple[Any, ...], dict[str, Any]], tuple[Any, ...] | None]
"""From a call's arguments to the graph's inputs, or to None if the graph does not serve it."""

MAX_HOLDING_DEPTH = 12
_CODE = (type, ModuleType, FunctionType, BuiltinFunctionType)

_ACCESSES = {
    "args": "args",
    "kwargs": "kwargs",
    "root": "{key}",
    "item": "{parent}[{key}]",
    "attribute": "getattr({parent}, {key}, Missing)",
    "slot": "slot({parent}, {key})",
    "lookup": "{parent}.get({key}, Missing)",
    "call": "{key}({sources})",
    "derived": "{key}({sources})",
    "listed": "list({parent})",
}
_CHECKS = {
    "is": "{it} is {wanted}",
    "type": "type({it}) is {wanted}",
    "equal": "{it} == {wanted}",
    "repr": "repr({it}) == {wanted}",
    "length": "len({it}) == {wanted}",
    "keys": "same_keys({it}, {wanted})",
    "int64": "-2**63 <= {it} < 2**63",
    "dtype": "{it}.dtype == {wanted}",
    "rank": "{it}.ndim == {wanted}",
    "shape": "{it}.shape == {wanted}",
    "order": "order_of({it}) == {wanted}",
    "writeable": "{it}.flags.writeable is {wanted}",
    "at least": "{it} >= {wanted}",
    # These compare with the object at another path.
    "same": "{it} is {wanted}",
    "equals": "{it} == {wanted}",
    "distinct": "{it} is not {wanted}",
    "disjoint": "not overlaps({it}, {wanted})",
    "lacks": "not holds({it}, {wanted})",
    "lacks all": "not holds_any({it}, {wanted})",
}


def order_of(array: np.ndarray) -> str | None:
    return "C" if array.flags.c_contiguous else "F" if array.flags.f_contiguous else None


def overlaps(left: np.ndarray, right: np.ndarray) -> bool:
    return np.may_share_memory(left, right) and np.shares_memory(left, right)


def _reached_from(owner: Any) -> Iterator[Any]:
    level, seen = [owner], {id(owner): owner}
    for _ in range(MAX_HOLDING_DEPTH):
        yield from level
        parts = gc.get_referents(*(part for part in level if not isinstance(part, _CODE)))
        for array in (part for part in level if isinstance(part, np.ndarray | np.void)):
            if array.dtype.hasobject:  # the collector sees into no array
                parts.append(array.tolist())
            elif isinstance(array, np.void):
                parts.append(array.base)
        if not (new := {id(part): part for part in parts if id(part) not in seen}):
            return
        level, seen = list(new.values()), seen | new


def _owner_of(thing: Any) -> Any:
    """The object whose memory an array uses. Anything else stands for itself."""
    if isinstance(thing, np.ndarray) and thing.base is not None:
        return _owner_of(thing.base)
    return _owner_of(thing.obj) if isinstance(thing, memoryview) else thing


def holds(owner: Any, thing: Any) -> bool:
    """Whether a write to a thing could show through a library's object."""
    is_array, memory = isinstance(thing, np.ndarray), _owner_of(thing)
    return any(
        part is thing
        or (overlaps(part, thing) if is_array and isinstance(part, np.ndarray) else part is memory)
        for part in _reached_from(owner)
    )


def holds_any(owner: Any, things: Iterable[Any]) -> bool:
    """In linear time, and so any two views of one array count as overlapping."""
    memories = set(map(id, map(_owner_of, things)))
    return not memories.isdisjoint(map(id, map(_owner_of, _reached_from(owner))))


def same_keys(mapping: Any, keys: tuple[Any, ...]) -> bool:
    return tuple(mapping) == keys and all(map(_is_spelled_alike, mapping, keys))


def _is_spelled_alike(left: Any, right: Any) -> bool:
    """For equal keys: 1 is not 1.0, nor is 0.0 -0.0, even in a tuple."""
    if left is right or type(left) is not type(right):
        return left is right
    return not isinstance(left, float | complex | tuple | frozenset) or repr(left) == repr(right)


def slot(instance: Any, descriptor: Any) -> Any:
    try:
        return descriptor.__get__(instance)
    except (AttributeError, ValueError):  # an empty slot or cell
        return Missing


_HELPERS = {f.__name__: f for f in (Missing, holds, holds_any, order_of, overlaps, same_keys, slot)}


@dataclass(eq=False)
class Path:
    access: str
    parent: Path | None
    key: Any
    label: str
    """How the user would write it."""
    checks: list[tuple[str, Any]] = field(default_factory=list)
    sources: tuple[Path, ...] = ()
    """For a "call" of a library or what is "derived" by us: the ways to what it is given."""

    @property
    def is_argument(self) -> bool:
        return self.parent is not None and self.parent.access in ("args", "kwargs")

    def starts_at_arguments(self) -> bool:
        earlier = self.sources or filter(None, [self.parent])
        return self.access in ("args", "kwargs") or any(map(Path.starts_at_arguments, earlier))

    def require(self, check: str, wanted: Any = None) -> None:
        if not any(check == c and wanted is w for c, w in self.checks):
            self.checks.append((check, wanted))


def access_function(path: Path) -> Callable[[Any], Any]:
    """From the object at a path's parent to the one at the path."""
    if path.access == "lookup":  # as in each class that a method is sought in
        return methodcaller("get", path.key, Missing)
    text = _ACCESSES[path.access].format(parent="parent", key="key")
    return eval(f"lambda parent: {text}", {**_HELPERS, "key": path.key})


def check_function(check: str, wanted: Any = None) -> Callable[..., Any]:
    text = _CHECKS[check].format(it="it", wanted="wanted")
    return eval(f"lambda it, wanted=fixed: {text}", {**_HELPERS, "fixed": wanted})


@dataclass
class Guard:
    paths: list[Path] = field(default_factory=list)
    """Each comes after its parent."""
    inputs: list[Path] = field(default_factory=list)

    def path(self, access: str, parent: Path | None, key: Any, label: str) -> Path:
        self.paths.append(Path(access, parent, key, label))
        return self.paths[-1]

    def derived(self, function: Callable[..., Any], sources: Iterable[Path], label: str) -> Path:
        path = self.path("derived", None, function, label)
        path.sources = tuple(sources)
        return path

    def compile(self, blame: bool = False) -> Any:
        """A flat `Fetch` function. With `blame`, it returns the label that fails instead."""
        namespace: dict[str, Any] = dict(_HELPERS)
        lines = "".join(f"\n {line}" for line in self._lines(namespace, blame))
        exec(compile(f"def fetch(args, kwargs):{lines}", "<dy2st guard>", "exec"), namespace)
        return namespace["fetch"]

    def _lines(self, namespace: dict[str, Any], blame: bool) -> Iterator[str]:
        names: dict[Path | None, str] = {path: f"p{k}" for k, path in enumerate(self.paths)}

        def refer(thing: Any) -> str:
            return names[thing] if isinstance(thing, Path) else name_in(namespace, thing)

        relations: list[str] = []
        for path in self.paths:
            sources = ", ".join(map(refer, path.sources))
            access = _ACCESSES[path.access].format(
                parent=names.get(path.parent), key=refer(path.key), sources=sources
            )
            yield f"{names[path]} = {access}"
            for check, wanted in path.checks:
                test = _CHECKS[check].format(it=names[path], wanted=refer(wanted))
                line = f"if not {test}: return {refer(path.label) if blame else None}"
                if isinstance(wanted, Path):
                    relations.append(line)
                else:
                    yield line
        yield from relations
        yield "return" if blame else f"return ({''.join(f'{names[p]}, ' for p in self.inputs)})"
