"""`to_c` gives Python's values with nothing but a C compiler, and its errors as codes."""

import os
import re

import numpy as np
import pytest

import dy2st
from dy2st.cli import main
from dy2st.support.trees import leaves_of
from tests.export.c_programs import build
from tests.export.common import WORKLOADS

WEIGHTS = np.sin(np.arange(900.0)).reshape(30, 30)
X = np.cos(np.arange(30.0))


def model(x, rate, unused, exact):
    if rate < 0:
        raise ValueError("negative rate")
    matrix = WEIGHTS + rate * np.diag(x)
    while np.abs(x).max() > 0.1:
        x = np.tanh(x) / 2
    positive = matrix @ matrix.T + np.eye(30)
    terms = (
        np.linalg.solve(matrix, x) @ np.sort(x),
        np.linalg.slogdet(positive)[1],
        np.cbrt(x[np.argmax(x)]),
    )
    return (
        sum(terms)
        + exact * np.linalg.cholesky(positive)[-1, -1]
        + np.linalg.det(dy2st.stop_gradient(matrix))
    )


def test_a_gradient_matches_and_errors_are_codes(tmp_path):
    function, args = dy2st.value_and_grad(model, (0, 1)), (X, 2.0, np.ones(2), True)
    run = build(function, args, function(*args), tmp_path)
    for given in (args, (-3 * X, 0.5, *args[2:])):
        code, results = run(*given)
        assert code == 0
        for got, want in zip(results, leaves_of(function(*given)), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-12)
    header = (tmp_path / "model.h").read_text()
    assert "int model(const double *x, double rate, const double *unused, bool exact, " in header
    assert run(X, -1.0, *args[2:])[0] == int(re.search(r"(\d+): ValueError", header)[1])
    assert run(*args[:3], False)[0] == 2


REFUSED = {
    "runs in Python": lambda x: print(x) or x,
    "depends on the data": lambda x: x[x > 0],
    "without a library": lambda x: np.fft.rfft(x).real,
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_c_cannot_take_is_refused_at_its_line(reason, tmp_path):
    with pytest.raises(dy2st.ConversionError, match=reason) as refusal:
        dy2st.export.to_c(REFUSED[reason], tmp_path / "model", X)
    assert refusal.value.location.file == __file__ and not list(tmp_path.iterdir())


def test_names_stay_text(tmp_path):
    def odd(double, größe):
        return {"*/ #error": double + größe}

    assert build(odd, (1.0, 2.0), 0.0, tmp_path, flags=[])(1.0, 4.0) == (0, [5])
    with pytest.raises(ValueError, match="cannot name"):
        dy2st.export.to_c(odd, tmp_path / "my-model", 1.0, 2.0)


def test_the_command_writes_c_and_saved_files(tmp_path):
    (source := tmp_path / "squares.py").write_text("def total(x):\n    return (x * x).sum()\n")
    for name in ("push.c", "slope.dy2st"):
        arguments = [f"{source}:total", "-i", "float64[2]", "--grad", "-o", str(tmp_path / name)]
        assert main(["export", *arguments]) == 0
    assert "int push(const double *x, double *result);" in (tmp_path / "push.h").read_text()
    assert dy2st.load(tmp_path / "slope.dy2st")(np.ones(2)).tolist() == [2, 2]


@pytest.mark.skipif(not os.environ.get("DY2ST_SLOW_EXPORTS"), reason="slow; see tox -e c")
@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_and_its_gradient_match(name, tmp_path):
    run, wanted, args = WORKLOADS[name].run, WORKLOADS[name].GRAD, WORKLOADS[name].inputs()
    function = dy2st.value_and_grad(run, wanted) if wanted else dy2st.to_static(run)
    code, results = build(function, args, static := function(*args), tmp_path)(*args)
    assert code == 0
    for got, want in [*zip(results, leaves_of(static), strict=True), (results[0], run(*args))]:
        tolerance = 1e-3 if got.dtype == np.float32 else 1e-7
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * np.abs(want).max())
