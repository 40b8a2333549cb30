"""Expansions of writes, reductions, sorting and linear algebra."""

from __future__ import annotations

import math

import numpy as np

from dy2st.export.onnx.expanding import expands, operator
from dy2st.graph.builder import current
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import coordinate, expanded, flattened, indexed, length, size_product
from dy2st.graph.ops.control import as_test, repeat
from dy2st.graph.ops.elementwise import absolute, cast, equal, exp, isnan, log, where
from dy2st.graph.ops.indexing import INDEX, gather, indices_along
from dy2st.graph.ops.reductions import anywhere, arg_reduce, reduce
from dy2st.graph.types import ArrayType


def _strides(x: Value) -> list[Value]:
    return [size_product(views.shape_of(x)[axis + 1 :]) for axis in range(x.rank)]


def _flat_positions(x: Value, window: views.Window) -> Value:
    """Where the elements of a window lie in the flattened array."""
    corner: Value = views.ZERO
    for start, stride in zip(window.starts, _strides(x)):
        corner += start * stride
    positions = cast(corner, INDEX)
    for axis, step, stride in zip(window.axes, window.steps, _strides(x)):
        if axis is not None:
            positions += coordinate(window.shape, axis) * cast(step * stride, INDEX)
    return views.broadcast_to(positions, window.shape)


def _put(x: Value, positions: Value, values: Value, reduction: str) -> Value:
    operands = flattened(x), flattened(positions), flattened(values)
    flat = operator(
        *operands, op_type="ScatterElements", like=operands[0].type, reduction=reduction
    )
    return views.reshape(flat, *views.shape_of(x))


@expands
def _view(x: Value, *numbers: Value, axes: views.Axes) -> Value | None:
    followed = [axis for axis in axes if axis is not None]
    if len(set(followed)) == len(followed):
        return None
    return gather(flattened(x), _flat_positions(x, views.Window.unflatten(axes, numbers)))


@expands
def _update(x: Value, value: Value, *numbers: Value, axes: views.Axes, mode: str) -> Value:
    window = views.Window.unflatten(axes, numbers)
    values = views.broadcast_to(value, window.shape)
    return _put(x, _flat_positions(x, window), values, "none" if mode == "set" else "add")


@expands
def _scatter(x: Value, values: Value, *indices: Value, mode: str) -> Value:
    shape = views.shape_of(x)
    positions = gather(views.reshape(views.iota(size_product(shape)), *shape), *indices)
    if mode == "add":
        return _put(x, positions, values, "add")
    # ONNX leaves open which of several values for one place is kept, so make them all the last.
    positions = flattened(positions)
    order = views.iota(length(positions, 0))
    last = _put(views.zeros(INDEX, [size_product(shape)]), positions, order, "max")
    return _put(x, positions, gather(flattened(values), gather(last, positions)), "none")


def _widened(x: Value) -> Value:
    """ONNX has sums and products of neither bools nor narrow integers."""
    return x if x.dtype.kind == "f" else cast(x, INDEX)


@expands
def _reduce(x: Value, *, kind: str, axes: tuple[int, ...]) -> Value | None:
    if not axes:
        return x
    op_type = f"Reduce{dict(add='Sum', multiply='Prod', maximum='Max', minimum='Min')[kind]}"
    wide, like = _widened(x), reduce.infer(_widened(x), kind=kind, axes=axes)
    result = operator(wide, Constant(np.array(axes)), op_type=op_type, like=like, keepdims=0)
    if x.dtype.kind != "f" or kind in ("add", "multiply"):
        return result
    return where(reduce(isnan(x), kind="add", axes=axes), math.nan, result)


@expands
def _arg_reduce(x: Value, *, kind: str, axis: int) -> Value:
    op_type, like = f"Arg{kind[3:].title()}", arg_reduce.infer(x, kind=kind, axis=axis)
    result = operator(_widened(x), op_type=op_type, like=like, axis=axis, keepdims=0)
    if x.dtype.kind != "f":
        return result
    has_nan = reduce(isnan(x), kind="add", axes=(axis,))
    return where(has_nan, arg_reduce(isnan(x), kind="argmax", axis=axis), result)


@expands
def _cumsum(x: Value, *, axis: int) -> Value:
    return operator(_widened(x), Constant(axis), op_type="CumSum", like=_widened(x).type)


@expands
def _matmul(left: Value, right: Value, *, cotangent: int | None = None) -> Value | None:
    return None if _widened(left) is left else _widened(left) @ _widened(right)


@expands
def _argsort(x: Value, *, stable: bool) -> Value:
    def ascending(keys: Value) -> Value:
        count = views.reshape(cast(length(keys, -1), INDEX), views.ONE)
        like = [keys.type, ArrayType(INDEX, keys.shape)]
        return current().emit(operator, [keys, count], {"op_type": "TopK", "largest": 0}, like)[1]

    if x.dtype.kind != "f":
        return ascending(_widened(x))
    order = ascending(where(isnan(x), math.inf, x))
    nans_last = ascending(_widened(isnan(gather(x, *indices_along(order, -1)))))
    return gather(order, *indices_along(nans_last, -1))


@expands
def _sort(x: Value) -> Value:
    return gather(x, *indices_along(_argsort(x, stable=True), -1))


@expands
def _searchsorted(vector: Value, keys: Value, *, side: str) -> Value:
    def precedes(a: Value, b: Value) -> Value:
        return (a < b) | (isnan(b) & ops.logical_not(isnan(a)))

    column = expanded(keys, -1)
    before = (
        precedes(vector, column) if side == "left" else ops.logical_not(precedes(column, vector))
    )
    return reduce(cast(before, INDEX), kind="add", axes=(keys.rank,))


def _eliminated(matrix: Value, *rights: Value) -> list[Value]:
    """Gauss-Jordan with partial pivoting: the determinant's sign and log, then the solutions."""
    rows = views.iota(length(matrix, -1))

    def step(k: Value, sign: Value, size: Value, *sides: Value) -> list[Value]:
        here = cast(k, INDEX)
        candidates = where(rows >= here, absolute(indexed(sides[0], -1, k)), -1)
        best = arg_reduce(candidates, kind="argmax", axis=candidates.rank - 1)
        is_here, is_best = (expanded(equal(rows, expanded(row, -1)), -1) for row in (here, best))
        tops = [reduce(where(is_best, x, 0), kind="add", axes=(x.rank - 2,)) for x in sides]
        sides = tuple(where(is_best, expanded(indexed(x, -2, k), -2), x) for x in sides)
        pivot, column = indexed(tops[0], -1, k), expanded(indexed(sides[0], -1, k), -1)
        tops = [expanded(top / expanded(where(equal(pivot, 0), 1, pivot), -1), -2) for top in tops]
        sign = where(equal(best, here), sign, -sign) * ops.sign(pivot)
        cleared = (where(is_here, top, x - column * top) for x, top in zip(sides, tops))
        return [sign, size + log(absolute(pivot)), *cleared]

    zeros = views.zeros(matrix.dtype, views.shape_of(matrix)[:-2])
    sign, size, _, *solved = repeat(length(matrix, -1), [zeros + 1, zeros, matrix, *rights], step)
    return [sign, size, *solved]


@expands
def _slogdet(matrix: Value) -> list[Value]:
    return _eliminated(matrix)


@expands
def _det(matrix: Value) -> Value:
    sign, size = _eliminated(matrix)
    return sign * exp(size)


@expands
def _solve(matrix: Value, right: Value) -> list[Value]:
    sign, _, solution = _eliminated(matrix, right)
    is_singular = anywhere(equal(sign, 0))
    return [where(is_singular, math.nan, solution), ops.logical_not(as_test(is_singular))]
