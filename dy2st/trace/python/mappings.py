"""`defaultdict`, `OrderedDict` and `Counter`: each is a plain dict, and a few rules round it."""

from __future__ import annotations

import operator
from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass, replace
from typing import Any

from dy2st.program import recipe
from dy2st.program.guard import Path
from dy2st.trace.boundary.outside import LIFTERS, Outside, from_outside
from dy2st.trace.calls import call
from dy2st.trace.control.branches import branch
from dy2st.trace.exits import Rebuildable, RecipeWriter
from dy2st.trace.python import models
from dy2st.trace.python.iteration import HasItems, Indexed, indexed
from dy2st.trace.python.objects import HasAttributes, call_model, get_attribute
from dy2st.trace.python.truth import truth
from dy2st.trace.values.kinds import Bound, DictBacked, Ref, implements, unsupported

_COMMON = ("keys", "values", "items", "get", "pop", "popitem", "setdefault", "clear", "update")
_OF_COUNTER = {
    "update": models.count_into,
    "most_common": models.most_common,
    "total": models.total,
}
_OF_ORDERED = {"move_to_end": models.move_to_end, "popitem": models.pop_item}


@dataclass(frozen=True, eq=False)
class Mapping(DictBacked, HasAttributes, HasItems, Rebuildable):
    cls: type
    table: Ref
    factory: Any = None

    def look_up(self, name: str) -> Any:
        if self.cls is Counter and name in _OF_COUNTER:
            return Bound(from_outside(_OF_COUNTER[name], name), (self,))
        if self.cls is OrderedDict and name in _OF_ORDERED:
            return Bound(from_outside(_OF_ORDERED[name], name), (self.table,))
        if name == "copy":
            return Bound(_copy, (self,))
        if name not in _COMMON:
            unsupported(f"The attribute `{name}` of a {self.cls.__name__}")
        return get_attribute(self.table, name)

    def subscript(self, function: Any, key: Any, *value: Any) -> Any:
        if self.cls is Counter and function is not operator.setitem:
            return (
                call(dict.get, self.table, key, 0)
                if function is operator.getitem
                else self.discard(key)
            )
        if self.factory is not None and function is operator.getitem:

            def add() -> None:
                call(operator.setitem, self.table, key, call(self.factory))

            branch(truth(call(operator.contains, self.table, key)), lambda: None, add)
        return call(function, self.table, key, *value)

    def discard(self, key: Any) -> None:
        call(dict.pop, self.table, key, None)

    def indexed(self) -> Indexed:
        return indexed(self.table)

    def as_recipe(self, writer: RecipeWriter) -> recipe.Recipe:
        factory = (self.factory,) if self.cls is defaultdict else ()
        return writer.apply(self.cls, *factory, self.table)


def _copy(mapping: Mapping) -> Mapping:
    return replace(mapping, table=call(dict, mapping.table))


@implements(defaultdict)
def _default_dict(factory: Any = None, /, *args: Any, **kwargs: Any) -> Mapping:
    return Mapping(defaultdict, call(dict, *args, **kwargs), factory)


@implements(OrderedDict)
def _ordered_dict(*args: Any, **kwargs: Any) -> Mapping:
    return Mapping(OrderedDict, call(dict, *args, **kwargs))


@implements(Counter)
def _counter(*args: Any, **kwargs: Any) -> Mapping:
    call_model(models.count_into, counter := Mapping(Counter, call(dict)), *args, **kwargs)
    return counter


def _lift(outside: Outside, mapping: Any, path: Path) -> Mapping:
    has_factory = isinstance(mapping, defaultdict)
    factory = outside.attribute(path, mapping, "default_factory") if has_factory else None
    return Mapping(type(mapping), outside.container(mapping, path, dict), factory)


LIFTERS.update(dict.fromkeys([defaultdict, OrderedDict, Counter], _lift))
