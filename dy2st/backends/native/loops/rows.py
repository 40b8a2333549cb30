"""Runs successive nests together, a few rows at a time, while those are in the cache.

Threads then also meet once for all of them. A nest may lag behind the others by a few rows, so
that all touch one row of an array at the same time.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import reduce

from dy2st.backends.native.loops.arranging import collapsed
from dy2st.backends.native.loops.building import JAMMED_ROWS, lets, parts, statements
from dy2st.backends.native.loops.expressions import (
    ZERO,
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
class Convoy:
    memory_of: Callable[[Value], Hashable]
    """Equal for two arrays if one has taken over the other's memory."""
    lags: dict[Nest, int] = field(default_factory=dict)
    """Each nest runs its row `k` as the convoy's row `k + lag`."""

    def results(self) -> set[Value]:
        return {reduction.result for nest in self.lags for reduction in nest.reductions}

    def admits(self, nest: Nest) -> bool:
        """Adds the nest, if there is a lag at which no row of it depends on another row."""
        for lag in sorted(range(-MAX_LAG, MAX_LAG + 1), key=abs):
            joined = {**self.lags, nest: lag}
            if not self.lags or (_have_like_rows(joined) and self.is_apart(nest, lag)):
                self.lags = joined
                return True
        return False

    def is_apart(self, nest: Nest, lag: int) -> bool:
        numbers = {s.value for s in nest.scalars if isinstance(s, Given) and not s.is_pointer}
        if any(not result.shape and result in numbers for result in self.results()):
            return False
        earlier = (access for pair in self.lags.items() for access in self.accesses(*pair))
        return all(
            _meet_in_one_row(*one[2:], *other[2:])
            for one, other in itertools.product(earlier, self.accesses(nest, lag))
            if one[0] == other[0] and (one[1] or other[1])
        )

    def accesses(
        self, nest: Nest, lag: int
    ) -> Iterator[tuple[Hashable, bool, Index | None, Index]]:
        """Each memory, whether it is written, the stride of a row, and the place in the row."""
        for pointer, position, writes in nest.accesses():
            stride = position.stride(nest.counters[0])
            within = position - (stride or ZERO) * (Index.of(nest.counters[0]) + lag)
            for array in in_order([pointer]):
                if isinstance(array, Given) and array.is_pointer:
                    yield self.memory_of(array.value), writes, stride, within


def _meet_in_one_row(stride: Index | None, one: Index, same: Index | None, other: Index) -> bool:
    if stride is None or same is None or stride.dim != same.dim:
        return False
    return all(dims.is_less(gap.dim, stride.dim) for gap in (one - other, other - one))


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
