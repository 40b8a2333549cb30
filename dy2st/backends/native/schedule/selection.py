"""An `if` that only picks one of two arrays need not copy it: a pointer can be picked instead."""

from __future__ import annotations

from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import if_, while_
from dy2st.graph.ops.elementwise import where


def is_selection(node: Node) -> bool:
    """Whether this is a `where` with one test, for two whole arrays of one type."""
    return (
        node.op is where
        and not node.inputs[0].shape
        and node.inputs[1].is_array
        and node.inputs[1].type == node.inputs[2].type
    )


def select_by_pointer(body: Block) -> None:
    """Replace such results with selections, unless they are written or handed on."""
    consumed = {value for block in body.blocks() for value in block.results}
    for node in body.walk():
        consumed.update(
            node.inputs if node.op is while_ else (node.inputs[k] for k in node.op.consumes)
        )
    for block in list(body.blocks()):
        for node in block.take_nodes():
            block.nodes.append(node)
            for position, output in enumerate(node.outputs if node.op is if_ else ()):
                if output.is_array and output not in consumed:
                    _replace(node, position, Builder(block, lambda node=node: node.location))  # type: ignore[misc]


def _replace(node: Node, position: int, builder: Builder) -> None:
    inner = {value for block in node.blocks for value in block.defined()}
    yes, no = (block.results[position] for block in node.blocks)
    viewer = yes.node if yes in inner and no in inner and yes.op is no.op is views.view else None
    if viewer and no.node and views.window_of(viewer) == views.window_of(no.node):
        yes, no = viewer.inputs[0], no.node.inputs[0]
    numbers = viewer.inputs[1:] if viewer else []
    if not inner.isdisjoint([yes, no, *numbers]) or yes.type != no.type or not yes.shape:
        return
    last = builder.append(where, [node.inputs[0], yes, no], [yes.type])
    if viewer:
        last = builder.append(views.view, [last.output, *numbers], [yes.type], viewer.attrs)
    output, node.outputs[position] = (
        node.outputs[position],
        Value(node.outputs[position].type, node),
    )
    last.outputs, output.node = [output], last
