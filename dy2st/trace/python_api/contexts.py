"""The `with` statement, whose body arrives as a function of the entered value."""

from __future__ import annotations

import contextlib
import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dy2st.graph.ops.elementwise import logical_not
from dy2st.graph.types import OBJECT
from dy2st.trace.branches import Local, attempt, branch, handle, is_option, require
from dy2st.trace.calls import FALLBACKS, call
from dy2st.trace.concrete import thaw
from dy2st.trace.effects import call_library
from dy2st.trace.outside import lifted
from dy2st.trace.python_api.objects import special_method
from dy2st.trace.python_api.truth import truth
from dy2st.trace.state import Raised, refuse
from dy2st.trace.values import (
    Composite,
    Opaque,
    class_of,
    fail,
    implements,
    narrow,
    pick,
    unsupported,
)

_DECORATED = contextlib.contextmanager(iter).__code__
"""The code of every function that `contextmanager` makes."""


@dataclass(frozen=True, eq=False)
class Manager(Composite):
    """A library's context manager: `run(body, *args)` is the whole statement."""

    cls: type
    run: Callable[..., None]
    args: tuple[Any, ...]


def _protected(
    body: Callable[[], Any], catches: Any, leave: Callable[[], Any], swallows: Callable[[Any], Any]
) -> None:
    error = attempt(body, catches)

    def failed(error: Any) -> None:
        def raise_again() -> None:
            raise Raised(error, implicit=False)

        branch(truth(swallows(error)), lambda: None, raise_again)

    def handler() -> None:
        handle(error, lambda: call(failed, narrow(error)))

    def finished() -> None:
        leave()

    branch(is_option(error, None), finished, handler)


def with_block(manager: Any, body: Any) -> None:
    if isinstance(manager, Manager):
        return manager.run(body, *manager.args)
    enter, leave = (special_method(manager, name) for name in ("__enter__", "__exit__"))
    if enter is None or leave is None:
        name = class_of(manager).__name__
        if not hasattr(class_of(manager), "__exit__"):
            fail(TypeError, f"'{name}' object does not support the context manager protocol")
        unsupported(f"`with` on a {name}")
    entered = call(enter)
    _protected(
        lambda: call(body, entered),
        None,
        lambda: call(leave, None, None, None),
        lambda error: call(leave, call(type, error), error, None),
    )


@implements(np.errstate)
def _errstate(**modes: Any) -> Manager:
    """It only changes which floating-point warnings are shown, and a graph shows none."""
    if not set(modes.values()) <= {"ignore", "warn", None}:
        refuse(
            'np.errstate can only be "ignore" or "warn" here.', "test the result with np.isfinite."
        )
    return Manager(np.errstate, call, (None,))


if hasattr(np, "_no_nep50_warning"):  # NumPy's own source used it until 2.2
    implements(np._no_nep50_warning)(_errstate)


@implements(contextlib.nullcontext, takes_choices=True)
def _null_context(enter_result: Any = None) -> Manager:
    return Manager(contextlib.nullcontext, call, (enter_result,))


def _suppressing(body: Any, classes: tuple[type, ...]) -> None:
    _protected(
        lambda: call(body, None), classes, lambda: None, lambda e: call(isinstance, e, classes)
    )


@implements(contextlib.suppress)
def _suppress(*classes: Any) -> Manager:
    return Manager(contextlib.suppress, _suppressing, (thaw(classes),))


def _catching_warnings(body: Any) -> None:
    saved = Opaque(call_library(warnings.catch_warnings, (), {}, [OBJECT])[0], object)

    def restore(error: Any = None) -> bool:
        call_library(warnings.catch_warnings.__exit__, (saved, None, None, None), {})
        return False

    call_library(warnings.catch_warnings.__enter__, (saved,), {})
    _protected(lambda: call(body, None), None, restore, restore)


@implements(warnings.catch_warnings)
def _catch_warnings() -> Manager:
    return Manager(warnings.catch_warnings, _catching_warnings, ())


def _around_yield(body: Any, generator: Any, args: Any, named: Any) -> None:
    """The generator runs as a function, and the body runs where it yields."""
    yielded = Local("the manager's state", False)

    def at_yield(value: Any) -> None:
        require(logical_not(truth(yielded.value)), RuntimeError, "generator didn't stop")
        yielded.set(True)
        call(body, value)

    call(generator.with_callback, at_yield, *args, **dict(map(pick, named)))
    require(truth(yielded.value), RuntimeError, "generator didn't yield")


def _decorated_generator(function: Any, /, *args: Any, **kwargs: Any) -> Manager:
    generator = lifted(function.__wrapped__, function.__name__)
    if not (hasattr(generator, "original") and inspect.isgeneratorfunction(generator.original)):
        unsupported(f"The context manager `{function.__name__}`")
    arguments = (generator, args, tuple(kwargs.items()))
    return Manager(contextlib.AbstractContextManager, _around_yield, arguments)


def _stand_in(function: Any) -> Callable[..., Any] | None:
    is_decorated = getattr(function, "__code__", None) is _DECORATED
    return partial(_decorated_generator, function) if is_decorated else None


FALLBACKS.append(_stand_in)
