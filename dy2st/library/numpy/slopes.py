"""The twins of NumPy's compiled functions."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from dy2st.library.numpy.indexing import write_cyclically
from dy2st.library.numpy.operands import as_array, value_of
from dy2st.library.numpy.twins import TWINS, sloped_like
from dy2st.trace.calls import call
from dy2st.trace.python import models
from dy2st.trace.python.objects import call_model

_array: Callable[[Any], Any] = as_array


def _model(*functions: Any) -> Callable[[Any], Any]:
    return lambda model: TWINS.update(dict.fromkeys(functions, sloped_like(model)))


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
