"""Static functions and gradients run in joblib's and Dask's workers."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dy2st


def make_gradient(power):
    @dy2st.to_static
    def loss(x):
        return x**power if x > 0 else -x

    return loss, dy2st.grad(loss)


def test_cloudpickle_carries_closures_after_they_have_run():
    cloudpickle = pytest.importorskip("cloudpickle")
    functions = make_gradient(3)
    assert [function(2.0) for function in functions] == [8, 12]
    copies = cloudpickle.loads(cloudpickle.dumps(functions))
    assert [copy.cache_info().misses for copy in copies] == [0, 0]
    assert [copy(2.0) for copy in copies] == [8, 12]


SEND = """
import sys, cloudpickle, dy2st

PASSWORD, one, two = "hiddén", lambda y: y + 1, lambda y: (y
  + 2)
up, down = lambda y: y * 2, lambda y: y * 0.5

def helper(x):
    return (lambda y: y * y)(x) * (two(x) - one(x)) * up(down(1)) if x > 0 else -x

class Model:
    def loss(self, x):
        return 2 * decorated(x)

@dy2st.to_static
def decorated(x, again=True):
    return helper(x) + (decorated(x, False) if again else 0)

sys.stdout.buffer.write(cloudpickle.dumps([decorated, dy2st.grad(Model().loss)]))
"""


def test_a_worker_needs_none_of_a_script_s_files(tmp_path):
    cloudpickle = pytest.importorskip("cloudpickle")
    (script := tmp_path / "script.py").write_text(SEND)
    sent = subprocess.check_output([sys.executable, script])
    script.unlink()
    assert b"hidd" not in sent
    assert [function(3.0) for function in cloudpickle.loads(sent)] == [18, 24]


def test_joblib():
    joblib = pytest.importorskip("joblib")
    _, gradient = make_gradient(2)
    assert joblib.Parallel(2)(map(joblib.delayed(gradient), [-1.0, 3.0])) == [-1, 6]


def test_the_dask_example():
    pytest.importorskip("distributed")
    script = Path(__file__).parents[2] / "examples" / "dask_sweep.py"
    lines = subprocess.check_output([sys.executable, script], text=True).splitlines()
    angles = [int(line.split()[4]) for line in lines]
    assert len(angles) == 6 and angles[0] == 45 and np.all(np.diff(angles) < 0)
