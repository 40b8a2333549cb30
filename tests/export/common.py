"""Functions that both the ONNX and the JAX export must get right."""

from importlib import import_module
from pkgutil import iter_modules

import numpy as np

from benchmarks import workloads
from dy2st.export.lowering import map_leaves

WORKLOADS = {
    module.name: import_module(f"{workloads.__name__}.{module.name}")
    for module in iter_modules(workloads.__path__)
}


def leaves(tree):
    found = {}
    map_leaves(lambda leaf, at: found.update({at: leaf}), tree)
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


def unary(x):
    functions = [np.sqrt, np.cbrt, np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p]
    functions += [np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan, np.sinh, np.cosh]
    functions += [np.tanh, np.arcsinh, np.arccosh, np.arctanh, np.floor, np.ceil, np.trunc, np.rint]
    functions += [np.abs, np.sign, np.negative, np.isnan, np.isinf, np.isfinite, np.logical_not]
    return {function.__name__: function(x) for function in functions}


def binary(x):
    functions = [np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.remainder]
    functions += [np.fmod, np.maximum, np.minimum, np.less, np.greater_equal, np.not_equal]
    if x.dtype.kind == "f":
        functions += [np.hypot, np.arctan2, np.copysign, np.power]
    else:
        functions += [np.bitwise_and, np.bitwise_xor, np.left_shift, np.right_shift]
    return {function.__name__: function(x[:, None], x) for function in functions}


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


_SPECIAL = [0.0, 1e-12, -1e-5, 0.3, -0.5, 1.0, -1.0, 2.5, -7.0, 40.0, np.inf, -np.inf, np.nan]
_RANDOM = np.random.default_rng(0)
_WITH_NAN = np.array([[3, np.nan, 1, np.inf], [2, 2, -np.inf, 0], [-1, 5, np.nan, np.nan]])

PRIMITIVES = {
    "unary float64": (unary, np.array(_SPECIAL)),
    "unary float32": (unary, np.float32(_SPECIAL)),
    "binary floats": (binary, np.array(_SPECIAL)),
    "binary integers": (binary, np.array([0, 1, 3, -2, -7, 64, 2**53 + 1])),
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
    "pivoting": (linear_algebra, np.array([[0.0, 2.0], [3.0, 1.0]]), np.ones(2)),
}
