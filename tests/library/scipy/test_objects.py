"""SciPy's objects stay live as globals and arguments, and leave a function as SciPy's own."""

import numpy as np
import pytest

import dy2st

interpolate = pytest.importorskip("scipy.interpolate")
stats = pytest.importorskip("scipy.stats")

AT, X = np.arange(4.0), np.array([0.5, 2.5, 3.5])
PRIOR = stats.norm(0.0, scale=np.ones(3))


def static(function):
    return dy2st.to_static(function, backend="numpy")


def test_a_frozen_distribution_that_is_changed_or_replaced(monkeypatch):
    density = static(lambda x: PRIOR.logpdf(x))
    for change in (
        lambda: None,
        lambda: PRIOR.kwds["scale"].fill(2),
        lambda: monkeypatch.setattr(PRIOR, "args", (1.5,)),
        lambda: monkeypatch.setitem(globals(), "PRIOR", stats.norm(3.0, scale=X)),
    ):
        change()
        np.testing.assert_allclose(density(X), PRIOR.logpdf(X))
    assert density.cache_info().misses == 1
    assert "Python" not in str(density.explain(X)).replace("left to Python", "")
    monkeypatch.setitem(globals(), "PRIOR", stats.gamma(3.0))
    np.testing.assert_allclose(density(X), PRIOR.logpdf(X))


def test_a_spline_that_is_changed_between_calls():
    spline, read = interpolate.CubicSpline(AT, AT**3), static(lambda spline, x: spline(x))
    for change in (
        lambda: None,
        lambda: spline.c.__imul__(2),
        lambda: setattr(spline, "extrapolate", False),
        lambda: spline.extend(np.ones((4, 1)), np.array([5.0])),
    ):
        change()
        np.testing.assert_allclose(read(spline, X), spline(X))


def test_a_spline_that_the_function_changes():
    def doubled(spline, x):
        before = spline(x)
        spline.c[...] *= 2
        return before, spline(x)

    spline = interpolate.CubicSpline(AT, AT**3)
    np.testing.assert_allclose(static(doubled)(spline, X), [X**3, 2 * X**3])
    np.testing.assert_allclose(spline(X), 2 * X**3)


def test_objects_that_are_made_inside_can_be_returned():
    made = static(lambda y: (interpolate.PchipInterpolator(AT, y), stats.expon(scale=y[1])))
    spline, waiting = made(AT * 2)
    assert type(spline) is interpolate.PchipInterpolator
    assert spline.integrate(0, 3) == pytest.approx(9)
    assert waiting.mean() == 2 and waiting.dist is not stats.expon


def test_other_methods_of_such_objects_are_called_back():
    def summary(y):
        draws = stats.norm(y[1], 2).rvs(2, random_state=0)
        return interpolate.CubicSpline(AT, y).solve(y[1] / 2), draws

    for got, want in zip(static(summary)(AT), summary(AT)):
        np.testing.assert_allclose(got, want)


def test_draws_from_a_distribution_that_is_frozen_inside():
    def walk(x):
        for _ in range(3):
            x = stats.norm(x, 2).rvs()
        return x

    ends = []
    for function in (walk, static(walk)):
        np.random.seed(0)
        ends.append([function(np.float64(1)), function(np.float64(1))])
    assert ends[0] == ends[1]


def test_a_subclass_with_a_density_of_its_own():
    class Tilted(type(stats.expon)):
        def _pdf(self, x):
            return 2 * np.exp(-2 * x)

    tilted = Tilted(a=0.0)
    np.testing.assert_allclose(static(lambda x: tilted.pdf(x))(X), 2 * np.exp(-2 * X))


def test_a_slope_that_scipys_formula_hides_is_nan():
    slope = dy2st.grad(static(lambda c: stats.genpareto.logpdf(1.0, c)))
    assert np.isnan(slope(0.0))
    assert slope(1.0) == pytest.approx(np.log(2) - 1)
