"""A graph's library goes when the graph does, and a transform that is made anew finds its graph."""

import gc
import logging
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

import dy2st
from dy2st.caching import graphs


def mapped_libraries():
    gc.collect()
    return {line.split()[5] for line in Path("/proc/self/maps").open() if "/dy2st-" in line}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_old_graphs_are_dropped_and_unloaded(monkeypatch):
    monkeypatch.setattr(graphs, "MAX_GRAPHS", 3)
    dy2st.to_static(lambda: 0, backend="native")()
    before, static = mapped_libraries(), dy2st.to_static(lambda x, kind: x[0], backend="native")
    for kind in (int, float, str, list, dict):
        assert static(np.ones(1), kind) == 1
    assert static.cache_info()[1:] == (5, 3)
    assert len(mapped_libraries() - before) == 3
    static.cache_clear()
    assert not mapped_libraries() - before


def test_a_class_that_holds_its_own_graph_is_collected():
    def make():
        class Failure(Exception):
            @staticmethod
            def check(x):
                if x < 0:
                    raise Failure(x)

        Failure.static = dy2st.to_static(Failure.check, backend="native")
        Failure.static(1.0)
        return weakref.ref(Failure)

    failure = make()
    gc.collect()
    assert failure() is None


def test_a_gradient_written_inside_a_loop_is_traced_once(caplog):
    with caplog.at_level(logging.INFO, "dy2st"):
        for rate in (1.0, 2.0, 3.0):
            assert dy2st.grad(lambda x: rate * x * x)(2.0) == 4 * rate  # noqa: B023
    assert sum(message.startswith("tracing") for message in caplog.messages) == 1
