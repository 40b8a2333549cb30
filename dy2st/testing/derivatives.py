"""Compares the derivatives of a static function with finite differences."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

import dy2st
from dy2st.function import StaticFunction
from dy2st.support.trees import mapped
from dy2st.testing.observing import as_graph, differences, observe, state_of

TRACED = True


def _mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    """A function of each leaf, through the attributes of instances too."""

    def leaf_or_instance(thing: Any) -> Any:
        if isinstance(thing, np.ndarray) or state_of(thing) is None:
            return function(thing)
        made = copy.copy(thing)
        for name, value in _mapped(function, state_of(thing)).items():
            object.__setattr__(made, name, value)
        return made

    return mapped(leaf_or_instance, tree)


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


def check_derivatives(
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
        headings: list[Any] = []
        _mapped(headings.append, direction)

        def shifted(leaf: Any) -> Any:
            heading = headings.pop(0)
            return leaf if heading is None else leaf + distance * heading

        moved = _mapped(shifted, point) if distance else point
        seen = observe(function, (*args[:position], moved, *args[position + 1 :]))
        if seen.error is not None:
            raise seen.error
        return seen.result

    for level in range(1, order + 1):
        gradient = dy2st.grad(static, argnums=position)
        got, direction = at(as_graph(gradient), None, 0), _mapped(heading, point)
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
        below = as_graph(static)
