"""The ways to run a program, each of which must agree with plain Python."""

import runpy
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

import dy2st
from dy2st.testing import was_lifted
from dy2st.testing.observing import disagreements, observe
from tests.fuzz.checked_run import run_checking_types

SPEC = [dy2st.InputSpec(["n"]), dy2st.InputSpec(["n", 3])]


def _static(function, program, backend):
    return dy2st.to_static(function, input_spec=SPEC if program.symbolic else None, backend=backend)


def _unoptimised():
    return mock.patch("dy2st.trace.optimised", lambda graph: graph)


def compare_values(program, scope, backend):
    static = _static(scope["program"], program, backend)
    for args in program.calls():
        static.graph(*args)  # so that a crash while tracing keeps its traceback
        want, got = observe(scope["program"], args), observe(static, args)
        for problem in disagreements(want, got, was_lifted(static)):
            raise AssertionError(problem) from got.error


def compare_unoptimised(program, scope, backend):
    with _unoptimised():
        compare_values(program, scope, backend)


def compare_gradients(program, scope, backend):
    gradient = dy2st.grad(_static(scope["loss"], program, backend), argnums=(0, 1, 3))
    random = np.random.default_rng(0)
    for x, m, k, t in program.calls():
        dx, dm, dt = random.normal(size=x.shape), random.normal(size=m.shape), random.normal()
        seen = [
            observe(scope["loss"], (x + h * dx, m + h * dm, k, t + h * dt))
            for h in (-1e-6, 0, 1e-6)
        ]
        if any(point.error for point in seen):
            continue
        left, right = np.diff([point.result for point in seen]) / 1e-6
        if np.isclose(left, right, rtol=1e-3, atol=1e-4):  # else a branch flips within the step
            got = observe(gradient, (x, m, k, t))
            if got.error:
                raise got.error
            slope = sum(np.sum(g * d) for g, d in zip(got.result, (dx, dm, dt)))
            assert np.isclose(slope, (left + right) / 2, rtol=1e-3, atol=1e-4), (
                f"the slope is {slope}, but finite differences give {(left + right) / 2}"
            )


def compare_types(program, scope, backend):
    static = _static(scope["program"], program, backend)
    with _unoptimised():
        for args in program.calls():
            traced, inputs = static._program(*args)
            run_checking_types(traced.graph, inputs)


COMPARISONS = {
    "values": compare_values,
    "unoptimised": compare_unoptimised,
    "gradients": compare_gradients,
    "types": compare_types,
}


def compare(program, comparison, backend):
    """Raises `ConversionError` for a refusal, and anything else for a fault."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program.py")
        path.write_text(program.source)
        COMPARISONS[comparison](program, runpy.run_path(str(path)), backend)
