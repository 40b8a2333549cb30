"""Code that reads a function's signature, as argument-checking decorators do."""

import functools
import inspect

import numpy as np
import pytest

import dy2st

X = np.array([1.0, -2.0, 3.0])


def model(x, rate=2.0, *, shift=1.0):
    return np.sum(x * x * rate + shift)


class Scaled:
    def total(self, x, factor=2):
        return x.sum() * factor


SIGNATURE, SCALED, SHIFTED = inspect.signature(model), Scaled(), functools.partial(model, shift=3)


def counts_parameters(x):
    counts = [
        len(inspect.signature(it).parameters) for it in (model, SCALED.total, SHIFTED, Scaled)
    ]
    return model(x) * sum(counts) * len(inspect.getfullargspec(model).args)


def reads_defaults(x):
    parameters = inspect.signature(model).parameters.values()
    return model(x) * sum(p.default for p in parameters if p.default is not p.empty)


def binds_and_converts(x):
    bound = SIGNATURE.bind(x, shift=x[0])
    bound.apply_defaults()
    for name, value in bound.arguments.items():
        bound.arguments[name] = np.asarray(value) * 2
    return model(*bound.args, **bound.kwargs)


def catches_a_bad_binding(x):
    try:
        inspect.signature(model).bind(x, speed=1)
    except TypeError:
        return model(**inspect.getcallargs(model, x))


@pytest.mark.parametrize(
    "function", [counts_parameters, reads_defaults, binds_and_converts, catches_a_bad_binding]
)
def test_matches_plain_python(function, dy2st_check):
    dy2st_check(function, X, grad=(0,))


def test_a_signature_follows_new_defaults(monkeypatch):
    (static := dy2st.to_static(reads_defaults, backend="numpy"))(X)
    monkeypatch.setattr(model, "__defaults__", (5.0,))
    assert static(X) == reads_defaults(X)


def test_a_function_that_is_made_inside_is_refused():
    static = dy2st.to_static(lambda x: len(inspect.signature(lambda a, b: x).parameters))
    with pytest.raises(dy2st.ConversionError, match="define it outside"):
        static(X)
