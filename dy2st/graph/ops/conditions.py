"""What the ops take on trust from their operands, in the terms of `Op.requires`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from dy2st.graph.ir import OPS, Conditions, Constant, Value

MAX_RANK = 32


def shape_of(x: Value) -> list[Value]:
    return [OPS["dim"](x, axis=axis) for axis in range(x.rank)]


def either(*tests: Value) -> Value:
    result: Value = Constant(False)
    for test in tests:
        result = Constant(True) if Constant(True) in (result, test) else result | test
    return result


def is_axis(axis: Any, rank: int) -> bool:
    return type(axis) is int and 0 <= axis < rank


def are_sizes(*sizes: Value) -> Conditions:
    yield len(sizes) <= MAX_RANK and all(size.type.is_int for size in sizes)
    yield from (size >= 0 for size in sizes)


def same_sizes(left: Sequence[Value], right: Sequence[Value]) -> Conditions:
    yield len(left) == len(right)
    yield from map(OPS["equal"], left, right)


def broadcast_together(*shapes: Sequence[Value]) -> Conditions:
    for sizes in zip_longest(*(shape[::-1] for shape in shapes), fillvalue=Constant(1)):
        kept = [size for size in sizes if size != Constant(1)]
        yield from (OPS["equal"](kept[0], size) for size in kept[1:])


def is_matrix(matrix: Value) -> Conditions:
    yield matrix.rank >= 2 and matrix.dtype.kind in "fc"


def is_square(matrix: Value) -> Conditions:
    yield from is_matrix(matrix)
    yield OPS["equal"](*shape_of(matrix)[-2:])
