"""Takes immutable trace-time values apart, and puts them together again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import fields
from types import CellType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from dy2st.graph.ops.views import Window
from dy2st.trace.state import SCOPE
from dy2st.trace.values.kinds import Array, Composite, Items, Reshaped, Scalar
from dy2st.trace.values.members import Members
from dy2st.trace.values.pooled import Pooled

_BY_EQUALITY = (bool, int, str, bytes, range, np.dtype)


class Structure(NamedTuple):
    key: Any
    """Equal for values whose parts correspond."""
    parts: Sequence[Any]
    rebuild: Callable[[Sequence[Any]], Any]


class HandleKey(NamedTuple):
    below: Any
    axes: Any
    rank: int
    writeable: bool
    is_whole: bool


def constant_key(value: Any) -> Any:
    """Equal for interchangeable constants: 1 and True differ, and so do 0.0 and -0.0."""
    if type(value) is tuple:
        return tuple(map(constant_key, value))
    if isinstance(value, Scalar):
        return value.value
    if isinstance(value, float | complex | np.generic):
        return type(value), repr(value)
    return (type(value), value) if isinstance(value, _BY_EQUALITY) else id(value)


def stored_items(record: tuple[Any, ...]) -> tuple[Any, ...]:
    """A tuple's own items, whatever methods its class overrides."""
    return record if type(record) is tuple else tuple(tuple.__iter__(record))


def is_traced_function(value: Any) -> bool:
    return isinstance(value, FunctionType) and SCOPE in value.__globals__


def structure_of(value: Any) -> Structure | None:
    cls = type(value)
    if isinstance(value, tuple):
        items = stored_items(value)
        return Structure((cls, len(items)), items, lambda parts: tuple.__new__(cls, parts))
    if cls is Items:
        return Structure(cls, value.items, lambda parts: Items(tuple(parts)))
    if cls is Members:
        return Structure((cls, constant_key(value.past)), (), lambda _: value)
    if cls is dict:
        key = (cls, *map(constant_key, value))
        return Structure(key, list(value.values()), lambda parts: dict(zip(value, parts)))
    if cls is slice:
        return Structure(cls, (value.start, value.stop, value.step), lambda parts: slice(*parts))
    if isinstance(value, Composite):
        parts = [getattr(value, part.name) for part in fields(cls)]
        key = (cls, value.cls, *(len(part) for part in parts if type(part) is tuple))
        return Structure(key, parts, lambda parts: cls(*parts))
    if cls is Pooled:
        return Structure((cls, value.pool), (value.row,), lambda parts: Pooled(value.pool, *parts))
    if cls is Reshaped:
        return Structure(cls, (value.parent, value.shape), lambda parts: Reshaped(*parts))
    if cls is Array:
        return _handle_structure(value)
    return _closure_structure(value) if is_traced_function(value) else None


def parts_of(value: Any) -> Sequence[Any]:
    structure = structure_of(value)
    return structure.parts if structure else ()


def _handle_structure(array: Array) -> Structure:
    def rebuild(parts: Sequence[Any]) -> Array:
        rebuilt = Array(parts[0], Window.unflatten(array.window.axes, parts[1:]), array.writeable)
        rebuilt.is_whole, rebuilt.is_merged = array.is_whole, True
        return rebuilt

    source = array.source
    below = _handle_structure(source.parent).key if isinstance(source, Reshaped) else source
    key = HandleKey(below, array.window.axes, array.ndim, array.writeable, array.is_whole)
    return Structure(key, (source, *array.window.numbers), rebuild)


def _closure_structure(function: FunctionType) -> Structure:
    def rebuild(parts: Sequence[Any]) -> FunctionType:
        defaults, keyword_defaults, *boxes = parts
        cells = tuple(map(CellType, boxes))
        rebuilt = FunctionType(function.__code__, function.__globals__, None, defaults, cells)
        rebuilt.__kwdefaults__ = keyword_defaults
        return rebuilt

    boxes = [cell.cell_contents for cell in function.__closure__ or ()]
    key = (function.__code__, id(function.__globals__[SCOPE]), *map(id, boxes))
    return Structure(key, (function.__defaults__, function.__kwdefaults__, *boxes), rebuild)
