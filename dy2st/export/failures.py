"""Other engines have no exceptions, so a graph carries the number of the first check that fails.

From then on no open-ended loop makes a trip, and `report` stops the run on the way out.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from dy2st.errors import IntegerOverflow, Location
from dy2st.graph import Graph
from dy2st.graph.builder import Builder, current
from dy2st.graph.copying import Copier
from dy2st.graph.ir import Block, Constant, Node, Op, Value
from dy2st.graph.ops import control
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.passes.dataflow import handovers, reachable
from dy2st.graph.passes.dead_code import remove_dead_code
from dy2st.graph.types import ArrayType

NO_FAILURE = Constant(np.int64(0))
MAX_COUNTING_STEP = 2**12


class Failure(NamedTuple):
    cls: type[BaseException]
    message: str


class Report(Op):
    """`values = report(number, *values)`, unless the number picks `failures[number - 1]`."""

    name, effect = "report", True


report = Report()


def with_failures_reported(graph: Graph) -> Graph:
    body = Block(graph.body.params)
    with Builder(body).active():
        threader = _Threader(_overflowing(graph.body))
        body.results = threader.reported(threader.inline(graph.body, body.params))
    remove_dead_code(body)
    return Graph(graph.name, body)


def _overflowing(body: Block) -> set[Node]:
    """The arithmetic on Python ints that needs a check. No run is long enough for a counter's."""

    def is_small(value: Value) -> bool:
        return (
            isinstance(value, Constant) and not value.shape and abs(value.data) <= MAX_COUNTING_STEP
        )

    steps, flows = set(), defaultdict(list)
    for node in body.walk():
        if node.op in (ops.add, ops.subtract) and any(map(is_small, node.inputs)):
            steps.add(node)
        pairs = [(v, node.output) for v in node.inputs] if node in steps else []
        for source, target in handovers(node) if node.blocks else pairs:
            if isinstance(source.type, ArrayType) and source.type.is_int:
                flows[source].append(target)
    targets = {target for group in flows.values() for target in group}
    origins = {v for v in flows if v not in targets and not is_small(v)}
    large = reachable(origins, flows)
    risky = filter(ops.may_overflow, body.walk())
    return {node for node in risky if node not in steps or node.output in large}


class _Threader(Copier):
    def __init__(self, overflowing: set[Node]) -> None:
        super().__init__()
        self.overflowing = overflowing
        self.failure: Value = NO_FAILURE
        self.numbers: dict[Failure, int] = {}

    def reported(self, values: list[Value]) -> list[Value]:
        if self.failure == NO_FAILURE:
            return values
        types, attrs = [value.type for value in values], {"failures": tuple(self.numbers)}
        return current().append(report, [self.failure, *values], types, attrs).outputs

    def require(self, ok: Value, cls: type[BaseException], location: Location | None) -> None:
        place = location and f" at {location._replace(file=PurePath(location.file).name)}"
        failure = Failure(cls, f"{cls.__name__}{place or ''}")
        number = np.int64(self.numbers.setdefault(failure, len(self.numbers) + 1))
        keeps = ok | ops.logical_not(self.has_not_failed())
        self.failure = ops.where(keeps, self.failure, Constant(number))

    def has_not_failed(self) -> Value:
        return control.as_test(ops.equal(self.failure, 0))

    def node(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if node.op is control.check:
            self.require(inputs[0], exception_class(node.attrs["error"]), node.location)
            return []
        if node.op is control.while_:
            return self.loop(node, *inputs)
        if node.op is control.if_ and self.may_fail(node):
            return self.branch(node, inputs)
        outputs = super().node(node, inputs)
        if node in self.overflowing:
            self.require(_is_exact(node.op, inputs, outputs[0]), IntegerOverflow, node.location)
        return outputs

    def may_fail(self, node: Node) -> bool:
        inner = (it for block in node.blocks for it in block.walk())
        return any(it.op is control.check or it in self.overflowing for it in inner)

    def blocks(self, node: Node) -> list[Block]:
        """A call's blocks report for themselves, since a rule has no result to spare."""
        before, blocks = self.failure, []
        for block in node.blocks:
            blocks.append(copy := self.block(block))
            if self.failure != before:
                with current().inside(copy):
                    copy.results = self.reported(copy.results)
            self.failure = before
        return blocks

    def branch(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        before, blocks = self.failure, []
        for block in node.blocks:
            self.failure = before
            blocks.append(self.block(block))
            blocks[-1].results.append(self.failure)
        types = [*(value.type for value in node.outputs), NO_FAILURE.type]
        *outputs, self.failure = current().append(node.op, inputs, types, blocks=blocks).outputs
        return outputs

    def loop(self, node: Node, limit: Value, go: Value, *initials: Value) -> Sequence[Value]:
        is_open = not isinstance(limit, Constant) or limit == control.UNLIMITED
        types, carries = [value.type for value in node.outputs], self.may_fail(node)
        inputs = [limit, go & self.has_not_failed() if is_open else go, *initials]
        if carries:
            inputs.append(self.failure)
            types.append(NO_FAILURE.type)
            self.failure = Value(NO_FAILURE.type)
        param, body = self.failure, self.block(node.blocks[0])
        if carries:
            body.params.append(param)
            body.results.append(self.failure)
            with current().inside(body):
                body.results[0] &= self.has_not_failed() if is_open else control.TRUE
        outputs = current().append(node.op, inputs, types, blocks=[body]).outputs
        self.failure = outputs[-1] if carries else param
        return outputs[: len(node.outputs)]


def exception_class(error: Any) -> type[BaseException]:
    """The class of the exception that a check's `error` builds."""
    if isinstance(error, control.Refusal):
        return error.cls
    pending = [error.result]
    while pending:
        part = pending.pop(0)
        thing = getattr(part, "function", getattr(part, "value", None))
        cls = thing if isinstance(thing, type) else type(thing)
        if issubclass(cls, BaseException):
            return cls
        pending += getattr(part, "arguments", getattr(part, "options", ()))
    return RuntimeError


def _is_exact(op: Op, operands: list[Value], result: Value) -> Value:
    """A result that has wrapped is at least 2**64 from the true one, so floats can tell."""
    result, *floats = (ops.cast(value, np.float64) for value in (result, *operands))
    estimate = floats[0] * ops.exp2(floats[1]) if op is ops.left_shift else op(*floats)
    return control.as_test(ops.logical_not(ops.absolute(estimate - result) > 2.0**63))
