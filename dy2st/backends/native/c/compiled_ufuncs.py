"""A compiled ufunc: one call of its own inner loop, by pointer."""

from __future__ import annotations

from dy2st.backends.native.c.code import product
from dy2st.backends.native.c.writer import Writer
from dy2st.backends.native.scalars import element_type
from dy2st.graph.ir import Node, Value
from dy2st.graph.ops.compiled_ufuncs import loop_of

COST = 40
"""The work that one element is taken to be."""


def run_ufunc(writer: Writer, node: Node) -> None:
    code, (*results, succeeded) = writer.code, node.outputs
    operands = list(map(writer.stored, node.inputs))
    sizes = next((code.place(value).sizes for value in operands if value.shape), [])
    for result in results:
        writer.make_room(result, sizes)

    def pointer(value: Value) -> str:
        if value.shape:
            return code.name(value)
        if value in results:
            return f"&{code.name(value)}"
        return f"&({element_type(value.dtype)}){{{code.name(value)}}}"

    loop = writer.numpy_loop(node.attrs["function"], str(loop_of(node)))
    count, values = product(list(map(code.text, sizes))), [*operands, *results]
    pointers = ", ".join(f"(char *){pointer(value)}" for value in values)
    steps = ", ".join(str(value.dtype.itemsize * bool(value.shape)) for value in values)
    if sizes:
        code.spend(f"{count} * {COST}")
    arguments = f"(char *[]){{{pointers}}}, {count}, (intptr_t[]){{{steps}}}"
    code.hold(succeeded, f"ctx->run_loop(ctx, &{loop}, {arguments})")
