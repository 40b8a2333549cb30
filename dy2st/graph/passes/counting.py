"""A rule that counts without a branch, which the processor would often guess wrong."""

from __future__ import annotations

from dy2st.graph.builder import current
from dy2st.graph.ir import Constant, Node, Value
from dy2st.graph.ops.elementwise import add, where


def count_by_adding(node: Node) -> list[Value] | None:
    """`if test: n += step` adds either the step or zero."""
    (test,), (yes, no) = node.inputs, node.blocks
    match yes.nodes, no.nodes, yes.results, no.results:
        case [step], [], [counted], [count] if step.op is add and counted is step.output:
            others = [value for value in step.inputs if value is not count]
            if len(others) == 1 and count.type.is_int and isinstance(others[0], Constant):
                with current().at(step.location):
                    return [count + where(test, others[0], Constant(0))]
    return None
