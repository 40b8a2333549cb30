"""Backward passes that can run any number of times, anywhere: each replays its forward pass."""

from __future__ import annotations

from collections.abc import Sequence

from dy2st.autodiff.copying import Copier, emit_instance
from dy2st.autodiff.replay import record
from dy2st.autodiff.reverse import emit_with_gradient
from dy2st.graph.builder import Builder, current
from dy2st.graph.ir import Block, Value
from dy2st.graph.ops.control import watch, zeros_like
from dy2st.graph.passes.dead_code import remove_dead_code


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
    """The tangents of the results. A pullback is linear, so this is its own gradient, anywhere."""
    cotangents = [watch(zeros_like(result)) for result in results]
    with current().inside(Block()) as linear:
        gradients = emit_instance(pullback, [*saved, *cotangents])
    return emit_with_gradient(linear, cotangents, list(zip(gradients, tangents)))
