"""The static graph: typed SSA in nested blocks. It knows nothing of Python source or tracing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from dy2st.graph.ir import Block, Node
from dy2st.graph.picture import to_svg
from dy2st.graph.text import Printer


@dataclass(eq=False)
class Graph:
    name: str
    body: Block
    donated: frozenset[int] = frozenset()
    """The positions of the inputs whose memory the graph may overwrite."""

    def walk(self) -> Iterator[Node]:
        return self.body.walk()

    def __str__(self) -> str:
        return Printer().graph(self.name, self.body)

    __repr__ = __str__

    def _repr_svg_(self) -> str | None:
        return to_svg(self.name, self.body)
