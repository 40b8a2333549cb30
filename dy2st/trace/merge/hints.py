"""What an inner loop carried when it was last traced.

An outer loop traces its body several times. If each inner loop started from nothing every time, the
work would double with each level of nesting. A hint is only a first guess: rounds still check it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from dy2st.graph import dims
from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Value
from dy2st.graph.types import ArrayType
from dy2st.trace.discoveries import Site
from dy2st.trace.merge import forms
from dy2st.trace.merge.arms import Arm, is_older
from dy2st.trace.merge.rows import ListForm
from dy2st.trace.state import Box, current
from dy2st.trace.values.kinds import Array, Choice, resolve
from dy2st.trace.values.memory_order import order_of


class Hints:
    """The hints for every loop inside one outermost loop, which began at `time`."""

    def __init__(self) -> None:
        self.time, self.first_box = next(dims.clock), len(current().boxes)
        self.layouts: dict[Site, tuple[forms.Layout, dict[Hashable, Hashable]]] = {}

    def _names(self) -> dict[Box, Hashable]:
        """Each round makes new boxes, which are known again by their label and their turn."""
        turns, names = Counter[Hashable](), dict[Box, Hashable]()
        for box in current().boxes[self.first_box :]:
            turns[box.label] += 1
            names[box] = box.label, turns[box.label]
        return names

    def remember(self, site: Site, layout: forms.Layout) -> None:
        names = self._names()
        boxes = {names.get(b, b): b for b in layout.forms if b in names or b.born < self.time}
        aliases = [
            {box: blame for box, blame in found.items() if box.born < self.time}
            for found in layout.outer_aliases
        ]
        named = {name: layout.forms[box] for name, box in boxes.items()}
        entries = {name: _kind(box.content) for name, box in boxes.items()}
        self.layouts[site] = replace(layout, forms=named, outer_aliases=aliases), entries

    def imagined_trip(self, site: Site) -> Arm:
        """A trip that changes what the loop changed last time, where that started alike."""
        arm = Arm(Block())
        if site not in self.layouts:
            return arm
        layout, entries = self.layouts[site]
        known = {name: box for box, name in self._names().items()}
        boxes = {name: name if isinstance(name, Box) else known.get(name) for name in entries}
        hinted = {
            box: layout.forms[name]
            for name, box in boxes.items()
            if box is not None and _kind(box.content) == entries[name]
        }
        lasting = replace(layout, forms={b: f for b, f in hinted.items() if self._lasts(f)})
        with Builder(arm.block).active():
            arm.writes = lasting.unpack(map(Value, lasting.types()))
            lookalikes: dict[int, Any] = {}
            for box in hinted:
                if box not in lasting.forms:
                    like = lookalikes.setdefault(id(box.content), _lookalike(box.content))
                    arm.writes[box] = like
        return arm

    def _lasts(self, form: forms.Form) -> bool:
        """Whether a form is free of the values and symbols of the round that it came from."""
        for part in form.walk():
            if isinstance(part, forms.Again):
                return False
            if isinstance(part, forms.Same) and not is_older(part.value, self.time):
                return False
            if isinstance(part, ListForm) and (part.arrangement or 0) >= self.time:
                return False
            if isinstance(part, dims.Polynomial) and dims.birth(part) >= self.time:
                return False
        return True


def _kind(content: Any) -> Hashable:
    content = resolve(content)
    if isinstance(content, Choice):
        return tuple(map(_kind, content.options))
    shaped = content.window.dims if isinstance(content, Array) else ()
    sizes = content.shape if isinstance(content, Value) else shaped
    fixed = tuple(size if isinstance(size, int) else None for size in sizes)
    return forms.Kinds(None, frozenset()).of(content), fixed


def _lookalike(content: Any) -> Any:
    if isinstance(content, Array):
        kind = ArrayType(content.dtype, content.window.dims)
        return Array.standing_in(Value(kind), order_of(content), content.is_writeable)
    return Value(content.type) if isinstance(content, Value) else content


@contextmanager
def shared_hints() -> Iterator[Hints]:
    trace = current()
    outer, trace.hints = trace.hints, trace.hints or Hints()
    try:
        yield trace.hints
    finally:
        trace.hints = outer
