"""Run-time calls: `host_call`, `not_to_static`, random draws, clocks, logs and warnings."""

import functools
import logging
import time
import traceback
import warnings
from dataclasses import dataclass, field

import numpy as np
import pytest

import dy2st
from dy2st import ConversionError, InputSpec, host_call, not_to_static

X = np.array([3.0, 1.0, 2.0, 1.0])
VECTOR = InputSpec([None])
LOG = logging.getLogger("tests.escapes")
HISTORY = []
SCALE = 1.0


@pytest.fixture(params=["numpy", "native"])
def static(request):
    return functools.partial(dy2st.to_static, backend=request.param)


def summary(x):
    return np.unique(x), float(x.sum()), len(x), "done"


def typed_results(x):
    values, total, count, word = host_call(summary, x * 2, returns=(VECTOR, float, int, str))
    shift = x[0]
    middle = host_call(lambda v: np.median(v) + shift, x, returns=InputSpec(()))
    same = host_call(np.sort, x, returns=InputSpec(x.shape, x.dtype))
    return values + total / count, word + "!", middle, same - x


def checked_root(value):
    if value < 0:
        raise ValueError(f"negative: {value}")
    return float(value) ** 0.5


def catches_a_host_error(x):
    total = 0.0
    for value in x - 1.5:
        try:
            total += host_call(checked_root, value, returns=float)
        except KeyError:
            total = -1.0
        except ValueError as error:
            print("skipped", error)
        finally:
            total += 1
    return total


def writes_then_fails(x, state):
    x[0] = -4.0
    state["steps"] += 1
    root = host_call(checked_root, x[0], returns=float)
    x[1] = root


@dataclass
class Model:
    weight: float = 1.0
    calls: int = 0
    seen: list = field(default_factory=list)

    @not_to_static
    def report(self, x):
        self.calls += 1
        self.seen.append((self.weight, x[0]))
        return x * self.weight


def pending_writes_are_visible(model, x):
    before = x.copy()
    for _ in range(5):
        model.weight += 1.0
        model.seen.append("step")
        x += model.report(x)
    return before


@not_to_static
def untraceable(x):
    return {"text": np.array2string(x)}


def hands_on_an_unknown_result(x):
    return untraceable(x + 1)


@functools.lru_cache
def weight(k):
    return 1.0 / k


def uses_a_cache(x):
    return x * weight(len(x))


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (typed_results, (X,)),
        (catches_a_host_error, (X,)),
        (writes_then_fails, (X, {"steps": 0})),
        (pending_writes_are_visible, (Model(), X)),
        (hands_on_an_unknown_result, (X,)),
        (uses_a_cache, (X,)),
    ],
)
def test_plain_python_in_a_graph(dy2st_check, function, args):
    dy2st_check(function, *args)


def rescale():
    global SCALE
    SCALE += 1.0


def changes_a_global(x):
    host_call(rescale)
    return x * SCALE


def changes_an_argument(x):
    host_call(np.ndarray.sort, x)
    return x[0]


def changes_a_local(x):
    items = [x[0]]
    host_call(items.append, 1.0)
    return len(items)


def changes_a_cell(x):
    count = 0

    def bump():
        nonlocal count
        count += 1

    host_call(bump)
    return count


def returns_another_type(x):
    return host_call(np.argsort, x, returns=VECTOR)


def computes_with_an_unknown_result(x):
    return untraceable(x) * 2


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (changes_a_global, "changed `SCALE`"),
        (changes_an_argument, "changed `x`"),
        (changes_a_local, "changed an object"),
        (changes_a_cell, "changed `count`"),
        (returns_another_type, r"returned int64\[4\], but float64\[\?\]"),
        (computes_with_an_unknown_result, "type is not known"),
    ],
)
def test_refusals(static, function, reason):
    with pytest.raises(ConversionError, match=reason) as caught:
        static(function)(X.copy())
    assert caught.value.location.function == function.__name__


def test_a_log_grows_without_new_traces(static):
    @static
    def step(x):
        HISTORY.append(x.sum())
        host_call(HISTORY.append, "host")
        HISTORY.append(x.max())

    HISTORY.clear()
    for _ in range(3):
        step(X)
    assert HISTORY == [7.0, "host", 3.0] * 3
    assert step.cache_info().misses == 1


def test_a_host_error_shows_both_lines(static):
    with pytest.raises(ValueError, match="negative: -4") as caught:
        static(writes_then_fails)(X.copy(), {"steps": 0})
    names = [frame.name for frame in traceback.extract_tb(caught.tb)]
    assert names.index("writes_then_fails") < names.index("checked_root")


def test_clocks_logs_and_warnings_run_on_every_call(static, caplog):
    @static
    def noisy(x):
        LOG.warning("sum is %.1f", x.sum())
        if x[0] > 0:
            warnings.warn(f"first is {x[0]}", FutureWarning, stacklevel=1)
        return time.perf_counter()

    for k in (1, 2):
        start = time.perf_counter()
        with pytest.warns(FutureWarning, match=f"first is {3 * k}") as warned:
            assert start <= noisy(X * k) <= time.perf_counter()
    assert warned[0].filename == __file__
    assert [(r.getMessage(), r.funcName) for r in caplog.records] == [
        ("sum is 7.0", "noisy"),
        ("sum is 14.0", "noisy"),
    ]


def logs_each_trip(x):
    for value in x:
        LOG.debug("value %g", value)
        if logging.getLogger(LOG.name).isEnabledFor(logging.DEBUG):
            x[0] += 1


def test_a_disabled_log_call_is_left_out_until_it_is_enabled(static, caplog):
    function, x = static(logs_each_trip), np.zeros(2)
    for level, count in ((logging.INFO, 0), (logging.DEBUG, 2), (logging.INFO, 2)):
        caplog.set_level(level, LOG.name)
        function(x)
        assert len(caplog.records) == x[0] == count
    graphs = [entry.program.graph for entry in function._graphs.entries]
    assert sorted(any(graph.walk()) for graph in graphs) == [False, True]


def test_a_level_that_the_function_sets_takes_effect(static, caplog):
    @static
    def turns_logging_on(n):
        for k in range(n):
            LOG.debug("trip %d", k)
            host_call(LOG.setLevel, logging.DEBUG)

    caplog.set_level(logging.DEBUG, LOG.name)
    LOG.setLevel(logging.INFO)
    turns_logging_on(3)
    assert caplog.messages == ["trip 1", "trip 2"]


def test_plain_python_finds_an_argument_intact_that_is_written_later(dy2st_check):
    def looked_at(x):
        doubled = x * 2
        try:
            seen = host_call(np.sum, x, returns=np.float64)
        except BaseException:
            seen = np.float64(0)
        x[:] = 0
        return doubled.sum(), seen

    dy2st_check(looked_at, np.ones(100))
