"""What runs by NumPy's own machine code, or in its place, gives NumPy's results with no Python."""

import numpy as np
import pytest

import dy2st
from dy2st.backends.native import has_c_form
from dy2st.testing.observing import differences
from tests.library.numpy.programs import arguments, function_of, parameters_of, symbolic_spec

ORDERING = """
    np.sort(M), np.sort(M, 0), np.argsort(M), np.argsort(T, 1, stable=True), np.argmax(M, 1),
    np.argmin(T), np.sort(x[:0])
"""
TRANSFORMS = """
    np.fft.rfft(x.real), np.fft.rfft(M.real[:, 1:]), np.fft.irfft(M, axis=0), np.fft.fft2(T),
    np.fft.ifft(x[::-2]), np.fft.fft(M[:0])
"""
FACTORS = """
    np.linalg.qr(M), np.linalg.qr(T.mT, "complete"), np.linalg.qr(M, "complete"), np.linalg.eig(A),
    np.linalg.eigvals(A), np.linalg.pinv(T), np.linalg.lstsq(M.T, x), np.linalg.lstsq(M, M)
"""


def one_line(text):
    return " ".join(text.split())


@pytest.mark.parametrize(
    ("text", "dtype"),
    [
        *((ORDERING, dtype) for dtype in ("float64", "uint8")),
        *((text, dtype) for text in (TRANSFORMS, FACTORS) for dtype in ("float32", "complex128")),
    ],
    ids=lambda given: given.split()[0],
)
def test_numpys_own_loops(text, dtype):
    function, names = function_of(one_line(text)), parameters_of(text)
    static = dy2st.to_static(function, backend="native")
    for sizes in ({"n": 4, "m": 3}, {"n": 70, "m": 9})[: 1 + (text is ORDERING)]:
        given = [arguments(dtype, **sizes)[name] for name in names]
        assert not list(differences(function(*given), static(*given), "the results"))
    assert all(has_c_form(node) or node.op.expand for node in static.graph(*given).walk())


def test_interpolation_has_numpys_bits_even_where_the_knots_do_not_rise():
    function, random = (
        function_of("np.interp(M, x[::2], y[::2], right=s)"),
        np.random.default_rng(0),
    )
    spec = symbolic_spec(parameters_of("M x y s"), arguments())
    static = dy2st.to_static(function, input_spec=spec, backend="native")
    for trial in range(400):
        knots, heights = random.normal(size=(2, 1 + trial % 100)).round(1)
        knots = knots + np.linspace(-3, 3, len(knots)) if trial % 3 else np.sort(knots)
        points = random.normal(size=(3, 20)).round(2) * 2
        points[0].sort()
        for array, special in ((heights, np.inf), (points.ravel(), np.nan), (knots, np.nan)):
            array[random.random(len(array)) < 0.02 * (trial % 4)] = special
        given = knots, heights, points, 7.0
        np.testing.assert_array_equal(static(*given), function(*given))


def test_a_result_that_numpy_has_resized_or_freed_leaves_later_ones_intact():
    double = dy2st.to_static(lambda x: 2 * x, backend="native")
    x = np.arange(5000.0)
    kept, resized = double(x), double(x)
    resized.resize(10, refcheck=False)
    del resized
    for k in range(3):
        np.testing.assert_array_equal(double(x + k), 2 * (x + k))
    np.testing.assert_array_equal(kept, 2 * x)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_long_convolutions(mode):
    function = function_of(f"np.convolve(x, y, {mode!r}), np.correlate(x, y, {mode!r})")
    spec = symbolic_spec(["x", "y"], arguments())
    static, random = dy2st.to_static(function, input_spec=spec), np.random.default_rng(0)
    for sizes in ((200, 7), (70, 200), (100, 100), (101, 98), (1, 40)):
        x, y = map(random.random, sizes)
        y[-1] = np.inf if sizes[0] == 200 else y[-1]  # which must not meet a padding of zeros
        assert not list(differences(function(x, y), static(x, y), "the results"))


def filled_in_parts(x):
    whole, gap, read_early = np.ones(300), np.ones(300), np.ones(300)
    whole[:100], whole[100:200], whole[200:] = x, x, x
    gap[:100], gap[101:201], gap[201:] = x, x, x[1:]
    read_early[:100] = x
    read_early[100:200] = read_early[200:] * 2
    read_early[200:] = x
    return whole, gap, read_early


def test_only_a_fill_that_nobody_sees_is_left_out(dy2st_check):
    dy2st_check(filled_in_parts, np.arange(100.0))


def stored_and_returned(x, y):
    y[:] = x + 1
    doubled = x * 2
    return doubled, y, x > 0


def test_a_result_made_in_an_argument_does_not_disturb_the_others(dy2st_check):
    dy2st_check(stored_and_returned, np.arange(100.0), np.zeros(100))
