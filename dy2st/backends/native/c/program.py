"""Writes a graph as C. No text of the user's ever enters it: only numbers do."""

from __future__ import annotations

import copy
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dy2st.backends.native.c.calls import write_invoke
from dy2st.backends.native.c.control import STATEMENTS
from dy2st.backends.native.c.draws import can_draw, draw
from dy2st.backends.native.c.elements import address, assignment, corner
from dy2st.backends.native.c.routines import ROUTINES
from dy2st.backends.native.c.writer import Writer, signature
from dy2st.backends.native.loops.lowering import kernel_nest, update_nest
from dy2st.backends.native.loops.totals import BLOCK
from dy2st.backends.native.scalars import OVERFLOW_TESTS, node_template
from dy2st.backends.native.schedule import fills, fusion, grouping
from dy2st.backends.native.schedule.coverage import PARALLEL_WORK, has_c_form, is_small
from dy2st.backends.native.schedule.tuning import tuned
from dy2st.errors import Location, integer_overflow, raise_at
from dy2st.graph import Graph
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops import control, views
from dy2st.graph.ops.elementwise import Elementwise, may_overflow
from dy2st.graph.ops.functions import function_of
from dy2st.graph.ops.indexing import gather
from dy2st.graph.ops.reductions import reduce
from dy2st.graph.passes.memory import MemoryPlan

HEADER = f"""#define PARALLEL_WORK {PARALLEL_WORK}
#define LANES {BLOCK}
#include "abi.h"
#include "support.h"

"""


def _raising(error: Callable[..., BaseException], location: Location | None, *values: Any) -> None:
    raise_at(error(*values), location)


@np.errstate(all="ignore")
def _evaluating(node: Node, *values: Any) -> Any:
    results = node.op.evaluate(*values, **node.attrs)
    return [results] if len(node.outputs) == 1 else results


class ProgramWriter(Writer):
    def __init__(self, graph: Graph) -> None:
        self.schedule(graph)
        super().__init__(self.plan)
        graph = self.graph
        self.receive(graph.body.params, "inputs", owned=False)
        self.block(graph.body)
        self.code.line(f"ctx->finish(ctx, {self.send(graph.body.results)});")
        main = self.code.source("void dy_main(dy_context *ctx, const dy_word *inputs)")
        has_the_cores = self.uses_threads and not self.code.calls_lapack  # its threads spin on
        self.source = f"#define HAS_THE_CORES {has_the_cores:d}\n{HEADER}{main}"

    def schedule(self, graph: Graph) -> None:
        self.graph = graph = tuned(graph)
        self.plan = MemoryPlan(graph, fusion.lazy_nodes(graph))
        self.groups = grouping.group_kernels(self.plan)
        self.plan.assign_owners()
        self.readers = self.find_readers()
        self.heirs, self.vacated = self.find_heirs(), set[Value]()
        loops = [control.Loop.of(node) for node in graph.walk() if node.op is control.while_]
        self.repeated = {node for loop in loops for node in loop.body.walk()}
        self.predecessors = {new: old for it in loops for old, new in zip(it.carried, it.nexts)}

    def for_function(self, graph: Graph) -> Writer:
        writer = copy.copy(self)
        writer.schedule(graph)
        writer.temporaries, writer.in_parallel = [], False
        return writer

    def description(self) -> tuple[Any, ...]:
        """What the runtime needs, besides the compiled function."""
        body = self.graph.body
        signatures = signature(body.params, self.graph.donated), signature(body.results)
        tables = tuple(self.callbacks), tuple(self.code.constants), tuple(self.loops)
        return *signatures, *tables, self.code.may_take_long, self.uses_threads

    def find_readers(self) -> dict[Value, set[Node | None]]:
        """For each array, the nodes that need its elements, directly or through lazy ones."""
        readers: dict[Value, set[Node | None]] = defaultdict(set)
        for block in self.graph.body.blocks():
            eager = [
                (n, n.inputs)
                for n in block.nodes
                if n not in self.plan.lazy and n.op is not views.dim
            ]
            for user, values in [*eager, (None, block.results)]:
                for source in (s for v in values if v.is_array for s in self.plan.sources(v)):
                    readers[source].add(user)
        return readers

    def block(self, block: Block) -> None:
        freed = list(self.plan.freed[block])
        running: grouping.Kernel | None = None
        with self.code.in_parts() as cut:
            for node in block.nodes:
                if running is None and self.kernels.is_idle:
                    self.release(freed)
                    cut()
                running = self.groups.get(node, running)
                if node in self.groups or node in self.plan.lazy:
                    self.measure(node)
                else:
                    self.statement(node)
                freed += [*self.plan.freed[node], *self.temporaries]
                if running is not None and node is running.members[-1]:
                    self.fused(running.members, freed)
                    running = None
                self.temporaries = []
            self.kernels.flush()
            self.release(freed)

    def release(self, values: list[Value]) -> None:
        while values:
            if (value := values.pop()) in self.heirs.values():
                self.vacated.add(value)  # the caller's memory, which needs no release
            else:
                self.code.release(value)

    def find_heirs(self) -> dict[Value, Value]:
        """The results that will be stored in an argument, and so are best made in its memory."""
        body = self.graph.body
        donated = [body.params[position] for position in self.graph.donated]
        kinds = Counter(value.type for value in donated)
        last = {
            result.type: result for result in body.results
        }  # stores come after what is returned
        lone = (it for it in donated if kinds[it.type] == 1 and not is_small(it.type))
        return {last[it.type]: it for it in lone if it.type in last and it.type.static_size}

    def allocate(self, value: Value) -> None:
        if (argument := self.heirs.get(value)) in self.vacated:
            self.code.place(value).data = self.code.place(argument).data
        else:
            self.code.allocate(value)

    def may_run_early(self, node: Node) -> bool:
        """Whether a statement need not wait for the nests before it."""
        if node.op is views.update or node.op is views.copy:  # it is a nest itself
            return node.op is views.copy or bool(views.window_of(node).shape)
        if node.op is views.dim:
            return True
        is_scalar = isinstance(node.op, Elementwise) or node.op is control.check
        is_apart = not any(v.is_array for v in node.inputs) and not may_overflow(node)
        return is_scalar and is_apart and not self.kernels.is_computing(node.inputs)

    def measure(self, node: Node) -> None:
        """Work out the sizes of a result, without computing it."""
        code, output, first = self.code, node.output, node.inputs[0]
        sizes: list[Any]
        if isinstance(node.op, Elementwise):
            sizes = ["1L"] * output.rank  # a type may say less than the operands' do
            for value in reversed([it for it in node.inputs if it.rank]):
                for k in range(-value.rank, 0):
                    sizes[k] = sizes[k] if value.shape[k] == 1 else code.place(value).sizes[k]
        elif node.op is reduce:
            sizes = [
                s for k, s in enumerate(code.place(first).sizes) if k not in node.attrs["axes"]
            ]
        elif node.op is gather:
            sizes = (
                code.place(node.inputs[1]).sizes + code.place(first).sizes[len(node.inputs) - 1 :]
            )
        elif node.op is views.copy:
            sizes = code.place(first).sizes
        else:
            given = node.inputs if node.op is views.iota else node.inputs[1 : 1 + output.rank]
            sizes = [code.place(size).data for size in given]
        code.set_sizes(output, sizes)

    def is_overwritten(self, node: Node) -> bool:
        return fills.is_overwritten(node.output, self.readers)

    def fused(self, members: list[Node], dying: list[Value]) -> None:
        blanks = [n for n in members if n.op is views.view and self.is_overwritten(n)]
        for node in blanks:
            self.allocate(node.output)
        if not (members := [node for node in members if node not in blanks]):
            return
        stored = [
            n for n in members if n.op is not reduce and self.readers[n.output] - set(members)
        ]
        spare = grouping.overwritable(members, dying, self.plan.lazy)
        for node in members:
            reused = next((v for v in spare if v.type == node.output.type and node in stored), None)
            if is_small(
                node.output.type
            ):  # its memory must outlive the block, as a carried one's does
                reused = self.predecessors.get(node.output) if node in stored else None
            if reused is not None and reused in spare and reused.type == node.output.type:
                spare.remove(reused)
                dying.remove(reused)
                self.code.place(node.output).data = self.code.place(reused).data
            elif node in stored or (node.op is reduce and node.output.shape):
                self.allocate(node.output)
        self.kernels.add(kernel_nest(members, stored, self.plan.lazy), members[0] in self.repeated)

    def statement(self, node: Node) -> None:
        if not self.may_run_early(node):
            self.kernels.flush()
        if function_of(node):
            write_invoke(self, node)
        elif can_draw(node):
            draw(self, node)
        elif not has_c_form(node):
            function = (
                node.attrs["function"] if node.op is control.host else partial(_evaluating, node)
            )
            count = sum(1 + (v.rank if v.is_array else 0) for v in node.outputs)
            self.code.line(f"dy_word {(results := self.code.fresh('w'))}[{count or 1}];")
            self.code.line(
                f"ctx->call({self.callback(function, node.inputs, node.outputs)}, {results});"
            )
            self.temporaries += [node.inputs[k] for k in node.op.consumes]
            self.receive(node.outputs, results)
        elif isinstance(node.op, Elementwise):
            self.arithmetic(node)
        elif routine := ROUTINES.get(node.op.name) or STATEMENTS.get(node.op.name):
            routine(self, node)
        else:
            getattr(self, f"write_{node.op.name}")(node)

    def arithmetic(self, node: Node) -> None:
        operands = list(map(self.code.name, node.inputs))
        if not may_overflow(node):
            return self.code.hold(node.output, str(node_template(node)).format(*operands))
        self.code.declare(node.output)
        test = OVERFLOW_TESTS[node.op.name].format(*operands, out=self.code.name(node.output))
        error = partial(_raising, partial(integer_overflow, node.location), node.location)
        self.code.line(f"if (UNLIKELY({test})) ctx->fail({self.callback(error, [])});")

    def write_check(self, node: Node) -> None:
        with self.code.braces(f"if (UNLIKELY(!{self.code.name(node.inputs[0])}))"):
            error = partial(_raising, node.attrs["error"], node.location)
            self.code.line(f"ctx->fail({self.callback(error, node.inputs[1:])});")
        self.temporaries = []

    def write_poll(self, node: Node) -> None:
        self.code.constants.append(node.attrs["flag"])
        flag = f"(volatile bool *)ctx->constants[{len(self.code.constants) - 1}]"
        self.code.hold(node.output, f"*{flag}")

    def write_dim(self, node: Node) -> None:
        self.code.hold(node.output, self.code.sizes(node.inputs[0])[node.attrs["axis"]])

    def write_view(self, node: Node) -> None:
        index = corner(self.code, views.window_of(node))
        self.code.hold(node.output, self.element(node.inputs[0], index))

    def write_copy(self, node: Node) -> None:
        self.measure(node)
        self.allocate(node.output)
        if not self.is_overwritten(node):
            self.kernels.add(kernel_nest([node], [node], self.plan.lazy), node in self.repeated)

    def write_reshape(self, node: Node) -> None:
        source = node.inputs[0]
        self.measure(node)
        if is_small(source.type) == is_small(node.output.type):
            self.code.place(node.output).data = self.code.place(source).data
        else:
            self.code.allocate(node.output)
            self.code.copy_bytes(self.code.name(node.output), self.code.name(source), source)
            self.code.release(source)

    def write_update(self, node: Node) -> None:
        (target, value), window = node.inputs[:2], views.window_of(node)
        if window.shape:
            self.kernels.add(update_nest(node, self.plan.lazy), node in self.repeated)
        else:
            cell = address(self.code, target, corner(self.code, window))
            self.code.line(assignment(node, cell, self.code.name(value)))
        self.hand_on(target, node.output)

    def write_undefined(self, node: Node) -> None:
        if node.output.is_array:
            self.make_room(node.output, ["0L"] * node.output.rank)
        else:
            self.code.hold(node.output, "{0}")

    write_new_stack = write_undefined
