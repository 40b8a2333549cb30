"""Expansions of writes, reductions, sorting and linear algebra."""

from __future__ import annotations

import math

import numpy as np

from dy2st.export.onnx.expanding import expands, expands_in_float64, operator
from dy2st.export.onnx.integers import ordered, widened
from dy2st.graph.builder import current
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import coordinate, expanded, flattened, indexed, length, size_product
from dy2st.graph.ops.control import as_test, repeat
from dy2st.graph.ops.elementwise import absolute, cast, equal, exp, isnan, log, where
from dy2st.graph.ops.indexing import INDEX, gather, indices_along
from dy2st.graph.ops.reductions import anywhere, arg_reduce, cumsum, reduce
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
    operands = flattened(widened(x)), flattened(positions), flattened(widened(values))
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
def _resize(x: Value, *shape: Value) -> Value | None:
    return None if widened(x) is x else views.resize(widened(x), *shape)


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


def _reduced_by(op_type: str, x: Value, axes: tuple[int, ...]) -> Value:
    like = reduce.infer(x, kind="add", axes=axes)
    return operator(x, Constant(np.array(axes)), op_type=op_type, like=like, keepdims=0)


def _reduced_integers(x: Value, kind: str, axes: tuple[int, ...]) -> Value:
    """ONNX Runtime's own reductions go through floats, which lose the last digits."""
    shape, kept = views.shape_of(x), [axis for axis in range(x.rank) if axis not in axes]
    outer, count = [shape[axis] for axis in kept], size_product([shape[axis] for axis in axes])
    lines = views.reshape(views.transpose(x, [*kept, *axes]), *outer, count)
    if kind == "add":
        padded = views.resize(widened(lines), *outer, count + 1)
        return indexed(cumsum(padded, axis=len(outer)), -1, count)
    if kind == "multiply":
        ones = views.zeros(INDEX, outer) + 1
        return repeat(count, [ones], lambda k, rest: [rest * indexed(widened(lines), -1, k)])[0]
    best = arg_reduce(lines, kind=f"arg{kind[:3]}", axis=len(outer))
    return indexed(gather(lines, *indices_along(expanded(best, -1), -1)), -1, views.ZERO)


@expands
def _reduce(x: Value, *, kind: str, axes: tuple[int, ...]) -> Value | None:
    if not axes:
        return x
    if x.dtype.kind in "iu":
        return _reduced_integers(x, kind, axes)
    if x.dtype == bool:
        is_any = kind in ("add", "maximum")
        count = _reduced_by(
            "ReduceSum", cast(x if is_any else ops.logical_not(x), np.float32), axes
        )
        return count > 0 if is_any else equal(count, 0)
    if kind == "add":  # NumPy adds in pairs, so float32 does not drift there
        return _reduced_by("ReduceSum", cast(x, np.float64), axes)
    if kind == "multiply":
        return _reduced_by("ReduceProd", x, axes)
    extreme = _reduced_by(f"Reduce{kind[:3].title()}", x, axes)
    return where(reduce(isnan(x), kind="add", axes=axes), math.nan, extreme)


@expands
def _arg_reduce(x: Value, *, kind: str, axis: int) -> Value:
    op_type, like = f"Arg{kind[3:].title()}", arg_reduce.infer(x, kind=kind, axis=axis)
    result = operator(ordered(x), op_type=op_type, like=like, axis=axis, keepdims=0)
    if x.dtype.kind != "f":
        return result
    has_nan = reduce(isnan(x), kind="add", axes=(axis,))
    return where(has_nan, arg_reduce(isnan(x), kind="argmax", axis=axis), result)


@expands
def _cumsum(x: Value, *, axis: int) -> Value:
    return operator(widened(x), Constant(axis), op_type="CumSum", like=widened(x).type)


@expands
def _matmul(left: Value, right: Value, *, cotangent: int | None = None) -> Value | None:
    return None if widened(left) is left else widened(left) @ widened(right)


@expands
def _argsort(x: Value, *, stable: bool) -> Value:
    def ascending(keys: Value) -> Value:
        count = views.reshape(cast(length(keys, -1), INDEX), views.ONE)
        like = [keys.type, ArrayType(INDEX, keys.shape)]
        return current().emit(operator, [keys, count], {"op_type": "TopK", "largest": 0}, like)[1]

    if x.dtype.kind != "f":
        return ascending(ordered(x))
    order = ascending(where(isnan(x), math.inf, x))
    nans_last = ascending(widened(isnan(gather(x, *indices_along(order, -1)))))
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
    """Gauss's elimination with partial pivoting, in the order of LAPACK's steps.

    It gives the determinant's sign and log, the triangular matrix, and the right-hand sides.
    """
    rows = views.iota(length(matrix, -1))

    def step(k: Value, sign: Value, size: Value, *sides: Value) -> list[Value]:
        here = cast(k, INDEX)
        candidates = where(rows >= here, absolute(indexed(sides[0], -1, k)), -1)
        best = arg_reduce(candidates, kind="argmax", axis=candidates.rank - 1)
        is_here, is_best = (expanded(equal(rows, expanded(row, -1)), -1) for row in (here, best))
        tops = [reduce(where(is_best, x, 0), kind="add", axes=(x.rank - 2,)) for x in sides]
        sides = tuple(
            where(is_here, expanded(top, -2), where(is_best, expanded(indexed(x, -2, k), -2), x))
            for x, top in zip(sides, tops)
        )
        pivot = indexed(tops[0], -1, k)
        factors = indexed(sides[0], -1, k) / expanded(where(equal(pivot, 0), 1, pivot), -1)
        is_below, factors = expanded(rows > here, -1), expanded(factors, -1)
        sign = where(equal(best, here), sign, -sign) * ops.sign(pivot)
        cleared = (where(is_below, x - factors * expanded(t, -2), x) for x, t in zip(sides, tops))
        return [sign, size + log(absolute(pivot)), *cleared]

    zeros = views.zeros(matrix.dtype, views.shape_of(matrix)[:-2])
    return repeat(length(matrix, -1), [zeros + 1, zeros, matrix, *rights], step)


@expands_in_float64
def _slogdet(matrix: Value) -> list[Value]:
    return _eliminated(matrix)[:2]


@expands_in_float64
def _det(matrix: Value) -> Value:
    sign, size, _ = _eliminated(matrix)
    return sign * exp(size)


@expands_in_float64
def _solve(matrix: Value, right: Value) -> list[Value]:
    sign, _, triangle, right = _eliminated(matrix, right)
    rows = expanded(views.iota(size := length(matrix, -1)), -1)

    def substitute(trip: Value, rest: Value) -> list[Value]:
        column = indexed(triangle, -1, k := size - 1 - trip)
        found = expanded(indexed(rest, -2, k) / expanded(indexed(column, -1, k), -1), -2)
        above = where(rows < cast(k, INDEX), rest - expanded(column, -1) * found, rest)
        return [where(equal(rows, cast(k, INDEX)), found, above)]

    (solution,) = repeat(size, [right], substitute)
    return [solution, ops.logical_not(as_test(anywhere(equal(sign, 0))))]
