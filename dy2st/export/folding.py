"""Computes what depends on captured values alone, so that a file holds that and not the values.

A result that is larger than the arrays it comes from is left to be computed at run time.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from dy2st import backends
from dy2st.export.capture import Capture, uses_of_shared
from dy2st.export.reach import Facts, reach
from dy2st.graph import Graph
from dy2st.graph.builder import Builder, current
from dy2st.graph.copying import Copier
from dy2st.graph.ir import Block, Constant, Node, Value, is_constant
from dy2st.graph.ops import control, views
from dy2st.graph.ops.views import Window
from dy2st.graph.passes import optimised
from dy2st.graph.passes.dead_code import remove_dead_code
from dy2st.graph.types import OBJECT, ArrayType
from dy2st.program import recipe, recipe_steps

SMALL_BYTES = 512
"""A result of this size is stored even if it comes from less."""


def fold_captured(capture: Capture) -> None:
    traced = capture.graph.body
    remove_dead_code(traced)
    folder, body = Folder(capture.weights), Block(traced.params)
    with Builder(body).active():
        results = folder.inline(traced)
        capture.exit, body.results = _ExitViews(folder, capture.exit, results).cropped_exit()
    remove_dead_code(body)
    capture.graph = replace(capture.graph, body=body)


class Folder(Copier):
    def __init__(self, weights: dict[Value, Any]) -> None:
        super().__init__({v: Constant(data) for v, data in weights.items() if v.type != OBJECT})
        self.weights = weights
        self.sources: dict[Value, frozenset[Value]] = {}
        """For each value that is not stored, but depends on no argument, the arrays behind it."""
        self.facts, self.is_reached = Facts(), True

    def sources_of(self, value: Value) -> frozenset[Value] | None:
        if isinstance(value, Constant):
            return frozenset([value] if value.shape else [])
        return self.sources.get(value)

    def blocks(self, node: Node) -> list[Block]:
        facts, is_reached, blocks = self.facts, self.is_reached, []
        for block, outcome in zip(node.blocks, (True, False)):
            params = [Value(param.type) for param in block.params]
            if node.op is control.if_:
                self.facts = facts.given(self.lookup(node.inputs)[0], outcome)
            elif node.op is control.while_:
                self.facts = facts.ordered(params[0], self.lookup(node.inputs)[0], gap=1)
            with current().inside(Block(params)) as copy:
                copy.results = self.inline(block, params)
            blocks.append(copy)
            self.facts, self.is_reached = facts, is_reached
        return blocks

    def node(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if node.op is control.if_ and isinstance(inputs[0], Constant):
            return self.inline(node.blocks[0 if inputs[0].data else 1])
        if node.op is control.check:
            return self.check(node, *inputs)
        if not self.is_reached and not node.blocks:  # the builder would run it, on unchecked values
            return (
                current()
                .append(node.op, inputs, [v.type for v in node.outputs], node.attrs)
                .outputs
            )
        start = len(current().block.nodes)
        outputs = super().node(node, inputs)
        for new in current().block.nodes[start:]:  # an op may simplify to several others
            new.inputs = self.lookup(new.inputs)
            self.copies |= self.fold(new) or self.crop(new)
        return self.lookup(outputs)

    def check(self, node: Node, ok: Value, *operands: Value) -> Sequence[Value]:
        if ok != control.TRUE:
            error, kept = node.attrs["error"], list(operands)
            if isinstance(error, recipe.Exit):
                error, kept = _ExitViews(self, error, kept).cropped_exit()
            current().append(node.op, [ok, *kept], [], node.attrs | {"error": error})
            self.facts = self.facts.given(ok)
            self.is_reached &= ok != control.FALSE
        return []

    def fold(self, node: Node) -> dict[Value, Value]:
        """The constants to use in place of a new node's outputs."""
        found = list(map(self.sources_of, node.reads()))
        if None in found or not self.may_run(node):
            return {}
        sources: frozenset[Any] = frozenset().union(*filter(None, found))
        room = sum(source.data.nbytes for source in sources)
        # A transpose hides nothing, and would be stored beside its source.
        room = room - 1 if node.op.borrows else max(room, SMALL_BYTES) if sources else 0
        wanted = [v for v in node.outputs if not v.shape or (v.type.static_size or 0) <= room]
        if node.op is control.undefined or not sources and (node.blocks or node.output.shape):
            wanted = []
        try:
            results = _evaluated(node, wanted) if wanted else ()
        except Exception:  # the calls that get here will raise it
            return {}
        if wanted:
            _make_removable(node)
        self.sources |= dict.fromkeys(node.outputs, sources)
        pairs = zip(wanted, results)
        return {v: Constant(data) for v, data in pairs if not v.shape or data.nbytes <= room}

    def may_run(self, node: Node) -> bool:
        """Whether it is safe to run a node now, although no call may ever get there."""
        if not all(isinstance(value.type, ArrayType) for value in node.outputs):
            return False
        if not self.is_reached or any(it.op is control.host for it in _walk(node)):
            return False
        return len(current().open_blocks) == 1 or not any(map(_is_unlimited, _walk(node)))

    def crop(self, node: Node) -> dict[Value, Value]:
        if node.op is not views.view or not isinstance(node.inputs[0], Constant):
            return {}
        source, window = self.cropped(node.inputs[0], views.window_of(node))
        if source is node.inputs[0]:
            return {}
        operands, types = [source, *window.numbers], [node.output.type]
        output = current().append(node.op, operands, types, node.attrs).output
        if node.output in self.sources:
            self.sources[output] = frozenset([source])
        return {node.output: output}

    def cropped(self, source: Constant, window: Window) -> tuple[Constant, Window]:
        """The same view, of no more of a stored array than it can reach."""
        shape = np.shape(source.data)
        spans = [reach(window, axis, size, self.facts) for axis, size in enumerate(shape)]
        if tuple(map(len, spans)) == shape:
            return source, window
        part = source.data[tuple(slice(span.start, span.stop, span.step) for span in spans)]
        starts = [(start - span.start) // span.step for start, span in zip(window.starts, spans)]
        steps = [
            step if axis is None else step // span.step
            for axis, step, span in zip(window.axes, window.steps, spans)
        ]
        return Constant(part), replace(window, starts=tuple(starts), steps=tuple(steps))


def _walk(node: Node) -> Iterator[Node]:
    return Block([], [node]).walk()


def _is_unlimited(node: Node) -> bool:
    return node.op is control.while_ and is_constant(node.inputs[0], control.UNLIMITED.data)


def _evaluated(node: Node, outputs: list[Value]) -> Sequence[Any]:
    """Run a node, after those that it reads and that were too large to keep."""
    nodes, pending = {node}, node.reads()
    while pending:
        if (earlier := pending.pop().node) and earlier not in nodes:
            nodes.add(earlier)
            pending += earlier.reads()
    ordered = [*sorted(nodes - {node}, key=lambda it: it.output.born), node]
    graph = optimised(Graph("fold", Block([], ordered, outputs)), rounds=1)
    with np.errstate(all="ignore"):
        return backends.build(graph, "numpy")()


def _make_removable(node: Node) -> None:
    """It has run to its end, and always will."""
    for inner in list(_walk(node)):
        if _is_unlimited(inner):
            inner.inputs[0] = Constant(control.UNLIMITED.data - 1)
        for block in inner.blocks:
            block.nodes = [it for it in block.nodes if it.op is not control.check]


class _ExitViews:
    """An exit makes its views itself, of whole arrays, so those are cropped too."""

    def __init__(self, folder: Folder, leaving: recipe.Exit, operands: list[Value]) -> None:
        self.folder, self.leaving, self.operands = folder, leaving, list(operands)
        self.uses = uses_of_shared(leaving)

    def cropped_exit(self) -> tuple[recipe.Exit, list[Value]]:
        result, *stores = map(self.cropped, (self.leaving.result, *self.leaving.stores))
        return replace(self.leaving, result=result, stores=tuple(stores)), self.operands

    def cropped(self, part: Any) -> Any:
        match part:
            case recipe.Apply(recipe_steps.view_or, (copy, base, *_)) if (
                self.stored(base) is not None
            ):
                return self.cropped(copy)
            case recipe.Apply(recipe_steps.as_view, (base, axes, *numbers)):
                if (array := self.stored(part)) is not None and 0 not in array.strides:
                    return self.leaf(Constant(array))
                if (array := self.stored(base)) is not None:
                    window = Window.unflatten(axes.build((), {}), list(map(self.value, numbers)))
                    source, window = self.folder.cropped(Constant(array), window)
                    leaves = map(self.leaf, window.numbers)
                    return replace(part, arguments=(self.leaf(source), axes, *leaves))
        match part:
            case recipe.Apply(_, arguments):
                return replace(part, arguments=tuple(map(self.cropped, arguments)))
            case recipe.Switch(_, options):
                return replace(part, options=tuple(map(self.cropped, options)))
            case recipe.Shared(_, inner):
                return replace(part, recipe=self.cropped(inner))
        return part

    def stored(self, part: recipe.Recipe) -> np.ndarray | None:
        """The array that a recipe gives on every call, unless another result shares its memory."""
        match part:
            case recipe.Leaf():
                value = self.value(part)
                data = value.data if isinstance(value, Constant) else self.folder.weights.get(value)
                return data if isinstance(data, np.ndarray) and data.ndim else None
            case recipe.Shared(number, inner) if self.uses[number] == 1:
                return self.stored(inner)
            case recipe.Apply(recipe_steps.detached, (inner, *_)):
                return self.stored(inner)
            case recipe.Apply(recipe_steps.as_view | np.reshape, (base, *rest)):
                leaves = enumerate(self.operands)
                known: Any = {k: v.data for k, v in leaves if isinstance(v, Constant)}
                with suppress(KeyError, ValueError):  # it depends on the data, or fails a check
                    if (array := self.stored(base)) is not None:
                        return part.function(array, *(it.build(known, {}) for it in rest))
        return None

    def value(self, part: Any) -> Value:
        is_leaf = isinstance(part, recipe.Leaf)
        return self.operands[part.position] if is_leaf else Constant(part.value)

    def leaf(self, value: Value) -> recipe.Recipe:
        self.operands.append(value)
        return recipe.Leaf(len(self.operands) - 1)
