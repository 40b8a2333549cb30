"""Turns a file's recipes into trace-time values: results, exceptions and writes to arguments."""

from __future__ import annotations

import operator
import string
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from dy2st import flow
from dy2st.graph.ops import views
from dy2st.graph.ops.elementwise import equal
from dy2st.graph.ops.views import Window
from dy2st.program import gathering, recipe_steps
from dy2st.saving.constants import EXCEPTIONS, SCALARS, expect
from dy2st.saving.reader import Data, DeadEnd, Replay, enforce
from dy2st.support.trees import Place
from dy2st.trace.calls import call
from dy2st.trace.control.branches import branch, is_option, split
from dy2st.trace.merge.forms import box_of, map_identity
from dy2st.trace.merge.rows import Rows
from dy2st.trace.state import UNBOUND, Box, Unreachable, current, refuse
from dy2st.trace.values.kinds import (
    Array,
    Bound,
    Choice,
    Deferred,
    Ref,
    alternatives,
    class_of,
    implements,
    narrow,
    new_dict,
    new_list,
    number_value,
    possibilities,
    resolve,
    wrap,
)


def plain_format(template: str, /, *args: Any, **kwargs: Any) -> str:
    """`str.format`, but a field cannot walk from a value to its attributes."""
    return _PlainFormatter().vformat(template, args, kwargs)


class _PlainFormatter(string.Formatter):
    def get_field(self, field_name: str, args: Any, kwargs: Any) -> Any:
        expect("." not in field_name, "a saved format string may not read attributes")
        return super().get_field(field_name, args, kwargs)


_STR_METHODS = (
    "capitalize casefold center expandtabs format join ljust lower lstrip removeprefix "
    "removesuffix replace rjust rstrip strip swapcase title upper zfill"
)
_TEXT: dict[str, Any] = {
    **{function.__name__: function for function in (str, repr, ascii, format, bin, hex, oct)},
    **{f"str.{name}": getattr(str, name) for name in _STR_METHODS.split()},
    "chr": chr,
    "str.codes": gathering.as_str,
    "str.slice": operator.getitem,
    "str.add": operator.add,
    "str.mod": operator.mod,
}
_TRACED: dict[str, Any] = {
    **SCALARS,
    **{cls.__name__: cls for cls in (list, dict, set, deque, range, slice, zip, compress)},
    "np.array": np.array,
    "np.reshape": np.reshape,
}
FUNCTIONS: dict[str, Any] = {
    **_TEXT,
    **_TRACED,
    **EXCEPTIONS,
    "tuple": recipe_steps.as_tuple,
    "mapping": recipe_steps.as_dict,
    "view": recipe_steps.as_view,
    "view_or": recipe_steps.view_or,
    "read_only": recipe_steps.read_only,
    "identified": recipe_steps.identified,
    "crop": recipe_steps.cropped,
    "cause": recipe_steps.with_cause,
}
"""All that a recipe may call, by its name in the file."""
STORES: dict[Any, str] = {
    recipe_steps.store_array: "set",
    recipe_steps.store_items: "set",
    recipe_steps.store_entries: "update",
    list.extend: "extend",
}


@dataclass
class Results:
    replay: Replay
    arguments: dict[Place, Any]
    shared: dict[int, Box] = field(default_factory=dict)
    """Each shared object, on the paths that have built it."""
    cells: Sequence[Any] = ()
    copies: Box = field(default_factory=lambda: Box(None))
    """Its aliases are the objects that have an identity."""

    def leave(self, data: Data) -> Any:
        """Make the writes, and give the result or the exception."""
        self.share([data["result"], *(content for *_, content in data["stores"])])
        result = self.build(data["result"])
        stores = [(kind, *map(self.build, parts)) for kind, *parts in data["stores"]]
        for kind, target, *deleted, content in stores:
            expect(kind in STORES.values(), f"{kind!r:.60} is not a kind of write")
            if kind == "extend":
                call(call(getattr, target, "extend"), content)
            elif kind == "update":
                call(_update, target, *deleted, content)
            elif isinstance(target, Ref):
                target.mutate(Box.get(call(target.cls, content)))
            elif isinstance(target, Array) and not target.is_writeable:
                refuse(
                    "This function was saved with a write to an argument that is now read-only.",
                    "pass a copy.",
                )
            else:
                call(operator.setitem, target, ..., content)
        return result

    def build(self, data: Any) -> Any:
        decode = self.replay.constants.decode
        match data:
            case int():
                return wrap(self.replay.value(data))
            case {"constant": {"array": _}}:
                return Array.holding(self.replay.value(data))
            case {"constant": constant}:
                expect(not _holds_array(value := decode(constant)), "a constant holds an array")
                return value
            case {"argument": place}:
                return resolve(self.arguments[decode(place)])
            case {"cell": int(column)}:
                return self.cells[column]
            case {"shared": int(number), "is": inner}:
                place = self.shared.get(number) or Box(UNBOUND)
                is_new = is_option(place.get(), UNBOUND)
                place.set(branch(is_new, lambda: self.build(inner), lambda: narrow(place.get())))
                return place.get()
            case {"switch": tag, "options": list(options)}:
                return self.switch(self.build(tag), options, 0)
            case {"rows": length, "columns": list(columns), "item": item}:
                return self.rows(self.build(length), tuple(map(self.build, columns)), item)
            case {"call": "identified", "with": [made, identity, *_]}:
                return self.identified(self.build(made), self.build(identity))
            case {"call": str(name), "with": list(parts)}:
                return _apply(name, list(map(self.build, parts)))
            case {"invoke": str(name), "with": [args, kwargs]}:
                cls, function = _run_time_function(name)
                return Deferred(
                    cls, recipe_steps.invoke, (function, self.build(args), self.build(kwargs))
                )
        raise ValueError(f"{data!r:.60} is not a recipe")

    def share(self, parts: list[Any]) -> None:
        """Make room for the shared objects before any branch, and build those of every path."""
        found = list(_shared_in(parts, is_certain=True))
        self.shared = {part["shared"]: Box(UNBOUND) for part, _ in found} | self.shared
        for part, is_certain in found:
            if is_certain:
                self.build(part)

    def rows(self, length: Any, columns: tuple[Array, ...], item: Any) -> Ref:
        rows = new_list(())
        body = Bound(_Row.append, (_Row(self, item), rows, columns))
        call(flow.for_loop, call(range, length), body)
        if isinstance(content := rows.peek(), Rows) and self.copies in content.token.aliases:
            rows.set(replace(content, distinct=False))
        return rows

    def identified(self, made: Any, identity: Any) -> Any:
        """A copy that may stand for the same object as another of its kind, from the same call."""
        this_call = self.copies.born - current().began, *map(wrap, self.copies.trips)
        for box in map(box_of, possibilities(made)):
            box.come_from(None, map_identity(identity, lambda it: (*it, this_call)))
            for other in [it for it in self.copies.aliases if it.cls is box.cls] + [self.copies]:
                box.add_alias(other, frozenset())
        return made

    def switch(self, tag: Any, options: list[Any], first: int) -> Any:
        if first == len(options) - 1:
            return self.build(options[first])
        return branch(
            equal(number_value(tag), first),
            lambda: self.build(options[first]),
            lambda: self.switch(tag, options, first + 1),
        )


@dataclass(frozen=True, eq=False)
class _Row:
    results: Results
    item: Any

    def append(self, rows: Ref, columns: tuple[Array, ...], index: Any) -> None:
        cells = [call(operator.getitem, column, index) for column in columns]
        results = replace(self.results, cells=cells)
        results.share([self.item])
        call(call(getattr, rows, "append"), results.build(self.item))


implements(_Row.append)(_Row.append)


def _update(target: Any, deleted: tuple[Any, ...], changed: Ref) -> None:
    for key in deleted:
        call(operator.delitem, target, key)
    for key, value in changed.get().items():
        call(operator.setitem, target, key, value)


implements(_update)(_update)


def _holds_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or (type(value) is tuple and any(map(_holds_array, value)))


def _shared_in(parts: list[Any], is_certain: bool) -> Iterator[tuple[Data, bool]]:
    """The shared objects outside rows, and whether each is built on every path."""
    for part in parts:
        match part:
            case {"shared": _, "is": inner}:
                yield from _shared_in([inner], is_certain)
                yield part, is_certain
            case {"with": inner}:
                yield from _shared_in(inner, is_certain)
            case {"options": inner}:
                yield from _shared_in(inner, is_certain=False)


def _run_time_function(name: str) -> tuple[type, Any]:
    """The class of its result, and the function."""
    if name in EXCEPTIONS:
        return EXCEPTIONS[name], EXCEPTIONS[name]
    return str, plain_format if name == "str.format" else _TEXT[name]


def _apply(name: str, parts: list[Any]) -> Any:
    match name, parts:
        case "tuple", _:
            return tuple(parts)
        case "mapping", [tuple(keys), *values]:
            return new_dict(dict(zip(keys, values, strict=True)))
        case "view" | "view_or" | "read_only", [Choice() as either, *rest]:
            tags = [tag for tag, _ in alternatives(either)]
            return split(either.tag, lambda: _apply(name, [narrow(either), *rest]), tags)
        case "view", [Array() as array, axes, *numbers]:
            numbers = list(map(number_value, numbers))
            try:
                enforce(views.view.requires(array.read(), *numbers, axes=axes), "view")
            except DeadEnd:
                raise Unreachable from None
            return array.view(Window.unflatten(axes, numbers))
        case "view_or", [Array() as copy, base, str(viewer), *_] if viewer in recipe_steps.VIEWERS:
            made = Array.standing_in(copy.read(), None)
            made.buffer.come_from(Deferred(np.ndarray, recipe_steps.view_or, (base, *parts[2:])))
            return made
        case "read_only", [Array() as array]:
            return array.view(Window.whole(array.window.shape), writeable=False)
        case "crop", [array, *sizes]:
            return call(np.array, call(operator.getitem, array, tuple(map(slice, sizes))))
        case "cause", [error, cause]:
            return Deferred(class_of(error), recipe_steps.with_cause, (error, cause))
    if name in _TRACED:
        return call(_TRACED[name], *parts)
    expect(name in _TEXT or name in EXCEPTIONS, f"a recipe may not call {name!r:.60} like this")
    return Deferred(*_run_time_function(name), tuple(parts))
