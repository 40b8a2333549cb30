"""Arrays that are not in the machine's byte order. The graph holds them converted.

The tracer remembers the true dtype of an outside one. A copy that keeps that dtype has an origin
that restores it on the way out, and merges carry origins along.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dy2st.trace.state import current, refuse
from dy2st.trace.values import Array, Deferred


def swap(copy: Array) -> None:
    if copy.buffer.origin is None:
        dtype = current().outside.swapped[copy.buffer] = copy.dtype.newbyteorder()
        copy.buffer.come_from(Deferred(np.ndarray, np.ndarray.astype, (dtype,)))


def may_be_swapped(array: Any) -> bool:
    if not (swapped := current().outside.swapped) or not isinstance(array, Array):
        return False
    parts = {np.empty(0, dtype).real.dtype for dtype in swapped.values()}
    has_such_dtype = array.dtype.newbyteorder() in {*swapped.values(), *parts}
    return array.buffer in swapped or (array.buffer.origin is not None and has_such_dtype)


def true_dtype(array: Array) -> np.dtype:
    swapped = current().outside.swapped
    if array.buffer not in swapped and may_be_swapped(array):
        refuse(
            "This depends on the byte order of an array, which is not known here.",
            'convert the byte-swapped one first, as in `x.astype(x.dtype.newbyteorder("="))`.',
        )
    return swapped.get(array.buffer, array.dtype)


def copied_from(made: Any, source: Any) -> Any:
    """Give each new array in a result the byte order of the source."""
    if may_be_swapped(source):
        for array in made if isinstance(made, tuple) else (made,):
            if isinstance(array, Array) and array.dtype == source.dtype:
                is_new = array.buffer is not source.buffer and array.buffer.origin is None
                if is_new and not true_dtype(source).isnative:
                    swap(array)
    return made
