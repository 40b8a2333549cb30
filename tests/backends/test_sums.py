"""Native sums and products have NumPy's bits."""

import numpy as np
import pytest

import dy2st

RANDOM = np.random.default_rng(0)


def noise(shape, dtype):
    parts = RANDOM.normal(size=(2, *shape)) ** 3
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def assert_same_bits(static, *args):
    with np.errstate():
        np.setbufsize(2**21)  # before 2.3, NumPy cuts a sum where its buffer ends
        wanted = static.__wrapped__(*args)
    for got, want in zip(static(*args), wanted, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("dtype", "fdFD")
def test_sums_of_any_length(dtype):
    def sums(x, y):
        return x.sum(), x.sum(axis=1), (x - y).sum()

    specs = [dy2st.InputSpec(["m", "n"], dtype), dy2st.InputSpec(["n"], dtype)]
    static = dy2st.to_static(sums, backend="native", input_spec=specs)
    lengths = [*range(20), 63, 65, 128, 129, 255, 257, 1008, 1009, 2019, 70_001]
    for shape in [*((3, n) for n in lengths), (0, 5), (300_001, 3), (1201, 997), (2, 400_003)]:
        assert_same_bits(static, noise(shape, dtype), noise(shape[1:], dtype))


@pytest.mark.parametrize(
    ("shape", "dtype"), [((2, 3, 5), "D"), ((5, 9, 3), "f"), ((3, 7, 200), "d")]
)
def test_sums_over_each_set_of_axes(shape, dtype):
    def sums(x):
        return [(x - x[0, 0]).sum(axis) for axis in (None, 0, 1, 2, (1, 2), (0, 2))]

    assert_same_bits(dy2st.to_static(sums, backend="native"), noise(shape, dtype))


def test_the_contiguous_axis_may_be_the_first():
    def sums(x, y):
        return (2 * x).sum(), x.sum(axis=0), x.sum(axis=1), y.T.sum(axis=0)

    x = noise((300, 4, 20), "f")
    assert_same_bits(dy2st.to_static(sums, backend="native"), np.asfortranarray(x), x)


def test_the_moments_of_a_constant_series():
    static = dy2st.to_static(lambda x: (x.mean(), x.std()), backend="native")
    assert_same_bits(static, np.full(91, 141.6))


def test_a_product_is_taken_in_order():
    static = dy2st.to_static(lambda x: (x.prod(), x.prod(axis=0)), backend="native")
    with np.errstate(all="ignore"):
        assert_same_bits(static, np.tile([3.0, 1 / 3], (300_000, 1)))
