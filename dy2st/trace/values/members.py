"""The content of a set of constants, in the order that Python's own set would have.

That order depends on every step that made the set. So the steps are kept, and are run again on a
real one.
"""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

from dy2st.trace.values.kinds import Items, run_at_trace_time

Step = tuple[Callable[..., Any], tuple[Any, ...]]
MAX_GUESSED_KEYS = 2000


@dataclass(frozen=True, eq=False)
class Members(Items):
    """Like a dict's keys, they never merge one by one."""

    steps: tuple[Step, ...] = ((set, ()),)
    """The call that made the set, and then the methods that changed it."""
    is_guessed: bool = False
    """Whether nobody saw the true steps. The table may have holes, which a change would show."""
    version: int | None = None
    """For a set from outside, if there is a journal."""

    @staticmethod
    def made_by(function: Callable[..., Any], *args: Any) -> Members:
        return Members(tuple(run_at_trace_time(function, *args)), ((function, args),))

    @staticmethod
    def of(original: set[Any], version: int | None = None) -> Members:
        """As an operand, a set shows only its own order and that of its copy."""
        wanted = tuple(original), tuple(original.copy())
        for source in _likely_sources(original):
            if (tuple(guess := set(source)), tuple(guess.copy())) == wanted:
                return Members(wanted[0], ((set, (source,)),), True, version)
        return Members(wanted[0], (), True, version)

    @property
    def added(self) -> tuple[Any, ...] | None:
        """The members in the order of their coming, if nothing else has shaped the set."""
        keys: list[Any] = []
        for method, args in self.steps:
            if method is set.add:
                keys += args
            elif method in (set, set.update) and all(type(it) in (tuple, list) for it in args):
                keys += (key for it in args for key in it)
            else:
                return None
        return None if self.is_guessed else tuple(dict.fromkeys(keys))

    @property
    def past(self) -> tuple[Any, ...]:
        """Equal for two sets whose tables are alike."""
        steps = tuple(tuple(map(_spelled, (method, *args))) for method, args in self.steps)
        return self.items, steps, self.is_guessed, self.version

    @property
    def is_reproducible(self) -> bool:
        return bool(self.steps)

    def real(self) -> set[Any]:
        (function, args), *changes = self.steps
        made = function(*args)
        for method, args in changes:
            method(made, *args)
        return made

    def after(self, method: Callable[..., Any], *args: Any) -> Members:
        before = _layout(real := self.real())
        run_at_trace_time(method, real, *args)
        if _layout(real) == before:
            return self
        return Members(tuple(real), (*self.steps, (method, args)))


def _layout(members: set[Any]) -> tuple[Any, ...]:
    return tuple(members), sys.getsizeof(members)


def _spelled(part: Any) -> Any:
    is_collection = isinstance(part, Collection) and not isinstance(part, str | bytes | range)
    return (type(part), *part) if is_collection else part


def _likely_sources(original: set[Any]) -> Iterator[Collection[Any]]:
    """Most sets were either copied, or filled one by one in some order."""
    yield frozenset(original)
    yield (items := tuple(original))
    chance = random.Random(0)
    for _ in range(MAX_GUESSED_KEYS // (len(items) + 1)):
        yield tuple(chance.sample(items, len(items)))
