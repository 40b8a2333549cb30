"""Loops over foreign objects, and the functions that choose another function to call."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, MutableSequence, Sequence, Set, ValuesView
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dy2st.graph.types import OBJECT
from dy2st.library.feeding import run_as_python
from dy2st.program import reads
from dy2st.program.guard import Path
from dy2st.program.recipe import Literal
from dy2st.trace.boundary.effects import call_library
from dy2st.trace.boundary.foreign import is_foreign
from dy2st.trace.calls import FAMILIES, call
from dy2st.trace.control.loops import MAX_UNROLLED_TRIPS, limit_unrolling
from dy2st.trace.libraries import is_installed, is_user_class
from dy2st.trace.python import models
from dy2st.trace.python.iteration import Cursor, indexed, stream
from dy2st.trace.state import current, user_location
from dy2st.trace.values.kinds import Opaque, class_of, implements, unsupported

_DISPATCHER = functools.singledispatch(len).__code__  # type: ignore[attr-defined]
_WRAPPABLE = (range, list, tuple, np.ndarray)


@dataclass(frozen=True, eq=False)
class Wrapper(Opaque):
    """A foreign object that the program has made around an iterable, as a progress bar is."""

    items: Any


@implements(reads.items_of)
def _items_of(iterable: Opaque) -> Any:
    outside, cls = current().outside, iterable.cls
    if isinstance(iterable, Wrapper):
        return _through(iterable, iterable.items)
    if issubclass(cls, MutableSequence):
        return _while_unchanged(iterable)
    if issubclass(cls, Mapping | Sequence | Set | ValuesView) or hasattr(cls, "__array__"):
        return _listed(iterable)
    path = outside.source_of(iterable.value)
    if issubclass(cls, Iterator) and path and outside.fresh.get(path) == current().trips:
        return call(iter, _listed_again(path))
    attributes = getattr(outside.examples[cls], "__dict__", {})
    match [name for name, it in attributes.items() if isinstance(it, _WRAPPABLE)]:
        case [name] if not issubclass(cls, Iterator):
            return _through(iterable, call(getattr, iterable, name))
    unsupported(f"Iterating over a {cls.__name__}", "make a list of it outside the function.")


def _listed(collection: Opaque) -> Any:
    """A list that only the run can make stays in Python, which is asked for each item."""
    if not is_foreign(items := run_as_python(list, collection)):
        return items
    return call(map, call(partial, operator.getitem, items), call(range, call(len, items)))


def _while_unchanged(sequence: Opaque) -> Cursor:
    """The loop is over a copy, and Python's would see a change."""
    changed, cls = current().outside.changed, sequence.cls
    items, count = indexed(_listed(sequence)), changed.count(cls)

    def check() -> None:
        if changed.count(cls) > count:
            unsupported(
                f"Changing a {cls.__name__} in a loop over one", "loop over a `list` of it."
            )

    return Cursor(replace(items, checks=(check,)))


def _listed_again(path: Path) -> Any:
    """A read gave an iterator that nothing else has, so the guard may as well run it out."""
    outside = current().outside
    if any(other.access == "listed" and other.parent is path for other in outside.guard.paths):
        unsupported("A second loop over an iterator of a library", "make a list of it first.")
    items = list(itertools.islice(outside.things[path], MAX_UNROLLED_TRIPS + 1))
    limit_unrolling(len(items))
    return outside.lift(items, outside.guard.path("listed", path, None, path.label))


def _through(wrapper: Opaque, items: Any) -> Any:
    """The graph loops over the items itself, and keeps the wrapper's iterator in step."""
    location = Literal(user_location())
    current().outside.has_effects = True
    iterator = Opaque(call_library(iter, (wrapper,), {}, [OBJECT])[0], object)

    def advance(*item: Any) -> None:
        call_library(reads.pump, (iterator, location, *item), {})

    def close() -> None:
        call_library(reads.close, (iterator,), {})

    return stream(models.in_step, items, advance, close)


def _make(cls: type, /, *args: Any, **kwargs: Any) -> Opaque:
    made = call_library(cls, args, kwargs, [OBJECT])[0]
    outside = current().outside
    outside.has_effects = True
    outside.examples.setdefault(cls, None)
    iterables = [arg for arg in (*args, *kwargs.values()) if issubclass(class_of(arg), _WRAPPABLE)]
    return Wrapper(made, cls, iterables[0]) if iterables else Opaque(made, cls)


def _dispatch(generic: Any, /, *args: Any, **kwargs: Any) -> Any:
    return call(run_as_python(generic.dispatch, call(type, args[0])), *args, **kwargs)


def _stand_in(function: Any) -> Callable[..., Any] | None:
    if getattr(function, "__code__", None) is _DISPATCHER:
        return partial(_dispatch, function)
    is_handle = isinstance(function, type) and hasattr(function, "__del__")
    if is_handle and is_installed(function.__module__) and not is_user_class(function):
        return partial(_make, function)
    return None


FAMILIES.append(_stand_in)
