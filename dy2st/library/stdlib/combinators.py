"""`enumerate`, `zip`, `map` and their kin: by position where that can be, and else as streams."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops.elementwise import cast, equal, maximum, minimum
from dy2st.trace.calls import call
from dy2st.trace.concrete import index_value
from dy2st.trace.control.branches import branch, refuse_unless, require
from dy2st.trace.python import models
from dy2st.trace.python.containers import own_items
from dy2st.trace.python.iteration import Cursor, Indexed, Stream, indexed, iterator_of, stream
from dy2st.trace.python.objects import special_method
from dy2st.trace.state import current
from dy2st.trace.values.kinds import class_of, fail, implements, run_at_trace_time, wrap


def _zipped(sources: list[Indexed], strict: bool = False) -> Indexed:
    def length() -> Value:
        shortest = sources[0].length() if sources else Constant(0)
        for source in sources[1:]:
            shortest = minimum(shortest, source.length())
        return shortest

    def at_end(first: int = 0) -> None:
        """Python takes one more item from each source that comes before the shortest."""
        count = maximum(length(), 0)

        def take() -> None:
            if sources[first].computes:
                sources[first].get(count)
            at_end(first + 1)

        if any(source.computes for source in sources[first:]):
            branch(sources[first].length() > count, take, sources[first].at_end)
        for source in sources if strict and not first else ():
            is_used_up = equal(maximum(source.length(), 0), count)
            require(is_used_up, ValueError, "zip() arguments have different lengths")

    return Indexed(
        length,
        lambda index: tuple(source.get(index) for source in sources),
        plain=any(source.plain for source in sources),
        grows=any(source.grows for source in sources),
        checks=tuple(check for source in sources for check in source.checks),
        computes=strict or any(source.computes for source in sources),
        at_end=at_end,
    )


@implements(zip)
def _zip(*iterables: Any, strict: bool = False) -> Cursor | Stream:
    """One stream can push its items, while the other sources are pulled."""
    parts = list(map(iterator_of, iterables))
    at = next((k for k, part in enumerate(parts) if isinstance(part, Stream)), None)
    others = [indexed(part, lazily=True) for k, part in enumerate(parts) if k != at]
    if at is None:
        return Cursor(_zipped(others, strict))
    if strict or any(source.plain for source in others):
        others.insert(at, indexed(parts[at], lazily=True))
        return Cursor(_zipped(others, strict))
    before, after = (
        Cursor(_zipped(group)) if group else call(itertools.repeat, ())
        for group in (others[:at], others[at:])
    )
    return stream(models.zipped, before, parts[at], after)


@implements(itertools.zip_longest)
def _zip_longest(*iterables: Any, fillvalue: Any = None) -> Cursor:
    sources = [indexed(iterable, lazily=True) for iterable in iterables]
    lengths = [source.length() for source in sources]

    def item(source: Indexed, index: Value) -> Any:
        return branch(index < source.length(), lambda: source.get(index), lambda: fillvalue)

    return Cursor(
        replace(
            _zipped(sources),
            length=lambda: reduce(maximum, (source.length() for source in sources), Constant(0)),
            get=lambda index: tuple(item(source, index) for source in sources),
            plain=all(isinstance(length, Constant) for length in lengths),
            at_end=lambda: [source.at_end() for source in sources],
        )
    )


def _each(function: Callable[..., Any], zipped: Cursor, computes: bool) -> Cursor:
    items = zipped.items
    return Cursor(
        replace(
            items,
            get=lambda index: function(index, *items.get(index)),
            computes=computes or items.computes,
        )
    )


@implements(enumerate)
def _enumerate(iterable: Any, start: Any = 0) -> Cursor | Stream:
    first = index_value(start)
    if isinstance(zipped := _zip(iterable), Stream):
        return stream(models.enumerated, zipped, wrap(first))
    return _each(lambda index, item: (wrap(first + index), item), zipped, computes=False)


@implements(map)
def _map(function: Any, /, *iterables: Any, **options: Any) -> Cursor | Stream:
    run_at_trace_time(
        map, None, *[()] * len(iterables), **options
    )  # `strict` is new in Python 3.14
    if isinstance(zipped := _zip(*iterables, **options), Stream):
        return stream(models.starmap, function, zipped)

    def apply(_: Any, *items: Any) -> Any:
        with current().in_iterator(is_generator=False):
            return call(function, *items)

    return _each(apply, zipped, computes=True)


@implements(reversed)
def _reversed(sequence: Any) -> Any:
    if (method := special_method(sequence, "__reversed__")) is not None:
        return call(method)
    if not hasattr(cls := class_of(sequence), "__reversed__"):
        if not (hasattr(cls, "__len__") and hasattr(cls, "__getitem__")):
            fail(TypeError, f"'{cls.__name__}' object is not reversible")
        if any(special_method(sequence, n) for n in ("__len__", "__getitem__")):
            return stream(models.backwards, sequence, call(len, sequence))
    items = indexed(own_items(sequence))
    length = cast(items.length(), int, python=True)

    def get(index: Value) -> Any:
        position = length - 1 - index
        if items.grows:
            reason = "A list lost more than one item for each step of `reversed`."
            refuse_unless(position < items.length(), reason, "reverse a copy of it.")
        return items.get(position)

    return Cursor(Indexed(lambda: length, get, items.plain, checks=items.checks))
