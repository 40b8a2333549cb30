"""The values of `--input`. They are parsed, and never evaluated."""

from __future__ import annotations

import ast
import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from dy2st.cli.console import UsageError
from dy2st.graph.types import DTYPES_BY_NAME
from dy2st.spec import InputSpec

_NUMBERS = {"bool": True, "int": 1, "float": 1.0, "complex": 1 + 0j}
FREE_SIZE = 3
"""What a named dimension measures in the stand-in for an array."""


@dataclass(frozen=True)
class Member:
    """A name in the function's module."""

    name: str


def parse_input(text: str) -> tuple[str, Any]:
    """The parameter's name or "", and an InputSpec, a Member or the value itself."""
    name, equals, rest = text.partition("=")
    if equals and name.strip().isidentifier():
        return name.strip(), _value(rest.strip())
    return "", _value(text.strip())


def _value(text: str) -> Any:
    if text in _NUMBERS:
        return _NUMBERS[text]
    if text in DTYPES_BY_NAME:
        return DTYPES_BY_NAME[text].type(1)
    if text.startswith("@"):
        return Member(text[1:])
    if array := re.fullmatch(r"(\w+)\s*\[(.*)\]", text):
        return _array(text, *array.groups())
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, OverflowError, MemoryError, RecursionError):
        forms = "an array such as 'float64[n,3]', int, float, a Python literal or @name"
        raise UsageError(f"--input {text!r} is not {forms}") from None


def _array(text: str, dtype_name: str, dimensions: str) -> Any:
    if dtype_name not in DTYPES_BY_NAME and dtype_name not in _NUMBERS:
        known = ", ".join(sorted(DTYPES_BY_NAME))
        raise UsageError(f"--input {text!r}: the dtype {dtype_name} is not one of {known}")
    dtype = np.dtype(dtype_name)
    if not dimensions.strip():
        return dtype.type(1)
    parts = dimensions.strip().removesuffix(",").split(",")
    return InputSpec([_dimension(text, part.strip()) for part in parts], dtype)


def _dimension(text: str, part: str) -> int | str | None:
    if part in ("?", "None"):
        return None
    if part.isidentifier():
        return part
    if re.fullmatch("[0-9]{1,18}", part):
        return int(part)
    raise UsageError(f"--input {text!r}: a dimension is a size, a name or ?, not {part!r}")


def stand_in(spec: InputSpec) -> np.ndarray:
    """An array to trace with. Its memory is never touched."""
    shape = [size if isinstance(size, int) else FREE_SIZE for size in spec.shape]
    try:
        return np.empty(shape, spec.dtype)
    except (MemoryError, ValueError) as error:
        raise UsageError(f"there can be no array {spec}: {error}") from None
