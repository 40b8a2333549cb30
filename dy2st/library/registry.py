"""`register`: a stand-in, in plain Python, for a callable that cannot be traced."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from dy2st.trace.stand_ins import PENDING, STAND_INS

StandIn = TypeVar("StandIn", bound=Callable[..., Any])


def register(function: Callable[..., Any], /) -> Callable[[StandIn], StandIn]:
    """Static functions trace the decorated function wherever they would call `function`.

    It takes the same arguments, and must give the same results. Plain Python is not affected.
    """
    if not callable(function):
        raise TypeError(f"register needs a callable, not {type(function).__name__}")

    def decorate(stand_in: StandIn) -> StandIn:
        if not isinstance(stand_in, FunctionType):
            raise TypeError(f"a stand-in is a Python function, not {type(stand_in).__name__}")
        STAND_INS[function] = stand_in
        return stand_in

    return decorate


def call_original(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """For a stand-in: leave a case to the pure function itself, which is then called back."""
    return function(*args, **kwargs)


def register_later(theirs: str, ours: str) -> None:
    """Import a module of stand-ins once the program has imported the one that they are for."""
    PENDING[theirs] = ours
