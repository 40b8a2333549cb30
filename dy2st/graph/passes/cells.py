"""Keeps in a register the cell that one trip of a loop writes and the next one reads."""

from __future__ import annotations

from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import Loop, select, undefined, while_
from dy2st.graph.ops.elementwise import cast
from dy2st.graph.passes.trips import Trips, cell_of, is_at_one_cell, is_within


def carry_cells(body: Block) -> None:
    """The store stays, but no trip waits for it."""
    for block in list(body.blocks()):
        for node in block.take_nodes():
            if node.op is while_:
                with Builder(block, lambda node=node: node.location).active():  # type: ignore[misc]
                    _carry(node)
            block.nodes.append(node)


def _carry(node: Node) -> None:
    loop = Loop.of(node)
    for initial, array, result in zip(loop.initials, loop.carried, loop.nexts):
        write = result.node
        if write is None or write.op is not views.update or not is_at_one_cell(write):
            continue
        trips = Trips(loop.body, [loop.index])
        reads = [
            read
            for read in loop.body.walk()
            if read.op is views.view and read.inputs[0] is array and follows(read, write, trips)
        ]
        if reads and write.attrs["mode"] == "set" and result in trips.inner:
            cell = Value(reads[0].output.type)
            node.inputs.append(_on_first_trip(reads[0], initial, loop, trips))
            node.add_output(cell.type)
            loop.body.params.append(cell)
            with Builder(loop.body).active():
                loop.body.results.append(cast(write.inputs[1], cell.dtype))
            for read in reads:
                read.op, read.inputs, read.attrs = (
                    cast,
                    [cell],
                    {"dtype": cell.dtype, "python": False},
                )


def follows(read: Node, write: Node, trips: Trips) -> bool:
    """Whether the read is of the cell that was written on the trip before."""
    return is_at_one_cell(read) and all(
        (slopes := trips.slopes(written)) is not None
        and trips.slopes(own) == slopes
        and written.type.content - own.type.content == slopes[0]
        for own, written in zip(cell_of(read), cell_of(write))
    )


def _on_first_trip(read: Node, array: Value, loop: Loop, trips: Trips) -> Value:
    """The loop may have no trips, and its own check may yet refuse the index."""
    kind = read.output.type

    def missing() -> list[Value]:
        return [undefined(kind=kind)]

    def if_within() -> list[Value]:
        cell = tuple(trips.at(start, [views.ZERO]) for start in cell_of(read))
        window = views.Window((None,) * len(cell), (), cell, (views.ONE,) * len(cell))
        is_there = is_within(cell, views.shape_of(array))
        return select(is_there, lambda: [views.read(array, window)], missing, [kind])

    return select(loop.limit > 0, if_within, missing, [kind])[0]
