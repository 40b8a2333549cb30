"""The objects that a call passes by value, while Python would have passed the objects themselves.

What the callee wrote to its copies is stored back in them. Where that cannot be done, the tracer
loses track of them, as after any write through an alias.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from dy2st.graph.ir import Value
from dy2st.graph.ops.control import TRUE
from dy2st.graph.ops.elementwise import equal
from dy2st.trace.control.branches import branch
from dy2st.trace.merge import forms
from dy2st.trace.merge.select_input import Arm, Merge
from dy2st.trace.state import UNDEFINED, Blame, Box, Untracked
from dy2st.trace.values.kinds import Array, Choice, alternatives, resolve
from dy2st.trace.values.structure import parts_of


class Loan:
    def __init__(
        self, entry: Merge, caller: Arm, arguments: dict[str, Any], written: frozenset[int]
    ) -> None:
        self.sources = [[box for arm, box in it if arm is caller] for it in entry.aliases.sources]
        self.changed = [
            (slot, thing, when)
            for name, argument in (arguments.items() if written else ())
            for slot, thing, when in _objects(entry.forms[name], argument, TRUE)
            if slot in written
        ]
        restored = {(slot, forms.box_of(thing)) for slot, thing, _ in self.changed}
        for slot in written:
            for (arm, box), blame in entry.aliases.candidates[slot].items():
                if arm is caller and box in self.sources[slot] and (slot, box) not in restored:
                    box.mutate(_lost(blame))

    def take_back(self, contents: dict[int, Any]) -> None:
        """`contents` has, for each slot, what the callee left in its copy."""
        for slot, thing, when in self.changed:
            branch(when, partial(_store, thing, contents[slot]), lambda: None)

    def may_be(self, slot: int, boxes: list[Box]) -> None:
        for source in self.sources[slot]:
            source.share_with(boxes)


def lose_track_of_copies(box: Box, time: int) -> None:
    """The callee has written an older object, of which the caller may have made copies since."""
    for alias, blame in box.aliases.items():
        if alias.born > time:
            alias.set(_lost(blame))


def _lost(blame: Blame) -> Untracked:
    reason = "This reads an object that a recursive call may have changed through another name."
    return Untracked(reason, "pass it as an argument of its own, or pass a copy.", blame)


def _store(thing: Any, content: Any) -> None:
    if isinstance(thing, Array) and not isinstance(content, Untracked):
        thing.write(content)
    else:
        forms.box_of(thing).mutate(content)


def _objects(form: forms.Form, value: Any, when: Value) -> Iterator[tuple[int, Any, Value]]:
    """Each object that a form takes by value, with its slot and the test for its being there."""
    if (value := resolve(value)) is UNDEFINED or not form.has_objects:
        return
    if isinstance(value, Choice):
        for tag, option in alternatives(value):
            yield from _objects(form, option, when & equal(value.tag, tag))
    elif isinstance(form, forms.Either):
        yield from _objects(form.options[form.keys.index(form.kinds.of(value))], value, when)
    elif isinstance(form, forms.Parts):
        for pair in zip(form.parts, parts_of(value)):
            yield from _objects(*pair, when)
    elif isinstance(form, forms.ByValue | forms.Contents):
        if isinstance(form, forms.Contents):
            yield from _objects(form.content, value.content, when)
        yield form.slot, value, when
