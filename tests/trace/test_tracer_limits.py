"""Deep programs convert with little work, and those past a limit are refused with the reason."""

import runpy

import numpy as np
import pytest

import dy2st
from dy2st.trace import state
from dy2st.trace.control import callees, loops


@pytest.fixture
def define(tmp_path):
    def define(source):
        path = tmp_path / f"module{len(list(tmp_path.iterdir()))}.py"
        path.write_text(f"import numpy as np\n{source}")
        return runpy.run_path(str(path))["function"]

    return define


BODIES = {
    "scalars": ["total += x[0]"],
    "writes": ["x[0] += 1", "y = y * 0.5 + x"],
    "choices": ["if x[0] > total:", " best = x * 2", " break"],
    "lists": ["found.append(total)"],
    "growth": ["y = np.concatenate([y, x[:1]])"],
    "returns": ["if total > 5:", " return total", "total += x[1]"],
}
HEADERS = {
    "for": ["for i{0} in range(k):"],
    "while": ["i{0} = 0", "while i{0} < k:", " i{0} += 1"],
}


def nest(depth, header, body):
    lines = ["def function(x, k):", " total, best, found, y = 0, None, [], x + 1"]
    for level in range(1, depth + 1):
        lines += [" " * level + line.format(level) for line in HEADERS[header]]
    lines += [" " * (depth + 1) + line for line in BODIES[body]]
    return "\n".join([*lines, " return total + x[0], best, found, y"])


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("body", BODIES)
def test_the_innermost_of_eight_loops_is_traced_a_few_times_for_each(
    header, body, define, monkeypatch
):
    depths, trip = [], loops._trip
    monkeypatch.setattr(
        loops, "_trip", lambda *a: depths.append(state.current().loop_depth) or trip(*a)
    )
    function = define(nest(8, header, body))
    got = dy2st.to_static(function, backend="numpy")(np.ones(2), 2)
    np.testing.assert_equal(got, function(np.ones(2), 2))
    print(header, body, depths.count(8))
    assert 0 < depths.count(8) <= 4 * 8


def refusal(function, *args):
    with pytest.raises(dy2st.ConversionError) as caught:
        dy2st.to_static(function, backend="numpy")(*args)
    assert caught.value.location is not None
    return caught.value.reason


def test_sixteen_loops_nest_and_seventeen_do_not(define):
    assert (
        dy2st.to_static(define(nest(16, "for", "scalars")), backend="numpy")(np.ones(2), 1)[0] == 2
    )
    assert "nest more than 16 deep" in refusal(define(nest(17, "for", "scalars")), np.ones(2), 1)


def test_recursion_that_passes_an_ever_longer_tuple_is_refused():
    def paths(n, path=()):
        return len(path) if n < 2 else paths(n - 1, (*path, None)) + paths(n - 2, (*path, None))

    assert "deep" in refusal(paths, 5)


def test_too_much_unrolling_is_refused():
    def function(x):
        for letter in ("a", "b") * 1001:
            x = x + len(letter)
        return x

    assert "unrolled more than 2000 times" in refusal(function, 1.0)


def test_a_recursion_that_unrolls_too_far_is_refused(monkeypatch):
    def doubling(x, rest):
        return doubling(doubling(x, rest[1:]), rest[1:]) if rest else np.sin(x)

    monkeypatch.setattr(callees, "MAX_UNROLLED_TRIPS", 200)
    assert "unrolled more than 200 times" in refusal(doubling, 1.0, (None, int) * 15)


def test_too_much_work_is_refused_long_before_it_is_done(define, monkeypatch):
    lines = "  x = np.sin(x) * 0.5 + x\n" * 80
    function = define(f"def function(x):\n for kind in (None, int) * 900:\n{lines} return x")
    calls, run = [], callees._run
    monkeypatch.setattr(callees, "_run", lambda *args: calls.append(1) or run(*args))
    assert "more than 400,000 steps" in refusal(function, 1.0)
    assert len(calls) < 100


def test_a_structure_that_deepens_on_every_trip_is_refused():
    def function(x, k):
        tree = x
        for _ in range(k):
            tree = (tree, tree)
        return tree

    assert "structure of `tree` changes" in refusal(function, 1.0, 2)


def test_a_rank_that_grows_in_an_unrolled_loop_is_refused():
    def function(x):
        for _ in range(1000):
            x = x[None]
        return x

    assert "more than 64 dimensions" in refusal(function, np.ones(2))


def test_a_list_that_holds_itself_converts_unless_each_trip_makes_one():
    def function(k):
        items = [1] if k > 1 else [2]
        if k > 0:
            items = []
            items.append(items)
        return len(items)

    def in_a_loop(k):
        items = []
        for _ in range(k):
            items = []
            items.append(items)
        return len(items)

    assert dy2st.to_static(function, backend="numpy")(1) == 1
    assert "holds itself" in refusal(in_a_loop, 1)


def test_a_refusal_deep_in_constant_loops_does_not_retry_every_combination(define, monkeypatch):
    rounds, trip = [], loops._trip
    monkeypatch.setattr(loops, "_trip", lambda *args: rounds.append(args) or trip(*args))
    lines = [" " * level + f"for i{level} in range(4):" for level in range(1, 9)]
    source = "\n".join(["def function(x):", *lines, " " * 9 + "eval('x')"])
    assert "`eval`" in refusal(define(source), 1.0)
    assert len(rounds) < 40


@pytest.mark.parametrize("call", ["np.diff(x, 10**6)", "np.array_split(x, 10**6)"])
def test_a_numpy_function_that_would_unroll_too_far_is_refused(call, define):
    function = define(f"def function(x):\n return {call}")
    assert "unrolled more than 2000 times" in refusal(function, np.ones(2))


def test_a_result_that_nests_too_deeply_is_refused():
    def function(x, count):
        for _ in (None, int) * (count // 2):
            x = [x]
        return x

    assert dy2st.to_static(function)(1.0, 90) == function(1.0, 90)
    assert "nest this deeply" in refusal(function, 1.0, 1500)


@pytest.mark.parametrize("longer", ["f'{text}{x[0]}'", "text + str(x[0])", "''.join([text, 'b'])"])
def test_a_string_can_be_added_to_many_times(longer, define):
    loop = f"for _ in (1,) * 600: text = {longer}"
    function = define(f"def function(x):\n text = str(x[1])\n {loop}\n return text")
    assert dy2st.to_static(function, backend="numpy")(np.ones(2)) == function(np.ones(2))


def test_a_long_chain_of_array_operations_compiles(define):
    steps = "".join(f" x = x * 0.999 + {k}\n" for k in range(700))
    function = define(f"def function(x):\n{steps} return x")
    got = dy2st.to_static(function, backend="native")(np.ones(50))
    np.testing.assert_allclose(got, function(np.ones(50)), rtol=1e-12)


def test_guarded_statements_do_not_deepen_the_nesting(define):
    steps = [
        "done += 1 / (k - {0})",
        "row = table[k - {0}]; row[0] += done; last = row[::-1] * x[k]",
        "if k == {0}: raise KeyError(done)",
        "last = halved(last, k - {0})",
    ]
    body = "".join(f"  {steps[line % 4].format(line)}\n" for line in range(120))
    function = define(
        "def halved(v, n):\n return v * (0.5 / n)\n"
        "def function(x, k):\n done, last, table = x[0], None, np.ones((121, 2))\n"
        f" try:\n{body} except (ZeroDivisionError, KeyError, IndexError) as error:\n"
        "  return done, last, table, type(error)\n return done, last, table, None"
    )
    static, x = dy2st.to_static(function, backend="numpy"), np.arange(200.0)
    for k in (0, 2, 1, 47, 78, 116, -9, 121):
        np.testing.assert_equal(static(x, k), function(x, k))
