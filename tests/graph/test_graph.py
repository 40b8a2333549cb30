"""The graph: its text, its verifier, its passes, and what it may import."""

import numpy as np
import pytest

import dy2st
from dy2st.graph.ir import Constant
from dy2st.graph.passes.memory import MemoryPlan
from dy2st.graph.verify import InvalidGraph, verify


def graph_of(function, *args):
    return dy2st.to_static(function).graph(*args)


def names(nodes):
    return [node.op.name for node in nodes]


def branchy(x):
    return x * 2 if x[0] > 0 else x - 1


def test_the_verifier_rejects_a_value_out_of_scope():
    graph = graph_of(branchy, np.ones(2))
    graph.body.results = graph.body.nodes[-1].blocks[0].results
    with pytest.raises(InvalidGraph, match="not defined"):
        verify(graph)


def test_the_verifier_rejects_a_result_of_the_wrong_type():
    graph = graph_of(branchy, np.ones(2))
    graph.body.nodes[-1].blocks[0].results = [Constant(np.ones(3))]
    with pytest.raises(InvalidGraph, match="belong"):
        verify(graph)


def test_constants_fold_repeats_merge_and_dead_code_goes():
    def wasteful(x):
        np.cos(x)
        return np.sin(x) * np.sqrt(4.0) + np.sin(x)

    assert names(graph_of(wasteful, np.ones(2)).walk()) == ["sin", "multiply", "add"]


def test_invariants_leave_a_loop_but_what_can_fail_stays():
    def relax(x, weights, n, k):
        for _ in range(n):
            x = x * np.exp(weights) + weights[k]
        return x

    graph = graph_of(relax, np.ones(3), np.ones(3), 2, 1)
    inside = names(graph.body.nodes[-1].blocks[0].nodes)
    assert "exp" not in inside and "check" in inside and "view" in inside


def test_writes_in_nested_blocks_happen_in_place():
    def sort_rows(m, n):
        for i in range(n):
            for j in range(n):
                if m[i, 0] < m[j, 0]:
                    row = m[i].copy()
                    m[i], m[j] = m[j], row

    graph = graph_of(sort_rows, np.ones((50, 3)), 50)
    MemoryPlan(graph, (node for node in graph.walk() if node.op.borrows)).assign_owners()
    assert "copy" not in names(graph.walk())
