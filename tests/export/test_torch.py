"""A static function is a PyTorch operation with derivatives of every order."""

import numpy as np
import pytest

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


def test_effects_are_not_repeated_by_the_backward_pass():
    def noisy(x):
        print("forward")
        return x.sum()

    with pytest.raises(dy2st.ConversionError, match="calls `print`"):
        dy2st.export.to_torch(noisy)(tensor([1.0])).backward()
