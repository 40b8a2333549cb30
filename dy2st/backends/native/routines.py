"""C for the array ops that are not fused: scatters, scans, searches and linear algebra."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from dy2st.backends.native.code import held_as, is_small, product
from dy2st.backends.native.elements import address, window_index
from dy2st.backends.native.kernels import assignment
from dy2st.backends.native.scalars import c_type, template
from dy2st.graph.ir import Node, Value
from dy2st.graph.ops import views

if TYPE_CHECKING:
    from dy2st.backends.native.program import ProgramWriter

MAX_INLINE_PRODUCT = 4096
"""Up to this many multiplications, a loop of our own beats a call to BLAS."""
THREADED_BLAS_PRODUCT = 2_000_000


def scatter(writer: ProgramWriter, node: Node) -> None:
    code, (target, values, *indices) = writer.code, node.inputs
    with code.loops(code.sizes(values)) as index:
        rank = indices[0].rank
        position = (*(writer.element(v, index[:rank]) for v in indices), *index[rank:])
        code.line(assignment(node, address(code, target, position), writer.element(values, index)))
    code.places[node.output] = code.place(target)


def nonzero(writer: ProgramWriter, node: Node) -> None:
    code, (mask,) = writer.code, node.inputs
    code.set_sizes(node.output, code.place(mask).sizes)
    code.allocate(node.output)
    count = code.variable("int64_t", "0")
    with code.loops(code.sizes(mask)) as (i,):
        code.line(f"{code.name(node.output)}[{count.name}] = {i};")
        code.line(f"{count.name} += {writer.element(mask, [i])};")
    code.place(node.output).sizes = [count]


def cumsum(writer: ProgramWriter, node: Node) -> None:
    code, (source,), axis = writer.code, node.inputs, node.attrs["axis"]
    code.set_sizes(node.output, code.place(source).sizes)
    code.allocate(node.output)
    with code.loops(code.sizes(source)) as index:
        term = writer.element(source, index)
        before = address(
            code, node.output, (*index[:axis], f"({index[axis]} - 1)", *index[axis + 1 :])
        )
        total = str(template("add", source.dtype)).format(before, term)
        code.line(f"{address(code, node.output, tuple(index))} = {index[axis]} ? {total} : {term};")


def arg_reduce(writer: ProgramWriter, node: Node) -> None:
    code, (source,), axis = writer.code, node.inputs, node.attrs["axis"]
    terms, sizes = list(code.place(source).sizes), code.sizes(source)
    del terms[axis]
    writer.make_room(node.output, terms)
    with code.loops(sizes[:axis] + sizes[axis + 1 :]) as outer:
        best, found = (
            code.variable(c_type(source.dtype), "0").name,
            code.variable("int64_t", "0").name,
        )
        with code.loops([sizes[axis]]) as (i,):
            term = writer.element(source, [*outer[:axis], i, *outer[axis:]])
            holds = "<=" if node.attrs["kind"] == "argmax" else ">="  # the first NaN wins
            code.line(
                f"if (!{i} || (!({term} {holds} {best}) && {best} == {best})) {best} = {term}, {found} = {i};"
            )
        result = address(code, node.output, tuple(outer)) if outer else code.name(node.output)
        code.line(f"{result} = {found};")


def resize(writer: ProgramWriter, node: Node) -> None:
    code, (source, *shape), output = writer.code, node.inputs, node.output
    code.set_sizes(output, [code.place(size).data for size in shape])
    new_sizes, old_sizes = code.sizes(output), code.sizes(source)
    old, total = code.name(source), code.bytes_of(output)

    def copied() -> None:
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
        code.line(
            f"if ({wanted} > {used}) __builtin_memset((char *){new.name} + {used}, 0, {wanted} - {used});"
        )
    with code.braces("else"):
        code.line(f"{new.name} = ctx->allocate(ctx, {total});")
        copied()


def _strided(writer: ProgramWriter, value: Value) -> tuple[str, list[str]]:
    """A pointer, and strides in elements: of the array itself if it is a plain view, else of a copy."""
    code, node = writer.code, value.node
    if (
        node in writer.plan.lazy
        and node.op is views.view
        and node.inputs[0].shape
        and not writer.plan.is_lazy(node.inputs[0])
    ):
        base, window = node.inputs[0], views.window_of(node)
        sizes, terms = code.sizes(base), [["0"] for _ in value.shape]
        for k, (axis, step) in enumerate(zip(window.axes, window.steps)):
            if axis is not None:
                terms[axis].append(product([code.name(step), *sizes[k + 1 :]]))
        corner = address(code, base, window_index(code, window, ("0",) * value.rank))
        return f"&{corner}", [f"({' + '.join(parts)})" for parts in terms]
    stored = writer.stored(value)
    sizes = code.sizes(stored)
    return code.name(stored), [product(sizes[k + 1 :]) for k in range(value.rank)]


def matmul(writer: ProgramWriter, node: Node) -> None:
    code, (left, right), output = writer.code, node.inputs, node.output
    sizes = [code.place(v).sizes for v in node.inputs]
    batch = [b if size == 1 else a for size, a, b in zip(left.shape[:-2], *sizes)]
    writer.make_room(output, [*batch, sizes[0][-2], sizes[1][-1]])
    shape = (*left.shape[-2:], right.shape[-1])
    count = math.prod(shape) if all(isinstance(size, int) for size in shape) else None
    operands = [_strided(writer, value) for value in (left, right, output)]
    with code.loops(code.sizes(output)[:-2]) as index:
        pointers = [
            " + ".join(
                [
                    pointer,
                    *(
                        f"{i} * {step}"
                        for i, step, size in zip(index, strides, value.shape)
                        if size != 1
                    ),
                ]
            )
            for (pointer, strides), value in zip(operands, (left, right, output))
        ]
        strides = [stride for _, own in operands for stride in own[-2:]]
        if count is not None and count <= MAX_INLINE_PRODUCT and output.dtype.kind in "fiu":
            _small_product(writer, output.dtype, shape, pointers, strides)
        else:
            writer.uses_threads &= count is not None and count < THREADED_BLAS_PRODUCT
            extents = [*code.sizes(left)[-2:], code.sizes(right)[-1]]
            _blas_product(writer, output.dtype, extents, pointers, strides)


def _small_product(
    writer: ProgramWriter,
    dtype: np.dtype,
    shape: tuple[int, ...],
    pointers: list[str],
    strides: list[str],
) -> None:
    """One function for each shape and layout. Strides that are known become part of its text."""
    ctype, (rows, inner, columns) = c_type(dtype), shape
    unknown = [k for k, stride in enumerate(strides[:4]) if any(c in stride for c in "va")]
    s = [f"s{k}" if k in unknown else stride for k, stride in enumerate(strides)]
    parameters = "".join(f", int64_t s{k}" for k in unknown)
    text = f"""static __attribute__((noinline)) void NAME(const {ctype} *a, const {ctype} *b, {ctype} *restrict c{parameters}) {{
    for (int64_t i = 0; i < {rows}; i++) {{
        {ctype} row[{columns or 1}] = {{0}};
        #pragma GCC unroll {min(inner, 8) or 1}
        for (int64_t k = 0; k < {inner}; k++)
            #pragma GCC unroll {8 if columns <= 8 else 1}
            for (int64_t j = 0; j < {columns}; j++) row[j] += a[i * {s[0]} + k * {s[1]}] * b[k * {s[2]} + j * {s[3]}];
        for (int64_t j = 0; j < {columns}; j++) c[i * {columns} + j] = row[j];
    }}
}}"""
    writer.code.line(
        f"{writer.code.define('product', text)}({', '.join([*pointers, *(strides[k] for k in unknown)])});"
    )


def _blas_product(
    writer: ProgramWriter,
    dtype: np.dtype,
    extents: list[str],
    pointers: list[str],
    strides: list[str],
) -> None:
    loop = writer.numpy_loop(np.matmul, f"{dtype.char * 2}->{dtype.char}")
    arguments = ", ".join(f"(char *)({pointer})" for pointer in pointers)
    steps = ", ".join(f"{stride} * {dtype.itemsize}" for stride in strides)
    writer.code.line(f"burn(ctx, {product(extents)} / 8);")
    writer.code.line(
        f"{loop}.function((char *[]){{{arguments}}}, (intptr_t[]){{1, {', '.join(extents)}}}, "
        f"(intptr_t[]){{0, 0, 0, {steps}}}, {loop}.data);"
    )


def _scratch_copy(writer: ProgramWriter, matrix: Value, into: str | None = None) -> str:
    code = writer.code
    name = into or code.local_array(matrix.dtype, matrix.type.static_size).name
    with code.loops(code.sizes(matrix)) as (i, j):
        code.line(f"{name}[{i} * {matrix.shape[1]} + {j}] = {writer.element(matrix, [i, j])};")
    return name


def solve(writer: ProgramWriter, node: Node) -> None:
    code, (matrix, right), (solution, is_regular) = writer.code, node.inputs, node.outputs
    ctype, suffix = c_type(matrix.dtype), "f" * (matrix.dtype.itemsize == 4)
    writer.make_room(solution, code.place(right).sizes)
    code.declare(is_regular)
    call = f"solve{suffix}(a, b, {right.shape[0]}, {right.shape[1]})"
    name = code.define("solve", f"static bool NAME({ctype} *a, {ctype} *b) {{ return {call}; }}")
    arguments = _scratch_copy(writer, matrix), _scratch_copy(writer, right, code.name(solution))
    code.line(f"{code.name(is_regular)} = {name}({', '.join(arguments)});")


def slogdet(writer: ProgramWriter, node: Node) -> None:
    code, (matrix,), suffix = writer.code, node.inputs, "f" * (node.output.dtype.itemsize == 4)
    for output in node.outputs:
        code.declare(output)
    sign, logarithm = map(code.name, node.outputs)
    code.line(
        f"{logarithm} = log_determinant{suffix}({_scratch_copy(writer, matrix)}, &{sign}, {matrix.shape[0]});"
    )


ROUTINES = {
    routine.__name__: routine
    for routine in (scatter, nonzero, cumsum, arg_reduce, resize, matmul, solve, slogdet)
}
