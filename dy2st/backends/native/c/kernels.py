"""Fused loop nests: element-wise results, reductions and updates over one iteration space."""

from __future__ import annotations

import math
from collections.abc import Sequence

from dy2st.backends.native.c.code import Code, product
from dy2st.backends.native.c.elements import (
    Elements,
    Flat,
    Index,
    address,
    broadcast_index,
    reads_flat,
    window_index,
)
from dy2st.backends.native.c.functions import Variable
from dy2st.backends.native.c.reductions import LANES, SHORT, Nest, Reduction
from dy2st.backends.native.scalars import template
from dy2st.backends.native.schedule.coverage import MAX_SMALL_SIZE, PARALLEL_WORK
from dy2st.backends.native.schedule.fusion import cone, cost_of, is_slow
from dy2st.graph.ir import Constant, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.reductions import reduce


class LoopNest:
    """Runs `roots` over `space`, the array or window whose indices the loops count."""

    def __init__(
        self, code: Code, lazy: set[Node], roots: Sequence[Node], stored: Sequence[Node]
    ) -> None:
        self.code, self.stored, first = code, stored, roots[0]
        self.update = first if first.op is views.update else None
        reductions = [node for node in roots if node.op is reduce]
        self.computed = lazy | {
            node for node in roots if node not in reductions and node is not self.update
        }
        read = [
            n.inputs[0] if n.op is reduce else n.inputs[1] if n is self.update else n.output
            for n in roots
        ]
        if self.update:
            window = views.window_of(first)
            self.shape, self.extents = window.dims, [code.place(size).data for size in window.shape]
        else:
            self.shape, self.extents = read[0].shape, list(code.place(read[0]).sizes)
        self.is_flat = (
            not self.update
            and not any(node.output.shape for node in reductions)
            and all(reads_flat(value, self.computed) for value in read)
        )
        steps = cone(read, self.computed)
        self.cost, self.is_bulky = len(roots) + sum(map(cost_of, steps)), any(map(is_slow, steps))
        self.axes = [axis for axis, size in enumerate(self.shape) if size != 1]
        self.axes = self.axes[:1] if self.is_flat else self.axes
        self.static_size = (
            math.prod(self.shape) if all(isinstance(s, int) for s in self.shape) else None
        )
        self.reductions = list(map(self.reduction, reductions))

    def reduction(self, node: Node) -> Reduction:
        code, output = self.code, node.output
        data = code.place(output).data if output.shape else code.local_array(output.dtype, 1)
        assert isinstance(data, Variable)
        kept = (1 + k for k, axis in enumerate(self.axes) if axis not in node.attrs["axes"])
        return Reduction(code, node, max(kept, default=0), data)

    def sizes(self) -> list[str]:
        return list(map(self.code.text, self.extents))

    def has_independent_steps(self) -> bool:
        """Only a step that is zero at run time makes two additions meet in one element."""
        if self.update is None or self.update.attrs["mode"] == "set":
            return True
        return all(isinstance(step, Constant) for step in views.window_of(self.update).steps)

    def emit(self) -> None:
        code, sizes = self.code, self.sizes()
        rows = product(sizes) if self.is_flat else sizes[self.axes[0]] if self.axes else "1"
        size = math.inf if self.static_size is None else self.static_size
        # Vector forms of elementary functions are long, and equal kernels are compiled once.
        if size < SHORT or (size <= MAX_SMALL_SIZE and not self.is_bulky):
            self.initialise("1")
            if size:
                with code.braces():
                    self.nest("0", rows)
        elif size <= LANES or size * self.cost < PARALLEL_WORK:
            self.initialise("1")
            with code.outlined() as kernel:
                self.nest("0", rows)
            if size > MAX_SMALL_SIZE:
                code.line(f"count_work(ctx, {size * self.cost});")
            code.line(f"{kernel['name']}(ctx, {kernel['arguments']}, 0, 0, 0);")
        else:
            self.launch(rows, product([*sizes, str(self.cost)]))
        for reduction in self.reductions:
            if not (output := reduction.node.output).shape:
                code.declare(output)
                code.line(f"{code.name(output)} = {code.text(reduction.target)}[0];")

    def launch(self, rows: str, work: str) -> None:
        code, results = self.code, [reduction.target for reduction in self.reductions]
        crossing = [r for r in self.reductions if set(self.axes[:1]) & set(r.node.attrs["axes"])]
        split = self.axes and self.has_independent_steps()
        split = split and not any(reduction.is_sequential for reduction in crossing)
        chunks = code.variable("int64_t", f"chunks_for({rows}, {work})" if split else "1").name
        for reduction in crossing:
            reduction.share(chunks)
        self.initialise(chunks)
        with code.outlined() as kernel:
            self.nest("low", "high")
        code.line(f"count_work(ctx, {work});")
        code.line(
            f"if ({work}) launch(ctx, {kernel['name']}, {kernel['arguments']}, {rows}, {chunks});"
        )
        for reduction, result in zip(self.reductions, results):
            if reduction.is_partial:
                reduction.gather(result, chunks)

    def initialise(self, chunks: str) -> None:
        for reduction in self.reductions:
            reduction.initialise(chunks)

    def nest(self, low: str, high: str) -> None:
        code, sizes = self.code, self.sizes()
        names = [code.fresh("i") for _ in self.axes]
        index: Index = tuple(
            names[self.axes.index(a)] if a in self.axes else "0" for a in range(len(sizes))
        )
        index = Flat(names or ["0"]) if self.is_flat else index
        bounds = [(low, high), *(("0", sizes[axis]) for axis in self.axes[1:])][: len(names)]
        lengths = [product(sizes)] if self.is_flat else [sizes[axis] for axis in self.axes]
        known = [self.static_size] if self.is_flat else [self.shape[axis] for axis in self.axes]
        nest = Nest(names, bounds, lengths, [n if isinstance(n, int) else None for n in known])
        elements = Elements(code, self.computed, names)
        body = self.stores(elements, index)
        for reduction in self.reductions:
            term = elements.get(reduction.node.inputs[0], index)
            body.append(reduction.accumulate(term, index, nest))
        if names:
            self.level(0, nest, elements, body)
        else:
            elements.flush()
            code.lines(body)

    def level(self, depth: int, nest: Nest, elements: Elements, body: list[str]) -> None:
        code, name, (start, stop) = self.code, nest.names[depth], nest.bounds[depth]
        code.lines(nest.opening[depth])
        elements.flush(depth)
        if depth < len(nest.names) - 1:
            with code.braces(_counting(name, start, stop)):
                self.level(depth + 1, nest, elements, body)
        elif nest.in_blocks or (elements.doubts and not nest.is_short):
            with code.braces(f"for (int64_t first = {start}; first < {stop}; first += LANES)"):
                code.line(f"int64_t last = {stop} - first < LANES ? {stop} : first + LANES;")
                code.lines(nest.before_block)
                self.innermost(_counting(name, "first", "last"), nest, elements, body)
                code.lines(nest.after_block)
        else:
            self.innermost(_counting(name, start, stop), nest, elements, body)
        code.lines(nest.closing[depth])

    def innermost(self, header: str, nest: Nest, elements: Elements, body: list[str]) -> None:
        code, scalar = self.code, elements.statements[-1]
        vector = [elements.vector_forms.get(statement, statement) for statement in scalar]

        def loop(pragma: str, statements: list[str]) -> None:
            code.line(pragma)
            with code.braces(header):
                code.lines(statements)

        if nest.is_short or not self.has_independent_steps():
            loop(f"#pragma GCC unroll {SHORT}" * nest.is_short, scalar + body)
        elif not elements.doubts:
            loop("#pragma omp simd", vector + body)
        else:
            doubted = code.variable("int64_t", "0").name
            tests = [f"{doubted} |= {doubt};" for doubt in elements.doubts]
            loop(f"#pragma omp simd reduction(|: {doubted})", vector + tests)
            with code.braces(f"if ({doubted})"):
                loop("", scalar + body)
            with code.braces("else"):
                loop("#pragma omp simd", vector + body)

    def stores(self, elements: Elements, index: Index) -> list[str]:
        if self.update is None:
            return [
                f"{address(self.code, n.output, index)} = {elements.get(n.output, index)};"
                for n in self.stored
            ]
        target, value = self.update.inputs[:2]
        cell = address(
            self.code, target, window_index(self.code, views.window_of(self.update), index)
        )
        return [assignment(self.update, cell, elements.get(value, broadcast_index(value, index)))]


def _counting(name: str, start: str, stop: str) -> str:
    return f"for (int64_t {name} = {start}; {name} < {stop}; {name}++)"


def assignment(node: Node, cell: str, value: str) -> str:
    """The statement by which an `update` or a `scatter` stores one element."""
    if node.attrs["mode"] == "add":
        value = str(template("add", node.output.dtype)).format(cell, value)
    return f"{cell} = {value};"


def element_of(code: Code, lazy: set[Node], value: Value, index: Sequence[str]) -> str:
    """Read one element, here and now."""
    elements = Elements(code, lazy)
    text = elements.get(value, tuple(index))
    elements.flush()
    return text
