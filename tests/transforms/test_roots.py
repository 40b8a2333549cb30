"""`custom_root` against closed forms."""

import math
import pickle

import numpy as np
import pytest

import dy2st
from dy2st import custom_root, grad, hessian, jacobian, jvp, to_static
from tests.autodiff.helpers import close, op_names, same, vec


def bisect(f, low, high):
    while high - low > 1e-14:
        middle = (low + high) / 2
        low, high = (middle, high) if f(middle) < 0 else (low, middle)
    return low


def cube_less(x, a):
    return x**3 - a


@custom_root(residual=cube_less)
def cube_root(a):
    return bisect(lambda x: cube_less(x, a), 0.0, 8.0)


def test_a_bisection_has_slopes_of_every_order(backend):
    close(grad(cube_root)(8.0), 1 / 12)
    close(grad(grad(cube_root))(8.0), -1 / 144)
    assert "push" not in op_names(grad(cube_root), 8.0)


def test_it_composes_with_forward_mode():
    assert to_static(cube_root)(8.0) == cube_root(8.0)
    close(jvp(cube_root, (8.0,), (3.0,))[1], 1 / 4)
    close(jvp(hessian(cube_root), (8.0,), (1.0,))[1], 10 / 27 / 256)
    close(jacobian(lambda a: dy2st.vmap(cube_root)(a))(vec(1, 8)), np.diag(vec(1 / 3, 1 / 12)))


COUPLING = np.array([[4.0, 1, 0], [-2, 5, 1], [0, 1, 3]])


def relax(stiffness, load):
    matrix, x = COUPLING + np.diag(stiffness), np.zeros(3)
    while np.abs(matrix @ x - load).max() > 1e-14:
        for i in range(3):
            x[i] += (load[i] - matrix[i] @ x) / matrix[i, i]
    return x


def imbalance(x, stiffness, load):
    return COUPLING @ x + stiffness * x - load


def directly(stiffness, load):
    return np.linalg.solve(COUPLING + np.diag(stiffness), load)


def test_a_vector_relaxation(backend):
    def energy(solver):
        return lambda stiffness, load: np.sum(np.sin(solver(stiffness, load)))

    solver, point = custom_root(relax, residual=imbalance), (vec(1, 2, 0.5), vec(1, -2, 3))
    close(grad(energy(solver), (0, 1))(*point), grad(energy(directly), (0, 1))(*point))
    close(
        hessian(energy(solver))(*point),
        to_static(hessian(energy(directly)), backend="numpy")(*point),
    )


def test_the_residual_may_close_over_what_is_differentiated():
    def distance(p):
        side = np.sqrt(p[0])

        def excess(x):
            return x * x - side * side * p[1]

        return custom_root(lambda: bisect(excess, 0.0, 9.0), residual=excess)()

    close(hessian(distance)(vec(2, 3)), hessian(lambda p: np.sqrt(p[0] * p[1]))(vec(2, 3)))


def test_independent_equations_need_no_matrix():
    @custom_root(residual=lambda e, m, eccentricity: e - eccentricity * np.sin(e) - m)
    def anomaly(m, eccentricity):
        e = m.copy()
        for _ in range(60):
            e = m + eccentricity * np.sin(e)
        return e

    slope, m = grad(lambda m: anomaly(m, eccentricity=0.3).sum()), np.linspace(0, 3, 50)
    close(slope(m), 1 / (1 - 0.3 * np.cos(anomaly(m, 0.3))))
    assert "solve" not in op_names(slope, m)


def test_a_root_may_be_a_tree_with_complex_parts():
    def solver(a):
        return {"z": np.sqrt(a + 1j), "pair": [np.float32(2) * np.float32(a), 3]}

    def residual(root, a):
        return root["z"] ** 2 - a - 1j, root["pair"][0] - 2 * a

    def loss(solver, a):
        root = solver(a)
        return root["z"].imag * root["pair"][0] + root["z"].real

    slope = grad(loss, 1)
    np.testing.assert_allclose(
        slope(custom_root(solver, residual=residual), 2.0), slope(solver, 2.0)
    )


def test_only_the_solver_has_effects(capsys):
    counts = np.zeros(1)

    def noisy(x, a):
        print("called")
        counts[0] += 1
        return x - a

    same(grad(custom_root(lambda a: noisy(a, 0.0), residual=noisy))(2.0), 1.0)
    assert capsys.readouterr().out == "called\n" and counts[0] == 1


def test_a_solver_in_plain_python():
    def solver(a):
        return dy2st.host_call(math.sqrt, a, returns=float)

    close(grad(grad(custom_root(solver, residual=lambda x, a: x * x - a)))(4.0), -1 / 32)


def test_it_survives_pickling_and_saving(tmp_path):
    dy2st.save(to_static(cube_root), path := tmp_path / "root.dy2st", 8.0)
    for function in (dy2st.load(path), pickle.loads(pickle.dumps(cube_root))):
        close(grad(grad(function))(8.0), -1 / 144)


def test_a_residual_of_another_size_is_an_error_of_the_gradient():
    solver = custom_root(lambda a: a * 1.0, residual=lambda x, a: (x - a)[:2])
    same(to_static(solver)(vec(1, 2, 3)), vec(1, 2, 3))
    with pytest.raises(ValueError, match="has 2 real numbers, but its root has 3"):
        jacobian(solver)(vec(1, 2, 3))
