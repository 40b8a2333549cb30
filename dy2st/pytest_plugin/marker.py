"""The `dy2st` marker: makes one test for each mode, wherever pytest lets a marker stand."""

from __future__ import annotations

import unittest
from collections.abc import Iterator
from typing import Any

import pytest

MODES = ("eager", "numpy", "native", "compare")
_MODE = pytest.StashKey[str]()
_OPTIONS = ("rtol", "atol")


def _modes_in(marker: pytest.Mark | None) -> tuple[str, ...]:
    return () if marker is None else tuple(m for m in MODES if m in marker.args) or MODES


def _modes_of(item: pytest.Item) -> tuple[str, ...]:
    return _modes_in(item.get_closest_marker("dy2st"))


def check_markers(node: pytest.Item) -> None:
    for marker in node.iter_markers("dy2st"):
        if not (all(mode in MODES for mode in marker.args) and set(marker.kwargs) <= {*_OPTIONS}):
            takes = f"any of {', '.join(MODES)}, and rtol= and atol="
            pytest.fail(f"{node.nodeid}: the dy2st marker takes {takes}", pytrace=False)


def parametrize(metafunc: pytest.Metafunc) -> None:
    """Over each mode that any parameter asks for. `in_each_mode` drops the surplus."""
    check_markers(metafunc.definition)
    own = metafunc.definition.get_closest_marker("dy2st")
    markers = [own, *(mark for call in metafunc._calls for mark in call.marks)]
    wanted = {mode for it in markers if it and it.name == "dy2st" for mode in _modes_in(it)}
    if wanted:
        unmarked = pytest.param(None, id=getattr(pytest, "HIDDEN_PARAM", "unmarked"))
        metafunc.fixturenames[:] = dict.fromkeys([*metafunc.fixturenames, "dy2st_mode"])
        modes = [mode for mode in MODES if mode in wanted]
        metafunc.parametrize("dy2st_mode", [*modes, unmarked], indirect=True)


def _parameters(item: pytest.Item) -> dict[str, Any]:
    return getattr(getattr(item, "callspec", None), "params", {})


def in_each_mode(node: pytest.Item | pytest.Collector) -> Iterator[pytest.Item | pytest.Collector]:
    """What stands for a node that has been collected."""
    if not isinstance(node, pytest.Function) or _MODE in node.stash:
        yield node
    elif "dy2st_mode" in _parameters(node):
        yield from [node] * (_parameters(node)["dy2st_mode"] in (_modes_of(node) or [None]))
    elif not (_modes_of(node) and issubclass(node.cls or object, unittest.TestCase)):
        yield node
    elif not node.name.endswith("]"):  # or else a base class got that name here
        for mode in _modes_of(node):  # `unittest` has no parameters, and finds a test by its name
            setattr(node.cls, name := f"{node.name}[{mode}]", getattr(node.cls, node.name))
            copy = type(node).from_parent(node.parent, name=name)
            copy.stash[_MODE] = mode
            yield copy


def mode_of(item: pytest.Item) -> str | None:
    """A marker that was added after collection has made no copies, so its last mode counts."""
    *_, fallback = item.config.getoption("dy2st"), *_modes_of(item)
    return item.stash.get(_MODE, None) or _parameters(item).get("dy2st_mode") or fallback


def tolerances(config: pytest.Config, item: pytest.Item | None = None) -> dict[str, Any]:
    marker = item and item.get_closest_marker("dy2st")
    given = marker.kwargs if marker else {}
    return {name: given.get(name, config.getoption(f"dy2st_{name}")) for name in _OPTIONS}
