"""Compares a static function with plain Python, and its gradients with finite differences."""

from __future__ import annotations

import contextlib
import copy
import inspect
import io
import random
import textwrap
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import dy2st
from dy2st.function import StaticFunction
from dy2st.trace.outside import slots_of

MAX_PROBLEMS = 5
_NUMBERS = (bool, int, float, complex, np.generic)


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


def differences(want: Any, got: Any, where: str, lifted: bool = False) -> Iterator[str]:
    """Each leaf that differs in type, dtype, shape or value. With `lifted`, scalar types may."""

    def mismatch() -> str:
        return f"{where}: Python gives {want!r:.200}, static gives {got!r:.200}"

    both_numbers = isinstance(want, _NUMBERS) and isinstance(got, _NUMBERS)
    if type(want) is not type(got) and not (lifted and both_numbers):
        yield f"{mismatch()} ({type(want).__name__} against {type(got).__name__})"
    elif isinstance(want, np.ndarray) and (want.dtype, want.shape) != (got.dtype, got.shape):
        yield f"{where}: Python gives {want.dtype}{want.shape}, static gives {got.dtype}{got.shape}"
    elif both_numbers or isinstance(want, np.ndarray):
        wrong = np.argwhere(~_close(np.asarray(want), np.asarray(got))).tolist()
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
                yield from differences(want[key], got[key], f"{where}[{key!r}]", lifted)
    elif isinstance(want, BaseException):
        yield from differences(want.args, got.args, f"{where}.args", lifted)
    elif (state := _state_of(want)) is not None and want is not got:
        yield from differences(state, _state_of(got), where, lifted)
    elif not callable(want) and want is not got and want != got:
        yield mismatch()


def _state_of(thing: Any) -> Any:
    if isinstance(thing, np.random.Generator):
        return thing.bit_generator.state
    if isinstance(thing, np.random.RandomState | random.Random):
        return thing.__getstate__()
    has_attributes = hasattr(thing, "__dict__") or hasattr(thing, "__slots__")
    if not has_attributes or hasattr(thing, "__name__"):
        return None
    slots = {name: getattr(thing, name) for name in slots_of(type(thing)) if hasattr(thing, name)}
    return getattr(thing, "__dict__", {}) | slots


def _close(want: np.ndarray, got: np.ndarray) -> np.ndarray:
    inexact = [np.finfo(array.dtype).eps for array in (want, got) if array.dtype.kind in "fc"]
    if not inexact:
        return np.asarray(want == got)
    tolerance = max(200 * float(max(inexact)), 1e-9)
    return np.asarray(np.isclose(got, want, rtol=tolerance, atol=tolerance / 10, equal_nan=True))


def disagreements(want: Observation, got: Observation, lifted: bool) -> Iterator[str]:
    if type(want.error) is not type(got.error):
        yield f"Python raises {want.error!r}, static raises {got.error!r}"
        return
    for part in ("printed", "result", "arguments"):
        yield from differences(getattr(want, part), getattr(got, part), part, lifted)
    for name, thing in want.outside.items():
        yield from differences(thing, got.outside[name], name, lifted)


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
    return any(note.kind == "lifted" for entry in static._entries for note in entry.program.notes)


def check(
    fn: Callable[..., Any], *args: Any, grad: int | tuple[int, ...] | None = None, order: int = 1
) -> None:
    __tracebackhide__ = True
    plain, spec = (fn.__wrapped__, fn._input_spec) if isinstance(fn, StaticFunction) else (fn, None)
    want = observe(plain, args)
    for backend in ("numpy", "auto"):
        static = StaticFunction(plain, spec, backend)
        got = observe(_as_graph(static), args)
        is_refusal = isinstance(got.error, dy2st.ConversionError)
        if got.error and is_refusal and not isinstance(got.error, type(want.error)):
            raise got.error
        if problems := [*disagreements(want, got, was_lifted(static))]:
            raise AssertionError(failure_report(static, backend, problems, args, {})) from got.error
        for position in () if grad is None else np.atleast_1d(grad).tolist():
            _check_derivatives(plain, static, args, position % len(args), order)


def _as_graph(static: StaticFunction) -> Callable[..., Any]:
    """Run on the function's own back end, whatever `--dy2st` and DY2ST_DISABLE say."""
    return lambda *args: static._run(args, {}, static._backend)


def _mapped(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """A function of each leaf, in the same containers."""
    if isinstance(tree, list | tuple):
        items = [_mapped(function, *parts) for parts in zip(tree, *others)]
        return tuple.__new__(type(tree), items) if isinstance(tree, tuple) else items
    if isinstance(tree, dict):
        return {key: _mapped(function, tree[key], *(it[key] for it in others)) for key in tree}
    if isinstance(tree, np.ndarray) or _state_of(tree) is None:
        return function(tree, *others)
    made = copy.copy(tree)
    for name, value in _mapped(function, *map(_state_of, (tree, *others))).items():
        object.__setattr__(made, name, value)
    return made


def _inner(gradient: Any, direction: Any) -> Any:
    """The inner product of two trees. This function is traced, for the higher orders."""
    if isinstance(direction, (list, tuple)):
        return sum([_inner(gradient[k], direction[k]) for k in range(len(direction))])
    if isinstance(direction, dict):
        return sum([_inner(gradient[key], direction[key]) for key in direction])
    if isinstance(direction, (np.ndarray, float, complex)):
        total = np.sum(gradient * direction)
        return total.real if isinstance(total, np.complexfloating) else total
    return 0.0 if direction is None else _inner(vars(gradient), vars(direction))


def _projected(gradient: Callable[..., Any], direction: Any) -> Callable[..., Any]:
    return lambda *args: _inner(gradient(*args), direction)


def _check_derivatives(
    below: Callable[..., Any],
    static: StaticFunction,
    args: tuple[Any, ...],
    position: int,
    order: int,
) -> None:
    """Each order's slope along a random direction equals central differences of the order below."""
    __tracebackhide__ = True
    generator, point, bits = np.random.default_rng(0), args[position], list[int]()

    def heading(leaf: Any) -> Any:
        shape, dtype = np.shape(leaf), np.asarray(leaf).dtype
        if dtype.kind not in "fc":
            return None
        bits.append(np.finfo(dtype).bits)
        signed = generator.uniform(0.3, 1, shape) * generator.choice([-1, 1], shape)
        if dtype.kind == "c":
            signed = signed * np.exp(1j * generator.uniform(0.3, 1.2, shape))
        return signed.astype(dtype) if shape else np.asarray(signed).item()

    def at(function: Callable[..., Any], direction: Any, distance: float) -> Any:
        def shifted(leaf: Any, heading: Any) -> Any:
            return leaf if heading is None else leaf + distance * heading

        moved = _mapped(shifted, point, direction) if distance else point
        seen = observe(function, (*args[:position], moved, *args[position + 1 :]))
        if seen.error is not None:
            raise seen.error
        return seen.result

    for level in range(1, order + 1):
        gradient = dy2st.grad(static, argnums=position)
        got, direction = at(_as_graph(gradient), None, 0), _mapped(heading, point)
        step, tolerance = (1e-2, 2e-2) if min(bits, default=64) < 64 else (1e-5, 1e-4)
        where = f"derivative {level} for argument {position} on the {static._backend} back end"
        wanted, shapes = (_mapped(np.shape, tree) for tree in (point, got))
        assert not [*differences(wanted, shapes, "shape")], f"{where} has shape {shapes}"
        want = (at(below, direction, step) - at(below, direction, -step)) / (2 * step)
        slope = _inner(got, direction)
        assert np.isclose(slope, want, rtol=tolerance, atol=tolerance / 100), (
            f"{where} has slope {slope}, but finite differences give {want}"
        )
        static = StaticFunction(_projected(gradient, direction), backend=static._backend)
        below = _as_graph(static)
