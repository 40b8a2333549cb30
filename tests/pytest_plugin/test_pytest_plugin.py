"""The plugin, as a user's suite meets it."""

import subprocess
import sys
import textwrap
from dataclasses import dataclass

import numpy as np
import pytest

from dy2st.graph.ir import OPS

pytest_plugins = ["pytester"]

MODEL = """
import numpy as np
import dy2st

@dy2st.to_static
def shrink(x, limit):
    if limit < 0:
        raise ValueError("negative")
    best = None
    for value in x:
        if best is None or value > best:
            best = value
    if np.sum(x) > 1000:
        return x * 0
    elif np.sum(x) > limit:
        x *= 0.5
    return x + (best if limit > 0.25 else 0.0)
"""

# A back end that gives a wrong answer, for the plugin to catch.
FAULTY_BACKEND = """
import pytest
from dy2st.graph.ir import OPS

@pytest.fixture(autouse=True)
def fault(monkeypatch):
    monkeypatch.setattr(OPS["cumsum"], "evaluate", lambda x, axis: x.cumsum() + (x > 2))
"""


@pytest.fixture
def suite(pytester):
    pytester.makepyfile(model=MODEL)

    def run(source, *options):
        header = "import numpy as np, pytest, dy2st\nfrom model import shrink\n"
        pytester.makepyfile(test_user=header + textwrap.dedent(source))
        return pytester.runpytest_subprocess("-p", "no:hypothesispytest", *options)

    return run


def test_it_imports_nothing_heavy():
    heavy = "{'numpy', 'gast', 'astor', 'dy2st.function'} & set(sys.modules)"
    code = f"import sys, dy2st.pytest_plugin; print({heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("mode", ["eager", "numpy", "native"])
def test_the_option_sets_the_mode_of_every_function(suite, mode):
    source = f"""
        from dy2st import backends

        def test_it(monkeypatch, dy2st_mode):
            used, build = set(), backends.build
            monkeypatch.setattr(backends, "build", lambda g, b: used.add(b) or build(g, b))
            assert shrink(np.ones(2), 9.0).tolist() == [2, 2]
            assert dy2st_mode == "{mode}" and used == {{"{mode}"}} - {{"eager"}}
            assert shrink.cache_info().misses == len(used)
            assert dy2st.grad(lambda x: x * x)(3.0) == 6.0
    """
    suite(source, f"--dy2st={mode}").assert_outcomes(passed=1)


def test_the_marker_runs_a_test_in_each_mode(suite):
    source = """
        @pytest.mark.dy2st
        def test_all():
            assert shrink(np.ones(2), 1.0).tolist() == [1.5, 1.5]

        @pytest.mark.dy2st("eager", "numpy")
        def test_some(dy2st_mode):
            double = dy2st.to_static(lambda x: 2 * x)
            assert double(2) == 4 and double.cache_info().misses == (dy2st_mode == "numpy")

        def test_unmarked(dy2st_mode):
            assert dy2st_mode is None and not dy2st.function.interceptors
    """
    result = suite(source, "-v", "--strict-markers")
    result.assert_outcomes(passed=7)
    modes = ("eager", "numpy", "native", "compare")
    result.stdout.fnmatch_lines([f"*test_all[[]{mode}[]] PASSED*" for mode in modes])


def test_the_marker_may_stand_on_a_unittest_class_or_a_parameter(suite):
    source = """
        import unittest

        def is_eager():
            double = dy2st.to_static(lambda x: 2 * x, backend="numpy")
            return double(2) == 4 and not double.cache_info().misses

        @pytest.mark.dy2st("eager", "numpy")
        class Base(unittest.TestCase):
            def setUp(self):
                self.was_eager = is_eager()

            def test_it(self):
                self.assertEqual(self.was_eager, self.id().endswith("[eager]"))

        class Derived(Base):
            pass

        marked = pytest.param(1, marks=pytest.mark.dy2st("eager", "numpy"))

        @pytest.mark.parametrize("x", [marked, 2])
        def test_each(x, dy2st_mode):
            assert is_eager() == (dy2st_mode == "eager") and (dy2st_mode is None) == (x == 2)
    """
    result = suite(source, "-v")
    result.assert_outcomes(passed=7)
    names = ["Base::test_it?eager?", "Derived::test_it?numpy?", "each?1-numpy?", "each?2?"]
    result.stdout.fnmatch_lines([f"*{name} PASSED*" for name in names])
    suite(source, "test_user.py::Derived::test_it[eager]").assert_outcomes(passed=1)


def test_compare_fails_only_on_real_differences(suite):
    source = """
        import logging, random, time, warnings

        def test_log_records(caplog):
            dy2st.to_static(lambda x: logging.getLogger("model").warning("x=%g", x))(1.0)
            assert caplog.messages == ["x=1"]

        def test_unseeded_generators():
            draw = dy2st.to_static(lambda: np.random.default_rng().normal())
            assert draw() != draw()

        def test_clocks():
            log = []

            @dy2st.to_static
            def stamp(x):
                log.append(x)
                return time.perf_counter_ns()

            assert stamp(1.0) < stamp(2.0) and log == [1, 2]

        def test_a_sum_that_cancels(dy2st_check):
            def residual(x):
                gap = x @ x - np.sum(np.exp(np.log(x * x)))
                print("gap", gap)
                return gap

            x = np.random.default_rng(0).normal(size=3000) * 1e5
            assert abs(dy2st.to_static(residual)(x)) < 1
            dy2st_check(residual, x)

        def test_a_warning_that_is_an_error():
            with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
                dy2st.to_static(lambda x: np.log(x))(np.zeros(1))
    """
    result = suite(source, "--dy2st=compare")
    result.assert_outcomes(passed=5)
    assert [line for line in result.outlines if "not compared" in line] == [
        "  2 not compared, since plain Python cannot repeat them"
    ]


def test_compare_takes_a_tolerance(suite, pytester):
    pytester.makeconftest(FAULTY_BACKEND)
    source = """
        running, x = dy2st.to_static(lambda x: np.cumsum(x)), np.array([50.0, 50.0])

        def test_option():
            running(x)

        @pytest.mark.dy2st("compare", atol=1.5)
        def test_marker():
            running(x)

        def test_fixture(dy2st_check):
            dy2st_check(running, x, rtol=0.03)
    """
    suite(source, "--dy2st=compare").assert_outcomes(passed=2, failed=1)
    suite(source, "--dy2st=compare", "--dy2st-rtol=0.03").assert_outcomes(passed=3)


def test_an_unknown_mode_is_named(suite):
    result = suite("@pytest.mark.dy2st('fast')\ndef test_it(): pass")
    result.stdout.fnmatch_lines(["*test_it: the dy2st marker takes any of eager, numpy*"])


def test_compare_leaves_the_effects_of_one_call(suite):
    source = """
        import threading
        from concurrent.futures import ThreadPoolExecutor
        CALLS, LOG = 0, []

        class Model:
            def __init__(self):
                self.steps, self.lock = 0, threading.Lock()

            @dy2st.to_static
            def step(self, x, scale=1.0):
                global CALLS
                CALLS += 1
                self.steps += 1
                LOG.append(x[0])
                x *= scale
                print("step", self.steps)
                return x

        def test_writes_and_prints(capsys):
            model, x = Model(), np.ones(2)
            assert model.step(x, scale=2.0) is x
            assert (x.tolist(), model.steps, CALLS, LOG) == ([2, 2], 1, 1, [1])
            assert capsys.readouterr().out == "step 1\\n"

        def test_closures():
            total = 0.0

            @dy2st.to_static
            def add(x):
                nonlocal total
                total += x
                return total

            assert (add(1.0), add(2.0), total) == (1.0, 3.0, 3.0)

        def test_random_draws():
            draw = dy2st.to_static(lambda rng: rng.random() + np.random.random())
            rng, twin = np.random.default_rng(1), np.random.default_rng(1)
            np.random.seed(2)
            got = [draw(rng), draw(rng)]
            np.random.seed(2)
            assert got == [draw.__wrapped__(twin), draw.__wrapped__(twin)]

        def test_threads():
            model = Model()
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(model.step, [np.ones(2) for _ in range(40)]))
            assert model.steps == 40

        def test_errors():
            with pytest.raises(ValueError, match="negative"):
                shrink(np.ones(2), -1.0)
            with pytest.raises(ValueError, match="read-only"):
                shrink(np.broadcast_to(1.0, 2), 0.0)

        def test_static_calls_static():
            outer = dy2st.to_static(lambda x: shrink(x, 1.0).sum())
            assert outer(np.ones(2)) == 3.0
            assert dy2st.grad(outer)(np.array([0.1, 0.2])).tolist() == [1, 3]

        def test_refusals():
            with pytest.raises(dy2st.ConversionError):
                dy2st.to_static(lambda x: x + 1)(np.ma.array([1.0]))
            with pytest.warns(RuntimeWarning, match="plain Python"):
                assert dy2st.to_static(lambda x: x + 1, fallback=True)(np.ma.array([1.0])) == 2
    """
    result = suite(source, "--dy2st=compare")
    result.assert_outcomes(passed=7)
    result.stdout.fnmatch_lines(["grad(test_static_calls_static.<locals>.<lambda>) (*): 1 call*"])


def test_a_failure_shows_the_leaf_the_inputs_and_the_source(suite, pytester):
    pytester.makeconftest(FAULTY_BACKEND)
    source = """
        TOTALS = np.zeros(3)

        @dy2st.to_static
        def running(values, on):
            if on > 0:
                values = np.cumsum(values)
            return {"sums": values}

        @dy2st.to_static
        def store(values):
            TOTALS[:] = np.cumsum(values)

        def test_result():
            try:
                running(np.array([1.0, 2.0, 3.0]), on=1)
            except Exception:
                pass

        def test_global():
            store(np.array([1.0, 2.0, 3.0]))

        def test_fixture(dy2st_check):
            dy2st_check(running, np.array([1.0, 2.0, 3.0]), 1)
    """
    report = [
        "E*running differs from plain Python on the NumPy back end:",
        "E*result?'sums'??2?: Python gives 6.0, static gives 7.0 (1 of 3 elements differ)",
        "E*values = array(?1., 2., 3.?)",
        "E*on = 1",
        "E*dy2st.cond(on > 0, *",
    ]
    result = suite(source, "--dy2st=compare")
    result.assert_outcomes(failed=3)
    result.stdout.fnmatch_lines(
        [*report, "E*TOTALS?2?: Python gives 6.0, static gives 7.0*", *report]
    )


BRANCHES = """
    @pytest.mark.parametrize("limit", [1.0, 9.0])
    def test_values(limit):
        shrink(np.array([2.0, 1.0]), limit)

    def test_error():
        with pytest.raises(ValueError):
            shrink(np.array([2.0, 1.0]), -1.0)
"""


@pytest.mark.parametrize("options", ["--dy2st=native", "--dy2st=compare", "--dy2st=numpy -n2"])
def test_the_summary_has_the_branches_that_no_test_took(suite, options):
    if "-n2" in options:
        pytest.importorskip("xdist")
    result = suite(BRANCHES, *options.split())
    result.assert_outcomes(passed=3)
    result.stdout.re_match_lines([r"shrink \(model.py:4\): 3 calls, (1 trace|2 traces)$"])
    assert [line for line in result.outlines if "never" in line] == [
        "  model.py:12: never true: if np.sum(x) > 1000:",
        "  model.py:16: never false: return x + (best if limit > 0.25 else 0.0)",
    ]


def test_only_the_users_own_branches_are_reported(suite):
    source = """
        def sign(x):
            match x:
                case 0:
                    return 0
                case _:
                    return 1 if x > 0 else -1

        def walk(x, verbose=False):
            total = 0
            for value in x:
                if value > 100:
                    break
                if value < 0:
                    continue
                if verbose:
                    print(value)
                total += sign(value) * value
            return total

        def test_it():
            assert dy2st.grad(walk)(np.array([1.0, -1, 2, 3, 4, 5, 6, 7, 8, 200])).sum() == 8
    """
    result = suite(source, "--dy2st=numpy")
    result.assert_outcomes(passed=1)
    assert [line.partition(": ")[2] for line in result.outlines if "never" in line] == [
        "never true: case 0:",
        "never false: return 1 if x > 0 else -1",
    ]


def test_branches_need_not_be_recorded(suite):
    result = suite(BRANCHES, "--dy2st=numpy", "--dy2st-no-branches")
    result.stdout.fnmatch_lines(["shrink (model.py:4): 3 calls, 1 trace"])
    result.stdout.no_fnmatch_line("*never*")


@dataclass
class Layer:
    weights: np.ndarray
    bias: float


def test_the_fixture_checks_gradients_of_containers(dy2st_check):
    def loss(params, x):
        first, second = params["layers"]
        return np.sum(np.tanh(first * x) * second) * params["scale"]

    params = {"layers": (np.array([0.5, -1.0]), np.array([2.0, 0.3])), "scale": 1.5}
    dy2st_check(loss, params, np.array([0.2, 0.7]), grad=0, order=2)
    dy2st_check(loss, params | {"unused": None}, np.array([0.2, 0.7]), grad=0)
    dy2st_check(lambda it: np.sum(it.weights**2) * it.bias, Layer(np.ones(2), 0.5), grad=0)


def test_the_fixture_catches_a_wrong_gradient(dy2st_check, monkeypatch):
    monkeypatch.setattr(OPS["sin"], "gradient", lambda node, g: [g])
    with pytest.raises(AssertionError, match="derivative 1 for argument 0 .* finite differences"):
        dy2st_check(lambda x: np.sin(x).sum(), np.ones(2), grad=0)


def test_the_fixture_checks_complex_gradients(dy2st_check):
    dy2st_check(lambda z: np.sum(np.abs(z * z + 1)), np.array([1 + 2j, 0.5 - 1j]), grad=0)
