"""Functions with no graph form run in Python, and a wrong guess at their type is a refusal."""

import numpy as np
import pytest

import dy2st

X = np.array([3.0, 1.0, 4.0, 1.5])


def has_callback(function, *args):
    return any(node.op.name == "host" for node in dy2st.to_static(function).graph(*args).walk())


def test_sizes_may_depend_on_the_data():
    static = dy2st.to_static(lambda a, b: np.intersect1d(a, b) * 2)
    for other in (X + 0, X + 9, X * [1, 0, 1, 0]):
        np.testing.assert_array_equal(static(X, other), np.intersect1d(X, other) * 2, strict=True)
    assert static.cache_info().misses == 1


def test_a_dtype_that_changes_is_refused():
    static = dy2st.to_static(lambda x: np.emath.arcsin(x))
    np.testing.assert_allclose(static(X / 9), np.arcsin(X / 9), strict=True)
    with pytest.raises(dy2st.ConversionError, match="depends on the data") as refusal:
        static(X)
    assert refusal.value.location.file == __file__


def test_a_handler_does_not_swallow_the_refusal():
    def guarded(x):
        try:
            return np.emath.arcsin(x)
        except Exception:
            return x

    with pytest.raises(dy2st.ConversionError):
        dy2st.to_static(guarded)(X)


def test_eigenvalues_may_be_real_or_complex():
    static = dy2st.to_static(lambda a: np.linalg.eigvals(a))
    for matrix in (np.eye(2), np.array([[0.0, 1], [-1, 0]])):
        np.testing.assert_allclose(static(matrix), np.linalg.eigvals(matrix), strict=True)
    assert static.cache_info().misses == 1


def partition_or_nothing(x, k):
    x[0] = 9.0
    try:
        return np.partition(x, k)
    except ValueError:
        return None


def partition_after_a_write(x, k):
    x[0] = 9.0
    return np.partition(x, k)


@pytest.mark.parametrize("function", [partition_or_nothing, partition_after_a_write])
@pytest.mark.parametrize("k", [1, 7])
def test_its_errors_are_the_programs(function, k, dy2st_check):
    dy2st_check(function, X, k)


def test_an_error_for_any_data_is_raised_too(dy2st_check):
    dy2st_check(lambda x: np.partition(x, 9), X)


def test_constants_need_no_callback(dy2st_check):
    def smoothed(x):
        return x @ (np.hanning(4) + np.polynomial.legendre.leggauss(4)[1])

    dy2st_check(smoothed, X, grad=0)
    assert not has_callback(smoothed, X)


def test_third_party_ufuncs(dy2st_check):
    special = pytest.importorskip("scipy.special")

    def iterated(x, count):
        for _ in range(count):
            x = special.erf(x) + special.betaln(x[:, None], x).sum(axis=0) * 1e-3
        return special.gammaln(x[0]) + x.sum()

    dy2st_check(iterated, X, 3)
    with pytest.raises(dy2st.ConversionError, match="custom_vjp"):
        dy2st.grad(iterated)(X, 3)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.save("never-written.npy", x),
        lambda x: np.seterr(all="raise"),
        lambda x: np.isfortran(np.outer(x, x).T),
        lambda x: np.outer(x, x).T.ravel("K"),
        lambda x: np.nextafter(x, 0, x),
        lambda x: np.gcd.at(x.astype(int), [0], 2),
    ],
)
def test_effects_and_layouts_are_refused(function):
    with pytest.raises(dy2st.ConversionError):
        dy2st.to_static(function)(X.copy())
