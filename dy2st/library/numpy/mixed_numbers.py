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
    possibilities,
)


def is_mixed(thing: Any) -> bool:
    """Whether this is a number of one of several kinds."""
    thing = narrow(thing)
    return isinstance(thing, Choice) and all(is_number(option) for _, option in alternatives(thing))


def _holds_numbers(thing: Any) -> bool:
    """Whether this is a number, an array or nested lists of those, with a dtype that is known."""
    leaves = list(_leaves(thing))
    return bool(leaves) and all(isinstance(it, Array) or is_number(it) for it in leaves)


def _dtype(thing: Any) -> np.dtype:
    types = (it if isinstance(it, Array) else number_type(it) for it in _leaves(thing))
    return np.result_type(*(it.dtype for it in types))


def _kinds(choice: Choice) -> Iterator[tuple[int, np.dtype]]:
    return ((tag, _dtype(option)) for tag, option in alternatives(choice))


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


def has_mixed_numbers(thing: Any) -> bool:
    """Whether this holds only numbers, and the data decides the kind of some."""
    leaves = list(_leaves(thing))
    options = (option for leaf in leaves for option in possibilities(leaf))
    return any(isinstance(it, Choice) for it in leaves) and all(map(_holds_numbers, options))


def _common_dtype(thing: Any, tags_of: Callable[[Value], Value]) -> np.dtype:
    """One split for each dtype, not one for each number."""
    leaves = list(_leaves(thing))
    mixed = [it for it in leaves if isinstance(it, Choice)]

    def has(dtype: np.dtype) -> Value:
        tags = ((tags_of(it.tag), tag) for it in mixed for tag, own in _kinds(it) if own == dtype)
        return as_test(anywhere(reduce(operator.or_, (equal(*pair) for pair in tags))))

    surely = [_dtype(it) for it in leaves if not isinstance(it, Choice)]
    perhaps = {dtype: partial(has, dtype) for it in mixed for _, dtype in _kinds(it)}
    return _widest([*surely, *(dtype for it in mixed for dtype in _least(it))], perhaps)


def dtype_of_items(sequence: Any) -> np.dtype | None:
    """For nested lists with mixed numbers."""
    return _common_dtype(sequence, lambda tag: tag) if has_mixed_numbers(sequence) else None


def dtype_of_rows(rows: Rows) -> np.dtype:
    """The same for a growing list that is not empty."""
    example, columns = rows.example_and_columns()
    return _common_dtype(example, lambda tag: columns.get(tag, tag))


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
