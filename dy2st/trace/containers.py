"""Lists, tuples, sets, deques and dicts."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dy2st.graph.dims import symbols_of
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops.elementwise import equal, maximum, where
from dy2st.trace.branches import Local, branch, require, split
from dy2st.trace.calls import FALLBACKS, call
from dy2st.trace.concrete import concrete, concrete_index, index_value, key_of, thaw
from dy2st.trace.iteration import Indexed, Range, collect, fixed_items, for_each, indexed
from dy2st.trace.rows import Rows, rows_of
from dy2st.trace.select_input import element_form
from dy2st.trace.state import Box, current
from dy2st.trace.truth import truth
from dy2st.trace.values import (
    MAX_OPTIONS,
    Composite,
    Items,
    Ref,
    Scalar,
    class_of,
    fail,
    implements,
    is_number,
    natively,
    new_dict,
    new_list,
    number_value,
    pick,
    resolve,
    unsupported,
    wrap,
)

SEQUENCES = (tuple, list, deque, range, str)


def is_sequence(value: Any) -> bool:
    return issubclass(class_of(value), SEQUENCES)


def length(container: Any) -> Any:
    return wrap(maximum(indexed(container).length(), 0))


def position_in(index: Any, size: Value, problem: str) -> Value:
    """A checked position, counted from the end if it is negative."""
    position = index_value(index)
    require(position < size, IndexError, problem)
    require(position >= -size, IndexError, problem)
    return where(position < 0, position + size, position)


def _at_fixed_position(index: Any, size: int, function: Callable[[int], Any]) -> Any:
    """Trace `function` for the position, or for each of the few that it could be."""
    value = index_value(index)
    if (
        isinstance(value, Constant)
        or size > MAX_OPTIONS
        or current().unrollable.intersection(symbols_of(value.type.content))
    ):
        return function(concrete(wrap(value), "to index a Python container"))
    position = position_in(value, Constant(size), "index out of range")
    return split(position, lambda: function(concrete(wrap(position))), range(size))


def _as_rows(items: tuple[Any, ...], index: Any) -> Rows | None:
    """A long sequence of numbers is better indexed as an array than by splitting."""
    if not isinstance(index, Scalar) or len(items) <= 8:
        return None
    items = tuple(map(resolve, items))
    if not all(map(is_number, items)):
        return None
    return rows_of(items, element_form([Scalar(Value(number_value(items[0]).type)), *items])[0])


def get_item(container: Any, key: Any) -> Any:
    content = container.get() if isinstance(container, Ref) else container
    if isinstance(content, dict):
        return resolve(natively(content.__getitem__, key_of(key)))
    if isinstance(key, slice):
        return _sliced(container, key)
    if isinstance(container, Range | range):
        content = indexed(container)
        return content.get(
            position_in(key, number_value(length(container)), "range object index out of range")
        )
    items = content.items if isinstance(content, Items) else content
    rows = content if isinstance(content, Rows) else _as_rows(items, key)
    if rows is not None:
        return rows.get(position_in(key, rows.length, "list index out of range"))
    return _at_fixed_position(key, len(items), lambda k: resolve(natively(items.__getitem__, k)))


def _sliced(sequence: Any, key: slice) -> Any:
    from dy2st.trace.numpy_api.indexing import slice_bounds

    if isinstance(sequence, Ref) and isinstance(rows := sequence.get(), Rows):
        start, size, step = slice_bounds(key, rows.length)
        items = Indexed(lambda: size, lambda index: rows.get(start + step * index))
        return collect(Projection(items))
    key = thaw(key, force=True)
    if isinstance(sequence, Ref):
        return Ref(sequence.cls, Items(natively(sequence.get().items.__getitem__, key)))
    return natively(
        operator.getitem, sequence if isinstance(sequence, tuple) else thaw(sequence, True), key
    )


@dataclass(frozen=True, eq=False)
class Projection:
    items: Indexed

    def indexed(self) -> Indexed:
        return self.items


def _admitting(rows: Rows, item: Any) -> Rows:
    element, sources = element_form([item], rows)
    return rows.converted(element).successor(sources)


def _edit(container: Ref, method: Callable[..., Any], *args: Any) -> Any:
    """Apply a method that only moves items about to a real container, and keep what it leaves."""
    content = container.get()
    if isinstance(content, Rows):
        unsupported(f"`{method.__name__}` on a list whose length depends on the data")
    real = dict(content) if isinstance(content, dict) else container.cls(content.items)
    result = natively(method, real, *args)
    container.mutate(real if isinstance(real, dict) else Items(tuple(real)))
    return resolve(result)


def set_item(container: Ref, key: Any, item: Any) -> None:
    content = container.get()
    if isinstance(content, dict):
        return _edit(container, operator.setitem, key_of(key), item)
    if isinstance(key, slice):
        return _edit(container, operator.setitem, thaw(key, force=True), fixed_items(item))
    rows = content if isinstance(content, Rows) else _as_rows(content.items, key)
    if rows is None:
        return _at_fixed_position(
            key, len(content.items), lambda k: _edit(container, operator.setitem, k, item)
        )
    position = position_in(key, rows.length, "list assignment index out of range")
    container.mutate(_admitting(rows, item).set(position, item))


def delete_item(container: Ref, key: Any) -> None:
    _edit(
        container, operator.delitem, key_of(key) if container.cls is dict else thaw(key, force=True)
    )


@implements(list.append, deque.append, takes_choices=True)
def append(container: Any, item: Any) -> None:
    content = (container := pick(container)).get()
    if isinstance(content, Items):
        return container.mutate(Items((*content.items, item)))
    rows = _admitting(content, item)
    container.mutate(rows.resized(rows.length + 1).set(rows.length, item))


@implements(list.pop, deque.pop)
def _pop(container: Ref, *index: Any) -> Any:
    rows, positions = container.get(), [concrete_index(i) for i in index]
    if not isinstance(rows, Rows) or positions not in ([], [-1]):
        return _edit(container, container.cls.pop, *positions)  # type: ignore[attr-defined]
    require(rows.length > 0, IndexError, "pop from empty list")
    item = rows.get(rows.length - 1)
    container.mutate(rows.resized(rows.length - 1))
    return item


@implements(list.extend, deque.extend)
def extend(container: Ref, iterable: Any) -> None:
    source = Ref(list, container.get()) if iterable is container else iterable
    for_each(source, lambda item: call(append, container, item))


@implements(list.clear, deque.clear, set.clear, dict.clear)
def _clear(container: Ref) -> None:
    container.mutate({} if container.cls is dict else Items(()))


@implements(list.copy, deque.copy, set.copy, dict.copy)
def shallow_copy(container: Ref) -> Ref:
    return Ref(container.cls, Box.get(container))


@implements(list)
def to_list(iterable: Any = ()) -> Ref:
    if isinstance(iterable, Ref) and iterable.cls in (list, deque):
        return Ref(list, iterable.content)
    return new_list(iterable) if isinstance(iterable, tuple) else collect(iterable)


@implements(deque)
def _deque(iterable: Any = ()) -> Ref:
    return Ref(deque, to_list(iterable).content)


@implements(tuple)
def _tuple(iterable: Any = ()) -> tuple[Any, ...]:
    return fixed_items(iterable)


@implements(set)
def to_set(iterable: Any = ()) -> Ref:
    return Ref(set, Items(tuple(set(map(key_of, fixed_items(iterable))))))


@implements(dict, takes_choices=True)
def to_dict(source: Any = (), /, **named: Any) -> Ref:
    update(made := new_dict({}), source, **named)
    return made


@implements(dict.update, takes_choices=True)
def update(container: Any, source: Any = (), /, **named: Any) -> None:
    container = pick(container)
    if class_of(source) is dict:
        _edit(container, dict.update, pick(source).get())
    else:
        for_each(pick(source), lambda pair: call(_set_pair, container, pair))
    _edit(container, dict.update, named)


def _set_pair(container: Ref, pair: Any) -> None:
    key, item = unpack(pair, 2)
    set_item(container, key, item)


@dataclass(frozen=True, eq=False)
class DictView(Composite):
    cls: type
    owner: Ref

    def indexed(self) -> Indexed:
        keys = indexed(self.owner)

        def get(index: Value) -> Any:
            key = keys.get(index)
            parts = {"dict_keys": lambda: key, "dict_values": lambda: get_item(self.owner, key)}
            return parts.get(self.cls.__name__, lambda: (key, get_item(self.owner, key)))()

        return Indexed(keys.length, get, plain=True)


for _view in (dict.keys, dict.values, dict.items):
    implements(_view)(lambda owner, cls=type(_view({})): DictView(cls, owner))


@implements(dict.get)
def _get(container: Ref, key: Any, default: Any = None) -> Any:
    return resolve(container.get().get(key_of(key), default))


_EDITS: dict[Any, Callable[..., tuple[Any, ...]]] = {
    dict.pop: lambda key, *rest: (key_of(key), *rest),
    dict.setdefault: lambda key, *rest: (key_of(key), *rest),
    list.insert: lambda index, item: (concrete_index(index), item),
    **dict.fromkeys([set.add, set.remove, set.discard], lambda key: (key_of(key),)),
    **dict.fromkeys([dict.popitem, list.reverse, deque.popleft, deque.appendleft], lambda *a: a),
}


def _editing(method: Any) -> Callable[..., Any] | None:
    if type(method) is type(list.pop) and method in _EDITS:
        return lambda container, *args: _edit(container, method, *_EDITS[method](*args))
    return None


FALLBACKS.append(_editing)


def _same(left: Any, right: Any) -> Value:
    is_identical = left is right and not isinstance(left, Scalar)
    return truth(is_identical or call(operator.eq, left, right))


def _find(sequence: Any, wanted: Any) -> tuple[Value, Any]:
    found, position = Local("found", False), Local("position", -1)

    def look(item: Any) -> None:
        position.set(position.value + 1)
        found.set(wrap(_same(item, wanted)))

    for_each(sequence, look, lambda: number_value(found.value))
    return number_value(found.value), position.value


def contains(container: Any, item: Any) -> Any:
    if class_of(container) in (dict, set) and not isinstance(item, Scalar):
        content = container.get()
        return key_of(item) in (content if isinstance(content, dict) else content.items)
    return wrap(_find(container, item)[0])


@implements(list.index, tuple.index)
def _index(sequence: Any, item: Any) -> Any:
    found, position = _find(sequence, item)
    require(found, ValueError, "the item is not in the sequence")
    return position


@implements(list.count, tuple.count)
def _count(sequence: Any, wanted: Any) -> Any:
    count = Local("count", 0)
    for_each(
        sequence, lambda item: count.set(call(operator.add, count.value, wrap(_same(item, wanted))))
    )
    return count.value


def compare_sequences(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """The first items that differ decide, or else the lengths."""
    lefts, rights = fixed_items(left), fixed_items(right)

    def from_position(k: int) -> Any:
        if k >= min(len(lefts), len(rights)):
            return function(len(lefts), len(rights))
        differing = {operator.eq: lambda: False, operator.ne: lambda: True}
        decide = differing.get(function, lambda: call(function, lefts[k], rights[k]))  # type: ignore[call-overload]
        return branch(_same(lefts[k], rights[k]), lambda: from_position(k + 1), decide)

    return from_position(0)


def concatenated(left: Any, right: Any) -> Any:
    if isinstance(left, tuple):
        return (*left, *right)
    extend(joined := shallow_copy(left), right)
    return joined


def repeated(sequence: Any, count: Any) -> Any:
    if isinstance(sequence, tuple):
        return sequence * concrete_index(count)
    if not isinstance(count, Scalar) and isinstance(content := sequence.get(), Items):
        return Ref(sequence.cls, Items(content.items * concrete_index(count)))
    made = Ref(sequence.cls, Items(()))
    for_each(Range(0, wrap(index_value(count)), 1), lambda _: extend(made, sequence))
    return made


def unpack(iterable: Any, count: int, star: int | None = None) -> tuple[Any, ...]:
    if star is not None:
        items = fixed_items(iterable)
        if len(items) < count - 1:
            fail(
                ValueError,
                f"not enough values to unpack (expected at least {count - 1}, got {len(items)})",
            )
        end = len(items) - (count - 1 - star)
        return (*items[:star], new_list(items[star:end]), *items[end:])
    source = indexed(iterable)
    require(source.length() <= count, ValueError, f"too many values to unpack (expected {count})")
    enough = equal(maximum(source.length(), 0), count)
    require(enough, ValueError, f"not enough values to unpack (expected {count})")
    return tuple(source.get(Constant(index)) for index in range(count))
