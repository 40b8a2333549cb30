"""The content of a set of constants, in the order that Python's own set would have.

That order depends on every step that made the set. So the steps are kept, and are run again on a
real one.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dy2st.trace.values.kinds import Items, run_at_trace_time

Step = tuple[Callable[..., Any], tuple[Any, ...]]


@dataclass(frozen=True, eq=False)
class Members(Items):
    """Like a dict's keys, they never merge one by one."""

    steps: tuple[Step, ...] = ()
    is_faithful: bool = True
    """Whether the steps give a table like the true one, whose past may be unknown."""
    is_ordered: bool = True

    @staticmethod
    def of(original: set[Any]) -> Members:
        """For a set whose steps nobody saw. Most were either copied or filled one by one."""
        items = tuple(original)
        for source in (items, frozenset(original)):
            guess = set(source)
            if is_faithful := (tuple(guess), sys.getsizeof(guess)) == (
                items,
                sys.getsizeof(original),
            ):
                break
        return Members(items, ((set.update, (source,)),), is_faithful)

    @property
    def added(self) -> tuple[Any, ...] | None:
        """The members in the order of their coming, if nothing else has shaped the set."""
        keys: list[Any] = []
        for method, args in self.steps:
            if not (method is set.add or (method is set.update and type(args[0]) is tuple)):
                return None
            keys += args if method is set.add else args[0]
        return tuple(dict.fromkeys(keys)) if self.is_faithful else None

    def real(self) -> set[Any]:
        made: set[Any] = set()
        for method, args in self.steps:
            method(made, *args)
        return made

    def after(self, method: Callable[..., Any], *args: Any) -> Members:
        run_at_trace_time(method, real := self.real(), *args)
        if real == set(self.items):
            return self
        # The order of strings changes from one process to the next, so any will do.
        is_ordered = self.is_faithful or all(isinstance(item, str | bytes) for item in real)
        return Members(tuple(real), (*self.steps, (method, args)), self.is_faithful, is_ordered)
