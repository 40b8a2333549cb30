"""The univariate distributions of `scipy.stats`.

SciPy's public methods gather the points that lie in the support, and scatter the results. These
select instead, which fuses and has slopes, and they trace SciPy's own formulas in between.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special, stats

from dy2st.library.registry import register
from dy2st.library.scipy.deferred import deferred
from dy2st.library.scipy.followed import by_source, internal, masked
from dy2st.library.scipy.primitives import with_slopes
from dy2st.library.scipy.sources import follow, try_to_follow
from dy2st.program.reads import ask

TRACED = True

CONTINUOUS = """
    anglit arcsine beta betaprime bradford burr burr12 cauchy chi chi2 dgamma dweibull expon
    exponnorm exponpow exponweib f fatiguelife fisk foldnorm gamma genextreme gengamma genlogistic
    gennorm genpareto gibrat gompertz gumbel_l gumbel_r halfcauchy halflogistic halfnorm hypsecant
    invgamma invgauss invweibull johnsonsb johnsonsu laplace laplace_asymmetric levy logistic
    loglaplace lognorm loguniform lomax maxwell moyal nakagami norm pareto powerlaw rayleigh rice
    semicircular skewnorm t truncexpon truncnorm uniform vonmises wald weibull_max weibull_min
    """
DISCRETE = """
    bernoulli betabinom betanbinom binom boltzmann dlaplace geom logser nbinom planck poisson
    randint yulesimon
    """
"""Their formulas hold for each element alone, and for operands that have yet to be broadcast."""
_CLASSES = " ".join(
    f"<{type(getattr(stats, name, None)).__name__}>" for name in (CONTINUOUS + DISCRETE).split()
)
_FROZEN = type(stats.norm()), type(stats.poisson(1))


def _outside(method: str) -> tuple[float, float]:
    """A method's value below the support, and above it."""
    zero, one = (-np.inf, 0.0) if method.startswith("log") else (0.0, 1.0)
    return one if method.endswith("sf") else zero, one if method.endswith("cdf") else zero


def _parameters(distribution: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """The shapes, the location and the scale, or None if the call is one for SciPy."""
    cls = type(distribution)
    if f"<{cls.__name__}>" not in _CLASSES or not cls.__module__.startswith("scipy."):
        return None
    shapes = (distribution.shapes or "").replace(",", " ").split()
    names = [*shapes, "loc"] if issubclass(cls, stats.rv_discrete) else [*shapes, "loc", "scale"]
    if len(args) > len(names) or any(name not in names[len(args) :] for name in kwargs):
        return None
    given = {"loc": 0, "scale": 1, **dict(zip(names, args)), **kwargs}
    if any(name not in given for name in shapes):
        return None
    return [np.asarray(given[name]) for name in (*shapes, "loc", "scale")]


def _with_shapes(distribution: Any, shapes: Any) -> tuple[Any, Any]:
    """Where the shapes are valid, and the shapes with NaN elsewhere."""
    is_valid = np.asarray(distribution._argcheck(*shapes), bool)
    return is_valid, [masked(is_valid, shape) for shape in shapes]


def _with_doubt(distribution: Any, found: Any, shapes: Any) -> Any:
    """These two have a formula of their own at `c == 0`, which hides the slope by `c`."""
    if type(distribution) not in (type(stats.genextreme), type(stats.genpareto)):
        return found
    return with_slopes(found, found + np.where(shapes[0] == 0, shapes[0], 0) * np.nan)


def _at_points(distribution: Any, method: str, x: Any, parameters: Any) -> Any:
    *shapes, loc, scale = parameters
    is_discrete, (below, above) = isinstance(distribution, stats.rv_discrete), _outside(method)
    z = np.asarray(x - loc) if is_discrete else np.asarray((x - loc) / scale, float)
    low, high = distribution._get_support(*shapes)
    if is_discrete and below == above:
        is_inside = (low <= z) & (z <= high) & (np.floor(z) == z)
    elif is_discrete:
        is_inside = (low <= z) & (z < high) & np.isfinite(z)
    elif below == above:
        is_inside = distribution._support_mask(z, *shapes)
    else:
        is_inside = (low < z) & (z < high)
    is_valid, shapes = _with_shapes(distribution, shapes)
    is_valid = is_valid & (scale > 0)
    found = getattr(distribution, f"_{method}")(masked(is_inside & is_valid, z), *shapes)
    if method == "pdf":
        found = found / masked(scale > 0, scale * 1.0)
    elif method == "logpdf":
        found = found - np.log(masked(scale > 0, scale * 1.0))
    elif is_discrete and not method.startswith("log"):
        found = np.where(found < 0, 0, np.where(found > 1, 1, found))
    found = _with_doubt(distribution, np.asarray(found, float), shapes)
    found = np.where(
        is_inside, found, below if below == above else np.where(z >= high, above, below)
    )
    found = np.where(is_valid & ~np.isnan(z), found, distribution.badvalue)
    if is_discrete and method == "logcdf":  # even for shapes that are not valid
        return np.where(z >= high, above, found)
    return found


def _at_levels(distribution: Any, method: str, q: Any, parameters: Any) -> Any:
    *shapes, loc, scale = parameters
    low, high = distribution._get_support(*shapes)
    is_valid, shapes = _with_shapes(distribution, shapes)
    is_valid, is_inside = is_valid & (scale > 0) & (loc == loc), (0 < q) & (q < 1)
    found = getattr(distribution, f"_{method}")(masked(is_inside & is_valid, q), *shapes)
    if isinstance(distribution, stats.rv_discrete):
        found, ends = found + loc, (low - 1 + loc, high + loc)
    else:
        found, ends = found * scale + loc, (low * scale + loc, high * scale + loc)
    found = _with_doubt(distribution, np.asarray(found, float), shapes)
    first, last = ends if method == "ppf" else ends[::-1]
    found = np.where(is_inside, found, np.where(q == 0, first, last))
    return np.where(is_valid & (0 <= q) & (q <= 1), found, distribution.badvalue)


def _method(original: Any, method: str, point: str) -> Callable[..., Any]:
    evaluate = _at_levels if point == "q" else _at_points

    def stand_in(distribution: Any, /, *args: Any, **kwargs: Any) -> Any:
        named = dict(kwargs)
        given = (named.pop(point), *args) if point in named and not args else args
        parameters = follow(_parameters, distribution, given[1:], named) if given else None
        if parameters is not None:
            x = np.asarray(given[0])
            if all(part.dtype.kind in "iuf" for part in parameters) and x.dtype.kind in "biuf":
                found = try_to_follow(evaluate, distribution, method, x, parameters)
                if found is not NotImplemented:
                    return found[()]
        return ask(original, distribution, *args, **kwargs)

    return stand_in


for _cls, _point in ((stats.rv_continuous, "x"), (stats.rv_discrete, "k")):
    for _name in "pdf logpdf pmf logpmf cdf logcdf sf logsf ppf isf".split():
        if _original := vars(_cls).get(_name):
            register(_original)(
                _method(_original, _name, "q" if _name in "ppf isf".split() else _point)
            )


@register(stats.rv_continuous.freeze)
@register(stats.rv_continuous.__call__)
def freeze(distribution: Any, /, *args: Any, **kwargs: Any) -> Any:
    """To make a frozen distribution takes SciPy as long as to evaluate it ten times."""
    parameters = follow(_parameters, distribution, args, kwargs)
    if parameters is None:
        return ask(stats.rv_continuous.freeze, distribution, *args, **kwargs)
    low, high = follow(type(distribution)._get_support, distribution, *parameters[:-2])
    attributes = {"dist": distribution, "args": args, "kwds": kwargs, "a": low, "b": high}
    cls = _FROZEN[isinstance(distribution, stats.rv_discrete)]
    return deferred(cls, attributes, cls, distribution, *args, **kwargs)


by_source("scipy.stats", "rv_continuous.median rv_continuous.interval")
by_source(
    "scipy.stats._distn_infrastructure",
    """
    rv_continuous_frozen.pdf rv_continuous_frozen.logpdf rv_discrete_frozen.pmf
    rv_discrete_frozen.logpmf rv_frozen.cdf rv_frozen.logcdf rv_frozen.sf rv_frozen.logsf
    rv_frozen.ppf rv_frozen.isf rv_frozen.median rv_frozen.interval
    """,
)


@internal("scipy.stats._continuous_distns", "_log_gauss_mass")
def _log_gauss_mass(low: Any, high: Any) -> Any:
    """Between two points of the left tail, or else all but the two tails."""
    low, high = np.where(low > 0, -high, low) * 1.0, np.where(low > 0, -low, high) * 1.0
    is_left = high <= 0
    upper = special.log_ndtr(masked(is_left, high))
    in_tail = upper + np.log(-np.expm1(special.log_ndtr(low) - upper))
    around = np.log1p(-special.ndtr(low) - special.ndtr(-masked(~is_left, high)))
    return np.where(is_left, in_tail, around).astype(float)


@internal("scipy.stats._continuous_distns", "genextreme_gen._logpdf")
def _genextreme_logpdf(distribution: Any, x: Any, c: Any) -> Any:
    """Of `t ** (1 - c) * exp(-t)`, where the distribution function is `exp(-t)`."""
    log_t, is_edge = distribution._loglogcdf(x, c), (c * x == 1) | np.isinf(x)
    inside = (1 - c) * masked(~is_edge, log_t) - np.exp(log_t)
    return np.where(is_edge, np.where((c == 1) & (x == 1), 0, -np.inf), inside)


@internal("scipy.stats._continuous_distns", "skewnorm_gen._logpdf")
def _skewnorm_logpdf(distribution: Any, x: Any, a: Any) -> Any:
    """SciPy treats `a == 0` apart, which hides the slope at the point where a fit starts."""
    tilt = special.log_ndtr(np.where((a == 0) & np.isinf(x), 0, a * x))
    return tilt + (np.log(2 / np.pi) - x * x) / 2


@internal("scipy.stats._continuous_distns", "skewnorm_gen._pdf")
def _skewnorm_pdf(distribution: Any, x: Any, a: Any) -> Any:
    return np.exp(_skewnorm_logpdf(distribution, x, a))
