"""What an object that was merged by value may really be.

A merge by value makes a new object, where Python has a second name for an old one. That is exact
until one of the two is written, so they are aliases: a write to one leaves the other untracked.
"""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Iterator

from dy2st.trace.merge.arms import Sample
from dy2st.trace.merge.rows import Rows
from dy2st.trace.state import Blame, Box
from dy2st.trace.values.kinds import Array
from dy2st.trace.values.pooled import is_object
from dy2st.trace.values.structure import parts_of


class Aliases:
    """Each object that one merge makes has a slot here."""

    def __init__(self, time: int) -> None:
        self.time = time
        self.sources: list[set[Sample]] = []
        """For each slot, the boxes whose contents it takes."""
        self.candidates: list[dict[Sample, Blame]] = []
        """For each slot, its sources and whatever they may be in turn."""

    def enrol(self, boxes: Iterable[Sample], merge: Hashable, in_list: bool) -> int:
        """The slot of a new object. Whatever is in a list shares the list's own."""
        if not in_list:
            self.sources.append(set())
            self.candidates.append({})
        own, found = frozenset([merge] if merge else []), self.candidates[-1]
        for arm, box in boxes:
            self.sources[-1].add(Sample(arm, box))
            for other, blame in box.closure().items():
                found[Sample(arm, other)] = found.get(Sample(arm, other), own) | blame
        return len(self.sources) - 1

    def outer(self, escaped: Container[Box] = ()) -> list[dict[Box, Blame]]:
        """For each slot, the objects that it may be, of those that are there after the merge."""
        slots: list[dict[Box, Blame]] = [{} for _ in self.candidates]
        for outer, found in zip(slots, self.candidates):
            for (_, box), blame in found.items():
                if box.born < self.time or box in escaped:
                    outer[box] = outer.get(box, blame) | blame
        return slots

    def mutual(self) -> dict[tuple[int, int], Blame]:
        """The pairs of slots that are one object on some path."""
        return {
            (first, second): found[source]
            for first, found in enumerate(self.candidates)
            for second, sources in enumerate(self.sources[:first])
            for source in sources & found.keys()
        }


def are_distinct(sample: Sample, aliases: Aliases, seen: Iterable[Box] = ()) -> bool:
    """Whether no array or container can be in a list twice, so that a write reaches one row."""
    if isinstance(sample.value, Rows):
        return sample.value.distinct
    seen = set(seen)
    for box in boxes_in(sample):
        if box is None or box in seen or Sample(sample.arm, box) not in aliases.sources[-1]:
            return False
        seen.update(box.closure())
    return True


def boxes_in(sample: Sample) -> Iterator[Box | None]:
    """The arrays and containers in a value. None stands for those in a growing list."""
    for arm, value in sample.options():
        if isinstance(value, Rows):
            yield from [None] if value.element.has_objects or not value.distinct else ()
        elif isinstance(value, Array):
            yield value.buffer
        elif is_object(value):
            yield value
            yield from boxes_in(Sample(arm, arm.content(value)))
        else:
            for part in parts_of(value):
                yield from boxes_in(Sample(arm, part))
