"""Runs a function on arguments that autodiff can tell from every other use of the same data.

Each array and container is replaced by a stand-in, so a derivative is a partial one even if the
argument is passed twice or is also a global. That is exact only while neither is written. One that
is written goes in as itself on a second attempt, so it must have no other name in the function.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dy2st.graph.ir import Block, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import watch
from dy2st.trace.control.branches import Outcome, run_scope
from dy2st.trace.merge import forms
from dy2st.trace.merge.rows import Rows
from dy2st.trace.python.mappings import Mapping
from dy2st.trace.state import UNDEFINED, Box, current
from dy2st.trace.values.kinds import Array, Choice, Items, Ref
from dy2st.trace.values.memory_order import order_of
from dy2st.trace.values.pooled import Pooled
from dy2st.trace.values.structure import structure_of
from dy2st.transforms.trees import inexact_leaves, is_inexact, like, map_leaves, read


@dataclass
class Watched:
    position: int
    inputs: list[Value]
    """The value that stood for each inexact leaf."""
    has_other_name: bool = False
    """Whether the function also came upon some part of it in another way."""


@dataclass
class Run:
    block: Block
    """What the function did. It has yet to be emitted."""
    arguments: list[Watched]
    outcome: Outcome
    mixes_names: bool
    """Whether a watched argument was both written and used under another name."""

    @property
    def inputs(self) -> list[Value]:
        return [value for argument in self.arguments for value in argument.inputs]

    @property
    def result(self) -> Any:
        """What the paths that do not raise return."""
        return self.outcome[0] if self.outcome else UNDEFINED


def run_watching(
    function: Callable[..., Any],
    args: Sequence[Any],
    positions: Sequence[int],
    number: Callable[[Any, Value], Any] = like,
    prepare: Callable[[list[Value]], list[Value]] = list,
) -> Run:
    """Where the result holds an argument it holds the original, which is not what is watched.

    So whoever needs the result's derivative must have the function return a copy of it too.
    `number(leaf, value)` makes what stands for a scalar, and `prepare` may give the inputs slopes.
    """
    trace = current()
    watched = [Watched(k, [watch(read(v)) for v in inexact_leaves(args[k])]) for k in positions]
    inputs = [value for argument in watched for value in argument.inputs]
    written: set[Box] = set()
    aliased: set[Box] = set()
    while True:
        start, arguments, ends = trace.checkpoint(), list(args), [0]
        stand_ins = _StandIns(written, start.time, number)
        try:
            with trace.builder.inside(Block()) as block:
                stand_ins.inputs = iter(prepare(inputs))
                for k in positions:
                    arguments[k] = map_leaves(stand_ins.leaf, args[k], "", stand_ins.container)
                    ends.append(len(stand_ins.tripwires))
                with trace.noting_reads() as reads:
                    outcome = run_scope(lambda: function(*arguments))  # noqa: B023
        finally:
            tripped = stand_ins.disarm()
        aliased |= stand_ins.with_other_names(reads)
        if not tripped:
            break
        written |= tripped
        trace.rollback(start)
    for box in {box: None for box, _ in trace.trail[start.trail :] if box.born < start.time}:
        box.set(stand_ins.restored(box.content))
    outcome = stand_ins.restored(outcome)
    stand_ins.retire()
    for argument, first, end in zip(watched, ends, ends[1:]):
        argument.has_other_name = any(
            it.original in aliased for it in stand_ins.tripwires[first:end]
        )
    return Run(block, watched, outcome, bool(written & aliased))


def share(copy: Box, original: Box) -> None:
    """Python has one object here. After a write to either, reading the other is refused."""
    for mine, my_blame in copy.closure().items():
        for theirs, their_blame in original.closure().items():
            if theirs not in mine.aliases:
                mine.add_alias(theirs, my_blame | their_blame)


class _Tripwire(Box):
    """An alias of an object and of its stand-in, which a write to either of them reaches."""

    def __init__(self, original: Box, *watched: Box) -> None:
        super().__init__(None)
        self.original, self.tripped = original, False
        for alias in set().union(*(box.closure() for box in watched)):
            self.add_alias(alias, frozenset())

    def set(self, content: Any) -> None:
        self.tripped = True


class _StandIns:
    def __init__(self, written: set[Box], time: int, number: Callable[[Any, Value], Any]) -> None:
        self.written, self.time, self.number = written, time, number
        self.inputs: Iterator[Value] = iter(())
        self.originals: dict[Any, Any] = {}
        self.tripwires: list[_Tripwire] = []
        self.visited: set[Ref] = set()

    def leaf(self, leaf: Any, label: str) -> Any:
        if not is_inexact(leaf):
            return leaf
        marked = next(self.inputs)
        if not isinstance(leaf, Array):
            return self.number(leaf, marked)
        if leaf.buffer in self.written:
            leaf.source.write(views.write(leaf.source.read(), leaf.window, marked))
            return leaf
        return self.standing_for(leaf, Array.standing_in(marked, order_of(leaf), leaf.is_writeable))

    def container(self, original: Ref, content: Any) -> Ref:
        if original in self.written:
            original.set(content)
            return original
        return self.standing_for(original, original.like(content))

    def standing_for(self, original: Any, stand_in: Any) -> Any:
        theirs = forms.box_of(original)
        mine: Any = forms.box_of(stand_in)
        mine.come_from(forms.origin_of(original))
        mine.stands_for = self.originals[mine] = original
        contents = (box.content for box in (theirs, mine))
        tokens = [rows.token for rows in contents if isinstance(rows, Rows)]
        self.tripwires.append(_Tripwire(theirs, theirs, mine, *tokens))
        return stand_in

    def with_other_names(self, reads: set[Box]) -> set[Box]:
        """The objects that have several stand-ins, or were read past their one."""
        counts = Counter(tripwire.original for tripwire in self.tripwires)
        return {box for box, count in counts.items() if count > 1 or box in reads}

    def disarm(self) -> set[Box]:
        """Returns the objects that were written."""
        for tripwire in self.tripwires:
            for box in tripwire.aliases:
                del box.aliases[tripwire]
        return {tripwire.original for tripwire in self.tripwires if tripwire.tripped}

    def restored(self, value: Any) -> Any:
        """What the function returned or stored, with the originals in place of their stand-ins."""
        if isinstance(value, Array) and value.source in self.originals:
            original = self.originals[value.source]
            return original if value.is_whole else original.view(value.window, value.writeable)
        if isinstance(value, Ref) and not isinstance(value, Pooled):
            if value.born > self.time and value not in self.visited:
                self.visited.add(value)
                value.set(self.restored(value.content))
            return self.originals.get(value, value)
        if isinstance(value, Choice):
            return replace(value, options=tuple(map(self.restored, value.options)))
        if isinstance(value, tuple | Items | dict | Mapping) and (structure := structure_of(value)):
            parts = list(map(self.restored, structure.parts))
            changed = any(new is not old for new, old in zip(parts, structure.parts))
            return structure.rebuild(parts) if changed else value
        return value

    def retire(self) -> None:
        """A closure or a merge may still hold a stand-in."""
        for stand_in, original in self.originals.items():
            share(stand_in, forms.box_of(original))
