"""Iterables, iterators, and the `for` loop over each kind."""

from __future__ import annotations

import types
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from dy2st.errors import NeedsConstants
from dy2st.graph import dims
from dy2st.graph.ir import Block, Constant, Node, Value
from dy2st.graph.ops.control import FALSE, TRUE, UNLIMITED, Loop, while_
from dy2st.graph.ops.elementwise import equal, logical_not, not_equal, where
from dy2st.program.reads import items_of
from dy2st.trace.boundary.foreign import is_foreign
from dy2st.trace.calls import call
from dy2st.trace.concrete import concrete, index_value, to_plain
from dy2st.trace.control import loops
from dy2st.trace.control.branches import Local, attempt, branch, is_option, refuse_unless, require
from dy2st.trace.discoveries import Unroll
from dy2st.trace.exits import Rebuildable
from dy2st.trace.merge import growing
from dy2st.trace.merge.entries import Entries
from dy2st.trace.merge.rows import Rows
from dy2st.trace.python import models
from dy2st.trace.python.objects import call_model, special_method
from dy2st.trace.state import UNDEFINED, Box, Unreachable, Untracked, current, current_site, refuse
from dy2st.trace.values.facts import known
from dy2st.trace.values.kinds import (
    IMPLEMENTATIONS,
    Array,
    Composite,
    Deferred,
    Items,
    Lifted,
    Opaque,
    Ref,
    class_of,
    fail,
    implements,
    is_number,
    new_list,
    number_value,
    pick,
    resolve,
    run_at_trace_time,
    unsupported,
    wrap,
)
from dy2st.trace.values.structure import constant_key, stored_items

_USED = Untracked(
    "This iterator has been used already, and may be partly consumed.", "make a list of it first."
)
MAX_GUARDED_TRIPS = 64
"""For a `zip` of a short container with one whose length depends on the data."""
MIN_TABLE_TRIPS, MIN_TABLE_STEPS = 5, 3000
"""A loop over plain numbers is not unrolled if it has this many more trips, at this cost."""
_EXHAUSTED = 2**62
"""The position of an iterator that has ended, which stays so even if its list grows."""
_CHANGED = {
    dict: "dictionary changed size during iteration",
    set: "Set changed size during iteration",
    deque: "deque mutated during iteration",
}


@dataclass(frozen=True)
class Indexed:
    """Items by position. `plain` ones live in a Python container, so loops over them unroll."""

    length: Callable[[], Value]
    get: Callable[[Value], Any]
    plain: bool = False
    grows: bool = False
    """Whether the body of a loop could change the length."""
    checks: tuple[Callable[[], None], ...] = ()
    """Each raises if a container has changed size since its iteration began."""
    computes: bool = False
    """Whether getting an item runs the program's code."""
    at_end: Callable[[], Any] = lambda: None
    """What Python does when it is asked for an item and finds none."""


class HasItems(Composite):
    """A value that says itself what iterating over it gives."""

    def indexed(self) -> Indexed:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Range(Rebuildable):
    start: Any
    stop: Any
    step: Any
    cls = range

    def as_recipe(self, writer: Any) -> Any:
        return writer.apply(range, self.start, self.stop, self.step)


class Cursor(Box):
    """An iterator. Its content is its position."""

    cls = type(iter(()))

    def __init__(self, items: Indexed) -> None:
        super().__init__(0)
        self.items = items


class Stream(Box):
    """A generator expression. `producer(emit, source)` pushes its items into `emit`."""

    cls = types.GeneratorType

    def __init__(self, producer: Any, source: Any) -> None:
        super().__init__(None)
        self.producer, self.source = producer, source
        if source is None or is_number(source):  # Python finds that out at once
            indexed(source)

    def run(self, emit: Callable[[Any], Any]) -> None:
        trace, name = current(), getattr(self.producer, "__name__", "")
        consumer = trace.iterating
        is_generator = name.startswith(("generator_expression", "producer"))

        @implements(takes_choices=True)
        def emitting(item: Any) -> Any:
            with trace.inside(consumer):
                return emit(item)

        self.get()
        self.set(_USED)
        is_eager = name.startswith("comprehension")
        with trace.inside(consumer) if is_eager else trace.in_iterator(is_generator):
            call(self.producer, emitting, self.source)


def stream(model: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Stream:
    def produce(emit: Any, arguments: tuple[Any, ...]) -> None:
        call_model(model, emit, *arguments, **kwargs)

    return Stream(produce, args)


def iterator_of(iterable: Any) -> Any:
    """What the user's `__iter__`, `__next__` or `__getitem__` make of an object."""
    iterable = pick(iterable)
    if (method := special_method(iterable, "__iter__")) is not None:
        iterable = checked_iterator(pick(call(method)))
        has_next = special_method(iterable, "__next__") is not None
        return stream(models.by_next, iterable) if has_next else iterable
    if special_method(iterable, "__getitem__") and not hasattr(class_of(iterable), "__iter__"):
        return stream(models.by_index, iterable)
    if is_foreign(iterable) and hasattr(iterable.cls, "__iter__"):
        return call(items_of, iterable)
    return iterable


def cursor_over(iterable: Any) -> Cursor:
    return Cursor(indexed(iterable, lazily=True))


def _range_items(start: Value, stop: Value, step: Value) -> Indexed:
    if step == Constant(1) or step == Constant(-1):
        count = (stop - start) * step
    else:
        count = (stop - start + step + where(step > 0, -1, 1)) // step
    return Indexed(lambda: count, lambda index: wrap(start + step * index))


def _content_items(container: Ref) -> Indexed:
    def length() -> Value:
        content = container.get()
        return (
            content.length
            if isinstance(content, Rows | Entries)
            else Constant(len(_members(content)))
        )

    def get(index: Value) -> Any:
        if isinstance(content := container.get(), Rows):
            return growing.item_at(container, index)
        return resolve(_members(content)[concrete(wrap(index))])

    def check(start: Value, before: Any) -> None:
        require(equal(length(), start), RuntimeError, _CHANGED[container.cls])
        if container.cls is not deque and _members(container.get()) != _members(before):
            unsupported(
                f"Replacing the keys of a {container.cls.__name__} in a loop over it",
                cls=NeedsConstants,
            )

    checks = (partial(check, length(), container.get()),) if container.cls in _CHANGED else ()
    plain = not isinstance(container.get(), Rows)
    return Indexed(length, get, plain, grows=True, checks=checks)


def _members(content: Items | dict[Any, Any]) -> tuple[Any, ...]:
    if isinstance(content, Entries):
        unsupported("A key from the data, in a loop over its table,", cls=NeedsConstants)
    return content.items if isinstance(content, Items) else tuple(content)


def indexed(iterable: Any, lazily: bool = False) -> Indexed:
    """A negative length counts as zero. With `lazily`, other code may run between the items."""
    iterable = iterator_of(pick(iterable))
    if isinstance(iterable, range | Range):
        return _range_items(*map(index_value, (iterable.start, iterable.stop, iterable.step)))
    if isinstance(iterable, Array):
        if not iterable.ndim:
            fail(TypeError, "iteration over a 0-d array")
        return Indexed(lambda: iterable.window.shape[0], lambda index: _row(iterable, index))
    if isinstance(iterable, Cursor):
        start, items = number_value(iterable.get()), iterable.items
        iterable.set(_USED)
        return replace(
            items, length=lambda: items.length() - start, get=lambda k: items.get(start + k)
        )
    if isinstance(iterable, Stream | types.GeneratorType):
        return _drained(iterable) if lazily else indexed(collect(iterable))
    if isinstance(iterable, HasItems):
        return iterable.indexed()
    if isinstance(iterable, Ref) and hasattr(iterable.cls, "__iter__"):
        if not isinstance(iterable.get(), Entries):
            return _content_items(iterable)
    cls = class_of(iterable)
    if (stand_in := IMPLEMENTATIONS.get(getattr(cls, "__iter__", None))) is not None:
        return indexed(stand_in(iterable))
    if is_number(iterable) or not (hasattr(cls, "__iter__") or hasattr(cls, "__getitem__")):
        fail(TypeError, f"'{cls.__name__}' object is not iterable")
    if isinstance(iterable, Box | Opaque | Composite) and not isinstance(iterable, Deferred):
        unsupported(f"Iterating over a {cls.__name__}")
    is_tuple = isinstance(iterable, tuple)
    fixed = stored_items(iterable) if is_tuple else run_at_trace_time(tuple, to_plain(iterable))
    return Indexed(lambda: Constant(len(fixed)), lambda k: fixed[concrete(wrap(k))], plain=True)


def _row(array: Array, index: Value) -> Any:
    row = array.view(array.window.whole(array.window.shape).at(0, index))
    return row if row.ndim else wrap(row.read())


def _drained(generator: Any) -> Indexed:
    """Runs a generator ahead of its consumer, and refuses wherever that could be noticed."""
    trace, items, fix = current(), Local("the items", UNDEFINED), "loop over it directly."
    start, (counter, _) = trace.checkpoint(), trace.generators.get(generator, (generator, 0))
    with trace.noting_reads() as reads, trace.polling.suspended():
        error = attempt(lambda: items.set(collect(generator)), None)
    older = {box for box in reads if box.born < start.time and box is not counter}
    written = (box for box, _ in trace.trail[start.trail :] if box not in (counter, items))
    has_callback = any(note.kind == "callback" for note in trace.notes[start.notes :])
    if has_callback or any(box.born < start.time for box in written):
        unsupported("Interleaving a generator that has effects", fix, cls=NeedsConstants)
    if any(map(_never_ends, Block(nodes=trace.builder.block.nodes[start.nodes :]).walk())):
        unsupported("Interleaving an endless generator", fix, cls=NeedsConstants)
    refuse_unless(is_option(error, None), "A generator raised ahead of its consumer.", fix)
    if items.content is UNDEFINED:
        raise Unreachable
    contents, drained = {box: box.content for box in older}, indexed(items.value)

    def get(index: Value) -> Any:
        if any(box.content is not content for box, content in contents.items()):
            unsupported(
                "Changing what a generator reads, between its items,", fix, cls=NeedsConstants
            )
        return drained.get(index)

    return replace(drained, get=get)


def _never_ends(node: Node) -> bool:
    is_unlimited = node.op is while_ and node.inputs[0] == UNLIMITED
    return is_unlimited and Loop.of(node).again == TRUE


def pulled(generator: Any) -> Iterator[Any]:
    generators, end = current().generators, object()
    while True:
        box, steps = generators[generator]
        if box.content != steps:
            refuse(
                "How far this generator runs depends on the data.",
                "make a list of it first.",
                cls=NeedsConstants,
            )
        box.set(steps + 1)
        generators[generator] = box, steps + 1
        with current().in_iterator(is_generator=True):
            item = next(generator, end)
        if item is end:
            return
        yield item


def for_each(
    iterable: Any, body: Callable[[Any], Any], stopped: Callable[[], Value] | None = None
) -> None:
    iterable, halted = iterator_of(iterable), stopped or (lambda: FALSE)
    if isinstance(iterable, Stream):

        def emit(item: Any) -> Any:
            body(item)
            return wrap(halted())

        return iterable.run(emit)
    if isinstance(iterable, types.GeneratorType):
        return loops.unrolled_loop((partial(body, item) for item in pulled(iterable)), halted)
    if isinstance(iterable, Cursor):
        _check_unchanged(iterable)
    items = indexed(iterable)

    def visit(item: Any) -> None:
        body(item)
        for check in items.checks:
            branch(halted(), lambda: None, check)

    def trip(index: Any) -> None:
        visit(items.get(number_value(index)))

    def unrolled(position: int) -> None:
        total = int(dims.least(items.length().type.content))
        loops.unrolled_loop(plain_trips(position), halted, total)

    def plain_trips(position: int) -> Iterator[Callable[[], None]]:
        first, steps = position, current().steps
        while (more := known(items.length() > position)) != FALSE:
            is_bounded = dims.greatest(items.length().type.content) <= MAX_GUARDED_TRIPS
            if not (isinstance(more, Constant) or is_bounded):
                yield partial(_while_items_last, items, position, trip, halted)
                return
            if (first, position) == (0, 1) and _is_worth_a_table(items, current().steps - steps):
                yield partial(_rest_from_a_table, items, visit, halted, partial(unrolled, 1))
                return
            yield partial(branch, more, partial(trip, position), lambda: None)
            position += 1

    if items.plain:
        unrolled(0)
    elif items.grows:
        _while_items_last(items, 0, trip, halted)
    else:
        loops.counted_loop(items.length(), trip, halted)
    branch(halted(), lambda: None, items.at_end)
    if isinstance(iterable, Cursor) and stopped is None:
        iterable.set(_EXHAUSTED)


def _like_numbers(items: Indexed) -> tuple[Any, ...]:
    """The items after the first, if they are all one kind of number, or of tuple of numbers."""

    def kind(item: Any) -> Any:
        if type(item) is tuple:
            return None if None in (parts := tuple(map(kind, item))) else parts
        return class_of(item) if is_number(item) and not isinstance(item, Lifted) else None

    if items.computes or not isinstance(length := items.length(), Constant):
        return ()
    rest = tuple(items.get(Constant(position)) for position in range(1, length.data))
    kinds = set(map(kind, rest))
    return rest if len(kinds) == 1 and None not in kinds else ()


def _is_worth_a_table(items: Indexed, steps_of_one: int) -> bool:
    trace, others = current(), dims.least(items.length().type.content) - 1
    is_costly = others >= MIN_TABLE_TRIPS and others * steps_of_one >= MIN_TABLE_STEPS
    return is_costly and not trace.knows(Unroll(current_site())) and bool(_like_numbers(items))


def _rest_from_a_table(
    items: Indexed,
    visit: Callable[[Any], None],
    halted: Callable[[], Value],
    unrolled: Callable[[], None],
) -> None:
    """One graph loop for the other trips, unless the body needs its item as a constant."""
    trace, site, rest = current(), current_site(), _like_numbers(items)
    start = trace.checkpoint()

    def step(index: Value) -> Value:
        visit(growing.rows_of(Items(rest)).get(index))
        if constant_key(_like_numbers(items)) != constant_key(rest):
            unsupported("Changing a list in a loop over it", cls=NeedsConstants)
        return logical_not(halted())

    try:
        loops.graph_loop(Constant(len(rest)), TRUE, step)
        trace.could_unroll.add(site)
    except NeedsConstants:
        trace.rollback(start)
        trace.remember(Unroll(site))
        unrolled()


def _check_unchanged(cursor: Cursor) -> None:
    for check in cursor.items.checks:
        branch(number_value(cursor.get()) < _EXHAUSTED, check, lambda: None)


def _while_items_last(
    items: Indexed, start: int, trip: Callable[[Any], None], halted: Callable[[], Value]
) -> None:
    def step(index: Value) -> Value:
        trip(wrap(index + start))
        return logical_not(halted()) & (index + (start + 1) < items.length())

    loops.graph_loop(UNLIMITED - (start + 1), known(items.length() > start), step)


def collect(iterable: Any) -> Ref:
    collected = new_list(())
    for_each(iterable, lambda item: call(list.append, collected, item))
    return collected


def fixed_items(iterable: Any) -> tuple[Any, ...]:
    """All the items, whose number must not depend on the data."""
    if type(iterable := pick(iterable)) is tuple:
        return iterable
    items = indexed(iterable)
    length = concrete(wrap(items.length()), "as the length of a tuple")
    loops.limit_unrolling(length // current().unroll_factor)
    found = tuple(items.get(Constant(index)) for index in range(length))
    items.at_end()
    return found


@implements(range)
def _range(*bounds: Any) -> Any:
    values = [index_value(bound) for bound in bounds]
    if len(values) not in (1, 2, 3) or all(isinstance(value, Constant) for value in values):
        return run_at_trace_time(range, *map(wrap, values))
    start, stop, step = [*([Constant(0)] if len(values) == 1 else []), *values, Constant(1)][:3]
    require(not_equal(step, 0), ValueError, "range() arg 3 must not be zero")
    return Range(wrap(start), wrap(stop), wrap(step))


@implements(iter)
def _iter(iterable: Any) -> Any:
    if isinstance(iterable, Cursor | Stream | types.GeneratorType):
        return iterable
    method = special_method(iterable, "__iter__")
    return cursor_over(iterable) if method is None else call(checked_iterator, call(method))


def checked_iterator(iterator: Any) -> Any:
    if not hasattr(cls := class_of(iterator), "__next__"):
        fail(TypeError, f"'{cls.__name__}' object is not an iterator")
    return iterator


@implements(next)
def _next(iterator: Any, *default: Any) -> Any:
    def exhausted() -> Any:
        return default[0] if default else fail(StopIteration)

    if (method := special_method(checked_iterator(iterator), "__next__")) is not None:
        return call_model(models.next_or, iterator, *default) if default else call(method)
    if isinstance(iterator, Cursor):
        position = number_value(iterator.get())
        _check_unchanged(iterator)

        def advance() -> Any:
            iterator.set(wrap(position + 1))
            return iterator.items.get(position)

        def end() -> Any:
            iterator.items.at_end()
            iterator.set(_EXHAUSTED)
            return exhausted()

        return branch(position < iterator.items.length(), advance, end)
    if not isinstance(iterator, Stream | types.GeneratorType):
        unsupported(f"`next` on a {class_of(iterator).__name__}")
    first, found = Local("next", UNDEFINED), Local("found", False)

    def keep(item: Any) -> None:
        first.set(item)
        found.set(True)

    for_each(iterator, keep, lambda: number_value(found.value))
    return branch(number_value(found.value), lambda: first.value, exhausted)
