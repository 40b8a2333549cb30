"""Exported functions give NumPy's results under JAX's transforms."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest

import dy2st
from tests.export.common import PRIMITIVES, WORKLOADS, assert_close, branchy
from tests.saving.models import decay, steered

jax = pytest.importorskip("jax")
jax.config.update("jax_enable_x64", True)

X = np.array([2.0, -1.5, 0.7])


def jitted(function, **options):
    return jax.jit(dy2st.export.to_jax(function), **options)


def check(function, *args, **options):
    with np.errstate(all="ignore"):
        want = function(*args)
    assert_close(jax.tree.leaves(jitted(function, **options)(*args)), jax.tree.leaves(want))


@pytest.mark.parametrize("name", WORKLOADS)
def test_workloads(name):
    args = WORKLOADS[name].inputs()
    sizes = [k for k, argument in enumerate(args) if type(argument) is int]
    check(WORKLOADS[name].run, *args, static_argnums=sizes)


@pytest.mark.parametrize("name", PRIMITIVES)
def test_primitives(name):
    check(*PRIMITIVES[name])


def test_factorisations_and_fourier():
    def spectra(m):
        values = np.linalg.eigvalsh(m), np.linalg.svd(m, compute_uv=False)
        waves = np.fft.fft(m), np.fft.irfft(np.fft.rfft(m), 3)
        return np.linalg.cholesky(m), np.abs(np.linalg.qr(m)[1]), values, waves

    check(spectra, np.array([[4.0, 9.0, 1.5], [1.0, 3.0, 7.0], [0.5, 0.2, 2.0]]))


def test_vmap_and_grad_through_a_bounded_loop():
    batch, exported = np.array([X, X / 9, -X]), dy2st.export.to_jax(branchy)
    reference = dy2st.value_and_grad(dy2st.to_static(branchy, backend="numpy"))
    want = tuple(map(np.array, zip(*(reference(x, 1.2) for x in batch))))
    assert_close(jax.jit(jax.vmap(jax.value_and_grad(exported), (0, None)))(batch, 1.2), want)
    assert_close(jitted(reference)(X, 1.2), reference(X, 1.2))


def test_a_loop_with_a_high_limit_still_stops_early():
    def halve(x):
        for _ in range(2**30):
            if x < 1:
                break
            x = x / 2
        return x

    assert "scan" not in str(jax.make_jaxpr(dy2st.export.to_jax(halve))(12.0))
    assert jitted(halve)(12.0) == 0.75


def test_rules_for_gradients_are_kept():
    x = np.array([0.25, 3.0])
    assert_close(jax.jit(jax.grad(dy2st.export.to_jax(steered)))(x), dy2st.grad(steered)(x))


def test_containers_and_keywords():
    def affine(params, x, *, mode):
        return {"y": params["w"] @ x + params["b"][0], "mode": mode, "same": params["b"]}

    params = {"w": jax.numpy.eye(3), "b": [jax.numpy.ones(3)]}
    result = dy2st.export.to_jax(affine)(params, X, mode="plain")
    assert result.pop("mode") == "plain"
    assert_close(result, {"y": X + 1, "same": [np.ones(3)]})


SHARDED = """
import jax, numpy as np, dy2st
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from tests.export.common import branchy

jax.config.update("jax_enable_x64", True)
batch = np.random.default_rng(0).normal(size=(16, 3))
rows = NamedSharding(Mesh(jax.devices(), ["batch"]), PartitionSpec("batch"))
mapped = jax.jit(jax.vmap(dy2st.export.to_jax(branchy), (0, None)))
result = mapped(jax.device_put(batch, rows), 1.2)
assert [shard.data.shape for shard in result.addressable_shards] == [(4,)] * 4
np.testing.assert_allclose(result, [branchy(x, 1.2) for x in batch])
"""


def test_a_batch_sharded_over_four_devices():
    devices = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    subprocess.run([sys.executable, "-c", SHARDED], env=os.environ | devices, check=True)


def masked(x, k):
    return x[x > 0].sum()


def sized_by_data(x, k):
    return x[:k].sum()


def doubling(x, k):
    while x.sum() < 100:
        x = np.concatenate([x, x])
    return x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (masked, r"`nonzero` with a shape that depends on the data.*x\[x > 0\]"),
        (sized_by_data, r"`view` with a shape that depends on the data.*x\[:k\]"),
        (doubling, "a loop that changes the shape.*while x.sum"),
        (dy2st.grad(lambda x, k: decay(x)), "the gradient of a loop.*no constant bound"),
    ],
)
def test_refusals_name_the_op_and_the_line(function, message):
    with pytest.raises(dy2st.ConversionError, match=f"(?s)JAX cannot express.*{message}"):
        jitted(function)(X, 2)


def test_a_traced_int_never_becomes_a_constant():
    def subsets(x, size):
        return sum(x[first] for first, *_ in itertools.combinations(range(3), size + 1))

    with pytest.raises(dy2st.ConversionError, match="needs `size` as a constant"):
        jitted(subsets)(X, 1)
    check(subsets, X, 1, static_argnums=1)


def test_32_bit_mode_is_an_error():
    with jax.enable_x64(False), pytest.raises(RuntimeError, match="jax_enable_x64"):
        dy2st.export.to_jax(branchy)(X, 1.2)
