"""The quick way of a call back: the function reads the graph's own arrays, made read-only.

On any surprise, such as a write or an unexpected view, it is called again, on copies.
"""

from __future__ import annotations

import re
import sys
import traceback
from collections.abc import Sequence
from typing import Any

import numpy as np

from dy2st.library.numpy.lending import Callback, Leaf, arrays_in
from dy2st.support.trees import leaves_of
from dy2st.trace.libraries import is_fortran


class Borrower:
    def __init__(self, callback: Callback) -> None:
        self.callback, self.__name__ = callback, callback.__name__
        self.leaves: list[Leaf] = leaves_of(callback.expected)
        self.written = sorted(callback.written)
        self.kept = [k for k, leaf in enumerate(self.leaves) if leaf.has_value]

    def __call__(self, *slots: Any) -> Any:
        if (lent := self.lend(slots)) is None:
            return self.callback(*slots)
        handled = sys.exception()
        try:
            found = self.callback.invoke(lent)
        except BaseException as error:
            _clear_frames(error, handled)
            if not (re.search("read-?only|writ", str(error)) or self.callback.changed(slots, lent)):
                raise
        else:
            is_leaf = isinstance(self.callback.expected, Leaf)
            parts = [found] if is_leaf else self.parts_of(found, self.callback.expected)
            if len(parts) == len(self.leaves) and self.are_expected(parts, lent):
                values = [parts[k] for k in self.kept] + [lent[k] for k in self.written]
                return values[0] if len(values) == 1 else values
        return self.callback(*slots)

    def lend(self, slots: Sequence[Any]) -> list[Any] | None:
        lent = list(slots)
        for k, loan in enumerate(self.callback.loans):
            if loan is None:
                for array in arrays_in(slots[k]):
                    if array.dtype.kind not in "biufc":  # it is the user's own
                        return None
                    array.setflags(write=False)
            elif loan.first < k and (k in self.written) == (loan.first in self.written):
                lent[k] = lent[loan.first]
            elif k in self.written:
                lent[k] = loan.copy_of(slots[k])
            else:
                lent[k] = slots[k] if loan.order == "C" else slots[k].copy("F")
                lent[k].setflags(False)
        return lent

    def parts_of(self, found: Any, expected: Any) -> list[Any]:
        """The leaves, or too few of them if the containers are not as expected."""
        if isinstance(expected, Leaf):
            return [found]
        if type(found) is not type(expected) or len(found) != len(expected):
            return []
        return [leaf for pair in zip(found, expected) for leaf in self.parts_of(*pair)]

    def are_expected(self, parts: list[Any], lent: list[Any]) -> bool:
        others = [lent[k] for k in self.written]
        for part, leaf in zip(parts, self.leaves):
            if type(part) is not leaf.cls:
                return False
            if not isinstance(part, np.ndarray):
                continue
            if part.ndim != leaf.rank or part.dtype != leaf.dtype:
                return False
            if leaf.base is None:  # a view of a read-only argument would be read-only too
                if not part.flags.writeable:
                    return False
                for other in others:
                    if np.may_share_memory(part, other):
                        return False
                others.append(part)
            elif not (part is lent[leaf.base] if leaf.is_base else _views(part, lent[leaf.base])):
                return False
        return True


def borrowing(callback: Callback) -> Callback | Borrower:
    """Compiled Fortran may write to an array that says that it is read-only."""
    leaves = leaves_of(callback.expected)
    has_dicts = any(isinstance(it, dict) for it in leaves_of(callback.expected, (tuple, list)))
    is_plain = all(
        leaf.dtype.isnative
        and (leaf.writeable if leaf.base is None else leaf.base < len(callback.loans))
        for leaf in leaves
    )
    is_careful = not (has_dicts or is_fortran(callback.function))
    return Borrower(callback) if leaves and is_plain and is_careful else callback


def _views(part: np.ndarray, base: Any) -> bool:
    return isinstance(base, np.ndarray) and np.may_share_memory(part, base)


def _clear_frames(error: BaseException | None, handled: BaseException | None) -> None:
    """They may hold views of memory that the graph is about to reuse."""
    while error is not None and error is not handled:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
