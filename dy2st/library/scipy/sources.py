"""Traces SciPy's own source, down to the compiled kernels and array helpers that have stand-ins.

Its options, errors and edge values are then SciPy's, whatever the version.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from dy2st.errors import ConversionError
from dy2st.graph.ir import Node
from dy2st.graph.types import BOOL, OBJECT
from dy2st.library.instances import construct
from dy2st.library.numpy.twins import numpy_source
from dy2st.program.guard import Path
from dy2st.program.recipe import needs_python
from dy2st.trace.boundary.foreign import is_foreign
from dy2st.trace.calls import FAMILIES, call
from dy2st.trace.concrete import from_plain
from dy2st.trace.libraries import is_in_python
from dy2st.trace.purity import is_pure
from dy2st.trace.stand_ins import stand_in_for
from dy2st.trace.state import SCOPE, current, rewritten_frames
from dy2st.trace.values.kinds import Bound, Lazy, class_of, implements

_is_following: ContextVar[bool] = ContextVar("is_following", default=False)


def follow(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a function or class of SciPy by its source, and likewise all that this calls there."""
    return function(*args, **kwargs)


def try_to_follow(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """As `follow`, but it gives `NotImplemented` unless the whole call becomes graph ops."""
    return function(*args, **kwargs)


@implements(follow, takes_choices=True)
def _follow(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    token, trace = _is_following.set(True), current()
    trace.twin_depth += 1
    try:
        return _call(_source(function) or function, *args, **kwargs)
    finally:
        trace.twin_depth -= 1
        _is_following.reset(token)


@implements(try_to_follow)
def _try_to_follow(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    trace = current()
    start = trace.checkpoint()
    try:
        found = _follow(function, *args, **kwargs)
        if not any(map(_computes_in_python, current().nodes_since(start))):
            return found
    except ConversionError:
        pass
    trace.rollback(start)
    return NotImplemented


def _computes_in_python(node: Node) -> bool:
    """As against a warning, a report of an error, or the read of an attribute."""
    sides = ([value.type for value in side] for side in (node.inputs, node.outputs))
    return needs_python(node) and all(set(side) - {OBJECT, BOOL} for side in sides)


def _is_scipys(module: Any) -> bool:
    return isinstance(module, str) and module.startswith("scipy.")


def _source(callee: Any) -> Any:
    if isinstance(callee, type):
        is_plain = _is_scipys(callee.__module__) and is_in_python(callee)
        if is_plain and callee.__new__ is object.__new__:
            return lambda *args, **kwargs: construct(callee, *args, **kwargs)
    if isinstance(callee, MethodType) and isinstance(callee.__self__, type):
        method = _source(callee.__func__)
        return method and Bound(method, (callee.__self__,))
    if not isinstance(callee, FunctionType) or not _is_scipys(callee.__globals__.get("__name__")):
        return None
    outside = current().outside
    source = outside.once(callee, outside.root(callee, callee.__name__), outside.function)
    source.lift_attribute = lambda name: from_plain(getattr(callee, name))  # constant defaults
    return source.converted


def _call(source: Any, /, *args: Any, **kwargs: Any) -> Any:
    return call(source, *map(_opened, args[:1]), *args[1:], **kwargs)


def _opened(receiver: Any) -> Any:
    """An object of SciPy's from outside, with its attributes as inputs, but its ints as options."""
    outside = current().outside
    if not (is_foreign(receiver) and _is_scipys(receiver.cls.__module__)):
        return receiver
    if (path := outside.source_of(receiver.value)) is None or not is_in_python(receiver.cls):
        return receiver
    box = outside.once(outside.things[path], path, outside.container)
    for part in box.get().values():
        if isinstance(part, Lazy):
            part.lift = partial(_attribute, part.path)
    return box


def _attribute(path: Path) -> Any:
    outside = current().outside
    if type(thing := outside.things[path]) is not int:
        return _opened(outside.lift(thing, path))
    path.require("type", int)
    path.require("equal", thing)
    return thing


def _stand_in(callee: Any) -> Callable[..., Any] | None:
    if stand_in_for(method := getattr(class_of(callee), "__call__", None)):  # noqa: B004
        return partial(call, method, callee)
    if not _is_following.get():
        return None
    caller = next(rewritten_frames()).f_globals[SCOPE].get("__name__", "")
    if not caller.startswith(("scipy.", "numpy.", __package__ or "")):
        return None  # SciPy has called the user's code in turn
    source = _source(callee) or (None if is_pure(callee) else numpy_source(callee))
    return source and implements(takes_choices=True)(partial(_call, source))


FAMILIES.append(_stand_in)
