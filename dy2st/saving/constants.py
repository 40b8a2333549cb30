"""Constants and types as JSON. A file reaches no Python object but those that are listed here."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import PurePath
from typing import Any

import numpy as np

from dy2st.errors import ConversionError, IntegerOverflow, Location
from dy2st.graph import dims
from dy2st.graph.ops.compiled_ufuncs import SLOPES
from dy2st.graph.ops.conditions import MAX_RANK
from dy2st.graph.types import DTYPES, DTYPES_BY_NAME, PYTHON_KINDS, ArrayType

EXCEPTIONS: dict[str, type[BaseException]] = {
    cls.__qualname__: cls
    for cls in (
        *vars(builtins).values(),
        *vars(import_module("numpy._core._exceptions")).values(),  # the errors of casting
        *(np.linalg.LinAlgError, np.exceptions.AxisError, ConversionError, IntegerOverflow),
    )
    if isinstance(cls, type) and issubclass(cls, BaseException)
}
SCALARS: dict[str, type] = {
    **{cls.__name__: cls for cls in PYTHON_KINDS.values()},
    **{f"np.{name}": dtype.type for name, dtype in DTYPES_BY_NAME.items()},
}
_UFUNCS = {f"np.{it.__name__}": it for it in vars(np).values() if isinstance(it, np.ufunc)}
_NAMED: dict[str, Any] = {**EXCEPTIONS, **SCALARS, **_UFUNCS, "str": str, "...": ...}


class Unsavable(Exception):
    """Its text names what the format has no place for."""


def expect(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


class Constants:
    def __init__(self, arrays: Sequence[np.ndarray] = ()) -> None:
        self.arrays = list(arrays)
        self._numbers: dict[int, int] = {}

    def encode(self, value: Any) -> Any:
        cls = type(value)
        if value is None or cls in (bool, int, str):
            return value
        if cls is float:
            return {"float": repr(value)}
        if cls is complex:
            return {"complex": [repr(value.real), repr(value.imag)]}
        if cls is tuple:
            return list(map(self.encode, value))
        if cls is range:
            return {"range": [value.start, value.stop, value.step]}
        if cls is Location:
            return {"location": encode_location(value)}
        if cls is ConversionError:
            return {"refusal": self.encode((value.reason, value.fix, value.location))}
        if isinstance(value, np.dtype) and value in DTYPES:
            return {"dtype": value.name}
        if isinstance(value, np.generic) and value.dtype in DTYPES:
            return {"scalar": value.dtype.name, "value": self.encode(value.item())}
        if isinstance(value, np.ndarray) and value.dtype in DTYPES:
            if self._numbers.setdefault(id(value), len(self.arrays)) == len(self.arrays):
                self.arrays.append(value)
            return {"array": self._numbers[id(value)]}
        for name, thing in _NAMED.items():
            if thing is value:
                return {"name": name}
        if isinstance(value, np.ufunc) and value in SLOPES and "scipy.special" in sys.modules:
            if _special_functions().get(value.__name__) is value:
                return {"special": value.__name__}
        raise Unsavable(f"`{getattr(value, '__name__', None) or cls.__name__}`")

    def decode(self, data: Any) -> Any:
        match data:
            case None | bool() | int() | str():
                return data
            case list():
                return tuple(map(self.decode, data))
            case {"float": str(text)}:
                return float(text)
            case {"complex": [str(real), str(imaginary)]}:
                return complex(float(real), float(imaginary))
            case {"range": [int(start), int(stop), int(step)]}:
                return range(start, stop, step)
            case {"location": location}:
                return decode_location(location)
            case {"refusal": [str(reason), str(fix), None | {"location": _} as location]}:
                return ConversionError(reason, fix, self.decode(location))
            case {"dtype": str(name)}:
                return DTYPES_BY_NAME[name]
            case {"scalar": str(name), "value": value}:
                expect(type(number := self.decode(value)) in PYTHON_KINDS.values(), "a bad scalar")
                with np.errstate(all="raise", under="ignore"):
                    return DTYPES_BY_NAME[name].type(number)
            case {"array": int(number)}:
                return self.arrays[number]
            case {"name": str(name)}:
                return _NAMED[name]
            case {"special": str(name)}:
                return _special_functions()[name]
        raise ValueError(f"{data!r:.60} is not a constant")


def _special_functions() -> dict[str, np.ufunc]:
    """Those of `scipy.special` that have a derivative. A file that names one needs SciPy."""
    return import_module("dy2st.library.scipy.slopes").BY_NAME


def encode_location(location: Location) -> list[Any]:
    """Without the folders, which say nothing on another machine."""
    return [PurePath(location.file.strip("<>")).name, location.line, location.function]


def decode_location(data: Any) -> Location:
    match data:
        case [str(file), int(line), str(function)] if 0 <= line < 2**31:
            expect((file + function).isprintable(), "a location has unprintable characters")
            return Location(f"<{file}>", line, function)  # so that no traceback opens that file
    raise ValueError(f"{data!r:.60} is not a location")


def encode_type(kind: ArrayType, names: dims.SymbolNames | None = None) -> dict[str, Any]:
    """A symbolic size is null, unless there are names for the symbols."""
    shape = [size if isinstance(size, int) else names and names.format(size) for size in kind.shape]
    return {"dtype": kind.dtype.name, "shape": shape, "python": kind.python}


def decode_type(data: Any) -> ArrayType:
    """Every size that is not a constant gets a symbol of its own."""
    match data:
        case {"dtype": str(name), "shape": list(shape), "python": bool(python)}:
            dtype = DTYPES_BY_NAME[name]
            expect(len(shape) <= MAX_RANK, "an array has too many axes")
            expect(not python or (dtype in PYTHON_KINDS and not shape), "no built-in has this type")
            return ArrayType(dtype, tuple(map(_decode_size, shape)), python)
    raise ValueError(f"{data!r:.60} is not a type")


def _decode_size(size: Any) -> dims.Dim:
    if size is None or isinstance(size, str):
        return dims.unknown_size()
    expect(type(size) is int and 0 <= size <= dims.MAX_SIZE, f"{size!r:.60} is not a size")
    return size
