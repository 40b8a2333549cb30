"""Arrays made from numbers whose kinds depend on the data, as the dtype of such an array may."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops.control import as_test
from dy2st.graph.ops.elementwise import cast, equal, where
from dy2st.graph.ops.reductions import anywhere
from dy2st.trace.merge.lifting import converts_alike
from dy2st.trace.merge.rows import Rows
from dy2st.trace.values.facts import decide
from dy2st.trace.values.kinds import (
    Array,
    Choice,
    Items,
    Lifted,
    Ref,
    alternatives,
    is_number,
    narrow,
    number_type,
    number_value,
)


def is_mixed(thing: Any) -> bool:
    """Whether this is a number of one of several kinds."""
    thing = narrow(thing)
    return isinstance(thing, Choice) and all(is_number(option) for _, option in alternatives(thing))


def _kinds(number: Choice) -> Iterator[tuple[int, np.dtype]]:
    return ((tag, number_type(option).dtype) for tag, option in alternatives(number))


def _widest(
    surely: Iterable[np.dtype], perhaps: Mapping[np.dtype, Callable[[], Value]]
) -> np.dtype:
    """The common dtype of those that are there. Only a dtype that would change it is tested."""
    dtype = np.result_type(bool, *surely)
    for other in sorted(perhaps, key=lambda other: -other.num):
        if np.result_type(dtype, other) != dtype and decide(perhaps[other]):
            dtype = np.result_type(dtype, other)
    return dtype


def _least(number: Choice) -> list[np.dtype]:
    """The dtype, if any, that each of the kinds is at least as wide as."""
    dtypes = [dtype for _, dtype in _kinds(number)]
    return [least for least in dtypes if all(np.can_cast(least, other) for other in dtypes)][:1]


def _leaves(thing: Any) -> Iterator[Any]:
    thing = narrow(thing)
    content = thing.get() if isinstance(thing, Ref) and thing.cls is list else thing
    if isinstance(content, Items | tuple):
        for item in content.items if isinstance(content, Items) else content:
            yield from _leaves(item)
    else:
        yield thing


def dtype_of_items(sequence: Any) -> np.dtype | None:
    """For nested lists with mixed numbers: one split for each dtype, not one for each number."""
    leaves = list(_leaves(sequence))
    mixed, others = list(filter(is_mixed, leaves)), [it for it in leaves if not is_mixed(it)]
    if not mixed or not all(isinstance(it, Array) or is_number(it) for it in others):
        return None

    def has(dtype: np.dtype) -> Value:
        tags = ((it.tag, tag) for it in mixed for tag, own in _kinds(it) if own == dtype)
        return reduce(operator.or_, (equal(*pair) for pair in tags))

    surely = [it.dtype if isinstance(it, Array) else number_type(it).dtype for it in others]
    perhaps = {dtype: partial(has, dtype) for it in mixed for _, dtype in _kinds(it)}
    return _widest([*surely, *(dtype for it in mixed for dtype in _least(it))], perhaps)


def dtype_of_rows(rows: Rows) -> Any:
    """The same for a growing list that is not empty. Its first column holds the tags."""
    (example,) = rows.examples()
    if not rows.storage:  # one number, over and over
        return dtype_of_items((example,))

    def has(dtype: np.dtype) -> Value:
        tags = (tag for tag, own in _kinds(example) if own == dtype)
        matches = reduce(operator.or_, (equal(rows.columns[0], tag) for tag in tags))
        return as_test(anywhere(matches))

    return _widest(_least(example), {dtype: partial(has, dtype) for _, dtype in _kinds(example)})


def converted(number: Choice, dtype: np.dtype) -> Value:
    """The number in a dtype that holds whichever kind it is."""
    if isinstance(number, Lifted) and converts_alike(number, dtype):
        if np.can_cast(number.dtype, dtype, "same_kind"):
            return cast(number_value(number.promoted), dtype)
    fitting = [tag for tag, own in _kinds(number) if np.can_cast(own, dtype, "same_kind")]
    values = {tag: cast(number_value(number.options[tag]), dtype) for tag in fitting}
    # With none that fits, the tests that chose the dtype contradict each other.
    value = values.popitem()[1] if values else Constant(dtype.type(0))
    for tag, other in values.items():
        value = where(equal(number.tag, tag), other, value)
    return value
