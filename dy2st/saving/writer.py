"""Describes a traced function as JSON: its arguments, its nodes, and how it builds its results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dy2st.errors import Location
from dy2st.export.capture import Attribute, Capture
from dy2st.export.folding import fold_captured
from dy2st.graph.dims import SymbolNames
from dy2st.graph.ir import Block, Constant, Node, Value
from dy2st.graph.ops import control
from dy2st.graph.types import OBJECT
from dy2st.program import recipe, recipe_steps
from dy2st.saving.constants import Constants, Unsavable, encode_location, encode_type
from dy2st.saving.reader import Data, can_be_saved
from dy2st.saving.results import FUNCTIONS, STORES, plain_format
from dy2st.support.trees import Place

_PLAIN_DATA = "use arrays, numbers, strings, tuples, lists, dicts and built-in exceptions."


class Writer:
    def __init__(self, capture: Capture, layouts: dict[Place, Data]) -> None:
        fold_captured(capture)
        self.layouts = layouts
        self.capture, self.constants, self.symbols = capture, Constants(), SymbolNames()
        self.numbers: dict[Value, int] = {}
        self.inputs = {place: v for v, place in capture.places.items() if v.type != OBJECT}
        self.location: Location | None = None

    def document(self) -> Data:
        capture, body = self.capture, self.capture.graph.body
        try:
            parameters = {name: self.pattern(a, (name,)) for name, a in capture.arguments.items()}
            nodes = list(map(self.node, body.nodes))
            self.location = None
            leaving = self.exit(capture.exit, body.results)
        except Unsavable as error:
            capture.refuse(f"A saved file cannot hold {error}.", _PLAIN_DATA, self.location)
        return {"name": capture.graph.name, "parameters": parameters, "nodes": nodes, **leaving}

    def pattern(self, argument: Any, place: Place) -> Any:
        """What a later call must pass in place of one part of the example."""
        checks = self.capture.checks.get(place)
        if checks is None:
            return None
        if checks.get("same"):
            return {"same": self.place(checks["same"])}
        pattern: Data
        if place in self.inputs:
            value = self.inputs[place]
            kind = "array" if isinstance(argument, np.ndarray) else "number"
            pattern = {kind: encode_type(value.type, self.symbols), "value": self.define(value)}
        elif type(argument) is list and "length" not in checks:  # it is only appended to
            pattern = {"list": None}
        elif type(argument) in (tuple, list):
            items = [self.pattern(item, (*place, k)) for k, item in enumerate(argument)]
            pattern = {type(argument).__name__: items}
        elif type(argument) is dict:
            items = [self.pattern(item, (*place, key)) for key, item in argument.items()]
            pattern = {"dict": items, "keys": self.constants.encode(tuple(argument))}
        else:
            pattern = {"constant": self.constants.encode(argument)}
        pattern |= self.layouts.get(place, {})
        return pattern | ({"unshared": True} if {"distinct", "disjoint"} & set(checks) else {})

    def place(self, place: Place) -> Any:
        if any(isinstance(key, Attribute) for key in place):
            raise Unsavable(f"the attributes of `{place[0]}`")
        return self.constants.encode(place)

    def define(self, value: Value) -> int:
        return self.numbers.setdefault(value, len(self.numbers))

    def operand(self, value: Value) -> Any:
        if value in self.numbers:
            return self.numbers[value]
        if isinstance(value, Constant) or value in self.capture.weights:
            data = value.data if isinstance(value, Constant) else self.capture.weights[value]
            return {"constant": self.constants.encode(data)}
        return {"argument": self.place(self.capture.places[value])}

    def block(self, block: Block) -> Data:
        return {
            "in": list(map(self.define, block.params)),
            "nodes": list(map(self.node, block.nodes)),
            "out": list(map(self.operand, block.results)),
        }

    def node(self, node: Node) -> Data:
        self.location = node.location
        if not can_be_saved(node.op) or any(value.type == OBJECT for value in node.outputs):
            name = f"`{node.attrs.get('function', node.op.name)}`"
            reason = f"A saved file cannot hold {name}, which needs Python at run time."
            self.capture.refuse(reason, "move it out of the function.", node.location)
        inputs = node.inputs[:1] if node.op is control.check else node.inputs
        data: Data = {"op": node.op.name, "in": list(map(self.operand, inputs))}
        if node.op is control.check:
            data |= self.exit(node.attrs["error"], node.inputs[1:])
            data["implicit"] = node.attrs["implicit"]
        elif node.op is control.undefined:
            data["type"] = encode_type(node.output.type)
        elif node.op is control.new_stack:
            data["type"] = encode_type(node.output.type.element)
        elif node.attrs:
            data["attrs"] = {key: self.constants.encode(v) for key, v in node.attrs.items()}
        if node.blocks:
            data["blocks"] = list(map(self.block, node.blocks))
        if node.location:
            data["at"] = encode_location(node.location)
        return data | {"out": list(map(self.define, node.outputs))}

    def exit(self, leaving: recipe.Exit | control.Refusal, operands: Sequence[Value]) -> Data:
        if isinstance(leaving, control.Refusal):
            fields = map(recipe.Literal, (leaving.reason, leaving.fix, leaving.location))
            leaving = recipe.Exit(recipe.Apply(leaving.cls, tuple(fields)))
        leaves = dict(enumerate(operands))
        stores = []
        for store in leaving.stores:
            target = store.arguments[0]
            assert isinstance(target, recipe.Leaf)
            if leaves[target.position] in self.capture.weights or store.function not in STORES:
                self.capture.refuse(
                    f"A saved function cannot write to `{leaves[target.position].name[1:]}`.",
                    "pass the state in as an array, a list or a dict.",
                )
            parts = [self.part(part, leaves) for part in store.arguments]
            stores.append([STORES[store.function], *parts])
        return {"result": self.part(leaving.result, leaves), "stores": stores}

    def part(self, part: recipe.Recipe, leaves: dict[int, Any]) -> Any:
        """A leaf is a graph value, or the JSON for a cell of the row that is being built."""
        match part:
            case recipe.Literal(value):
                return {"constant": self.constants.encode(value)}
            case recipe.Leaf(position):
                leaf = leaves[position]
                return self.operand(leaf) if isinstance(leaf, Value) else leaf
            case recipe.Shared(number, inner):
                return {"shared": number, "is": self.part(inner, leaves)}
            case recipe.Switch(tag, options):
                choices = [self.part(option, leaves) for option in options]
                return {"switch": self.part(tag, leaves), "options": choices}
            case recipe.Table(length, columns, positions, item):
                cells = {position: {"cell": k} for k, position in enumerate(positions)}
                return {
                    "rows": self.part(length, leaves),
                    "columns": [self.part(column, leaves) for column in columns],
                    "item": self.part(item, leaves | cells),
                }
        return self.call(part.function, part.arguments, leaves)

    def call(self, function: Any, parts: Sequence[recipe.Recipe], leaves: dict[int, Any]) -> Any:
        if function in (recipe_steps.detached, recipe_steps.if_changed):
            return self.part(parts[0], leaves)
        if function is recipe_steps.invoke and isinstance(parts[0], recipe.Literal):
            name = self.function_name(parts[0].value)
            return {"invoke": name, "with": [self.part(part, leaves) for part in parts[1:]]}
        if function in (recipe_steps.as_instance, recipe_steps.as_named_tuple):
            function = getattr(parts[0], "value", function)  # to name the class in the refusal
        name = self.function_name(function)
        return {"call": name, "with": [self.part(part, leaves) for part in parts]}

    def function_name(self, function: Any) -> str:
        function = str.format if function is plain_format else function
        for name, known in FUNCTIONS.items():
            if known is function:
                return name
        if function is recipe_steps.last:
            raise Unsavable("a set with more than additions in its past, or shared rows of a table")
        raise Unsavable(f"`{getattr(function, '__name__', function)}`")
