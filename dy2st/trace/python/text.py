"""The operations on strings and bytes that the graph does itself, on their code points."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import FALSE, TRUE, as_test
from dy2st.graph.ops.elementwise import cast, equal, logical_not
from dy2st.graph.ops.indexing import gather
from dy2st.graph.ops.reductions import anywhere, everywhere
from dy2st.graph.ops.views import ONE
from dy2st.graph.types import BOOL, ArrayType
from dy2st.program import gathering
from dy2st.program.gathering import CODE_DTYPES
from dy2st.trace.boundary.effects import call_library
from dy2st.trace.callbacks import call_host
from dy2st.trace.calls import call, call_pure
from dy2st.trace.concrete import index_value, is_concrete
from dy2st.trace.control.branches import Local, branch, require
from dy2st.trace.control.loops import graph_loop
from dy2st.trace.control.slices import slice_bounds
from dy2st.trace.merge.contents import as_int
from dy2st.trace.merge.text_forms import MAX_CODE
from dy2st.trace.python import text_models
from dy2st.trace.python.containers import position_in
from dy2st.trace.python.iteration import Cursor, Indexed, indexed
from dy2st.trace.python.objects import call_model
from dy2st.trace.state import current
from dy2st.trace.values.facts import MAX_OPTIONS
from dy2st.trace.values.kinds import (
    Deferred,
    Opaque,
    Scalar,
    class_of,
    implements,
    new_list,
    number_value,
    wrap,
)
from dy2st.trace.values.text import (
    Text,
    character,
    code_at,
    code_of,
    codes_of,
    is_character,
    is_text,
    length_of,
    run_of,
    same_text,
    text_of,
)

_ASCII = [chr(code) for code in range(128)]


def _vector(dtype: Any) -> ArrayType:
    return ArrayType(np.dtype(dtype), (dims.unknown_size(),))


def _codes_from(function: Callable[..., Any], *args: Any) -> np.ndarray:
    return gathering.encoded(function(*args)).copy()


def as_data(value: Any) -> Any:
    """A string that Python makes at run time, as its code points. Anything else stays as it is."""
    if isinstance(value, Text) or not (isinstance(value, Deferred | Opaque) and value.cls is str):
        return value
    return text_of(str, *call_host(_codes_from, (str, value), {}, [_vector(CODE_DTYPES[str])]))


def made_by_python(method: Callable[..., Any], text: Text, *args: Any) -> Any:
    kind = _vector(CODE_DTYPES[text.cls])
    return text_of(text.cls, *call_library(_codes_from, (method, text, *args), {}, [kind]))


def _item(text: Any, position: Value) -> Any:
    if is_character(text):
        return text
    code = code_at(text, position)
    return character(code) if class_of(text) is str else wrap(code)


@implements(str.__iter__, bytes.__iter__)
def _iterator(text: Any) -> Cursor:
    if not isinstance(text := as_data(text), Text):
        current().gatherer.read_as_data(text)
        if len(text) <= MAX_OPTIONS:
            return Cursor(indexed(tuple(text)))
    return Cursor(Indexed(lambda: length_of(text), partial(_item, text)))


@implements(str.__getitem__, bytes.__getitem__)
def _subscript(text: Any, key: Any) -> Any:
    if not isinstance(text := as_data(text), Text):
        if is_concrete(key):
            return call_pure(operator.getitem, text, key)
        current().gatherer.read_as_data(text)
        if len(text) <= MAX_OPTIONS and isinstance(key, Scalar):
            return call(operator.getitem, tuple(text), key)
    codes, first, length = run_of(text)
    if not isinstance(key, slice):
        return _item(text, position_in(key, length, "string index out of range"))
    start, count, step = slice_bounds(key, length)
    if step == ONE:
        return text_of(class_of(text), codes, first + start, count)
    picked = views.whole(codes).along(0, first + start, count, step)
    return text_of(class_of(text), views.read(codes, picked))


def _joined(left: Any, right: Any) -> Any:
    """The left one grows in place if nothing else needs it, so `+=` in a loop takes linear time."""
    start, count = length_of(left), length_of(right)
    codes = views.resize(codes_of(left), start + count)
    end = views.whole(codes).along(0, start, count)
    return text_of(class_of(left), views.write(codes, end, codes_of(right)))


def binary(name: str, function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """`+` or a comparison, or `NotImplemented` unless one side is data and the other text too."""
    if Text not in (type(left), type(right)) or not (is_text(left) and is_text(right)):
        return NotImplemented
    if class_of(left) is not class_of(right):
        return NotImplemented
    if name in ("eq", "ne"):
        return wrap(same_text(left, right) if name == "eq" else logical_not(same_text(left, right)))
    if name not in ("lt", "le", "gt", "ge"):
        return _joined(left, right) if name == "add" else NotImplemented
    if is_character(left) and is_character(right):
        return call(function, wrap(code_of(left)), wrap(code_of(right)))
    return call_model(text_models.compared, function, left, right)


def contains(text: Any, part: Any) -> Any:
    """`NotImplemented` unless the graph can tell."""
    is_byte = class_of(text) is bytes and isinstance(part, Scalar) and class_of(part) is int
    if not (is_text(text) and (is_byte or Text in (type(text), type(part)))):
        return NotImplemented
    if is_byte:
        code = number_value(part)
        require((code >= 0) & (code < 256), ValueError, "byte must be in range(0, 256)")
    elif is_character(part) and class_of(text) is str:
        code = code_of(part)
    elif is_text(part) and class_of(part) is class_of(text):
        return call(operator.ge, call_model(text_models.find, text, part), 0)
    else:
        return NotImplemented
    if not isinstance(text, Text) and len(text) <= MAX_OPTIONS:
        tests = (equal(code, other) for other in gathering.encoded(text).tolist())
        return wrap(reduce(operator.or_, tests, FALSE))
    codes = codes_of(text)
    return wrap(as_test(anywhere(equal(codes, cast(code, codes.dtype)))))


@implements(ord)
def _ord(text: Any) -> Any:
    if not isinstance(text := as_data(text), Text):
        return call_pure(ord, text)
    if is_character(text):
        return wrap(code_of(text))
    require(equal(length_of(text), 1), TypeError, "ord() expected a character")
    return wrap(code_at(text, Constant(0)))


@implements(chr)
def _chr(number: Any) -> Any:
    if not isinstance(number, Scalar):
        return call_pure(chr, number)
    code = index_value(number)
    require((code >= -(2**31)) & (code < 2**31), *_PAST_AN_INT)
    require((code >= 0) & (code <= MAX_CODE), ValueError, "chr() arg not in range(0x110000)")
    return character(code)


try:
    chr(2**31)
except (OverflowError, ValueError) as _error:  # which one depends on Python's version
    _PAST_AN_INT = type(_error), str(_error)


def _by_table(table: list[Any], dtype: Any, codes: Value) -> Value:
    entries = Constant(np.array(table, dtype))
    if codes.rank:
        return gather(entries, cast(codes, int))
    return views.read(entries, views.whole(entries).at(0, codes))


def tested(method: Callable[[str], bool], text: Text) -> Any:
    """A test of one ASCII letter is a look-up. Python does any other."""

    def in_python() -> Any:
        return wrap(call_host(method, (text,), {}, [BOOL])[0])

    def by_table() -> Any:
        return wrap(as_test(_by_table(list(map(method, _ASCII)), bool, code_of(text))))

    return branch(code_of(text) < 128 if is_character(text) else FALSE, by_table, in_python)


def recased(method: Callable[[str], str], text: Text) -> Any:
    codes, table = codes_of(text), [ord(method(letter)) for letter in _ASCII]
    return branch(
        as_test(everywhere(codes < 128)),
        lambda: text_of(str, _by_table(table, codes.dtype, codes)),
        lambda: made_by_python(method, text),
    )


def digit_or(text: Any, otherwise: Callable[[], Any]) -> Any:
    if not (isinstance(text, Text) and is_character(text)):
        return otherwise()
    digit = code_of(text) - ord("0")
    return branch((digit >= 0) & (digit < 10), lambda: wrap(digit), otherwise)


def _pieces(method: Callable[..., Any], text: Any, args: Any, kwargs: Any) -> Any:
    parts = method(text, *args, **kwargs)
    lengths = gathering.lengths_of(parts)
    return gathering.encoded(text[:0].join(parts)).copy(), gathering.starts_of(lengths), lengths


def _split(method: Callable[..., Any], text: Any, *args: Any, **kwargs: Any) -> Any:
    """Python finds the pieces, in one call."""
    cls = class_of(text)
    if not isinstance(text, Deferred | Opaque):
        if len(pieces := call_pure(method, text, *args, **kwargs).get().items) > MAX_OPTIONS:
            current().gatherer.read_as_data(text)
        return new_list(pieces)
    types = _vector(CODE_DTYPES[cls]), *[_vector(int)] * 2
    codes, *columns = call_library(_pieces, (method, text, args, kwargs), {}, types)
    made = Local("the pieces", new_list(()))

    def add(index: Value) -> Value:
        cells = (views.read(column, views.whole(column).at(0, index)) for column in columns)
        start, length = (as_int(cell, dims.unknown_size()) for cell in cells)
        call(list.append, made.value, text_of(cls, codes, start, length))
        return TRUE

    graph_loop(views.dim(columns[0], axis=0), TRUE, add)
    return made.value


def _searched(method: Callable[..., Any], otherwise: Callable[..., Any], *args: Any) -> Any:
    are_texts = len(args) == 2 and all(map(is_text, args)) and Text in map(type, args)
    model = getattr(text_models, method.__name__, None)
    if model and are_texts and class_of(args[0]) is class_of(args[1]):
        return call_model(model, *args)
    return otherwise(*args)


def implement_search(method: Callable[..., Any], otherwise: Callable[..., Any]) -> None:
    implements(method)(partial(_searched, method, otherwise))


for _cls in CODE_DTYPES:
    for _name in ("split", "rsplit", "splitlines"):
        implements(getattr(_cls, _name))(partial(_split, getattr(_cls, _name)))
