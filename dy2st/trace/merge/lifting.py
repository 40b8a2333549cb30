"""When numbers of different types may share one variable, and the form that they then take."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops.elementwise import cast, equal, where
from dy2st.graph.types import PYTHON_DTYPES, ArrayType
from dy2st.trace.merge.forms import Form, Number, Unpacking, tag_shape
from dy2st.trace.state import UNDEFINED
from dy2st.trace.values.kinds import (
    Lifted,
    Scalar,
    alternatives,
    class_of,
    number_type,
    possibilities,
    wrap,
)


def lifted_type(numbers: list[Any]) -> ArrayType | None:
    """The promoted type (NEP 50), if there is at most one NumPy type and no number overflows it."""
    classes = set(map(class_of, numbers))
    strong = classes - set(PYTHON_DTYPES)
    if len(strong) > 1:
        return None
    dtype = np.result_type(*(cls() if cls in PYTHON_DTYPES else np.dtype(cls) for cls in classes))
    may_round = dtype.kind in "fc" and all(map(_fits_64_bits, numbers))
    if may_round or all(survives(number, dtype) for number in numbers):
        return ArrayType(dtype, python=not strong)
    return None


def survives(number: Any, dtype: np.dtype) -> bool:
    """Whether a number surely keeps its value in another dtype."""
    own = number_type(number).dtype
    if own == dtype or own.kind == "b":
        return True
    if dtype.kind == "b":
        return False
    if own.kind in "iu":
        low, high = _exact_integers(dtype)
        least, most = _range_of(number, own)
        return low <= least and most <= high
    if isinstance(number, Scalar) or not np.can_cast(own, dtype, "same_kind"):
        return bool(np.can_cast(own, dtype))
    with np.errstate(all="ignore"):
        return bool(np.array_equal(dtype.type(number).item(), number, equal_nan=True))


def is_exact(number: Lifted) -> bool:
    """Whether the promoted value surely equals the true one."""
    return all(survives(option, number.dtype) for option in possibilities(number))


def converts_alike(number: Lifted, dtype: np.dtype) -> bool:
    """Whether going by way of the promoted type adds no rounding."""
    return number.dtype == dtype or is_exact(number)


def _fits_64_bits(number: Any) -> bool:
    return type(number) is not int or dims.INT_MIN <= number <= dims.INT_MAX


def _range_of(number: Any, dtype: np.dtype) -> tuple[int, int]:
    if not isinstance(number, Scalar):
        return int(number), int(number)
    kind = number.value.type
    return dims.hull([kind.content]) if kind.is_int else _exact_integers(dtype)


def _exact_integers(dtype: np.dtype) -> tuple[int, int]:
    if dtype.kind in "iu":
        return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    limit = 2 ** (np.finfo(dtype).nmant + 1)
    return -limit, limit


def in_promotion_order(classes: Iterable[type]) -> tuple[type, ...]:
    """The built-ins from narrow to wide, and then NumPy's."""
    order = list(PYTHON_DTYPES)
    return tuple(sorted(classes, key=lambda cls: order.index(cls) if cls in order else len(order)))


def shares_storage(cls: type, dtype: np.dtype) -> bool:
    """Whether the promoted value says all there is to know of a kind. An int has bounds too."""
    return cls is not int and np.dtype(cls) == dtype


def as_kind(value: Value, cls: type) -> Any:
    return wrap(cast(value, cls, python=cls in PYTHON_DTYPES))


def with_value(number: Lifted, value: Value) -> Lifted:
    """The same number, with an equal value that autodiff tells apart in place of its floats."""

    def replaced(option: Any) -> Any:
        shares = shares_storage(class_of(option), value.dtype)
        return as_kind(value, class_of(option)) if shares else option

    return Lifted(number.tag, tuple(map(replaced, number.options)), wrap(value))


@dataclass(frozen=True)
class LiftedNumber(Form):
    """A tag, the promoted value, and each narrower kind as itself. What nothing reads is dead."""

    promoted: Number
    classes: tuple[type, ...]
    narrower: tuple[Form | None, ...]
    """For each class its own form, or None if it shares the promoted value's storage."""

    takes_lifted = True

    def shapes(self) -> Iterator[Any]:
        yield tag_shape(len(self.classes))
        for form in filter(None, (self.promoted, *self.narrower)):
            yield from form.shapes()

    def pack_one(self, value: Any) -> Iterable[Value]:
        if isinstance(value, Lifted):
            options = {class_of(option): option for option in possibilities(value)}
            is_alike = converts_alike(value, self.promoted.shape.scalar.dtype)
            tag, whole = self._tag_for(value), value.promoted if is_alike else value
        else:
            options = {class_of(value): value}
            tag, whole = Constant(self.classes.index(class_of(value))), value
        yield from (tag, *self.promoted.pack(whole))
        for cls, form in zip(self.classes, self.narrower):
            yield from form.pack(options.get(cls, UNDEFINED)) if form else ()

    def _tag_for(self, value: Lifted) -> Value:
        tags = {old: self.classes.index(class_of(option)) for old, option in alternatives(value)}
        if all(old == new for old, new in tags.items()):
            return value.tag
        tag: Value = Constant(tags.popitem()[1])
        for old, new in tags.items():
            tag = where(equal(value.tag, old), new, tag)
        return tag

    def unpack(self, flat: Unpacking) -> Any:
        tag, whole = flat.take(), flat.take()
        options = tuple(
            form.unpack(flat) if form else as_kind(whole, cls)
            for cls, form in zip(self.classes, self.narrower)
        )
        return Lifted(tag, options, wrap(whole))
