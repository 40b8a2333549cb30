"""Nested tuples, lists and dicts. The tracer can run this module too."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

TRACED = True

Place: TypeAlias = tuple[Any, ...]
"""The keys that lead from a tree's root to a leaf."""

CONTAINERS = (tuple, list, dict)


def map_places(
    function: Callable[[Any, Place], Any], tree: Any, at: Place = (), branches: Any = CONTAINERS
) -> Any:
    """A tree of `function(leaf, place)`. Only instances of `branches` are taken apart."""
    if not isinstance(tree, branches):
        return function(tree, at)
    if isinstance(tree, dict):
        return {key: map_places(function, item, (*at, key), branches) for key, item in tree.items()}
    items = [map_places(function, item, (*at, k), branches) for k, item in enumerate(tree)]
    if isinstance(tree, list):
        return items
    return tuple.__new__(type(tree), items) if hasattr(tree, "_fields") else tuple(items)


def mapped(function: Callable[[Any], Any], tree: Any, branches: Any = CONTAINERS) -> Any:
    return map_places(lambda leaf, _: function(leaf), tree, (), branches)


def leaves_of(tree: Any, branches: Any = CONTAINERS) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, tree, branches)
    return found


def with_leaves(tree: Any, new: list[Any]) -> Any:
    """A tree of the same structure, which takes its leaves off the front of a list."""
    return mapped(lambda _: new.pop(0), tree)
