"""What a loop nest becomes once everything is decided. Printing these as C decides nothing."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TypeAlias

from dy2st.backends.native.loops.expressions import Counter, Index, Local, Scalar


class Trips(Enum):
    IN_ORDER = auto()
    UNROLLED = auto()
    IN_VECTORS = auto()
    """No trip depends on another."""
    ROLLED_UP = auto()
    """The same, where a compiler that unrolled it first would then fail to vectorise it."""


@dataclass
class Loop:
    counter: Counter
    start: Index
    stop: Index
    body: list[Statement]
    trips: Trips = Trips.IN_ORDER
    step: Index | int = 1


@dataclass
class Let:
    """Computes a scalar here, once for all that follow. A counter is given its value."""

    scalar: Scalar
    value: Scalar | None = None


@dataclass
class Declare:
    local: Local


@dataclass
class Store:
    pointer: Scalar
    position: Index
    value: Scalar


@dataclass
class Do:
    action: Scalar


@dataclass
class If:
    test: Scalar
    then: list[Statement]
    otherwise: list[Statement] = field(default_factory=list)


@dataclass
class Search:
    """Sets `found` to whether any of the tests holds at the end of any trip of the loop."""

    found: Scalar
    loop: Loop
    tests: list[Scalar]


Statement: TypeAlias = Loop | Let | Declare | Store | Do | If | Search
