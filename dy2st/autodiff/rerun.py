"""Runs a block a second time without its effects.

A check has passed already, so it is left out. What a host call returned is written to a tape on
the first run and read back on each later one. A tape is an ordinary array, so that unlike a stack
it can be read any number of times, and can leave the graph.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from dy2st.autodiff.calls import is_custom, no_rule
from dy2st.autodiff.carrying import carry, grown, keep
from dy2st.graph import dims
from dy2st.graph.builder import Builder, current
from dy2st.graph.copying import Copier
from dy2st.graph.ir import Block, Constant, Node, Value, as_value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import indexed, size_product
from dy2st.graph.ops.control import TRUE, UNLIMITED, call, select, stop_gradient, undefined, while_
from dy2st.graph.ops.elementwise import cast, maximum
from dy2st.graph.ops.functions import Function, function_of
from dy2st.graph.types import ArrayType, is_differentiable


def record(block: Block, when: Value = TRUE) -> Block:
    """Make a block write its tapes, and return its replay, whose params are those very tapes.

    What happens while `when` is false goes unrecorded, so it must not be replayed.
    """
    muter = _Muter()
    with Builder(Block()).active():
        replay = muter.block(block)
    for original, gap in muter.gaps:
        assert original.node is not None
        blank: list[Value] = [Constant(np.zeros(0, dtype)) for dtype in (original.dtype, np.int64)]
        tapes = carry(block, [original.node], blank, partial(_write_after, original, when))
        carry(replay, gap.nodes[:1], [views.ZERO, views.ZERO], partial(_read, gap, tapes))
        replay.params += tapes
    return replay


def muted(function: Function) -> Function:
    """The same function, for inputs on which it has already returned."""
    if not function.may_not_return:
        return function
    with Builder(Block()).active():
        return Function(function.name, _Muter().block(function.body))


class _Muter(Copier):
    def __init__(self) -> None:
        super().__init__()
        self.gaps: list[tuple[Value, Block]] = []
        """Each result of an effect, and the block that is to read it back."""

    def node(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if function := function_of(node):
            return function.derived(muted).emit(inputs, [value.type for value in node.outputs])
        if node.op.effect:
            return [self.gap(node, output, inputs) for output in node.outputs]
        if node.op is while_ and inputs[0] == UNLIMITED:
            inputs[0] = Constant(dims.INT_MAX - 1)  # it is known to end, so it may be removed
        return super().node(node, inputs)

    def blocks(self, node: Node) -> list[Block]:
        if not is_custom(node):
            return super().blocks(node)
        body, *rule = node.blocks  # the rule has yet to run, so it keeps its effects
        return [self.block(body), *map(Copier(self.copies).block, rule)]

    def gap(self, node: Node, output: Value, inputs: list[Value]) -> Value:
        """The result still depends on the operands, so that differentiating it is still refused."""
        if not isinstance(output.type, ArrayType):
            return undefined(kind=output.type)
        sources = [value for value in inputs if is_differentiable(value.type)]
        with current().inside(Block([Value(value.type) for value in sources])) as gap:
            gap.results = [undefined(kind=output.type)]
        self.gaps.append((output, gap))
        attrs = {"results": 1, "refusal": no_rule(node)}
        return current().append(call, sources, [output.type], attrs, [gap]).output


def _write_after(value: Value, when: Value, node: Node, *tapes: Value) -> list[Value]:
    keep(node)
    return select(when, lambda: _write(value, *tapes), lambda: tapes, list(map(grown, tapes)))


def _write(value: Value, elements: Value, sizes: Value) -> list[Value]:
    """One tape takes the elements, and the other those sizes that are not constants."""
    shape = views.shape_of(value)
    for size in shape:
        if not isinstance(size, Constant):
            sizes = _appended(sizes, cast(size, np.int64), views.ONE)
    value, count = cast(stop_gradient(value), value.dtype), size_product(shape)
    return [_appended(elements, views.reshape(value, count) if shape else value, count), sizes]


def _appended(tape: Value, value: Value, count: Value) -> Value:
    end = views.dim(tape, axis=0)
    longer = views.resize(tape, end + count)
    return views.write(longer, views.whole(longer).along(0, end, count), value)


def _read(gap: Block, tapes: list[Value], node: Node, *places: Value) -> list[Value]:
    gap.results[0], *ends = item_at(node.output.type, tapes, *places)
    return ends


def item_at(kind: ArrayType, tapes: list[Value], element_at: Value, size_at: Value) -> list[Value]:
    """The value at some places of the two tapes, and then the places of the next one."""
    (elements, sizes), shape = tapes, []
    for size in kind.shape:
        if not isinstance(size, int):
            size = maximum(cast(indexed(sizes, 0, size_at), int, python=True), 0)
            size_at = size_at + 1
        shape.append(as_value(size))
    count = size_product(shape)
    if shape:
        flat = views.read(elements, views.whole(elements).along(0, element_at, count))
        value = views.reshape(flat, *shape)
    else:
        value = cast(indexed(elements, 0, element_at), kind.dtype, kind.python)
    return [value, element_at + count, size_at]
