"""`%` and `&` on an int that may be past 64 bits, as in `(state * 1103515245 + 12345) % 2**31`.

The operand's own arithmetic is done again, in residues. Its first form is then dead code, and
takes its overflow check with it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Constant, Node, Op, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops.integers import multiply_modulo

_GROWING: set[Op] = {ops.multiply, ops.left_shift, ops.power}
_RING: set[Op] = {*_GROWING, ops.add, ops.subtract, ops.negative}
_BITWISE: set[Op] = {*_RING, ops.bitwise_and, ops.bitwise_or, ops.bitwise_xor, ops.invert}


def _wide_nodes(through: set[Op]) -> Callable[[Value], Node | None]:
    """Gives a value's node, if such ops make it from a product that may overflow."""

    @cache
    def wide_node(value: Value) -> Node | None:
        if (node := value.node) is None or node.op not in through or not value.type.is_int:
            return None
        if node.op in (ops.left_shift, ops.power) and not isinstance(node.inputs[1], Constant):
            return None
        grows = node.op in _GROWING and ops.may_overflow(node)
        return node if grows or any(map(wide_node, node.inputs)) else None

    return wide_node


def has_assumed_bounds(number: Value) -> bool:
    """Whether its bounds hold only because a product that overflowed would have been refused."""
    through = {*_BITWISE, ops.floor_divide, ops.absolute}
    return bool(_wide_nodes(through)(number)) and dims.fits_64_bits(number.type.content)


def _again(number: Value, leaf: Callable[[Value], Value]) -> Value:
    """A number's wide arithmetic, on other operands."""
    wide_node = _wide_nodes(_BITWISE)

    @cache
    def again(value: Value) -> Value:
        node = wide_node(value)
        return node.op(*map(again, node.inputs)) if node else leaf(value)

    return again(number)


def _low_bits(number: Value) -> Value:
    """NumPy's integers wrap around."""
    return ops.cast(_again(number, lambda leaf: ops.cast(leaf, np.int64)), int, python=True)


def masked(left: Value, right: Value) -> Value:
    wide_node = _wide_nodes(_BITWISE)
    number, mask = (right, left) if wide_node(right) else (left, right)
    if not wide_node(number) or wide_node(mask):
        return left & right
    if isinstance(is_negative := mask < 0, Constant):
        return (number if is_negative.data else _low_bits(number)) & mask
    # A negative mask keeps the high bits, so only then may the arithmetic see its true operands.
    checked = _again(
        number, lambda v: v if isinstance(v, Constant) else ops.where(is_negative, v, 0)
    )
    return ops.where(is_negative, checked, _low_bits(number)) & mask


def remainder(number: Value, modulus: Value) -> Value:
    if not modulus.type.is_int:
        return number % modulus
    is_power_of_two = (
        isinstance(modulus, Constant) and modulus.data > 0 and modulus.data.bit_count() == 1
    )
    wide_node = _wide_nodes(_BITWISE if is_power_of_two else _RING)
    if not wide_node(number):
        return number % modulus
    if is_power_of_two:
        return _low_bits(number) % modulus

    def product(left: Value, right: Value | int, addend: Value | int = 0) -> Value:
        return multiply_modulo(left, right, addend, modulus)

    def power(base: Value, exponent: int) -> Value:
        if exponent < 2:
            return base if exponent else Constant(1)
        rest = power(product(base, base), exponent // 2)
        return product(rest, base) if exponent % 2 else rest

    @cache
    def reduced(value: Value) -> Value:
        """A number that fits, with the same residue."""
        if (node := wide_node(value)) is None:
            return value
        left, right = node.inputs[0], node.inputs[-1]
        if node.op is ops.add:
            left, right = (right, left) if right.op is ops.multiply else (left, right)
            factors = (
                left.node.inputs if left.node and left.op is ops.multiply else [left, Constant(1)]
            )
            return product(reduced(factors[0]), reduced(factors[1]), reduced(right))
        if node.op is ops.multiply:
            return product(reduced(left), reduced(right))
        if not (node.op in _GROWING and isinstance(right, Constant)):
            return product(reduced(right), -1, reduced(left) if node.op is ops.subtract else 0)
        if node.op is ops.left_shift:
            return product(reduced(left), power(Constant(2), right.data))
        return (
            product(power(reduced(left), right.data - 1), reduced(left))
            if right.data
            else product(Constant(1), 1)
        )

    return reduced(number)
