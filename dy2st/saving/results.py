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
from dy2st.trace.control.branches import branch
from dy2st.trace.state import Box, Unreachable, refuse
from dy2st.trace.values.kinds import (
    Array,
    Bound,
    Deferred,
    Ref,
    class_of,
    implements,
    new_dict,
    new_list,
    number_value,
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
    shared: dict[int, Any] = field(default_factory=dict)
    cells: Sequence[Any] = ()

    def leave(self, data: Data) -> Any:
        """Make the writes, and give the result or the exception."""
        for part in _always_shared([data["result"], *(content for *_, content in data["stores"])]):
            self.build(part)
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
                if number not in self.shared:
                    self.shared[number] = self.build(inner)
                return self.shared[number]
            case {"switch": tag, "options": list(options)}:
                return self.switch(self.build(tag), options, 0)
            case {"rows": length, "columns": list(columns), "item": item}:
                rows, arrays = new_list(()), tuple(map(self.build, columns))
                body = Bound(_Row.append, (_Row(self, item), rows, arrays))
                call(flow.for_loop, call(range, self.build(length)), body)
                return rows
            case {"call": str(name), "with": list(parts)}:
                return _apply(name, list(map(self.build, parts)))
            case {"invoke": str(name), "with": [args, kwargs]}:
                cls, function = _run_time_function(name)
                return Deferred(
                    cls, recipe_steps.invoke, (function, self.build(args), self.build(kwargs))
                )
        raise ValueError(f"{data!r:.60} is not a recipe")

    def apart(self, **changes: Any) -> Results:
        """For a branch or a loop, outside which the objects that it builds do not exist."""
        return replace(self, shared=dict(self.shared), **changes)

    def switch(self, tag: Any, options: list[Any], first: int) -> Any:
        if first == len(options) - 1:
            return self.apart().build(options[first])
        return branch(
            equal(number_value(tag), first),
            lambda: self.apart().build(options[first]),
            lambda: self.switch(tag, options, first + 1),
        )


@dataclass(frozen=True, eq=False)
class _Row:
    results: Results
    item: Any

    def append(self, rows: Ref, columns: tuple[Array, ...], index: Any) -> None:
        cells = [call(operator.getitem, column, index) for column in columns]
        item = self.results.apart(cells=cells).build(self.item)
        call(call(getattr, rows, "append"), item)


implements(_Row.append)(_Row.append)


def _update(target: Any, deleted: tuple[Any, ...], changed: Ref) -> None:
    for key in deleted:
        call(operator.delitem, target, key)
    for key, value in changed.get().items():
        call(operator.setitem, target, key, value)


implements(_update)(_update)


def _holds_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or (type(value) is tuple and any(map(_holds_array, value)))


def _always_shared(parts: list[Any]) -> Iterator[Data]:
    """The shared objects that are built on every path, so that a branch can refer to them."""
    for part in parts:
        match part:
            case {"shared": _, "is": inner}:
                yield from _always_shared([inner])
                yield part
            case {"with": inner}:
                yield from _always_shared(inner)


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
        case "crop", [array, *sizes]:
            return call(np.array, call(operator.getitem, array, tuple(map(slice, sizes))))
        case "cause", [error, cause]:
            return Deferred(class_of(error), recipe_steps.with_cause, (error, cause))
    if name in _TRACED:
        return call(_TRACED[name], *parts)
    expect(name in _TEXT or name in EXCEPTIONS, f"a recipe may not call {name!r:.60} like this")
    return Deferred(*_run_time_function(name), tuple(parts))
