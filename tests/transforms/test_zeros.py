"""A derivative that is surely zero by mistake warns once, and any other zero is quiet."""

import warnings

import pytest

from dy2st import custom_root, grad, hessian, jacobian, jvp, stop_gradient, to_static, vjp
from tests.autodiff.helpers import vec


def bisection(target):
    low, high = 0.0, 4.0
    while high - low > 1e-9:
        middle = (low + high) / 2
        low, high = (middle, high) if middle**2 < target else (low, middle)
    return low


class Layer:
    def __init__(self):
        self.weights, self.gain = vec(1, 2), 3.0


LAYER = Layer()
SLOPE = grad(bisection)
MISTAKES = {
    "bisection": (lambda: SLOPE(2.0), "`bisection` by `target` .* dy2st.custom_root"),
    "inside": (to_static(lambda: grad(bisection)(2.0) + 1), "by `target` .* dy2st.custom_root"),
    "tangent": (lambda: jvp(bisection, (2.0,), (1.0,)), "by `target` .* dy2st.custom_root"),
    "index": (to_static(lambda: jacobian(lambda at: vec(1, 2, 3)[int(at) :])(1.0)), "by `at`"),
    "arrays": (
        to_static(lambda: grad(lambda given: LAYER.weights.sum())([LAYER.weights])),
        "by `given` .* never read",
    ),
    "model": (to_static(lambda: grad(lambda model: LAYER.gain**2)(LAYER)), "by `model` .* never"),
}
QUIET = {
    "unused": lambda: grad(lambda x, y: 2 * x, 1)(1.0, 2.0),
    "untaken": lambda: grad(lambda x, y: x if x > 0 else y, 1)(1.0, 2.0),
    "switched off": lambda: grad(lambda x, on: x.sum() if on else 1.0)(vec(1), False),
    "stopped": lambda: grad(lambda x: bisection(stop_gradient(x)))(2.0),
    "shape": lambda: grad(lambda x: 1.0 * len(x))(vec(1, 2)),
    "second order": lambda: hessian(lambda x: x if x > 0 else -2 * x)(1.0),
    "a primal among others": lambda: vjp(lambda x, edge: x * (x > edge), 1.0, 0.5),
    "root": lambda: grad(custom_root(bisection, residual=lambda x, a: x * x - a))(2.0),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_warns_once(name):
    run, text = MISTAKES[name]
    with pytest.warns(RuntimeWarning, match=text) as caught:
        run(), run()
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("name", QUIET)
def test_another_zero_is_quiet(name):
    with warnings.catch_warnings(record=True, action="default") as caught:
        QUIET[name]()
    assert not caught
