"""Functions that both the ONNX and the JAX export must get right."""

from importlib import import_module
from pkgutil import iter_modules

import numpy as np

from benchmarks import workloads
from dy2st.errors import IntegerOverflow
from dy2st.support.trees import map_places

WORKLOADS = {
    module.name: import_module(f"{workloads.__name__}.{module.name}")
    for module in iter_modules(workloads.__path__)
}


def leaves(tree):
    found = {}
    map_places(lambda leaf, at: found.update({at: leaf}), tree)
    return found


def assert_close(got, want):
    got, want = leaves(got), leaves(want)
    assert got.keys() == want.keys()
    for at in want:
        expected = np.asarray(want[at])
        tolerance = 2e-5 if expected.dtype in (np.float32, np.complex64) else 1e-11
        options = {"rtol": tolerance, "atol": tolerance * 1e-9, "strict": True, "err_msg": str(at)}
        if expected.dtype.kind in "fc":
            np.testing.assert_allclose(np.asarray(got[at]), expected, **options)
        else:
            np.testing.assert_array_equal(np.asarray(got[at]), expected, str(at), strict=True)


def integers(k):
    positive = k > 0
    return k**3, ~k, np.abs(k), k.sum(), k.cumsum(), positive < positive[::-1], positive.any()


def reductions(m):
    extremes = m.max(axis=0), m.min(), m.argmax(axis=1), m.argmin(), m.prod(axis=1), m.cumsum(0)
    order = np.sort(m), np.argsort(m, stable=True), np.searchsorted(np.sort(m[0]), m, "right")
    return extremes, order


def windows(m, k):
    out = m.copy()
    out[k, ::-1] = m[0]
    out[::2, 1:3] += m.T[1:3, ::2].T
    out[[0, 2, 0], [1, 1, 1]] = m[1, :3]
    np.add.at(out, [1, 1], m[:2])
    return out, np.diagonal(m), m[k][None, ::-2], m.reshape(2, -1)[k % 2], m[[2, 0], [k, k]]


def linear_algebra(a, b):
    return np.linalg.solve(a, b), tuple(np.linalg.slogdet(a)), np.linalg.det(a), a @ b


def branchy(x, gain):
    total = 0.0
    for step in range(20):
        if x.sum() > 1:
            x = np.sin(x) * gain
        else:
            x = x * x + 0.3
        total += x[step % 3]
        if total > 4:
            break
    return total


def views_for_some_strides(m):
    return m[:, 1].ravel(), np.lib.stride_tricks.sliding_window_view(m, 2, axis=1)[1:]


def picked(x, k):
    total = 0
    while total < 3:  # it would never end on the zeros that stand in for `x[k]`
        total += abs(x[k])
    return total


def solve_or_zeros(matrix, b):
    try:
        return np.linalg.solve(matrix, b)
    except np.linalg.LinAlgError:
        return np.zeros_like(b)


FAILING = {
    "index": (picked, (np.array([1, 0]), 0), (np.array([1, 0]), 7), IndexError),
    "indices": (
        lambda x, k: x[k],
        (np.ones(2), np.array([-2])),
        (np.ones(2), np.array([2])),
        IndexError,
    ),
    "unused": (lambda x, k: (1 / k, False)[1], (0, 1.0), (0, 0.0), ZeroDivisionError),
    "division": (lambda x, k: x / k if x > 0 else x, (-1.0, 0.0), (1.0, 0.0), ZeroDivisionError),
    "overflow": (lambda x, k: x * k + 1, (2**31, -(2**32)), (2**31, 2**32), IntegerOverflow),
    "singular": (
        lambda x, k: np.linalg.solve(x, k),
        (np.eye(2), np.ones(2)),
        (np.array([[1.0, 2], [2, 4]]), np.ones(2)),
        np.linalg.LinAlgError,
    ),
}
"""A function, a call that it serves, one for which it raises, and the exception."""

_RANDOM = np.random.default_rng(0)
_WITH_NAN = np.array([[3, np.nan, 1, np.inf], [2, 2, -np.inf, 0], [-1, 5, np.nan, np.nan]])

PRIMITIVES = {
    "int64": (integers, np.array([-3, 0, 2, 2**20 + 1])),
    "int8": (integers, np.int8([-3, 0, 2, 100])),
    "reductions": (reductions, _WITH_NAN),
    "windows": (windows, np.arange(12.0).reshape(3, 4), 1),
    "views for some strides": (views_for_some_strides, np.arange(12.0).reshape(3, 4)),
    "linear algebra": (
        linear_algebra,
        _RANDOM.normal(size=(2, 4, 4)),
        _RANDOM.normal(size=(2, 4, 3)),
    ),
    "singular": (solve_or_zeros, np.array([[1.0, 2], [2, 4]]), np.ones(2)),
    "float32 solve": (solve_or_zeros, np.float32([[1, 1], [1, 1.001]]), np.float32([1, 3])),
    "pivoting": (linear_algebra, np.array([[0.0, 2.0], [3.0, 1.0]]), np.ones(2)),
}
