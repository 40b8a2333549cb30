"""Finds the objects that both plain Python and a running graph hold, the graph as a copy.

Python counts references, so a count tells whether a call kept an argument or returned an array
that it has elsewhere too.
"""

from __future__ import annotations

import gc
import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

NOT_SHARED = -1


class Need(NamedTuple):
    """What the rest of a graph takes for granted of an object that crossed to plain Python."""

    is_written: bool
    outlives_a_call: bool


class Ledger:
    """The shared objects of one run, by number."""

    def __init__(self) -> None:
        self.objects: dict[int, Any] = {}
        self.watched: dict[int, Any] = {}
        """For those that must not change, the part that matters."""
        self.numbers: dict[int, int] = {}
        self.counter, self.limit = itertools.count(), 16

    def enter(self, thing: Any) -> int:
        if id(thing) not in self.numbers:
            if len(self.objects) > self.limit:
                self._forget_dropped()
            self.objects[number := next(self.counter)] = thing
            self.numbers[id(thing)] = number
        return self.numbers[id(thing)]

    def _forget_dropped(self) -> None:
        for number in list(self.objects):
            if not any(held_elsewhere([self.objects[number]], besides=1)):
                del self.numbers[id(self.objects.pop(number))]
                self.watched.pop(number, None)
        self.limit = 2 * len(self.objects) + 16


def shared_or(copy: Any, ledger: Ledger, number: int) -> Any:
    return ledger.objects.get(number, copy)


def held_elsewhere(things: list[Any], besides: int = 0) -> list[bool]:
    """Whether anything but this list refers to each of them, or to its memory."""
    things.append(object())
    *counts, alone = map(sys.getrefcount, things)
    things.pop()
    bases = [thing.base if isinstance(thing, np.ndarray) else None for thing in things]
    return [
        count > alone + besides or (base is not None and not is_own)
        for count, base, is_own in zip(counts, bases, _are_sole_owners(bases, alone))
    ]


def _are_sole_owners(bases: list[Any], alone: int) -> list[bool]:
    counts = list(map(sys.getrefcount, bases))
    return [
        n == alone + 1 and type(b) is np.ndarray and b.base is None for n, b in zip(counts, bases)
    ]


def _is_part(part: Any, thing: Any) -> bool:
    are_arrays = isinstance(part, np.ndarray) and isinstance(thing, np.ndarray)
    return part is thing or (are_arrays and np.may_share_memory(part, thing))


class Given:
    """The objects that a graph made for a call, to see afterwards which of them it kept."""

    def __init__(self, made: Sequence[Any], args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        self.made, self.ids = made, set(map(id, made))
        self.parts = list(self._within((*made, *args, *kwargs.values())))
        self.counts = list(map(sys.getrefcount, self.parts))

    def kept(self) -> list[bool]:
        counts = list(map(sys.getrefcount, self.parts))
        held = (part for part, old, new in zip(self.parts, self.counts, counts) if new > old)
        reached = list(self._within(held))
        return [any(_is_part(part, thing) for part in reached) for thing in self.made]

    def _within(self, things: Iterable[Any], above: tuple[int, ...] = ()) -> Iterator[Any]:
        for thing in things:
            if isinstance(thing, np.ndarray):
                yield from (thing,) if thing.base is None else (thing, thing.base)
            elif (id(thing) in self.ids or isinstance(thing, tuple)) and id(thing) not in above:
                yield thing
                inside = vars(thing).values() if hasattr(thing, "__dict__") else ()
                yield from self._within((*gc.get_referents(thing), *inside), (*above, id(thing)))
