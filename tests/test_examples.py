"""Each example runs as a script, away from the checkout, and gets the right answer."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
EXPECTED = {
    "bayesian_regression": [r"slope +[12]\.\d\d ", r"noise +0\.[45]\d ", r"accepted: [89]\d%"],
    "calibrate_catchment": [
        r"capacity 1[78]\d\.\d\d ",
        r"shape +2\.(19|2\d) ",
        r"drainage +0\.06 ",
    ],
    "calibrate_epidemic": [r"contact  0\.35 ", r"recovery 0\.12 ", r"caution  0\.50 "],
    "early_exit_network": [r"graphs built: 1\n", r"new points: 9\d%", r"average: 1\.\d\d of 3"],
    "call_from_c": [r"3: ValueError", r"push with 3\.2\d\d rad/s\na negative drag gives code 3"],
    "fit_branchy_model": [r"leak 0\.0020 .* power 0\.050 ", r"speed-up over plain NumPy: \d"],
    "ode_sensitivities": [r"by dy2st: +(\[.*\])\n.*by differences: \1", "wrote sensitivities.png"],
    "physics_informed": [r"exact solution: 0\.00"],
    "select_input": [
        r"-1, np\.float32\(1\.0\), 'has negative entries'\)\ngraphs built: 1\n",
        r"lifted: `weight` .*\n  choice: `warning` ",
    ],
    "variable_length": [r"best rate: 0\.4\d", r"lengths: \d\d, graphs built: 1\n"],
}
SCRIPTS = sorted({*EXAMPLES.glob("*.py")} - {EXAMPLES / "dask_sweep.py"})  # see test_clusters.py


@pytest.mark.parametrize("example", SCRIPTS, ids=lambda path: path.stem)
def test_example(example, tmp_path):
    for library in re.findall(
        "^(?:from|import) (scipy|matplotlib|pandas)", example.read_text("utf-8"), re.MULTILINE
    ):
        pytest.importorskip(library)
    script = shutil.copy(example, tmp_path)
    printed = subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True)
    for pattern in EXPECTED[example.stem]:
        assert re.search(pattern, printed), printed
