"""Appends primitives to a block, simplifying as it goes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

from dy2st.errors import Location
from dy2st.graph.ir import Block, Constant, Node, Op, Value, emitter
from dy2st.graph.ir import op_named as op_named  # where the first release's pullbacks look for it
from dy2st.graph.types import ArrayType, Type

MAX_FOLDED_SIZE = 64


class Builder:
    def __init__(self, block: Block, locate: Callable[[], Location | None] = lambda: None) -> None:
        self.open_blocks, self.locate = [block], locate
        self.on_emit: Callable[..., None] | None = None
        """Is told each op, its inputs, attributes and outputs, even if it takes no new node."""

    @property
    def block(self) -> Block:
        return self.open_blocks[-1]

    @contextmanager
    def active(self) -> Iterator[Builder]:
        token = emitter.set(self)
        try:
            yield self
        finally:
            emitter.reset(token)

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        depth = len(self.open_blocks)
        self.open_blocks.append(block)
        try:
            yield block
        finally:
            del self.open_blocks[depth:]

    @contextmanager
    def seeing(self, block: Block) -> Iterator[None]:
        """Go on where we are, but reuse the nodes of another block too."""
        current_block = self.block
        with self.inside(block), self.inside(current_block):
            yield

    @contextmanager
    def at(self, location: Location | None) -> Iterator[None]:
        previous, self.locate = self.locate, lambda: location
        try:
            yield
        finally:
            self.locate = previous

    def can_see(self, value: Value) -> bool:
        blocks = reversed(self.open_blocks)
        return value.node is None or any(value.node in reversed(block.nodes) for block in blocks)

    def emit(
        self, op: Op, inputs: list[Value], attrs: dict[str, Any], types: list[Type] | None = None
    ) -> list[Value]:
        if (simpler := op.simplify(*inputs, **attrs)) is not None:
            return [simpler]
        outputs = self._find_or_append(op, inputs, attrs, types)
        if self.on_emit:
            self.on_emit(op, inputs, attrs, outputs)
        return outputs

    def recall(self, key: Any) -> Node | None:
        for block in reversed(self.open_blocks):
            if key in block.known:
                return block.known[key]
        return None

    def _find_or_append(
        self, op: Op, inputs: list[Value], attrs: dict[str, Any], types: list[Type] | None
    ) -> list[Value]:
        key = (op, *inputs, *attrs.items()) if op.shareable and not op.effect else None
        if key is not None and (earlier := self.recall(key)) is not None:
            return earlier.outputs
        if types is None:
            inferred = op.infer(*inputs, **attrs)
            types = inferred if isinstance(inferred, list) else [inferred]
        if key is not None and (folded := _fold(op, inputs, attrs, types)) is not None:
            return [folded]
        node = self.append(op, inputs, types, attrs)
        if key is not None:
            self.block.known[key] = node
        return node.outputs

    def append(
        self,
        op: Op,
        inputs: Sequence[Value],
        types: Sequence[Type],
        attrs: dict[str, Any] | None = None,
        blocks: Sequence[Block] = (),
    ) -> Node:
        node = Node(op, list(inputs), attrs or {}, list(blocks), self.locate())
        for kind in types:
            node.add_output(kind)
        self.block.nodes.append(node)
        return node

    def splice(self, block: Block) -> None:
        """Run a block's nodes here, unconditionally."""
        self.block.nodes += block.nodes
        self.block.known |= block.known

    def truncate(self, length: int) -> None:
        dropped = set(self.block.nodes[length:])
        if dropped:
            del self.block.nodes[length:]
            self.block.known = {k: n for k, n in self.block.known.items() if n not in dropped}


def _fold(op: Op, inputs: list[Value], attrs: dict[str, Any], types: list[Type]) -> Value | None:
    if len(types) != 1 or not isinstance(kind := types[0], ArrayType):
        return None
    if isinstance(kind.content, int):
        return Constant(kind.content) if abs(kind.content) < 2**63 else None
    constants = [value.data for value in inputs if isinstance(value, Constant)]
    if len(constants) < len(inputs) or kind.is_int and kind.content is not None:
        return None
    # A fill stays a view, which takes no memory.
    if kind.shape and (op.borrows or (kind.static_size or MAX_FOLDED_SIZE + 1) > MAX_FOLDED_SIZE):
        return None
    for position in op.consumes:  # others may use that constant too
        constants[position] = np.array(constants[position])
    try:
        with np.errstate(all="ignore"):
            data = op.evaluate(*constants, **attrs)
    except (ArithmeticError, IndexError, ValueError):
        return None  # behind a check that fails
    return Constant(data if kind.shape else kind.scalar_class(data))


current = cast(Callable[[], Builder], emitter.get)
