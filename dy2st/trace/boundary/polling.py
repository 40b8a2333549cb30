"""Where a graph looks for Ctrl-C and for lack of memory, so that handlers run and writes last."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from dy2st.errors import Location
from dy2st.graph import dims
from dy2st.graph.ir import Constant, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import FALSE, UNLIMITED, host, poll, select, undefined, while_
from dy2st.graph.ops.elementwise import cast
from dy2st.graph.ops.functions import function_of
from dy2st.graph.types import BOOL, OBJECT
from dy2st.program import interrupts, recipe_steps
from dy2st.program.recipe import RareCall
from dy2st.trace.control.branches import AnyError, Local, branch, is_caught
from dy2st.trace.discoveries import SkipHandlers
from dy2st.trace.exits import RecipeWriter
from dy2st.trace.state import UNDEFINED, Checkpoint, Raised, current, user_location
from dy2st.trace.values.kinds import Buffer, Opaque, exception

QUICK_TRIPS, SMALL_ARRAY, SAFE_BYTES = 10**6, 4096, 2.0**28
POLL = "a poll"


class Polling:
    def __init__(self) -> None:
        self.supervisor = interrupts.Supervisor()
        self.has_polled = False
        """Whether the graph has a path for a rare error, which a trace could do without."""
        self._protected_from: int | None = None
        """How many loops stand around the outermost statement that would see an interrupt."""
        self._is_suspended = False

    def result(self, function: Location) -> interrupts.Supervisor | None:
        trace, supervisor = current(), self.supervisor
        supervisor.writer = function if trace.outside.ever_written else None
        is_watched = (supervisor.handlers or supervisor.holds_signals) and trace.tailors()
        return supervisor if is_watched or supervisor.writer else None

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Around a generator that runs ahead of the program."""
        outer, self._is_suspended = self._is_suspended, True
        try:
            yield
        finally:
            self._is_suspended = outer

    @contextmanager
    def protecting(self, classes: tuple[Any, ...] | None) -> Iterator[None]:
        """Around the body of a `try` or `with`, which leaves no fork open."""
        trace, outer = current(), self._protected_from

        def catches(cls: type) -> bool:
            return not self._is_suspended and (classes is None or issubclass(cls, classes))

        sees_signals = catches(KeyboardInterrupt) or TimeoutError in (classes or ())
        if sees_signals and outer is None:
            self._protected_from = trace.loop_depth
        start, location = trace.checkpoint(), user_location()
        try:
            yield
        finally:
            self._protected_from = outer
        nodes = trace.nodes_since(start)
        if any(map(_is_slow, nodes)) and not self._is_suspended:
            self.supervisor.holds_signals |= sees_signals and not trace.knows(SkipHandlers())
            for cls in classes or (BaseException,):
                self.supervisor.handlers.setdefault(cls, location)

    def end_trip(self, start: Checkpoint, limit: Value, going: Value) -> None:
        trace = current()
        nodes = trace.nodes_since(start)
        is_slow, trips = any(map(_is_slow, nodes)), dims.greatest(limit.type.content)
        if not is_slow and trips <= (QUICK_TRIPS if isinstance(limit, Constant) else dims.MAX_SIZE):
            return
        if self._protected_from is not None:
            is_inner = trace.loop_depth > self._protected_from + 1
            if is_inner and not is_slow and not isinstance(limit, Constant):
                return  # the loop around it polls, so this one may stay vectorised
        elif not (_stores(start) or _keeps_stores_waiting(start, limit, is_slow)):
            self.supervisor.has_blind_loop = True
            return
        if self._may_poll():
            self.supervisor.holds_signals = True
            self._attempt(going & poll(flag=interrupts.FLAG), interrupts.raise_held)

    def before_allocating(self, shape: Sequence[Value], dtype: np.dtype) -> None:
        """Where a handler waits, NumPy is asked first for an array that may be too large."""
        if is_caught(exception(MemoryError)):
            sizes = (cast(size, float, python=True) for size in shape)
            is_large = math.prod(sizes, start=Constant(float(dtype.itemsize))) > SAFE_BYTES
            self.raise_from(
                is_large, recipe_steps.results_of, 0, np.empty, (tuple(shape), dtype), {}
            )

    def raise_from(self, test: Value, *call: Any) -> None:
        """In a rare case, make a call for the sake of its exception."""
        if test != FALSE and self._may_poll():
            self._attempt(test, *call)

    def _may_poll(self) -> bool:
        trace = current()
        return not (self._is_suspended or trace.knows(SkipHandlers())) and trace.tailors()

    def _attempt(self, test: Value, *call: Any) -> None:
        self.has_polled = True
        failed, error = attempt_if(test, POLL, *call)

        def raising() -> None:
            raise Raised(error)

        branch(failed, raising, lambda: None)


def attempt_if(test: Value, name: str, *call: Any) -> tuple[Value, Opaque]:
    """Emit a call for the rare case, which returns nothing. Gives whether it raised, and what."""

    def attempt() -> list[Value]:
        writer = RecipeWriter(by_value=True)
        action = RareCall(writer.apply(recipe_steps.attempt, (), *call), name=name)
        return host(*writer.operands, function=action, types=(BOOL, OBJECT))

    failed, error = select(test, attempt, lambda: [FALSE, undefined(kind=OBJECT)], [BOOL, OBJECT])
    return failed, Opaque(error, AnyError)


def _is_large(node: Node) -> bool:
    made = node.inputs[1:2] if node.op is views.update else () if node.blocks else node.outputs
    return any(v.is_array and (v.type.static_size or math.inf) > SMALL_ARRAY for v in made)


def _is_slow(node: Node) -> bool:
    inner = callee.body.walk() if (callee := function_of(node)) else ()
    return node.op in (while_, host) or _is_large(node) or any(map(_is_slow, inner))


def _stores(start: Checkpoint) -> bool:
    """Whether a write since then waits for the graph's exit. One to an array does not."""
    trace = current()
    boxes = (box for box, _ in trace.trail[start.trail :])
    return any(box in trace.outside.initial and not isinstance(box, Buffer) for box in boxes)


def _keeps_stores_waiting(start: Checkpoint, limit: Value, is_slow: bool) -> bool:
    """Whether an outermost loop follows such a write, and is worth a poll.

    One that only fills arrays would lose its threads, and a light `while` is over in less time
    than it takes to watch the signals.
    """
    trace = current()
    if limit == UNLIMITED and not is_slow:
        return False
    variables = (box for box, _ in trace.trail[start.trail :] if isinstance(box, Local))
    carries = any(box.born < start.time and box.content is not UNDEFINED for box in variables)
    if trace.loop_depth > 1 or not (carries or dims.greatest(limit.type.content) > dims.MAX_SIZE):
        return False
    written = (box for box, before in trace.outside.initial.items() if box.content is not before)
    return not all(isinstance(box, Buffer) for box in written)
