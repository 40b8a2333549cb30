"""A backward pass that can run any number of times, after its graph has ended.

A stack can be popped only once, and cannot leave its graph. So the forward pass ends by emptying
each into plain arrays, from which every backward pass fills a stack of its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dy2st.autodiff.activity import pushes_on
from dy2st.autodiff.carrying import carry, keep
from dy2st.autodiff.pullbacks import closed
from dy2st.autodiff.rerun import item_at
from dy2st.autodiff.reverse import backward_pass
from dy2st.autodiff.segments import MemoryLimit
from dy2st.graph.builder import Builder, current
from dy2st.graph.copying import Copier
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import size_product
from dy2st.graph.ops.control import new_stack, or_zeros, pop, push, repeat
from dy2st.graph.ops.elementwise import cast
from dy2st.graph.types import StackType


def emit_with_pullback(
    forward: Block, inputs: Sequence[Value], limit: MemoryLimit
) -> tuple[Block, list[Value]]:
    """Emit a block, and return the backward pass from its results. See `closed` for its form."""
    pullback = Block([Value(result.type) for result in forward.results])
    seeds = list(zip(forward.results, pullback.params))
    backward, reached = backward_pass(forward, inputs, seeds, {}, limit)
    stacks = [value for value in backward.captures() if isinstance(value.type, StackType)]
    contents = [_counted(forward, stack) for stack in stacks]
    current().splice(forward)
    shelves = [Shelf.of(stack, *content) for stack, content in zip(stacks, contents)]
    with Builder(pullback).active():
        filled = {stack: shelf.as_stack() for stack, shelf in zip(stacks, shelves)}
        totals = dict(zip(reached, Copier(filled).inline(backward)))
        pullback.results = [or_zeros(totals.get(value), value) for value in inputs]
    return closed(pullback)


def _counted(forward: Block, stack: Value) -> list[Value]:
    """How many items a block pushes on a stack, and how many elements those have."""

    def count(node: Node, depth: Value, length: Value) -> list[Value]:
        size = size_product(views.shape_of(node.inputs[1]))
        keep(node)
        return [depth + 1, length + size]

    return carry(forward, pushes_on(forward, [stack]), [views.ZERO, views.ZERO], count)


@dataclass
class Shelf:
    kind: StackType
    depth: Value
    tapes: list[Value]
    """The elements of the items, from the bottom up, and those of their sizes that vary."""

    @staticmethod
    def of(stack: Value, depth: Value, length: Value) -> Shelf:
        item = stack.type.element
        varying = [axis for axis, size in enumerate(item.shape) if not isinstance(size, int)]

        def store(index: Value, stack: Value, end: Value, *tapes: Value) -> list[Value]:
            (stack, value), (elements, sizes) = pop(stack), tapes
            count = size_product(shape := views.shape_of(value))
            for k, axis in enumerate(varying):
                place = views.whole(sizes).at(0, (depth - 1 - index) * len(varying) + k)
                sizes = views.write(sizes, place, cast(shape[axis], sizes.dtype))
            place = views.whole(elements).along(0, end - count, count)
            if shape:
                elements = views.write(elements, place, views.reshape(value, count))
            else:
                elements = views.write(elements, place.at(0, 0), cast(value, value.dtype))
            return [stack, end - count, elements, sizes]

        sizes = views.zeros(np.dtype(np.int64), [depth * len(varying)])
        start = [stack, length, views.zeros(item.dtype, [length]), sizes]
        return Shelf(stack.type, depth, repeat(depth, start, store)[2:])

    def as_stack(self) -> Value:
        def load(index: Value, stack: Value, *places: Value) -> list[Value]:
            value, *ends = item_at(self.kind.element, self.tapes, *places)
            return [push(stack, value), *ends]

        return repeat(self.depth, [new_stack(kind=self.kind), views.ZERO, views.ZERO], load)[0]
