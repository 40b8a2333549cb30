"""What a stand-in cannot say in NumPy. `tracing.py` has what each of these means in a graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dy2st.graph.ir import OPS


def attempt(stand_in: Any, original: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return stand_in(*args, **kwargs)
    except NotImplementedError:
        return original(*args, **kwargs)


def accept(*conditions: Any) -> None:
    """Leave the call to the original unless these hold. One that only the data decides refuses."""
    if not all(conditions):
        raise NotImplementedError


def is_surely(condition: Any) -> bool:
    """False, too, where only the data could tell."""
    return bool(condition)


def expect(condition: Any, error: type[Exception], text: str) -> None:
    """One of the original's own checks."""
    if not condition:
        raise error(text)


def second_opinion(result: Any, is_doubtful: Any) -> Any:
    """Where the original may warn, raise or differ, it has the last word on all but the slopes."""
    accept(not is_doubtful)
    return result


def original_result(like: Any) -> Any:
    """What the original gives, which has no slopes. It has the dtypes and shapes of `like`."""
    raise NotImplementedError


def with_slopes(value: Any, model: Any) -> Any:
    """An array with the slopes of another, which is computed only for a gradient."""
    return value


def primitive(name: str, *operands: Any, **attrs: Any) -> Any:
    """One op of the graph, which takes its operands on trust."""
    with np.errstate(all="ignore"):
        return OPS[name].evaluate(*operands, **attrs)


def constant(number: Any) -> Any:
    """Each value of this number gets a graph of its own."""
    return number


def at_trace_time(function: Callable[..., Any], *args: Any) -> Any:
    """Call a pure function once, and give each value of its arguments a graph of its own."""
    return function(*args)
