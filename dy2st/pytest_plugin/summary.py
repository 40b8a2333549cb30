"""What the tests did with each static function. It is plain data, which workers can send."""

from __future__ import annotations

import linecache
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypedDict

if TYPE_CHECKING:
    from dy2st.trace.probes import Branch

Function: TypeAlias = tuple[str, int, str]
"""A file, a line and a name."""


class Tally(TypedDict):
    calls: int
    traces: int
    uncompared: int
    branches: set[Branch]
    taken: set[Branch]


Tallies: TypeAlias = dict[Function, Tally]


def tally_of(tallies: Tallies, function: Function) -> Tally:
    return tallies.setdefault(
        function, Tally(calls=0, traces=0, uncompared=0, branches=set(), taken=set())
    )


def merge(tallies: Tallies, others: Tallies) -> None:
    for function, other in others.items():
        tally = tally_of(tallies, function)
        tally["calls"] += other["calls"]
        tally["traces"] += other["traces"]
        tally["uncompared"] += other["uncompared"]
        tally["branches"] |= other["branches"]
        tally["taken"] |= other["taken"]


def summary_lines(tallies: Tallies, here: Path) -> Iterator[str]:
    def place(file: str, line: int) -> str:
        return f"{Path(file).relative_to(here) if Path(file).is_relative_to(here) else file}:{line}"

    # A helper's branch counts as taken, whichever static function it ran in.
    taken = {branch for tally in tallies.values() for branch in tally["taken"]}
    for (file, line, name), tally in sorted(tallies.items()):
        where = f" ({place(file, line)})" if file else ""
        counts = (("call", tally["calls"]), ("trace", tally["traces"]))
        yield f"{name}{where}: " + ", ".join(f"{n} {noun}{'s' * (n != 1)}" for noun, n in counts)
        if tally["uncompared"]:
            yield f"  {tally['uncompared']} not compared, since plain Python cannot repeat them"
        for file, line, _, outcome in sorted(tally["branches"] - taken):
            source = linecache.getline(file, line).strip()
            yield f"  {place(file, line)}: never {str(outcome).lower()}: {source}"
