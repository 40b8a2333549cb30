"""Which nodes have a C form. Any other is a call back into NumPy."""

from __future__ import annotations

from dy2st.backends.native.scalars import has_halves, node_template, template
from dy2st.graph import dims
from dy2st.graph.ir import Node
from dy2st.graph.ops import views
from dy2st.graph.ops.compiled_ufuncs import compiled_ufunc, loop_of
from dy2st.graph.ops.elementwise import Elementwise
from dy2st.graph.ops.functions import function_of
from dy2st.graph.passes.products import MAX_UNROLLED, multiplications
from dy2st.graph.types import ArrayType, Type

MAX_INLINE_SYSTEM = 24
VECTOR_BYTES = 32
MAX_TILED = 1_000_000
"""Past this many multiplications in a product, it pays to copy parts of an operand together."""

_INLINE = ("solve", "slogdet", "cholesky", "det")
FACTORISATIONS = (*_INLINE, "eigh", "svd", "eig", "qr", "lstsq")
_MOVES = {
    *("dim", "view", "update", "reshape", "resize", "copy", "gather", "scatter", "if", "while"),
    *("call", "check", "undefined", "new_stack", "push", "pop", "watch", "stop_gradient"),
}
_ALWAYS = {
    *_MOVES,
    *("iota", "nonzero", "cumsum", "matmul", "poll", "sort", "argsort", "interpolate", "fourier"),
    *("substitute", "lu", "band_factors", "band_solve", "stencil"),
    *("compress", "sparse_product", "sparse_solve"),
}


def has_c_form(node: Node) -> bool:
    name = node.op.name
    if function := function_of(node):
        return all(map(has_c_form, function.body.walk()))
    if isinstance(node.op, Elementwise):
        return node_template(node) is not None
    if has_halves(node) and (name not in _MOVES or node.attrs.get("mode") == "add"):
        return False
    if node.op is compiled_ufunc:
        return loop_of(node) is not None
    if name == "reduce":
        return template(node.attrs["kind"], node.output.dtype) is not None
    if name == "lstsq":  # NumPy keeps an empty system from LAPACK
        return all(dims.least(size) > 0 for value in node.inputs for size in value.shape)
    if name in ("arg_reduce", "searchsorted"):
        return node.inputs[0].dtype.kind != "c"
    return name in _ALWAYS or name in FACTORISATIONS


def is_small_system(node: Node) -> bool:
    """Whether a factorisation is tried in line, before LAPACK."""
    sizes = [size for value in node.inputs for size in value.shape[-2:]]
    is_small = all(isinstance(size, int) and 0 < size <= MAX_INLINE_SYSTEM for size in sizes)
    return is_small and node.inputs[0].dtype.kind == "f" and node.op.name in _INLINE


def is_tiled(product: Node) -> bool:
    count, kind = multiplications(product), product.output.type
    if count is None or kind.dtype.kind != "f":
        return False
    return (
        MAX_UNROLLED < count <= MAX_TILED and kind.shape[-1] * kind.dtype.itemsize >= VECTOR_BYTES
    )


def keeps_rows(view: Node) -> bool:
    """Whether neighbours along a view's last axis are neighbours in memory."""
    window, last = views.window_of(view), view.output.rank - 1
    return (
        window.axes[-1:] == (last,)
        and window.axes.count(last) == 1
        and window.steps[-1] == views.ONE
    )


PARALLEL_WORK = 60_000
"""Less work than this is done before threads could agree on it."""


MAX_SMALL_SIZE = 64
"""An array of at most this many elements, known at compile time, lives on the C stack."""


def is_small(kind: Type) -> bool:
    size = kind.static_size if isinstance(kind, ArrayType) and kind.shape else None
    return size is not None and size <= MAX_SMALL_SIZE
