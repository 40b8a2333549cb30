"""Lets an object of ours say how it enters a trace, without importing the tracer."""

from __future__ import annotations

from typing import Any


class Liftable:
    __slots__ = ()

    def lifted_into(self, outside: Any, path: Any) -> Any:
        """The trace-time value for this object, which a guard's path leads to."""
        raise NotImplementedError
