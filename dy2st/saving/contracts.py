"""The primitives that a file may use, and what each one takes on trust from its operands.

A contract yields conditions. A plain one is about types and attributes, and a file that breaks it
is invalid. A graph value is about sizes and indices, and becomes a check unless it is proved. So
no file can make a back end read or write outside an array.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, TypeAlias

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import OPS, Constant, Value
from dy2st.graph.ops.control import FALSE, TRUE, as_test
from dy2st.graph.ops.elementwise import Ufunc, cast, equal, not_equal
from dy2st.graph.ops.indexing import INDEX
from dy2st.graph.ops.reductions import everywhere
from dy2st.graph.ops.views import ONE, Window, shape_of
from dy2st.graph.types import DTYPES, FLOAT, PYTHON_KINDS
from dy2st.saving.constants import MAX_RANK

Conditions: TypeAlias = Iterator[bool | Value]


def _either(*tests: Value) -> Value:
    result: Value = FALSE
    for test in tests:
        result = TRUE if TRUE in (result, test) else result | test
    return result


def _is_axis(axis: Any, rank: int) -> bool:
    return type(axis) is int and 0 <= axis < rank


def _sizes(*sizes: Value) -> Conditions:
    yield len(sizes) <= MAX_RANK and all(size.type.is_int for size in sizes)
    yield from (size >= 0 for size in sizes)


def _same_sizes(left: Sequence[Value], right: Sequence[Value]) -> Conditions:
    yield len(left) == len(right)
    yield from map(equal, left, right)


def _broadcast(*shapes: Sequence[Value]) -> Conditions:
    for sizes in zip_longest(*(shape[::-1] for shape in shapes), fillvalue=ONE):
        kept = [size for size in sizes if size != ONE]
        yield from (equal(kept[0], size) for size in kept[1:])


def _ufunc(op: Ufunc, *operands: Value) -> Conditions:
    dtypes = tuple(value.dtype for value in operands)
    yield op.ufunc.resolve_dtypes((*dtypes, None))[:-1] == dtypes
    yield from _broadcast(*map(shape_of, operands))
    if all(value.type.is_int for value in operands):
        if op.name in ("floor_divide", "remainder", "fmod"):
            yield not_equal(operands[1], 0)
        elif op.name in ("power", "left_shift", "right_shift"):
            yield operands[1] >= 0


def _cast(x: Value, *, dtype: Any, python: Any) -> Conditions:
    yield isinstance(dtype, np.dtype) and dtype in DTYPES
    yield python is False or (python is True and dtype in PYTHON_KINDS and not x.shape)


def _where(test: Value, yes: Value, no: Value) -> Conditions:
    yield test.dtype == bool and yes.dtype == no.dtype
    yield from _broadcast(*map(shape_of, (test, yes, no)))


def _scale(g: Value, slope: Value) -> Conditions:
    yield g.dtype == slope.dtype and g.dtype.kind in "fc"
    yield from _broadcast(shape_of(g), shape_of(slope))


def _complex(real: Value, imaginary: Value) -> Conditions:
    yield real.dtype == imaginary.dtype and real.dtype.kind == "f"
    yield from _broadcast(shape_of(real), shape_of(imaginary))


def _imag(x: Value) -> Conditions:
    yield x.dtype.kind in "fc"


def _broadcast_size(left: Value, right: Value) -> Conditions:
    yield left.type.is_int and right.type.is_int
    yield _either(equal(left, right), equal(left, 1), equal(right, 1))


def _dim(x: Value, *, axis: Any) -> Conditions:
    yield _is_axis(axis, x.rank)


def _view(x: Value, *numbers: Value, axes: Any) -> Conditions:
    yield type(axes) is tuple and len(axes) == x.rank and len(numbers) >= 2 * x.rank
    window = Window.unflatten(axes, numbers)
    yield all(number.type.is_int for number in numbers)
    yield all(axis is None or _is_axis(axis, len(window.shape)) for axis in axes)
    yield from _sizes(*window.shape)
    is_empty = _either(*(equal(size, 0) for size in window.shape))
    for axis, start, step, size in zip(axes, window.starts, window.steps, shape_of(x)):
        for end in [start] if axis is None else [start, start + step * (window.shape[axis] - 1)]:
            yield _either(is_empty, end >= 0)
            yield _either(is_empty, end < size)


def _update(x: Value, value: Value, *numbers: Value, axes: Any, mode: Any) -> Conditions:
    yield mode in ("set", "add") and value.dtype == x.dtype
    yield from _view(x, *numbers, axes=axes)
    shape = Window.unflatten(axes, numbers).shape
    yield value.rank <= len(shape)
    yield from (equal(a, b) for a, b in zip(shape_of(value)[::-1], shape[::-1]) if a != ONE)


def _reshape(x: Value, *shape: Value) -> Conditions:
    yield from _sizes(*shape)
    counts: list[Value] = [ONE, ONE]
    for side, sizes in enumerate((shape_of(x), shape)):
        for size in sizes:
            counts[side] *= size
    yield equal(*counts)


def _resize(x: Value, *shape: Value) -> Conditions:
    yield 0 < x.rank == len(shape)
    yield from _sizes(*shape)


def _iota(length: Value) -> Conditions:
    yield from _sizes(length)


def _gather(x: Value, *indices: Value) -> Conditions:
    yield 0 < len(indices) <= x.rank and all(index.dtype == INDEX for index in indices)
    for index, size in zip(indices, shape_of(x)):
        yield from _same_sizes(shape_of(index), shape_of(indices[0]))
        yield as_test(everywhere((index >= 0) & (index < cast(size, INDEX))))


def _scatter(x: Value, values: Value, *indices: Value, mode: Any) -> Conditions:
    yield mode in ("set", "add") and values.dtype == x.dtype
    yield from _gather(x, *indices)
    yield from _same_sizes(shape_of(values), [*shape_of(indices[0]), *shape_of(x)[len(indices) :]])


def _nonzero(mask: Value) -> Conditions:
    yield mask.rank == 1 and mask.dtype == bool


def _reduce(x: Value, *, kind: Any, axes: Any) -> Conditions:
    yield kind in ("add", "multiply", "maximum", "minimum")
    yield type(axes) is tuple and all(_is_axis(axis, x.rank) for axis in axes)
    yield len(set(axes)) == len(axes)
    if kind in ("maximum", "minimum"):
        yield from (shape_of(x)[axis] > 0 for axis in axes)


def _arg_reduce(x: Value, *, kind: Any, axis: Any) -> Conditions:
    yield kind in ("argmax", "argmin") and _is_axis(axis, x.rank)
    yield shape_of(x)[axis] > 0


def _matmul(left: Value, right: Value, *, cotangent: Any = None) -> Conditions:
    yield cotangent is None or (_is_axis(cotangent, 2) and left.dtype.kind in "fc")
    yield left.rank == right.rank >= 2 and left.dtype == right.dtype
    yield equal(shape_of(left)[-1], shape_of(right)[-2])
    yield from _broadcast(shape_of(left)[:-2], shape_of(right)[:-2])


def _matrix(matrix: Value) -> Conditions:
    yield matrix.rank >= 2 and matrix.dtype.kind in "fc"


def _square(matrix: Value) -> Conditions:
    yield from _matrix(matrix)
    yield equal(*shape_of(matrix)[-2:])


def _solve(matrix: Value, right: Value) -> Conditions:
    yield matrix.dtype == right.dtype
    yield from _square(matrix)
    yield from _same_sizes(shape_of(matrix)[:-1], shape_of(right)[:-1])


def _eig(matrix: Value, *, vectors: Any) -> Conditions:
    yield type(vectors) is bool
    yield from _square(matrix)


def _eigh(matrix: Value, *, vectors: Any, upper: Any = False) -> Conditions:
    yield type(upper) is bool
    yield from _eig(matrix, vectors=vectors)


def _pinv(matrix: Value, tolerance: Value) -> Conditions:
    yield tolerance.dtype.kind == "f" and not tolerance.shape
    yield from _matrix(matrix)


def _lstsq(matrix: Value, right: Value, tolerance: Value) -> Conditions:
    yield matrix.rank == right.rank == 2 and matrix.dtype == right.dtype
    yield from _pinv(matrix, tolerance)
    yield equal(shape_of(matrix)[0], shape_of(right)[0])


def _special(x: Value) -> Conditions:
    yield x.type == FLOAT


def _qr(matrix: Value, *, complete: Any) -> Conditions:
    yield type(complete) is bool
    yield from _matrix(matrix)


def _svd(matrix: Value, *, mode: Any) -> Conditions:
    yield mode in ("full", "reduced", "values")
    yield from _matrix(matrix)


def _has_axes(x: Value) -> Conditions:
    yield x.rank > 0


def _argsort(x: Value, *, stable: Any) -> Conditions:
    yield x.rank > 0 and type(stable) is bool


def _searchsorted(vector: Value, keys: Value, *, side: Any) -> Conditions:
    yield vector.rank == 1 and vector.dtype == keys.dtype and side in ("left", "right")


def _fourier(x: Value, size: Value, *, kind: Any) -> Conditions:
    yield kind in ("fft", "ifft", "rfft", "irfft") and size.type.is_int and x.rank > 0
    yield x.dtype.kind == ("f" if kind == "rfft" else "c")
    yield size > 0
    yield equal(shape_of(x)[-1], size // 2 + 1 if kind == "irfft" else size)


def _anything(x: Value) -> Conditions:
    yield from ()


CONTRACTS: dict[str, Callable[..., Iterable[bool | Value]]] = {
    **{name: partial(_ufunc, op) for name, op in OPS.items() if isinstance(op, Ufunc)},
    **dict.fromkeys(("watch", "stop_gradient"), _anything),
    **dict.fromkeys(("slogdet", "det", "cholesky"), _square),
    **dict.fromkeys(("erf", "erfc", "gamma", "lgamma"), _special),
    "sloped_like": _scale,
    "cast": _cast,
    "where": _where,
    "scale": _scale,
    "imag": _imag,
    "complex": _complex,
    "broadcast_size": _broadcast_size,
    "dim": _dim,
    "view": _view,
    "update": _update,
    "reshape": _reshape,
    "copy": _has_axes,
    "resize": _resize,
    "iota": _iota,
    "gather": _gather,
    "scatter": _scatter,
    "nonzero": _nonzero,
    "reduce": _reduce,
    "arg_reduce": _arg_reduce,
    "cumsum": _dim,
    "matmul": _matmul,
    "solve": _solve,
    "eig": _eig,
    "eigh": _eigh,
    "pinv": _pinv,
    "lstsq": _lstsq,
    "qr": _qr,
    "svd": _svd,
    "sort": _has_axes,
    "argsort": _argsort,
    "searchsorted": _searchsorted,
    "fourier": _fourier,
}


def fits(value: Value, sizes: Sequence[dims.Dim]) -> Conditions:
    """A value has the constant ones among some sizes."""
    for size, wanted in zip(shape_of(value), sizes, strict=True):
        if isinstance(wanted, int):
            yield equal(size, Constant(wanted))
