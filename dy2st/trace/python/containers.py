"""Lists, tuples and deques."""

from __future__ import annotations

import enum
import operator
from collections import deque
from collections.abc import Callable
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
from dy2st.trace.concrete import concrete, concrete_index, index_value, to_plain
from dy2st.trace.control.branches import Local, branch, refuse_unless, require, split
from dy2st.trace.control.slices import slice_bounds
from dy2st.trace.libraries import is_users
from dy2st.trace.merge import growing
from dy2st.trace.merge.entries import Entries
from dy2st.trace.merge.rows import Rows
from dy2st.trace.python.iteration import (
    Range,
    collect,
    fixed_items,
    for_each,
    indexed,
)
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
    new_list,
    number_value,
    pick,
    possibilities,
    resolve,
    run_at_trace_time,
    unsupported,
    wrap,
)
from dy2st.trace.values.members import Members
from dy2st.trace.values.structure import stored_items
from dy2st.trace.values.text import is_text, length_of

MAX_SPLIT_NUMBERS, MAX_UNROLLED_ITEMS = 8, 64


def own_items(container: Any) -> Any:
    """What a built-in method works on: it ignores a subclass's `__iter__` and `__getitem__`."""
    if isinstance(container, Opaque) and is_users(container.cls):
        unsupported(f"Reading the items of a {container.cls.__name__}", "pass a built-in one.")
    return stored_items(container) if isinstance(container, tuple) else container


def length(container: Any) -> Any:
    if is_text(container):
        return wrap(length_of(container))
    if (known_length := current().gatherer.peek_at_length(container)) is not None:
        return wrap(known_length)
    if isinstance(container, Ref) and isinstance(content := container.get(), Entries):
        return wrap(content.length)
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
    require(Constant(size > 0), IndexError, "index out of range")
    position = position_in(value, Constant(size), "index out of range")
    return split(position, lambda: function(concrete(wrap(position))), range(size))


def _is_table(content: Any, index: Any) -> bool:
    """A long sequence is better indexed as an array than by splitting on the position."""
    if isinstance(content, Rows) or not isinstance(index, Scalar):
        return isinstance(content, Rows)
    items = content.items if isinstance(content, Items) else content
    if len(items) <= MAX_SPLIT_NUMBERS:
        return False
    known_items = [it for item in items for it in possibilities(resolve(item)) if it is not None]
    classes = {Number if is_number(item) else class_of(item) for item in known_items}
    if classes == {Number} and len(known_items) >= len(items):
        return True
    if len(items) <= MAX_OPTIONS or len(classes) > 1 or any(map(_is_callable, classes)):
        return False
    is_worth_it = not _can_unroll_on(index_value(index)) or len(items) > MAX_UNROLLED_ITEMS
    return is_worth_it and current().gatherer.guesses("an index")


def _is_callable(cls: type) -> bool:
    return "__call__" in dir(cls)


def _can_unroll_on(index: Value) -> bool:
    return not current().unrollable.isdisjoint(symbols_of(index.type.content))


def _checked(container: Any, index: Any, problem: str) -> Value:
    return position_in(index, number_value(length(container)), problem)


def get_item(container: Any, key: Any) -> Any:
    container = own_items(container)
    if type(key) is int and (item := current().gatherer.peek(container, key)) is not None:
        return resolve(item)
    content = container.get() if isinstance(container, Ref) else container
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
    _presume_setting(key, items)
    return _at_fixed_position(
        key, len(items), lambda k: resolve(run_at_trace_time(items.__getitem__, k))
    )


def _presume_setting(index: Any, items: Any) -> None:
    """To pick an array at run time copies it, and gives each of the others a gradient of zeros."""
    found = isinstance(index, Scalar) and current().outside.presumption(index.read())
    if found and any(isinstance(resolve(item), Array) for item in items[:MAX_OPTIONS]):
        current().discover(found)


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
    bounds = slice_bounds(key, rows.length)
    return new_list(()) if rows.size == 0 else Ref(list, rows.sliced(*bounds))


def _needs_rows(content: Items | Rows, *indices: Any) -> bool:
    """Whether a cut at these indices leaves no list of constant length to work on."""
    if isinstance(content, Rows):
        return True
    values = [index_value(index) for index in map(pick, indices) if isinstance(index, Scalar)]
    return not all(map(_can_unroll_on, values))


def edit(container: Ref, method: Callable[..., Any], *args: Any) -> Any:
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
    if isinstance(key, slice):
        _replace_slice(container, key, to_list(pick(item)))
    elif _is_table(content, key):
        position = _checked(container, key, "list assignment index out of range")
        growing.set_at(container, position, item)
    else:
        _at_fixed_position(key, content.size, lambda k: edit(container, operator.setitem, k, item))


def _replace_slice(container: Ref, key: slice, new: Ref) -> None:
    is_dynamic = _needs_rows(container.get(), key.start, key.stop) or _needs_rows(new.get())
    if key.step is not None or not is_dynamic:
        edit(container, operator.setitem, to_plain(key, force=True), fixed_items(new))
        return
    start, count, _ = slice_bounds(key, number_value(length(container)))
    joined = _sliced(container, slice(wrap(start)))
    extend(joined, new)
    extend(joined, _sliced(container, slice(wrap(start + count), None)))
    container.mutate(joined.content)


def delete_item(container: Ref, key: Any) -> None:
    if not isinstance(key, slice):
        _pop(container, key)
    elif key.step is None:
        _replace_slice(container, key, new_list(()))
    else:
        edit(container, operator.delitem, to_plain(key, force=True))


@implements(list.append, deque.append, takes_choices=True)
def append(container: Any, item: Any) -> None:
    content = (container := pick(container)).get()
    if isinstance(content, Items):
        container.mutate(Items((*content.items, item)))
    else:
        growing.append(container, item)
    _when_overfull(container, lambda: _pop(container, 0))


def _when_overfull(container: Ref, action: Callable[[], Any]) -> None:
    def act() -> None:
        action()

    if container.maxlen is not None:
        branch(number_value(length(container)) > container.maxlen, act, lambda: None)


@implements(list.insert, deque.insert, takes_choices=True)
def _insert(container: Any, index: Any, item: Any) -> None:
    _put(container := pick(container), pick(index), item, "deque already at its maximum size")


def _put(container: Ref, index: Any, item: Any, if_full: str = "") -> None:
    if container.maxlen is not None and if_full:
        require(number_value(length(container)) < container.maxlen, IndexError, if_full)
    if _needs_rows(container.get(), index):
        growing.insert(container, index_value(index), item)
    else:
        edit(container, container.cls.insert, concrete_index(index), item)


@implements(deque.appendleft, takes_choices=True)
def _append_left(container: Any, item: Any) -> None:
    _put(container := pick(container), 0, item)
    _when_overfull(container, lambda: _pop(container))


implements(deque.maxlen)(lambda container: container.maxlen)


@implements(list.pop)
def _pop(container: Ref, index: Any = -1) -> Any:
    require(number_value(length(container)) > 0, IndexError, "pop from empty list")
    position = _checked(container, index, "pop index out of range")
    if _needs_rows(container.get(), index):
        return growing.pop(container, position)
    item = get_item(container, index := concrete_index(index))
    edit(container, operator.delitem, index)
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


@implements(list.clear, deque.clear, dict.clear)
def clear(container: Ref) -> None:
    if container.write_back is not None:
        container.get()  # an item that is untracked cannot be stored back
    container.mutate({dict: {}, set: Members(())}.get(container.cls, Items(())))


@implements(list.copy, deque.copy, dict.copy)
def shallow_copy(container: Ref) -> Ref:
    return container.like(Box.get(container))


@implements(list)
def to_list(iterable: Any = ()) -> Ref:
    if isinstance(iterable, Ref) and iterable.cls in (list, deque):
        return Ref(list, Box.get(iterable))
    return new_list(iterable) if type(iterable) is tuple else collect(iterable)


@implements(deque)
def _deque(iterable: Any = (), maxlen: Any = None) -> Ref:
    if maxlen is None:
        return Ref(deque, to_list(iterable).content)
    made = Ref(deque, Items(()))
    made.maxlen = run_at_trace_time(deque, (), concrete_index(maxlen, "as a `maxlen`")).maxlen
    extend(made, iterable)
    return made


@implements(tuple)
def _tuple(iterable: Any = ()) -> tuple[Any, ...]:
    return fixed_items(iterable)


@implements(tuple.__new__)
def _new_tuple(cls: type, iterable: Any = ()) -> tuple[Any, ...]:
    return run_at_trace_time(tuple.__new__, cls, fixed_items(iterable))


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
    cls = class_of(container)
    if isinstance(container, enum.Enum | type):
        return call_pure(operator.contains, container, item)
    return wrap(_find(own_items(container) if hasattr(cls, "__contains__") else container, item)[0])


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
    is_fixed = not isinstance(count, Scalar) and sequence.maxlen is None
    if is_fixed and isinstance(content := sequence.get(), Items):
        return Ref(sequence.cls, Items(content.items * concrete_index(count)))
    made = sequence.like(Items(()))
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
