"""Tells a cotangent that is zero all around a point from one that is zero only at it.

The first kind is structural: `where` discarded the element, or nothing read it. It makes even an
infinite slope irrelevant. The second kind, as in `cos(sqrt(x))` at 0, leaves 0 * inf undetermined.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from dy2st.graph.ir import Node, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops import views
from dy2st.graph.ops.control import TRUE, Mark
from dy2st.graph.ops.functions import Invoke
from dy2st.graph.ops.indexing import gather, scatter
from dy2st.graph.ops.linalg import matmul
from dy2st.graph.ops.models import SlopedLike
from dy2st.graph.ops.reductions import cumsum, reduce
from dy2st.graph.types import is_differentiable

MAX_DEPTH = 24
"""How many steps of an expression are read, so that a long chain converts in linear time."""

_SAME_ZEROS = {ops.negative, ops.conjugate, ops.cast, ops.imag, ops.divide, views.copy}
_MOVES = {views.view, views.reshape, views.resize, views.update, gather, scatter, cumsum, reduce}


def _sources(node: Node) -> list[Value]:
    if isinstance(node.op, Mark):
        return node.inputs[-1:] if node.op.passes_gradient else []
    return [value for value in node.reads() if is_differentiable(value.type)]


class Dependence:
    """How later values depend on some results. Reading `through_products` repeats each `matmul`."""

    def __init__(self, results: Sequence[Value], through_products: bool = False) -> None:
        self.results, self.through_products = results, through_products
        self.known = dict.fromkeys(results, True)
        self.masks: dict[Value, Value] = {}

    def follows(self, value: Value) -> bool:
        """Whether a value moves when the results do."""
        pending = [value]
        while pending:
            if (last := pending[-1]) in self.known:
                pending.pop()
                continue
            sources = _sources(last.node) if last.node and last.born > self.results[0].born else []
            unseen = [source for source in sources if source not in self.known]
            if (found := any(map(self.known.get, sources))) or not unseen:
                self.known[last] = found
            else:
                pending.append(unseen[-1])
        return self.known[value]

    def may_be_nonzero(self, value: Value, depth: int = MAX_DEPTH) -> Value:
        """A mask, which broadcasts to the value: is it nonzero, here or once the results move?"""
        if value in self.results:
            return TRUE
        if value not in self.masks:
            is_read = value.node is not None and depth > 0 and self.follows(value)
            mask = self._read(value.node, depth - 1) if value.node and is_read else None
            self.masks[value] = ops.cast(value, bool) if mask is None else mask
        return self.masks[value]

    def _read(self, node: Node, depth: int) -> Value | None:
        op, inputs = node.op, node.inputs
        mask = functools.partial(self.may_be_nonzero, depth=depth)

        def indicator(value: Value, dtype: np.dtype) -> Value:
            if not is_differentiable(value.type):
                return value
            return views.broadcast_to(ops.cast(mask(value), dtype), views.shape_of(value))

        if op in _SAME_ZEROS or isinstance(op, Mark):
            return mask(_sources(node)[0])
        if op in (ops.multiply, ops.scale):
            return mask(inputs[0]) & mask(inputs[1])
        if op in (ops.add, ops.subtract, ops.complex_):
            left, right = map(mask, inputs)
            return TRUE if TRUE in (left, right) else left | right
        if op is ops.where:
            yes, no = map(mask, inputs[1:])
            return (inputs[0] & yes) | (ops.logical_not(inputs[0]) & no)
        if op in _MOVES or (op is matmul and self.through_products):
            if all(mask(source) == TRUE for source in _sources(node)):
                return TRUE
            dtype = np.finfo(node.output.dtype).dtype
            return ops.cast(op(*(indicator(value, dtype) for value in inputs), **node.attrs), bool)
        return TRUE if isinstance(op, ops.Elementwise | Invoke) else None

    def replaced(self, value: Value, new: Value) -> Value:
        """A value as its element-wise steps would make it, were `new` in place of the results."""

        @functools.cache
        def copied(value: Value, depth: int) -> Value:
            if value in self.results:
                return new
            node = value.node
            if not (node and depth and isinstance(node.op, ops.Elementwise | SlopedLike)):
                return value
            operands = [copied(operand, depth - 1) for operand in node.inputs]
            return value if operands == node.inputs else node.op(*operands, **node.attrs)

        return copied(value, MAX_DEPTH)
