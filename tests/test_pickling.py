"""Static functions and their gradients pickle, and leave their compiled code behind."""

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import dy2st


def plain(x):
    return np.sum(x**3) if x[0] > 0 else np.sum(x)


@dy2st.to_static
def decorated(x):
    return plain(x)


class Model:
    weight = 1.0

    @dy2st.to_static
    def loss(self, x):
        return self.weight * plain(x)


X = np.array([1.0, 2.0])
FUNCTIONS = {
    "decorated": decorated,
    "wrapped": dy2st.to_static(plain, input_spec=[dy2st.InputSpec(["n"])], backend="numpy"),
    "method": Model().loss,
    "gradient": dy2st.grad(decorated),
    "gradient of a method": dy2st.value_and_grad(Model().loss),
    "hessian": dy2st.hessian(plain),
}


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        yield executor


@pytest.mark.parametrize("name", FUNCTIONS)
def test_another_process_gives_the_same_result(pool, name):
    want = FUNCTIONS[name](X)
    np.testing.assert_equal(pool.submit(FUNCTIONS[name], X).result(), want)


def test_options_travel_and_graphs_do_not():
    FUNCTIONS["wrapped"](X)
    copy = pickle.loads(pickle.dumps(FUNCTIONS["wrapped"]))
    assert copy.cache_info().misses == 0
    assert (copy(X), copy(np.ones(5)), copy.cache_info().misses) == (9, 5, 1)


def test_a_refusal_comes_back_from_a_worker(pool):
    with pytest.raises(dy2st.ConversionError, match="Fix: "):
        pool.submit(decorated, np.ma.ones(2)).result()


SCRIPT = """
import multiprocessing
import dy2st

@dy2st.to_static
def cube(x):
    return x**3 if x > 0 else 0.0

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(*pool.map(cube, [2.0]), *pool.map(dy2st.grad(cube), [2.0]))
"""


def test_a_decorated_function_in_a_script(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    assert subprocess.check_output([sys.executable, script], text=True) == "8.0 12.0\n"


PRIVATE = """
import pickle, sys, dy2st
PASSWORD = "hidden"

def sum(): return "hidden"
def tagged(tag): return lambda function: function

@dy2st.to_static
@tagged("hidden")
def double(x):
    return 2 * x.sum()  # hidden

code = double.__wrapped__.__code__
sys.stdout.buffer.write(data := pickle.dumps(double))
assert pickle.loads(data) is double and double.__wrapped__.__code__ is code
"""


def test_a_pickle_holds_no_more_of_a_script_than_it_needs(tmp_path):
    (script := tmp_path / "script.py").write_text(PRIVATE)
    data = subprocess.check_output([sys.executable, script])
    assert b"hidden" not in data and bytes(tmp_path) not in data
