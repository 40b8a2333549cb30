"""Puts objects back as they were, so that a call can be made again on the very same arguments.

That is closer to the test's own call than a deep copy is, which loses the overlap between views, an
array's layout and read-only flag, and any identity with a global.
"""

from __future__ import annotations

import contextlib
import copy
import random
from collections import deque
from collections.abc import Iterable
from types import CellType, ModuleType
from typing import Any

import numpy as np

from dy2st.testing.observing import state_of
from dy2st.trace.libraries import is_user_class, slots_of

_CONTAINERS = (list, set, deque)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
GLOBAL_GENERATORS = [vars(np.random.mtrand)["_rand"], vars(random)["_inst"]]
"""What `np.random.random` and `random.random` draw from."""


class Snapshot:
    def __init__(self, roots: Iterable[Any]) -> None:
        self.saved: dict[int, tuple[Any, Any]] = {}
        self.opaque: dict[int, Any] = {}
        """What cannot be saved, such as a file. It is shared, and never copied."""
        pending = list(roots)
        while pending:
            thing = pending.pop()
            if id(thing) in self.saved:
                continue
            content = content_of(thing)
            if content is None:
                self.opaque[id(thing)] = thing
                continue
            self.saved[id(thing)] = thing, content
            if isinstance(content, list | dict) and not is_namespace(thing):
                pending += content.values() if isinstance(content, dict) else content

    def things(self) -> list[Any]:
        return [*(thing for thing, _ in self.saved.values()), *self.opaque.values()]

    def restore(self) -> None:
        for thing, content in self.saved.values():
            _put_back(thing, content)

    def changes(self, thing: Any) -> Any:
        """An object's present state. For a module or class, only the names that were bound anew."""
        if not is_namespace(thing):
            return content_of(thing) if isinstance(thing, CellType) else thing
        _, before = self.saved[id(thing)]
        now = sorted(content_of(thing).items())
        return {k: v for k, v in now if k != "__warningregistry__" and before.get(k, self) is not v}


def frozen(thing: Any) -> Any:
    """A copy that `restore` and later calls do not reach."""
    return copy.deepcopy(thing, Snapshot([thing]).opaque)


def is_namespace(thing: Any) -> bool:
    is_globals = isinstance(thing, dict) and "__builtins__" in thing
    return is_globals or isinstance(thing, ModuleType | type)


def content_of(thing: Any) -> Any:
    """A shallow copy of an object's state, or None if that cannot be had."""
    if isinstance(thing, np.ndarray):
        return thing.copy()
    if isinstance(thing, (tuple, *_CONTAINERS)):
        return list(thing)
    if isinstance(thing, dict):
        return dict(thing)
    if type(thing) in _GENERATORS:
        return (state_of(thing),)
    if isinstance(thing, CellType):
        return _attributes(thing, ["cell_contents"])
    if is_namespace(thing):
        return dict(vars(thing))
    if is_user_class(type(thing)):
        return getattr(thing, "__dict__", {}) | _attributes(thing, slots_of(type(thing)))
    return None


def _attributes(thing: Any, names: Iterable[str]) -> dict[str, Any]:
    found = {}
    for name in names:
        with contextlib.suppress(AttributeError, ValueError):  # an empty slot or cell
            found[name] = getattr(thing, name)
    return found


def _put_back(thing: Any, content: Any) -> None:
    if isinstance(thing, np.ndarray):
        if thing.flags.writeable:
            thing[...] = content
    elif isinstance(thing, _CONTAINERS):
        thing.clear()
        (thing.update if isinstance(thing, set) else thing.extend)(content)
    elif isinstance(thing, np.random.Generator):
        (thing.bit_generator.state,) = content
    elif type(thing) in _GENERATORS:
        thing.__setstate__(*content)
    elif not isinstance(thing, tuple):
        _rebind(thing, content)


def _rebind(thing: Any, content: dict[Any, Any]) -> None:
    if isinstance(thing, dict):
        store, delete = type(thing).__setitem__, type(thing).__delitem__
    else:  # past a class's own `__setattr__`
        base: Any = type if isinstance(thing, type) else object
        store, delete = base.__setattr__, base.__delattr__
    now = content_of(thing)
    for key in now.keys() - content.keys():
        delete(thing, key)
    for key, value in content.items():
        if key not in now or now[key] is not value:
            store(thing, key, value)
