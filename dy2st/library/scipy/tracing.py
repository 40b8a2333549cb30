"""What the functions of `primitives` mean in a graph."""

from __future__ import annotations

import inspect
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dy2st.errors import ConversionError, Location
from dy2st.graph.ir import OPS, Value
from dy2st.graph.ops.control import FALSE, TRUE, generalise
from dy2st.graph.ops.models import sloped_like
from dy2st.library.numpy.callbacks import signature_of, spoil_overwritten
from dy2st.library.numpy.lending import STATE_THE_TYPE, for_the_graph
from dy2st.library.numpy.operands import is_sequence, value_of
from dy2st.library.scipy import primitives
from dy2st.library.scipy.others import leave_to_scipy
from dy2st.program.recipe import HostCall, RareCall
from dy2st.support.trees import leaves_of, mapped
from dy2st.trace.boundary.effects import call_library
from dy2st.trace.calls import call
from dy2st.trace.concrete import concrete, from_plain, to_plain
from dy2st.trace.control.branches import branch, refuse_unless, require
from dy2st.trace.discoveries import CallInOrder
from dy2st.trace.libraries import is_fortran
from dy2st.trace.purity import name_of
from dy2st.trace.python.truth import truth
from dy2st.trace.state import Signal, current, current_site, user_location
from dy2st.trace.values.facts import known
from dy2st.trace.values.kinds import (
    Array,
    Scalar,
    implements,
    narrow,
    number_type,
    run_at_trace_time,
    wrap,
)
from dy2st.trace.values.memory_order import order_of


class HandOver(Signal):
    """The stand-in does not cover this call."""


class HandOverInOrder(HandOver):
    """The program may change the result, so it cannot be made ahead of the graph."""


_call: ContextVar[tuple[Any, tuple[Any, ...], dict[str, Any]]] = ContextVar("call")
"""The original whose stand-in is being traced, and its arguments."""


def _signature(original: Any, ours: inspect.Signature) -> inspect.Signature:
    try:
        return signature_of(original)
    except ValueError:  # a compiled method
        return ours


def _is_idle(parameter: inspect.Parameter, option: Any) -> bool:
    """Whether an option that the stand-in lacks makes no difference to it."""
    option, default = narrow(option), parameter.default
    return parameter.name.startswith("overwrite") or (
        type(option) is type(default) and option == default
    )


def _needs_cast(routine: Any, option: Any) -> bool:
    """A wrapper of BLAS or LAPACK casts lists and arrays to its own dtype. Pivots are `int32`."""
    if isinstance(option := narrow(option), Array):
        return option.dtype not in (np.int32, np.float32 if name_of(routine)[0] == "s" else float)
    return is_sequence(option)


def _run(stand_in: Any, original: Any, /, *args: Any, **kwargs: Any) -> Any:
    theirs = _signature(original, ours := inspect.signature(stand_in.original))
    try:
        named = dict(theirs.bind(*args, **kwargs).arguments)
    except TypeError:
        raise HandOver from None
    if not all(_is_idle(theirs.parameters[n], named[n]) for n in named.keys() - ours.parameters):
        raise HandOver
    if is_fortran(original) and any(_needs_cast(original, option) for option in named.values()):
        raise HandOver
    bound = inspect.BoundArguments(ours, {n: named[n] for n in named.keys() & ours.parameters})
    token = _call.set((original, args, kwargs))
    try:
        found = call(stand_in, *bound.args, **bound.kwargs)
    finally:
        _call.reset(token)
    spoil_overwritten(original, named)
    return found


@implements(primitives.attempt)
def _attempt(stand_in: Any, original: Any, /, *args: Any, **kwargs: Any) -> Any:
    trace, original = current(), getattr(original, "original", original)
    start = trace.checkpoint()
    try:
        return trace.watcher.call(original, partial(_run, stand_in, original), args, kwargs)
    except HandOver as signal:
        trace.rollback(start)
        if isinstance(signal, HandOverInOrder):
            trace.remember(CallInOrder(current_site()))
    return leave_to_scipy(original, *args, **kwargs)


@implements(primitives.accept)
def _accept(*conditions: Any) -> None:
    for condition in map(truth, conditions):
        if known(condition) == FALSE:
            raise HandOver
        reason = f"`{name_of(_call.get()[0])}` cannot be converted for these sizes or values."
        refuse_unless(condition, reason, STATE_THE_TYPE)


@implements(primitives.is_surely)
def _is_surely(condition: Any) -> bool:
    return known(truth(condition)) == TRUE


@implements(primitives.expect)
def _expect(condition: Any, error: type[Exception], text: str) -> None:
    require(truth(condition), error, text)


@dataclass(frozen=True)
class _Original:
    """Calls a function whose results the graph has already typed."""

    function: Any
    location: Location | None

    @property
    def __name__(self) -> str:
        return name_of(self.function)

    def __call__(self, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        args, kwargs = mapped(lambda a: a.copy() if type(a) is np.ndarray else a, (args, kwargs))
        found = leaves_of(self.function(*args, **kwargs))
        if tuple((np.result_type(part), np.shape(part)) for part in found) != types:
            reason = f"The type of the result of `{self.__name__}` depends on the data."
            raise ConversionError(reason, STATE_THE_TYPE, self.location)
        return for_the_graph(found[0]) if len(found) == 1 else list(map(for_the_graph, found))


@implements(primitives.original_result)
def _original_result(like: Any, kind: type[HostCall] = HostCall) -> Any:
    (original, args, kwargs), parts = _call.get(), leaves_of(like)
    given = tuple((value_of(it).dtype, getattr(it, "shape", ())) for it in parts), args, kwargs
    types = [
        generalise(it.read().type if isinstance(it, Array) else number_type(it)) for it in parts
    ]
    values = iter(call_library(_Original(original, user_location()), given, {}, types, kind))
    return mapped(partial(_in_place_of, values), like)


def _in_place_of(values: Any, like: Any) -> Any:
    return (
        Array.holding(next(values), order_of(like))
        if isinstance(like, Array)
        else wrap(next(values))
    )


@implements(primitives.with_slopes)
def _with_slopes(value: Any, model: Any) -> Any:
    if value_of(value).dtype.kind not in "fc":
        return value
    return _in_place_of(iter([sloped_like(value_of(value), value_of(model, value.dtype))]), value)


@implements(primitives.second_opinion)
def _second_opinion(ours: Any, is_doubtful: Any) -> Any:
    """No file can hold the call, and `explain` need not warn of one that is so seldom made."""
    trace = current()
    if not trace.tailors():
        return ours
    notes = len(trace.notes)

    def theirs() -> Any:
        found = iter(leaves_of(_original_result(ours, RareCall)))
        return mapped(lambda part: _with_slopes(next(found), part), ours)

    def afresh() -> Any:
        """So that the merge takes no result for another name of an older array."""
        return mapped(
            lambda it: _in_place_of(iter([it.read()]), it) if isinstance(it, Array) else it, ours
        )

    found = branch(truth(is_doubtful), theirs, afresh)
    del trace.notes[notes:]
    return found


@implements(primitives.primitive)
def _primitive(name: str, *operands: Any, **attrs: Any) -> Any:
    given = [it.read() if isinstance(it, Array | Scalar) else it for it in operands]
    found = OPS[name](*given, **{name: concrete(option) for name, option in attrs.items()})
    return wrap(found) if isinstance(found, Value) else tuple(map(wrap, found))


implements(primitives.constant)(concrete)


@implements(primitives.at_trace_time)
def _at_trace_time(function: Any, *args: Any) -> Any:
    function = getattr(function, "original", function)
    return from_plain(run_at_trace_time(function, *to_plain(args, force=True)))
