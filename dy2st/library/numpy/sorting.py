"""Sorting, searching, and picking elements by position."""

from __future__ import annotations

from typing import Any

import numpy as np

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import (
    coordinate,
    expanded,
    flattened,
    indexed,
    length,
    moved,
    neighbours,
    placed,
    size_product,
)
from dy2st.graph.ops.control import select
from dy2st.graph.ops.elementwise import (
    cast,
    equal,
    isnan,
    logical_not,
    maximum,
    minimum,
    not_equal,
    where,
)
from dy2st.graph.ops.indexing import INDEX, gather, indices_along, nonzero, scatter, taken
from dy2st.graph.ops.reductions import anywhere, cumsum, everywhere, reduce
from dy2st.graph.ops.sorting import argsort, searchsorted, sort
from dy2st.library.numpy.indexing import (
    checked_positions,
    flat_view,
    set_item,
    true_positions,
    unravelled,
    write_cyclically,
)
from dy2st.library.numpy.joining import joined
from dy2st.library.numpy.operands import (
    as_array,
    broadcast_fully,
    checked_sizes,
    deliver,
    flag,
    line_of,
    promoted,
    result,
    stack,
    value_of,
)
from dy2st.library.numpy.registry import stands_for
from dy2st.trace.control.branches import require
from dy2st.trace.python.iteration import fixed_items
from dy2st.trace.values.facts import known
from dy2st.trace.values.kinds import Array, fail
from dy2st.trace.values.memory_order import order_for

_BINS_ARE_COMPARED_EXACTLY = np.lib.NumpyVersion(np.__version__) >= "2.6.0"
_MANY_KEYS = 16
"""From here on, `isin` gains by sorting its members."""


def _is_stable(kind: Any, stable: Any) -> bool:
    if kind not in (None, "quicksort", "stable", "mergesort") or None not in (kind, stable):
        raise NotImplementedError
    return kind in ("stable", "mergesort") or (stable is not None and flag(stable))


@stands_for(np.sort)
def _sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Array:
    is_stable = _is_stable("quicksort" if kind == "heapsort" else kind, stable)
    if not value_of(a).shape:
        raise NotImplementedError
    line, axis = line_of(a, axis)
    line = moved(line, axis, -1)
    if is_stable and line.dtype.kind in "fc":  # 0.0 and -0.0 keep their order
        ordered = gather(line, *indices_along(argsort(line, stable=True), -1))
    else:
        ordered = sort(line)
    return Array.holding(moved(ordered, -1, axis), order_for(a))


@stands_for(np.ndarray.sort)
def _sort_in_place(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> None:
    if axis is None:
        raise NotImplementedError
    ordered = _sort(a, axis, kind, stable=stable)
    a.write(ordered.read())


@stands_for(np.argsort, np.ndarray.argsort)
def _argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Array:
    line, axis = line_of(a, axis)
    return Array.holding(
        moved(argsort(moved(line, axis, -1), stable=_is_stable(kind, stable)), -1, axis)
    )


@stands_for(np.searchsorted, np.ndarray.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    vector, keys = promoted(value_of(a), value_of(v))
    if vector.rank != 1 or side not in ("left", "right"):
        raise NotImplementedError
    return result(searchsorted(vector, keys, side=side))


def _direction(edges: Value) -> tuple[Value, Value]:
    """Whether they rise, and whether they keep to one direction."""
    if _BINS_ARE_COMPARED_EXACTLY:
        before, after = neighbours(edges)
        return (rises := everywhere(before <= after)), rises | everywhere(before >= after)
    # The first two edges that differ set the direction. With a NaN among them, it is downwards.
    before, after = neighbours(cast(edges, float))
    has_risen = cumsum(cast(before < after, INDEX), axis=0) > 0
    rises = everywhere(equal(before, after) | has_risen)
    return rises, logical_not(anywhere(where(rises, before > after, before < after)))


@stands_for(np.digitize)
def _digitize(x: Any, bins: Any, right: Any = False) -> Any:
    keys, edges = promoted(value_of(x), value_of(bins))
    if edges.rank != 1 or keys.dtype.kind == "c":
        raise NotImplementedError
    (rises, is_monotonic), side = _direction(value_of(bins)), "left" if flag(right) else "right"
    require(is_monotonic, ValueError, "bins must be monotonically increasing or decreasing")
    found = searchsorted(where(rises, edges, views.flip(edges, 0)), keys, side=side)
    return result(where(rises, found, cast(length(edges, 0), INDEX) - found))


@stands_for(np.unique)
def _unique(
    ar: Any, return_index: Any = False, return_inverse: Any = False, return_counts: Any = False
) -> Any:
    value = value_of(ar)
    if value.dtype.kind == "c":
        raise NotImplementedError
    line, wanted = flattened(value), list(map(flag, (return_index, return_inverse, return_counts)))
    order = argsort(line, stable=True)
    ordered = gather(line, order) if any(wanted[:2]) else sort(line)
    before, after = neighbours(ordered)
    changes = not_equal(before, after)
    changes = changes & logical_not(isnan(before)) if value.dtype.kind == "f" else changes
    is_first = placed(views.broadcast_to(Constant(np.True_), views.shape_of(line)), 0, 1, changes)
    firsts, groups = nonzero(is_first), cumsum(cast(is_first, INDEX), axis=0) - 1
    inverse = scatter(views.zeros(INDEX, views.shape_of(line)), groups, order, mode="set")
    starts, ends = neighbours(joined([firsts, expanded(cast(length(line, 0), INDEX), 0)], 0))
    extras = gather(order, firsts), views.reshape(inverse, *views.shape_of(value)), ends - starts
    found = [gather(ordered, firsts), *(extra for extra, asked in zip(extras, wanted) if asked)]
    return tuple(map(Array.holding, found)) if any(wanted) else Array.holding(found[0])


@stands_for(np.isin)
def _isin(element: Any, test_elements: Any, *, invert: Any = False) -> Array:
    keys, members = promoted(value_of(element), flattened(value_of(test_elements)))
    if keys.dtype.kind == "f" and all(
        value_of(v).dtype.kind in "iu" for v in (element, test_elements)
    ):
        raise NotImplementedError  # signed and unsigned, which floats cannot tell apart
    if (keys.type.static_size or _MANY_KEYS) < _MANY_KEYS:
        is_member = reduce(equal(expanded(keys, -1), members), kind="add", axes=(keys.rank,))
        return Array.holding(logical_not(is_member) if flag(invert) else is_member)
    members, absent = sort(members), views.zeros(np.dtype(bool), views.shape_of(keys))

    def look_up() -> list[Value]:
        last = cast(length(members, 0) - 1, INDEX)
        return [
            equal(picked(members, minimum(searchsorted(members, keys, side="left"), last), 0), keys)
        ]

    (found,) = select(known(length(members, 0) > 0), look_up, lambda: [absent], [absent.type])
    return Array.holding(logical_not(found) if flag(invert) else found)


@stands_for(np.nonzero, np.ndarray.nonzero)
def _nonzero(a: Any) -> tuple[Any, ...]:
    if not (value := value_of(a)).shape:
        fail(ValueError, "Calling nonzero on 0d arrays is not allowed.")
    return tuple(map(result, true_positions(value)))


@stands_for(np.flatnonzero)
def _flatnonzero(a: Any) -> Array:
    return Array.holding(nonzero(flattened(value_of(a, bool))))


@stands_for(np.argwhere)
def _argwhere(a: Any) -> Array:
    if not (value := value_of(a)).shape:
        raise NotImplementedError
    return Array.holding(stack(true_positions(value), "", axis=1), None)


def picked(value: Value, positions: Value, axis: int) -> Value:
    """`np.take` for positions that are in range, and may be a scalar."""
    if positions.shape:
        return taken(value, positions, axis)
    return indexed(value, axis, cast(positions, int, python=True))


def _integers(indices: Any) -> Value:
    if (value := value_of(indices)).dtype.kind not in "iu":
        raise NotImplementedError
    return cast(value, INDEX)


@stands_for(np.take, np.ndarray.take)
def _take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    (line, axis), positions = line_of(a, axis), _integers(indices)
    size = cast(maximum(length(line, axis), 1), INDEX)
    if mode not in ("raise", "wrap", "clip"):
        raise NotImplementedError
    if mode != "raise":
        positions = positions % size if mode == "wrap" else minimum(maximum(positions, 0), size - 1)
    return deliver(picked(line, checked_positions(positions, length(line, axis), axis), axis), out)


def _key_along(array: Array, indices: Any, axis: Any) -> tuple[Array, ...]:
    if axis is None or (positions := _integers(indices)).rank != array.ndim:
        raise NotImplementedError
    _, axis = line_of(array, axis)
    key = []
    for k, size in enumerate(array.window.shape):
        own = coordinate([size if j == k else 1 for j in range(array.ndim)], k)
        key.append(Array.holding(positions if k == axis else own))
    return tuple(key)


@stands_for(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Array:
    return as_array(arr)[_key_along(as_array(arr), indices, axis)]


@stands_for(np.put_along_axis)
def _put_along_axis(arr: Array, indices: Any, values: Any, axis: Any) -> None:
    set_item(arr, _key_along(arr, indices, axis), values)


@stands_for(np.put, np.ndarray.put)
def _put(a: Array, ind: Any, v: Any) -> None:
    positions, line = Array.holding(flattened(_integers(ind))), flat_view(a)
    write_cyclically(new := line[positions], value_of(v, a.dtype))
    set_item(line, positions, new)


@stands_for(np.unravel_index)
def _unravel_index(indices: Any, shape: Any) -> tuple[Any, ...]:
    flat, sizes = _integers(indices), checked_sizes(shape)
    if not sizes:
        raise NotImplementedError
    inside = (flat >= 0) & (flat < cast(size_product(sizes), INDEX))
    require(everywhere(inside), ValueError, "index is out of bounds for array with that size")
    return tuple(map(result, unravelled(flat, sizes)))


@stands_for(np.ravel_multi_index)
def _ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    positions, sizes = list(map(_integers, fixed_items(multi_index))), checked_sizes(dims)
    if not sizes or len(sizes) != len(positions):
        raise NotImplementedError
    flat: Value = Constant(np.int64(0))
    for position, size in zip(broadcast_fully(positions), sizes):
        inside = (position >= 0) & (position < cast(size, INDEX))
        require(everywhere(inside), ValueError, "invalid entry in coordinates array")
        flat = flat * cast(size, INDEX) + position
    return result(flat)
