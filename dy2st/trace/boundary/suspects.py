"""Tests, in the graph, that hold wherever NumPy could have reported an error, and seldom else."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from dy2st.graph.ir import Op, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops.control import FALSE, TRUE, as_test
from dy2st.graph.ops.reductions import anywhere
from dy2st.graph.types import ArrayType

_DIVIDING = (ops.floor_divide, ops.remainder, ops.fmod)
_WRAPPING = (ops.add, ops.subtract, ops.multiply, ops.negative, ops.absolute)


class Step(NamedTuple):
    """A primitive that was asked for, even if the builder folded it or had it already."""

    op: Op
    inputs: list[Value]
    attrs: dict[str, Any]
    outputs: list[Value]

    @property
    def results(self) -> list[Value]:
        """Those of NumPy's types: Python's own numbers have no such errors."""
        return [v for v in self.outputs if isinstance(v.type, ArrayType) and not v.type.python]

    def may_fail(self) -> bool:
        kinds = {value.dtype.kind for value in self.results}
        if self.op is ops.cast:
            source, target = self.inputs[0].dtype, self.attrs["dtype"]
            return bool(kinds - {"b"}) and source.kind in "fc" and not np.can_cast(source, target)
        if kinds & {"i", "u"} and isinstance(self.op, ops.Ufunc):
            return self.op in _DIVIDING or (self.op in _WRAPPING and not self.outputs[0].shape)
        is_exact = self.op.is_exact and self.attrs.get("mode") != "add"
        is_exact |= self.attrs.get("kind") in ("maximum", "minimum")
        return bool(kinds & {"f", "c"}) and not is_exact

    def drops_imaginary_part(self) -> bool:
        return self.op is ops.cast and self.inputs[0].dtype.kind == "c" != self.attrs["dtype"].kind

    def is_suspect(self, underflow: bool, closely: bool = False) -> Value:
        """To look `closely` at an array costs more, and raises fewer false alarms."""
        if self.drops_imaginary_part():
            return TRUE
        if self.outputs[0].dtype.kind in "iu" and isinstance(self.op, ops.Elementwise):
            return somewhere(self._is_out_of_range())
        inexact = (value for value in self.results if value.dtype.kind in "fc")
        tests = [self._has_left_the_reals(value, closely or not value.shape) for value in inexact]
        if underflow and self.op not in (ops.add, ops.subtract):
            result = self.outputs[0]
            if not isinstance(self.op, ops.Elementwise) or result.dtype.kind == "c":
                return TRUE
            tests.append(ops.absolute(result) <= np.finfo(result.dtype).tiny)
        return either(map(somewhere, tests))

    def _has_left_the_reals(self, result: Value, closely: bool) -> Value:
        if not closely or result.dtype.kind == "c" or not isinstance(self.op, ops.Ufunc):
            return ops.logical_not(ops.isfinite(result))
        # A loop over scalars often carries an infinity or a NaN, and to hand one on is no error.
        had_nan = reduce(operator.or_, map(ops.isnan, self.inputs))
        was_finite = reduce(operator.and_, map(ops.isfinite, self.inputs))
        return (ops.isnan(result) & ops.logical_not(had_nan)) | (ops.isinf(result) & was_finite)

    def _is_out_of_range(self) -> Value:
        limits, divisor = np.iinfo(self.outputs[0].dtype), self.inputs[-1]
        if self.op in _DIVIDING:
            return ops.equal(divisor, 0) | ops.equal(divisor, -1 if limits.min else 0)
        floats = [ops.cast(value, np.float64) for value in self.inputs]
        true = floats[0] if self.op is ops.cast else self.op(*floats)
        margin = limits.max * 2.0**-50  # for the rounding of 64-bit operands
        return ops.logical_not((true >= limits.min + margin) & (true <= limits.max - margin))


def either(tests: Iterable[Value]) -> Value:
    return reduce(operator.or_, tests, FALSE)


def somewhere(mask: Value) -> Value:
    return as_test(anywhere(mask))


def any_not_finite(values: Iterable[Value]) -> Value:
    return either(somewhere(ops.logical_not(ops.isfinite(value))) for value in values)
