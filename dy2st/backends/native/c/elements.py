"""Reads one element of any array: a stored one by a load, and a lazy one by computing it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TypeAlias

from dy2st.backends.native.c.code import Code, offset
from dy2st.backends.native.scalars import c_type, doubt_template, element_type, node_template
from dy2st.backends.native.schedule.fusion import cone
from dy2st.backends.native.schedule.selection import is_selection
from dy2st.graph.ir import Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.indexing import gather

Index: TypeAlias = tuple[str, ...]
"""A C expression for each axis. A `Flat` one counts the elements in C order instead."""


class Flat(tuple[str]):
    __slots__ = ()


def window_index(code: Code, window: views.Window, index: Index) -> Index:
    positions = []
    for axis, start, step in zip(window.axes, map(code.name, window.starts), window.steps):
        terms = [] if start == "0L" else [start]
        if axis is not None and index[axis] != "0":
            terms.append(index[axis] if step == views.ONE else f"{code.name(step)} * {index[axis]}")
        positions.append(f"({' + '.join(terms)})" if len(terms) > 1 else terms[0] if terms else "0")
    return tuple(positions)


def broadcast_index(value: Value, index: Index) -> Index:
    if isinstance(index, Flat) or not value.shape:
        return index if value.shape else ()
    return tuple("0" if size == 1 else i for size, i in zip(value.shape, index[-value.rank :]))


def address(code: Code, value: Value, index: Index, pointer: str = "") -> str:
    position = index[0] if isinstance(index, Flat) else offset(index, code.sizes(value))
    return f"{pointer or code.name(value)}[{position}]"


class Elements:
    """Collects statements by loop level, each in the outermost loop that it can stand in."""

    def __init__(self, code: Code, computed: set[Node], loops: Sequence[str] = ()) -> None:
        self.code, self.computed = code, computed
        self.levels = {name: 1 + k for k, name in enumerate(loops)}
        self.statements: list[list[str]] = [[] for _ in range(len(loops) + 1)]
        self.known: dict[tuple[Value, Index], str] = {}
        self.vector_forms: dict[str, str] = {}
        """For statements of the innermost loop: what a compiler can vectorise in their place."""
        self.doubts: list[str] = []
        """Tests for the elements at which those forms do not hold."""

    def flush(self, level: int = 0) -> None:
        self.code.lines(self.statements[level])
        self.statements[level] = []

    def named(self, ctype: str, expression: str) -> str:
        name = self.code.fresh("t")
        level = max(
            (self.levels.get(word, 0) for word in re.findall(r"\w+", expression)), default=0
        )
        self.levels[name] = level
        self.statements[level].append(f"{ctype} {name} = {expression};")
        return name

    def get(self, value: Value, index: Index) -> str:
        if not value.shape:
            return self.code.name(value)
        if (value, index) not in self.known:
            if value.node in self.computed:
                self.known[value, index] = self.compute(value.node, index)
            else:
                self.known[value, index] = self.named(
                    c_type(value.dtype), address(self.code, value, index)
                )
        return self.known[value, index]

    def compute(self, node: Node, index: Index) -> str:
        code, source = self.code, node.inputs[0]
        if node.op is views.view:
            return self.get(
                source, window_index(code, views.window_of(node), index) if source.shape else ()
            )
        if node.op is views.copy:
            return self.get(source, index)
        if node.op is views.iota:
            return index[0]
        if node.op is views.reshape:
            flat = index[0] if isinstance(index, Flat) else offset(index, code.sizes(node.output))
            return self.get(source, self.unravelled(source, self.named("int64_t", flat)))
        if node.op is gather:
            rank = node.inputs[1].rank
            return self.get(
                source, (*(self.get(v, index[:rank]) for v in node.inputs[1:]), *index[rank:])
            )
        if is_selection(node) and self.computed.isdisjoint(v.node for v in node.inputs):
            dtype, choice = node.output.dtype, "{} ? {} : {}".format(*map(code.name, node.inputs))
            pointer = self.named(f"const {element_type(dtype)} *", choice)
            return self.named(c_type(dtype), address(code, node.output, index, pointer))
        operands = [self.get(value, broadcast_index(value, index)) for value in node.inputs]
        ctype = c_type(node.output.dtype)
        name = self.named(ctype, str(node_template(node)).format(*operands))
        if self.levels[name] == len(self.statements) - 1:
            vector_form = str(node_template(node, vector=True)).format(*operands)
            self.vector_forms[self.statements[-1][-1]] = f"{ctype} {name} = {vector_form};"
            if doubt := doubt_template(node):
                self.doubts.append(doubt.format(*operands))
        return name

    def unravelled(self, value: Value, flat: str) -> Index:
        if reads_flat(value, self.computed):
            return Flat([flat])
        index = []
        for size in self.code.sizes(value)[:0:-1]:
            index.append(self.named("int64_t", f"{flat} % {size}"))
            flat = self.named("int64_t", f"{flat} / {size}")
        return (flat, *index[::-1])


def reads_flat(value: Value, computed: set[Node]) -> bool:
    """Whether a `Flat` index will do: nothing on the way slices or broadcasts."""
    for node in cone([value], computed):
        arrays = [operand for operand in node.inputs if operand.shape]
        if node.op is gather or (node.op is views.view and arrays):
            return False
        if node.op is not views.reshape and any(
            operand.rank != node.output.rank
            or any(a == 1 != b for a, b in zip(operand.shape, node.output.shape))
            for operand in arrays
        ):
            return False
    return True
