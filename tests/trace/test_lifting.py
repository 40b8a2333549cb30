"""A lifted number means what it does in Python, and costs nothing where its kind cannot matter."""

import math
import runpy

import numpy as np
import pytest

import dy2st
from dy2st.testing.observing import disagreements, observe

PAIRS = [
    ("0", "x[0]"),
    ("0.0", "x[0]"),
    ("3", "0.5"),
    ("False", "int(x[0])"),
    ("False", "x[0] > 0"),
    ("1000", "np.int16(x[0] * 10000)"),
    ("-7", "np.int64(x[0])"),
    ("1700000000.5", "np.float32(x[0])"),
    ("0.5", "np.float32(x[0])"),
    ("2**30 + 1", "np.float32(x[0])"),
    ("1", "complex(x[0], 1)"),
]
USES = """
    v + 1; v * v; v - 1700000000; v * np.float32(3); x.astype('f4') * v; x.astype('i1') + v
    1 / (v - v); v / 3; v // 2; v ** 2; -v; abs(v); ~v; v & True
    v == 2**53; v < 0.1; v > np.float32(0.1); (v > 0) + (v > 1); v is False; isinstance(v, int)
    f"{v}"; x[v]; x[:v]; len(range(v)); max(v, 1); min(v, x[1], 2); math.sqrt(abs(v)); float(v)
    np.sin(v * 1); np.fmax(v, 1); np.where(x > 0, v, 1); np.clip(x, v, 5); np.clip(v, 0, 5)
    np.array([v, 1]); np.array([[v, v], [True, v]]); np.array([v, 1], 'f4'); np.full(2, v)
    np.array([v for _ in range(int(x[1]))]); dy2st.stop_gradient(v)
"""
TEMPLATE = """
import math, numpy as np, dy2st

def function(x, first, seen):
    v = {} if first > 0 else {}
{}
"""
STEP = """
    try:
        outcome = {0}
    except (TypeError, IndexError, ZeroDivisionError, OverflowError) as error:
        outcome = type(error)
    seen[{0!r}] = outcome
"""


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("pair", PAIRS, ids=" or ".join)
def test_every_use_gives_pythons_kind_and_value(pair, tmp_path):
    uses = [use.strip() for line in USES.splitlines() for use in line.split(";") if use.strip()]
    (path := tmp_path / "uses.py").write_text(
        TEMPLATE.format(*pair, "".join(map(STEP.format, uses)))
    )
    function = runpy.run_path(str(path))["function"]
    static = dy2st.to_static(function, backend="numpy")
    for first in (0, 1):
        args = np.array([3.0, 2.0]), first, {}
        assert not [*disagreements(observe(function, args), observe(static, args), lifted=False)]


def running_total(x):
    total = 0
    for value in x:
        total += value
    return np.sqrt(total * 0.5 + 1)


def clamped_levels(x):
    level, levels = 0.0, np.empty_like(x)
    for i in range(len(x)):
        level = max(0.0, level * 0.5 + x[i])
        levels[i] = level if level < 9 else math.log(level)
    return levels


def last_position(x, order):
    last = 0
    for k in order:
        if x[last] < x[k]:
            last = k
    return x[last]


@pytest.mark.parametrize(
    ("function", "extra"),
    [(running_total, ()), (clamped_levels, ()), (last_position, (np.arange(9),))],
)
def test_the_tag_is_dead_code_where_nothing_could_tell(function, extra):
    static = dy2st.to_static(function, input_spec=[dy2st.InputSpec([None])])
    (loop,) = (node for node in static.graph(np.ones(9), *extra).walk() if node.op.name == "while")
    assert "int" not in [str(value.type) for value in loop.outputs[1:]]


def test_a_loop_that_surely_runs_leaves_no_first_kind():
    def filled(x):
        total = 0
        for value in x:
            total += value
        return np.full(2, total)

    assert "if" not in [node.op.name for node in dy2st.to_static(filled).graph(np.ones(9)).walk()]


def test_many_lifted_numbers_make_an_array_with_one_split():
    def clamped(x):
        return np.array([max(0, value) for value in x.tolist()])

    static = dy2st.to_static(clamped, backend="numpy")
    for x in (np.ones(24), -np.ones(24), np.arange(24.0) - 22):
        np.testing.assert_array_equal(static(x), clamped(x), strict=True)


def test_a_stored_number_keeps_its_kind_where_a_returned_one_is_promoted():
    def first_or_zero(x, state):
        state["first"] = first = x[0] if x[0] > 0 else 0
        return first

    returned = dy2st.to_static(first_or_zero)(-np.ones(1), state := {})
    assert (repr(returned), repr(state["first"])) == ("np.float64(0.0)", "0")


def test_a_number_that_may_be_an_int_is_differentiated_as_a_float():
    def slope(x):
        return dy2st.grad(lambda x: (x - 1) ** 2)(max(0, x))

    assert dy2st.to_static(slope)(-1.0) == -2


def test_a_custom_rule_sees_the_kind_that_python_would():
    @dy2st.custom_vjp(backward=lambda g, result, v: 2 * g)
    def doubled(v):
        return 2 * v if v > 0 else 0

    def kind(x):
        return type(doubled(max(0, x[0]))).__name__

    static = dy2st.to_static(kind)
    assert (static(np.ones(1)), static(-np.ones(1))) == ("float64", "int")


def test_a_lifted_test_of_where():
    def picked(x):
        low = x[0] if x[0] > 0 else 0.5
        return np.where(low > 1, x, 2.0)

    static = dy2st.to_static(picked, backend="numpy")
    assert [static(np.array([it])).item() for it in (-1.0, 3.0)] == [2, 3]
