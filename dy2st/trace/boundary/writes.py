"""Once a trace has ended: what must hold for its writes to outside objects to be right."""

from __future__ import annotations

from typing import Any

from dy2st.graph.ops.functions import invoke_checked
from dy2st.program.guard import Path, overlaps
from dy2st.program.recipe import Exit
from dy2st.trace.boundary.outside import Container, Name, Outside
from dy2st.trace.discoveries import CatchCalls, SharesMemory
from dy2st.trace.state import Box, refuse
from dy2st.trace.values.kinds import Array, Buffer, table_of


def secure_writes(outside: Outside) -> frozenset[int]:
    """Guard against aliases of what was written. Returns the inputs that may be overwritten."""
    for complete in (*outside.finishers, *outside.plain_calls):
        complete()
    appended_to = {owner for tail, owner in outside.tails.items() if tail in outside.ever_written}
    written = outside.ever_written | appended_to
    seen = [
        (thing, value.buffer if isinstance(value, Array) else table_of(value), path)
        for key, (thing, value, path) in outside.seen.items()
        if key == id(thing)
    ]
    _refuse_shared_tables(outside, written)
    for thing, box, path in seen:
        if box not in written and box not in outside.compared:
            continue
        for other, other_box, other_path in seen:
            if other_box is box:
                continue
            if isinstance(box, Buffer) and isinstance(other_box, Buffer) and box in written:
                _keep_apart(outside, thing, path, other, other_path)
            elif type(other) is type(thing):
                if path in outside.tables and other_path in outside.tables:
                    outside.tables[path].require("distinct", outside.tables[other_path])
                else:
                    path.require("distinct", other_path)
    if outside.plain_calls:  # they may look at any array at any time
        return frozenset()
    buffers = [box for box in outside.written() if isinstance(box, Buffer) and box.type.shape]
    for buffer in buffers:
        _keep_until_written(outside, buffer)
    return frozenset(outside.inputs.index(outside.initial[buffer]) for buffer in buffers)


def _refuse_shared_tables(outside: Outside, written: set[Box]) -> None:
    """One dict may also be the attributes of objects, or the globals of a module."""
    owners: dict[int, dict[int, tuple[bool, Path]]] = {}
    for thing, box, path in outside.seen.values():
        if isinstance(box, Container) or (isinstance(box, Name) and isinstance(thing, dict)):
            table = thing if isinstance(thing, dict) else getattr(thing, "__dict__", thing)
            owner = id(thing) if isinstance(box, Container) else 0
            known = owners.setdefault(id(table), {})
            if owner not in known or box in written:
                known[owner] = box in written, path
    for (wrote, path), *others in (known.values() for known in owners.values()):
        if others and (wrote or any(also for also, _ in others)):
            refuse(
                f"`{path.label}` and `{others[0][1].label}` keep their state in one dict.",
                "reach it by one way only.",
            )


def _keep_until_written(outside: Outside, buffer: Buffer) -> None:
    """The graph may reuse its memory, but not ahead of an error that leaves it as it came."""
    if outside.has_failing_call:
        outside.trace.discover(CatchCalls())
    target = outside.objects.get(outside.paths[id(buffer)])
    for node in outside.trace.body.walk():
        if isinstance(error := node.attrs.get("error"), Exit):
            stored: Any = (store.arguments[0] for store in error.stores)
            if all(node.inputs[1 + leaf.position] is not target for leaf in stored):
                node.inputs = [*node.inputs, outside.initial[buffer]]
        elif node.op is invoke_checked and target not in node.inputs:
            node.inputs = [*node.inputs, outside.initial[buffer]]


def _keep_apart(outside: Outside, array: Any, path: Path, other: Any, other_path: Path) -> None:
    if overlaps(array, other):
        outside.trace.discover(SharesMemory(path.label), SharesMemory(other_path.label))
        refuse(
            f"`{path.label}` is written, and shares memory with `{other_path.label}`.",
            "pass a copy of one, or pass the whole array and slice it inside.",
        )
    path.require("disjoint", other_path)
