"""Element-wise primitives. Operands broadcast along missing axes and axes of constant size 1."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.dims import Dim
from dy2st.graph.ir import (
    OPS,
    Conditions,
    Constant,
    Gradients,
    Node,
    Op,
    Value,
    is_constant,
    register,
)
from dy2st.graph.ops.conditions import (
    broadcast_together,
    either,
    shape_of,
)
from dy2st.graph.types import DTYPES, PYTHON_KINDS, ArrayType


def joint_shape(shapes: Sequence[tuple[Dim, ...]]) -> tuple[Dim, ...]:
    def joint(sizes: list[Dim]) -> Dim:
        sizes = [size for size in sizes if size != 1] or [1]
        return next((size for size in sizes if isinstance(size, int)), sizes[0])

    rank = max(map(len, shapes))
    return tuple(joint([s[axis] for s in shapes if len(s) >= -axis]) for axis in range(-rank, 0))


def number_like(number: Any, like: Value) -> Constant:
    if like.type.is_int:
        return _int_constant(int(number))
    return Constant(like.type.scalar_class(number))


_int_constant = lru_cache(maxsize=1024)(Constant)
"""Most of the arithmetic that a trace does is on a few sizes and positions."""


class Elementwise(Op):
    """The gradient of one may have the result's shape: autodiff sums over the broadcast axes."""

    def result_dtype(self, *operands: Value, **attrs: Any) -> np.dtype:
        return operands[-1].dtype

    def content(self, *operands: Value) -> Dim | None:
        return None

    def infer(self, *operands: Value, **attrs: Any) -> ArrayType:
        dtype = self.result_dtype(*operands, **attrs)
        python = dtype in PYTHON_KINDS and all(value.type.python for value in operands)
        kind = ArrayType(dtype, joint_shape([value.shape for value in operands]), python)
        if kind.is_int and (content := self.content(*operands)) is not None:
            return kind.with_content(content if dims.is_small(content) else None)
        return kind

    def size_of(self, node: Node, axis: int) -> Value | None:
        axis -= node.output.rank
        sources = (v for v in node.inputs if v.rank >= -axis and v.shape[axis] != 1)
        return next((OPS["dim"](source, axis=source.rank + axis) for source in sources), None)

    def __call__(self, *operands: Any, **attrs: Any) -> Any:
        like = next((value for value in operands if isinstance(value, Value)), None)
        if like is not None:
            operands = tuple(v if isinstance(v, Value) else number_like(v, like) for v in operands)
        return super().__call__(*operands, **attrs)


class Ufunc(Elementwise):
    """A NumPy ufunc on operands that have the dtypes of one of its loops.

    On Python ints the arithmetic is checked: a result past 64 bits is an `IntegerOverflow`.
    """

    def __init__(self, ufunc: np.ufunc, rule: Callable[..., Gradients] | None) -> None:
        self.ufunc, self.evaluate = ufunc, ufunc
        if rule is not None:
            self.gradient = lambda node, g: rule(g, node.output, *node.inputs)

    def requires(self, *operands: Value) -> Conditions:
        dtypes = tuple(value.dtype for value in operands)
        yield self.ufunc.resolve_dtypes((*dtypes, None))[:-1] == dtypes
        yield from broadcast_together(*map(shape_of, operands))
        if all(value.type.is_int for value in operands):
            if self.name in ("floor_divide", "remainder", "fmod"):
                yield not_equal(operands[1], 0)
            elif self.name in ("power", "left_shift", "right_shift"):
                yield operands[1] >= 0

    def result_dtype(self, *operands: Value, **attrs: Any) -> np.dtype:
        return self.ufunc.resolve_dtypes((*(value.dtype for value in operands), None))[-1]

    def content(self, *operands: Value) -> Dim | None:
        if self.name in _SYMBOLIC and all(value.type.is_int for value in operands):
            return _SYMBOLIC[self.name](*(value.type.content for value in operands))
        return None

    def simplify(self, *operands: Value, **attrs: Any) -> Value | None:
        left, right = operands[0], operands[-1]
        if self.name in ("equal", "not_equal") and (flag := _flag_behind(left, right)):
            test, is_equal_if_set = flag
            if test.type == self.infer(*operands):
                return test if is_equal_if_set == (self.name == "equal") else logical_not(test)
        if left.type.is_int and right.type.is_int:
            if self.name in _DECIDABLE:
                answer = _DECIDABLE[self.name](left.type.content, right.type.content)
                return None if answer is None else _BOOLS[answer]
            content = self.content(*operands)
            if isinstance(content, int) and abs(content) <= dims.INT_MAX:
                return _int_constant(int(content))
            return next((value for value in operands if value.type.content == content), None)
        if self.name == "logical_not" and left.op is self and left.node:
            return left.node.inputs[0] if left.node.inputs[0].type == left.type else None
        if (absorbing := _ABSORBING.get(self.name)) in operands and not left.shape + right.shape:
            return absorbing if left.type.python and right.type.python else None
        if self.name == "power" and is_constant(right, 2) and not right.type.python:
            return left * left
        if left.dtype.kind != "c" and (neutral := _NEUTRAL.get((self.name, left.dtype.kind))):
            for kept, other in [(left, right), (right, left)][: 1 + (self.name != "divide")]:
                if is_constant(other, neutral[0]) and other.type.python >= kept.type.python:
                    return kept
        return None


def _flag_behind(number: Value, other: Value) -> tuple[Value, bool] | None:
    """The test that alone decides whether two integers are equal, and which way."""
    if not (number.node and isinstance(other, Constant) and other.dtype.kind == "i") or other.shape:
        return None
    test, *options = number.node.inputs or [number]
    if number.op is cast and test.dtype == bool:
        yes, no = 1, 0
    elif number.op is where and all(isinstance(it, Constant) and not it.shape for it in options):
        yes, no = (it.data for it in options)  # type: ignore[attr-defined]
    else:
        return None
    return (test, bool(yes == other.data)) if (yes == other.data) != (no == other.data) else None


def _negated(answer: bool | None) -> bool | None:
    return None if answer is None else not answer


_SYMBOLIC: dict[str, Callable[..., Dim]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "maximum": dims.maximum,
    "minimum": dims.minimum,
    "floor_divide": dims.floor_divide,
    "remainder": dims.remainder,
}
_DECIDABLE: dict[str, Callable[[Dim, Dim], bool | None]] = {
    "less": dims.is_less,
    "less_equal": lambda a, b: _negated(dims.is_less(b, a)),
    "equal": dims.is_equal,
    "not_equal": lambda a, b: _negated(dims.is_equal(a, b)),
}
_BOOLS = Constant(False), Constant(True)
_ABSORBING = {"bitwise_and": Constant(False), "bitwise_or": Constant(True)}
_NEUTRAL = {
    ("add", "i"): (0,),
    ("multiply", "i"): (1,),
    ("multiply", "f"): (1,),
    ("divide", "f"): (1,),
    ("bitwise_and", "b"): (True,),
    ("bitwise_or", "b"): (False,),
}


class Cast(Elementwise):
    """Converts as `astype` does, and between NumPy scalars and built-ins."""

    is_linear = True

    def requires(self, x: Value, *, dtype: Any, python: Any) -> Conditions:
        yield isinstance(dtype, np.dtype) and dtype in DTYPES
        yield python is False or (python is True and dtype in PYTHON_KINDS and not x.shape)

    def infer(self, x: Value, *, dtype: np.dtype, python: bool) -> ArrayType:  # type: ignore[override]
        kind = ArrayType(dtype, x.shape, python)
        if kind.is_int and x.dtype.kind in "biu" and x.dtype.itemsize < 8:
            limits = (0, 1) if x.dtype == bool else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
            return kind.with_content(dims.unknown(limits[:1], limits[1:]))
        return kind

    def evaluate(self, x: Any, *, dtype: np.dtype, python: bool) -> Any:
        x = np.asarray(x)
        return (x.real if x.dtype.kind == "c" and dtype.kind not in "bc" else x).astype(dtype)[()]

    def simplify(self, *operands: Value, **attrs: Any) -> Value | None:
        (x,) = operands
        if x.op is self and x.node and x.node.inputs[0].dtype == x.dtype:
            return self(x.node.inputs[0], **attrs)
        return x if (x.dtype, x.type.python) == (attrs["dtype"], attrs["python"]) else None

    def gradient(self, node: Node, g: Value) -> Gradients:
        return [g]  # autodiff gives every cotangent its value's dtype

    def __call__(self, x: Any, dtype: Any, python: bool = False) -> Value:  # type: ignore[override]
        return super().__call__(x, dtype=np.dtype(dtype), python=python)


class Where(Elementwise):
    is_exact = is_linear = True

    def requires(self, test: Value, yes: Value, no: Value) -> Conditions:
        yield test.dtype == bool and yes.dtype == no.dtype
        yield from broadcast_together(*map(shape_of, (test, yes, no)))

    def content(self, *operands: Value) -> Dim | None:
        low, high = dims.hull(value.type.content for value in operands[1:])
        return dims.unknown([low], [high])

    def evaluate(self, test: Any, yes: Any, no: Any) -> Any:
        return np.where(test, yes, no)[()]

    def simplify(self, *operands: Value, **attrs: Any) -> Value | None:
        test, yes, no = operands
        if isinstance(test, Constant) and not test.shape:
            taken = yes if test.data else no
            return taken if taken.type == self.infer(*operands) else None
        return None

    def gradient(self, node: Node, g: Value) -> Gradients:
        return None, self(node.inputs[0], g, 0), self(node.inputs[0], 0, g)

    def __call__(self, test: Any, yes: Any, no: Any) -> Value:  # type: ignore[override]
        if isinstance(yes, Value) != isinstance(no, Value):
            like = yes if isinstance(yes, Value) else no
            yes, no = (v if v is like else number_like(v, like) for v in (yes, no))
        return Op.__call__(self, test, yes, no)


class Scale(Elementwise):
    """`g * slope`, but 0 wherever `g` is, so that an unused infinite slope leaves no NaN."""

    linear_in = (0, 1)

    def expand(self, g: Value, slope: Value) -> Value:
        return where(equal(g, 0), g, g * slope)

    def requires(self, g: Value, slope: Value) -> Conditions:
        yield g.dtype == slope.dtype and g.dtype.kind in "fc"
        yield from broadcast_together(shape_of(g), shape_of(slope))

    def evaluate(self, g: Any, slope: Any) -> Any:
        product = np.multiply(g, slope)
        return np.where(g == 0, 0, product)[()] if np.isnan(product).any() else product

    def simplify(self, *operands: Value, **attrs: Any) -> Value | None:
        g, slope = operands
        if isinstance(slope, Constant) and np.isfinite(slope.data).all():
            return g * slope
        return g * slope if isinstance(g, Constant) and np.all(g.data) else None

    def gradient(self, node: Node, h: Value) -> Gradients:
        g, slope = node.inputs
        return self(h, slope), zeroed(self(g, h), logical_not(h))


def zeroed(change: Value, mask: Value) -> Value:
    """Mends `0 * inf` where it is known to be 0. The slopes stay, so higher orders miss no term."""
    return _sloped_like(where(mask, 0, change), change)


def nan_where(mask: Value, otherwise: Value) -> Value:
    """As a factor, this reaches the tangents of `jvp` too, which a NaN put in by `where` misses."""
    return where(mask, math.nan, otherwise)


def _sloped_like(value: Value, model: Value) -> Value:
    return OPS["sloped_like"](value, model)


class Part(Elementwise):
    """The imaginary part of a complex number. A cast gives the real one."""

    is_exact = is_linear = True

    def requires(self, x: Value) -> Conditions:
        yield x.dtype.kind in "fc"

    def result_dtype(self, *operands: Value, **attrs: Any) -> np.dtype:
        return np.finfo(operands[0].dtype).dtype

    def evaluate(self, x: Any) -> Any:
        return np.array(np.imag(x))[()]

    def gradient(self, node: Node, g: Value) -> Gradients:
        return [cast(g, node.inputs[0].dtype) * -1j]


class Complex(Elementwise):
    """From its two parts. Unlike `x + 1j * y`, it lets neither spoil the other."""

    is_exact = is_linear = True

    def requires(self, real: Value, imaginary: Value) -> Conditions:
        yield real.dtype == imaginary.dtype and real.dtype.kind == "f"
        yield from broadcast_together(shape_of(real), shape_of(imaginary))

    def result_dtype(self, *operands: Value, **attrs: Any) -> np.dtype:
        return np.result_type(operands[0].dtype, 1j)

    def evaluate(self, real: Any, imaginary: Any) -> Any:
        made = np.empty(np.broadcast(real, imaginary).shape, np.result_type(real, 1j))
        made.real, made.imag = real, imaginary
        return made[()]

    def gradient(self, node: Node, g: Value) -> Gradients:
        return cast(g, node.inputs[0].dtype), -imag(g)


class BroadcastSize(Elementwise):
    """The size that two compatible sizes broadcast to."""

    def expand(self, left: Value, right: Value) -> Value:
        return where(equal(left, 1), right, left)

    def requires(self, left: Value, right: Value) -> Conditions:
        yield left.type.is_int and right.type.is_int
        yield either(equal(left, right), equal(left, 1), equal(right, 1))

    def content(self, *operands: Value) -> Dim | None:
        return dims.broadcast(*(value.type.content for value in operands))

    def evaluate(self, left: int, right: int) -> int:
        return right if left == 1 else left

    def simplify(self, *operands: Value, **attrs: Any) -> Value | None:
        content = self.content(*operands)
        return next((value for value in operands if value.type.content == content), None)


cast, where = register("cast", Cast()), register("where", Where())
scale, imag = register("scale", Scale()), register("imag", Part())
complex_ = register("complex", Complex())
broadcast_size = register("broadcast_size", BroadcastSize())


def _ufunc(ufunc: np.ufunc, rule: Callable[..., Gradients] | None = None, **facts: Any) -> Ufunc:
    """`facts` are attributes of `Op`."""
    op = register(ufunc.__name__, Ufunc(ufunc, rule))
    vars(op).update(facts)
    return op


def _sloped(ufunc: np.ufunc, slope: Callable[[Value, Value], Any]) -> Ufunc:
    """A unary ufunc, with its slope as a function of its argument and result."""
    return _ufunc(ufunc, lambda g, y, x: [scale(g, slope(x, y))])


def _flat(g: Value, y: Value, *operands: Value) -> Gradients:
    return []


def _power_rule(g: Value, y: Value, base: Value, exponent: Value) -> Gradients:
    # At base 0 the textbook slopes are 0 * inf where the true ones are 0.
    at_zero = equal(base, 0)
    if isinstance(exponent, Constant) and not exponent.shape:
        by_base = scale(exponent, base ** (exponent - 1)) if exponent.data != 2 else base * 2
    else:
        by_base = exponent * base ** where(at_zero & equal(exponent, 0), 0, exponent - 1)
    return scale(g, by_base), scale(g, y * log(where(at_zero, 1, base)))


def _maximum_rule(g: Value, y: Value, left: Value, right: Value) -> Gradients:
    share = where(equal(left, right), g * 0.5, g)  # a tie splits the gradient evenly
    return where(left >= right, share, 0), where(left <= right, share, 0)


def _minimum_rule(g: Value, y: Value, left: Value, right: Value) -> Gradients:
    return _maximum_rule(g, y, left, right)[::-1]


def _absolute_rule(g: Value, y: Value, x: Value) -> Gradients:
    if x.dtype.kind != "c":
        return [scale(g, sign(x))]
    return [scale(cast(g, x.dtype), conjugate(x) / cast(where(equal(y, 0), 1, y), x.dtype))]


def _sign_rule(g: Value, y: Value, x: Value) -> Gradients:
    if x.dtype.kind != "c":
        return []
    return [scale(g - conjugate(scale(g, y * y)), 0.5 / cast(absolute(x), x.dtype))]


def _hypot_rule(g: Value, y: Value, left: Value, right: Value) -> Gradients:
    length = where(equal(y, 0), 1, y)
    return scale(g, left / length), scale(g, right / length)


def _arctan2_rule(g: Value, y: Value, rise: Value, run: Value) -> Gradients:
    unit = 1 / OPS["stop_gradient"](absolute(rise) + absolute(run))  # keeps the squares in range
    rise, run = rise * unit, run * unit
    share = unit / (rise * rise + run * run)
    return scale(g, run * share), scale(g, -rise * share)


def _fmod_rule(g: Value, y: Value, top: Value, bottom: Value) -> Gradients:
    return g, -scale(g, rint((top - y) / bottom))  # `top / bottom` may round up to an integer


def _squared_inverse(x: Value) -> Value:
    inverse = 1 / x
    return inverse * inverse


def _one_less_square(x: Value) -> Value:
    """The product keeps its digits near 1, and the slope of the difference near 0."""
    return _sloped_like((1 - x) * (1 + x), 1 - x * x)


def _one_plus_square(x: Value) -> Value:
    return _one_less_square(x * 1j) if x.dtype.kind == "c" else 1 + x * x


def _arcsinh_slope(x: Value, y: Value) -> Value:
    return 1 / (sqrt(1 + x * 1j) * sqrt(1 - x * 1j) if x.dtype.kind == "c" else hypot(x, 1))


def _divide_rule(g: Value, y: Value, top: Value, bottom: Value) -> Gradients:
    by_top = scale(g, 1 / bottom)
    return by_top, -scale(by_top, y)


add = _ufunc(np.add, lambda g, y, a, b: (g, g), is_cheap=True, is_linear=True, commutes=True)
subtract = _ufunc(np.subtract, lambda g, y, a, b: (g, -g), is_cheap=True, is_linear=True)
multiply = _ufunc(
    np.multiply,
    lambda g, y, a, b: (scale(g, b), scale(g, a)),
    is_cheap=True,
    linear_in=(0, 1),
    commutes=True,
)
divide = _ufunc(np.divide, _divide_rule, linear_in=(0,))
floor_divide = _ufunc(np.floor_divide, _flat)
remainder = _ufunc(np.remainder, lambda g, y, a, b: (g, -scale(g, a // b)))
fmod = _ufunc(np.fmod, _fmod_rule)
power = _ufunc(np.power, _power_rule)
negative = _ufunc(np.negative, lambda g, y, x: [-g], is_exact=True, is_linear=True, is_cheap=True)
conjugate: Ufunc = _ufunc(
    np.conjugate, lambda g, y, x: [conjugate(g)], is_exact=True, is_linear=True, is_cheap=True
)
absolute = _ufunc(np.absolute, _absolute_rule, is_exact=True, is_cheap=True)
sign = _ufunc(np.sign, _sign_rule, is_exact=True)
maximum = _ufunc(np.maximum, _maximum_rule, is_exact=True, is_cheap=True, commutes=True)
minimum = _ufunc(np.minimum, _minimum_rule, is_exact=True, is_cheap=True, commutes=True)
ORDERS_ZEROS = not np.signbit(np.maximum(np.zeros(8), -0.0)).any()
"""Whether these two put -0 below 0, as on ARM. Elsewhere they give the second of two equals."""
hypot = _ufunc(np.hypot, _hypot_rule)
arctan2 = _ufunc(np.arctan2, _arctan2_rule)
copysign = _ufunc(np.copysign, lambda g, y, a, b: [scale(g, sign(a) * sign(y))], is_exact=True)
floor = _ufunc(np.floor, _flat, is_exact=True)
ceil = _ufunc(np.ceil, _flat, is_exact=True)
trunc = _ufunc(np.trunc, _flat, is_exact=True)
rint = _ufunc(np.rint, _flat, is_exact=True)

sqrt = _sloped(np.sqrt, lambda x, y: 0.5 / y)
cbrt = _sloped(np.cbrt, lambda x, y: 1 / (3 * y * y))
exp: Ufunc = _sloped(np.exp, lambda x, y: y)
exp2 = _sloped(np.exp2, lambda x, y: y * math.log(2))
expm1 = _sloped(np.expm1, lambda x, y: exp(x))
log = _sloped(np.log, lambda x, y: 1 / x)
log2 = _sloped(np.log2, lambda x, y: 1 / math.log(2) / x)
log10 = _sloped(np.log10, lambda x, y: 1 / math.log(10) / x)
log1p = _sloped(np.log1p, lambda x, y: 1 / (1 + x))
sin = _sloped(np.sin, lambda x, y: cos(x))
cos: Ufunc = _sloped(np.cos, lambda x, y: -sin(x))
tan = _sloped(np.tan, lambda x, y: _squared_inverse(cos(x)) if x.dtype.kind == "c" else 1 + y * y)
arcsin = _sloped(np.arcsin, lambda x, y: 1 / sqrt(_one_less_square(x)))
arccos = _sloped(np.arccos, lambda x, y: -1 / sqrt(_one_less_square(x)))
arctan = _sloped(np.arctan, lambda x, y: 1 / _one_plus_square(x))
sinh = _sloped(np.sinh, lambda x, y: cosh(x))
cosh: Ufunc = _sloped(np.cosh, lambda x, y: sinh(x))
tanh = _sloped(np.tanh, lambda x, y: _squared_inverse(cosh(x)))
arcsinh = _sloped(np.arcsinh, _arcsinh_slope)
arccosh = _sloped(np.arccosh, lambda x, y: 1 / (sqrt(x - 1) * sqrt(x + 1)))
arctanh = _sloped(np.arctanh, lambda x, y: 1 / _one_less_square(x))

equal = _ufunc(np.equal, is_cheap=True)
not_equal = _ufunc(np.not_equal, is_cheap=True, expand=lambda a, b: logical_not(equal(a, b)))
less = _ufunc(np.less, is_cheap=True)
less_equal = _ufunc(np.less_equal, is_cheap=True)
isnan = _ufunc(np.isnan)
isinf = _ufunc(np.isinf)
isfinite = _ufunc(np.isfinite, expand=lambda x: logical_not(isnan(x) | isinf(x)))
signbit = _ufunc(np.signbit)
logical_not: Ufunc = _ufunc(np.logical_not, is_cheap=True)
invert = _ufunc(np.invert)
bitwise_and = _ufunc(np.bitwise_and, is_cheap=True, commutes=True)
bitwise_or = _ufunc(np.bitwise_or, is_cheap=True, commutes=True)
bitwise_xor = _ufunc(np.bitwise_xor)
left_shift = _ufunc(np.left_shift)
right_shift = _ufunc(np.right_shift)

CHECKED = {add, subtract, multiply, negative, absolute, floor_divide, power, left_shift}


def may_overflow(node: Node) -> bool:
    """Whether this is arithmetic on Python ints that is not proved to stay within 64 bits."""
    if node.op not in CHECKED or not node.output.type.is_int:
        return False
    if node.op is floor_divide:
        return dims.least(node.inputs[1].type.content) < 0
    content = node.op.content(*node.inputs)  # type: ignore[attr-defined]
    return content is None or not dims.fits_64_bits(content)
