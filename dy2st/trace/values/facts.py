"""What the path being traced has shown of its tests, tags and small ints."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops.control import as_test
from dy2st.graph.ops.elementwise import cast, equal, logical_not, not_equal
from dy2st.trace.state import (
    NeedsSplit,
    current,
)

MAX_OPTIONS = 16


def options_of(value: Value) -> list[Any] | None:
    """The few values that a test, a tag or a bounded int can have on this path."""
    if isinstance(value, Constant):
        return [value.data]
    if value in (facts := current().facts):
        return sorted(facts[value])
    if value.dtype == bool:
        return [False, True]
    low, high = dims.hull([value.type.content]) if value.type.is_int else (0, MAX_OPTIONS)
    return list(range(low, high + 1)) if high - low < MAX_OPTIONS else None


def assume(test: Value, outcome: Any) -> None:
    """Record, for the rest of this path, what a value is."""
    if isinstance(test, Constant):
        return
    trace = current()
    trace.facts = {**trace.facts, test: frozenset([outcome])}
    operands = test.node.inputs if test.node else []
    if test.op in (logical_not, cast) and test.dtype == operands[0].dtype == bool:
        assume(operands[0], outcome != (test.op is logical_not))
    elif test.op in (equal, not_equal) and isinstance(operands[1], Constant):
        if operands[0].type.is_int and (options := options_of(operands[0])):
            matches = outcome == (test.op is equal)
            left = frozenset(k for k in options if (k == operands[1].data) == matches)
            trace.facts[operands[0]] = left or frozenset(options)


def known(test: Value) -> Value:
    """A test as a built-in bool: a constant, if this path has decided it."""
    test = as_test(test)
    options = options_of(test) or ()
    return Constant(options[0]) if len(options) == 1 else test


def decide(test: Callable[[], Value]) -> bool:
    """A test's outcome as a plain bool: the operation under way is split if need be."""
    outcome = known(test())
    if not isinstance(outcome, Constant):
        raise NeedsSplit(test)
    return outcome.data
