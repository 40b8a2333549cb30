"""Other people's code: what is traced, what runs as Python on each call, and what is refused."""

import ast
import collections
import collections.abc
import contextlib
import cProfile
import dataclasses
import datetime
import decimal
import fractions
import functools
import io
import json
import os
import queue
import re
import statistics
import sys
import threading
import time
import typing
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import tqdm

import dy2st
from dy2st.testing.observing import disagreements, observe

X = np.array([1.0, -2.0, 3.0])
TABLE = pd.DataFrame({"rain": [1.0, 2.0, 4.0], "flow": [0.5, 0.25, np.nan]})
FIT = scipy.optimize.OptimizeResult(x=np.array([2.0, 3.0]), success=True)
DAY = datetime.date(2020, 1, 1)


@dataclasses.dataclass
class Rates:
    birth: float
    death: float


class Settings(dict):
    __getattr__ = dict.__getitem__

    def doubled(self):
        return 2 * self.gain


class Layers(collections.abc.MutableMapping):
    def __init__(self, **items):
        self.store = items

    def __getitem__(self, key):
        return self.store[key]

    def __setitem__(self, key, value):
        self.store[key] = value

    def __delitem__(self, key):
        del self.store[key]

    def __iter__(self):
        return iter(self.store)

    def __len__(self):
        return len(self.store)


@functools.singledispatch
def size(thing):
    return 0.0


@size.register(np.ndarray)
def _(thing):
    return np.abs(thing).sum()


def abstract_base(x):
    layers = Layers(first=x, second=2 * x)
    layers.setdefault("third", x + 1)
    return sum(v.sum() for v in layers.values()) + layers.get("fourth", 0), "first" in layers


def fields(x):
    rates = Rates(x[0], x[1])
    return [getattr(rates, f.name) for f in dataclasses.fields(rates)], dataclasses.astuple(rates)


def missing_column(x):
    try:
        return TABLE["snow"].to_numpy()
    except KeyError:
        return x


def read_in_a_branch_not_taken(x):
    return TABLE["snow"].sum() if x[0] > 5 else x


def fresh_on_each_trip(x):
    for _ in range(5):
        column = TABLE["rain"].to_numpy(copy=True)
        column += x
        x = column
    return x


def selected(x, mask=0b101101):
    found = {}
    for bit, name in enumerate("abcdef"):
        if mask & (1 << bit):
            found[name] = x[0] * bit
    return found


def handed_back(x):
    typing.cast(list, items := [1.0]).append(x[0])
    return items


def read_in_a_loop_that_writes(x):
    for k in range(len(x) + 2):
        x[k % 3] += FIT.x[k % 2] + TABLE["rain"].sum() + json.loads("[1, 2]").pop()
    return x


def namespaces(x):
    rates = Rates(1.0, 2.0)
    rates.__dict__.update(birth=x[0], extra=x[1])
    vars(rates)["death"] += 1
    if x[0] > 0.9:
        globals()["SEEN"] = True
    found = globals().pop("SEEN") if "SEEN" in globals() else None
    return (
        rates.birth,
        list(vars(rates).items()),
        dict(vars(rates)),
        Rates(*[0, 0]).__dict__.get("death"),
        found,
    )


class Span:
    def __new__(cls, *bounds):
        return range(*bounds) if len(bounds) > 1 else super().__new__(cls)

    def __init__(self, size):
        self.size = size


AGREE = {
    "own __new__": lambda x: (sum(x[k] for k in Span(0, 3)), Span(x[0])),
    "class method": lambda x: np.polynomial.Polynomial.fit(np.arange(3.0), x, 1)(x),
    "namespaces": namespaces,
    "handed back": handed_back,
    "read in a loop that writes": read_in_a_loop_that_writes,
    "keys chosen by a mask": selected,
    "abstract base": abstract_base,
    "chain map": lambda x: collections.ChainMap({"a": x}, {"b": 2})["b"] * x,
    "fields": fields,
    "singledispatch": lambda x: size(x) + size("text"),
    "float_info": lambda x: x + sys.float_info.epsilon,
    "decimal": lambda x: x * int(decimal.Decimal(2.5).quantize(decimal.Decimal("1"))),
    "decimal of data": lambda x: int(decimal.Decimal(float(x[2]) / 2).to_integral_value()),
    "fraction": lambda x: x * float(fractions.Fraction(1, 3) + 1),
    "date": lambda x: x * (DAY + datetime.timedelta(days=45)).month,
    "date of data": lambda x: (DAY + datetime.timedelta(days=int(x[2]))).day,
    "path": lambda x: x * len((Path("a") / "b.txt").suffix),
    "json": lambda x: x * json.loads('{"gain": [2.0]}')["gain"][0],
    "regular expression": lambda x: x * int(re.match(r"n(\d+)", "n12").group(1)),
    "result object": lambda x: x[:2] @ FIT.x if FIT.success else FIT["x"],
    "column": lambda x: x @ TABLE["rain"].to_numpy() + np.asarray(TABLE.rain) + len(TABLE),
    "series skips NaN": lambda x: np.sum((x - TABLE["flow"]) ** 2) + TABLE.flow.mean(),
    "cell picked by the data": lambda x: TABLE["rain"].iloc[int(x[0])],
    "column names": lambda x: [TABLE[name].max() * x[0] for name in TABLE if name in TABLE],
    "rows": lambda x: sum(rain * x for rain, _ in TABLE.itertuples(False, None)),
    "series stored": lambda x: x.__setitem__(slice(None), TABLE["rain"]),
    "missing column": missing_column,
    "error of the library": lambda x: TABLE["snow"],
    "branch not taken": read_in_a_branch_not_taken,
    "fresh on each trip": fresh_on_each_trip,
    "placeholder of objects": lambda x: x if x[0] > 0.9 else np.array([[None]]).T.shape,
    "own attribute": lambda x: object.__getattribute__(Rates(x, 0), "birth"),
    "globals": lambda x: x * ("DAY" in globals()),
    "standard source": lambda x: statistics.fmean(x.tolist()),
}


@pytest.mark.parametrize("name", AGREE)
def test_agrees_with_python(name):
    static = dy2st.to_static(AGREE[name], backend="numpy")
    for x in (X, 0.75 * X):
        assert not [*disagreements(observe(AGREE[name], (x,)), observe(static, (x,)), False)]


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_a_table_stays_live_with_one_graph_and_passes_gradients(backend):
    def misfit(gain, table):
        return np.sum((gain * table["rain"].to_numpy() - np.asarray(table.flow)) ** 2)

    table = pd.DataFrame({"rain": [1.0, 2.0], "flow": [0.5, 0.25]})
    slope = dy2st.grad(dy2st.to_static(misfit, backend=backend))
    assert [slope(1.0, table), slope(1.0, table)] == [8, 8]
    table["flow"] = [1.0, 2.0]
    assert slope(1.0, table) == 0 and slope.cache_info().misses == 1


def test_settings_stay_live():
    settings, local = Settings(gain=2.0, history=np.zeros(2)), threading.local()

    @dy2st.to_static(backend="numpy")
    def scaled(x):
        settings.history[0] += 1
        return x * settings.doubled() * getattr(local, "factor", 1.0)

    assert scaled(1.0) == 4
    settings["gain"], local.factor = 3.0, 10.0
    assert scaled(1.0) == 60 and settings.history[0] == 2


def test_files_are_read_on_each_call(tmp_path):
    weights, gain = tmp_path / "weights.npz", tmp_path / "gain.txt"

    @dy2st.to_static(backend="numpy")
    def weighted(x):
        with np.load(weights) as saved:
            return x @ saved["w"] * float(gain.read_text())

    for k in (1, 2):
        np.savez(weights, w=k * np.ones(3))
        gain.write_text(str(k))
        assert weighted(X) == 2 * k * k


def test_an_effect_happens_once_for_each_call_and_only_where_it_is_reached(tmp_path):
    jobs, table, log = queue.Queue(), TABLE.copy(), tmp_path / "log"

    @dy2st.to_static(backend="numpy")
    def work(x):
        if x[0] > 0:
            log.write_text("ran")
            jobs.put(x.sum())
            table.drop(index=len(table) - 1, inplace=True)
        return len(table)

    assert (work(-X), log.exists(), jobs.qsize()) == (3, False, 0)
    assert (work(X), work(X), log.read_text(), list(jobs.queue)) == (2, 1, "ran", [2, 2])


def test_a_write_that_changes_nothing_at_first_is_still_an_effect():
    table = pd.DataFrame({"a": [1.0, 2.0]})

    @dy2st.to_static(backend="numpy")
    def cleaned(x):
        if x > 0:
            table.fillna(0, inplace=True)
        return x

    cleaned(1.0)
    table.loc[0, "a"] = np.nan
    assert (cleaned(-1.0), table["a"].isna().sum(), cleaned(1.0), table["a"].sum()) == (-1, 1, 1, 2)


def test_a_value_stored_in_a_foreign_object_is_read_back_but_has_no_gradient():
    settings = Settings(gain=1.0)

    def doubled(p):
        settings["gain"] = p
        return settings.doubled()

    assert dy2st.to_static(doubled)(3.0) == 6
    with pytest.raises(dy2st.ConversionError, match="no gradient"):
        dy2st.grad(doubled)(3.0)


def through_a_fit(x):
    return np.polynomial.Polynomial.fit(np.arange(3.0), x, 1)(0.5) + x.sum()


def through_a_series(x):
    return (TABLE["rain"] * x).sum() + x.sum()


def through_a_decimal(x):
    return float(decimal.Decimal(x[0]) / 3) + x.sum()


def through_a_fit_that_a_loop_carries(x):
    line, total = np.polynomial.Polynomial.fit(np.arange(3.0), x, 1), 0.0
    while total < 1:
        total += abs(line(0.5))
        line = line * 2
    return total + x.sum()


@pytest.mark.parametrize("transform", [dy2st.grad, dy2st.jacobian, dy2st.hessian])
@pytest.mark.parametrize(
    "function",
    [through_a_fit, through_a_series, through_a_decimal, through_a_fit_that_a_loop_carries],
)
def test_a_slope_that_goes_into_a_foreign_object_is_not_lost(function, transform):
    assert dy2st.to_static(function)(X) == function(X)
    with pytest.raises(dy2st.ConversionError, match="no gradient"):
        transform(function)(X)


def test_a_write_behind_a_librarys_view_is_refused():
    def viewed(x):
        line = np.poly1d(coefficients := np.ones(2))
        coefficients[0] = x
        return line(1.0)

    with pytest.raises(dy2st.ConversionError, match="keeps"):
        dy2st.to_static(viewed)(2.0)


def test_a_method_that_draws_keeps_the_stream():
    def drawn(x):
        return x.sum() + TABLE["rain"].sample(2).sum() + np.random.rand()

    results = []
    for function in (drawn, dy2st.to_static(drawn, backend="numpy")):
        np.random.seed(0)
        results.append([function(X) for _ in range(3)])
    assert results[0] == results[1]


def test_a_clock_is_read_where_it_stands():
    @dy2st.to_static(backend="numpy")
    def timed(x):
        before = datetime.datetime.now()
        dy2st.host_call(time.sleep, 0.02)
        return (datetime.datetime.now() - before).total_seconds() >= 0.02

    assert timed(X)


def test_a_write_that_a_library_could_see_is_refused():
    data = np.ones(3)
    series = pd.Series(data, copy=False)

    def total(x):
        data[0] = x[2]
        return series.sum()

    with pytest.raises(dy2st.ConversionError, match="may read `data`"):
        dy2st.to_static(total, backend="numpy")(X)


def test_a_read_of_an_argument_is_not_saved_as_a_constant(tmp_path):
    def later(days):
        return (DAY + datetime.timedelta(days=days)).month

    with pytest.raises(dy2st.ConversionError, match="runs as Python"):
        dy2st.save(later, tmp_path / "later", 45)


def test_a_compilers_wrapper_is_traced():
    class Dispatcher(functools.partial):
        pass

    wrapper = Dispatcher(abs)
    wrapper.py_func = lambda x: x * x
    assert dy2st.grad(lambda x: wrapper(x))(3.0) == 6


def test_a_registered_stand_in_is_traced_and_can_be_replaced():
    def opaque(x):
        return eval("2 * x")

    slope = dy2st.grad(lambda x: opaque(x) + zlib.crc32(b""))
    dy2st.register(opaque)(lambda x: 2 * x)
    assert slope(1.0) == 2
    dy2st.register(opaque)(lambda x: 3 * x)
    assert slope(1.0) == 3


def batches(x, log):
    log.append("open")
    try:
        yield from x
    except ValueError:
        log.append("not mine")
    finally:
        log.append("close")


def consume(x):
    log, total = [], 0.0
    with contextlib.suppress(ValueError):
        for item in batches(x, log):
            if item > 2:
                break
            if item > 1:
                raise ValueError
            total += item
    return total, log


@pytest.mark.parametrize("x", [X, X / 2, X / 4])
def test_a_generator_is_closed_and_does_not_catch_its_consumers_error(x):
    assert dy2st.to_static(consume, backend="numpy")(x) == consume(x)


def test_a_named_generator_that_is_left_open_is_refused():
    def first_large(x):
        items = batches(x, log := [])
        for item in items:
            if item > 2:
                break
        return log

    static = dy2st.to_static(first_large, backend="numpy")
    assert static(X / 4) == ["open", "close"]
    with pytest.raises(dy2st.ConversionError, match="unfinished"):
        static(X)


def test_a_progress_bar_counts_the_trips_and_passes_gradients():
    shown = io.StringIO()

    def doubled(x, bar):
        for _ in bar:
            x = x * 2
        return x

    def counted(x):
        with tqdm.tqdm(total=7, file=shown) as bar:
            while x < 100:
                x *= 2
                bar.update(1)
        return x

    def squares(x):
        return sum(item * item for item in tqdm.tqdm(x, file=shown))

    assert dy2st.to_static(doubled)(1.0, bar := tqdm.trange(5, file=shown)) == 32 and bar.n == 5
    assert dy2st.grad(squares)(X).tolist() == (2 * X).tolist()
    assert dy2st.to_static(counted)(1.0) == 128
    assert [shown.getvalue().count(end) for end in ("3/3", "7/7")] == [1, 1]


def checksum(x):
    return os.times().children_user * 0 + x


def nested(x):
    return checksum(x) + 1


def test_a_refusal_shows_the_calls_that_led_to_it():
    with pytest.raises(dy2st.ConversionError) as caught:
        dy2st.to_static(nested)(1.0)
    assert caught.value.location.function == "checksum"
    assert re.search(r"called from .*test_resolver.py:\d+, in nested", str(caught.value))


FIXES = [
    ("os.system('') + x[0]", "int"),
    ("x @ pd.factorize(x)[1]", "(dy2st.InputSpec([None], int), dy2st.InputSpec([None]))"),
    ("np.savetxt(os.devnull, x) or x", "None"),
]


@pytest.mark.parametrize(("expression", "returns"), FIXES)
def test_a_fix_works_when_it_is_followed(expression, returns, tmp_path):
    def defined(body, name):
        (path := tmp_path / name).write_text(f"def f(x):\n    return {body}\n")
        exec(compile(path.read_text(), path, "exec"), scope := dict(globals()))
        return scope["f"]

    with pytest.raises(dy2st.ConversionError) as caught:
        dy2st.to_static(defined(expression, "before.py"))(X)
    assert caught.value.location.file.endswith("before.py")
    new = re.search("`(.*)`", caught.value.fix)[1]
    callee, given = re.match(r"dy2st.host_call\(([\w.]+), (.*), returns", new).groups()
    fixed = ast.unparse(ast.parse(expression)).replace(
        f"{callee}({given})", new.replace("TYPE", returns)
    )
    got = dy2st.to_static(defined(fixed, "after.py"))(X)
    np.testing.assert_equal(got, defined(expression, "before.py")(X))


def test_explain_says_what_became_of_each_call():
    def mixed(x):
        return np.sum(x) + size(x) + TABLE["rain"].sum() + nested.__name__.count("e")

    report = dy2st.to_static(mixed).explain(X)
    assert "`TABLE['rain'].sum()` runs as Python before the graph does" in report
    assert re.search(r"replaced by a stand-in: .*np\.sum", report) and "_impl" not in report


def test_a_profiler_goes_on_after_a_library_call_is_converted():
    def function(x):
        return x * datetime.date(2020, 3, 1).toordinal() + len(Path("a/b.txt").with_suffix("").name)

    def afterwards():
        pass

    with cProfile.Profile() as profile:
        assert dy2st.to_static(function, backend="numpy")(2.0) == function(2.0)
        afterwards()
    assert afterwards.__code__ in [entry.code for entry in profile.getstats()]


LAZY_PACKAGE = """
import importlib
import sys


def __getattr__(name):
    if name != "doubled":
        raise AttributeError(name)
    found = getattr(importlib.import_module(f"{__name__}.parts"), name)
    KEEP
    return found
"""


@pytest.mark.parametrize(
    ("name", "folder", "keep"),
    [
        ("lazy_and_kept", "site-packages", "sys.modules.get(__name__).__dict__[name] = found"),
        ("lazy_each_time", "site-packages", ""),
        ("lazy_of_ones_own", "project", "globals()[name] = found"),
    ],
)
def test_a_package_that_loads_its_parts_on_first_use(name, folder, keep, tmp_path, monkeypatch):
    (home := tmp_path / folder / name).mkdir(parents=True)
    (home / "__init__.py").write_text(LAZY_PACKAGE.replace("KEEP", keep))
    (home / "parts.py").write_text("def doubled(x):\n    return 2 * x\n")
    monkeypatch.syspath_prepend(home.parent)
    package = __import__(name)
    slope = dy2st.grad(lambda x: package.doubled(x))
    assert [slope(1.0), slope(2.0)] == [2, 2]


def test_a_loop_over_a_collection_that_only_the_run_can_make(dy2st_check):
    def total(x):
        return sum(value for _, value in (TABLE["rain"] * x[0]).to_dict().items())

    dy2st_check(total, X)


TOO_LONG = pd.Series([True, False, True, True])


def notices_a_warning(x):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        try:
            TABLE[TOO_LONG]
        except UserWarning:
            return -x
    return x


def silences_a_warning(x):
    with warnings.catch_warnings(action="ignore"):
        return x * len(TABLE[TOO_LONG])


def may_warn(x):
    return len(TABLE[TOO_LONG]) if x > 0 else x


@pytest.mark.parametrize("action", ["error", "always"])
@pytest.mark.parametrize("function", [notices_a_warning, silences_a_warning, may_warn])
def test_a_read_warns_at_its_line_and_under_its_filters(function, action):
    with warnings.catch_warnings(record=True, action=action) as log:
        assert dy2st.to_static(function, backend="numpy")(-2.0) == function(-2.0)
    assert not log
