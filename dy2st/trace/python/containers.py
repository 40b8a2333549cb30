"""Lists, tuples, sets, deques and dicts."""

from __future__ import annotations

import enum
import operator
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from dy2st.errors import NeedsConstants
from dy2st.graph.dims import symbols_of
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops.control import TRUE
from dy2st.graph.ops.elementwise import equal, isnan, logical_not, maximum, where
from dy2st.trace.boundary.watching import unpacking
from dy2st.trace.calls import call, call_pure
from dy2st.trace.concrete import concrete, concrete_index, index_value, key_of, to_plain
from dy2st.trace.control.branches import Local, branch, refuse_unless, require, split
from dy2st.trace.control.slices import slice_bounds
from dy2st.trace.libraries import is_users
from dy2st.trace.merge.rows import Rows
from dy2st.trace.python import growing, models
from dy2st.trace.python.iteration import (
    HasItems,
    Indexed,
    Range,
    collect,
    fixed_items,
    for_each,
    indexed,
)
from dy2st.trace.python.objects import call_model
from dy2st.trace.python.truth import truth
from dy2st.trace.state import Box, current
from dy2st.trace.values.facts import MAX_OPTIONS, known
from dy2st.trace.values.kinds import (
    Array,
    Items,
    Opaque,
    Ref,
    Scalar,
    class_of,
    fail,
    implements,
    is_number,
    message,
    new_dict,
    new_list,
    number_value,
    pick,
    resolve,
    run_at_trace_time,
    table_of,
    unsupported,
    wrap,
)
from dy2st.trace.values.members import Members
from dy2st.trace.values.structure import stored_items

MAX_SPLIT_NUMBERS = 8


def own_items(container: Any) -> Any:
    """What a built-in method works on: it ignores a subclass's `__iter__` and `__getitem__`."""
    if isinstance(container, Opaque) and is_users(container.cls):
        unsupported(f"Reading the items of a {container.cls.__name__}", "pass a built-in one.")
    return stored_items(container) if isinstance(container, tuple) else container


def length(container: Any) -> Any:
    return wrap(maximum(indexed(own_items(container)).length(), 0))


def position_in(index: Any, size: Value, problem: str) -> Value:
    """A checked position, counted from the end if it is negative."""
    position = index_value(index)
    require(position < size, IndexError, problem)
    require(position >= -size, IndexError, problem)
    if isinstance(is_negative := known(position < 0), Constant):
        return position + size if is_negative.data else position
    return where(is_negative, position + size, position)


def _at_fixed_position(index: Any, size: int, function: Callable[[int], Any]) -> Any:
    """Trace `function` for the position, or for each of the few that it could be."""
    value = index_value(index)
    if isinstance(value, Constant) or size > MAX_OPTIONS or _can_unroll_on(value):
        return function(concrete(wrap(value), "to index a Python container"))
    position = position_in(value, Constant(size), "index out of range")
    return split(position, lambda: function(concrete(wrap(position))), range(size))


def _is_table(content: Any, index: Any) -> bool:
    """A long sequence is better indexed as an array than by splitting on the position."""
    if isinstance(content, Rows) or not isinstance(index, Scalar):
        return isinstance(content, Rows)
    items = content.items if isinstance(content, Items) else content
    if len(items) <= MAX_SPLIT_NUMBERS:
        return False
    if all(isinstance(resolve(item), Array) for item in items):
        return len(items) > MAX_OPTIONS and not _can_unroll_on(index_value(index))
    return all(is_number(resolve(item)) for item in items)


def _can_unroll_on(index: Value) -> bool:
    return not current().unrollable.isdisjoint(symbols_of(index.type.content))


def _checked(container: Any, index: Any, problem: str) -> Value:
    return position_in(index, number_value(length(container)), problem)


def get_item(container: Any, key: Any) -> Any:
    container = own_items(container)
    content = container.get() if isinstance(container, Ref) else container
    if isinstance(content, dict):
        return resolve(run_at_trace_time(content.__getitem__, key_of(key)))
    if isinstance(key, slice):
        return _sliced(container, key)
    if isinstance(container, Range | range):
        return indexed(container).get(_checked(container, key, "range object index out of range"))
    if isinstance(content, Rows):
        return growing.item_at(container, _checked(container, key, "list index out of range"))
    items = content.items if isinstance(content, Items) else content
    if _is_table(items, key):
        position = _checked(container, key, "list index out of range")
        return growing.rows_of(Items(items)).get(position)
    return _at_fixed_position(
        key, len(items), lambda k: resolve(run_at_trace_time(items.__getitem__, k))
    )


def _sliced(sequence: Any, key: slice) -> Any:
    if class_of(sequence) is deque:
        fail(TypeError, "sequence index must be integer, not 'slice'")
    if not isinstance(sequence, Ref):
        plain = sequence if isinstance(sequence, tuple) else to_plain(sequence, force=True)
        return run_at_trace_time(operator.getitem, plain, to_plain(key, force=True))
    content = sequence.get()
    if not _needs_rows(content, key.start, key.stop, key.step):
        return new_list(run_at_trace_time(content.items.__getitem__, to_plain(key, force=True)))
    rows = growing.rows_of(content)
    return Ref(list, rows.sliced(*slice_bounds(key, rows.length)))


def _needs_rows(content: Items | Rows, *indices: Any) -> bool:
    """Whether a cut at these indices leaves no list of constant length to work on."""
    if isinstance(content, Rows):
        return True
    values = [index_value(index) for index in map(pick, indices) if isinstance(index, Scalar)]
    return not all(map(_can_unroll_on, values))


def _edit(container: Ref, method: Callable[..., Any], *args: Any) -> Any:
    """Apply a method that only moves items about to a real container, and keep what it leaves."""
    content = container.get()
    if isinstance(content, Rows):
        unsupported(
            f"`{method.__name__}` on a list whose length depends on the data", cls=NeedsConstants
        )
    if isinstance(content, Members):
        return container.mutate(content.after(method, *args))
    real = dict(content) if isinstance(content, dict) else container.cls(content.items)
    result = run_at_trace_time(method, real, *args)
    container.mutate(real if isinstance(real, dict) else Items(tuple(real)))
    return resolve(result)


def set_item(container: Ref, key: Any, item: Any) -> None:
    content = container.get()
    if isinstance(content, dict):
        _edit(container, operator.setitem, key_of(key), item)
    elif isinstance(key, slice):
        _replace_slice(container, key, to_list(pick(item)))
    elif _is_table(content, key):
        position = _checked(container, key, "list assignment index out of range")
        growing.set_at(container, position, item)
    else:
        _at_fixed_position(key, content.size, lambda k: _edit(container, operator.setitem, k, item))


def _replace_slice(container: Ref, key: slice, new: Ref) -> None:
    is_dynamic = _needs_rows(container.get(), key.start, key.stop) or _needs_rows(new.get())
    if key.step is not None or not is_dynamic:
        _edit(container, operator.setitem, to_plain(key, force=True), fixed_items(new))
        return
    start, count, _ = slice_bounds(key, number_value(length(container)))
    joined = _sliced(container, slice(wrap(start)))
    extend(joined, new)
    extend(joined, _sliced(container, slice(wrap(start + count), None)))
    container.mutate(joined.content)


def delete_item(container: Ref, key: Any) -> None:
    if container.cls is dict:
        _edit(container, operator.delitem, key_of(key))
    elif not isinstance(key, slice):
        _pop(container, key)
    elif key.step is None:
        _replace_slice(container, key, new_list(()))
    else:
        _edit(container, operator.delitem, to_plain(key, force=True))


@implements(list.append, deque.append, takes_choices=True)
def append(container: Any, item: Any) -> None:
    content = (container := pick(container)).get()
    if isinstance(content, Items):
        container.mutate(Items((*content.items, item)))
    else:
        growing.append(container, item)


@implements(list.insert, deque.insert, takes_choices=True)
def _insert(container: Any, index: Any, item: Any) -> None:
    container, index = pick(container), pick(index)
    if _needs_rows(container.get(), index):
        growing.insert(container, index_value(index), item)
    else:
        _edit(container, container.cls.insert, concrete_index(index), item)


@implements(deque.appendleft, takes_choices=True)
def _append_left(container: Any, item: Any) -> None:
    _insert(container, 0, item)


@implements(list.pop)
def _pop(container: Ref, index: Any = -1) -> Any:
    require(number_value(length(container)) > 0, IndexError, "pop from empty list")
    position = _checked(container, index, "pop index out of range")
    if _needs_rows(container.get(), index):
        return growing.pop(container, position)
    item = get_item(container, index := concrete_index(index))
    _edit(container, operator.delitem, index)
    return item


implements(deque.pop)(lambda container: _pop(container))
implements(deque.popleft)(lambda container: _pop(container, 0))


@implements(list.remove, deque.remove)
def _remove(container: Ref, item: Any) -> None:
    _pop(container, _index(container, item))


@implements(list.reverse, deque.reverse)
def _reverse(container: Ref) -> None:
    if isinstance(content := container.get(), Items):
        container.mutate(Items(content.items[::-1]))
    else:
        growing.reverse(container)


@implements(list.extend, deque.extend)
def extend(container: Ref, iterable: Any) -> None:
    source = Ref(list, container.get()) if iterable is container else iterable
    for_each(source, lambda item: call(append, container, item))


@implements(list.clear, deque.clear, set.clear, dict.clear)
def _clear(container: Ref) -> None:
    if container.write_back is not None:
        container.get()  # an item that is untracked cannot be stored back
    container.mutate({dict: {}, set: Members(())}.get(container.cls, Items(())))


@implements(list.copy, deque.copy, dict.copy)
def shallow_copy(container: Ref) -> Ref:
    return Ref(container.cls, Box.get(container))


@implements(list)
def to_list(iterable: Any = ()) -> Ref:
    if isinstance(iterable, Ref) and iterable.cls in (list, deque):
        return Ref(list, Box.get(iterable))
    return new_list(iterable) if type(iterable) is tuple else collect(iterable)


@implements(deque)
def _deque(iterable: Any = ()) -> Ref:
    return Ref(deque, to_list(iterable).content)


@implements(tuple)
def _tuple(iterable: Any = ()) -> tuple[Any, ...]:
    return fixed_items(iterable)


@implements(tuple.__new__)
def _new_tuple(cls: type, iterable: Any = ()) -> tuple[Any, ...]:
    return run_at_trace_time(tuple.__new__, cls, fixed_items(iterable))


@implements(set, set.copy)
def to_set(iterable: Any = ()) -> Ref:
    """Python sizes the table in advance for a set or a dict, which shows in the order."""
    cls = class_of(iterable)
    source = (
        to_plain(iterable) if cls in (set, frozenset) else tuple(map(key_of, fixed_items(iterable)))
    )
    return Ref(set, Members(()).after(set.update, dict.fromkeys(source) if cls is dict else source))


@implements(dict, takes_choices=True)
def to_dict(source: Any = (), /, **named: Any) -> Ref:
    update(made := new_dict({}), source, **named)
    return made


@implements(dict.update, takes_choices=True)
def update(container: Any, source: Any = (), /, **named: Any) -> None:
    container, source = pick(container), table_of(pick(source))
    if class_of(source) is dict:
        _edit(container, dict.update, source.get())
    elif hasattr(class_of(source), "keys"):
        mapping = own_items(source) if issubclass(class_of(source), dict) else source
        call_model(models.copy_entries, container, mapping)
    else:
        for_each(source, lambda pair: call(_set_pair, container, pair))
    _edit(container, dict.update, named)


def unpacked_mapping(source: Any) -> Ref:
    """`**source`, which is read before whatever follows it is evaluated."""
    if not hasattr(class_of(source), "keys"):
        fail(TypeError, f"'{class_of(source).__name__}' object is not a mapping")
    return to_dict(source)


def _set_pair(container: Ref, pair: Any) -> None:
    key, item = unpack(pair, 2)
    set_item(container, key, item)


@dataclass(frozen=True, eq=False)
class DictView(HasItems):
    cls: type
    owner: Ref

    def indexed(self) -> Indexed:
        keys = indexed(owner := pick(self.owner))

        def get(index: Value) -> Any:
            key = keys.get(index)
            if self.cls is type({}.keys()):
                return key
            value = get_item(owner, key)
            return value if self.cls is type({}.values()) else (key, value)

        return replace(keys, get=get)


for _view in (dict.keys, dict.values, dict.items):
    implements(_view)(partial(DictView, type(_view({}))))


@implements(dict.get)
def _get(container: Ref, key: Any, default: Any = None) -> Any:
    return resolve(container.get().get(key_of(key), default))


def _keyed(method: Any) -> None:
    implements(method)(lambda owner, key, *rest: _edit(owner, method, key_of(key), *rest))


for _method in (dict.pop, dict.setdefault, set.add, set.remove, set.discard):
    _keyed(_method)
implements(dict.popitem)(lambda container: _edit(container, dict.popitem))


def _same(left: Any, right: Any) -> Value:
    """To a container an object equals itself, even NaN. But a graph's numbers have no identity."""
    if left is right:
        return TRUE
    are_alike = is_number(left) and is_number(right) and class_of(left) is class_of(right)
    if are_alike and issubclass(class_of(left), float | complex | np.inexact):
        are_nan = isnan(number_value(left)) & isnan(number_value(right))
        reason = "Whether a container finds NaN depends on which object it is."
        if Scalar in (type(left), type(right)):
            refuse_unless(logical_not(are_nan), reason, "test with math.isnan.")
    return truth(call(operator.eq, left, right))


def _find(sequence: Any, wanted: Any) -> tuple[Value, Any]:
    found, position = Local("found", False), Local("position", -1)

    def look(item: Any) -> None:
        position.set(position.value + 1)
        found.set(wrap(_same(item, wanted)))

    for_each(sequence, look, lambda: number_value(found.value))
    return number_value(found.value), position.value


def contains(container: Any, item: Any) -> Any:
    container = table_of(container)
    if isinstance(container, DictView) and container.cls is type({}.keys()):
        container = container.owner
    if (cls := class_of(container)) in (dict, set, frozenset):
        content = container.get() if isinstance(container, Ref) else container
        keys = content.items if isinstance(content, Items) else content
        if class_of(item) is set and cls is not dict:
            item = frozenset(to_plain(item))
        if not isinstance(item, Scalar):
            return key_of(item) in keys
        numbers = (_exact(key) for key in keys if isinstance(key, Number | np.generic))
        return wrap(_find(tuple(numbers), _exact(item))[0])
    if isinstance(container, enum.Enum | type):
        return call_pure(operator.contains, container, item)
    return wrap(_find(own_items(container) if hasattr(cls, "__contains__") else container, item)[0])


def _exact(number: Any) -> Any:
    """A key is found by its hash, so `np.float32(0.1)` is not 0.1, although `==` says so."""
    is_narrow = issubclass(class_of(number), np.float32 | np.complex64)
    return call(call(getattr, number, "item")) if is_narrow else number


@implements(list.index, tuple.index)
def _index(sequence: Any, item: Any) -> Any:
    found, position = _find(own_items(sequence), item)
    require(found, ValueError, "the item is not in the sequence")
    return position


@implements(list.count, tuple.count)
def _count(sequence: Any, wanted: Any) -> Any:
    count = Local("count", 0)
    for_each(
        own_items(sequence),
        lambda item: count.set(call(operator.add, count.value, wrap(_same(item, wanted)))),
    )
    return count.value


def compare_sequences(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """The first items that differ decide, or else the lengths."""
    if any(isinstance(side, Ref) and isinstance(side.get(), Rows) for side in (left, right)):
        return _compare_in_a_loop(function, left, right)
    lefts, rights = fixed_items(own_items(left)), fixed_items(own_items(right))
    if isinstance(left, Ref) and len(lefts) != len(rights):
        if function in (operator.eq, operator.ne):  # unlike tuples, lists compare no item then
            return function is operator.ne

    def from_position(k: int) -> Any:
        if k >= min(len(lefts), len(rights)):
            return function(len(lefts), len(rights))
        decide = partial(_decided_by, function, lefts[k], rights[k])
        return branch(_same(lefts[k], rights[k]), lambda: from_position(k + 1), decide)

    return from_position(0)


def _decided_by(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    if function in (operator.eq, operator.ne):
        return function is operator.ne
    return call(function, left, right)


def _compare_in_a_loop(function: Callable[[Any, Any], Any], left: Ref, right: Ref) -> Any:
    outcome = Local("the comparison", call(function, length(left), length(right)))
    decided = Local("decided", False)

    def differ(pair: tuple[Any, Any]) -> None:
        outcome.set(_decided_by(function, *pair))
        decided.set(True)

    def look(pair: tuple[Any, Any]) -> None:
        branch(_same(*pair), lambda: None, partial(differ, pair))

    def search() -> None:
        tables = (Ref(list, growing.rows_of(side.get())) for side in (left, right))
        for_each(call(zip, *tables), look, lambda: number_value(decided.value))

    lengths = (number_value(length(side)) for side in (left, right))
    # Lists of different lengths are unequal, whatever comparing their items would do.
    branch(equal(*lengths) | (function not in (operator.eq, operator.ne)), search, lambda: None)
    return outcome.value


def concatenated(left: Any, right: Any) -> Any:
    left, right = own_items(left), own_items(right)
    if isinstance(left, tuple):
        return (*left, *right)
    extend(joined := shallow_copy(left), right)
    return joined


def repeated(sequence: Any, count: Any) -> Any:
    if isinstance(sequence := own_items(sequence), tuple):
        return sequence * concrete_index(count)
    if not isinstance(count, Scalar) and isinstance(content := sequence.get(), Items):
        return Ref(sequence.cls, Items(content.items * concrete_index(count)))
    made = Ref(sequence.cls, Items(()))
    for_each(Range(0, wrap(index_value(count)), 1), lambda _: extend(made, sequence))
    return made


@implements(unpacking)
def unpack(iterable: Any, count: int, star: int | None = None) -> tuple[Any, ...]:
    if star is not None:
        items, after = to_list(iterable), count - 1 - star
        problem = message(
            f"not enough values to unpack (expected at least {count - 1}, got {{}})", length(items)
        )
        require(number_value(length(items)) >= count - 1, ValueError, problem)
        first, last = (
            [get_item(items, k) for k in part] for part in (range(star), range(-after, 0))
        )
        return (*first, _sliced(items, slice(star, -after or None)), *last)
    source = indexed(iterable)
    require(source.length() <= count, ValueError, f"too many values to unpack (expected {count})")
    enough = equal(maximum(source.length(), 0), count)
    require(enough, ValueError, f"not enough values to unpack (expected {count})")
    found = tuple(source.get(Constant(index)) for index in range(count))
    source.at_end()
    return found
