"""Tensor arrays: lists whose length depends on the data.

Such a list is a table. The form of its elements says which flat values each has, and each of them
is a column: an ordinary array that `resize` grows, so gradients and C come free. An axis whose size
is not a constant is padded to the largest, and a further column holds each row's size.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby, islice
from typing import Any, NoReturn

import numpy as np

from dy2st.errors import NeedsConstants
from dy2st.graph import dims
from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import TRUE, emit_loop, loop_block, select
from dy2st.graph.ops.elementwise import cast, maximum, where
from dy2st.graph.ops.indexing import gather
from dy2st.graph.ops.views import ZERO
from dy2st.graph.types import INT, ArrayType
from dy2st.trace.merge.contents import as_int
from dy2st.trace.merge.forms import Again, ByValue, Contents, Form, Number, Parts, Same, Unpacking
from dy2st.trace.merge.joint_types import ANY_SIZE, Fresh, Joint, Shape, instantiate
from dy2st.trace.state import UNDEFINED, Box, current
from dy2st.trace.values.kinds import Buffer, Growing, Items, unsupported
from dy2st.trace.values.pooled import Pooled

MIN_RECLAIMED_ROWS = 32


def is_padded(size: Joint) -> bool:
    return isinstance(size, Fresh)


def _cell_shapes(element: Form) -> Iterator[Shape]:
    """The shape of one row of each column."""
    for shape in element.shapes():
        if not isinstance(shape, Shape):
            unsupported(
                "A list of library objects whose length depends on the data", cls=NeedsConstants
            )
        yield shape
        yield from (Shape(INT) for size in shape.sizes if is_padded(size))


def _column_shapes(element: Form, length: Joint) -> Iterator[Shape]:
    for cell in _cell_shapes(element):
        sizes = (ANY_SIZE if is_padded(size) else size for size in cell.sizes)
        yield Shape(ArrayType(cell.scalar.dtype), (length, *sizes))


def _cells(element: Form, item: Any) -> Iterator[Value]:
    for value, shape in zip(element.pack(item), element.shapes()):
        yield value
        yield from (
            size for size, joint in zip(views.shape_of(value), shape.sizes) if is_padded(joint)
        )


def _span(column: Value, start: Any, count: Any, step: Any = 1) -> views.Window:
    return views.whole(column).along(0, start, count, step)


def _resized(column: Value, length: Value) -> Value:
    return views.resize(column, length, *views.shape_of(column)[1:])


@dataclass(frozen=True)
class Computed(Form):
    """An item of an outside list, by its first position there. A write stores all items afresh."""

    item_at: Callable[[Value], Any]
    give_up: Callable[[], NoReturn]
    table: Callable[[], Rows]
    """The whole list as it came, in columns of its own."""

    def shapes(self) -> Iterator[Any]:
        yield Shape(INT, (), ANY_SIZE)

    def unpack(self, flat: Unpacking) -> Any:
        return self.item_at(flat.take())


@dataclass(frozen=True, eq=False)
class Rows(Growing):
    length: Value
    storage: tuple[Value, ...]
    element: Form
    start: Value = ZERO
    """How many rows at the front of the storage have been popped."""
    distinct: bool = True
    """No array or container is in the list twice."""
    token: Box = field(default_factory=lambda: Box(None))
    """Stands for the memory of all the elements, so that a write to any of them is noticed."""
    arrangement: int = field(default_factory=lambda: next(dims.clock))
    """Equal for the states of a list that have the same objects in the same positions."""
    born: int = field(default_factory=lambda: next(dims.clock), init=False)

    @staticmethod
    def empty() -> Rows:
        return Rows(ZERO, (), Same(UNDEFINED))

    @property
    def size(self) -> dims.Dim:
        return self.length.type.content

    @property
    def is_queue(self) -> bool:
        return self.start != ZERO

    @property
    def columns(self) -> tuple[Value, ...]:
        if not self.is_queue:
            return self.storage
        return tuple(views.read(c, _span(c, self.start, self.length)) for c in self.storage)

    @property
    def has_pooled_items(self) -> bool:
        """Whether the items stand for outside objects, or may."""
        return any(map(_is_pooled, self.element.walk()))

    def as_old_as(self, time: int) -> Rows:
        """For a list that was always there, though the trace has only now come across it."""
        self.token.born = time
        object.__setattr__(self, "born", time)
        return self

    def rearranged(self, **changes: Any) -> Rows:
        return replace(self, arrangement=next(dims.clock), **changes)

    def with_columns(self, columns: Iterable[Value]) -> Rows:
        """A new list of the same length and element form."""
        return Rows(self.length, tuple(columns), self.element, distinct=self.distinct)

    def examples(self) -> list[Any]:
        """A stand-in for any element, for working out forms."""
        return [self._example(map(Value, self.element.types({})))]

    def example_and_columns(self) -> tuple[Any, dict[Value, Value]]:
        """With the column behind each value in it."""
        found, columns = {}, iter(self.columns)
        for shape, kind in zip(self.element.shapes(), self.element.types({})):
            found[Value(kind)], *_ = islice(columns, 1 + sum(map(is_padded, shape.sizes)))
        return self._example(found), found

    def _example(self, values: Iterable[Value]) -> Any:
        with Builder(Block()).active():
            return self.element.unpack(Unpacking(values))

    def read(self, index: Value) -> tuple[Any, list[Box]]:
        """A new object for the item at a position, and the boxes in it."""
        self.token.get()
        columns, values = iter(self.storage), []

        def cell(column: Value, sizes: Sequence[Joint] = ()) -> Value:
            window = views.whole(column).at(0, self.start + index)
            for axis, size in enumerate(sizes):
                if is_padded(size):
                    window = window.along(
                        axis, 0, as_int(cell(next(columns)), instantiate(size, {}))
                    )
            return views.read(column, window)

        for shape in self.element.shapes():
            value, kind = cell(next(columns), shape.sizes), shape.instantiate({})
            is_int = kind.is_int
            values.append(
                as_int(value, kind.content) if is_int else cast(value, kind.dtype, kind.python)
            )
        item = self.element.unpack(flat := Unpacking(values))
        return item, [box for _, box in flat.boxes]

    def lend(self, index: Value) -> tuple[Any, list[Box]]:
        """As `read`, but a write to the item leaves whatever else it may be untracked."""
        item, boxes = self.read(index)
        for group in [boxes] if self.distinct else [[box] for box in boxes]:
            self.token.share_with(group)
        return item, boxes

    def get(self, index: Value) -> Any:
        return self.lend(index)[0]

    def take(self, index: Value) -> tuple[Any, Rows]:
        """An item that is about to leave the list, and a list that writes to it will not affect."""
        item, boxes = self.lend(index)
        if not (boxes and self.distinct):
            return item, self
        others = self.renewed()
        for box in boxes:
            box.remove_alias(others.token)
        return item, others

    def renewed(self) -> Rows:
        """The same list under a token of its own, which its copies do not share."""
        self.token.share_with([token := Box(None)])
        return replace(self, token=token)

    def set(self, index: Value, item: Any) -> Rows:
        """The item must fit the element form."""
        return self.with_cells(index, _cells(self.element, item))

    def appended(self, item: Any) -> Rows:
        return self.resized(self.length + 1).set(self.length, item)

    def with_cells(self, index: Value, cells: Iterable[Value], count: int = 1) -> Rows:
        """Write the same cells to some rows, from a position on."""
        storage = []
        for column, cell, shape in zip(self.storage, cells, _cell_shapes(self.element)):
            if any(map(is_padded, shape.sizes)):
                length, *room = views.shape_of(column)
                column = views.resize(column, length, *map(_roomy, room, views.shape_of(cell)))
            window = views.Window.whole([count, *views.shape_of(cell)])
            if count == 1:
                window = window.at(0, 0)
            else:
                cell = views.broadcast_to(cell, window.shape)
            window = replace(window, starts=(self.start + index, *window.starts[1:]))
            storage.append(views.write(column, window, cast(cell, cell.dtype)))
        return self.rearranged(storage=tuple(storage))

    def stacked(self) -> Value | None:
        """The elements of a list that is not empty as one array, if they surely have one type."""
        self.token.get()
        if not isinstance(self.element, Number | ByValue):
            return None
        sizes = self.element.shape.sizes
        if any(isinstance(size, Fresh) and size.low != size.high for size in sizes):
            return None
        first = views.shape_of(self.read(ZERO)[0].read()) if sizes else []
        return views.read(self.columns[0], views.Window.whole([self.length, *first]))

    def resized(self, length: Value) -> Rows:
        storage = tuple(_resized(column, self.start + length) for column in self.storage)
        return self.rearranged(length=length, storage=storage)

    def sliced(self, start: Value, count: Value, step: Any = 1) -> Rows:
        storage = tuple(views.read(c, _span(c, start, count, step)) for c in self.columns)
        return self.rearranged(length=count, storage=storage, start=ZERO)

    def taken(self, positions: Value) -> Rows:
        storage = tuple(gather(column, positions) for column in self.columns)
        return self.rearranged(length=views.dim(positions, axis=0), storage=storage, start=ZERO)

    def stored(self) -> Rows:
        """The same list, with its items in its own columns."""
        if not isinstance(self.element, Computed):
            return self
        table = self.element.table()
        return replace(table.taken(self.columns[0]), length=self.length, token=self.token)

    def moved(self, source: Value, target: Value, count: Value) -> Rows:
        """Copy a run of rows to another position."""
        count, storage = maximum(count, 0), []
        if count.type.content == 0:
            return self
        for column in self.storage:
            run = views.read(column, _span(column, self.start + source, count))
            storage.append(views.write(column, _span(column, self.start + target, count), run))
        return self.rearranged(storage=tuple(storage))

    def without_first(self) -> Rows:
        """Amortised O(1): the rows move up only when most of the storage lies idle."""
        rest = self.rearranged(length=maximum(self.length - 1, 0), start=self.start + 1)
        shapes = [Shape(INT, (), ANY_SIZE), *_column_shapes(self.element, ANY_SIZE)]

        def compacted() -> list[Value]:
            return [ZERO, *rest.columns]

        start, *storage = select(
            rest.start > rest.length + MIN_RECLAIMED_ROWS,
            compacted,
            lambda: [rest.start, *rest.storage],
            [shape.instantiate({}) for shape in shapes],
        )
        return replace(rest, start=start, storage=tuple(storage))

    def converted(self, element: Form) -> Rows:
        """The same list, with its elements in a wider form."""
        if _is_stored_alike(element, self.element):
            return replace(self, element=element)
        blank = replace(self, storage=_blank(element, self.length), element=element, start=ZERO)
        if self.element == Same(UNDEFINED):
            return blank
        types = [shape.instantiate({}) for shape in _column_shapes(element, self.size)]
        with current().builder.inside(loop_block(self.length, types)) as body:
            index, *storage = body.params
            filled = replace(blank, storage=tuple(storage)).set(index, self.read(index)[0])
            body.results = [TRUE, *filled.storage]
        _, *storage = emit_loop(self.length, TRUE, blank.storage, body, types)
        return replace(blank, storage=tuple(storage))


def _is_pooled(form: Any) -> bool:
    if isinstance(form, Same):
        return isinstance(form.value, Buffer) and form.value.pieces is not None
    is_row = isinstance(form, Parts) and isinstance(form.key, tuple) and form.key[0] is Pooled
    return is_row or isinstance(form, Computed)


def _roomy(room: Value, needed: Value) -> Value:
    """Padding grows by doubling, since each change to it copies the column."""
    if isinstance(room, Constant) and room == needed:
        return room
    return where(needed > room, maximum(needed, room * 2), room)


def _is_stored_alike(wide: Form, narrow: Form) -> bool:
    """Whether two element forms differ only in what is known of their numbers."""
    return _outline(wide) == _outline(narrow)


def _outline(form: Form) -> Form:
    def vague(part: Any) -> Any:
        if isinstance(part, Shape):
            return Shape(part.scalar, tuple(ANY_SIZE if is_padded(s) else s for s in part.sizes))
        has_slot = isinstance(part, ByValue | Contents | Again | ListForm)
        return replace(part, slot=0) if has_slot else part

    return form.mapped(vague)


def _blank(element: Form, length: Value) -> tuple[Value, ...]:
    return tuple(
        views.zeros(cell.scalar.dtype, [length, *(0 if is_padded(s) else s for s in cell.sizes)])
        for cell in _cell_shapes(element)
    )


def filled(rows: Rows, items: Sequence[Any]) -> Rows:
    """A list of these items, in the element form of another."""
    length = Constant(len(items))
    rows = rows.rearranged(length=length, storage=_blank(rows.element, length), start=ZERO)
    runs = [list(run) for _, run in groupby(items, id)]
    cells = [list(_cells(rows.element, run[0])) for run in runs]
    if cells and all(isinstance(cell, Constant) for row in cells for cell in row):
        each = (row for run, row in zip(runs, cells) for _ in run)
        return replace(rows, storage=tuple(map(_constant_column, zip(*each))))
    for start, run, row in zip(accumulate(map(len, runs), initial=0), runs, cells):
        rows = rows.with_cells(Constant(start), row, len(run))
    return rows


def _constant_column(cells: Sequence[Any]) -> Value:
    room = map(max, zip(*(cell.shape for cell in cells)))
    column = np.zeros((len(cells), *room), cells[0].dtype)
    for position, cell in enumerate(cells):
        corner: Any = position, *map(slice, cell.shape)
        column[corner] = cell.data
    return Constant(column)


@dataclass(frozen=True)
class ListForm(Form):
    slot: int
    length: Joint
    element: Form
    is_queue: bool
    distinct: bool
    arrangement: int | None

    def shapes(self) -> Iterator[Any]:
        yield Shape(INT, (), self.length)
        yield from [Shape(INT, (), ANY_SIZE)] if self.is_queue else ()
        yield from _column_shapes(self.element, ANY_SIZE if self.is_queue else self.length)

    def pack_one(self, value: Any) -> Iterable[Value]:
        if isinstance(value, Items):
            rows = filled(Rows(ZERO, (), self.element), value.items)
        else:
            rows = value.converted(self.element)
        return [rows.length, *([rows.start, *rows.storage] if self.is_queue else rows.columns)]

    def unpack(self, flat: Unpacking) -> Any:
        length, start = flat.take(), flat.take() if self.is_queue else ZERO
        storage = tuple(flat.take() for _ in _cell_shapes(self.element))
        rows = Rows(length, storage, self.element, start, self.distinct)
        if self.arrangement is not None:
            rows = replace(rows, arrangement=self.arrangement)
        flat.boxes.append((self.slot, rows.token))
        return rows
