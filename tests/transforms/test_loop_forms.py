"""Loops that are given a quicker form before they are differentiated."""

import math

import numpy as np
import pytest

import dy2st
from dy2st.transforms import loop_forms

X = np.linspace(-2, 2, 41)


def newton(x, scale):
    out = np.empty_like(x)
    for i, target in enumerate(x):
        root, step = target, 1.0
        while abs(step) > 1e-13:
            step = (root - scale * np.sin(root) - target) / (1 - scale * np.cos(root))
            root -= step
        out[i] = root
    return out @ out


def guarded(x, scale):
    out = np.zeros_like(x)
    for i in range(len(x)):
        if x[i] > 0.05:
            out[i] = np.log(x[i]) * scale
        elif x[i] < -0.05:
            out[i] = math.exp(scale * x[i])
    return out.sum()


def table(x, scale):
    costs = np.zeros((len(x), len(x)))
    for i in range(1, 41):
        for j in range(1, 41):
            near = np.exp(-costs[i - 1, j]) + np.exp(-costs[i, j - 1])
            costs[i, j] = scale * (x[i] - x[j - 1]) ** 2 - np.log(near)
    return costs[-1, -1]


def covariances(x, scale):
    data, out = np.sin(x[:, None] * x * scale), np.zeros((len(x), len(x)))
    for i in range(len(x)):
        out[i:, i] = out[i, i:] = data[:, i] @ data[:, i:]
    return np.cos(out).sum()


def recurrence(x, scale):
    inputs, weights, state = np.cos(x[:, None] + x), np.outer(x, x) * scale, np.zeros(len(x))
    for row in inputs:
        state = np.tanh(0.1 * (row @ weights) + 0.5 * state)
    return state @ x


@pytest.mark.parametrize("function", [newton, guarded, table, covariances, recurrence])
def test_gradients_of_reformed_loops(function, dy2st_check, monkeypatch):
    batched, become = [], loop_forms._become
    monkeypatch.setattr(loop_forms, "_become", lambda *args: batched.append(become(*args)))
    dy2st_check(function, X, 0.5, grad=(0, 1), order=2)
    assert batched


def test_a_lane_that_fails_raises_as_python_does():
    def logarithms(x):
        out = np.empty_like(x)
        for i in range(len(x)):
            out[i] = math.log(x[i])
        return out.sum()

    gradient = dy2st.grad(logarithms)
    np.testing.assert_allclose(gradient(X + 3), 1 / (X + 3))
    with pytest.raises(ValueError, match="math domain error|expected a positive input"):
        gradient(X)


def test_the_slope_at_a_singular_point_does_not_hang_on_the_count_of_trips():
    def function(x):
        out = np.empty_like(x)
        for i in range(len(x)):
            z = np.log(np.log(x[i]))
            if x[i] > 2:
                z = x[i]
            out[i] = np.sin(x[i]) + np.tanh(z) * np.exp(-abs(z))
        return out.sum()

    with np.errstate(all="ignore"):
        few, many = (dy2st.grad(function)(np.ones(count)) for count in (3, 64))
    np.testing.assert_allclose([*few, *many], np.cos(1))


def test_a_rule_of_the_users_is_kept():
    def stopped(x):
        out = np.empty_like(x)
        for i in range(len(x)):
            out[i] = x[i] * dy2st.stop_gradient(np.sin(x[i]))
        return out.sum()

    np.testing.assert_allclose(dy2st.grad(stopped)(X), np.sin(X))
