"""The readable form of a graph."""

from __future__ import annotations

from collections.abc import Iterator

from dy2st.graph.dims import SymbolNames
from dy2st.graph.ir import Block, Constant, Node, Value, is_constant
from dy2st.graph.ops.control import UNLIMITED, Loop, if_, new_stack, undefined, while_
from dy2st.graph.ops.elementwise import cast
from dy2st.graph.ops.views import Window, update, view, window_of

_TYPED_BY_RESULT = (cast, new_stack, undefined)
"""Their attributes only repeat the type of the result."""
_HIDDEN_ATTRS = {"types", "implicit"}


class Printer:
    """Numbers values and symbols in the order that it meets them."""

    def __init__(self) -> None:
        self.names: dict[Value, str] = {}
        self.symbols = SymbolNames()

    def graph(self, name: str, body: Block) -> str:
        header = f"graph {name}({self.typed(body.params)}):"
        return "\n".join([header, *self.block(body, "  ", "return")])

    def name(self, value: Value) -> str:
        if isinstance(value, Constant):
            return f"constant {value.type}" if value.shape else str(value.data)
        return self.names.setdefault(value, f"%{value.name or len(self.names)}")

    def listed(self, values: list[Value]) -> str:
        return ", ".join(map(self.name, values))

    def typed(self, values: list[Value]) -> str:
        return ", ".join(f"{self.name(v)}: {v.type.format(self.symbols)}" for v in values)

    def block(self, block: Block, indent: str, ending: str = "yield") -> Iterator[str]:
        for node in block.nodes:
            yield indent + self.line(node)
            for position, inner in enumerate(node.blocks):
                if position:
                    yield indent + ("else:" if node.op is if_ else "backward:")
                if inner.params:
                    yield f"{indent}  with {self.typed(inner.params)}"
                yield from self.block(inner, indent + "  ")
        yield f"{indent}{ending} {self.listed(block.results)}".rstrip()

    def line(self, node: Node) -> str:
        targets = f"{self.typed(node.outputs)} = " if node.outputs else ""
        return targets + self.expression(node) + (":" if node.blocks else "")

    def expression(self, node: Node) -> str:
        inputs = node.inputs
        if node.op is if_:
            return f"if {self.name(inputs[0])}"
        if node.op is while_:
            return f"{self.loop(node)} from ({self.listed(Loop.of(node).initials)})"
        if node.op is view:
            return f"view {self.name(inputs[0])}{self.window(window_of(node))}"
        if node.op is update:
            target = self.name(inputs[0]) + self.window(window_of(node))
            sign = "=" if node.attrs["mode"] == "set" else "+="
            return f"update {target} {sign} {self.name(inputs[1])}"
        shown = {} if node.op in _TYPED_BY_RESULT else node.attrs
        attrs = [f"{key}={value}" for key, value in shown.items() if key not in _HIDDEN_ATTRS]
        return f"{node.op.name}({', '.join([*map(self.name, inputs), *attrs])})"

    def loop(self, node: Node) -> str:
        loop = Loop.of(node)
        bound = "" if loop.limit == UNLIMITED else f" at most {self.name(loop.limit)} times"
        return f"while {self.name(loop.go)}{bound}"

    def window(self, window: Window) -> str:
        """Each source index, in terms of the result's indices i0, i1, ..."""
        indices = []
        for axis, start, step in zip(window.axes, window.starts, window.steps):
            parts = [] if is_constant(start, 0) and axis is not None else [self.name(start)]
            if axis is not None:
                parts.append(f"i{axis}" if is_constant(step, 1) else f"{self.name(step)}*i{axis}")
            indices.append(" + ".join(parts))
        sizes = f" over ({self.listed(list(window.shape))})" if window.shape else ""
        return f"[{', '.join(indices)}]{sizes}"
