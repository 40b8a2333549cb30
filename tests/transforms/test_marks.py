"""`stop_gradient`, `custom_vjp` and `checkpoint`."""

import tracemalloc

import numpy as np
import pytest

from dy2st import (
    ConversionError,
    checkpoint,
    custom_vjp,
    grad,
    hessian,
    jacobian,
    jvp,
    stop_gradient,
    to_static,
    value_and_grad,
    vjp,
    vmap,
)
from tests.autodiff.helpers import POINTS, op_names, same, vec, winding, winding_loss


def test_stop_gradient_holds_at_every_order_and_through_containers():
    def f(x):
        fixed = stop_gradient({"x": [x], "n": 2})
        return fixed["x"][0] * x ** fixed["n"]

    same(
        [f(3.0), grad(f)(3.0), grad(grad(f))(3.0), jvp(f, [3.0], [1.0])[1]], [27.0, 18.0, 6.0, 18.0]
    )


def test_stop_gradient_gives_a_copy(dy2st_check):
    def f(x):
        y = stop_gradient(x)
        y += 1
        return x, y

    dy2st_check(f, vec(1, 2))


def clipped_rule(cotangent, result, x, limit):
    return np.clip(cotangent, -limit, limit), None


@custom_vjp(backward=clipped_rule)
def clip_gradient(x, limit):
    return x


def test_a_rule_replaces_the_gradient_and_none_is_zeros():
    def loss(x, limit):
        return (clip_gradient(x, limit) ** 2).sum()

    assert loss(vec(1, 5), 3.0) == to_static(loss)(vec(1, 5), 3.0) == 26
    same(grad(loss, (0, 1))(vec(1, 5), np.float32(3)), (vec(2, 3), np.float32(0)))


def test_a_rule_may_branch_and_return_none_on_one_side(backend):
    def rule(cotangent, result, params, x):
        if x.sum() > 0:
            return {"w": cotangent["y"] * 10}, None
        return None, cotangent["y"] + cotangent["z"]

    layer = custom_vjp(lambda params, x: {"y": params["w"] * x, "z": x.sum()}, backward=rule)

    def loss(params, x):
        for _ in range(4):
            x = layer(params, x)["y"]
        return x.sum()

    slopes = grad(loss, (0, 1))
    same(slopes({"w": vec(1, 1)}, vec(1, 2)), ({"w": vec(10, 10)}, vec(0, 0)))
    same(slopes({"w": vec(1, 1)}, vec(-1, -2)), ({"w": vec(0, 0)}, vec(1, 1)))


def root_rule(cotangent, result, a):
    return cotangent / (2 * newton_root(a))


@custom_vjp(backward=root_rule)
def newton_root(a):
    x = a
    while abs(x * x - a) > 1e-13:
        x = (x + a / x) / 2
    return x


def test_a_rule_that_calls_its_own_function_gives_any_order():
    same(grad(newton_root)(4.0), 1 / 4)
    same(grad(grad(grad(newton_root)))(4.0), 3 / 256)
    same(jvp(newton_root, (4.0,), (2.0,)), (2.0, 0.5))
    same(hessian(lambda x: vmap(newton_root)(x).sum())(vec(4, 1)), np.diag(vec(-1 / 32, -1 / 4)))
    assert "push" not in op_names(grad(newton_root), 4.0)


def test_a_rule_for_a_function_with_no_slope_of_its_own():
    rounded = custom_vjp(lambda x: np.floor(x).astype(int) * 1.0, backward=lambda g, y, x: g)
    same(grad(lambda x: (rounded(x) ** 2).sum())(vec(1.5, 2.5)), vec(2, 4))


def test_a_rule_sees_the_arguments_as_they_were():
    square = custom_vjp(lambda x: x * x, backward=lambda g, y, x: g * x)

    def loss(x):
        work = x * 1.0
        result = square(work)
        work[:] = 0
        result[0] = 0
        return result.sum()

    same(grad(loss)(vec(2, 3)), vec(0, 3))


def test_a_rule_has_its_effects_in_each_backward_pass(capsys):
    def rule(cotangent, result, x):
        print("back", cotangent)
        return cotangent

    traced = custom_vjp(lambda x: x * 1.0, backward=rule)
    to_static(traced)(1.0)
    grad(lambda x: 2 * checkpoint(traced)(x))(1.0)
    vjp(traced, 1.0)[1](3.0)
    assert capsys.readouterr().out == "back 2.0\nback 3.0\n"


def test_marked_methods():
    class Cell:
        factor = 3.0

        @checkpoint
        def step(self, x):
            return self.double(x) * self.factor

        @custom_vjp(backward=lambda g, y, self, x: (None, g * 5))
        def double(self, x):
            return 2 * x

    cell = Cell()
    assert cell.step(1.0) == 6
    same(value_and_grad(lambda x: cell.step(x))(1.0), (6.0, 15.0))


def closes_over(x):
    return custom_vjp(lambda y: x * y, backward=lambda g, r, y: g)(x)


def stores_a_value(x):
    kept = []
    custom_vjp(lambda y: kept.append(y * 2) or y, backward=lambda g, r, y: g)(x)
    return kept[0]


def rule_writes(x):
    seen = []
    return custom_vjp(lambda y: y * 2, backward=lambda g, r, y: seen.append(g))(x)


def too_few_gradients(x):
    return custom_vjp(lambda y, z: y * z, backward=lambda g, r, y, z: g)(x, x)


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (closes_over, "is not a positional argument"),
        (stores_a_value, "leaves other than as its result"),
        (rule_writes, "writes to an object outside itself"),
        (too_few_gradients, "for each of its 2 arguments"),
    ],
)
def test_a_rule_that_cannot_be_right_is_refused_only_for_a_gradient(function, text):
    assert to_static(function)(2.0) == function(2.0)
    with pytest.raises(ConversionError, match=text) as caught:
        grad(function)(2.0)
    assert "custom_vjp(" in caught.value.location.text


def test_a_gradient_of_the_wrong_shape():
    total = custom_vjp(lambda x: x.sum(), backward=lambda g, y, x: g)
    with pytest.raises(ValueError, match=r"gradient for `x` has shape \(\), not \(2,\)"):
        grad(total)(vec(1, 2))


def test_a_checkpoint_changes_no_derivative(backend):
    def chained(x, wrap):
        step = wrap(lambda y: np.sin(wrap(winding)(y)) ** 2 + x)
        y = step(x)
        for _ in range(4):
            y = step(y * 0.5) if y[0] > 0.3 else y + 1
        return y.sum()

    marked, plain = grad(chained), to_static(grad(chained), backend="numpy")
    for x in POINTS:
        same(marked(x, checkpoint), plain(x, lambda f: f))


def test_a_checkpoint_composes():
    x = POINTS[0]
    same(hessian(checkpoint(winding_loss))(x), hessian(winding_loss)(x))
    same(jacobian(checkpoint(grad(winding_loss)))(x), hessian(winding_loss)(x))
    same(jvp(checkpoint(winding), [x], [x]), jvp(winding, [x], [x]))


def test_a_checkpoint_may_write_raise_and_print(dy2st_check):
    @checkpoint
    def update(state, log, i):
        print("step", i)
        if state[i] > 5:
            raise ValueError
        state[i] = np.sin(state[i] * state[i - 1])
        log.append(state[i] ** 2)

    def simulate(x):
        state, log = x * 1.0, []
        try:
            for i in range(len(x)):
                update(state, log, i)
        except ValueError:
            state *= state
        return state.sum() + sum(log)

    dy2st_check(simulate, vec(1, 2, 3, 4), grad=0, order=2)
    dy2st_check(simulate, vec(1, 2, 7, 4), grad=0)


def test_recomputation_repeats_no_effect(capsys):
    calls = np.zeros(1)

    @checkpoint
    def step(x):
        print("step")
        calls[0] += 1
        return np.sin(x)

    grad(grad(lambda x: step(checkpoint(step)(x))))(1.0)
    assert capsys.readouterr().out == "step\nstep\n" and calls[0] == 2


def test_recomputation_is_not_merged_with_the_first_run():
    def loss(x):
        return (checkpoint(lambda y: np.tanh(np.exp(y)))(x) ** 2).sum()

    assert op_names(grad(loss), vec(1, 2)).count("exp") == 2


def test_a_checkpoint_saves_memory():
    def block(x):
        for _ in range(30):
            x = np.sin(x)
        return x

    def simulate(x, block):
        for _ in range(30):
            x = block(x)
        return x.sum()

    def peak(step):
        slope, x = grad(simulate), np.ones(2000)
        slope(x, step)
        tracemalloc.start()
        try:
            slope(x, step)
            return tracemalloc.get_traced_memory()[1] / x.nbytes
        finally:
            tracemalloc.stop()

    assert peak(block) > 900 and peak(checkpoint(block)) < 90
