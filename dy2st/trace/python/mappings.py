"""`defaultdict`, `OrderedDict` and `Counter`: each is a plain dict, and a few rules round it."""

from __future__ import annotations

import operator
from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass, replace
from typing import Any

from dy2st.graph.ops.elementwise import logical_not
from dy2st.program import recipe
from dy2st.program.guard import Path
from dy2st.trace.boundary.outside import LIFTERS, Outside, from_outside
from dy2st.trace.calls import call
from dy2st.trace.control.branches import branch
from dy2st.trace.exits import Rebuildable, RecipeWriter
from dy2st.trace.python import counter_models, models
from dy2st.trace.python.iteration import HasItems, Indexed, indexed
from dy2st.trace.python.objects import HasAttributes, call_model, get_attribute
from dy2st.trace.python.truth import truth
from dy2st.trace.values.kinds import (
    Bound,
    DictBacked,
    Ref,
    class_of,
    implements,
    table_of,
    unsupported,
    wrap,
)

_COMMON = ("keys", "values", "items", "get", "pop", "popitem", "setdefault", "clear", "update")
_OF_COUNTER = ("update", "subtract", "most_common", "total", "elements")
_OF_ORDERED = {"move_to_end": models.move_to_end, "popitem": models.pop_item}


@dataclass(frozen=True, eq=False)
class Mapping(DictBacked, HasAttributes, HasItems, Rebuildable):
    cls: type
    table: Ref
    factory: Any = None

    def look_up(self, name: str) -> Any:
        if self.cls is Counter and name in _OF_COUNTER:
            return Bound(from_outside(getattr(counter_models, name), name), (self,))
        if self.cls is OrderedDict and name in _OF_ORDERED:
            return Bound(from_outside(_OF_ORDERED[name], name), (self.table,))
        if name == "copy":
            return Bound(_copy, (self,))
        if name not in _COMMON:
            unsupported(f"The attribute `{name}` of a {self.cls.__name__}")
        return get_attribute(self.table, name)

    def subscript(self, function: Any, key: Any, *value: Any) -> Any:
        if self.cls is Counter and function is operator.getitem:
            return call(dict.get, self.table, key, 0)
        if self.cls is Counter and function is operator.delitem:
            return call(dict.pop, self.table, key, None)
        if self.factory is not None and function is operator.getitem:

            def add() -> None:
                call(operator.setitem, self.table, key, call(self.factory))

            branch(truth(call(operator.contains, self.table, key)), lambda: None, add)
        return call(function, self.table, key, *value)

    def indexed(self) -> Indexed:
        return indexed(self.table)

    def as_recipe(self, writer: RecipeWriter) -> recipe.Recipe:
        factory = (self.factory,) if self.cls is defaultdict else ()
        return writer.apply(self.cls, *factory, self.table)


def binary(name: str, left: Any, right: Any) -> Any:
    """An operator between two mappings, or `NotImplemented`."""
    classes = {class_of(left), class_of(right)}
    if classes == {Counter} and name in ("add", "sub", "or", "and"):
        return call_model(counter_models.combined, name, left, right)
    if name not in ("eq", "ne") or not classes <= {dict, defaultdict, OrderedDict, Counter}:
        return NotImplemented
    if classes == {Counter}:
        same = call_model(counter_models.are_equal, left, right)
    elif classes == {OrderedDict}:
        same = call(operator.eq, *(call(list, call(dict.items, it.table)) for it in (left, right)))
    else:
        same = call_model(models.equal_dicts, table_of(left), table_of(right))
    return same if name == "eq" else wrap(logical_not(truth(same)))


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
    call_model(counter_models.update, counter := Mapping(Counter, call(dict)), *args, **kwargs)
    return counter


def _lift(outside: Outside, mapping: Any, path: Path) -> Mapping:
    has_factory = isinstance(mapping, defaultdict)
    factory = outside.attribute(path, mapping, "default_factory") if has_factory else None
    return Mapping(type(mapping), outside.container(mapping, path, dict), factory)


LIFTERS.update(dict.fromkeys([defaultdict, OrderedDict, Counter], _lift))
