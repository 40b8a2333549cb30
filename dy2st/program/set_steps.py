"""Python's own sets, made again from the steps that a graph took on its hash tables.

The order of a set depends on its whole past. So where that order shows, the graph keeps a journal,
and the steps are repeated here on real sets. A *version* names one state of one set: it is the
position of the step that left it so, or a negative number for a state that no step made.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

from dy2st.errors import ConversionError


class Role(enum.Enum):
    """What a step does with its function, its set and its key."""

    KEYED = "changes the set by the key"
    UPDATE = "changes the set by the operands"
    MAKE = "makes a set of the operands"
    SET = "adds the set to the operands"
    KEY = "adds the key to a list"
    KEYS = "adds what the function makes of that list to the operands"


Action = tuple[Role, Any]


class Repeating(NamedTuple):
    """A function that gets some operand twice. Python takes a short cut for `s & s`."""

    function: Callable[..., Any]
    positions: tuple[int, ...]

    def __call__(self, *distinct: Any) -> Any:
        return self.function(*(distinct[position] for position in self.positions))


class Replayer:
    """It lasts for one call. The sets from outside are changed in place."""

    def __init__(self, actions: Sequence[Action], makers: Sequence[Callable[[], Any]]) -> None:
        self.actions, self.makers = actions, makers
        self.states: dict[int | None, Any] = {}
        self.operands: list[Any] = []
        self.keys: list[Any] = []
        self.count = self.key_count = 0

    def adopt(self, original: set[Any], version: int) -> None:
        self.states[version] = original

    def state(self, version: int) -> Any:
        if version in self.states:
            return self.states[version]
        return self.makers[~version]() if version < 0 else overtaken()

    def catch_up(self, first: int, actions: list[int], sources: list[int], keys: Any) -> tuple[()]:
        """`first` is the position of the first of these steps. Some may have been taken before."""
        if (taken := self.count - first) >= len(actions):
            return ()
        states, known, keyed = self.states, self.actions, Role.KEYED
        keys, self.key_count = iter(keys[self.key_count if taken else 0 :]), len(keys)
        latest, held = None, None  # a run of steps on one set keeps it out of `states`
        for version, action, source in zip(count(self.count), actions[taken:], sources[taken:]):
            role, function = known[action]
            if source != latest or role is not keyed:
                states[latest], latest = held, None
                if role is not keyed:
                    self._take(role, function, source, keys, version)
                    continue
                held = states.pop(source) if source in states else self.state(source)
            function(held, next(keys))
            latest = version
        states[latest], self.count = held, first + len(actions)
        return ()

    def _take(self, role: Role, function: Any, source: int, keys: Any, version: int) -> None:
        if role is Role.SET:
            self.operands.append(self.state(source))
        elif role is Role.KEY:
            self.keys.append(next(keys))
        elif role is Role.KEYS:
            self.operands.append(function(self.keys))
            self.keys = []
        elif role is Role.MAKE:
            self.states[version], self.operands = function(*self.operands), []
        else:
            function(changed := self.state(source), *self.operands)
            self.states.pop(source, None)
            self.states[version], self.operands = changed, []


def overtaken() -> Any:
    reason = "A set is needed in the order that it had before a later change."
    raise ConversionError(reason, "format `sorted(...)` of it.")
