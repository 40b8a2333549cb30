"""Copies blocks through the builder. A pass derives from `Copier`, and changes some nodes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dy2st.graph import dims
from dy2st.graph.builder import Builder, current
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.functions import Function
from dy2st.graph.types import ArrayType, StackType, Type


class Copier:
    def __init__(self, copies: dict[Value, Value] | None = None) -> None:
        self.copies = {} if copies is None else copies

    def lookup(self, values: Sequence[Value]) -> list[Value]:
        return [self.copies.get(value, value) for value in values]

    def inline(self, block: Block, arguments: Sequence[Value] = ()) -> list[Value]:
        """Emit a copy of a block's nodes where the builder stands, and return its results."""
        self.copies.update(zip(block.params, arguments))
        for node in block.nodes:
            with current().at(node.location):
                self.copies.update(zip(node.outputs, self.node(node, self.lookup(node.inputs))))
        return self.lookup(block.results)

    def block(self, block: Block) -> Block:
        params = [Value(self.retyped(param.type)) for param in block.params]
        with current().inside(Block(params)) as copy:
            copy.results = self.inline(block, params)
        return copy

    def blocks(self, node: Node) -> list[Block]:
        return [self.block(block) for block in node.blocks]

    def node(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        types = [self.retyped(output.type) for output in node.outputs]
        attrs = {k: self.retyped(v) if isinstance(v, Type) else v for k, v in node.attrs.items()}
        if node.blocks:
            return current().append(node.op, inputs, types, attrs, self.blocks(node)).outputs
        return current().emit(node.op, inputs, attrs, types)

    def retyped(self, kind: Type) -> Type:
        return kind


class _Instance(Copier):
    """Gives each copy symbols of its own, since two copies may run on different sizes."""

    def __init__(self) -> None:
        super().__init__()
        self.symbols: dict[dims.Symbol, dims.Dim] = {}

    def bind(self, param: Type, argument: Type) -> None:
        if isinstance(param, ArrayType) and isinstance(argument, ArrayType):
            pairs = zip((*param.shape, param.content), (*argument.shape, argument.content))
            for formal, actual in pairs:
                for symbol in dims.symbols_of(formal or 0):
                    if actual is not None and formal == _alone(symbol):
                        self.symbols.setdefault(symbol, actual)

    def retyped(self, kind: Any) -> Any:
        if isinstance(kind, StackType):
            return StackType(self.retyped(kind.element))
        if not isinstance(kind, ArrayType):
            return kind
        content = None if kind.content is None else self.dim(kind.content)
        return replace(kind, shape=self.each(kind.shape), content=content)

    def each(self, sizes: Sequence[dims.Dim]) -> tuple[dims.Dim, ...]:
        return tuple(map(self.dim, sizes))

    def dim(self, size: dims.Dim) -> dims.Dim:
        terms = dims.terms_of(size).items()
        return sum(math.prod(map(self.symbol, symbols), start=factor) for symbols, factor in terms)

    def symbol(self, old: dims.Symbol) -> Any:
        if old not in self.symbols:
            bounds = self.each(old.lowers), self.each(old.uppers)
            self.symbols[old] = _alone(dims.Symbol(old.name, *bounds, self.each(old.arguments)))
        return self.symbols[old]


def _alone(symbol: dims.Symbol) -> dims.Dim:
    return dims.Polynomial({(symbol,): 1})


def as_function(name: str, block: Block) -> tuple[Function, list[Value]]:
    """A function of the values that a block captures, and those values."""
    free = block.captures()
    with Builder(Block()).active():
        return Function(name, Copier().block(Block(free, block.nodes, block.results))), free


def emit_instance(block: Block, arguments: Sequence[Value]) -> list[Value]:
    """Emit a block that captures nothing, and may come from another graph. The arguments fit it."""
    instance, fitted = _Instance(), []
    for param, argument in zip(block.params, arguments, strict=True):
        if param.is_array:  # broadcasting relies on the constant sizes staying constant
            sizes = zip(param.shape, views.shape_of(argument))
            shape = [fixed if isinstance(fixed, int) else size for fixed, size in sizes]
            argument = views.read(argument, views.Window.whole(shape))
        instance.bind(param.type, argument.type)
        fitted.append(argument)
    return instance.inline(block, fitted)
