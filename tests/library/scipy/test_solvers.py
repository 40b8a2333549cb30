"""`quad` and `solve_ivp` take SciPy's own steps, and a root's slopes come from its equation."""

import math
import warnings

import numpy as np
import pytest

import dy2st
from dy2st.testing.observing import differences

integrate = pytest.importorskip("scipy.integrate")
optimize = pytest.importorskip("scipy.optimize")


def sampled(weights, power, low, high, limit):
    """The integral of a mixture, with the number of samples that it took."""
    count = 0

    def integrand(x):
        nonlocal count
        count += 1
        parts = abs(x) ** power, math.log(abs(x)), math.sin(power * x), math.exp(-x * x), x > 0.3
        return weights @ np.array(parts)

    return *integrate.quad(integrand, low, high, limit=limit), count


SAMPLED = dy2st.to_static(sampled, backend="numpy")
POWER, LOG, WAVE, BELL, STEP = np.eye(5)


@pytest.mark.parametrize(
    "args",
    [
        pytest.param((BELL, 1.0, 2.0, 0.1, 50), id="smooth, and backwards"),
        pytest.param((POWER + LOG, -0.9, 0.0, 1.0, 50), id="singular end"),
        pytest.param((POWER, -0.5, -1.0, 2.0, 50), id="singular inside"),
        pytest.param((WAVE, 90.0, 0.0, 3.0, 50), id="oscillating"),
        pytest.param((WAVE, 90.0, 0.0, 30.0, 9), id="out of subdivisions"),
        pytest.param((STEP, 1.0, 0.0, 1.0, 50), id="jump"),
        pytest.param((POWER, -1.5, 0.0, 1.0, 50), id="divergent"),
        pytest.param((POWER, -1.2, 1.0, np.inf, 50), id="heavy tail"),
        pytest.param((BELL, 1.0, -np.inf, 0.7, 50), id="left half"),
        pytest.param((BELL, 1.0, -np.inf, np.inf, 50), id="whole line"),
        pytest.param((BELL, 1.0, 1.0, 1.0, 50), id="empty"),
    ],
)
def test_quad_samples_and_warns_as_scipy_does(args):
    outcomes = []
    for function in (sampled, SAMPLED):
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always", integrate.IntegrationWarning)
            outcomes.append((*function(*args), [warning.category for warning in seen]))
    (value, error, *rest), (our_value, our_error, *our_rest) = outcomes
    assert our_rest == rest
    assert our_value == pytest.approx(value, rel=1e-10)
    assert our_error == pytest.approx(error, rel=0.1, abs=1e-10)


def lands(t, y):
    return y[0]


lands.terminal, lands.direction = True, -1


def thrown(speed):
    events = [lands, lambda t, y: y[1]]
    return integrate.solve_ivp(lambda t, y: [y[1], -9.8], (0, 4), [0, speed], "RK23", events=events)


def test_events_and_the_result_as_a_whole():
    static = dy2st.to_static(thrown, backend="numpy")
    for speed in (5.0, 15.0, 50.0):
        got, want = static(speed), thrown(speed)
        assert not list(differences(want, got, "result"))


def test_a_root_has_its_slopes_even_if_no_step_is_taken():
    def cube_root(a):
        return optimize.newton(lambda x: x**3 - a, 2.0)

    slope = dy2st.grad(dy2st.to_static(cube_root, backend="numpy"))
    assert dy2st.value_and_grad(slope)(8.0) == pytest.approx((1 / 12, -1 / 144))


def test_a_search_that_gave_up_has_no_slope():
    def stopped(a):
        return optimize.brentq(lambda x: x**3 - a, 0, 9, maxiter=2, disp=False)

    assert np.isnan(dy2st.grad(dy2st.to_static(stopped, backend="numpy"))(8.0))
