"""Random draws. The real generator makes them at run time, so they are the ones Python would get.

Picking and shuffling draw only positions, so the items keep their gradients.
"""

from __future__ import annotations

import inspect
import operator
import random
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator, RandomState

from dy2st.graph import dims
from dy2st.graph.ops.elementwise import maximum
from dy2st.graph.types import FLOAT, INT, OBJECT, ArrayType
from dy2st.library.numpy.operands import as_array, axis_of, dtype_of, sizes_of
from dy2st.library.stdlib.library_functions import picked
from dy2st.trace.boundary.effects import call_library
from dy2st.trace.calls import call
from dy2st.trace.values.kinds import Array, Opaque, class_of, fail, implements, unsupported, wrap

# Each distribution with the number of parameters that come before `size`.
_REAL = {
    0: "random random_sample standard_normal standard_exponential standard_cauchy",
    1: "exponential standard_gamma chisquare standard_t pareto weibull power rayleigh",
    2: "normal uniform beta gamma f noncentral_chisquare vonmises laplace gumbel logistic "
    "lognormal wald",
    3: "triangular noncentral_f",
}
_WHOLE = {
    1: "poisson geometric zipf logseries",
    2: "binomial negative_binomial",
    3: "hypergeometric",
}
_PYTHON_REAL = (
    "random uniform triangular gauss normalvariate lognormvariate expovariate vonmisesvariate "
    "gammavariate betavariate paretovariate weibullvariate"
)


def _dims(size: Any) -> tuple[dims.Dim, ...]:
    return tuple(maximum(length, 0).type.content for length in sizes_of(size))


def _broadcast_dims(parameters: list[Any]) -> tuple[dims.Dim, ...]:
    shapes = [as_array(parameter).window.dims for parameter in parameters if parameter is not None]
    result: list[dims.Dim] = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            fixed = isinstance(size, int) and isinstance(result[axis], int)
            result[axis] = size if fixed and size != 1 else dims.broadcast(result[axis], size)
    return tuple(result)


def _draw(method: Any, args: Any, kwargs: dict[str, Any], kind: ArrayType) -> Any:
    return wrap(call_library(method, args, kwargs, [kind])[0])


def _argument(
    args: Any, kwargs: dict[str, Any], position: int, name: str, default: Any = None
) -> Any:
    return args[position] if position < len(args) else kwargs.get(name, default)


def _distribution(method: Any, count: int, default_dtype: Any, /, *args: Any, **kwargs: Any) -> Any:
    size = _argument(args, kwargs, 1 + count, "size")
    dtype = _argument(args, kwargs, 2 + count, "dtype", default_dtype)
    if "out" in kwargs or (size is not None and not _dims(size)):
        unsupported("A draw with `out` or with `size=()`", "assign the result instead.")
    options = ("size", "dtype", "method", "endpoint")
    parameters = [*args[1 : 1 + count], *(v for k, v in kwargs.items() if k not in options)]
    shape = _broadcast_dims(parameters) if size is None else _dims(size)
    if shape:
        return _draw(method, args, kwargs, ArrayType(dtype_of(dtype), shape))
    if dtype_of(dtype).kind == "f":
        return _draw(method, args, kwargs, FLOAT)
    return _draw(method, args, kwargs, ArrayType(dtype_of(dtype), python=dtype in (int, bool)))


def _vectors(method: Any, count: int, dtype: type, /, *args: Any, **kwargs: Any) -> Any:
    """A distribution of vectors, as long as one of its parameters."""
    position, name = {"multinomial": (2, "pvals"), "dirichlet": (1, "alpha")}.get(
        method.__name__, (1, "mean")
    )
    vector = as_array(_argument(args, kwargs, position, name))
    if vector.ndim != 1 or (dtype is int and as_array(_argument(args, kwargs, 1, "n")).ndim):
        unsupported(f"`{method.__name__}` on a batch of parameters", "draw them in a loop.")
    size = _argument(args, kwargs, 1 + count, "size")
    shape = (*(() if size is None else _dims(size)), *vector.window.dims)
    return _draw(method, args, kwargs, ArrayType(np.dtype(dtype), shape))


def _by_sizes(method: Any, rng: Any, *sizes: Any) -> Any:
    kind = ArrayType(np.dtype(float), _dims(sizes)) if sizes else FLOAT
    return _draw(method, (rng, *sizes), {}, kind)


def _is_count(population: Any) -> bool:
    return issubclass(class_of(population), int | np.integer)


def _positions(count: Any) -> ArrayType:
    return ArrayType(np.dtype(int), _dims(count))


def _taken(items: Array, positions: Any, axis: Any) -> Any:
    leading = [slice(None)] * axis_of(axis, items.ndim)
    return call(operator.getitem, items, (*leading, positions))


def _permutation(method: Any, rng: Any, x: Any, axis: int = 0) -> Any:
    if _is_count(x):
        return _draw(method, (rng, x), {}, _positions(x))
    items = as_array(x)
    return _taken(items, _permutation(method, rng, items.shape[axis]), axis)


def _shuffle(permute: Callable[..., Any], rng: Any, x: Any, axis: int = 0) -> None:
    if isinstance(x, Array):
        x.write(_taken(x, permute(rng, x.shape[axis]), axis).read())
    elif class_of(x) is list:
        x.mutate(picked(x, permute(rng, call(len, x))).content)
    else:
        fail(TypeError, f"'{class_of(x).__name__}' object does not support item assignment")


def _choice(method: Any, rng: Any, a: Any, size: Any = None, *args: Any, **kwargs: Any) -> Any:
    if not _is_count(a):
        items, axis = as_array(a), _argument(args, kwargs, 2, "axis", 0)
        kwargs.pop("axis", None)
        positions = _choice(method, rng, items.shape[axis], size, *args[:2], **kwargs)
        return _taken(items, positions, axis)
    return _draw(method, (rng, a, size, *args), kwargs, INT if size is None else _positions(size))


def shuffled_positions(rng: random.Random, count: int) -> np.ndarray:
    positions = list(range(count))
    rng.shuffle(positions)
    return np.array(positions, int)


def picked_positions(method: Any, rng: random.Random, count: int, *args: Any, **kwargs: Any) -> Any:
    return np.array(method(rng, range(count), *args, **kwargs), int)


def _python_permutation(rng: Any, count: Any) -> Any:
    return _draw(shuffled_positions, (rng, count), {}, _positions(count))


def _python_picks(method: Any, rng: Any, population: Any, *args: Any, **kwargs: Any) -> Any:
    count = inspect.signature(method).bind(rng, population, *args, **kwargs).arguments.get("k", 1)
    operands = (method, rng, call(len, population), *args)
    return picked(population, _draw(picked_positions, operands, kwargs, _positions(count)))


@implements(random.Random.choice)
def _python_choice(rng: Any, seq: Any) -> Any:
    position = _draw(random.Random.choice, (rng, call(range, call(len, seq))), {}, INT)
    return call(operator.getitem, seq, position)


def _python_number(method: Any, kind: ArrayType, /, *args: Any, **kwargs: Any) -> Any:
    """`random` computes with its parameters, so that a NumPy one gives a NumPy result."""
    classes = [class_of(arg) for arg in (*args[1:], *kwargs.values())]
    if kind is FLOAT and any(issubclass(cls, np.generic | np.ndarray) for cls in classes):
        if method.__name__ not in ("uniform", "gauss", "normalvariate") or np.ndarray in classes:
            unsupported(f"`random.{method.__name__}` on NumPy values", "pass float(...) of them.")
        kind = ArrayType(np.result_type(1.0, *(cls(1) for cls in classes)))
    return _draw(method, args, kwargs, kind)


def _seed(method: Any, /, *args: Any, **kwargs: Any) -> None:
    call_library(method, args, kwargs)


def _construct(maker: Any, cls: type, /, *args: Any, **kwargs: Any) -> Opaque:
    return Opaque(call_library(maker, args, kwargs, [OBJECT])[0], cls)


def _define(owners: tuple[Any, ...], names: str, stand_in: Any, *fixed: Any) -> None:
    for owner in owners:
        for name in names.split():
            if method := getattr(owner, name, None):
                implements(method)(partial(stand_in, method, *fixed))


_NUMPY = Generator, RandomState
for _dtype, _table in ((float, _REAL), (int, _WHOLE)):
    for _count, _names in _table.items():
        _define(_NUMPY, _names, _distribution, _count, _dtype)
_define(_NUMPY, "integers", _distribution, 2, np.int64)
_define(_NUMPY, "randint", _distribution, 2, int)
_define(_NUMPY, "dirichlet", _vectors, 1, float)
_define(_NUMPY, "multivariate_normal", _vectors, 2, float)
_define(_NUMPY, "multinomial", _vectors, 2, int)
_define(_NUMPY, "rand randn", _by_sizes)
_define(_NUMPY, "permutation", _permutation)
_define(_NUMPY, "choice", _choice)
for _owner in _NUMPY:
    implements(_owner.shuffle)(partial(_shuffle, partial(_permutation, _owner.permutation)))
implements(random.Random.shuffle)(partial(_shuffle, _python_permutation))
_define((random.Random,), _PYTHON_REAL, _python_number, FLOAT)
_define((random.Random,), "randint randrange", _python_number, INT)
_define((random.Random,), "sample choices", _python_picks)
_define((np.random, RandomState, random.Random), "seed", _seed)
_define((np.random,), "default_rng Generator", _construct, Generator)
for _cls in (RandomState, random.Random, np.random.PCG64, np.random.MT19937, np.random.Philox):
    implements(_cls)(partial(_construct, _cls, _cls))
