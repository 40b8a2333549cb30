"""Compares a static function with plain Python, and its gradients with finite differences."""

from __future__ import annotations

import contextlib
import inspect
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import dy2st
from dy2st.function import StaticFunction
from dy2st.support.trees import leaves_of, mapped
from dy2st.testing.derivatives import check_derivatives
from dy2st.testing.observing import (
    Observation,
    as_graph,
    differences,
    disagreements,
    observe,
    with_noise,
)
from dy2st.testing.rounding import Tolerance, nudged

__all__ = ["Observation", "check", "differences", "disagreements", "observe"]

MAX_PROBLEMS = 5


def failure_report(
    static: StaticFunction,
    backend: str,
    problems: Sequence[str],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> str:
    name = getattr(static, "__name__", repr(static))
    where = "NumPy" if backend == "numpy" else "native"
    inputs = {f"args[{position}]": value for position, value in enumerate(args)} | kwargs
    with contextlib.suppress(TypeError, ValueError):
        inputs = inspect.signature(static.__wrapped__).bind(*args, **kwargs).arguments
    sections = {
        f"{name} differs from plain Python on the {where} back end": problems[:MAX_PROBLEMS],
        "inputs": [f"{label} = {value!r:.1000}" for label, value in inputs.items()],
    }
    with contextlib.suppress(TypeError):  # it is not written in Python
        sections["transformed source"] = [static.code]
    bodies = (textwrap.indent("\n".join(lines), "  ") for lines in sections.values())
    return "\n".join(f"{title}:\n{body}" for title, body in zip(sections, bodies))


def was_lifted(static: StaticFunction) -> bool:
    programs = (entry.program for entry in static._graphs.entries)
    return any(note.kind == "lifted" for program in programs for note in program.notes)


def check(
    fn: Callable[..., Any],
    *args: Any,
    grad: int | tuple[int, ...] | None = None,
    order: int = 1,
    rtol: float | None = None,
    atol: float | None = None,
) -> None:
    __tracebackhide__ = True
    plain, spec = (fn.__wrapped__, fn._input_spec) if isinstance(fn, StaticFunction) else (fn, None)
    want, tolerance = observe(plain, args), Tolerance(rtol, atol)

    def run_nudged(generator: np.random.Generator) -> Observation:
        return observe(plain, mapped(lambda leaf: nudged(leaf, generator), args))

    for backend in ("numpy", "auto"):
        static = StaticFunction(plain, spec, backend)
        got = observe(as_graph(static), args)
        is_refusal = isinstance(got.error, dy2st.ConversionError)
        if got.error and is_refusal and not isinstance(got.error, type(want.error)):
            raise got.error
        if any(disagreements(want, got, was_lifted(static), tolerance)):
            tolerance = with_noise(tolerance, want, leaves_of(args), run_nudged)
        if problems := [*disagreements(want, got, was_lifted(static), tolerance)]:
            raise AssertionError(failure_report(static, backend, problems, args, {})) from got.error
        for position in () if grad is None else np.atleast_1d(grad).tolist():
            check_derivatives(plain, static, args, position % len(args), order)
