"""A number that two traces share if they do the same, whatever the order of their nodes.

The terms of a sum or a product, and the entries of a dict, may come in any order too.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dy2st.export.capture import Capture, uses_of_shared
from dy2st.graph.builder import Builder
from dy2st.graph.copying import Copier
from dy2st.graph.ir import Block, Constant, Node, Value
from dy2st.graph.ops import control, views
from dy2st.graph.ops.reductions import reduce
from dy2st.graph.passes.dead_code import remove_dead_code
from dy2st.graph.types import ArrayType, StackType
from dy2st.program import recipe, recipe_steps


def fingerprint(capture: Capture) -> int:
    with Builder(body := Block(capture.graph.body.params)).active():
        body.results = _SumsInOneOrder().inline(capture.graph.body)
    remove_dead_code(body)
    places, marks = capture.places, _Marks()
    inputs = [
        _mark(repr(places[v])) if v in places else _data(capture.weights[v]) for v in body.params
    ]
    effects = marks.block(body, inputs)
    return _mark(effects, marks.exit(capture.exit, body.results))


class _SumsInOneOrder(Copier):
    """Reduces a transposed array as the array itself, which changes only the rounding."""

    def node(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if node.op is not reduce or inputs[0].op is not views.view or not inputs[0].node:
            return super().node(node, inputs)
        (x,), followed = inputs, views.window_of(inputs[0].node).axes
        order = [axis for axis in dict.fromkeys([*followed, *range(x.rank)]) if axis is not None]
        axes = tuple(k for k, axis in enumerate(order) if axis in node.attrs["axes"])
        total = reduce(views.transpose(x, order), **node.attrs | {"axes": axes})
        kept = [axis for axis in order if axis not in node.attrs["axes"]]
        return [views.transpose(total, np.argsort(kept).tolist())]


def _mark(*parts: Any) -> int:
    return hash(parts)


def _unordered(marks: Iterable[int]) -> int:
    return _mark(*sorted(marks))


def _data(data: Any) -> int:
    if isinstance(data, np.ndarray):
        return _mark(data.dtype, data.shape, data.tobytes())
    if isinstance(data, ArrayType | StackType):  # its symbols are those of one trace
        return _mark((data.element if isinstance(data, StackType) else data).dtype)
    return _mark(type(data), repr(data))


def _is_all_of(base: recipe.Recipe, axes: recipe.Recipe, numbers: list[Any]) -> bool:
    """Whether a view is the whole of a reshaped array."""
    if not isinstance(base, recipe.Apply) or base.function is not np.reshape:
        return False
    shape: Any = base.arguments[1]
    rank = len(shape.arguments)
    found = [getattr(it, "value", it) for it in numbers]
    whole = [getattr(it, "value", it) for it in shape.arguments] + [0] * rank + [1] * rank
    return found == whole and axes.build((), {}) == tuple(range(rank))


class _Marks:
    def __init__(self) -> None:
        self.marks: dict[Value, int] = {}
        self.terms: dict[Value, Counter[int]] = {}
        self.depth = 0

    def of(self, values: Sequence[Value]) -> list[int]:
        return [_data(v.data) if isinstance(v, Constant) else self.marks[v] for v in values]

    def block(self, block: Block, inputs: Sequence[int]) -> int:
        """Mark its values, and give a mark for its effects."""
        self.marks.update(zip(block.params, inputs))
        self.depth += 1
        effects = []
        for node in block.nodes:
            own, outputs = self.node(node)
            self.marks.update(zip(node.outputs, outputs))
            effects += [own] * node.has_effect()
        self.depth -= 1
        return _unordered(effects)

    def node(self, node: Node) -> tuple[int, Sequence[int]]:
        inputs = self.of(node.inputs)
        if node.op is control.check:
            return _mark(inputs[0], self.exit(node.attrs["error"], node.inputs[1:])), ()
        if node.op is control.while_:
            return self.loop(node.blocks[0], *inputs)
        if node.op.commutes:
            terms = self.terms[node.output] = Counter()
            for value, mark in zip(node.inputs, inputs):
                terms.update(self.terms[value] if value.op is node.op else [mark])
            inputs = [_unordered(map(hash, terms.items()))]
        attrs = {key: _data(value) for key, value in node.attrs.items()}
        own = _mark(node.op.name, *inputs, *attrs.items())
        for block in node.blocks:
            params = [_mark(self.depth, k) for k in range(len(block.params))]
            own = _mark(own, self.block(block, params))
        if node.op is control.if_:
            pairs = zip(*(self.of(block.results) for block in node.blocks))
            return own, [_mark(own, *pair) for pair in pairs]
        for block in node.blocks:
            own = _mark(own, *self.of(block.results))
        return own, [_mark(own, k) if k else own for k in range(len(node.outputs))]

    def loop(self, body: Block, limit: int, go: int, *initials: int) -> tuple[int, Sequence[int]]:
        """A carried value is known by its start and its update, until that tells no more apart."""
        carried = [_mark(self.depth, initial) for initial in initials]
        while True:
            effects = self.block(body, [_mark(self.depth), *carried])
            again, *updates = self.of(body.results)
            before, carried = carried, list(map(_mark, carried, updates))
            if len(set(carried)) == len(set(before)):
                own = _mark(limit, go, again, effects, _unordered(carried))
                return own, [own, *(_mark(own, mark) for mark in carried)]

    def exit(self, leaving: Any, operands: Sequence[Value]) -> int:
        if not isinstance(leaving, recipe.Exit):
            return _data(leaving)
        leaves, uses = dict(enumerate(self.of(operands))), uses_of_shared(leaving)

        def is_private(part: recipe.Recipe) -> bool:
            match part:
                case recipe.Apply(
                    np.reshape | recipe_steps.as_view | recipe_steps.detached, (base, *_)
                ):
                    return is_private(base)
                case recipe.Shared(number, inner):
                    return uses[number] == 1 and is_private(inner)
            return isinstance(part, recipe.Leaf) and isinstance(
                operands[part.position].type, ArrayType
            )

        def mark(part: Any) -> int:
            match part:
                case recipe.Literal(value):
                    return _data(value)
                case recipe.Leaf(position):
                    return leaves.get(position, position)
                case recipe.Shared(number, inner):
                    return mark(inner) if uses[number] == 1 else _mark("shared", mark(inner))
                case recipe.Switch(tag, options):
                    return _mark("switch", *map(mark, (tag, *options)))
                case recipe.Table(length, columns, _, item):
                    return _mark("table", *map(mark, (length, *columns, item)))
                case recipe.Apply(recipe_steps.as_dict, (recipe.Literal(keys), *values)):
                    return _unordered(map(_mark, map(_data, keys), map(mark, values)))
                case recipe.Apply(recipe_steps.detached, (array, *_)):
                    return mark(array)
                # Whether a result is a view does not matter if nothing else has the memory.
                case recipe.Apply(np.reshape, (base, recipe.Apply(_, sizes))) if is_private(base):
                    return _mark("reshape", *map(mark, (base, *sizes)))
                case recipe.Apply(recipe_steps.as_view, (base, axes, *numbers)) if is_private(base):
                    if _is_all_of(base, axes, numbers):
                        return mark(base)
                    attr = "axes", _data(axes.build((), {}))
                    return _mark("view", *map(mark, (base, *numbers)), attr)
            return _mark(part.function, *map(mark, part.arguments))

        return _mark(mark(leaving.result), _unordered(map(mark, leaving.stores)))
