"""What a call does, and how two calls differ."""

from __future__ import annotations

import contextlib
import copy
import io
import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dy2st.function import StaticFunction
from dy2st.testing.rounding import NUDGED_RUNS, Gauge, Tolerance, largest
from dy2st.trace.libraries import slots_of

_NUMBERS = (bool, int, float, complex, np.generic)
USUAL = Tolerance()
"""For the project's own tests, which also want texts to be equal."""


@dataclass
class Observation:
    """Everything that one call does."""

    result: Any
    error: Exception | None
    arguments: tuple[Any, ...]
    printed: str
    outside: dict[str, Any] = field(default_factory=dict)
    """The other objects that it can write, by name."""


def observe(function: Callable[..., Any], args: tuple[Any, ...]) -> Observation:
    args, result, error = copy.deepcopy(args), None, None
    with contextlib.redirect_stdout(io.StringIO()) as output, np.errstate(all="ignore"):
        try:
            result = function(*args)
        except Exception as raised:
            error = raised
    return Observation(result, error, args, output.getvalue())


def differences(
    want: Any, got: Any, where: str, lifted: bool = False, tolerance: Tolerance = USUAL
) -> Iterator[str]:
    """Each leaf that differs in type, dtype, shape or value. `lifted` allows promoted scalars."""

    def mismatch() -> str:
        return f"{where}: Python gives {want!r:.200}, static gives {got!r:.200}"

    both_numbers = isinstance(want, _NUMBERS) and isinstance(got, _NUMBERS)
    if type(want) is not type(got) and not (lifted and both_numbers and _promotes(want, got)):
        yield f"{mismatch()} ({type(want).__name__} against {type(got).__name__})"
    elif isinstance(want, np.ndarray) and (want.dtype, want.shape) != (got.dtype, got.shape):
        yield f"{where}: Python gives {want.dtype}{want.shape}, static gives {got.dtype}{got.shape}"
    elif both_numbers or isinstance(want, np.ndarray):
        wrong = np.argwhere(~tolerance.close(np.asarray(want), np.asarray(got), where)).tolist()
        if wrong and np.ndim(want):
            pair = f"Python gives {want[*wrong[0]]}, static gives {got[*wrong[0]]}"
            yield f"{where}{wrong[0]}: {pair} ({len(wrong)} of {want.size} elements differ)"
        elif wrong:
            yield mismatch()
    elif isinstance(want, dict | list | tuple | deque):
        keys = [list(it) if isinstance(it, dict) else list(range(len(it))) for it in (want, got)]
        if keys[0] != keys[1]:
            yield mismatch()
        else:
            for key in keys[0]:
                yield from differences(want[key], got[key], f"{where}[{key!r}]", lifted, tolerance)
    elif isinstance(want, str) and tolerance is not USUAL:
        if want != got and not tolerance.reads_alike(want, got, where):
            yield mismatch()
    elif isinstance(want, BaseException):
        yield from differences(want.args, got.args, f"{where}.args", lifted, tolerance)
    elif (state := state_of(want)) is not None and want is not got:
        yield from differences(state, state_of(got), where, lifted, tolerance)
    elif not callable(want) and want is not got and want != got:
        yield mismatch()


def _promotes(number: Any, lifted: Any) -> bool:
    is_builtin = not isinstance(number, np.generic)
    may_widen = is_builtin or isinstance(lifted, np.generic)
    kind = type(number)() if is_builtin else number.dtype
    return may_widen and np.result_type(kind, dtype := np.dtype(type(lifted))) == dtype


def state_of(thing: Any) -> Any:
    if isinstance(thing, np.random.Generator):
        return thing.bit_generator.state
    if isinstance(thing, np.random.RandomState | random.Random):
        return thing.__getstate__()
    has_attributes = hasattr(thing, "__dict__") or hasattr(thing, "__slots__")
    if not has_attributes or hasattr(thing, "__name__"):
        return None
    slots = {name: getattr(thing, name) for name in slots_of(type(thing)) if hasattr(thing, name)}
    return getattr(thing, "__dict__", {}) | slots


def disagreements(
    want: Observation, got: Observation, lifted: bool, tolerance: Tolerance = USUAL
) -> Iterator[str]:
    if type(want.error) is not type(got.error):
        yield f"Python raises {want.error!r}, static raises {got.error!r}"
        return
    for part in ("printed", "result", "arguments"):
        yield from differences(
            getattr(want, part), getattr(got, part), part, lifted and part == "result", tolerance
        )
    for name, thing in want.outside.items():
        yield from differences(thing, got.outside[name], name, False, tolerance)


def with_noise(
    tolerance: Tolerance,
    want: Observation,
    inputs: Iterable[Any],
    run_nudged: Callable[[np.random.Generator], Observation],
) -> Tolerance:
    """Widened by what plain Python's results owe to rounding, as those of a sum that cancels do."""
    gauge, scale, generator = Gauge(), max(largest(inputs), 1), np.random.default_rng(0)
    for _ in range(NUDGED_RUNS):
        list(disagreements(want, run_nudged(generator), False, gauge))
    return replace(tolerance, noise=gauge.noise, scale=scale)


def as_graph(static: StaticFunction) -> Callable[..., Any]:
    """Run on the function's own back end, whatever `--dy2st` and DY2ST_DISABLE say."""
    return lambda *args: static._run(args, {}, static._backend)
