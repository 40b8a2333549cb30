"""Sums, products and parts of sparse matrices."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from scipy import sparse

from dy2st.library.scipy.primitives import accept, expect, primitive
from dy2st.library.scipy.sparse.assembled import is_exact, own_storage
from dy2st.library.scipy.sparse.building import copy, transpose
from dy2st.library.scipy.sparse.storage import (
    FAR,
    by_rows,
    entries,
    format_of,
    from_entries,
    in_format,
    is_sparse,
    method,
    reach_of,
    result_class,
    storage_of,
    with_data,
)
from dy2st.library.scipy.support import is_integer, is_sequence

TRACED = True


def _is_number(thing: Any) -> bool:
    return isinstance(thing, (int, float, complex, np.number))


def _by_diagonals(data: Any, offsets: Any, columns: Any, height: Any) -> Any:
    total = np.zeros((height, columns.shape[1]), columns.dtype)
    for k in range(len(offsets)):
        offset = int(offsets[k])
        start, stop = max(offset, 0), min(height + offset, len(columns), data.shape[1])
        if start < stop:
            total[start - offset : stop - offset] += data[k, start:stop, None] * columns[start:stop]
    return total


def _times_dense(matrix: Any, dense: Any) -> Any:
    accept(type(dense) in (np.ndarray, list, tuple))
    (form, _, data, *positions), (height, width) = storage_of(matrix), matrix.shape
    dtype = np.result_type(data, np.asarray(dense))
    data, dense = np.asarray(data, dtype), np.asarray(dense, dtype)
    accept(dtype.kind in "fc", dense.ndim in (1, 2))
    expect(len(dense) == width, ValueError, "matmul: dimension mismatch")
    columns = dense[:, None] if dense.ndim == 1 else dense
    if form == "dia":
        total = _by_diagonals(data, positions[0], columns, height)
    elif form == "coo":
        total = np.zeros((height, columns.shape[1]), dtype)
        np.add.at(total, positions[0], data[:, None] * columns[positions[1]])
    else:
        indices, starts = positions
        accept(indices.dtype == starts.dtype, len(indices) == len(data))
        accept(len(starts) - 1 == (height if form == "csr" else width))
        across = len(columns) if form == "csr" else height
        given = columns, data, indices, starts, across
        total, is_valid = primitive("sparse_product", *given, transposed=form == "csc")
        accept(is_valid)
    if not is_exact(matrix):  # SciPy may have dropped a zero that makes a NaN here
        accept(not np.isnan(total).any() or form == "dia" or data.all() or np.isfinite(dense).all())
    return total.reshape(len(total)) if dense.ndim == 1 else total


def _rows_at(matrix: Any, wanted: Any) -> tuple[Any, Any, Any]:
    """The entries of some rows: their values, which of those wanted they are in, and columns."""
    data, indices, starts = by_rows(matrix)
    firsts = starts[:-1][wanted]
    counts = starts[1:][wanted] - firsts
    which = np.repeat(np.arange(len(wanted)), counts)
    places = np.arange(len(which)) + (firsts - np.cumsum(counts) + counts)[which]
    return data[places], which, indices[places]


@method("__matmul__")
def matmul(self: Any, other: Any) -> Any:
    if not is_sparse(other):
        found = _times_dense(self, other)
        accept(found.ndim == 2 or format_of(type(self)) != "coo" or len(found) != 1)
        return found
    cls, (values, rows, inner) = result_class(operator.matmul, self, other), entries(self)
    expect(self.shape[1] == other.shape[0], ValueError, "matmul: dimension mismatch")
    factors, which, columns = _rows_at(other, inner)
    shape, reach = (self.shape[0], other.shape[1]), min(reach_of(self) + reach_of(other), FAR)
    return from_entries(cls, shape, reach, (values[which] * factors, rows[which], columns))


@method("__rmatmul__")
def rmatmul(self: Any, other: Any) -> Any:
    accept(type(other) is np.ndarray)
    return matmul(transpose(self), other.T).T


@method("dot")
def dot(self: Any, other: Any) -> Any:
    return multiply(self, other) if _is_number(other) else matmul(self, other)


@method("multiply")
def multiply(self: Any, other: Any) -> Any:
    if _is_number(other):
        return with_data(self, storage_of(self)[2] * other)
    accept(type(other) is np.ndarray and other.ndim in (1, 2))
    (values, rows, columns), cls = entries(self), in_format(type(self), "coo")
    accept(format_of(type(self)) in ("csr", "csc"))
    accept(*[size in (1, own) for size, own in zip(other.shape[::-1], self.shape[::-1])])
    factors = np.broadcast_to(other, self.shape)[rows, columns]
    return from_entries(cls, self.shape, reach_of(self), (values * factors, rows, columns))


@method("__mul__")
def mul(self: Any, other: Any) -> Any:
    return dot(self, other) if isinstance(self, sparse.spmatrix) else multiply(self, other)


@method("__rmul__")
def rmul(self: Any, other: Any) -> Any:
    is_product = isinstance(self, sparse.spmatrix) and not _is_number(other)
    return rmatmul(self, other) if is_product else multiply(self, other)


@method("__truediv__")
def divide(self: Any, other: Any) -> Any:
    data = storage_of(self)[2]
    accept(_is_number(other), data.dtype.char in "dD")
    return with_data(self, data * (1.0 / other))


@method("__neg__")
def negative(self: Any) -> Any:
    return with_data(self, -storage_of(self)[2])


@method("__imul__")
def scale(self: Any, other: Any) -> Any:
    accept(_is_number(other), own_storage(self) is not None)
    data = storage_of(self)[2]
    data *= other
    return self


def _sum(left: Any, right: Any, function: Any) -> Any:
    cls = result_class(function, left, right)
    expect(left.shape == right.shape, ValueError, "inconsistent shapes")
    (x, i, j), (y, k, m) = entries(left), entries(right)
    dtype = np.result_type(x, y)
    values = np.concatenate([x, y if function is operator.add else -y.astype(dtype)])
    reach = max(reach_of(left), reach_of(right))
    return from_entries(
        cls, left.shape, reach, (values, np.concatenate([i, k]), np.concatenate([j, m]))
    )


@method("__iadd__", "__isub__")
def decline(self: Any, other: Any) -> Any:
    storage_of(self)
    return NotImplemented


@method("__add__", "__radd__")
def add(self: Any, other: Any) -> Any:
    if type(other) is int:  # as `sum` starts with
        accept(other == 0)
        return copy(self)
    accept(is_sparse(other))
    return _sum(self, other, operator.add)


@method("__sub__")
def subtract(self: Any, other: Any) -> Any:
    accept(is_sparse(other))
    return _sum(self, other, operator.sub)


@method("toarray")
def toarray(self: Any) -> Any:
    values, rows, columns = entries(self)
    dense = np.zeros(self.shape, values.dtype)
    np.add.at(dense, (rows, columns), values)
    return np.asfortranarray(dense) if format_of(type(self)) == "csc" else dense


@method("diagonal")
def diagonal(self: Any, k: Any = 0) -> Any:
    accept(is_integer(k))
    (values, rows, columns), (height, width) = entries(self), self.shape
    found, is_on = (
        np.zeros(max(min(height + min(k, 0), width - max(k, 0)), 0), values.dtype),
        columns - rows == k,
    )
    np.add.at(found, np.minimum(rows, columns)[is_on], values[is_on])
    return found


@method("sum")
def sum_(self: Any, axis: Any = None) -> Any:
    """Along an axis, the older classes give an `np.matrix`."""
    values, rows, columns = entries(self)
    accept(values.dtype.kind in "fc", axis is None or isinstance(self, sparse.sparray))
    if axis is None:
        return values.sum()
    accept(is_integer(axis) and axis in (0, 1, -1, -2))
    found = np.zeros(self.shape[0] if axis % 2 else self.shape[1], values.dtype)
    np.add.at(found, rows if axis % 2 else columns, values)
    return found


def _taken(matrix: Any, key: Any) -> Any:
    """Some of the rows."""
    if isinstance(key, slice) and key == slice(None):
        return matrix
    accept(isinstance(key, slice) or (is_sequence(key) and np.asarray(key).dtype.kind in "biu"))
    wanted = np.arange(matrix.shape[0])[key if isinstance(key, slice) else np.asarray(key)]
    accept(wanted.ndim == 1)
    return from_entries(type(matrix), (len(wanted), matrix.shape[1]), FAR, _rows_at(matrix, wanted))


@method("__getitem__")
def get_item(self: Any, key: Any) -> Any:
    """A block. To pick single elements is left to SciPy."""
    storage_of(self)
    accept(format_of(type(self)) in ("csr", "csc"), not isinstance(key, tuple) or len(key) == 2)
    rows, columns = key if isinstance(key, tuple) else (key, slice(None))
    if not (isinstance(rows, slice) or isinstance(columns, slice)):  # as `np.ix_` makes them
        accept(type(rows) is type(columns) is np.ndarray and rows.ndim == 2 and columns.ndim > 0)
        accept(rows.shape[1] == 1, columns.size == columns.shape[-1], rows.dtype.kind == "i")
        rows, columns = rows.ravel(), columns.ravel()
    block = transpose(_taken(transpose(_taken(self, rows)), columns))
    return copy(block)
