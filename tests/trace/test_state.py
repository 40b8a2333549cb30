"""Nothing is frozen: outside state is read and written on every call, aliases included."""

import argparse
import copy
import enum
import functools
import math
import random
import sys
import time
import types
from collections import Counter, defaultdict, deque

import numpy as np
import pytest

import dy2st
from dy2st.testing.observing import differences, disagreements, observe

X = np.array([3.0, -1.0, 2.0, 0.5])
MODULE = sys.modules[__name__]


def smooth(target, source):
    for k in range(len(target)):
        target[k] += source[k]
    return target, source.sum()


def grid():
    return np.arange(24.0).reshape(4, 6)


VIEWS = {
    "shifted": lambda a: (a.ravel()[1:], a.ravel()[:-1]),
    "reversed": lambda a: (a[0], a[0, ::-1]),
    "row and column": lambda a: (a[1, :4], a[:, 2]),
    "transposed": lambda a: (a[:, :4], a[:, :4].T),
    "strided": lambda a: (a[::2, 1::2], a[:2, :3]),
    "broadcast": lambda a: (a, np.broadcast_to(a[0], a.shape)),
    "owner": lambda a: (a.base, a.ravel()[::-1]),
}


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_overlapping_arguments(backend):
    static = dy2st.to_static(smooth, backend=backend)
    for name, views in [*VIEWS.items()] * 2:
        plain, traced = grid(), grid()
        arguments = views(traced)
        want, got = smooth(*views(plain)), static(*arguments)
        assert got[0] is arguments[0], name
        assert not [*differences((want, plain), (got, traced), name)]


def test_a_view_of_another_dtype_is_refused():
    a = np.arange(4.0)
    with pytest.raises(dy2st.ConversionError, match="shares memory"):
        dy2st.to_static(smooth)(a, a.view(np.int64))


class Settings:
    rate = 0.5
    made = 0

    def __init__(self):
        Settings.made += 1
        self.history = []

    def step(self, x):
        self.history.append(float(x[0]))
        return x * self.rate

    @classmethod
    def halve(cls):
        cls.rate /= 2


def helper(x, shift=1.0):
    return x + shift


def make_counter():
    count = 0

    def bump(x):
        nonlocal count
        count += 1
        return x * count

    return bump


def fresh_state():
    Settings.rate, Settings.made, helper.__defaults__ = 0.5, 0, (1.0,)
    log = []
    return {
        "SETTINGS": Settings(),
        "BUMP": make_counter(),
        "LOG": log,
        "SAME_LOG": log,
        "RECORD": log.append,
        "TALLY": Counter(),
        "TABLE": defaultdict(float),
        "QUEUE": deque([1.0]),
        "OPTIONS": argparse.Namespace(scale=2.0),
        "ACTIVATION": np.tanh,
        "SHIFTED": functools.partial(helper, shift=2.0),
        "CACHE": None,
        "WEIGHTS": np.ones(4),
    }


SETTINGS = BUMP = LOG = SAME_LOG = RECORD = TALLY = TABLE = QUEUE = OPTIONS = None
ACTIVATION = SHIFTED = CACHE = WEIGHTS = None


def disturb(k):
    MODULE.ACTIVATION = (np.tanh, np.exp, helper)[k]
    MODULE.SHIFTED = functools.partial(helper, shift=float(k))
    OPTIONS.scale += 1
    helper.__defaults__ = (3.0 * k,)
    WEIGHTS[k] = 5.0
    if k == 2:
        SETTINGS.rate = 9.0


def class_attributes(x):
    Settings.halve()
    return SETTINGS.step(x), Settings().rate, Settings.made


def rebound_functions(x):
    return ACTIVATION(x), SHIFTED(x), helper(x), BUMP(x) * OPTIONS.scale


def appends_then_reads_an_alias(x):
    RECORD(x[0])
    LOG.append(x[1])
    return len(SAME_LOG), SAME_LOG[-1]


def appends_in_a_loop_then_raises(x):
    for value in x:
        LOG.append(math.sqrt(value))


def library_containers(x):
    TALLY["plus" if x[0] > 0 else "minus"] += 1
    TABLE["sum"] += float(x.sum())
    QUEUE.append(QUEUE.popleft() + float(x[0]))
    return TABLE


def fills_a_cache(x):
    global CACHE
    if CACHE is None:
        CACHE = x * WEIGHTS
    CACHE += 1
    return CACHE


def keeps_an_alias_of_a_global(x):
    global WEIGHTS
    old, WEIGHTS = WEIGHTS, WEIGHTS * 2
    old += x
    SETTINGS.previous = old
    return old.sum()


def returns_a_closure(x):
    total = x[0]

    def add(step):
        nonlocal total
        total += step
        return total

    SETTINGS.add = add


def visible_state():
    state = {name: getattr(MODULE, name) for name in ("LOG", "TALLY", "TABLE", "QUEUE", "CACHE")}
    attributes = {k: v(1.0) if callable(v) else v for k, v in vars(SETTINGS).items()}
    return copy.deepcopy((state, WEIGHTS, attributes, Settings.rate, Settings.made))


def history_of(function):
    vars(MODULE).update(fresh_state())
    history = []
    for k, sign in enumerate((1, -1, 1)):
        disturb(k)
        history.append((copy.deepcopy(observe(function, (sign * X,))), visible_state()))
    return history


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize(
    "function",
    [
        class_attributes,
        rebound_functions,
        appends_then_reads_an_alias,
        appends_in_a_loop_then_raises,
        library_containers,
        fills_a_cache,
        keeps_an_alias_of_a_global,
        returns_a_closure,
    ],
)
def test_state_follows_plain_python(function, backend):
    static = dy2st.to_static(function, backend=backend)
    for (want, want_state), (got, got_state) in zip(history_of(function), history_of(static)):
        assert not [*disagreements(want, got, lifted=False)]
        assert not [*differences(want_state, got_state, "state")]


def test_a_history_grows_without_new_traces():
    settings = Settings()
    step = dy2st.to_static(settings.step, backend="numpy")
    for k in range(4):
        step(X + k)
    assert settings.history == [3.0, 4.0, 5.0, 6.0]
    assert step.cache_info().misses == 1


def test_a_callable_library_object_runs_as_python():
    holder = types.SimpleNamespace(square=np.vectorize(lambda v: v * v))
    assert dy2st.to_static(lambda x: holder.square(x))(X).tolist() == (X * X).tolist()


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("name", ["time.time", "random.random", "numpy.random.rand", "numpy.pi"])
def test_a_library_that_is_patched_after_the_trace(backend, name, monkeypatch):
    def readings():
        return time.time(), random.random(), np.random.rand(), np.pi

    static = dy2st.to_static(readings, backend=backend)
    assert -1.0 not in static() + static()
    monkeypatch.setattr(name, -1.0 if name == "numpy.pi" else lambda: -1.0)
    assert static().count(-1.0) == 1


def test_special_methods_that_a_class_gains_after_the_trace():
    class Thing:
        pass

    static = dy2st.to_static(lambda thing: (bool(thing), callable(thing)))
    assert static(Thing()) == (True, False)
    Thing.__len__ = Thing.__call__ = lambda self: 0
    assert static(Thing()) == (False, True)


def test_equal_keys_that_are_spelled_differently():
    static = dy2st.to_static(lambda table: list(table), backend="numpy")
    for key in (0.0, -0.0, (1,), (1.0,), (True,)):
        assert repr(static({key: None})) == repr([key])


def test_a_constant_array_prints_by_the_options_of_each_call():
    static = dy2st.to_static(lambda: f"{np.array([1 / 3])}")
    assert static() == "[0.33333333]"
    with np.printoptions(precision=2):
        assert static() == "[0.33]"


def test_objects_that_share_their_attributes_are_refused_if_one_is_written():
    class Thing:
        pass

    def write_then_read(first, second):
        first.level = 2.0
        return second["level"] if isinstance(second, dict) else second.level

    first, second = Thing(), Thing()
    first.level, second.__dict__ = 1.0, first.__dict__
    assert dy2st.to_static(lambda a, b: a.level + b.level)(first, second) == 2
    static, apart = dy2st.to_static(write_then_read), Thing()
    apart.level = 5.0
    assert static(first, apart) == 5
    for other in (second, vars(first)):
        with pytest.raises(dy2st.ConversionError, match="in one dict"):
            static(first, other)


class Material(enum.Enum):
    STEEL = 1
    TABLE = ([1.0],)

    def __init__(self, _):
        self.coefficients = np.ones(2)


CONFIG = types.ModuleType("config")


@pytest.mark.parametrize(
    "owner", [Material.STEEL, Material, CONFIG, grid], ids=["member", "enum", "module", "function"]
)
@pytest.mark.parametrize("name", ["gain", "max"])
def test_an_attribute_that_appears_and_changes_later(owner, name, monkeypatch):
    static = dy2st.to_static(lambda x: x * getattr(owner, name, 1.0), backend="numpy")
    assert static(1.0) == 1
    for gain in (5.0, 7.0):
        monkeypatch.setattr(owner, name, gain, raising=False)
        assert static(1.0) == gain


def test_an_enum_members_state_is_read_and_written():
    def update(p):
        Material.STEEL.coefficients[0] = p
        Material.STEEL.last = p
        Material.TABLE.value[0][0] += 1
        return Material.STEEL.coefficients.sum() * Material.STEEL.value

    static = dy2st.to_static(update)
    assert (static(3.0), static(4.0), Material.STEEL.last) == (4, 5, 4)
    assert Material.TABLE.value == ([3.0],)


def test_a_key_that_is_an_object_is_not_frozen():
    class Particle:
        mass = 1.0

    weights = {(particle := Particle()): 2.0}
    static = dy2st.to_static(lambda: sum(p.mass * w for p, w in weights.items()))
    assert static() == 2
    particle.mass = 4.0
    assert static() == 8


def test_a_ufunc_made_from_python_is_refused():
    amplify = np.frompyfunc(lambda v: v * 2, 1, 1)
    with pytest.raises(dy2st.ConversionError, match="ufunc"):
        dy2st.to_static(lambda x: float(amplify(1.0)) * x)(1.0)
