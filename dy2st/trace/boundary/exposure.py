"""The arrays and containers that plain Python may hold too, since they crossed in a host call.

The graph has a copy, which is exact until either side writes. So the tracer notes whether the
program goes on to write one, or to read it after another call, and the call checks only that.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

from dy2st.graph.ir import Value
from dy2st.graph.ops.control import host
from dy2st.graph.types import OBJECT
from dy2st.program.ledger import Ledger, Need, shared_or
from dy2st.program.recipe import Apply, HostCall
from dy2st.program.recipe_steps import as_tuple
from dy2st.trace.discoveries import OutlivesCall, WrittenAfterCall
from dy2st.trace.merge.rows import Rows
from dy2st.trace.state import Blame, Box, Untracked, current
from dy2st.trace.values.kinds import Choice, Deferred, Opaque, wrap


class Exposure(Box):
    """Stands for all of plain Python's objects: an alias of each one that has crossed."""

    def __init__(self) -> None:
        super().__init__(None)
        self.born = 0

    @cached_property
    def ledger(self) -> Opaque:
        trace = current()
        action = HostCall(Apply(as_tuple, (Apply(Ledger, ()),)), name="the shared objects")
        with trace.builder.inside(trace.prologue):
            value = host(function=action, types=(OBJECT,))
        value.born = 0
        return Opaque(value, Ledger)

    def set(self, content: Any) -> None:
        if blame := _of_kind(content.blame, WrittenAfterCall):
            replace(content, blame=blame).read()

    def need(self, place: Hashable) -> Need:
        knows = current().knows
        return Need(knows(WrittenAfterCall(place)), knows(OutlivesCall(place)))

    def note_call(self) -> None:
        """Plain Python runs again, and may change what it holds."""
        for box, blame in self.aliases.items():
            if blame := _of_kind(blame, OutlivesCall):
                box.set(Untracked("Plain Python may have changed this object.", "copy it.", blame))

    def expose(self, box: Box, place: Hashable, number: Value) -> None:
        if self.need(place).is_written:
            return  # the call makes sure that it is not shared
        blame = frozenset(
            {WrittenAfterCall(place), OutlivesCall(place)} - current().discoveries.keys()
        )
        for part in (box, box.content.token) if isinstance(box.content, Rows) else (box,):
            for alias in part.closure():
                self.add_alias(alias, blame)
        origin = Deferred(object, shared_or, (self.ledger, wrap(number)))
        box.change_origin(lambda old: _with_origin(old, origin))


def _of_kind(blame: Blame, kind: type) -> Blame:
    return frozenset(why for why in blame if isinstance(why, kind))


def _with_origin(old: Any, new: Deferred) -> Any:
    """What may be an outside object still may be."""
    if isinstance(old, Choice):
        return replace(old, options=tuple(_with_origin(option, new) for option in old.options))
    is_made = old is None or (isinstance(old, Deferred) and old.function is shared_or)
    return new if is_made else old
