"""Declared argument types."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, init=False)
class InputSpec:
    """The shape and dtype of an array. A dimension is an int, a name such as "n", or None."""

    shape: tuple[int | str | None, ...]
    dtype: np.dtype

    def __init__(self, shape: Iterable[int | str | None], dtype: Any = "float64") -> None:
        sizes = tuple(int(size) if isinstance(size, np.integer) else size for size in shape)
        for size in sizes:
            if not (size is None or isinstance(size, str) or (type(size) is int and size >= 0)):
                raise ValueError(f"a dimension is a size, a name or None, not {size!r}")
        object.__setattr__(self, "shape", sizes)
        object.__setattr__(self, "dtype", np.dtype(dtype))

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join('?' if s is None else str(s) for s in self.shape)}]"
