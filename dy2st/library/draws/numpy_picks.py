"""`choice`, `permutation` and `shuffle`, for `Generator` and `RandomState`."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from dy2st.graph.ir import Value
from dy2st.graph.ops.axes import indexed, length
from dy2st.graph.ops.elementwise import absolute, cast, equal, maximum
from dy2st.graph.ops.indexing import INDEX
from dy2st.graph.ops.reductions import cumsum, everywhere, reduce
from dy2st.graph.ops.sorting import searchsorted
from dy2st.graph.types import INT, ArrayType
from dy2st.library.draws.distributions import OWNERS, Sampler, bound
from dy2st.library.draws.emitting import called_back, define, drawn, validate
from dy2st.library.numpy.operands import as_array, axis_of, checked_sizes, flag, value_of
from dy2st.library.numpy.sorting import picked as taken
from dy2st.library.stdlib.library_functions import picked
from dy2st.program.draws import Draw
from dy2st.trace.calls import call
from dy2st.trace.concrete import index_value
from dy2st.trace.values.byte_order import copied_from
from dy2st.trace.values.kinds import Array, class_of, fail, unsupported, wrap


def _is_count(population: Any) -> bool:
    return issubclass(class_of(population), int | np.integer)


def _shuffled_positions(owner: type, rng: Any, count: Value) -> Value:
    kind = ArrayType(INDEX, ((count := maximum(count, 0)).type.content,))
    return drawn(Draw(owner, "permutation"), rng, [count], kind)


def _shuffled(owner: type, rng: Any, items: Array, axis: Any) -> Value:
    axis = axis_of(axis, items.ndim)
    return taken(items.read(), _shuffled_positions(owner, rng, items.window.shape[axis]), axis)


def _permutation(owner: type, name: str, /, *args: Any, **kwargs: Any) -> Any:
    rng, x, *axis = bound(owner, name, args, kwargs).values()
    if _is_count(x):
        return wrap(_shuffled_positions(owner, rng, index_value(x)))
    items = as_array(x)
    shuffled = _shuffled(owner, rng, items, *axis or [0])
    return copied_from(Array.holding(shuffled, None), items)


def _shuffle(owner: type, name: str, /, *args: Any, **kwargs: Any) -> None:
    rng, x, *axis = bound(owner, name, args, kwargs).values()
    if isinstance(x, Array):
        if not x.is_writeable:
            fail(ValueError, "array is read-only")
        x.write(_shuffled(owner, rng, x, *axis or [0]))
    elif class_of(x) is list and axis in ([], [0]):
        positions = _shuffled_positions(owner, rng, index_value(call(len, x)))
        x.mutate(picked(x, wrap(positions)).content)
    else:
        fail(TypeError, f"'{class_of(x).__name__}' object does not support item assignment")


def _choice(owner: type, name: str, /, *args: Any, **kwargs: Any) -> Any:
    named = bound(owner, name, args, kwargs)
    rng, a, *_ = named.values()
    options = {key: it for key, it in list(named.items())[2:] if key != "axis"}
    if _is_count(a):
        return wrap(_positions(owner, rng, index_value(a), options))
    items = as_array(a)
    if not items.ndim or (items.ndim > 1 and "axis" not in named):
        fail(ValueError, "a must be 1-dimensional or an integer")
    axis = axis_of(named.get("axis", 0), items.ndim)
    positions = _positions(owner, rng, items.window.shape[axis], options)
    return call(operator.getitem, items, (*[slice(None)] * axis, wrap(positions)))


def _positions(owner: Any, rng: Any, count: Value, options: dict[str, Any]) -> Value:
    size, chances = options["size"], None if options["p"] is None else value_of(options["p"])
    shape = [] if size is None else checked_sizes(size)
    if size is not None and not shape:
        unsupported("This draw with `size=()`", "leave the size out.")
    is_plain = chances is None or (chances.rank == 1 and chances.dtype.kind != "c")
    if not (flag(options["replace"]) and is_plain):
        kind = ArrayType(INDEX, tuple(it.type.content for it in shape)) if shape else INT
        return called_back(owner.choice, (rng, wrap(count)), options, kind).read()
    draw = Sampler(owner, rng, shape)
    if chances is None:
        validate(count > 0, owner, "choice", (wrap(count),), options)
        return draw.integers(0, maximum(count, 1) - 1)
    slack = np.sqrt(np.finfo(np.result_type(chances.dtype, 1.0)).eps) / 2
    excess = absolute(reduce(chances := cast(chances, float), kind="add", axes=(0,)) - 1)
    is_usual = equal(length(chances, 0), count) & everywhere(chances >= 0) & (excess < float(slack))
    validate(is_usual, owner, "choice", (wrap(count),), options)
    totals = cumsum(chances, axis=0)
    edges = totals / indexed(totals, 0, length(totals, 0) - 1)
    found = searchsorted(edges, cast(draw.fractions(), float), side="right")
    return found if shape else cast(found, int, python=True)


define(OWNERS, "permutation", _permutation)
define(OWNERS, "shuffle", _shuffle)
define(OWNERS, "choice", _choice)
