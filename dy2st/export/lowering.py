"""Reduces a traced function to what other engines have: a pure graph from arrays to arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from dy2st.errors import ConversionError, Location
from dy2st.export.capture import Capture
from dy2st.export.failures import with_failures_reported
from dy2st.graph import Graph, dims
from dy2st.graph.builder import Builder, current
from dy2st.graph.ir import Block, Constant, Node, Value, as_value
from dy2st.graph.ops import control, views
from dy2st.graph.ops.axes import indexed
from dy2st.graph.ops.elementwise import cast, equal, isfinite, isnan, not_equal, where
from dy2st.graph.ops.reductions import anywhere
from dy2st.graph.passes.dead_code import remove_dead_code
from dy2st.graph.passes.simplify import Simplifier
from dy2st.graph.types import OBJECT, PYTHON_DTYPES, ArrayType, StackType, type_of
from dy2st.program import recipe, recipe_steps
from dy2st.support.trees import Place, map_places

_SAME_VALUES = dict, np.array, recipe_steps.detached, recipe_steps.read_only, recipe_steps.view_or


def cannot_export(target: str, what: str, fix: str, location: Location | None) -> NoReturn:
    raise ConversionError(f"{target} cannot express {what}.", fix, location)


def values_in(tree: Any) -> dict[Place, Value]:
    leaves: dict[Place, Any] = {}
    map_places(lambda leaf, at: leaves.update({at: leaf}), tree)
    return {at: leaf for at, leaf in leaves.items() if isinstance(leaf, Value)}


def with_values(tree: Any, values: Sequence[Any]) -> Any:
    rest = iter(values)
    return map_places(lambda leaf, _: next(rest) if isinstance(leaf, Value) else leaf, tree)


class Lowering(Simplifier):
    """Keeps the implicit checks, and refuses the other effects."""

    def __init__(self, target: str, can_spell: Callable[[Node], bool] = lambda _: True) -> None:
        super().__init__(can_spell)
        self.target = target

    def node(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if node.op is control.host:
            what = f"`{node.attrs['function']}`, which runs in Python"
            cannot_export(self.target, what, "move it out of the function.", node.location)
        if "cotangent" in node.attrs:
            return [_cotangent_product(inputs, node.attrs["cotangent"])]
        if node.op is not control.check:
            return super().node(node, inputs)
        always = inputs[0] == control.FALSE and len(current().open_blocks) == 1
        if always or not (node.attrs["implicit"] or inputs[0] == control.TRUE):
            what = f"`raise {node.attrs['error']}`" + always * ", which every such call reaches"
            cannot_export(self.target, what, "return a flag instead.", node.location)
        return super().node(node, inputs[:1])


def _cotangent_product(operands: list[Value], side: int) -> Value:
    """A `matmul` in which one side's zeros leave no NaN, as plain ones."""

    def product(g: Value, other: Value) -> Value:
        return other @ g if side else g @ other

    g, other = operands[side], operands[1 - side]
    plain = product(g, other)

    def mended() -> list[Value]:
        is_finite = isfinite(other)
        hits = product(cast(not_equal(g, 0), g.dtype), 1 - cast(is_finite, g.dtype))
        return [where(equal(hits, 0), product(g, where(is_finite, other, 0)), plain)]

    has_nan = control.as_test(anywhere(isnan(plain)))
    return control.select(has_nan, mended, lambda: [plain], [plain.type])[0]


class Lowered:
    """`graph` maps the parts of the arguments at `places` to the values in the tree `result`."""

    def __init__(self, capture: Capture, lowering: Lowering) -> None:
        self.capture, self.target = capture, lowering.target
        self.inputs: dict[Place, Value] = {}
        for store in capture.exit.stores:
            target: Any = store.arguments[0]
            written = capture.graph.body.results[target.position].name.lstrip("&")
            self.refuse(f"a write to `{written}`", "change a copy, and return that.")
        body, traced = Block(), capture.graph.body
        with Builder(body, lambda: capture.location).active():
            results = lowering.inline(traced, list(map(self._argument, traced.params)))
            self.result = self.build(capture.exit.result, dict(enumerate(results)))
        order = list(capture.arguments)
        self.places = sorted(self.inputs, key=lambda place: order.index(place[0]))
        body.params = [self.inputs[place] for place in self.places]
        body.results = list(values_in(self.result).values())
        remove_dead_code(body)
        self.with_checks = Graph(capture.graph.name, body)

    @cached_property
    def graph(self) -> Graph:
        return with_failures_reported(self.with_checks)

    def refuse(self, what: str, fix: str) -> NoReturn:
        cannot_export(self.target, what, fix, self.capture.location)

    def _argument(self, param: Value) -> Value:
        if param.type == OBJECT:
            return param
        if param in self.capture.weights:
            return Constant(self.capture.weights[param])
        return self.inputs.setdefault(self.capture.places[param], param)

    def _passed_through(self, param: Value) -> Any:
        """An outside object that the function returns as it is."""
        place = self.capture.places.get(param)

        def leaf(data: Any, at: Place) -> Any:
            if place is None or not _is_numeric(data):
                return self.literal(data)
            first = self.capture.checks.get(at, {}).get("same") or at
            return self.inputs.setdefault(first, Value(control.generalise(type_of(data))))

        if place is None:
            return map_places(leaf, self.capture.weights[param])
        return map_places(leaf, self.capture.argument_at(place), place)

    def literal(self, data: Any) -> Any:
        if _is_numeric(data):
            return Constant(data)
        if data is not None and not isinstance(data, str):
            self.refuse(f"a result of type {type(data).__name__}", _PLAIN_RESULTS)
        return data

    def build(self, part: recipe.Recipe, leaves: Mapping[int, Value]) -> Any:
        """What a recipe would build, as a tree of graph values."""
        match part:
            case recipe.Literal(data):
                return map_places(lambda leaf, _: self.literal(leaf), data)
            case recipe.Leaf(position):
                value = leaves[position]
                return self._passed_through(value) if value.type == OBJECT else value
            case recipe.Shared(_, inner):
                return self.build(inner, leaves)
            case recipe.Switch(tag, options):
                return self.switch(self.build(tag, leaves), options, leaves)
            case recipe.Table():
                return self.table(part, leaves)
        return self.apply(part.function, part.arguments, leaves)

    def apply(self, function: Any, parts: Sequence[Any], leaves: Mapping[int, Value]) -> Any:
        def built(some: Sequence[recipe.Recipe]) -> list[Any]:
            return [self.build(part, leaves) for part in some]

        if function in (recipe_steps.as_dict, recipe_steps.as_named_tuple):
            return function(parts[0].value, *built(parts[1:]))
        if function is recipe_steps.as_tuple:
            return tuple(built(parts))
        if function is list:
            (items,) = built(parts)
            return list(items) if isinstance(items, tuple) else items
        if function in _SAME_VALUES:
            return self.build(parts[0], leaves)
        if function is recipe_steps.as_view:
            array, axes, *numbers = built(parts)
            return views.view(array, *numbers, axes=tuple(getattr(a, "data", None) for a in axes))
        if function is np.reshape:
            array, shape = built(parts)
            return views.reshape(array, *shape)
        if function is recipe_steps.cropped:
            array, *shape = built(parts)
            return views.read(array, views.Window.whole(shape))
        if (
            function in PYTHON_DTYPES
            or isinstance(function, type)
            and issubclass(function, np.generic)
        ):
            return cast(built(parts)[0], function, function in PYTHON_DTYPES)
        self.refuse(f"a result that `{function.__name__}` builds", _PLAIN_RESULTS)

    def switch(
        self, tag: Value, options: Sequence[recipe.Recipe], leaves: Mapping[int, Value], at: int = 0
    ) -> Any:
        if at == len(options) - 1:
            return self.build(options[at], leaves)
        builder, test = current(), equal(tag, at)
        with builder.inside(Block()) as on_true:
            first = self.build(options[at], leaves)
        with builder.inside(Block()) as on_false:
            rest = self.switch(tag, options, leaves, at + 1)
        if _outline(first) != _outline(rest):
            what = f"a result that is {_outline(first)} or {_outline(rest)}, as the data has it"
            self.refuse(what, "return one structure, dtype and rank on every path.")
        on_true.results, on_false.results = ([*values_in(t).values()] for t in (first, rest))
        types = list(map(_either_type, on_true.results, on_false.results))
        node = builder.append(control.if_, [test], types, blocks=[on_true, on_false])
        return with_values(first, node.outputs)

    def table(self, table: recipe.Table, leaves: Mapping[int, Value]) -> Value:
        """A list whose length depends on the data, as a stack."""
        length = as_value(self.build(table.length, leaves))
        columns = [self.build(column, leaves) for column in table.columns]
        with current().inside(control.loop_block(length, [])) as body:
            cells = (indexed(column, 0, body.params[0]) for column in columns)
            item = self.build(table.item, {**leaves, **dict(zip(table.positions, cells))})
            if not isinstance(item, Value) or not isinstance(item.type, ArrayType):
                what = f"a growing list of {_outline(item)}"
                self.refuse(what, "keep a list of numbers or arrays for each part.")
            body.params.append(Value(kind := StackType(item.type)))
            body.results = [control.TRUE, control.push(body.params[1], item)]
        empty = control.new_stack(kind=kind)
        return control.emit_loop(length, control.TRUE, [empty], body, [kind])[1]


_PLAIN_RESULTS = "return numbers and arrays, in tuples, lists and dicts."


def _is_numeric(data: Any) -> bool:
    return type(data) in PYTHON_DTYPES or isinstance(data, np.ndarray | np.generic)


def _outline(tree: Any) -> str:
    """The structure, dtypes and ranks."""

    def describe(leaf: Any, _: Place) -> str:
        if not isinstance(leaf, Value):
            return repr(leaf)
        kind = getattr(leaf.type, "element", leaf.type)
        array = f"{kind.dtype}[{', '.join('?' * kind.rank)}]"
        return array if kind is leaf.type else f"list of {array}"

    return str(map_places(describe, tree))


def _either_type(left: Value, right: Value) -> Any:
    if isinstance(left.type, StackType):
        return left.type
    shape = (a if a == b else dims.unknown_size() for a, b in zip(left.shape, right.shape))
    return replace(left.type, shape=tuple(shape), content=None)
