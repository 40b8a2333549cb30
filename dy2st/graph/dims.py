"""Symbolic integers: the dimensions of arrays, and what is known of indices.

A symbol is a fact about equality and range, never something to evaluate: at run time every array
knows its own shape. A symbol made in a loop body stands for its value on one trip.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

INT_MIN, INT_MAX = -(2**63), 2**63 - 1
MAX_SIZE = 2**48
MAX_TERMS, MAX_DEGREE, MAX_PROOF_DEPTH = 8, 3, 24

clock = itertools.count(1)
"""Orders the births of symbols, values and trace-time objects. Graph inputs are born at 0."""


class Symbol:
    """An unknown integer within bounds. With `arguments`, it is the function `name` of them."""

    __slots__ = ("arguments", "born", "hash", "key", "lowers", "name", "order", "uppers")

    def __init__(
        self,
        name: str,
        lowers: Iterable[Dim] = (),
        uppers: Iterable[Dim] = (),
        arguments: tuple[Dim, ...] = (),
        born: int | None = None,
    ) -> None:
        self.name, self.arguments, self.order = name, arguments, next(clock)
        self.lowers, self.uppers = tuple(lowers) or (INT_MIN,), tuple(uppers) or (INT_MAX,)
        self.key = (name, arguments) if arguments else self.order
        self.hash = hash(self.key)
        self.born: int = max(map(birth, arguments), default=self.order) if born is None else born

    def __hash__(self) -> int:
        return self.hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbol) and self.key == other.key


Monomial: TypeAlias = tuple[Symbol, ...]


class Polynomial:
    """A sum of products of symbols, with at least one symbol in it."""

    __slots__ = ("hash", "terms")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms, self.hash = terms, hash(frozenset(terms.items()))

    def __hash__(self) -> int:
        return self.hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __add__(self, other: Dim) -> Dim:
        return _collect([*self.terms.items(), *terms_of(other).items()])

    def __mul__(self, other: Dim) -> Dim:
        pairs = itertools.product(self.terms.items(), terms_of(other).items())
        return _collect((tuple(sorted(a + b, key=hash)), m * n) for (a, m), (b, n) in pairs)

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    __radd__, __rmul__ = __add__, __mul__

    def __repr__(self) -> str:
        return SymbolNames().format(self)


Dim: TypeAlias = int | Polynomial


def terms_of(dim: Dim) -> dict[Monomial, int]:
    return dim.terms if isinstance(dim, Polynomial) else {(): dim}


def _collect(terms: Iterable[tuple[Monomial, int]]) -> Dim:
    total: dict[Monomial, int] = {}
    for monomial, coefficient in terms:
        total[monomial] = total.get(monomial, 0) + coefficient
    total = {monomial: coefficient for monomial, coefficient in total.items() if coefficient}
    return Polynomial(total) if any(total) else total.get((), 0)


def symbols_of(dim: Dim) -> list[Symbol]:
    return [symbol for monomial in terms_of(dim) for symbol in monomial]


def birth(dim: Dim) -> int:
    return max((symbol.born for symbol in symbols_of(dim)), default=0)


def unknown(lowers: Iterable[Dim] = (), uppers: Iterable[Dim] = ()) -> Polynomial:
    return Polynomial({(Symbol("", lowers, uppers),): 1})


def unknown_size(at_least: int = 0, name: str = "", born: int | None = None) -> Polynomial:
    return Polynomial({(Symbol(name, [at_least], [MAX_SIZE], born=born),): 1})


def _applied(name: str, arguments: Iterable[Dim], lowers: list[Dim], uppers: list[Dim]) -> Dim:
    return Polynomial({(Symbol(name, lowers, uppers, tuple(arguments)),): 1})


def is_small(dim: Dim) -> bool:
    """Whether an expression is worth keeping, rather than trading it for a new symbol."""
    terms = terms_of(dim)
    return len(terms) <= MAX_TERMS and max(map(len, terms)) <= MAX_DEGREE


@lru_cache(maxsize=4096)
def least(dim: Dim, depth: int = MAX_PROOF_DEPTH) -> float:
    """A lower bound, found by putting each symbol's own bounds in its place, newest first."""
    if not isinstance(dim, Polynomial):
        return dim
    newest = max(symbols_of(dim), key=lambda symbol: symbol.order)
    if depth == 0 or any(monomial.count(newest) > 1 for monomial in dim.terms):
        return -float("inf")
    rest = _collect(term for term in dim.terms.items() if newest not in term[0])
    slope = _collect(
        (tuple(symbol for symbol in monomial if symbol != newest), coefficient)
        for monomial, coefficient in dim.terms.items()
        if newest in monomial
    )
    rises, falls = least(slope, depth - 1) >= 0, least(-slope, depth - 1) >= 0
    bounds = newest.lowers if rises else newest.uppers if falls else ()
    found = (least(slope * bound + rest, (depth - 1) // len(bounds)) for bound in bounds)
    return max(found, default=-float("inf"))


def greatest(dim: Dim) -> float:
    return -least(-dim)


def is_less(left: Dim, right: Dim) -> bool | None:
    """Yes, no, or None for unknown."""
    if least(right - left) > 0:
        return True
    return False if least(left - right) >= 0 else None


def is_equal(left: Dim, right: Dim) -> bool | None:
    if left == right:
        return True
    return False if is_less(left, right) or is_less(right, left) else None


def fits_64_bits(dim: Dim) -> bool:
    return least(dim) >= INT_MIN and greatest(dim) <= INT_MAX


def _finite(bound: float) -> int:
    return int(max(INT_MIN, min(INT_MAX, bound)))


def hull(options: Iterable[Dim]) -> tuple[int, int]:
    """Constant bounds that hold for every option."""
    options = list(options)
    return _finite(min(map(least, options))), _finite(max(map(greatest, options)))


def maximum(left: Dim, right: Dim) -> Dim:
    if least(left - right) >= 0 or least(right - left) >= 0:
        return left if least(left - right) >= 0 else right
    pair = sorted((left, right), key=hash)
    return _applied("max", pair, pair, [hull(pair)[1]])


def minimum(left: Dim, right: Dim) -> Dim:
    if least(left - right) >= 0 or least(right - left) >= 0:
        return right if least(left - right) >= 0 else left
    pair = sorted((left, right), key=hash)
    return _applied("min", pair, [hull(pair)[0]], pair)


def broadcast(left: Dim, right: Dim) -> Dim:
    """The size that two sizes broadcast to, given that they do."""
    if left == right or right == 1 or is_equal(left, 1) is False:
        return left
    if left == 1 or is_equal(right, 1) is False:
        return right
    parts = sorted({*_broadcast_parts(left), *_broadcast_parts(right)}, key=hash)
    low, high = hull(parts)
    return _applied("broadcast", parts, [low], [high])


def _broadcast_parts(dim: Dim) -> tuple[Dim, ...]:
    match list(terms_of(dim).items()):
        case [((Symbol(name="broadcast") as symbol,), 1)] if symbol.arguments:
            return symbol.arguments
    return (dim,)


def floor_divide(top: Dim, bottom: Dim) -> Dim:
    if isinstance(bottom, int) and bottom > 0:
        terms = terms_of(top)
        if all(count % bottom == 0 for monomial, count in terms.items() if monomial):
            return _collect((monomial, count // bottom) for monomial, count in terms.items())
        low, high = hull([top])
        uppers = [high // bottom, *([top] if low >= 0 else [])]
        return _applied("floordiv", (top, bottom), [low // bottom], uppers)
    if (exact := _cancelled(top, bottom)) is not None:
        return exact
    positive = least(top) >= 0 and least(bottom) > 0
    return _applied("floordiv", (top, bottom), [0] if positive else [], [top] if positive else [])


def _cancelled(top: Dim, bottom: Dim) -> Dim | None:
    """The quotient, if the divisor is a single product that is a factor of every term."""
    (factors, divisor), *others = terms_of(bottom).items()
    quotient = []
    for monomial, count in terms_of(top).items():
        if others or not divisor or count % divisor or Counter(factors) - Counter(monomial):
            return None
        rest = Counter(monomial) - Counter(factors)
        quotient.append((tuple(rest.elements()), count // divisor))
    return _collect(quotient)


def remainder(top: Dim, bottom: Dim) -> Dim:
    if isinstance(bottom, int) and bottom > 0:
        if isinstance(exact := top - floor_divide(top, bottom) * bottom, int):
            return exact
    known = least(bottom) >= 0  # a divisor of zero has been refused by then
    return _applied("mod", (top, bottom), [0] if known else [], [bottom - 1] if known else [])


class SymbolNames:
    """Formats dimensions, calling the unnamed symbols s0, s1, ... in order of appearance."""

    def __init__(self) -> None:
        self.names: dict[Symbol, str] = {}

    def format(self, dim: Dim) -> str:
        text = ""
        for monomial, count in sorted(terms_of(dim).items(), key=lambda term: not term[0]):
            factors = sorted(map(self._symbol, monomial))
            if abs(count) != 1 or not factors:
                factors.insert(0, str(abs(count)))
            text += (" - " if count < 0 else " + ") + "*".join(factors)
        return text[3:] if text.startswith(" + ") else "-" + text[3:]

    def _symbol(self, symbol: Symbol) -> str:
        if symbol.arguments:
            arguments = [self.format(argument) for argument in symbol.arguments]
            is_symmetric = symbol.name in ("max", "min", "broadcast")
            return f"{symbol.name}({', '.join(sorted(arguments) if is_symmetric else arguments)})"
        return symbol.name or self.names.setdefault(symbol, f"s{len(self.names)}")
