"""Functions with no graph form run in Python, and a wrong guess at their type is a refusal."""

import traceback

import numpy as np
import pytest

import dy2st
from tests.library.numpy.programs import define

X = np.array([3.0, 1.0, 4.0, 1.5])


def has_callback(function, *args):
    return any(node.op.name == "host" for node in dy2st.to_static(function).graph(*args).walk())


def test_sizes_may_depend_on_the_data():
    static = dy2st.to_static(lambda a, b: np.intersect1d(a, b) * 2)
    for other in (X + 0, X + 9, X * [1, 0, 1, 0]):
        np.testing.assert_array_equal(static(X, other), np.intersect1d(X, other) * 2, strict=True)
    assert static.cache_info().misses == 1


def test_a_dtype_that_changes_is_refused():
    static = dy2st.to_static(lambda x: np.emath.arcsin(x))
    np.testing.assert_allclose(static(X / 9), np.arcsin(X / 9), strict=True)
    with pytest.raises(dy2st.ConversionError, match="depends on the data") as refusal:
        static(X)
    assert refusal.value.location.file == __file__


def test_a_handler_does_not_swallow_the_refusal():
    def guarded(x):
        try:
            return np.emath.arcsin(x)
        except Exception:
            return x

    (static := dy2st.to_static(guarded))(X / 9)
    with pytest.raises(dy2st.ConversionError):
        static(X)


def test_eigenvalues_may_be_real_or_complex():
    static = dy2st.to_static(lambda a: np.linalg.eigvals(a))
    for matrix in (np.eye(2), np.array([[0.0, 1], [-1, 0]])):
        np.testing.assert_allclose(static(matrix), np.linalg.eigvals(matrix), strict=True)
    assert static.cache_info().misses == 1


def partition_or_nothing(x, k):
    x[0] = 9.0
    try:
        return np.partition(x, k)
    except ValueError:
        return None


def partition_after_a_write(x, k):
    x[0] = 9.0
    return np.partition(x, k)


@pytest.mark.parametrize("function", [partition_or_nothing, partition_after_a_write])
@pytest.mark.parametrize("k", [1, 7])
def test_its_errors_are_the_programs(function, k, dy2st_check):
    dy2st_check(function, X, k)


def test_an_error_for_any_data_is_raised_too(dy2st_check):
    dy2st_check(lambda x: np.partition(x, 9), X)


def test_constants_need_no_callback(dy2st_check):
    def smoothed(x):
        return x @ (np.hanning(4) + np.polynomial.legendre.leggauss(4)[1])

    dy2st_check(smoothed, X, grad=0)
    assert not has_callback(smoothed, X)


def test_third_party_ufuncs(dy2st_check):
    special = pytest.importorskip("scipy.special")

    def iterated(x, count):
        for _ in range(count):
            x = special.erf(x) + special.betaln(x[:, None], x).sum(axis=0) * 1e-3
        return special.gammaln(x[0]) + x.sum()

    dy2st_check(iterated, X, 3, grad=0)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.save("never-written.npy", x),
        lambda x: np.setbufsize(8192),
        lambda x: np.lib.array_utils.byte_bounds(2 * x),
        lambda x: np.outer(x, x).T[::2].ravel("K"),
        lambda x: np.concatenate([x[1:], x[:1]], out=x),
    ],
)
def test_effects_and_layouts_are_refused(function):
    with pytest.raises(dy2st.ConversionError):
        dy2st.to_static(function)(X.copy())


def function_of(code):
    *statements, last = code.split("; ")
    names = {name: pytest.importorskip(f"scipy.{name}") for name in ("ndimage", "linalg")}
    return define("\n    ".join(["def row(x):", *statements, f"return {last}"]), **names)


@pytest.mark.parametrize(
    "code",
    [
        "out = np.zeros(4, np.int32); count = ndimage.label(x > 2, output=out); out, count",
        "out = np.zeros(4); ndimage.uniform_filter1d(x, 3, -1, out) is out, out",
        "ndimage.uniform_filter(x, 3, output=x) is x",
        "far = np.zeros(4); ndimage.distance_transform_edt(x > 1, distances=far); far",
        "np.nextafter(x[1:], 0, x[:-1])[0]",
        "parts = np.zeros(4), np.zeros(4, 'i4'); np.frexp(x, out=parts)[1] is parts[1], parts",
        "n = x.astype(int); np.gcd.at(n, [0, 2], 2); n",
        "np.median(x, None, None, True)",
        "np.asarray_chkfinite(x)[0] = 1; 0",
        "np.round(x[:2], 30, out=x[:2])[0]",
        "np.outer(x, x + 1).T.ravel('K')",
        "rows, columns, _ = np.diag_indices(3, 3); rows += x.size; columns",
        "np.cumsum(x, out=np.broadcast_to(0j, 4))",
        "np.lib.stride_tricks.sliding_window_view(x, 2, subok=True).fill(0)",
    ],
)
def test_writes_reach_the_arguments(code, dy2st_check):
    dy2st_check(function_of(code), X)


def test_a_write_that_the_rehearsal_did_not_show_is_refused():
    """For the first mask, which is all true, the distances are the ones already there."""
    code = "far = np.arange(1.0, 5); ndimage.distance_transform_edt(x > 2, distances=far); far"
    (static := dy2st.to_static(function_of(code)))(X + 9)
    with pytest.raises(dy2st.ConversionError, match="writes to an argument"):
        static(X)


@pytest.mark.parametrize(
    "code",
    [
        "x.view(np.complex128)",
        "x[2:].view(np.int64)[::-1]",
        "x += 1; x.view(np.int64)",
        "x.view(np.int64) if x[0] > 0 else np.zeros(4, int)",
        "np.trim_zeros(x * 1 if x[0] < 0 else x)",
        "np.asarray_chkfinite(x)",
        "x[0] = 0; np.trim_zeros(x)",
        "np.dsplit(x.reshape(1, 1, 4), 2)[1]",
    ],
)
def test_a_view_that_is_returned_is_that_view(code):
    function, plain, given = function_of(code), X.copy(), X.copy()
    function(plain).flat[0] = 7
    dy2st.to_static(function)(given).flat[0] = 7
    assert given.tolist() == plain.tolist() != X.tolist()


@pytest.mark.parametrize(
    "code",
    [
        "x.view(np.int64)[0] = 1; x[0]",
        "bits = x.view(np.int64); x[0] = 1; bits[0]",
        "z = np.einsum('i,j', x, x); z, z.ravel()",
        "linalg.solve(np.diag(x), x, False, True, True)",
    ],
)
def test_what_could_tell_a_copy_from_the_array_is_refused(code):
    with pytest.raises(dy2st.ConversionError):
        dy2st.to_static(function_of(code))(X.copy())


@pytest.mark.parametrize(
    "code",
    [
        "z = x * 2; z, z.view(np.int64)",
        "z = x * 1j; z.imag[1:], z",
        "z = x * 2; z.view(np.uint8), z.view(np.int64)",
        "z = x * 2; z, np.lib.stride_tricks.sliding_window_view(z, 2)",
    ],
)
def test_results_that_share_memory_still_do(code, dy2st_check):
    dy2st_check(function := function_of(code), X)
    assert np.shares_memory(*dy2st.to_static(function)(X))


def shuffled_about(x, count):
    kept = [np.partition(x + k, k) for k in range(12)]  # more than the runtime takes over
    for k in range(count):
        x = np.partition(x[::-1], k)
        x[k] = -k
    return x, kept, np.real_if_close(x), np.nan_to_num(np.sqrt(x), copy=False)


def test_large_arrays_cross_without_copies_and_keep_their_values(dy2st_check):
    dy2st_check(shuffled_about, np.random.default_rng(0).random(3000), 4)


def test_an_exception_keeps_what_it_was_given_after_the_graph_reuses_its_memory():
    static = dy2st.to_static(lambda x, k: np.partition(x * 2, k), backend="native")
    with pytest.raises(ValueError, match="out of bounds") as caught:
        static(np.ones(3000), 3000)
    static(np.zeros(3000), 0)
    held = [it for frame, _ in traceback.walk_tb(caught.tb) for it in frame.f_locals.values()]
    assert {tuple(it) for it in held if isinstance(it, np.ndarray)} == {(2.0,) * 3000}
