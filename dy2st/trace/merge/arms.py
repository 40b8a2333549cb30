"""The paths into a merge, and the values that they bring."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dy2st.graph.ir import Block, Constant, Value
from dy2st.trace.state import Box, Facts, current
from dy2st.trace.values.kinds import Choice, Growing, Opaque, Variable, resolve
from dy2st.trace.values.structure import structure_of


@dataclass(eq=False)
class Arm:
    """One path into a merge, after its writes were taken back."""

    block: Block
    writes: dict[Box, Any] = field(default_factory=dict)
    facts: Facts = field(default_factory=dict)
    outcome: tuple[Any, Any] | None = None
    """Its value and its pending exception, or None if it never gets this far."""

    def content(self, box: Box) -> Any:
        return self.writes.get(box, box.content)


def present_arm() -> Arm:
    """The path being traced, as it stands."""
    return Arm(Block(), facts=current().facts)


class Sample(NamedTuple):
    arm: Arm
    value: Any

    def options(self) -> list[Sample]:
        """The value, or each option of a Choice that this path has not ruled out."""
        value = resolve(self.value)
        if not isinstance(value, Choice):
            return [Sample(self.arm, value)]
        tags: Any = self.arm.facts.get(value.tag, range(len(value.options)))
        tags = [value.tag.data] if isinstance(value.tag, Constant) else tags
        options = (option for tag, option in enumerate(value.options) if tag in tags)
        return [found for option in options for found in Sample(self.arm, option).options()]


def is_older(value: Any, time: int) -> bool:
    """Whether a value, with everything in it, existed before some time."""
    if isinstance(value, Choice):
        return value.tag.born < time and all(is_older(option, time) for option in value.options)
    if isinstance(value, Opaque):
        return value.value.born < time
    if isinstance(value, Value | Box | Variable | Growing):
        return value.born < time
    structure = structure_of(value)
    return structure is None or all(is_older(part, time) for part in structure.parts)
