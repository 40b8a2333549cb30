"""Factorisations: by the loops of NumPy's own gufuncs, after a try in line if they are small."""

from __future__ import annotations

import re

import numpy as np
from numpy.linalg import _umath_linalg

from dy2st.backends.native.c.code import Code, Term, product
from dy2st.backends.native.c.writer import Writer
from dy2st.backends.native.schedule.coverage import is_small_system
from dy2st.graph.ir import Node, Value
from dy2st.graph.types import ArrayType


def _gufunc(node: Node) -> np.ufunc:
    name, attrs = node.op.name, node.attrs
    if name == "cholesky":
        name = "cholesky_lo"
    elif name == "eigh":
        name = ("eigh" if attrs["vectors"] else "eigvalsh") + (
            "_up" if attrs.get("upper") else "_lo"
        )
    elif name == "svd":
        name = {"values": "svd", "reduced": "svd_s", "full": "svd_f"}[attrs["mode"]]
    return getattr(_umath_linalg, name)


def factorise(writer: Writer, node: Node) -> None:
    """An op's results are those of its gufunc, and then perhaps whether it succeeded."""
    code, gufunc = writer.code, _gufunc(node)
    cores = [re.findall(r"\w", core) for core in re.findall(r"\(.*?\)", str(gufunc.signature))]
    batch, sizes = code.place(node.inputs[0]).sizes[:-2], dict[str, Term]()
    for value, core in zip(node.inputs, cores):
        sizes |= zip(core, code.place(value).sizes[-2:])
    if node.op.name == "svd":
        sizes["p"] = code.variable(
            "int64_t", "{0} < {1} ? {0} : {1}".format(*map(code.text, sizes.values()))
        )
    results = node.outputs[: gufunc.nout]
    for result, core in zip(results, cores[gufunc.nin :]):
        writer.make_room(result, [*batch, *(sizes[axis] for axis in core)])

    given = [*map(writer.stored, node.inputs), *results]
    operands = [_in_double_precision(writer, value) for value in given]
    for wide, value in zip(operands[: gufunc.nin], given):
        _convert(code, wide, value)
    succeeded = _run(writer, node, operands, cores, {k: code.text(v) for k, v in sizes.items()})
    for result, wide in zip(results, operands[gufunc.nin :]):
        _convert(code, result, wide)
    for flag in node.outputs[gufunc.nout :]:
        code.hold(flag, succeeded)


def _run(
    writer: Writer,
    node: Node,
    operands: list[Value],
    cores: list[list[str]],
    sizes: dict[str, str],
) -> str:
    code, gufunc = writer.code, _gufunc(node)
    types = "".join(value.dtype.char for value in operands)
    loop = writer.numpy_loop(gufunc, f"{types[: gufunc.nin]}->{types[gufunc.nin :]}")
    extents = [[sizes[axis] for axis in core] for core in cores]
    strides = [
        [product([*own[k:], str(value.dtype.itemsize)]) for k in range(len(own) + 1)]
        for value, own in zip(operands, extents)
    ]
    steps = [own[0] for own in strides] + [step for own in strides for step in own[1:]]
    pointers, count = [_pointer(code, v) for v in operands], product(code.sizes(operands[0])[:-2])
    succeeded = code.variable("bool", "true").name

    def by_numpy(pointers: list[str], count: str) -> str:
        arguments = ", ".join(f"(char *)({pointer})" for pointer in pointers)
        return (
            f"{succeeded} &= ctx->factorise(ctx, &{loop}, (char *[]){{{arguments}}}, "
            f"(intptr_t[]){{{', '.join([count, *sizes.values()])}}}, "
            f"(intptr_t[]){{{', '.join(steps)}}});"
        )

    if not is_small_system(node):
        code.spend(f"{product([count, *extents[0], sizes['m']])} + 1000")
        code.line(f"if ({count}) {by_numpy(pointers, count)}")
        return succeeded
    names = [f"p{k}" for k in range(len(operands))]
    call = f"small_{node.op.name}({', '.join([*names, *sizes.values()])})"
    parameters = ", ".join(f"double *{name}" for name in names)
    attempt = code.define("small", f"static bool NAME({parameters}) {{ return {call}; }}")
    code.count_work(operands[0])
    with code.loops([count]) as (i,):
        pointers = [f"{start} + {product([i, *own])}" for start, own in zip(pointers, extents)]
        code.line(f"if (UNLIKELY(!{attempt}({', '.join(pointers)}))) {by_numpy(pointers, '1')}")
    return succeeded


def _in_double_precision(writer: Writer, value: Value) -> Value:
    """Room for a value in the precision that NumPy computes in, or itself if it has that."""
    dtype = np.promote_types(value.dtype, float)
    if dtype == value.dtype:
        return value
    wide = Value(ArrayType(dtype, value.shape))
    writer.make_room(wide, writer.code.place(value).sizes)
    writer.temporaries += [wide] if wide.shape else []
    return wide


def _pointer(code: Code, value: Value) -> str:
    return code.name(value) if value.shape else f"(&{code.name(value)})"


def _convert(code: Code, target: Value, source: Value) -> None:
    if target is not source:
        with code.loops([product(code.sizes(source))]) as (i,):
            code.line(f"{_pointer(code, target)}[{i}] = {_pointer(code, source)}[{i}];")
