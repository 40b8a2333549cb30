"""C for the array ops that are not fused: scatters, scans, searches and the like."""

from __future__ import annotations

from dy2st.backends.native.c.code import Place, held_as
from dy2st.backends.native.c.compiled_ufuncs import run_ufunc
from dy2st.backends.native.c.elements import address, assignment
from dy2st.backends.native.c.fourier import fourier
from dy2st.backends.native.c.lapack import factorise, qr
from dy2st.backends.native.c.ordering import argsort, interpolate, order_rows, sort
from dy2st.backends.native.c.products import matmul
from dy2st.backends.native.c.solvers import SOLVERS
from dy2st.backends.native.c.writer import Writer
from dy2st.backends.native.scalars import c_type, template
from dy2st.backends.native.schedule.coverage import FACTORISATIONS, is_small
from dy2st.graph import dims
from dy2st.graph.ir import Node

MIN_VECTOR_SEARCH = 64
"""From this length on, NumPy's search for an extreme is worth a call."""


def scatter(writer: Writer, node: Node) -> None:
    code, (target, values, *indices) = writer.code, node.inputs
    code.count_work(values)
    with code.loops(code.sizes(values)) as index:
        rank = indices[0].rank
        position = (*(writer.element(v, index[:rank]) for v in indices), *index[rank:])
        code.line(assignment(node, address(code, target, position), writer.element(values, index)))
    writer.hand_on(target, node.output)


def nonzero(writer: Writer, node: Node) -> None:
    """Counts first, so that few positions take little memory."""
    code, mask = writer.code, writer.stored(node.inputs[0])
    code.count_work(mask)
    given = f"{code.name(mask)}, {code.sizes(mask)[0]}"
    count = code.variable("int64_t", f"count_true({given})")
    room = code.variable("int64_t *", f"ctx->allocate(ctx, 8 * ({count.name} + 1))")
    code.line(f"find_true({given}, {room.name});")
    code.places[node.output] = Place(room, [count])


def cumsum(writer: Writer, node: Node) -> None:
    code, (source,), axis = writer.code, node.inputs, node.attrs["axis"]
    code.set_sizes(node.output, code.place(source).sizes)
    code.allocate(node.output)
    code.count_work(source)
    with code.loops(code.sizes(source)) as index:
        term = writer.element(source, index)
        before = address(
            code, node.output, (*index[:axis], f"({index[axis]} - 1)", *index[axis + 1 :])
        )
        total = str(template("add", source.dtype)).format(before, term)
        code.line(f"{address(code, node.output, tuple(index))} = {index[axis]} ? {total} : {term};")


def arg_reduce(writer: Writer, node: Node) -> None:
    code, (source,), axis = writer.code, node.inputs, node.attrs["axis"]
    terms, sizes = list(code.place(source).sizes), code.sizes(source)
    del terms[axis]
    writer.make_room(node.output, terms)
    if axis == source.rank - 1 and not dims.is_less(source.shape[axis], MIN_VECTOR_SEARCH):
        found = "&" * (not terms) + code.name(node.output)
        return order_rows(writer, node.attrs["kind"], writer.stored(source), found)
    code.count_work(source)
    with code.loops(sizes[:axis] + sizes[axis + 1 :]) as outer:
        best, found = (
            code.variable(c_type(source.dtype), "0").name,
            code.variable("int64_t", "0").name,
        )
        with code.loops([sizes[axis]]) as (i,):
            term = writer.element(source, [*outer[:axis], i, *outer[axis:]])
            holds = "<=" if node.attrs["kind"] == "argmax" else ">="  # the first NaN wins
            wins = f"!{i} || (!({term} {holds} {best}) && {best} == {best})"
            code.line(f"if ({wins}) {best} = {term}, {found} = {i};")
        result = address(code, node.output, tuple(outer)) if outer else code.name(node.output)
        code.line(f"{result} = {found};")


def searchsorted(writer: Writer, node: Node) -> None:
    code, (ordered, keys) = writer.code, node.inputs
    writer.make_room(node.output, code.place(keys).sizes)
    code.count_work(keys)
    with code.loops(code.sizes(keys)) as index:
        key = writer.element(keys, index)
        low, high = (code.variable("int64_t", end).name for end in ("0", code.sizes(ordered)[0]))
        with code.braces(f"while ({low} < {high})"):
            middle = code.variable("int64_t", f"({low} + {high}) / 2").name
            item = writer.element(ordered, [middle])
            is_left = node.attrs["side"] == "left"
            goes_on = f"SORTS_BEFORE({item}, {key})" if is_left else f"!SORTS_BEFORE({key}, {item})"
            code.line(f"if ({goes_on}) {low} = {middle} + 1; else {high} = {middle};")
        result = address(code, node.output, tuple(index)) if index else code.name(node.output)
        code.line(f"{result} = {low};")


def resize(writer: Writer, node: Node) -> None:
    code, (source, *shape), output = writer.code, node.inputs, node.output
    code.set_sizes(output, [code.place(size).data for size in shape])
    new_sizes, old_sizes = code.sizes(output), code.sizes(source)
    old, total = code.name(source), code.bytes_of(output)

    def copied() -> None:
        code.count_work(output)
        code.line(f"__builtin_memset({code.name(output)}, 0, {total});")
        with code.loops(
            [f"({a} < {b} ? {a} : {b})" for a, b in zip(new_sizes, old_sizes)]
        ) as index:
            code.line(
                f"{address(code, output, tuple(index))} = {address(code, source, tuple(index))};"
            )
        code.release(source)

    if is_small(source.type) or is_small(output.type):
        code.allocate(output)
        return copied()
    code.place(output).data = new = code.variable(held_as(output.type))
    same_rows = " && ".join(f"{a} == {b}" for a, b in zip(new_sizes[1:], old_sizes[1:]))
    with code.braces(f"if ({same_rows or 1})"):
        used, wanted = (code.variable("int64_t", code.bytes_of(v)).name for v in (source, output))
        code.line(f"{new.name} = ctx->reallocate(ctx, {old}, {used}, {wanted});")
        with code.braces(f"if ({wanted} > {used})"):
            code.line(f"__builtin_memset((char *){new.name} + {used}, 0, {wanted} - {used});")
    with code.braces("else"):
        code.line(f"{new.name} = ctx->allocate(ctx, {total});")
        copied()


ROUTINES = {
    **SOLVERS,
    "ufunc": run_ufunc,
    **dict.fromkeys(FACTORISATIONS, factorise),
    **{
        routine.__name__: routine
        for routine in (scatter, searchsorted, nonzero, cumsum, arg_reduce, resize, matmul)
    },
    **{routine.__name__: routine for routine in (sort, argsort, interpolate, fourier, qr)},
}
