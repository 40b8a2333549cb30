"""Declared and guessed dimensions, and what shape inference proves."""

import re

import numpy as np
import pytest

import dy2st
from dy2st import InputSpec
from dy2st.graph import dims


def static(function, *shapes):
    specs = [shape and InputSpec(shape) for shape in shapes]
    return dy2st.to_static(function, input_spec=specs, backend="numpy")


def ops(graph):
    return [node.op.name for node in graph.walk()]


def result_type(graph):
    return str(graph.body.results[0].type)


def smoothed(matrix, weights):
    total = matrix @ weights
    while np.abs(total).sum() > 1:
        total = total / 2
    return total


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_one_graph_serves_every_size_of_a_spec(backend):
    spec = [InputSpec(["rows", "cols"]), InputSpec(["cols"])]
    function = dy2st.to_static(smoothed, input_spec=spec, backend=backend)
    for rows, cols in [(3, 4), (0, 2), (1, 1), (2, 0), (9, 1), (1, 7)]:
        args = np.arange(rows * cols * 1.0).reshape(rows, cols), np.ones(cols)
        np.testing.assert_allclose(function(*args), smoothed(*args), strict=True)
    assert function.cache_info().misses == 1
    assert re.search(r"float64\[rows\] = while", str(function.graph(*args)))


@pytest.mark.parametrize(
    ("matrix", "weights", "error", "text"),
    [
        (np.ones((2, 4)), np.ones(2), ValueError, "`matrix`.* dimension 1 has size 4, not 3"),
        (
            np.ones((2, 3)),
            np.ones(5),
            ValueError,
            "`weights`.* dimension 0 .* `n` is 2 in .*matrix",
        ),
        (np.ones(3), np.ones(3), ValueError, "`matrix`.* has 1 dimensions"),
        (np.ones((2, 3)), np.ones(2, "f"), TypeError, "`weights`.* has dtype float32"),
        (np.ones((2, 3)), [1.0, 2.0], TypeError, "`weights`.* is a list"),
    ],
)
def test_a_call_that_breaks_its_spec_is_told_where(matrix, weights, error, text):
    function = static(lambda matrix, weights: weights @ matrix, ["n", 3], ["n"])
    for _ in ("before there is a graph", "and after"):
        with pytest.raises(error, match=text):
            function(matrix, weights=weights)
        function(np.ones((4, 3)), weights=np.ones(4))


@pytest.mark.parametrize("shape", ["n", 3, [-1], [2.0]])
def test_a_bad_shape_is_not_a_spec(shape):
    with pytest.raises((TypeError, ValueError), match="dimension"):
        InputSpec(shape)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("together", [True, False])
def test_a_hundred_lengths_cost_at_most_three_graphs(seed, together):
    function = static(lambda x, y: x.sum() + y[1:].sum())
    random = np.random.default_rng(seed)
    lengths = random.permutation(100) if seed else np.arange(100)
    for n, m in zip(lengths, lengths if together else random.permutation(100)):
        assert function(np.ones(n), np.ones(m)) == n + max(m - 1, 0)
    assert function.cache_info().misses <= 3


def test_a_ragged_batch_and_a_batch_of_one_share_a_graph():
    def loss(weights, x, labels):
        scores = np.tanh(x @ weights + 1)
        return np.mean((scores - scores.max(1, keepdims=True))[np.arange(len(x)), labels] ** 2)

    function, weights = static(dy2st.value_and_grad(loss)), np.arange(6.0).reshape(3, 2) / 9
    for size in (32, 7, 1):
        batch = np.ones((size, 3)), np.zeros(size, int)
        assert function(weights, *batch)[0] == pytest.approx(loss(weights, *batch))
    assert function.cache_info().misses == 2


def test_the_second_graph_does_not_broadcast_at_run_time_for_the_sake_of_ones():
    function = static(lambda x, y: x + y.sum() + y[: len(x)])
    for size in (4, 5):
        function(np.ones(size), np.ones(size + 4))
    assert "broadcast" not in str(function.graph(np.ones(6), np.ones(9)))
    assert function(np.ones(3), np.ones(1)).tolist() == [3, 3, 3]


def left_alone(x, y, k):
    for _ in range(k):
        x = np.sin(x)
    return x


def given_the_initial_again(x, y, k):
    z = x
    for i in range(k):
        z = x * z.sum() + i
    return z


def broadcast_with_the_initial(x, y, k):
    z = x + y
    for _ in range(k):
        z = z * 0.5 + x + y
    return z


def one_axis_grows(x, y, k):
    table = x[None]
    for _ in range(k):
        table = np.concatenate([table, table[-1:] * 2])
    return table


def reshaped_by_a_carried_shape(x, y, k):
    shape = np.array([1, len(x), 1])
    for _ in range(k):
        shape = shape[::-1].copy()
    return x.reshape(shape) + 1


def filled_by_a_shape_that_is_written(x, y, k):
    shape = np.array([0, len(x)])
    for _ in range(k):
        shape[0] += 1
    return np.ones(shape * 2)


def stacked_from_a_list(x, y, k):
    rows = [x]
    for _ in range(k):
        rows.append(rows[-1] + x)
    return np.stack(rows)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (left_alone, r"\[n\]"),
        (given_the_initial_again, r"\[n\]"),
        (broadcast_with_the_initial, r"\[broadcast\(m, n\)\]"),
        (one_axis_grows, r"\[s0, n\]"),
        (reshaped_by_a_carried_shape, r"\[1, n, 1\]"),
        (filled_by_a_shape_that_is_written, r"\[s0, 2\*n\]"),
        (stacked_from_a_list, r"\[s0, n\]"),
    ],
)
def test_the_shape_of_a_loops_result(function, expected):
    converted = static(function, ["n"], ["m"])
    for n, m, k in [(3, 3, 2), (1, 4, 1), (0, 1, 3), (2, 1, 0)]:
        args = np.arange(n * 1.0), np.ones(m), k
        np.testing.assert_allclose(converted(*args), function(*args), strict=True)
    assert re.fullmatch("float64" + expected, result_type(converted.graph(*args)))
    assert converted.cache_info().misses == 1


def test_arrays_that_grow_together_stay_equally_long():
    def grow(x, k):
        y = x * 2
        for _ in range(k):
            x, y = np.concatenate([x, x]), np.concatenate([y, x])
        return x + y

    assert "check" not in ops(static(grow, ["n"]).graph(np.ones(2), 1))


def test_two_choices_between_the_same_sizes_are_not_taken_as_equal(dy2st_check):
    def pick(x, a, b, c):
        short, long = x[:1] * 2, x * 2
        left, right = (short if a > 0 else long), (short if b > 0 else long)
        left[0] = 5.0  # so that each is a Choice of the same two handles
        if c > 0:
            first, second = left, right
        else:
            first = second = x * 3
        return len(first) == len(second), short

    dy2st_check(pick, np.ones(3), 1, 0, 1)


@pytest.mark.parametrize(("length", "may_be_stretched"), [(2, False), (1, True)])
def test_a_lower_bound_that_always_holds_removes_the_broadcast(length, may_be_stretched):
    def grow(x, k):
        y = np.ones(3)
        for _ in range(k):
            y = np.concatenate([y, [(x * y).sum()]])
            x = np.concatenate([x, x])
        return y

    graph = static(grow).graph(np.ones(length), 0)
    assert ("bitwise_or" in ops(graph)) == may_be_stretched  # "equal, or one of them is 1"


def test_a_lower_bound_that_a_trip_breaks_is_dropped(dy2st_check):
    def shrink(x, k):
        total = np.zeros(4)
        for _ in range(k):
            total += x[:1] if len(x) > 1 else x
            x = x[1:]
        return total

    for k in (4, 5):
        dy2st_check(shrink, np.arange(4.0), k)


def test_a_few_ranks_form_a_choice(dy2st_check):
    def flatten(x, k):
        for _ in range(k):
            x = x.sum(axis=0) if x.ndim else x * 2
        return x

    for k in (0, 2, 5):
        dy2st_check(flatten, np.ones((2, 3, 2)), k)


def test_a_rank_that_keeps_growing_is_refused_with_both_ranks():
    def deepen(block, k):
        for _ in range(k):
            block = np.stack([block, -block])
        return block

    with pytest.raises(dy2st.ConversionError) as refusal:
        static(deepen, ["n"])(np.ones(3), 2)
    assert refusal.value.details == (
        "before the loop: `block` is float64[n]",
        "after one trip:  `block` is float64[2, n]",
    )
    assert refusal.value.location.text == "for _ in range(k):"


def test_appending_to_a_list_never_copies_it_whole(monkeypatch):
    from dy2st.graph.ops import views

    def squares(k):
        found = []
        for i in range(k):
            if i % 3:
                found.append(i * i)
        return np.array(found)

    homes, resize = [], views.resize.evaluate

    def spy(x, *shape):
        resized = resize(x, *shape)
        homes.append(np.shares_memory(x, resized))
        return resized

    monkeypatch.setattr(views.resize, "evaluate", spy)
    np.testing.assert_array_equal(static(squares)(3000), squares(3000))
    assert len(homes) == 2000 and homes.count(False) < 15


def test_a_list_hands_back_the_very_arrays_that_it_was_given():
    def frames(x, k):
        found = [x]
        for _ in range(k):
            found.append(found[-1] * 2)
        return found

    x = np.ones(2)
    assert [frame is x for frame in static(frames)(x, 2)] == [True, False, False]


def test_symbolic_arithmetic_is_sound():
    from tests.fuzz.checked_run import FUNCTIONS, Scope

    random = np.random.default_rng(0)
    operations = {
        "max": dims.maximum,
        "min": dims.minimum,
        "floordiv": dims.floor_divide,
        "mod": dims.remainder,
    }
    for _ in range(150):
        scope, known = Scope(), [(k, k) for k in (-2, 1, 2, 3)]
        for low in (-3, 0, 2):
            symbol, actual = dims.unknown([low], [low + 9]), int(random.integers(low, low + 10))
            scope.claim(symbol, actual, None)
            known += [(symbol, actual)] * 2
        for _ in range(12):
            (a, x), (b, y) = (known[k] for k in random.integers(len(known), size=2))
            results = [(a + b, x + y), (a - b, x - y), (a * b, x * y)]
            results += [(f(a, b), FUNCTIONS[name](x, y)) for name, f in operations.items() if y]
            assert dims.is_less(a, b) in (None, x < y) and dims.is_equal(a, b) in (None, x == y)
            dim, actual = results[random.integers(len(results))]
            scope.claim(dim, actual, None)
            known += [(dim, actual)] * dims.is_small(dim)


def test_sizes_are_checked_before_a_type_says_that_they_broadcast(monkeypatch):
    def added(x, y):
        return x + y

    monkeypatch.setattr("dy2st.trace.driver.optimised", lambda graph: graph)
    static = dy2st.to_static(added, input_spec=[InputSpec(["m"]), InputSpec(["n"])])
    text = str(static.graph(np.ones(2), np.ones(2)))
    assert text.index("check(") < text.index("broadcast_size(")
