"""When numbers of different types may share one variable."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.types import PYTHON_DTYPES, ArrayType
from dy2st.trace.values import Scalar, class_of


def lifted_type(numbers: list[Any]) -> ArrayType | None:
    """The promoted type (NEP 50), if there is at most one NumPy type and every value survives."""
    classes = set(map(class_of, numbers))
    strong = classes - set(PYTHON_DTYPES)
    if len(strong) > 1:
        return None
    dtype = np.result_type(*(cls() if cls in PYTHON_DTYPES else np.dtype(cls) for cls in classes))
    if all(_survives(number, dtype) for number in numbers):
        return ArrayType(dtype, python=not strong)
    return None


def _survives(number: Any, dtype: np.dtype) -> bool:
    own = np.dtype(class_of(number))
    if own == dtype or own.kind == "b":
        return True
    if own.kind in "iu":
        low, high = _exact_integers(dtype)
        least, most = _range_of(number, own)
        return low <= least and most <= high
    if isinstance(number, Scalar):
        return bool(np.can_cast(own, dtype))
    limits = np.finfo(dtype)
    sizes = (abs(float(part)) for part in (number.real, number.imag))
    return all(
        not math.isfinite(s) or s == 0 or float(limits.tiny) <= s <= float(limits.max)
        for s in sizes
    )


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
