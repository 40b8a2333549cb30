"""Lets a transform that is made anew for each call, as in `grad(f)(x)`, reuse an earlier graph.

A guard reaches all that it needs from its root, so with another root it judges another function.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from dy2st.program import Program
from dy2st.program.guard import Path

MAX_FAMILIES, MAX_RELATIVES = 64, 8
NOBODY = object()
"""The root of a graph that waits for a relative, so that it keeps no function alive."""


@lru_cache(maxsize=MAX_FAMILIES)
def relatives_in(family: Hashable) -> deque[Any]:
    return deque(maxlen=MAX_RELATIVES)


def rerooted(program: Program, old: Any, new: Any) -> Program:
    guard = program.guard
    copies: dict[Any, Any] = {path: replace(path) for path in guard.paths} | {None: None}
    for path in map(copies.__getitem__, guard.paths):
        path.key = new if path.access == "root" and path.key is old else path.key
        path.parent, path.sources = copies[path.parent], tuple(map(copies.get, path.sources))
        path.checks = [(c, copies[it] if isinstance(it, Path) else it) for c, it in path.checks]
    paths, inputs = ([copies[path] for path in part] for part in (guard.paths, guard.inputs))
    return replace(program, guard=replace(guard, paths=paths, inputs=inputs))
