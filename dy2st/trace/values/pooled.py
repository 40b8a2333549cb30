"""An object that the data picks is its row in a pool, so identity and writes are exact."""

from __future__ import annotations

from typing import Any, NoReturn

from dy2st.graph import dims
from dy2st.graph.ir import Value
from dy2st.graph.ops.control import FALSE
from dy2st.graph.ops.elementwise import equal
from dy2st.trace.values.kinds import Array, Opaque, Ref, number_value


class Pool:
    """Objects of one class and one structure."""

    def __init__(self, cls: type) -> None:
        self.cls = cls
        self.parts: dict[Any, Ref] = {}
        self.is_compared = False
        """Whether the program has tested the identity of one."""

    def objects(self) -> Opaque:
        """The list of them, at run time."""
        raise NotImplementedError

    def making(self) -> tuple[Any, ...]:
        """The call that fills that list before any leaves the graph, if it starts empty."""
        return ()

    def fillings(self) -> list[tuple[Any, ...]]:
        """The calls that complete the objects, if any leaves the graph."""
        return []

    def content_at(self, row: Value) -> Any:
        raise NotImplementedError

    def replace_at(self, row: Value, content: Any, before: Any) -> None:
        raise NotImplementedError

    def parts_at(self, row: Value, key: Any) -> tuple[Ref, Value] | None:
        """The list that holds one attribute or item of each object, and where this one's is."""
        raise NotImplementedError

    def give_up(self) -> NoReturn:
        """Trace again, with each object on its own."""
        raise NotImplementedError


class Pooled(Ref):
    """Like a handle on an array, it has no state of its own, and merges by where it points."""

    def __init__(self, pool: Pool, row: Any) -> None:
        self.pool, self.row, self.cls, self.born = pool, row, pool.cls, next(dims.clock)
        self.aliases, self.origin, self.identity, self.write_back = {}, None, None, None
        self.label, self.companions, self.last_read = None, [], None

    @property
    def content(self) -> Any:  # type: ignore[override]
        self.last_read = self.pool.content_at(number_value(self.row))
        return self.last_read

    def get(self) -> Any:
        return self.content

    def set(self, content: Any) -> None:
        self.pool.replace_at(number_value(self.row), content, self.last_read)

    def part(self, key: Any) -> tuple[Ref, Value] | None:
        return self.pool.parts_at(number_value(self.row), key)

    def is_(self, other: Pooled) -> Value:
        self.pool.is_compared = other.pool.is_compared = True
        rows = number_value(self.row), number_value(other.row)
        return equal(*rows) if self.pool is other.pool else FALSE


def is_object(value: Any) -> bool:
    """An array or a container with a box of its own."""
    return isinstance(value, Array | Ref) and not isinstance(value, Pooled)
