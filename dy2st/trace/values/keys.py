"""The hash and the equality of keys that depend on the data. Nothing here can fail at run time."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Hashable, Iterator
from dataclasses import fields
from functools import reduce
from numbers import Number
from typing import Any

import numpy as np

from dy2st.errors import NeedsConstants
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops import reductions, views
from dy2st.graph.ops.control import FALSE, TRUE, as_test, select, stop_gradient
from dy2st.graph.types import BOOL, ArrayType
from dy2st.trace.state import UNDEFINED, Box, refuse
from dy2st.trace.values.kinds import (
    Choice,
    Composite,
    Opaque,
    Ref,
    Variable,
    alternatives,
    class_of,
    is_number,
    narrow,
    number_value,
    resolve,
)
from dy2st.trace.values.pooled import Pooled
from dy2st.trace.values.structure import constant_key, structure_of
from dy2st.trace.values.text import code_of, codes_of, is_character, is_text, same_text

HASH = ArrayType(np.dtype(np.int64))
_ODD = np.int64(0x2545F4914F6CDD1D)
_LOWEST, _HIGHEST = -(2.0**63), float(np.nextafter(2.0**63, 0))


def is_record(key: Any) -> bool:
    """A frozen dataclass, whose fields alone say which key it is."""
    options = getattr(cls := class_of(key), "__dataclass_params__", None)
    if not (isinstance(key, Ref) and options and options.frozen and options.eq):
        return False
    codes = (getattr(method, "__code__", None) for method in (cls.__eq__, cls.__hash__))
    is_generated = all(code and code.co_filename == "<string>" for code in codes)
    return is_generated and all(field.compare for field in fields(cls))


def _plain(key: Any) -> Any:
    """A number, a text, a tuple of keys, a pooled object, a Choice, or any other constant."""
    key = narrow(key)
    if isinstance(key, Choice) or is_text(key) or key is UNDEFINED:
        return key
    cls = class_of(key)
    if is_record(key):
        return (cls, *(resolve(key.get()[field.name]) for field in fields(cls)))
    if isinstance(key, enum.Enum) and isinstance(key, int | str):
        return key._value_
    if is_number(key) and not issubclass(cls, complex | np.complexfloating):
        return key
    if isinstance(key, tuple) and cls.__eq__ is tuple.__eq__:
        return key
    is_traced = isinstance(key, Variable | Box | Composite | Opaque)
    by_identity = cls.__eq__ is object.__eq__ and cls.__hash__ is not None
    if isinstance(key, Pooled) and by_identity:
        return key
    if is_traced or isinstance(key, Number | tuple | str | bytes):
        refuse(
            f"A {cls.__name__} cannot serve as a key here.",
            "use a number, a string, or a tuple of those.",
            cls=NeedsConstants,
        )
    return key


def spelling_of(key: Any) -> Hashable:
    """Equal for two trace-time values that are surely one key."""
    if isinstance(key, Value):
        return key
    if isinstance(key := _plain(key), Choice):
        return key.tag, spelling_of(key.options)
    structure = structure_of(key)
    return (structure.key, *map(spelling_of, structure.parts)) if structure else constant_key(key)


def _either(key: Choice, function: Callable[[Any], Value], kind: ArrayType) -> Value:
    def among(options: list[tuple[int, Any]]) -> list[Value]:
        (tag, option), *others = options
        if not others:
            return [function(option)]
        test = ops.equal(key.tag, tag)
        return select(test, lambda: [function(option)], lambda: among(others), [kind])

    return among(alternatives(key))[0]


def _whole(number: Value) -> Value:
    """The integer part, as far as 64 bits hold it."""
    if number.dtype.kind == "f":
        number = ops.cast(number, float)
        number = ops.where(number > _LOWEST, ops.minimum(number, _HIGHEST), _LOWEST)
    return ops.cast(number, HASH.dtype)


def _stirred(bits: Value) -> Value:
    bits = bits * Constant(_ODD)
    return ops.bitwise_xor(bits, ops.right_shift(bits, 29))


def hash_of(key: Any) -> Value:
    """Never zero, and equal for equal keys such as 1 and 1.0. It is not Python's own hash."""
    return _stirred(_digest(key)) | Constant(np.int64(2**62))


def _digest(key: Any) -> Value:
    key = _plain(key)
    if isinstance(key, Choice):
        return _either(key, _digest, HASH)
    if isinstance(key, tuple):
        return reduce(lambda so_far, part: _stirred(so_far) + _digest(part), key, _digest(1))
    if is_character(key):
        return _stirred(_whole(code_of(key)))
    if is_text(key):
        codes = _whole(codes_of(key))
        placed = codes + views.iota(views.dim(codes, axis=0)) * 2**21
        return reductions.reduce(_stirred(placed), kind="add", axes=(0,))
    if not is_number(key):
        return _digest(key.row if isinstance(key, Pooled) else 0)
    if (number := number_value(key)).dtype.kind != "f":
        return _whole(number)
    number = ops.cast(number if isinstance(number, Constant) else stop_gradient(number), float)
    fraction = ops.where(ops.isfinite(number), number, 0.0)
    return _whole(number) + _whole((fraction - ops.trunc(fraction)) * 2.0**62)


def same_key(left: Any, right: Any) -> Value:
    left, right = _plain(left), _plain(right)
    for one, other in ((left, right), (right, left)):
        if isinstance(one, Choice):
            return _either(one, lambda option: same_key(option, other), BOOL)  # noqa: B023
    if isinstance(left, tuple) and isinstance(right, tuple):
        tests = list(map(same_key, left, right)) if len(left) == len(right) else [FALSE]
        return FALSE if FALSE in tests else reduce(operator.and_, tests, TRUE)
    if is_number(left) and is_number(right):
        return _same_number(number_value(left), number_value(right))
    if is_text(left) and is_text(right):
        return same_text(left, right) if class_of(left) is class_of(right) else FALSE
    if isinstance(left, Pooled) and isinstance(right, Pooled):
        return left.is_(right)
    are_constants = not any(isinstance(it, Variable | Box | Composite) for it in (left, right))
    return Constant(are_constants and not isinstance(left, np.generic) and left == right)


def _same_number(left: Value, right: Value) -> Value:
    """Exactly: no rounding makes two keys one."""
    kinds = {left.dtype.kind, right.dtype.kind}
    if kinds <= {"b", "i"}:
        return as_test(ops.equal(_whole(left), _whole(right)))
    same = ops.equal(ops.cast(left, float), ops.cast(right, float))
    return as_test(same if kinds == {"f"} else same & ops.equal(_whole(left), _whole(right)))


def nan_tests(key: Any) -> Iterator[Value]:
    """For each float in a key, whether it is NaN, which a table finds only by its identity."""
    key = _plain(key)
    if isinstance(key, Choice):
        yield _either(key, lambda it: reduce(operator.or_, nan_tests(it), FALSE), BOOL)
    elif isinstance(key, tuple):
        for part in key:
            yield from nan_tests(part)
    elif is_number(key) and (number := number_value(key)).dtype.kind == "f":
        yield as_test(ops.isnan(number))
