"""Runs successive nests together, a few rows at a time, while those are in the cache.

Threads then also meet once for all of them. A nest may lag behind the others by a few rows, so
that all touch one row of an array at the same time.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce

from dy2st.backends.native.loops.arranging import collapsed
from dy2st.backends.native.loops.building import JAMMED_ROWS, lets, parts, statements
from dy2st.backends.native.loops.expressions import (
    Counter,
    Given,
    Index,
    computed,
    counter,
    holds,
    in_order,
    product,
)
from dy2st.backends.native.loops.nests import Nest
from dy2st.backends.native.loops.statements import If, Loop, Statement
from dy2st.graph import dims
from dy2st.graph.ir import Value

MAX_NESTS, MAX_LAG, MIN_ROWS = 12, 2, 8
TILE_SIZE = 1024


@dataclass
class Access:
    memory: Hashable
    writes: bool
    position: Index
    outermost: Counter

    @cached_property
    def row(self) -> tuple[dims.Dim, dims.Dim] | None:
        """The stride from one row to the next, and the position within a row."""
        stride = self.position.stride(self.outermost)
        if stride is None:
            return None
        return stride.dim, (self.position - stride * self.outermost).dim


@dataclass
class Convoy:
    memory_of: Callable[[Value], Hashable]
    """Equal for two arrays if one has taken over the other's memory."""
    lags: dict[Nest, int] = field(default_factory=dict)
    """Each nest runs its row `k` as the convoy's row `k + lag`."""

    def results(self) -> set[Value]:
        return {reduction.result for nest in self.lags for reduction in nest.reductions}

    def admits(self, nest: Nest) -> bool:
        """Adds the nest, if there is a lag at which no row of it depends on another row."""
        numbers = (s.value for s in nest.scalars if isinstance(s, Given) and not s.is_pointer)
        if any(not number.shape for number in self.results().intersection(numbers)):
            return False
        own = list(self.accesses(nest))
        conflicts = [
            (earlier, lag, later)
            for other, lag in self.lags.items()
            for earlier, later in itertools.product(self.accesses(other), own)
            if earlier.memory == later.memory and (earlier.writes or later.writes)
        ]
        for lag in sorted(range(-MAX_LAG, MAX_LAG + 1), key=abs):
            joined = {**self.lags, nest: lag}
            is_apart = (_meet_in_one_row(one, other, lag - at) for one, at, other in conflicts)
            if not self.lags or (_have_like_rows(joined) and all(is_apart)):
                self.lags = joined
                return True
        return False

    def accesses(self, nest: Nest) -> Iterator[Access]:
        for pointer, position, writes in nest.accesses():
            for array in in_order([pointer]):
                if isinstance(array, Given) and array.is_pointer:
                    yield Access(self.memory_of(array.value), writes, position, nest.counters[0])


def _meet_in_one_row(one: Access, other: Access, lag: int) -> bool:
    """Whether they can share a cell only if `other`, which lags by so much, is in the same row."""
    if one.row is None or other.row is None or one.row[0] != other.row[0]:
        return False
    stride, gap = one.row[0], one.row[1] - other.row[1] + one.row[0] * lag
    return bool(dims.is_less(gap, stride) and dims.is_less(-gap, stride))


def _have_like_rows(lags: dict[Nest, int]) -> bool:
    if len(lags) > MAX_NESTS or any(n.may_collide or n.rows.most < MIN_ROWS for n in lags):
        return False
    gaps = {nest.rows.dim - next(iter(lags)).rows.dim for nest in lags}
    if any(nest.crosses_rows(reduction) for nest in lags for reduction in nest.reductions):
        return gaps == {0} and set(lags.values()) == {0}  # each thread must have a part of it
    return all(isinstance(gap, int) and abs(gap) <= 2 * MAX_LAG for gap in gaps)


def row_count(lags: dict[Nest, int]) -> Index:
    ends = [nest.rows + lag - min(lags.values()) for nest, lag in lags.items()]
    return ends[0] if len(ends) == 1 else reduce(_larger, ends)


def _larger(one: Index, other: Index) -> Index:
    if one.constant is None or other.constant is None:
        return computed("maximum", one, other)
    return one if one.constant > other.constant else other


def row_statements(lags: dict[Nest, int], low: Index, high: Index) -> list[Statement]:
    """For the convoy's rows from `low` to `high`."""
    if len(lags) == 1:
        return statements(next(iter(lags)), (low, high))
    lengths = (product(c.extent for c in nest.counters[1:]) for nest in lags)
    longest = reduce(_larger, lengths, Index.of(1))
    height = (computed("quotient", TILE_SIZE // JAMMED_ROWS, longest) + 1) * JAMMED_ROWS
    first = counter(high)
    last = computed("minimum", height + first, high)
    before, body, after = lets(height.operands), lets(last.operands), list[Statement]()
    for nest, lag in lags.items():
        lag -= min(lags.values())
        start = computed("maximum", Index.of(first) - lag, 0)
        stop = computed("minimum", last - lag, nest.rows)
        flat, scale = collapsed(nest)
        built = parts(flat, (low * scale, high * scale), (start * scale, stop * scale))
        is_due = holds("less", 0, (stop - start) * product(c.extent for c in nest.counters[1:]))
        before += built.opening
        body += [*lets(start.operands + stop.operands), If(is_due, built.loops)]
        after += [If(holds("less", 0, nest.size), built.closing)] if built.closing else []
    return [*before, Loop(first, low, high, body, step=height), *after]
