"""Forward mode. Tangents are computed beside their values, in the same blocks, so nothing is saved.

Only blocks and calls have rules here. The tangent of any other op is its gradient rule, transposed.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import TypeAlias

from dy2st.autodiff.activity import active_steps, differentiated_values, stack_versions
from dy2st.autodiff.calls import is_custom, with_callees
from dy2st.autodiff.linear import emit_transpose
from dy2st.autodiff.pullbacks import Recording
from dy2st.autodiff.reverse import Reverse, conformed, observing, on_gradient
from dy2st.autodiff.roots import cancel_roots
from dy2st.autodiff.segments import MemoryLimit
from dy2st.autodiff.singular_tangents import SingularTangents
from dy2st.graph.builder import Builder, current
from dy2st.graph.copying import Copier, emit_instance
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import Loop, or_zeros, while_, zeros_like
from dy2st.graph.ops.elementwise import Elementwise
from dy2st.graph.ops.functions import Function, function_of
from dy2st.graph.ops.models import sloped_like
from dy2st.graph.passes.dead_code import remove_dead_code
from dy2st.graph.types import StackType, is_differentiable

Tangents: TypeAlias = dict[Value, Value]
"""Each value's tangent along one direction. One that is absent is zero."""


def emit_with_tangents(
    forward: Block, inputs: Sequence[Value], directions: Sequence[Sequence[Value]]
) -> list[list[Value]]:
    """Emit a block's nodes, and return the tangents of its results along each direction.

    The inputs are outer values that the block uses. A direction has a tangent for each of them.
    """
    cancel_roots(forward)
    active = differentiated_values(forward, inputs, forward.results)
    if not all(node.op.has_tangent(node) for node in active_steps(forward, active)):
        return _by_whole_pullback(forward, inputs, directions)
    stacks = [value for value in active if isinstance(value.type, StackType)]
    each = [_nonzero(inputs, direction) for direction in directions]
    Forward(forward, active | stack_versions(forward, stacks), each).block(forward)
    current().splice(forward)
    return [_filled(tangents, forward.results) for tangents in each]


def _by_whole_pullback(
    forward: Block, inputs: Sequence[Value], directions: Sequence[Sequence[Value]]
) -> list[list[Value]]:
    """This needs nothing of any op but its gradient, and so it saves what a gradient would."""
    block, saved = Recording(forward).pullback(Block(results=forward.results), inputs)

    def pull_back(cotangents: list[Value]) -> list[Value]:
        return emit_instance(block, [*saved, *cotangents])

    is_doubtful = any(map(is_custom, with_callees(forward.walk())))
    return [emit_transpose(pull_back, forward.results, each, is_doubtful) for each in directions]


class Forward:
    def __init__(self, forward: Block, active: set[Value], directions: list[Tangents]) -> None:
        self.active, self.directions = active, directions
        self.singular_points = SingularTangents(forward, active)
        self.rules = Reverse(Block(), active, MemoryLimit())

    def block(self, block: Block) -> None:
        nodes, keys = block.nodes, {node: key for key, node in block.known.items()}
        block.nodes, block.known = [], {}
        with current().inside(block):
            for node in nodes:
                if node in keys:
                    block.known.setdefault(keys[node], node)
                if self.active.isdisjoint(node.outputs):
                    block.nodes.append(node)
                else:
                    with current().at(node.location):
                        self.node(node)

    def node(self, node: Node) -> None:
        nodes = current().block.nodes
        if node.blocks and not is_custom(node):
            (self.loop if node.op is while_ else self.branch)(node)
            return nodes.append(node)
        if function := function_of(node):
            self.invocation(node, function)
            return nodes.append(node)
        # Ahead of the node, an array that it overwrites can still be measured.
        is_ahead = node.op.is_linear and node.op.consumes
        nodes += [] if is_ahead else [node]
        for tangents in self.directions:
            given = [tangents.get(value) for value in node.inputs]
            tangents.update(found := self.step(node, given, tangents))
            if (observe := on_gradient.get()) and not node.blocks:
                observe(node, given, list(found.values()))
        nodes += [node] if is_ahead else []

    def step(self, node: Node, given: list[Value | None], tangents: Tangents) -> Tangents:
        floats = [k for k, value in enumerate(node.inputs) if is_differentiable(value.type)]
        moving = [k for k in floats if given[k] is not None]
        if floats and not moving and not is_custom(node):
            return {}
        if node.op is sloped_like:
            return {} if given[1] is None else {node.output: conformed(given[1], node.output)}
        is_pointwise = isinstance(node.op, Elementwise) and len(node.outputs) == 1
        if node.op.is_linear and (moving == floats or not is_pointwise):
            operands = [
                or_zeros(given[k], v) if k in floats else v for k, v in enumerate(node.inputs)
            ]
            types = [output.type for output in node.outputs]
            return _nonzero(node.outputs, current().emit(node.op, operands, node.attrs, types))
        if is_pointwise and {node.inputs[k].dtype for k in moving} == {node.output.dtype}:
            if node.output.dtype.kind == "f":
                return self.pointwise(node, moving, tangents)
        return self.transposed(node, tangents)

    def pointwise(self, node: Node, moving: list[int], tangents: Tangents) -> Tangents:
        """The Jacobian is diagonal, so the rule is its own transpose."""
        assert node.op.gradient is not None
        terms = []
        for position in moving:
            changes = node.op.gradient(node, tangents[node.inputs[position]])
            if position < len(changes) and (change := changes[position]) is not None:
                term = change if isinstance(change, Value) else change(zeros_like(node.output))
                terms.append(self.singular_points.mended_term(term, node, position, tangents))
        if not terms:
            return {}
        total = self.singular_points.mended(sum(terms[1:], terms[0]), node, tangents)
        return _nonzero(node.outputs, [conformed(total, node.output)])

    def transposed(self, node: Node, tangents: Tangents) -> Tangents:
        outputs = [value for value in node.outputs if value in self.active]
        pairs = {value: tangents.get(value) for value in node.inputs}

        def pull_back(cotangents: list[Value]) -> list[Value | None]:
            totals: dict[Value, Value] = {}
            self.rules.node(
                node, list(map(dict(zip(outputs, cotangents)).get, node.outputs)), totals
            )
            return list(map(totals.get, pairs))

        found = emit_transpose(pull_back, outputs, list(pairs.values()), is_custom(node))
        return _nonzero(outputs, [self.singular_points.mended(t, node, tangents) for t in found])

    def branch(self, node: Node) -> None:
        """An `if`, or a checkpoint, which then recomputes the tangents too."""
        places = [k for k, output in enumerate(node.outputs) if output in self.active]
        for block in node.blocks:
            self.block(block)
            self.hand_on(block, [block.results[k] for k in places])
        self.add_outputs(node, [node.outputs[k] for k in places])

    def loop(self, node: Node) -> None:
        loop = Loop.of(node)
        places = [k for k, param in enumerate(loop.carried) if param in self.active]
        for tangents in self.directions:
            node.inputs += _filled(tangents, [loop.initials[k] for k in places])
            for k in places:
                tangents[loop.carried[k]] = Value(loop.carried[k].type)
                loop.body.params.append(tangents[loop.carried[k]])
        self.block(loop.body)
        self.hand_on(loop.body, [loop.nexts[k] for k in places])
        self.add_outputs(node, [loop.finals[k] for k in places])

    def invocation(self, node: Node, function: Function) -> None:
        count = len(function.body.params)
        moving = tuple(k for k in range(count) if node.inputs[k] in self.active)
        wanted = tuple(k for k, output in enumerate(node.outputs) if output in self.active)
        both = function.derived(_with_tangents, moving, wanted, len(self.directions))
        operands = [node.inputs[k] for k in moving]
        node.op, node.attrs = both.op, {"function": both}
        node.inputs[count:count] = [t for each in self.directions for t in _filled(each, operands)]
        self.add_outputs(node, [node.outputs[k] for k in wanted])

    def hand_on(self, block: Block, results: list[Value]) -> None:
        with current().inside(block):
            block.results += [t for tangents in self.directions for t in _filled(tangents, results)]

    def add_outputs(self, node: Node, outputs: list[Value]) -> None:
        for tangents in self.directions:
            tangents.update({output: node.add_output(output.type) for output in outputs})


def _with_tangents(
    function: Function, moving: tuple[int, ...], wanted: tuple[int, ...], count: int
) -> Function:
    """It takes tangents for some inputs in each of `count` directions, and gives some results'."""
    inputs = [Value(param.type) for param in function.body.params]
    directions = [[Value(inputs[k].type) for k in moving] for _ in range(count)]
    with observing(None), Builder(both := Block([*inputs, *chain(*directions)])).active():
        with current().inside(Block()) as forward:
            results = Copier().inline(function.body, inputs)
        forward.results = [results[k] for k in wanted]
        found = emit_with_tangents(forward, [inputs[k] for k in moving], directions)
    both.results = [*results, *chain(*found)]
    remove_dead_code(both)
    return Function(f"the tangents of {function.name}", both)


def _nonzero(values: Sequence[Value], tangents: Sequence[Value]) -> Tangents:
    return {value: t for value, t in zip(values, tangents) if not views.is_zeros(t)}


def _filled(tangents: Tangents, values: Sequence[Value]) -> list[Value]:
    return [or_zeros(tangents.get(value), value) for value in values]
