"""Pending writes, seen by a second way: a library's object, a shared helper, or a later call."""

import array
import contextlib
import copy
import decimal
import enum
import io
import json
import logging
import math
import random
import statistics
import sys
import types
from collections.abc import Mapping

import numpy as np
import pytest

import dy2st
from dy2st.testing.observing import disagreements, observe
from dy2st.trace.control import helpers


class Settings(dict):
    pass


class Series(list):
    pass


class Body:
    def __init__(self, x):
        self.x = x


class Frozen(Mapping):
    def __init__(self, **items):
        self.store = items

    def __getitem__(self, key):
        return self.store[key]

    def __iter__(self):
        return iter(self.store)

    def __len__(self):
        return len(self.store)


def records():
    return [{"x": float(k)} for k in range(20)]


def floats():
    return [float(k) for k in range(20)]


def objects(*items):
    made = np.empty(len(items), object)
    made[:] = items
    return made


def heavy(x):
    for _ in (1, 2, 3, 4, 5, 6):
        x = np.sin(x) * 1.1 - x / 7
    return x


def dumped_after_writes(rows):
    for row in rows:
        row["x"] += 1
    return json.dumps(rows)


def object_inside_a_foreign_one(settings):
    for _ in range(3):
        settings["best"].x += 1
    return settings["best"].x


def inherited_method(table):
    return table.get("gain") + table.get("offset", 2.0)


def view_of_a_buffer(buffer):
    np.asarray(buffer)[0] += 1


def text_before_an_effect(settings):
    text = str([settings])
    settings["gain"] = 3.0
    return text


def slice_of_a_long_tuple_as_index(x, positions):
    return x[positions[:2]]


def helper_reads_a_foreign_object(x, settings):
    def scaled(y):
        return heavy(y) * settings["gain"]

    before = scaled(x) + scaled(x + 1)
    settings["gain"] = x
    return before + scaled(x + 2)


def helper_peeks(x, items):
    def scaled(y):
        return heavy(y) * items[2]

    before = scaled(x) + scaled(x + 1)
    items[2] = x
    return before + scaled(x + 2)


def helper_peeks_at_the_length(x, items):
    def scaled(y):
        return heavy(y) * len(items)

    before = scaled(x) + scaled(x + 1)
    items.append(x)
    return before + scaled(x + 2)


def helper_fails_after_writes(x, log):
    def root(y):
        return heavy(y) + math.sqrt(2.5 - y)

    for k in (0, 1, 2, 3):
        log.append(k)
        root(x + k)


def identity_inside_a_foreign_list(bodies, chosen, k):
    return bodies[k] in chosen, chosen.count(bodies[k])


def change_in_a_loop_over_a_copy(series):
    for item in list(series):
        series[-1] += item


def state_after_a_draw(rng):
    first, twin = rng.random(), copy.deepcopy(rng)
    return first, twin.random(), rng.random()


def state_in_a_loop_of_draws(rng, count):
    total = 0
    for _ in range(count):
        total += rng.bit_generator.state["has_uint32"]
        rng.integers(9, dtype=np.int32)
    return total


def rewound(rng):
    first, state, second = rng.random(), rng.getstate(), rng.random()
    rng.setstate(state)
    return first, second, rng.random()


def position_after_writes(streams):
    stream = streams.pop()
    stream.write("ab")
    written = stream.getvalue()
    print(1.5, file=stream)
    return written, stream.tell()


def read_under_errstate(series):
    with np.errstate(divide="raise"):
        return np.log(series)


def one_line_with_other_arguments(number):
    texts = [json.dumps(it) for it in (((1, 2), 3), (1, (2, 3)), {"a": 1}, {"b": 1})]
    means = [statistics.fmean(part) for part in (GRID[:2], GRID[2:])]
    return texts, means, [left - right for left, right in ((number, 2), (2, number))]


GRID = np.arange(4.0)
BODIES = [Body(x) for x in floats()]
EXACT = [
    (one_line_with_other_arguments, decimal.Decimal(1)),
    (state_after_a_draw, np.random.default_rng(0)),
    (state_in_a_loop_of_draws, np.random.default_rng(0), 5),
    (rewound, random.Random(0)),
    (position_after_writes, [io.StringIO()]),
    (read_under_errstate, Series([0.0, 1.0])),
    (identity_inside_a_foreign_list, BODIES[:3], Series(BODIES[1:]), 2),
    (change_in_a_loop_over_a_copy, Series([1.0, 2.0])),
    (dumped_after_writes, records()),
    (object_inside_a_foreign_one, Settings(best=Body(1.0))),
    (inherited_method, Frozen(gain=3.0)),
    (view_of_a_buffer, array.array("d", [1, 2])),
    (text_before_an_effect, Settings(gain=2.0)),
    (slice_of_a_long_tuple_as_index, np.eye(3), (1, 2) * 40),
    (helper_reads_a_foreign_object, 0.5, Settings(gain=2.0)),
    (helper_peeks, 0.5, floats()),
    (helper_peeks_at_the_length, 0.5, floats()),
    (helper_fails_after_writes, 0.0, []),
]


@pytest.mark.parametrize("row", EXACT, ids=lambda row: row[0].__name__)
def test_matches_plain_python(row, monkeypatch):
    monkeypatch.setattr(helpers, "MIN_TOTAL_NODES", 1)
    function, *args = row
    static = dy2st.to_static(function, backend="numpy")
    assert not [*disagreements(observe(function, args), observe(static, args), True)]


def add_to_all(rows):
    for row in rows:
        row["x"] += 1


def add_to_one(rows):
    rows[3]["x"] += 1


def add_to_arrays(arrays):
    for vector in arrays:
        vector += 1


def first_x(view):
    return view["x"]


def fourth(rows):
    return types.MappingProxyType(rows[3])


def vectors(count):
    return [np.ones(k % 3 + 1) for k in range(count)]


HIDDEN = [
    (records(), add_to_all, fourth, first_x),
    (records(), add_to_one, fourth, first_x),
    (vectors(20), add_to_arrays, lambda it: objects(*it[:2]), np.concatenate),
    (vectors(2), add_to_arrays, lambda it: objects(*it), np.concatenate),
    ([np.frombuffer(bytearray(8))], add_to_arrays, lambda it: it[0].base.obj, lambda it: it[7]),
    (records(), add_to_all, lambda it: Settings(rows=it), str),
    (records(), add_to_one, lambda it: Settings(rows=it), print),
    (records(), add_to_one, lambda it: Settings(rows=it), lambda it: logging.error("%s", it)),
]


@pytest.mark.parametrize(("items", "write", "wrap", "read"), HIDDEN)
def test_a_library_never_reads_past_a_pending_write(items, write, wrap, read):
    def function(items, holder):
        write(items)
        return read(holder)

    static = dy2st.to_static(function, backend="numpy")
    if read is first_x:  # the guard must notice, too
        assert static(items, wrap(copy.deepcopy(items))) == 3.0
    with pytest.raises(dy2st.ConversionError, match="which is written"):
        static(items, wrap(items))


def test_each_trip_gets_its_own_result_of_a_read():
    def copies(series, count):
        return [np.array(series) for _ in range(count)]

    first, second, _ = dy2st.to_static(copies, backend="numpy")(Series([1.0, 2.0]), 3)
    assert not np.shares_memory(first, second) and first.tolist() == second.tolist() == [1, 2]


def test_a_written_set_keeps_its_order():
    def update(members, key):
        members.add(key)
        members.discard(128)

    want, got = (set(range(0, 1280, 64)) for _ in range(2))
    update(want, 5)
    dy2st.to_static(update, backend="numpy")(got, 5)
    assert list(got) == list(want)


def test_a_proxy_of_what_another_object_holds():
    def function(settings, view):
        settings["row"]["x"] += 1
        return view["x"]

    settings = Settings(row={"x": 1.0})
    with pytest.raises(dy2st.ConversionError, match="which is written"):
        dy2st.to_static(function)(settings, types.MappingProxyType(settings["row"]))


def test_a_foreign_list_must_not_change_in_a_loop_over_it():
    def function(series):
        for item in series:
            series[-1] += item

    with pytest.raises(dy2st.ConversionError, match="in a loop over one"):
        dy2st.to_static(function)(Series([1.0, 2.0]))


def test_a_string_that_varies_equals_a_subclass_of_str():
    mode, name = enum.StrEnum("Mode", "a b"), np.str_("b")

    def function(text):
        return text == mode.a, text in (mode.a, mode.b), name != text, text < mode.b

    static = dy2st.to_static(function, backend="numpy")
    assert [static(text) for text in "cdefab"] == [function(text) for text in "cdefab"]


def test_a_decimal_is_not_read_ahead_of_a_change_of_precision():
    def third(number):
        decimal.getcontext().prec = 3
        return float(number / 3)

    with decimal.localcontext(), pytest.raises(dy2st.ConversionError, match="changed what"):
        dy2st.to_static(third, backend="numpy")(decimal.Decimal(1))


@pytest.mark.parametrize("trips", [0, 2])
def test_a_container_is_not_read_ahead_of_a_call_that_changes_it(trips):
    options = {"depth": [1]}

    def deepen():
        options["depth"][0] += 1

    def before_a_read(_):
        dy2st.host_call(deepen)
        return len(json.dumps(options))

    def on_an_earlier_trip(count):
        for _ in range(count):
            print(json.dumps(options))
            dy2st.host_call(deepen)

    with pytest.raises(dy2st.ConversionError, match="changed `options"):
        dy2st.to_static(on_an_earlier_trip if trips else before_a_read, backend="numpy")(trips)


def test_a_getter_waits_for_the_call_before_it():
    def raised_limit(limit):
        dy2st.host_call(sys.setrecursionlimit, limit)
        return sys.getrecursionlimit()

    static, limit = dy2st.to_static(raised_limit, backend="numpy"), sys.getrecursionlimit()
    try:
        assert static(limit + 1) == limit + 1
    finally:
        sys.setrecursionlimit(limit)


def test_a_write_that_had_nothing_to_do_at_first_is_still_one():
    def consume(series, stream, is_due):
        if is_due:
            with contextlib.suppress(ValueError):
                series.remove(1.0)
            stream.readline()

    static = dy2st.to_static(consume, backend="numpy")
    static(Series(), io.StringIO(), np.True_)
    series, stream = Series([1.0] * 5), io.StringIO("a\n" * 5)
    for is_due in (np.False_, np.True_):
        static(series, stream, is_due)
    assert (len(series), stream.tell()) == (4, 2)


def test_reads_that_feed_each_other_in_a_loop_stay_ahead_of_the_graph():
    def total(series, count):
        return sum(len(json.dumps(series.copy())) for _ in range(count))

    static = dy2st.to_static(total, backend="numpy")
    assert static(Series([1.0, 2.0]), 4) == 40
    assert not [it for it in static._graphs.entries[0].program.notes if it.kind == "callback"]


def test_the_attributes_of_a_row_under_another_name():
    def function(bodies, table):
        table["x"] += 1
        return sum(body.x for body in bodies)

    static, bodies = dy2st.to_static(function, backend="numpy"), [Body(1.0) for _ in range(20)]
    assert static(bodies, {"x": 1.0}) == 20.0
    with pytest.raises(dy2st.ConversionError, match="in one dict"):
        static(bodies, vars(bodies[2]))


def test_a_setting_that_picks_an_array_is_a_constant_until_it_changes():
    settings = {"active": 0}

    def picked(*arrays):
        return arrays[settings["active"]].sum()

    static, arrays = dy2st.to_static(picked), (np.ones(2), np.ones(3), np.ones((2, 2)))
    assert "if " not in str(static.graph(*arrays))
    for settings["active"] in (0, 1, 2, -1, 0):
        assert static(*arrays) == picked(*arrays)
    assert static.cache_info().misses == 2
