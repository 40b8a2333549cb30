"""`np.fft`."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from dy2st.graph.ir import Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import length, moved, placed, sliced, with_length
from dy2st.graph.ops.elementwise import cast, complex_, equal, imag, maximum, minimum, sqrt, where
from dy2st.graph.ops.fourier import fourier
from dy2st.graph.ops.indexing import INDEX
from dy2st.library.numpy.joining import rolled
from dy2st.library.numpy.operands import axes_of, inexact, integer_of, listed, value_of
from dy2st.library.numpy.registry import stands_for
from dy2st.library.numpy.ufuncs import compute
from dy2st.trace.calls import call
from dy2st.trace.concrete import concrete_index, index_value
from dy2st.trace.control.branches import require
from dy2st.trace.values.kinds import Array, message, wrap
from dy2st.trace.values.memory_order import order_for


def _scaled(value: Value, factor: Value) -> Value:
    """A complex product would let an infinite part turn the other into NaN."""
    if value.dtype.kind != "c":
        return value * factor
    return complex_(cast(value, factor.dtype) * factor, imag(value) * factor)


def _transformed(kind: str, value: Value, n: Any, axis: Any, norm: Any) -> Value:
    axis, value = concrete_index(axis), inexact(value)
    is_valid = -value.rank <= axis < value.rank and norm in (None, "backward", "ortho", "forward")
    if not is_valid or (kind == "rfft" and value.dtype.kind == "c"):
        raise NotImplementedError
    line = moved(
        value if kind == "rfft" else cast(value, np.result_type(value.dtype, 1j)), axis, -1
    )
    given = length(line, -1)
    size = integer_of(n) if n is not None else (given - 1) * 2 if kind == "irfft" else given
    require(
        size > 0, ValueError, message("Invalid number of FFT data points ({}) specified.", size)
    )
    size = maximum(size, 1)
    wanted = size // 2 + 1 if kind == "irfft" else size
    if n is not None:
        blank = views.zeros(line.dtype, with_length(line, -1, wanted))
        line = placed(blank, -1, 0, sliced(line, -1, 0, minimum(given, wanted)))
    found = fourier(line, size, kind=kind)
    count = cast(size, np.finfo(found.dtype).dtype)
    if norm == "ortho" or (norm == "forward") != kind.startswith("i"):
        found = _scaled(found, 1 / (sqrt(count) if norm == "ortho" else count))
    return moved(found, -1, axis)


def _along_one(kind: str, a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Array:
    return Array.holding(_transformed(kind, value_of(a), n, axis, norm), order_for(a))


def _along_many(kind: str, a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Array:
    value = value_of(a)
    along = range(value.rank) if axes is None else list(map(concrete_index, listed(axes)))
    sizes = [None] * len(along) if s is None else list(listed(s))
    are_valid = all(-value.rank <= axis < value.rank for axis in along)
    are_distinct = are_valid and len({axis % value.rank for axis in along}) == len(along)
    are_sequences = all(option is None or listed(option) != (option,) for option in (s, axes))
    if not (along and are_distinct and are_sequences and len(sizes) == len(along)):
        raise NotImplementedError
    for k, size in enumerate(sizes):
        if size is not None:
            given = integer_of(size)
            sizes[k] = wrap(where(equal(given, -1), length(value, along[k]), given))
    # Only the last axis is real. It comes first on the way there, and last on the way back.
    kinds = [*[kind.replace("r", "")] * (len(along) - 1), kind]
    for own, size, axis in list(zip(kinds, sizes, along))[:: 1 if kind == "irfft" else -1]:
        value = _transformed(own, value, size, axis, norm)
    return Array.holding(value, order_for(a))


def _along_two(kind: str, a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Array:
    return _along_many(kind, a, s, axes, norm)


for _kind in ("fft", "ifft", "rfft", "irfft"):
    stands_for(getattr(np.fft, _kind))(partial(_along_one, _kind))
    stands_for(getattr(np.fft, f"{_kind}2"))(partial(_along_two, _kind))
    stands_for(getattr(np.fft, f"{_kind}n"))(partial(_along_many, _kind))


def _frequencies(is_real: bool, n: Any, d: Any = 1.0) -> Array:
    if value_of(n).dtype.kind not in "iu":
        raise NotImplementedError
    size = index_value(n)
    require(size >= 0, ValueError, "negative dimensions are not allowed")
    cycles = views.iota(maximum(size // 2 + 1 if is_real else size, 0))
    if not is_real:
        cycles = where(cycles * 2 < cast(size, INDEX), cycles, cycles - cast(size, INDEX))
    return Array.holding(compute(np.multiply, cycles, call(operator.truediv, 1.0, n * d)))


stands_for(np.fft.fftfreq)(partial(_frequencies, False))
stands_for(np.fft.rfftfreq)(partial(_frequencies, True))


def _shifted(sign: int, x: Any, axes: Any = None) -> Array:
    if not (value := value_of(x)).shape:
        raise NotImplementedError
    chosen = axes_of(axes, value.rank, may_repeat=True)
    shifts = [(length(value, axis) // 2 * sign, axis) for axis in chosen]
    return Array.holding(rolled(value, shifts), order_for(x))


stands_for(np.fft.fftshift)(partial(_shifted, 1))
stands_for(np.fft.ifftshift)(partial(_shifted, -1))
