"""The hook for tools that record which of the user's branches run.

A graph also has an `if` for each split of a Choice and each pending jump, and none for a branch
that only raises. So the probes are placed in the source, and become calls to Python.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from dy2st.graph import Graph
from dy2st.graph.ops.control import host
from dy2st.trace.state import current, user_location
from dy2st.trace.values.kinds import implements

Branch: TypeAlias = tuple[str, int, int, bool]
"""The file, line and column of a test, and its outcome."""

_listener: ContextVar[Callable[[Branch], None] | None] = ContextVar("listener", default=None)


@contextmanager
def probing(on_branch: Callable[[Branch], None]) -> Iterator[None]:
    """The graphs that are traced meanwhile report each branch that they take."""
    token = _listener.set(on_branch)
    try:
        yield
    finally:
        _listener.reset(token)


def is_probing() -> bool:
    return _listener.get() is not None


def branches_of(graph: Graph) -> set[Branch]:
    """Those that depend on the data."""
    called = (node.attrs["function"] for node in graph.walk() if node.op is host)
    return {probe.branch for probe in called if isinstance(probe, _Probe)}


@dataclass(eq=False)
class _Probe:
    branch: Branch
    on_branch: Callable[[Branch], None] = field(repr=False)

    def __call__(self) -> tuple[()]:
        self.on_branch(self.branch)
        return ()


@implements(takes_choices=True)
def probe(line: int, column: int, outcome: bool, value: Any) -> Any:
    """What the placed calls do while tracing."""
    if (on_branch := _listener.get()) and (location := user_location()):
        report = _Probe((location.file, line, column, outcome), on_branch)
        if current().builder.block is current().body:
            report()  # no data decides this
        else:
            host(function=report, types=())
    return value
