"""Arithmetic on Python ints that needs more than 64 bits on the way to its result."""

from __future__ import annotations

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Conditions, Value, register
from dy2st.graph.ops.elementwise import Elementwise, cast, not_equal


class MultiplyModulo(Elementwise):
    """`(left * right + addend) % modulus`."""

    def expand(self, left: Value, right: Value, addend: Value, modulus: Value) -> Value:
        """This may overflow, so a target must check it as any other arithmetic."""
        return (left * right + addend) % modulus

    def requires(self, left: Value, right: Value, addend: Value, modulus: Value) -> Conditions:
        yield all(value.type.is_int for value in (left, right, addend, modulus))
        yield not_equal(modulus, 0)

    def content(self, *operands: Value) -> dims.Dim | None:
        modulus = operands[-1].type.content
        return dims.unknown([0], [modulus - 1]) if dims.least(modulus) >= 0 else None

    def evaluate(self, left: int, right: int, addend: int, modulus: int) -> int:
        return (left * right + addend) % modulus


class DivideIntegers(Elementwise):
    """`top / bottom`, rounded once. It may be hoisted past its check, so it never raises."""

    is_exact = True

    def expand(self, top: Value, bottom: Value) -> Value:
        return cast(top, float, python=True) / cast(bottom, float, python=True)

    def requires(self, top: Value, bottom: Value) -> Conditions:
        yield top.type.is_int and bottom.type.is_int

    def result_dtype(self, *operands: Value, **attrs: object) -> np.dtype:
        return np.dtype(float)

    def evaluate(self, top: int, bottom: int) -> float:
        return top / bottom if bottom else 0.0


multiply_modulo = register("multiply_modulo", MultiplyModulo())
divide_integers = register("divide_integers", DivideIntegers())
