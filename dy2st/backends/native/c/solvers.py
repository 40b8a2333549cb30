"""Calls to the routines of `solvers.h`, which leave large systems to SciPy's BLAS and LAPACK."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from dy2st.backends.native.c.code import product
from dy2st.backends.native.c.elements import address
from dy2st.backends.native.c.writer import Writer
from dy2st.backends.native.scalars import c_type
from dy2st.graph import dims
from dy2st.graph.ir import Node, Value
from dy2st.graph.types import ArrayType

_PREFIXES = {"f": "s", "d": "d", "F": "c", "D": "z"}


def _routine(writer: Writer, library: str, name: str, like: Value) -> str:
    capsules = import_module(f"scipy.linalg.cython_{library}").__pyx_capi__
    writer.code.calls_lapack = True
    writer.loops.append(capsules[_PREFIXES[like.dtype.char] + name])
    return f"ctx->loops[{len(writer.loops) - 1}].function"


def _call(writer: Writer, name: str, typed_by: list[Value], *arguments: Any) -> str:
    def spelled(argument: Any) -> str:
        if isinstance(argument, Value):
            return writer.code.name(writer.stored(argument))
        return str(argument).lower() if isinstance(argument, bool) else argument

    types = ", ".join(c_type(value.dtype) for value in typed_by)
    function = writer.code.define(name, f"DEFINE_{name.upper()}(NAME, {types})")
    return f"{function}({', '.join(map(spelled, arguments))})"


def _start_as_copy(writer: Writer, result: Value, source: Value) -> None:
    code, source = writer.code, writer.stored(source)
    writer.make_room(result, code.place(source).sizes)
    code.copy_bytes(code.name(result), code.name(source), result)


def _clear(writer: Writer, array: Value) -> None:
    writer.code.line(
        f"__builtin_memset({writer.code.name(array)}, 0, {writer.code.bytes_of(array)});"
    )


def substitute(writer: Writer, node: Node) -> None:
    code, (right, matrix), x = writer.code, node.inputs, node.output
    _start_as_copy(writer, x, right)
    code.count_work(matrix)
    flags = [node.attrs[name] for name in ("lower", "unit", "transposed")]
    routines = [_routine(writer, "blas", name, x) for name in ("trsv", "trsm")]
    code.line(f"{_call(writer, 'substitute', [x], x, matrix, *code.sizes(x), *flags, *routines)};")


def lu(writer: Writer, node: Node) -> None:
    code, packed = writer.code, node.output
    _start_as_copy(writer, packed, node.inputs[0])
    for vector in node.outputs[1:]:
        writer.make_room(vector, code.place(packed).sizes[:1])
    code.count_work(packed)
    rest = code.sizes(packed)[0], _routine(writer, "lapack", "getrf", packed)
    code.line(f"{_call(writer, 'lu', [packed], *node.outputs, *rest)};")


def band_factors(writer: Writer, node: Node) -> None:
    code, (bands, below), (factors, pivots, ok) = writer.code, node.inputs, node.outputs
    (count, size), columns = code.sizes(bands), code.place(bands).sizes[1]
    writer.make_room(factors, [columns, code.variable("int64_t", f"{count} + {code.name(below)}")])
    writer.make_room(pivots, [columns])
    code.count_work(factors)
    rest = below, node.attrs["definite"], _routine(writer, "lapack", "gbtrf", bands)
    code.hold(
        ok, _call(writer, "band_factors", [bands], factors, pivots, bands, size, count, *rest)
    )


def band_solve(writer: Writer, node: Node) -> None:
    code, (right, bands, below, *factors), x = writer.code, node.inputs, node.output
    _start_as_copy(writer, x, right)
    code.count_work(factors[0])
    rest = *code.sizes(x), code.sizes(bands)[0], below, node.attrs["transposed"]
    code.line(f"{_call(writer, 'band_solve', [x], x, *factors, *rest)};")


def compress(writer: Writer, node: Node) -> None:
    code, (rows, columns, *shape), (slots, indices, starts) = writer.code, node.inputs, node.outputs
    (count,), (height, width), room = (
        code.sizes(rows),
        map(code.name, shape),
        Value(ArrayType(rows.dtype, (dims.unknown_size(),))),
    )
    sizes = count, count, f"{height} + 1", f"{count} + {height} + {width} + 1"
    for array, size in zip((slots, indices, starts, room), sizes):
        writer.make_room(array, [code.variable("int64_t", size)])
    writer.temporaries.append(room)
    code.count_work(room)
    used = _call(writer, "compress", [rows], *node.outputs, rows, columns, count, *shape, room)
    code.line(f"{code.sizes(indices)[0]} = {used};")


def sparse_product(writer: Writer, node: Node) -> None:
    code, (right, data, indices, starts, columns), y = writer.code, node.inputs, node.output
    rows, transposed = (
        code.variable("int64_t", f"{code.sizes(starts)[0]} - 1"),
        node.attrs["transposed"],
    )
    writer.make_room(
        y, [code.place(columns).data if transposed else rows, code.place(right).sizes[1]]
    )
    _clear(writer, y)
    code.count_work(data)
    rest = indices, starts, *code.sizes(data), rows.name, columns, code.sizes(y)[1], transposed
    code.hold(node.outputs[1], _call(writer, "sparse_product", [y, indices], y, right, data, *rest))


def sparse_solve(writer: Writer, node: Node) -> None:
    code, (right, *rest), x = writer.code, node.inputs, node.output
    transposed, moved = node.attrs["transposed"], Value(x.type)
    way = slice(None, None, -1 if transposed else 1)
    (first, last), triangles = rest[9:][way], [(rest[3:6], True), (rest[6:9], False)][way]
    for array in (x, moved):
        writer.make_room(array, code.place(right).sizes)
    writer.temporaries.append(moved)
    _clear(writer, moved)
    with code.loops(code.sizes(x)) as (i, j):
        place = address(code, moved, (writer.element(first, [i]), j))
        code.line(f"{place} = {writer.element(right, [i, j])};")
    for triangle, lower in triangles:
        code.count_work(triangle[0])
        given = moved, *triangle, *code.sizes(x), lower, transposed
        code.line(f"{_call(writer, 'sparse_substitute', [x], *given)};")
    with code.loops(code.sizes(x)) as (i, j):
        place = address(code, moved, (writer.element(last, [i]), j))
        code.line(f"{address(code, x, (i, j))} = {place};")


def stencil(writer: Writer, node: Node) -> None:
    """From the last axis along which there are several weights, memory is one long row."""
    code, (x, weights), y = writer.code, map(writer.stored, node.inputs), node.output
    sizes, taps = code.sizes(x), code.sizes(weights)
    writer.make_room(y, [code.variable("int64_t", f"{a} - {b} + 1") for a, b in zip(sizes, taps)])
    _clear(writer, y)
    axis = max((k for k, count in enumerate(weights.shape) if count != 1), default=0)
    row, corner = product(code.sizes(y)[axis:]), ("0",) * (y.rank - axis)
    with code.loops(code.sizes(y)[:axis]) as place, code.loops(taps[:axis]) as tap:
        shifted = [f"({i} + {k})" for i, k in zip(place, tap)]
        starts = zip((y, x, weights), (place, shifted, tap))
        pointers = [f"&{address(code, array, (*index, *corner))}" for array, index in starts]
        rest = row, taps[axis], product(sizes[axis + 1 :]), node.attrs["skips_zeros"]
        code.spend(f"{row} * {taps[axis]}")
        code.line(f"{_call(writer, 'stencil', [y], *pointers, *rest)};")


SOLVERS = {
    routine.__name__: routine
    for routine in (
        substitute,
        lu,
        compress,
        band_factors,
        band_solve,
        sparse_product,
        sparse_solve,
        stencil,
    )
}
