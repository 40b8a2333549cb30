"""How the tracer holds times and records, and how they enter and leave the graph."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from dy2st.errors import ConversionError
from dy2st.graph.types import DTYPES
from dy2st.library.dtypes import parts
from dy2st.library.numpy.callbacks import call_back
from dy2st.program.guard import Path
from dy2st.program.recipe import Recipe
from dy2st.support.trees import leaves_of, mapped
from dy2st.trace.boundary.outside import LIFTERS, Outside
from dy2st.trace.callbacks import snapshot
from dy2st.trace.calls import call
from dy2st.trace.concrete import to_plain
from dy2st.trace.exits import Rebuildable, RecipeWriter
from dy2st.trace.purity import name_of
from dy2st.trace.python.iteration import HasItems, Indexed, indexed
from dy2st.trace.python.objects import HasAttributes
from dy2st.trace.state import UNBOUND, refuse, user_location
from dy2st.trace.values.kinds import (
    Array,
    Bound,
    Deferred,
    Lazy,
    fail,
    implements,
    pick,
    run_at_trace_time,
    unsupported,
    wrap,
)
from dy2st.trace.values.structure import parts_of


def is_time_dtype(dtype: np.dtype) -> bool:
    return dtype.kind in "mM" and dtype.isnative


@dataclass(frozen=True, eq=False)
class Encoded(Rebuildable, HasItems, HasAttributes):
    """An array or a scalar whose dtype no graph value has."""

    cls: type
    stated_dtype: Any
    stored: Any
    """An array or a scalar of its shape."""

    @property
    def dtype(self) -> np.dtype:
        return pick(self.stated_dtype)

    def snapshot(self) -> Encoded:
        return type(self)(*map(snapshot, parts_of(self)))

    def look_up(self, name: str) -> Any:
        if name in ("shape", "ndim", "size"):
            return call(getattr, self.stored, name)
        if name in ("dtype", "itemsize"):
            return self.dtype if name == "dtype" else self.dtype.itemsize
        if name == "T":
            return call(np.transpose, self)
        if not hasattr(self.cls, name):
            return UNBOUND
        if not callable(getattr(self.cls, name)):
            refuse_for(f"The attribute `{name}`", self)
        return Bound(getattr(self.cls, name), (self,))

    def indexed(self) -> Indexed:
        if self.cls is not np.ndarray:
            fail(TypeError, f"'{self.cls.__name__}' object is not iterable")
        rows = indexed(pick(self.stored))
        return Indexed(rows.length, lambda k: call(operator.getitem, self, wrap(k)))


@dataclass(frozen=True, eq=False)
class Times(Encoded):
    """It stores the ticks."""

    def as_recipe(self, writer: RecipeWriter) -> Recipe:
        return writer.apply(parts.as_times, self.stored, self.stated_dtype)


@dataclass(frozen=True, eq=False)
class Records(Encoded):
    """What it stores holds nothing, and leaves the graph as the memory in which the records lie."""

    fields: tuple[Any, ...]
    """None for a field of text or objects."""

    def look_up(self, name: str) -> Any:
        is_field = self.cls is np.record and name in (self.dtype.names or ())
        if is_field and not hasattr(self.cls, name):
            return call(operator.getitem, self, name)
        return super().look_up(name)

    def indexed(self) -> Indexed:
        if self.cls is np.ndarray:
            return super().indexed()
        return indexed(tuple(call(operator.getitem, self, name) for name in self.dtype.names or ()))

    def as_recipe(self, writer: RecipeWriter) -> Recipe:
        if None in self.fields and (writer.by_value or pick(self.stored).buffer.born):
            refuse_for("Handing out a copy with a field that is not a number", self)
        is_one = self.cls is not np.ndarray
        return writer.apply(parts.as_records, self.stored, self.dtype, self.fields, is_one)


@implements(parts.refuse)
def refuse_for(what: str, value: Any) -> NoReturn:
    kind = "dates or durations" if isinstance(value, Times) else "records or dates"
    unsupported(f"{what}, for {kind},", "work on a field, or on `x.astype(np.int64)`.")


@implements(parts.ticks)
def _ticks(times: Any) -> Any:
    return times.stored if isinstance(times, Times) else parts.ticks(times)


@implements(parts.as_times)
def _as_times(counts: Any, dtype: np.dtype) -> Times:
    if not is_time_dtype(dtype):
        unsupported(f"The dtype {dtype}", "use another dtype.")
    return Times(np.ndarray if isinstance(counts, Array) else dtype.type, dtype, counts)


@implements(parts.column)
def _column(records: Records, name: Any) -> Any:
    names, name = records.dtype.names or (), to_plain(name, force=True)
    if name not in names:
        fail(ValueError, f"no field of name {name}")
    if (field := pick(records.fields[names.index(name)])) is None:
        refuse_for(f"The field `{name}`, which is not a number", records)
    return field


implements(parts.columns)(lambda records: tuple(map(pick, records.fields)))
implements(parts.rows)(lambda records: records.stored)
for _pure in (parts.as_dtype, parts.loop_dtypes, parts.tick_ratio, np.datetime_data):
    implements(_pure)(lambda *args, pure=_pure: run_at_trace_time(pure, *to_plain(args, True)))


@implements(parts.as_records)
def _as_records(rows: Array, dtype: np.dtype, fields: Any, is_one: bool = False) -> Records:
    """New fields leave the graph as views of one new array, as they are in NumPy."""
    if rows.is_whole and rows.buffer.born and rows.buffer.origin is None:
        rows.buffer.come_from(Deferred(np.ndarray, parts.as_records, (dtype, ())))
        for name, field in zip(dtype.names or (), map(pick, fields)):
            array = pick(field.stored) if isinstance(field, Times) else field
            if isinstance(array, Array) and array.is_whole and len(fields) > 1:
                array.buffer.order = None
                array.buffer.come_from(Deferred(np.ndarray, _stored_in, (rows, name)))
    return Records(dtype.type if is_one else np.ndarray, dtype, rows, tuple(fields))


def _stored_in(content: np.ndarray, records: np.ndarray, name: str) -> np.ndarray:
    field = records[name].view(content.dtype)
    field[...] = content
    return field


def _lift_times(outside: Outside, times: Any, path: Path) -> Times:
    outside.guard.path("attribute", path, "dtype", path.label).require("equal", times.dtype)
    counts = outside.child("slot", path, property(parts.ticks), parts.ticks(times), path.label)
    return Times(type(times), times.dtype, counts.lift())


def _lift_records(outside: Outside, records: Any, path: Path) -> Records:
    """A field comes in only when it is used."""
    dtype, whole = records.dtype, outside.guard.path("slot", path, property(np.asarray), path.label)
    array = outside.things[whole] = np.asarray(records)
    whole.require("dtype", dtype)
    outside.guard.path("attribute", whole, "dtype", path.label).require("repr", repr(dtype))
    locator = outside.child("slot", whole, property(_blank), _blank(array), path.label).lift()
    outside.paths[id(locator)] = outside.paths[id(locator.buffer)] = whole

    def field(name: str) -> Lazy | None:
        base = dtype[name].base
        is_held = base.newbyteorder("=") in DTYPES or is_time_dtype(base)
        return outside.child("item", whole, name, array[name]) if is_held else None

    return Records(type(records), dtype, locator, tuple(map(field, dtype.names)))


def _blank(records: np.ndarray) -> np.ndarray:
    return np.empty(records.shape, bool)


def _lift(outside: Outside, thing: Any, path: Path) -> Any:
    if outside.trace.target and path.starts_at_arguments():
        refuse(
            f"`{path.label}` holds dates or records, which no saved or exported function takes.",
            "pass each field as an array of numbers, and dates as `x.astype(np.int64)`.",
        )
    if is_time_dtype(thing.dtype):
        return _lift_times(outside, thing, path)
    return _lift_records(outside, thing, path) if thing.dtype.names else outside.array(thing, path)


LIFTERS.update(
    dict.fromkeys((np.ndarray, np.void, np.record, np.datetime64, np.timedelta64), _lift)
)


class _InTicks:
    """A NumPy function whose times come back as their ticks."""

    def __init__(self, function: Any) -> None:
        self.function, self.__name__, self.location = function, name_of(function), user_location()
        self.dtypes: list[np.dtype | None] | None = None
        """Those of the results that are times, as its rehearsal showed them."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        def dtype_of(result: Any) -> np.dtype | None:
            is_numpy = isinstance(result, np.ndarray | np.generic)
            return result.dtype if is_numpy and is_time_dtype(result.dtype) else None

        results = self.function(*args, **kwargs)
        dtypes = list(map(dtype_of, leaves_of(results, tuple)))
        if list(map(str, dtypes)) != list(map(str, self.dtypes or dtypes)):
            reason = f"The unit of what `{self.__name__}` gives depends on the data."
            raise ConversionError(reason, "state the unit.", self.location)
        self.dtypes = dtypes
        return mapped(
            lambda it: it if dtype_of(it) is None else parts.ticks(it).copy(), results, tuple
        )


@implements(parts.by_numpy)
def by_numpy(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if "out" in kwargs:
        refuse_for("The option `out`", args[0])
    results = call_back(in_ticks := _InTicks(function), *args, **kwargs)
    dtypes = iter(in_ticks.dtypes or ())
    return mapped(
        lambda it: it if (d := next(dtypes)) is None else _as_times(it, d), results, tuple
    )
