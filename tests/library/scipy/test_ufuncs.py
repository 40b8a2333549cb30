"""The ufuncs of `scipy.special`: their derivatives, their errors, and files that hold them."""

import warnings

import numpy as np
import pytest

import dy2st
from dy2st.graph.ops.compiled_ufuncs import FORMULAS, SLOPES

special = pytest.importorskip("scipy.special")
mpmath = pytest.importorskip("mpmath")

from dy2st.library.scipy.slopes import BY_NAME  # noqa: E402

POINTS = {1: [0.37], 2: [2.3, 0.37], 3: [2.3, 3.6, 0.37], 4: [2, 1.3, 3.6, 0.37]}
OTHER_POINTS = {
    "_beta_pdf _beta_ppf _cauchy_ppf _cauchy_isf": [0.37, 2.3, 3.6],
    "_binom_pmf _nbinom_pmf _nbinom_cdf _nbinom_sf": [2.0, 6.0, 0.37],
    "_binom_cdf _binom_sf bdtr bdtrc": [2.5, 6, 0.37],
    "_binom_ppf _binom_isf _nbinom_ppf _nbinom_isf": [0.41, 6.0, 0.37],
    "_lambertw": [0.37 + 0.2j, 0, 1e-15],
    "_log1mexp ndtri_exp": [-0.37],
    "wofz": [0.37 + 0.2j],
    "hankel1 hankel2": [2.3, 0.37 + 0.2j],
    "huber": [0.2, -0.37],
    "ellipj": [0.8, 0.37],
    "yn kn expn eval_hermite eval_hermitenorm eval_legendre eval_laguerre": [3, 0.37],
    " ".join(name for name in BY_NAME if "spherical" in name): [2, 1.37],
}


def point_of(name):
    own = (point for names, point in OTHER_POINTS.items() if name in names.split())
    return next(own, POINTS[BY_NAME[name].nin])


def difference(function, point, position):
    ahead, behind = (
        np.array(function(*point[:position], point[position] + step, *point[position + 1 :]))
        for step in (1e-5, -1e-5)
    )
    return (ahead - behind) / 2e-5


@pytest.mark.parametrize("name", BY_NAME)
def test_each_rule_is_the_slope_of_its_ufunc(name):
    ufunc, point = BY_NAME[name], point_of(name)
    for position, rule in enumerate(SLOPES[ufunc]):
        is_whole = type(point[position]) is int or ("binom_pp" in name or "binom_is" in name)
        if rule and not is_whole and (name, position) != ("_lambertw", 2):
            slope = rule(*map(np.array, point))
            assert slope == pytest.approx(difference(ufunc, point, position), rel=1e-6, abs=1e-9)


@pytest.mark.parametrize(
    "name",
    """gammaln betaln gammainccinv stdtr log_ndtr erfcx voigt_profile expit xlogy boxcox jv ive airy
    _spherical_kn ellipe _lambertw eval_hermite""".split(),
)
def test_rules_have_slopes_in_turn(name):
    """By the last operand that has one, as the graph computes it."""
    ufunc, point = BY_NAME[name], point_of(name)
    position = 0 if name == "_lambertw" else ufunc.nin - 1
    parts = ufunc, point[:position], point[position], point[position + 1 :]
    gradient = dy2st.grad(dy2st.to_static(along, backend="numpy"), 0)
    first, second = dy2st.value_and_grad(gradient, 0)(0.0, *parts)
    values = [along(step, *parts) for step in (-1e-4, 0, 1e-4)]
    assert first == pytest.approx((values[2] - values[0]) / 2e-4, rel=1e-5, abs=1e-8)
    assert second == pytest.approx(np.diff(values, 2)[0] / 1e-8, rel=1e-4, abs=1e-6)


def along(step, ufunc, before, x, after):
    return np.sum(np.array(ufunc(*before, x + step, *after))).real


def tail(a, x):
    return mpmath.gammainc(a, x, mpmath.inf, regularized=True)


@pytest.mark.parametrize(
    ("name", "position", "exact", "point"),
    [
        ("log_ndtr", 0, lambda x: mpmath.log(mpmath.ncdf(x)), [-300.0]),
        ("erfcx", 0, lambda x: mpmath.erfc(x) * mpmath.exp(x * x), [1e7]),
        ("dawsn", 0, lambda x: mpmath.erfi(x) * mpmath.exp(-x * x) * mpmath.pi**0.5 / 2, [-60.0]),
        ("expit", 0, lambda x: 1 / (1 + mpmath.exp(-x)), [50.0]),
        ("exprel", 0, lambda x: mpmath.expm1(x) / x, [1e-12]),
        ("betaln", 0, lambda a, b: mpmath.log(mpmath.beta(a, b)), [1e12, 2.5]),
        ("betaln", 0, lambda a, b: mpmath.log(mpmath.beta(a, b)), [201.0, 40.0]),
        ("ellipk", 0, mpmath.ellipk, [1e-13]),
        ("ellipe", 0, mpmath.ellipe, [-1e4]),
        ("ellipe", 0, mpmath.ellipe, [1 - 1e-9]),
        ("gammaincc", 0, tail, [2.5, 300.0]),
        ("gammaincc", 0, tail, [1e-4, 0.5]),
        ("gammaincc", 0, tail, [4e3, 3.5e3]),
        ("betainc", 1, lambda a, b, x: mpmath.betainc(a, b, 0, x, True), [30.0, 0.2, 0.01]),
        ("kv", 0, mpmath.besselk, [1.5, 1e-6]),
        ("jv", 0, mpmath.besselj, [0.0, 40.0]),
    ],
)
def test_slopes_keep_their_digits_at_extremes(name, position, exact, point):
    with mpmath.workdps(60):
        want = mpmath.diff(exact, point, [int(k == position) for k in range(len(point))])
    got = SLOPES[BY_NAME[name]][position](*map(np.array, point))
    assert got == pytest.approx(float(want), rel=1e-9, abs=0)


@pytest.mark.parametrize("ufunc", FORMULAS, ids=lambda ufunc: ufunc.__name__)
def test_formulas_give_the_ufuncs_values(ufunc):
    edges = np.array([-np.inf, -800, -1, -1e-300, 0, 1e-20, 0.3, 1, 40, 800, np.inf, np.nan])
    operands = np.meshgrid(*[edges] * ufunc.nin)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(FORMULAS[ufunc](*operands), ufunc(*operands), rtol=1e-15)


def test_a_missing_rule_is_refused_only_where_it_is_needed():
    def confluent(a, x):
        return special.hyp1f1(a, 2.0, x)

    static = dy2st.to_static(confluent, backend="numpy")
    assert dy2st.grad(static, 1)(1.0, 0.0) == 0.5
    with pytest.raises(dy2st.ConversionError, match="`hyp1f1` has no gradient rule for its arg"):
        dy2st.grad(static, 0)(1.0, 0.5)
    with pytest.raises(dy2st.ConversionError, match="`ive` .* its complex argument 2"):
        dy2st.grad(lambda x: special.ive(1, x * 1j).imag)(0.5)


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_the_exception_of_a_loop_reaches_its_handler(backend):
    def guarded(x, seen):
        for value in x:
            seen[0] += 1
            try:
                seen[1] += special.psi(value)
            except special.SpecialFunctionError:
                seen[2] += 1
        return special.psi(x)

    static, x = dy2st.to_static(guarded, backend=backend), np.array([3.0, 0.0, 1.5])
    with special.errstate(singular="raise"), warnings.catch_warnings(action="ignore"):
        with pytest.raises(special.SpecialFunctionError, match="singularity"):
            static(x, seen := np.zeros(3))
    assert seen.tolist() == [3, special.psi(3.0) + special.psi(1.5), 1]


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_a_formula_follows_the_error_state(backend):
    def surprise(x):
        return special.xlogy(x, x - 1)

    def strict(x):
        with special.errstate(singular="raise"):
            return surprise(x)

    static, x = dy2st.to_static(surprise, backend=backend), np.array([1.0, 2.0])
    assert static(x).tolist() == [-np.inf, 0]
    with special.errstate(singular="raise"), pytest.raises(special.SpecialFunctionError):
        static(x)
    assert static(x).tolist() == [-np.inf, 0]
    with pytest.raises(special.SpecialFunctionError):
        dy2st.to_static(strict, backend=backend)(x)


def score(x):
    return np.sum(special.gammaln(x) * special.expit(x) + special.j0(x[0]))


def test_a_saved_function_keeps_its_ufuncs_and_their_slopes(tmp_path):
    static, x = dy2st.to_static(score, backend="numpy"), np.array([0.5, 2.5])
    assert "callback" not in str(static.explain(x))
    dy2st.save(static, tmp_path / "score.dy2st", x)
    loaded = dy2st.load(tmp_path / "score.dy2st", backend="numpy")
    assert loaded(x) == score(x)
    np.testing.assert_allclose(dy2st.grad(loaded)(x), dy2st.grad(static)(x))


def test_a_ufunc_with_no_rule_is_not_saved(tmp_path):
    with pytest.raises(dy2st.ConversionError, match="cannot hold `kolmogorov`"):
        dy2st.save(dy2st.to_static(lambda x: special.kolmogorov(x)), tmp_path / "k.dy2st", 1.0)
