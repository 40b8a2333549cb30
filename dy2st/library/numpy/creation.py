"""Functions that make, copy and convert arrays, and that ask for their type."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops.axes import flattened, size_product
from dy2st.graph.ops.elementwise import cast, equal, isfinite
from dy2st.graph.ops.reductions import everywhere
from dy2st.graph.types import DTYPES
from dy2st.library.numpy.operands import (
    as_array,
    checked_sizes,
    dtype_of,
    filled,
    flag,
    letter_of,
    result,
    stored_value,
    value_of,
    weak_type,
)
from dy2st.library.numpy.registry import stands_for
from dy2st.library.numpy.sharing import perhaps_view_by
from dy2st.library.numpy.ufuncs import write_where
from dy2st.trace.calls import call, call_pure
from dy2st.trace.concrete import concrete_index, index_value, to_plain
from dy2st.trace.control.branches import refuse_unless, require
from dy2st.trace.python.arithmetic import to_int
from dy2st.trace.python.iteration import collect, for_each
from dy2st.trace.python.truth import only_element
from dy2st.trace.state import current
from dy2st.trace.values.byte_order import copied_from, true_dtype
from dy2st.trace.values.facts import decide
from dy2st.trace.values.kinds import (
    Array,
    Items,
    Ref,
    Variable,
    class_of,
    fail,
    implements,
    is_number,
    pick,
    resolve,
    run_at_trace_time,
    wrap,
)
from dy2st.trace.values.memory_order import has_order, order_for, order_of


def _layout(order: Any, like: Any = None) -> str | None:
    if (order := letter_of(order)) not in ("C", "F", "A", "K", None):
        raise NotImplementedError
    if order == "A":
        return order_of(like) if isinstance(like, Array) else "C"
    return order_for(like) if order in ("K", None) else order


@stands_for(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Array:
    value = value_of(fill_value, dtype if weak_type(fill_value) is int else None)
    value = value if dtype is None else cast(value, dtype_of(dtype))
    if letter_of(order) in ("A", "K"):
        raise NotImplementedError
    current().polling.before_allocating(sizes := checked_sizes(shape), value.dtype)
    return Array.holding(filled(value, sizes), _layout(order))


@stands_for(np.full_like)
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
) -> Array:
    like = as_array(a)
    made = full(
        like.shape if shape is None else shape, fill_value, like.dtype if dtype is None else dtype
    )
    keeps_order = made.ndim == like.ndim or letter_of(order) not in ("K", None)
    made = Array.holding(made.read(), _layout(order, like) if keeps_order else "C")
    return copied_from(made, like) if dtype is None else made


def _uniform(number: int, shape: Any, dtype: Any = None, order: str = "C") -> Array:
    return full(shape, number, dtype_of(dtype), order)


def _uniform_like(number: int, a: Any, *args: Any, **options: Any) -> Array:
    return full_like(a, number, *args, **options)


stands_for(np.zeros, np.empty)(partial(_uniform, 0))
stands_for(np.ones)(partial(_uniform, 1))
stands_for(np.zeros_like, np.empty_like)(partial(_uniform_like, 0))
stands_for(np.ones_like)(partial(_uniform_like, 1))


@stands_for(np.ndarray)
def _ndarray(shape: Any, dtype: Any = None, *, order: str = "C") -> Array:
    return _uniform(0, shape, dtype, order)


def copy_mode(copy: Any) -> bool | None:
    """Whether to copy, or None for only if need be."""
    if class_of(copy) is str:
        raise NotImplementedError
    if class_of(copy) is np._CopyMode:
        return None if copy.name == "IF_NEEDED" else copy.name == "ALWAYS"
    return None if copy is None else flag(copy)


@stands_for(np.array)
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = "K",
    subok: Any = False,
    ndmin: Any = 0,
) -> Array:
    source, copy, order = pick(object), copy_mode(copy), letter_of(order)
    layout = _layout(order, source)
    may_stay = isinstance(source, Array) and not copy and (dtype is None or _has(source, dtype))
    stays = may_stay and (order in ("K", "A", None) or has_order(source, order))
    if stays is None:
        made = perhaps_view_by("asarray", source.read(), source, None, order)
    elif copy is False and not stays:
        fail(ValueError, "Unable to avoid copy while creating an array as requested.")
    else:
        made = source if stays else Array.holding(value_of(source, dtype), layout)
    made = copied_from(made, _lone_item(source)) if dtype is None else made
    return at_least(made, concrete_index(ndmin))


def _lone_item(thing: Any) -> Any:
    """With a second item, NumPy promotes, and that gives the machine's byte order."""
    items = thing.get() if isinstance(thing, Ref) else None
    items = items.items if isinstance(items, Items) else thing
    return _lone_item(items[0]) if isinstance(items, tuple) and len(items) == 1 else resolve(thing)


def _has(array: Array, dtype: Any) -> bool:
    return dtype_of(dtype) == array.dtype and true_dtype(array).isnative


def at_least(source: Array, rank: int) -> Array:
    return source[(None,) * (rank - source.ndim)] if source.ndim < rank else source


@stands_for(np.asarray, np.asanyarray)
def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Array:
    return array(a, dtype, copy=copy, order=order)


@stands_for(np.asarray_chkfinite)
def _finite_array(a: Any, dtype: Any = None, order: Any = None) -> Array:
    made = _asarray(a, dtype, order)
    if made.dtype.kind in "fc":
        is_finite = everywhere(isfinite(made.read()))
        require(is_finite, ValueError, "array must not contain infs or NaNs")
    return made


def _contiguous(order: str, a: Any, dtype: Any = None) -> Array:
    return array(a, dtype, copy=None, order=order, ndmin=1)


stands_for(np.ascontiguousarray)(partial(_contiguous, "C"))
stands_for(np.asfortranarray)(partial(_contiguous, "F"))


@stands_for(np.fromiter)
def _fromiter(iter: Any, dtype: Any, count: Any = -1) -> Array:
    made = array(collect(iter), dtype)
    if made.ndim != 1:
        fail(ValueError, "setting an array element with a sequence.")
    if not isinstance(count, int) or count >= 0:
        wanted, (found,) = index_value(count), made.window.shape
        require(found >= wanted, ValueError, "iterator too short")
        reason = "`np.fromiter` would leave some of the iterator unread."
        refuse_unless(equal(found, wanted) | (wanted < 0), reason, "leave `count` out.")
    return made


@stands_for(np.copy)
def _copy(a: Any, order: str = "K", subok: Any = False) -> Array:
    return array(a, order=order)


@stands_for(np.ndarray.copy)
def _copy_method(a: Variable, order: str = "C") -> Any:
    return array(a, order=order) if isinstance(a, Array) else a


@stands_for(np.ndarray.astype, np.astype)
def _astype(
    a: Variable, dtype: Any, order: str = "K", casting: Any = "unsafe", *, copy: Any = True
) -> Any:
    if not run_at_trace_time(
        np.can_cast,
        _dtype_attribute(a) if casting == "no" else a.dtype,
        dtype_of(dtype),
        to_plain(casting),
    ):
        raise NotImplementedError
    if isinstance(a, Array):
        return array(a, dtype_of(dtype), copy=flag(copy) or None, order=order)
    return result(value_of(a, dtype_of(dtype)))


def _scalar(dtype: np.dtype, x: Any = 0, /) -> Any:
    # Before NumPy 2.4, np.float64 makes a scalar of any array with one element.
    if (
        dtype == np.float64
        and isinstance(x, Array)
        and np.lib.NumpyVersion(np.__version__) < "2.4.0"
    ):
        sizes = x.window.shape
        if all(decide(partial(equal, size, 1)) for size in sizes):
            return result(value_of(x[(0,) * len(sizes)], dtype))
    if isinstance(x, str):
        return run_at_trace_time(dtype.type, x)
    if isinstance(x, Array) and x.ndim:
        return array(x, dtype, copy=None)
    return result(value_of(x, dtype))


for _dtype in DTYPES:
    stands_for(_dtype.type)(partial(_scalar, _dtype))


@stands_for(np.copyto)
def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not isinstance(dst, Array):
        fail(TypeError, "copyto() argument 1 must be a numpy.ndarray")
    sample = weak_type(src)() if weak_type(src) else np.zeros((), value_of(src).dtype)
    run_at_trace_time(np.copyto, np.zeros((), dst.dtype), sample, to_plain(casting))
    write_where(dst, value_of(src, dst.dtype), where)


@stands_for(np.ndarray.fill)
def _fill(a: Any, value: Any, /) -> None:
    if not isinstance(a, Array) or (stored := stored_value(value, a.dtype)).shape:
        raise NotImplementedError
    a.write(stored)


@stands_for(np.ndarray.item)
def _item(a: Any, *index: Any) -> Any:
    source = as_array(a)
    if not index:
        problem = "can only convert an array of size 1 to a Python scalar"
        return _builtin(only_element(source, ValueError, problem))
    index = index[0] if isinstance(index[0], tuple) else index
    if len(index) not in (1, source.ndim):
        fail(ValueError, "incorrect number of indices for array")
    source = source if len(index) == source.ndim else as_array(flattened(source.read()))
    return _builtin(value_of(source[tuple(wrap(index_value(k)) for k in index)]))


def _builtin(value: Value) -> Any:
    if value.dtype.kind in "iu":
        return wrap(to_int(value))
    return wrap(cast(value, type(value.dtype.type(0).item()), python=True))


@stands_for(np.ndarray.tolist)
def _tolist(a: Any) -> Any:
    if not value_of(a).shape:
        return _builtin(value_of(a))
    items = call(list)
    for_each(a, lambda row: call(list.append, items, _tolist(row)))
    return items


@stands_for(np.ndarray.dtype)
def _dtype_attribute(a: Variable) -> np.dtype:
    return true_dtype(a) if isinstance(a, Array) else a.dtype


@stands_for(np.ndarray.itemsize)
def _itemsize(a: Variable) -> int:
    return a.dtype.itemsize


@stands_for(np.ndarray.nbytes)
def _nbytes(a: Variable) -> Any:
    return wrap(size_product([Constant(a.dtype.itemsize), *as_array(a).window.shape]))


@stands_for(np.result_type)
def _result_type(*things: Any) -> np.dtype:
    def sample(thing: Any) -> Any:
        if not isinstance(thing, Variable):
            return to_plain(thing, force=True)
        return weak_type(thing)() if weak_type(thing) else thing.dtype

    return run_at_trace_time(np.result_type, *map(sample, things))


@implements(np.can_cast)
def _can_cast(from_: Any, *args: Any, **options: Any) -> bool:
    is_typed = isinstance(from_, Variable) and not weak_type(from_)
    return call_pure(np.can_cast, from_.dtype if is_typed else from_, *args, **options)


@stands_for(np.common_type)
def _common_type(*arrays: Any) -> type:
    return run_at_trace_time(np.common_type, *(np.zeros((), array.dtype) for array in arrays))


@stands_for(np.isscalar)
def _isscalar(element: Any) -> bool:
    return is_number(element) or issubclass(class_of(element), str | bytes | np.generic)


@stands_for(np.iscomplexobj)
def _iscomplexobj(x: Any) -> bool:
    return value_of(x).dtype.kind == "c"


@stands_for(np.isrealobj)
def _isrealobj(x: Any) -> bool:
    return not _iscomplexobj(x)
