"""The readable form of a graph."""

from __future__ import annotations

from collections.abc import Iterator

from dy2st.graph.dims import SymbolNames
from dy2st.graph.ir import Block, Constant, Graph, Node, Value, is_constant
from dy2st.graph.ops.control import if_, undefined, while_
from dy2st.graph.ops.elementwise import cast
from dy2st.graph.ops.views import Window, update, view, window_of


def format_graph(graph: Graph) -> str:
    printer = Printer()
    header = f"graph {graph.name}({printer.typed(graph.body.params)}):"
    return "\n".join([header, *printer.block(graph.body, "  ", "return")])


class Printer:
    def __init__(self) -> None:
        self.names: dict[Value, str] = {}
        self.symbols = SymbolNames()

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
            limit, go = map(self.name, inputs[:2])
            bound = "" if is_constant(inputs[0], 2**63 - 1) else f" at most {limit} times"
            return f"while {go}{bound} from ({self.listed(inputs[2:])})"
        if node.op is view:
            return f"view {self.name(inputs[0])}{self.window(window_of(node))}"
        if node.op is update:
            target = self.name(inputs[0]) + self.window(window_of(node))
            return f"update {target} {'=' if node.attrs['mode'] == 'set' else '+='} {self.name(inputs[1])}"
        shown = {} if node.op in (cast, undefined) else node.attrs
        attrs = [f"{key}={value}" for key, value in shown.items() if key not in _TOLD_BY_TYPES]
        return f"{node.op.name}({', '.join([*map(self.name, inputs), *attrs])})"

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


_TOLD_BY_TYPES = {"types", "implicit"}
