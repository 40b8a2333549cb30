"""The ways in which a nest takes the terms of a reduction into its result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dy2st.backends.native.loops.arranging import SHORT
from dy2st.backends.native.loops.expressions import (
    ONE,
    ZERO,
    Apply,
    Counter,
    Index,
    Load,
    Local,
    Scalar,
    Summing,
    counter,
    holds,
    load,
    number,
    offset,
    product,
)
from dy2st.backends.native.loops.nests import Reduction, Write
from dy2st.backends.native.loops.statements import (
    Declare,
    Do,
    If,
    Let,
    Loop,
    Statement,
    Store,
    Trips,
)
from dy2st.backends.native.scalars import identity_of

BLOCK = 256
"""Terms that cannot be taken in as they come wait in memory, this many at a time."""
LEAF, LEAF_LANES = 128, 8
"""NumPy adds at most this many floats without halving them, and in so many lanes."""
REGISTER_BYTES = 128
"""Of running totals: enough independent vectors to hide the latency of an addition."""


@dataclass(frozen=True)
class Strip:
    """Some consecutive trips of the innermost loop."""

    lane: Index
    length: Index
    is_rest: bool = False
    """Whether these are the trips that are left over after the whole strips."""


def stored(write: Write) -> Store:
    cell, value = load(write.pointer, write.position), write.value
    if write.kind is not None:
        value = Apply(value.dtype, (cell, value), name=write.kind)
    return Store(write.pointer, write.position, value)


def each(length: int, statement: Callable[[Index], Statement]) -> Loop:
    lane = counter(Index.of(length))
    return Loop(lane, ZERO, lane.extent, [statement(Index.of(lane))], Trips.IN_VECTORS)


class Total:
    """Straight into the cell, which changes on each trip of the innermost loop."""

    width = 0
    """The length of the strips that it needs the innermost loop cut into, if it does."""
    is_serial = False
    """Whether each term must wait for the one before."""

    def __init__(self, reduction: Reduction, counters: Sequence[Counter], level: int) -> None:
        self.reduction, self.dtype, self.level = reduction, reduction.value.dtype, level
        self.counters = counters[level:]
        """The loops that run between its opening and its closing."""
        self.identity = number(identity_of(reduction.kind, self.dtype), self.dtype)

    def local(self, length: int | None) -> Local:
        return Local(self.dtype, length=length, is_pointer=True)

    def into(self, pointer: Scalar, position: Index, term: Scalar) -> Store:
        return stored(Write(pointer, position, term, self.reduction.kind))

    def into_cell(self, term: Scalar) -> Store:
        pointer, position = self.reduction.pointer, self.reduction.position
        held = self.identity if self.reduction.is_first else load(pointer, position)
        return Store(pointer, position, Apply(self.dtype, (held, term), name=self.reduction.kind))

    def opening(self, start: Index, width: int) -> list[Statement]:
        """Before its loops, of which the outermost begins at `start`."""
        return []

    def before(self, strip: Strip) -> list[Statement]:
        return []

    def take(self, strip: Strip) -> Statement:
        return self.into_cell(self.reduction.value)

    def after(self, strip: Strip) -> list[Statement]:
        return []

    def take_all(self, start: Index, stop: Index) -> list[Statement]:
        """What can stand for the whole innermost loop, if that does nothing else."""
        return []

    def closing(self, count: Index) -> list[Statement]:
        """After its loops, of which the outermost had `count` trips."""
        return []


class InRegisters(Total):
    """The cells of a short innermost loop stay in registers, over the loops just outside it."""

    def cell(self, lane: Index) -> Index:
        position, innermost = self.reduction.position, self.counters[-1]
        return position + (lane - innermost) * (position.stride(innermost) or 0)

    def opening(self, start: Index, width: int) -> list[Statement]:
        self.length = int(self.counters[-1].extent.most)
        self.cells = cells = self.local(self.length)

        def initial(lane: Index) -> Store:
            held = load(self.reduction.pointer, self.cell(lane))
            return Store(cells, lane, self.identity if self.reduction.is_first else held)

        return [Declare(cells), each(self.length, initial)]

    def take(self, strip: Strip) -> Statement:
        return self.into(self.cells, Index.of(self.counters[-1]), self.reduction.value)

    def closing(self, count: Index) -> list[Statement]:
        result = self.reduction.pointer
        return [each(self.length, lambda k: Store(result, self.cell(k), load(self.cells, k)))]


class InOneTotal(Total):
    is_serial = True

    def opening(self, start: Index, width: int) -> list[Statement]:
        self.total = self.local(1)
        return [Declare(self.total), Store(self.total, ZERO, self.identity)]

    def take(self, strip: Strip) -> Statement:
        return self.into(self.total, ZERO, self.reduction.value)

    def closing(self, count: Index) -> list[Statement]:
        return [self.into_cell(load(self.total, 0))]


class InLanes(Total):
    """Where the order is free, a total for each position in a strip waits for no other."""

    def __init__(self, reduction: Reduction, counters: Sequence[Counter], level: int) -> None:
        super().__init__(reduction, counters, level)
        self.most = int(min(counters[-1].extent.most, BLOCK))
        fitting = REGISTER_BYTES // max(self.dtype.itemsize, 4)
        self.width = min(fitting, 2 ** (self.most.bit_length() - 1))

    def opening(self, start: Index, width: int) -> list[Statement]:
        self.count = min(width, 2 ** (self.most - 1).bit_length())
        self.lanes = lanes = self.local(self.count)
        self.is_one_strip = [c.extent.constant for c in self.counters] == [self.count]
        clearing = each(self.count, lambda k: Store(lanes, k, self.identity))
        return [Declare(lanes)] if self.is_one_strip else [Declare(lanes), clearing]

    def take(self, strip: Strip) -> Statement:
        if self.is_one_strip:
            return Store(self.lanes, strip.lane, self.reduction.value)
        return self.into(self.lanes, strip.lane, self.reduction.value)

    def folded(self, start: int, count: int) -> Scalar:
        if count == 1:
            return load(self.lanes, start)
        halves = (self.folded(k, count // 2) for k in (start, start + count // 2))
        return Apply(self.dtype, tuple(halves), name=self.reduction.kind)

    def closing(self, count: Index) -> list[Statement]:
        lanes, left, halvings = self.lanes, self.count, list[Statement]()
        while left > 2:
            left //= 2
            halvings.append(each(left, lambda k: self.into(lanes, k, load(lanes, k + left))))  # noqa: B023
        return [*halvings, self.into_cell(self.folded(0, left))]


class InLeaf(InLanes):
    """NumPy's order for a few terms: eight lanes, joined in pairs, and then the rest in turn."""

    def __init__(self, reduction: Reduction, counters: Sequence[Counter], level: int) -> None:
        super().__init__(reduction, counters, level)
        self.width = LEAF_LANES

    def opening(self, start: Index, width: int) -> list[Statement]:
        self.total = self.local(1)
        return [*super().opening(start, width), Declare(self.total)]

    def before(self, strip: Strip) -> list[Statement]:
        return [Store(self.total, ZERO, self.folded(0, LEAF_LANES))] if strip.is_rest else []

    def take(self, strip: Strip) -> Statement:
        term = self.reduction.value
        return self.into(self.total, ZERO, term) if strip.is_rest else super().take(strip)

    def closing(self, count: Index) -> list[Statement]:
        return [self.into_cell(load(self.total, 0))]


class InOrder(Total):
    """A product, which in another order could overflow where NumPy's does not."""

    width = BLOCK

    def opening(self, start: Index, width: int) -> list[Statement]:
        self.terms = self.local(BLOCK)
        return [Declare(self.terms)]

    def take(self, strip: Strip) -> Statement:
        return Store(self.terms, strip.lane, self.reduction.value)

    def after(self, strip: Strip) -> list[Statement]:
        lane = counter(strip.length)
        return [Loop(lane, ZERO, strip.length, [self.into_cell(load(self.terms, lane))])]


class InOneBlock(Total):
    """A pairwise sum whose terms all fit on the stack."""

    def opening(self, start: Index, width: int) -> list[Statement]:
        self.sizes = [c.extent for c in self.counters]
        self.terms = self.local(int(product(self.sizes).most))
        return [Declare(self.terms)]

    def take(self, strip: Strip) -> Statement:
        return Store(self.terms, offset(self.counters, self.sizes), self.reduction.value)

    def closing(self, count: Index) -> list[Statement]:
        return [self.into_cell(Summing(self.dtype, (self.terms, product(self.sizes)), step="of"))]


class InATree(Total):
    """A pairwise sum of any length, whose blocks are added up as they fill."""

    width = BLOCK

    def step(self, step: str, *operands: Scalar) -> Scalar:
        return Summing(self.dtype, (self.state, *operands), step=step, is_pointer=step == "room")

    def opening(self, start: Index, width: int) -> list[Statement]:
        self.state, (rows, *sizes) = self.local(None), (c.extent for c in self.counters)
        self.room, row = self.step("room"), product(sizes)
        return [Declare(self.state), Do(self.step("start", rows * row, start * row))]

    def before(self, strip: Strip) -> list[Statement]:
        return [Let(self.room)]

    def take(self, strip: Strip) -> Statement:
        return Store(self.room, strip.lane, self.reduction.value)

    def after(self, strip: Strip) -> list[Statement]:
        return [Do(self.step("take", strip.length))]

    def take_all(self, start: Index, stop: Index) -> list[Statement]:
        term, inner = self.reduction.value, self.counters[-1]
        if type(term) is not Load or term.operands[1].stride(inner) != ONE:
            return []
        pointer, position = term.operands
        return [Do(self.step("absorb", pointer, position + start - inner, stop - start))]

    def closing(self, count: Index) -> list[Statement]:
        ending: list[Statement] = [self.into_cell(self.step("total"))]
        if self.reduction.chunk is None:
            return ending
        part = Do(self.step("hand_on", self.reduction.pointer, self.reduction.chunk))
        return [If(holds("less", count, self.counters[0].extent), [part], ending)]


def writes_cells_once(reduction: Reduction, counters: Sequence[Counter]) -> bool:
    total = total_for(reduction, counters, allows_leaf=False)
    is_kept = all(c in reduction.position.counters for c in counters[: total.level])
    return total.level > 0 and is_kept and type(total) not in (Total, InOrder)


def total_for(reduction: Reduction, counters: Sequence[Counter], allows_leaf: bool) -> Total:
    def level_of(loops: Sequence[Counter]) -> int:
        return max(
            (k + 1 for k, c in enumerate(loops) if c in reduction.position.counters), default=0
        )

    dtype, level, way = reduction.value.dtype, level_of(counters), Total
    most = product(c.extent for c in counters[level:]).most
    if level == len(counters):
        length, outside = (
            counters[-1].extent.constant if counters else None,
            level_of(counters[:-1]),
        )
        if length and length * dtype.itemsize <= 2 * REGISTER_BYTES and outside < level - 1:
            way, level = InRegisters, outside
    elif not reduction.is_ordered:
        is_few = (
            level == len(counters) - 1 and counters[-1].extent.constant is None and most <= LEAF
        )
        way = (
            InOneTotal
            if counters[-1].extent.most < SHORT
            else InLeaf
            if is_few and allows_leaf
            else InLanes
        )
    elif reduction.kind == "multiply":
        way = InOrder
    elif most * (2 if dtype.kind == "c" else 1) < LEAF_LANES:
        way = InOneTotal
    elif most <= LEAF and level == len(counters) - 1 and dtype.kind == "f" and allows_leaf:
        way = InLeaf
    else:
        way = InOneBlock if most <= BLOCK and reduction.chunk is None else InATree
    return way(reduction, counters, level)
