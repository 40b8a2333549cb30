"""Every line of the table does what it does in SciPy, and has the slopes of SciPy's values."""

import itertools
import subprocess
import sys

import numpy as np
import pytest

import dy2st
from dy2st.testing.observing import disagreements, observe
from tests.library.numpy.programs import SHAPES, arguments, function_of, parameters_of, together
from tests.library.scipy.reference import PAGE, current_page
from tests.library.scipy.table import MODULES, lines_of, named, registered, rows_of

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = [(part, line) for part, module in MODULES.items() for line in rows_of(module)]
VALUES = [(part, line) for part, module in MODULES.items() for line in lines_of(module.VALUES)]
PLAIN = arguments()
VARIANTS = {
    "float64": PLAIN,
    "any sign": arguments(x=lambda x: x * [-3, 0, 4, -1], y=lambda y: y * [2, -1, 0, 3]),
    "not finite": arguments(x=lambda x: x * [np.nan, np.inf, 1, -np.inf]),
    "float32": arguments("float32"),
}


@pytest.mark.parametrize(("part", "line"), ROWS + VALUES)
def test_values_and_errors(part, line):
    function = function_of(line, MODULES[part])
    static = dy2st.to_static(function, backend="numpy")
    for name, given in VARIANTS.items():
        args = tuple(map(given.get, parameters_of(line)))
        want, got = observe(function, args), observe(static, args)
        assert not list(disagreements(want, got, lifted=False)), name


@pytest.mark.parametrize(
    ("part", "line"),
    [(part, line) for part, line in ROWS if part in ("fft", "linalg", "signal", "stats")]
    + [
        ("fft", "fft.ifft(y), fft.ifftn(T), fft.fft2(M * 1j)"),
        ("signal", "signal.sosfilt([[1, s, 0, 1, 0.2, 0]], y + 1j)"),
        ("signal", "signal.lfilter([1, s], [1, 0.2], y + 1j)"),
    ],
)
def test_one_infinity(part, line):
    function, names = function_of(line, MODULES[part]), parameters_of(line)
    static = dy2st.to_static(function, backend="numpy")
    for name, place in itertools.product(set(names) - set("iks"), (0, 1)):
        given = PLAIN | {name: PLAIN[name].copy()}
        given[name].flat[place] = np.inf
        want, got = (observe(f, tuple(map(given.get, names))) for f in (function, static))
        assert not list(disagreements(want, got, lifted=False)), name


@pytest.mark.parametrize(("part", "line"), ROWS)
def test_gradients(part, line):
    """One random direction, in all the float arguments at once, against central differences."""
    names, random = [name for name in SHAPES if name not in "ik"], np.random.default_rng(0)
    direction = {name: random.uniform(0.3, 1, np.shape(PLAIN[name]) or None) for name in names}
    loss = together([line], "total({}) + 0 * s", MODULES[part])
    positions = tuple(map(list(SHAPES).index, names))
    gradient = dy2st.grad(dy2st.to_static(loss, backend="numpy"), positions)
    slopes = gradient(*map(PLAIN.get, SHAPES))
    ahead, behind = (
        loss(**PLAIN | {name: PLAIN[name] + step * direction[name] for name in names})
        for step in (1e-6, -1e-6)
    )
    slope = sum(np.sum(found * direction[name]) for name, found in zip(names, slopes))
    assert slope == pytest.approx((ahead - behind) / 2e-6, rel=1e-4, abs=1e-7)


@pytest.mark.parametrize("part", MODULES)
def test_native(part):
    """A module's `NATIVE` may name a few lines to compile, in place of all its rows."""
    module, args = MODULES[part], tuple(map(PLAIN.get, SHAPES))
    lines = lines_of(module.NATIVE) if hasattr(module, "NATIVE") else rows_of(module)
    function = together(lines, module=module)
    static = dy2st.to_static(function, backend="native")
    assert not list(disagreements(observe(function, args), observe(static, args), lifted=False))


def test_every_stand_in_has_a_row():
    names = [name for module in MODULES.values() for key in module.ROWS for name in key.split()]
    assert not registered() - set(map(named, names))


def test_the_reference_page_is_current():
    assert PAGE.read_text() == current_page(), "run python -m tests.library.scipy.reference"


def test_scipy_is_not_imported_for_a_program_that_does_not_use_it():
    program = "import sys, dy2st.function, dy2st.library; assert 'scipy' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
