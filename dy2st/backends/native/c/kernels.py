"""Puts loop nests into the program: in line, as functions, or shared between threads."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from dy2st.backends.native.c.code import Code, Term, product
from dy2st.backends.native.c.functions import Variable
from dy2st.backends.native.c.printing import Printer, sum_type
from dy2st.backends.native.loops import arranging, building, rows
from dy2st.backends.native.loops.arranging import SHORT
from dy2st.backends.native.loops.expressions import ZERO, Index, Named, Scalar, holds
from dy2st.backends.native.loops.nests import Nest, Reduction
from dy2st.backends.native.loops.statements import If, Statement
from dy2st.backends.native.loops.totals import BLOCK, LEAF, writes_cells_once
from dy2st.backends.native.scalars import identity_of, literal, template
from dy2st.backends.native.schedule.coverage import MAX_SMALL_SIZE, PARALLEL_WORK
from dy2st.graph.ir import Value
from dy2st.graph.ops.indexing import INDEX

MAX_INLINE_COST = 12
MIN_CONVOY_SIZE = 8192
ORDERED_SHARING_DELAY = 8
"""Sharing a sum along its rows changes NumPy's order, so it waits for this many times the work."""

LOW, HIGH, CHUNK = (Named(INDEX, variable=name) for name in ("low", "high", "chunk"))


class Kernels:
    """Large nests wait here, so that those that follow may run together with them."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.convoy = rows.Convoy(lambda array: code.place(array).data)

    @property
    def is_idle(self) -> bool:
        return not self.convoy.lags

    def is_computing(self, values: Iterable[Value]) -> bool:
        return not self.convoy.results().isdisjoint(values)

    def add(self, nest: Nest, is_repeated: bool = False) -> None:
        """`is_repeated` says that it is in a loop, where the cost of starting it counts."""
        nest = arranging.interchanged(nest)
        is_brief = is_repeated and len(nest.counters) == 1 and nest.rows.constant is None
        if is_brief or nest.size.most < MIN_CONVOY_SIZE:
            self.flush()
            return _Launch(self.code, {nest: 0}, is_brief).emit()
        if not self.convoy.admits(nest):
            self.flush()
            self.convoy.admits(nest)

    def flush(self) -> None:
        lags, self.convoy.lags = self.convoy.lags, {}
        if lags:
            _Launch(self.code, lags).emit()


class _Launch:
    def __init__(self, code: Code, lags: dict[Nest, int], is_brief: bool = False) -> None:
        self.code, self.is_brief = code, is_brief
        if len(lags) == 1:
            lags = {arranging.collapsed(*lags)[0]: 0}
        self.lags = {_with_first_writes(nest): lag for nest, lag in lags.items()}
        self.work = sum((nest.size * nest.cost for nest in lags), ZERO)
        self.memories = {code.place(array).data for nest in lags for array in nest.arrays()}
        if self.work.most < PARALLEL_WORK and self.follows_threads():
            self.work = Index.of(PARALLEL_WORK)
        self.cells: dict[Value, Term | None] = {}
        """Where each reduction's result is."""

    def follows_threads(self) -> bool:
        """Light work on what they have shared is shared too, or one core would fetch it all."""
        return not self.memories.isdisjoint(self.code.shared_out) and all(
            (nest.size.constant or 0) >= MIN_CONVOY_SIZE
            and not any(map(nest.crosses_rows, nest.reductions))
            for nest in self.lags
        )

    def text(self, scalar: Scalar) -> str:
        return Printer(self.code).text(scalar)

    def print(self, statements: list[Statement]) -> None:
        self.code.function.is_heavy |= any(nest.is_heavy for nest in self.lags)
        Printer(self.code).print(statements)

    def emit(self) -> None:
        code, reductions = self.code, [r for nest in self.lags for r in nest.reductions]
        for reduction in reductions:
            result = reduction.result
            cells = code.place(result).data if result.shape else code.local_array(result.dtype, 1)
            self.cells[result] = cells
            if not reduction.is_first:
                self.initialise(reduction, cells, "1")
        self.lags = {self.aimed(nest, {}): lag for nest, lag in self.lags.items()}
        self.run()
        for result in (r.result for r in reductions if not r.result.shape):
            code.hold(result, f"{code.text(self.cells[result])}[0]")

    def run(self) -> None:
        nest, *others = self.lags
        most = nest.size.most
        # Vector forms of elementary functions are long, and equal kernels are compiled once.
        if not others and (most < SHORT or (most <= MAX_SMALL_SIZE and not nest.is_bulky)):
            self.in_line(nest)
        elif not self.is_brief or nest.cost > MAX_INLINE_COST:
            self.out_of_line()
        elif most <= LEAF or (not nest.reductions and self.work.most < PARALLEL_WORK):
            self.in_line(nest)
        else:
            with self.code.braces(f"if ({self.text(nest.rows)} <= {LEAF})"):
                self.in_line(arranging.shortened(nest, LEAF))
            with self.code.braces("else"):
                self.out_of_line()

    def in_line(self, nest: Nest) -> None:
        if nest.size.most > LEAF:
            self.code.spend(self.text(self.work))
        with self.code.braces():
            self.print(_unless_empty(nest))

    def out_of_line(self) -> None:
        code, (nest, *others) = self.code, self.lags
        if nest.size.most > MAX_SMALL_SIZE:
            code.spend(self.text(self.work))
        if not others and (nest.size.most <= BLOCK or self.work.most < PARALLEL_WORK):
            with code.outlined() as kernel:
                self.print(_unless_empty(nest))
            return code.line(f"{kernel['name']}(ctx, {kernel['arguments']}, 0, 0, 0);")
        count, work = self.text(rows.row_count(self.lags)), self.text(self.work)
        crossing = [r for nest in self.lags for r in nest.reductions if nest.crosses_rows(r)]
        share = f"chunks_for({count}, {work})"
        if nest.may_collide or any(r.is_ordered and r.kind == "multiply" for r in crossing):
            share, crossing = "1", []
        elif any(r.is_ordered and not _is_one_sum(r) for r in crossing):
            share = f"chunks_for({count}, {work} / {ORDERED_SHARING_DELAY})"
        chunks = code.variable("int64_t", share).name
        code.shared_out |= self.memories if self.work.constant else set()
        partials = {r.result: self.partials(r, chunks) for r in crossing}
        lags = {self.aimed(nest, partials): lag for nest, lag in self.lags.items()}
        with code.outlined() as kernel:
            self.print(rows.row_statements(lags, Index.of(LOW), Index.of(HIGH)))
        code.line(
            f"if ({work}) launch(ctx, {kernel['name']}, {kernel['arguments']}, {count}, {chunks});"
        )
        for nest in self.lags:
            for reduction in (r for r in nest.reductions if r.result in partials):
                self.gather(nest, reduction, code.text(partials[reduction.result]), chunks)

    def aimed(self, nest: Nest, partials: dict[Value, Variable]) -> Nest:
        """With each reduction pointed at its result, or at its chunk's own part of `partials`."""
        reductions = []
        for old in nest.reductions:
            cells = partials.get(old.result) or self.cells[old.result]
            new = replace(old, pointer=Named(old.result.dtype, variable=cells, is_pointer=True))
            if old.result in partials:
                count = Index.of(1)
                for size in self.code.place(old.result).sizes if old.result.shape else ():
                    count *= Named(INDEX, variable=size)
                new.position += count * CHUNK
                new.chunk = CHUNK if _is_one_sum(old) else None
            reductions.append(new)
        return replace(nest, reductions=tuple(reductions))

    def count(self, reduction: Reduction) -> str:
        return product(self.code.sizes(reduction.result) if reduction.result.shape else [])

    def initialise(self, reduction: Reduction, cells: Term | None, copies: str) -> None:
        code, dtype = self.code, reduction.result.dtype
        with code.loops([f"{self.count(reduction)} * {copies}"], "#pragma omp simd") as (i,):
            code.line(
                f"{code.text(cells)}[{i}] = {literal(identity_of(reduction.kind, dtype), dtype)};"
            )

    def partials(self, reduction: Reduction, chunks: str) -> Variable:
        """A result for each chunk, or for one pairwise sum each chunk's part of the tree."""
        code, result = self.code, reduction.result
        size = f"{self.count(reduction)} * {result.dtype.itemsize}"
        size = f"sizeof({sum_type(code, result.dtype)})" if _is_one_sum(reduction) else size
        cells = self.cells[result]
        assert isinstance(cells, Variable)
        memory = f"{chunks} > 1 ? ctx->allocate(ctx, {chunks} * {size}) : {code.text(cells)}"
        partials = code.variable(cells.ctype, memory)
        with code.braces(f"if ({chunks} > 1)"):
            self.initialise(reduction, partials, chunks)
        return partials

    def gather(self, nest: Nest, reduction: Reduction, partials: str, chunks: str) -> None:
        code, dtype, count = self.code, reduction.result.dtype, self.count(reduction)
        cells = code.text(self.cells[reduction.result])
        with code.braces(f"if ({chunks} > 1)"):
            if _is_one_sum(reduction):
                total = f"{sum_type(code, dtype)}_join((void *){partials}, {chunks})"
                code.line(f"if ({self.text(nest.size)}) {cells}[0] += {total};")
            else:
                with (
                    code.loops([chunks]) as (chunk,),
                    code.loops([count], "#pragma omp simd") as (i,),
                ):
                    parts = f"{cells}[{i}]", f"{partials}[{chunk} * {count} + {i}]"
                    code.line(
                        f"{parts[0]} = {str(template(reduction.kind, dtype)).format(*parts)};"
                    )
            code.line(f"ctx->release(ctx, {partials});")


def _with_first_writes(nest: Nest) -> Nest:
    flat = arranging.collapsed(nest)[0]
    reductions = (
        replace(own, is_first=bool(nest.size.constant) and writes_cells_once(seen, flat.counters))
        for own, seen in zip(nest.reductions, flat.reductions)
    )
    return replace(nest, reductions=tuple(reductions))


def _is_one_sum(reduction: Reduction) -> bool:
    return reduction.is_ordered and not reduction.position.counters


def _unless_empty(nest: Nest) -> list[Statement]:
    """What is hoisted out of a loop with no trips may be out of bounds."""
    body = building.statements(nest)
    return body if nest.size.constant else [If(holds("less", 0, nest.size), body)]
