"""`scipy.linalg`: special matrices, the exponential, and equations in a whole matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError
from scipy import linalg

from dy2st.library.scipy.linalg.equations import expect_square, operands
from dy2st.library.scipy.primitives import (
    accept,
    expect,
    original_result,
    primitive,
    second_opinion,
    with_slopes,
)
from dy2st.library.scipy.support import covers

TRACED = True

_MAX_UNKNOWNS = 4096
"""The slopes of an equation in a matrix come from a dense system with this many, at most."""


def _vector(c: Any) -> Any:
    c = np.asarray(c)
    accept(c.ndim == 1)
    return c


def _by_diagonal(values: Any, rows: Any, columns: Any) -> Any:
    return values[np.arange(rows)[:, None] + np.arange(columns)[::-1]]


@covers(linalg.toeplitz)
def toeplitz(c: Any, r: Any = None) -> Any:
    c = _vector(c)
    r = c.conj() if r is None else _vector(r)
    return _by_diagonal(np.concatenate([r[:0:-1], c]), len(c), len(r))


@covers(linalg.circulant)
def circulant(c: Any) -> Any:
    c = _vector(c)
    return _by_diagonal(np.concatenate([c[1:], c]), len(c), len(c))


@covers(linalg.hankel)
def hankel(c: Any, r: Any = None) -> Any:
    c = _vector(c)
    r = np.zeros_like(c) if r is None else _vector(r)
    return np.concatenate([c, r[1:]])[np.arange(len(c))[:, None] + np.arange(len(r))]


@covers(linalg.companion)
def companion(a: Any) -> Any:
    a = _vector(a)
    expect(len(a) > 1, ValueError, "The length of `a` must be at least 2.")
    expect(a[0] != 0, ValueError, "The first coefficient of `a` must not be zero.")
    top = -a[1:] / (1.0 * a[0])
    matrix = np.eye(len(top), k=-1, dtype=top.dtype)
    matrix[0] = top
    return matrix


@covers(linalg.block_diag)
def block_diag(*arrs: Any) -> Any:
    blocks = [np.atleast_2d(block) for block in arrs]
    accept(len(blocks) > 0, *[block.ndim == 2 for block in blocks])
    shape = sum([len(block) for block in blocks]), sum([block.shape[1] for block in blocks])
    matrix, row, column = np.zeros(shape, np.result_type(*blocks)), 0, 0
    for block in blocks:
        matrix[row : row + len(block), column : column + block.shape[1]] = block
        row, column = row + len(block), column + block.shape[1]
    return matrix


@covers(linalg.khatri_rao)
def khatri_rao(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    accept(a.ndim == b.ndim == 2)
    expect(a.shape[1] == b.shape[1], ValueError, "The number of columns must be equal.")
    return (a[:, None] * b).reshape(len(a) * len(b), a.shape[1])


def _pade(a: Any, degree: Any) -> Any:
    """The rational approximation of an odd degree, from the even powers."""
    square, coefficient = a @ a, 0.5
    even = np.eye(len(a), dtype=a.dtype)
    odd, power = even * coefficient, square
    for k in range(2, degree, 2):
        if k > 2:
            power = power @ square
        coefficient *= (degree - k + 1) / ((2 * degree - k + 1) * k)
        even = even + coefficient * power
        coefficient *= (degree - k) / ((2 * degree - k) * (k + 1))
        odd = odd + coefficient * power
    odd = a @ odd
    return primitive("solve", even - odd, even + odd)[0]


@covers(linalg.expm)
def expm(A: Any) -> Any:
    """By scaling and squaring. A root of the norm of a power says how far to scale."""
    (a,) = operands(False, A)
    expect_square(a, LinAlgError)
    sizes = np.abs(a).astype(float)
    fourth = sizes.sum(axis=0) @ sizes @ sizes @ sizes
    size = max(fourth.max(initial=0) ** 0.25, (fourth @ sizes).max(initial=0) ** 0.2)
    squarings = int(np.ceil(np.log2(size / 4.25))) if 4.25 < size < np.inf else 0
    result = _pade(a * 0.5**squarings, 5 if size < 0.25 else 9 if size < 2.09 else 13)
    for _ in range(squarings):
        result = result @ result
    # SciPy has a more accurate way for a stiff triangle.
    is_stiff = squarings > 8 and not (np.tril(a, -1).any() and np.triu(a, 1).any())
    return second_opinion(result, is_stiff or not size < np.inf)


def _sylvester(a: Any, b: Any, q: Any, discrete: bool = False) -> Any:
    """SciPy's solution of `a x + x b = q`, or of `x - a x b = q`."""
    expect_square(a)
    expect_square(b)
    accept(q.ndim == 2, a.dtype.char in "dD", q.size <= _MAX_UNKNOWNS)
    expect(q.shape == (len(a), len(b)), ValueError, "the shapes of the matrices are incompatible")
    if discrete:
        system = np.eye(q.size) - np.kron(a, b.T)
    else:
        system = np.kron(a, np.eye(len(b))) + np.kron(np.eye(len(a)), b.T)
    model = primitive("solve", system, q.reshape(q.size, 1))[0].reshape(q.shape)
    return with_slopes(original_result(model), model)


@covers(linalg.solve_sylvester)
def solve_sylvester(a: Any, b: Any, q: Any) -> Any:
    return _sylvester(*operands(False, a, b, q))


@covers(linalg.solve_continuous_lyapunov)
def solve_continuous_lyapunov(a: Any, q: Any) -> Any:
    a, q = operands(True, a, q)
    return _sylvester(a, a.conj().T, q)


@covers(linalg.solve_discrete_lyapunov)
def solve_discrete_lyapunov(a: Any, q: Any) -> Any:
    a, q = operands(True, a, q)
    return _sylvester(a, a.conj().T, q, discrete=True)
