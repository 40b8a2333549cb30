"""The derivatives of the ufuncs of `scipy.special`, each in terms of others that are here.

The names are those of `scipy.special._ufuncs`, which also has what SciPy's Python functions and
distributions are built on. A name that this version of SciPy lacks is passed over.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import _ufuncs as sc

from dy2st.graph.ops.compiled_ufuncs import FORMULAS, SLOPES

Rule = Callable[..., Any]

BY_NAME: dict[str, np.ufunc] = {}
ROOT_PI, ROOT_TWO, DEGREE = math.sqrt(math.pi), math.sqrt(2), math.pi / 180


def slopes(names: str, *rules: Rule | None) -> None:
    for name in filter(vars(sc).__contains__, names.split()):
        BY_NAME[name] = getattr(sc, name)
        SLOPES[BY_NAME[name]] = rules


def _flat(*operands: Any) -> int:
    return 0


def _real(x: Any) -> Any:
    if x.dtype.kind == "c":
        raise TypeError("the rule does not hold off the real line")
    return x


# Slopes by a parameter or an order, for which SciPy has no function.

_WEIGHTS = (4 / 5, -1 / 5, 4 / 105, -1 / 280)


def _difference(function: Rule, position: int, reach: Rule, *operands: Any) -> Any:
    """Central differences of the eighth order, for a function that is smooth within its `reach`."""
    wide = [x.astype(np.promote_types(x.dtype, float)) for x in operands]
    step = reach(*wide) / 48

    def at(count: int) -> Any:
        return function(*wide[:position], wide[position] + count * step, *wide[position + 1 :])

    return sum(weight * (at(k) - at(-k)) for k, weight in enumerate(_WEIGHTS, 1)) / step


def _by_shape(cdf: Rule, sf: Rule, position: int, *operands: Any) -> Any:
    """By way of the log odds, so that the slope keeps its digits in both tails."""
    spread = cdf(*operands) * sf(*operands)
    slope = _difference(
        lambda *at: np.log(cdf(*at)) - np.log(sf(*at)),
        position,
        lambda *at: np.minimum(at[position], np.sqrt(at[position])),
        *operands,
    )
    return np.where(spread < 1e-280, 0, spread * slope)


def _family(shapes: int, pdf: Rule, cdf: Rule, sf: Rule, names: str) -> None:
    """`names` are those of the two tails and of their inverses. Each takes the shapes first."""
    lower: list[Rule] = [*(partial(_by_shape, cdf, sf, k) for k in range(shapes)), pdf]

    def tail(sign: int, rule: Rule, *operands: Any) -> Any:
        return sign * rule(*operands)

    def quantile(name: str, sign: int, rule: Rule, *operands: Any) -> Any:
        at = *operands[:-1], getattr(sc, name)(*operands)
        return (sign if rule is pdf else -rule(*at)) / pdf(*at)

    for name, sign in zip(names.split(), (1, -1)):
        slopes(name, *(partial(tail, sign, rule) for rule in lower))
    for name, sign in zip(names.split()[2:], (1, -1)):
        slopes(name, *(partial(quantile, name, sign, rule) for rule in lower))


# The gamma and beta functions


def _gamma_pdf(a: Any, x: Any) -> Any:
    return np.exp(sc.xlogy(a - 1, x) - x - sc.gammaln(a))


def _beta_pdf(a: Any, b: Any, x: Any) -> Any:
    return np.exp(sc.xlogy(a - 1, x) + sc.xlog1py(b - 1, -x) - sc.betaln(a, b))


def _psi_gap(x: Any, step: Any) -> Any:
    """`psi(x + step) - psi(x)`, which for a large `x` is a small difference of large terms."""
    is_large = np.minimum(x, x + step) > 200
    low = np.where(is_large, x, 200)
    high = low + np.where(is_large, step, 0)
    share = step / (low * high)
    squares = share * (1 / low + 1 / high) * (1 - (low**-2 + high**-2) / 10) / 12
    series = np.log1p(np.where(is_large, step, 0) / low) + share / 2 + squares
    return np.where(is_large, series, sc.psi(x + step) - sc.psi(x))


slopes("gammaln loggamma", lambda x: sc.psi(x))
slopes("gamma", lambda x: sc.gamma(x) * sc.psi(x))
slopes("rgamma", lambda x: -sc.rgamma(x) * sc.psi(x))
slopes("gammasgn round", _flat)
slopes("psi", lambda x: sc._zeta(2, x))
slopes("_zeta", None, lambda s, q: -s * sc._zeta(s + 1, q))
slopes("betaln", lambda a, b: -_psi_gap(a, b), lambda a, b: -_psi_gap(b, a))
slopes(
    "beta",
    lambda a, b: -sc.beta(a, b) * _psi_gap(a, b),
    lambda a, b: -sc.beta(a, b) * _psi_gap(b, a),
)
slopes(
    "poch", lambda x, m: sc.poch(x, m) * _psi_gap(x, m), lambda x, m: sc.poch(x, m) * sc.psi(x + m)
)
slopes(
    "binom",
    lambda n, k: sc.binom(n, k) * _psi_gap(n - k + 1, k),
    lambda n, k: sc.binom(n, k) * _psi_gap(k + 1, n - 2 * k),
)

# Distributions


def _t_pdf(df: Any, t: Any) -> Any:
    return (
        sc.poch(df / 2, 0.5) / np.sqrt(df * math.pi) * np.exp(-sc.xlog1py((df + 1) / 2, t * t / df))
    )


def _f_pdf(m: Any, n: Any, x: Any) -> Any:
    powers = sc.xlogy(m / 2 - 1, m * x / n) - sc.xlog1py((m + n) / 2, m * x / n)
    return np.exp(powers - sc.betaln(m / 2, n / 2)) * m / n


def _with_logarithm(name: str, *rules: Rule | None) -> None:
    """`rules` are the slopes of the function's logarithm."""

    def slope(rule: Rule, *operands: Any) -> Any:
        return getattr(sc, name)(*operands) * rule(*operands)

    slopes(name, *(rule and partial(slope, rule) for rule in rules))


def _over(top: Any, bottom: Any) -> Any:
    """The slope of `xlogy`, in which `0 / 0` is 0."""
    return top / np.where((top == 0) & (bottom == 0), 1, bottom)


def _binomial_tail(k: Any, n: Any, p: Any) -> Any:
    return np.where((k >= 0) & (k < n), _beta_pdf(k + 1, n - k, p), 0)


def _by_failures(rule: Any, k: Any, n: Any, p: Any) -> Any:
    return rule(n, k + 1, p)


def _last_first(rule: Any, x: Any, *shapes: Any) -> Any:
    return rule(*shapes, x)


_family(1, _gamma_pdf, sc.gammainc, sc.gammaincc, "gammainc gammaincc gammaincinv gammainccinv")
_family(2, _beta_pdf, sc.betainc, sc.betaincc, "betainc betaincc betaincinv betainccinv")
_family(
    1, lambda df, x: _gamma_pdf(df / 2, x / 2) / 2, sc.chdtr, sc.chdtrc, "chdtr chdtrc - chdtri"
)
_family(1, _t_pdf, sc.stdtr, lambda df, t: sc.stdtr(df, -t), "stdtr - stdtrit")
_family(2, _f_pdf, sc.fdtr, sc.fdtrc, "fdtr fdtrc fdtri")
slopes("_beta_ppf", *(partial(_last_first, SLOPES[sc.betaincinv][k]) for k in (2, 0, 1)))
_with_logarithm(
    "_beta_pdf",
    lambda x, a, b: _over(a - 1, x) - _over(b - 1, 1 - x),
    lambda x, a, b: np.log(x) + _psi_gap(a, b),
    lambda x, a, b: np.log1p(-x) + _psi_gap(b, a),
)
_with_logarithm(
    "_binom_pmf",
    lambda k, n, p: _psi_gap(k + 1, n - 2 * k) + sc.logit(p),
    lambda k, n, p: _psi_gap(n - k + 1, k) + np.log1p(-p),
    lambda k, n, p: _over(k, p) - _over(n - k, 1 - p),
)
_with_logarithm(
    "_nbinom_pmf",
    lambda k, n, p: _psi_gap(k + 1, n - 1) + np.log1p(-p),
    lambda k, n, p: _psi_gap(n, k) + np.log(p),
    lambda k, n, p: n / p - _over(k, 1 - p),
)
slopes("bdtr", _flat, None, lambda k, n, p: -_binomial_tail(np.floor(k), n, p))
slopes("bdtrc", _flat, None, lambda k, n, p: _binomial_tail(np.floor(k), n, p))
slopes("_binom_cdf", None, None, lambda k, n, p: -_binomial_tail(k, n, p))
slopes("_binom_sf", None, None, _binomial_tail)
for _name, _tail in (("_nbinom_cdf", sc.betainc), ("_nbinom_sf", sc.betaincc)):
    slopes(_name, *(partial(_by_failures, SLOPES[_tail][k]) for k in (1, 0, 2)))
slopes("pdtr", _flat, lambda k, mean: -_gamma_pdf(np.floor(k) + 1, mean))
slopes("pdtrc", _flat, lambda k, mean: _gamma_pdf(np.floor(k) + 1, mean))
slopes("_cauchy_ppf", lambda q, loc, scale: math.pi * scale / sc._sinpi(q) ** 2, None, None)
slopes("_cauchy_isf", lambda q, loc, scale: -math.pi * scale / sc._sinpi(q) ** 2, None, None)
slopes("_sinpi", lambda x: math.pi * sc._cospi(x))
slopes("_cospi", lambda x: -math.pi * sc._sinpi(x))
slopes("_binom_ppf _binom_isf _nbinom_ppf _nbinom_isf", _flat, _flat, _flat)

# The error function and the normal distribution


def _bell(x: Any) -> Any:
    return np.exp(-x * x) * (2 / ROOT_PI)


def _normal_pdf(x: Any) -> Any:
    return np.exp(-x * x / 2) / (ROOT_TWO * ROOT_PI)


def _with_far_series(near: Any, x: Any, sign: int, factor: float) -> Any:
    """Far out, the slopes of `erfcx` and `dawsn` are small differences of large terms."""
    if x.dtype.kind == "c":
        return near
    is_far = (np.abs(x) if sign > 0 else x) > (50 if x.dtype == float else 8)
    u = sign / (2 * np.where(is_far, x * x, 1))
    return np.where(
        is_far, factor * u * (1 + 3 * u * (1 + 5 * u * (1 + 7 * u * (1 + 9 * u)))), near
    )


def _hazard(x: Any) -> Any:
    """The density over the lower tail, both of which underflow on the left."""
    left, right = np.where(_real(x) < 0, x, 0), np.where(x < 0, 0, x)
    scaled = ROOT_TWO / ROOT_PI / sc.erfcx(-left / ROOT_TWO)
    return np.where(x < 0, scaled, _normal_pdf(right) / sc.ndtr(right))


def _voigt(part: Rule, x: Any, sigma: Any, gamma: Any) -> Any:
    z = (x + 1j * gamma) / (sigma * ROOT_TWO)
    slope = part(z, sc.wofz(z), 2j / ROOT_PI - 2 * z * sc.wofz(z))
    return slope.real / (2 * ROOT_PI * sigma * sigma)


slopes("erf", _bell)
slopes("erfc", lambda x: -_bell(x))
slopes("erfi", lambda x: np.exp(x * x) * (2 / ROOT_PI))
slopes("erfcx", lambda x: _with_far_series(2 * x * sc.erfcx(x) - 2 / ROOT_PI, x, -1, 2 / ROOT_PI))
slopes("dawsn", lambda x: _with_far_series(1 - 2 * x * sc.dawsn(x), x, 1, -1))
slopes("wofz", lambda z: 2j / ROOT_PI - 2 * z * sc.wofz(z))
slopes("erfinv", lambda y: 1 / _bell(sc.erfinv(y)))
slopes("erfcinv", lambda y: -1 / _bell(sc.erfcinv(y)))
slopes("ndtr", _normal_pdf)
slopes("log_ndtr", _hazard)
slopes("ndtri", lambda p: 1 / _normal_pdf(sc.ndtri(p)))
slopes("ndtri_exp", lambda y: 1 / _hazard(sc.ndtri_exp(y)))
slopes("fresnel", lambda x: (np.sin(x * x * (math.pi / 2)), np.cos(x * x * (math.pi / 2))))
slopes(
    "owens_t",
    lambda h, a: -_normal_pdf(h) * sc.erf(a * h / ROOT_TWO) / 2,
    lambda h, a: _normal_pdf(h) * _normal_pdf(a * h) / (1 + a * a),
)
slopes(
    "voigt_profile",
    partial(_voigt, lambda z, w, slope: slope),
    partial(_voigt, lambda z, w, slope: -ROOT_TWO * (w + z * slope)),
    partial(_voigt, lambda z, w, slope: 1j * slope),
)

# The logistic function, entropies, and variants of the elementary functions


def _times_log(x: Any, y: Any, logarithm: Any) -> Any:
    return np.where((x == 0) & (y == y), 0, x * logarithm)


FORMULAS[sc.expit] = lambda x: 1 / (1 + np.exp(-x))
FORMULAS[sc.log_expit] = lambda x: np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))
FORMULAS[sc.xlogy] = lambda x, y: _times_log(x, y, np.log(y))
FORMULAS[sc.xlog1py] = lambda x, y: _times_log(x, y, np.log1p(y))
FORMULAS[sc.entr] = lambda x: np.where(x < 0, -math.inf, np.where(x == 0, 0, -x * np.log(x)))
FORMULAS[sc.log1p], FORMULAS[sc.expm1] = np.log1p, np.expm1


def _exprel_slope(x: Any) -> Any:
    is_near = np.abs(x) < 1
    near, far = np.where(is_near, x, 0), np.where(is_near, 1, x)
    return np.where(is_near, sc.hyp1f1(2, 3, near) / 2, (np.exp(far) - sc.exprel(far)) / far)


def _by_power(logarithm: Any, power: Any) -> Any:
    """The slope of the Box-Cox transform of a number with this logarithm."""
    return logarithm * logarithm * _exprel_slope(power * logarithm)


def _inverse_by_power(x: Any, power: Any) -> Any:
    return -_by_power(np.log(x), power) * x ** (1 - power)


slopes("expit", lambda x: sc.expit(x) * sc.expit(-x))
slopes("log_expit", lambda x: sc.expit(-x))
slopes("logit", lambda p: 1 / (p * (1 - p)))
slopes("xlogy", lambda x, y: np.log(y), _over)
slopes("xlog1py", lambda x, y: np.log1p(y), lambda x, y: _over(x, 1 + y))
slopes("entr", lambda x: -1 - np.log(x))
slopes("rel_entr", lambda x, y: np.log(x / y) + 1, lambda x, y: -_over(x, y))
slopes("kl_div", lambda x, y: np.log(x / y), lambda x, y: 1 - _over(x, y))
slopes(
    "huber",
    lambda delta, r: np.maximum(np.abs(r) - delta, 0),
    lambda delta, r: np.minimum(np.maximum(r, -delta), delta),
)
slopes(
    "pseudo_huber",
    lambda delta, r: (sc.pseudo_huber(delta, r) / delta) ** 2 / np.hypot(delta, r),
    lambda delta, r: delta * r / np.hypot(delta, r),
)
slopes("boxcox", lambda x, k: x ** (k - 1), lambda x, k: _by_power(np.log(x), k))
slopes("boxcox1p", lambda x, k: (1 + x) ** (k - 1), lambda x, k: _by_power(np.log1p(x), k))
slopes(
    "inv_boxcox inv_boxcox1p",
    lambda y, k: sc.inv_boxcox(y, k) ** (1 - k),
    lambda y, k: _inverse_by_power(sc.inv_boxcox(y, k), k),
)
slopes("powm1", lambda x, y: y * x ** (y - 1), lambda x, y: sc.xlogy(x**y, x))
slopes("exprel", _exprel_slope)
slopes("log1p", lambda x: 1 / (1 + x))
slopes("expm1", np.exp)
slopes("cosm1", lambda x: -np.sin(x))
slopes("exp2", lambda x: sc.exp2(x) * math.log(2))
slopes("exp10", lambda x: sc.exp10(x) * math.log(10))
slopes("cbrt", lambda x: 1 / (3 * sc.cbrt(x) ** 2))
slopes("sindg", lambda x: sc.cosdg(x) * DEGREE)
slopes("cosdg", lambda x: sc.sindg(x) * -DEGREE)
slopes("tandg", lambda x: DEGREE / sc.cosdg(x) ** 2)
slopes("cotdg", lambda x: -DEGREE / sc.sindg(x) ** 2)
slopes("_log1mexp", lambda x: -1 / np.expm1(-x))

# Bessel functions


def _neighbours(function: Rule, below: int, above: int, v: Any, x: Any) -> Any:
    return (below * function(v - 1, x) + above * function(v + 1, x)) / 2


def _order_reach(v: Any, x: Any) -> Any:
    return 1 / (1 + np.log1p((1 + np.abs(v)) / np.abs(x)))


def _scaled(function: Rule, sign: int, v: Any, x: Any) -> Any:
    return _neighbours(function, sign, sign, v, x) - sign * np.sign(_real(x)) * function(v, x)


def _spherical(function: Rule, below: int, above: int, n: Any, x: Any) -> Any:
    terms = below * n * function(np.maximum(n - 1, 0), x) + above * (n + 1) * function(n + 1, x)
    return terms / (2 * n + 1)


for _name, _signs in {
    **dict.fromkeys(("jv", "yv", "hankel1", "hankel2"), (1, -1)),
    **{"iv": (1, 1), "kv": (-1, -1)},
}.items():
    _by_order = partial(_difference, getattr(sc, _name), 0, _order_reach)
    slopes(_name, _by_order, partial(_neighbours, getattr(sc, _name), *_signs))
slopes("ive", partial(_difference, sc.ive, 0, _order_reach), partial(_scaled, sc.ive, 1))
slopes("kve", partial(_difference, sc.kve, 0, _order_reach), partial(_scaled, sc.kve, -1))
slopes("yn", _flat, lambda n, x: _neighbours(sc.yv, 1, -1, np.trunc(n * 1.0), x))
slopes("kn", _flat, lambda n, x: _neighbours(sc.kv, -1, -1, np.trunc(n * 1.0), x))
slopes("j0", lambda x: -sc.j1(x))
slopes("y0", lambda x: -sc.y1(x))
slopes("i0", lambda x: sc.i1(x))
slopes("k0", lambda x: -sc.k1(x))
slopes("j1", lambda x: (sc.j0(x) - sc.jv(2, x)) / 2)
slopes("y1", lambda x: sc.y0(x) - sc.y1(x) / x)
slopes("i1", lambda x: (sc.i0(x) + sc.iv(2, x)) / 2)
slopes("k1", lambda x: -sc.k0(x) - sc.k1(x) / x)
slopes("i0e", lambda x: sc.i1e(x) - np.sign(x) * sc.i0e(x))
slopes("i1e", lambda x: (sc.i0e(x) + sc.ive(2, x)) / 2 - np.sign(x) * sc.i1e(x))
slopes("k0e", lambda x: sc.k0e(x) - sc.k1e(x))
slopes("k1e", lambda x: sc.k1e(x) - sc.k0e(x) - sc.k1e(x) / x)
slopes("airy", lambda x: (sc.airy(x)[1], x * sc.airy(x)[0], sc.airy(x)[3], x * sc.airy(x)[2]))
for _kind, _signs in {"j": (1, -1), "y": (1, -1), "i": (1, 1), "k": (-1, -1)}.items():
    _name = f"_spherical_{_kind}n"
    slopes(_name, None, partial(_spherical, getattr(sc, _name), *_signs))
    slopes(f"{_name}_d", None, partial(_spherical, getattr(sc, f"{_name}_d"), *_signs))

# Exponential and elliptic integrals, and Lambert's function


def _delta(angle: Any, m: Any) -> Any:
    return np.sqrt(1 - m * np.sin(angle) ** 2)


def _by_complement(p: Any) -> Any:
    small, large = np.where(p < 0.5, p, 0.5), np.where(p < 0.5, 0.5, p)
    near_zero = (small * sc.ellipkm1(small) - sc.ellipe(1 - small)) / (2 * small * (1 - small))
    return np.where(p < 0.5, near_zero, -_k_slope(1 - large))


def _k_slope(m: Any) -> Any:
    """The closed form is `0 / 0` at zero."""
    is_near = np.abs(m) < 0.25
    near, far = np.where(is_near, m, 0), np.where(is_near, 0.5, m)
    closed = (sc.ellipe(far) / (1 - far) - sc.ellipk(far)) / (2 * far)
    return np.where(is_near, sc.hyp2f1(1.5, 1.5, 2, near) * (math.pi / 8), closed)


def _jacobi_slopes(u: Any, m: Any) -> tuple[Any, ...]:
    sn, cn, dn, _ = sc.ellipj(u, m)
    return cn * dn, -sn * dn, -m * sn * cn, dn


slopes("exp1", lambda x: -np.exp(-x) / x)
slopes("expi", lambda x: np.exp(x) / x)
slopes(
    "expn", _flat, lambda n, x: np.where(n < 1, -np.exp(-x) * (1 + x) / x / x, -sc.expn(n - 1, x))
)
slopes("sici", lambda x: (sc.hyp0f1(1.5, -x * x / 4), np.cos(x) / x))
slopes("shichi", lambda x: (sc.hyp0f1(1.5, x * x / 4), np.cosh(x) / x))
slopes("spence", lambda x: -sc.hyp2f1(1, 1, 2, 1 - x))
slopes("ellipk", _k_slope)
slopes("ellipe", lambda m: (1 - m) * _k_slope(m) - sc.ellipk(m) / 2)
slopes("ellipkm1", _by_complement)
slopes("ellipj", _jacobi_slopes, None)
for _name, _by_angle in (("ellipkinc", lambda *at: 1 / _delta(*at)), ("ellipeinc", _delta)):
    slopes(_name, _by_angle, partial(_difference, getattr(sc, _name), 1, lambda angle, m: 1 - m))
slopes("_lambertw", lambda z, k, tol: 1 / (z + np.exp(sc._lambertw(z, k, tol))), None, _flat)
slopes("wrightomega", lambda x: sc.wrightomega(x) / (1 + sc.wrightomega(x)))

# Hypergeometric functions and orthogonal polynomials, by their last argument


def _polynomial(name: str, parameters: int, slope: Rule) -> None:
    def rule(n: Any, *rest: Any) -> Any:
        return np.where(n > 0, slope(np.where(n > 0, n, 1), *rest), np.where(n == 0, 0.0, math.nan))

    slopes(f"eval_{name}", *[None] * (1 + parameters), rule)


slopes("hyp0f1", None, lambda b, x: sc.hyp0f1(b + 1, x) / b)
slopes("hyp1f1", None, None, lambda a, b, x: a / b * sc.hyp1f1(a + 1, b + 1, x))
slopes("hyperu", None, None, lambda a, b, x: -a * sc.hyperu(a + 1, b + 1, x))
slopes("hyp2f1", *[None] * 3, lambda a, b, c, x: a * b / c * sc.hyp2f1(a + 1, b + 1, c + 1, x))
_polynomial("legendre", 0, lambda n, x: sc.eval_gegenbauer(n - 1, 1.5, x))
_polynomial("chebyt", 0, lambda n, x: n * sc.eval_chebyu(n - 1, x))
_polynomial("chebyu", 0, lambda n, x: 2 * sc.eval_gegenbauer(n - 1, 2.0, x))
_polynomial("gegenbauer", 1, lambda n, a, x: 2 * a * sc.eval_gegenbauer(n - 1, a + 1, x))
_polynomial("hermite", 0, lambda n, x: 2 * n * sc.eval_hermite(n - 1, x))
_polynomial("hermitenorm", 0, lambda n, x: n * sc.eval_hermitenorm(n - 1, x))
_polynomial("laguerre", 0, lambda n, x: -sc.eval_genlaguerre(n - 1, 1.0, x))
_polynomial("genlaguerre", 1, lambda n, a, x: -sc.eval_genlaguerre(n - 1, a + 1, x))
_polynomial(
    "jacobi", 2, lambda n, a, b, x: (n + a + b + 1) / 2 * sc.eval_jacobi(n - 1, a + 1, b + 1, x)
)
