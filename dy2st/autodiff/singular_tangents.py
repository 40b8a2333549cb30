"""What `singular_points` does for cotangents, for tangents.

The rules take a zero tangent to outweigh any slope, which is wrong where the zero is an accident.
The other way round, an infinite tangent is stopped by a factor that stays zero.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Mapping
from functools import reduce

from dy2st.autodiff.singular_points import MAX_STEPS_FROM_POLE, ROOTS, SATURATING, may_be_steep
from dy2st.graph.ir import Block, Constant, Node, Value, is_constant
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops.control import FALSE
from dy2st.graph.ops.dependence import Dependence
from dy2st.graph.ops.elementwise import logical_not as is_zero
from dy2st.graph.ops.models import sloped_like

_PRODUCTS = (ops.multiply, ops.scale)
_GROWING = (ops.exp, ops.exp2, ops.expm1, ops.cosh, ops.sinh)


class SingularTangents:
    def __init__(self, forward: Block, active: set[Value]) -> None:
        nodes = [node for node in forward.walk() if node.inputs and node.inputs[0] in active]
        self.steep = {node for node in nodes if (node.op, 0) in ROOTS and may_be_steep(node, 0)}
        models = (node.inputs[1] for node in forward.walk() if node.op is sloped_like)
        self.mended_products = {step for model in models for step in _steps_before(model, 3)}
        """Among these are the products in which a backward pass stops an infinite cotangent."""
        self.signs = {n.output for n in forward.walk() if n.op is ops.sign and _is_real(n.output)}

    def mended_term(
        self, term: Value, node: Node, position: int, tangents: Mapping[Value, Value]
    ) -> Value:
        """What the tangent of one operand adds to that of an element-wise result."""
        operand = node.inputs[position]
        if node in self.steep and position == 0 and (is_sharp := _is_sharp(node)) is not None:
            is_unknown = is_sharp & is_zero(tangents[operand]) & _moves(operand, tangents)
            term = term * ops.nan_where(is_unknown, ops.number_like(1, term))
        if node.op in _PRODUCTS and self.may_meet_infinity(node, operand):
            other = node.inputs[1 - position]
            if other.shape or not isinstance(other, Constant) or not other.data:
                is_flat = is_zero(other) & is_zero(tangents.get(other, FALSE))
                if node.op is ops.scale:  # a finite cotangent may jump, as a norm's slope does
                    is_flat &= is_zero(ops.isfinite(operand))
                term = ops.zeroed(term, is_flat)
        if (node.op, position) in SATURATING:
            for step in _steps_before(operand):
                if step.op in _GROWING:  # as in the tail of `1 / (1 + exp(x))`
                    has_overflowed = ops.isinf(step.output) & ops.isfinite(step.inputs[0])
                    is_flat = has_overflowed & ops.isinf(operand) & ops.isfinite(node.output)
                    term = ops.zeroed(term, is_flat)
        return term

    def may_meet_infinity(self, product: Node, operand: Value) -> bool:
        """A longer reach from a root would triple the code of a loop that has one."""
        return product in self.mended_products or not self.steep.isdisjoint(_steps_before(operand))

    def mended(self, tangent: Value, node: Node, tangents: Mapping[Value, Value]) -> Value:
        """At zero a length has the mean of its slopes, 0. The mean of their squares is not 0."""
        if node.op in _PRODUCTS and self.signs and _is_real(tangent):
            tangent = self.across_kinks(tangent, node, tangents)
        for step in () if node.op.is_linear else dict.fromkeys(_steps_before(node.output)):
            if (marker := self.marker(step, tangents)) is not None:
                unknown = ops.cast(ops.where(is_zero(step.output), marker, 0), tangent.dtype)
                tangent = sloped_like(tangent, tangent + unknown * math.nan)
        return tangent

    def marker(self, node: Node, tangents: Mapping[Value, Value]) -> Value | None:
        """For the length of a vector, a number through which a NaN slope can reach that vector."""
        x, y = node.inputs[0], node.inputs[-1]
        if node.op is ops.sqrt and node in self.steep:
            return tangents.get(x)
        if node.op is ops.hypot or (node.op is ops.absolute and not _is_real(x)):
            parts = ops.cast(x, node.output.dtype) + (y if _is_real(y) else ops.imag(y)) * math.pi
            return ops.where(_moves(x, tangents, 0) | _moves(y, tangents, 0), parts, 0)
        return None

    def across_kinks(self, tangent: Value, node: Node, tangents: Mapping[Value, Value]) -> Value:
        """As in `sign(x) * log1p(abs(x))`, where one sign meets another in the slope of `abs`."""
        for factor, other in (node.inputs, node.inputs[::-1]):
            steps = _steps_before(factor) if other in tangents else ()
            for step in dict.fromkeys(step for step in steps if step.output in self.signs):
                x = step.inputs[0]
                if (side := Dependence([step.output, ops.sign(x)])).follows(tangents[other]):
                    right, left = (side.replaced(tangent, ops.number_like(s, x)) for s in (1, -1))
                    tangent = ops.where(is_zero(x), (right + left) * 0.5, tangent)
        return tangent


def _is_real(value: Value) -> bool:
    return value.dtype.kind == "f"


def _is_sharp(node: Node) -> Value | None:
    """Where a root is steep enough to give a slope to a cube. A square root gives only a kink."""
    if node.op is ops.cbrt:
        return is_zero(node.inputs[0])
    if node.op is not ops.power or is_constant(is_mild := node.inputs[1] >= 0.5, True):
        return None
    return ROOTS[ops.power, 0](*node.inputs) & is_zero(is_mild)


def _moves(value: Value, tangents: Mapping[Value, Value], depth: int = 4) -> Value:
    """Whether it has a tangent, or owes the lack of one to an operand that passes through zero."""
    moves = ops.cast(tangents.get(value, FALSE), bool)
    if value in tangents and depth and value.node and isinstance(value.op, ops.Ufunc):
        pairs = [(is_zero(v), _moves(v, tangents, depth - 1)) for v in value.node.inputs]
        crosses = reduce(operator.or_, (zero & leaves for zero, leaves in pairs))
        for zero, leaves in pairs if value.op is ops.multiply else ():
            crosses &= is_zero(zero) | leaves
        moves |= crosses
    return moves


def _steps_before(value: Value, depth: int = MAX_STEPS_FROM_POLE) -> Iterator[Node]:
    """The last few element-wise steps that made a value."""
    while value.node and value.op is sloped_like:
        value = value.node.inputs[1]
    if depth and (node := value.node) and isinstance(node.op, ops.Elementwise):
        yield node
        for operand in dict.fromkeys(node.inputs):
            yield from _steps_before(operand, depth - 1)
