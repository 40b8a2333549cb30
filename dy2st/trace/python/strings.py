"""Strings made from run-time values. They stay `Deferred` until they are printed or returned."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from dy2st.graph.ops.elementwise import cast
from dy2st.graph.types import BOOL, INT, OBJECT, Type
from dy2st.program import recipe_steps
from dy2st.program.gathering import CODE_DTYPES
from dy2st.trace.boundary.foreign import is_foreign
from dy2st.trace.callbacks import call_host, snapshot
from dy2st.trace.calls import call, call_pure
from dy2st.trace.concrete import NotConcrete, from_plain, is_concrete, to_plain
from dy2st.trace.functions import Unconverted
from dy2st.trace.merge.rows import Rows
from dy2st.trace.merge.text_forms import Character
from dy2st.trace.python import text as coded
from dy2st.trace.python.objects import checked_result, special_method
from dy2st.trace.state import Box
from dy2st.trace.values.kinds import (
    Array,
    Bound,
    Choice,
    Deferred,
    Items,
    Opaque,
    Ref,
    Scalar,
    class_of,
    fail,
    implements,
    narrow,
    new_dict,
    run_at_trace_time,
    wrap,
)
from dy2st.trace.values.text import Text, text_of

MAX_PENDING = 40

_TO_TEXT = (
    "capitalize casefold center expandtabs ljust lower lstrip removeprefix removesuffix replace "
    "rjust rstrip strip swapcase title upper zfill"
)
_TO_NUMBER = {BOOL: "startswith endswith", INT: "count find rfind"}
_TESTS = "isalnum isalpha isascii isdecimal isdigit islower isnumeric isspace isupper"


def is_run_time_text(value: Any) -> bool:
    return isinstance(value, Deferred | Opaque) and value.cls is str


def _example(value: Any) -> Any:
    """A plain value of the same type."""
    value = narrow(value)
    if isinstance(value, Scalar):
        return class_of(value)(1)
    if isinstance(value, Array):
        return np.ones([size if size == 1 else 2 for size in value.window.dims], value.dtype)
    if type(value) is tuple:
        return tuple(map(_example, value))
    if isinstance(value, Choice):
        raise NotConcrete
    return to_plain(value)


def deferred(function: Callable[..., str], *args: Any) -> Any:
    with suppress(NotConcrete):
        return to_plain(Deferred(str, function, args))
    with suppress(NotConcrete):
        run_at_trace_time(
            function, *_example(args)
        )  # a format that suits no such value raises here
    text = Deferred(str, function, snapshot(args))
    is_due = any(isinstance(arg, Opaque) for arg in args) or _pending(text) > MAX_PENDING
    return settled(text) if is_due else text


def _pending(value: Any) -> int:
    """How many calls it would take to make the strings in a value."""
    if isinstance(value, Deferred):
        return 1 + _pending(value.args)
    if is_foreign(value):
        return MAX_PENDING  # it may change, so its text cannot wait
    if isinstance(value, Ref) and isinstance(items := Box.get(value), Items | dict):
        return _pending(items.items if isinstance(items, Items) else tuple(items.values()))
    return sum(map(_pending, value)) if isinstance(value, tuple) else 0


def settled(text: Any) -> Any:
    """The string made now, so that a loop can carry it however often it is added to."""
    if isinstance(text, Text) or not isinstance(text, Deferred):
        return text
    return Opaque(call_host(str, (text,), {}, [OBJECT])[0], str)


def measured(function: Callable[..., Any], kind: Type, *args: Any) -> Any:
    """A number or a test that depends on strings."""
    try:
        return from_plain(run_at_trace_time(function, *to_plain(args)))
    except NotConcrete:
        return wrap(call_host(function, args, {}, [kind])[0])


def _users_method(value: Any, *names: str) -> Any:
    """The first of these methods that the user wrote for the value's class."""
    if isinstance(value := narrow(value), Choice):
        return None
    for name in names:
        method = special_method(value, name)
        if isinstance(method, Bound) and isinstance(method.function, Unconverted):
            return method
        if method is not None or getattr(class_of(value), name) is not getattr(object, name):
            break
    return None


def printable(value: Any) -> Any:
    method = _users_method(value, "__str__", "__repr__")
    return value if method is None else checked_result(method, str)


@implements(str)
def _str(*args: Any) -> Any:
    if len(args) == 1 and isinstance(args[0], Text) and args[0].cls is str:
        return args[0]
    return deferred(str, *map(printable, args))


@implements(repr)
def _repr(value: Any) -> Any:
    method = _users_method(value, "__repr__")
    return deferred(repr, value) if method is None else checked_result(method, str)


@implements(format)
def _format(value: Any, spec: Any = "") -> Any:
    if (method := _users_method(value, "__format__")) is not None:
        return checked_result(method, str, spec)
    inherits = class_of(value).__format__ is object.__format__
    if inherits and isinstance(spec, str) and spec:
        fail(TypeError, f"unsupported format string passed to {class_of(value).__name__}")
    return deferred(format, printable(value) if inherits and spec == "" else value, spec)


def joined(*parts: Any) -> Any:
    return deferred(str.join, "", parts)


def formatted(value: Any, conversion: int, spec: Any) -> Any:
    if conversion != -1:
        value = call({"s": str, "r": repr, "a": ascii}[chr(conversion)], value)
    return call(format, value, spec)


@implements(str.format)
def _format_fields(*args: Any, **named: Any) -> Any:
    return deferred(recipe_steps.invoke, str.format, args, new_dict(named))


@implements(str.join)
def _join(separator: Any, parts: Any) -> Any:
    parts = call(list, parts)
    rows = parts.get()
    if isinstance(rows, Rows) and isinstance(rows.element, Character) and is_concrete(separator):
        if not separator:
            return text_of(str, cast(rows.columns[0], CODE_DTYPES[str]))
    return deferred(str.join, separator, parts)


def _to_text(method: Callable[..., str], text: Any, *args: Any) -> Any:
    """What is made from data is data too, and so is made once, however often it is read."""
    if not isinstance(text, Text):
        return deferred(method, text, *args)
    if method in (str.lower, str.upper, str.swapcase) and not args:
        return coded.recased(method, text)
    return coded.made_by_python(method, text, *args)


def _test(method: Callable[[str], bool], text: Any) -> Any:
    return coded.tested(method, text) if isinstance(text, Text) else measured(method, BOOL, text)


for _name in _TO_TEXT.split():
    implements(getattr(str, _name))(partial(_to_text, getattr(str, _name)))
for _kind, _names in _TO_NUMBER.items():
    for _name in _names.split():
        coded.implement_search(getattr(str, _name), partial(measured, getattr(str, _name), _kind))
coded.implement_search(str.index, partial(call_pure, str.index))
for _name in _TESTS.split():
    implements(getattr(str, _name))(partial(_test, getattr(str, _name)))
for _function in (ascii, bin, hex, oct):
    implements(_function)(partial(deferred, _function))
