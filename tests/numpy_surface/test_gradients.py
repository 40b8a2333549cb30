"""Gradients of NumPy's functions at the points where a textbook formula fails."""

import numpy as np
import pytest

import dy2st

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
