"""A perfect nest of loops: what is written at each point of one iteration space."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from dy2st.backends.native.loops.expressions import (
    ONE,
    Apply,
    Counter,
    Given,
    Index,
    Load,
    Scalar,
    in_order,
    product,
    substitution,
)
from dy2st.backends.native.schedule.fusion import cost_of, is_slow
from dy2st.graph.ir import Value

MIN_HEAVY_COST, MIN_HEAVY_SIZE = 16, 16


@dataclass(eq=False)
class Write:
    pointer: Scalar
    position: Index
    value: Scalar
    kind: str | None = None
    """The op that combines the value with what the cell holds, if it does not replace it."""


@dataclass(eq=False, kw_only=True)
class Reduction(Write):
    """It combines the values along each counter that its position does not change with."""

    kind: str
    result: Value
    is_ordered: bool
    """Whether it must round as NumPy's order of operations does."""
    is_first: bool = False
    """Whether the cell holds nothing yet, since one running total takes in all its terms."""
    chunk: Scalar | None = None
    """If threads share one pairwise sum: the place at the pointer for this one's part of it."""


AnyWrite = TypeVar("AnyWrite", bound=Write)


@dataclass(frozen=True, eq=False)
class Nest:
    """No point reads what another writes, so the points may run in any order."""

    counters: tuple[Counter, ...]
    """From the outermost to the innermost."""
    writes: tuple[Write, ...]
    reductions: tuple[Reduction, ...] = ()
    may_collide: bool = False
    """Whether two points may add to one cell, which only a step of zero at run time causes."""

    @property
    def roots(self) -> list[Scalar]:
        return [part for w in (*self.writes, *self.reductions) for part in (w.position, w.value)]

    @cached_property
    def scalars(self) -> list[Scalar]:
        return in_order(self.roots)

    @property
    def size(self) -> Index:
        return product(counter.extent for counter in self.counters)

    @property
    def rows(self) -> Index:
        return self.counters[0].extent if self.counters else ONE

    @cached_property
    def cost(self) -> int:
        """Of one point, roughly in operations."""
        ops = (cost_of(s.node) for s in self.scalars if isinstance(s, Apply) and s.node)
        return sum(ops) + sum(1 for _ in self.accesses())

    @cached_property
    def is_bulky(self) -> bool:
        return any(isinstance(s, Apply) and s.node and is_slow(s.node) for s in self.scalars)

    @property
    def is_heavy(self) -> bool:
        """Whether arithmetic limits its speed, and not memory."""
        accesses = sum(1 for _ in self.accesses())
        is_long = self.size.most >= MIN_HEAVY_SIZE
        return is_long and (self.is_bulky or self.cost > max(MIN_HEAVY_COST, 3 * accesses))

    def accesses(self) -> Iterator[tuple[Scalar, Index, bool]]:
        """Each pointer and position, and whether it is written."""
        yield from ((s.operands[0], s.operands[1], False) for s in self.scalars if type(s) is Load)
        yield from ((w.pointer, w.position, True) for w in (*self.writes, *self.reductions))

    def arrays(self) -> Iterator[Value]:
        """Those that it reads or writes element by element."""
        pointers = in_order([*self.roots, *(write.pointer for write in self.writes)])
        return (it.value for it in pointers if isinstance(it, Given) and it.is_pointer)

    def crosses_rows(self, reduction: Reduction) -> bool:
        return bool(self.counters) and self.counters[0] not in reduction.position.counters

    def substituted(self, values: Mapping[Any, Index], **changes: Any) -> Nest:
        new = substitution(self.roots, values)

        def moved(write: AnyWrite) -> AnyWrite:
            position, value = (new.get(part, part) for part in (write.position, write.value))
            return replace(write, position=position, value=value)

        writes, reductions = tuple(map(moved, self.writes)), tuple(map(moved, self.reductions))
        return replace(self, writes=writes, reductions=reductions, **changes)
