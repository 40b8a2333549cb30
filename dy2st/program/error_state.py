"""NumPy's floating-point errors at run time: whether the caller would notice one, and its report.

A graph computes in silence. One that is traced for a caller who would notice hands each operation
that may have gone wrong to NumPy again, which then raises, warns or calls as it always does.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy._core import umath

from dy2st.errors import Location, call_at

KINDS = ("divide", "over", "under", "invalid")
LOUD_ACTIONS = ("error", "always", "all")

STATE = vars(umath)["_extobj_contextvar"]
"""Its value is a new object after each `np.errstate` or `np.seterr`."""
with np.errstate(all="ignore"):
    _SILENT = STATE.get()

FILTERS: Any = vars(warnings)
"""The dict that holds the warnings filters, or a function that gives those of this context."""
if getattr(sys.flags, "context_aware_warnings", False):
    FILTERS = FILTERS["_get_filters"]


class Policy(NamedTuple):
    """The most that could come of an error. The state at run time decides what does."""

    modes: tuple[str, ...] = ("warn", "warn", "ignore", "warn")
    """One for each of the `KINDS`."""
    actions: frozenset[str] = frozenset()
    """The `LOUD_ACTIONS` that the filters may take on a RuntimeWarning."""


LENIENT = Policy()
_latest: tuple[Any, list[Any], Policy] = None, [], LENIENT
_bad_slope: ContextVar[tuple[Location | None, bool] | None] = ContextVar("slope", default=None)


def present() -> Policy:
    global _latest
    state, filters = STATE.get(), FILTERS() if callable(FILTERS) else FILTERS["filters"]
    latest = _latest
    if latest[0] is not state or latest[1] != filters:
        modes = tuple(map(np.geterr().__getitem__, KINDS))
        latest = _latest = state, list(filters), _policy(modes, _loud_actions(filters))
    return latest[2]


@cache
def _policy(modes: tuple[str, ...], actions: frozenset[str]) -> Policy:
    """Callers who notice nothing share one graph."""
    pairs = zip(modes, LENIENT.modes)
    is_lenient = not actions and all(mode in ("ignore", usual) for mode, usual in pairs)
    return LENIENT if is_lenient else Policy(modes, actions)


def covers_numpy(category: type) -> bool:
    return issubclass(np.exceptions.ComplexWarning, category)  # it is a RuntimeWarning


def _loud_actions(filters: list[Any]) -> frozenset[str]:
    actions = set()
    for action, message, category, module, line in filters:
        if covers_numpy(category):
            actions.add(action)
            if issubclass(RuntimeWarning, category) and not (message or module or line):
                break
    return frozenset(actions.intersection(LOUD_ACTIONS))


class Silence:
    """Keeps NumPy quiet while it runs a graph, but not while the graph calls plain Python."""

    def __enter__(self) -> Silence:
        self.state = STATE.get()
        STATE.set(_SILENT)
        return self

    def __exit__(self, *error: object) -> None:
        STATE.set(self.state)

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        self.__exit__()
        try:
            return function(*args)
        finally:
            self.__enter__()


def under(modes: dict[str, Any], function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with np.errstate(**modes):
        return function(*args, **kwargs)


def complains(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> bool:
    """Whether a call on constants has anything to report."""
    with warnings.catch_warnings(action="error"), np.errstate(all="raise"):
        try:
            function(*args, **kwargs)
        except (FloatingPointError, Warning):
            return True
    return False


def repeat_at(
    location: Location | None, scope: dict[str, Any], modes: dict[str, Any], *call: Any
) -> tuple[()]:
    """Let NumPy do again what the graph has done, for the sake of its errors alone."""
    under(modes, call_at, location, scope, *call)
    return ()


def note_slope(location: Location | None, is_nan: bool) -> tuple[()]:
    _bad_slope.set(_bad_slope.get() or (location, is_nan))
    return ()


def report_slope(_: Any, scope: dict[str, Any], modes: dict[str, Any], matters: bool) -> tuple[()]:
    """An infinite slope counts as a division by zero, and any other as an invalid operation."""
    noted = _bad_slope.get()
    _bad_slope.set(None)
    if noted and matters:
        location, is_nan = noted
        try:
            repeat_at(location, scope, modes, np.divide, (float(not is_nan), 0.0), {})
        except (FloatingPointError, RuntimeWarning) as error:
            error.add_note("This is in a derivative: the slope at that line is not finite.")
            raise
    return ()
