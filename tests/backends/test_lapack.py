"""Native factorisations are NumPy's own, wherever rounding could tell."""

import numpy as np
import pytest

import dy2st
from dy2st.backends import native

RANDOM = np.random.default_rng(0)


def factorisations(a, b):
    positive = np.abs(a + a.mT) + 99 * np.eye(a.shape[-1], dtype=a.dtype)
    return (
        *(np.linalg.solve(a, b), np.linalg.inv(a), np.linalg.det(a), *np.linalg.slogdet(a)),
        *(np.linalg.cholesky(positive), *np.linalg.eigh(a), np.linalg.eigvalsh(a, "U")),
        *(*np.linalg.svd(b), *np.linalg.svd(b.mT, full_matrices=False), np.linalg.svdvals(b)),
    )


@pytest.mark.parametrize("dtype", "dF")
def test_stacks_of_any_size_have_numpys_bits(dtype):
    specs = [dy2st.InputSpec(["k", "n", "n"], dtype), dy2st.InputSpec(["k", "n", "m"], dtype)]
    static = dy2st.to_static(factorisations, backend="native", input_spec=specs)
    for count, size, columns in (1, 3, 2), (2, 9, 12), (0, 2, 2), (2, 0, 3):
        a, b = (RANDOM.normal(size=(count, size, n)).astype(dtype) for n in (size, columns))
        for got, want in zip(static(a, b), factorisations(a, b), strict=True):
            np.testing.assert_array_equal(got, want, strict=True)
    assert "ctx->call" not in native.c_source(static.graph(a, b))


def small_factorisations(a):
    found = [np.linalg.det(a), *np.linalg.slogdet(a)]
    for function in np.linalg.inv, np.linalg.cholesky:
        try:
            found.append(function(a))
        except np.linalg.LinAlgError:
            found.append(np.zeros_like(a))
    return found


STATIC = dy2st.to_static(small_factorisations, backend="native")
HILBERT = 1 / (np.arange(4)[:, None] + np.arange(1.0, 5))
VECTORS = RANDOM.normal(size=(4, 3))
MATRICES = {
    "regular": VECTORS @ VECTORS.T + np.eye(4),
    "singular": np.arange(1.0, 17).reshape(4, 4),
    "singular but for rounding": VECTORS @ VECTORS.T,
    "extreme pivots": np.diag([1e200, 1e200, 1e-200, 1e-200]),
    "subnormal": HILBERT * 1e-310,
    "NaN": np.diag([1, np.nan, 1, 1]),
    "infinity": np.diag([1, np.inf, 1, 1]),
    "single precision": HILBERT.astype(np.float32),
    "a stack": np.stack([np.eye(4) + HILBERT, HILBERT**0.01]),
}


@pytest.mark.parametrize("name", MATRICES)
@np.errstate(all="ignore")
def test_small_matrices(name):
    for got, want in zip(STATIC(MATRICES[name]), small_factorisations(MATRICES[name])):
        np.testing.assert_allclose(got, want, rtol=1e-12, strict=True)
