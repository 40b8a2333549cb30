"""Declared argument types."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, init=False)
class InputSpec:
    """The shape and dtype of an array. A dimension is an int, a name such as "n", or None."""

    shape: tuple[int | str | None, ...]
    dtype: np.dtype

    def __init__(self, shape: Iterable[int | str | None], dtype: Any = "float64") -> None:
        if isinstance(shape, str) or not isinstance(shape, Iterable):
            raise TypeError(f"a shape is a sequence of dimensions, such as [{shape!r}]")
        sizes = tuple(int(size) if isinstance(size, np.integer) else size for size in shape)
        for size in sizes:
            if not (size is None or isinstance(size, str) or (type(size) is int and size >= 0)):
                raise ValueError(f"a dimension is a size, a name or None, not {size!r}")
        object.__setattr__(self, "shape", sizes)
        object.__setattr__(self, "dtype", np.dtype(dtype))

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join('?' if s is None else str(s) for s in self.shape)}]"


def check_arguments(specs: Mapping[str, InputSpec], arguments: Mapping[str, Any]) -> None:
    """Raise TypeError for an argument of the wrong kind, and ValueError for the wrong shape."""
    named: dict[str, tuple[int, str]] = {}
    for name, spec in specs.items():
        if not isinstance(spec, InputSpec):
            raise TypeError(f"input_spec has {spec!r} for `{name}`, not an InputSpec or None")
        if name in arguments:
            _check_argument(name, spec, arguments[name], named)


def _check_argument(
    name: str, spec: InputSpec, argument: Any, named: dict[str, tuple[int, str]]
) -> None:
    declared = f"Argument `{name}` is declared as {spec}"
    if not isinstance(argument, np.ndarray | np.generic | int | float | complex):
        raise TypeError(f"{declared}, but is a {type(argument).__name__}.")
    array = np.asarray(argument)
    if array.dtype != spec.dtype:
        raise TypeError(f"{declared}, but has dtype {array.dtype}.")
    if array.ndim != len(spec.shape):
        raise ValueError(f"{declared}, but has {array.ndim} dimensions: {array.shape}.")
    for axis, (wanted, size) in enumerate(zip(spec.shape, array.shape)):
        problem = f"{declared}, but its dimension {axis} has size {size}"
        if isinstance(wanted, str):
            first, where = named.setdefault(wanted, (size, f"dimension {axis} of `{name}`"))
            if size != first:
                raise ValueError(f"{problem}, while `{wanted}` is {first} in {where}.")
        elif wanted not in (None, size):
            raise ValueError(f"{problem}, not {wanted}.")
