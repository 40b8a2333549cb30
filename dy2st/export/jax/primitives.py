"""The array primitives in JAX. Sizes are Python ints; starts and steps may be traced."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy import special

from dy2st.graph.ir import OPS, Node
from dy2st.graph.ops.compiled_ufuncs import SLOPES, compiled_ufunc
from dy2st.graph.ops.elementwise import Ufunc
from dy2st.graph.ops.views import Axes, Window


class DynamicShape(Exception):
    pass


def static(*sizes: Any) -> tuple[int, ...]:
    if any(isinstance(size, Array) for size in sizes):
        raise DynamicShape
    return tuple(map(int, sizes))


def _followed(window: Window) -> list[int]:
    return [axis for axis in window.axes if axis is not None]


def _is_box(window: Window) -> bool:
    """Whether a window takes a plain block of its source, in any order of the axes."""
    followed = _followed(window)
    contiguous = all(not isinstance(step, Array) and step == 1 for step in window.steps)
    return contiguous and len(set(followed)) == len(followed)


def _box_shape(window: Window) -> list[int]:
    return [1 if axis is None else window.shape[axis] for axis in window.axes]


def _corner(window: Window) -> list[Array]:
    return [jnp.asarray(start, np.int64) for start in window.starts]


def _grid(window: Window) -> tuple[Array, ...]:
    def along(axis: int | None, start: Any, step: Any) -> Array:
        if axis is None:
            return jnp.full(window.shape, start, np.int64)
        return start + step * lax.broadcasted_iota(np.int64, window.shape, axis)

    return tuple(map(along, window.axes, window.starts, window.steps))


def _view(x: Array, *numbers: Any, axes: Axes) -> Array:
    window = Window.unflatten(axes, numbers)
    if 0 in static(*window.shape) or x.size == 0:
        return jnp.zeros(window.shape, x.dtype)
    if not _is_box(window):
        return x[_grid(window)]
    followed = _followed(window)
    box = lax.dynamic_slice(x, _corner(window), _box_shape(window))
    box = box.reshape([window.shape[axis] for axis in followed])
    return lax.broadcast_in_dim(box.transpose(np.argsort(followed)), window.shape, sorted(followed))


def _update(x: Array, value: Any, *numbers: Any, axes: Axes, mode: str) -> Array:
    window = Window.unflatten(axes, numbers)
    if 0 in static(*window.shape) or x.size == 0:
        return x
    value = jnp.broadcast_to(value, window.shape)
    if not _is_box(window):
        return getattr(x.at[_grid(window)], mode)(value)
    if mode == "add":
        value += _view(x, *numbers, axes=axes)
    followed = _followed(window)
    order = [*followed, *(axis for axis in range(value.ndim) if axis not in followed)]
    box = value.transpose(order).reshape(_box_shape(window))
    return lax.dynamic_update_slice(x, box, _corner(window))


def _scatter(x: Array, values: Array, *indices: Array, mode: str) -> Array:
    if mode == "add":
        return x.at[indices].add(values)
    # XLA leaves open which of several values for one place is kept, so drop all but the last.
    order = jnp.arange(indices[0].size).reshape(indices[0].shape)
    last = jnp.zeros(x.shape[: len(indices)], order.dtype).at[indices].max(order)
    first = jnp.where(last[indices] == order, indices[0], len(x))
    return x.at[first, *indices[1:]].set(values, mode="drop")


def _resize(x: Array, *shape: Any) -> Array:
    padding = [(0, new - old, 0) for old, new in zip(x.shape, static(*shape))]
    return lax.pad(x, x.dtype.type(0), padding)


def _cast(x: Array, *, dtype: np.dtype, python: bool) -> Array:
    return (x.real if dtype.kind not in "bc" else x).astype(dtype)


def _scale(g: Array, slope: Array) -> Array:
    product = g * slope
    return jnp.where(jnp.isnan(product) & (g == 0), 0, product)


def _dividing(function: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    """NumPy's integers give 0 for a divisor of zero."""

    def divide(top: Array, bottom: Array) -> Array:
        result = function(top, bottom)
        return jnp.where(bottom == 0, 0, result) if top.dtype.kind in "iu" else result

    return divide


def _remainder(top: Array, bottom: Array) -> Array:
    rest = jnp.remainder(top, bottom)
    return jnp.where(
        jnp.signbit(rest) == jnp.signbit(bottom), rest, jnp.where(rest == 0, -rest, rest)
    )


def _floor_divide(top: Array, bottom: Array) -> Array:
    if top.dtype.kind != "f":
        return jnp.floor_divide(top, bottom)
    rest = jnp.fmod(top, bottom)
    whole = jnp.rint((top - rest) / bottom - ((rest != 0) & ((rest < 0) != (bottom < 0))))
    return lax.stop_gradient(
        jnp.where(bottom == 0, top / bottom, jnp.copysign(whole, top / bottom))
    )


def _logarithm(function: Callable[[Array], Array], base: int) -> Callable[[Array], Array]:
    """XLA multiplies the natural one by a constant, and so misses the whole numbers."""

    def logarithm(x: Array) -> Array:
        estimate = lax.optimization_barrier(function(x))
        if x.dtype.kind == "c":
            return estimate
        whole = jnp.rint(estimate)
        is_whole = (_as_written(jnp.power)(jnp.asarray(base, x.dtype), whole) == x) & jnp.isfinite(
            whole
        )
        return estimate + lax.stop_gradient(jnp.where(is_whole, whole - estimate, 0))

    return logarithm


def _hyperbolic(near_zero: Callable[[Array], Array], sign: int) -> Callable[[Array], Array]:
    """XLA's own lose digits as the argument grows."""

    def function(x: Array) -> Array:
        up, down = jnp.exp(x / 2), jnp.exp(-x / 2)
        halves = lax.optimization_barrier((up / 2, down / 2))
        return jnp.where(abs(x.real) < 1, near_zero(x), halves[0] * up + sign * halves[1] * down)

    return function


def _as_written(function: Callable[..., Array]) -> Callable[..., Array]:
    """XLA would regroup `(x + c) - c`, turn `x / c` into a product, and cancel `log(exp(x))`."""

    def guarded(*operands: Array) -> Array:
        if operands[0].dtype.kind not in "fc":
            return function(*operands)
        return function(*map(lax.optimization_barrier, jnp.broadcast_arrays(*operands)))

    return guarded


def _power(base: Array, exponent: Array) -> Array:
    """JAX's own reads only six bits of an integer exponent."""
    if base.dtype.kind in "fc":
        return jnp.power(base, exponent)

    def step(_: Any, state: list[Array]) -> list[Array]:
        product, square, rest = state
        return [jnp.where(rest & 1, product * square, product), square * square, rest >> 1]

    start = jnp.broadcast_arrays(jnp.ones_like(base), base, exponent)
    return lax.fori_loop(0, 8 * base.dtype.itemsize, step, list(start))[0]


def _reduce(x: Array, *, kind: str, axes: tuple[int, ...]) -> Array:
    method = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}[kind]
    return getattr(x, method)(axes)


def _fourier(x: Array, size: Any, *, kind: str) -> Array:
    norm = "forward" if kind.startswith("i") else "backward"
    return getattr(jnp.fft, kind)(x, *static(size), norm=norm)


def _with_success(*factors: Array) -> list[Array]:
    """JAX marks a failed factorisation with NaN or infinity."""
    return [*factors, jnp.isfinite(factors[0]).all()]


def _solve(matrix: Array, right: Array) -> list[Array]:
    pivots = jnp.diagonal(lax.linalg.lu(lax.stop_gradient(matrix))[0], axis1=-2, axis2=-1)
    return [jnp.linalg.solve(matrix, right), (pivots != 0).all()]


def _in_double(function: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy's linear algebra has double precision, whatever it is given."""

    def widened(*operands: Array, **attrs: Any) -> Any:
        return function(*(x.astype(np.result_type(x.dtype, np.float64)) for x in operands), **attrs)

    return widened


def _eigh(matrix: Array, *, vectors: bool, upper: bool = False) -> list[Array]:
    matrix = matrix.mT.conj() if upper else matrix
    return _with_success(*jnp.linalg.eigh(_hermitian(matrix))[: 1 + vectors])


def _hermitian(matrix: Array) -> Array:
    """From the lower triangle, which is all that NumPy reads."""
    return jnp.tril(matrix) + jnp.tril(matrix, -1).mT.conj()


def _svd(matrix: Array, *, mode: str) -> list[Array]:
    if mode == "values":
        return _with_success(jnp.linalg.svd(matrix, compute_uv=False))
    return _with_success(*jnp.linalg.svd(matrix, full_matrices=mode == "full"))


def _qr(matrix: Array, *, complete: bool) -> list[Array]:
    return [*jnp.linalg.qr(matrix, "complete" if complete else "reduced"), jnp.asarray(True)]


def _lstsq(matrix: Array, right: Array, tolerance: Array) -> list[Array]:
    solution, residuals, rank, values = jnp.linalg.lstsq(matrix, right, tolerance)
    has_residuals = (rank == matrix.shape[1]) & (rank < matrix.shape[0])
    residuals = jnp.where(has_residuals, residuals, 0)
    return [solution, residuals, rank.astype(np.int32), values, jnp.isfinite(values).all()]


def _nonzero(mask: Array) -> Array:
    raise DynamicShape


_SPECIAL = {
    **{name: name for name in "gammaln erf erfc erfinv ndtr ndtri i0e i1e gammainc".split()},
    **{"gammaincc": "gammaincc", "psi": "digamma"},
}


def _ufunc(*operands: Array, function: np.ufunc) -> list[Any]:
    return [getattr(special, _SPECIAL[function.__name__])(*operands), True]


def can_translate(node: Node) -> bool:
    if node.op is not compiled_ufunc:
        return node.op.name in TRANSLATIONS
    function = node.attrs["function"]
    return function in SLOPES and function.__name__ in _SPECIAL and node.output.dtype.kind == "f"


TRANSLATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(jnp, name) for name, op in OPS.items() if isinstance(op, Ufunc)},
    "floor_divide": _dividing(_floor_divide),
    "remainder": _dividing(_remainder),
    "fmod": _dividing(jnp.fmod),
    "sign": lambda x: jnp.where(x == 0, 0, jnp.sign(x)),
    "exp2": lambda x: _as_written(jnp.power)(jnp.asarray(2, x.dtype), x),
    "log2": _logarithm(jnp.log2, 2),
    "log10": _logarithm(jnp.log10, 10),
    "sinh": _hyperbolic(jnp.sinh, -1),
    "cosh": _hyperbolic(jnp.cosh, 1),
    **{name: getattr(special, name) for name in ("erf", "erfc", "gamma")},
    "power": _power,
    "lgamma": special.gammaln,
    "ufunc": _ufunc,
    "cast": _cast,
    "where": jnp.where,
    "scale": _scale,
    "imag": jnp.imag,
    "complex": lambda *parts: lax.complex(*jnp.broadcast_arrays(*parts)),
    "broadcast_size": lambda left, right: jnp.where(left == 1, right, left),
    "stop_gradient": lax.stop_gradient,
    "view": _view,
    "update": _update,
    "reshape": lambda x, *shape: x.reshape(static(*shape)),
    "resize": _resize,
    "copy": lambda x: x,
    "iota": lambda length: lax.iota(np.int64, *static(length)),
    "gather": lambda x, *indices: x[indices],
    "scatter": _scatter,
    "nonzero": _nonzero,
    "reduce": _reduce,
    "arg_reduce": lambda x, *, kind, axis: getattr(jnp, kind)(x, axis),
    "cumsum": jnp.cumsum,
    "matmul": lambda left, right: jnp.matmul(left, right, precision=lax.Precision.HIGHEST),
    "solve": _solve,
    "slogdet": lambda matrix: list(jnp.linalg.slogdet(matrix)),
    "det": jnp.linalg.det,
    "cholesky": lambda matrix: _with_success(jnp.linalg.cholesky(_hermitian(matrix))),
    "eig": lambda matrix, *, vectors: _with_success(
        *(jnp.linalg.eig(matrix) if vectors else [jnp.linalg.eigvals(matrix)])
    ),
    "eigh": _eigh,
    "pinv": lambda matrix, tolerance: _with_success(jnp.linalg.pinv(matrix, rtol=tolerance)),
    "lstsq": _lstsq,
    "qr": _qr,
    "svd": _svd,
    "sort": jnp.sort,
    "argsort": lambda x, *, stable: jnp.argsort(x, stable=True),
    "searchsorted": jnp.searchsorted,
    "fourier": _fourier,
}
for _name in "add subtract multiply divide floor_divide power sqrt log".split():
    TRANSLATIONS[_name] = _as_written(TRANSLATIONS[_name])
for _name in "solve slogdet det cholesky eig eigh pinv qr svd".split():
    TRANSLATIONS[_name] = _in_double(TRANSLATIONS[_name])
FIRST_SIZE = {"view": 1, "update": 2, "reshape": 1, "resize": 1, "iota": 0, "fourier": 1}
"""The position from which an op's operands are left as Python ints, where they are known."""
