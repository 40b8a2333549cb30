"""Where another formula would part from NumPy's: its very bits, or its error."""

import numpy as np
import pytest

import dy2st
from dy2st.testing.observing import disagreements, observe
from tests.library.numpy.programs import define

pytestmark = pytest.mark.filterwarnings("ignore")

nan, inf = np.nan, np.inf
GRID = np.linspace(0, 1, 60)
X, M = np.array([3.0, 1.0, 4.0, 1.5, 9.0]), np.arange(6.0).reshape(2, 3)
SINGLE = np.float32(GRID) + 0.1

RESULTS = [
    ("np.linalg.lstsq(a, b)", np.vander(GRID, 16), np.sin(GRID)),
    ("np.linalg.lstsq(a, b)", np.vander(SINGLE, 11), np.sin(SINGLE)),
    ("np.linalg.lstsq(a, b, 0.2)", M, X[:2]),
    ("np.linalg.lstsq(a, b, -1)", M.T, M.T[:, :0]),
    ("np.linalg.pinv(a, 0.2), np.linalg.norm(a, 'f')", M),
    ("np.polyfit(a, np.sin(a), b), np.vander(a, 9)", GRID, 7),
    ("np.polyfit(a, np.sin(a), b), np.tri(b), np.split(a, b)", GRID, 2.0),
    ("np.fft.fft2(a, axes=None), np.fft.rfftn(a, axes=(2, 2))", np.arange(24.0).reshape(2, 3, 4)),
    ("np.fft.irfftn(a, (b, b), (0, 1))", M, -1),
    ("np.fft.fftshift(a, axes=(0, 0))", X),
    ("np.fft.ifft(a)", np.array([inf, 0])),
    ("np.interp(a, [0, 1], b)", np.array([1.0, 0.0]), np.array([1e20, 1])),
    ("np.gradient(a, b)", np.array([1, nan, 3, 4]), np.arange(4.0)),
    ("np.gradient(a, b)", np.sin(GRID), np.arange(60) * 3),
    ("np.gradient(a, b)", np.sin(SINGLE), GRID**2),
    ("np.gradient(a, b)", X[:2], np.array([True, False])),
    ("a[b], a[:, b], a[a[:0] > 0], a.__setitem__(a[:, :0] > 0, 7)", M, np.zeros(0, bool)),
    ("a[a[:b] > 3], a.__setitem__(a[:b] > 3, 7), a.__setitem__(a[: 5 - b] > 3, 8)", X, 0),
    ("np.histogram(a, 1, weights=b)", np.zeros(60_000), np.full(60_000, 0.1, "f4")),
    ("np.histogram(a, [0, 2, 3, 9], weights=b)", X, np.array([1, inf, 2, 3, 4])),
    ("np.histogram(a, [0, 2, 3, 9], weights=b)", X, np.int8([100, 100, 2, 100, 4])),
    ("np.isin(a, b)", np.array([2**62 + 1]), np.array([2**62], "u8")),
    ("np.digitize(a, b)", X, np.array([1, 1, 2, 5])),
    ("np.sort(a, kind='stable')", np.tile([0.0, -0.0, -0.0], 50)),
    ("np.median(a)", np.array([-0.0])),
    ("np.quantile(a, b)", np.array([1, inf]), 0),
    ("np.quantile(a, b), np.percentile(a, b)", SINGLE, np.float32([0.1, 0.77])),
    ("np.corrcoef(a)", np.array([0.1, 0.2, 0.7])),
    ("np.average(a, (1, 0), b)", M, M.T + 1),
    ("np.degrees(a), np.radians(a)", SINGLE),
    ("np.round(a, 30), np.round(a, 400)", X * 1e-28),
    ("np.arange(a, 1, b)", -0.0, inf),
    ("np.linspace(0, a, 5)", 1e-323),
    ("np.linspace(a * [0, 1], 0, 50)", np.array([0.1, 0.7])),
    ("np.linspace(0, a, 1, retstep=True)", 2.0),
    ("np.mgrid[0.1:a:0.1, 1:a:50j], np.mgrid[0:1:50j] * a", 2.3),
    ("np.mgrid[:a, :2], np.ogrid[0:b:3j, :2]", np.uint8(2), np.float32(0.7)),
    ("np.array(range(a))", 0),
    ("np.concatenate((a, 1.0), axis=None), np.append(a, 1.0)", SINGLE),
    ("np.einsum('i,i', a, a, optimize='greedy')", np.arange(3)),
    ("np.lib.stride_tricks.sliding_window_view(a, (2, 3), (0, 0))", X),
    ("np.sum(a, 0, keepdims=np._NoValue), np.max(a, initial=None)", M),
    ("np.array(a, copy=np._CopyMode.IF_NEEDED) is a, np.array(a, copy=np._CopyMode(1)) is a", X),
    ("(z := np.zeros((2, 3), order='f')).reshape(-1).fill(a), z", 1.0),
    ("(z := np.eye(2, 3, order='F')).reshape(-1).fill(a), z", 1.0),
    ("np.asarray(a, order='c') is a, np.reshape(a, -1, copy=True).fill(0)", M),
]
ERRORS = [
    ("np.linalg.lstsq(a, a)", np.array([[nan, 1], [1, 1]])),
    ("np.reshape(a.T, -1, copy=False)", M),
    ("np.sum(a[:0], initial=None)", M),
    ("np.gradient(a, b)", X[:3], np.array([True, False, False])),
    ("a[b]", M, np.zeros((0, 2), bool)),
    ("a.__setitem__(a[:b] > 3, 7)", X, 1),
    ("np.broadcast_to(a, 5).__setitem__(a[:b] > 3, 7)", X, 0),
    ("np.clip(a, 1)", X),
    ("np.clip(a, 1, 2, max=3)", X),
    ("np.concatenate([a], out=a * 0, dtype=float)", X),
    ("np.dot(a, a.T, out=np.zeros((2, 2)).T)", M),
    ("np.digitize(a, b)", X, np.array([nan, 1, 2, nan])),
    ("np.zeros((a, 2))", True),
    ("np.zeros(2, order='K') + a", 1.0),
    ("np.pad(a, b)", X, np.uint8(1)),
    ("np.fft.fftn(a, axes=0)", X),
]
VERSION = np.lib.NumpyVersion(np.__version__)
(ERRORS if VERSION < "2.1.2" else RESULTS).append(("np.roll(a, b)", GRID, 2.0))
(RESULTS if VERSION < "2.6.0" else ERRORS).append(
    ("np.digitize(a, b)", np.array([nan, 0.5]), np.array([2, nan]))
)
if VERSION >= "2.6.0":
    RESULTS.append(("np.minmax(a), np.minmax(a, 0, keepdims=True), np.top_k(a, 2)", M))
REFUSED = [
    ("np.ones(2) * a", np.ones(2, np.longdouble)),
    ("np.linspace(0, 1, a, retstep=True)", 1),
]


def run(code, *args):
    function = define(f"def row({', '.join('ab'[: len(args)])}):\n    return {code}")
    return observe(function, args), observe(dy2st.to_static(function, backend="numpy"), args)


def text_of(result):
    """Unlike `==`, it tells the zeros apart."""
    if isinstance(result, tuple | list):
        return list(map(text_of, result))
    return repr(np.asarray(result).tolist())


def first(row):
    return row[0]


@pytest.mark.parametrize("row", RESULTS, ids=first)
def test_results(row):
    want, got = run(*row)
    assert want.error is None
    assert not list(disagreements(want, got, lifted=False))
    assert text_of(got.result) == text_of(want.result)


@pytest.mark.parametrize("row", ERRORS, ids=first)
def test_errors(row):
    want, got = run(*row)
    assert want.error is not None and type(got.error) is type(want.error)


@pytest.mark.parametrize("row", REFUSED, ids=first)
def test_refusals(row):
    assert isinstance(run(*row)[1].error, dy2st.ConversionError)


def test_a_long_convolution_in_single_precision_keeps_its_digits():
    ones = np.full(20_000, 0.1, "f4")
    _, got = run("np.convolve(a, a, 'valid')", ones)
    assert got.result.dtype == "f4" and got.result[0] == pytest.approx(200, rel=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: np.gradient(y, x) @ X,
        lambda x, y: np.interp(x[-1] - 1e-3, x, y),
        lambda x, y: np.linalg.lstsq(np.vander(x, 3), y, 0.05)[0] @ X[:3],
    ],
)
def test_exact_values_keep_their_slopes(function, dy2st_check):
    dy2st_check(function, np.arange(5.0), X, grad=(0, 1))


def test_a_reduction_by_powers_goes_from_the_left():
    """NumPy's own is no reference here: its AVX-512 loop skips items."""
    static = dy2st.to_static(lambda x: np.power.reduce(x))
    assert static(np.array([2.0, 3.0, 2.0, 0.5])) == 8.0
