"""Hash tables: the content of a dict or set whose keys depend on the data.

The keys and values are two growing lists, in the order of insertion. `links` chains their rows by
hash. Its first half holds the head of each bucket and its second the successor of each row, as the
row's number plus one. A removed row stays behind as a hole until there are many.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from dy2st.graph import dims
from dy2st.graph.builder import current
from dy2st.graph.ir import Constant, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import (
    FALSE,
    UNLIMITED,
    as_test,
    emit_loop,
    loop_block,
    repeat,
    select,
)
from dy2st.graph.ops.elementwise import (
    cast,
    equal,
    logical_not,
    maximum,
    not_equal,
    right_shift,
    where,
)
from dy2st.graph.ops.indexing import gather, nonzero
from dy2st.graph.ops.views import ZERO
from dy2st.graph.types import BOOL
from dy2st.trace import state
from dy2st.trace.merge.contents import as_int
from dy2st.trace.merge.forms import Form, Parts, Same, Unpacking
from dy2st.trace.merge.rows import ListForm, Rows, filled
from dy2st.trace.values.keys import HASH, hash_of, same_key, spelling_of
from dy2st.trace.values.kinds import Composite, Items, number_value, wrap
from dy2st.trace.values.members import Members

SPARE_BUCKETS = 8
_NOWHERE = Constant(HASH.dtype.type(0))


class Order(enum.Enum):
    """What is known of the order in which Python would iterate."""

    ROWS = "that of the rows"
    ADDED = "that of a new set to which the rows are added in turn"
    UNKNOWN = "it depends on a set's past, so it takes a journal"


def _size() -> dims.Dim:
    return dims.unknown([0], [dims.MAX_SIZE])


def _at(vector: Value, position: Value) -> Value:
    return views.read(vector, views.whole(vector).at(0, position))


def _with(vector: Value, position: Value, number: Value) -> Value:
    return views.write(vector, views.whole(vector).at(0, position), cast(number, vector.dtype))


def _half(links: Value) -> Value:
    return as_int(views.dim(links, axis=0) // 2, _size())


def _bucket(links: Value, hashed: Value) -> Value:
    """The hash is scaled to the number of buckets, which is quicker than a remainder."""
    scaled = (hashed & (2**31 - 1)) * cast(_half(links), HASH.dtype)
    return as_int(right_shift(scaled, 31), _size())


def _linked(links: Value, row: Value, hashed: Value) -> Value:
    bucket = _bucket(links, hashed)
    return _with(_with(links, _half(links) + row, _at(links, bucket)), bucket, row + 1)


def _index_of(hashes: Value, growth: int = 2) -> Value:
    """Links with room for more rows. The holes share a bucket, and match no key."""
    count = views.dim(hashes, axis=0)
    empty = views.zeros(HASH.dtype, [2 * (growth * count + SPARE_BUCKETS)])
    return repeat(count, [empty], lambda row, links: [_linked(links, row, _at(hashes, row))])[0]


@dataclass(frozen=True, eq=False)
class Entries(Composite):
    keys: Any
    values: Any
    hashes: Value
    """Zero for a hole."""
    links: Value
    holes: Any = 0
    order: Any = Order.ROWS
    version: Any = None
    """Of a set, if there is a journal."""
    cls = dict

    @staticmethod
    def of(keys: Rows, values: Any, order: Order, version: Any) -> Entries:
        """The keys must all differ."""

        def step(row: Value, hashes: Value) -> list[Value]:
            return [_with(hashes, row, hash_of(keys.read(row)[0]))]

        hashes = views.zeros(HASH.dtype, [keys.length])
        if keys.size == 0:
            return Entries(keys, values, hashes, views.zeros(HASH.dtype, [2]), 0, order, version)
        (hashes,) = repeat(keys.length, [hashes], step)
        return Entries(keys, values, hashes, _index_of(hashes), 0, order, version)

    @property
    def length(self) -> Value:
        return as_int(self.keys.length - number_value(self.holes), _size())

    def find(self, key: Any) -> tuple[Value, Value, Value]:
        """Whether the key is there, its row if so, and where the link to that row is."""
        if self.keys.element == Same(state.UNDEFINED):
            return FALSE, ZERO, ZERO
        question = self.links, self.hashes, spelling_of(key)
        if (search := current().recall(question)) is None:  # so `d[k] += x` gets one row twice
            search = current().block.known[question] = self._search(key)
        _, place, link = search.outputs
        return as_test(link), as_int(maximum(link - 1, 0), _size()), as_int(place, _size())

    def _search(self, key: Any) -> Node:
        hashed, half = hash_of(key), _half(self.links)
        with current().inside(loop_block(UNLIMITED, [HASH, HASH])) as body:
            _, place, link = body.params
            row = as_int(link - 1, _size())
            (is_hit,) = select(
                as_test(equal(_at(self.hashes, row), hashed)),
                lambda: [same_key(self.keys.read(row)[0], key)],
                lambda: [FALSE],
                [BOOL],
            )
            following = _at(self.links, half + row)
            body.results = [
                logical_not(is_hit) & as_test(following),
                where(is_hit, place, cast(half + row, HASH.dtype)),
                where(is_hit, link, following),
            ]
        first = _at(self.links, bucket := _bucket(self.links, hashed))
        initials = cast(bucket, HASH.dtype), first
        emit_loop(UNLIMITED, as_test(first), initials, body, [HASH, HASH])
        return current().block.nodes[-1]

    def grown(self, keys: Rows, values: Rows, key: Any) -> Entries:
        """The table for two lists that have one more row, which holds this key."""
        row, hashed = self.keys.length, hash_of(key)
        hashes = _with(views.resize(self.hashes, keys.length), row, hashed)
        (links,) = select(
            as_test(row < _half(self.links)),
            lambda: [_linked(self.links, row, hashed)],
            lambda: [_index_of(hashes, growth=4)],
            [HASH.with_shape((_size(),))],
        )
        return replace(self, keys=keys, values=values, hashes=hashes, links=links)

    def without(self, row: Value, place: Value) -> Entries:
        links = _with(self.links, place, _at(self.links, _half(self.links) + row))
        holes = wrap(number_value(self.holes) + 1)
        return replace(self, hashes=_with(self.hashes, row, _NOWHERE), links=links, holes=holes)

    def compacted(self) -> Entries:
        kept = nonzero(not_equal(self.hashes, 0))
        keys, values = self.keys.taken(kept), self.values.taken(kept)
        hashes = gather(self.hashes, kept)
        return Entries(keys, values, hashes, _index_of(hashes), 0, self.order, self.version)


def unindexed(table: dict[Any, Any] | Members | Entries) -> Entries:
    """A table of constant keys, as far as that takes no code: two lists, and stand-ins."""
    if isinstance(table, Entries):
        return table
    vector = Value(HASH.with_shape((_size(),)))
    if isinstance(table, dict):
        return Entries(Items(tuple(table)), Items(tuple(table.values())), vector, vector)
    keys, order = (
        (table.items, Order.UNKNOWN) if table.added is None else (table.added, Order.ADDED)
    )
    version = (journal := state.current().journal) and journal.version_of(table)
    return Entries(Items(keys), Items((None,) * len(keys)), vector, vector, 0, order, version)


@dataclass(frozen=True)
class TableForm(Form):
    """Where one path has a hash table, the constant keys of the others go into one too."""

    fields: Form

    def shapes(self) -> Iterator[Any]:
        return self.fields.shapes()

    def pack_one(self, value: Any) -> Iterable[Value]:
        if not isinstance(value, Entries):
            assert isinstance(self.fields, Parts)
            value, keys = unindexed(value), self.fields.parts[0]
            assert isinstance(keys, ListForm)
            rows = filled(Rows(ZERO, (), keys.element), value.keys.items)
            value = Entries.of(rows, value.values, value.order, value.version)
        return self.fields.pack(value)

    def unpack(self, flat: Unpacking) -> Any:
        return self.fields.unpack(flat)
