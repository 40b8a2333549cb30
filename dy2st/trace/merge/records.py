"""Pools that keep one list for each attribute, and the one for objects that the program makes.

Such objects are merged by value until a write shows that their identity matters. From then on,
each new one of their class is a new row, which lasts as long as the call does.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NoReturn

from dy2st.errors import NeedsConstants
from dy2st.graph.ir import Value
from dy2st.program import gathering
from dy2st.trace.discoveries import PoolInstances
from dy2st.trace.merge import growing
from dy2st.trace.state import Untracked, current, refuse
from dy2st.trace.values.kinds import Items, Opaque, Ref, wrap
from dy2st.trace.values.pooled import Pool, Pooled

_FIX = "set all its attributes in `__init__`, and hand `self` to nothing there."


class Records(Pool):
    def parts_at(self, row: Value, key: Any) -> tuple[Ref, Value] | None:
        is_named = isinstance(key, str) and key in self.parts
        return (self.parts[key], row) if is_named else None

    def content_at(self, row: Value) -> Any:
        parts = {key: growing.item_at(column, row) for key, column in self.parts.items()}
        return Items(tuple(parts.values())) if self.cls is list else parts

    def replace_at(self, row: Value, content: Any, before: Any) -> None:
        if type(content) is Items:
            content, before = (dict(enumerate(it.items if it else ())) for it in (content, before))
        if not isinstance(content, dict) or list(content) != list(self.parts):
            self.give_up()
        for key, part in content.items():
            if not before or part is not before[key]:
                growing.set_at(self.parts[key], row, part)


class Arena(Records):
    def __init__(self, cls: type, names: tuple[str, ...]) -> None:
        super().__init__(cls)
        self.parts = {name: growing.lasting_list(f"{cls.__name__}.{name}") for name in names}
        blanks = partial(gathering.Blanks, cls)
        self.path = current().outside.guard.derived(blanks, [], cls.__name__)

    def objects(self) -> Opaque:
        return Opaque(current().outside.object_input(self.path), gathering.Blanks)

    def fillings(self) -> list[tuple[Any, ...]]:
        store = gathering.Blanks.fill
        return [(store, self.objects(), name, it.get()) for name, it in self.parts.items()]

    def give_up(self) -> NoReturn:
        reason = f"This needs each {self.cls.__name__} on its own, but the data picks among them."
        refuse(reason, _FIX, cls=NeedsConstants)

    def add(self, attributes: dict[str, Any]) -> Pooled:
        for name, column in self.parts.items():
            row = wrap(column.get().length)
            growing.append(column, attributes[name])
        return Pooled(self, row)


def settled_in(instance: Ref) -> Ref:
    """A new instance, after its `__init__`: itself, or else its row."""
    trace, cls = current(), instance.cls
    if not (trace.knows(PoolInstances(cls)) and trace.gatherer.guesses(f"each {cls.__name__}")):
        return instance
    if not (attributes := instance.get()):
        return instance
    if (key := (cls, *attributes)) not in trace.gatherer.arenas:
        trace.gatherer.arenas[key] = Arena(cls, tuple(attributes))
    instance.mutate(Untracked(f"A {cls.__name__} is used by a name from its `__init__`.", _FIX))
    return trace.gatherer.arenas[key].add(attributes)
