"""Every function in tests/cases does what plain Python does, on both back ends."""

import copy
import sys

import numpy as np
import pytest

import dy2st
from dy2st.testing.observing import differences, disagreements, observe
from tests.cases import all_cases

CASES = all_cases()


def run(case, k, function):
    if case.between:
        case.between(k)
    seen = observe(function, case.calls[k])
    scope = vars(sys.modules[case.function.__module__])
    return seen, {
        n: copy.copy(v) for n, v in scope.items() if isinstance(v, np.ndarray | int | float)
    }


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_values(case, backend):
    static = dy2st.to_static(case.function, backend=backend)
    for k in [*range(len(case.calls))] * 2:
        (want, want_globals), (got, got_globals) = (
            run(case, k, f) for f in (case.function, static)
        )
        if k in case.refused:
            assert isinstance(got.error, dy2st.ConversionError)
            assert got.error.location.file == sys.modules[case.function.__module__].__file__
            continue
        if isinstance(got.error, dy2st.ConversionError):
            raise got.error
        assert not [*disagreements(want, got, case.lifted)]
        assert not [*differences(want_globals, got_globals, "globals")]
    assert static.cache_info().misses <= (1 if case.one_graph else len(case.calls))


@pytest.mark.parametrize("case", [case for case in CASES if case.grad], ids=lambda case: case.name)
def test_gradients(case, dy2st_check):
    for call in case.calls:
        dy2st_check(case.function, *call, grad=case.grad, order=case.order)
