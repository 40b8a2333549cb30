"""Recursion whose depth the data decides. Its function is traced as one procedure.

That settles as a loop does. The first round assumes that no inner call returns. Each later one
starts from the merge of all the calls seen so far, and gives an inner call the merge of all the
returns. The older boxes that the function writes go in with the arguments, and come out with the
result.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any, NoReturn

from dy2st.errors import NeedsConstants
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops.control import TRUE, UNLIMITED
from dy2st.graph.recursion import emit_as_loop, is_closed, recur
from dy2st.graph.types import INT
from dy2st.program import Note
from dy2st.trace.control import loops
from dy2st.trace.control.branches import Local, Outcome, inside, proceed, require, run_arm
from dy2st.trace.control.loans import Loan, lose_track_of_copies
from dy2st.trace.functions import is_own_frame
from dy2st.trace.merge import forms
from dy2st.trace.merge.hints import shared_hints
from dy2st.trace.merge.select_input import Arm, Merge, Sample
from dy2st.trace.state import (
    UNDEFINED,
    Box,
    current,
    current_site,
    refuse,
    user_frames,
    user_location,
)
from dy2st.trace.values.kinds import number_value, wrap

Arguments = dict[str, Any]
DEPTH, RESULT, ERROR = "the depth", "the result", "the exception"


@dataclass
class Summary:
    """What a call does, as far as the rounds so far have shown."""

    entry: forms.Layout
    """The one whose slots are meant below."""
    exit: forms.Layout | None = None
    """None if no call returns."""
    written: frozenset[int] = frozenset()
    """The slots of the objects that are passed by value, and changed."""
    returned: frozenset[tuple[int, int]] = frozenset()
    """The slots of the objects that come out, each with that of an argument that it may be."""
    reads: frozenset[Box] = frozenset()
    callbacks: frozenset[Note] = frozenset()

    def agrees_with(self, other: Summary) -> bool:
        if (self.exit is None) != (other.exit is None) or self.entry is not other.entry:
            return False
        if self.exit and other.exit and not self.exit.agrees_with(other.exit):
            return False
        return replace(self, exit=other.exit) == other


@dataclass
class Round:
    entry: forms.Layout
    body: Block
    arm: Arm = field(init=False)
    copies: dict[int, Box] = field(default_factory=dict)
    """The objects that the body has in place of those passed by value, by their slots."""


class Procedure:
    def __init__(self, run: Callable[[Arguments], Any], enclosing: Procedure | None) -> None:
        trace = current()
        self.run, self.site, self.start = run, current_site(), trace.checkpoint()
        self.limit: Value = enclosing.limit if enclosing else _recursion_limit()
        self.frames = _count_frames()
        self.depth: Value = enclosing.depth_here() if enclosing else number_value(self.frames)
        """How many frames Python would have below the call that is being traced."""
        self.surroundings = _surroundings()
        self.catchers, self.iterating = len(trace.catchers), trace.iterating
        self.inner_catchers: dict[tuple[Any, ...] | None, None] = {}
        """Those around the inner calls, which an exception must therefore reach as a value."""
        self.errors_are_read = trace.watcher.reads_errors
        self.callers: list[Arm] = []
        self.rounds: list[Round] = []
        self.entry = forms.Layout({}, [], {})
        self.summary = Summary(self.entry)

    def depth_here(self) -> Value:
        return self.depth + (_count_frames() - self.frames)

    def outermost_call(self, arguments: Arguments) -> Outcome:
        arguments = arguments | {DEPTH: wrap(self.depth)}
        self._admit(arguments)
        with loops.nested(), shared_hints():
            body = self._settle()
        return self._call(arguments, body)

    def inner_call(self, arguments: Arguments) -> Any:
        trace = current()
        if _surroundings() != self.surroundings:
            refuse(
                "This recursive call is inside an `except`, a `finally` or an `np.errstate`.",
                "make the call after that block, or put the block around the outermost call.",
                cls=NeedsConstants,
            )
        self.inner_catchers |= dict.fromkeys(trace.catchers[self.catchers :])
        if trace.iterating is not self.iterating:
            self.inner_catchers[StopIteration,] = None
        self.errors_are_read |= trace.watcher.reads_errors
        for reads in trace.readers:
            reads |= self.summary.reads
        trace.notes += self.summary.callbacks
        if self.summary.callbacks and trace.exposure:
            trace.exposure.note_call()
        return proceed(self._call(arguments | {DEPTH: wrap(self.depth_here())}))

    def _settle(self) -> Block:
        trace, heights = current(), set()
        while True:
            del trace.notes[self.start.notes :]
            assumed, context = self.summary, (len(self.inner_catchers), self.errors_are_read)
            latest = Round(self.entry, Block([Value(INT), *map(Value, self.entry.types())]))
            with trace.noting_reads() as reads, self._as_if_called_from_within():
                latest.arm = run_arm(latest.body, lambda: self._trace_body(latest))  # noqa: B023
            self.rounds.append(latest)
            self.summary = self._summarise(latest, reads)
            is_same_context = context == (len(self.inner_catchers), self.errors_are_read)
            if self.entry is latest.entry and is_same_context and self.summary.agrees_with(assumed):
                return self._finished(latest)
            layouts = filter(None, (self.entry, self.summary.exit))
            heights.add(max(loops.height(f) for it in layouts for f in it.forms.values()))
            if len(heights) > loops.MAX_HEIGHTS or len(self.rounds) > loops.MAX_ROUNDS:
                _refuse_endless_change()

    @contextmanager
    def _as_if_called_from_within(self) -> Iterator[None]:
        trace = current()
        before = trace.catchers, trace.watcher.reads_errors, trace.trips
        trace.catchers = [*trace.catchers, *self.inner_catchers]
        trace.watcher.reads_errors = self.errors_are_read
        try:
            yield
        finally:
            trace.catchers, trace.watcher.reads_errors, trace.trips = before

    def _trace_body(self, latest: Round) -> Any:
        trace, (serial, *params) = current(), latest.body.params
        trace.trips = (*trace.trips, serial)
        arguments, latest.copies = _enter(latest.entry, params)
        self.depth, start = number_value(arguments.pop(DEPTH)), trace.checkpoint()
        require(self.depth < self.limit, RecursionError, "maximum recursion depth exceeded")
        result = self.run(arguments)
        trace.polling.end_trip(start, UNLIMITED, TRUE)
        return result

    def _summarise(self, latest: Round, reads: set[Box]) -> Summary:
        notes = current().notes[self.start.notes :]
        summary = Summary(
            latest.entry,
            reads=self.summary.reads | {box for box in reads if box.born < self.start.time},
            callbacks=self.summary.callbacks | {it for it in notes if it.kind == "callback"},
        )
        returning = [it for it in self.rounds if it.arm.outcome is not None]
        if not returning:
            return summary
        merge, arms = Merge(self.start.time, self.site, in_loop=True), [it.arm for it in returning]
        for box in self._older_writes(arms):
            merge.add_box(box, arms)
        for part, key in enumerate((RESULT, ERROR)):
            merge.add(key, key, (Sample(arm, arm.outcome[part]) for arm in arms))  # type: ignore[index]
        alike = [it for it in returning if it.entry is latest.entry]
        written = {slot for it in alike for slot, box in it.copies.items() if box in it.arm.writes}
        for slot in sorted(written):
            samples = (Sample(it.arm, it.arm.content(it.copies[slot])) for it in alike)
            merge.add(slot, "an argument", samples)
        slots = {box: slot for it in alike for slot, box in it.copies.items()}
        returned = frozenset(
            (out, slots[box])
            for out, candidates in enumerate(merge.aliases.candidates)
            for _, box in candidates
            if box in slots
        )
        return replace(summary, exit=merge.layout(), written=frozenset(written), returned=returned)

    def _finished(self, latest: Round) -> Block:
        def content(key: Hashable) -> Any:
            if isinstance(key, str):
                return latest.arm.outcome[key == ERROR]  # type: ignore[index]
            return (latest.copies[key] if isinstance(key, int) else key).content  # type: ignore[attr-defined]

        if self.summary.exit:
            with inside(latest.arm):
                pack = content if latest.arm.outcome else lambda _: UNDEFINED
                latest.body.results = self.summary.exit.pack(pack)
        return latest.body

    def _older_writes(self, arms: list[Arm]) -> list[Box]:
        return list({box: None for arm in arms for box in arm.writes if box.born < self.start.time})

    def _admit(self, arguments: Arguments) -> tuple[Arm, Merge]:
        """Widen the entry, if need be, to take a call that is made here and now."""
        trace = current()
        originals = dict(reversed(trace.trail[self.start.trail :]))
        writes = {box: box.content for box, _ in trace.trail[self.start.trail :]}
        caller = Arm(Block(), writes, trace.facts, (arguments, None))
        arms = [replace(arm, writes=originals | arm.writes) for arm in self.callers] + [caller]
        merge = Merge(self.start.time, self.site, in_loop=True)
        for box in self._older_writes([*self.callers, caller]):
            merge.add_box(box, arms)
            if merge.forms[box] == forms.Same(originals.get(box, box.content)):
                del merge.forms[box]
        for name in arguments:
            merge.add(name, name, (Sample(arm, arm.outcome[0][name]) for arm in arms))  # type: ignore[index]
        if not (layout := merge.layout()).agrees_with(self.entry):
            self.entry = layout
            self.callers.append(caller)
        return caller, merge

    def _call(self, arguments: Arguments, body: Block | None = None) -> Outcome:
        (caller, merge), summary = self._admit(arguments), self.summary
        inputs = self.entry.pack(
            lambda key: key.content if isinstance(key, Box) else arguments[key]
        )
        node = Node(recur, inputs, {"procedure": self}, [body] if body else [], user_location())
        outputs = list(map(node.add_output, summary.exit.types() if summary.exit else ()))
        if body and is_closed(node):
            outputs = emit_as_loop(node)
        else:
            current().builder.block.nodes.append(node)
        if summary.exit is None:
            return None
        # If the entry has just widened, the slots are others, and another round will follow.
        is_current = summary.entry is self.entry
        loan = Loan(merge, caller, arguments, summary.written if is_current else frozenset())
        for box in summary.exit.forms:
            if isinstance(box, Box) and not isinstance(box, Local):
                lose_track_of_copies(box, self.start.time)
        results, made = _enter(summary.exit, outputs)
        loan.take_back(results)
        for out, slot in summary.returned if is_current else ():
            loan.may_be(slot, [made[out]] if out in made else [])
        return results[RESULT], results[ERROR]


def _enter(layout: forms.Layout, values: list[Value]) -> tuple[dict[Any, Any], dict[int, Box]]:
    """Set the layout's boxes. Returns its other values, and the objects made for its slots."""
    contents = layout.read(flat := forms.Unpacking(values))
    for box in [key for key in contents if isinstance(key, Box)]:
        box.set(contents.pop(box))
    return contents, dict(flat.boxes)


def _surroundings() -> Any:
    """What a function's body is traced for, and cannot be told at run time."""
    trace = current()
    return len(trace.handling), trace.float_errors.noticed()


def _count_frames() -> int:
    return sum(map(is_own_frame, user_frames()))


def _recursion_limit() -> Value:
    outside, label = current().outside, "the recursion limit"
    reader = _frames_left if current().tailors() else sys.getrecursionlimit
    return outside.input(outside.guard.derived(reader, [], label), INT)


def _frames_left() -> int:
    """To the function that a guard is fetching inputs for. Plain Python has none of our frames."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "dy2st.guard").startswith("dy2st."):
        frame = frame.f_back
    left = sys.getrecursionlimit()
    while frame:
        frame, left = frame.f_back, left - 1
    return left


def _refuse_endless_change() -> NoReturn:
    refuse(
        "What this recursive function takes or returns nests more deeply with every call.",
        "keep a tree in arrays or flat lists, and let its nodes refer to each other by position.",
        cls=NeedsConstants,
    )
