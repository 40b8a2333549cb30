"""The graph's writes wait for its exit, so a library must not be able to see their targets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dy2st.errors import ConversionError
from dy2st.graph.ir import Value
from dy2st.program.guard import Path, holds, holds_any
from dy2st.trace.discoveries import Discovery
from dy2st.trace.state import Box, current, user_location
from dy2st.trace.values.kinds import Buffer


def ancestors(path: Path | None) -> Iterator[Path]:
    while path is not None:
        yield path
        path = path.parent


def keep_apart_from_writes(
    reader: str, sources: Iterable[Path], *remedies: Discovery, is_stored: bool = False
) -> None:
    """`is_stored`: it only fetches an object, and which one does not depend on what is in that."""
    trace, sources, location = current(), list(sources), user_location()
    outside = trace.outside
    written = outside.ever_written if trace.trips else outside.written()

    def is_harmless(box: Box) -> bool:
        ways = ancestors(outside.paths[id(box)])
        is_found_inside = any(path.sources and path.access != "derived" for path in ways)
        return is_stored and (isinstance(box, Buffer) or is_found_inside)

    def check() -> None:
        boxes = [box for box in written if not is_harmless(box)]
        targets = [outside.paths[id(box)] for box in boxes if box not in outside.scattered]
        groups = [it for it in trace.gatherer.groups if len(targets) < len(boxes) and it.matters()]
        for source in sources:
            for objects, _, columns in groups:
                if holds_any(outside.things[source], objects.data):
                    columns.give_up()
                source.require("lacks all", objects.path)
            for target in targets:
                if holds(outside.things[source], outside.things[target]):
                    trace.discover(*remedies)
                    reason = f"`{reader}` may read `{target.label}`, which is written."
                    fix = "write to a copy, or read it in a dy2st.host_call."
                    raise ConversionError(reason, fix, location)
                source.require("lacks", target)

    outside.finishers.append(check)


def shown_to(reader: str, operands: Iterable[Value]) -> None:
    """For a call, such as `print`, that may look into the foreign objects among its operands."""
    outside, operands = current().outside, set(operands)
    given = (path for path, value in outside.objects.items() if value in operands)
    sources = [path for path in given if type(outside.things.get(path)) in outside.examples]
    if sources and outside.written():
        keep_apart_from_writes(reader, sources)
