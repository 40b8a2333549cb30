"""The types of graph values."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from dy2st.graph.dims import Dim, SymbolNames

PYTHON_DTYPES: dict[type, np.dtype] = {kind: np.dtype(kind) for kind in (bool, int, float, complex)}
PYTHON_KINDS = {dtype: kind for kind, dtype in PYTHON_DTYPES.items()}
DTYPES = frozenset(map(np.dtype, "?bBhHiIlLqQefdFD"))
DTYPES_BY_NAME = {dtype.name: np.dtype(dtype.name) for dtype in DTYPES}
GUESSED_DIM = 1000


@dataclass(frozen=True)
class ArrayType:
    """An array, or at rank 0 a scalar. `python` marks a built-in bool, int, float or complex."""

    dtype: np.dtype
    shape: tuple[Dim, ...] = ()
    python: bool = False
    content: Dim | None = field(default=None, compare=False)
    """For a Python int: its value, as far as it is known."""
    elements: tuple[Dim | None, ...] = field(default=(), compare=False)
    """For a small integer array that crosses a block's border: the same, element by element."""

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_int(self) -> bool:
        return self.python and self.dtype.kind == "i"

    @property
    def static_size(self) -> int | None:
        sizes = [size for size in self.shape if isinstance(size, int)]
        return math.prod(sizes) if len(sizes) == self.rank else None

    @property
    def guessed_size(self) -> int:
        """For comparing costs."""
        return math.prod(size if isinstance(size, int) else GUESSED_DIM for size in self.shape)

    @property
    def scalar_class(self) -> type:
        return PYTHON_KINDS[self.dtype] if self.python else self.dtype.type

    def with_shape(self, shape: tuple[Dim, ...]) -> ArrayType:
        return ArrayType(self.dtype, tuple(shape))

    def with_content(self, content: Dim | None) -> ArrayType:
        return replace(self, content=content, elements=())

    def format(self, names: SymbolNames) -> str:
        if not self.shape:
            return self.scalar_class.__name__ if self.python else f"{self.dtype}[]"
        return f"{self.dtype}[{', '.join(map(names.format, self.shape))}]"

    def __str__(self) -> str:
        return self.format(SymbolNames())


@dataclass(frozen=True)
class StackType:
    """Values saved for a backward pass. A stack is linear: each version has one user."""

    element: ArrayType

    def format(self, names: SymbolNames) -> str:
        return f"stack[{self.element.format(names)}]"


@dataclass(frozen=True)
class ObjectType:
    """A Python object that the graph only hands on."""

    def format(self, names: SymbolNames) -> str:
        return "object"


Type: TypeAlias = ArrayType | StackType | ObjectType

BOOL, INT, FLOAT, COMPLEX = (ArrayType(dtype, python=True) for dtype in PYTHON_DTYPES.values())
OBJECT = ObjectType()


def type_of(data: Any) -> ArrayType:
    if type(data) in PYTHON_DTYPES:
        content = data if type(data) is int else None
        return ArrayType(PYTHON_DTYPES[type(data)], python=True, content=content)
    return ArrayType(data.dtype, data.shape)


def is_differentiable(kind: Type) -> bool:
    if isinstance(kind, StackType):
        return is_differentiable(kind.element)
    return isinstance(kind, ArrayType) and kind.dtype.kind in "fc"


def compatible(left: Type, right: Type) -> bool:
    """Whether one value could have both types."""
    if isinstance(left, StackType) and isinstance(right, StackType):
        return compatible(left.element, right.element)
    if not (isinstance(left, ArrayType) and isinstance(right, ArrayType)):
        return left == right
    return (left.dtype, left.rank, left.python) == (right.dtype, right.rank, right.python) and all(
        a == b or not (isinstance(a, int) and isinstance(b, int))
        for a, b in zip(left.shape, right.shape)
    )
