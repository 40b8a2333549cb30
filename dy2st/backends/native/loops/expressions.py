"""The numbers that a loop nest computes. They have no effects, so they can stand anywhere."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Constant, Node, Value
from dy2st.graph.ops.indexing import INDEX

BOOL = np.dtype(bool)
_serials = itertools.count()


@dataclass(eq=False, repr=False)
class Scalar:
    """A number, or a pointer to numbers. It is always younger than its operands."""

    dtype: np.dtype
    operands: tuple[Any, ...] = ()
    _: KW_ONLY
    is_pointer: bool = False

    def __post_init__(self) -> None:
        self.serial = next(_serials)
        self.counters: frozenset[Scalar] = frozenset().union(*(o.counters for o in self.operands))
        """The counters that it changes with."""

    @cached_property
    def dim(self) -> dims.Dim:
        """What can be proved about an integer."""
        return dims.unknown()


@dataclass(eq=False, repr=False, kw_only=True)
class Counter(Scalar):
    """Goes from 0 to just below its extent."""

    extent: Index

    def __post_init__(self) -> None:
        super().__post_init__()
        self.counters = frozenset([self])

    @cached_property
    def dim(self) -> dims.Dim:
        return dims.unknown([0], [self.extent.dim - 1])


@dataclass(eq=False, repr=False, kw_only=True)
class Given(Scalar):
    """A value of the graph, or one of its sizes. An array is given as a pointer."""

    value: Value
    axis: int | None = None

    @cached_property
    def dim(self) -> dims.Dim:
        known = self.value.type.content if self.axis is None else self.value.shape[self.axis]
        return dims.unknown() if known is None else known


@dataclass(eq=False, repr=False, kw_only=True)
class Named(Scalar):
    """A variable of the code around the nest."""

    variable: Hashable


@dataclass(eq=False, repr=False, kw_only=True)
class Local(Scalar):
    """An array on the stack, or with no length the state of a pairwise sum."""

    length: int | None


class Load(Scalar):
    """Of a pointer and a position."""


@dataclass(eq=False, repr=False, kw_only=True)
class Apply(Scalar):
    """An element-wise op, with the node that it came from, if any."""

    name: str
    node: Node | None = None

    @cached_property
    def dim(self) -> dims.Dim:
        is_minimum = self.name == "minimum" and self.node is None
        return dims.minimum(*(o.dim for o in self.operands)) if is_minimum else dims.unknown()


class Doubt(Scalar):
    """Whether its operand, an `Apply`, is outside what the op's vector form can take."""


@dataclass(eq=False, repr=False, kw_only=True)
class Summing(Scalar):
    """One of the steps of a pairwise sum, which are in `sums.h`."""

    step: str


Monomial: TypeAlias = tuple[Scalar, ...]


class Index(Scalar):
    """A sum of products of integers, in which no product has two counters."""

    def __init__(self, terms: Iterable[tuple[Monomial, int]]) -> None:
        total: dict[Monomial, int] = {}
        for monomial, count in terms:
            total[monomial] = total.get(monomial, 0) + count
        self.terms = {monomial: count for monomial, count in total.items() if count}
        super().__init__(INDEX, tuple(dict.fromkeys(itertools.chain(*self.terms))))

    @staticmethod
    def of(number: Scalar | int) -> Index:
        if isinstance(number, Index):
            return number
        return Index([((), number) if isinstance(number, int) else ((number,), 1)])

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Index) and self.terms == other.terms

    def __add__(self, other: Scalar | int) -> Index:
        return Index([*self.terms.items(), *Index.of(other).terms.items()])

    def __sub__(self, other: Scalar | int) -> Index:
        return self + Index.of(other) * -1

    def __mul__(self, other: Scalar | int) -> Index:
        pairs = itertools.product(self.terms.items(), Index.of(other).terms.items())
        return Index((tuple(sorted(a + b, key=_age)), m * n) for (a, m), (b, n) in pairs)

    @property
    def constant(self) -> int | None:
        return None if self.operands else self.terms.get((), 0)

    @cached_property
    def dim(self) -> dims.Dim:
        products = ((n, (atom.dim for atom in monomial)) for monomial, n in self.terms.items())
        return sum(math.prod(factors, start=count) for count, factors in products)

    @property
    def most(self) -> float:
        return dims.greatest(self.dim)

    def stride(self, counter: Counter) -> Index | None:
        """How much it grows from one trip to the next, or None if that varies."""
        if any(counter in atom.counters and atom is not counter for atom in self.operands):
            return None
        return Index(
            (tuple(atom for atom in monomial if atom is not counter), count)
            for monomial, count in self.terms.items()
            if counter in monomial
        )


ZERO, ONE = Index.of(0), Index.of(1)


def _age(scalar: Scalar) -> int:
    return scalar.serial


def counter(extent: Index) -> Counter:
    return Counter(INDEX, extent=extent)


def number(data: Any, dtype: np.dtype) -> Given:
    return Given(dtype, value=Constant(dtype.type(data)))


def load(pointer: Scalar, position: Scalar | int) -> Load:
    return Load(pointer.dtype, (pointer, Index.of(position)))


def product(factors: Iterable[Index]) -> Index:
    return math.prod(factors, start=ONE)  # type: ignore[call-overload]


def offset(index: Iterable[Scalar], sizes: Iterable[Index]) -> Index:
    """The position of an element in C order."""
    position = ZERO
    for part, size in zip(index, sizes):
        position = position * size + part
    return position


def computed(name: str, *operands: Scalar | int) -> Index:
    """An integer that is not affine in its operands."""
    return Index.of(Apply(INDEX, tuple(map(Index.of, operands)), name=name))


def holds(name: str, *operands: Scalar | int) -> Scalar:
    return Apply(BOOL, tuple(map(Index.of, operands)), name=name)


def in_order(roots: Iterable[Scalar]) -> list[Scalar]:
    """All that the roots are computed from, and themselves, with operands first."""
    found: dict[int, Scalar] = {}
    pending = list(roots)
    while pending:
        if (scalar := pending.pop()).serial not in found:
            found[scalar.serial] = scalar
            pending += scalar.operands
    return sorted(found.values(), key=_age)


def substitution(roots: Iterable[Scalar], values: Mapping[Any, Index]) -> dict[Scalar, Any]:
    """Each scalar that changes when some integers take other values, and what it becomes."""
    new: dict[Scalar, Any] = dict(values)
    for old in in_order(roots):
        if isinstance(old, Index) and any(atom in new for atom in old.operands):
            new[old] = ZERO
            for monomial, count in old.terms.items():
                new[old] += product(Index.of(new.get(atom, atom)) for atom in monomial) * count
        elif any(operand in new for operand in old.operands):
            new[old] = replace(old, operands=tuple(new.get(o, o) for o in old.operands))
    return new
