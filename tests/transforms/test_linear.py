"""`vjp`, `jvp`, `jacobian` and `hessian`."""

import pickle

import numpy as np
import pytest

from dy2st import (
    ConversionError,
    InputSpec,
    custom_vjp,
    grad,
    hessian,
    host_call,
    jacobian,
    jvp,
    to_static,
    vjp,
    vmap,
)
from dy2st.autodiff.calls import with_callees
from tests.autodiff.helpers import POINTS, close, numeric_jacobian, same, vec, winding, winding_loss

V = vec(0.3, -1, 2)


def test_all_four_agree_with_finite_differences(backend):
    jacobian_of, hessian_of = jacobian(winding), hessian(winding_loss)
    for x in POINTS:
        want = numeric_jacobian(winding, x)
        close(jacobian_of(x), want)
        value, pullback = vjp(winding, x)
        same(value, winding(x))
        close(pullback(V)[0], V @ want)
        close(pullback(2 * V)[0], 2 * V @ want)
        value, tangent = jvp(winding, (x,), (V,))
        same(value, winding(x))
        close(tangent, want @ V)
        close(hessian_of(x), numeric_jacobian(to_static(grad(winding_loss), backend="numpy"), x))


def test_they_compose():
    x = POINTS[0]
    first, second = jacobian(winding)(x), hessian(winding_loss)(x)
    close(jvp(grad(winding_loss), (x,), (V,))[1], second @ V)
    close(grad(lambda z: jvp(winding_loss, [z], [V])[1])(x), second @ V)
    close(grad(lambda z: vjp(winding_loss, z)[1](1.0)[0] @ V)(x), second @ V)
    close(vmap(lambda v: jvp(winding, (x,), (v,))[1], out_axes=1)(np.eye(3)), first)
    close(to_static(lambda z: vmap(vjp(winding, z)[1])(np.eye(3))[0])(x), first)
    close(jvp(lambda z: jvp(winding_loss, (z,), (V,))[1], (x,), (V,))[1], V @ second @ V)
    close(jacobian(hessian(winding_loss))(x), numeric_jacobian(hessian(winding_loss), x))


def test_a_pullback_is_a_function_like_any_other():
    _, pullback = vjp(winding, POINTS[0])
    want = jacobian(winding)(POINTS[0])
    close(vmap(pullback)(np.eye(3))[0], want)
    close(grad(lambda v: pullback(v)[0] @ V)(V), want @ V)
    close(pickle.loads(pickle.dumps(pullback))(V)[0], V @ want)


def test_a_pullback_keeps_the_values_that_its_function_saw():
    x, factor = vec(1, 2), vec(3, 4)
    value, pullback = vjp(lambda z: np.exp(z * 0) * z * z * factor, x)
    x[:], factor[:], value[:] = 0, 0, 0
    same(pullback(vec(1, 1)), (vec(6, 16),))


def test_pullbacks_of_one_graph_with_different_sizes_meet_in_another():
    static = to_static(lambda x: x[1:] * x[:-1], input_spec=[InputSpec(["n"])])
    (_, short), (_, long) = vjp(static, vec(1, 2)), vjp(static, vec(1, 2, 3, 4))

    @to_static
    def both():
        (a,), (b,) = short(np.ones(1)), long(np.ones(3))
        return a, b, len(a) == len(b)

    same(both(), (vec(2, 1), vec(2, 4, 6, 3), False))


def test_a_pullback_that_depends_on_the_path():
    def either(x):
        return vjp(np.sin, x)[1] if x[0] > 0 else vjp(lambda z: z * z, 2 * x)[1]

    for x, want in [(vec(1, 2), np.cos(vec(1, 2))), (vec(-1, 2), vec(-4, 8))]:
        same(to_static(either)(x)(np.ones(2)), (want,))
        same(to_static(lambda z: either(z)(np.ones(2)))(x), (want,))


def test_trees_aux_and_missing_cotangents():
    def f(params, t):
        return {"scaled": params[0] * t, "count": 3, "square": t * t}, "note"

    primals = [vec(1, 2), np.float32(1)], 3.0
    value, pullback, aux = vjp(f, *primals, has_aux=True)
    same((value, aux), f(*primals))
    cotangent = {"square": None, "scaled": [1, 1], "count": None}
    same(pullback(cotangent), ([vec(3, 3), np.float32(0)], 3.0))
    tangents = jvp(f, primals, ([vec(1, 0), None], 1.0), has_aux=True)[1:]
    same(tangents, ({"scaled": vec(4, 2), "count": None, "square": 6.0}, "note"))
    blocks = {"scaled": vec(1, 2), "count": None, "square": 6.0}
    same(jacobian(f, argnums=1, has_aux=True)(*primals), (blocks, "note"))


def test_shapes_of_jacobians_and_hessians():
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
    want = np.eye(6, dtype=np.float32).reshape(2, 3, 2, 3).swapaxes(0, 1)
    same(jacobian(lambda m: m.T)(matrix), want)
    same(jacobian(lambda x: x[x > 5])(vec(1, 2)), np.zeros((0, 2)))
    blocks = hessian(lambda x, t: (x * x).sum() * t**2, argnums=(0, 1))(vec(1, 2), 3.0)
    same(blocks, ((18 * np.eye(2), vec(12, 24)), (vec(12, 24), 10.0)))


def test_a_result_whose_type_depends_on_the_data():
    def f(x):
        return x * x if x[0] > 0 else x.sum()

    same(jacobian(f)(vec(1, 2)), np.diag(vec(2, 4)))
    same(jacobian(f)(vec(-1, 2)), vec(1, 1))
    same(vjp(f, vec(1, 2))[1](vec(1, 1)), (vec(2, 4),))
    same(vjp(f, vec(-1, 2))[1](2.0), (vec(2, 2),))
    same(jvp(f, (vec(-1, 2),), (vec(1, 2),))[1], np.float64(3))


def test_complex_values():
    x, v = np.array([1 + 2j, 0.5 - 1j]), np.array([0.5j, 2 + 1j])
    same(jvp(lambda z: z * z + np.conj(z), (x,), (v,))[1], 2 * x * v + np.conj(v))
    same(grad(lambda z: (np.abs(z) ** 2).sum())(x), 2 * np.conj(x))


@pytest.mark.parametrize(
    "derivative",
    [
        lambda f, x: [vjp(f, x)[1](row)[0] for row in [np.ones(2)]][0],
        lambda f, x: sum(map(lambda row, back=vjp(f, x)[1]: back(row)[0], np.eye(2))),  # noqa: B008
        lambda f, x: jvp(f, (x,), (np.ones(2),))[1],
        lambda f, x: jacobian(f)(x).sum(0),
    ],
    ids=["vjp", "two pullback calls", "jvp", "jacobian"],
)
@pytest.mark.parametrize("inside", [False, True])
def test_effects_happen_once(derivative, inside, capsys):
    counts = np.zeros(1)

    def f(x):
        for _ in range(4):
            print("trip")
            counts[0] += 1
            x = x * counts[0]
        return x

    same((to_static(derivative) if inside else derivative)(f, vec(1, 2)), vec(24, 24))
    assert capsys.readouterr().out == "trip\n" * 4 and counts[0] == 4


def test_a_fresh_lambda_needs_no_new_trace(caplog):
    caplog.set_level("INFO", "dy2st")
    for factor in (2.0, 3.0, 4.0):
        same(vjp(lambda x: x * factor, 1.0)[1](1.0), (factor,))  # noqa: B023
    assert len([text for text in caplog.messages if text.startswith("tracing")]) == 2


def test_errors():
    _, pullback = vjp(lambda x: (x, x), vec(1, 2))
    with pytest.raises(ValueError, match=r"`result\[1\]` has shape \(3,\), not \(2,\)"):
        pullback((vec(1, 2), V))
    with pytest.raises(ConversionError, match="cotangent does not have the structure of `result`"):
        pullback(vec(1, 2))
    with pytest.raises(ValueError, match=r"tangent for `x` has shape \(\), not \(3,\)"):
        jvp(winding, (V,), (1.0,))
    with pytest.raises(TypeError, match="1 primals, but 2 tangents"):
        jvp(winding, (V,), (V, V))
    with pytest.raises(TypeError, match="as tuples or lists"):
        jvp(winding, V, V)
    with pytest.raises(ConversionError, match="is complex"):
        jacobian(lambda x: x * 1j)(V)
    with pytest.raises(ConversionError, match="length depends on the data"):
        jacobian(lambda x, n: [x * k for k in range(n)])(V, 3)


@pytest.mark.parametrize("clipped", [lambda g: np.clip(g, -1, 1), lambda g: np.where(g > 0, g, 0)])
def test_jvp_refuses_a_rule_that_is_not_linear(clipped):
    function = custom_vjp(np.sin, backward=lambda g, y, x: clipped(g))
    with pytest.raises(ConversionError, match="not linear"):
        jvp(function, (vec(1, 2),), (vec(3, 4),))


def test_jvp_refuses_a_rule_with_an_offset():
    function = custom_vjp(np.sin, backward=lambda g, y, x: g * np.cos(x) + 0.01 * x)
    same(jvp(function, (vec(0),), (vec(3),))[1], vec(3))
    with pytest.raises(ConversionError, match="not linear"):
        jvp(function, (vec(1),), (vec(3),))


def test_a_jacobian_goes_by_rows_through_a_rule_that_is_not_linear():
    clipped = custom_vjp(lambda x: x * 1.0, backward=lambda g, y, x: np.clip(g, -1, 1))
    same(jacobian(lambda t: vec(0.5, 3) * clipped(t))(1.0), vec(0.5, 1))


def mixing(x, count):
    return np.sin(np.outer(np.arange(count), x).sum(1) + np.cumsum(x)[-1] ** 2)


@pytest.mark.parametrize(("columns", "rows", "loops"), [(3, 40, 0), (14, 40, 1), (14, 2, 1)])
def test_a_jacobian_takes_few_passes(columns, rows, loops, backend):
    slopes, x = jacobian(lambda x: mixing(x, len(shape))), np.linspace(0, 0.1, columns)
    shape = np.zeros(rows)
    close(slopes(x), numeric_jacobian(lambda x: mixing(x, rows), x))
    trips = [node.inputs[0].data for node in slopes.graph(x).walk() if node.op.name == "while"]
    assert trips == [min(rows, -(-columns // 4))] * loops


def test_sizes_that_vary_choose_the_mode_in_each_call():
    slopes = jacobian(to_static(mixing, input_spec=[InputSpec(["n"])]))
    for columns, rows in [(2, 9), (9, 2), (5, 5), (3, 0)]:
        x = np.linspace(0, 0.1, columns)
        close(slopes(x, rows), numeric_jacobian(lambda x: mixing(x, rows), x))  # noqa: B023
    assert slopes.cache_info().misses == 1


def test_tangents_that_need_the_whole_pullback():
    def spectrum(p):
        u, _, _ = np.linalg.svd(np.outer(V, p) + np.eye(3, 2))
        vectors = np.linalg.eigh(np.diag(V) + 1j * p[0] * np.tri(3))[1]
        return u[:, 0] ** 2 + np.abs(vectors[1]) ** 2

    want = numeric_jacobian(spectrum, p := vec(0.3, 0.8))
    close(jvp(spectrum, (p,), (p,))[1], want @ p)
    close(jacobian(spectrum)(p), want)


def test_tangents_pass_through_a_graph_function():
    def stage(y, rate):
        while y.sum() < 20:
            y = y * 1.3 + np.sin(y[::-1] * rate) ** 2 + np.exp(-y * y) / (1 + rate * rate)
        return np.tanh(y / 20) + np.cos(y[0] * rate) ** 2 + np.sqrt(y @ y) / 50

    def stages(p):
        y = stage(stage(stage(stage(stage(V * V, p[0]), p[1]), p[0]), p[1]), p[0])
        return stage(stage(stage(stage(stage(y, p[0]), p[1]), p[0]), p[1]), p[0])

    slopes, p = jacobian(stages), vec(0.03, 0.02)
    np.testing.assert_allclose(slopes(p), numeric_jacobian(stages, p), rtol=1e-5)
    (entry,) = slopes._graphs.entries
    ops = {node.op.name for node in with_callees(entry.program.graph.walk())}
    assert "invoke" in ops and "push" not in ops


def test_a_missing_rule_is_refused_only_where_a_tangent_needs_it():
    def rounded(x):
        return host_call(round, x, 1, returns=float)

    same(jvp(lambda x: x * x if rounded(x) > 1 else x, (2.0,), (1.0,)), (4.0, 4.0))
    with pytest.raises(ConversionError, match="no gradient rule"):
        jvp(rounded, (2.0,), (1.0,))
