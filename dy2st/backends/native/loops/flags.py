"""Keeps bytes out of a costly loop, whose vectors would else be as many lanes wide as bytes' are.

The booleans that a strip reads are widened before it, and those that it writes are narrowed after.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dy2st.backends.native.loops.arranging import SHORT
from dy2st.backends.native.loops.expressions import (
    BOOL,
    ONE,
    ZERO,
    Counter,
    Index,
    Load,
    Local,
    Scalar,
    load,
)
from dy2st.backends.native.loops.nests import MIN_HEAVY_COST, Nest, Write
from dy2st.backends.native.loops.statements import Declare, Let, Loop, Statement, Store, Trips
from dy2st.backends.native.loops.totals import BLOCK, stored


class WideFlags:
    def __init__(self, nest: Nest, innermost: Sequence[Scalar]) -> None:
        self.locals: dict[Scalar | Write, Local] = {}
        size = max((it.dtype.itemsize for it in innermost if isinstance(it, Load)), default=1)
        most = nest.counters[-1].extent.most if nest.counters else 0
        if nest.cost <= MIN_HEAVY_COST or nest.may_collide or most < SHORT or size not in (4, 8):
            return
        accesses: list[tuple[Scalar | Write, Scalar, Index]] = [
            *((it, it, it.operands[1]) for it in innermost if type(it) is Load),
            *((it, it.value, it.position) for it in nest.writes if it.kind is None),
        ]
        dtype, length = np.dtype(f"i{size}"), int(min(most, BLOCK))
        for access, value, position in accesses:
            if value.dtype == BOOL and position.stride(nest.counters[-1]) == ONE:
                self.locals[access] = Local(dtype, length=length, is_pointer=True)

    def before(self, lane: Counter, place: Let) -> list[Statement]:
        reads = [(it, local) for it, local in self.locals.items() if isinstance(it, Scalar)]
        copies = [Store(local, Index.of(lane), read) for read, local in reads]
        return [*map(Declare, self.locals.values()), *_copying(lane, place, copies)]

    def let(self, scalar: Scalar, lane: Index) -> Let:
        return Let(scalar, load(self.locals[scalar], lane) if scalar in self.locals else None)

    def store(self, write: Write, lane: Index) -> Store:
        local = self.locals.get(write)
        return stored(write) if local is None else Store(local, lane, write.value)

    def after(self, lane: Counter, place: Let) -> list[Statement]:
        writes = [(it, local) for it, local in self.locals.items() if isinstance(it, Write)]
        copies = [Store(it.pointer, it.position, load(local, lane)) for it, local in writes]
        return _copying(lane, place, copies)


def _copying(lane: Counter, place: Let, copies: list[Store]) -> list[Statement]:
    return [Loop(lane, ZERO, lane.extent, [place, *copies], Trips.IN_VECTORS)] if copies else []
