"""Arrays that are not in the machine's byte order. The graph holds them converted.

The tracer remembers the true dtype of an outside one. A copy that keeps that dtype has an origin
that restores it on the way out, and merges carry origins along.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dy2st.trace.state import Untracked, current
from dy2st.trace.values.kinds import Array, Deferred

_UNKNOWN = Untracked(
    "This depends on the byte order of an array, which is not known here.",
    'convert the byte-swapped one first, as in `x.astype(x.dtype.newbyteorder("="))`.',
)


def swap(copy: Array) -> None:
    if copy.buffer.origin is None:
        dtype = current().outside.swapped[copy.buffer] = copy.dtype.newbyteorder()
        copy.buffer.come_from(Deferred(np.ndarray, np.ndarray.astype, (dtype,)))


def _known_dtype(array: Array) -> np.dtype | None:
    swapped, origin = current().outside.swapped, array.buffer.origin
    if not swapped or origin is None or array.buffer in swapped:
        return swapped.get(array.buffer, array.dtype)
    if isinstance(origin.content, Array):
        return _known_dtype(origin.content)
    parts = {np.empty(0, dtype).real.dtype for dtype in swapped.values()}
    return None if array.dtype.newbyteorder() in {*swapped.values(), *parts} else array.dtype


def may_be_swapped(array: Any) -> bool:
    return isinstance(array, Array) and (
        (dtype := _known_dtype(array)) is None or not dtype.isnative
    )


def true_dtype(array: Array) -> np.dtype:
    return _UNKNOWN.read() if (dtype := _known_dtype(array)) is None else dtype


def copied_from(made: Any, source: Any) -> Any:
    """Give each new array in a result the byte order of the source."""
    if may_be_swapped(source):
        for array in made if isinstance(made, tuple) else (made,):
            is_alike = isinstance(array, Array) and array.dtype == source.dtype
            if is_alike and array.buffer is not source.buffer and array.buffer.origin is None:
                if _known_dtype(source) is None:
                    array.buffer.come_from(_UNKNOWN)
                else:
                    swap(array)
    return made
