"""Rewrites the primitives that ONNX lacks, or ONNX Runtime lacks in float64, in terms of others."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dy2st.export.lowering import Lowering, cannot_export
from dy2st.graph.builder import Builder, Op, current
from dy2st.graph.ir import Block, Constant, Graph, Node, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import coordinate, expanded, flattened, indexed, length, size_product
from dy2st.graph.ops.control import as_test, repeat
from dy2st.graph.ops.elementwise import absolute, cast, equal, exp, isinf, isnan, log, sqrt, where
from dy2st.graph.ops.indexing import INDEX, gather, indices_along
from dy2st.graph.ops.reductions import arg_reduce, reduce
from dy2st.graph.passes.dead_code import remove_dead_code
from dy2st.graph.types import ArrayType


class Operator(Op):
    """An ONNX operator as a graph op. Its result has the type `like`."""

    name, shareable = "onnx", False

    def infer(self, *operands: Value, op_type: str, like: ArrayType, **attrs: Any) -> ArrayType:
        return like


operator = Operator()


def pointwise(op_type: str, *operands: Value, **attrs: Any) -> Value:
    like = operands[0].type.with_shape(ops.joint_shape([value.shape for value in operands]))
    return operator(*operands, op_type=op_type, like=like, **attrs)


class Expanding(Lowering):
    target = "ONNX"

    def __init__(self) -> None:
        super().__init__()
        self.changed = False

    def copy(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        arrays = (v for v in (*inputs, *node.outputs) if isinstance(v.type, ArrayType))
        if any(value.dtype.kind == "c" for value in arrays):
            what, fix = f"`{node.op.name}` on complex numbers", "keep the two parts in real arrays."
            cannot_export(self.target, what, fix, node.location)
        expansion = EXPANSIONS.get(node.op.name)
        found = expansion(*inputs, **node.attrs) if expansion else None
        if found is None:
            return super().copy(node, inputs)
        self.changed = True
        pairs = zip(found if isinstance(found, list) else [found], node.outputs)
        return [cast(new, old.dtype, old.type.python) for new, old in pairs]


def expanded_graph(graph: Graph) -> Graph:
    """An expansion may use primitives that have expansions of their own."""
    while True:
        body, expanding = Block(graph.body.params), Expanding()
        with Builder(body).active():
            body.results = expanding.inline(graph.body, body.params)
        remove_dead_code(body)
        graph = Graph(graph.name, body)
        if not expanding.changed:
            return graph


EXPANSIONS: dict[str, Callable[..., Any]] = {}
"""By primitive: `(*operands, **attrs)` gives its results, or None to leave it as it is."""


def expands(function: Callable[..., Any]) -> Callable[..., Any]:
    EXPANSIONS[function.__name__.lstrip("_")] = function
    return function


def expands_in_float64(function: Callable[..., Value]) -> Callable[..., Any]:
    name = function.__name__.lstrip("_")
    EXPANSIONS[name] = lambda x: function(x) if x.dtype == np.float64 else None
    return function


def _filled(like: Value, number: Any) -> Value:
    return views.broadcast_to(Constant(like.dtype.type(number)), views.shape_of(like))


def _on_integers(name: str, result: Callable[[Value], Value]) -> None:
    EXPANSIONS[name] = lambda x: None if x.dtype.kind == "f" else result(x)


for _name in ("floor", "ceil", "rint"):
    _on_integers(_name, lambda x: x)
for _name in ("isnan", "isinf"):
    _on_integers(_name, lambda x: _filled(x, 0))

EXPANSIONS |= {
    "conjugate": lambda x: x,
    "imag": lambda x: _filled(x, 0),
    "not_equal": lambda a, b: ops.logical_not(equal(a, b)),
    "isfinite": lambda x: ops.logical_not(isnan(x) | isinf(x)),
    "exp2": lambda x: ops.power(2, x),
    "log2": lambda x: log(x) / math.log(2),
    "log10": lambda x: log(x) / math.log(10),
    "cbrt": lambda x: ops.copysign(absolute(x) ** (1 / 3), x),
    "broadcast_size": lambda a, b: where(equal(a, 1), b, a),
}


@expands
def _trunc(x: Value) -> Value:
    return where(x < 0, ops.ceil(x), ops.floor(x)) if x.dtype.kind == "f" else x


@expands
def _signbit(x: Value) -> Value:
    return (x < 0) | (1 / x < 0)


@expands
def _copysign(size: Value, sign: Value) -> Value:
    return absolute(size) * (1 - 2 * cast(ops.signbit(sign), size.dtype))


@expands
def _sign(x: Value) -> Value:
    return where(isnan(x), x, pointwise("Sign", x))


@expands
def _scale(g: Value, slope: Value) -> Value:
    return where(equal(g, 0), g, g * slope)


@expands
def _where(test: Value, yes: Value, no: Value) -> Value | None:
    return (test & yes) | (ops.logical_not(test) & no) if yes.dtype == bool else None


@expands
def _logical_not(x: Value) -> Value | None:
    return None if x.dtype == bool else equal(x, 0)


@expands
def _negative(x: Value) -> Value | None:
    return 0 - x if x.dtype.kind == "u" else None


@expands
def _hypot(left: Value, right: Value) -> Value:
    sizes = absolute(left), absolute(right)
    large, small = ops.maximum(*sizes), ops.minimum(*sizes)
    ratio = small / where(equal(large, 0), 1, large)
    return where(isinf(left) | isinf(right), math.inf, large * sqrt(1 + ratio * ratio))


@expands
def _expm1(x: Value) -> Value:
    power = exp(x)
    # The rounding errors of `power - 1` and `log(power)` cancel.
    near_zero = where(equal(power, 1), x, (power - 1) * (x / log(power)))
    return where(absolute(x) < 1, near_zero, power - 1)


@expands
def _log1p(x: Value) -> Value:
    total = 1 + x
    near_zero = where(equal(total, 1), x, log(total) * (x / (total - 1)))
    return where(absolute(x) < 0.5, near_zero, log(total))


@expands_in_float64
def _tan(x: Value) -> Value:
    return ops.sin(x) / ops.cos(x)


@expands_in_float64
def _sinh(x: Value) -> Value:
    return ops.tanh(x) * ops.cosh(x)


@expands_in_float64
def _cosh(x: Value) -> Value:
    return 0.5 * (exp(x) + exp(-x))


@expands_in_float64
def _arctan(x: Value) -> Value:
    """The float32 angle, plus the tangent of its error, which equals so small an error."""
    x = ops.maximum(ops.minimum(x, 1e30), -1e30)
    rough = cast(ops.arctan(cast(x, np.float32)), x.dtype)
    sine, cosine = ops.sin(rough), ops.cos(rough)
    return rough + (x * cosine - sine) / (cosine + x * sine)


@expands
def _arctan2(rise: Value, run: Value) -> Value:
    slope = where(isinf(rise) & isinf(run), 1, absolute(rise / run))
    angle = ops.arctan(where(equal(rise, 0) & equal(run, 0), 0, slope))
    return ops.copysign(where(ops.signbit(run), math.pi - angle, angle), rise)


@expands_in_float64
def _arcsin(x: Value) -> Value:
    return ops.arctan2(x, sqrt((1 - x) * (1 + x)))


@expands_in_float64
def _arccos(x: Value) -> Value:
    return ops.arctan2(sqrt((1 - x) * (1 + x)), x)


@expands_in_float64
def _arcsinh(x: Value) -> Value:
    size = absolute(x)
    moderate = ops.log1p(size + size * size / (1 + sqrt(1 + size * size)))
    return ops.copysign(where(size > 1e8, log(size) + math.log(2), moderate), x)


@expands_in_float64
def _arccosh(x: Value) -> Value:
    moderate = ops.log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1))
    return where(x > 1e8, log(x) + math.log(2), moderate)


@expands_in_float64
def _arctanh(x: Value) -> Value:
    return 0.5 * (ops.log1p(x) - ops.log1p(-x))


def _safe_divisor(bottom: Value) -> Value:
    """An integer division by zero would stop the runtime, where NumPy gives 0."""
    return bottom if bottom.dtype.kind == "f" else where(equal(bottom, 0), 1, bottom)


@expands
def _fmod(top: Value, bottom: Value) -> Value:
    if top.dtype.kind == "f":
        return pointwise("Mod", top, bottom, fmod=1)
    bottom = _safe_divisor(bottom)
    return top - pointwise("Div", top, bottom) * bottom


def _wraps(rest: Value, bottom: Value) -> Value:
    """Whether flooring, rather than truncating, takes one more step."""
    return ops.not_equal(rest, 0) & ops.bitwise_xor(rest < 0, bottom < 0)


@expands
def _remainder(top: Value, bottom: Value) -> Value:
    rest = ops.fmod(top, bottom)
    return where(_wraps(rest, bottom), rest + bottom, rest)


@expands
def _floor_divide(top: Value, bottom: Value) -> Value:
    rest = ops.fmod(top, bottom)
    step = cast(_wraps(rest, bottom), top.dtype)
    if top.dtype.kind == "f":
        return where(equal(bottom, 0), top / bottom, ops.rint((top - rest) / bottom) - step)
    return where(equal(bottom, 0), 0, pointwise("Div", top, _safe_divisor(bottom)) - step)


@expands
def _power(base: Value, exponent: Value) -> Value | None:
    """ONNX Runtime's power of integers goes through a float, and so loses digits."""
    if base.dtype.kind == "f":
        return None

    def step(_: Value, product: Value, square: Value, rest: Value) -> list[Value]:
        is_odd = equal(rest & 1, 1)
        return [where(is_odd, product * square, product), square * square, rest // 2]

    base, exponent = cast(base, base.dtype), cast(exponent, base.dtype)
    return repeat(8 * base.dtype.itemsize, [_filled(base | exponent, 1), base, exponent], step)[0]


def _shifted(x: Value, count: Value, direction: str) -> Value:
    bits = pointwise("BitShift", cast(x, np.uint64), cast(count, np.uint64), direction=direction)
    return where((count < 0) | (count > 63), 0, cast(bits, x.dtype))


@expands
def _left_shift(x: Value, count: Value) -> Value:
    return _shifted(x, count, "LEFT")


@expands
def _right_shift(x: Value, count: Value) -> Value:
    sign = 0 - cast(x < 0, x.dtype)
    return ops.bitwise_xor(_shifted(ops.bitwise_xor(x, sign), count, "RIGHT"), sign)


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
def _matmul(left: Value, right: Value) -> Value | None:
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
    is_singular = reduce(equal(sign, 0), kind="add", axes=tuple(range(sign.rank)))
    return [where(is_singular, math.nan, solution), ops.logical_not(as_test(is_singular))]
