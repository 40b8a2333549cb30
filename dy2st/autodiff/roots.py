"""Cancels roots against squares, so that `norm(x)**2` and `abs(x)**2` are smooth at zero.

The value stays as it was computed. Only its slopes are taken from the cancelled form.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Node, Value, is_constant
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops import views
from dy2st.graph.ops.indexing import gather
from dy2st.graph.ops.models import sloped_like

MAX_FACTORS = 4
_MOVES = {views.view, views.reshape, gather, ops.cast}
_LINEAR_OPERANDS = {ops.multiply: (0, 1), ops.divide: (0,), ops.negative: (0,)}


def cancel_roots(forward: Block) -> None:
    for block in list(forward.blocks()):
        rewritten = Builder(Block())
        for node in block.nodes:
            rewritten.block.nodes.append(node)
            with rewritten.active(), rewritten.at(node.location):
                if (model := _cancelled(node)) is not None:
                    _give_slopes(rewritten, node, model)
        block.nodes = rewritten.block.nodes


def _give_slopes(builder: Builder, node: Node, model: Value) -> None:
    """The mark takes the node's result over, so that no user of it has to change."""
    result = node.outputs.pop()
    result.node = builder.append(sloped_like, [node.add_output(result.type), model], [])
    result.node.outputs.append(result)


def _cancelled(node: Node) -> Value | None:
    if node.op not in (ops.multiply, ops.power) or node.output.dtype.kind not in "fc":
        return None
    if node.op is ops.multiply:
        return _product(*node.inputs)
    base, exponent = node.inputs
    square = _product(base, base)
    if square is None or is_constant(exponent, 2):
        return square
    is_zero = ops.logical_not(base)  # elsewhere the square might overflow
    return ops.where(is_zero, square ** (exponent * 0.5), base**exponent)


def _product(left: Value, right: Value) -> Value | None:
    """The product without a root that both are multiples of, if they have one."""
    others = dict(_multiples(right))
    for root, times_left in _multiples(left):
        if root in others:
            return times_left(others[root](_square(root)))
    return None


def _multiples(
    value: Value, depth: int = MAX_FACTORS
) -> Iterator[tuple[Value, Callable[..., Value]]]:
    """Each root that is a factor of a value, with a function that applies the other factors."""
    if _is_root(value):
        yield value, lambda x: x
    elif (node := value.node) and depth:
        for position in _LINEAR_OPERANDS.get(node.op, ()):  # type: ignore[call-overload]
            for root, inner in _multiples(node.inputs[position], depth - 1):
                yield root, lambda x, at=position, inner=inner: _with_operand(node, at, inner(x))


def _with_operand(node: Node, position: int, operand: Value) -> Value:
    return node.op(*node.inputs[:position], operand, *node.inputs[position + 1 :], **node.attrs)


def _is_root(value: Value) -> bool:
    if (node := value.node) is None or value.dtype.kind not in "fc":
        return False
    if node.op is sloped_like:
        return _is_root(node.inputs[1])
    if node.op in _MOVES:
        return node.inputs[0].dtype.kind == value.dtype.kind and _is_root(node.inputs[0])
    is_half_power = node.op is ops.power and is_constant(node.inputs[1], 0.5)
    return is_half_power or node.op in (ops.sqrt, ops.absolute, ops.hypot)


def _square(root: Value) -> Value:
    node = root.node
    assert node is not None
    x, y = node.inputs[0], node.inputs[-1]
    if node.op in _MOVES:
        return _with_operand(node, 0, _square(x))
    if node.op is sloped_like:
        return _square(y)
    if node.op is ops.hypot:
        return x * x + y * y
    if node.op is ops.absolute:
        real = ops.cast(x, root.dtype, root.type.python)
        return real * real + ops.imag(x) * ops.imag(x) if x.dtype.kind == "c" else x * x
    return x
