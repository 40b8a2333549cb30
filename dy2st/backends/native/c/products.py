"""Matrix products: unrolled when tiny, then in register tiles, then in panels, else by BLAS."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__

from dy2st.backends.native.c.code import Code, product
from dy2st.backends.native.c.elements import address, corner
from dy2st.backends.native.c.writer import Writer
from dy2st.backends.native.scalars import c_type
from dy2st.backends.native.schedule.coverage import (
    MAX_TILED,
    PARALLEL_WORK,
    VECTOR_BYTES,
    is_tiled,
    keeps_rows,
)
from dy2st.graph import dims
from dy2st.graph.ir import Node, Value
from dy2st.graph.ops import views
from dy2st.graph.passes.products import MAX_UNROLLED, multiplications

WIDE_BYTES = 64
REGISTERS = {VECTOR_BYTES: (12, 3), WIDE_BYTES: (24, 4)}
"""By their size: how many hold totals, and how many the part of a row of `b` that all read."""
BYTES_PER_OPERATION = 6
"""Of terms in a tile, in the time that a fused loop takes for one operation on one element."""
MIN_SHARED_ROWS = 4
MAX_IN_PANELS = 2**28 if __cpu_features__.get("AVX2") else 0
"""BLAS is as good past this many multiplications, and on other processors may use matrix units."""
MAX_PANEL_LENGTH = 1024
MIN_PANEL_ROWS, MIN_BAND, BAND = 8, 64, 128
"""Each band of rows copies the panels again, so a short one is made only to have work for two."""
_WEIGHTS = {"i": 1, "u": 1, "f": 1, "c": 4}
"""The real multiplications in one of each kind."""


def _direct_view(writer: Writer, value: Value) -> Node | None:
    node = value.node
    if node not in writer.plan.lazy or node.op is not views.view:
        return None
    return node if node.inputs[0].shape and not writer.plan.is_lazy(node.inputs[0]) else None


def _fixed_strides(writer: Writer, value: Value) -> list[int | None]:
    """The last two that `strided` gives, where they are known at compile time."""
    node = _direct_view(writer, value)
    base = node.inputs[0] if node else value
    moves = zip(node.attrs["axes"], views.window_of(node).steps) if node else None
    strides: list[dims.Dim] = [0] * value.rank
    for k, (axis, step) in enumerate(moves or ((k, views.ONE) for k in range(value.rank))):
        if axis is not None:
            strides[axis] += math.prod(base.shape[k + 1 :], start=step.type.content)
    return [stride if isinstance(stride, int) else None for stride in strides[-2:]]


def strided(writer: Writer, value: Value) -> tuple[str, list[str]]:
    """A pointer and strides in elements: into the array that it views, or else into a copy."""
    code, node = writer.code, _direct_view(writer, value)
    if node:
        base, window = node.inputs[0], views.window_of(node)
        sizes, terms = code.sizes(base), [["0"] for _ in value.shape]
        for k, (axis, step) in enumerate(zip(window.axes, window.steps)):
            if axis is not None:
                terms[axis].append(product([code.name(step), *sizes[k + 1 :]]))
        first = address(code, base, corner(code, window))
        return f"&{first}", [f"({' + '.join(parts)})" for parts in terms]
    stored = writer.stored(value)
    sizes = code.sizes(stored)
    return code.name(stored), [product(sizes[k + 1 :]) for k in range(value.rank)]


def matmul(writer: Writer, node: Node) -> None:
    code, (left, right), output = writer.code, node.inputs, node.output
    sizes = [code.place(v).sizes for v in node.inputs]
    batch = [b if size == 1 else a for size, a, b in zip(left.shape[:-2], *sizes)]
    writer.make_room(output, [*batch, sizes[0][-2], sizes[1][-1]])
    shape = (*left.shape[-2:], right.shape[-1])
    count, extents = multiplications(node), [*code.sizes(left)[-2:], code.sizes(right)[-1]]
    operands = [strided(writer, value) for value in (left, right, output)]
    code.count_work(output)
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
        if count and count * _WEIGHTS.get(output.dtype.kind, math.inf) <= MAX_UNROLLED:
            fixed = [step for value in (left, right) for step in _fixed_strides(writer, value)]
            _small_product(code, output.dtype, shape, pointers, strides, fixed)
        elif is_tiled(node) and _has_unit_step(writer, right):
            _tiled_product(code, output, shape, pointers, strides)
        elif _suits_panels(node) and not _is_symmetric(writer, left, right):
            with code.braces("if (PANELS_PAY)"):
                _panel_product(code, output, shape, pointers, strides)
            with code.braces("else"):
                _blas_product(writer, output.dtype, extents, pointers, strides)
        else:
            writer.uses_threads &= count is not None and count <= MAX_TILED
            _blas_product(writer, output.dtype, extents, pointers, strides)
        if (side := node.attrs.get("cotangent")) is not None:
            mend = code.define("mend", f"DEFINE_MEND(NAME, {c_type(output.dtype)}, {side})")
            code.line(f"{mend}({', '.join([*pointers, *extents, *strides[:4]])});")


def _small_product(
    code: Code,
    dtype: np.dtype,
    shape: tuple[Any, ...],
    pointers: list[str],
    strides: list[str],
    fixed: list[int | None],
) -> None:
    """One function for each shape and layout. Strides that are known become part of its text."""
    names = ["a_row", "a_step", "b_row", "b_step"]
    terms = [name if known is None else f"({known}L)" for name, known in zip(names, fixed)]
    multiply = {"F": "multiply_cf", "D": "multiply_c"}.get(dtype.char, "TIMES")
    parameters = ", ".join([c_type(dtype), multiply, *map(str, shape), *terms])
    function = code.define("product", f"DEFINE_PRODUCT(NAME, {parameters})")
    code.line(f"{function}({', '.join([*pointers, *strides[:4]])});")


def _has_unit_step(writer: Writer, matrix: Value) -> bool:
    node = matrix.node
    return not (node in writer.plan.lazy and node.op is views.view) or keeps_rows(node)


def _tile(rows: int, columns: int, itemsize: int, size: int) -> tuple[int, int]:
    """The rows and vectors, of `size` bytes, of the tile that covers a result soonest."""
    width, (totals, shared) = size // itemsize, REGISTERS[size]

    def time(tile: tuple[int, int]) -> float:
        count = math.ceil(rows / tile[0]) * math.ceil(columns / (tile[1] * width))
        return count * (max(math.prod(tile), 8, sum(tile)) + 2)

    tiles = ((r, v) for r in (8, 6, 4, 3, 2, 1) for v in (8, 4, 3, 2, 1) if r * v <= totals)
    fitting = ((r, v) for r, v in tiles if r <= rows and v * width <= columns)
    return min((it for it in fitting if it[0] == 1 or it[1] <= shared), key=time)


def _tiles(macro: str, dtype: np.dtype, rows: int, inner: int, columns: int, *rest: int) -> str:
    """The definition of a function, for the widest vectors that the processor suits."""

    def definition(size: int) -> str:
        numbers = size, *_tile(rows, columns, dtype.itemsize, size), inner, columns, *rest
        return f"{macro}(NAME, {c_type(dtype)}, {', '.join(map(str, numbers))})"

    if columns * dtype.itemsize < WIDE_BYTES:
        return definition(VECTOR_BYTES)
    wide, narrow = definition(WIDE_BYTES), definition(VECTOR_BYTES)
    return f"#ifdef __AVX512VBMI2__\n{wide}\n#else\n{narrow}\n#endif"


def _work(shape: tuple[int, ...], dtype: np.dtype) -> int:
    return math.prod(shape) * dtype.itemsize // BYTES_PER_OPERATION


def _tiled_product(
    code: Code, result: Value, shape: tuple[Any, ...], pointers: list[str], strides: list[str]
) -> None:
    """Threads share the rows, as they do those of the loops before and after."""
    (rows, inner, columns), dtype = shape, result.dtype
    work, chunks = _work(shape, dtype), 1
    while 2 * chunks * MIN_SHARED_ROWS <= rows and work >= PARALLEL_WORK * chunks**3:
        chunks *= 2
    text = _tiles("DEFINE_TILES", dtype, rows // chunks, inner, columns, columns)
    name = code.define("tiles", text)
    code.spend(work)
    if chunks == 1:
        return code.line(f"{name}({', '.join(pointers + strides[:3])}, 0, {rows});")
    _share(code, result, f"{name}(", pointers, strides[:3], f"{rows}, {chunks}")


def _suits_panels(node: Node) -> bool:
    count, dtype = multiplications(node), node.output.dtype
    if count is None or dtype.kind != "f" or not MAX_TILED < count <= MAX_IN_PANELS:
        return False
    rows, inner, columns = map(dims.least, (*node.inputs[0].shape[-2:], node.output.shape[-1]))
    is_wide = columns * dtype.itemsize >= 2 * WIDE_BYTES
    return is_wide and rows >= MIN_PANEL_ROWS and inner <= MAX_PANEL_LENGTH


def _is_symmetric(writer: Writer, left: Value, right: Value) -> bool:
    """Whether this looks like `a @ a.T`, of which BLAS computes only one half."""
    a, b = (node.inputs[0] if (node := _direct_view(writer, v)) else v for v in (left, right))
    is_mirrored = _fixed_strides(writer, left) == _fixed_strides(writer, right)[::-1]
    return a is b and is_mirrored and left.shape[-2] == right.shape[-1]


def _panel_product(
    code: Code, result: Value, shape: tuple[Any, ...], pointers: list[str], strides: list[str]
) -> None:
    (rows, inner, columns), dtype = shape, result.dtype
    bands = max(rows // BAND, min(rows // MIN_BAND, 2), 1)
    text = _tiles("DEFINE_PANELS", dtype, rows // bands, inner, columns, rows, bands)
    name = code.define("panels", text)
    code.spend(_work(shape, dtype))
    _share(code, result, f"{name}(ctx, ", pointers, strides[:4], f"{name}_pieces, {name}_chunks")


def _share(
    code: Code, result: Value, opening: str, pointers: list[str], strides: list[str], division: str
) -> None:
    """Have threads finish a call with the pointers, the strides and their own range."""
    code.shared_out.add(code.place(result).data)
    given = [code.variable(f"{c_type(result.dtype)} *", pointer) for pointer in pointers]
    given += [code.variable("int64_t", stride) for stride in strides]
    with code.outlined("") as kernel:
        code.line(f"{opening}{', '.join(map(code.text, given))}, low, high);")
    code.line(f"launch(ctx, {kernel['name']}, {kernel['arguments']}, {division});")


def _blas_product(
    writer: Writer,
    dtype: np.dtype,
    extents: list[str],
    pointers: list[str],
    strides: list[str],
) -> None:
    loop = writer.numpy_loop(np.matmul, f"{dtype.char * 2}->{dtype.char}")
    arguments = ", ".join(f"(char *)({pointer})" for pointer in pointers)
    steps = ", ".join(f"{stride} * {dtype.itemsize}" for stride in strides)
    writer.code.spend(f"{product(extents)} / 8")
    writer.code.line(
        f"{loop}.function((char *[]){{{arguments}}}, (intptr_t[]){{1, {', '.join(extents)}}}, "
        f"(intptr_t[]){{0, 0, 0, {steps}}}, {loop}.data);"
    )
