"""The report of what the tracer decided, by source line."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from dy2st.backends.native import has_c_form
from dy2st.errors import Location
from dy2st.graph import Graph
from dy2st.graph.ir import Node
from dy2st.graph.ops.control import FALSE, check, if_, while_
from dy2st.graph.text import Printer
from dy2st.program import Note, Program
from dy2st.reports.display import Text

ADVICE = {
    "lifted": "numbers of several kinds share a variable; a use that could tell tests a tag.",
    "choice": "a tag says at run time which kind the value is, and each use tests the tag.",
    "specialised": "each new value builds another graph.",
    "unrolled": "the graph has a copy of the body for each trip, so it builds more slowly.",
    "read": "library code that reads no graph value runs on every call, and feeds the graph.",
    "recursive": "each call is a trip of one loop, which keeps a stack of its own.",
    "callback": "native code stops to call Python, which is slow inside a loop.",
    "zero": "no gradient can come to the argument, which is seldom what was meant.",
    "raises": "with these types and shapes, the line fails whenever it is reached.",
}


def report(program: Program) -> Text:
    notes = list(dict.fromkeys([*program.notes, *_graph_notes(program.graph)]))
    kinds = {note.kind for note in notes}
    legend = "\n".join(f"{kind}: {advice}" for kind, advice in ADVICE.items() if kind in kinds)
    verdict = "Nothing is lifted, made a Choice, specialised, unrolled or left to Python."
    sections = (
        [_summary(program), *_by_line(notes), legend]
        if notes
        else [f"{_summary(program)}\n{verdict}"]
    )
    return Text("\n".join(["\n\n".join(sections), *_calls(program)]))


def surely_fails(node: Node) -> bool:
    return node.op is check and node.inputs[0] == FALSE


def _graph_notes(graph: Graph) -> Iterator[Note]:
    for node in graph.walk():
        if surely_fails(node) and (node.attrs["implicit"] or node in graph.body.nodes):
            yield Note(node.location, "raises", repr(node.attrs["error"]))
        elif not (node.op.effect or node.blocks or node.op.expand or has_c_form(node)):
            yield Note(node.location, "callback", f"{node.op} has no C form, so NumPy runs it")


def _summary(program: Program) -> str:
    graph = program.graph
    ops = [node.op for node in graph.walk()]
    counts = (
        counted(len(ops), "op"),
        counted(ops.count(while_), "loop"),
        counted(ops.count(if_), "branch", "branches"),
    )
    inputs = Printer().typed(graph.body.params)
    return f"{graph.name}({inputs}) is one graph: {', '.join(counts)}."


def _calls(program: Program) -> Iterator[str]:
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for step, name in program.calls:
        names[step][name] = None
    return (f"Calls {step}: {', '.join(them)}" for step, them in names.items())


def _by_line(notes: list[Note]) -> Iterator[str]:
    lines: dict[Location | None, list[Note]] = defaultdict(list)
    for note in notes:
        lines[note.location].append(note)
    for location in sorted(lines, key=lambda location: location or ()):
        heading = [str(location), f"    {location.text}".rstrip()] if location else ["On entry"]
        remarks = [f"  {note.kind}: {note.text}" for note in lines[location]]
        yield "\n".join(filter(None, [*heading, *remarks]))


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"
