"""Where the chain rule meets 0 * inf or 0 / 0, a derivative is right or NaN."""

import math

import numpy as np
import pytest
from numpy.linalg import det, eig, eigh, eigvals, eigvalsh, norm, qr, svd

from dy2st import grad, hessian, jacobian, jvp
from tests.autodiff.helpers import close, numeric_jacobian, vec

random = np.random.default_rng(0)
PROBE, POINTS, PARTS = (random.normal(size=shape) for shape in [(3, 3), (3, 2), (2, 3, 3)])
TURN, TIMES, ZERO = qr(random.normal(size=(3, 3)))[0], vec(0, 0.5, 2), np.zeros(2)
SINGULAR = np.array([[7.0, 4, 5], [9, 8, 9], [25, 20, 23]])


def gaps(points):
    return points[:, None] - points


def distances_in_a_loop(points):
    energy = 0.0
    for a in points:
        for b in points:
            total = 0.0
            for k in range(len(a)):
                total += float(a[k] - b[k]) ** 2
            energy += math.cos(math.sqrt(total))
    return energy


def guarded_series(w):
    angle = norm(w)
    return 1 - angle**2 / 6 if angle < 1e-4 else np.sin(angle) / angle


def of_symmetric(function, a):
    values, vectors = eigh(a + a.T)
    return np.sum(PROBE * (vectors @ np.diag(function(values)) @ vectors.T))


def ground_state(a):
    vector = eigh(a + a.T)[1][:, 0]
    return vector @ PROBE @ vector


def leading_pair(a):
    u, s, vh = svd(a)
    return np.sum(PROBE * s[0] * np.outer(u[:, 0], vh[0]))


def nearest_rotation(a):
    u, _, vh = svd(a)
    return np.sum(PROBE * (u @ vh))


def exponential(a):
    values, vectors = eig(a)
    return np.sum(PROBE * (vectors * np.exp(values) @ np.linalg.inv(vectors)).real)


def complex_of(parts):
    return parts[0] + 1j * parts[1]


# Each row is a function, a point, and the order up to which its derivatives are determined there.
SMOOTH = {
    "squared norm": (lambda x: norm(x) ** 2, ZERO, 2),
    "spring": (lambda x: (lambda r: 0.5 * r / 3 * r)(norm(x)), ZERO, 2),
    "scaled norm": (lambda x: np.exp(-((norm(x) / 2) ** 2)), ZERO, 2),
    "fourth power": (lambda x: norm(x) ** 4 + norm(x, keepdims=True)[0] ** 2, ZERO, 2),
    "squared modulus": (lambda x: np.abs(x[0] + 1j * x[1]) ** 2, ZERO, 2),
    "squared abs": (lambda x: np.sum(np.abs(x) ** vec(2, 4)) + abs(float(x[0])) ** 2, ZERO, 2),
    "squared hypot": (lambda x: np.square(np.hypot(*x)), ZERO, 2),
    "squared deviation": (lambda x: x.std() ** 2, ZERO, 2),
    "guarded series": (guarded_series, ZERO, 2),
    "diagonal of a root": (lambda p: np.sqrt((gaps(p) ** 2).sum(-1)).sum(), POINTS, 2),
    "diagonal of a norm": (lambda p: np.cos(norm(gaps(p), axis=-1)).sum(), POINTS, 2),
    "diagonal of abs": (lambda p: np.exp(-np.abs(gaps(p))).sum(), POINTS, 2),
    "diagonal of a 3-norm": (lambda p: norm(gaps(p), 3, axis=-1).sum(), POINTS, 1),
    "diagonal of a product": (lambda p: (np.vecdot(gaps(p), gaps(p)) ** 0.5).sum(), POINTS, 1),
    "diagonal in a loop": (distances_in_a_loop, POINTS, 2),
    "root of a zero time": (lambda p: np.sqrt(2 * p[0] * TIMES * p[1]).sum(), vec(1, 2), 2),
    "root of a zero decay": (lambda p: np.sqrt(1 - np.exp(-p[0] * TIMES)).sum(), vec(1), 2),
    "root of a zero row": (lambda w: np.sqrt(np.outer(TIMES, [1, 2]) @ w).sum(), vec(1, 2), 1),
    "power of a zero": (lambda p: np.exp(-((TIMES / p[0]) ** p[1])).sum(), vec(2, 0.6), 2),
    "pole of a zero": (lambda p: np.exp(-1 / (p[0] * TIMES)).sum(), vec(2), 1),
    "cosine of a norm": (lambda x: np.cos(norm(x)), ZERO, 1),
    "cosine of abs": (lambda x: np.cos(np.abs(x)).sum(), ZERO, 1),
    "cosine of hypot": (lambda x: np.cos(np.hypot(*x)), ZERO, 1),
    "softplus": (lambda z: np.sum(np.maximum(z, 0) + np.log1p(np.exp(-abs(z)))), ZERO, 1),
    "signed logarithm": (lambda x: np.sum(np.sign(x) * np.log1p(np.abs(x))), ZERO, 1),
    "sinc": (lambda x: np.sinc(x).sum(), vec(0, 5e-17, 1e-9, 0.3, 0.4), 2),
    "singular determinant": (det, SINGULAR, 2),
    "determinant of rank one": (det, np.outer([1.0, 2, 3], [1, 1, 2]), 2),
    "determinant of zeros": (det, np.zeros((2, 2)), 2),
    "repeated eigenvalues": (lambda a: np.log(eigvalsh(a + a.T)).sum(), np.eye(3), 1),
    "tied eigenvalues": (lambda a: eigvalsh(a + a.T)[-1], np.diag([1.0, 3, 3]), 1),
    "lone eigenvector": (ground_state, np.diag([-1.0, 3, 3]), 1),
    "lone singular pair": (leading_pair, np.diag([3.0, 0, 0]), 1),
}
NO_CURVATURE = ["cosine of a norm", "cosine of abs", "cosine of hypot", "softplus"]
UNDETERMINED = {
    "cosine of a root": (lambda x: np.cos(np.sqrt(x)).sum(), ZERO),
    "squared sine of a root": (lambda x: np.sum(np.sin(x**0.5) ** 2), ZERO),
    "squared sum of roots": (lambda x: np.sqrt(x).sum() ** 2, ZERO),
    "cubed cube root": (lambda x: np.sum(np.cbrt(x) ** 3), ZERO),
    "cube root of a cube": (lambda x: np.cbrt(x * x * x).sum(), ZERO),
    "squared angle": (lambda x: np.sum(np.arccos(x) ** 2), vec(1)),
    "sum in logarithms": (lambda p: np.logaddexp(*np.log(p)), vec(0, 1)),
    "parallel resistors": (lambda r: 1 / np.sum(1 / r), vec(0, 1)),
    "matrix root": (lambda a: of_symmetric(np.sqrt, a), np.diag([2.0, 2, 5])),
    "turned matrix root": (lambda a: of_symmetric(np.sqrt, a), TURN * [2, 2, 5] @ TURN.T),
    "matrix logarithm": (lambda a: of_symmetric(np.log, a), np.diag([0.5, 0.5, 5])),
    "nearest rotation": (nearest_rotation, TURN),
    "matrix exponential": (exponential, np.diag([2.0, 2, 5])),
    "Jordan block": (lambda a: np.sum(eigvals(a) ** 2).real, np.array([[1.0, 1], [0, 1]])),
    "QR without rank": (lambda a: np.sum(PROBE * qr(a)[0]), SINGULAR),
    "phase of an eigenvector": (lambda p: eigh(complex_of(p))[1][1, 0].real, PARTS),
    "phase of a singular vector": (lambda p: svd(complex_of(p))[0][1, 0].real, PARTS),
}


def roughly(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", SMOOTH)
def test_a_smooth_function_has_its_derivatives(name):
    function, x, order = SMOOTH[name]
    slope = grad(function)
    roughly(slope(x), numeric_jacobian(function, x))
    roughly(jvp(function, (x,), (heading := np.cos(x + 1),))[1], np.sum(slope(x) * heading))
    if order == 2:
        roughly(hessian(function)(x), numeric_jacobian(slope, x))


@pytest.mark.parametrize("name", [*NO_CURVATURE, "repeated eigenvalues"])
def test_a_curvature_that_the_steps_do_not_determine_is_nan(name):
    function, x, _ = SMOOTH[name]
    assert np.isnan(hessian(function)(x)).any()


@pytest.mark.parametrize("name", UNDETERMINED)
def test_a_slope_that_the_steps_do_not_determine_is_nan(name):
    function, x = UNDETERMINED[name]
    assert np.isnan(grad(function)(x)).any()


@pytest.mark.parametrize("name", UNDETERMINED)
def test_so_is_such_a_tangent(name):
    function, x = UNDETERMINED[name]
    assert np.isnan(jvp(function, (x,), (random.normal(size=x.shape),))[1])


@pytest.mark.parametrize("name", NO_CURVATURE)
def test_the_slope_of_a_tangent_at_a_kink(name):
    """The two sides of `abs` can be tried, but not all those of a longer vector."""
    function, x, _ = SMOOTH[name]
    heading = vec(1, -2)

    def tangent(x):
        return jvp(function, (x,), (heading,))[1]

    want = {"cosine of abs": -5, "softplus": 1.25}.get(name, np.nan)
    roughly([jvp(tangent, (x,), (heading,))[1], grad(tangent)(x) @ heading], [want, want])


def draining(p, rain):
    storage, flows = 0.0, np.zeros(len(rain))
    for day, amount in enumerate(rain):
        flows[day] = 0.1 * (storage / p[0]) ** p[1]
        storage += amount - flows[day]
    return flows


@pytest.mark.parametrize("exponent", [0.3, 0.7, 1.0, 2.5])
def test_a_store_that_starts_empty(exponent):
    p, rain = vec(2, exponent), vec(0, 0, 3, 0, 1)
    want = numeric_jacobian(lambda p: draining(p, rain), p)
    roughly(jacobian(draining)(p, rain), want)
    roughly(grad(lambda p: draining(p, rain).sum())(p), want.sum(0))


def test_the_tails_of_a_sigmoid_are_flat():
    def curves(x):
        return 1 / (1 + np.exp(-x)) + np.exp(-np.exp(x))

    roughly(jvp(curves, (vec(-800, 800),), (vec(1, 1),))[1], ZERO)


def test_a_root_cancels_against_a_square_but_keeps_its_value():
    close(grad(lambda x: np.sum(np.sqrt(x) ** 2))(ZERO), vec(1, 1))
    value, _ = jvp(lambda x: np.sqrt(x) ** 2, (2.0,), (1.0,))
    assert value == np.sqrt(2.0) ** 2 != 2


def test_a_kink_that_enters_linearly_has_no_curvature():
    close(hessian(lambda x: np.abs(x).sum() + x @ x)(ZERO), 2 * np.eye(2))
