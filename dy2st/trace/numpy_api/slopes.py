"""The twins of NumPy's compiled functions, and what its Python source needs to be traced."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy._core import _multiarray_umath as compiled

from dy2st.trace import models
from dy2st.trace.calls import call
from dy2st.trace.iteration import Indexed, indexed
from dy2st.trace.numpy_api.indexing import write_cyclically
from dy2st.trace.numpy_api.operands import as_array, has_order, value_of
from dy2st.trace.numpy_api.twins import TWINS, sloped_like
from dy2st.trace.objects import call_model
from dy2st.trace.values import Array, Bound, Composite, implements, is_number, unsupported

_array: Callable[[Any], Any] = as_array


def _model(*functions: Any) -> Callable[[Any], Any]:
    return lambda model: TWINS.update(dict.fromkeys(functions, sloped_like(model)))


_model(np.ldexp)(lambda found, x, i: x * np.exp2(_array(i) * 1.0))
_model(np.frexp)(lambda found, x: (x * np.exp2(-1.0 * found[1]), None))
_model(np.nextafter)(lambda found, x, _: x)
if hasattr(np, "matvec"):  # since NumPy 2.2
    _model(np.matvec)(lambda _, a, x: np.vecdot(np.conj(_array(a)), _array(x)[..., None, :]))
    _model(np.vecmat)(
        lambda _, x, a: np.vecdot(_array(x)[..., None, :], np.swapaxes(_array(a), -1, -2))
    )


@_model(np.ufunc.reduceat)
def _reduceat(found: Any, ufunc: np.ufunc, array: Any, indices: Any, axis: Any = 0) -> Any:
    rows = np.moveaxis(_array(array), axis, 0)
    totals = call_model(models.reduceat, ufunc, rows, _array(indices))
    return np.moveaxis(_array(totals), 0, axis)


@_model(np.nanmedian)
def _nanmedian(found: Any, a: Any, *args: Any, **named: Any) -> Any:
    return call(np.nanquantile, a, 0.5, *args, **named)


@_model(np.unique_values)
def _unique_values(found: Any, x: Any) -> Any:
    ordered = np.sort(np.ravel(_array(x)))
    return ordered[np.searchsorted(ordered, found)]


@_model(np.polymul)
def _polymul(found: Any, a1: Any, a2: Any) -> Any:
    product = np.convolve(np.ravel(_array(a1)), np.ravel(_array(a2)))
    count = np.minimum(found.shape[0], product.shape[0])  # NumPy drops the leading zeros
    return product[product.shape[0] - count :]


@_model(np.linalg.cond)
def _cond(found: Any, x: Any, p: Any = None) -> Any:
    return operator.mul(*(np.linalg.norm(a, p or 2, (-2, -1)) for a in (x, np.linalg.inv(x))))


@_model(np.nan_to_num)
def _nan_to_num(found: Any, x: Any, **replacements: Any) -> Any:
    return np.nan_to_num(np.real(x)) + 1j * np.nan_to_num(np.imag(x))


def _partition(call_back: Any, a: Any, kth: Any, axis: Any = -1, *more: Any, **named: Any) -> None:
    """The same elements again, but taken from the array by their ranks."""
    call_back(parted := np.copy(a), kth, axis, *more, **named)
    a[...] = np.take_along_axis(np.sort(a, axis), np.argsort(np.argsort(parted, axis), axis), axis)


def _putmask(call_back: Any, a: Any, mask: Any, values: Any) -> None:
    new, line = np.copy(a), _array(np.ravel(np.copy(a)))
    call_back(new, mask, values)  # for its errors
    write_cyclically(line, value_of(values, a.dtype))
    a[...] = np.where(np.reshape(_array(mask), a.shape), np.reshape(line, a.shape), a)


def _place(call_back: Any, arr: Any, mask: Any, vals: Any) -> None:
    call_back(np.copy(arr), mask, vals)  # for its errors
    np.put(arr, np.flatnonzero(_array(mask)), vals)


TWINS.update({np.ndarray.partition: _partition, np.putmask: _putmask, np.place: _place})


@dataclass(frozen=True, eq=False)
class _Converter(Composite):
    """It lets NumPy's source give back the subclass that it was given, and we take none."""

    given: tuple[Any, ...]
    cls = compiled._array_converter

    def indexed(self) -> Indexed:
        return indexed(_as_arrays(self, pyscalars="convert"))

    def look_up(self, name: str) -> Any:
        if name == "scalar_input":
            return tuple(map(is_number, self.given))
        methods = {"as_arrays": _as_arrays, "wrap": _wrapped, "result_type": _result_type}
        return Bound(methods[name], (self,)) if name in methods else unsupported(f"`{name}`")


def _as_arrays(converter: _Converter, subok: bool = True, pyscalars: str = "") -> tuple[Any, ...]:
    keeps_numbers = pyscalars == "preserve" or not (
        pyscalars or all(map(is_number, converter.given))
    )
    return tuple(it if keeps_numbers and is_number(it) else _array(it) for it in converter.given)


def _wrapped(converter: _Converter, array: Any, to_scalar: bool | None = None) -> Any:
    to_scalar = all(map(is_number, converter.given)) if to_scalar is None else to_scalar
    return _array(array)[()] if to_scalar else _array(array)


def _result_type(converter: _Converter, ensure_inexact: bool = False) -> Any:
    return call(
        np.result_type, *_as_arrays(converter, pyscalars="preserve"), *[1.0] * ensure_inexact
    )


implements(_Converter.cls)(lambda *given: _Converter(given))
implements(_Converter.cls.__getitem__)(lambda converter, k: _array(converter.given[k]))
implements(np.ndarray.__array_wrap__)(lambda owner, array: _array(array))
implements(np.ndarray.__truediv__)(partial(call, operator.truediv))


@dataclass(frozen=True, eq=False)
class _Flags(Composite):
    array: Array
    cls = type(np.zeros(1).flags)

    def look_up(self, name: str) -> bool:
        is_c, is_fortran = has_order(self.array, "C"), has_order(self.array, "F")
        only_fortran = False if is_c else None if is_c is None else is_fortran
        found = {"c_contiguous": is_c, "f_contiguous": is_fortran, "fnc": only_fortran}.get(name)
        return unsupported(f"`flags.{name}` of this array") if found is None else found


implements(np.ndarray.flags)(lambda array: _Flags(_array(array)))


@dataclass(frozen=True, eq=False)
class _Broadcast(Composite):
    shape: tuple[Any, ...]
    ndim: int
    cls = np.broadcast


@implements(np.broadcast)
def _broadcast(*arrays: Any) -> _Broadcast:
    shape = call(np.broadcast_shapes, *(_array(array).shape for array in arrays))
    return _Broadcast(shape, len(shape))


implements(compiled.interp)(partial(call, np.interp))


@implements(compiled.interp_complex)
def _interp_complex(x: Any, xp: Any, *heights: Any) -> Any:
    real, imaginary = (
        call(np.interp, x, xp, *(None if it is None else call(part, it) for it in heights))
        for part in (np.real, np.imag)
    )
    return real + 1j * imaginary
