"""Python's ints give Python's values wherever the result fits in 64 bits."""

import operator
import random
import warnings

import numpy as np
import pytest

import dy2st

pytestmark = pytest.mark.parametrize("backend", ["numpy", "native"])
EDGES = [0, 1, -1, 3, 2**53 + 1, -(2**53) - 1, 2**61 - 1, 2**63 - 1, -(2**63)]


def numbers(count):
    generator = random.Random(0)
    sizes = [generator.getrandbits(generator.choice([8, 40, 55, 63])) for _ in range(count)]
    return [*EDGES, *(size * generator.choice([1, -1]) for size in sizes)]


def residues(a, b, m):
    product = a * b
    return (
        (product % m, (a * b + a) % m, (b - a * a * b) % m, -(a * b) % m, a**5 % m, (a << 70) % m),
        ((a * 31 + b * 17 + 5) % 1_000_000_007, (a * b + 1) % 2**31, (a * 5 + 1) % 2**63),
        ((a * b) & 0xFFFFFFFF, 0xFF & (a ^ (a << 13)), ~(a * b) & (m % 2**62)),
    )


def test_a_residue_of_what_passes_64_bits(backend):
    static, values = dy2st.to_static(residues, backend=backend), numbers(300)
    for a, b, m in zip(values, values[::-1], filter(None, values[5:] + values)):
        assert static(a, b, m) == residues(a, b, m)
    with warnings.catch_warnings(action="error"):
        assert static(2**62, 3**39, 7) == residues(2**62, 3**39, 7)
    with pytest.raises(ZeroDivisionError):
        static(2**62, 2**62, 0)


def test_a_negative_mask_keeps_the_high_bits(backend):
    static = dy2st.to_static(lambda a, mask: a * a & mask, backend=backend)
    assert [static(2**40 + 1, 2**50 - 1), static(7, -2)] == [2**41 + 1, 48]
    with pytest.raises(OverflowError):
        static(2**40, -2)


def test_division_rounds_once(backend):
    static, values = dy2st.to_static(lambda a, b: a / b, backend=backend), numbers(60)
    pairs = [(a, b) for a in values for b in values if b]
    assert [static(*pair).hex() for pair in pairs] == [operator.truediv(*p).hex() for p in pairs]
    with pytest.raises(ZeroDivisionError):
        static(2**60, 0)


def test_a_modular_power_runs_no_python(backend):
    static, values = (
        dy2st.to_static(lambda a, b, m: pow(a, b, m), backend=backend),
        numbers(200)[:8] + numbers(200)[9:],
    )
    for call in zip(values, values[::-1], values[3:] + values):
        try:
            want = pow(*call)
        except ValueError as error:
            with pytest.raises(ValueError, match=str(error)[-10:]):
                static(*call)
        else:
            assert static(*call) == want
    assert "callback" not in static.explain(2, 3, 5)


def test_a_generator_of_random_numbers_survives_a_file(backend, tmp_path):
    def draws(state, out):
        for k in range(len(out)):
            state = (state * 6364136223846793005 + 1442695040888963407) % (2**61 - 1)
            out[k] = state / (2**61 - 1)
        return state

    want, got = np.zeros(9), np.zeros(9)
    dy2st.save(dy2st.to_static(draws), tmp_path / "draws.dy2st", 1, got)
    assert dy2st.load(tmp_path / "draws.dy2st", backend=backend)(5, got) == draws(5, want)
    assert got.tolist() == want.tolist()


@pytest.mark.parametrize(
    "function", [lambda a: a * a * a * a > 2**63 - 1, lambda a: a**3 // 10**10 < 10**9]
)
def test_no_comparison_is_decided_by_an_overflow_that_goes_unchecked(function, backend):
    static = dy2st.to_static(function, backend=backend)
    assert static(5) == function(5)
    with pytest.raises(OverflowError):
        static(2**40)
