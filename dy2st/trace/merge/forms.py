"""Forms: how trace-time values cross the border of a block as flat graph values.

`select_input` chooses them. They compare equal when a loop has settled.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops.control import generalise, select, undefined
from dy2st.graph.ops.elementwise import cast, equal
from dy2st.graph.types import INT, Type
from dy2st.trace.discoveries import CarryIdentities, TellReadOnly
from dy2st.trace.merge.joint_types import Fresh, Shape, Symbols
from dy2st.trace.state import UNDEFINED, Blame, Box, Untracked, current
from dy2st.trace.values.kinds import (
    Array,
    Choice,
    Growing,
    Items,
    Lifted,
    Opaque,
    Ref,
    Scalar,
    alternatives,
    class_of,
    is_number,
    number_value,
    resolve,
    wrap,
)
from dy2st.trace.values.pooled import Pooled
from dy2st.trace.values.structure import HandleKey, constant_key, parts_of, structure_of


class Unpacking:
    """The flat values being read, and the objects made from them so far."""

    def __init__(self, values: Iterable[Value]) -> None:
        self.values = iter(values)
        self.objects: dict[int, Any] = {}
        self.boxes: list[tuple[int, Box]] = []

    def take(self) -> Value:
        value = next(self.values)
        if elements := getattr(value.type, "elements", ()):
            current().contents[value] = elements
        return value

    def made(self, slot: int, value: Any, lineage: Lineage) -> Any:
        self.objects[slot] = value
        box_of(value).come_from(*lineage.unpack(self))
        self.boxes.append((slot, box_of(value)))
        return value


@dataclass(frozen=True, eq=False)
class Form:
    takes_lifted = False
    """Whether it packs a lifted number whole, with no test of its tag."""

    def shapes(self) -> Iterator[Any]:
        """A `Shape`, or else a type, for each flat value."""
        return iter(())

    def pack_one(self, value: Any) -> Iterable[Value]:
        return ()

    def unpack(self, flat: Unpacking) -> Any:
        raise NotImplementedError

    def types(self, symbols: Symbols) -> list[Type]:
        return [s.instantiate(symbols) if isinstance(s, Shape) else s for s in self.shapes()]

    def pack(self, value: Any) -> list[Value]:
        if not self.has_values:
            return []
        if value is UNDEFINED:
            return [undefined(kind=generalise(kind)) for kind in self.types({})]
        value = resolve(value)
        if isinstance(value, Choice) and not (isinstance(value, Lifted) and self.takes_lifted):
            return self.pack_any(value.tag, alternatives(value, undefined_too=True))
        return list(self.pack_one(value))

    def pack_any(self, tag: Value, options: list[tuple[int, Any]]) -> list[Value]:
        (number, option), *others = options
        if not others:
            return self.pack(option)
        first, rest = lambda: self.pack(option), lambda: self.pack_any(tag, others)
        return select(equal(tag, number), first, rest, self.types({}))

    @property
    def has_objects(self) -> bool:
        """Whether unpacking makes new arrays or containers."""
        return any(isinstance(part, ByValue | Contents) for part in self.walk())

    @property
    def has_views(self) -> bool:
        """Whether unpacking makes new handles on memory that is there already."""
        return any(isinstance(part, Parts) and part.is_view for part in self.walk())

    @cached_property
    def has_values(self) -> bool:
        return any(True for _ in self.shapes())

    def walk(self) -> Iterator[Any]:
        """This form, and every form, shape and number in it."""
        return _walk(self)

    def mapped(self, function: Callable[[Any], Any]) -> Form:
        """A copy with a function applied to each form and shape in it, the innermost first."""
        return _mapped(self, function)


def _members(part: Any) -> dict[str, Any]:
    if isinstance(part, Same) or not isinstance(part, Form | Shape | Fresh):
        return {}
    return {member.name: getattr(part, member.name) for member in fields(part)}


def children(part: Any) -> Iterable[Any]:
    return part if type(part) is tuple else _members(part).values()


def _walk(part: Any) -> Iterator[Any]:
    yield part
    for child in children(part):
        yield from _walk(child)


def _mapped(part: Any, function: Callable[[Any], Any]) -> Any:
    if type(part) is tuple:
        return tuple(_mapped(member, function) for member in part)
    members = {name: _mapped(member, function) for name, member in _members(part).items()}
    return function(replace(part, **members)) if members else part


@dataclass(frozen=True, eq=False)
class Same(Form):
    value: Any

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Same):
            return False
        if isinstance(self.value, Untracked | Constant):
            return type(other.value) is type(self.value) and self.value == other.value
        return constant_key(self.value) == constant_key(other.value)

    def unpack(self, flat: Unpacking) -> Any:
        return self.value


def is_untracked(form: Form) -> bool:
    return isinstance(form, Same) and isinstance(form.value, Untracked)


@dataclass(frozen=True)
class Leaf(Form):
    """A bare graph value: the content of a buffer, or a number in a window."""

    shape: Any

    def shapes(self) -> Iterator[Any]:
        yield self.shape

    def pack_one(self, value: Any) -> Iterable[Value]:
        return [value]

    def unpack(self, flat: Unpacking) -> Any:
        return flat.take()


@dataclass(frozen=True)
class Number(Leaf):
    def pack_one(self, value: Any) -> Iterable[Value]:
        kind = self.shape.scalar
        if not isinstance(value, Scalar):
            with np.errstate(all="ignore"):
                return [number_value(kind.scalar_class(value))]
        return [cast(value.value, kind.dtype, kind.python)]

    def unpack(self, flat: Unpacking) -> Any:
        return wrap(flat.take())


@dataclass(frozen=True)
class Object(Leaf):
    cls: type

    def pack_one(self, value: Any) -> Iterable[Value]:
        return [value.value]

    def unpack(self, flat: Unpacking) -> Any:
        return Opaque(flat.take(), self.cls)


@dataclass(frozen=True)
class Parts(Form):
    key: Hashable
    parts: tuple[Form, ...]
    rebuild: Callable[[Sequence[Any]], Any] = field(compare=False)

    @property
    def is_view(self) -> bool:
        return isinstance(self.key, HandleKey) and not self.key.is_whole

    def shapes(self) -> Iterator[Any]:
        return (shape for part in self.parts for shape in part.shapes())

    def pack_one(self, value: Any) -> Iterable[Value]:
        parts = parts_of(value)
        return [flat for form, part in zip(self.parts, parts) for flat in form.pack(part)]

    def unpack(self, flat: Unpacking) -> Any:
        parts = [part.unpack(flat) for part in self.parts]
        lost = (part for part in parts if isinstance(part, Untracked))
        return next(lost, None) or self.rebuild(parts)


@dataclass(frozen=True)
class Lineage(Form):
    """Which object a copy stands for: one from outside, or one that the program made."""

    origin: Form
    identity: Form

    def shapes(self) -> Iterator[Any]:
        yield from self.origin.shapes()
        yield from self.identity.shapes()

    def pack_one(self, value: Any) -> Iterable[Value]:
        return [*self.origin.pack(origin_of(value)), *self.identity.pack(identity_of(value))]

    def unpack(self, flat: Unpacking) -> Any:
        return self.origin.unpack(flat), self.identity.unpack(flat)


class _Undecided:
    def __bool__(self) -> bool:
        current().discover(TellReadOnly())
        raise AssertionError("such arrays are now of different kinds")


def joint_writeability(arrays: list[Array]) -> Any:
    """A read-only array merges with others until something needs to know which it is."""
    first, *others = {array.is_writeable for array in arrays}
    made = {array.is_writeable for array in arrays if array.buffer.born}
    return first if not others else LIKE_ITS_ORIGIN if made <= {True, LIKE_ITS_ORIGIN} else _EITHER


_EITHER, LIKE_ITS_ORIGIN = _Undecided(), _Undecided()
"""The second is read-only only where it stands for an outside array, which leaves as itself."""


@dataclass(frozen=True)
class ByValue(Form):
    """A new array with the elements of whichever array the path had."""

    slot: int
    lineage: Lineage
    shape: Shape
    order: str | None
    writeable: bool

    def shapes(self) -> Iterator[Any]:
        yield self.shape
        yield from self.lineage.shapes()

    def pack_one(self, value: Any) -> Iterable[Value]:
        return [value.read(), *self.lineage.pack(value)]

    def unpack(self, flat: Unpacking) -> Any:
        array = Array.standing_in(flat.take(), self.order, self.writeable)
        return flat.made(self.slot, array, self.lineage)


@dataclass(frozen=True)
class Contents(Form):
    """A new container or instance with the contents of whichever one the path had."""

    slot: int
    lineage: Lineage
    cls: type
    content: Form
    maxlen: int | None

    def shapes(self) -> Iterator[Any]:
        yield from self.content.shapes()
        yield from self.lineage.shapes()

    def pack_one(self, value: Any) -> Iterable[Value]:
        return [*self.content.pack(value.content), *self.lineage.pack(value)]

    def unpack(self, flat: Unpacking) -> Any:
        merged = Ref(self.cls, self.content.unpack(flat))
        merged.maxlen = self.maxlen
        return flat.made(self.slot, merged, self.lineage)


@dataclass(frozen=True)
class Again(Form):
    """On every path, the same object as one that has been merged already."""

    slot: int

    def unpack(self, flat: Unpacking) -> Any:
        return flat.objects[self.slot]


@dataclass(frozen=True)
class Kinds:
    """Sorts values into the options of a Choice."""

    lifted: Shape | None
    """The type of all the numbers, if they are lifted."""
    handles: frozenset[Box]
    """The objects that are each a kind of their own."""
    texts: Callable[[Any], bool] = lambda _: False
    """Which strings merge as data."""
    hashes: bool = False
    """Whether the contents of dicts and sets merge as hash tables."""

    def of(self, value: Any) -> Hashable:
        if is_number(value) or isinstance(value, Lifted):
            return "number" if self.lifted else class_of(value)
        if isinstance(value, Array) and value.buffer not in self.handles:
            return value.dtype, value.ndim, current().knows(TellReadOnly()) and value.is_writeable
        if isinstance(value, Opaque):
            return type(value), value.cls
        if isinstance(value, Ref) and not (isinstance(value, Pooled) or value in self.handles):
            return Ref, value.cls, value.maxlen
        if self.texts(value):
            return "text", class_of(value)
        if self.hashes:
            return "table"
        if isinstance(value, Value):
            return value.dtype, value.rank
        if structure := structure_of(value):
            return structure.key
        return Items if isinstance(value, Growing) else constant_key(value)


def tag_shape(count: int) -> Shape:
    return Shape(INT, (), Fresh(None, 0, count - 1))


@dataclass(frozen=True)
class Either(Form):
    keys: tuple[Hashable, ...]
    options: tuple[Form, ...]
    kinds: Kinds = field(compare=False)

    @property
    def takes_lifted(self) -> bool:  # type: ignore[override]
        return self.kinds.lifted is not None

    def shapes(self) -> Iterator[Any]:
        yield tag_shape(len(self.options))
        for option in self.options:
            yield from option.shapes()

    def pack(self, value: Any) -> list[Value]:
        has_option = value is UNDEFINED and UNDEFINED in self.keys
        return list(self.pack_one(value)) if has_option else super().pack(value)

    def pack_one(self, value: Any) -> Iterable[Value]:
        tag = self.keys.index(value if value is UNDEFINED else self.kinds.of(value))
        packed = (
            form.pack(value if k == tag else UNDEFINED) for k, form in enumerate(self.options)
        )
        return [Constant(tag), *(flat for values in packed for flat in values)]

    def unpack(self, flat: Unpacking) -> Any:
        choice = Choice(flat.take(), tuple(option.unpack(flat) for option in self.options))
        return next((option for option in choice.options if isinstance(option, Untracked)), choice)


@dataclass
class Layout:
    """The forms of everything that one `if` or loop merges, and what the new objects may alias."""

    forms: dict[Any, Form]
    outer_aliases: list[dict[Box, Blame]]
    mutual_aliases: dict[tuple[int, int], Blame]

    def agrees_with(self, other: Layout) -> bool:
        """Whether a loop has settled. Which merges are to blame for an alias does not matter."""
        return (
            self.forms == other.forms
            and list(self.forms) == list(other.forms)
            and list(map(set, self.outer_aliases)) == list(map(set, other.outer_aliases))
            and self.mutual_aliases.keys() == other.mutual_aliases.keys()
        )

    def types(self) -> list[Type]:
        symbols: Symbols = {}
        return [kind for form in self.forms.values() for kind in form.types(symbols)]

    def pack(self, content: Callable[[Any], Any]) -> list[Value]:
        return [flat for key, form in self.forms.items() for flat in form.pack(content(key))]

    def unpack(self, values: Iterable[Value]) -> dict[Any, Any]:
        return self.read(Unpacking(values))

    def read(self, flat: Unpacking) -> dict[Any, Any]:
        merged = {key: form.unpack(flat) for key, form in self.forms.items()}
        boxes = dict(flat.boxes)
        for slot, box in boxes.items():
            for other, blame in self.outer_aliases[slot].items():
                box.add_alias(other, blame)
        for (first, second), blame in self.mutual_aliases.items():
            if first in boxes and second in boxes:
                boxes[first].add_alias(boxes[second], blame)
        return merged


def box_of(value: Any) -> Box:
    return value.buffer if isinstance(value, Array) else value


def origin_of(value: Array | Ref, content: Callable[[Box], Any] = lambda box: box.content) -> Any:
    """The outside object that this is or is a view of, so that it can be returned as such."""
    box = box_of(value)
    if box.born == 0:
        return value
    if box.origin is None or isinstance(value, Ref) or value.is_whole:
        return box.origin and content(box.origin)
    return lost_origin(box)


def identity_of(value: Any, content: Callable[[Box], Any] = lambda box: box.content) -> Any:
    """Whether this is all of an object that the program made, then where and when it made it."""
    trace, box = current(), box_of(value)
    if not trace.knows(CarryIdentities()) or box.born == 0:
        return None
    if box.identity is not None:
        identity = content(box.identity)
    else:
        identity = (True, box.born - trace.began, *map(wrap, box.trips))
    is_view = isinstance(value, Array) and not value.is_whole
    return map_identity(identity, lambda it: (False, *it[1:])) if is_view else identity


def map_identity(identity: Any, change: Callable[[tuple[Any, ...]], tuple[Any, ...]]) -> Any:
    if isinstance(identity, Choice):
        return replace(identity, options=tuple(map_identity(it, change) for it in identity.options))
    return change(identity) if isinstance(identity, tuple) else identity


def lost_origin(box: Box) -> Untracked:
    """For a view of what may be an outside array. Only handles can say where it lies."""
    blame = frozenset().union(*(why for other, why in box.aliases.items() if other.born == 0))
    return Untracked("This hands out what may be a view of an outside array.", "copy it.", blame)
