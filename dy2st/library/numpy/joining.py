"""Joining, splitting, repeating and shifting."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import expanded, flattened, length, moved, placed, sliced, with_length
from dy2st.graph.ops.control import TRUE
from dy2st.graph.ops.elementwise import cast, equal, maximum, minimum, where
from dy2st.graph.ops.indexing import INDEX, nonzero, scatter, taken
from dy2st.graph.ops.reductions import cumsum, everywhere, reduce
from dy2st.graph.ops.views import Window
from dy2st.library.numpy.creation import at_least
from dy2st.library.numpy.grids import points_of
from dy2st.library.numpy.indexing import set_item
from dy2st.library.numpy.operands import (
    as_array,
    axis_of,
    checked_sizes,
    deliver,
    dtype_of,
    filled,
    growing_rows,
    integer_of,
    items_alike,
    line_of,
    listed,
    promoted,
    require_same_shape,
    stack,
    stacked_rows,
    value_of,
    weak_type,
)
from dy2st.library.numpy.registry import stands_for
from dy2st.library.numpy.shapes import at_least_3d
from dy2st.library.numpy.sharing import may_overlap
from dy2st.trace.concrete import concrete_index, index_value
from dy2st.trace.control.branches import Local, require
from dy2st.trace.control.loops import graph_loop, limit_unrolling
from dy2st.trace.control.slices import checked_position, slice_bounds
from dy2st.trace.merge.rows import Rows
from dy2st.trace.python.iteration import fixed_items
from dy2st.trace.values.kinds import Array, class_of, fail, message, new_list, pick, unsupported
from dy2st.trace.values.memory_order import order_for

_MISMATCH = "all the input array dimensions except for the concatenation axis must match exactly"


def order_of_join(*parts: Any) -> str | None:
    return "C" if order_for(*parts) == "C" else None


def joined(values: Sequence[Value], axis: int) -> Value:
    offsets: list[Value] = [Constant(0)]
    for value in values:
        require_same_shape(value, values[0], _MISMATCH, ignoring=axis)
        offsets.append(offsets[-1] + length(value, axis))
    whole = views.zeros(values[0].dtype, with_length(values[0], axis, offsets[-1]))
    for value, offset in zip(values, offsets):
        whole = placed(whole, axis, offset, value)
    return whole


def _axis_to_join(value: Value, axis: Any) -> int:
    if not value.shape:
        fail(ValueError, "zero-dimensional arrays cannot be concatenated")
    return axis_of(axis, value.rank)


def _joined_rows(rows: Rows, prepare: Callable[[Any], Value], axis: Any) -> Value:
    """Concatenate a list whose length depends on the data, by growing the result."""
    require(rows.length > 0, ValueError, "need at least one array to concatenate")
    item_at = items_alike(rows)
    first = prepare(item_at(Constant(0)))
    along = _axis_to_join(first, axis(first))
    if along == 0 and (stacked := rows.stacked()) is not None:  # `prepare` only reshapes
        return views.reshape(stacked, *with_length(first, 0, rows.length * length(first, 0)))
    first = moved(first, along, 0)
    so_far = Local("the joined array", Array.holding(sliced(first, 0, 0, 0)))

    def extend(index: Value) -> Value:
        done, part = so_far.value.read(), moved(prepare(item_at(index)), along, 0)
        require_same_shape(part, first, _MISMATCH, ignoring=0)
        grown = views.resize(done, *with_length(first, 0, length(done, 0) + length(part, 0)))
        so_far.set(Array.holding(placed(grown, 0, length(done, 0), part)))
        return TRUE

    graph_loop(rows.length, TRUE, extend)
    return moved(so_far.value.read(), 0, along)


def _join(
    arrays: Any, prepare: Callable[[Any], Value], axis: Any, dtype: Any = None, out: Any = None
) -> Array:
    """`axis` is a function of the first prepared part."""
    if out is not None and (dtype is not None or may_overlap(arrays, out)):
        raise NotImplementedError  # NumPy reads each part after it has written those before
    if (rows := growing_rows(arrays)) is not None:
        whole, order = _joined_rows(rows, prepare, axis), None
    else:
        parts = _parts(arrays, "concatenate")
        values = promoted(*map(prepare, parts))
        whole = joined(values, _axis_to_join(values[0], axis(values[0])))
        order = order_of_join(*parts)
    if dtype is not None and not np.can_cast(whole.dtype, dtype_of(dtype), "same_kind"):
        raise NotImplementedError
    return deliver(value_of(whole, dtype), out, order)


def _parts(arrays: Any, verb: str) -> tuple[Any, ...]:
    if not hasattr(class_of(arrays), "__getitem__"):
        fail(TypeError, "arrays to stack must be passed as a sequence")
    parts = tuple(map(pick, fixed_items(arrays)))
    return parts or fail(ValueError, f"need at least one array to {verb}")


@stands_for(np.concatenate)
def concatenate(arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Array:
    if axis is None:
        if growing_rows(arrays) is None and any(map(weak_type, _parts(arrays, "concatenate"))):
            raise NotImplementedError  # here alone, a built-in number takes the dtype of the rest
        return _join(arrays, lambda part: flattened(value_of(part)), lambda _: 0, dtype, out)
    return _join(arrays, value_of, lambda _: axis, dtype, out)


@stands_for(np.vstack)
def _vstack(tup: Any, *, dtype: Any = None) -> Array:
    return _join(tup, lambda part: at_least(as_array(part), 2).read(), lambda _: 0, dtype)


@stands_for(np.hstack)
def _hstack(tup: Any, *, dtype: Any = None) -> Array:
    return _join(
        tup, lambda part: at_least(as_array(part), 1).read(), lambda a: int(a.rank > 1), dtype
    )


@stands_for(np.dstack)
def _dstack(tup: Any) -> Array:
    return _join(tup, lambda part: at_least_3d(as_array(part)).read(), lambda _: 2)


def _as_columns(part: Any) -> Value:
    value = value_of(part)
    return expanded(flattened(value), 1) if value.rank < 2 else value


@stands_for(np.column_stack)
def _column_stack(tup: Any) -> Array:
    return _join(tup, _as_columns, lambda _: 1)


@stands_for(np.stack)
def _stack(arrays: Any, axis: Any = 0, out: Any = None) -> Array:
    if may_overlap(arrays, out):
        raise NotImplementedError
    if (rows := growing_rows(arrays)) is not None:
        require(rows.length > 0, ValueError, "need at least one array to stack")
        stacked = stacked_rows(rows)
        return deliver(moved(stacked, 0, axis_of(axis, stacked.rank)), out)
    parts = _parts(arrays, "stack")
    values = list(map(value_of, parts))
    axis = axis_of(axis, values[0].rank + 1)
    stacked = stack(values, "all input arrays must have the same shape", axis)
    return deliver(stacked, out, order_of_join(*parts))


@stands_for(np.block)
def _block(arrays: Any) -> Array:
    def depth_of(part: Any) -> int:
        depths = (
            {depth_of(inner) for inner in fixed_items(part)} if class_of(part) is list else {-1}
        )
        if len(depths) != 1 or isinstance(part, tuple):
            raise NotImplementedError
        return depths.pop() + 1

    def built(part: Any, depth: int) -> Value:
        if not depth:
            return value_of(part)
        values = promoted(*(built(inner, depth - 1) for inner in fixed_items(part)))
        rank = max(depth, *(value.rank for value in values))
        return joined([at_least(as_array(value), rank).read() for value in values], rank - depth)

    return Array.holding(built(arrays, depth_of(arrays)), None)


@stands_for(type(np.r_).__getitem__)
def _concatenator(owner: Any, key: Any) -> Array:
    parts = list(map(pick, key if isinstance(key, tuple) else (key,)))
    if not parts or any(isinstance(part, str) for part in parts):
        unsupported("A string in `np.r_` or `np.c_`", "use np.concatenate.")
    values = promoted(*(points_of(part) if isinstance(part, slice) else part for part in parts))
    if class_of(owner) is type(np.c_):
        values = list(map(_as_columns, values))
        return Array.holding(joined(values, values[0].rank - 1), None)
    return Array.holding(joined([at_least(as_array(value), 1).read() for value in values], 0), None)


@stands_for(np.append)
def _append(arr: Any, values: Any, axis: Any = None) -> Array:
    return concatenate((as_array(arr), as_array(values)), axis)


@stands_for(np.insert)
def _insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Array:
    if isinstance(obj, slice) or value_of(obj).shape or not value_of(arr).shape:
        raise NotImplementedError
    (line, axis), index = line_of(arr, axis), integer_of(obj)
    size = length(line, axis)
    problem = message("index {} is out of bounds for size {}", index, size)
    require((index >= -size) & (index <= size), IndexError, problem)
    index = minimum(maximum(where(index < 0, index + size, index), 0), size)
    new = moved(at_least(as_array(value_of(values, line.dtype)), line.rank).read(), 0, axis)
    new = filled(new, with_length(line, axis, length(new, axis)))
    parts = [sliced(line, axis, 0, index), new, sliced(line, axis, index, size - index)]
    return Array.holding(joined(parts, axis), order_of_join(arr))


@stands_for(np.delete)
def _delete(arr: Any, obj: Any, axis: Any = None) -> Array:
    if not value_of(arr).shape or (
        not isinstance(obj, slice) and value_of(obj).dtype.kind not in "iu"
    ):
        raise NotImplementedError
    line, axis = line_of(arr, axis)
    size = length(line, axis)
    if not isinstance(obj, slice) and not value_of(obj).shape:
        index = minimum(maximum(checked_position(index_value(obj), size, axis), 0), size - 1)
        parts = [sliced(line, axis, 0, index), sliced(line, axis, index + 1, size - index - 1)]
        return Array.holding(joined(parts, axis), order_of_join(arr))
    if isinstance(obj, slice) and obj.step is None:
        start, count, _ = slice_bounds(obj, size)
        start = minimum(start, size)
        rest = sliced(line, axis, start + count, maximum(size - start - count, 0))
        return Array.holding(joined([sliced(line, axis, 0, start), rest], axis), order_of_join(arr))
    keep = Array.holding(views.broadcast_to(Constant(np.True_), [size]))
    set_item(keep, obj if isinstance(obj, slice) else as_array(obj), False)
    return Array.holding(taken(line, nonzero(keep.read()), axis), None)


def _split(evenly: bool, ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    array = as_array(ary)
    if not array.ndim or not -array.ndim <= (axis := concrete_index(axis)) < array.ndim:
        raise NotImplementedError
    size, before = array.window.shape[axis], (slice(None),) * (axis % array.ndim)
    if value_of(indices_or_sections).shape:
        cuts = [0, *fixed_items(indices_or_sections), None]
        return new_list(array[(*before, slice(*ends))] for ends in itertools.pairwise(cuts))
    if (count := concrete_index(integer_of(indices_or_sections))) <= 0:
        raise NotImplementedError
    limit_unrolling(count)
    share, extra = size // count, Constant(0) if evenly else size % count
    if evenly:
        require(
            equal(size % count, 0), ValueError, "array split does not result in an equal division"
        )
    whole = Window.whole(array.window.shape)
    return new_list(
        array.view(
            whole.along(
                axis % array.ndim,
                share * k + minimum(extra, k),
                share + cast(extra > k, int, python=True),
            )
        )
        for k in range(count)
    )


stands_for(np.split)(partial(_split, True))
stands_for(np.array_split)(partial(_split, False))


@stands_for(np.hsplit)
def _hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split(True, ary, indices_or_sections, int(as_array(ary).ndim > 1))


@stands_for(np.vsplit)
def _vsplit(ary: Any, indices_or_sections: Any) -> Any:
    if as_array(ary).ndim < 2:
        fail(ValueError, "vsplit only works on arrays of 2 or more dimensions")
    return _split(True, ary, indices_or_sections)


@stands_for(np.dsplit)
def _dsplit(ary: Any, indices_or_sections: Any) -> Any:
    if as_array(ary).ndim < 3:
        fail(ValueError, "dsplit only works on arrays of 3 or more dimensions")
    return _split(True, ary, indices_or_sections, 2)


@stands_for(np.tile)
def _tile(A: Any, reps: Any) -> Array:
    counts = checked_sizes(reps)
    value = at_least(as_array(A), len(counts)).read()
    pairs = list(zip([Constant(1)] * (value.rank - len(counts)) + counts, views.shape_of(value)))
    tiles = views.spread(value, range(0, 2 * value.rank, 2), list(itertools.chain(*pairs)))
    return Array.holding(
        views.reshape(tiles, *(count * size for count, size in pairs)), order_of_join(A)
    )


@stands_for(np.repeat, np.ndarray.repeat)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Array:
    (line, axis), counts = line_of(a, axis), value_of(repeats)
    if counts.dtype.kind not in "iu" or counts.rank > 1:
        raise NotImplementedError
    if not counts.shape:
        (count,) = checked_sizes(repeats)
        shape = with_length(line, axis, length(line, axis) * count)
        return Array.holding(views.reshape(expanded(line, axis + 1, count), *shape))
    counts = filled(cast(counts, INDEX), [length(line, axis)])
    require(everywhere(counts >= 0), ValueError, "repeats may not contain negative values.")
    roughly = reduce(cast(counts, float), kind="add", axes=(0,))
    require(roughly < 2.0**62, MemoryError, "too many repeats")
    total = maximum(cast(reduce(counts, kind="add", axes=(0,)), int, python=True), 0)
    ends, ones = cumsum(counts, axis=0), filled(Constant(np.int64(1)), views.shape_of(counts))
    steps = scatter(views.zeros(INDEX, [total + 1]), ones, ends, mode="add")
    sources = cumsum(sliced(steps, 0, 0, total), axis=0)
    return Array.holding(taken(line, sources, axis))


def rolled(value: Value, shifts: Iterable[tuple[Value, int]]) -> Value:
    """Each shift comes with its axis. Two axes at a time take one pass, as four blocks."""
    totals: dict[int, Value] = {}
    for shift, axis in shifts:
        count = maximum(length(value, axis), 1)
        totals[axis] = (totals[axis] + shift % count if axis in totals else shift) % count
    while totals:
        pieces = [(views.whole(value), views.whole(value))]
        for axis in list(totals)[:2]:
            size = length(value, axis)
            shift = minimum(totals.pop(axis), size)
            runs = (size - shift, 0, shift), (0, shift, size - shift)
            pieces = [
                (source.along(axis, start, count), target.along(axis, end, count))
                for source, target in pieces
                for start, end, count in runs
            ]
        moved_on = views.zeros(value.dtype, views.shape_of(value))
        for source, target in pieces:
            moved_on = views.write(moved_on, target, views.read(value, source))
        value = moved_on
    return value


@stands_for(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Array:
    value, shifts = value_of(a), listed(shift)
    line, axes = (flattened(value), (0,)) if axis is None else (value, listed(axis))
    count = max(len(shifts), len(axes))
    if not {len(shifts), len(axes)} <= {1, count}:
        raise NotImplementedError
    pairs = itertools.islice(zip(itertools.cycle(shifts), itertools.cycle(axes)), count)
    line = rolled(
        line, [(integer_of(amount), axis_of(along, line.rank)) for amount, along in pairs]
    )
    if axis is None:
        return Array.holding(views.reshape(line, *views.shape_of(value)))
    return Array.holding(line, order_for(a))
