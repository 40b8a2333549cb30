"""Lets an object of ours say how it enters a trace, without importing the tracer."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any


class Liftable:
    __slots__ = ()

    def family(self) -> Hashable:
        """Equal for the callables that may well be served by each other's graphs, or else None."""
        return None

    def lifted_into(self, outside: Any, path: Any) -> Any:
        """The trace-time value for this object, which a guard's path leads to."""
        raise NotImplementedError
