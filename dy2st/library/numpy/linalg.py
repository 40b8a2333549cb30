"""`np.linalg`: equations, factorisations and norms."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import determinant, factorisations, linalg, views
from dy2st.graph.ops.axes import expanded, indexed, length, sliced, swapped
from dy2st.graph.ops.control import FALSE, as_test, select, stop_gradient
from dy2st.graph.ops.elementwise import (
    absolute,
    cast,
    equal,
    imag,
    isfinite,
    maximum,
    not_equal,
    where,
)
from dy2st.graph.ops.least_squares import lstsq
from dy2st.graph.ops.linalg import adjoint
from dy2st.graph.ops.reductions import anywhere, everywhere, reduce
from dy2st.graph.types import GUESSED_DIM
from dy2st.library.numpy.operands import (
    as_array,
    axes_of,
    flag,
    inexact,
    promoted,
    result,
    sloped_as,
    value_of,
)
from dy2st.library.numpy.products import dot, same_batches
from dy2st.library.numpy.reductions import kept, max_, min_
from dy2st.library.numpy.registry import stands_for
from dy2st.library.numpy.shapes import moveaxis
from dy2st.library.numpy.statistics import root_of_squares, squared_size
from dy2st.trace.concrete import concrete, index_value
from dy2st.trace.control.branches import branch, require
from dy2st.trace.python import models
from dy2st.trace.python.iteration import fixed_items
from dy2st.trace.python.objects import call_model
from dy2st.trace.values.kinds import Array, fail, wrap
from dy2st.trace.values.memory_order import order_for

_EMPTY_NORM = {"initial": 0} if np.lib.NumpyVersion(np.__version__) >= "2.3.0" else {}
_EIG_MAY_BE_REAL = np.isrealobj(np.linalg.eigvals(np.eye(1)))

# NumPy does not export these named tuples.
SlogdetResult, EighResult = type(np.linalg.slogdet(np.eye(1))), type(np.linalg.eigh(np.eye(1)))
EigResult = type(np.linalg.eig(np.eye(1)))
QRResult, SVDResult = type(np.linalg.qr(np.eye(1))), type(np.linalg.svd(np.eye(1)))


def _matrices(a: Any) -> Value:
    if (value := value_of(a)).rank < 2:
        fail(
            LinAlgError,
            f"{value.rank}-dimensional array given. Array must be at least two-dimensional",
        )
    return value


def _square_matrices(a: Any) -> Value:
    value = _matrices(a)
    problem = "Last 2 dimensions of the array must be square"
    require(equal(length(value, -2), length(value, -1)), LinAlgError, problem)
    return sliced(value, -1, 0, length(value, -2))


def _checked(outputs: list[Value], problem: str) -> list[Value]:
    require(outputs[-1], LinAlgError, problem)
    return outputs[:-1]


@stands_for(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    matrix, right = promoted(inexact(_square_matrices(a)), inexact(value_of(b)))
    if not right.shape:
        raise NotImplementedError
    columns = expanded(right, 1) if right.rank == 1 else right
    problem = "solve: mismatch in the core dimension"
    require(equal(length(matrix, -1), length(columns, -2)), ValueError, problem)
    columns = sliced(columns, -2, 0, length(matrix, -1))
    (solution,) = _checked(linalg.solve(*same_batches(matrix, columns)), "Singular matrix")
    return result(indexed(solution, -1, 0) if right.rank == 1 else solution)


@stands_for(np.linalg.inv)
def _inv(a: Any) -> Any:
    matrix = inexact(_square_matrices(a))
    return result(
        _checked(linalg.solve(matrix, linalg.identity_like(matrix)), "Singular matrix")[0]
    )


@stands_for(np.linalg.slogdet)
def _slogdet(a: Any) -> Any:
    return SlogdetResult(*map(result, linalg.slogdet(inexact(_square_matrices(a)))))


@stands_for(np.linalg.det)
def _det(a: Any) -> Any:
    return result(determinant.det(inexact(_square_matrices(a))))


@stands_for(np.linalg.cholesky)
def _cholesky(a: Any, /, *, upper: Any = False) -> Array:
    matrix, is_upper = inexact(_square_matrices(a)), flag(upper)
    factored = factorisations.cholesky(adjoint(matrix) if is_upper else matrix)
    (lower,) = _checked(factored, "Matrix is not positive definite")
    return Array.holding(adjoint(lower) if is_upper else lower)


def _eigen(a: Any, vectors: bool, build: Callable[..., Any]) -> Any:
    matrix = inexact(_square_matrices(a))
    require(everywhere(isfinite(matrix)), LinAlgError, "Array must not contain infs or NaNs")
    found = _checked(factorisations.eig(matrix, vectors=vectors), "Eigenvalues did not converge")
    may_be_real = _EIG_MAY_BE_REAL and matrix.dtype.kind != "c"
    return branch(
        everywhere(equal(imag(found[0]), 0)) if may_be_real else FALSE,
        lambda: build(*(result(cast(part, matrix.dtype), None) for part in found)),
        lambda: build(*map(result, found)),
    )


@stands_for(np.linalg.eig)
def _eig(a: Any) -> Any:
    return _eigen(a, True, EigResult)


@stands_for(np.linalg.eigvals)
def _eigvals(a: Any) -> Any:
    return _eigen(a, False, lambda values: values)


def _hermitian_eigen(a: Any, triangle: Any, vectors: bool) -> list[Value]:
    if triangle not in ("L", "U"):
        raise NotImplementedError
    found = factorisations.eigh(
        inexact(_square_matrices(a)), vectors=vectors, upper=triangle == "U"
    )
    return _checked(found, "Eigenvalues did not converge")


@stands_for(np.linalg.eigh)
def _eigh(a: Any, UPLO: str = "L") -> Any:
    return EighResult(*map(result, _hermitian_eigen(a, UPLO, vectors=True)))


@stands_for(np.linalg.eigvalsh)
def _eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return result(_hermitian_eigen(a, UPLO, vectors=False)[0])


@stands_for(np.linalg.qr)
def _qr(a: Any, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise NotImplementedError
    q, r, _ = factorisations.qr(inexact(_matrices(a)), complete=mode == "complete")
    return result(r) if mode == "r" else QRResult(result(q), result(r))


def _singular(matrix: Value, mode: str) -> list[Value]:
    return _checked(factorisations.svd(inexact(matrix), mode=mode), "SVD did not converge")


@stands_for(np.linalg.svdvals)
def _svdvals(x: Any, /) -> Any:
    return result(_singular(_matrices(x), "values")[0])


@stands_for(np.linalg.svd)
def _svd(a: Any, full_matrices: Any = True, compute_uv: Any = True, hermitian: Any = False) -> Any:
    if flag(hermitian):
        raise NotImplementedError
    if not flag(compute_uv):
        return _svdvals(a)
    return SVDResult(
        *map(result, _singular(_matrices(a), "full" if flag(full_matrices) else "reduced"))
    )


def _is_significant(values: Value, tolerance: Value) -> Value:
    largest = value_of(max_(as_array(values), -1, keepdims=True, initial=0))
    return values > cast(tolerance, values.dtype) * largest


def _default_tolerance(matrix: Value) -> Value:
    return cast(maximum(length(matrix, -2), length(matrix, -1)), float) * np.finfo(matrix.dtype).eps


def _cuts_off_something(matrix: Value, values: Value, tolerance: Value) -> Value:
    """Whether singular values are dropped that the rules of `pinv` and `lstsq` take for zeros."""
    matters = _is_significant(values, _default_tolerance(matrix))
    return as_test(anywhere(matters > _is_significant(values, tolerance)))


def _truncated_inverse(matrix: Value, tolerance: Value) -> Value:
    """Unlike the op's own rule, the slopes of its parts hold whatever is cut off."""
    return factorisations.pinv.expand(matrix, tolerance)[0]


def _tolerance_of(rcond: Any) -> Value:
    if (tolerance := value_of(rcond)).shape or tolerance.dtype.kind == "c":
        raise NotImplementedError
    return stop_gradient(cast(tolerance, float))


@stands_for(np.linalg.pinv)
def _pinv(a: Any, rcond: Any = None) -> Array:
    matrix = inexact(_matrices(a))
    if rcond is None:
        found = factorisations.pinv(matrix, 1e-15)
        return Array.holding(_checked(found, "SVD did not converge")[0])
    (_, values, _), tolerance = _singular(matrix, "reduced"), _tolerance_of(rcond)
    (inverse,) = select(
        _cuts_off_something(matrix, values, tolerance),
        lambda: [_truncated_inverse(matrix, tolerance)],
        lambda: factorisations.pinv(matrix, tolerance)[:1],
        [swapped(matrix).type],
    )
    return Array.holding(inverse)


@stands_for(np.linalg.lstsq)
def _lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Any, ...]:
    matrix, right = promoted(inexact(value_of(a)), inexact(value_of(b)))
    if matrix.rank != 2 or right.rank not in (1, 2):
        raise NotImplementedError
    rows, columns = views.shape_of(matrix)
    require(equal(rows, length(right, 0)), LinAlgError, "Incompatible dimensions")
    epsilon = np.finfo(float).eps  # NumPy works in double precision
    tolerance = cast(maximum(rows, columns), float) * epsilon
    if rcond is not None:
        tolerance = _tolerance_of(rcond)
        tolerance = where((tolerance <= 0) | (tolerance >= 1), epsilon / 2, tolerance)
    sides = sliced(expanded(right, 1) if right.rank == 1 else right, 0, 0, rows)
    found, problem = lstsq(matrix, sides, tolerance), "SVD did not converge in Linear Least Squares"
    exact, residuals, rank, values = _checked(found, problem)

    (solution,) = select(
        _cuts_off_something(matrix, values, tolerance),
        lambda: [sloped_as(exact, _truncated_inverse(matrix, tolerance) @ sides)],
        lambda: [exact],
        [exact.type],
    )
    has_residuals = equal(cast(rank, int, python=True), columns) & (rows > columns)
    residuals = sliced(residuals, 0, 0, where(has_residuals, length(residuals, 0), Constant(0)))
    solution = indexed(solution, 1, 0) if right.rank == 1 else solution
    return result(solution, None), result(residuals), result(rank), result(values)


@stands_for(np.linalg.matrix_power)
def _matrix_power(a: Any, n: Any) -> Any:
    matrix, exponent = _square_matrices(a), index_value(n)

    def raised(base: Any, times: Value) -> Any:
        return call_model(models.positive_power, base, wrap(times))

    def at_most_zero() -> Any:
        identity = Array.holding(linalg.identity_like(matrix))
        return branch(exponent < 0, lambda: raised(_inv(a), -exponent), lambda: identity)

    return branch(exponent > 0, lambda: raised(as_array(a), exponent), at_most_zero)


@stands_for(np.linalg.multi_dot)
def _multi_dot(arrays: Any) -> Any:
    first, *inner, last = fixed_items(arrays)
    if any(value_of(a).rank != 2 for a in inner) or not {
        value_of(first).rank,
        value_of(last).rank,
    } <= {1, 2}:
        raise NotImplementedError
    chain = [first, *inner, last]
    shapes = [value_of(a).shape for a in chain]
    sizes = [*(1, *shapes[0])[-2:], *((*shape, 1)[1] for shape in shapes[1:])]
    splits = _cheapest_splits([size if isinstance(size, int) else GUESSED_DIM for size in sizes])

    def product(start: int, stop: int) -> Any:
        if stop == start + 1:
            return chain[start]
        return dot(product(start, middle := splits[start, stop]), product(middle, stop))

    return product(0, len(chain))


def _cheapest_splits(sizes: list[int]) -> dict[tuple[int, int], int]:
    """Where to part each stretch of a chain, in which matrix k is `sizes[k]` by `sizes[k + 1]`."""
    costs, splits = dict.fromkeys(itertools.pairwise(range(len(sizes))), 0), {}
    for count in range(2, len(sizes)):
        for start, stop in enumerate(range(count, len(sizes))):
            costs[start, stop], splits[start, stop] = min(
                (costs[start, k] + costs[k, stop] + sizes[start] * sizes[k] * sizes[stop], k)
                for k in range(start + 1, stop)
            )
    return splits


def _vector_norm(value: Value, axis: int, order: Any) -> Value:
    size = absolute(value)
    if order in (np.inf, -np.inf):
        return value_of(
            max_(as_array(size), axis, **_EMPTY_NORM) if order > 0 else min_(as_array(size), axis)
        )
    if order == 0:
        return reduce(cast(not_equal(size, 0), size.dtype), kind="add", axes=(axis,))
    if order == 1:
        return reduce(size, kind="add", axes=(axis,))
    return reduce(size**order, kind="add", axes=(axis,)) ** (1 / order)


def _matrix_norm(matrix: Value, order: Any) -> Value:
    if order == "nuc":
        return _vector_norm(_singular(matrix, "values")[0], matrix.rank - 2, 1)
    if order not in (1, -1, 2, -2, np.inf, -np.inf):
        fail(ValueError, "Invalid norm order for matrices.")
    if abs(order) == 2:
        (sizes,) = _singular(matrix, "values")
    else:
        sizes = _vector_norm(matrix, matrix.rank - 1 - (abs(order) == 1), 1)
    return _vector_norm(sizes, sizes.rank - 1, np.copysign(np.inf, order))


@stands_for(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    value, order = inexact(value_of(x)), concrete(ord, "as the order of a norm")
    axes = axes_of(axis, value.rank)
    if (order is None and axis is None) or (order, len(axes)) in (
        (None, 1),
        (2, 1),
        (None, 2),
        ("fro", 2),
        ("f", 2),
    ):
        found = root_of_squares(reduce(squared_size(value), kind="add", axes=tuple(sorted(axes))))
    elif len(axes) == 1 and not isinstance(order, str):
        found = _vector_norm(value, axes[0], order)
    elif len(axes) == 2:
        found = _matrix_norm(moveaxis(as_array(value), axes, (-2, -1)).read(), order)
    else:
        raise NotImplementedError
    return result(kept(found, axes, value) if flag(keepdims) else found, order_for(x))
