"""What each release stored and offered still works. Its folder is named after its commit.

The folders and `programs.py` never change.
"""

import inspect
import json
import pickle
import pkgutil
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import dy2st
from tests.released import programs

X, STEP = programs.X + 0.01, np.cos(programs.X)


@pytest.fixture(params=sorted(p.parent.name for p in Path(__file__).parent.glob("*/surface.json")))
def release(request):
    return Path(__file__).with_name(request.param)


def assert_is_slope(gradient, function):
    slope = (function(X + 1e-6 * STEP) - function(X - 1e-6 * STEP)) / 2e-6
    assert np.sum(gradient(X) * STEP) == pytest.approx(slope, rel=1e-5)


def test_signatures(release):
    static = dy2st.to_static(programs.settle)
    for name, parameters in json.loads((release / "surface.json").read_text()).items():
        if name.startswith("static."):
            thing = getattr(static, name.removeprefix("static."))
        else:
            thing = pkgutil.resolve_name(f"dy2st.{name}")
        now = list(inspect.signature(thing).parameters) if callable(thing) else []
        assert now[: len(parameters)] == parameters, name


@pytest.mark.parametrize("function", programs.ALL)
def test_printed_source(release, function):
    shown = runpy.run_path(release / "shown.py")[function.__name__]
    assert shown(X) == pytest.approx(function(X))


@pytest.mark.parametrize("function", programs.ALL)
def test_pickles(release, function, monkeypatch):
    monkeypatch.setitem(sys.modules, "programs", programs)
    monkeypatch.setenv("DY2ST_BACKEND", "numpy")
    static, gradient = pickle.loads((release / f"{function.__name__}.pickle").read_bytes())
    assert static(X) == pytest.approx(function(X))
    assert_is_slope(gradient, function)


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("function", programs.ALL)
def test_saved_files(release, function, backend):
    loaded = dy2st.load(release / f"{function.__name__}.dy2st", backend=backend)
    assert loaded(X) == pytest.approx(function(X))
    if backend == "numpy":  # the same graph as the saved gradient's, so it is compiled only once
        assert_is_slope(dy2st.grad(loaded), function)
    gradient = dy2st.load(release / f"{function.__name__}.grad.dy2st", backend=backend)
    assert_is_slope(gradient, function)
