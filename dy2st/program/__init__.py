"""A traced function as data: its graph, its guard, its exits and its calls to plain Python."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from dy2st.errors import Location
from dy2st.graph import Graph
from dy2st.program.guard import Guard
from dy2st.program.interrupts import Supervisor
from dy2st.program.recipe import Exit

Target: TypeAlias = Literal["save", "export"] | None
"""What a graph is for, if it is to leave Python. It then takes each item of an argument alone."""


@dataclass(frozen=True)
class Note:
    """Something that the tracer decided and a user may want to know."""

    location: Location | None
    kind: str
    text: str


@dataclass
class Program:
    """A graph, with the way to its inputs and the way from its results."""

    graph: Graph
    guard: Guard
    exit: Exit
    notes: list[Note]
    traced: Graph
    """The graph before any pass, which still has what autodiff needs to know."""
    supervisor: Supervisor | None
    depends_on_use: bool
    """Whether calls and tools get different graphs."""
    calls: list[tuple[str, str]]
    """What became of each function that the user's code calls, and its name."""
