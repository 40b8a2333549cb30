"""The forms of strings that merge as data, and not as the options of a Choice."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from dy2st.graph.ir import Value
from dy2st.graph.types import INT, ArrayType
from dy2st.program.gathering import CODE_DTYPES
from dy2st.trace.merge.forms import Form, Leaf, Unpacking
from dy2st.trace.merge.joint_types import ANY_SIZE, Fresh, Shape
from dy2st.trace.values.facts import MAX_OPTIONS
from dy2st.trace.values.kinds import class_of
from dy2st.trace.values.text import (
    Text,
    character,
    code_of,
    codes_of,
    is_character,
    is_text,
    text_of,
)

MAX_CODE = 0x10FFFF


@dataclass(frozen=True)
class Character(Leaf):
    def pack_one(self, value: Any) -> Iterable[Value]:
        return [code_of(value)]

    def unpack(self, flat: Unpacking) -> Any:
        return character(flat.take())


@dataclass(frozen=True)
class Codes(Leaf):
    cls: type

    def pack_one(self, value: Any) -> Iterable[Value]:
        return [codes_of(value)]

    def unpack(self, flat: Unpacking) -> Any:
        return text_of(self.cls, flat.take())


def texts_as_data(values: list[Any]) -> Callable[[Any], bool]:
    """Constants become data beside strings that are, or if they are too many for a Choice."""
    coded = [value for value in values if isinstance(value, Text)]
    constants = {value for value in values if is_text(value) and not isinstance(value, Text)}
    if len(constants) > MAX_OPTIONS or not all(map(is_character, coded)):
        return is_text
    return is_character if coded else lambda _: False


def share_codes(texts: list[Any], time: int) -> bool:
    """Whether all lie in one array from before a time, so that only their places need merge."""
    arrays = {text.args[0] if isinstance(text, Text) else None for text in texts}
    return len(arrays) == 1 and isinstance(codes := arrays.pop(), Value) and codes.born < time


def form_of_texts(texts: list[Any]) -> Form:
    if all(map(is_character, texts)):
        return Character(Shape(INT, (), Fresh(None, 0, MAX_CODE)))
    cls = class_of(texts[0])
    return Codes(Shape(ArrayType(CODE_DTYPES[cls]), (ANY_SIZE,)), cls)
