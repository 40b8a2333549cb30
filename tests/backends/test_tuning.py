"""Each rewrite for speed happens where it may, and changes no result and no error."""

import math

import numpy as np
import pytest

import dy2st
from dy2st.backends.native.schedule.tuning import tuned
from dy2st.testing.observing import disagreements, observe

RANDOM = np.random.default_rng(0)
VECTOR, MATRIX = RANDOM.uniform(0.5, 9, 70), RANDOM.normal(size=(40, 40))


def halvings(x, out):
    for i in range(len(x)):
        if x[i] < 0:
            raise ValueError(f"entry {i} is negative")
        value, steps = x[i], 0
        while value > 1:
            value, steps = np.sqrt(value) / 1.1, steps + 1
        out[i] = steps + value


def raises_before_it_would_spin(x, out):
    for i in range(len(x)):
        value = x[i]
        while value > 1:
            value = value / 2
        if value < 0:
            raise KeyError(i)
        out[i] = value


def outgrows_64_bits(x, out):
    for i in range(len(x)):
        count = 1
        while count < x[i]:
            count = count * 3
        out[i] = count


def guarded_neighbours(x, out):
    for i in range(len(x)):
        if i > 0 and x[i] > x[i - 1]:
            out[i] = x[i] - x[i - 1]


def table(a):
    for i in range(1, len(a)):
        for j in range(1, len(a)):
            a[i, j] += np.tanh(min(a[i - 1, j], a[i, j - 1]) - a[i - 1, j - 1])


def running_cell(a, count):
    for j in range(1, count):
        a[0, j] = a[0, j] / 2 + a[0, j - 1]
    return count > 0, count - 1 > 0


def by_columns(a, b):
    for i in range(len(a)):
        for j in range(len(a)):
            a[:, j] -= 0.01 * b[:, i]
        if a[0, i] > 50:
            raise OverflowError
    return b.T + 1


def masked(a):
    a[a > 0] = np.exp(a[a > 0])


def with_vectors(a, x):
    return (2 * a) @ x[:40], x[:40] @ a.T


def filtered(x, out):
    level = 0.0
    for i in range(len(x)):
        level = 0.9 * level + math.atan(x[i])
        out[i] = level


def triangle(a, out):
    for i in range(len(out)):
        out[i, i:] = a[:, i] @ a[:, i:]


def with_entry(array, position, value):
    changed = array.copy()
    changed[position] = value
    return changed


def text_of(function, args):
    return str(tuned(dy2st.to_static(function).graph(*args)))


CASES = [
    (halvings, [VECTOR, with_entry(VECTOR, 37, -1)], np.zeros(70), "float64[16]"),
    (raises_before_it_would_spin, [with_entry(VECTOR, [2, 5], [-1, np.inf])], np.zeros(70), "[16]"),
    (outgrows_64_bits, [VECTOR, with_entry(VECTOR, 20, 1e15)], np.zeros(70), "int64[16]"),
    (guarded_neighbours, [VECTOR], np.ones(70), "where"),
    (by_columns, [MATRIX, with_entry(MATRIX, (0, 9), 99)], MATRIX + 1, "copy"),
    (filtered, [VECTOR], np.zeros(70), "float64[70] = arctan"),
    (triangle, [MATRIX], np.zeros((40, 40)), "float64[40, 40] = matmul"),
    (with_vectors, [MATRIX], VECTOR, "ordered=False"),
]


@pytest.mark.parametrize(("function", "firsts", "second", "sign"), CASES)
def test_rewritten_loops_match_python(function, firsts, second, sign):
    static = dy2st.to_static(function, backend="native")
    assert sign in text_of(function, (firsts[0], second))
    for first in firsts:
        want, got = observe(function, (first, second)), observe(static, (first, second))
        assert not [*disagreements(want, got, lifted=False)]
        assert repr(want.error) == repr(got.error)


def test_the_gradient_of_a_summed_product_needs_no_product_of_matrices():
    def loss(a, b, c):
        return (2 * (a @ b) @ c).sum()

    a, b, c = MATRIX, MATRIX.T + 1, MATRIX[:, :30] - 1
    gradient, ones = dy2st.grad(loss, (0, 1, 2)), np.full((40, 30), 2.0)
    assert text_of(gradient, (a, b, c)).count("matmul") == 1  # that is `a @ b`
    wanted = ones @ c.T @ b.T, a.T @ ones @ c.T, (a @ b).T @ ones
    for got, want in zip(dy2st.to_static(gradient, backend="native")(a, b, c), wanted):
        np.testing.assert_allclose(got, want, atol=1e-9)


@pytest.mark.parametrize(("function", "gone"), [(table, "if "), (masked, "nonzero")])
def test_branches_become_selections(function, gone, dy2st_check):
    assert gone in str(dy2st.to_static(function).graph(MATRIX))
    assert gone not in text_of(function, (MATRIX,))
    dy2st_check(function, MATRIX.copy())


@pytest.mark.parametrize("count", [0, 1, 40, 41])
def test_a_carried_cell_is_read_only_if_it_is_there(count):
    static = dy2st.to_static(running_cell, backend="native")
    args = MATRIX, count
    assert not [*disagreements(observe(running_cell, args), observe(static, args), lifted=False)]


def test_the_adjoint_of_a_stencil_is_one_pass(dy2st_check):
    def smoothed(a):
        return np.sum(np.sin(a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]))

    gradient = dy2st.to_static(dy2st.grad(smoothed))
    assert "+=" in str(gradient.graph(MATRIX)) and "+=" not in str(tuned(gradient.graph(MATRIX)))
    dy2st_check(smoothed, MATRIX, grad=(0,))


@pytest.mark.parametrize("dtype", "fd")
def test_short_sums_in_a_loop_have_numpys_bits(dtype):
    def prefixes(x, out):
        for i in range(len(x)):
            out[i] = x[:i].sum()

    x, (want, got) = RANDOM.normal(size=300).astype(dtype), np.zeros((2, 300), dtype)
    prefixes(x, want)
    dy2st.to_static(prefixes, backend="native")(x, got)
    np.testing.assert_array_equal(got, want)
