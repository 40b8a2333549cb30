"""C for what needs order: sorts and extremes, by NumPy's own functions, and interpolation."""

from __future__ import annotations

import numpy as np

from dy2st.backends.native.c.code import product
from dy2st.backends.native.c.elements import address
from dy2st.backends.native.c.products import strided
from dy2st.backends.native.c.writer import Writer
from dy2st.graph.ir import Node, Value


def order_rows(writer: Writer, how: str, rows: Value, found: str) -> None:
    code, (*batch, length) = writer.code, writer.code.sizes(rows)
    given = f"DY_{how.upper()}, {np.dtype(rows.dtype.str).num}, {code.name(rows)}, {found}"
    code.count_work(rows)
    code.line(f"ctx->order_rows(ctx, {given}, {product(batch)}, {length});")


def sort(writer: Writer, node: Node) -> None:
    writer.hand_on(writer.copied(node.inputs[0]), node.output)
    order_rows(writer, "sort", node.output, "NULL")


def argsort(writer: Writer, node: Node) -> None:
    rows, how = writer.stored(node.inputs[0]), "stable_" * node.attrs["stable"] + "argsort"
    writer.make_room(node.output, writer.code.place(rows).sizes)
    order_rows(writer, how, rows, writer.code.name(node.output))


def interpolate(writer: Writer, node: Node) -> None:
    code, (points, *table, left, right) = writer.code, node.inputs
    code.define("interpolation", '#include "interpolation.h"')
    vectors = (strided(writer, vector) for vector in table)
    given = [f"(strided){{{first}, {step}}}" for first, (step,) in vectors]
    near = code.variable("int64_t", "0").name
    given += [*code.sizes(table[0]), code.name(left), code.name(right), f"&{near}"]
    writer.make_room(node.output, code.place(points).sizes)
    code.count_work(points)
    with code.loops(code.sizes(points)) as index:
        cell = address(code, node.output, tuple(index)) if index else code.name(node.output)
        code.line(f"{cell} = interpolated({', '.join([writer.element(points, index), *given])});")
