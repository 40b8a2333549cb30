"""A long outside tuple is read as a list is. What needs a true tuple has the trace start again."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

from dy2st.program.guard import Path
from dy2st.program.recipe import Recipe
from dy2st.trace.boundary.outside import LIFTERS, Outside
from dy2st.trace.calls import call
from dy2st.trace.exits import Rebuildable, RecipeWriter
from dy2st.trace.python.iteration import HasItems, Indexed, indexed
from dy2st.trace.values.kinds import Ref, implements


@dataclass(frozen=True, eq=False)
class LongTuple(HasItems, Rebuildable):
    items: Ref
    cls = tuple

    def indexed(self) -> Indexed:
        return indexed(self.items)

    def as_recipe(self, writer: RecipeWriter) -> Recipe:
        return writer.apply(tuple, self.items)


@implements(tuple.__getitem__)
def _subscript(owner: LongTuple, key: Any) -> Any:
    found = call(operator.getitem, owner.items, key)
    return LongTuple(found) if isinstance(key, slice) else found


def _lift(outside: Outside, thing: tuple[Any, ...], path: Path) -> LongTuple:
    return LongTuple(outside.container(thing, path, list))


LIFTERS[tuple] = _lift
