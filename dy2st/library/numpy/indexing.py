"""Basic, fancy and mask indexing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any

import numpy as np

from dy2st.errors import NeedsConstants
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.axes import flattened, indexed, length, size_product
from dy2st.graph.ops.control import TRUE, repeat
from dy2st.graph.ops.elementwise import cast, equal, maximum, where
from dy2st.graph.ops.indexing import INDEX, gather, nonzero, scatter
from dy2st.graph.ops.reductions import everywhere
from dy2st.graph.ops.views import Window
from dy2st.library.numpy.operands import (
    as_array,
    broadcast_fully,
    filled,
    fitted,
    is_sequence,
    result,
    stored_value,
    value_of,
)
from dy2st.library.numpy.registry import stands_for
from dy2st.library.numpy.ufuncs import EMITTERS, apply_ufunc, compute
from dy2st.trace.concrete import index_value
from dy2st.trace.control.branches import branch, refuse_unless, require
from dy2st.trace.control.slices import checked_position, slice_bounds
from dy2st.trace.python.long_tuples import LongTuple
from dy2st.trace.values.byte_order import copied_from
from dy2st.trace.values.kinds import (
    Array,
    Reshaped,
    Variable,
    class_of,
    fail,
    implements,
    message,
    pick,
    unsupported,
)
from dy2st.trace.values.memory_order import order_for

_BAD_INDEX = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) "
    "and integer or boolean arrays are valid indices"
)
_ELEMENT_TAKES_ARRAY = np.lib.NumpyVersion(np.__version__) < "2.4.0"


def checked_positions(indices: Value, size: Value, axis: int) -> Value:
    indices, limit = cast(indices, INDEX), cast(size, INDEX)
    problem = message(f"an index is out of bounds for axis {axis} with size {{}}", size)
    require(everywhere((indices >= -limit) & (indices < limit)), IndexError, problem)
    return where(indices < 0, indices + limit, indices)


def unravelled(flat: Value, shape: Sequence[Value]) -> list[Value]:
    positions = []
    for size in shape[:0:-1]:
        positions.append(flat % cast(size, INDEX))
        flat = flat // cast(size, INDEX)
    return [flat, *positions[::-1]]


def true_positions(mask: Value) -> list[Value]:
    return unravelled(nonzero(flattened(cast(mask, bool))), views.shape_of(mask))


@dataclass
class Selection:
    """An index, as a view whose leading axes the index arrays address."""

    view: Array
    indices: list[Value]
    place: int = 0
    """Where the axes of the index arrays go in the result."""
    is_element: bool = False

    def shape(self) -> list[Value]:
        rest = self.view.window.shape[len(self.indices) :]
        return [*rest[: self.place], *views.shape_of(self.indices[0]), *rest[self.place :]]

    def order(self) -> list[int]:
        """The result's axes, among those that `gather` gives."""
        rank, total = self.indices[0].rank, len(self.shape())
        return [*range(rank, rank + self.place), *range(rank), *range(rank + self.place, total)]

    def arranged(self, value: Value) -> Value:
        """Values for the selected elements, laid out as `gather` would give them."""
        return views.transpose(filled(value, self.shape()), np.argsort(self.order()).tolist())

    def scatter(self, value: Value, mode: str) -> None:
        """Straight into the memory under the view, so that it costs only what it touches."""
        source, values = self.view.source, self.arranged(value)
        if not self.view.is_writeable or not (memory := source.read()).shape:
            return self.view.write(scatter(self.view.read(), values, *self.indices, mode=mode))
        positions = _in_memory(self.view.window, memory, self.indices, views.shape_of(values))
        return source.write(scatter(memory, values, *positions, mode=mode))


def _in_memory(
    window: Window, memory: Value, indices: list[Value], shape: list[Value]
) -> list[Value]:
    """Indices for the leading axes of an array, from those for the leading axes of its view."""
    count, rank, rows = len(indices), indices[0].rank, 0
    for axis, size, start, step in [*zip(window.axes, memory.shape, window.starts, window.steps)][
        ::-1
    ]:
        last = len(window.shape) - 1 - rows
        is_whole = axis == last >= count and window.dims[last] == size and step == views.ONE
        if not (is_whole and start == views.ZERO and window.axes.count(last) == 1):
            break
        rows += rows < memory.rank - 1
    shape, positions = shape[: len(shape) - rows], []
    for axis, start, step in [*zip(window.axes, window.starts, window.steps)][: memory.rank - rows]:
        position, axes = cast(start, INDEX), []
        if axis is not None:
            axes = [*range(rank)] if axis < count else [rank + axis - count]
            own = indices[axis] if axis < count else views.iota(window.shape[axis])
            position = position + cast(step, INDEX) * own
        positions.append(views.read(position, Window.of(axes, shape)))
    return positions


def _index_part(part: Any) -> Any:
    part = pick(part)
    if part is None or part is Ellipsis or isinstance(part, slice):
        return part
    if issubclass(class_of(part), int | np.integer) and class_of(part) is not bool:
        return index_value(part)
    if not (is_sequence(part) or class_of(part) in (np.ndarray, bool, np.bool_)):
        fail(IndexError, _BAD_INDEX)
    value = value_of(part)
    if value.dtype.kind not in "biu" and not (is_sequence(part) and 0 in value.shape):
        fail(IndexError, "arrays used as indices must be of integer (or boolean) type")
    return value if value.shape or value.dtype == bool else cast(value, int, python=True)


def _is_mask(part: Any) -> bool:
    return isinstance(part, Value) and part.dtype == bool


def _width(part: Any) -> int:
    return part.rank if _is_mask(part) else int(part is not None and part is not Ellipsis)


def _require_mask_fits(mask: Value, sizes: Sequence[Value], first_axis: int) -> None:
    """NumPy lets an empty axis of a mask stand for any size."""
    for axis, (own, size) in enumerate(zip(views.shape_of(mask), sizes), first_axis):
        problem = f"boolean index did not match indexed array along axis {axis}"
        require(equal(own, size) | equal(own, 0), IndexError, problem)


def _fill_where(array: Array, mask: Value, value: Value) -> None:
    _require_mask_fits(mask, array.window.shape, 0)
    branch(
        reduce(and_, map(equal, views.shape_of(mask), array.window.shape), TRUE),
        lambda: array.write(where(mask, value, array.read())),
        lambda: array.write(array.read()),  # no element is chosen, but it may be read-only
    )


def _select_by_mask(array: Array, mask: Value) -> Selection:
    """Merging the masked axes spares the divisions that would unravel each position."""
    _require_mask_fits(mask, array.window.shape, 0)
    if mask.rank != 1:
        shape = (size_product(array.window.shape[: mask.rank]), *array.window.shape[mask.rank :])
        array = Array(Reshaped(array, shape), Window.whole(shape), array.writeable)
    return Selection(array, [nonzero(flattened(mask))])


def select(array: Array, key: Any) -> Selection:
    parts = list(map(_index_part, _parts_of(key)))
    spare = array.ndim - sum(map(_width, parts))
    ellipses = [k for k, part in enumerate(parts) if part is Ellipsis]
    if spare < 0 or len(ellipses) > 1:
        fail(IndexError, f"too many indices for array: array is {array.ndim}-dimensional")
    if len(parts) == 1 and _is_mask(parts[0]):
        return _select_by_mask(array, parts[0])
    advanced = [k for k, part in enumerate(parts) if isinstance(part, Value)]
    together = not advanced or advanced[-1] - advanced[0] == len(advanced) - 1
    at = ellipses[0] if ellipses else len(parts)
    parts[at : at + 1] = [slice(None)] * spare
    window, fancy, place = _window_for(parts, array.window.shape)
    view = array.view(window)
    if not fancy:
        return Selection(view, [], is_element=not window.shape and not ellipses)
    order = [*fancy, *(axis for axis in range(view.ndim) if axis not in fancy)]
    axes, shape = [order.index(k) for k in range(view.ndim)], [window.shape[k] for k in order]
    indices = broadcast_fully(list(fancy.values()), IndexError)
    return Selection(view.view(Window.of(axes, shape)), indices, place if together else 0)


def _window_for(parts: list[Any], sizes: Sequence[Value]) -> tuple[Window, dict[int, Value], int]:
    """The basic part of an index, the index arrays by its axes, and where the first one stood."""
    entries: list[tuple[int | None, Value, Value]] = []
    shape: list[Value] = []
    fancy: dict[int, Value] = {}
    places = []
    for part in parts:
        axis = len(entries)
        places += [len(shape)] if isinstance(part, Value) else []
        if part is None:
            shape.append(Constant(1))
        elif isinstance(part, slice):
            start, size, step = slice_bounds(part, sizes[axis])
            entries.append((len(shape), start, step))
            shape.append(size)
        elif _is_mask(part) and not part.shape:  # a mask on a new axis
            fancy[len(shape)] = nonzero(flattened(part))
            shape.append(Constant(1))
        elif not part.shape:
            entries.append((None, checked_position(part, sizes[axis], axis), Constant(1)))
        else:
            if _is_mask(part):
                _require_mask_fits(part, sizes[axis:], axis)
            for indices in (
                true_positions(part)
                if _is_mask(part)
                else [checked_positions(part, sizes[axis], axis)]
            ):
                fancy[len(shape)] = indices
                entries.append((len(shape), Constant(0), Constant(1)))
                shape.append(sizes[len(entries) - 1])
    axes, starts, steps = zip(*entries) if entries else ((), (), ())
    return Window(axes, tuple(shape), starts, steps), fancy, places[0] if places else 0


@implements(np.ndarray.__getitem__)
def get_item(owner: Variable, key: Any) -> Any:
    chosen = select(as_array(owner), key)
    if chosen.indices:
        gathered = views.transpose(gather(chosen.view.read(), *chosen.indices), chosen.order())
        is_plain = not chosen.place and order_for(owner, *_parts_of(key)) == "C"
        return copied_from(result(gathered, "C" if is_plain else None), owner)
    if chosen.is_element:
        return result(chosen.view.read())
    if any(isinstance(pick(part), Array) for part in _parts_of(key)):  # a 0-d index array copies
        return copied_from(Array.holding(chosen.view.read(), order_for(chosen.view)), owner)
    return chosen.view


def _parts_of(key: Any) -> tuple[Any, ...]:
    if isinstance(key, LongTuple):
        unsupported("An index that is a tuple of any length", cls=NeedsConstants)
    return key if isinstance(key, tuple) else (key,)


implements(vars(np.ndarray)["__delitem__"])(
    lambda *_: fail(ValueError, "cannot delete array elements")
)


@implements(np.ndarray.__setitem__)
def set_item(owner: Array, key: Any, new: Any) -> None:
    if isinstance(key, Array) and key.dtype == bool and key.ndim == owner.ndim:
        if not (value := value_of(new, owner.dtype)).shape:
            return _fill_where(owner, key.read(), value)
        if value.rank > 1 and key.ndim:
            fail(
                TypeError,
                "NumPy boolean array indexing assignment requires a 0 or 1-dimensional input",
            )
    chosen = select(owner, key)
    if chosen.indices:
        return chosen.scatter(value_of(new, owner.dtype), "set")
    value = stored_value(new, owner.dtype)
    if chosen.is_element and value.shape and not (_ELEMENT_TAKES_ARRAY or owner.dtype == bool):
        fail(ValueError, "setting an array element with a sequence.")
    chosen.view.write(fitted(value, chosen.view.window.shape))


def flat_view(array: Array) -> Array:
    """The elements in C order. Writes reach the array whatever its strides."""
    shape = (size_product(array.window.shape),)
    return Array(Reshaped(array, shape), Window.whole(shape), array.writeable)


def write_cyclically(line: Array, values: Value) -> None:
    """Fill a vector as `a.flat[...] = values` does, by using the values over and over."""
    if values.shape:
        values, (size,) = flattened(values), line.window.shape
        refuse_unless((length(values, 0) > 0) | equal(size, 0), "There are no values to store.", "")
        values = gather(values, views.iota(size) % cast(maximum(length(values, 0), 1), INDEX))
    line.write(values)


@stands_for(np.ufunc.at)
def _at(ufunc: np.ufunc, a: Any, indices: Any, *operands: Any) -> None:
    if (
        ufunc not in EMITTERS
        or ufunc is np.power
        or (ufunc.nin, ufunc.nout) != (1 + len(operands), 1)
    ):
        raise NotImplementedError
    if not isinstance(a, Array):
        fail(TypeError, "first operand must be array")
    chosen, values = select(a, indices), list(map(value_of, operands))
    if not chosen.indices:
        apply_ufunc(ufunc, chosen.view, *map(as_array, values), out=chosen.view, casting="unsafe")
    elif (
        ufunc in (np.add, np.subtract) and a.dtype != bool and np.can_cast(values[0].dtype, a.dtype)
    ):
        change = cast(values[0], a.dtype)
        chosen.scatter(change if ufunc is np.add else -change, "add")
    else:
        _apply_in_turn(ufunc, chosen, values)


def _apply_in_turn(ufunc: np.ufunc, chosen: Selection, values: list[Value]) -> None:
    positions = list(map(flattened, chosen.indices))
    count, rest = length(positions[0], 0), chosen.view.window.shape[len(positions) :]
    rows = [views.reshape(chosen.arranged(value), count, *rest) for value in values]

    def step(turn: Value, target: Value) -> list[Value]:
        place = views.whole(target)
        for position in positions:
            place = place.at(0, cast(indexed(position, 0, turn), int, python=True))
        new = compute(ufunc, views.read(target, place), *(indexed(row, 0, turn) for row in rows))
        return [views.write(target, place, cast(new, target.dtype))]

    chosen.view.write(repeat(count, [chosen.view.read()], step)[0])
