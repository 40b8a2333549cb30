"""Makes statements of a nest: hoists what a loop does not change, jams rows and cuts strips."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dy2st.backends.native.loops.arranging import SHORT, TILE, broadcast_steps, crosses_lines
from dy2st.backends.native.loops.expressions import (
    BOOL,
    ONE,
    ZERO,
    Apply,
    Counter,
    Doubt,
    Index,
    Load,
    Local,
    Scalar,
    computed,
    counter,
    holds,
    in_order,
    load,
    product,
)
from dy2st.backends.native.loops.flags import WideFlags
from dy2st.backends.native.loops.nests import Nest
from dy2st.backends.native.loops.statements import (
    Declare,
    If,
    Let,
    Loop,
    Search,
    Statement,
    Store,
    Trips,
)
from dy2st.backends.native.loops.totals import (
    BLOCK,
    InLanes,
    InLeaf,
    Strip,
    Total,
    total_for,
)
from dy2st.backends.native.scalars import ELEMENTARY, doubt_template

JAMMED_ROWS, MAX_JAMMED_COST = 4, 12
_LOST_IF_UNROLLED = ("where", "scale", "divide", "sqrt")


@dataclass
class Parts:
    """The outermost loop may run piece by piece, between one opening and one closing."""

    opening: list[Statement]
    loops: list[Statement]
    closing: list[Statement]


def statements(nest: Nest, rows: tuple[Index, Index] | None = None) -> list[Statement]:
    rows = rows or (ZERO, nest.rows)
    built = parts(nest, rows, rows)
    return [*built.opening, *built.loops, *built.closing]


def parts(nest: Nest, rows: tuple[Index, Index], piece: tuple[Index, Index]) -> Parts:
    """For a nest that is not empty, of which one thread has `rows`, and now runs `piece`."""
    steps = [] if nest.is_bulky or nest.reductions else broadcast_steps(nest)
    if steps:
        usual = nest.substituted(dict.fromkeys(steps, ONE))
        test = holds("equal", product(map(Index.of, steps)), 1)
        rare = _Builder(replace(nest, may_collide=True)).level(0, piece)
        return Parts([], [If(test, _Builder(usual).level(0, piece), rare)], [])
    builder = _Builder(nest)
    if nest.counters and not nest.reductions and not nest.may_collide and crosses_lines(nest):
        first, extent = counter(nest.counters[-1].extent), nest.counters[-1].extent
        last = computed("minimum", Index.of(first) + TILE, extent)
        builder.bounds[-1] = Index.of(first), last
        tile = [*lets(last.operands), *builder.level(0, piece)]
        return Parts([], [Loop(first, ZERO, extent, tile, step=TILE)], [])
    opening = builder.opening(0, rows[0])
    return Parts(opening, builder.level(0, piece), builder.closing(0, rows[1] - rows[0]))


def lets(scalars: Sequence[Scalar]) -> list[Statement]:
    return [Let(scalar) for scalar in scalars if is_named(scalar)]


def is_named(scalar: Scalar) -> bool:
    return isinstance(scalar, Load | Apply)


class _Builder:
    def __init__(self, nest: Nest, done: frozenset[Scalar] = frozenset()) -> None:
        """`done` is what the loops around have computed, if this builds only the inner ones."""
        self.nest, self.counters = nest, nest.counters
        self.bounds = [(ZERO, c.extent) for c in nest.counters]
        self.by_level: list[list[Scalar]] = [[] for _ in range(len(nest.counters) + 1)]
        for scalar in nest.scalars:
            levels = (k + 1 for k, c in enumerate(nest.counters) if c in scalar.counters)
            self.by_level[max(levels, default=0)] += [] if scalar in done else [scalar]
        self.is_short = not nest.counters or nest.counters[-1].extent.most < SHORT
        self.doubts: list[Scalar] = [
            Doubt(BOOL, (scalar,))
            for scalar in self.by_level[-1]
            if isinstance(scalar, Apply) and scalar.node and doubt_template(scalar.node)
        ]
        self.totals = [total_for(r, nest.counters, allows_leaf=False) for r in nest.reductions]
        self.flags = WideFlags(nest, self.by_level[-1])
        self.width = BLOCK * bool((self.doubts or self.flags.locals) and not self.is_short)
        self.width = max([self.width, *(total.width for total in self.totals)])
        if self.width < BLOCK and not nest.is_bulky:
            self.totals = [total_for(r, nest.counters, allows_leaf=True) for r in nest.reductions]
            self.width = min((total.width for total in self.totals if total.width), default=0)

    def opening(self, depth: int, start: Index) -> list[Statement]:
        return [s for t in self.totals if t.level == depth for s in t.opening(start, self.width)]

    def closing(self, depth: int, count: Index) -> list[Statement]:
        return [s for total in self.totals if total.level == depth for s in total.closing(count)]

    def inside(self, depth: int) -> list[Statement]:
        """The body of the loop before this depth."""
        extent = self.counters[depth].extent
        opening = self.opening(depth, ZERO)
        return [*opening, *self.level(depth, self.bounds[depth]), *self.closing(depth, extent)]

    def level(self, depth: int, bounds: tuple[Index, Index]) -> list[Statement]:
        if not self.counters:
            return self.point(Strip(ZERO, ONE))
        hoisted, (start, stop) = lets(self.by_level[depth]), bounds
        if depth == len(self.counters) - 1:
            return [*hoisted, *self.innermost(start, stop)]
        loops: list[Statement] = []
        if self.is_worth_jamming(depth):
            first, start = start, _whole_strips_end(start, stop, JAMMED_ROWS)
            body = self.jammed(depth).inside(depth + 1)
            loops.append(Loop(self.counters[depth], first, start, body, step=JAMMED_ROWS))
        if start != stop:
            loops.append(Loop(self.counters[depth], start, stop, self.inside(depth + 1)))
        return [*hoisted, *loops]

    def is_worth_jamming(self, depth: int) -> bool:
        """Rows that run together share their loads of a vector, or of a row of running totals."""
        if depth != len(self.counters) - 2 or self.nest.cost > MAX_JAMMED_COST or self.is_short:
            return False
        row = self.counters[depth]
        return (
            bool(self.totals)
            and row.extent.most >= 4 * JAMMED_ROWS
            and self.counters[-1].extent.most > 4 * SHORT
            and all(t.level > depth and type(t) in (Total, InLanes) for t in self.totals)
        )

    def jammed(self, depth: int) -> _Builder:
        row = self.counters[depth]
        copies = [self.nest.substituted({row: Index.of(row) + k}) for k in range(1, JAMMED_ROWS)]
        writes = sum(zip(self.nest.writes, *(copy.writes for copy in copies)), ())
        reductions = sum(zip(self.nest.reductions, *(copy.reductions for copy in copies)), ())
        done = frozenset(scalar for level in self.by_level[: depth + 1] for scalar in level)
        builder = _Builder(replace(self.nest, writes=writes, reductions=reductions), done)
        builder.width //= 2
        return builder

    def point(self, strip: Strip) -> list[Statement]:
        """Every load comes before every store, since a result may take an operand's memory."""
        takes = [total.take(strip) for total in self.totals]
        writes = [self.flags.store(write, strip.lane) for write in self.nest.writes]
        return [*self.values(strip), *writes, *takes]

    def values(self, strip: Strip) -> list[Statement]:
        return [self.flags.let(it, strip.lane) for it in self.by_level[-1] if is_named(it)]

    def innermost(self, start: Index, stop: Index) -> list[Statement]:
        inner = self.counters[-1]
        is_one_total = len(self.totals) == 1 and not self.nest.writes
        if is_one_total and (at_once := self.totals[0].take_all(start, stop)):
            return at_once
        if not self.width:
            return self.trips(inner, start, stop, [], Strip(ZERO, stop - start))
        first = counter(inner.extent)
        if self.width == BLOCK:
            length = computed("minimum", stop - first, BLOCK)
            body = [*lets(length.operands), *self.strip(Index.of(first), length)]
            return [Loop(first, start, stop, body, step=BLOCK)]
        end = _whole_strips_end(start, stop, self.width)
        width, rest = Index.of(self.width), self.strip(end, stop - end, is_rest=True)
        if end - start == width:
            return [*self.strip(start, width), *rest]
        return [Loop(first, start, end, self.strip(Index.of(first), width), step=width), *rest]

    def strip(self, first: Index, length: Index, is_rest: bool = False) -> list[Statement]:
        lane = counter(length)
        strip, place = Strip(Index.of(lane), length, is_rest), Let(self.counters[-1], first + lane)
        return [
            *(s for total in self.totals for s in total.before(strip)),
            *self.flags.before(lane, place),
            *(self.trips(lane, ZERO, length, [place], strip) if length != ZERO else ()),
            *self.flags.after(lane, place),
            *(s for total in self.totals for s in total.after(strip)),
        ]

    def trips(
        self, count: Counter, start: Index, stop: Index, head: list[Statement], strip: Strip
    ) -> list[Statement]:
        loop = Loop(count, start, stop, [*head, *self.point(strip)])
        if self.is_short:
            return [replace(loop, trips=Trips.UNROLLED)]
        waits = (t.is_serial or (strip.is_rest and isinstance(t, InLeaf)) for t in self.totals)
        if self.nest.may_collide or any(waits):
            return [loop]
        resists = any(
            isinstance(s, Apply) and s.name in _LOST_IF_UNROLLED for s in self.by_level[-1]
        )
        quick = replace(loop, trips=Trips.ROLLED_UP if resists else Trips.IN_VECTORS)
        return self.unless_doubted(quick, loop, head, strip) if self.doubts else [quick]

    def unless_doubted(
        self, quick: Loop, slow: Loop, head: list[Statement], strip: Strip
    ) -> list[Statement]:
        """A trial looks for hard operands, and keeps the costly values that lead to them."""
        leading = in_order(it for doubt in self.doubts for it in doubt.operands[0].operands)
        kept: dict[Scalar, Local] = {
            it: Local(it.dtype, length=self.width, is_pointer=True)
            for it in leading
            if isinstance(it, Apply) and it.name in ELEMENTARY and it in self.by_level[-1]
        }
        stores = [Store(local, strip.lane, it) for it, local in kept.items()]
        found, trial = Scalar(BOOL), replace(quick, body=[*head, *self.values(strip), *stores])
        loads = {it: Let(it, load(local, strip.lane)) for it, local in kept.items()}
        body = [loads.get(s.scalar, s) if isinstance(s, Let) else s for s in quick.body]
        search = Search(found, trial, self.doubts)
        return [
            *map(Declare, kept.values()),
            search,
            If(found, [slow], [replace(quick, body=body)]),
        ]


def _whole_strips_end(start: Index, stop: Index, width: int) -> Index:
    count = stop - start
    if count.constant is not None:
        return start + count.constant // width * width
    return start + computed("bitwise_and", count, -width)
