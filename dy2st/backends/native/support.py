"""Which nodes have a C form. Any other is a call back into NumPy."""

from __future__ import annotations

from dy2st.backends.native.scalars import node_template, template
from dy2st.graph.ir import Node
from dy2st.graph.ops.elementwise import Elementwise

MAX_INLINE_SYSTEM = 24

_ALWAYS = {
    *("dim", "view", "update", "reshape", "resize", "iota", "copy", "gather", "scatter", "nonzero"),
    *("cumsum", "matmul", "if", "while", "call", "check", "undefined", "new_stack", "push", "pop"),
    *("watch", "stop_gradient"),
}


def has_c_form(node: Node) -> bool:
    name = node.op.name
    if isinstance(node.op, Elementwise):
        return node_template(node) is not None
    if name == "reduce":
        return template(node.attrs["kind"], node.output.dtype) is not None
    if name == "arg_reduce":
        return node.inputs[0].dtype.kind != "c"
    if name in ("solve", "slogdet"):
        sizes = [size for value in node.inputs for size in value.shape[-2:]]
        is_small = all(isinstance(size, int) and 0 < size <= MAX_INLINE_SYSTEM for size in sizes)
        return is_small and node.inputs[0].dtype.kind == "f" and node.inputs[0].rank == 2
    return name in _ALWAYS
