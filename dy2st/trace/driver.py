"""Traces one call: again and again, until an attempt discovers nothing new."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dy2st.errors import ConversionError, Location, NeedsConstants, Obstacle
from dy2st.graph import Graph
from dy2st.graph.passes import optimised
from dy2st.graph.verify import verify
from dy2st.program import Program, Target
from dy2st.program.error_state import Policy
from dy2st.program.recipe import Exit, Literal
from dy2st.spec import InputSpec, check_arguments
from dy2st.support.settings import deep_recursion
from dy2st.trace import runtime
from dy2st.trace.boundary.gathering import Gatherer
from dy2st.trace.boundary.outside import Outside
from dy2st.trace.boundary.sizes import History, Sizes, SizesFromTwo
from dy2st.trace.boundary.watching import watch
from dy2st.trace.boundary.writes import secure_writes
from dy2st.trace.concrete import settings_behind
from dy2st.trace.control.branches import run_scope
from dy2st.trace.discoveries import (
    CopyFortranArrays,
    Discovery,
    ReplaySets,
    SkipHandlers,
    Specialise,
    Unroll,
)
from dy2st.trace.exits import exit_with
from dy2st.trace.python.set_journal import SetJournal
from dy2st.trace.refusals import worded
from dy2st.trace.state import MAX_STEPS, Retrace, Trace, active


@dataclass
class Request:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    names: list[str]
    """What to call each positional argument."""
    specs: dict[str, InputSpec]
    history: History
    location: Location | None
    policy: Policy | None
    """The caller's, or None if the graph is for a tool."""
    target: Target


def trace_call(request: Request, resolve: Callable[..., Any]) -> Program:
    check_arguments(request.specs, dict(zip(request.names, request.args)) | request.kwargs)
    discoveries: dict[Discovery, None] = {}
    first: ConversionError | None = None
    while True:
        trace = Trace(discoveries, runtime, resolve)
        token = active.set(trace)
        try:
            with deep_recursion(), trace.builder.active():
                return _attempt(trace, request)
        except Retrace:
            continue
        except ConversionError as error:
            if isinstance(error, Obstacle) and _turns_to_twins(trace):
                continue
            first = first or worded(error, request.location)
            if trace.steps <= MAX_STEPS and any(remedy(trace, error) for remedy in _REMEDIES):
                continue
            if not trace.polling.has_polled:
                raise first from first.__cause__
            discoveries, first = {SkipHandlers(): None}, None
        finally:
            active.reset(token)


def _turns_to_twins(trace: Trace) -> bool:
    return trace.steps <= MAX_STEPS and trace.turns_to_twins()


def _unrolls(trace: Trace, error: ConversionError) -> bool:
    """The lists that these loops build then have a constant length."""
    return isinstance(error, NeedsConstants) and trace.remember(*map(Unroll, trace.could_unroll))


def _fixes_sizes(trace: Trace, error: ConversionError) -> bool:
    """That a size will vary was only our guess, which must not cost the user a refusal."""
    if trace.outside.sizes.serves_ones:
        return trace.remember(SizesFromTwo())
    labels = sorted(trace.outside.sizes.guessed)
    return trace.remember(*(Specialise(label, error.location) for label in labels))


def _fixes_settings(trace: Trace, error: ConversionError) -> bool:
    """Options and masks, whose branches then leave one structure. An argument may be data."""
    labels = settings_behind(trace.tests) if isinstance(error, NeedsConstants) else []
    given = {path.label for path in trace.outside.guard.paths if path.is_argument}
    return trace.remember(*(Specialise(it, error.location) for it in labels if it not in given))


def _copies_arrays(trace: Trace, error: ConversionError) -> bool:
    return trace.outside.has_transposed and trace.remember(CopyFortranArrays())


_REMEDIES = _copies_arrays, _unrolls, _fixes_sizes, _fixes_settings


def _attempt(trace: Trace, request: Request) -> Program:
    watch(trace, request.policy)
    outside = trace.outside = Outside(trace, Sizes(request.specs, request.history))
    trace.target, trace.gatherer = request.target, Gatherer(outside)
    trace.journal = SetJournal() if trace.knows(ReplaySets()) else None
    positional, named = (
        outside.guard.path(kind, None, None, "the arguments") for kind in ("args", "kwargs")
    )
    positional.require("length", len(request.args))
    named.require("keys", tuple(request.kwargs))
    args = [
        outside.child("item", positional, k, a, request.names[k]).lift()
        for k, a in enumerate(request.args)
    ]
    kwargs = {k: outside.child("item", named, k, a, k).lift() for k, a in request.kwargs.items()}
    name = getattr(request.function, "__name__", type(request.function).__name__)
    function = outside.lift(request.function, outside.root(request.function, name))

    outcome = run_scope(lambda: runtime.call(function, *args, **kwargs))
    leaving, trace.body.results = (
        exit_with(outcome[0], is_result=True) if outcome else (Exit(Literal(None)), [])
    )
    trace.gatherer.secure()
    outside.sizes.reconsider(trace.body)
    donated = secure_writes(outside)
    trace.body.params = outside.inputs
    trace.body.nodes[:0] = trace.prologue.nodes
    graph = Graph(name, trace.body, donated)
    verify(graph)
    outside.sizes.remember()
    notes = dict.fromkeys([*filter(None, (it.note() for it in trace.discoveries)), *trace.notes])
    supervisor = trace.polling.result(request.location or Location("<unknown>", 1, name))
    use = supervisor, trace.would_tailor, list(filter(None, trace.answers.values()))
    return Program(optimised(graph), outside.guard, leaving, list(notes), graph, *use)
