"""Decides which outside collections and strings come in as arrays, and keeps that exact.

A collection does if it is long or keeps changing, and a string if it is read letter by letter or
keeps changing. That is only a guess: if the trace cannot go on, it starts again without it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable
from functools import partial
from typing import Any

from dy2st.errors import NeedsConstants
from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.types import ArrayType
from dy2st.program import gathering as gather
from dy2st.program.guard import Path
from dy2st.program.recipe_steps import Missing
from dy2st.trace.boundary.columns import MAX_FIELDS, Columns, Group, Source
from dy2st.trace.boundary.outside import Container, Outside
from dy2st.trace.discoveries import ItemByItem, ReadList, ReadText, Specialise
from dy2st.trace.libraries import is_user_class
from dy2st.trace.merge.entries import Entries, Order
from dy2st.trace.merge.forms import Same
from dy2st.trace.merge.rows import Rows
from dy2st.trace.values.facts import MAX_OPTIONS
from dy2st.trace.values.kinds import Array, Lazy, Ref, is_number, table_of
from dy2st.trace.values.text import text_of

LONG = MAX_OPTIONS + 1
MIN_LINKED, MAX_UNPOOLED = 24, 200
MAX_TAKEN_BACK = 20_000
"""To read more item by item, in the hope of avoiding a refusal, would only make that slow."""


class Gatherer:
    def __init__(self, outside: Outside) -> None:
        self.outside, self.trace = outside, outside.trace
        self.groups: list[Group] = []
        self.pools: list[Any] = []
        self.arenas: dict[Any, Any] = {}
        self.columns: dict[Path, Columns] = {}
        self.lengths: dict[Path, Value] = {}
        self.peeked: dict[Path, dict[Any, Any]] = {}
        self.strings: dict[int, list[Path]] = {}
        """The ways to each string that has come in as a constant."""

    def guesses(self, label: str) -> bool:
        """Whether to leave something to the graph. If the trace is refused, the next will not."""
        self.outside.sizes.guessed.add(label)
        return not self.trace.knows(Specialise(label))

    def _may_vary(self, path: Path) -> bool:
        return not (self.trace.target and path.starts_at_arguments())

    def wants(self, thing: Any, path: Path) -> bool:
        if (is_table := self._is_table(thing, path)) and len(thing) <= MAX_TAKEN_BACK:
            self.guesses(f"len({path.label})")
        return is_table

    def _is_table(self, thing: Any, path: Path) -> bool:
        refusals = ItemByItem(path.label), Specialise(f"len({path.label})")
        if not isinstance(thing, list | tuple | deque | dict | set) or any(
            map(self.trace.knows, refusals)
        ):
            return False
        if not (thing and self._may_vary(path)):
            return False
        if len(thing) > MAX_FIELDS:
            return True
        kinds = {is_number(it) or type(it) for it in thing if it is not None}
        if isinstance(thing, tuple):
            return len(thing) >= LONG and len(kinds) == 1 and is_user_class(type(thing[0]))
        if len(kinds) > 1 or len(thing) >= LONG:
            return len(kinds) <= 1  # or else it is more of a record
        outline: Hashable = len(thing) if isinstance(thing, list | deque) else tuple(thing)
        return self.outside.sizes.has_changed(path.label, outline, times=2)

    def _columns(self, thing: Any, path: Path) -> Columns:
        if path not in self.columns:
            self.columns[path] = Columns(self.outside, path.label, self.groups, self.pools)
            self.lengths[path] = self.columns[path].length(Source(path, thing))
        return self.columns[path]

    def content(self, thing: Any, path: Path) -> Rows | Entries | None:
        """A collection as columns, unless it is to come in item by item."""
        if not self.wants(thing, path):
            return None
        found = (item.lifted[0] for item in self.peeked.get(path, {}).values() if item.lifted)
        if not all(is_number(item) or isinstance(item, str) for item in found):
            self.trace.discover(ReadList(path.label))  # or one object would have two names
        columns, source = self._columns(thing, path), Source(path, thing)
        length = self.lengths[path]
        if isinstance(thing, list) and is_number(thing[0]):
            return columns.rows(source, length)  # it is in no pool, so it needs no snapshot
        keys = columns.rows(columns.derive(list, source), length)
        if isinstance(thing, list | tuple | deque):
            return keys
        if isinstance(thing, dict):
            values = columns.rows(columns.derive(gather.values_of, source), length)
        else:
            values = Rows(length, (), Same(None)).as_old_as(self.trace.began)
        journal = self.trace.journal if isinstance(thing, set) else None
        try:
            with self.outside.in_prologue():
                entries = Entries.of(keys, values, Order.ROWS, journal and journal.adopt(path))
        except NeedsConstants:
            columns.give_up()
        entries.hashes.born = entries.links.born = 0
        for symbol in dims.symbols_of(entries.links.shape[0]):
            symbol.born = 0
        return entries

    def linked(self, thing: Any, path: Path) -> Any:
        """The first node of a large tree or chain, as a row among the others. Else None."""
        if not (type(thing).__dictoffset__ and self._may_vary(path)):
            return None
        apart = (it.label for it in self.trace.discoveries if isinstance(it, ItemByItem))
        if id(thing) in self.outside.seen or any(map(path.label.startswith, apart)):
            return None
        count = len(gather.linked_from(thing))
        if count < MIN_LINKED or (count < MAX_UNPOOLED and not self.guesses(f"len({path.label})")):
            return None
        columns = Columns(self.outside, path.label, self.groups, self.pools)
        nodes = columns.derive(gather.linked_from, Source(path, thing))
        return columns.pooled(nodes, type(thing))(Constant(0))

    def _unread(self, box: Any) -> tuple[Any, Path] | None:
        """A long list or dict that nothing has gathered yet, or written."""
        if not isinstance(box, Container) or box in self.outside.initial or box.tail is not None:
            return None
        if (path := self.outside.path_of(box)) is None or self.trace.knows(ReadList(path.label)):
            return None
        thing = self.outside.things[path]
        if not self.wants(thing, path):
            return None
        box.note_read()
        return thing, path

    def peek_at_length(self, box: Any) -> Value | None:
        if (found := self._unread(box)) is None:
            return None
        self._columns(*found)
        self.peeked.setdefault(found[1], {})
        return self.lengths[found[1]]

    def peek(self, box: Ref, key: Any) -> Lazy | None:
        """One item by a constant key, at no cost in the number of the others."""
        if (found := self._unread(box)) is None:
            return None
        thing, path = found
        item = gather.item_of(key, thing)
        if item is Missing and not isinstance(thing, dict):
            return None
        self._columns(thing, path)
        if key not in (peeked := self.peeked.setdefault(path, {})):
            label = f"{path.label}[{key!r}]"
            way = self.outside.guard.derived(partial(gather.item_of, key), [path], label)
            peeked[key] = Lazy(partial(self.outside.lift, item, way), way)
        return peeked[key]

    def text(self, thing: str | bytes, path: Path) -> Any:
        """A string as data, or None if it is to be a constant."""
        if self.trace.knows(Specialise(path.label)) or not self._may_vary(path):
            return None
        has_changed = self.outside.sizes.has_changed(path.label, thing, times=3)
        if not (has_changed or self.trace.knows(ReadText(path.label))):
            if len(thing) >= LONG or path.starts_at_arguments():
                self.strings.setdefault(id(thing), []).append(path)
            return None
        self.outside.sizes.guessed.add(path.label)
        kind = ArrayType(gather.CODE_DTYPES[type(thing)], (dims.unknown_size(born=0),))
        codes = self.outside.input(
            self.outside.guard.derived(gather.encoded, [path], path.label), kind
        )
        with self.outside.in_prologue():
            text = text_of(type(thing), codes)
        text.args[2].born = text.args[2].value.born = 0
        return text

    def read_as_data(self, text: Any) -> None:
        """Trace again, if this constant is an outside string that could have been an input."""
        self.trace.discover(*(ReadText(path.label) for path in self.strings.get(id(text), ())))

    def secure(self) -> None:
        """An object that is written or compared must have one row, and no other name."""
        outside = self.outside
        if outside.plain_calls:  # they may change what is not watched
            for columns in (
                *(g.columns for g in self.groups),
                *(self.columns[p] for p in self.peeked),
            ):
                columns.give_up()
        touched = outside.ever_written | outside.compared | set(outside.tails.values())
        singles = [
            (Source(path, thing), value.buffer if isinstance(value, Array) else table_of(value))
            for key, (thing, value, path) in outside.seen.items()
            if key == id(thing)
        ]
        for objects, matters, columns in self.groups:
            cls, others = type(objects.data[0]), []
            for other in self.groups:
                if (
                    matters()
                    and other.objects is not objects
                    and type(other.objects.data[0]) is cls
                ):
                    others.append(columns.derive(gather.identities_of, other.objects))
            for single, box in singles:
                may_be_one = isinstance(single.data, (cls, dict) if cls.__dictoffset__ else cls)
                if may_be_one and (matters() or box in touched):
                    others.append(columns.derive(gather.identity_of, single))
            if others or matters():
                own = columns.derive(gather.identities_of, objects)
                is_repeated = matters() and not columns.fact(gather.are_unique, own)
                if is_repeated or not columns.fact(gather.are_apart, own, *others):
                    columns.give_up()
