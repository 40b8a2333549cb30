"""Each row of the select-input table, by what crosses the `if` or the loop in the graph."""

from collections import namedtuple

import numpy as np
import pytest

import dy2st
from dy2st.testing.observing import differences

Point = namedtuple("Point", "x y")
X = np.array([1.0, 2.0, 3.0])


def trace(function, *args):
    """The static function, and the program as traced, before any pass has tidied it."""
    static = dy2st.to_static(function, backend="numpy")
    return static, static._program(*args)[0]


def crossing(program, op):
    nodes = [node for node in program.traced.body.nodes if node.op.name == op]
    return [str(value.type) for node in nodes[:1] for value in node.outputs[op == "while" :]]


def notes(program):
    return {note.kind for note in program.notes}


def row(name, left, right, types, note=None, lifts_to=None):
    return pytest.param(left, right, types, note, lifts_to, id=name)


ROWS = [
    row("the same array", lambda x: x, lambda x: x, []),
    row("the same function", lambda x: np.sin, lambda x: np.sin, []),
    row("None", lambda x: None, lambda x: None, []),
    row("equal ints", lambda x: 1000 + 1, lambda x: 1001, []),
    row("equal floats", lambda x: 0.5, lambda x: 1 / 2, []),
    row("NaN", lambda x: float("nan"), lambda x: np.nan, []),
    row("equal strings", lambda x: "ab", lambda x: "a" + "b", []),
    row("equal containers", lambda x: ([1, "a"], {"k": 2.0}), lambda x: ([1, "a"], {"k": 2.0}), []),
    row("two scalars", lambda x: x[0], lambda x: x[1], ["float64[]"]),
    row("two arrays", lambda x: x + 1, lambda x: x * 2, ["float64[3]"]),
    row("two lengths", lambda x: x[:2] + 1, lambda x: x * 2, ["float64[s0]"]),
    row("unequal bools", lambda x: True, lambda x: False, ["bool"]),
    row("unequal ints", lambda x: 1, lambda x: 2, ["int"]),
    row("unequal floats", lambda x: 1.5, lambda x: 2.5, ["float"]),
    row("two zeros", lambda x: 0.0, lambda x: -0.0, ["float"]),
    row("only what differs", lambda x: Point(1, [x, 2]), lambda x: Point(1, [x, 3]), ["int"]),
    row("1 and True", lambda x: 1, lambda x: True, ["int", "int"], "lifted", int),
    row("int and float", lambda x: 1, lambda x: 2.5, ["int", "float"], "lifted", float),
    row("int and scalar", lambda x: 0, lambda x: x[1], ["int", "float64[]"], "lifted", np.float64),
    row(
        "weak float",
        lambda x: 0.5,
        lambda x: np.float32(x[0]),
        ["int", "float32[]"],
        "lifted",
        np.float32,
    ),
    row(
        "int that fits",
        lambda x: 100,
        lambda x: np.int8(x[0]),
        ["int", "int8[]"],
        "lifted",
        np.int8,
    ),
    row("int too big", lambda x: 300, lambda x: np.int8(x[0]), ["int", "int8[]"], "choice"),
    row("int too fine", lambda x: 2**53 + 1, lambda x: x[0], ["int", "float64[]"], "lifted"),
    row("overflow", lambda x: 1e300, lambda x: np.float32(x[0]), ["int", "float32[]"], "lifted"),
    row(
        "float too fine", lambda x: 0.1, lambda x: np.float32(x[0]), ["int", "float32[]"], "lifted"
    ),
    row("None and array", lambda x: None, lambda x: x + 1, ["int", "float64[3]"], "choice"),
    row("0 and vector", lambda x: 0, lambda x: x + 1, ["int", "float64[3]"], "choice"),
    row("two strings", lambda x: "a", lambda x: "b", ["int"], "choice"),
    row("two dtypes", lambda x: x > 1, lambda x: x + 1, ["int", "bool[3]", "float64[3]"], "choice"),
    row("two structures", lambda x: (1,), lambda x: (1, 2), ["int"], "choice"),
    row("two sets of keys", lambda x: {"a": 1}, lambda x: {"b": 1}, ["int"], "choice"),
]


@pytest.mark.parametrize(("left", "right", "types", "note", "lifts_to"), ROWS)
def test_row(left, right, types, note, lifts_to):
    def function(x, k):
        if k > 0:
            value = left(x)
        else:
            value = right(x)
        return value

    static, program = trace(function, X, 0)
    assert crossing(program, "if") == types
    assert notes(program) == ({note} if note else set())
    for k in (0, 1):
        want = lifts_to(function(X, k)) if lifts_to else function(X, k)
        assert not list(differences(want, static(X, k), "value"))
        assert repr(static(X, k)) == repr(want)
    assert static.cache_info().misses == 1


def test_an_equal_built_in_still_serves_as_an_axis_and_a_key():
    def function(m, k):
        if k > 0:
            axis, key, m = 1, "a", m + 1
        else:
            axis, key, m = 1, "a", m * 2
        return {"a": m.sum(axis)}[key]

    _, program = trace(function, np.ones((2, 3)), 1)
    assert crossing(program, "if") == ["float64[2, 3]"]
    assert [node.op.name for node in program.graph.walk()].count("if") == 1


def test_a_path_that_has_left_adds_nothing_to_the_merge():
    def function(x, k):
        if k > 1:
            if k > 2:
                return x[0]
            key = "a"
        else:
            key = "a"
        return {"a": x[1]}[key]

    static, program = trace(function, X, 1)
    assert not notes(program)
    assert [static(X, k) for k in (1, 2, 3)] == [2, 2, 1]


def test_bound_and_unbound_is_a_choice(dy2st_check):
    def function(k):
        if k > 0:
            value = 1
        return value

    assert notes(trace(function, 1)[1]) == {"choice"}
    dy2st_check(function, 1)
    dy2st_check(function, 0)


def test_a_choice_is_flat_and_splits_only_what_reads_it():
    def function(x, k):
        value = "a" if k > 0 else None
        value = "b" if k > 1 else value
        value = "a" if k > 2 else value
        return value, np.sin(x * (value is None))

    static, program = trace(function, X, 1)
    assert [note.text for note in program.notes][-1].count(" or ") == 2
    assert [node.op.name for node in program.graph.walk()].count("sin") == 1
    assert [static(X, k)[0] for k in range(4)] == [None, "a", "b", "a"]


def test_more_than_sixteen_kinds_are_refused():
    def function(k):
        name = ()
        for i in range(1, 17):
            if k == i:
                name = (0,) * i
        return name

    with pytest.raises(dy2st.ConversionError, match="`name` can be more than 16"):
        trace(function, 1)


def test_a_loop_carries_only_what_changes():
    def function(x, k):
        rate, name, count = 0.5, "step", 0
        for _ in range(k):
            rate, name = 0.5, "step"
            x, count = np.sin(x * rate), count + 1
        return x.sum(), rate, name, count

    _, program = trace(function, X, 1)
    (loop,) = (node for node in program.graph.walk() if node.op.name == "while")
    assert sorted(str(value.type) for value in loop.outputs[1:]) == ["float64[3]", "int"]
    assert not notes(program)


def test_swapped_buffers_are_carried_once_each(dy2st_check):
    def function(x, k):
        a, b = x * 2, np.zeros(3)
        first = a
        for _ in range(k):
            b[:] = a + 1
            a, b = b, a
        return a, first

    assert crossing(trace(function, X, 1)[1], "while").count("float64[3]") == 2
    dy2st_check(function, X, 3)


def test_a_write_through_a_merged_name_reaches_the_original(dy2st_check):
    def function(x, y, k):
        chosen = x if k > 0 else y[::-1]
        chosen[0] = 9.0
        return x + y

    dy2st_check(function, X, X * 2, 0)
    dy2st_check(function, X, X * 2, 1)


def by_hand(x, limit):
    def halve(count, x):
        return count + 1, dy2st.cond(count % 2, lambda: x / 2, lambda: x / 3)

    count, x = dy2st.while_loop(lambda count, x: x.sum() > limit, halve, (0, x))
    (last,) = dy2st.while_loop(lambda v: v < count, lambda v: v + 2, [0])
    return last, x, dy2st.cond(count > 1, lambda: {"n": count}), dy2st.cond(x[0], None, lambda: 1)


def test_cond_and_while_loop_by_hand_outside_a_trace():
    count, x, found, nothing = by_hand(X, 1.5)
    assert (count, found, nothing) == (2, {"n": 2}, None)
    np.testing.assert_allclose(x, X / 6)


@pytest.mark.parametrize("limit", [9.0, 3.0, 0.1])
def test_cond_and_while_loop_by_hand_inside_a_trace(limit, dy2st_check):
    dy2st_check(by_hand, X, limit)


@pytest.mark.parametrize("k", [0, 1])
def test_a_body_that_returns_too_few_values_fails_only_if_it_runs(k, dy2st_check):
    dy2st_check(lambda k: dy2st.while_loop(lambda a, b: a < k, lambda a, b: a + 1, (0, 0)), k)


def row_after_two_branches(m, k):
    row = m[0] + 1
    if k > 1:
        m = m * 0.5
    if k % 2:
        row = m[1]
    return [row]


def turned_in_a_loop(m, k):
    for trip in range(k):
        m = m.T if trip < 2 else m * 0.5
    return [m]


def flattened_in_a_loop(m, k):
    flat = np.zeros(4)
    for _ in range(k):
        flat, m = m.reshape(-1), m + 1
    return [flat]


def rows_in_a_list(m, k):
    rows = []
    for _ in range(k):
        rows.append(m[1])
        m = m * 0.5
    return rows


def merged_inside_and_kept_by_handle(m, k):
    own = kept = m + 1
    if k > 0:
        kept = m if k > 1 else m * 2
    own += 1
    return [kept]


@pytest.mark.parametrize(
    "function",
    [
        row_after_two_branches,
        turned_in_a_loop,
        flattened_in_a_loop,
        rows_in_a_list,
        merged_inside_and_kept_by_handle,
    ],
)
def test_a_view_of_what_may_be_an_argument_is_returned_as_one(function):
    static, m = dy2st.to_static(function, backend="numpy"), np.arange(4.0).reshape(2, 2)
    for k in range(4):
        want, got = function(m, k), static(m, k)
        np.testing.assert_equal(got, want)
        assert [np.shares_memory(a, m) for a in got] == [np.shares_memory(a, m) for a in want]


@pytest.mark.parametrize(
    "function",
    [
        lambda m: m[:, 1].ravel(),
        lambda m: m[::-1].reshape(-1)[1:],
        lambda m: np.ascontiguousarray(m[:, :2]),
        lambda m: m.imag,
        lambda m: np.lib.stride_tricks.sliding_window_view(m, 2, axis=1)[:, ::-1],
        lambda m: np.lib.stride_tricks.sliding_window_view(m if m[0, 0].real > 0 else -m, (1, 2)),
        lambda m: np.broadcast_arrays(m[0], m)[0],
        lambda m: (m[:, 1] if m[0, 0].real > 0 else m[:, 0] * 2).ravel(),
        lambda m: (m if m[0, 0].real > 0 else m * 2).real,
        lambda m: m[:, 1].ravel() if m[0, 0].real > 0 else m[0] * 2,
    ],
)
def test_what_is_a_view_of_an_argument_only_for_some_strides_is_returned_as_numpy_has_it(function):
    static = dy2st.to_static(
        function, backend="numpy", input_spec=[dy2st.InputSpec(["n", 3], complex)]
    )
    for m in (
        sign * np.arange(1, 3 * n + 1).reshape(n, 3) + 1j for n in (1, 3) for sign in (1, -1)
    ):
        want, got = function(m), static(m)
        np.testing.assert_equal(got, want)
        assert np.shares_memory(got, m) == np.shares_memory(want, m)


def merged_column(m):
    column = m[:, 1] if m[0, 0] > 0 else m[:, 0] * 2
    column.ravel()[0] = 9
    return column.sum()


def folded_column(m):
    m[:, 1].reshape(2, 2).ravel()[0] = 9
    return m.sum()


@pytest.mark.parametrize("function", [merged_column, folded_column])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_column_is_never_taken_to_be_contiguous(function, sign):
    m = sign * np.ones((4, 3))
    with pytest.raises(dy2st.ConversionError, match="another name"):
        dy2st.to_static(function, backend="numpy")(m)


def test_a_transform_can_return_what_is_a_view_on_one_path():
    def tail(x):
        return x[1:] if x[0] > 0 else x[1:] * 2

    for x, slope in ((X, 1), (-X, 2)):
        value, pullback = dy2st.vjp(tail, x)
        np.testing.assert_equal(value, tail(x))
        np.testing.assert_equal(pullback(np.ones(2))[0], [0, slope, slope])


def test_a_transform_can_return_what_may_be_a_view_of_a_view():
    def grid(x):
        rows, columns = np.broadcast_arrays(x[:, None], x)
        return rows * columns if x[0] > 0 else rows

    for x in (X, -X):
        value, _ = dy2st.vjp(grid, x)
        np.testing.assert_equal(value, grid(x))
        assert np.shares_memory(value, x) == np.shares_memory(grid(x), x)


def test_a_loop_that_rebuilds_its_dict_argument_carries_one_dict():
    def decayed(params):
        while params["a"].sum() > 1:
            params = {key: value / 2 for key, value in params.items()}
        return params

    static, small = dy2st.to_static(decayed, backend="numpy"), {"a": np.zeros(3), "b": 2.0}
    assert static({"a": np.ones(3), "b": 2.0})["b"] == 0.5
    assert static(small) is small
    assert "choice" not in static.explain(small)


def test_a_read_only_array_is_a_kind_of_its_own_only_where_that_shows():
    def halved(x, writes):
        while x.sum() > 1:
            x = x / 2
        if writes:
            x[0] = 3
        return x

    static, large, small = dy2st.to_static(halved, backend="numpy"), np.ones(2), np.zeros(2)
    large.flags.writeable = small.flags.writeable = False
    assert "choice" not in static.explain(large, False)
    assert static(small, False) is small
    assert static(large, True).tolist() == [3, 0.5]
    with pytest.raises(ValueError, match="read-only"):
        static(small, True)
