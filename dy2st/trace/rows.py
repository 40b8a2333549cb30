"""Tensor arrays: lists whose length depends on the data.

Such a list is a table. The form of its elements says which flat values each has, and each of them
is a column: an ordinary array that `resize` grows, so gradients and C come free. Elements of
unequal shape are padded, with a further column for each size that varies.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dy2st.graph import dims
from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import TRUE, emit_loop, loop_block
from dy2st.graph.ops.elementwise import cast, maximum
from dy2st.graph.types import INT, ArrayType
from dy2st.trace.forms import Form, Fresh, Shape, Unpacking
from dy2st.trace.state import Box, current
from dy2st.trace.values import Items, unsupported

_ANY_SIZE = Fresh(None, 0, dims.MAX_SIZE)


def _cell_shapes(element: Form) -> Iterator[Shape]:
    """The shape of one row of each column."""
    for shape in element.shapes():
        if not isinstance(shape, Shape):
            unsupported("A list of library objects whose length depends on the data")
        yield shape
        yield from (Shape(INT, (), _ANY_SIZE) for size in shape.sizes if isinstance(size, Fresh))


def _column_shapes(element: Form, length: Any) -> Iterator[Shape]:
    for cell in _cell_shapes(element):
        sizes = (_ANY_SIZE if isinstance(size, Fresh) else size for size in cell.sizes)
        yield Shape(ArrayType(cell.scalar.dtype), (length, *sizes), None)


@dataclass(frozen=True, eq=False)
class Rows:
    length: Value
    columns: tuple[Value, ...]
    element: Form
    token: Box = field(default_factory=lambda: Box(None))
    """Stands for the memory of all the elements, so that a write to any of them is noticed."""

    merges_as = Items

    def example(self) -> Any:
        """A stand-in for any element, for working out forms."""
        with Builder(Block()).active():
            return self.element.unpack(Unpacking(map(Value, self.element.types({}))))

    def get(self, index: Value) -> Any:
        self.token.get()
        columns, values = iter(self.columns), []
        for shape in self.element.shapes():
            column = next(columns)
            window = views.whole(column).at(0, index)
            for axis, size in enumerate(shape.sizes):
                if isinstance(size, Fresh):
                    sizes = next(columns)
                    size = views.read(sizes, views.whole(sizes).at(0, index))
                    window = window.along(axis, 0, maximum(cast(size, int, python=True), 0))
            values.append(cast(views.read(column, window), shape.scalar.dtype, shape.scalar.python))
        item = self.element.unpack(flat := Unpacking(values))
        for _, box in flat.boxes:
            for other, blame in self.token.closure().items():
                box.entangle(other, blame)
        return item

    def resized(self, length: Value) -> Rows:
        columns = (views.resize(c, length, *views.shape_of(c)[1:]) for c in self.columns)
        return self.successor(length=length, columns=tuple(columns))

    def set(self, index: Value, item: Any) -> Rows:
        """The item must fit the element form."""
        columns = []
        for column, cell, shape in zip(
            self.columns, _cells(self.element, item), _cell_shapes(self.element)
        ):
            if any(isinstance(size, Fresh) for size in shape.sizes):
                length, *room = views.shape_of(column)
                column = views.resize(column, length, *map(maximum, room, views.shape_of(cell)))
            window = views.Window.whole([1, *views.shape_of(cell)]).at(0, 0)
            window = replace(window, starts=(index, *window.starts[1:]))
            columns.append(views.write(column, window, cast(cell, cell.dtype)))
        return self.successor(columns=tuple(columns))

    def successor(self, sources: Iterable[Box] = (), **changes: Any) -> Rows:
        self.token.get()
        rows = replace(self, token=Box(None), **changes)
        for other in (*self.token.aliases, *sources):
            rows.token.entangle(other, self.token.aliases.get(other, frozenset()))
        return rows

    def converted(self, element: Form) -> Rows:
        """The same list, with elements in a wider form."""
        if element == self.element:
            return self
        blank = _blank(element, self.length)
        types = [
            shape.instantiate({}) for shape in _column_shapes(element, self.length.type.content)
        ]
        with current().builder.inside(loop_block(self.length, types)) as body:
            index, *columns = body.params
            filling = Rows(self.length, tuple(columns), element)
            body.results = [TRUE, *filling.set(index, self.get(index)).columns]
        _, *columns = emit_loop(self.length, TRUE, blank.columns, body, types)
        return self.successor(columns=tuple(columns), element=element)


def _cells(element: Form, item: Any) -> list[Value]:
    cells = []
    for value, shape in zip(element.pack(item), element.shapes()):
        sizes = zip(shape.sizes, views.shape_of(value))
        cells += [value, *(size for declared, size in sizes if isinstance(declared, Fresh))]
    return cells


def _blank(element: Form, length: Value) -> Rows:
    columns = []
    for cell in _cell_shapes(element):
        sizes = [size if isinstance(size, int) else 0 for size in cell.sizes]
        columns.append(views.zeros(cell.scalar.dtype, [length, *sizes]))
    return Rows(length, tuple(columns), element)


def rows_of(items: Sequence[Any], element: Form) -> Rows:
    rows = _blank(element, Constant(len(items)))
    for index, item in enumerate(items):
        rows = rows.set(Constant(index), item)
    return rows


@dataclass(frozen=True)
class ListForm(Form):
    slot: int
    length: Any
    element: Form

    def shapes(self) -> Iterator[Any]:
        yield Shape(INT, (), self.length)
        yield from _column_shapes(self.element, self.length)

    def pack_one(self, value: Any) -> Iterable[Value]:
        is_plain = isinstance(value, Items)
        rows = rows_of(value.items, self.element) if is_plain else value.converted(self.element)
        return [rows.length, *rows.columns]

    def unpack(self, flat: Unpacking) -> Any:
        length = flat.take()
        rows = Rows(length, tuple(flat.take() for _ in _cell_shapes(self.element)), self.element)
        flat.boxes.append((self.slot, rows.token))
        return rows
