"""`np.pad`."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from dy2st.graph.ir import Value
from dy2st.graph.ops import views
from dy2st.graph.ops.elementwise import cast, equal, maximum, minimum
from dy2st.graph.ops.indexing import INDEX, taken
from dy2st.graph.ops.views import Window
from dy2st.library.numpy.joining import order_of_join
from dy2st.library.numpy.operands import listed, result, stored_value, value_of
from dy2st.library.numpy.registry import stands_for
from dy2st.trace.concrete import index_value
from dy2st.trace.control.branches import require
from dy2st.trace.libraries import NO_VALUE
from dy2st.trace.values.kinds import Array, class_of, fail


def _pairs(option: Any, rank: int) -> list[tuple[Any, Any]]:
    """`np.pad`'s (before, after) for each axis, from any of its short forms."""
    rows = [listed(row) for row in listed(option)]
    rows = rows if value_of(option).rank > 1 else [listed(option)]
    if len(rows) not in (1, rank) or any(len(row) not in (1, 2) for row in rows):
        raise NotImplementedError
    return [(row[0], row[-1]) for row in rows] * (rank if len(rows) == 1 else 1)


def _folded_in(positions: Value, size: Value, mode: str) -> Value:
    """The positions inside the array that those outside it copy."""
    size = cast(maximum(size, 1), INDEX)
    if mode == "edge":
        return minimum(maximum(positions, 0), size - 1)
    if mode == "wrap":
        return positions % size
    period = size * 2 if mode == "symmetric" else maximum(size * 2 - 2, 1)
    phase = positions % period
    return minimum(phase, period - phase - int(mode == "symmetric"))


@stands_for(np.pad)
def _pad(
    array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = NO_VALUE
) -> Array:
    value = value_of(array)
    copies = mode in ("edge", "wrap", "reflect", "symmetric") and constant_values is NO_VALUE
    if not value.shape or not (copies or mode == "constant") or class_of(pad_width) is dict:
        raise NotImplementedError
    if value_of(pad_width).dtype.kind != "i":
        fail(TypeError, "`pad_width` must be of integral type.")
    widths = [list(map(index_value, pair)) for pair in _pairs(pad_width, value.rank)]
    for width in itertools.chain(*widths):
        require(width >= 0, ValueError, "index can't contain negative values")
    sizes, widths = (
        views.shape_of(value),
        [[maximum(width, 0) for width in pair] for pair in widths],
    )
    padded = views.zeros(
        value.dtype, [size + before + after for size, (before, after) in zip(sizes, widths)]
    )
    # Each axis in turn widens the region that has been filled.
    region = replace(Window.whole(sizes), starts=tuple(before for before, _ in widths))
    padded = views.write(padded, region, value)
    fills = _pairs(0 if constant_values is NO_VALUE else constant_values, value.rank)
    for axis, (size, (before, after)) in enumerate(zip(sizes, widths)):
        if copies:
            problem = f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'"
            require((size > 0) | equal(before + after, 0), ValueError, problem)
        for start, width, fill in zip((-before, size), (before, after), fills[axis]):
            border = region.along(axis, start, width)
            if copies:
                sources = _folded_in(views.iota(width) + cast(start, INDEX), size, mode)
                padded = views.write(
                    padded, border, taken(views.read(padded, region), sources, axis)
                )
            elif constant_values is not NO_VALUE:
                padded = views.write(
                    padded, border, stored_value(result(value_of(fill)), value.dtype)
                )
        region = region.along(axis, -before, size + before + after)
    return Array.holding(padded, order_of_join(array))
