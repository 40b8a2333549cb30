"""What a backward pass holds, where it gives zeros, and how it treats ties and singular points."""

import numpy as np
import pytest

from dy2st import (
    ConversionError,
    InputSpec,
    checkpoint,
    grad,
    hessian,
    host_call,
    jacobian,
    stop_gradient,
    to_static,
    value_and_grad,
)
from dy2st.graph.passes.memory import MemoryPlan
from dy2st.graph.passes.simplify import simplified
from tests.autodiff.helpers import close, numeric_jacobian, same, vec


def tanh_derivatives(x):
    t = np.tanh(x)
    return [t, 1 - t * t, -2 * t * (1 - t * t), (1 - t * t) * (6 * t * t - 2)]


def summed_derivative(function, argnums):
    def summed(x, y):
        return sum([part.sum() for part in grad(function, argnums)(x, y)])

    return summed


@pytest.mark.parametrize("argnums", [(0,), (1,), (0, 1)])
@pytest.mark.parametrize("shape", [(5,), (2, 3), (2, 1, 3), (2, 2, 1, 2)])
@pytest.mark.parametrize("extremum", [np.maximum, np.minimum])
def test_extremum_of_tanh_against_closed_forms(extremum, shape, argnums):
    x, y = np.random.default_rng(0).normal(size=(2, *shape))
    wins = [extremum(x, y) == x, extremum(x, y) == y]

    def function(x, y):
        return extremum(np.tanh(x), np.tanh(y)).sum()

    for order in (1, 2, 3):
        want = tuple(wins[k] * tanh_derivatives((x, y)[k])[order] for k in argnums)
        same(grad(function, argnums)(x, y), want)
        function = summed_derivative(function, argnums)


def test_ties_share_the_gradient_evenly():
    same(grad(lambda x, y: np.maximum(x, y), (0, 1))(1.0, 1.0), (0.5, 0.5))
    same(grad(lambda x, y: np.minimum(x, y), (0, 1))(1.0, 1.0), (0.5, 0.5))
    same(grad(np.max)(vec(3, 1, 3, 3)), vec(1, 0, 1, 1) / 3)
    same(grad(np.abs)(0.0), 0.0)


def test_pythons_max_follows_the_item_that_it_returns():
    same(grad(lambda x, y: max(x, y), (0, 1))(1.0, 1.0), (1.0, 0.0))


@pytest.mark.parametrize(
    ("function", "x", "first", "second"),
    [
        (lambda x: np.log(x).sum() if x[0] > 0 else x.sum() ** 2, vec(0, 1), 2, np.full((2, 2), 2)),
        (lambda x: np.where(x > 0, np.sqrt(x), x).sum(), vec(0, -1), 1, np.zeros((2, 2))),
        (lambda x: np.where(x != 0, np.sin(x) / x, 1).sum(), vec(0, 0), 0, np.zeros((2, 2))),
        (lambda x: np.where(x > 0, x * np.log(x), 0).sum(), vec(0, -1), 0, np.zeros((2, 2))),
        (lambda x: np.where(x < 9, np.exp(x), x).sum(), vec(1e3, 1e4), 1, np.zeros((2, 2))),
        (lambda x: np.where(x > 0, x**0.5, 0).sum(), vec(0, -1), 0, np.zeros((2, 2))),
        (lambda x: (x**2).sum(), vec(0, 0), 0, 2 * np.eye(2)),
        (lambda x: (x ** vec(2, 1) + x**0).sum(), vec(0, 0), vec(0, 1), np.diag([2, 0])),
        (lambda x: (np.sin(x) ** 2).sum(), vec(0, 0), 0, 2 * np.eye(2)),
        (lambda x: x.prod(), vec(0, 0), 0, 1 - np.eye(2)),
        (lambda x: x.prod(), vec(0, 3), vec(3, 0), 1 - np.eye(2)),
    ],
)
def test_no_stray_nan(function, x, first, second):
    same(grad(function)(x), np.zeros(2) + first)
    same(hessian(function)(x), np.zeros((2, 2)) + second)


def test_the_untaken_branch_and_a_loop_with_no_trips_give_zeros(backend):
    def loss(x, other, n):
        total = x * x
        if x < 0:
            total = other["scalar"] + other["empty"].sum() + other["items"][0].sum()
        for _ in range(n):
            total = total * other["items"][1].sum()
        return total

    static = grad(loss, 1)
    for size in (2, 3, 5):
        other = {
            "scalar": np.float32(1),
            "empty": np.ones((0, size)),
            "items": [np.ones(size, np.float32), np.ones((size, size + 1))],
        }
        zeros = {
            "scalar": np.float32(0),
            "empty": np.zeros((0, size)),
            "items": [np.zeros(size, np.float32), np.zeros((size, size + 1))],
        }
        same(static(1.0, other, 0), zeros)
    assert static.cache_info().misses == 2


def test_zeros_have_the_size_that_a_value_had_at_run_time():
    @to_static
    def outer(x):
        return grad(lambda kept, t: kept.sum() if t > 0 else t)(x[x > 0], x[0])

    same(outer(vec(-1, 2, 3)), vec(0, 0))
    same(outer(vec(-1, -2, -3)), vec())


def two_chains(x, y, n, hide=lambda value: value):
    """Only the slope of `tanh` needs `cosh`, and only that of `sin` needs `cos`."""
    y = hide(y)
    for _ in range(n):
        if x.sum() > y.sum():
            x, y = np.sin(x), np.tanh(y)
    return x.sum() + y.sum()


def saved_arrays(static, *args):
    pushes = (node for node in static.graph(*args).walk() if node.op.name == "push")
    return sorted(node.inputs[1].shape[0] for node in pushes if node.inputs[1].shape)


def test_an_input_that_wants_no_gradient_costs_no_op_and_no_saved_value():
    args = np.ones(3), np.ones(5), 4
    for static, extra, saved in [
        (grad(two_chains, (0, 1)), (), [3, 5]),
        (grad(two_chains, 0), (), [3]),
        (grad(two_chains, 1), (), [5]),
        (grad(two_chains, (0, 1)), (stop_gradient,), [3]),
    ]:
        assert saved_arrays(static, *args, *extra) == saved
        arrays = [n.op.name for n in static.graph(*args, *extra).walk() if n.outputs[0].is_array]
        assert ("cos" in arrays, "cosh" in arrays) == (3 in saved, 5 in saved)


def test_a_stack_that_wants_no_gradient_is_not_mirrored():
    def slopes(x, y, n):
        by_x, by_y = grad(two_chains, (0, 1))(x, y, n)
        return by_x.sum() * by_y.sum()

    args = np.ones(3), np.ones(5), 4
    for position, size, other in [(0, 3, 5), (1, 5, 3)]:
        saved = saved_arrays(grad(slopes, position), *args)
        assert saved.count(size) > 1 and saved.count(other) == 1


def is_large(value):
    return value.is_array and value.type.static_size is None


def in_place(x):
    a = x.copy()
    for _ in range(5):
        for i in range(1, len(a)):
            if a[i - 1] > 0:
                a[i] = np.sin(a[i] * a[i - 1])
    return a.sum()


def read_as_a_table(x):
    table, total = x.reshape(-1, 2), 0.0
    for i in range(len(table)):
        if total < 3:
            total += table[i, 0] * table[i, 1]
    return total


def written_as_a_table(x):
    table, total = (x * 2).reshape(-1, 2), 0.0
    for i in range(len(table)):
        if table[i, 1] > 0:
            table[i, 0] *= total
        else:
            total += table[i - 1, 0] ** 2
        total += table[i, 1]
    return total


def written_by_rows(x):
    table = np.ones((len(x), 2))
    for i in range(1, len(x)):
        table[i] = np.array([np.sin(table[i - 1, 1]), table[i - 1, 0] * x[i]])
    return table.sum()


def appended(x):
    history = [x[0]]
    for i in range(len(x)):
        if x[i] > 0:
            history.append(np.sin(history[-1] * x[i]))
    return sum(history)


@pytest.mark.parametrize(
    "function", [in_place, read_as_a_table, written_as_a_table, written_by_rows, appended]
)
def test_a_trip_of_a_recurrence_never_saves_adds_or_copies_a_whole_array(function):
    static = grad(to_static(function, input_spec=[InputSpec(["n"])]))
    x = vec(0.5, 1.2, -0.7, 1.5, 0.9, 0.4, 1.1, -0.3)
    close(static(x), numeric_jacobian(function, x))
    graph = simplified(static.graph(x))
    MemoryPlan(graph, [node for node in graph.walk() if node.op.borrows])  # inserts the copies
    loops = [node for node in graph.body.nodes if node.op.name == "while"]
    inside = [node for loop in loops for node in loop.blocks[0].walk() if not node.blocks]
    on_arrays = {node.op.name for node in inside if any(map(is_large, node.inputs))}
    assert on_arrays <= {"view", "update", "reshape", "resize", "dim"}


def test_the_determinant_of_a_singular_matrix():
    matrix, want = np.array([[1.0, 2.0], [0.5, 1.0]]), np.fliplr(np.diag(vec(1, -1, -1, 1)))
    same(grad(np.linalg.det)(matrix), np.array([[1, -0.5], [-2, 1]]))
    same(hessian(np.linalg.det)(matrix), want.reshape(2, 2, 2, 2))


def test_complex_intermediates_of_a_real_loss(dy2st_check):
    def loss(x):
        wave = np.exp(1j * x) * x[::-1]
        return np.abs(wave.sum()) + (wave * wave).real.sum() + np.conj(wave).imag[0]

    dy2st_check(loss, vec(0.3, 1.2, -0.7), grad=0, order=2)


def test_a_gradient_that_is_used_only_for_its_sign():
    def inner(x, n):
        for _ in range(n):
            x = np.sin(x)
        return x

    def outer(x, n):
        value, slope = value_and_grad(inner)(x, n)
        return value * np.sign(slope)

    same(grad(outer)(0.5, 4), grad(inner)(0.5, 4))


def on_the_host(x):
    return host_call(np.sinh, x, returns=InputSpec([2]))


def test_a_host_call_is_refused_at_its_line_and_points_to_custom_vjp():
    for transform in (grad, jacobian, lambda f: grad(checkpoint(f))):
        with pytest.raises(
            ConversionError, match="(?s)`sinh` has no gradient.*custom_vjp"
        ) as caught:
            transform(lambda x: on_the_host(x).sum())(vec(1, 2))
        assert caught.value.location.function == "on_the_host"
    same(grad(lambda x: (x * on_the_host(stop_gradient(x))).sum())(vec(1, 2)), np.sinh(vec(1, 2)))
