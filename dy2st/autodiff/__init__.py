"""Reverse-mode differentiation, from graph to graph. A gradient is a graph like any other."""

from __future__ import annotations

from collections.abc import Sequence

from dy2st.autodiff.activity import active_values
from dy2st.autodiff.residuals import save_residuals
from dy2st.autodiff.reverse import Reverse
from dy2st.graph.builder import current
from dy2st.graph.ir import Block, Value
from dy2st.graph.ops.control import zeros_like
from dy2st.graph.passes.dead_code import remove_dead_code


def emit_with_gradient(
    forward: Block, inputs: Sequence[Value], seeds: Sequence[tuple[Value, Value]]
) -> list[Value]:
    """Emit a block's nodes and their backward pass, and return a cotangent for each input.

    The inputs are outer values that the block uses. Each seed pairs an output with its cotangent.
    """
    builder = current()
    reverse = Reverse(active_values(forward, inputs, [output for output, _ in seeds]))
    with builder.inside(forward), builder.inside(Block()) as backward:
        totals = reverse.block(forward, seeds, {})
        backward.results = [totals[v] if v in totals else zeros_like(v) for v in inputs]
    remove_dead_code(backward)
    save_residuals(forward, backward, reverse.origins)
    builder.splice(forward)
    builder.splice(backward)
    return backward.results
