"""The native elementary functions, against mpmath.

To print the worst errors of a longer run: python -m tests.backends.test_elementary SAMPLES
"""

import runpy
import sys
from functools import cache
from pathlib import Path

import mpmath
import numpy as np
import pytest

import dy2st
from dy2st.backends.native.toolchain import compiler

UNARY = "exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan".split()
UNARY += "sinh cosh tanh arcsinh arccosh arctanh".split()
UFUNCS = tuple(getattr(np, name) for name in [*UNARY, "arctan2", "hypot", "power"])
ORACLES = {"exp2": lambda x: 2**x, "log2": lambda x: mpmath.log(x, 2)}


def in_vectors_and_alone(x, y):
    vectors = [ufunc(*(x, y)[: ufunc.nin]) for ufunc in UFUNCS]
    alone = np.empty((len(UFUNCS), len(x)), x.dtype)
    for i in range(len(x)):
        alone[:, i] = [ufunc(*(x[i], y[i])[: ufunc.nin]) for ufunc in UFUNCS]
    return np.stack(vectors), alone


@cache
def compiled(dtype):
    spec = dy2st.InputSpec(["n"], dtype)
    return dy2st.to_static(in_vectors_and_alone, backend="native", input_spec=[spec, spec])


@np.errstate(all="ignore")
def samples(dtype, count):
    """Batches of arguments. Each has a call of its own, since hard ones make a loop scalar."""
    random, limits = np.random.default_rng(0), np.finfo(dtype)

    def uniform():
        return random.uniform(-1, 1, count)

    def spread(low, high):
        return np.ldexp(uniform(), random.integers(low, high, count))

    halves, lowest = random.integers(-15, 16, count) / 2, limits.minexp - limits.nmant
    bases = np.abs(spread(-3, 4)) + 0.01
    batches = [
        (bases, 1.05 * np.log(limits.max) * uniform() / np.log(bases)),  # powers of every size
        (-bases, np.rint(40 * uniform())),
        (spread(lowest, limits.maxexp), uniform()),
        (uniform(), halves),
        (4 * uniform(), 4 * uniform()),
        (1.05 * np.log(limits.max) * uniform(), halves),
        (spread(-60, 17), spread(-60, 17)),
        (1 + spread(-limits.nmant, 0), uniform()),
        (np.pi / 2 * np.rint(spread(0, 16)), halves),
        (spread(lowest, limits.maxexp), spread(lowest, limits.maxexp)),
    ]
    return [(x.astype(dtype), y.astype(dtype)) for x, y in batches]


def ulps(ufunc, got, *arguments):
    """None at a zero, whose sign mpmath lacks, and where the result is no finite number."""
    if 0 in arguments or not 0 < abs(ufunc(*map(np.longdouble, arguments))) < np.finfo(got).max:
        return None
    name = ufunc.__name__.replace("arc", "a")
    true = (ORACLES.get(name) or getattr(mpmath, name))(*(mpmath.mpf(float(x)) for x in arguments))
    exponent = max(mpmath.frexp(true)[1] - 1, np.finfo(got).minexp) - np.finfo(got).nmant
    return float(mpmath.ldexp(abs(float(got) - true), -exponent)) if got == got else np.inf


@np.errstate(all="ignore")
@mpmath.workprec(90)
def worst_errors(dtype, count):
    worst = dict.fromkeys(UFUNCS, 0.0)
    for x, y in samples(dtype, count):
        for ufunc, results in zip(UFUNCS, compiled(dtype)(x, y)[0]):
            errors = (ulps(ufunc, *row) for row in zip(results, *(x, y)[: ufunc.nin]))
            worst[ufunc] = max([worst[ufunc], *filter(None, errors)])
    return worst


@pytest.mark.parametrize("dtype", "fd")
class TestEachWidth:
    def test_within_one_ulp(self, dtype):
        assert not {ufunc: error for ufunc, error in worst_errors(dtype, 40).items() if error >= 1}

    def test_the_same_bits_alone_in_a_vector_and_in_a_tail(self, dtype):
        for x, y in samples(dtype, 1003):
            np.testing.assert_array_equal(*compiled(dtype)(x, y))

    @np.errstate(all="ignore")
    def test_special_values(self, dtype):
        limits = np.finfo(dtype)
        sizes = np.array(
            [0, limits.smallest_subnormal, 0.3, 0.5, 1, 3, 9, 10, limits.max, np.inf, np.nan], dtype
        )
        for x in np.append(sizes, -sizes):
            for y in np.append(sizes, -sizes):
                pair = np.full((2, 16), [[x], [y]], dtype)
                want, got = in_vectors_and_alone(*pair[:, :2])[0][:, :1], compiled(dtype)(*pair)[0]
                want = np.broadcast_to(want, got.shape)
                np.testing.assert_allclose(got, want, 4 * limits.eps, limits.smallest_subnormal)
                assert np.all((np.signbit(got) == np.signbit(want)) | np.isnan(want)), (x, y)

    @np.errstate(all="ignore")
    def test_exact_where_the_result_is_a_float(self, dtype):
        def result(ufunc, x, y=0):
            arguments = np.array(np.broadcast_arrays(x, y), dtype)
            return compiled(dtype)(*arguments)[0][UFUNCS.index(ufunc)].tolist()

        limits, whole = np.finfo(dtype), np.arange(1, 11)
        powers = np.arange(limits.minexp - limits.nmant, limits.maxexp)
        assert result(np.exp2, powers) == np.ldexp(1.0, powers).tolist()
        assert result(np.log2, np.ldexp(1.0, powers)) == powers.tolist()
        assert result(np.log10, 10**whole) == whole.tolist()
        assert result(np.power, whole**2, 3.5) == (whole**7).tolist()
        assert result(np.power, 10, whole) == (10**whole).tolist()
        assert result(np.power, 2, powers) == np.ldexp(1.0, powers).tolist()
        assert result(np.power, whole[:7] ** 8, 0.375) == (whole[:7] ** 3).tolist()
        assert result(np.power, -3, whole + 5) == ((-3) ** (whole + 5)).tolist()
        assert result(np.hypot, 3 * whole, 4 * whole) == (5 * whole).tolist()
        assert set(result(np.sin, np.pi * (0.5 + np.arange(99)))) == {-1, 1}


@pytest.mark.parametrize("dtype", "fd")
def test_cube_roots_are_numpys(dtype):
    cubes = np.arange(200, dtype=dtype) ** 3
    roots, last = dy2st.to_static(lambda x: (np.cbrt(x), np.cbrt(x[-1])), backend="native")(cubes)
    assert roots.tolist() == np.cbrt(cubes).tolist() and last == roots[-1]


@np.errstate(all="ignore")
def test_the_powers_that_numpy_takes_for_a_root_and_a_quotient():
    def powers(x):
        return np.stack([x**0.5, x**-1.0])

    x = np.array([-0.0, -np.inf, 1 - 2.0**-53, 2 - 2.0**-52, 3, 1e-300] * 3)
    assert repr(dy2st.to_static(powers, backend="native")(x).tolist()) == repr(powers(x).tolist())


def test_the_coefficients_are_those_that_the_script_derives():
    with mpmath.workprec(53):  # which the script raises
        script = runpy.run_path(Path(__file__).parents[2] / "tools" / "derive_coefficients.py")
        assert script["header"]() + "\n" == (compiler.RUNTIME / "coefficients.h").read_text()


if __name__ == "__main__":
    single, double = (worst_errors(dtype, int(sys.argv[1])) for dtype in "fd")
    for ufunc in UFUNCS:
        print(f"{ufunc.__name__:8} {single[ufunc]:.2f} {double[ufunc]:.2f}")
