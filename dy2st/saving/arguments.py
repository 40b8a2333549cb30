"""Matches trace-time arguments against the patterns that a function was saved for."""

from __future__ import annotations

from typing import Any

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops.conditions import shape_of
from dy2st.graph.ops.control import undefined
from dy2st.graph.ops.elementwise import equal
from dy2st.saving.constants import decode_type
from dy2st.saving.layouts import Layout
from dy2st.saving.reader import Data, Replay
from dy2st.support.trees import Place
from dy2st.trace.control.branches import refuse_unless
from dy2st.trace.merge.forms import box_of
from dy2st.trace.state import Box, current, refuse
from dy2st.trace.values.kinds import (
    Array,
    Items,
    Ref,
    Scalar,
    class_of,
    describe,
    is_number,
    new_dict,
    new_list,
    number_value,
    pick,
)
from dy2st.trace.values.memory_order import order_of
from dy2st.trace.values.structure import constant_key

_FIX = "pass what it was saved for, or save it again; `input_spec` leaves a size open."
_LAYOUTS = {
    ("order", "C"): "contiguous in C order",
    ("order", "F"): "contiguous in Fortran order",
    ("order", None): "not contiguous",
    ("native", True): "in this machine's byte order",
    ("native", False): "byte-swapped",
}


class Arguments:
    def __init__(self, replay: Replay, is_rehearsal: bool = False) -> None:
        self.is_rehearsal = is_rehearsal
        self.replay, self.decode = replay, replay.constants.decode
        self.found: dict[Place, Any] = {}
        self.sizes: dict[str, Value] = {}
        self.boxes: dict[Place, Box] = {}
        self.unshared: list[Place] = []
        self.repeats: list[tuple[Place, Place]] = []

    def match_all(self, patterns: Data, arguments: dict[str, Any]) -> dict[Place, Any]:
        """Define the graph's inputs, and return every part of the arguments by its place."""
        for name, pattern in patterns.items():
            self.match(pattern, arguments[name], (name,))
        for place, first in self.repeats:
            if self.found[place] is not self.found[first]:
                self.mismatch(place, f"the very object that `{_label(first)}` is")
        for place in self.unshared:
            current().outside.compared.add(box := self.boxes[place])
            for other, other_box in self.boxes.items():
                if other != place and other_box in box.closure():
                    self.mismatch(place, f"an object that shares nothing with `{_label(other)}`")
        return self.found

    def mismatch(self, place: Place, wanted: str) -> None:
        given = describe(self.found[place])
        refuse(f"This function was saved for `{_label(place)}` being {wanted}, not {given}.", _FIX)

    def require(self, ok: Value, place: Place, wanted: str) -> None:
        if ok == Constant(False):
            self.mismatch(place, wanted)
        refuse_unless(ok, f"This function was saved for `{_label(place)}` being {wanted}.", _FIX)

    def match(self, pattern: Any, argument: Any, place: Place) -> None:
        self.found[place] = argument = argument if pattern is None else pick(argument)
        match pattern:
            case None:
                return
            case {"same": first}:
                return self.repeats.append((place, self.decode(first)))
            case {"array": kind, "value": number}:
                self.replay.define([number], [self.array(kind, argument, place)])
                self.layout(pattern, argument, place)
            case {"number": kind, "value": number}:
                cls = decode_type(kind).scalar_class
                if not is_number(argument) or class_of(argument) is not cls:
                    self.mismatch(place, cls.__name__)
                self.replay.define([number], [number_value(argument)])
            case {"list": None}:
                if class_of(argument) is not list:
                    self.mismatch(place, "a list")
            case {"constant": constant}:
                self.constant(self.decode(constant), argument, place)
            case {"tuple": list(items)} | {"list": list(items)}:
                cls = tuple if "tuple" in pattern else list
                content = argument.get() if isinstance(argument, Ref) else argument
                parts = content.items if isinstance(content, Items) else content
                if (
                    class_of(argument) is not cls
                    or type(parts) is not tuple
                    or len(parts) != len(items)
                ):
                    self.mismatch(place, f"a {cls.__name__} of {len(items)}")
                for index, (item, part) in enumerate(zip(items, parts)):
                    self.match(item, part, (*place, index))
            case {"dict": list(items), "keys": keys}:
                keys = self.decode(keys)
                if class_of(argument) is not dict or tuple(argument.get()) != keys:
                    self.mismatch(place, f"a dict with the keys {list(keys)}")
                for key, item in zip(keys, items, strict=True):
                    self.match(item, argument.get()[key], (*place, key))
            case _:
                raise ValueError(f"{pattern!r:.60} is not a pattern")
        if isinstance(argument, Array | Ref):
            self.boxes[place] = box_of(argument)
        if pattern.get("unshared"):
            self.unshared.append(place)

    def array(self, kind: Data, argument: Any, place: Place) -> Value:
        expected = decode_type(kind)
        wanted = f"{expected.dtype}[{', '.join(map(str, kind['shape']))}]"
        is_array = isinstance(argument, Array)
        if not is_array or (argument.dtype, argument.ndim) != (expected.dtype, expected.rank):
            self.mismatch(place, wanted)
        value = argument.read()
        for size, saved in zip(shape_of(value), kind["shape"]):
            other = Constant(saved) if type(saved) is int else self.sizes.setdefault(saved, size)
            self.require(equal(size, other), place, wanted)
        return value

    def layout(self, pattern: Data, argument: Array, place: Place) -> None:
        lifted = current().outside.seen.values()
        owners = [it for it, v, _ in lifted if isinstance(v, Array) and v.buffer is argument.buffer]
        found = Layout(order_of(argument), all(it.dtype.isnative for it in owners))
        for field, given in found._asdict().items():
            wanted = _LAYOUTS[field, pattern.get(field, given)]
            if wanted != _LAYOUTS[field, given] and not self.is_rehearsal:
                refuse(
                    f"This function was saved for `{_label(place)}` being {wanted}, "
                    "and would do something else for this array.",
                    "pass such an array, or save the function again for this one.",
                )

    def constant(self, constant: Any, argument: Any, place: Place) -> None:
        if isinstance(argument, Scalar) and class_of(argument) is type(constant):
            self.require(equal(argument.value, number_value(constant)), place, repr(constant))
        elif constant_key(argument) != constant_key(constant):
            self.mismatch(place, repr(constant))

    def example(self, pattern: Any, place: Place) -> Any:
        """A trace-time value that fits a pattern."""
        match pattern:
            case {"same": first}:
                made = self.found.get(self.decode(first))
            case {"array": kind}:
                made = Array.holding(undefined(kind=decode_type(kind)))
            case {"number": kind}:
                made = Scalar(undefined(kind=decode_type(kind)))
            case {"list": None}:
                made = new_list(())
            case {"constant": constant}:
                made = self.decode(constant)
            case {"tuple": list(items)} | {"list": list(items)}:
                made = tuple(self.example(item, (*place, k)) for k, item in enumerate(items))
                made = made if "tuple" in pattern else new_list(made)
            case {"dict": list(items), "keys": keys}:
                pairs = zip(self.decode(keys), items)
                made = new_dict({key: self.example(item, (*place, key)) for key, item in pairs})
            case _:
                made = None
        return self.found.setdefault(place, made) if made is not None else None


def _label(place: Place) -> str:
    return place[0] + "".join(f"[{key!r}]" for key in place[1:])
