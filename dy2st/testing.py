"""Compares a static function with plain Python, and its gradients with finite differences."""

from __future__ import annotations

import contextlib
import copy
import io
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import dy2st
from dy2st.function import StaticFunction

_NUMBERS = (bool, int, float, complex, np.generic)


@dataclass
class Observation:
    """Everything that one call does."""

    result: Any
    error: Exception | None
    arguments: tuple[Any, ...]
    printed: str


def observe(function: Callable[..., Any], args: tuple[Any, ...]) -> Observation:
    args, result, error = copy.deepcopy(args), None, None
    with contextlib.redirect_stdout(io.StringIO()) as output, np.errstate(all="ignore"):
        try:
            result = function(*args)
        except Exception as raised:
            error = raised
    return Observation(result, error, args, output.getvalue())


def differences(want: Any, got: Any, where: str, lifted: bool = False) -> Iterator[str]:
    """Each leaf that differs in type, dtype, shape or value. `lifted` lets scalars differ in type."""
    mismatch = f"{where}: Python gives {want!r:.200}, static gives {got!r:.200}"
    both_numbers = isinstance(want, _NUMBERS) and isinstance(got, _NUMBERS)
    if type(want) is not type(got) and not (lifted and both_numbers):
        yield f"{mismatch} ({type(want).__name__} against {type(got).__name__})"
    elif isinstance(want, np.ndarray) and (want.dtype, want.shape) != (got.dtype, got.shape):
        yield f"{where}: Python gives {want.dtype}{want.shape}, static gives {got.dtype}{got.shape}"
    elif both_numbers or isinstance(want, np.ndarray):
        yield from [] if _close(np.asarray(want), np.asarray(got)) else [mismatch]
    elif isinstance(want, dict | list | tuple | deque):
        keys = [list(it) if isinstance(it, dict) else list(range(len(it))) for it in (want, got)]
        if keys[0] != keys[1]:
            yield mismatch
        else:
            for key in keys[0]:
                yield from differences(want[key], got[key], f"{where}[{key!r}]", lifted)
    elif isinstance(want, np.random.Generator):
        yield from differences(want.bit_generator.state, got.bit_generator.state, where)
    elif hasattr(want, "__dict__") and want is not got and not hasattr(want, "__name__"):
        yield from differences(vars(want), vars(got), where, lifted)
    elif not callable(want) and want != got:
        yield mismatch


def _close(want: np.ndarray, got: np.ndarray) -> bool:
    inexact = [np.finfo(array.dtype).eps for array in (want, got) if array.dtype.kind in "fc"]
    if not inexact:
        return bool(np.array_equal(want, got))
    tolerance = max(200 * float(max(inexact)), 1e-9)
    return bool(np.allclose(got, want, rtol=tolerance, atol=tolerance / 10, equal_nan=True))


def disagreements(want: Observation, got: Observation, lifted: bool) -> Iterator[str]:
    if type(want.error) is not type(got.error):
        yield f"Python raises {want.error!r}, static raises {got.error!r}"
    for part in ("printed", "result", "arguments"):
        yield from differences(getattr(want, part), getattr(got, part), part, lifted)


def was_lifted(static: StaticFunction) -> bool:
    return any(note.kind == "lifted" for entry in static._entries for note in entry.program.notes)


def check(
    fn: Callable[..., Any], *args: Any, grad: int | tuple[int, ...] | None = None, order: int = 1
) -> None:
    __tracebackhide__ = True
    is_static = isinstance(fn, StaticFunction)
    plain, spec = (fn.__wrapped__, fn._input_spec) if is_static else (fn, None)  # type: ignore[attr-defined]
    want = observe(plain, args)
    for backend in ("numpy", "auto"):
        static = dy2st.to_static(plain, input_spec=spec, backend=backend)
        got = observe(static, args)
        if isinstance(got.error, dy2st.ConversionError) and not isinstance(
            got.error, type(want.error)
        ):
            raise got.error
        for problem in disagreements(want, got, was_lifted(static)):
            raise AssertionError(f"on the {backend} back end, {problem}") from got.error
        for position in () if grad is None else np.atleast_1d(grad).tolist():
            _check_derivatives(plain, static, args, position, order)


def _projected(gradient: Callable[..., Any], direction: Any) -> Callable[..., Any]:
    return lambda *args: np.sum(gradient(*args) * direction)


def _check_derivatives(
    below: Callable[..., Any],
    static: StaticFunction,
    args: tuple[Any, ...],
    position: int,
    order: int,
) -> None:
    """Each order's slope along a random direction equals central differences of the order below."""
    __tracebackhide__ = True
    random, point = np.random.default_rng(0), args[position]
    step, tolerance = (1e-2, 2e-2) if np.finfo(np.result_type(point)).bits < 64 else (1e-5, 1e-4)

    def at(function: Callable[..., Any], shift: Any) -> Any:
        moved = point + shift if np.any(shift) else point
        seen = observe(function, (*args[:position], moved, *args[position + 1 :]))
        if seen.error is not None:
            raise seen.error
        return seen.result

    for level in range(1, order + 1):
        direction = random.uniform(0.3, 1, np.shape(point)) * random.choice(
            [-1, 1], np.shape(point)
        )
        direction = direction.astype(point.dtype) if np.shape(point) else float(direction)
        gradient = dy2st.grad(static, argnums=position)
        got = at(gradient, 0)
        where = f"derivative {level} for argument {position} on the {static._backend} back end"
        assert np.shape(got) == np.shape(point), f"{where} has shape {np.shape(got)}"
        want = (at(below, step * direction) - at(below, -step * direction)) / (2 * step)
        slope = np.sum(got * direction)
        assert np.isclose(slope, want, rtol=tolerance, atol=tolerance / 100), (
            f"{where} has slope {slope}, but finite differences give {want}"
        )
        below = static = dy2st.to_static(_projected(gradient, direction), backend=static._backend)
