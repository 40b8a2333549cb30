"""Python's rules for a position and for a slice, which lists and arrays share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops.elementwise import maximum, minimum, not_equal, where
from dy2st.trace.concrete import index_value
from dy2st.trace.control.branches import require
from dy2st.trace.values.facts import known
from dy2st.trace.values.kinds import message, pick


def _choose(test: Value, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
    test = known(test)
    return (yes if test.data else no)() if isinstance(test, Constant) else where(test, yes(), no())


def slice_bounds(key: slice, size: Value) -> tuple[Value, Value, Value]:
    """The start, length and step.

    Bounds are clamped only as far as the length needs, so that `a[2:]` and `a[:-2]` are seen to be
    equally long.
    """
    first, last, stride = (
        None if p is None else index_value(p) for p in map(pick, (key.start, key.stop, key.step))
    )
    step = Constant(1) if stride is None else stride
    require(not_equal(step, 0), ValueError, "slice step cannot be zero")

    def bound(given: Value | None, default: Value, low: Any = None, high: Any = None) -> Value:
        if given is None:
            return default
        return _choose(
            given < 0,
            lambda: given + size if low is None else maximum(given + size, low),
            lambda: given if high is None else minimum(given, high),
        )

    def forward() -> tuple[Value, Value]:
        start, stop = bound(first, Constant(0), low=0), bound(last, size, high=size)
        return start, maximum((stop - start + (step - 1)) // step, 0)

    def backward() -> tuple[Value, Value]:
        start, stop = bound(first, size - 1, high=size - 1), bound(last, Constant(-1), low=-1)
        return start, maximum((start - stop - (step + 1)) // -step, 0)

    start = _choose(step > 0, lambda: forward()[0], lambda: backward()[0])
    return start, _choose(step > 0, lambda: forward()[1], lambda: backward()[1]), step


def checked_position(index: Value, size: Value, axis: int) -> Value:
    problem = message(f"index {{}} is out of bounds for axis {axis} with size {{}}", index, size)
    position = _choose(index < 0, lambda: index + size, lambda: index)
    require((position >= 0) & (index < size), IndexError, problem)
    return position
