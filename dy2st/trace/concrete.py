"""Getting plain Python values out of trace-time ones, where nothing else will do."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from dy2st.errors import IntegerOverflow, NeedsConstants
from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops.control import Refusal, as_test, check
from dy2st.program.guard import order_of
from dy2st.trace.discoveries import Specialise
from dy2st.trace.functions import Unconverted
from dy2st.trace.merge.contents import as_int
from dy2st.trace.merge.entries import Entries
from dy2st.trace.merge.rows import Rows
from dy2st.trace.state import (
    Box,
    NeedsSplit,
    NeedsUnrolling,
    current,
    refuse,
    user_location,
)
from dy2st.trace.values.facts import options_of
from dy2st.trace.values.kinds import (
    IMPLEMENTATIONS,
    Array,
    Choice,
    Composite,
    Deferred,
    Items,
    Opaque,
    Ref,
    Scalar,
    Variable,
    class_of,
    fail,
    number_value,
    pick,
    possibilities,
    run_at_trace_time,
    unsupported,
    wrap,
)
from dy2st.trace.values.members import Members
from dy2st.trace.values.structure import is_traced_function, stored_items
from dy2st.trace.values.text import Text

MAX_SPLIT_CHOICES = 3
CONTAINERS = (list, set, deque, dict)
_BOOLEAN_INDICES = [cls for cls in (bool, np.bool) if hasattr(cls, "__index__")]


class NotConcrete(Exception):
    pass


def concrete(value: Any, purpose: str = "here") -> Any:
    """A number as a constant: by unrolling a loop, by splitting, or by specialising an input."""
    value = pick(value)
    if not isinstance(value, Variable):
        return value
    graph_value, trace = value.read(), current()
    if isinstance(graph_value, Constant):
        return graph_value.data
    options = None if graph_value.shape else options_of(graph_value)
    if options is not None and len(options) == 1:
        return graph_value.type.scalar_class(options[0])
    sources = _sources(graph_value)
    symbols = {symbol for source in sources for symbol in _symbols(source)}
    if indices := symbols & trace.unrollable:
        raise NeedsUnrolling(min(indices, key=lambda symbol: symbol.order))
    if options is not None:
        raise NeedsSplit(lambda: graph_value)
    labels = [_label(source) for source in sources]
    if labels and all(labels) and not graph_value.shape:
        trace.discover(*(Specialise(it, user_location(), purpose) for it in filter(None, labels)))
    refuse(
        f"A value that depends on the data is needed as a constant {purpose}.",
        "branch on it with `if`, use an array in place of a container, or use dy2st.host_call.",
        cls=NeedsConstants,
    )


def settings_behind(tests: Iterable[Value]) -> list[str]:
    """The labels of the outside ints that alone decide some of these tests."""
    groups = (sources for sources in map(_sources, tests) if all(it.type.is_int for it in sources))
    labels = ([_label(source) for source in sources] for sources in groups)
    return sorted({label for group in labels if all(group) for label in group if label})


def _sources(value: Value) -> list[Value]:
    """What a number is computed from by plain arithmetic."""
    found, pending = [], [value]
    seen = set()
    while pending:
        if (value := pending.pop()) in seen or isinstance(value, Constant):
            continue
        seen.add(value)
        if value.node and value.node.inputs and not any(v.is_array for v in value.node.inputs):
            if not value.node.blocks and not value.node.op.effect:
                pending += value.node.inputs
                continue
        found.append(value)
    return found


def _symbols(value: Value) -> list[dims.Symbol]:
    return dims.symbols_of(getattr(value.type, "content", None) or 0)


def _label(value: Value) -> str | None:
    """The name under which an outside number or size could be specialised."""
    if value.node is None:
        return value.name if value.born == 0 and not value.is_array else None
    return next(map(current().outside.sizes.labels.get, _symbols(value)), None)


def index_value(value: Any) -> Value:
    """`operator.index`, as a graph value."""
    value = pick(value)
    if isinstance(value, Value):
        return value
    if not isinstance(value, Variable):
        if isinstance(value, Ref) and hasattr(value.cls, "__index__"):
            return index_value(IMPLEMENTATIONS[operator.index](value))
        if isinstance(value, Opaque) and hasattr(value.cls, "__index__"):
            unsupported(f"A {value.cls.__name__} as an integer", "pass int(...) of it in.")
        if isinstance(value, Box | Composite | Opaque):
            fail(
                TypeError,
                f"'{class_of(value).__name__}' object cannot be interpreted as an integer",
            )
        return number_value(run_at_trace_time(range, value).stop)
    is_index = value.dtype.kind in "iu" or class_of(value) in _BOOLEAN_INDICES
    if not is_index or value.read().shape:
        fail(TypeError, f"'{class_of(value).__name__}' object cannot be interpreted as an integer")
    if value.dtype == np.uint64:
        reason, fix = "An index does not fit in 63 bits.", "look for an unsigned subtraction."
        error = Refusal(reason, fix, user_location(), IntegerOverflow)
        check(as_test(value.read() < 2**63), error=error, implicit=True)
    return as_int(value.read())


def concrete_index(value: Any, purpose: str = "here") -> int:
    return concrete(wrap(index_value(value)), purpose)


def to_plain(value: Any, force: bool = False) -> Any:
    """A plain copy. What depends on the data raises `NotConcrete`, unless it is forced."""
    value = pick(value)
    if isinstance(value, Variable):
        graph_value = value.read()
        if isinstance(value, Array) and isinstance(graph_value, Constant):
            return np.array(graph_value.data)
        if not force:
            raise NotConcrete
        return concrete(value)
    if isinstance(value, tuple):
        if not force and _choices_in(stored_items(value)) > MAX_SPLIT_CHOICES:
            raise NotConcrete
        return tuple.__new__(type(value), [to_plain(item, force) for item in stored_items(value)])
    if isinstance(value, slice):
        return slice(*to_plain((value.start, value.stop, value.step), force))
    if (
        isinstance(value, Ref)
        and value.cls in CONTAINERS
        and not isinstance(content := value.get(), Rows | Entries)
    ):
        if isinstance(content, Members):
            if not content.is_reproducible:
                raise NotConcrete
            return content.real()
        if isinstance(content, Items):
            items = to_plain(content.items, force)
            return deque(items, value.maxlen) if value.cls is deque else list(items)
        return {key: to_plain(item, force) for key, item in content.items()}
    if isinstance(value, Text):
        if not force:
            raise NotConcrete
        value.needed_as_constant()
    if isinstance(value, Deferred):
        if not force and any(isinstance(arg, Array) for arg in value.args):
            raise NotConcrete  # how it prints depends on the options in force at run time
        return run_at_trace_time(value.function, *to_plain(value.args, force))
    if isinstance(value, Box | Composite | Opaque | Unconverted) or is_traced_function(value):
        raise NotConcrete
    return value


def _choices_in(items: tuple[Any, ...]) -> int:
    """To split on each would take time that is exponential in their number."""
    return sum(isinstance(item, Choice) and len(possibilities(item)) > 1 for item in items)


def is_concrete(value: Any) -> bool:
    try:
        to_plain(value)
    except NotConcrete:
        return False
    return True


def from_plain(thing: Any) -> Any:
    """The trace-time value for a plain object that a pure function has just made."""
    if isinstance(thing, np.ndarray):
        return Array.standing_in(
            Constant(np.array(thing, order="C")), order_of(thing), thing.flags.writeable
        )
    if isinstance(thing, tuple):
        return tuple.__new__(type(thing), map(from_plain, stored_items(thing)))
    if type(thing) is dict:
        return Ref(dict, {key: from_plain(item) for key, item in thing.items()})
    if type(thing) is set:
        return Ref(set, Members.of(thing))
    if type(thing) in CONTAINERS:
        made = Ref(type(thing), Items(tuple(map(from_plain, thing))))
        made.maxlen = getattr(thing, "maxlen", None)
        return made
    if isinstance(thing, Iterator):
        return IMPLEMENTATIONS[iter](from_plain(tuple(run_at_trace_time(list, thing))))
    return thing


def key_of(value: Any) -> Any:
    """A dict key or set member."""
    value = pick(value)
    if isinstance(value, Array) or isinstance(value, Ref) and value.cls in CONTAINERS:
        fail(TypeError, f"unhashable type: '{class_of(value).__name__}'")
    if isinstance(value, Scalar):
        return concrete(value, "to serve as a key")
    try:
        return to_plain(value, force=True)
    except NotConcrete:
        refuse(
            f"A {class_of(value).__name__} cannot serve as a key here.",
            "use a string or a number.",
            cls=NeedsConstants,
        )
