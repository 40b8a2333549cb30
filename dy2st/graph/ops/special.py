"""The special functions of `math`, on Python floats. Where Python raises, they give NaN or inf."""

from __future__ import annotations

import math
from collections.abc import Callable

from dy2st.graph.ir import Conditions, Gradients, Node, Value, register
from dy2st.graph.ops.elementwise import Elementwise, exp, log, rint, scale, tan, where
from dy2st.graph.types import FLOAT

_ASYMPTOTIC_FROM = 10
_SERIES = (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12)
"""The Bernoulli numbers B(2k), over 2k."""


class Special(Elementwise):
    def __init__(
        self, function: Callable[[float], float], slope: Callable[[Value, Value], Value]
    ) -> None:
        self.function, self.slope = function, slope

    def requires(self, x: Value) -> Conditions:
        yield x.type == FLOAT

    def evaluate(self, x: float) -> float:
        try:
            return self.function(x)
        except (OverflowError, ValueError) as error:
            return math.inf if isinstance(error, OverflowError) else math.nan

    def gradient(self, node: Node, g: Value) -> Gradients:
        return [scale(g, self.slope(node.inputs[0], node.output))]


def _bell(x: Value) -> Value:
    return exp(-x * x) * (2 / math.sqrt(math.pi))


def _digamma(x: Value) -> Value:
    """By reflection, recurrence and the asymptotic series, all of which can be differentiated."""
    is_negative = x < 0
    total = where(is_negative, -math.pi / tan((x - rint(x)) * math.pi), 0)
    x = where(is_negative, 1 - x, x)
    for _ in range(_ASYMPTOTIC_FROM):
        total, x = total - 1 / x, x + 1
    tail: Value | float = 0.0
    for coefficient in reversed(_SERIES):
        tail = (tail + coefficient) / (x * x)
    return total + log(x) - 0.5 / x - tail


erf = register("erf", Special(math.erf, lambda x, y: _bell(x)))
erfc = register("erfc", Special(math.erfc, lambda x, y: -_bell(x)))
gamma = register("gamma", Special(math.gamma, lambda x, y: y * _digamma(x)))
lgamma = register("lgamma", Special(math.lgamma, lambda x, y: _digamma(x)))
