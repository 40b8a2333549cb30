"""The compiled helpers that NumPy's own Python source calls, for when that is traced."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy._core import _multiarray_umath as compiled

from dy2st.library.numpy.operands import as_array
from dy2st.trace.calls import call
from dy2st.trace.python.iteration import HasItems, Indexed, indexed
from dy2st.trace.python.objects import HasAttributes
from dy2st.trace.values.kinds import Array, Bound, Composite, implements, is_number, unsupported
from dy2st.trace.values.memory_order import has_order


@dataclass(frozen=True, eq=False)
class _Converter(HasAttributes, HasItems):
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
    return tuple(it if keeps_numbers and is_number(it) else as_array(it) for it in converter.given)


def _wrapped(converter: _Converter, array: Any, to_scalar: bool | None = None) -> Any:
    to_scalar = all(map(is_number, converter.given)) if to_scalar is None else to_scalar
    return as_array(array)[()] if to_scalar else as_array(array)


def _result_type(converter: _Converter, ensure_inexact: bool = False) -> Any:
    return call(
        np.result_type, *_as_arrays(converter, pyscalars="preserve"), *[1.0] * ensure_inexact
    )


implements(_Converter.cls)(lambda *given: _Converter(given))


implements(_Converter.cls.__getitem__)(lambda converter, k: as_array(converter.given[k]))


@dataclass(frozen=True, eq=False)
class _Flags(HasAttributes):
    array: Array
    cls = type(np.zeros(1).flags)

    def look_up(self, name: str) -> bool:
        if name == "writeable":
            return bool(as_array(self.array).is_writeable)
        is_c, is_fortran = has_order(self.array, "C"), has_order(self.array, "F")
        only_fortran = False if is_c else None if is_c is None else is_fortran
        found = {"c_contiguous": is_c, "f_contiguous": is_fortran, "fnc": only_fortran}.get(name)
        return unsupported(f"`flags.{name}` of this array") if found is None else found


implements(np.ndarray.flags)(lambda array: _Flags(as_array(array)))


@dataclass(frozen=True, eq=False)
class _Broadcast(Composite):
    shape: tuple[Any, ...]
    ndim: int
    cls = np.broadcast


@implements(np.broadcast)
def _broadcast(*arrays: Any) -> _Broadcast:
    shape = call(np.broadcast_shapes, *(as_array(array).shape for array in arrays))
    return _Broadcast(shape, len(shape))


@implements(compiled.interp_complex)
def _interp_complex(x: Any, xp: Any, *heights: Any) -> Any:
    real, imaginary = (
        call(np.interp, x, xp, *(None if it is None else call(part, it) for it in heights))
        for part in (np.real, np.imag)
    )
    return real + 1j * imaginary


implements(np.ndarray.__array_wrap__)(lambda owner, array: as_array(array))
implements(np.ndarray.__truediv__)(partial(call, operator.truediv))
implements(compiled.interp)(partial(call, np.interp))
