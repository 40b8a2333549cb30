"""Rewrites a graph into one that computes the same, and suits loops in C better."""

from __future__ import annotations

from functools import partial

import numpy as np

from dy2st.backends.native.scalars import has_halves, is_vectorised
from dy2st.backends.native.schedule.coverage import has_c_form
from dy2st.backends.native.schedule.fusion import is_slow
from dy2st.backends.native.schedule.selection import select_by_pointer
from dy2st.graph import Graph
from dy2st.graph.ir import Node, Op, Value
from dy2st.graph.ops.compiled_ufuncs import compiled_ufunc
from dy2st.graph.ops.control import if_, while_
from dy2st.graph.ops.elementwise import cbrt
from dy2st.graph.ops.indexing import scatter
from dy2st.graph.ops.linalg import matmul
from dy2st.graph.ops.views import update
from dy2st.graph.passes import (
    cells,
    counting,
    lanes,
    layouts,
    lookahead,
    masks,
    optimised,
    products,
    updates,
)
from dy2st.graph.passes.rewriting import Rewriter, Rule
from dy2st.graph.passes.simplify import copied


def _in_one_call(node: Node) -> list[Value] | None:
    """NumPy's loop for cube roots may use vectors, which a call for each element would waste."""
    return compiled_ufunc(*node.inputs, function=np.cbrt)[:1] if node.output.shape else None


RULES: dict[Op, list[Rule]] = {
    cbrt: [_in_one_call],
    if_: [counting.count_by_adding],
    matmul: [
        products.once_for_equal_lines,
        products.outer_product,
        products.stack_as_rows,
        products.sum_of_products,
    ],
    scatter: [partial(masks.masked_update, is_vectorised)],
    update: [updates.whole_addition],
    while_: [
        partial(lanes.across_trips, is_vectorised),
        partial(lanes.along_diagonals, is_vectorised, is_slow),
    ],
}


def tuned(graph: Graph) -> Graph:
    # To rewrite or expand an op on float16 would round at steps where NumPy does not.
    rules = {} if any(map(has_halves, graph.walk())) else RULES
    graph = copied(graph, Rewriter(lambda node: has_c_form(node) or has_halves(node), rules))
    lookahead.look_ahead(graph.body, is_vectorised, is_slow)
    cells.carry_cells(graph.body)
    updates.gather_shifted_additions(graph.body)
    layouts.choose_layouts(graph.body)
    select_by_pointer(graph.body)
    graph = optimised(graph, rounds=1)
    updates.postpone_fills(graph.body)
    return graph
