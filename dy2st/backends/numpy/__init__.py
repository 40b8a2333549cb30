"""The reference back end: a graph becomes one plain Python function that calls NumPy."""

from __future__ import annotations

from typing import Any

from dy2st.backends import Executable
from dy2st.backends.numpy.source import compiled
from dy2st.graph import Graph
from dy2st.program.error_state import Silence


def build(graph: Graph) -> Executable:
    written = compiled(graph)

    def run(*inputs: Any) -> tuple[Any, ...]:
        with Silence() as silence:
            return written(silence.call, *inputs)

    return run
