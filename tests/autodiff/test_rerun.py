"""A forward pass that runs twice sees the same random draws and host results, which happen once."""

import numpy as np
import pytest

from dy2st import (
    ConversionError,
    InputSpec,
    checkpoint,
    custom_vjp,
    grad,
    hessian,
    host_call,
    jacobian,
    jvp,
    to_static,
    vjp,
)
from tests.autodiff.helpers import close, numeric_jacobian, same, vec


def kicked(x, rng):
    for count in range(1, 5):
        if rng.random() < 0.7:
            x = np.sin(x) * rng.normal(size=count).sum() + x * rng.normal(size=2)
    return x


def walk(x, rng, wrap=lambda f: f):
    x = wrap(kicked)(x, rng)
    for _ in range(4):
        x = wrap(lambda y: np.tanh(wrap(kicked)(y, rng)))(x)
    return x


def test_random_draws(backend):
    x, v, reference = vec(0.3, -0.8), vec(1, 2), np.random.default_rng(1)
    want = numeric_jacobian(lambda z: walk(z, np.random.default_rng(1)), x)
    walk(x, reference)
    for derivative, expected in [
        (lambda rng: jacobian(walk)(x, rng), want),
        (lambda rng: vjp(lambda z: walk(z, rng), x)[1](v)[0], v @ want),
        (lambda rng: jvp(lambda z: walk(z, rng), [x], [v])[1], want @ v),
        (lambda rng: grad(lambda z: walk(z, rng, checkpoint) @ v)(x), v @ want),
    ]:
        close(derivative(rng := np.random.default_rng(1)), expected)
        assert rng.bit_generator.state == reference.bit_generator.state


def test_random_draws_at_second_order():
    def loss(x, rng, wrap):
        return wrap(kicked)(x, rng).prod()

    x, slope = vec(0.3, -0.8), grad(loss)
    want = numeric_jacobian(lambda z: slope(z, np.random.default_rng(1), checkpoint), x)
    close(hessian(loss)(x, np.random.default_rng(1), checkpoint), want)


def test_a_host_function_with_a_host_rule(backend):
    calls = []

    def forward(x):
        calls.append("forward")
        return np.sinh(x)

    def backward(cotangent, x):
        calls.append("backward")
        return cotangent * np.cosh(x)

    sinh = custom_vjp(
        lambda x: host_call(forward, x, returns=InputSpec([2])),
        backward=lambda g, y, x: host_call(backward, g, x, returns=InputSpec([2])),
    )
    x = vec(0.3, -0.8)
    want = 2 * np.sinh(x) * np.cosh(x)
    same(grad(checkpoint(lambda z: (sinh(z) ** 2).sum()))(x), want)
    same(vjp(lambda z: sinh(z) ** 2, x)[1](np.ones(2)), (want,))
    assert calls == ["forward", "backward"] * 2


def test_a_replayed_host_result_still_has_no_gradient():
    def slope(w):
        return vjp(lambda x: x * host_call(np.sinh, w, returns=np.float64), 1.0)[1](1.0)[0]

    assert to_static(slope)(1.0) == pytest.approx(np.sinh(1.0))
    with pytest.raises(ConversionError, match="`sinh` has no gradient rule"):
        grad(slope)(1.0)


def test_a_pullback_never_repeats_the_writes_of_its_function():
    counts = {"calls": 0}
    logged = custom_vjp(lambda x: x * 2, backward=lambda g, y, x: print(g))

    def f(x):
        counts["calls"] += 1
        return logged(x)

    with pytest.raises(ConversionError, match="cannot outlive a call that writes"):
        vjp(f, 1.0)
    assert to_static(lambda x: vjp(f, x)[1](1.0))(1.0) == (0.0,) and counts == {"calls": 1}
