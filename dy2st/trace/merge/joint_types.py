"""One type for the values of several paths: numbers that agree stay, and the rest get symbols."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from dy2st.graph import dims
from dy2st.graph.types import ArrayType
from dy2st.trace.merge.arms import Sample

Symbols: TypeAlias = dict[int, dims.Dim]


@dataclass(frozen=True)
class Fresh:
    """A number that differs between the paths. Those with one `number` are equal to each other."""

    number: int | None
    low: dims.Dim
    high: dims.Dim


Joint: TypeAlias = dims.Dim | Fresh
ANY_SIZE = Fresh(None, 0, dims.MAX_SIZE)


def instantiate(joint: Joint, symbols: Symbols) -> dims.Dim:
    if not isinstance(joint, Fresh):
        return joint
    if joint.low == joint.high:
        return joint.low
    new = dims.unknown([joint.low], [joint.high])
    return new if joint.number is None else symbols.setdefault(joint.number, new)


@dataclass(frozen=True)
class Shape:
    """An array type in which any number may be `Fresh`."""

    scalar: ArrayType
    sizes: tuple[Joint, ...] = ()
    content: Joint | None = None
    elements: tuple[Joint | None, ...] = ()

    def instantiate(self, symbols: Symbols) -> ArrayType:
        content, *elements = (
            None if joint is None else instantiate(joint, symbols)
            for joint in (self.content, *self.elements)
        )
        shape = tuple(instantiate(size, symbols) for size in self.sizes)
        return replace(self.scalar, shape=shape, content=content, elements=tuple(elements))


class JointTypes:
    """The types of one merge. What was born before `time` means the same on every path."""

    def __init__(self, time: int, in_loop: bool) -> None:
        self.time, self.in_loop = time, in_loop
        self.numbers: dict[Hashable, int] = {}

    def shape(self, types: Sequence[Sample], in_list: bool = False) -> Shape:
        first = types[0].value
        sizes = tuple(
            self.size([kind._replace(value=kind.value.shape[axis]) for kind in types], in_list)
            for axis in range(first.rank)
        )
        content = self.number([t._replace(value=t.value.content) for t in types], in_list)
        elements: tuple[Joint | None, ...] = ()
        if not in_list and len({len(kind.elements) for _, kind in types}) == 1:
            elements = tuple(
                self.number([t._replace(value=t.value.elements[k]) for t in types], in_list)
                for k in range(len(first.elements))
            )
        if all(element is None for element in elements):
            elements = ()
        return Shape(ArrayType(first.dtype, (), first.python), sizes, content, elements)

    def size(self, sizes: Sequence[Sample], in_list: bool) -> Joint:
        size = self._joint(sizes, in_list, floors=(2, 1, 0), ceiling=dims.MAX_SIZE)
        # An empty list has no element to take a symbolic size from, so each row stores its own.
        return Fresh(None, size, size) if in_list and isinstance(size, dims.Polynomial) else size

    def number(self, numbers: Sequence[Sample], in_list: bool) -> Joint | None:
        if any(number is None for _, number in numbers):
            return None
        return self._joint(numbers, in_list, floors=(0, dims.INT_MIN), ceiling=dims.INT_MAX)

    def _joint(
        self, samples: Sequence[Sample], in_list: bool, floors: Sequence[int], ceiling: int
    ) -> Joint:
        values = [value for _, value in samples]
        if len(set(values)) == 1 and dims.birth(values[0]) < self.time:
            return values[0]
        low, high = dims.hull(values)
        low, high = max(low, floors[-1]), min(high, ceiling)
        if self.in_loop or in_list:  # a few coarse bounds, so that they settle
            low, high = next(floor for floor in floors if floor <= low), ceiling
        # Numbers that are equal on every path share a symbol, unless a path has several to offer.
        if in_list or len({arm for arm, _ in samples}) < len(samples):
            return Fresh(None, low, high)
        return Fresh(self.numbers.setdefault(tuple(samples), len(self.numbers)), low, high)
