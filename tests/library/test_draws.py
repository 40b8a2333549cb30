"""Draws follow plain Python's stream, and leave each generator as plain Python does."""

import copy
import random
import sys
import threading

import numpy as np
import pytest
from numpy.random import RandomState, default_rng

import dy2st
from dy2st.testing.observing import differences, state_of
from tests.library.numpy.programs import define

X = np.array([0.5, 1.5, 2.5])
BACKENDS = ["numpy", "native"]

# `a` is 0.4, `b` is 2.5, and `n` is 7.
BOTH = """
    random() random(3) standard_normal() standard_normal((2,n)) standard_exponential(2)
    normal(a,b) normal(X,b,(2,3)) uniform(a,b,3) uniform(-X,X) exponential(b) rayleigh(X)
    gamma(a,b,3) gamma(b) standard_gamma(1.0) standard_gamma(0.0) chisquare(b) standard_t(b,2)
    beta(a,a) beta(a,X) pareto(b) weibull(X) laplace(a,b) gumbel(a,b,2) logistic(X) poisson(b)
    poisson(40*X) triangular(0,a,b) permutation(n) permutation(X) choice(n) choice(X,(2,2))
    choice(3,p=X/X.sum()) choice(X,n,p=X/X.sum())
"""
GENERATOR = """
    integers(n) integers(-n,n,5) integers(2**63) integers(n,endpoint=True,dtype=np.int32,size=3)
    integers([1,2],2**40) integers(n,dtype=int) random(3,np.float32) standard_normal(dtype="f")
    standard_cauchy() power(b) vonmises(a,b) f(a,b) wald(a,b) noncentral_chisquare(b,a)
    noncentral_f(b,b,a) geometric(a,2) zipf(b) logseries(a) binomial(n,a) binomial([n,900],a)
    negative_binomial(b,a) hypergeometric(n,20,n) permutation(np.outer(X,X+1),1)
"""
LEGACY = "rand() rand(2,n) randn() randn(3) randint(n) randint(-n,2**40,3) randint([1,2],n)"
PYTHON = """
    random() uniform(a,b) uniform(0,X[1]) gauss() gauss(a,b) gauss(sigma=b) randint(0,n) choice(X)
    randint(0,2**63-1) randrange(n) randrange(3,90,n) getrandbits(n) getrandbits(50) choice("abc")
    triangular(a,b) randint(-2**63,2**63-1) randrange(2**63)
    sample(range(9),3) sample(range(999),n) choices([a,b],[1,3],k=2) choices(X,k=n)
"""
ROUNDED = "lognormal(a,b) lognormal(X)"
PYTHON_ROUNDED = """
    expovariate(b) normalvariate(a,b) lognormvariate(a,b) gammavariate(a,b) betavariate(a,b)
    paretovariate(b) weibullvariate(a,b) vonmisesvariate(a,b)
"""
BY_NUMPY = """
    dirichlet(X,n) multivariate_normal(X,np.eye(3)) multinomial(n,X/X.sum()) geometric(a)
    choice(X,2,replace=False,p=X/X.sum()) binomial(n,a) standard_cauchy(2) random(())
"""


def drawing(calls):
    listed = ", ".join(f"rng.{call}" for call in calls.split())
    return define(f"def row(rng, a, b, n):\n    return [{listed}]", X=X)


def python_calls_during(function, *args):
    events = []
    sys.setprofile(lambda frame, event, _: events.append(event))
    try:
        function(*args)
    finally:
        sys.setprofile(None)
    return events.count("call")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("make", "calls"),
    [(default_rng, BOTH + GENERATOR), (RandomState, BOTH + LEGACY), (random.Random, PYTHON)],
    ids=["Generator", "RandomState", "Random"],
)
def test_draws_have_the_bits_of_plain_python(make, calls, backend):
    plain, ours = make(1), make(1)
    static = dy2st.to_static(function := drawing(calls), backend=backend)
    for _ in range(60):  # past the rare branches of the rejection methods, and a new twist
        want, got = function(plain, 0.4, 2.5, 7), static(ours, 0.4, 2.5, 7)
        for call, wanted, found in zip(calls.split(), want, got, strict=True):
            assert type(found) is type(wanted), call
            np.testing.assert_array_equal(found, wanted, call, strict=True)
    np.testing.assert_equal(state_of(ours), state_of(plain))
    assert "callback" not in static.explain(ours, 0.4, 2.5, 7)


class Halved(random.Random):
    def random(self):
        return super().random() / 2


@pytest.mark.parametrize(
    ("rng", "calls"),
    [
        (default_rng(1), ROUNDED + BY_NUMPY + 'integers(0,9,n,"i1") standard_gamma(b,2,"f")'),
        (RandomState(1), ROUNDED + BY_NUMPY),
        (random.Random(1), PYTHON_ROUNDED),
        (Halved(1), "random() uniform(a,b) gauss() randrange(n)"),
    ],
    ids=["Generator", "RandomState", "Random", "subclass"],
)
def test_the_other_draws_are_those_of_plain_python(rng, calls, dy2st_check):
    dy2st_check(drawing(calls), rng, 0.4, 2.5, 7)


CHECKED = """
    normal(0,v) uniform(0,v) exponential(v) gamma(v) beta(v,1) poisson(v) geometric(v) zipf(v)
    logseries(v) binomial(3,v) negative_binomial(2,v) triangular(0,v,1) choice(2,p=[v,0.5])
    standard_t([1,v])
"""


@pytest.mark.parametrize("make", [default_rng, RandomState])
def test_numpy_judges_the_parameters(make):
    attempts = "".join(
        f"\n    try: rng.{call}; said += [0]\n    except ValueError: said += [1]"
        "\n    except OverflowError: said += [2]"
        for call in CHECKED.split()
    )
    function = define(f"def row(rng, v):\n    said = []{attempts}\n    return said")
    static, plain, ours = dy2st.to_static(function, backend="numpy"), make(1), make(1)
    for v in (0.5, 1.0, 2.0, 0.0, -0.0, -1.0, np.nan, -np.inf):
        assert static(ours, v) == function(plain, v), v
        np.testing.assert_equal(state_of(ours), state_of(plain))


def shuffles(x, n, rng):
    np.random.seed(n)
    random.seed(n)
    np.random.shuffle(x)
    rng.shuffle(table := np.outer(x, x), axis=1)
    random.shuffle(order := [x[0], x[1], x[2]])
    rng.shuffle(names := ["a", "b", "c"])
    random.shuffle(x)
    rng.standard_normal(out=(noise := np.zeros(n)))
    return table, order, names, noise, random.gauss(0, 1), default_rng(n).random(n)


def test_shuffles_and_generators_made_inside(dy2st_check):
    dy2st_check(shuffles, X, 3, default_rng(0))


def draws_then_fails(generators, n):
    first, second, third = generators
    for _ in range(n):
        total = first.random() + second.standard_normal() + third.gauss(0, 1)
    return first.normal(0, -abs(total))


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_exception_leaves_the_generators_as_plain_python_does(backend):
    ours = copy.deepcopy(plain := (default_rng(0), RandomState(0), random.Random(0)))
    static = dy2st.to_static(draws_then_fails, backend=backend)
    for function, generators in ((draws_then_fails, plain), (static, ours)):
        with pytest.raises(ValueError, match="scale < 0"):
            function(generators, 5)
    assert not list(differences(plain, ours, "the generators"))


def interleaved(rng, n):
    return rng.gauss(0, 1), dy2st.host_call(rng.gauss, 0, 1, returns=float), rng.gauss(0, 1)


def test_plain_python_in_between_continues_the_stream(dy2st_check):
    dy2st_check(interleaved, random.Random(0), 3)


def fractions(first, second, n):
    found = np.zeros((2, n))
    for k in range(n):
        found[0, k], found[1, k] = first.random(), second.random()
    return found


@pytest.mark.parametrize("make", [default_rng, random.Random])
def test_threads_share_two_generators_and_get_each_number_once(make):
    static, count, found = dy2st.to_static(fractions, backend="native"), 50_000, []
    static(make(0), make(1), 9)
    assert python_calls_during(static, make(0), make(1), count) < 10
    pair = make(0), make(1)
    threads = [
        threading.Thread(target=lambda order=order: found.append(static(*pair[::order], count)))
        for order in (1, -1)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    want = fractions(make(0), make(1), 2 * count)
    np.testing.assert_array_equal(np.sort(found, None), np.sort(want, None))


def spread_out(p):
    rng, old, pythons = default_rng(0), RandomState(0), random.Random(0)
    arrays = rng.normal(p, p[1], (2, 2)), old.lognormal(p[0], p), rng.uniform(-p, p[1])
    others = rng.gamma(2.0, p), old.laplace(*p), rng.multivariate_normal(p, np.eye(2))
    numbers = pythons.gauss(*p), pythons.expovariate(p[1]), old.exponential(p[0])
    return sum(np.sum(np.sin(it)) for it in (*arrays, *others, *numbers))


def test_gradients_pass_through_location_and_scale(dy2st_check):
    dy2st_check(spread_out, np.array([0.3, 0.8]), grad=0)


def test_the_shape_of_a_distribution_has_no_gradient():
    with pytest.raises(dy2st.ConversionError, match="`standard_gamma` has no gradient"):
        dy2st.grad(lambda shape: default_rng(0).gamma(shape, 2.0))(1.5)
