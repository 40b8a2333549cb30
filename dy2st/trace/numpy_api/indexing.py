"""Basic, fancy and mask indexing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.elementwise import (
    cast,
    equal,
    joint_shape,
    logical_not,
    maximum,
    minimum,
    not_equal,
    where,
)
from dy2st.graph.ops.indexing import INDEX, gather, nonzero, scatter
from dy2st.graph.ops.reductions import reduce
from dy2st.graph.ops.views import Window
from dy2st.trace.branches import require
from dy2st.trace.concrete import index_value
from dy2st.trace.numpy_api.operands import (
    as_array,
    broadcast,
    fitted,
    flattened,
    is_sequence,
    result,
    value_of,
    weak_type,
)
from dy2st.trace.values import Array, Variable, class_of, fail, implements, known, message, pick

_BAD_INDEX = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) "
    "and integer or boolean arrays are valid indices"
)


def _choose(test: Value, yes: Any, no: Any) -> Value:
    test = known(test)
    return (yes if test.data else no)() if isinstance(test, Constant) else where(test, yes(), no())


def slice_bounds(key: slice, size: Value) -> tuple[Value, Value, Value]:
    """The start, length and step. Bounds are clamped only as far as the length needs, so that
    `a[2:]` and `a[:-2]` are seen to be equally long."""
    first, last, step = (
        None if p is None else index_value(p) for p in map(pick, (key.start, key.stop, key.step))
    )
    step = Constant(1) if step is None else step
    require(not_equal(step, 0), ValueError, "slice step cannot be zero")

    def forward() -> tuple[Value, Value]:
        start = (
            Constant(0)
            if first is None
            else _choose(first < 0, lambda: maximum(first + size, 0), lambda: first)
        )
        stop = (
            size
            if last is None
            else _choose(last < 0, lambda: last + size, lambda: minimum(last, size))
        )
        return start, maximum((stop - start + (step - 1)) // step, 0)

    def backward() -> tuple[Value, Value]:
        start = (
            size - 1
            if first is None
            else _choose(first < 0, lambda: first + size, lambda: minimum(first, size - 1))
        )
        stop = (
            Constant(-1)
            if last is None
            else _choose(last < 0, lambda: maximum(last + size, -1), lambda: last)
        )
        return start, maximum((start - stop - (step + 1)) // -step, 0)

    start, length = (
        _choose(step > 0, lambda k=k: forward()[k], lambda k=k: backward()[k]) for k in range(2)
    )
    return start, length, step


def checked_position(index: Value, size: Value, axis: int) -> Value:
    problem = message(f"index {{}} is out of bounds for axis {axis} with size {{}}", index, size)
    position = _choose(index < 0, lambda: index + size, lambda: index)
    require((position >= 0) & (index < size), IndexError, problem)
    return position


def checked_positions(indices: Value, size: Value, axis: int) -> Value:
    indices, limit = cast(indices, INDEX), cast(size, INDEX)
    outside = reduce(
        (indices < -limit) | (indices >= limit), kind="add", axes=tuple(range(indices.rank))
    )
    require(
        logical_not(outside),
        IndexError,
        message(f"an index is out of bounds for axis {axis} with size {{}}", size),
    )
    return where(indices < 0, indices + limit, indices)


def true_positions(mask: Value) -> list[Value]:
    flat, positions = nonzero(flattened(cast(mask, bool))), []
    for size in views.shape_of(mask)[:0:-1]:
        positions.append(flat % cast(size, INDEX))
        flat = flat // cast(size, INDEX)
    return [flat, *positions[::-1]]


@dataclass
class Selection:
    """An index, as a view whose leading axes the index arrays address."""

    view: Array
    indices: list[Value]
    place: int
    """Where the axes of the index arrays go in the result."""
    is_element: bool

    def shape(self) -> list[Value]:
        rest = self.view.window.shape[len(self.indices) :]
        return [*rest[: self.place], *views.shape_of(self.indices[0]), *rest[self.place :]]

    def order(self) -> list[int]:
        """The result's axes, among those that `gather` gives."""
        rank, total = self.indices[0].rank, len(self.shape())
        return [*range(rank, rank + self.place), *range(rank), *range(rank + self.place, total)]

    def scatter(self, value: Value, mode: str) -> None:
        value = views.broadcast_to(fitted(value, self.shape()), self.shape())
        value = views.transpose(value, np.argsort(self.order()).tolist())
        self.view.write(
            scatter(self.view.read(), cast(value, self.view.dtype), *self.indices, mode=mode)
        )


def _index_part(part: Any) -> Any:
    part = pick(part)
    if part is None or part is Ellipsis or isinstance(part, slice):
        return part
    if issubclass(class_of(part), int | np.integer) and class_of(part) is not bool:
        return index_value(part)
    if not (is_sequence(part) or isinstance(part, Array)):
        if class_of(part) in (bool, np.bool_):
            raise NotImplementedError("a single bool as an index")
        fail(IndexError, _BAD_INDEX)
    value = value_of(part)
    if value.dtype.kind not in "biu" and not (is_sequence(part) and 0 in value.shape):
        fail(IndexError, "arrays used as indices must be of integer (or boolean) type")
    if not value.shape and value.dtype == bool:
        raise NotImplementedError("a single bool as an index")
    return value if value.shape else cast(value, int, python=True)


def _width(part: Any) -> int:
    if isinstance(part, Value) and part.dtype == bool:
        return part.rank
    return int(part is not None and part is not Ellipsis)


def select(array: Array, key: Any) -> Selection:
    parts = list(map(_index_part, key if isinstance(key, tuple) else (key,)))
    spare = array.ndim - sum(map(_width, parts))
    ellipses = [k for k, part in enumerate(parts) if part is Ellipsis]
    if spare < 0 or len(ellipses) > 1:
        fail(IndexError, f"too many indices for array: array is {array.ndim}-dimensional")
    advanced = [k for k, part in enumerate(parts) if isinstance(part, Value)]
    together = not advanced or advanced[-1] - advanced[0] == len(advanced) - 1
    at = ellipses[0] if ellipses else len(parts)
    parts[at : at + 1] = [slice(None)] * spare

    sources = iter(enumerate(array.window.shape))
    entries: list[tuple[int | None, Value, Value]] = []
    shape: list[Value] = []
    fancy: dict[int, Value] = {}
    place = None
    for part in parts:
        if isinstance(part, Value) and place is None:
            place = len(shape)
        if part is None:
            shape.append(Constant(1))
        elif isinstance(part, slice):
            start, length, step = slice_bounds(part, next(sources)[1])
            entries.append((len(shape), start, step))
            shape.append(length)
        elif not part.shape:
            axis, size = next(sources)
            entries.append((None, checked_position(part, size, axis), Constant(1)))
        else:
            is_mask = part.dtype == bool
            for k, indices in enumerate(true_positions(part) if is_mask else [part]):
                axis, size = next(sources)
                if is_mask:
                    problem = f"boolean index did not match indexed array along axis {axis}"
                    require(equal(views.shape_of(part)[k], size), IndexError, problem)
                fancy[len(shape)] = indices if is_mask else checked_positions(indices, size, axis)
                entries.append((len(shape), Constant(0), Constant(1)))
                shape.append(size)
    axes, starts, steps = (tuple(entry[k] for entry in entries) for k in range(3))
    view = array.view(Window(axes, tuple(shape), starts, steps))  # type: ignore[arg-type]
    if not fancy:
        return Selection(view, [], 0, not shape and not ellipses)
    order = [*fancy, *(axis for axis in range(len(shape)) if axis not in fancy)]
    front = view.view(
        Window.of([order.index(k) for k in range(len(shape))], [shape[k] for k in order])
    )
    return Selection(front, _jointly(list(fancy.values())), (place or 0) if together else 0, False)


def _jointly(indices: list[Value]) -> list[Value]:
    indices = broadcast(indices, IndexError)
    shape = joint_shape([index.shape for index in indices])
    sizes = [
        next(
            views.shape_of(v)[axis]
            for v in indices
            if v.rank >= -axis and v.shape[axis] == shape[axis]
        )
        for axis in range(-len(shape), 0)
    ]
    return [views.broadcast_to(index, sizes) for index in indices]


def get_item(owner: Variable, key: Any) -> Any:
    chosen = select(as_array(owner), key)
    if not chosen.indices:
        return result(chosen.view.read()) if chosen.is_element else chosen.view
    gathered = gather(chosen.view.read(), *chosen.indices)
    return result(
        views.transpose(gathered, chosen.order()),
        "C" if chosen.order() == sorted(chosen.order()) else None,
    )


def assigned_value(new: Any, dtype: np.dtype) -> Value:
    from dy2st.trace.builtin_api import to_int

    if (
        isinstance(new, Variable)
        and not isinstance(new, Array)
        and dtype.kind in "iu"
        and new.dtype.kind == "f"
    ):
        return value_of(to_int(new.read()), dtype)
    if weak_type(new) is complex and dtype.kind not in "bc" or new is None and dtype.kind != "f":
        fail(TypeError, f"cannot store a {class_of(new).__name__} in an array of {dtype}")
    return value_of(new, dtype)


def set_item(owner: Array, key: Any, new: Any) -> None:
    value = assigned_value(new, owner.dtype)
    if (
        isinstance(key, Array)
        and key.dtype == bool
        and key.window.dims == owner.window.dims
        and not value.shape
    ):
        return owner.write(where(key.read(), value, owner.read()))
    chosen = select(owner, key)
    if chosen.indices:
        return chosen.scatter(value, "set")
    if chosen.is_element and value.shape and np.lib.NumpyVersion(np.__version__) >= "2.4.0":
        fail(ValueError, "setting an array element with a sequence.")
    chosen.view.write(fitted(value, chosen.view.window.shape))


@implements(np.nonzero, np.ndarray.nonzero)
def _nonzero_positions(a: Any) -> tuple[Any, ...]:
    if not (value := value_of(a)).shape:
        fail(ValueError, "Calling nonzero on 0d arrays is not allowed.")
    return tuple(map(result, true_positions(value)))


@implements(np.ufunc.at)
def _at(ufunc: np.ufunc, a: Array, indices: Any, b: Any) -> None:
    if ufunc is not np.add:
        raise NotImplementedError("only np.add.at is supported")
    chosen = select(a, indices)
    if chosen.indices:
        chosen.scatter(value_of(b), "add")
    else:
        np.add(chosen.view, b, out=chosen.view)
