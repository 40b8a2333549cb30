"""The distributions of `Generator`, and of `RandomState`, which serves `np.random` too."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator, RandomState

from dy2st.graph import dims
from dy2st.graph.ir import OPS, Constant, Value, as_value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import TRUE
from dy2st.graph.ops.elementwise import cast, isfinite, logical_not, maximum, signbit
from dy2st.graph.types import FLOAT, INT, ArrayType
from dy2st.library.draws.emitting import called_back, construct, define, drawn, seed, validate
from dy2st.library.numpy.operands import (
    as_array,
    broadcast,
    checked_sizes,
    dtype_of,
    filled,
    flag,
    joint_sizes,
    sizes_of,
    value_of,
)
from dy2st.program.draws import Draw
from dy2st.trace.values.kinds import Array, run_at_trace_time, unsupported, wrap
from dy2st.trace.values.memory_order import order_of

OWNERS = Generator, RandomState


@dataclass(frozen=True)
class Sampler:
    """Draws from one generator, in one shape."""

    owner: type
    rng: Any
    shape: Sequence[Value]

    def __call__(self, method: str, *parameters: Any, gives: Any = float, **options: Any) -> Value:
        values = map(as_value, parameters)
        operands = [*self.shape, *(filled(v, self.shape) if v.shape else v for v in values)]
        shape = tuple(size.type.content for size in self.shape)
        kind = ArrayType(np.dtype(gives), shape) if shape else INT if gives is int else FLOAT
        action = Draw(self.owner, method, len(shape), tuple(options.items()))
        return drawn(action, self.rng, operands, kind)

    def fractions(self) -> Value:
        return self("random")

    def integers(self, low: Any, last: Any) -> Value:
        if self.owner is Generator:
            return self("integers", low, last, gives=int, endpoint=True)
        return self("randint", low, last + 1, gives=int)


def _unsigned(x: Value) -> Value:
    return logical_not(signbit(x))


def _is_chance(p: Value) -> Value:
    return (p >= 0) & (p <= 1)


_DOMAINS: dict[str, Callable[..., Value]] = {
    "random random_sample standard_normal standard_exponential standard_cauchy": lambda: TRUE,
    "exponential standard_gamma weibull rayleigh": _unsigned,
    "chisquare standard_t pareto power": lambda a: a > 0,
    "normal laplace gumbel logistic lognormal vonmises": lambda _, spread: _unsigned(spread),
    "uniform": lambda low, high: isfinite(high - low) & _unsigned(high - low),
    "gamma": lambda shape, scale: _unsigned(shape) & _unsigned(scale),
    "beta f wald": lambda a, b: (a > 0) & (b > 0),
    "noncentral_chisquare": lambda df, shift: (df > 0) & _unsigned(shift),
    "noncentral_f": lambda above, below, shift: (above > 0) & (below > 0) & _unsigned(shift),
    "triangular": lambda left, mode, right: (left <= mode) & (mode <= right) & (left < right),
    "poisson": lambda mean: (mean >= 0) & (mean < 1e18),
    "geometric": lambda p: (p > 0) & (p <= 1),
    "zipf": lambda a: a > 1,
    "logseries": lambda p: (p >= 0) & (p < 1),
    "binomial": lambda n, p: (n >= 0) & _is_chance(p),
    "negative_binomial": lambda n, p: (n > 0) & (n < 1e9) & (p > 1e-6) & (p <= 1),
    "hypergeometric": lambda good, bad, taken: (
        (good >= 0)
        & (bad >= 0)
        & (maximum(good, bad) < 10**9)
        & (taken > 0)
        & (taken <= good + bad)
    ),
}
"""Parameters that every version of NumPy accepts."""
_DISCRETE = "poisson geometric zipf logseries binomial negative_binomial hypergeometric".split()
_COUNTS = {"binomial": 1, "hypergeometric": 3}
"""How many of the leading parameters are integers."""


def _shifted(method: str) -> Callable[..., Value]:
    return lambda draw, loc, scale: loc + scale * draw(method, -0.0, 1.0)


def _normal(draw: Sampler, loc: Value, scale: Value) -> Value:
    return loc + scale * draw("standard_normal")


_FROM_STANDARD: dict[str, Callable[..., Value]] = {
    "normal": _normal,
    "lognormal": lambda draw, mean, sigma: OPS["exp"](_normal(draw, mean, sigma)),
    "uniform": lambda draw, low, high: low + (high - low) * draw.fractions(),
    "random_sample": Sampler.fractions,
    "exponential": lambda draw, scale: scale * draw("standard_exponential"),
    "gamma": lambda draw, shape, scale: scale * draw("standard_gamma", shape),
    "rayleigh": lambda draw, scale: scale * draw("rayleigh", 1.0),
    **{method: _shifted(method) for method in ("laplace", "gumbel", "logistic")},
}


def bound(owner: type, name: str, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Every argument of a method, by name and in order."""
    arguments = run_at_trace_time(inspect.signature(getattr(owner, name)).bind, *args, **kwargs)
    arguments.apply_defaults()
    return dict(arguments.arguments)


def _split(owner: type, name: str, args: Any, kwargs: Any) -> tuple[Any, list[Any], Any, Any]:
    """The generator, the parameters, the size and the options."""
    named = bound(owner, name, args, kwargs)
    (rng, *given), position = named.values(), list(named).index("size")
    options = dict(list(named.items())[position + 1 :])
    return rng, given[: position - 1], named["size"], options


def _dims(size: Any) -> tuple[dims.Dim, ...]:
    return tuple(maximum(length, 0).type.content for length in sizes_of(size))


def _shape_of(size: Any, parameters: Sequence[Value]) -> list[Value]:
    if size is not None:
        return checked_sizes(size)
    return joint_sizes([[], *map(views.shape_of, parameters)])


def _are_plain(parameters: Sequence[Value], dtypes: Sequence[type], shape: Sequence[Value]) -> bool:
    pairs = zip(parameters, dtypes)
    return all(np.can_cast(it.dtype, dtype) and it.rank <= len(shape) for it, dtype in pairs)


def _delivered(value: Value, size: Any, python: bool = True) -> Any:
    if value.shape or size is not None:
        return Array.holding(value)
    return wrap(cast(value, type(value.dtype.type(0).item()), True) if python else value)


def _by_numpy(method: Any, args: Any, kwargs: Any, size: Any, like: Value, python: bool) -> Any:
    """A draw with unusual options. `like` has its shape and dtype."""
    if size is not None and not like.shape:
        unsupported("This draw with `size=()`", "leave the size out.")
    is_builtin = python and not like.shape
    kind = FLOAT if is_builtin and like.dtype.kind == "f" else None
    return called_back(method, args, kwargs, kind or ArrayType(like.dtype, like.shape, is_builtin))


def _distribution(owner: type, name: str, domain: Any, /, *args: Any, **kwargs: Any) -> Any:
    rng, given, size, options = _split(owner, name, args, kwargs)
    gives = int if name in _DISCRETE else float
    dtype, out = dtype_of(options.get("dtype", gives)), options.get("out")
    if out is not None:
        if not (isinstance(out, Array) and order_of(out) == "C" and out.is_writeable):
            unsupported("A draw into this `out`", "assign the result instead.")
        if size is not None or out.dtype != dtype or not out.ndim:
            unsupported("A draw into this `out`", "assign the result instead.")
        out.write(_distribution(owner, name, domain, rng, *given, out.shape, dtype).read())
        return out
    parameters = list(map(value_of, given))
    dtypes = [int if k < _COUNTS.get(name, 0) else float for k in range(len(given))]
    draw = Sampler(owner, rng, shape := _shape_of(size, parameters))
    if dtype == np.float32 and not given and options.get("method", "zig") == "zig":
        return _delivered(cast(draw(name, gives=dtype, dtype=np.float32), dtype), size)
    is_plain = dtype == gives and options.get("method", "zig") == "zig"
    if not (is_plain and _are_plain(parameters, dtypes, shape)):
        like = views.zeros(dtype, shape)
        return _by_numpy(getattr(owner, name), args, kwargs, size, like, python=True)
    parameters = list(map(cast, parameters, dtypes))
    validate(domain(*broadcast(parameters)), owner, name, args[1:], kwargs)
    if name not in _FROM_STANDARD:
        return _delivered(draw(name, *parameters, gives=gives), size)
    whole = (filled(it, shape) if it.shape else it for it in parameters)
    return _delivered(_FROM_STANDARD[name](draw, *whole), size)


def _integers(owner: type, name: str, /, *args: Any, **kwargs: Any) -> Any:
    rng, (low, high), size, options = _split(owner, name, args, kwargs)
    dtype, python = dtype_of(options["dtype"]), any(options["dtype"] is it for it in (int, bool))
    ends = [0, low] if high is None else [low, high]
    is_closed = flag(options.get("endpoint", False))
    if owner is Generator and type(ends[1]) is int and not is_closed:
        ends[1], is_closed = ends[1] - 1, True  # so that it may be 2**63
    are_huge = [type(end) is int and not dims.INT_MIN <= end <= dims.INT_MAX for end in ends]
    bounds = [Constant(0.0) if is_huge else value_of(end) for end, is_huge in zip(ends, are_huge)]
    shape = _shape_of(size, bounds)
    # Narrower integers share the bits of one draw.
    if dtype.char not in "iIlq" or not _are_plain(bounds, (int, int), shape):
        like = views.zeros(dtype, shape)
        return _by_numpy(getattr(owner, name), args, kwargs, size, like, python)
    (first, end), limits = broadcast([cast(it, np.int64) for it in bounds]), np.iinfo(dtype)
    last = end if is_closed else end - 1
    is_usual = first <= end if is_closed else first < end
    if dtype != np.int64:
        is_usual &= (first >= int(limits.min)) & (last <= int(limits.max))
    validate(is_usual, owner, name, args[1:], kwargs)
    found = Sampler(owner, rng, shape).integers(first, last)
    return _delivered(cast(found, dtype), size, python)


def _by_sizes(owner: type, _: str, method: str, rng: Any, /, *sizes: Any) -> Any:
    return wrap(Sampler(owner, rng, checked_sizes(sizes))(method))


def _vectors(owner: type, name: str, vector_name: str, /, *args: Any, **kwargs: Any) -> Any:
    """A distribution of vectors, as long as one of its parameters."""
    named = bound(owner, name, args, kwargs)
    vector, size = as_array(named[vector_name]), named["size"]
    if vector.ndim != 1 or as_array(named.get("n", 0)).ndim:
        unsupported(f"`{name}` on a batch of parameters", "draw them in a loop.")
    shape = (*(() if size is None else _dims(size)), *vector.window.dims)
    kind = ArrayType(np.dtype(int if "n" in named else float), shape)
    if name != "multivariate_normal" or vector.dtype.kind == "c":
        return called_back(getattr(owner, name), args, kwargs, kind)
    mean, (rng, *_) = value_of(vector, float), named.values()
    centred = dict(list(named.items())[1:], mean=wrap(views.zeros(mean.dtype, vector.window.shape)))
    return Array.holding(mean + called_back(getattr(owner, name), (rng,), centred, kind).read())


for _names, _domain in _DOMAINS.items():
    define(OWNERS, _names, _distribution, _domain)
define(OWNERS, "integers randint", _integers)
define(OWNERS, "rand", _by_sizes, "random")
define(OWNERS, "randn", _by_sizes, "standard_normal")
define(OWNERS, "dirichlet", _vectors, "alpha")
define(OWNERS, "multivariate_normal", _vectors, "mean")
define(OWNERS, "multinomial", _vectors, "pvals")
_MODULE: Any = np.random
define((_MODULE, RandomState), "seed", seed)
define((_MODULE,), "default_rng", construct, Generator)
define((_MODULE,), "Generator RandomState MT19937 PCG64 PCG64DXSM Philox SFC64", construct, None)
