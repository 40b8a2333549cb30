"""A large helper with many callers becomes one graph function, and nothing else changes."""

import numpy as np
import pytest

import dy2st
from dy2st.graph.ops.functions import function_of
from dy2st.testing.observing import disagreements, observe
from dy2st.trace.control import helpers

X = np.array([0.3, -0.2, 0.9])
GAIN = np.array([1.0, 0.5, 2.0])


@pytest.fixture(autouse=True)
def every_second_call_is_shared(monkeypatch):
    for name in ("MIN_TOTAL_NODES", "MIN_TOTAL_NODES_IN_A_LOOP"):
        monkeypatch.setattr(helpers, name, 1)


def twist(v, rate=0.5, k=0):
    angle = np.sqrt(v @ v + 1.0) * rate
    turned = np.array([v[1] * np.cos(angle), v[2] * np.sin(angle), v[k] - angle])
    return turned * GAIN if angle > 0.7 else np.tanh(turned)


def chain(x, k):
    for letter in "abcd":
        x = twist(x, ord(letter) / 200, k)
    return np.sin(x).sum()


def nested(x, k):
    def twice(v):
        first, second = twist(v, k=k), twist(v[::-1], k=k)
        return {"sum": np.exp(first) + np.cos(second) * first[0], "top": max(first[1], second[2])}

    for _ in range(k + 1):
        x = twice(twice(twice(x)["sum"])["sum"])["sum"] + twice(x)["top"]
    return x.sum()


def writes_between_calls(x, k):
    for position in (0, 1, 2, 0):
        x[position] = twist(x, k=k + position)[position]
    return x.sum()


def reads_what_changes(x, k):
    scale = x * 2

    def scaled(v):
        return twist(v, k=k) * scale

    y = scaled(scaled(scaled(x)))
    scale[0] = y[1]
    y = scaled(y)
    scale = y + 1
    return scaled(y).sum()


def catches(x, k):
    total = 0.0
    for shift in (0, 1, 2, 3):
        try:
            total += twist(x + shift, k=k + shift).sum()
        except IndexError:
            total *= 2
    return total


def scribble(v):
    v[0] = twist(v).sum()
    return v[1]


def same_or_twisted(v):
    return v if v[0] > 0 else twist(v)


def is_gain(v):
    return twist(v) * (v is GAIN)


def not_pure(x, k):
    y = x * 2
    for _ in "abc":
        scribble(y)
        same_or_twisted(y)[1] += 1
        y += is_gain(y) + is_gain(GAIN)
    return y.sum()


def shared_calls(static):
    (entry,) = static._graphs.entries
    return [f for node in entry.program.graph.walk() if (f := function_of(node))]


PROGRAMS = [chain, nested, writes_between_calls, reads_what_changes, catches, not_pure]


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_results_writes_and_errors_are_pythons(program, backend):
    static = dy2st.to_static(program, backend=backend)
    for k in (0, 1, 3):
        assert not [*disagreements(observe(program, (X, k)), observe(static, (X, k)), True)]
    assert shared_calls(static)


@pytest.mark.parametrize("program", [chain, nested, reads_what_changes])
def test_slopes(program, dy2st_check):
    dy2st_check(program, X, 1, grad=(0,), order=2 if program is chain else 1)


def test_tangents():
    _, tangent = dy2st.jvp(lambda x: chain(x, 1), (X,), (GAIN,))
    assert tangent == pytest.approx(dy2st.grad(chain)(X, 1) @ GAIN)


def test_all_the_calls_share_a_few_functions_and_their_gradients():
    def program(x):
        for kind in (None, int) * 32:  # unlike items, so that the loop is unrolled
            x = twist(x, 0.4 if kind else 0.5)
        return x.sum()

    slope = dy2st.grad(dy2st.to_static(program, backend="numpy"))
    slope(X)
    assert len(shared_calls(slope)) > 120
    assert len(set(shared_calls(slope))) <= 6


def test_a_root_that_the_caller_squares_has_no_wrong_slope():
    def root(v):
        return np.sqrt(v + 0 * twist(v))

    def program(x):
        return (root(x + 2) + root(x + 1) + root(x) ** 2).sum()

    first, *others = dy2st.grad(dy2st.to_static(program, backend="numpy"))(np.array([0.0, 1, 2]))
    assert np.isnan(first)


def test_a_saved_file_has_the_calls_in_line(tmp_path):
    static = dy2st.to_static(chain, backend="numpy")
    static(X, 1)
    dy2st.save(static, tmp_path / "chain.dy2st", X, 1)
    assert dy2st.load(tmp_path / "chain.dy2st")(X, 1) == pytest.approx(chain(X, 1))
