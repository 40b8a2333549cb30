"""A static function is a PyTorch operation with derivatives of every order."""

import dataclasses
import io

import numpy as np
import pytest
from scipy import fft, linalg, special

import dy2st
from tests.export.common import branchy

torch = pytest.importorskip("torch")


def tensor(data, dtype=torch.float64):
    return torch.tensor(data, dtype=dtype, requires_grad=True)


def test_gradcheck_and_gradgradcheck():
    layer = dy2st.export.to_torch(dy2st.to_static(branchy, backend="native"))
    inputs = tensor([2.0, -1.5, 0.7]), tensor(1.2)
    assert layer(*inputs).item() == pytest.approx(branchy(np.array([2.0, -1.5, 0.7]), 1.2))
    assert torch.autograd.gradcheck(layer, inputs)
    assert torch.autograd.gradgradcheck(layer, inputs)


def test_containers_keywords_integers_and_complex_numbers():
    def rotate(params, index, *, turns):
        waves = params["z"][index] * np.exp(1j * turns * params["angles"][0])
        return {"waves": waves, "size": np.abs(waves).sum(), "count": len(waves), "note": "ok"}

    layer = dy2st.export.to_torch(dy2st.to_static(rotate, backend="numpy"))

    def flat(z, angle):
        result = layer({"z": z, "angles": [angle]}, torch.tensor([1, 0, 1]), turns=2)
        assert (result["count"], result["note"]) == (3, "ok")
        return result["waves"], result["size"]

    inputs = tensor([1 + 2j, 0.5 - 1j], torch.complex128), tensor(0.3)
    assert torch.autograd.gradcheck(flat, inputs)
    assert torch.autograd.gradgradcheck(flat, inputs)


def test_it_trains_as_a_layer_of_a_network():
    torch.manual_seed(0)
    linear, x = torch.nn.Linear(4, 3), torch.ones(4)
    layer = dy2st.export.to_torch(lambda h: np.tanh(h) if h.sum() > 0 else h / 2)
    optimiser = torch.optim.SGD(linear.parameters(), lr=0.1)
    for _ in range(100):
        optimiser.zero_grad()
        (loss := ((layer(linear(x)) - 0.25) ** 2).sum()).backward()
        optimiser.step()
    assert loss.dtype == torch.float32 and loss < 1e-6


def test_tensors_are_not_copied(monkeypatch):
    seen = []

    def spy(static, args, kwargs):
        seen.extend([*args, static._run(args, kwargs, "native")])
        return seen[-1]

    static = dy2st.to_static(lambda x: x * 2)
    monkeypatch.setattr("dy2st.function.interceptors", [spy])
    x = torch.ones(3, 4).T
    y = dy2st.export.to_torch(static)(x)
    assert [array.ctypes.data for array in seen] == [x.data_ptr(), y.data_ptr()]


def test_arguments_are_neither_written_nor_aliased():
    def double(x):
        x *= 2
        return x

    x = torch.ones(2)
    with pytest.raises(ValueError, match="read-only"):
        dy2st.export.to_torch(double)(x)
    dy2st.export.to_torch(lambda x: x[::-1])(x).zero_()
    assert x.tolist() == [1, 1]


def test_the_forward_pass_runs_once(capsys):
    random = np.random.default_rng(0)

    def noisy(x):
        print("forward")
        while x[0] < 5:
            x = x * random.uniform(1, 2)
        return x.sum()

    y = dy2st.export.to_torch(noisy)(x := tensor([1.0]))
    y.backward(retain_graph=True)
    y.backward(retain_graph=True)
    assert x.grad.item() == pytest.approx(2 * y.item()) and capsys.readouterr().out == "forward\n"
    with pytest.raises(dy2st.ConversionError, match="twice, since it calls `print`"):
        torch.autograd.grad(y, x, create_graph=True)


def test_scipy_is_differentiated_twice_though_a_rare_input_would_call_it():
    def loss(x):
        return special.gammaln(x).sum() + fft.dct(x)[0] + linalg.solve(np.diag(x), x).sum()

    y = dy2st.export.to_torch(loss)(x := tensor([1.0, 2.0]))
    (slope,) = torch.autograd.grad(y, x, create_graph=True)
    assert np.allclose(torch.autograd.grad(slope.sum(), x)[0], special.polygamma(1, [1, 2]))


def test_a_missing_gradient_is_an_error_of_the_backward_pass():
    layer = dy2st.export.to_torch(lambda x: dy2st.host_call(float, x, returns=float))
    with pytest.raises(dy2st.ConversionError, match="no gradient rule"):
        layer(tensor(2.0)).backward()


def cube(x):
    return x**3


def test_a_gradient_survives_a_reused_buffer():
    x, weights = tensor([1.0, 1.0]), np.ones(2)
    y = dy2st.export.to_torch(lambda x, weights: np.sum(x * weights))(x, weights)
    weights[:] = 100
    y.backward()
    assert x.grad.tolist() == [1, 1]


@pytest.mark.parametrize("change", [{"rate": 2.0}, {"mode": "off"}, {"weights": np.zeros(2)}])
def test_a_captured_value_that_has_changed_is_refused_only_at_a_higher_order(change):
    state = {"rate": 1.0, "mode": "on", "weights": np.ones(2)}

    def scaled(x):
        return np.sum(x * state["weights"]) * (state["rate"] if state["mode"] == "on" else 0.0)

    layer, x = dy2st.export.to_torch(scaled), tensor([1.0, 1.0])
    first, second = layer(x), layer(x)
    state.update(change)
    first.backward()
    assert x.grad.tolist() == [1, 1]
    with pytest.raises(dy2st.ConversionError, match=f"{[*change][0]}.*has changed"):
        torch.autograd.grad(second, x, create_graph=True)


def test_outputs_do_not_overlap():
    def whole_and_last(x):
        y = x * 3
        return y, y[-1:]

    whole, last = dy2st.export.to_torch(whole_and_last)(x := tensor([1.0, 1.0]))
    whole.mul_(2)
    last.sum().backward()
    assert x.grad[1] == last.item() == 3


def test_compile_and_save():
    torch.save(dy2st.export.to_torch(cube), file := io.BytesIO())
    layer, x = torch.load(io.BytesIO(file.getvalue()), weights_only=False), tensor([1.0])
    torch.compile(lambda x: layer(2 * x), backend="eager")(x).backward()
    assert x.grad.tolist() == [24]


def test_cotangents_with_no_memory_of_their_own():
    layer, x = dy2st.export.to_torch(cube), tensor([[1.0], [1.0]])
    (slope,) = torch.autograd.grad(layer(x).abs().sum(), x, create_graph=True)
    assert torch.autograd.grad(slope.sum(), x)[0].tolist() == [[6], [6]]
    torch.nn.functional.embedding(torch.tensor([0]), layer(x), sparse=True).sum().backward()
    assert x.grad.tolist() == [[3], [0]]


def test_a_shape_as_an_argument():
    layer, x = dy2st.export.to_torch(lambda x, shape: 2 * x.reshape(shape)), tensor([1.0] * 4)
    layer(x, torch.zeros(2, 2).shape)[0].sum().backward()
    assert x.grad.tolist() == [2, 2, 0, 0]


def test_autocast_runs_it_in_float32():
    layer, x = dy2st.export.to_torch(cube), tensor([[2.0]], torch.float32)
    with torch.autocast("cpu"):
        y = layer(x @ torch.ones(1, 1))
    y.backward()
    assert (y.dtype, y.item(), x.grad.item()) == (torch.float32, 8, 12)
    with pytest.raises(dy2st.ConversionError, match="bfloat16"):
        layer(x.bfloat16())


@dataclasses.dataclass
class Output:
    value: object


def test_a_result_in_an_object_is_refused():
    with pytest.raises(dy2st.ConversionError, match="arrays in the `Output`"):
        dy2st.export.to_torch(lambda x: Output(2 * x))(tensor([1.0]))
