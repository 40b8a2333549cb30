"""The native back end's own machinery: fusion, threads, accuracy, layouts and the call path."""

import runpy
import subprocess
import sys

import numpy as np
import pytest

import dy2st
from dy2st.backends import native
from dy2st.backends.native.c import code
from dy2st.testing import differences
from tests.library.numpy.table import BINARY, BITWISE, UNARY

RANDOM = np.random.default_rng(0)


def compiled(function):
    return dy2st.to_static(function, backend="native")


def source(function, *args):
    return native.c_source(compiled(function).graph(*args))


def test_a_chain_with_a_reduction_allocates_nothing():
    def energy(x, y):
        return np.sum((np.tanh(x[1:]) - y[:-1]) ** 2 / 3)

    assert "allocate" not in source(energy, np.ones(1000), np.ones(1000))


def test_small_arrays_live_on_the_stack():
    def iterate(matrix, x, n):
        for _ in range(n):
            x = np.linalg.solve(matrix, matrix @ x + 1) / 2
        return x

    text = source(iterate, np.eye(3), np.ones(3), 5)
    assert "allocate" not in text and "ctx->call" not in text


def test_no_c_function_grows_with_the_program(tmp_path):
    lines = "    x = x - x.mean()\n    x[1:] += np.sin(x[:-1])\n" * 400
    (path := tmp_path / "long.py").write_text(
        f"import numpy as np\ndef smooth(x):\n{lines}    return x"
    )
    functions = source(runpy.run_path(str(path))["smooth"], np.ones(60)).split("\n}\n")
    lengths = [text.count("\n") for text in functions]
    assert sum(lengths) > 5 * code.MAX_LINES and max(lengths) < 1.1 * code.MAX_LINES


@pytest.mark.parametrize("size", [4, 100])
@pytest.mark.parametrize("lines", [0, 15])
def test_values_cross_between_the_parts_of_a_block(size, lines, monkeypatch, dy2st_check):
    def settle(x):
        low, high = np.sin(x), np.cos(x)
        while x.sum() > 1:
            chosen = low if x[0] > x[1] else high
            x = x * chosen[::-1] / 2
            x[0] += chosen.mean() * x[1]
        return np.sum(x * low)

    monkeypatch.setattr(code, "MAX_LINES", lines)
    dy2st_check(settle, np.linspace(1, 2, size), grad=(0,), order=2)


def test_indices_proved_in_range_are_not_checked():
    def smooth(x):
        for i in range(1, len(x) - 1):
            x[i] = x[i - 1] + x[i + 1]

    static = dy2st.to_static(smooth, input_spec=[dy2st.InputSpec(["n"])])
    assert "check" not in str(static.graph(np.ones(9)))


def reductions(x):
    y = x * 3
    by_axis = [(y.sum(axis=k), y.max(axis=k), (y > 2).any(axis=k)) for k in (0, 1, 2, (0, 2))]
    return by_axis, y.min(), (y - y.mean(axis=2, keepdims=True)).T


@pytest.mark.parametrize("shape", [(3, 5, 7), (40, 30, 700), (1, 9, 33)])
def test_reductions_along_each_axis(shape, dy2st_check):
    x = RANDOM.normal(size=shape)
    x[0, 2, 3] = np.nan
    dy2st_check(reductions, x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.complex128])
def test_products_of_each_size_and_layout(dtype, dy2st_check):
    def products(a, b):
        sizes = ((3, 4, 2), (7, 30, 19), (1, 50, 45), (33, 20, 1), (110, 100, 105))
        plain = [a[:n, :k] @ b[:k, :m] for n, k, m in sizes]
        return plain, a[:17, :20].T @ b[:30, :17].T, a[::-2, :40] @ b[:40, ::3]

    dy2st_check(products, *RANDOM.integers(-4, 5, (2, 120, 120)).astype(dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rows", [16, 37])
def test_products_that_threads_share(rows, dtype, dy2st_check):
    def products(a, b):
        return a @ b, a @ b[:, :101], b.T @ a.T

    a, b = RANDOM.integers(-4, 5, (rows, 64)), RANDOM.integers(-4, 5, (64, 192))
    dy2st_check(products, a.astype(dtype), b.astype(dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(9, 1024, 129), (131, 70, 203), (1031, 31, 33), (300, 2, 4200)])
def test_products_by_panels_in_each_layout(shape, dtype, dy2st_check):
    def products(a, b, at, bt):
        stack = np.stack([a, -a])
        return a @ b, at.T @ b, a @ bt.T, a[::-1] @ b[:, ::-1], a[1:] @ b[:, 1:], stack @ b

    a, b = (RANDOM.integers(-4, 5, size).astype(dtype) for size in (shape[:2], shape[1:]))
    a[-1, 0], b[-1, -1] = np.nan, np.nan
    dy2st_check(products, a, b, a.T.copy(), b.T.copy())


def test_a_product_with_its_own_transpose_is_left_to_blas(dy2st_check):
    def gram(a):
        return a @ a.T, a.T @ a

    a = RANDOM.integers(-4, 5, (120, 130)).astype(float)
    assert "PANELS_PAY" not in source(gram, a).split("void dy_main")[1]
    dy2st_check(gram, a)


def test_a_product_by_panels_beside_one_for_blas(dy2st_check):
    def products(a, b):
        return a @ b, (a * 1j) @ b

    dy2st_check(products, *RANDOM.integers(-4, 5, (2, 120, 120)).astype(float))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_remainders_have_numpys_bits(dtype):
    def remainders(a, b):
        return np.stack([np.fmod(a, b), a % b, a // b])

    a, b = (RANDOM.normal(size=(2, 9000)) * 10.0 ** RANDOM.integers(-9, 9, (2, 9000))).astype(dtype)
    a[:3000] = b[:3000] * RANDOM.integers(-99, 99, 3000)  # quotients that round to a whole number
    a[3000:6000] = b[3000:6000] * RANDOM.choice([0.0, -0.0, 0.3, -0.3, 7.7, -1e5 - 0.1], 3000)
    edges = [0.0, -0.0, 0.1, -3.0, np.inf, -np.inf, np.nan, np.finfo(dtype).smallest_subnormal]
    a[-64:], b[-64:] = np.repeat(edges, 8), np.tile(edges, 8)
    with np.errstate(all="ignore"):
        found, expected = compiled(remainders)(a, b), remainders(a, b)
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_the_signs_of_zeros(backend):
    def zeros(x, low, high):
        through_integers = [x.astype(int).astype(float), x.astype("f4").astype("i4").astype("f4")]
        clipped = [x.clip(low, high), x.clip(low[0], high[0]), x.clip(low[1], 2**70)]
        clipped += [np.maximum(x, low), np.minimum(x, low)]
        return np.stack([*through_integers, *clipped, np.full(9, float(int(x[2])))])

    args = np.resize([0.0, -0.0, -0.5], 9), np.resize([0.0, -0.0], 9), np.resize([-0.0, 0.0], 9)
    assert dy2st.to_static(zeros, backend=backend)(*args).tobytes() == zeros(*args).tobytes()


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "c16", "i8", "u1", "?"])
def test_a_selection_by_one_flag_for_all_elements(dtype):
    def chosen(a, b, k):
        return np.where(k > 0, a, b), np.where(a[:4, None] != 0, a, b)

    a, b = RANDOM.integers(0, 3, (2, 300)).astype(dtype)
    for k in (0, 1):
        for got, want in zip(compiled(chosen)(a, b, k), chosen(a, b, k)):
            np.testing.assert_array_equal(got, want, strict=True)


def roots(x):
    out = np.zeros(len(x))
    for i in range(len(x)):
        if x[i] < 0:
            raise ValueError(f"entry {i} is negative")
        guess = 1.0
        while abs(guess * guess - x[i]) > 1e-9:
            guess = (guess + x[i] / guess) / 2
        out[i] = guess
    return out


def test_independent_trips_are_shared_and_the_first_error_wins():
    x, static = RANDOM.uniform(1, 9, 20000), compiled(roots)
    assert "launch(" in source(roots, x)
    np.testing.assert_array_equal(static(x), roots(x))
    x[[9000, 15000]] = -1
    with pytest.raises(ValueError, match="entry 9000 is"):
        static(x)


def test_dependent_trips_stay_in_order(dy2st_check):
    def recurrence(x):
        out = np.zeros(len(x))
        for i in range(1, len(x)):
            out[i] = np.sin(out[i - 1]) + np.exp(x[i])
        return out

    dy2st_check(recurrence, RANDOM.normal(size=50000))


def test_a_sum_does_not_depend_on_the_number_of_threads(tmp_path, monkeypatch):
    script = tmp_path / "total.py"
    script.write_text(
        "import numpy as np, dy2st\n"
        "x = np.random.default_rng(0).normal(size=(2000, 700))\n"
        "print(dy2st.to_static(lambda x: (np.exp(x).sum(), x.sum(axis=0)[5]))(x))\n"
    )
    printed = set()
    for count in "15":
        monkeypatch.setenv("OMP_NUM_THREADS", count)
        printed.add(subprocess.check_output([sys.executable, script]))
    assert len(printed) == 1


def unaligned(x):
    moved = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


def read_only(x):
    x.flags.writeable = False
    return x


LAYOUTS = {
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1, ::-1],
    "fortran": np.asfortranarray,
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "unaligned": unaligned,
    "read-only": read_only,
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "empty": lambda x: x[:0],
}


def scale_in_place(x):
    total = (x * x).sum(axis=1)
    x[:, 1] *= 2
    return total


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_memory_layout(layout, backend):
    plain, given = (LAYOUTS[layout](np.arange(120.0).reshape(10, 12)) for _ in range(2))
    static = dy2st.to_static(lambda x: (x * x).sum(axis=1), backend=backend)
    np.testing.assert_array_equal(static(given), (plain * plain).sum(axis=1), strict=True)
    writer = dy2st.to_static(scale_in_place, backend=backend)
    if plain.flags.writeable:
        np.testing.assert_array_equal(writer(given), scale_in_place(plain), strict=True)
        np.testing.assert_array_equal(given, plain, strict=True)
    else:
        with pytest.raises(ValueError, match="read-only"):
            writer(given)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("wrap", [np.ma.masked_array, np.matrix])
def test_a_subclass_with_its_own_meaning_is_refused(wrap):
    static = compiled(lambda x: x * x)
    static(np.eye(2))
    with pytest.raises(dy2st.ConversionError, match="own meaning"):
        static(wrap(np.eye(2)))


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("size", [3, 500, 200_000])
def test_results_own_their_memory(size, backend):
    def results(x):
        y = x + 1
        return y, y.copy(), x.copy(), np.array([1.0, 2.0])

    static, x = dy2st.to_static(results, backend=backend), np.zeros(size)
    arrays = [x, *static(x), *static(x)]
    for number, array in enumerate(arrays):
        array[:] = number
    assert [(array.min(), array.max()) for array in arrays] == [(n, n) for n in range(len(arrays))]


def test_a_warm_call_runs_no_python():
    def branchy(x, scale=2.0):
        return (x * scale).sum() if x[0] > 0 else x.sum(), x + 1

    static, x, frames = compiled(branchy), np.ones(4), []
    static(x), static(x)  # the first warm call asks Python for the caller's error state
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame))
    try:
        total, _ = static(x)
    finally:
        sys.setprofile(None)
    assert total == 8 and not frames and static.cache_info()[:2] == (2, 1)


def test_the_warm_path_notices_every_change(monkeypatch):
    def scaled(x, by=2):
        return x * by

    static = compiled(scaled)
    calls = [((np.ones(3),), {}), ((np.ones(3, np.float32),), {}), ((np.ones((3, 1)),), {})]
    calls += [((np.ones(3), 0.5), {}), ((np.ones(3),), {"by": 5}), ((), {"x": 4}), ((True,), {})]
    for args, kwargs in calls * 2:
        np.testing.assert_array_equal(static(*args, **kwargs), scaled(*args, **kwargs), strict=True)
    monkeypatch.setenv("DY2ST_DISABLE", "1")
    hits = static.cache_info().hits
    assert static(np.ones(3))[0] == 2 and static.cache_info().hits == hits


def _special_values(dtype):
    if dtype.kind == "c":
        parts = [0.0, -0.0, 1, -2.5, np.inf, np.nan, 1e30]
        return np.array([complex(real, imaginary) for real in parts for imaginary in parts], dtype)
    if dtype.kind == "f":
        large = [710, -750, 3e38, 1e300, -1e300, np.inf, -np.inf, np.nan]
        return np.array([0.0, -0.0, 1, -1, 0.5, -2.5, 3, 1e-40, 1e-310, *large]).astype(dtype)
    limits = np.iinfo(dtype)
    numbers = (0, 1, -1, 2, -3, 7, 8, 31, 32, 63, 64, 65, limits.min, limits.max)
    return np.array([number for number in numbers if number >= limits.min], dtype)


@pytest.mark.parametrize("dtype", [*map(np.dtype, "dfDbBqQ")], ids=str)
@np.errstate(all="ignore")
def test_every_ufunc_on_every_pair_of_special_values(dtype):
    x, y = (grid.ravel() for grid in np.meshgrid(*[_special_values(dtype)] * 2))
    ufuncs = tuple(
        ufunc
        for ufunc in (getattr(np, name) for name in f"{UNARY} {BINARY} {BITWISE}".split())
        if any(types.startswith(dtype.char * ufunc.nin) for types in ufunc.types)
        and not (ufunc is np.power and dtype.kind == "i")  # which raises
    )

    def each(x, y):
        return [ufunc(*(x, y)[: ufunc.nin]) for ufunc in ufuncs]

    for ufunc, want, got in zip(ufuncs, each(x, y), compiled(each)(x, y), strict=True):
        if dtype.kind == "c":  # whether it is infinity or NaN varies with the C library
            want, got = (np.where(np.isfinite(it), it, np.nan) for it in (want, got))
        assert not list(differences(want, got, ufunc.__name__))


@pytest.mark.parametrize("size", [4, 300])
def test_any_nonzero_byte_is_true(size):
    def uses(x, mask, flag):
        made = np.abs(x).astype(np.uint8).view(bool)
        counts = mask.sum(), (~mask).sum(), (mask & made).sum(), mask.argmax(), mask.cumsum()[-1]
        return *counts, int(mask[1]), x[mask].sum(), (mask == made).all(), flag + 1

    x = np.resize([0.0, 2, 255, 128], size)
    mask = x.astype(np.uint8).view(bool)
    args = x, mask, mask[2, ...].copy()
    assert compiled(uses)(*args) == uses(*args)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@np.errstate(invalid="ignore")
def test_floats_out_of_range_are_cast_as_numpy_casts_them(dtype):
    def casts(x):
        return [x.astype(kind) for kind in "bBhHiIqQ"]

    x = np.array([-3, -200, 300, 7e4, 3e9, -1e10, 1e19, -1e19, 1e20, np.inf, np.nan] * 8, dtype)
    # Strided, since for uint32 NumPy's own vector and scalar loops disagree.
    np.testing.assert_equal(compiled(casts)(x), casts(x.repeat(2)[::2]))


def test_a_large_result_is_an_ordinary_array():
    result = compiled(lambda x: x * 2)(np.ones(100_000))
    result.flags.writeable = False
    result.flags.writeable = True
    result.resize(300_000, refcheck=False)
    assert result.base is None and result.sum() == 200_000


def test_an_array_of_unknown_size_reshaped_to_a_scalar():
    static = dy2st.to_static(lambda count: np.full(count, 2.5).reshape(()), backend="native")
    assert static(1) == 2.5
