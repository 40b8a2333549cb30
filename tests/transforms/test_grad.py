"""`grad` and `value_and_grad`: parameters, effects, aliases and errors."""

import inspect
import pickle
from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pytest

import dy2st
from dy2st import ConversionError, InputSpec, grad, to_static, value_and_grad
from tests.autodiff.helpers import close, same, vec, winding_loss


@dataclass(frozen=True)
class Layer:
    weight: np.ndarray
    bias: float
    activation: str = "tanh"


class Scales(NamedTuple):
    first: np.float32
    unused: np.ndarray


def cubes(x):
    return np.sum(x**3)


def test_a_gradient_has_the_structure_and_kinds_of_its_argument():
    def loss(params):
        total = params["scales"].first * 2
        for layer in params["layers"]:
            total = total + (layer.weight**2).sum() * layer.bias
        return total

    params = {
        "layers": [Layer(vec(1, 2), 0.5), Layer(np.float32([3]), 2.0)],
        "scales": Scales(np.float32(1), np.zeros((0, 2))),
        "absent": None,
    }
    want = {
        "layers": [Layer(vec(1, 2), 5.0), Layer(np.float32([12]), 9.0)],
        "scales": Scales(np.float32(2), np.zeros((0, 2))),
        "absent": None,
    }
    same(grad(loss)(params), want)


@pytest.mark.parametrize("kind", [float, np.float32, np.float64, np.array, np.atleast_1d])
def test_kinds_are_kept(kind):
    same(grad(cubes)(kind(2.0)), kind(12.0))


def test_an_ordered_dict_holds_parameters_and_a_library_object_alone_is_refused():
    params = {"layer": OrderedDict(w=vec(1, 2))}
    same(grad(lambda p: cubes(p["layer"]["w"]))(params), {"layer": OrderedDict(w=vec(3, 12))})
    same(dy2st.jvp(lambda p: p, [params], [params])[1], params)
    with pytest.raises(ConversionError, match=r"`p\[0\]` is Generator"):
        grad(lambda p: p[0].normal())([np.random.default_rng()])


def test_argnums_and_aux():
    def f(x, n, y):
        return x * y**n, {"n": n, "double": 2 * y}

    aux = {"n": 2, "double": 6.0}
    same(grad(f, argnums=(-1, 0), has_aux=True)(2.0, 2, 3.0), ((12.0, 9.0), aux))
    same(value_and_grad(f, argnums=[0], has_aux=True)(2.0, 2, y=3.0), ((18.0, aux), (9.0,)))


def test_equal_gradients_are_separate_arrays():
    left, right = grad(lambda x, y: np.sin(x + y).sum(), (0, 1))(vec(1, 2), vec(3, 4))
    assert not np.shares_memory(left, right)


def test_a_whole_training_loop_is_one_graph(backend):
    def loss(params, xs, ys):
        return np.mean((xs @ params["w"] + params["b"] - ys) ** 2)

    def train(params, xs, ys, steps):
        for _ in range(steps):
            value, slopes = value_and_grad(loss)(params, xs, ys)
            params["w"] -= 0.2 * slopes["w"]
            params["b"] = params["b"] - 0.2 * slopes["b"]
            if value < 1e-20:
                break

    xs, static = np.random.default_rng(0).normal(size=(20, 2)), to_static(train)
    for steps in (400, 500):
        params = {"w": np.zeros(2), "b": 0.0}
        static(params, xs, xs @ vec(2, -1) + 0.5, steps)
        close(params["w"], vec(2, -1))
        assert params["b"] == pytest.approx(0.5)
    assert static.cache_info().misses == 1


def test_differentiating_through_a_training_loop():
    def final_point(rate, x):
        for _ in range(5):
            x = x - rate * grad(lambda z: z * z)(x)
        return x

    same(grad(final_point)(0.1, 3.0), 3.0 * 5 * 0.8**4 * -2)


def test_nested_gradients_do_not_confuse_their_variables():
    same(grad(lambda x: x * grad(lambda y: x + y)(x))(3.0), 1.0)
    same(grad(lambda x: x * grad(lambda y: x * y * y)(x))(3.0), 54.0)


def test_effects_happen_once(capsys):
    seen = {"calls": 0}

    def noisy(x, counts):
        for i in range(len(x)):
            print("at", i)
            counts[i] += 1
        seen["calls"] += 1
        return cubes(x)

    counts = np.zeros(4, int)
    same(grad(lambda x: grad(noisy)(x, counts).sum())(vec(1, 2, 3, 4)), vec(6, 12, 18, 24))
    assert capsys.readouterr().out == "at 0\nat 1\nat 2\nat 3\n"
    assert seen == {"calls": 1} and counts.tolist() == [1] * 4


def test_an_argument_passed_twice_or_reached_as_a_global_has_partial_derivatives():
    x = vec(1, 2)
    same(grad(lambda a, b: (a * b * b).sum(), (0, 1))(x, x), (vec(1, 4), vec(2, 8)))
    same(grad(lambda a: (a * x * x).sum())(x), vec(1, 4))
    same(grad(lambda pair: (pair[0] * pair[1] ** 2).sum())([x, x]), [vec(1, 4), vec(2, 8)])


def test_an_argument_passed_twice_is_still_one_object():
    def f(a, b):
        return (a * b).sum() if a is b else a.sum()

    x = vec(1, 2)
    same(value_and_grad(f)(x, x), (np.float64(5), x))
    same(value_and_grad(f)(x, x.copy()), (np.float64(3), vec(1, 1)))


def running_product(x, n):
    for i in range(1, n):
        x[i] *= x[i - 1]
    return x.sum()


def test_a_written_argument_is_written_and_differentiated_at_its_first_value(backend):
    x = vec(2, 3, 4)
    same(value_and_grad(running_product)(x, 3), (np.float64(32), vec(16, 10, 6)))
    same(x, vec(2, 6, 24))


def test_writes_to_an_argument_survive_an_error():
    x = vec(2, 3, 4)
    with pytest.raises(IndexError):
        grad(running_product)(x, 5)
    same(x, vec(2, 6, 24))


def doubles_first(a, b):
    a *= 2
    return (a * b).sum()


@pytest.mark.parametrize("argnums", [0, 1, (0, 1)])
def test_a_written_argument_with_a_second_name_is_refused(argnums):
    x = vec(1, 2)
    with pytest.raises(ConversionError, match="under another name"):
        grad(doubles_first, argnums)(x, x)
    same(x, vec(1, 2))


def test_a_copy_or_a_print_is_no_second_name(capsys):
    def loud(a, b):
        print(a[0])
        total = doubles_first(a, b)
        print(a[0])
        return total

    same(to_static(lambda x: grad(loud, (0, 1))(x, x.copy()))(vec(1, 2)), (vec(2, 4), vec(2, 4)))
    same(grad(loud)(vec(1, 2), vec(1, 2)), vec(2, 4))
    assert capsys.readouterr().out == "1.0\n2.0\n" * 2


class Spring:
    def __init__(self, k):
        self.k = k

    @cached_property
    def stiffness(self):
        return self.k**2

    @cached_property
    def forces(self):
        return self.stiffness * self.grid

    @cached_property
    def grid(self):
        return vec(1, 2)


def test_a_cached_property_keeps_its_slopes_until_it_is_out_of_date(backend):
    spring, slope = Spring(2.0), grad(lambda s: s.forces.sum() + s.stiffness)
    assert [slope(spring).k, slope(spring).k] == [16, 16]
    assert grad(lambda s: slope(s).k)(spring).k == 8
    spring.k = 3.0
    with pytest.raises(ConversionError, match="`stiffness` is out of date"):
        slope(spring)


@pytest.mark.parametrize("container", [list, tuple])
def test_arithmetic_on_a_container_is_pythons_type_error(container):
    with pytest.raises(TypeError, match="unsupported operand"):
        grad(lambda x: np.sum((x - 1) ** 2))(container([0.0, 1.0]))


def test_a_written_view_inside_a_static_function():
    def outer(table):
        return grad(running_product)(table[1], 3)

    table = np.array([[1.0, 1, 1], [2, 3, 4]])
    same(to_static(outer)(table), vec(16, 10, 6))
    same(table, np.array([[1.0, 1, 1], [2, 6, 24]]))


def test_a_written_container_keeps_its_own_arrays():
    def f(state):
        state["last"] = state["w"] * state["rate"]
        state["rate"] *= 0.5
        return state["last"].sum()

    state = {"w": (w := vec(1, 2)), "rate": 3.0}
    same(grad(f)(state), {"w": vec(3, 3), "rate": 3.0})
    same(state, {"w": w, "rate": 1.5, "last": vec(3, 6)})
    assert state["w"] is w


def test_aux_that_is_the_argument_stays_the_argument():
    def step(x):
        slope, (whole, tail) = grad(lambda z: (cubes(z), (z, z[1:])), has_aux=True)(x)
        x -= slope
        return whole, tail

    whole, tail = to_static(step)(x := vec(1, 2))
    assert whole is x and np.shares_memory(tail, x)
    same(tail, vec(-10))


def test_a_loss_whose_type_depends_on_the_data():
    def loss(x):
        return np.float32(x[0] ** 2) if x[0] > 0 else x[1] ** 3

    static = value_and_grad(loss)
    same(static(vec(3, 2)), (np.float32(9), vec(6, 0)))
    same(static(vec(-3, 2)), (np.float64(8), vec(0, 12)))


def test_a_loss_that_may_be_none_fails_only_where_it_is():
    def best_square(x, n):
        best = None
        for i in range(n):
            if best is None or x[i] ** 2 > best:
                best = x[i] ** 2
        return best

    same(grad(best_square)(vec(1, -3, 2), 3), vec(0, -6, 0))
    with pytest.raises(TypeError, match="real scalar result, not None"):
        grad(best_square)(vec(1, -3, 2), 0)


def test_parameters_whose_type_depends_on_the_data():
    def loss(params):
        weight, bias = params
        return cubes(weight) if bias is None else cubes(weight + bias)

    @to_static
    def outer(x):
        return grad(loss)([x, x[0] if x[0] > 0 else None])

    same(outer(vec(1, 2)), [vec(12, 27), np.float64(39)])
    same(outer(vec(-1, 2)), [vec(3, 12), None])


def test_a_list_that_grew_in_a_loop_is_a_parameter():
    @to_static
    def outer(x, n):
        items = [x * k for k in range(n)]
        return grad(lambda rows: cubes(rows[-1]) if len(rows) > 1 else 0.0)(items)

    same(outer(vec(1, 2), 3), [vec(0, 0), vec(0, 0), vec(12, 48)])
    same(outer(vec(1, 2), 1), [vec(0, 0)])


def test_a_gradient_under_try():
    def loss(x):
        for _ in range(4):
            x = x * x
            if x > 100:
                raise OverflowError
        return x

    def guarded(x):
        try:
            return grad(loss)(x)
        except OverflowError:
            return -x * x

    same([to_static(guarded)(x) for x in (1.0, 3.0)], [16.0, -9.0])
    same([grad(guarded)(x) for x in (1.0, 3.0)], [240.0, -6.0])
    with pytest.raises(OverflowError):
        grad(loss)(3.0)


def test_a_method_and_its_instance():
    class Model:
        def __init__(self):
            self.weight = vec(1, 2)

        @to_static
        def loss(self, x):
            return cubes(self.weight * x)

    same(grad(Model().loss)(1.0), 27.0)
    same(grad(Model.loss)(Model(), 1.0).weight, vec(3, 12))


def test_settings_of_a_static_function_are_kept(monkeypatch):
    monkeypatch.setenv("DY2ST_BACKEND", "no such back end")
    static = to_static(cubes, input_spec=[InputSpec(["n"])], backend="numpy")
    slope, batched = grad(dy2st.checkpoint(static)), dy2st.vmap(static)
    for n in (2, 5, 1):
        same(slope(np.ones(n)), np.full(n, 3.0))
        same(batched(np.ones((n + 1, n))), np.full(n + 1, float(n)))
        same(dy2st.vjp(static, np.ones(n))[1](1.0), (np.full(n, 3.0),))
    assert slope.cache_info().misses == batched.cache_info().misses == 1


@dy2st.checkpoint
def decorated(x):
    return cubes(x)


@pytest.mark.parametrize("inner", [winding_loss, decorated])
@pytest.mark.parametrize("transform", [grad, value_and_grad, dy2st.hessian, dy2st.checkpoint])
def test_pickling(transform, inner):
    original, x = transform(inner), vec(1, 2, 0.5)
    want = original(x)
    same(pickle.loads(pickle.dumps(original))(x), want)


def test_gradients_still_work_while_conversion_is_disabled(monkeypatch):
    monkeypatch.setenv("DY2ST_DISABLE", "1")
    same(grad(to_static(cubes))(2.0), 12.0)
    same(dy2st.vjp(cubes, 2.0)[1](1.0), (12.0,))


def vector_loss(x):
    return x * 2  # here


def complex_loss(x):
    return x.sum() * 1j  # here


def takes_settings(params, count=1):  # here
    return params.sum() * count


def calls_grad_on_an_int(x):
    return grad(cubes)(len(x))  # here


@pytest.mark.parametrize(
    ("function", "options", "args", "text"),
    [
        (vector_loss, {}, [vec(1, 2)], r"`vector_loss` returns float64\[2\].*real scalar"),
        (complex_loss, {}, [vec(1, 2)], "returns complex128"),
        (takes_settings, {}, [np.arange(2)], r"`params` is int64\[2\]"),
        (takes_settings, {}, [{"a": ["x", 2]}], r"`params\['a'\]\[1\]` is int"),
        (takes_settings, {}, ["text"], "`params` is 'text'"),
        (takes_settings, {"argnums": 1}, [vec(1), 2], "`count` is int"),
        (takes_settings, {"argnums": 1}, [vec(1)], "argnums=1 .* given 1 by position"),
        (takes_settings, {"argnums": (0, -1)}, [vec(1)], "names an argument twice"),
        (takes_settings, {"has_aux": True}, [vec(1)], "must return a pair"),
        (calls_grad_on_an_int, {}, [vec(1)], "`x` is int"),
    ],
)
def test_errors_name_the_cause_and_its_line(function, options, args, text):
    with pytest.raises(ConversionError, match=text) as caught:
        grad(function, **options)(*args)
    lines, first = inspect.getsourcelines(function)
    assert lines[caught.value.location.line - first].endswith("# here\n")


def test_bad_options_are_type_errors():
    with pytest.raises(TypeError, match="argnums must be an int or a sequence of ints, not 'x'"):
        grad(cubes, argnums="x")
    with pytest.raises(TypeError, match="grad needs a callable, not float"):
        grad(1.0)


def test_a_nested_gradient_of_a_function_that_writes_its_argument_and_may_raise():
    def cubed(x):
        x *= 2
        if x[0] < 0:
            raise ValueError("negative")
        return np.sum(x**3)

    x = vec(1, 2)
    same(grad(lambda z: grad(cubed)(z).sum())(x), vec(48, 96))
    same(x, vec(2, 4))


def test_a_model_keeps_its_settings():
    class Network:
        def __init__(self):
            self.width, self.order, self.random = 2, np.array([1, 0]), np.random.default_rng(0)
            self.weights = vec(1, 2)

    def loss(network, x):
        return network.weights[network.order] @ x[: network.width] * network.random.uniform()

    slopes = grad(loss)(network := Network(), vec(3, 4, 5))
    np.testing.assert_allclose(slopes.weights, vec(4, 3) * np.random.default_rng(0).uniform())
    assert (slopes.width, slopes.order.tolist(), slopes.random) == (2, [1, 0], network.random)
