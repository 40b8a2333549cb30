"""Exported functions give NumPy's results under JAX's transforms."""

import itertools
import os
import subprocess
import sys
from collections import OrderedDict

import numpy as np
import pytest

import dy2st
from tests.export import sweep
from tests.export.common import (
    FAILING,
    PRIMITIVES,
    WORKLOADS,
    assert_close,
    branchy,
    solve_or_zeros,
)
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


@pytest.mark.parametrize("dtype", sweep.DTYPES, ids=str)
def test_every_operation_on_every_dtype(dtype):
    x, operations = sweep.edges(dtype), sweep.operations(dtype)
    got = jitted(lambda x: sweep.applied(x, operations))(x)
    with np.errstate(all="ignore"):
        for name, want in sweep.applied(x, operations).items():
            sweep.assert_numpys(name, got[name], want, flushed=True)


def test_nan_on_the_right_is_not_a_singular_matrix():
    check(solve_or_zeros, np.eye(2), np.array([np.nan, 1]))


@pytest.mark.parametrize("name", FAILING)
def test_a_call_fails_where_python_raises(name):
    function, good, bad, error = FAILING[name]
    check(function, *good)
    with pytest.raises(error, match=r"at common.py:\d+"):
        dy2st.export.to_jax(function)(*map(jax.numpy.asarray, bad))
    with pytest.raises(Exception, match=rf"{error.__name__} at common.py:\d+"):
        jax.block_until_ready(jitted(function)(*bad))


def test_checks_under_vmap_and_grad():
    def guarded(x, k):
        return dy2st.checkpoint(lambda x: x[k] ** 2)(x) if k < 9 else 0.0 * x[0]

    slopes = jax.jit(jax.vmap(jax.grad(dy2st.export.to_jax(guarded)), (None, 0)))
    assert slopes(X, np.array([0, 9])).tolist() == [[4, 0, 0], [0, 0, 0]]
    with pytest.raises(Exception, match="IndexError"):
        jax.block_until_ready(slopes(X, np.array([0, 3])))


def test_a_counter_needs_no_check():
    def halvings(x):
        count = 0
        while x > 1:
            x, count = x / 2, count + 1
        return count

    assert "callback" not in str(jax.make_jaxpr(dy2st.export.to_jax(halvings))(9.0))


def in_a_branch(x):
    if x > 0:
        while x < 1:
            x = x * 2
    return x


def in_a_loop(x):
    while 0 < x < 1:
        while x < 1:
            x = x * 2
    return x


@pytest.mark.parametrize("function", [in_a_branch, in_a_loop])
def test_vmap_does_not_run_a_loop_that_python_would_not_reach(function):
    mapped = jax.jit(jax.vmap(dy2st.export.to_jax(function)))
    assert mapped(np.array([0.3, 0.0, -1.0])).tolist() == [1.2, 0.0, -1.0]


LAYERS = {"input": np.array([[1.0, 2], [0, 1]]), "hidden": np.array([[0.0, 1], [1, 0]])}


def in_order(x, layers):
    for weights in layers.values():
        x = weights @ x
    return x


def test_dicts_and_keywords_keep_their_order():
    x, want = X[:2], in_order(X[:2], LAYERS)
    assert_close(dy2st.export.to_jax(in_order)(x, LAYERS), want)
    assert_close(dy2st.export.to_jax(lambda x, **named: in_order(x, named))(x, **LAYERS), want)
    assert_close(jitted(in_order)(x, OrderedDict(LAYERS)), want)
    assert list(dy2st.export.to_jax(lambda x: {"b": x, "a": -x})(x)) == ["b", "a"]


def test_an_order_that_jit_has_lost_is_refused():
    with pytest.raises(dy2st.ConversionError, match="which JAX sorts"):
        jitted(in_order)(X[:2], LAYERS)
    with pytest.raises(dy2st.ConversionError, match="which JAX sorts"):
        jitted(lambda **named: list(named.values())[1])(a=X, c=X, b=X)


def test_a_dict_whose_order_does_not_matter():
    def train(params, x):
        params = {name: value / 2 for name, value in params.items()}
        moments = {name: 0 * value for name, value in params.items()}
        while sum(np.sum(value**2) for value in params.values()) > 1:
            moments = {name: 0.1 * moments[name] + params[name] for name in params}
            params = {name: value - 0.3 * moments[name] for name, value in params.items()}
        return params, in_order(x, {name: params[name] for name in sorted(params)})

    check(train, LAYERS | {"last": np.eye(2)}, X[:2])


def test_strict_promotion():
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        check(lambda x, y: (x > y, x + y), np.ones((2, 2)), np.ones(2, np.int8))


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


def test_special_functions_that_jax_has_and_one_that_it_lacks():
    special = pytest.importorskip("scipy.special")
    check(lambda x: special.gammaln(x) * special.expit(x) + special.ndtr(x[0]), X)
    with pytest.raises(dy2st.ConversionError, match="JAX cannot express `j0`"):
        jitted(lambda x: special.j0(x))(X)
