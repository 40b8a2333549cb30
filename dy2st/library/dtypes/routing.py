"""Which stand-in takes a call that has to do with times or records."""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

from dy2st.library.arguments import is_known_early
from dy2st.library.dtypes import records, times
from dy2st.library.dtypes.holding import Encoded, Records, by_numpy, refuse_for
from dy2st.library.feeding import run_as_python
from dy2st.trace.boundary.outside import from_outside
from dy2st.trace.calls import call
from dy2st.trace.concrete import NotConcrete, is_concrete, to_plain
from dy2st.trace.merge.forms import Form, Parts
from dy2st.trace.merge.rows import Rows
from dy2st.trace.purity import name_of
from dy2st.trace.values.kinds import (
    IMPLEMENTATIONS,
    Choice,
    Items,
    Ref,
    class_of,
    fail,
    is_number,
    narrow,
    pick,
)

_UFUNCS = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide},
    **{"floordiv": np.floor_divide, "mod": np.remainder, "neg": np.negative, "abs": np.absolute},
    **{"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal},
    **{"gt": np.greater, "ge": np.greater_equal},
}
"""By the names of their operators."""
_BINARY = "add subtract multiply divide maximum minimum"
_COMPARISONS = "equal not_equal less less_equal greater greater_equal"
_MOVES = "getitem copy deepcopy reshape ravel flatten transpose flip roll repeat tile take squeeze"
_FOR_TIMES = {
    times.measured: "len shape ndim size bool",
    times.moved: _MOVES,
    times.assigned: "setitem",
    times.converted: "astype",
    times.viewed: "view",
    times.scalar: "datetime64 timedelta64",
    times.is_nat: "isnat",
    times.unary: "negative absolute",
    times.binary: f"{_BINARY} {_COMPARISONS}",
    times.differences: "diff",
    times.greatest: "max amax",
    times.least: "min amin",
    times.chosen: "where",
    times.position: "searchsorted",
}
_FOR_RECORDS = {
    records.measured: "len shape ndim size",
    records.item: "getitem",
    records.assigned: "setitem",
    records.copied: "copy deepcopy",
    records.joined: "concatenate",
    records.in_order: "sort",
}
_LEFT_TO_NUMPY = """
    all any append arange argmax argmin argsort array array_equal busday_count busday_offset clip
    concatenate contains count_nonzero cumsum delete eq float hstack insert int intersect1d
    is_busday isin lexsort mean median nanmax nanmin ne percentile ptp quantile stack sum union1d
    unique vstack
""".split()
_FILLS = {"zeros": 0, "empty": 0, "ones": 1, "full": None}
_DTYPE_POSITIONS: dict[Any, int] = {
    **{np.zeros: 1, np.empty: 1, np.ones: 1, np.array: 1, np.asarray: 1},
    **dict.fromkeys((np.zeros_like, np.empty_like, np.ones_like), 1),
    **dict.fromkeys((np.ndarray.astype, np.generic.astype, np.ndarray.view, np.generic.view), 1),
    **{np.full: 2, np.full_like: 2, np.arange: 3},
}
_OTHERS = len, bool, int, float, abs, copy.copy, copy.deepcopy
_CLASSES = np.datetime64, np.timedelta64


@cache
def _originals() -> dict[int, Any]:
    """Rewritten code asks for an operator by its stand-in."""
    names = *_UFUNCS, "getitem", "setitem", *(f"i{name}" for name in _UFUNCS)
    functions = [*(getattr(operator, name) for name in names if hasattr(operator, name)), *_OTHERS]
    return {id(it): f for f in functions for it in (f, IMPLEMENTATIONS.get(f, f))}


def stand_in_for_dtypes(callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """None unless NumPy, or an operator, is to work on times or records."""
    function = _originals().get(id(callee)) or (callee if _is_numpys(callee) else None)
    if function is None:
        return None
    operands = args[:2] if function is operator.getitem else (*args, *kwargs.values())
    is_operator = id(callee) in _originals()
    if is_operator and not (operands and _can_meet_times(narrow(operands[0]), function)):
        return None
    found = next(_encoded_among(operands, in_lists=not is_operator), None)
    dtype = _dtype_given(function, args, kwargs)
    if found is None and dtype is None and not any(function is cls for cls in _CLASSES):
        return None
    if dtype is None and is_concrete((args, tuple(kwargs.values()))):
        return None
    return partial(_route, function, found, dtype)


def _is_numpys(callee: Any) -> bool:
    owner = getattr(callee, "__objclass__", callee)
    module = "numpy" if isinstance(owner, np.ufunc) else getattr(owner, "__module__", None)
    return isinstance(module, str) and module.partition(".")[0] == "numpy"


def _can_meet_times(first: Any, function: Any) -> bool:
    """A container or the user's object has the first say about its own operators."""
    if isinstance(first, Encoded | Choice) or isinstance(first, _CLASSES):
        return not isinstance(first, Choice)
    return function is not operator.getitem and (is_number(first) or class_of(first) is np.ndarray)


def _encoded_among(values: Any, in_lists: bool) -> Iterator[Any]:
    for value in (narrow(value) if isinstance(value, Choice) else value for value in values):
        if isinstance(value, (Encoded, *_CLASSES)):
            yield value
        elif in_lists and type(value) is tuple:
            yield from _encoded_among(value, in_lists=False)
        elif in_lists and isinstance(value, Ref) and value.born and value.cls is list:
            if isinstance(value.content, Items):
                yield from _encoded_among(value.content.items[:1], in_lists=False)
            elif isinstance(value.content, Rows) and _holds_encoded(value.content.element):
                yield from _encoded_among(value.content.examples(), in_lists=False)


def _holds_encoded(element: Form) -> bool:
    key: Any = element.key if isinstance(element, Parts) else None
    return type(key) is tuple and isinstance(key[0], type) and issubclass(key[0], Encoded)


def _dtype_given(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> np.dtype | None:
    if (position := _DTYPE_POSITIONS.get(function)) is None:
        return None
    spec = args[position] if position < len(args) else kwargs.get("dtype")
    with suppress(NotConcrete, TypeError, ValueError):
        dtype = np.dtype(to_plain(spec))
        return dtype if dtype.kind in "mM" or dtype.names else None
    return None


def _route(function: Any, found: Any, dtype: np.dtype | None, /, *args: Any, **kwargs: Any) -> Any:
    name = function.__name__
    if name.startswith("i") and name[1:] in _UFUNCS:
        return _in_place(getattr(operator, name[1:]), *args)
    is_records = dtype.names is not None if dtype is not None else isinstance(found, Records)
    if id(function) in _originals() and name in _UFUNCS and not is_records:
        if not all(map(_is_numeric, args)):
            return by_numpy(function, *args)
        function = _UFUNCS[name]
        name = function.__name__
    module = records if is_records else times
    if name.removesuffix("_like") in _FILLS:
        return _filled(module, function, *args, **kwargs)
    if name in ("array", "asarray") and len(args) + len(kwargs.keys() - {"dtype"}) <= 2:
        if (made := _as_array(function, args[0], dtype, is_records)) is not None:
            return made
    table = _FOR_RECORDS if is_records else _FOR_TIMES
    stand_in = next((it for it, names in table.items() if name in names.split()), None)
    has_options = isinstance(function, np.ufunc) and (kwargs or len(args) > function.nin)
    if stand_in and not has_options and not _gives_objects(name, args):
        return call(from_outside(stand_in, stand_in.__name__), function, *args, **kwargs)
    if found is not None and class_of(found) in _CLASSES and is_known_early((args, kwargs)):
        return run_as_python(function, *args, **kwargs)
    is_pure = isinstance(function, np.ufunc) and len(args) <= function.nin
    if is_pure or name in _LEFT_TO_NUMPY or function is np.sort:
        return by_numpy(function, *args, **kwargs)
    refuse_for(f"`{name_of(function)}`", found)


def _is_numeric(value: Any) -> bool:
    return is_number(value) or issubclass(class_of(value), np.ndarray | np.generic)


def _gives_objects(name: str, args: tuple[Any, ...]) -> bool:
    return name == "astype" and len(args) > 1 and np.dtype(to_plain(args[1])).kind in "OSU"


def _in_place(function: Any, target: Any, operand: Any) -> Any:
    result = pick(call(function, target, operand))
    if class_of(target) is not np.ndarray:
        return result
    if not np.can_cast(result.dtype, target.dtype, "same_kind"):
        fail(TypeError, f"Cannot cast ufunc output from {result.dtype!r} to {target.dtype!r}")
    if len(call(getattr, result, "shape")) > len(call(getattr, target, "shape")):
        fail(ValueError, "non-broadcastable output operand")
    call(operator.setitem, target, ..., result)
    return target


def _filled(module: Any, function: Any, first: Any, /, *args: Any, **kwargs: Any) -> Any:
    name = function.__name__
    fill = _FILLS[name.removesuffix("_like")]
    given = dict(zip(("dtype",) if fill is not None else ("fill_value", "dtype"), args)) | kwargs
    if len(args) + len(kwargs) > len(given) or given.keys() - {"dtype", "fill_value"}:
        refuse_for(f"An option of `np.{name}`", first)
    dtype, shape = given.get("dtype"), first
    if name.endswith("_like"):
        dtype, shape = (
            call(getattr, first, "dtype") if dtype is None else dtype,
            call(np.shape, first),
        )
        if _dtype_given(np.zeros, (shape, dtype), {}) is None:
            return call(getattr(np, name.removesuffix("_like")), shape, **given)
    arguments = np.full if fill is None else function, shape, dtype, given.get("fill_value", fill)
    return call(from_outside(module.filled, "filled"), *arguments)


def _as_array(function: Any, source: Any, dtype: np.dtype | None, is_records: bool) -> Any:
    is_array = class_of(source) is np.ndarray
    if is_array and isinstance(source, Encoded) and (dtype is None or dtype == source.dtype):
        return source if function is np.asarray else call(np.copy, source)
    if is_records and dtype is not None and class_of(source) is list:
        return call(from_outside(records.listed, "listed"), source, dtype)
    if is_array and dtype is not None and not is_records:
        return call(np.ndarray.astype, source, dtype)
    return None if function is np.array else by_numpy(np.array, source, dtype)
