"""A graph as a Graphviz drawing: a box for each op, and a frame round each block.

Arrows stay within one block, or enter and leave it by its own ends, so that they do not tangle. An
op names the outer values that it reads, and the arrows for those stop at the frame.
"""

from __future__ import annotations

import html
import itertools
import textwrap
from collections.abc import Iterable

import graphviz

from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops.control import Loop, if_, new_stack, pop, push, while_
from dy2st.graph.text import Printer
from dy2st.graph.types import StackType

MAX_NOTEBOOK_OPS = 500
"""Past this, Graphviz takes long and the text is easier to read."""
LABEL_WIDTH = 48
FONT = "Helvetica,Arial,sans-serif"
GREY, PURPLE = "#57606a", "#8250df"
LOOP = {"color": "#0969da", "fillcolor": "#0969da12"}
BRANCH = {"color": "#9a6700", "fillcolor": "#d4a72c1c"}
END = {"style": "rounded,filled", "fillcolor": "#dafbe1"}


def to_dot(name: str, body: Block) -> str:
    return drawing(name, body).source


def to_svg(name: str, body: Block) -> str | None:
    """For a notebook, which shows the text instead if there is no picture."""
    if len(list(body.walk())) > MAX_NOTEBOOK_OPS:
        return None
    try:
        return drawing(name, body).pipe("svg", encoding="utf-8")
    except graphviz.ExecutableNotFound:
        return None


def drawing(name: str, body: Block) -> graphviz.Digraph:
    canvas = graphviz.Digraph("dy2st", strict=True)
    canvas.attr(fontname=FONT, fontsize="12", nodesep="0.25", ranksep="0.25", labelloc="t")
    canvas.attr(label=f"<<b>{_escaped(name)}</b>>")
    canvas.attr("node", fontname=FONT, fontsize="11", shape="box", height="0", margin="0.08,0.04")
    canvas.attr("node", style="filled", fillcolor="white", color=GREY)
    canvas.attr("edge", color=GREY, arrowsize="0.6")
    _Painter(canvas).graph(name, body)
    return canvas


def _escaped(text: str) -> str:
    """Users' text as part of an HTML-like label, where Graphviz also reads backslashes."""
    printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    # Its parser also fails on a run of text that is a lone bracket.
    return html.escape(printable).replace("\\", "\\\\").replace("]", "&#93;") or " "


def _label(text: str, details: Iterable[str] = (), title: str = "") -> str:
    def rows(text: str, markup: str = "{}") -> list[str]:
        return [markup.format(_escaped(row)) for row in textwrap.wrap(text, LABEL_WIDTH)]

    lines = rows(title, "<b>{}</b>") + rows(text)
    for detail in details:
        lines += rows(detail, f'<font point-size="9" color="{GREY}">{{}}</font>')
    return f"<{'<br/>'.join(lines)}>"


class _Painter:
    def __init__(self, canvas: graphviz.Digraph) -> None:
        self.canvas, self.printer = canvas, Printer()
        self.ids = map("n{}".format, itertools.count())

    def graph(self, name: str, body: Block) -> None:
        text = self.printer
        text.graph(name, body)  # so that values have the numbers of the text form
        sources = {
            param: self.box(self.canvas, _label(text.typed([param])), **END)
            for param in body.params
        }
        self.block(self.canvas, body, sources, "return", **END)

    def box(self, frame: graphviz.Digraph, label: str, **style: str) -> str:
        frame.node(name := next(self.ids), label, **style)
        return name

    def arrows(self, values: list[Value], sources: dict[Value, str], target: str) -> bool:
        """Join a box to the boxes of its block that give it values. Returns whether any does."""
        given = [value for value in values if value in sources]
        for value in given:
            is_stack = isinstance(value.type, StackType)
            self.canvas.edge(sources[value], target, color=PURPLE if is_stack else None)
        return bool(given)

    def block(
        self,
        frame: graphviz.Digraph,
        block: Block,
        sources: dict[Value, str],
        ending: str,
        entry: str | None = None,
        **style: str,
    ) -> str:
        """Draw the nodes below `entry`, and return the box of the results."""
        last_effect = None
        for node in block.nodes:
            first, last = self.framed(frame, node) if node.blocks else [self.op(frame, node)] * 2
            if not self.arrows(node.reads(), sources, first) and entry:
                self.canvas.edge(entry, first, style="invis")
            if node.has_effect():
                if last_effect:
                    self.canvas.edge(last_effect, first, style="dotted")
                last_effect = last
            sources.update(dict.fromkeys(node.outputs, last))
        end = self.box(frame, _label(f"{ending} {self.printer.listed(block.results)}"), **style)
        if not self.arrows(block.results, sources, end) and entry:
            self.canvas.edge(entry, end, style="invis")
        if last_effect:
            self.canvas.edge(last_effect, end, style="dotted")
        return end

    def op(self, frame: graphviz.Digraph, node: Node) -> str:
        label = _label(self.printer.expression(node), self.results(node.outputs))
        if node.op in (new_stack, push, pop):
            return self.box(frame, label, fillcolor="#fbefff", color=PURPLE)
        return self.box(frame, label, fillcolor="#ffebe9" if node.op.effect else "white")

    def results(self, values: list[Value]) -> list[str]:
        return [self.printer.typed([value]) for value in values]

    def framed(self, outer: graphviz.Digraph, node: Node) -> tuple[str, str]:
        """Draw a block op, and return the boxes by which it is entered and left."""
        text, colours = self.printer, LOOP if node.op is while_ else BRANCH
        ends = {"style": "rounded,filled", "color": colours["color"], "penwidth": "1.5"}
        where = node.location
        title = f"line {where.line}: {where.text}" if where else ""
        with outer.subgraph(name=f"cluster_{next(self.ids)}") as frame:
            frame.attr(label="", style="rounded,filled", **colours)
            if node.op is while_:
                body, starts = Loop.of(node).body, map(text.name, Loop.of(node).initials)
                carried = [
                    f"{text.typed([param])} from {start}"
                    for param, start in zip(body.params, ["0", *starts])
                ]
                head = self.box(frame, _label(text.loop(node), carried, title), **ends)
                sources = dict.fromkeys(body.params, head)
                exits = [self.block(frame, body, sources, "yield", head, **ends)]
            else:
                head = self.box(frame, _label(text.expression(node), title=title), **ends)
                titles = ("then", "else") if node.op is if_ else ("body", "backward")
                exits = [self.arm(frame, *pair, head) for pair in zip(node.blocks, titles)]
            tail = self.box(frame, _label(f"end {node.op}", self.results(node.outputs)), **ends)
        for end in exits:
            self.canvas.edge(end, tail)
        return head, tail

    def arm(self, outer: graphviz.Digraph, block: Block, title: str, head: str) -> str:
        with outer.subgraph(name=f"cluster_{next(self.ids)}") as frame:
            frame.attr(label="", style="rounded,dashed")
            label = _label(title, self.results(block.params))
            entry = self.box(frame, label, shape="plaintext", style="")
            self.canvas.edge(head, entry)
            sources = dict.fromkeys(block.params, entry)
            return self.block(frame, block, sources, "yield", entry, style="rounded,filled")
