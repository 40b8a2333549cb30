"""The arguments on which a call to a library is rehearsed: the true ones, or made-up ones."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dy2st.graph.ir import Constant, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import Mark
from dy2st.graph.ops.elementwise import Elementwise
from dy2st.graph.types import ArrayType
from dy2st.support.settings import no_warnings
from dy2st.trace.state import current

MAX_STEPS = 100
_SAFE = ("reduce", "matmul", "reshape", "gather", "iota", "cumsum")


def true_samples(operands: Sequence[Value]) -> Iterator[list[Any]]:
    """What the operands are on the call being traced, if a few safe steps can tell."""
    outside, found = current().outside, dict[Value, Any]()

    def compute(value: Value) -> Any:
        if isinstance(value, Constant):
            return value.data
        if value not in found and (path := outside.source_of(value)):
            found[value] = outside.things[path]
        if value not in found:
            if len(found) > MAX_STEPS or not (node := value.node) or not _is_safe(node):
                raise LookupError
            first, *rest = map(compute, node.inputs)
            first = np.copy(first) if node.op.consumes else first
            found[value] = (
                first if isinstance(node.op, Mark) else node.op.evaluate(first, *rest, **node.attrs)
            )
        return found[value]

    try:
        with no_warnings(), np.errstate(all="ignore"):
            samples = list(map(compute, operands))
    except (LookupError, ArithmeticError, ValueError, RecursionError):
        return
    yield [
        np.array(it, v.dtype, order="C") if v.is_array else it for v, it in zip(operands, samples)
    ]


def _is_safe(node: Node) -> bool:
    """The checks ahead of it have not run. Those of a constant window were made while tracing."""
    if node.op in (views.view, views.update):
        is_fixed = all(isinstance(number, Constant) for number in views.window_of(node).numbers)
        return is_fixed and node.inputs[0].type.static_size is not None
    return isinstance(node.op, Elementwise | Mark) or node.op.name in _SAFE


def sample_of(value: Value, size: int, integer: int) -> Any:
    """Data that most functions accept: rising fractions, and positive definite matrices."""
    if isinstance(value, Constant):
        return value.data
    if not isinstance(value.type, ArrayType):
        return None
    if not value.shape:
        return value.type.scalar_class(0.5 if value.dtype.kind in "fc" else integer)
    shape = [dim if isinstance(dim, int) else size for dim in value.shape]
    if value.dtype.kind not in "fc":
        return np.full(shape, integer, value.dtype)
    data = np.linspace(0.1, 0.9, np.prod(shape)).reshape(shape)
    if len(shape) > 1:
        data = data + shape[-1] * np.eye(shape[-2], shape[-1])
    return data.astype(value.dtype)


def samples_of(operands: Sequence[Value]) -> Iterator[list[Any]]:
    yield from true_samples(operands)
    sizes = [
        dim for value in operands if value.is_array for dim in value.shape if isinstance(dim, int)
    ]
    for size, integer in itertools.product(dict.fromkeys([8, *sizes]), (1, 0, 3)):
        yield [sample_of(value, size, integer) for value in operands]
