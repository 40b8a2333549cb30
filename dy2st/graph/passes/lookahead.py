"""Computes before a loop, for all its trips at once, what waits for no earlier trip."""

from __future__ import annotations

from collections.abc import Callable

from dy2st.graph import dims
from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Constant, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import swapped
from dy2st.graph.ops.control import Loop, while_
from dy2st.graph.ops.elementwise import Elementwise, cast, maximum, minimum, multiply, power
from dy2st.graph.ops.linalg import matmul
from dy2st.graph.ops.reductions import reduce
from dy2st.graph.passes.trips import Trips, cell_of, is_at_one_cell

MIN_TRIPS, MAX_WIDENING = 16, 4
Test = Callable[[Node], bool]


def look_ahead(body: Block, is_vectorised: Test, is_slow: Test) -> None:
    for block in list(body.blocks()):
        for node in block.take_nodes():
            loop = Loop.of(node) if node.op is while_ else None
            if loop and loop.is_counted and dims.greatest(loop.limit.type.content) >= MIN_TRIPS:
                trips = Trips(loop.body, [loop.index])
                with Builder(block, lambda node=node: node.location).active():  # type: ignore[misc]
                    _tabulate_functions(loop, trips, is_vectorised, is_slow)
                    for inner in loop.body.nodes:
                        _tabulate_products(loop, trips, inner)
            block.nodes.append(node)


def _tabulate_functions(loop: Loop, trips: Trips, is_vectorised: Test, is_slow: Test) -> None:
    """A slow function of the trip's own elements runs in vectors, even beside a recurrence."""
    steps: dict[Value, Node] = {}
    for node in loop.body.nodes:
        if node.op is views.view and is_at_one_cell(node) and node.inputs[0] not in trips.inner:
            if trips.is_always_within(node) and any(trips.slopes(s) != (0,) for s in cell_of(node)):
                steps[node.output] = node
        elif isinstance(node.op, Elementwise) and not node.output.shape and is_vectorised(node):
            inner = [value for value in node.inputs if value in trips.inner]
            is_exact = node.op is not power and not node.output.type.is_int
            if inner and is_exact and all(value in steps for value in inner):
                steps[node.output] = node
    slow = [node for node in steps.values() if is_slow(node)]
    if not slow:
        return
    count, tables = maximum(loop.limit, 0), dict[Value, Value]()
    for value, node in steps.items():
        if node.op is views.view:
            slopes = [(trips.slopes(start) or (0,))[0] for start in cell_of(node)]
            starts = tuple(trips.at(start, [views.ZERO]) for start in cell_of(node))
            axes = tuple(0 if slope else None for slope in slopes)
            window = views.Window(axes, (count,), starts, tuple(Constant(n or 1) for n in slopes))
            tables[value] = views.read(node.inputs[0], window)
        elif node.op is cast:
            tables[value] = cast(tables[node.inputs[0]], value.dtype)
        else:
            tables[value] = node.op(*(tables.get(v, v) for v in node.inputs), **node.attrs)
    for node in loop.body.take_nodes():
        if node in slow:
            kind, table = node.output.type, tables[node.output]
            with Builder(loop.body).active():
                element = views.read(table, views.Window((None,), (), (loop.index,), (views.ONE,)))
            node.op, node.inputs = cast, [element]
            node.attrs = {"dtype": kind.dtype, "python": kind.python}
        loop.body.nodes.append(node)


def _tabulate_products(loop: Loop, trips: Trips, node: Node) -> None:
    """Successive lines of one matrix, each times another matrix, are one product of matrices."""
    terms = node.inputs[0].node if node.op is reduce and "ordered" in node.attrs else None
    if terms is None or terms.op is not multiply or terms.output.rank != 2:
        return
    (summed,) = node.attrs["axes"]
    line, sheet = sorted(terms.inputs, key=lambda factor: factor.shape[1 - summed] != 1)
    left, right = _lines(line, summed, trips), _lines(sheet, summed, trips)
    if left is None or right is None or line.shape[1 - summed] != 1 or sheet.shape[1 - summed] == 1:
        return
    (rows, row, _), (columns, column, width) = left, right
    is_whole = column == views.ZERO and width.type.content == columns.shape[1]
    # A triangle takes half of the product, which is still the quicker way.
    is_suffix = trips.slopes(column) == (1,) and _mentions(width.type.content, loop.index) == 1
    is_bounded = columns.type.guessed_size <= MAX_WIDENING * rows.type.guessed_size
    if row is not loop.index or not (is_whole or is_suffix) or not is_bounded:
        return
    if rows.shape[0] != columns.shape[0]:  # the check that they are equal is still to come
        return
    count = minimum(maximum(loop.limit, 0), views.dim(rows, axis=1))
    table = matmul(swapped(views.read(rows, views.whole(rows).along(1, 0, count))), columns)
    window = views.Window((None, 0), (width,), (row, column), (views.ONE,) * 2)
    node.op, node.inputs, node.attrs = views.view, [table, *window.numbers], {"axes": window.axes}


def _lines(operand: Value, summed: int, trips: Trips) -> tuple[Value, Value, Value] | None:
    """For a run of a matrix's whole lines: those lines as columns, its start and its length."""
    if operand not in trips.inner:
        matrix = swapped(operand) if summed else operand
        return matrix, views.ZERO, views.dim(matrix, axis=1)
    node = operand.node
    if node is None or node.op is not views.view or node.inputs[0] in trips.inner:
        return None
    matrix, window = node.inputs[0], views.window_of(node)
    if matrix.rank != 2 or window.axes.count(summed) != 1 or set(window.steps) != {views.ONE}:
        return None
    along = window.axes.index(summed)
    is_run = window.axes[1 - along] is not None or window.dims[1 - summed] == 1
    if not is_run or (window.starts[along], window.dims[summed]) != (
        views.ZERO,
        matrix.shape[along],
    ):
        return None
    return swapped(matrix) if along else matrix, window.starts[1 - along], window.shape[1 - summed]


def _mentions(size: dims.Dim, index: Value) -> int:
    (own,) = dims.symbols_of(index.type.content)
    symbols = dims.symbols_of(size)
    return symbols.count(own) + sum(_mentions(a, index) for s in symbols for a in s.arguments)
