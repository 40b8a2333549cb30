"""Floating-point errors, warnings, Ctrl-C, and what a handler can learn of an exception."""

import contextlib
import copy
import math
import pickle
import signal
import sys
import time
import traceback
import warnings

import numpy as np
import pytest

import dy2st
from dy2st.testing.observing import differences

BACKENDS = pytest.mark.parametrize("backend", ["numpy", "native"])
TAME, WILD = np.array([1.0, 2.0]), np.array([0.0, -1.0])


def outcome(function, *args):
    """The result or the error with its line, the warnings with theirs, and the arguments."""
    args = copy.deepcopy(args)
    with warnings.catch_warnings(record=True) as log:
        try:
            result = function(*args)
        except dy2st.ConversionError:
            raise
        except Exception as error:
            lines = [
                f.lineno
                for f in traceback.extract_tb(error.__traceback__)
                if f.filename == __file__
            ]
            result = [repr(error), repr(error.__cause__), repr(error.__context__), lines[-1]]
    return result, [(str(w.message), w.category, w.filename, w.lineno) for w in log], args


def assert_agrees(static, *args):
    plain = outcome(static.__wrapped__, *args)
    assert not [*differences(plain, outcome(static, *args), "outcome", lifted=True)]


@contextlib.contextmanager
def filtered(action, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings(action, **options)
        yield


def unused(x):
    np.log(x)
    return x


def folded(x):
    return x + np.float64(1) / 0 if x[0] == 0 else x


def repeated(x):
    with np.errstate(all="ignore"):
        first = 1 / x
    return first, 1 / x


def in_place(x):
    x[1] = 5
    x /= x
    x[0] = 7


def in_a_loop(x):
    total = 0
    for k in range(5):
        total += x[1] / (x[0] + 3 - k)
    return total


def not_reached(x):
    for _ in range(int(x[0])):
        x = x + 1 / x[:1]
    return np.divide(1, x, out=np.zeros(2), where=x != 0), np.sinc(x), np.logaddexp(x, -np.inf)


def built_in_floats(x):
    huge = float(x[1]) * 1e308 * 10
    return huge - huge, huge * 0


def narrowed(x):
    out = np.zeros(2, np.float32)
    out[1] = (x[1] - 2) * 1e300


def handled(x):
    try:
        x[1] = 3
        return np.log(x)
    except ValueError:
        return "wrong handler"
    except (FloatingPointError, RuntimeWarning) as error:
        return str(error), error.args
    finally:
        x[0] += 1


def filled(x):
    with contextlib.suppress(MemoryError):
        return np.full(int(x[0]) + 1, (x[1] - 2) * 1e300, np.float32)


FOR_ANY_CALLER = [
    filled,
    *(
        unused,
        folded,
        repeated,
        in_place,
        in_a_loop,
        not_reached,
        built_in_floats,
        narrowed,
        handled,
    ),
    lambda x: 4 // x.astype(int),
    lambda x: np.int8(x[0] + 100) * np.int8(x[1] - 1),
    lambda x: np.where(x > 0, x, np.nan).astype(int),
    lambda x: x[x > 0].mean() if x[0] else np.sum(x * 1e308 - 0.7e308),
    lambda x: np.exp((x - 2) * 300),
    lambda x: np.linalg.norm(x, -1),
    lambda x: sum(abs(item) ** -1.0 for item in x),
    lambda x: (x * 1j).astype(float) if x[0] else (x * 1j).real,
    lambda x: np.polyder(x) + np.unwrap(x) + np.float_power(x, 0.5),
]
CALLERS = [
    lambda: np.errstate(all="raise"),
    lambda: filtered("error"),
    lambda: filtered("always"),
    lambda: filtered("error", message="divide", module=__name__),
]


@pytest.mark.parametrize("function", FOR_ANY_CALLER)
def test_the_callers_error_state_and_filters_are_honoured(function):
    static = dy2st.to_static(function, backend="numpy")
    for caller in CALLERS:
        with warnings.catch_warnings(action="ignore"), caller():
            assert_agrees(static, TAME)
            assert_agrees(static, WILD)


@pytest.mark.parametrize("function", [in_a_loop, handled])
def test_a_warm_native_call_follows_the_caller(function):
    static = dy2st.to_static(function, backend="native")
    with warnings.catch_warnings(action="ignore"):
        for action in ("ignore", "error", "ignore", "error"):
            warnings.simplefilter(action)
            assert_agrees(static, WILD)
        with np.errstate(all="ignore"):
            assert_agrees(static, WILD)


def raises_inside(x):
    try:
        with np.errstate(divide="raise"):
            y = 1 / x
    except FloatingPointError:
        y = 1 / (x + 1)
    return y


@np.errstate(divide="raise")
def decorated(x):
    return 1 / x


def errors_inside(x):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return np.log(x)
        except RuntimeWarning:
            return np.zeros_like(x)


def set_and_restored(x):
    old = np.seterr(invalid="raise" if x[0] == 0 else "ignore")
    try:
        return np.sqrt(x - 2), np.geterr()
    finally:
        np.seterr(**old)


def recorded(x):
    with warnings.catch_warnings(record=True) as log:
        warnings.simplefilter("always")
        y = np.log(x)
    return y, len(log), bool(log)


@BACKENDS
@pytest.mark.parametrize(
    "function", [raises_inside, decorated, errors_inside, set_and_restored, recorded]
)
def test_the_functions_own_error_state_and_filters_are_honoured(function, backend):
    static, before = dy2st.to_static(function, backend=backend), np.geterr()
    with warnings.catch_warnings(action="ignore"):
        assert_agrees(static, TAME)
        assert_agrees(static, WILD)
    assert np.geterr() == before


@pytest.mark.filterwarnings("error")
def test_a_long_protected_body_raises_as_pythons_does():
    def long(x):
        with Run():
            for _ in (None,) * 100:
                x = np.sqrt(x)
        return x

    assert_agrees(static := dy2st.to_static(long, backend="numpy"), TAME)
    assert_agrees(static, WILD)


def test_seterr_outlives_the_call():
    with np.errstate():
        dy2st.to_static(lambda: np.seterr(over="raise"), backend="numpy")()
        assert np.geterr()["over"] == "raise"


def test_an_error_callback_is_called(capfd):
    def tell(kind, flag):
        print(kind)

    def inside(x):
        with np.errstate(all="call", call=tell):
            return 1 / x

    dy2st.to_static(inside, backend="numpy")(WILD)
    with np.errstate(all="call", call=tell):
        dy2st.to_static(unused, backend="numpy")(WILD)
    assert capfd.readouterr().out == "divide by zero\ndivide by zero\ninvalid value\n"


@pytest.mark.parametrize(
    ("backend", "transform"), [("native", dy2st.grad), ("numpy", dy2st.jacobian)]
)
def test_a_slope_that_is_not_finite_names_its_line(backend, transform):
    @dy2st.to_static(backend=backend)
    def steep(p):
        inside = p[0] - p[1]
        return np.sqrt(inside) + np.sqrt(np.where(p > 5, p, 0)).sum()

    slope = transform(steep)
    with np.errstate(all="raise"):
        assert slope(np.array([2.0, 1.0])).tolist() == [0.5, -0.5]  # the other root is masked
        with pytest.raises(FloatingPointError) as caught:
            slope(np.ones(2))
    assert "np.sqrt(inside)" in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "strict", [lambda: np.errstate(divide="raise"), lambda: warnings.catch_warnings(action="error")]
)
def test_a_loaded_function_is_refused_where_numpy_would_raise(tmp_path, strict):
    dy2st.save(in_a_loop, tmp_path / "f.dy2st", TAME)
    loaded = dy2st.load(tmp_path / "f.dy2st")
    with strict():
        assert loaded(TAME + 5) == in_a_loop(TAME + 5)
        with pytest.raises(dy2st.ConversionError, match="errstate"):
            loaded(TAME)
        with np.errstate(all="ignore"):
            assert loaded(TAME) == np.inf


@pytest.mark.filterwarnings("error")
def test_tools_get_the_graph_without_reports():
    assert "host" not in str(dy2st.to_static(in_a_loop).graph(TAME))


@contextlib.contextmanager
def ctrl_c_after(seconds):
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert signal.signal(signal.SIGALRM, before) is signal.default_int_handler


class Run:
    def __init__(self):
        self.steps, self.state, self.x = 0, "open", np.zeros(2)

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        self.state = "committed" if traceback is None else "rolled back"

    def step(self):
        self.x += 1
        self.steps += 1


def stopped_early(run, steps):
    try:
        for _ in range(steps):
            run.step()
    except KeyboardInterrupt:
        run.state = "stopped"


def cleaned_up(run, steps):
    x = 1.0
    try:
        for _ in range(steps):
            x = math.sin(x) + 1
    finally:
        run.state = "saved" if x > 1 else "lost"


def managed(run, steps):
    with run:
        while run.steps < steps:
            run.step()


def unprotected(run, steps):
    for _ in range(steps):
        run.step()


def counted(run, steps):
    while run.steps < steps:
        run.steps += 1


def asleep(run, steps):
    with run:
        time.sleep(steps - 1)


@BACKENDS
@pytest.mark.parametrize(
    ("function", "state"),
    [
        (stopped_early, "stopped"),
        (cleaned_up, "saved"),
        (managed, "rolled back"),
        (unprotected, "open"),
        (asleep, "rolled back"),
    ],
)
def test_ctrl_c_runs_handlers_and_keeps_writes(function, state, backend):
    (static := dy2st.to_static(function, backend=backend))(Run(), 1)
    leaves = contextlib.nullcontext() if state == "stopped" else pytest.raises(KeyboardInterrupt)
    with leaves as caught, ctrl_c_after(0.05):
        static(run := Run(), 10**9)
    assert not (caught and isinstance(caught.value, dy2st.ConversionError))
    assert (run.state, run.x.tolist()) == (state, [run.steps] * 2)
    assert run.steps or function in (cleaned_up, asleep)


@BACKENDS
def test_ctrl_c_keeps_the_writes_of_a_loop_over_numbers(backend):
    (static := dy2st.to_static(counted, backend=backend))(Run(), 1)
    with pytest.raises(KeyboardInterrupt), ctrl_c_after(0.05):
        static(run := Run(), 10**15)
    assert run.steps > 0


def written_before(run, steps):
    run.state, x = "started", 1.0
    for _ in range(steps):
        x = math.sin(x) + 1
    return x


@BACKENDS
def test_ctrl_c_in_a_later_loop_keeps_earlier_writes(backend):
    (static := dy2st.to_static(written_before, backend=backend))(Run(), 1)
    with pytest.raises(KeyboardInterrupt) as caught, ctrl_c_after(0.05):
        static(run := Run(), 10**12)
    assert run.state == "started" and not isinstance(caught.value, dy2st.ConversionError)


def relaxed(x, steps):
    for _ in range(steps):
        x[:] = np.sin(x) + 1


def relaxed_to_the_end_of_a_trip(x, steps):
    try:
        relaxed(x, steps)
    except KeyboardInterrupt:
        raise


@BACKENDS
def test_ctrl_c_amid_writes_to_an_array_is_a_refusal_whose_fix_works(backend):
    for function, is_refused in (relaxed, True), (relaxed_to_the_end_of_a_trip, False):
        (static := dy2st.to_static(function, backend=backend))(np.zeros(3), 1)
        with pytest.raises(KeyboardInterrupt) as caught, ctrl_c_after(0.05):
            static(x := np.zeros(3), 10**12)
        assert ("writes were unfinished" in str(caught.value)) == is_refused
    assert np.allclose(x, np.sin(x) + 1)


class Expired(Exception):
    def __init__(self, seconds, *, owner):
        self.owner = owner


def gives_up(x, steps):
    try:
        for _ in range(steps):
            x = np.sin(x) + 1
    except Expired:
        return None
    return x


@BACKENDS
@pytest.mark.parametrize(
    ("function", "error", "reason"),
    [
        (relaxed, SystemExit(3), "writes were unfinished"),
        (relaxed, TimeoutError(110, "too slow"), "writes were unfinished"),
        (gives_up, Expired(1, owner="me"), "handlers"),
    ],
)
def test_what_another_signal_raises_is_a_refusal_too(function, error, reason, backend):
    def stop(number, frame):
        raise error

    (static := dy2st.to_static(function, backend=backend))(np.zeros(3), 1)
    before = signal.signal(signal.SIGALRM, stop)
    try:
        with pytest.raises(dy2st.ConversionError, match=reason) as caught:
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            static(np.zeros(3), 10**12)
    finally:
        signal.signal(signal.SIGALRM, before)
    assert isinstance(caught.value, type(error))
    for name in ("code", "errno", "owner"):
        assert getattr(caught.value, name, None) == getattr(error, name, None)
    if function is relaxed:
        assert type(pickle.loads(pickle.dumps(caught.value))) is type(caught.value)


@BACKENDS
def test_a_memory_error_that_would_lose_a_write_is_a_refusal_whose_fix_works(backend):
    def grow(run, n):
        run.state = "started"
        return np.ones(n)

    def grow_carefully(run, n):
        try:
            return grow(run, n)
        except MemoryError:
            raise

    for function, is_refused in (grow, True), (grow_carefully, False):
        (static := dy2st.to_static(function, backend=backend))(Run(), 1)
        with pytest.raises(MemoryError) as caught:
            static(run := Run(), 10**16)
        assert isinstance(caught.value, dy2st.ConversionError) == is_refused
    assert run.state == "started"


def test_ctrl_c_stops_a_loop_that_does_not_poll():
    def spin(run, steps):
        unprotected(run, min(steps, 5))
        for _ in range(4):
            run.x[0] = written_before(Run(), steps)

    (static := dy2st.to_static(spin, backend="numpy"))(Run(), 1)
    with pytest.raises(KeyboardInterrupt, match="unfinished"), ctrl_c_after(0.05):
        static(Run(), 10**12)


def test_a_handler_that_cannot_be_converted_is_refused_only_if_it_is_needed():
    def train(x, steps):
        try:
            for _ in range(steps):
                x = math.sin(x) + 1
        except KeyboardInterrupt:
            eval("x")
        return x

    assert (static := dy2st.to_static(train, backend="numpy"))(0.0, 1) == 1
    with pytest.raises(dy2st.ConversionError, match="handlers"), ctrl_c_after(0.05):
        static(0.0, 10**12)


@BACKENDS
def test_a_handler_for_memory_error_runs(backend):
    def last(n):
        try:
            return np.ones(n).cumsum()[-1]
        except MemoryError:
            return -1.0

    assert [dy2st.to_static(last, backend=backend)(n) for n in (3, 10**16)] == [3, -1]


def test_a_memory_error_that_misses_its_handler_is_refused():
    def total(n):
        try:
            return np.arange(n).cumsum()[-1]
        except MemoryError:
            return -1

    with pytest.raises(dy2st.ConversionError, match="handlers"):
        dy2st.to_static(total, backend="numpy")(10**16)


def transfer(x):
    with (run := Run()), contextlib.suppress(KeyError):
        with contextlib.suppress(ValueError), run:
            if x[0] == 0:
                raise ValueError("overdrawn")
        return run.state


def inspected(x):
    try:
        try:
            return 1 // int(x[0])
        except ZeroDivisionError:
            raise KeyError("none")  # noqa: B904
    except KeyError as error:
        kind, found, place = sys.exc_info()
        seen = kind, found.args, place is None, error.__traceback__ is None
        return seen, type(error.__context__), error.__cause__


class Reporter(Run):
    def __exit__(self, kind, error, traceback):
        self.state = str(error)
        return True


def reported(x):
    with Reporter() as run:
        x.reshape(int(x[0]) + 1, 2)
    return run.state


def chained(x):
    try:
        if x[0] == 0:
            raise ValueError("first")
    finally:
        if x[1] < 0:
            raise KeyError("second")


def raised_again(x):
    try:
        try:
            if x[0] == 0:
                raise ValueError("first")
        finally:
            raise
    except (ValueError, RuntimeError) as error:
        return str(error)


def generator_stops(x):
    def firsts(groups):
        for group in groups:
            yield next(item for item in group if item > 0)

    try:
        return list(firsts([x]))
    except RuntimeError as error:
        return str(error), type(error.__cause__)


def warned(x):
    def check(level):
        if x[0] == 0:
            warnings.warn("zero", stacklevel=level)

    for level in (1, 2, 3, 4):
        check(level)


def consumer_stops(x):
    for _ in (item for item in x):
        next(iter(()))


@pytest.mark.filterwarnings("always")
@pytest.mark.parametrize(
    "function",
    [
        *(transfer, inspected, reported, chained, raised_again, generator_stops, consumer_stops),
        lambda x: list(next(v for v in x if v > k) for k in range(2)),
        lambda x: [next(v for v in x if v > k) for k in range(2)],
    ],
)
def test_what_a_program_learns_of_an_exception(function):
    static = dy2st.to_static(function, backend="numpy")
    assert_agrees(static, TAME)
    assert_agrees(static, WILD)


@pytest.mark.parametrize("lazy", [map, filter])
def test_stop_iteration_that_would_end_a_library_iterator_is_refused(lazy):
    def firsts(x):
        return list(lazy(lambda low: next(v for v in x if v > low), (0, 1)))

    assert_agrees(static := dy2st.to_static(firsts, backend="numpy"), TAME)
    with pytest.raises(dy2st.ConversionError, match="StopIteration"):
        static(WILD)


@BACKENDS
def test_stacklevel_counts_the_frames_that_python_has(backend):
    def places(function):
        with warnings.catch_warnings(record=True, action="always") as log:
            function(WILD)
        return [(warning.filename, warning.lineno) for warning in log]

    found = [places(function) for function in (warned, dy2st.to_static(warned, backend=backend))]
    assert found[0] == found[1]


@pytest.mark.parametrize(
    "failing",
    [
        lambda x, n: np.linalg.solve(np.outer(x, x), x),
        lambda x, n: np.linalg.cholesky(-np.outer(x, x)),
        lambda x, n: x[n],
        lambda x, n: x + np.ones(n),
        lambda x, n: x @ np.ones(n),
        lambda x, n: x.reshape(n, -1),
        lambda x, n: x[:0].max(),
        lambda x, n: np.concatenate([x, x[None]]),
        lambda x, n: [1, 2][n],
        lambda x, n: [x].pop(n),
        lambda x, n: math.sqrt(-n),
        lambda x, n: 0.0**-n,
        lambda x, n: x[0] + None,
        lambda x, n: n[0],
        lambda x, n: len(n),
        lambda x, n: max([]),
        lambda x, n: int(x[0] * np.nan),
        lambda x, n: bool(x),
        lambda x, n: 1 if x else 0,
        lambda x, n: [a for a, b, c in [x]],
        lambda x, n: [a for (a,) in [x]],
        lambda x, n: x.missing,
        lambda x, n: Run().missing,
        lambda x, n: Run()[0],
        lambda x, n: Run() + 1,
        lambda x, n: {"a": x}["b"],
    ],
)
def test_a_handler_reads_pythons_own_wording(failing):
    def read(x, n):
        try:
            failing(x, n)
        except Exception as error:
            return type(error), str(error), error.args

    assert_agrees(dy2st.to_static(read, backend="numpy"), TAME, 3)


@pytest.mark.parametrize(
    "look", [lambda error: error.__traceback__.tb_lineno, lambda error: error.__traceback__]
)
def test_looking_into_a_traceback_is_refused(look):
    def function(x):
        try:
            return 1 // x
        except ZeroDivisionError as error:
            return look(error)

    with pytest.raises(dy2st.ConversionError, match="traceback"):
        dy2st.to_static(function)(0)


def descend(n):
    return 0 if n == 0 else 1 + descend(n - 1)


@BACKENDS
def test_the_callers_frames_count_towards_the_recursion_limit(backend):
    def from_below(frames, n):
        return from_below(frames - 1, n) if frames else static(n)

    static, limit = dy2st.to_static(descend, backend=backend), sys.getrecursionlimit()
    assert static(3) == 3 and from_below(0, limit - 300) == limit - 300
    with pytest.raises(RecursionError):
        from_below(300, limit - 300)
