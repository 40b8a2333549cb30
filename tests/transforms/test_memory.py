"""What each transform keeps in memory, and that keeping less changes no derivative."""

import tracemalloc

import numpy as np
import pytest

import dy2st
from dy2st import checkpoint, grad, jacobian, jvp, to_static, value_and_grad, vjp
from dy2st.autodiff import segments
from tests.autodiff.helpers import POINTS, close, op_names, same, vec, winding_loss

STATE = np.linspace(0.1, 1, 2000)


def simulate(x, end):
    time = 0.0
    while time < end:
        x, time = np.sin(x) * 1.01, time + 1
    return x.sum()


def peak(function):
    """In states, of a warm call."""
    function()
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / STATE.nbytes
    finally:
        tracemalloc.stop()


def test_forward_mode_saves_nothing():
    assert peak(lambda: jvp(simulate, (STATE, 400.0), (STATE, 0.0))) < 12
    assert "push" not in op_names(jacobian(lambda p: STATE * simulate(p, 9.0)), vec(1, 2, 3))


def test_a_limit_bounds_what_is_saved():
    free, bounded = grad(simulate), grad(simulate, memory_limit=60 * STATE.nbytes)
    assert peak(lambda: free(STATE, 400.0)) > 400 > 66 > peak(lambda: bounded(STATE, 400.0))
    assert np.array_equal(free(STATE, 400.0), bounded(STATE, 400.0))


def test_past_any_limit_memory_grows_with_the_root_of_the_trips():
    slope = grad(simulate, memory_limit=1)
    assert peak(lambda: slope(STATE, 900.0)) < 3 * 900**0.5 + 10


def test_a_long_loop_has_a_limit_by_default(monkeypatch):
    monkeypatch.setattr(segments, "DEFAULT_BYTES", 60 * STATE.nbytes)
    slope = grad(lambda x, end: simulate(x, end))  # or it would inherit another test's graph
    assert peak(lambda: slope(STATE, 400.0)) < 66


def test_an_inner_loop_is_bounded_too():
    def seasons(x, end):
        for _ in range(int(end) // 200):
            x = x * simulate(x, end) / 400
        return x.sum()

    slope = grad(seasons, memory_limit=90 * STATE.nbytes)
    assert peak(lambda: slope(STATE, 400.0)) < 130
    close(slope(STATE, 400.0), grad(seasons)(STATE, 400.0))


def test_a_pullback_keeps_within_a_limit():
    def both_passes():
        return vjp(simulate, STATE, 400.0, memory_limit=100 * STATE.nbytes)[1](1.0)[0]

    assert peak(both_passes) < 130
    close(both_passes(), grad(simulate)(STATE, 400.0))


def eventful(x, rng):
    """Draws, prints, nested loops, branches, writes, and a state that changes its shape."""
    found, y = [], x * 1.0
    while len(found) < 7:
        print("trip")
        for i in range(len(found) % 3 + 1):
            y[i] = np.sin(y[i] * y[i - 1] + rng.normal())
        if y[0] > 0:
            y = np.append(y, np.exp(y[1]) * dy2st.host_call(len, found, returns=int))
        found.append(y @ np.cos(y))
    return np.sum(np.sin(np.stack(found)))


@pytest.mark.parametrize(("limit", "engine"), [(1, "numpy"), (400, "native")])
def test_a_limit_changes_no_gradient_and_repeats_no_effect(limit, engine, capsys):
    bounded = value_and_grad(to_static(eventful, backend=engine), memory_limit=limit)
    found = bounded(POINTS[0], np.random.default_rng(0))
    assert capsys.readouterr().out == "trip\n" * 7
    free = to_static(value_and_grad(eventful), backend="numpy")
    same(found, free(POINTS[0], np.random.default_rng(0)))


def test_a_bounded_loop_may_take_gradients_itself():
    def descent(x):
        for _ in range(int(5 + x[0])):
            x = x - 0.01 * grad(winding_loss)(x)
        return x @ x

    close(grad(descent, memory_limit=1)(POINTS[0]), grad(descent)(POINTS[0]))


def test_a_bounded_gradient_composes(tmp_path):
    x, slope = POINTS[1], grad(winding_loss, memory_limit=64)
    curvature = dy2st.hessian(winding_loss)(x)
    close(jacobian(slope)(x), curvature)
    close(grad(lambda z: slope(z) @ x, memory_limit=64)(x), curvature @ x)
    close(to_static(lambda z: vjp(winding_loss, z, memory_limit=64)[1](1.0)[0])(x), slope(x))
    dy2st.save(slope, path := tmp_path / "slope.dy2st", x)
    close(dy2st.load(path)(x), slope(x))


@pytest.mark.parametrize(
    ("limit", "error"), [(0, ValueError), (np.nan, ValueError), ("1G", TypeError)]
)
def test_a_bad_limit(limit, error):
    with pytest.raises(error, match="memory_limit must be"):
        grad(simulate, memory_limit=limit)


def test_a_checkpoint_saves_memory_at_the_second_order():
    @checkpoint
    def block(x):
        for _ in range(20):
            x = np.sin(x)
        return x

    def blocks(x):
        for _ in range(20):
            x = block(x)
        return x.sum()

    backwards = grad(lambda x: grad(blocks)(x) @ STATE)
    assert peak(lambda: backwards(STATE)) < 200
    assert peak(lambda: jvp(grad(blocks), (STATE,), (STATE,))) < 120
    close(backwards(STATE), jvp(grad(blocks), (STATE,), (STATE,))[1])


def test_a_pullback_does_not_run_the_function_again(backend):
    def growing(x):
        while len(x) < x[0]:
            x = np.append(x, np.exp(-x[1:].sum()))
        return x[::-1] * x

    for x in (vec(5, 0.1), vec(3, 0.2), vec(7, 0.3), vec(1, 1)):
        value, pullback = vjp(growing, x)
        want = to_static(grad(lambda z: np.sum(growing(z) ** 2) / 2), backend="numpy")(x)
        close(pullback(value)[0], want)
        close(pullback(value)[0], want)
    assert "exp" not in op_names(pullback.func, *pullback.args, value)
