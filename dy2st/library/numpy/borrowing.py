"""The quick way of a call back: the function reads the graph's own arrays, made read-only.

On any surprise, such as a write or an unexpected view, it is called again, on copies. The steps are
spelled out for each call, since a loop over them would cost more than most small calls do.
"""

from __future__ import annotations

import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from dy2st.library.numpy.lending import Callback, Leaf, arrays_in
from dy2st.support.scope import name_in
from dy2st.support.trees import leaves_of
from dy2st.trace.libraries import is_fortran
from dy2st.trace.values.kinds import is_number

_SOURCE = """
def borrow({slots}):
    if {lockings}:
        {loans}
        handled = {exception}()
        try:
            found = {call}
        except BaseException as error:
            if not {is_about_a_write}(error, handled, {callback}, [{slots}], [{lent}]):
                raise
        else:
            if {tests}:
                return {values}
    return {callback}({slots})
"""


def borrowing(callback: Callback, slots: Sequence[Any]) -> Callable[..., Any]:
    """Compiled Fortran may write to an array that says that it is read-only."""
    leaves = leaves_of(callback.expected)
    has_dicts = any(isinstance(it, dict) for it in leaves_of(callback.expected, (tuple, list)))
    is_plain = all(
        leaf.dtype.isnative
        and (leaf.writeable if leaf.base is None else leaf.base < len(callback.loans))
        for leaf in leaves
    )
    is_careful = not (has_dicts or is_fortran(callback.function))
    return _Borrower(callback).function(slots) if leaves and is_plain and is_careful else callback


class _Borrower:
    """In the source, `s0` is a slot, `l0` what is lent for it, and `p0` a leaf of the result."""

    def __init__(self, callback: Callback) -> None:
        self.callback, self.scope = callback, dict[str, Any]()
        self.name = partial(name_in, self.scope)
        self.lent = [f"l{k}" for k in range(len(callback.loans))]
        self.outputs = [self.lent[k] for k in sorted(callback.written)]
        self.leaves: dict[str, Leaf] = {}

    def function(self, slots: Sequence[Any]) -> Callable[..., Any]:
        lockings = [
            f"{self.name(_lock)}(s{k})"
            for k, (slot, loan) in enumerate(zip(slots, self.callback.loans))
            if not (loan or is_number(slot) or isinstance(slot, str | type | None))
        ]
        tests = list(self.tests("found", self.callback.expected))
        values = [part for part, leaf in self.leaves.items() if leaf.has_value] + self.outputs
        source = _SOURCE.format(
            slots=", ".join(f"s{k}" for k in range(len(slots))),
            lent=", ".join(self.lent),
            lockings=" and ".join(lockings) or "True",
            loans="; ".join(map(self.loan, range(len(slots)))),
            call=self.call(),
            tests=" and ".join(tests),
            values=values[0] if len(values) == 1 else f"[{', '.join(values)}]",
            callback=self.name(self.callback),
            exception=self.name(sys.exception),
            is_about_a_write=self.name(_is_about_a_write),
        )
        exec(source, self.scope)
        self.scope["borrow"].__name__ = self.callback.__name__
        return self.scope["borrow"]

    def loan(self, k: int) -> str:
        loan, written = self.callback.loans[k], self.callback.written
        if loan is None:
            return f"l{k} = s{k}"
        if loan.first < k and (k in written) == (loan.first in written):
            return f"l{k} = l{loan.first}"
        if k in written:
            return f"l{k} = {self.name(loan)}.copy_of(s{k})"
        copying = "" if loan.order == "C" else ".copy('F')"
        return f"l{k} = s{k}{copying}; l{k}.setflags(False)"

    def call(self) -> str:
        callback, lent = self.callback, iter(self.lent)

        def spelled(nesting: Any) -> str:
            if nesting is None:
                return next(lent)
            items = f"({''.join(f'{spelled(part)}, ' for part in nesting)})"
            cls = type(nesting)
            return items if cls is tuple else f"tuple.__new__({self.name(cls)}, {items})"

        args, values = ([*map(spelled, group)] for group in callback.nesting)
        named = (f"**{{{self.name(name)}: {it}}}" for name, it in zip(callback.names, values))
        return f"{self.name(callback.callee)}({', '.join([*args, *named])})"

    def tests(self, found: str, expected: Any) -> Iterator[str]:
        if not isinstance(expected, Leaf):
            yield f"type({found}) is {self.name(type(expected))}"
            yield f"len({found}) == {len(expected)}"
            for k, part in enumerate(expected):
                yield from self.tests(f"{found}[{k}]", part)
            return
        new = (
            it for it, leaf in self.leaves.items() if leaf.cls is np.ndarray and leaf.base is None
        )
        others, part = [*self.outputs, *new], f"p{len(self.leaves)}"
        self.leaves[part] = expected
        yield f"type({part} := {found}) is {self.name(expected.cls)}"
        if not issubclass(expected.cls, np.ndarray):
            return
        yield f"{part}.ndim == {expected.rank} and {part}.dtype == {self.name(expected.dtype)}"
        if expected.base is None:  # a view of a read-only argument would be read-only too
            yield f"{part}.flags.writeable"
            yield from (f"not {self.name(_may_share)}({part}, {other})" for other in others)
        elif expected.is_base:
            yield f"{part} is l{expected.base}"
        else:
            yield f"{self.name(_may_share)}({part}, l{expected.base})"


def _lock(slot: Any) -> bool:
    """Whether the arrays in a list are now read-only. One of another dtype is the user's own."""
    for array in arrays_in(slot):
        if array.dtype.kind not in "biufc":
            return False
        array.setflags(write=False)
    return True


def _may_share(part: np.ndarray, other: Any) -> bool:
    if not isinstance(other, np.ndarray):
        return False
    are_owners = part.flags.owndata and other.flags.owndata
    return part is other if are_owners else np.may_share_memory(part, other)


def _is_about_a_write(
    error: BaseException, handled: BaseException | None, callback: Callback, *both: list[Any]
) -> bool:
    cause: BaseException | None = error
    while cause is not None and cause is not handled:  # its frames may hold the graph's memory
        traceback.clear_frames(cause.__traceback__)
        cause = cause.__context__
    return bool(re.search("read-?only|writ", str(error)) or callback.changed(*both))
