"""A loaded function does what the one that was saved does."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import dy2st
from dy2st.graph.ir import OPS
from dy2st.saving.reader import can_be_saved
from dy2st.testing.observing import disagreements, observe
from tests.cases import all_cases
from tests.saving.models import VERSION_1, arguments, decay, settle, steered

BACKENDS = ["numpy", "native"]
EVERY_CALL = bool(os.environ.get("DY2ST_EVERY_CALL"))  # rather than each case's last

# What a file has no place for: callbacks, outside state and the user's own classes, which
# are then not pooled either.
UNSAVABLE = (
    "it is Branch, or Branch",
    "needs Python at run time",
    "cannot write to",
    "cannot hold",
)
RUN_FILES = """
import pickle, sys
import dy2st
from dy2st.testing import observe

jobs = pickle.load(sys.stdin.buffer)
seen = [observe(dy2st.load(path, backend="numpy"), call) for path, call in jobs]
assert not any(name.startswith("tests") for name in sys.modules)
pickle.dump([(it.result, type(it.error), it.arguments) for it in seen], open("seen", "wb"))
"""


@pytest.fixture
def reloaded(tmp_path):
    def reload(function, *args, backend="numpy", **kwargs):
        dy2st.save(function, tmp_path / "f.dy2st", *args, **kwargs)
        return dy2st.load(tmp_path / "f.dy2st", backend=backend)

    return reload


def assert_same(plain, loaded, *args):
    assert not [*disagreements(observe(plain, args), observe(loaded, args), lifted=False)]


def test_every_case_in_a_fresh_process(tmp_path):
    jobs, wanted, unsaved = [], [], set()
    cases = [case for case in all_cases() if not case.refused]
    for case in cases:
        for k, call in list(enumerate(case.calls))[0 if EVERY_CALL else -1 :]:
            if case.between:
                case.between(k)
            try:
                dy2st.save(case.function, path := tmp_path / f"{case.name}.{k}", *call)
            except dy2st.ConversionError as refusal:
                assert any(text in str(refusal) for text in UNSAVABLE), case.name
                unsaved.add(case.name)
                break
            jobs.append((path, call))
            wanted.append((case, observe(case.function, call)))
    subprocess.run(
        [sys.executable, "-c", RUN_FILES], input=pickle.dumps(jobs), cwd=tmp_path, check=True
    )
    seen = pickle.loads((tmp_path / "seen").read_bytes())
    for (case, want), (result, error, after) in zip(wanted, seen, strict=True):
        assert error is type(want.error), case.name
        got = type(want)(result, want.error, after, "")
        assert not [*disagreements(want, got, case.lifted)], case.name
    assert len(cases) - len(unsaved) >= 165


def test_the_format_has_every_primitive():
    assert {name for name, op in OPS.items() if not can_be_saved(op)} == {"host"}


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_version_1_file_still_loads(backend):
    loaded = dy2st.load(VERSION_1, backend=backend)
    for call in arguments(), arguments(rows=1), arguments(rows=7, rate=0.9), arguments(rate=-1.0):
        assert_same(settle.__wrapped__, loaded, *call)
    assert loaded.cache_info().misses == 1
    with pytest.raises(ValueError, match="the rate is -1.0"):
        loaded(*arguments(rate=-1.0))
    got, want = (dy2st.grad(lambda *a, f=f: f(*a)["loss"])(*arguments()) for f in (loaded, settle))
    np.testing.assert_allclose(got, want)


@pytest.mark.parametrize("backend", BACKENDS)
def test_gradients_of_loaded_functions_and_loaded_gradients(reloaded, backend):
    x = np.array([2.0, -1.5, 0.7])
    want = dy2st.hessian(dy2st.to_static(decay, backend="numpy"))(x)
    np.testing.assert_allclose(dy2st.hessian(reloaded(decay, x, backend=backend))(x), want)
    gradient = reloaded(dy2st.grad(decay), x, backend=backend)
    np.testing.assert_allclose(dy2st.jacobian(gradient)(x), want)


def test_rules_for_gradients_are_kept(reloaded):
    x = np.array([0.25, 3.0])
    want = np.minimum(2 * x, 1) + x + np.exp(x)
    np.testing.assert_allclose(dy2st.grad(reloaded(steered, x))(x), want)


def test_captured_values_are_those_at_the_time_of_saving(reloaded):
    class Layer:
        def __init__(self):
            self.weights, self.bias = np.arange(200.0), 1.5

        def __call__(self, x, *, scale):
            return self.weights @ x * scale + self.bias

    loaded = reloaded(layer := Layer(), x := np.ones(200), scale=2.0)
    layer.weights[:] = 0
    assert loaded(scale=3.0, x=x) == 19900 * 3 + 1.5
    assert pickle.loads(pickle.dumps(loaded))(x, 3.0) == 19900 * 3 + 1.5


def test_an_example_may_repeat_an_array_or_a_captured_one(reloaded):
    weights = np.ones(2)
    loaded = reloaded(lambda a, b: (a - b) @ weights, weights, weights)
    assert loaded(np.full(2, 5.0), np.full(2, 2.0)) == 6

    def add_weights(total):
        total += weights

    with pytest.raises(dy2st.ConversionError, match="also captures its argument `total`"):
        reloaded(add_weights, weights)


def shift(target, source, index, mode):
    target[1:] = source[:-1]
    return target[index] if mode == "one" else target


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": np.ones(4)}, r"`source` being float64\[3\], not float64\[4\]"),
        ({"source": np.ones(3, np.float32)}, r"`source` being float64\[3\], not float32"),
        ({"source": [1.0, 2.0, 3.0]}, "not list"),
        ({"index": 1.0}, "`index` being int, not float"),
        ({"mode": "all"}, "`mode` being 'one', not 'all'"),
        (dict.fromkeys(["target", "source"], np.ones(3)), "shares nothing with `source`"),
    ],
)
def test_other_arguments_are_refused(reloaded, change, message):
    call = {"target": np.zeros(3), "source": np.ones(3), "index": 1, "mode": "one"}
    with pytest.raises(dy2st.ConversionError, match=message):
        reloaded(shift, *call.values())(**call | change)


def test_sizes_with_one_name_must_be_equal(reloaded):
    dot = dy2st.to_static(lambda a, b: a @ b, input_spec=[dy2st.InputSpec(["n"])] * 2)
    loaded = reloaded(dot, np.ones(2), np.ones(2))
    assert loaded(np.ones(5), np.ones(5)) == 5
    with pytest.raises((dy2st.ConversionError, TypeError, ValueError), match="`b`"):
        loaded(np.ones(5), np.ones(4))


def test_a_list_that_is_only_appended_to_may_have_any_length(reloaded):
    def log(history, x):
        history.append(f"{x:.1f}".center(5).upper() if x > 0 else x)

    loaded = reloaded(log, [], 1.0)
    assert_same(log, loaded, ["old", 2], 3.0)
    assert_same(log, loaded, [], -3.0)


def test_a_view_that_numpy_makes_on_the_way_out_is_saved(reloaded):
    def parts(z):
        z += 1j
        return z.imag, z[:, 1].ravel(), (z if z[0, 0].real >= 0 else z * 2).real

    z = np.arange(6).reshape(2, 3) * (1 + 2j)
    loaded = reloaded(parts, z)
    assert_same(parts, loaded, z)
    assert_same(parts, loaded, z - 1)
    assert [np.shares_memory(part, z) for part in loaded(z)] == [True, False, True]


def carried(x, n):
    new = old = x * 2
    for step in range(n):
        old = new
        new = new + 1 if step % 2 else new
    return [new, old]


def recorded(x, n):
    state, history = x * 2, []
    for step in range(n):
        state = state + 1 if step % 2 else state
        history.append(state)
    return history


def left_early(x, n):
    a = x * 2
    for step in range(n):
        if n == 1:
            return [a, a[1:]]
        a = np.sin(x * step)
    return [x * 3, []]


def locked(x, n):
    return [np.broadcast_to(x, (2, 2)), np.broadcast_to(x * 2, 2) if n % 2 else x * 3]


def memory_of(results):
    arrays = [it for it in results if isinstance(it, np.ndarray)]
    return [
        (it.flags.writeable, [np.shares_memory(it, other) for other in arrays]) for it in arrays
    ]


@pytest.mark.parametrize("function", [carried, recorded, left_early, locked])
def test_results_share_and_lock_their_memory_as_in_python(reloaded, function):
    x = np.ones(2)
    loaded, static = reloaded(function, x, 1), dy2st.to_static(function, backend="numpy")
    for n in range(5):
        assert_same(function, loaded, x, n)
        assert memory_of(loaded(x, n)) == memory_of(static(x, n)) == memory_of(function(x, n))


def test_a_static_caller_knows_which_results_of_a_file_may_be_one(reloaded):
    loaded = reloaded(carried, x := np.ones(2), 1)

    def twice(x):
        return [*loaded(x, 1), *loaded(x, 1)]

    def writing(x):
        new, old = loaded(x, 1)
        new[0] = 7
        return old

    assert memory_of(dy2st.to_static(twice, backend="numpy")(x)) == memory_of(twice(x))
    with pytest.raises(dy2st.ConversionError, match="through another name"):
        dy2st.to_static(writing, backend="numpy")(x)


def test_a_write_survives_a_later_error(reloaded):
    loaded = reloaded(shift, np.zeros(3), np.ones(3), 1, "one")
    assert_same(shift, loaded, np.zeros(3), np.ones(3), 7, "one")


def test_an_error_that_the_caller_would_catch_is_refused(reloaded):
    loaded = reloaded(lambda x, k: x[k], np.ones(3), 1)

    def careful(x, k):
        try:
            return loaded(x, k)
        except IndexError:
            return 0.0

    with pytest.raises(dy2st.ConversionError, match="IndexError cannot be caught"):
        dy2st.to_static(careful)(np.ones(3), 5)


def test_a_callback_is_refused_at_its_line(tmp_path):
    def noisy(x):
        print(x)

    with pytest.raises(dy2st.ConversionError, match=r"(?s)cannot hold `print`.*print\(x\)"):
        dy2st.save(noisy, tmp_path / "f", 1.0)
    assert not [*tmp_path.iterdir()]


def test_a_recursion_is_saved_as_its_loop(tmp_path):
    def halves(x):
        return x if len(x) < 2 or x[0] < 0 else np.sin(halves(x[1::2])).sum() + halves(x[::2])

    x = np.array([0.5, 1.0, -2.0, 3.0, 0.25])
    dy2st.save(dy2st.to_static(halves, backend="numpy"), tmp_path / "halves.dy2st", x)
    np.testing.assert_allclose(
        dy2st.load(tmp_path / "halves.dy2st")(x[::-1].copy()), halves(x[::-1])
    )
