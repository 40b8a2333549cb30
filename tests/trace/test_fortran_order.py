"""A large array in Fortran order comes in without a copy, and behaves as any other."""

import tracemalloc

import numpy as np
import pytest

import dy2st

SQUARE = np.asfortranarray(np.random.default_rng(0).random((70, 70)))


def relaxed(a, n):
    b = a.copy()
    for k in range(n):
        b[1:, k] = a[:-1, k] + a[k, 1:]
        a, b = b, a
    return a, a.ravel("F")[:3], a @ b[0]


def picked(a, n):
    a[[0, n], 1:] = a[1, :-1]
    a[a > 0.99] *= 2
    chosen = a if n > 2 else a[1:]
    return chosen is a, a.T, a.reshape(-1)[:n], a.sum(0), np.sort(a)[0]


@pytest.mark.parametrize("function", [relaxed, picked])
def test_values_and_writes(function, dy2st_check):
    dy2st_check(function, SQUARE, 3)


def test_gradient():
    slopes = dy2st.grad(lambda a: np.sum(a[1:, 2] ** 2))(SQUARE)
    want = np.zeros_like(SQUARE)
    want[1:, 2] = 2 * SQUARE[1:, 2]
    np.testing.assert_array_equal(slopes, want)


def test_a_write_to_one_column_copies_nothing():
    @dy2st.to_static(backend="native")
    def damped(a):
        a[:, 7] *= 0.5
        return a

    a = SQUARE.copy("F")
    assert damped(a) is a
    tracemalloc.start()
    damped(a)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < a.nbytes / 10
    np.testing.assert_array_equal(a, SQUARE * np.where(np.arange(70) == 7, 0.25, 1))


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_an_element_of_a_strided_array_that_ends_as_it_began(backend):
    def mirror(x):
        x -= x[0]
        x[:] = x[::-1] + 1

    block = np.arange(1.0, 11.0)
    dy2st.to_static(mirror, backend=backend)(block[::2])
    assert block.tolist() == [9, 2, 7, 4, 5, 6, 3, 8, 1, 10]
