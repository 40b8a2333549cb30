"""Single elements of arrays, for routines that write their own loops. An index is C text."""

from __future__ import annotations

from collections.abc import Sequence

from dy2st.backends.native.c.code import Code, offset
from dy2st.backends.native.c.printing import Printer
from dy2st.backends.native.loops.building import lets
from dy2st.backends.native.loops.expressions import Index, Named, in_order
from dy2st.backends.native.loops.lowering import Lowering
from dy2st.backends.native.scalars import template
from dy2st.graph.ir import Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.indexing import INDEX


def corner(code: Code, window: views.Window) -> list[str]:
    return list(map(code.name, window.starts))


def address(code: Code, value: Value, index: Sequence[str]) -> str:
    """An element of a stored array, which can be assigned to."""
    return f"{code.name(value)}[{offset(index, code.sizes(value))}]"


def element_of(code: Code, lazy: set[Node], value: Value, index: Sequence[str]) -> str:
    """Read one element of any array, here and now."""
    point = tuple(Index.of(Named(INDEX, variable=f"({text})")) for text in index)
    element, printer = Lowering(lazy).element(value, point), Printer(code)
    printer.print(lets(in_order([element])))
    return printer.text(element)


def assignment(node: Node, cell: str, value: str) -> str:
    """The statement by which an `update` or a `scatter` stores one element."""
    if node.attrs["mode"] == "add":
        value = str(template("add", node.output.dtype)).format(cell, value)
    return f"{cell} = {value};"
