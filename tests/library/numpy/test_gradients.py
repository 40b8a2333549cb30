"""Gradients of NumPy's functions at the points where a textbook formula fails."""

import cmath
import math

import numpy as np
import pytest

import dy2st
from dy2st.testing import observe
from tests.library.numpy.table import BINARY, UNARY

TALL = np.random.default_rng(0).standard_normal((4, 2))


def test_a_zero_length_has_slope_zero():
    gradient = dy2st.grad(lambda x: np.linalg.norm(x) + np.std(x))(np.zeros(3))
    np.testing.assert_array_equal(gradient, np.zeros(3))


def test_a_singular_determinant_gives_its_cofactors():
    gradient = dy2st.grad(lambda a: np.linalg.det(a))(np.array([[1.0, 2], [2, 4]]))
    np.testing.assert_allclose(gradient, [[4, -2], [-2, 1]])


def test_softplus_is_smooth_where_its_arguments_tie():
    assert dy2st.grad(dy2st.grad(lambda x: np.logaddexp(0.0, x)))(0.0) == pytest.approx(0.25)


def test_a_running_product_passes_through_zero(dy2st_check):
    dy2st_check(lambda x: np.cumprod(x).sum(), np.array([2.0, 0.0, 3.0]), grad=0, order=2)


def test_repeated_eigenvalues_have_a_gradient():
    gradient = dy2st.grad(lambda a: np.sum(np.linalg.eigh(a)[0] ** 2))(np.eye(3))
    np.testing.assert_allclose(gradient, 2 * np.eye(3))


def test_the_completion_of_a_basis_has_none():
    with pytest.raises(dy2st.ConversionError, match="completes a basis"):
        dy2st.grad(lambda a: np.sum(np.linalg.svd(a)[0] ** 3))(TALL)


def test_a_pseudo_inverse_has_a_gradient_at_repeated_singular_values(dy2st_check):
    def fitted(a):
        return np.sin(np.linalg.pinv(a)).sum() + np.linalg.lstsq(a, np.arange(3.0), 1e-6)[0][1] ** 2

    dy2st_check(fitted, np.eye(3, 2), grad=0, order=2)


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("rows, columns", [(3, 2), (3, 1), (40, 24), (300, 200)])
@pytest.mark.parametrize("missing", [np.nan, np.inf])
def test_rows_that_where_discards_leave_no_nan_in_a_product(backend, rows, columns, missing):
    def loss(weights, data, is_kept):
        return np.sum(np.where(is_kept, data @ weights, 0) ** 2) + np.sum(
            np.where(is_kept.T, weights.T @ data.T, 0)
        )

    random = np.random.default_rng(0)
    weights, clean = random.normal(size=(columns, columns)), random.normal(size=(rows, columns))
    data, is_kept = clean.copy(), np.arange(rows)[:, None] != 1
    data[1, 0] = missing
    gradient = dy2st.grad(dy2st.to_static(loss, backend=backend))
    for function in gradient, dy2st.grad(lambda *args: np.sum(gradient(*args) ** 2)):
        got, want = function(weights, data, is_kept), function(weights, clean, is_kept)
        np.testing.assert_allclose(got, want, rtol=1e-7, equal_nan=False)
    assert not np.isfinite(gradient(weights, data, is_kept | True)[0]).any()


@pytest.mark.parametrize(
    "function",
    [np.linalg.inv, np.linalg.det, lambda a: np.linalg.slogdet(a)[1], lambda a: np.linalg.qr(a)[1]],
)
def test_matrices_that_where_discards_leave_no_nan(function):
    def loss(matrices):
        results = function(matrices)
        return np.sum(np.where([True, False], results.T, 0) ** 2)

    matrices = np.array([[[2, 1], [0.5, 3]], [[1, np.nan], [2, 1]]])
    gradient = dy2st.grad(loss)(matrices)
    assert gradient[0].any() and np.isfinite(gradient[0]).all() and not gradient[1].any()


@pytest.mark.parametrize("x", [-2.6, 0.3, 7.5])
def test_the_functions_of_math_and_cmath(x, dy2st_check):
    def special(x):
        return math.erf(x) + 2 * math.erfc(x) + math.gamma(x) / 1000 + math.lgamma(x)

    def called_back(x):
        z = cmath.log(cmath.sqrt(cmath.exp(1j * x) + 2), 3) * cmath.tanh(cmath.rect(x, x / 9))
        parts = math.modf(x)[0], math.frexp(x)[0], math.ldexp(x, -2), math.remainder(x, x * x / 3)
        return math.fsum([*parts, cmath.phase(z), abs(z)]) ** 2

    dy2st_check(special, x, grad=0, order=3)
    dy2st_check(called_back, x, grad=0, order=2)


def test_the_slope_of_lgamma_is_exact():
    slope = dy2st.grad(lambda x: math.lgamma(x))
    assert slope(1.0) == pytest.approx(-np.euler_gamma, rel=1e-14)
    assert dy2st.grad(slope)(1.0) == pytest.approx(math.pi**2 / 6, rel=1e-14)


@pytest.mark.parametrize("function", [math.erf, math.erfc, math.gamma, math.lgamma])
def test_special_functions_fail_as_python_does(function, dy2st_check):
    for x in (0.0, -0.0, -3.0, -200.5, 1e-320, 171.7, 1e308, math.inf, -math.inf, math.nan, 4):
        dy2st_check(lambda x: function(x), x)


def test_a_sum_keeps_its_exact_value_under_a_gradient():
    exact = dy2st.value_and_grad(lambda x: math.fsum([1e100, x, -1e100]))
    assert exact(0.5) == (0.5, 1.0)


def test_an_error_in_numpys_source_points_to_the_callers_line():
    with pytest.raises(dy2st.ConversionError, match="`np.unique` has no gradient") as refusal:
        dy2st.grad(lambda a: np.unique(a, axis=0).sum())(TALL)
    assert refusal.value.location.file == __file__


@pytest.mark.parametrize("name", [*UNARY.split(), *BINARY.split()])
@pytest.mark.parametrize("dtype", [float, complex])
def test_no_ufunc_lets_nan_through_from_what_where_discards(name, dtype):
    ufunc = getattr(np, name)

    def loss(x):
        operand = (x * np.array([1, np.nan, np.inf, 0])).astype(dtype)
        result = ufunc(*[operand, operand + 0.1][: ufunc.nin])
        return np.sum(
            np.where([1, 0, 0, 0], np.abs(result[0] if ufunc.nout > 1 else result), 0) ** 2
        )

    if observe(loss, (np.ones(4),)).error is None:  # it may have no loop for complex numbers
        gradient = dy2st.grad(dy2st.to_static(loss, backend="numpy"))
        curvature = dy2st.grad(dy2st.to_static(lambda x: np.sum(gradient(x)), backend="numpy"))
        for derivative in gradient, curvature:
            np.testing.assert_array_equal(derivative(np.full(4, 0.6))[1:], 0)
