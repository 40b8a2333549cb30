"""`to_static` itself: its options, its cache and its warnings."""

import os
import warnings

import numpy as np
import pytest

import dy2st


def opaque(x):
    return x + os.system("")


def test_a_fallback_warns_once_and_does_not_trace_again(caplog):
    static = dy2st.to_static(opaque, fallback=True)
    with caplog.at_level("INFO", "dy2st"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert [static(k) for k in range(3)] == [opaque(k) for k in range(3)]
    assert len(caught) == 1 and "system" in str(caught[0].message)
    assert caplog.text.count("tracing <") == 1


def test_disabling_runs_plain_python(monkeypatch):
    monkeypatch.setenv("DY2ST_DISABLE", "1")
    assert dy2st.to_static(opaque)(1) == opaque(1)


def test_repeated_tracing_warns_once_and_names_the_argument():
    static = dy2st.to_static(lambda x, kind: x + kind.size, backend="numpy")
    with pytest.warns(RuntimeWarning, match="`kind` changes") as caught:
        assert [static(1.0, type("Kind", (), {"size": k})) for k in range(12)] == list(range(1, 13))
    assert len(caught) == 1


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_the_cache_counts_and_clears(backend):
    static = dy2st.to_static(lambda x: x * 2, backend=backend)
    for x in (1.0, 2.0, 3, 4.0, 5):
        assert static(x) == x * 2
    assert static.cache_info() == (3, 2, 2)
    static.cache_clear()
    assert static.cache_info() == (0, 0, 0) and static(1.0) == 2


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"backend": "gpu"}, ValueError, "backend must be one of"),
        ({"input_spec": dy2st.InputSpec([2])}, TypeError, "must be a list"),
        ({"input_spec": [dy2st.InputSpec([2])] * 2}, TypeError, "2 entries for 1"),
    ],
)
def test_bad_options_are_named(options, error, text):
    with pytest.raises(error, match=text):
        dy2st.to_static(lambda x: x, **options)(np.ones(2))


def test_equal_ranges_and_sets_are_told_apart():
    static = dy2st.to_static(lambda span, members: (span.stop, max(members)), backend="numpy")
    for args in [(range(0), frozenset([1])), (range(5, 5), frozenset([1.0]))]:
        assert repr(static(*args)) == repr(static.__wrapped__(*args))
