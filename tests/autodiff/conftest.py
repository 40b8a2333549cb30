import pytest


@pytest.fixture(autouse=True)
def numpy_back_end(monkeypatch):
    """Transforms act on graphs, so only the tests that ask for `backend` pay for compiling."""
    monkeypatch.setenv("DY2ST_BACKEND", "numpy")


@pytest.fixture(params=["numpy", "native"])
def backend(request, monkeypatch, numpy_back_end):
    monkeypatch.setenv("DY2ST_BACKEND", request.param)
    return request.param
