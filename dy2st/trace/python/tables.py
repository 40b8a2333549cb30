"""Dicts and sets. The trace itself keeps those with constant keys, and the rest are hashed."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from dy2st.graph.dims import symbols_of
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import FALSE, TRUE, as_test
from dy2st.graph.ops.elementwise import equal, logical_not, where
from dy2st.program.set_steps import Role
from dy2st.trace.callbacks import call_host
from dy2st.trace.calls import call
from dy2st.trace.concrete import CONTAINERS, is_concrete, key_of, to_plain
from dy2st.trace.control.branches import Thunk, branch, refuse_unless, require
from dy2st.trace.merge import growing
from dy2st.trace.merge.contents import as_int
from dy2st.trace.merge.entries import Entries, Order, unindexed
from dy2st.trace.merge.rows import Rows
from dy2st.trace.merge.select_input import holding
from dy2st.trace.python import containers, models
from dy2st.trace.python.iteration import Cursor, HasItems, Indexed, for_each, indexed
from dy2st.trace.python.objects import call_model
from dy2st.trace.python.text import as_data
from dy2st.trace.state import UNBOUND, current
from dy2st.trace.values.facts import known, options_of
from dy2st.trace.values.keys import HASH, nan_tests, same_key
from dy2st.trace.values.kinds import (
    Array,
    Deferred,
    Items,
    Ref,
    Scalar,
    class_of,
    fail,
    implements,
    narrow,
    new_dict,
    number_value,
    pick,
    possibilities,
    resolve,
    run_at_trace_time,
    table_of,
    wrap,
)
from dy2st.trace.values.members import Members
from dy2st.trace.values.pooled import Pooled
from dy2st.trace.values.structure import parts_of
from dy2st.trace.values.text import Text

MAX_COMPARED_KEYS, MIN_RECLAIMED_HOLES = 32, 32
_EMPTY: dict[Any, Any] = {}
KEYS, _VALUES, _ITEMS = type(_EMPTY.keys()), type(_EMPTY.values()), type(_EMPTY.items())


def _check_hashable(key: Any) -> None:
    for option in possibilities(narrow(key)):
        if isinstance(option, Array) or (isinstance(option, Ref) and option.cls in CONTAINERS):
            fail(TypeError, f"unhashable type: '{class_of(pick(key)).__name__}'")
        for part in option if isinstance(option, tuple) else ():
            _check_hashable(part)


def _scalars_in(key: Any) -> Iterator[Scalar]:
    if isinstance(key := narrow(key), Scalar):
        yield key
    for part in parts_of(key) if isinstance(key, tuple | Deferred) else ():
        yield from _scalars_in(part)


def _is_better_unrolled(key: Any) -> bool:
    """A name such as `f"W{i}"`, or a number with few values, that a loop's index decides."""
    is_name = isinstance(key, Deferred) and not isinstance(key, Text)
    values = [scalar.value for scalar in _scalars_in(key)]
    return bool(values) and all(
        value.type.is_int
        and (is_name or options_of(value))
        and not current().unrollable.isdisjoint(symbols_of(value.type.content))
        for value in values
    )


def _is_hashed(content: Any, key: Any) -> bool:
    """Whether only the graph can look this key up."""
    _check_hashable(key)
    if isinstance(content, Entries):
        return True
    options = isinstance(key, Scalar) and isinstance(content, dict) and options_of(key.value)
    if options and content.keys() >= set(options):
        return False  # a split on it changes no structure
    return not (is_concrete(key) or _is_better_unrolled(key)) and current().gatherer.guesses(
        "a key"
    )


def _changes_by_hash(table: Ref, key: Any) -> bool:
    """The trace cannot tell where a key goes in a set whose past it has not seen."""
    content = table.get()
    return _is_hashed(content, key) or (isinstance(content, Members) and content.is_guessed)


def _recorded(entries: Entries, method: Any, key: Any) -> Entries:
    if entries.version is None or not (journal := current().journal):
        return entries
    return replace(entries, version=journal.record(Role.KEYED, method, entries.version, key))


def checked_key(key: Any) -> Any:
    key = narrow(key)
    if type(key) is tuple:
        return tuple(map(checked_key, key))
    for is_nan in nan_tests(key := as_data(key)):
        reason = "Whether a table finds NaN depends on which object it is."
        refuse_unless(logical_not(is_nan), reason, "test with math.isnan.")
    return key


def entries_of(table: Ref) -> Entries:
    """From here on, the table is hashed."""
    if not isinstance(content := table.get(), Entries):
        lists = unindexed(content)
        keys, values = growing.rows_of(lists.keys), growing.rows_of(lists.values)
        table.set(content := Entries.of(keys, values, lists.order, lists.version))
    return content


def _search(table: Any, key: Any) -> tuple[Value, Thunk]:
    """Whether a key is there, and how to get its value if so."""
    if isinstance(table, Pooled) and (place := table.part(key)):
        return TRUE, partial(growing.item_at, *place)
    is_ref = isinstance(table, Ref)
    is_name = isinstance(key, Deferred) and _is_better_unrolled(key)
    if is_ref and table.cls is dict and (is_name or is_concrete(key)):
        _check_hashable(key)
        if (item := current().gatherer.peek(table, key_of(key))) is not None:
            return Constant(resolve(item) is not UNBOUND), partial(resolve, item)
    content = table.get() if is_ref else table
    keys = content.items if isinstance(content, Items) else content
    if not _is_hashed(content, key):
        key = key_of(key)
        return Constant(run_at_trace_time(operator.contains, keys, key)), lambda: resolve(keys[key])
    key, can_change = checked_key(key), is_ref and table.born != 0
    if isinstance(content, Entries) or (can_change and len(keys) > MAX_COMPARED_KEYS):
        is_there, row, _ = entries_of(table).find(key)
        return is_there, lambda: growing.item_at(table, row)
    tests = [same_key(other, key) for other in keys]

    def value() -> Any:
        position: Value = Constant(0)
        for number, test in enumerate(tests):
            position = where(test, number, position)
        return call(operator.getitem, tuple(content.values()), wrap(position))

    return reduce(operator.or_, tests, FALSE), value


def contains(table: Any, key: Any) -> Any:
    if class_of(key) is set and class_of(table) is not dict:
        key = frozenset(to_plain(key))
    return wrap(_search(table, key)[0])


def get_item(table: Ref, key: Any) -> Any:
    return branch(*_search(table, key), lambda: fail(KeyError, key))


@implements(dict.get, takes_choices=True)
def _get(table: Any, key: Any, default: Any = None) -> Any:
    return branch(*_search(pick(table), pick(key)), lambda: default)


def _row_for(table: Ref, key: Any, value: Any, replaces: bool) -> Any:
    """Add the key unless it is there."""
    entries, key = entries_of(table), checked_key(key)
    is_there, row, _ = entries.find(key)
    if known(is_there) == TRUE:
        if replaces:
            growing.set_at(table, row, value)
        return wrap(row)
    widened = holding(entries.values, [value])  # once, or each path would see the other's alias

    def old() -> Any:
        if replaces:
            table.mutate(replace(entries, values=widened.set(row, value)))
        return wrap(row)

    def new() -> Any:
        grown = entries.grown(
            holding(entries.keys, [key]).appended(key), widened.appended(value), key
        )
        if table.cls is set and Order.ROWS in possibilities(entries.order):
            grown = replace(grown, order=Order.UNKNOWN)
        table.mutate(_recorded(grown, set.add, key))
        return wrap(entries.keys.length)

    return branch(is_there, old, new)


def set_item(table: Ref, key: Any, value: Any) -> None:
    if isinstance(table, Pooled) and (place := table.part(key)):
        growing.set_at(*place, value)
    elif _is_hashed(table.get(), key):
        _row_for(table, key, value, replaces=True)
    else:
        containers.edit(table, operator.setitem, key_of(key), value)


@implements(dict.setdefault)
def _set_default(table: Ref, key: Any, default: Any = None) -> Any:
    if not _is_hashed(table.get(), key):
        return containers.edit(table, dict.setdefault, key_of(key), default)
    return growing.item_at(table, number_value(_row_for(table, key, default, replaces=False)))


@implements(set.add)
def _add(table: Ref, key: Any) -> None:
    if _changes_by_hash(table, key):
        _row_for(table, key, None, replaces=False)
    else:
        containers.edit(table, set.add, key_of(key))


def _removed(method: Any, missing: tuple[Any, ...], table: Ref, key: Any, *default: Any) -> Any:
    if not _changes_by_hash(table, key):
        return containers.edit(table, method, key_of(key), *default)
    entries = entries_of(table)
    is_there, row, place = entries.find(checked := checked_key(key))

    def remove() -> Any:
        value, values = entries.values.take(row)
        order = Order.UNKNOWN if table.cls is set else entries.order
        rest = replace(entries.without(row, place), values=values, order=order)
        table.mutate(_recorded(rest, set.remove, checked))
        _compact(table, number_value(rest.holes) > rest.length + MIN_RECLAIMED_HOLES)
        return value

    fallback = default or missing
    return branch(is_there, remove, lambda: fallback[0] if fallback else fail(KeyError, key))


def _compact(table: Ref, is_due: Value) -> None:
    branch(as_test(is_due), lambda: table.set(table.get().compacted()), lambda: None)


implements(dict.pop)(partial(_removed, dict.pop, ()))
implements(set.remove)(partial(_removed, set.remove, ()))
implements(set.discard)(partial(_removed, set.discard, (None,)))


def delete_item(table: Ref, key: Any) -> None:
    _removed(dict.pop, (), table, key)


@implements(dict.popitem)
def _pop_item(table: Ref) -> Any:
    if isinstance(table.get(), Entries):
        return call_model(models.pop_item, table)
    return containers.edit(table, dict.popitem)


def _rows(table: Ref, view: type) -> Indexed:
    _compact(table, number_value(table.get().holes) > 0)
    count = table.get().keys.length

    def get(row: Value) -> Any:
        key = None if view is _VALUES else table.get().keys.get(row)
        value = None if view is KEYS else growing.item_at(table, row)
        return (key, value) if view is _ITEMS else value if view is _VALUES else key

    def check() -> None:
        now, name = unindexed(table.get()), "dictionary" if table.cls is dict else "Set"
        length = containers.length(table)
        require(equal(number_value(length), count), RuntimeError, _CHANGED.format(name))
        reason = f"The keys of a {table.cls.__name__} are replaced in a loop over it."
        is_intact = isinstance(now.keys, Rows) and equal(number_value(now.holes), 0)
        refuse_unless(FALSE if is_intact is False else is_intact, reason, "loop over a copy.")

    return Indexed(lambda: count, get, checks=(check,))


_CHANGED = "{} changed size during iteration"


def set_order(keys: list[Any], members: set[Any] | None) -> np.ndarray:
    rows = {key: row for row, key in enumerate(keys)}
    return np.array([rows[key] for key in members or set(keys)], HASH.dtype)


@implements(dict.__iter__, set.__iter__)
def _iterator(table: Ref) -> Cursor:
    if not isinstance(table.get(), Entries):
        return Cursor(indexed(table))
    rows, entries = _rows(table, KEYS), table.get()
    if (order := narrow(entries.order)) is Order.ROWS:
        return Cursor(rows)
    members = None if order is Order.ADDED else Ref(set, entries)
    kind = HASH.with_shape((entries.keys.size,))
    (places,) = call_host(set_order, (Ref(list, entries.keys), members), {}, [kind])
    if members:
        current().needs_journal().forget()

    def get(index: Value) -> Any:
        return rows.get(as_int(views.read(places, views.whole(places).at(0, index))))

    return Cursor(replace(rows, get=get))


def in_any_order(iterable: Any) -> Any:
    """For a loop whose outcome does not depend on the order."""
    return Cursor(_rows(iterable, KEYS)) if is_hashed_set(iterable) else iterable


def is_hashed_set(value: Any) -> bool:
    return isinstance(value, Ref) and value.cls is set and isinstance(value.get(), Entries)


@dataclass(frozen=True, eq=False)
class DictView(HasItems):
    cls: type
    owner: Ref

    def indexed(self) -> Indexed:
        if isinstance((owner := pick(self.owner)).get(), Entries):
            return _rows(owner, self.cls)
        keys = indexed(owner)

        def get(index: Value) -> Any:
            if self.cls is KEYS:
                return keys.get(index)
            value = get_item(owner, key := keys.get(index))
            return value if self.cls is _VALUES else (key, value)

        return replace(keys, get=get)


for _view in (dict.keys, dict.values, dict.items):
    implements(_view)(partial(DictView, type(_view({}))))


def as_table(container: Any) -> Any:
    """The dict or set that `in` looks a key up in, or None."""
    container = table_of(container)
    if isinstance(container, DictView) and container.cls is KEYS:
        return container.owner
    return container if class_of(container) in (dict, set, frozenset) else None


@implements(dict, takes_choices=True)
def to_dict(source: Any = (), /, **named: Any) -> Ref:
    update(made := new_dict({}), source, **named)
    return made


@implements(dict.update, takes_choices=True)
def update(table: Any, source: Any = (), /, **named: Any) -> None:
    table, source = pick(table), table_of(pick(source))
    if class_of(source) is dict:
        _merge(table, source)
    elif hasattr(class_of(source), "keys"):
        mapping = containers.own_items(source) if issubclass(class_of(source), dict) else source
        call_model(models.copy_entries, table, mapping)
    else:
        for_each(source, lambda pair: call(_set_pair, table, pair))
    if named:
        call(_merge, table, new_dict(named))


def _merge(table: Ref, source: Ref) -> None:
    mine, theirs = table.get(), source.get()
    if isinstance(mine, dict) and isinstance(theirs, dict):
        containers.edit(table, dict.update, theirs)
    elif mine == {}:
        table.mutate(theirs)
    else:
        for_each(DictView(_ITEMS, source), lambda pair: call(_set_pair, table, pair))


def unpacked_mapping(source: Any) -> Ref:
    """`**source`, which is read before whatever follows it is evaluated."""
    if not hasattr(class_of(source), "keys"):
        fail(TypeError, f"'{class_of(source).__name__}' object is not a mapping")
    return to_dict(source)


def _set_pair(table: Ref, pair: Any) -> None:
    key, value = containers.unpack(pair, 2)
    call(operator.setitem, table, key, value)
