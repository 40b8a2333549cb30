"""What one attempt at a trace can learn, so that the next does something differently."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from types import CodeType
from typing import TypeAlias

from dy2st.errors import Location
from dy2st.program import Note

Site: TypeAlias = tuple[Hashable, ...]
"""A place in the program, by its call path, which is the same on every trace."""


@dataclass(frozen=True)
class Discovery:
    def note(self) -> Note | None:
        """What `explain` says of it."""
        return None


@dataclass(frozen=True)
class Specialise(Discovery):
    """An outside number or size is needed as a constant."""

    label: str
    needed_at: Location | None = field(default=None, compare=False)
    purpose: str = field(default="here", compare=False)

    def note(self) -> Note:
        text = f"is needed as a constant {self.purpose}, so each value has its own graph"
        return Note(self.needed_at, "specialised", f"`{self.label}` {text}")


@dataclass(frozen=True)
class Presume(Discovery):
    """The first graph takes an outside int for a setting that will not change."""

    label: str


@dataclass(frozen=True)
class Unroll(Discovery):
    """The body needs a concrete index, as for a list of unlike items."""

    loop: Site


@dataclass(frozen=True)
class KeepAsLoop(Discovery):
    """A `while` loop is too long, or too much up to the data, to be worth trying trip by trip."""

    loop: Site


@dataclass(frozen=True)
class MergeByHandle(Discovery):
    """A merge must keep which object it got, since a write could tell a copy from the original."""

    merge: Site
    label: Hashable


@dataclass(frozen=True)
class PushItems(Discovery):
    """The course of this function's generators depends on the data, so they become streams."""

    code: CodeType


@dataclass(frozen=True)
class ReadList(Discovery):
    """An outside list is read whole, as well as appended to or peeked at."""

    label: str


@dataclass(frozen=True)
class ItemByItem(Discovery):
    """An outside collection cannot be gathered into arrays, or not for what is done with it."""

    label: str

    def note(self) -> Note:
        return Note(None, "specialised", f"`{self.label}` is read item by item, not as a table")


@dataclass(frozen=True)
class PoolInstances(Discovery):
    """The data picks among many instances that the program makes, and then one is written."""

    cls: type


@dataclass(frozen=True)
class PoolContainers(Discovery):
    """The containers that one line makes are in several places, and then one is written."""

    made_at: Location | None
    cls: type


@dataclass(frozen=True)
class ReadText(Discovery):
    """An outside string is read letter by letter."""

    label: str


@dataclass(frozen=True)
class SharesMemory(Discovery):
    """An outside array overlaps one that is written."""

    label: str


@dataclass(frozen=True)
class WrittenAfterCall(Discovery):
    """The graph writes an object that crossed in a call to plain Python."""

    crossing: Hashable


@dataclass(frozen=True)
class OutlivesCall(Discovery):
    """An object that crossed in one call to plain Python is read after another."""

    crossing: Hashable


@dataclass(frozen=True)
class FilterWarnings(Discovery):
    """The program's own filters may do this with a RuntimeWarning."""

    action: str


@dataclass(frozen=True)
class CallInOrder(Discovery):
    """The graph writes to what a library call takes or gives, so the guard cannot make it."""

    call: Site


class ReadInOrder(Discovery):
    """A loop reads a foreign object, and also runs plain Python that may change it."""


class ReplaySets(Discovery):
    """The order of a set shows, and more than additions have shaped it."""


class CopyFortranArrays(Discovery):
    """The function is refused while they come in as views of their transposes."""


class TraceTwins(Discovery):
    """A gradient reaches a function that is called back."""


class CatchCalls(Discovery):
    """A library call may raise while an argument has yet to be written."""


class CarryIdentities(Discovery):
    """Two objects that leave the graph may be one, so merges must carry which each is."""


class TellReadOnly(Discovery):
    """A merged array that may be read-only is written, so merges must keep such arrays apart."""


class SkipHandlers(Discovery):
    """The paths of Ctrl-C and MemoryError cannot be converted, so either is refused if it comes."""
