"""Strings as data: a character is its code point, and a text is a run in an array of those."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NoReturn

from dy2st.errors import NeedsConstants
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import FALSE, as_test, select
from dy2st.graph.ops.elementwise import cast, equal
from dy2st.graph.ops.reductions import everywhere
from dy2st.graph.ops.views import ONE, ZERO
from dy2st.graph.types import BOOL
from dy2st.program.gathering import CODE_DTYPES, as_bytes, as_str, encoded
from dy2st.trace.discoveries import Specialise
from dy2st.trace.state import current, refuse, user_location
from dy2st.trace.values.kinds import Deferred, number_value, wrap


@dataclass(frozen=True, eq=False)
class Text(Deferred):
    """`chr(code)`, or `decode(codes, start, length)`. Python can make it, for any other use."""

    def needed_as_constant(self) -> NoReturn:
        if isinstance(codes := self.args[0], Value) and codes.name:
            current().discover(Specialise(codes.name, user_location()))
        refuse(
            "A string that depends on the data is needed as a constant here.",
            "compare it with `==` in an `if`, or use dy2st.host_call.",
            cls=NeedsConstants,
        )

    # A stand-in that takes this for an option must not conclude that it matches none.
    def __eq__(self, other: object) -> bool:
        return self.needed_as_constant() if isinstance(other, str | bytes) else self is other

    def __hash__(self) -> int:
        self.needed_as_constant()


def keep_options_constant(values: Iterable[Any]) -> None:
    """An outside string that goes to a library is an option, however often it changes."""
    for value in values:
        if isinstance(value, Text) and isinstance(codes := value.args[0], Value) and codes.name:
            value.needed_as_constant()


def is_text(value: Any) -> bool:
    return isinstance(value, Text) or type(value) in CODE_DTYPES


def is_character(value: Any) -> bool:
    return (
        value.function is chr if isinstance(value, Text) else type(value) is str and len(value) == 1
    )


def character(code: Value) -> Any:
    code = cast(code, int, python=True)
    return chr(code.data) if isinstance(code, Constant) else Text(str, chr, (wrap(code),))


def code_of(letter: Any) -> Value:
    return number_value(letter.args[0] if isinstance(letter, Text) else ord(letter))


def text_of(cls: type, codes: Value, start: Value = ZERO, length: Value | None = None) -> Any:
    length = views.dim(codes, axis=0) if length is None else length
    decode = as_str if cls is str else as_bytes
    parts: Any = codes, start, length
    if all(isinstance(part, Constant) for part in parts):
        return decode(*(part.data for part in parts))
    return Text(cls, decode, (codes, wrap(start), wrap(length)))


@lru_cache(64, typed=True)
def _constant_codes(text: str | bytes) -> Value:
    return Constant(encoded(text).copy())


def run_of(text: Any) -> tuple[Value, Value, Value]:
    """The array, and the start and length of the text in it."""
    if not isinstance(text, Text):
        return _constant_codes(text), ZERO, Constant(len(text))
    if is_character(text):
        return views.broadcast_to(cast(code_of(text), CODE_DTYPES[str]), [1]), ZERO, ONE
    codes, start, length = text.args
    return codes, number_value(start), number_value(length)


def length_of(text: Any) -> Value:
    return ONE if is_character(text) else run_of(text)[2]


def codes_of(text: Any, length: Value | None = None) -> Value:
    codes, start, own = run_of(text)
    return views.read(codes, views.whole(codes).along(0, start, own if length is None else length))


def code_at(text: Any, position: Value) -> Value:
    codes, start, _ = run_of(text)
    return cast(views.read(codes, views.whole(codes).at(0, start + position)), int, python=True)


def same_text(left: Any, right: Any) -> Value:
    if is_character(left) and is_character(right):
        return equal(code_of(left), code_of(right))
    length = length_of(left)

    def same_codes() -> list[Value]:
        return [as_test(everywhere(equal(codes_of(left), codes_of(right, length))))]

    return select(as_test(equal(length, length_of(right))), same_codes, lambda: [FALSE], [BOOL])[0]
