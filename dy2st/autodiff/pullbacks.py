"""Backward passes that can run any number of times, anywhere: each replays its forward pass."""

from __future__ import annotations

from collections.abc import Sequence

from dy2st.autodiff.activity import active_values
from dy2st.autodiff.rerun import record
from dy2st.autodiff.reverse import emit_with_gradient
from dy2st.errors import ConversionError
from dy2st.graph.builder import Builder, current
from dy2st.graph.copying import Copier, emit_instance
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops.conditions import shape_of
from dy2st.graph.ops.control import watch
from dy2st.graph.ops.elementwise import less, less_equal, number_like
from dy2st.graph.ops.views import broadcast_to
from dy2st.graph.passes.dead_code import remove_dead_code

_LINEAR = {
    *("add", "subtract", "negative", "conjugate", "cast", "imag", "complex", "where"),
    *("view", "update", "reshape", "resize", "copy", "gather", "scatter", "cumsum", "fourier"),
    *("push", "pop", "watch", "sloped_like"),
}


class Recording:
    """Emits a forward pass, and keeps what is needed to run it again."""

    def __init__(self, forward: Block, inputs: Sequence[Value]) -> None:
        self.inputs, self.defined = inputs, forward.defined()
        self.replay = record(Block([], forward.nodes, self.defined))
        current().splice(forward)

    def pullback(self, outputs: Block) -> tuple[Block, list[Value]]:
        """The backward pass from some results, which `outputs` takes from the forward's values.

        It is a block that captures nothing. Its params are the saved values, which are returned
        with it, and then a cotangent for each result. Its results are those of the inputs.
        """
        block = Block([Value(result.type) for result in outputs.results])
        with Builder(block).active() as builder:
            with builder.inside(Block()) as again:
                replayed = Copier().inline(self.replay, self.replay.params)
                results = Copier(dict(zip(self.defined, replayed))).inline(outputs)
            block.results = emit_with_gradient(again, self.inputs, list(zip(results, block.params)))
        remove_dead_code(block)
        saved = block.captures()
        block.params[:0] = saved
        with Builder(Block()).active():
            return Copier().block(block), saved


def emit_transpose(
    pullback: Block, saved: Sequence[Value], results: Sequence[Value], tangents: Sequence[Value]
) -> list[Value]:
    """The tangents of the results. A pullback is linear, so this is its own gradient, anywhere.

    Anywhere but at zero, that is, where the rules would take every result to be unused.
    """
    cotangents = [watch(_ones_like(result)) for result in results]
    with current().inside(Block()) as linear:
        gradients = emit_instance(pullback, [*saved, *cotangents])
    _require_linear(linear, active_values(linear, cotangents, gradients))
    return emit_with_gradient(linear, cotangents, list(zip(gradients, tangents)))


def _ones_like(value: Value) -> Value:
    one = number_like(1, value)
    return broadcast_to(one, shape_of(value)) if value.shape else one


def _require_linear(block: Block, active: set[Value]) -> None:
    """Only a custom rule can fail this."""
    for node in block.walk():
        moving = [position for position, value in enumerate(node.inputs) if value in active]
        matters = node.op in (less, less_equal) or not active.isdisjoint(node.outputs)
        if moving and matters and not node.blocks and not _is_linear(node, moving):
            raise ConversionError(
                "This backward rule is not linear in its cotangent, so it gives no tangent.",
                "use dy2st.vjp or dy2st.jacobian in place of dy2st.jvp.",
                node.location,
            )


def _is_linear(node: Node, moving: list[int]) -> bool:
    name = node.op.name
    if name in ("multiply", "scale", "matmul"):
        return len(moving) == 1
    if name == "reduce":
        return node.attrs["kind"] == "add"
    return name in _LINEAR or (name, *moving) in (("divide", 0), ("solve", 1))
