"""Objects that two parties hold: two results, plain Python and a graph, or two threads."""

import functools
import threading
from collections import Counter

import numpy as np
import pytest

import dy2st
from dy2st import InputSpec

both = pytest.mark.parametrize("backend", ["numpy", "native"])


def best_and_last(x, limit):
    best = x = x * 1.0
    for _ in range(9):
        x = x + 1
        if x[0] < limit:
            best = x
    return x, best


def one_row_many_times(x, limit):
    return [x + 1] * int(limit)


def row_and_its_table(x, limit):
    table = np.outer(x, x)
    return table, table[0] if limit > 5 else x + 1


def list_under_two_names(x, limit):
    first = [x[0]]
    return first, first if limit > 5 else [x[1]]


def sharing(result):
    parts = [*result, *(result[-1] if isinstance(result[-1], list) else ())]
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    same = [[a is b for a in parts if not np.isscalar(a)] for b in parts]
    return same, [[np.shares_memory(a, b) for a in arrays] for b in arrays]


@both
@pytest.mark.parametrize(
    "function", [best_and_last, one_row_many_times, row_and_its_table, list_under_two_names]
)
def test_results_share_what_they_share_in_python(function, backend):
    static = dy2st.to_static(function, backend=backend)
    for limit in (3.0, 100.0):
        assert sharing(static(np.zeros(2), limit)) == sharing(function(np.zeros(2), limit))


def test_a_result_that_is_also_in_a_list():
    def grow(x):
        history = []
        while x[0] < 5:
            history.append(x := x + 1)
        return x, history

    last, history = dy2st.to_static(grow)(np.zeros(2))
    assert [item is last for item in history] == [False] * 4 + [True]


def test_a_view_that_cannot_keep_its_base_is_refused():
    def last_row(x):
        table, row = np.outer(x, x), x * 1
        while table[0, 0] < 9:
            table = table + 1
            row = table[0]
        return table, row

    with pytest.raises(dy2st.ConversionError, match="a view of it"):
        dy2st.to_static(last_row)(np.ones(2))


class Plain:
    def __init__(self):
        self.totals, self.kept = np.zeros(2), []

    @dy2st.not_to_static(returns=InputSpec([2]))
    def current(self):
        return self.totals

    @dy2st.not_to_static(returns=InputSpec([2]))
    def fresh(self, x):
        return np.stack([x, x + 1])[1]

    @dy2st.not_to_static(returns=InputSpec([2]))
    def reused(self, x):
        return np.add(x, 1, out=self.totals)

    @dy2st.not_to_static
    def keep(self, thing):
        self.kept.append(thing)


@functools.cache
def kernel():
    return np.ones(2)


def writes_a_fresh_result(plain, x):
    y = plain.fresh(x)
    y += 1
    return y


def writes_what_was_only_looked_at(plain, x):
    y = x + 1
    plain.fresh(y)
    y += 1
    return y


def is_done_with_a_reused_buffer(plain, x):
    for _ in range(5):
        x = x + plain.reused(x)
    return x


def reads_a_cached_array_after_other_calls(plain, x):
    weights = kernel()
    for _ in range(5):
        plain.keep(x := x + weights)
    return x


def returns_plain_pythons_array(plain, x):
    return plain.current()


def returns_what_was_kept(plain, x):
    plain.keep(y := x + 1)
    return y


@both
@pytest.mark.parametrize(
    "function",
    [
        writes_a_fresh_result,
        writes_what_was_only_looked_at,
        is_done_with_a_reused_buffer,
        reads_a_cached_array_after_other_calls,
        returns_plain_pythons_array,
        returns_what_was_kept,
    ],
)
def test_objects_that_cross_to_plain_python(function, backend):
    def outcome(function):
        result = function(plain := Plain(), np.ones(2))
        return result.tolist(), [result is it for it in (plain.totals, *plain.kept)]

    assert outcome(dy2st.to_static(function, backend=backend)) == outcome(function)


def writes_plain_pythons_array(plain, x):
    totals = plain.current()
    totals += x


def writes_a_cached_array(plain, x):
    kernel()[0] += x[0]


def writes_what_was_kept(plain, x):
    plain.keep(y := x + 1)
    y += x


def writes_inside_what_was_kept(plain, x):
    y = x + 1
    plain.keep(({"part": y[1:]},))
    y += x


def appends_to_what_was_kept(plain, x):
    plain.keep(items := [x[0]])
    items.append(1)


def writes_the_same_array_by_name(plain, x):
    totals = plain.current()
    plain.totals += x
    return totals.sum()


def reads_a_buffer_that_was_reused(plain, x):
    first = plain.reused(x)
    plain.reused(2 * x)
    return first.sum()


@pytest.mark.parametrize(
    "function",
    [
        writes_plain_pythons_array,
        writes_a_cached_array,
        writes_what_was_kept,
        writes_inside_what_was_kept,
        appends_to_what_was_kept,
        writes_the_same_array_by_name,
        reads_a_buffer_that_was_reused,
    ],
)
def test_a_write_that_the_other_side_would_miss_is_refused(function):
    with pytest.raises(dy2st.ConversionError, match="keeps an object|kept or returned"):
        dy2st.to_static(function, backend="numpy")(Plain(), np.ones(2))


class Meanwhile:
    """Printing it stands for another thread's turn, in the middle of a call."""

    def __init__(self, job):
        self.job = job

    def write(self, text):
        worker = threading.Thread(target=self.job)
        worker.start()
        worker.join()


@both
def test_a_call_stores_only_the_places_that_it_wrote(backend, monkeypatch):
    def fill(out, progress, slots, x):
        out[0] = x
        progress["done"] += 1
        slots[0] = x
        if x < 0:
            progress["other"] = x
        print()

    def other():
        out[3], progress["other"], progress["new"], slots[1] = 7, 5.0, 1, 9.0

    out, progress, slots = np.zeros((4, 2), order="F"), {"done": 0, "other": 0.0}, [0.0, 0.0]
    monkeypatch.setattr("sys.stdout", Meanwhile(other))
    dy2st.to_static(fill, backend=backend)(out, progress, slots, 2.0)
    assert (out[:, 0].tolist(), slots) == ([2, 0, 0, 7], [2, 9])
    assert progress == {"done": 1, "other": 5, "new": 1}


def test_a_key_that_is_put_back_goes_to_the_end():
    def renew(table):
        table["a"] = table.pop("a") + 1

    dy2st.to_static(renew)(table := {"a": 1, "b": 2})
    assert list(table.items()) == [("b", 2), ("a", 2)]


@pytest.mark.parametrize("flag", [False, 0])
def test_a_loop_that_waits_for_another_thread_is_refused(flag):
    def work(job, x):
        while not job["stop"]:
            x = x * 0.5
        return x

    static = dy2st.to_static(work)
    assert static({"stop": type(flag)(1)}, 1.0) == 1
    with pytest.raises(dy2st.ConversionError, match="another thread"):
        static({"stop": flag}, 1.0)


def test_nested_loops_settle_while_they_carry_which_array_is_which():
    def swapped(x, outer, inner):
        a, b = x * 2, x * 3
        for _ in range(outer):
            a = a + 1
            for _ in range(inner):
                a = np.sin(a)
            a, b = b, a
        return a, a if x[0] > 0 else b

    static = dy2st.to_static(swapped, backend="numpy")
    for x in (np.ones(2), -np.ones(2)):
        got, want = static(x, 3, 2), swapped(x, 3, 2)
        np.testing.assert_array_equal(got, want)
        assert (got[0] is got[1]) == (want[0] is want[1])


@both
def test_a_view_that_numpy_locks_comes_back_locked(backend):
    def views(m):
        return np.diagonal(m), np.broadcast_to(m, m.shape), np.diagonal(m * 2)[1:], m[0]

    results = dy2st.to_static(views, backend=backend)(m := np.eye(3))
    assert [it.flags.writeable for it in (*results, m)] == [False, False, False, True, True]


class Link:
    def __init__(self, weight):
        self.weight, self.next = weight, self


def test_the_data_picks_among_a_few_objects_that_link_in_a_circle():
    def step(ring, x):
        link = ring[0] if x > 0 else ring[1]
        link.next.weight += x
        return link

    ring = [Link(1.0), Link(2.0), Link(3.0)]
    for k, link in enumerate(ring):
        link.next = ring[k - 1]
    static = dy2st.to_static(step, backend="numpy")
    assert static(ring, 0.5) is ring[0] and static(ring, -0.25) is ring[1]
    assert [link.weight for link in ring] == [0.75, 2, 3.5]


def test_a_key_that_only_the_trips_of_a_loop_add_is_stored():
    def count(rows, counts):
        for _ in rows[:3]:
            counts[0] += 1

    dy2st.to_static(count, backend="numpy")([[1.0, 2.0] for _ in range(30)], counts := Counter([1]))
    assert counts == {1: 1, 0: 3}
