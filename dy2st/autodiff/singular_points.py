"""Mends the chain rule where it multiplies zero by infinity, or passes through a kink.

The rules take a zero cotangent to outweigh any slope. That is wrong where the zero is an accident
of the point, and there the slope becomes NaN. The other way round, an infinite cotangent is
stopped by a factor that is zero, and by an even function at zero.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from dy2st.autodiff.activity import flows
from dy2st.graph.ir import Block, Constant, Node, Op, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import swapped
from dy2st.graph.ops.control import as_test, select
from dy2st.graph.ops.dependence import Dependence
from dy2st.graph.ops.elementwise import logical_not as is_zero
from dy2st.graph.ops.linalg import matmul
from dy2st.graph.ops.models import sloped_like
from dy2st.graph.ops.reductions import anywhere, reduce
from dy2st.graph.ops.special import erf, erfc
from dy2st.graph.passes.dataflow import reachable


def _is_steep_power(base: Value, exponent: Value) -> Value:
    real = ops.cast(exponent, float)
    return is_zero(base) & (real < 1) & ops.not_equal(real, 0)


def _is_unit(x: Value) -> Value:
    return is_zero(1 - x * x)


ROOTS: dict[tuple[Op, int], Callable[..., Value]] = {
    **{(op, 0): is_zero for op in (ops.sqrt, ops.cbrt)},
    **{(op, 0): _is_unit for op in (ops.arcsin, ops.arccos, ops.arccosh)},
    (ops.power, 0): _is_steep_power,
}
"""Where the slope of an op by the operand at some position is infinite."""
POLES: dict[tuple[Op, int], Callable[..., Value]] = {
    **{(op, 0): is_zero for op in (ops.log, ops.log2, ops.log10)},
    (ops.log1p, 0): lambda x: is_zero(1 + x),
    (ops.arctanh, 0): _is_unit,
    (ops.divide, 1): lambda top, bottom: is_zero(bottom),
}
"""Here the result is infinite too, so it matters only if a later op makes it finite again."""
STEEP = ROOTS | POLES
SATURATING = {
    *((op, 0) for op in (ops.exp, ops.exp2, ops.expm1, ops.tanh, ops.arctan, ops.power, erf, erfc)),
    *((ops.divide, 1), (ops.power, 1), (ops.arctan2, 0), (ops.arctan2, 1)),
}
MAX_STEPS_FROM_POLE = 4
"""A longer reach would take in most divisions, and slow their gradients by half."""


class SingularPoints:
    def __init__(self, forward: Block, active: set[Value]) -> None:
        self.active = active
        places = [
            (node, position)
            for node in forward.walk()
            for position, operand in enumerate(node.inputs)
            if operand in active
        ]
        saturated = latest = {n.inputs[k] for n, k in places if (n.op, k) in SATURATING}
        for _ in range(MAX_STEPS_FROM_POLE):
            latest = {v for value in latest if value.node for v in value.node.inputs} - saturated
            saturated = saturated | latest
        self.steep = {
            (node, k)
            for node, k in places
            if (node.op, k) in ROOTS or ((node.op, k) in POLES and node.output in saturated)
            if may_be_steep(node, k)
        }
        sources = defaultdict(list)
        for source, target in flows(forward):
            if not _is_even(target.node) and target.op is not matmul:
                sources[target].append(source)
        self.unbounded = reachable((node.inputs[k] for node, k in self.steep), sources)
        """The values whose cotangent may be infinite, up to the ops that stop it."""
        self.cubed = reachable((n.inputs[0] for n, _ in self.steep if n.op is ops.cbrt), sources)

    def mended(self, change: Value, node: Node, position: int, g: Any) -> Value:
        """What a rule gave for one operand, from the cotangent `g`."""
        if (node, position) in self.steep and (near := Dependence(node.outputs)).follows(g):
            is_steep = STEEP[node.op, position](*node.inputs)
            is_unknown = is_steep & is_zero(g) & near.may_be_nonzero(g)
            change = change * ops.nan_where(is_unknown, ops.number_like(1, change))
        if node.output in self.unbounded:
            if node.op is matmul:
                return _past_zero_factors(change, node, position, g)
            if (is_flat := self.flat_places(node, position)) is not None:
                change = ops.zeroed(change, is_flat)
        if node.op in (ops.absolute, ops.hypot):
            return _through_kink(change, node, node.inputs[position], g)
        return change

    def flat_places(self, node: Node, position: int) -> Value | None:
        """Where a slope of zero outweighs an infinite cotangent."""
        if _is_even(node):
            return is_zero(node.output if node.op is ops.hypot else node.inputs[0])
        if node.op is ops.multiply or (node.op in (ops.divide, ops.power) and position == 1):
            other = node.inputs[1 - position]
            if isinstance(other, Constant) and not other.shape and other.data:
                return None
            # In `cbrt(x * x * x)`, each factor's zero would hide the slope by the others.
            return None if other in self.active and node.output in self.cubed else is_zero(other)
        return None


def _is_even(node: Node | None) -> bool:
    if node is None or node.op not in (ops.multiply, ops.power):
        return node is not None and node.op in (ops.absolute, ops.hypot)
    left, right = node.inputs
    if node.op is ops.multiply:
        return left is right
    return isinstance(right, Constant) and not right.shape and right.data in (2, 4, 6, 8)


def may_be_steep(node: Node, position: int) -> bool:
    if node.op is ops.power and isinstance(exponent := node.inputs[1], Constant):
        if not exponent.shape and exponent.data.real >= 1:
            return False
    return STEEP[node.op, position] is _is_unit or not _is_positive(node.inputs[position])


def _is_positive(value: Value, or_zero: bool = False, depth: int = 6) -> bool:
    """Whether its form alone says so, as that of `1 + exp(x)` does."""
    if isinstance(value, Constant):
        return value.dtype.kind == "f" and not value.shape and bool(value.data > 0)
    if (node := value.node) is None or not depth or value.dtype.kind != "f":
        return False
    if node.op in (ops.exp, ops.cosh) or (or_zero and _is_even(node)):
        return True
    if node.op is ops.add:
        return any(
            _is_positive(one, or_zero, depth - 1) and _is_positive(other, True, depth - 1)
            for one, other in (node.inputs, node.inputs[::-1])
        )
    keeps_sign = node.op in (views.view, views.reshape, reduce, ops.sqrt)
    return keeps_sign and _is_positive(node.inputs[0], or_zero, depth - 1)


def _past_zero_factors(change: Value, node: Node, position: int, g: Value) -> Value:
    """The same product, in which the zeros of the other matrix leave no NaN."""

    def mended() -> list[Value]:
        other = swapped(node.inputs[1 - position])
        again = matmul(*(g, other)[:: -1 if position else 1], cotangent=1 - position)
        return [ops.where(ops.isnan(change), again, change)]

    has_nan = as_test(anywhere(ops.isnan(change)))
    return sloped_like(select(has_nan, mended, lambda: [change], [change.type])[0], change)


def _through_kink(change: Value, node: Node, x: Value, g: Value) -> Value:
    """At zero a length has the mean of its slopes, 0. The mean of their squares is not 0."""
    at_kink, near = is_zero(node.output), Dependence(node.outputs)
    if node.op is ops.absolute and x.dtype.kind == "f":
        if (side := Dependence([ops.sign(x)])).follows(g):  # as in `sign(x) * log1p(abs(x))`
            right, left = (side.replaced(g, ops.number_like(sign, x)) for sign in (1, -1))
            change = ops.where(at_kink, (right - left) * 0.5, change)
        elif not near.follows(g):
            return change
    is_unknown = at_kink & near.may_be_nonzero(g)
    return sloped_like(change, change + ops.where(is_unknown, x, 0) * math.nan)
