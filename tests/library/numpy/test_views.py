"""A result is a view where NumPy's is, and a copy where NumPy's is."""

import numpy as np
import pytest

import dy2st
from dy2st.testing.observing import disagreements, observe
from tests.library.numpy.programs import arguments, function_of, parameters_of, symbolic_spec
from tests.library.numpy.table import lines_of

RESULTS = """
    M.reshape(-1)
    M.T.reshape(-1)
    M[:, ::2].reshape(-1)
    M[::2].reshape(-1)
    M.T.ravel("F")
    M[:, 0].ravel()
    M[::-1].ravel()
    M.flatten()
    M.flat[1:]
    np.ascontiguousarray(M)
    np.ascontiguousarray(M.T)
    np.ascontiguousarray(M[0, ::2])
    np.asfortranarray(M[:1])
    np.asarray(M, float)
    np.asarray(M, np.float32)
    np.array(M)
    np.float64(M)
    M.astype(float, copy=False)
    M.real
    M.conj()
    np.conj(M)
    +M
    np.sum(M, axis=())
    np.diff(M, 0)
    np.split(M, 2, 1)[1]
    np.flip(M)
    np.rot90(M)
    np.tile(M, 1)
    np.roll(M, 0)
    np.pad(M, 0)
    np.einsum("ij->ji", M)
    np.nan_to_num(M, copy=False)
    np.atleast_3d(M)
    np.diag(M)
    np.meshgrid(M[0], M[1])[0]
    M[[0, 1]]
    M[np.array(1)]
"""
DEPEND_ON_SIZES = [
    *(
        "M.T.reshape(-1)",
        "M[:, ::2].reshape(-1)",
        "M[::2].reshape(-1)",
        "M[:, 0].ravel()",
        "M[::-1].ravel()",
    ),
    *("np.ascontiguousarray(M.T)", "np.ascontiguousarray(M[0, ::2])", "np.asfortranarray(M[:1])"),
]
"""Each is a view for some sizes and a copy for others."""


def outcomes(line, symbolic=False):
    given, names, function = arguments(), parameters_of(line), function_of(line)
    spec, args = symbolic_spec(names, given) if symbolic else None, tuple(map(given.get, names))
    static = dy2st.to_static(function, input_spec=spec, backend="numpy")
    return observe(function, args), observe(static, args)


@pytest.mark.parametrize("expression", lines_of(RESULTS))
def test_a_write_reaches_the_source_as_in_numpy(expression):
    line = f"z = {expression}; z[...] = 7; M"
    assert not list(disagreements(*outcomes(line), lifted=False))
    want, got = outcomes(line, symbolic=True)
    if expression in DEPEND_ON_SIZES:
        assert isinstance(got.error, dy2st.ConversionError)
    else:
        assert not list(disagreements(want, got, False))


@pytest.mark.parametrize(
    "line",
    [
        "z = M * 1j; part = z.real; part[0] = 1; z",
        "w = np.lib.stride_tricks.sliding_window_view(x, 2); x[0] = 9; w",
        "M.shape = -1; M",
    ],
)
def test_what_a_copy_cannot_do_is_refused(line):
    assert isinstance(outcomes(line)[1].error, dy2st.ConversionError)


@pytest.mark.parametrize(
    "line", ["z = np.trim_zeros(x); z[0] = 9; x", "np.median(x, overwrite_input=True), x"]
)
def test_numpys_source_does_what_a_call_back_cannot(line):
    assert not list(disagreements(*outcomes(line), lifted=False))


def escaping_points(n, steps):
    rows, columns = np.mgrid[0:n, 0:n]
    c = np.linspace(-2, 1, n)[rows] + 1j * np.linspace(-1, 1, n)[columns]
    rows.shape = columns.shape = c.shape = n * n
    z, counts = np.zeros(c.shape, complex), np.zeros((n, n), int)
    for step in range(steps):
        np.multiply(z, z, z)
        z += c
        gone = z.real**2 + z.imag**2 > 4
        counts[rows[gone], columns[gone]] = step + 1
        z, c, rows, columns = z[~gone], c[~gone], rows[~gone], columns[~gone]
    return counts


def test_shape_assignment_and_shrinking_arrays(dy2st_check):
    dy2st_check(escaping_points, 7, 12)


def reshaped_in_a_branch(x):
    y = x * 2
    if x[0] > 0:
        y.shape = (2, 2)
    return y


def test_shape_assignment_under_a_test_is_refused():
    with pytest.raises(dy2st.ConversionError, match="shape"):
        dy2st.to_static(reshaped_in_a_branch)(np.ones(4))
