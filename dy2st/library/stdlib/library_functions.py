"""`itertools`, `functools`, `operator`, `bisect` and sorting."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
import operator
import sys
import typing
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dy2st.graph.ir import Value
from dy2st.graph.ops.control import UNLIMITED
from dy2st.graph.types import ArrayType
from dy2st.trace.boundary.effects import call_library
from dy2st.trace.boundary.outside import LIFTERS, from_outside
from dy2st.trace.calls import call
from dy2st.trace.concrete import NotConcrete, index_value, to_plain
from dy2st.trace.functions import Partial
from dy2st.trace.python import models
from dy2st.trace.python.iteration import Cursor, Indexed, Stream, cursor_over, fixed_items, stream
from dy2st.trace.python.objects import call_model
from dy2st.trace.python.tables import in_any_order
from dy2st.trace.python.truth import truth
from dy2st.trace.values.kinds import (
    Bound,
    Items,
    Ref,
    class_of,
    implements,
    new_list,
    number_value,
    run_at_trace_time,
    unsupported,
    wrap,
)
from dy2st.trace.values.structure import is_traced_function

_FUNCTIONS = (
    *(functools.reduce, math.prod, math.isclose, math.dist, math.gcd, math.lcm),
    *(bisect.bisect_left, bisect.bisect_right),
)
_ITERATORS = (
    *(filter, itertools.filterfalse, itertools.compress, itertools.takewhile, itertools.dropwhile),
    *(itertools.chain, itertools.chain.from_iterable, itertools.starmap, itertools.accumulate),
    *(itertools.pairwise, itertools.islice),
)
_GAPS: dict[Any, int | None] = {
    itertools.permutations: None,
    itertools.combinations: 1,
    itertools.combinations_with_replacement: 0,
}
MAX_LOOPED_PICKS, MAX_UNROLLED_POOL, MAX_TUPLES = 4, 4, 256


def _rearranged(function: Any, iterable: Any, r: Any = None) -> Cursor | Stream:
    """A few items at a time from a long range or array are nested loops. The rest is unrolled."""
    count = to_plain(r, force=True)
    if (
        class_of(iterable) in (range, np.ndarray)
        and type(count) is int
        and 0 < count <= MAX_LOOPED_PICKS
    ):
        pool = iterable if class_of(iterable) is range else call(list, iterable)
        if not isinstance(size := call(len, pool), int) or size > MAX_UNROLLED_POOL:
            return stream(models.arrangements, pool, count, _GAPS[function])
    return cursor_over(tuple(run_at_trace_time(function, fixed_items(iterable), count)))


for _function in _FUNCTIONS:
    implements(_function)(partial(call_model, getattr(models, _function.__name__)))
for _iterator in _ITERATORS:
    implements(_iterator)(partial(stream, getattr(models, _iterator.__name__)))
for _rearranger in _GAPS:
    implements(_rearranger)(partial(_rearranged, _rearranger))


@implements(itertools.product)
def _product(*iterables: Any, repeat: Any = 1) -> Cursor | Stream:
    """Nested loops, but one loop over the tuples where a few short lists would all be unrolled."""
    pools = [it if class_of(it) is range else call(list, it) for it in iterables]
    repeat = to_plain(repeat, force=True)
    contents = [it.get() if isinstance(it, Ref) else None for it in pools]
    if type(repeat) is int and all(isinstance(it, Items) for it in contents):
        fixed = [it.items for it in contents]  # type: ignore[union-attr]
        if 0 < repeat <= MAX_LOOPED_PICKS and math.prod(map(len, fixed * repeat)) <= MAX_TUPLES:
            return cursor_over(tuple(itertools.product(*fixed, repeat=repeat)))
    return stream(models.product, *pools, repeat=repeat)


@implements(itertools.count)
def _count(start: Any = 0, step: Any = 1) -> Cursor:
    if not class_of(start) is class_of(step) is int:
        unsupported("Counting in anything but ints", "multiply an int count by the step.")
    first, stride = number_value(start), number_value(step)
    return Cursor(Indexed(lambda: UNLIMITED, lambda index: wrap(first + stride * index)))


@implements(itertools.repeat)
def _repeat(item: Any, times: Any = None) -> Cursor:
    length = UNLIMITED if times is None else index_value(times)
    return Cursor(Indexed(lambda: length, lambda index: item))


@implements(operator.itemgetter)
def _item_getter(*keys: Any) -> Bound:
    return Bound(from_outside(models.items_of, "itemgetter"), (keys,))


@implements(operator.attrgetter)
def _attribute_getter(*paths: str) -> Bound:
    return Bound(from_outside(models.attributes_of, "attrgetter"), (paths,))


@implements(dict.fromkeys)
def _from_keys(keys: Any, value: Any = None) -> Any:
    return call(dict, call(zip, keys, call(itertools.repeat, value)))


@implements(partial, takes_choices=True)
def _partial(function: Any, /, *args: Any, **kwargs: Any) -> Bound:
    return Partial(function, args, tuple(kwargs.items()))


if sys.version_info >= (3, 14):
    LIFTERS[type(functools.Placeholder)] = lambda *_: unsupported(
        "`functools.Placeholder`", "write a lambda."
    )


@implements(functools.wraps)
def _wraps(wrapped: Any) -> Callable[[Any], Any]:
    def rename(wrapper: Any) -> Any:
        if not is_traced_function(wrapper):
            unsupported("`functools.wraps` on a function from outside")
        wrapper.__name__, wrapper.__doc__ = (
            call(getattr, wrapped, name) for name in ("__name__", "__doc__")
        )
        return wrapper

    return rename


implements(typing.cast, takes_choices=True)(lambda kind, value: value)
implements(operator.call, takes_choices=True)(partial(call))
implements(operator.truth)(lambda value: wrap(truth(value)))


def sorted_positions(keys: list[Any], reverse: bool) -> np.ndarray:
    return np.array(sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse), int)


def picked(items: Any, positions: Any) -> Any:
    """A list of the items at some positions."""

    def item(position: Any) -> Any:
        return call(operator.getitem, items, call(int, position))

    return call(list, call(map, item, positions))


@implements(sorted)
def _sorted(iterable: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    items = call(list, in_any_order(iterable) if key is None else iterable)
    return call(
        _in_order, items, items if key is None else call(list, call(map, key, items)), reverse
    )


def _in_order(items: Any, keys: Any, reverse: Any) -> Any:
    """Python's own sort finds the order: now if it can, and else at run time."""
    try:
        order = run_at_trace_time(sorted_positions, *to_plain((keys, reverse)))
    except NotConcrete:
        length: Value = number_value(call(len, items))
        kind = ArrayType(np.dtype(int), (length.type.content,))
        return picked(items, wrap(call_library(sorted_positions, (keys, reverse), {}, [kind])[0]))
    listed = fixed_items(items)
    return new_list(listed[position] for position in order)


@implements(list.sort)
def _sort(items: Any, /, **options: Any) -> None:
    call(_take_over, items, _sorted(items, **options))


def _take_over(items: Any, other: Any) -> None:
    items.mutate(other.content)
