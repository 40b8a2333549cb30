"""Every line of the table does what it does in NumPy: values, types, writes and errors."""

import numpy as np
import pytest

import dy2st
from dy2st.testing.observing import disagreements, observe
from tests.library.numpy.programs import (
    SHAPES,
    arguments,
    function_of,
    parameters_of,
    parts_of,
    returns,
    symbolic_spec,
    together,
)
from tests.library.numpy.reference import PAGE, current_page
from tests.library.numpy.table import CALLED_BACK, LINES, TWINNED, lines_of

pytestmark = pytest.mark.filterwarnings("ignore")

EVERY_LINE = [line for lines in LINES.values() for line in lines] + lines_of(CALLED_BACK)
PLAIN = arguments()
TOO_COARSE_FOR_DIFFERENCES = "float16", "float32", "complex64"
VARIANTS = {
    **{dtype: arguments(dtype) for dtype in ("float32", "complex128", "int64", "uint8", "bool")},
    "empty": arguments(n=0),
    "0-d": arguments(x=lambda x: x[0, ...], y=lambda y: y[0]),
    "not finite": arguments(
        x=lambda x: x * [np.nan, np.inf, 0, -1], y=lambda y: y * [1, np.inf, 0, -np.inf]
    ),
}
SIZES = {
    "plain": PLAIN,
    "one": arguments(n=1, m=1),
    "empty": arguments(n=0),
    "broadcast": arguments(y=lambda y: y[:1]),
}


def problems(line, variants, symbolic=False):
    """Where a line raises, its parts are tried one by one, so that no error hides the rest."""
    function, names = function_of(line), parameters_of(line)
    spec = symbolic_spec(names, PLAIN) if symbolic else None
    static = dy2st.to_static(function, input_spec=spec, backend="numpy")
    again = {}
    for name, given in variants.items():
        args = tuple(given[parameter] for parameter in names)
        if not symbolic:
            static.cache_clear()
        want, got = observe(function, args), observe(static, args)
        yield from (f"{line} [{name}] {text}" for text in disagreements(want, got, lifted=False))
        again |= {name: given} if want.error else {}
    if again and len(parts := parts_of(line)) > 1:
        for part in parts:
            yield from problems(part, again, symbolic)


@pytest.mark.parametrize("line", EVERY_LINE)
def test_dtypes_and_special_inputs(line):
    assert not list(problems(line, {"float64": PLAIN, **VARIANTS}))


@pytest.mark.parametrize("line", EVERY_LINE)
def test_symbolic_sizes(line):
    assert not list(problems(line, SIZES, symbolic=True))


@pytest.mark.parametrize("section", LINES)
def test_native(section):
    function, args = (
        together(list(filter(returns, LINES[section]))),
        tuple(PLAIN[name] for name in SHAPES),
    )
    static = dy2st.to_static(function, backend="native")
    assert not list(disagreements(observe(function, args), observe(static, args), lifted=False))


def check_gradient(line):
    """One random direction, in all the float arguments at once, against central differences."""
    names = [name for name in SHAPES if name not in "ik"]
    random = np.random.default_rng(0)
    direction = {name: random.uniform(0.3, 1, np.shape(PLAIN[name])) for name in names}
    direction["s"] = float(direction["s"])
    loss = together([line], "total({}) + 0 * s")
    static = dy2st.to_static(loss, backend="numpy")
    positions = tuple(map(list(SHAPES).index, names))
    value, gradients = dy2st.value_and_grad(static, positions)(*map(PLAIN.get, SHAPES))
    ahead, here, behind = (
        loss(**PLAIN | {name: PLAIN[name] + step * direction[name] for name in names})
        for step in (1e-6, 0, -1e-6)
    )
    slope = sum(np.sum(g * direction[name]) for name, g in zip(names, gradients))
    assert value == pytest.approx(here, rel=1e-9), line
    assert slope == pytest.approx((ahead - behind) / 2e-6, rel=1e-3, abs=1e-7), line


@pytest.mark.parametrize("section", LINES)
def test_gradients(section):
    for line in filter(returns, LINES[section]):
        if not any(dtype in line for dtype in TOO_COARSE_FOR_DIFFERENCES):
            check_gradient(line)


@pytest.mark.parametrize("line", lines_of(TWINNED))
def test_gradients_of_what_is_called_back(line):
    if "matvec" in line and not hasattr(np, "matvec"):
        pytest.skip("NumPy has it since 2.2")
    check_gradient(line)


def test_the_reference_page_is_current():
    """Making the page also fails if a registered function has no line in the table."""
    assert PAGE.read_text() == current_page(), "run python -m tests.library.numpy.reference"
