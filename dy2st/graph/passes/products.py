"""Rules that turn a matrix product into one of another size, or into a sum that can be fused."""

from __future__ import annotations

from dy2st.graph import dims
from dy2st.graph.ir import Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import (
    expanded,
    indexed,
    length,
    size_product,
    sliced,
    swapped,
    with_length,
)
from dy2st.graph.ops.elementwise import Elementwise, scale
from dy2st.graph.ops.linalg import matmul
from dy2st.graph.ops.reductions import reduce

MAX_UNROLLED = 512
"""A product of at most this many multiplications is best left whole, and unrolled."""
MAX_DEPTH = 6


def multiplications(product: Node) -> int | None:
    """How many one product of matrices takes, if that is known."""
    left, right = product.inputs
    return left.type.with_shape((*left.shape[-2:], right.shape[-1])).static_size


def _is_tiny(product: Node) -> bool:
    count = multiplications(product)
    return count is not None and count <= MAX_UNROLLED


def once_for_equal_lines(node: Node) -> list[Value] | None:
    """Equal rows on the left give equal rows, as after a sum. So do equal columns on the right."""
    if _is_tiny(node):
        return None
    for side, axis in enumerate((-2, -1)):
        operands, size = list(node.inputs), node.output.shape[axis]
        if dims.least(size) < 1 or size == 1 or not _repeats(operands[side], axis):
            continue
        operands[side] = sliced(whole := operands[side], axis, 0, 1)
        line = matmul(*operands, **node.attrs)
        if line.node and line.op is matmul:
            (line,) = sum_of_products(line.node) or [line]
        return [views.broadcast_to(line, with_length(line, axis, length(whole, axis)))]
    return None


def outer_product(node: Node) -> list[Value] | None:
    """A cotangent that is the same along the summed axis is a factor of the other operand's sum."""
    side = node.attrs.get("cotangent")
    if side is None or 1 in node.output.shape[-2:] or _is_tiny(node):
        return None
    cotangent, other = node.inputs[side], node.inputs[1 - side]
    own, others = (-2, -1) if side else (-1, -2)
    if dims.least(cotangent.shape[own]) < 1 or not _repeats(cotangent, own):
        return None
    terms, axis = (swapped(other), own) if _is_transposed(other) else (other, others)
    total = reduce(terms, kind="add", axes=(other.rank + axis,), ordered=False)
    return [scale(sliced(cotangent, own, 0, 1), expanded(total, others))]


def _repeats(x: Value, axis: int, depth: int = MAX_DEPTH) -> bool:
    """Whether it is sure to be the same all along an axis, which is counted from the end."""
    if x.rank < -axis or x.shape[axis] == 1:
        return True
    if x.node is None or not depth:
        return False
    if x.op is not views.view:
        is_pointwise = isinstance(x.op, Elementwise)
        return is_pointwise and all(_repeats(it, axis, depth - 1) for it in x.node.inputs)
    base, followed = x.node.inputs[0], x.node.attrs["axes"]
    moving = (k for k, own in enumerate(followed) if own == x.rank + axis)
    return all(_repeats(base, k - base.rank, depth - 1) for k in moving)


def stack_as_rows(node: Node) -> list[Value] | None:
    """A stack of matrices times one matrix is one tall matrix times it."""
    left, right = node.inputs
    repeated = (
        views.window_of(right.node).repeated_axes if right.node and right.op is views.view else ()
    )
    is_one = all(size == 1 or axis in repeated for axis, size in enumerate(right.shape[:-2]))
    if left.rank == 2 or not is_one or left.shape[:-1] != node.output.shape[:-1] or _is_tiny(node):
        return None
    (*rows, inner), columns = views.shape_of(left), views.shape_of(right)[-1]
    while right.rank > 2:
        right = indexed(right, 0, 0)
    product = matmul(views.reshape(left, size_product(rows), inner), right, **node.attrs)
    return [views.reshape(product, *rows, columns)]


def sum_of_products(node: Node) -> list[Value] | None:
    """A product with a vector reads each element once, so it can share a pass with other work."""
    (left, right), side = node.inputs, node.attrs.get("cotangent")
    if 1 not in node.output.shape[-2:] or left.dtype.kind not in "fiu" or _is_tiny(node):
        return None
    # `A @ x` is `x @ A.T`, so whichever way the matrix lies in memory, the terms lie that way too.
    has_column = right.shape[-1] == 1
    matrix, vector = (left, right) if has_column else (right, left)
    is_flipped = _is_transposed(matrix)
    if is_flipped:
        matrix = swapped(matrix)
    else:
        vector = swapped(vector)
    factors = (matrix, vector) if has_column else (vector, matrix)
    terms = factors[0] * factors[1] if side is None else scale(factors[side], factors[1 - side])
    axis = left.rank - (1 if has_column != is_flipped else 2)
    total = reduce(terms, kind="add", axes=(axis,), ordered=False)
    return [expanded(total, -1 if has_column else -2)]


def _is_transposed(matrix: Value) -> bool:
    node = matrix.node
    return bool(node and node.op is views.view and node.attrs["axes"][-1:] == (matrix.rank - 2,))
