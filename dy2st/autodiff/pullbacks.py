"""A forward pass that can be run again, anywhere and without its effects."""

from __future__ import annotations

from collections.abc import Sequence

from dy2st.autodiff.rerun import record
from dy2st.autodiff.reverse import emit_with_gradient
from dy2st.graph.builder import Builder, current
from dy2st.graph.copying import Copier
from dy2st.graph.ir import Block, Value
from dy2st.graph.passes.dead_code import remove_dead_code


class Recording:
    """Emits a forward pass, and keeps what is needed to run it again."""

    def __init__(self, forward: Block) -> None:
        self.defined = forward.defined()
        self.replay = record(Block([], forward.nodes, self.defined))
        current().splice(forward)

    def again(self, outputs: Block) -> Block:
        """A copy that has yet to be emitted. `outputs` takes its results from the first run's."""
        with Builder(again := Block(), current().locate).active():
            replayed = Copier().inline(self.replay, self.replay.params)
            again.results = Copier(dict(zip(self.defined, replayed))).inline(outputs)
        return again

    def pullback(self, outputs: Block, inputs: Sequence[Value]) -> tuple[Block, list[Value]]:
        """A backward pass that first runs the forward one again. See `closed` for its form."""
        block = Block([Value(result.type) for result in outputs.results])
        with Builder(block).active():
            again = self.again(outputs)
            block.results = emit_with_gradient(again, inputs, [*zip(again.results, block.params)])
        return closed(block)


def closed(backward: Block) -> tuple[Block, list[Value]]:
    """A copy that captures nothing, and the values that it takes ahead of its cotangents."""
    remove_dead_code(backward)
    saved = backward.captures()
    backward.params[:0] = saved
    with Builder(Block()).active():
        return Copier().block(backward), saved
