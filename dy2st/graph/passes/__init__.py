"""Graph-to-graph passes."""

from dy2st.graph import Graph
from dy2st.graph.passes.dead_code import remove_dead_code
from dy2st.graph.passes.hoist import hoist_invariants
from dy2st.graph.passes.simplify import simplified


def optimised(graph: Graph, rounds: int = 2) -> Graph:
    """A simplified copy of a graph."""
    for _ in range(rounds):  # each pass makes work for the others
        graph = simplified(graph)
        remove_dead_code(graph.body)
        hoist_invariants(graph.body)
    return graph
