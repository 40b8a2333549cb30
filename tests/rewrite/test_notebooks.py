"""Functions that IPython has run under a magic, or has reloaded."""

import json
import os
import subprocess
import sys

import pytest

pytest.importorskip("IPython")

SHELL = """
import json, os, pathlib, sys
from IPython import InteractiveShell
for k, (module, cell) in enumerate(json.loads(sys.argv[1]), 1):
    if module:
        pathlib.Path("model.py").write_text(module)
        os.utime("model.py", (k * 10, k * 10))
    InteractiveShell.instance().run_cell(cell, store_history=True).raise_error()
"""
MODEL = """
import functools, dy2st
UNUSED = {constant}

def doubled(function):
    return functools.wraps(function)(lambda x: 2 * function(x))

def plain(x, y={k}):
    if (x and
        y):
        return x * y

@dy2st.to_static
def static(x):
    return {k} * x

@dy2st.to_static
@doubled
def wrapped(x):
    return {k} * x / 2

@dy2st.grad
def slope(x):
    return {k} * x

@dy2st.checkpoint
def recomputed(x):
    return {k} * x

@dy2st.not_to_static
def called_back(x):
    return {k} * x
"""


def printed(folder, steps):
    environment = os.environ | {"IPYTHONDIR": str(folder), "DY2ST_BACKEND": "numpy"}
    command = [sys.executable, "-B", "-c", SHELL, json.dumps(steps)]
    lines = subprocess.check_output(command, cwd=folder, env=environment, text=True).splitlines()
    return [list(map(float, line.split()[1:])) for line in lines if line.startswith("got")]


@pytest.mark.parametrize("changes_a_global", [False, True], ids=["patched", "run again"])
def test_autoreload_follows_every_edit(tmp_path, changes_a_global):
    start = "%load_ext autoreload\n%autoreload 2\nfrom model import *\n"
    start += "kept = [*map(dy2st.to_static, (plain, recomputed, lambda x: called_back(x)))]\n"
    show = "print('got', *(f(1.0) for f in (static, wrapped, slope, *kept)))"
    steps = [
        (MODEL.format(k=k, constant=k * changes_a_global), start * (k == 1) + show)
        for k in (1, 2, 3)
    ]
    assert printed(tmp_path, steps) == [[k] * 6 for k in (1, 2, 3)]


def test_definitions_under_magics(tmp_path):
    cells = [
        "import dy2st\ndef show(f): print('got', dy2st.to_static(f)(1))",
        "%%time\ndef m(x): return x\n%pwd\nshow(m)",
        "%%timeit -n 1 -r 1 -q\ndef f(x):\n    return 2 * x\nshow(f)",
        "%timeit -n1 -r1 -q show(lambda x: 3 * x)",
        "%time show(lambda x: 4 * x)",
        "%%time\n%%prun -q\ndef f(x): return 5 * x\nshow(f)",
    ]
    assert printed(tmp_path, [(None, cell) for cell in cells]) == [[1], [2], [3], [4], [5]]
