"""The two kinds of `call`: a block to recompute, and a block with a rule of its own.

A call's first outputs are its block's declared results. A rule is a second block, from a cotangent
for each of those, then the inputs, then the outputs, to a cotangent for each input. A call that
has neither the mark nor a rule carries the reason why it cannot be differentiated.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from dy2st.errors import ConversionError, NoGradient
from dy2st.graph.builder import current
from dy2st.graph.copying import Copier
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops.control import call
from dy2st.graph.ops.functions import function_of
from dy2st.graph.types import StackType


def emit_checkpoint(body: Block) -> None:
    _enclose(body, recompute=True)


def emit_recomputed(body: Block) -> list[Value]:
    """A checkpoint of which nothing but the results is used."""
    types = [value.type for value in body.results]
    return current().append(call, [], types, {"recompute": True}, [body]).outputs


def emit_custom(body: Block, name: str) -> Node:
    """The body's params are the call's inputs themselves."""
    return _enclose(body, name=name, results=len(body.results))


def _enclose(body: Block, **attrs: Any) -> Node:
    """Whatever refers to a value of the body may go on doing so: it becomes one of the outputs."""
    outputs = (output for node in body.nodes for output in node.outputs)
    visible = [value for value in outputs if not isinstance(value.type, StackType)]
    copy = Copier().block(Block(body.params, body.nodes, [*body.results, *visible]))
    node = current().append(call, body.params, [v.type for v in body.results], attrs, [copy])
    for value in visible:
        value.node = node
        node.outputs.append(value)
    return node


def set_rule(node: Node, rule: Block) -> None:
    """The rule's params are the cotangents. It uses the call's inputs and outputs freely."""
    params = [*rule.params, *node.inputs, *node.outputs]
    node.blocks.append(Copier().block(Block(params, rule.nodes, rule.results)))


def is_custom(node: Node) -> bool:
    return node.op is call and "results" in node.attrs


def custom_results(node: Node) -> Sequence[Value]:
    return node.outputs[: node.attrs["results"]]


def with_callees(nodes: Iterable[Node]) -> list[Node]:
    """The nodes, and all those of the graph functions that they run."""
    found, seen = list(nodes), set()
    for node in found:
        if (function := function_of(node)) and function not in seen:
            seen.add(function)
            found += function.body.walk()
    return found


def no_rule(node: Node) -> ConversionError:
    name = node.attrs.get("function", node.op.name)
    fix = "give it one with dy2st.custom_vjp, or pass its input through dy2st.stop_gradient."
    return NoGradient(f"`{name}` has no gradient rule.", fix, node.location)
