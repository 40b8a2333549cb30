"""The run-time side of a call back: it lends the function copies, and sees what became of them.

The arguments are kept flat, as *slots*: one for each argument, or for each item of a tuple.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from dy2st.errors import ConversionError, Location
from dy2st.program.guard import overlaps
from dy2st.support.trees import CONTAINERS, leaves_of, mapped
from dy2st.trace.purity import name_of

REAL_OR_COMPLEX = {np.roots, np.emath.sqrt, np.emath.log}
"""These give whether the result is real, and then the result as a complex one."""
STATE_THE_TYPE = "call it through dy2st.host_call, and state what it returns."


def is_ufunc(function: Any) -> bool:
    """A ufunc, or a method of one, writes only its outputs, and lets them overlap its inputs."""
    return isinstance(function, np.ufunc) or getattr(function, "__objclass__", None) is np.ufunc


def arrays_in(slot: Any) -> list[np.ndarray]:
    if not isinstance(slot, CONTAINERS):
        return [slot] if isinstance(slot, np.ndarray) else []
    return [leaf for leaf in leaves_of(slot) if isinstance(leaf, np.ndarray)]


def _nested(nesting: tuple[Any, ...], slots: Iterator[Any]) -> tuple[Any, ...]:
    items = [next(slots) if part is None else _nested(part, slots) for part in nesting]
    return tuple.__new__(type(nesting), items)


def _call_method(name: str, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """By name, since the owner may be a scalar."""
    return getattr(owner, name)(*args, **kwargs)


def _as_complex(function: Any, /, *args: Any, **kwargs: Any) -> tuple[bool, Any]:
    found = function(*args, **kwargs)
    return found.dtype.kind != "c", found.astype(np.result_type(found, 1j))


@dataclass(frozen=True)
class Loan:
    """What an array argument would have been like in plain Python, so that its copy is too."""

    order: Literal["C", "F"]
    writeable: bool
    first: int
    """The first slot that holds this very array."""

    def copy_of(self, array: np.ndarray) -> np.ndarray:
        copy = array.copy(self.order)
        copy.flags.writeable = self.writeable
        return copy


@dataclass(frozen=True)
class Leaf:
    cls: type
    dtype: np.dtype
    rank: int
    writeable: bool = True
    base: int | None = None
    """Whose memory it shares, counting first the slots and then the leaves before it."""
    is_base: bool = False
    """Whether it is the very array, and that is an output or an earlier leaf."""

    @property
    def has_value(self) -> bool:
        return not self.is_base and self.cls is not type(None)

    def __repr__(self) -> str:
        if self.cls is not np.ndarray:
            return self.cls.__name__
        return f"a {self.rank}-d {self.dtype} {'array' if self.base is None else 'view'}"


@dataclass(frozen=True)
class Callback:
    """Calls a function. If all is as expected, gives the result's leaves and the outputs."""

    function: Any
    location: Location | None
    nesting: tuple[Any, ...]
    """The positional and the keyword values, with None for each slot."""
    names: tuple[str, ...]
    loans: tuple[Loan | None, ...]
    written: frozenset[int]
    expected: Any = None

    @property
    def __name__(self) -> str:
        return name_of(self.function)

    def lend(self, slots: Sequence[Any]) -> list[Any]:
        copies: list[Any] = []
        for k, (slot, loan) in enumerate(zip(slots, self.loans)):
            if is_ufunc(self.function) and k not in self.written:
                copies.append(slot)
            elif loan is None:
                copies.append(mapped(lambda a: a.copy() if type(a) is np.ndarray else a, slot))
            else:
                copies.append(copies[loan.first] if loan.first < k else loan.copy_of(slot))
        return copies

    @property
    def callee(self) -> Any:
        if getattr(self.function, "__objclass__", None) is np.ndarray:
            return partial(_call_method, self.function.__name__)
        is_split = self.function in REAL_OR_COMPLEX
        return partial(_as_complex, self.function) if is_split else self.function

    def invoke(self, slots: Sequence[Any]) -> Any:
        args, values = _nested(self.nesting, iter(slots))
        return self.callee(*args, **dict(zip(self.names, values)))

    def outline(self, found: Any, copies: Sequence[Any]) -> Any:
        before = list(copies)

        def leaf_of(part: Any) -> Leaf:
            array, base, is_base = np.asarray(part), None, False
            if isinstance(part, np.ndarray):
                owners = [k for k, other in enumerate(before) if other is part] or [
                    k
                    for k, other in enumerate(before)
                    if any(overlaps(part, inner) for inner in arrays_in(other))
                ]
                base = next((k for k in owners if k in self.written), next(iter(owners), None))
            if base is not None and before[base] is part:
                is_base = base in self.written or base >= len(copies)
            before.append(part)
            return Leaf(type(part), array.dtype, array.ndim, array.flags.writeable, base, is_base)

        return mapped(leaf_of, found)

    def changed(self, slots: Sequence[Any], copies: Sequence[Any]) -> set[int]:
        return {
            k
            for k, (slot, copy) in enumerate(zip(slots, copies))
            if slot is not copy
            for old, new in zip(arrays_in(slot), arrays_in(copy))
            if old.tobytes() != new.tobytes()
        }

    def __call__(self, *slots: Any) -> Any:
        copies, allowed = self.lend(slots), frozenset[int]()
        try:
            found, allowed = self.invoke(copies), self.written
        finally:  # a write ahead of an error would be lost too
            pairs = enumerate(zip(slots, copies))
            before = [copy if self._first(k) in allowed else slot for k, (slot, copy) in pairs]
            if self.changed(before, copies):
                reason = f"`{self.__name__}` writes to an argument, which cannot be converted here."
                raise ConversionError(reason, "give it a copy, and use its result.", self.location)
        self._check(self.outline(found, copies))
        found_leaves = zip(leaves_of(found), leaves_of(self.expected))
        values = [part for part, leaf in found_leaves if leaf.has_value]
        values = list(map(for_the_graph, [*values, *(copies[k] for k in sorted(self.written))]))
        return values[0] if len(values) == 1 else values

    def _first(self, slot: int) -> int:
        loan = self.loans[slot]
        return slot if loan is None or is_ufunc(self.function) else loan.first

    def _check(self, outline: Any) -> None:
        pairs = zip(leaves_of(outline), leaves_of(self.expected))
        if mapped(type, outline) != mapped(type, self.expected) or not all(
            got in (wanted, replace(wanted, base=None)) for got, wanted in pairs
        ):
            reason = f"The type of the result of `{self.__name__}` depends on the data."
            details = f"expected: {self.expected}", f"found:    {outline}"
            raise ConversionError(reason, STATE_THE_TYPE, self.location, details)


def for_the_graph(value: Any) -> Any:
    if type(value) is not np.ndarray:
        return value
    return np.asarray(value, value.dtype.newbyteorder("="), order="C")


@dataclass(frozen=True)
class Viewer:
    """Makes one leaf of a call's result again, from the outside array that it is a view of."""

    callback: Callback
    slot: int
    leaf: int

    def __call__(self, copy: np.ndarray, base: np.ndarray | None, *others: Any) -> np.ndarray:
        if base is None:
            return copy
        slots = [*others[: self.slot], base, *others[self.slot :]]
        made = leaves_of(self.callback.invoke(slots))[self.leaf]
        return made if made is base or np.may_share_memory(made, base) else copy
