"""Gradients for the library functions that are called back.

A call back is exact and quick to convert, but has no gradient. So once a trace has been refused,
the next attempt traces a twin of each such function: one of ours, or NumPy's own Python source.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from types import FunctionType
from typing import Any

from dy2st.errors import ConversionError
from dy2st.graph.ir import Value
from dy2st.graph.ops import models
from dy2st.graph.ops.control import stop_gradient
from dy2st.graph.ops.elementwise import cast
from dy2st.library.numpy.operands import broadcast
from dy2st.trace.calls import call
from dy2st.trace.concrete import from_plain, is_concrete
from dy2st.trace.discoveries import TraceTwins
from dy2st.trace.libraries import NO_VALUE
from dy2st.trace.state import current
from dy2st.trace.values.kinds import Array, Variable, unsupported, wrap

_USUAL = {"out": None, "dtype": None, "where": True, "casting": "same_kind", "device": None}

_open: ContextVar[tuple[Any, ...]] = ContextVar("open", default=())
"""The calls whose twins are being traced, to which NumPy's source may lead back."""

TWINS: dict[Any, Callable[..., Any]] = {}
"""Each is given the call back, and then the arguments."""


def twin_or(call_back: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
    trace = current()
    twin = partial(TWINS[function], call_back) if function in TWINS else numpy_source(function)
    if twin and not is_concrete((*args, *kwargs.values())):
        trace.could_use_twins = True
        this_call = function, *(arg for arg in args if type(arg) is int)  # it may count down
        if trace.knows(TraceTwins()) and this_call not in _open.get():
            start, token = trace.checkpoint(), _open.set((*_open.get(), this_call))
            trace.twin_depth += 1
            try:
                return twin(*args, **kwargs)
            except ConversionError:
                trace.rollback(start)
            finally:
                trace.twin_depth -= 1
                _open.reset(token)
    return call_back(*args, **kwargs)


def numpy_source(function: Any) -> Callable[..., Any] | None:
    source = getattr(function, "_implementation", function)
    if not (isinstance(source, FunctionType) and source.__globals__["__name__"][:6] == "numpy."):
        return None

    def traced(*args: Any, **kwargs: Any) -> Any:
        outside = current().outside
        converted = outside.function(source, outside.root(source, source.__name__))
        converted.lift_attribute = lambda name: from_plain(
            getattr(source, name)
        )  # constant defaults
        return call(converted, *args, **kwargs)

    return traced


def without_idle_options(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    """NumPy's source hands on options that were not given, which a stand-in may not know."""
    while args and args[-1] is NO_VALUE:
        args = args[:-1]
    if any(arg is NO_VALUE for arg in args):
        unsupported("An option left out ahead of one that is given")
    given = {name: option for name, option in kwargs.items() if option is not NO_VALUE}
    idle = {name for name, usual in _USUAL.items() if given.get(name, usual) is usual}
    return args, {name: option for name, option in given.items() if name not in {*idle, "subok"}}


def sloped_like(model: Callable[..., Any]) -> Callable[..., Any]:
    """A twin with the exact results and errors of the call back, and the slopes of a model.

    The model is given the results first. It may give None for one that has no slope.
    """

    def twin(call_back: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        found = call_back(*args, **kwargs)
        results = tuple(map(_held, found)) if isinstance(found, tuple) else _held(found)
        slopes = model(results, *args, **kwargs)
        if isinstance(results, tuple):
            return tuple(map(_with_slopes, results, slopes))
        return _with_slopes(results, slopes)

    return twin


def _like(number: Variable, value: Value) -> Any:
    value = cast(value, number.dtype, number.read().type.python)
    return Array.holding(value) if isinstance(number, Array) else wrap(value)


def _held(number: Variable) -> Any:
    return _like(number, stop_gradient(number.read()))


def _with_slopes(exact: Variable, model: Any) -> Any:
    if not isinstance(model, Variable) or exact.dtype.kind not in "fc":
        return exact
    pair = broadcast([exact.read(), cast(model.read(), exact.dtype)])
    return _like(exact, models.sloped_like(*pair))
