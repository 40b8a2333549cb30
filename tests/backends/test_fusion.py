"""Random array programs, on arrays too large for the stack, to exercise fusion and ownership.

A longer run: python -m tests.backends.test_fusion FIRST_SEED COUNT
"""

import importlib.util
import random
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import dy2st
from dy2st.testing.observing import disagreements, observe

MATRICES = [
    "np.tanh({m})",
    "np.sin({m} + {m})",
    "({m} - {m})",
    "({m} * {m} / 3)",
    "({m} + {v})",
    "({m} * {v}[:, None] / 3)",
    "({m} - {s} / 9)",
    "{m}.T",
    "{m}[::-1]",
    "{m}.copy()",
    "np.where({m} > 0.1, {m}, {v})",
    "({m} @ {m} / (3 * n))",
    "np.outer({v}, {v})",
    "{m}[order]",
    "{m}.copy().reshape(-1)[::-1].reshape(n, n)",
    "np.cumsum({m}, axis=1) / n",
    "({m} if {s} > 0 else {m})",
]
VECTORS = [
    "{m}.mean(axis=0)",
    "{m}.mean(axis=1)",
    "{m}.max(axis=1)",
    "{m}.min(axis=0)",
    "{m}[k]",
    "{m}[:, k]",
    "np.cos({v})",
    "({m} @ {v} / n)",
    "({v} - {v})",
]
SCALARS = ["{m}.mean()", "{m}.max()", "{v}[k]", "({v} @ {v} / n)"]
STATEMENTS = [
    "{M} = np.tanh({m})",
    "{M} = ({m}).copy()",
    "{V} = np.sin({v})",
    "total += {s}",
    "{M} += {m} / 4",
    "{M}[k] = {v}",
    "{M}[:, k] -= {v}",
    "{M}[1:] = ({m})[:-1]",
    "{M}[1:, :-1] += ({m})[:-1, 1:] / 2",
    "{M}[{m} > 0.5] = 0.25",
    "{M}[order[:3]] = {v}",
    "a, b = b, a",
]
HEADERS = ["if {s} > 0.1:", "for k in range(1, trips):", "for k in range(5):"]


def expand(template, chooser, depth=2):
    leaves = {"m": ["a", "b", "c"], "v": ["u", "w"], "s": ["total"]}
    forms = {"m": MATRICES, "v": VECTORS, "s": SCALARS}

    class Holes(dict):
        def __missing__(self, kind):
            if kind.isupper() or depth == 0 or chooser.random() < 0.3:
                return chooser.choice(leaves[kind.lower()])
            return "(" + expand(chooser.choice(forms[kind]), chooser, depth - 1) + ")"

    return template.format_map(Holes())


def block(chooser, indent, count):
    for _ in range(count):
        if len(indent) < 12 and chooser.random() < 0.2:
            yield indent + expand(chooser.choice(HEADERS), chooser, 1)
            yield from block(chooser, indent + "    ", 3)
        else:
            yield indent + expand(chooser.choice(STATEMENTS), chooser)


def program(seed, folder):
    lines = [
        "import numpy as np",
        "def run(x, a, order, trips):",
        "    n, k, total = len(x), 2, np.float64(0.2)",
        "    b, c, u, w = np.cos(x), x * 0.5, x[0] + 1, x[1] - 1",
        *block(random.Random(seed), "    ", 7),
        "    return total + np.sin(a - b * c).mean() + (u * w).mean()",
    ]
    path = Path(folder, f"fused_{seed}.py")
    path.write_text("\n".join(lines))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.run


def problems(seed, folder):
    run, generator = program(seed, folder), np.random.default_rng(seed)
    size = (9, 23, 70, 330)[seed % 4]
    args = *generator.normal(size=(2, size, size)), generator.permutation(size), 3
    square, vector = dy2st.InputSpec(["n", "n"]), dy2st.InputSpec(["n"], int)
    spec = [square, square, vector] if seed % 3 == 0 else None
    native, reference = (
        dy2st.to_static(run, input_spec=spec, backend=b) for b in ("native", "numpy")
    )
    yield from disagreements(observe(run, args), observe(native, args), lifted=False)
    gradients = (observe(dy2st.grad(static), args) for static in (reference, native))
    yield from disagreements(*gradients, lifted=False)


@pytest.mark.parametrize("seed", range(4, 8))
def test_fused_programs_match(seed, tmp_path):
    assert not [*problems(seed, tmp_path)]


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    kept = tempfile.mkdtemp()
    for seed in range(first, first + count):
        for problem in problems(seed, kept):
            print(f"{kept}/fused_{seed}.py: {problem:.300}", flush=True)
