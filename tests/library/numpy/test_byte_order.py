"""A byte-swapped argument keeps its dtype, as do the copies that NumPy would give it to."""

import numpy as np
import pytest

import dy2st
from dy2st.testing.observing import disagreements, observe
from tests.library.numpy.programs import function_of

X = np.array([3, 1, 4, 1], np.dtype(np.uint16).newbyteorder())


@pytest.mark.parametrize(
    "line",
    [
        "work = np.asarray(x, dtype=np.uint16); work += 1; work",
        "work = np.asarray(x); work += 1; work",
        "x.astype(np.uint16, copy=False) is x, x.astype(x.dtype.newbyteorder('='))",
        "x.dtype, x[1:].dtype == np.uint16, x.copy().dtype, (x + 1).dtype",
        "x.copy(), np.zeros_like(x), np.ones_like(x, np.uint16), x[x > 1], x[[0, 1]]",
        "np.sort(x), np.roll(x, 1), np.pad(x, 1), x.flatten(), x.imag, np.unique(x)",
        "x.flat[1:], np.array([x]), (x if x[0] else x + 1).copy().sum()",
        "+x, np.maximum.accumulate(x), np.concatenate([x]), x[::2].ravel()",
        "x.view(np.uint8), np.partition(x, 1), repr(x), print([x.copy()])",
        "x.copy() if x[0] > 1 else x + 1, x.copy() if x[0] < 1 else x + 1",
    ],
)
def test_it_is_as_in_numpy(line):
    function = function_of(line)
    static = dy2st.to_static(function, backend="numpy")
    assert not list(disagreements(observe(function, (X,)), observe(static, (X,)), lifted=False))


@pytest.mark.parametrize("line", ["np.zeros(2, x.dtype)", "(x if x[0] else x + 1).dtype"])
def test_the_rest_is_refused(line):
    with pytest.raises(dy2st.ConversionError):
        dy2st.to_static(function_of(line))(X)


def test_it_has_a_gradient():
    x = np.ones(2, np.dtype(float).newbyteorder())
    assert dy2st.grad(lambda x: np.sum(x.copy() ** 2) * x.dtype.isnative + x[0])(x).tolist() == [
        1,
        0,
    ]
