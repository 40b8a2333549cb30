"""Reads an outside list of like items as columns: arrays that the guard makes on every call.

the items are                        the graph has
numbers                              a vector
strings                              their code points end to end, and where each starts
tuples                               what each position needs
arrays                               views of their concatenation
instances, dicts and lists           rows of a pool, whose parts are read on demand
a few functions, classes or enums    a tag
of several classes                   a tag, and what each class needs
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.elementwise import cast
from dy2st.graph.types import DTYPES, INT, PYTHON_DTYPES, ArrayType
from dy2st.program import gathering as gather
from dy2st.program.guard import Path
from dy2st.program.recipe_steps import Missing
from dy2st.trace.boundary.outside import Container, Outside
from dy2st.trace.discoveries import ItemByItem
from dy2st.trace.libraries import is_user_class, slots_of
from dy2st.trace.merge import forms
from dy2st.trace.merge.contents import as_int
from dy2st.trace.merge.joint_types import Fresh, Shape
from dy2st.trace.merge.records import Records
from dy2st.trace.merge.rows import Computed, Rows
from dy2st.trace.merge.select_input import holding
from dy2st.trace.state import refuse
from dy2st.trace.values.facts import MAX_OPTIONS
from dy2st.trace.values.kinds import Array, Choice, Opaque, Ref, resolve, wrap
from dy2st.trace.values.pooled import Pool, Pooled
from dy2st.trace.values.text import text_of

Reader = Callable[[Value], Any]
"""From a position to the item there."""

MAX_FIELDS, MAX_LISTED_FIELDS = 64, 4
MAX_COPIED_SIZE = 4096
"""Arrays that are larger on average are worth a loop that is unrolled over them."""
MAX_UNGATHERED = 2000


class Source(NamedTuple):
    path: Path
    data: Any
    """What the path leads to on this call."""


class Group(NamedTuple):
    """Outside objects that can be written, and that only a row number tells apart."""

    objects: Source
    matters: Callable[[], bool]
    """Whether one was written or compared."""
    columns: Columns


class Columns:
    """Everything that is gathered from one outside collection."""

    def __init__(self, outside: Outside, label: str, groups: list[Group], pools: list[Any]) -> None:
        self.outside, self.label, self.groups, self.pools = outside, label, groups, pools

    def give_up(self) -> NoReturn:
        self.outside.trace.discover(ItemByItem(self.label))
        refuse(f"`{self.label}` cannot be read as a table.", "pass arrays in its place.")

    def derive(self, function: Callable[..., Any], *sources: Source) -> Source:
        path = self.outside.guard.derived(function, [it.path for it in sources], self.label)
        if (data := function(*(source.data for source in sources))) is Missing:
            self.give_up()
        path.require("type", type(data))
        self.outside.things[path] = data
        return Source(path, data)

    def fact(self, function: Callable[..., Any], *sources: Source) -> Any:
        """What the graph takes for granted."""
        path, data = self.derive(function, *sources)
        path.require("equal", data)
        return data

    def array(self, source: Source, size: dims.Dim | None = None) -> Value:
        shape = (dims.unknown_size(born=0) if size is None else size, *source.data.shape[1:])
        return self.outside.input(source.path, ArrayType(source.data.dtype, shape))

    def length(self, source: Source, least: int = 1) -> Value:
        path, label = self.derive(len, source).path, f"len({source.path.label})"
        path.require("at least", least)
        path.label = label
        return self.outside.input(path, INT.with_content(dims.unknown_size(least, label, born=0)))

    def counts(self, source: Source) -> Callable[[Value], Value]:
        """A reader of sizes or positions."""
        column = self.array(source)
        return lambda row: as_int(_cell(column, row), dims.unknown_size())

    def rows(self, source: Source, length: Value | None = None) -> Rows:
        length = self.length(source) if length is None else length
        classes = self.fact(gather.classes_of, source)
        element: forms.Form

        @cache
        def table() -> Rows:
            with self.outside.in_prologue():
                return holding(rows, [])

        if len(classes) == 1 and _is_number(cls := min(classes)):
            kind = ArrayType(np.dtype(cls), (), cls in PYTHON_DTYPES)
            content = Fresh(None, dims.INT_MIN, dims.INT_MAX) if cls is int else None
            element = forms.Number(Shape(kind, (), content))
            column = self.derive(partial(gather.numbers, kind.dtype), source)
        else:
            element = Computed(self.reader(source, classes), self.give_up, table)
            column = self.derive(np.arange, self.derive(len, source))
        rows = Rows(length, (self.array(column, length.type.content),), element)
        if len(classes) > 1 and all(map(_is_number, classes)):
            rows = table()  # which lifts them
            for value in rows.storage:
                value.born = 0
        return rows.as_old_as(self.outside.trace.began)

    def column(self, make: Callable[[], Source], store: Callable[..., None], owners: Source) -> Ref:
        """A list that is gathered when it is first read. `store` hands it back to the owners."""

        def load(box: Container) -> Rows:
            source = make()
            self.outside.paths[id(box)] = source.path
            self.outside.scattered[box] = store, owners.path
            self.outside.initial[box] = self.rows(source)
            return self.outside.initial[box]

        return Container(list, load)

    def reader(self, source: Source, classes: set[type] | None = None) -> Reader:
        classes = self.fact(gather.classes_of, source) if classes is None else classes
        if len(classes) > MAX_OPTIONS:
            self.give_up()
        if len(classes) > 1:
            return self.mixed(source, classes)
        (cls,) = classes
        if _is_number(cls):
            column = self.array(self.derive(partial(gather.numbers, np.dtype(cls)), source))
            return lambda row: wrap(cast(_cell(column, row), cls, cls in PYTHON_DTYPES))
        if cls in gather.CODE_DTYPES:
            return self.texts(source, cls)
        if cls is tuple or (hasattr(cls, "_fields") and _is_plain_tuple(cls)):
            return self.tuples(source, cls)
        is_object = cls in (list, dict) or is_user_class(cls)
        if not (is_object or cls is np.ndarray) or self.fact(gather.is_one_object, source):
            return self.few(source)
        return self.pooled(source, cls) if is_object else self.arrays(source)

    def mixed(self, source: Source, classes: set[type]) -> Reader:
        ordered = sorted(classes, key=repr)
        masks = [self.derive(partial(gather.has_class, cls), source) for cls in ordered]
        tags = self.array(self.derive(gather.tags_of, *masks))
        ranks = [self.counts(self.derive(gather.ranks_of, mask)) for mask in masks]
        parts = [
            self.reader(self.derive(gather.selected, source, mask), {cls})
            for cls, mask in zip(ordered, masks)
        ]
        return lambda row: Choice(
            _tag(tags, row, len(parts)), tuple(read(rank(row)) for read, rank in zip(parts, ranks))
        )

    def few(self, source: Source) -> Reader:
        """Each distinct object comes in as it would alone."""
        objects = self.derive(gather.distinct, source)
        if self.fact(len, objects) > MAX_OPTIONS:
            self.give_up()
        options = tuple(map(resolve, self.outside.items(objects.data, objects.path)))
        if len(options) == 1:
            return lambda row: options[0]
        tags = self.array(self.derive(gather.positions_in, source, objects))
        return lambda row: Choice(_tag(tags, row, len(options)), options)

    def texts(self, source: Source, cls: type) -> Reader:
        codes = self.array(self.derive(gather.joined_codes, source))
        codes.name, lengths = "", self.derive(gather.lengths_of, source)
        start, length = self.counts(self.derive(gather.starts_of, lengths)), self.counts(lengths)
        return lambda row: text_of(cls, codes, start(row), length(row))

    def tuples(self, source: Source, cls: type) -> Reader:
        count = self.fact(gather.common_length, self.derive(gather.lengths_of, source))
        if count is None or count > MAX_FIELDS:
            self.give_up()
        parts = [self.reader(self.field(source, position)) for position in range(count)]
        return lambda row: tuple.__new__(cls, [read(row) for read in parts])

    def field(self, owners: Source, key: Any) -> Source:
        return self.derive(partial(gather.field_of, key), owners)

    def arrays(self, source: Source) -> Reader:
        (dtype, shape, is_contiguous, is_writeable), *others = self.fact(gather.layouts_of, source)
        count = len(source.data)
        is_large = sum(array.size for array in source.data) > count * MAX_COPIED_SIZE
        is_plain = dtype in DTYPES and dtype.isnative and shape is not None and is_contiguous
        if others or not is_plain or (is_large and count <= MAX_UNGATHERED):
            self.give_up()
        lengths, joined = (self.derive(f, source) for f in (gather.lengths_of, gather.concatenated))
        starts = self.derive(gather.first_rows, lengths)
        whole = self.outside.holding(self.array(joined), joined.path, is_writeable)
        whole.buffer.pieces = source.path, starts.path
        self.outside.scattered[whole.buffer] = gather.store_pieces, source.path
        self.groups.append(Group(source, partial(self.is_written, [whole.buffer]), self))
        start, length = self.counts(starts), self.counts(lengths)
        size, place = gather.common_length(lengths.data), f"{self.label}[{len(self.groups)}]"
        if size is not None and not self.outside.sizes.has_changed(place, size):
            self.fact(gather.common_length, lengths)
            length = lambda row: Constant(size)  # noqa: E731

        def read(row: Value) -> Array:
            view = whole.view(whole.window.along(0, start(row), length(row)))
            view.is_merged = True
            return view

        return read

    def pooled(self, source: Source, cls: type) -> Reader:
        for pool in self.pools:  # as for the neighbours of a node
            if (
                pool.cls is cls
                and gather.positions_in(source.data, pool.source.data) is not Missing
            ):
                row_of = self.counts(self.derive(gather.positions_in, source, pool.source))
                return lambda row: Pooled(pool, wrap(row_of(row)))  # noqa: B023
        count = None
        if cls is list:
            lengths = self.derive(gather.lengths_of, source)
            count = gather.common_length(lengths.data)
        if cls is list and not (count and count <= MAX_LISTED_FIELDS):
            made: _Gathered = _Lists(self, source, lengths)
        else:
            made = _Records(self, source, cls)
        self.pools.append(made)
        self.groups.append(Group(source, made.matters, self))
        return lambda row: Pooled(made, wrap(row))

    def is_written(self, boxes: Any) -> bool:
        return not (self.outside.ever_written | self.outside.compared).isdisjoint(boxes)


def _is_number(cls: type) -> bool:
    return cls in PYTHON_DTYPES or (
        issubclass(cls, np.number | np.bool_) and np.dtype(cls) in DTYPES
    )


def _is_plain_tuple(cls: Any) -> bool:
    names = "__len__", "__getitem__"
    is_plain = issubclass(cls, tuple) and all(getattr(cls, n) is getattr(tuple, n) for n in names)
    return is_plain and not cls.__dictoffset__


def _cell(column: Value, row: Value) -> Value:
    return views.read(column, views.whole(column).at(0, row))


def _tag(tags: Value, row: Value, count: int) -> Value:
    return as_int(_cell(tags, row), dims.unknown([0], [count - 1]))


class _Gathered(Pool):
    def __init__(self, columns: Columns, source: Source, cls: type) -> None:
        super().__init__(cls)
        self.columns, self.source = columns, source

    def objects(self) -> Opaque:
        return Opaque(self.columns.outside.object_input(self.source.path), list)

    def give_up(self) -> NoReturn:
        self.columns.give_up()

    def matters(self) -> bool:
        return self.is_compared or self.columns.is_written(self.parts.values())


class _Records(_Gathered, Records):
    """Instances, dicts with the same keys, or short lists of one length: a list for each part."""

    def __init__(self, columns: Columns, source: Source, cls: type) -> None:
        super().__init__(columns, source, cls)
        if cls is list:
            count = columns.fact(gather.common_length, columns.derive(gather.lengths_of, source))
            self.add(source, range(count))
        elif cls is dict:
            keys, *others = columns.fact(gather.keys_of, source)
            if others or set(map(type, keys)) != {str}:
                self.give_up()
            self.add(source, keys)
        else:
            if cls.__dictoffset__:
                tables = columns.derive(gather.tables_of, source)
                if columns.fact(gather.names_in, tables) != tables.data[0].keys():
                    self.give_up()
                self.add(tables, tables.data[0])
            for name, descriptor in slots_of(cls).items():
                self.add(source, [descriptor], name)

    def add(self, owners: Source, keys: Any, name: str | None = None) -> None:
        for key in keys:
            make, store = partial(self.columns.field, owners, key), partial(gather.store_field, key)
            self.parts[name or key] = self.columns.column(make, store, owners)


class _Lists(_Gathered):
    """Lists of any lengths, as runs in one list. Their items can be replaced, but none added."""

    def __init__(self, columns: Columns, source: Source, lengths: Source) -> None:
        super().__init__(columns, source, list)
        if not (flat := columns.derive(gather.flattened, source)).data:
            self.give_up()
        self.parts[None] = self.flat = columns.column(lambda: flat, gather.store_pieces, source)
        self.start = columns.counts(columns.derive(gather.starts_of, lengths))
        self.length = columns.counts(lengths)

    def parts_at(self, row: Value, key: Any) -> tuple[Ref, Value] | None:
        return (self.flat, self.start(row) + key) if isinstance(key, Value) else None

    def content_at(self, row: Value) -> Any:
        return self.flat.get().sliced(self.start(row), self.length(row))

    def replace_at(self, row: Value, content: Any, before: Any) -> None:
        self.give_up()
