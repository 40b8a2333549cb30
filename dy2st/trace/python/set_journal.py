"""The journal of what is done to hashed sets, from which Python works out their order.

It is kept only once a trace has found that order to show: in a loop, a result or a store.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from dy2st.graph.ops.control import host
from dy2st.program import recipe
from dy2st.program.guard import Path
from dy2st.program.set_steps import Action, Replayer, Role, overtaken
from dy2st.trace.control.branches import branch
from dy2st.trace.exits import RecipeWriter
from dy2st.trace.merge import growing
from dy2st.trace.merge.entries import unindexed
from dy2st.trace.python.iteration import for_each
from dy2st.trace.python.tables import KEYS
from dy2st.trace.state import Box, current, note, refuse
from dy2st.trace.values.kinds import Opaque, class_of, number_value, pick, wrap
from dy2st.trace.values.members import Members
from dy2st.trace.values.structure import constant_key

MAX_WAITING_STEPS = 1024
_LABEL = "the steps on sets"
_FROM_KEYS: dict[type, Callable[[list[Any]], Any]] = {
    dict: dict.fromkeys,
    KEYS: lambda keys: dict.fromkeys(keys).keys(),
}


class SetJournal:
    def __init__(self) -> None:
        trace = current()
        self.actions: list[Action] = []
        self.makers: list[Callable[[], Any]] = []
        self.constants: dict[Any, int] = {}
        self.columns = [growing.lasting_list(_LABEL) for _ in ("action", "version", "key")]
        """A step with no key has no row in the last."""
        self.first = Box(0, _LABEL)
        """How many steps came before those, which Python has taken."""
        self.first.born, self.is_paused = trace.began, False
        start = partial(Replayer, self.actions, self.makers)
        self.path = trace.outside.guard.derived(start, [], "the sets")

    def adopt(self, path: Path) -> int:
        """The first version of a set from outside."""
        version = self._new_version(overtaken)
        adopt = partial(Replayer.adopt, version=version)
        current().outside.guard.derived(adopt, [self.path, path], path.label)
        return version

    def version_of(self, members: Members) -> int:
        if members.version is not None:
            return members.version
        if not members.is_reproducible:
            refuse("The order of this set depends on how it was made.", "use `sorted(...)` of it.")
        if (key := constant_key(members.past)) not in self.constants:
            self.constants[key] = self._new_version(members.real)
        return self.constants[key]

    def _new_version(self, maker: Callable[[], Any]) -> int:
        self.makers.append(maker)
        return -len(self.makers)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Around the small steps by which the graph takes one of Python's."""
        before, self.is_paused = self.is_paused, True
        try:
            yield
        finally:
            self.is_paused = before

    def record(self, role: Role, function: Any, source: Any = 0, *key: Any) -> Any:
        """Returns the version after the step."""
        if self.is_paused:
            return source
        if (role, function) not in self.actions:
            self.actions.append((role, function))
        waiting = self.columns[0].get().length
        version = wrap(number_value(self.first.get()) + waiting)
        for column, cell in zip(self.columns, (self.actions.index((role, function)), source, *key)):
            growing.append(column, cell)
        branch(waiting >= MAX_WAITING_STEPS, self._hand_over, lambda: None)
        return version

    def record_call(self, function: Any, operands: tuple[Any, ...], changes_first: bool) -> Any:
        """An operand that is no set must bear a second loop over it."""
        if self.is_paused:
            return 0
        for operand in operands[changes_first:]:
            self._record_operand(operand)
        if changes_first:
            return self.record(Role.UPDATE, function, unindexed(operands[0].get()).version)
        return self.record(Role.MAKE, function)

    def _record_operand(self, operand: Any) -> None:
        if (cls := class_of(operand := pick(operand))) is set:
            self.record(Role.SET, None, unindexed(operand.get()).version)
        elif cls is frozenset:
            self.record(Role.SET, None, self.version_of(Members.made_by(frozenset, operand)))
        else:
            for_each(operand, lambda key: self.record(Role.KEY, None, 0, key))
            self.record(Role.KEYS, _FROM_KEYS.get(cls, list))

    def _replayer(self) -> Opaque:
        return Opaque(current().outside.object_input(self.path), Replayer)

    def _catching_up(self, writer: RecipeWriter) -> recipe.Recipe:
        with writer.exactly():
            columns = (column.get() for column in self.columns)
            return writer.apply(Replayer.catch_up, self._replayer(), self.first.get(), *columns)

    def _hand_over(self) -> None:
        action = recipe.HostCall(self._catching_up(writer := RecipeWriter()), name="set")
        note("callback", "the steps on sets are repeated in Python, for their order")
        host(*writer.operands, function=action, types=())
        self.forget()

    def forget(self) -> None:
        """After a call that has had Python take all the steps."""
        self.first.set(wrap(number_value(self.first.get()) + self.columns[0].get().length))
        for column in self.columns:
            column.set(column.get().resized(number_value(0)))

    def leaving(self, writer: RecipeWriter, version: Any) -> recipe.Recipe:
        """The real set."""
        state = writer.apply(Replayer.state, self._replayer(), version)
        return writer.after(self, lambda: self._catching_up(writer), state)
