"""Which part of an array a view can reach, given the tests that have held on the way to it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops.views import ONE, Window

MAX_DEPTH = 10

Sum: TypeAlias = list[tuple[int, Value]]
"""Ints, each with its coefficient."""


@dataclass(frozen=True)
class Facts:
    """Upper bounds on ints and their negatives. Types hold only those that are true everywhere."""

    limits: dict[tuple[int, Value], float] = field(default_factory=dict)

    def given(self, test: Value, outcome: bool = True) -> Facts:
        operands = test.node.inputs if test.node else []
        if test.op is ops.logical_not:
            return self.given(operands[0], not outcome)
        if test.op is (ops.bitwise_and if outcome else ops.bitwise_or):
            return self.given(operands[0], outcome).given(operands[1], outcome)
        if test.op in (ops.less, ops.less_equal) and all(v.type.is_int for v in operands):
            low, high = operands if outcome else operands[::-1]
            return self.ordered(low, high, gap=(test.op is ops.less) == outcome)
        return self

    def ordered(self, low: Value, high: Value, gap: int) -> Facts:
        """With `low + gap <= high`."""
        learned = {
            (1, low): min(self.limit(1, low), self.limit(1, high) - gap),
            (-1, high): min(self.limit(-1, high), self.limit(-1, low) - gap),
        }
        return Facts(self.limits | learned)

    def limit(self, sign: int, value: Value) -> float:
        bound = dims.greatest(sign * value.type.content)
        return min(bound, self.limits.get((sign, value), math.inf))

    def greatest(self, terms: Sum, depth: int = MAX_DEPTH) -> float:
        """An upper bound, found by putting the newest int's definition in its place."""
        total: Counter[Value] = Counter()
        for coefficient, value in terms:
            total[value] += coefficient
        terms = sorted(((c, v) for v, c in total.items() if c), key=lambda term: term[1].born)
        bound = sum(abs(c) * self.limit(1 if c > 0 else -1, v) for c, v in terms)
        if depth == 0 or not terms or isinstance(terms[-1][1], Constant):
            return bound
        *rest, (coefficient, value) = terms
        sign = 1 if coefficient > 0 else -1
        cases = [
            facts.greatest([*rest, *((coefficient * c, v) for c, v in parts)], depth - 1)
            for facts, parts in self.definitions(value)
        ]
        if not cases:
            return abs(coefficient) * self.limit(sign, value) + self.greatest(rest, depth - 1)
        each_is_a_bound = value.op is (ops.minimum if sign > 0 else ops.maximum)
        return min(bound, min(cases) if each_is_a_bound else max(cases))

    def definitions(self, value: Value) -> Iterator[tuple[Facts, Sum]]:
        """The sums of which an int equals one, each with what holds when it does."""
        operands = value.node.inputs if value.node else []
        if value.op in (ops.add, ops.subtract) and all(v.type.is_int for v in operands):
            yield self, [(1, operands[0]), (1 if value.op is ops.add else -1, operands[1])]
        elif value.op is ops.multiply and all(v.type.is_int for v in operands):
            factor, other = sorted(operands, key=lambda v: not isinstance(v, Constant))
            if isinstance(factor, Constant):
                yield self, [(factor.data, other)]
        elif value.op in (ops.where, ops.maximum, ops.minimum):
            for option, outcome in zip(operands[-2:], (True, False)):
                if self.limit(1, option) >= -self.limit(-1, value):
                    is_where = value.op is ops.where
                    yield self.given(operands[0], outcome) if is_where else self, [(1, option)]


def reach(window: Window, axis: int, size: int, facts: Facts) -> range:
    """Positions that include all those at which a window reads one axis of its source."""
    start, step, followed = window.starts[axis], window.steps[axis], window.axes[axis]
    lowest: Sum = [(1, start)]
    highest = lowest
    stride = math.gcd(*(c for symbols, c in dims.terms_of(start.type.content).items() if symbols))
    if followed is not None:
        if not isinstance(step, Constant):
            return range(size)
        count = window.shape[followed]
        facts, stride = facts.ordered(ONE, count, gap=0), math.gcd(stride, step.data)
        last = [(1, start), (step.data, count), (-step.data, ONE)]
        lowest, highest = (lowest, last) if step.data > 0 else (last, highest)
    high = min(facts.greatest(highest), size - 1)
    low = max(-facts.greatest([(-c, v) for c, v in lowest]), 0)
    offset, stride = dims.terms_of(start.type.content).get((), 0), stride or 1
    return range(int(low + (offset - low) % stride), int(high + 1), stride) or range(size)
