"""Whole Jacobians: a column at a time by forward mode, or a row at a time by reverse mode."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate

from dy2st.autodiff.activity import active_steps, active_values
from dy2st.autodiff.calls import with_callees
from dy2st.autodiff.forward import emit_with_tangents
from dy2st.autodiff.linear import has_linear_rule
from dy2st.autodiff.pullbacks import Recording
from dy2st.autodiff.reverse import emit_with_gradient
from dy2st.graph import dims
from dy2st.graph.copying import emit_instance
from dy2st.graph.ir import Block, Value, as_value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import size_product, sliced
from dy2st.graph.ops.control import as_test, repeat, select
from dy2st.graph.ops.elementwise import cast, equal, number_like
from dy2st.graph.types import ArrayType

MAX_COLUMNS, COLUMNS_IN_A_LOOP = 12, 4
"""How many tangents ride along in the only pass, and how many in each of several passes."""
MAX_TANGENT_NODES = 2000
"""Each tangent is another copy of the code, which has to be compiled."""


def emit_with_jacobians(forward: Block, inputs: Sequence[Value]) -> list[Value]:
    """Emit a block. For each of its results, which are real, gives a Jacobian by each input."""
    results = forward.results
    if len(results) == 1 and not results[0].shape:
        return emit_with_gradient(forward, inputs, [(results[0], number_like(1, results[0]))])
    nodes = list(active_steps(forward, active_values(forward, inputs, results)))
    goes_forward = all(node.op.has_tangent(node) for node in nodes)
    goes_forward &= all(map(has_linear_rule, nodes := with_callees(nodes)))
    goes_forward &= all(value.dtype.kind == "f" for value in inputs)
    width = max(MAX_TANGENT_NODES // (len(nodes) + 1), 1)
    columns, rows = (sum(math.prod(v.shape) for v in values) for values in (inputs, results))
    if isinstance(columns, int) and columns <= min(width, MAX_COLUMNS):
        if goes_forward and not dims.is_less(rows, columns):
            found = emit_with_tangents(forward, inputs, [_unit(inputs, k) for k in range(columns)])
            tables = _with_columns(_blank(results, columns), views.ZERO, found)
            return _by_input(tables, inputs, results)
    recording = Recording(forward)

    def reverse() -> list[Value]:
        return [table for result in results for table in by_rows(recording, result, inputs)]

    if not goes_forward:
        return reverse()
    return select(
        as_test(_starts(inputs)[-1] <= _starts(results)[-1]),
        lambda: _by_columns(recording, results, inputs, min(width, COLUMNS_IN_A_LOOP)),
        reverse,
        [ArrayType(x.dtype, (*y.shape, *x.shape)) for y in results for x in inputs],
    )


def by_rows(recording: Recording, result: Value, inputs: Sequence[Value]) -> list[Value]:
    """One backward pass for each element of the result, as a graph loop."""
    block, saved = recording.pullback(Block(results=[result]), inputs)
    shape, shapes = views.shape_of(result), list(map(views.shape_of, inputs))
    count = size_product(shape)

    def fill_row(row: Value, *tables: Value) -> list[Value]:
        gradients = emit_instance(block, [*saved, *_unit([result], row)])
        return [_with_row(table, row, gradient) for table, gradient in zip(tables, gradients)]

    blank = [views.zeros(value.dtype, [count, *own]) for value, own in zip(inputs, shapes)]
    tables = repeat(count, blank, fill_row)
    return [views.reshape(table, *shape, *own) for table, own in zip(tables, shapes)]


def _by_columns(
    recording: Recording, results: list[Value], inputs: Sequence[Value], width: int
) -> list[Value]:
    """One forward pass for each `width` elements of the inputs, as a graph loop."""

    def fill_columns(index: Value, *tables: Value) -> list[Value]:
        directions = [_unit(inputs, index * width + k) for k in range(width)]
        tangents = emit_with_tangents(recording.again(Block(results=results)), inputs, directions)
        return _with_columns(tables, index * width, tangents)

    passes = (_starts(inputs)[-1] + (width - 1)) // width
    tables = repeat(passes, _blank(results, passes * width), fill_columns)
    return _by_input(tables, inputs, results)


def _starts(values: Sequence[Value]) -> list[Value]:
    """Where each begins if their elements are numbered in one run, and where the last ends."""
    return [*accumulate((size_product(views.shape_of(v)) for v in values), initial=views.ZERO)]


def _unit(values: Sequence[Value], position: Value | int) -> list[Value]:
    """Zeros like these, with a one at a position of that run."""
    units = []
    for value, start in zip(values, _starts(values)):
        offset, shape = as_value(position) - start, views.shape_of(value)
        places = views.iota(size_product(shape)) if shape else views.ZERO
        unit = cast(equal(places, offset), value.dtype, value.type.python)
        units.append(views.reshape(unit, *shape) if shape else unit)
    return units


def _with_row(table: Value, index: Value, row: Value) -> Value:
    return views.write(table, views.whole(table).at(0, index), cast(row, table.dtype))


def _blank(results: Sequence[Value], count: Value | int) -> list[Value]:
    """For each result, a table whose rows are its tangents."""
    return [views.zeros(result.dtype, [count, *views.shape_of(result)]) for result in results]


def _with_columns(tables: Sequence[Value], first: Value, found: list[list[Value]]) -> list[Value]:
    for k, tangents in enumerate(found):
        tables = [_with_row(table, first + k, row) for table, row in zip(tables, tangents)]
    return list(tables)


def _by_input(
    tables: list[Value], inputs: Sequence[Value], results: Sequence[Value]
) -> list[Value]:
    blocks, starts = [], _starts(inputs)
    for table, result in zip(tables, results):
        for value, start, end in zip(inputs, starts, starts[1:]):
            part = views.transpose(sliced(table, 0, start, end - start), [*range(1, table.rank), 0])
            shape = *views.shape_of(result), *views.shape_of(value)
            blocks.append(cast(views.reshape(part, *shape), value.dtype))
    return blocks
