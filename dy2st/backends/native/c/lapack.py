"""Factorisations: by the loops of NumPy's own gufuncs, after a try in line if they are small."""

from __future__ import annotations

import re

import numpy as np
from numpy.linalg import _umath_linalg

from dy2st.backends.native.c.code import Code, Term, product
from dy2st.backends.native.c.elements import address
from dy2st.backends.native.c.writer import Writer
from dy2st.backends.native.schedule.coverage import is_small_system
from dy2st.graph import dims
from dy2st.graph.ir import Constant, Node, Value
from dy2st.graph.types import ArrayType


def _gufunc(node: Node) -> np.ufunc:
    name, attrs = node.op.name, node.attrs
    if name == "cholesky":
        name = "cholesky_lo"
    elif name == "eigh":
        name = ("eigh" if attrs["vectors"] else "eigvalsh") + (
            "_up" if attrs.get("upper") else "_lo"
        )
    elif name == "eig":
        name = "eig" if attrs["vectors"] else "eigvals"
    elif name == "svd":
        name = {"values": "svd", "reduced": "svd_s", "full": "svd_f"}[attrs["mode"]]
    return getattr(_umath_linalg, name)


def _cores(gufunc: np.ufunc) -> list[list[str]]:
    return [re.findall(r"\w+", core) for core in re.findall(r"\(.*?\)", str(gufunc.signature))]


def _least(code: Code, *sizes: Term) -> Term:
    return code.variable("int64_t", "{0} < {1} ? {0} : {1}".format(*map(code.text, sizes)))


def factorise(writer: Writer, node: Node) -> None:
    """An op's results are those of its gufunc, and then perhaps whether it succeeded."""
    code, gufunc = writer.code, _gufunc(node)
    batch, sizes = code.place(node.inputs[0]).sizes[:-2], dict[str, Term]()
    for value, core in zip(node.inputs, cores := _cores(gufunc)):
        sizes |= zip(core, code.place(value).sizes[-2:])
    if "p" in str(gufunc.signature):
        sizes["p"] = _least(code, sizes["m"], sizes["n"])
    results = node.outputs[: gufunc.nout]
    for result, core in zip(results, cores[gufunc.nin :]):
        writer.make_room(result, [*batch, *(sizes[axis] for axis in core)])

    given = [*map(writer.stored, node.inputs), *results]
    operands = [_in_double_precision(writer, value) for value in given]
    for wide, value in zip(operands[: gufunc.nin], given):
        _convert(code, wide, value)
    succeeded = _run(writer, node, gufunc, operands, sizes)
    for result, wide in zip(results, operands[gufunc.nin :]):
        _convert(code, result, wide)
    for flag in node.outputs[gufunc.nout :]:
        code.hold(flag, succeeded)


def qr(writer: Writer, node: Node) -> None:
    """One gufunc overwrites the matrix with R and some reflections, and another makes Q."""
    code, matrix, (q, r, flag) = writer.code, writer.stored(node.inputs[0]), node.outputs
    *batch, rows, columns = code.place(matrix).sizes
    rank, dtype = _least(code, rows, columns), np.promote_types(matrix.dtype, float)
    packed = _room(writer, ArrayType(dtype, matrix.shape), [*batch, rows, columns])
    scales = _room(
        writer, ArrayType(dtype, (*matrix.shape[:-2], dims.unknown_size())), [*batch, rank]
    )
    inner, sizes = rows if node.attrs["complete"] else rank, {"m": rows, "n": columns}
    writer.make_room(q, [*batch, rows, inner])
    writer.make_room(r, [*batch, inner, columns])
    _convert(code, packed, matrix)
    code.hold(
        flag, _run(writer, node, _umath_linalg.qr_r_raw, [packed, scales], sizes | {"p": rank})
    )
    if q not in writer.plan.freed[node]:
        operands = [packed, scales, _in_double_precision(writer, q)]
        with code.braces(f"if ({code.text(inner)} > {code.text(rank)})"):
            _run(writer, node, _umath_linalg.qr_complete, operands, sizes)
        with code.braces("else"):
            _run(writer, node, _umath_linalg.qr_reduced, operands, sizes | {"k": rank})
        _convert(code, q, operands[2])
    with code.loops(code.sizes(r)) as index:
        upper = f"{index[-2]} <= {index[-1]} ? {address(code, packed, tuple(index))} : 0"
        code.line(f"{address(code, r, tuple(index))} = {upper};")


def _run(
    writer: Writer,
    node: Node,
    gufunc: np.ufunc,
    operands: list[Value],
    terms: dict[str, Term],
) -> str:
    code, cores = writer.code, _cores(gufunc)
    sizes = {axis: code.text(term) for axis, term in terms.items()}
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
        code.calls_lapack = True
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
    if value.dtype.kind == "i" or (dtype == value.dtype and not isinstance(value, Constant)):
        return value
    return _room(writer, ArrayType(dtype, value.shape), writer.code.place(value).sizes)


def _room(writer: Writer, kind: ArrayType, sizes: list[Term]) -> Value:
    writer.make_room(value := Value(kind), sizes)
    writer.temporaries += [value] if value.shape else []
    return value


def _pointer(code: Code, value: Value) -> str:
    return code.name(value) if value.shape else f"(&{code.name(value)})"


def _convert(code: Code, target: Value, source: Value) -> None:
    if target is not source and not source.shape:
        code.line(f"{code.name(target)} = {code.name(source)};")
    elif target is not source:
        with code.loops([product(code.sizes(source))]) as (i,):
            code.line(f"{_pointer(code, target)}[{i}] = {_pointer(code, source)}[{i}];")
