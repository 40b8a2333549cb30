"""The pool for lists, dicts and sets that the program makes, and shares as the data decides.

Such containers are merged by value until a write or an `is` shows that their identity matters. From
then on, each new one from their line is a new row, which lasts as long as the call does.
"""

from __future__ import annotations

from typing import Any, NoReturn

from dy2st.errors import NeedsConstants
from dy2st.graph.ir import Value
from dy2st.trace.discoveries import PoolContainers
from dy2st.trace.merge import growing
from dy2st.trace.state import current, refuse, user_location
from dy2st.trace.values.kinds import Opaque, Ref, wrap
from dy2st.trace.values.pooled import Pool, Pooled


class Shelf(Pool):
    def __init__(self, cls: type) -> None:
        super().__init__(cls)
        self.column = growing.lasting_list(f"each {cls.__name__}")
        self.path = current().outside.guard.derived(lambda: [], [], cls.__name__)

    def objects(self) -> Opaque:
        return Opaque(current().outside.object_input(self.path), list)

    def making(self) -> tuple[Any, ...]:
        return list.extend, self.objects(), self.column.get()

    def parts_at(self, row: Value, key: Any) -> None:
        return None

    def content_at(self, row: Value) -> Any:
        return growing.item_at(self.column, row).get()

    def replace_at(self, row: Value, content: Any, before: Any) -> None:
        growing.set_at(self.column, row, Ref(self.cls, content))

    def give_up(self) -> NoReturn:
        reason = f"This needs a {self.cls.__name__} on its own, but the data decides where it is."
        refuse(reason, "copy it where the second reference is made.", cls=NeedsConstants)

    def add(self, container: Ref) -> Pooled:
        row = wrap(self.column.get().length)
        growing.append(self.column, container)
        return Pooled(self, row)


def shelved(made: Any) -> Any:
    """A container that the program has just made: itself, or else its row."""
    if type(made) is not Ref:
        return made
    trace = current()
    made.pooling = key = PoolContainers(user_location(), made.cls)
    if not trace.knows(key):
        return made
    if key not in trace.gatherer.arenas:
        trace.gatherer.arenas[key] = Shelf(made.cls)
    return trace.gatherer.arenas[key].add(made)
