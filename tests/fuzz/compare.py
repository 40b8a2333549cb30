"""The ways to run a program, each of which must agree with plain Python."""

import runpy
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import dy2st
from dy2st.backends.native.c import code
from dy2st.testing import was_lifted
from dy2st.testing.observing import disagreements, observe
from tests.fuzz.checked_run import run_checking_types
from tests.fuzz.helpers import in_both_modes, kernel_slopes, partly_undone, slope_along

SPEC = [dy2st.InputSpec(["n"]), dy2st.InputSpec(["n", 3])]
STEP, FLOATS = 1e-6, (0, 1, 3)


def _static(function, program, backend):
    return dy2st.to_static(function, input_spec=SPEC if program.symbolic else None, backend=backend)


def _unoptimised():
    return mock.patch("dy2st.trace.driver.optimised", lambda graph: graph)


def _sharing(seen):
    """Which arrays of the result share memory with an argument, or with one another."""
    results = [part for part in seen.result or () if isinstance(part, np.ndarray)]
    arrays = [*seen.arguments[:2], *results]
    return [[np.shares_memory(part, other) for other in arrays] for part in results]


def compare_values(program, scope, backend):
    static = _static(scope["program"], program, backend)
    _compare_calls(program, scope, static, static)


def compare_saved(program, scope, backend):
    static = _static(scope["program"], program, backend)
    path = Path(scope["__file__"]).with_suffix(".dy2st")
    dy2st.save(static, path, *next(program.calls()))
    _compare_calls(program, scope, static, dy2st.load(path, backend=backend))


def _compare_calls(program, scope, static, called):
    for args in program.calls():
        static.graph(*args)  # so that a crash while tracing keeps its traceback
        want, got = observe(scope["program"], args), observe(called, args)
        if called is not static and isinstance(got.error, dy2st.ConversionError):
            raise got.error
        for problem in disagreements(want, got, was_lifted(static)):
            raise AssertionError(problem) from got.error
        assert _sharing(got) == _sharing(want), "other arrays share memory than in Python"


def _in_memory(array, style):
    """An equal array that is stored in another way, and the block that it lies in."""
    block = np.full([2 * size + 1 for size in array.shape], 9.0, ">f8" if style == 4 else float)
    steps = [slice(1, None, 2), slice(-2, None, -2)][style % 2]
    placed = array.copy("F") if style == 2 else (block.T.copy().T if style == 3 else block)
    placed = placed if style == 2 else placed[(steps,) * array.ndim]
    placed[...] = array
    return placed, placed if placed.base is None else placed.base


def compare_layouts(program, scope, backend):
    """A deep copy is contiguous, so `observe` alone never passes any of these."""

    def run(function, x, m, k, t):
        (x, first), (m, second) = (_in_memory(it, program.seed % 5) for it in (x, m))
        blocks.append((first, second))
        return function(m[:, 1] if program.seed % 10 < 2 else x, m, k, t)

    static = dy2st.to_static(partly_undone(scope["program"]), backend=backend)
    for args in program.calls():
        blocks = []
        want, got = (observe(partial(run, it), args) for it in (static.__wrapped__, static))
        if isinstance(got.error, dy2st.ConversionError):
            raise got.error
        want.arguments, got.arguments = blocks
        for problem in disagreements(want, got, was_lifted(static)):
            raise AssertionError(problem) from got.error


def compare_kernels(kernel, scope, backend):
    square, row = dy2st.InputSpec(["n", "n"]), dy2st.InputSpec(["n"])
    spec = [square, square, row, row] if kernel.symbolic else None
    static = dy2st.to_static(scope["program"], input_spec=spec, backend=backend)
    for args in kernel.calls():
        static.graph(*args)
        want, got = observe(scope["program"], args), observe(static, args)
        for problem in disagreements(want, got, lifted=True):
            raise AssertionError(problem) from got.error
        assert repr(want.error) == repr(got.error) or isinstance(
            want.error, ArithmeticError | IndexError
        )


def compare_kernel_slopes(kernel, scope, backend):
    """A gradient, whose loops may be reformed, against tangents, whose loops were left alone."""
    square, row = dy2st.InputSpec(["n", "n"]), dy2st.InputSpec(["n"])
    spec = [square, square, row, row] if kernel.symbolic else None
    both = dy2st.to_static(kernel_slopes(scope["program"]), input_spec=spec, backend=backend)
    for args in kernel.calls():
        both.graph(*args)
        want, got = observe(scope["program"], args), observe(both, args)
        assert type(want.error) is type(got.error)
        if not want.error:
            has_no_loss = not all(np.isfinite(array).all() for array in want.arguments[:4])
            assert np.isclose(*got.result, equal_nan=has_no_loss), f"the modes give {got.result}"


def _bits(thing):
    """Equal only for equal types and values. The text tells -0.0 from 0.0, and NaN is NaN."""
    if isinstance(thing, np.ndarray):
        return thing.dtype.name, repr(thing.tolist())
    if isinstance(thing, dict | list | tuple):
        return type(thing), [*map(_bits, thing.items() if isinstance(thing, dict) else thing)]
    return repr(thing)


def compare_bits(program, scope, backend):
    spec = [dy2st.InputSpec(["n"], array.dtype) for array in next(program.calls())[:2]]
    static = dy2st.to_static(
        scope["program"], input_spec=spec if program.symbolic else None, backend=backend
    )
    for args in program.calls():
        static.graph(*args)
        want, got = observe(scope["program"], args), observe(static, args)
        if isinstance(got.error, dy2st.ConversionError):
            raise got.error
        parts = ((type(seen.error), seen.printed, _bits(seen.arguments)) for seen in (want, got))
        for plain, other in zip(*parts):
            assert plain == other, f"for {args}, Python gives {plain}, static gives {other}"


def compare_unoptimised(program, scope, backend):
    with _unoptimised():
        compare_values(program, scope, backend)


def _result(function, args):
    seen = observe(function, args)
    if seen.error:
        raise seen.error
    return seen.result


def _smooth_points(program, loss):
    """Each call where no branch flips within a small step, a direction, and both ends of it."""
    random = np.random.default_rng(0)
    for x, m, k, t, *rest in program.calls():
        dx, dm, dt = random.normal(size=x.shape), random.normal(size=m.shape), random.normal()
        points = [(x + h * dx, m + h * dm, k, t + h * dt, *rest) for h in (-STEP, 0, STEP)]
        seen = [observe(loss, point) for point in points]
        if not any(each.error for each in seen):
            left, right = np.diff([each.result for each in seen]) / STEP
            if np.isclose(left, right, rtol=1e-3, atol=1e-4):
                yield points, (dx, dm, dt), (left + right) / 2


def _along(gradients, direction):
    return sum(np.sum(g * d) for g, d in zip(gradients, direction))


def _assert_slope(slope, wanted):
    assert np.isclose(slope, wanted, rtol=1e-3, atol=1e-4), (
        f"the slope is {slope}, but finite differences give {wanted}"
    )


def compare_gradients(program, scope, backend):
    gradient = dy2st.grad(_static(scope["loss"], program, backend), argnums=FLOATS)
    for (_, point, _), direction, wanted in _smooth_points(program, scope["loss"]):
        _assert_slope(_along(_result(gradient, point), direction), wanted)


def compare_second_order(program, scope, backend):
    """Through a checkpoint too, which must change nothing."""
    loss = dy2st.checkpoint(scope["loss"]) if program.seed % 2 else scope["loss"]
    gradient = dy2st.grad(loss, argnums=FLOATS)
    both = _static(dy2st.value_and_grad(slope_along(gradient), argnums=FLOATS), program, backend)
    for points, direction, wanted in _smooth_points(program, scope["loss"]):
        (behind, _), (slope, curvature), (ahead, _) = (
            _result(both, (*point, direction)) for point in points
        )
        _assert_slope(slope, wanted)
        if np.isclose(slope - behind, ahead - slope, rtol=1e-3, atol=1e-4 * STEP):
            _assert_slope(_along(curvature, direction), (ahead - behind) / (2 * STEP))


def compare_modes(program, scope, backend):
    """Tangents against gradients, to second order. What is kept in memory must change nothing."""
    limit = 200 if program.seed % 2 else None
    both = _static(in_both_modes(scope["loss"], limit), program, backend)
    for (_, point, _), direction, wanted in _smooth_points(program, scope["loss"]):
        *slopes, curvatures = _result(both, (*point, direction))
        for slope in slopes:
            _assert_slope(slope, wanted)
        assert np.isclose(*curvatures), f"the two modes give the curvatures {curvatures}"


def compare_types(program, scope, backend):
    static = _static(scope["program"], program, backend)
    with _unoptimised():
        for args in program.calls():
            traced, inputs = static._program(*args)
            run_checking_types(traced.graph, inputs)


COMPARISONS = {
    "values": compare_values,
    "bits": compare_bits,
    "layouts": compare_layouts,
    "saved": compare_saved,
    "kernels": compare_kernels,
    "kernel-slopes": compare_kernel_slopes,
    "unoptimised": compare_unoptimised,
    "gradients": compare_gradients,
    "second-order": compare_second_order,
    "modes": compare_modes,
    "types": compare_types,
}


def compare(program, comparison, backend):
    """Raises `ConversionError` for a refusal, and anything else for a fault."""
    lines = code.MAX_LINES if program.seed % 3 else program.seed % 20  # cut C as if it were long
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(code, "MAX_LINES", lines):
        path = Path(folder, "program.py")
        path.write_text(program.source)
        COMPARISONS[comparison](program, runpy.run_path(str(path)), backend)
