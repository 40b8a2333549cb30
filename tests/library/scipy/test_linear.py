"""What no row of the table shows of the solvers and filters: sizes, state and warnings."""

import numpy as np
import pytest

import dy2st
from dy2st.testing.observing import differences
from tests.library.numpy.programs import arguments, function_of, parameters_of
from tests.library.scipy.table import MODULES

linalg, ndimage, sp = MODULES["linalg"].linalg, MODULES["ndimage"].ndimage, MODULES["sparse"].sp
spsolve, splu = MODULES["sparse"].spsolve, MODULES["sparse"].splu


def noise(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape)


def agree(static, *args):
    assert not list(differences(static.__wrapped__(*args), static(*args), "result"))


def python_in(function, *args):
    report = str(dy2st.to_static(function, backend="native").explain(*args))
    return [line for line in report.splitlines() if "callback:" in line]


def every_routine(a, b, rows, columns):
    size = len(a)
    heavy = a + size * np.eye(size)
    matrix = sp.csc_array((a[0].repeat(3), (rows, columns)), (size, size)) + 9 * sp.eye(size)
    return (
        linalg.lu_solve(linalg.lu_factor(a), b, trans=1),
        linalg.solve_triangular(heavy, b[:, 0], lower=True),
        linalg.solve_banded((2, 1), a[:4] + [[0], [2], [0], [0]], b),
        splu(matrix).solve(b, "T") + spsolve(matrix, b) + matrix @ b,
        ndimage.convolve(a, b[:3]),
    )


def test_the_native_routines_at_any_size():
    """The small sizes stay in line, and the large ones go to BLAS."""
    shapes = ["n", "n"], ["n", 2], [None], [None]
    spec = [dy2st.InputSpec(shape, kind) for shape, kind in zip(shapes, "ddll")]
    static = dy2st.to_static(every_routine, input_spec=spec, backend="native")
    for size in (4, 50):
        rows, columns = np.random.default_rng(0).integers(size, size=(2, 3 * size))
        rows[:size] = 1  # a long row, in no order
        agree(static, noise(size, size), noise(size, 2), rows, columns)
    assert static.cache_info().misses == 1


def test_a_wide_band():
    static = dy2st.to_static(lambda ab, b: linalg.solve_banded((33, 2), ab, b), backend="native")
    agree(static, noise(36, 70) + 4 * (np.arange(36) == 2)[:, None], noise(70))


def diffused(rate, u):
    for _ in range(9):
        bands = [-rate * u[1:] ** 2, 3.0, -rate]
        u = spsolve(sp.diags(bands, [-1, 0, 1], shape=(len(u), len(u)), format="csr"), u)
    return u


def test_a_narrow_sparse_matrix_needs_no_scipy(dy2st_check):
    dy2st_check(diffused, 0.3, noise(5))
    assert "sparse_factors" not in str(dy2st.to_static(diffused).graph(0.3, noise(5)))


def test_a_matrix_that_a_loop_does_not_change_is_factored_once():
    def stepped(matrix, u):
        for _ in range(9):
            u = spsolve(matrix, u)
        return u

    graph = dy2st.to_static(stepped).graph(MODULES["sparse"].CSR, noise(4))
    assert "sparse_factors" in [node.op.name for node in graph.body.nodes]


def test_a_matrix_from_outside_stays_live():
    state = {"matrix": sp.csr_array(np.triu(noise(3, 3)))}
    static = dy2st.to_static(lambda x: state["matrix"] @ x)
    for change in (
        lambda: None,
        lambda: state["matrix"].data.fill(2),
        lambda: state["matrix"].setdiag([0, 5, 0]),
        lambda: state["matrix"].eliminate_zeros(),
        lambda: state.update(matrix=sp.coo_matrix(noise(2, 3))),
    ):
        change()
        agree(static, noise(3))


def test_the_data_of_an_argument_may_be_written(dy2st_check):
    def rescaled(matrix, x):
        matrix.data[:] = x
        return x @ matrix @ x

    dy2st_check(rescaled, sp.csr_matrix(np.eye(3)[::-1]), noise(3), grad=1)


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_an_index_out_of_range_is_never_followed(backend):
    matrix, static = sp.csr_array(np.eye(3)), dy2st.to_static(lambda a, x: a @ x, backend=backend)
    matrix.indices[1] = 10**9
    with pytest.raises(dy2st.ConversionError):
        static(matrix, np.ones(3))


def test_an_entry_that_is_zero_keeps_its_slope():
    def total(rate):
        return ((sp.diags([rate], [1], shape=(3, 3)).tocsr() + sp.eye(3)) @ np.ones(3)).sum()

    assert dy2st.grad(total)(0.0) == 2
    assert np.isnan(dy2st.grad(lambda a: sp.csr_array(a).sum())(np.eye(2))[0, 1])


@pytest.mark.parametrize(
    ("function", "category"),
    [
        (lambda s: linalg.solve(linalg.hilbert(14) * s, np.ones(14)), "LinAlgWarning"),
        (lambda s: linalg.lu_factor(np.ones((2, 2)) * s), "LinAlgWarning"),
        (lambda s: spsolve(sp.eye(2) * s, np.ones(2)), "SparseEfficiencyWarning"),
        (lambda s: spsolve(sp.eye(2).tocsr() * (s - 1), np.ones(2)), "MatrixRankWarning"),
    ],
)
def test_scipys_warnings_are_given(function, category):
    with pytest.warns() as caught:
        dy2st.to_static(function, backend="numpy")(1.0)
    assert [warning.category.__name__ for warning in caught] == [category]


@pytest.mark.parametrize(
    ("part", "line"),
    [
        ("linalg", "z = x * 2; linalg.solve(A, z, overwrite_b=True), z"),
        ("linalg", "linalg.schur(A, overwrite_a=True)"),
        ("linalg", "lapack.dpotrf(A.T, 0, 1, 1)"),
        ("sparse", "K = CSR * s + OLD; K.data[0] = 9; K @ x"),
        ("sparse", "(CSR * s - CSR * s) @ (x * np.inf)"),
    ],
)
def test_what_only_scipys_own_storage_could_tell_is_refused(part, line):
    static = dy2st.to_static(function_of(line, MODULES[part]), backend="numpy")
    with pytest.raises(dy2st.ConversionError):
        static(*map(arguments().get, parameters_of(line)))


def fitted(a, b):
    smooth = ndimage.gaussian_filter(b, 0.6)
    return linalg.cho_solve(linalg.cho_factor(a), smooth) + linalg.lu_solve(linalg.lu_factor(a), b)


def test_a_file_holds_the_solves(tmp_path):
    args = arguments()["A"], noise(4, 2)
    dy2st.save(dy2st.to_static(fitted), tmp_path / "fitted.dy2st", *args)
    np.testing.assert_allclose(dy2st.load(tmp_path / "fitted.dy2st")(*args), fitted(*args))
    assert not python_in(fitted, *args)
