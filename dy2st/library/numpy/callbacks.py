"""Pure library functions with no stand-in, which are called back in Python at run time.

A rehearsal shows the outline of the result (its containers, dtypes, ranks and views) and which
arguments are written. Sizes stay unknown. Every real call is checked against that, so a wrong guess
is a refusal.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dy2st.errors import ConversionError, Obstacle
from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import FALSE
from dy2st.graph.ops.elementwise import cast
from dy2st.graph.types import DTYPES, PYTHON_DTYPES, ArrayType
from dy2st.library.numpy.borrowing import borrowing
from dy2st.library.numpy.lending import (
    REAL_OR_COMPLEX,
    STATE_THE_TYPE,
    Callback,
    Leaf,
    Loan,
    Viewer,
    is_ufunc,
)
from dy2st.library.numpy.operands import joint_sizes, letter_of, value_of
from dy2st.library.numpy.samples import samples_of
from dy2st.library.numpy.sharing import is_same_array, may_overlap, perhaps_view
from dy2st.library.numpy.twins import twin_or
from dy2st.library.registry import call_original
from dy2st.program import recipe, recipe_steps
from dy2st.support.settings import no_warnings
from dy2st.support.trees import leaves_of, mapped
from dy2st.trace.boundary.effects import call_library
from dy2st.trace.callbacks import snapshot
from dy2st.trace.concrete import from_plain
from dy2st.trace.control.branches import branch
from dy2st.trace.exits import RecipeWriter
from dy2st.trace.libraries import NO_VALUE, is_fortran
from dy2st.trace.purity import name_of
from dy2st.trace.python.truth import truth
from dy2st.trace.state import Retrace, Unreachable, Untracked, current, user_location
from dy2st.trace.values.byte_order import swap
from dy2st.trace.values.facts import known
from dy2st.trace.values.kinds import (
    Array,
    Deferred,
    implements,
    narrow,
    new_dict,
    new_list,
    pick,
    run_at_trace_time,
    unsupported,
    wrap,
)
from dy2st.trace.values.memory_order import order_of

_MODULES = (
    *("numpy.linalg", "numpy.fft", "numpy.polynomial", "numpy.lib.scimath"),
    "numpy.lib._scimath_impl",  # its name in NumPy 2.1
    *("scipy.special", "scipy.linalg", "scipy.fft", "scipy.signal", "scipy.ndimage"),
)
_EXACT_MODULES = ("numpy", "numpy.lib.stride_tricks")
_IMPURE = """
    as_strided byte_bounds clarkson_woodruff_transform from_dlpack frombuffer fromfile fromregex
    genfromtxt info isfortran load loadtxt may_share_memory nested_iters printoptions require
    shares_memory
""".split()
_IMPURE_PREFIXES = ("set_", "seterr", "setbuf", "get", "save", "show_", "register_")
_METHODS = "argpartition partition".split()
_WRITE_FIRST = {np.ndarray.partition, np.ndarray.sort, np.ndarray.put, np.ndarray.fill}
_WRITE_FIRST |= {np.put, np.place, np.putmask, np.put_along_axis, np.fill_diagonal, np.copyto}
_OUTPUTS = ("out", "output")
_STALE_VIEW = Untracked("This hands out a view of an outside array that was written.", "copy it.")


class GivesObjects(Obstacle):
    """The result holds more than numbers and arrays."""


def can_call_back(function: Any) -> bool:
    if is_ufunc(function) or is_fortran(function):
        return True
    name, module = getattr(function, "__name__", ""), getattr(function, "__module__", None) or ""
    if getattr(function, "__objclass__", None) is np.ndarray:
        return name in _METHODS
    if isinstance(function, type) or name in _IMPURE or name.startswith(_IMPURE_PREFIXES):
        return False
    is_method = "." in getattr(function, "__qualname__", "")
    return (module in _EXACT_MODULES or module.startswith(_MODULES)) and not is_method


def _rehearsed(callback: Callback, slots: recipe.Recipe, operands: Sequence[Value]) -> Any:
    """The call back with what to expect of it, or None if it raises on everything that we try."""
    for sample in samples_of(operands):
        with no_warnings(), np.errstate(all="ignore"):
            try:
                given = slots.build(sample, {})
                found = callback.invoke(copies := callback.lend(given))
            except ConversionError:
                raise
            except Exception:
                continue
        callback = replace(callback, written=callback.written | callback.changed(given, copies))
        return replace(callback, expected=callback.outline(found, copies))
    return None


def signature_of(function: Any) -> inspect.Signature:
    if not is_fortran(function):
        return inspect.signature(function)
    needed, _, optional = function.__doc__.partition("(")[2].partition(")")[0].partition("[")
    parameter = partial(inspect.Parameter, kind=inspect.Parameter.POSITIONAL_OR_KEYWORD)
    options = (parameter(name, default=NO_VALUE) for name in re.findall(r"\w+", optional))
    return inspect.Signature([*map(parameter, re.findall(r"\w+", needed)), *options])


def spoil_overwritten(function: Any, named: dict[str, Any]) -> None:
    """What an `overwrite_` option leaves in an array is up to its layout, so none may read it."""
    for option, is_set in named.items():
        target = narrow(named.get(option.removeprefix("overwrite_")))
        if not (option.startswith("overwrite_") and isinstance(target, Array)):
            continue
        if known(truth(is_set)) != FALSE:
            reason = f"This uses an array that `{name_of(function)}` may have overwritten."
            spoiled = Untracked(reason, f"leave out `{option}`, or give it a copy.")
            if target.buffer.born == 0:
                spoiled.read()
            target.buffer.mutate(spoiled)


def _by_name(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments whose names are known."""
    if isinstance(function, np.ufunc):
        return {"out": tuple(args[function.nin :])} | kwargs
    try:
        return dict(zip(signature_of(function).parameters, args)) | kwargs
    except ValueError:
        return kwargs


def _refuse_unless_by_value(function: Any, slots: Sequence[Any]) -> None:
    """The function gets copies, which have no gaps whatever the strides of the arrays."""
    letters = {letter_of(slot) for slot in slots if isinstance(slot, str)}
    sees_layout = function is np.ndarray.view or letters & {"A", "F", "K"}
    if sees_layout and any(isinstance(a, Array) and order_of(a) is None for a in slots):
        what = f"`{name_of(function)}` on an array that may not be contiguous"
        unsupported(what, "copy it first.", Obstacle)


def _planned(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Callback, Any]:
    """A call back that has yet to be rehearsed, and its slots."""
    given = mapped(pick, (tuple(args), tuple(kwargs.values())), tuple)
    slots, named = (
        leaves_of(given, tuple),
        _by_name(function, given[0], dict(zip(kwargs, given[1]))),
    )
    _refuse_unless_by_value(function, slots)
    outputs = [named.get(name) for name in _OUTPUTS]
    outputs += [slots[0]] if function in _WRITE_FIRST else slots[1:2] * (function is np.ufunc.at)
    targets = [a for a in leaves_of(outputs) if isinstance(a, Array)]

    def loan_of(array: Array) -> Loan:
        first = next(k for k, other in enumerate(slots) if is_same_array(array, other))
        return Loan("F" if order_of(array) == "F" else "C", bool(array.is_writeable), first)

    loans = tuple(loan_of(slot) if isinstance(slot, Array) else None for slot in slots)
    written = frozenset(k for k, a in enumerate(slots) if any(is_same_array(t, a) for t in targets))
    nesting = mapped(lambda _: None, given, tuple)
    return Callback(function, user_location(), nesting, tuple(kwargs), loans, written), slots


def _refuse_unless_apart(callback: Callback, slots: Sequence[Any]) -> None:
    """A write to one copy does not show in another."""
    for target in (slots[k] for k in callback.written):
        if not isinstance(target, Array):
            unsupported(f"`{callback.__name__}`, which writes to an array in a list,", cls=Obstacle)
        others = (other for other in slots if not is_same_array(target, other))
        if not is_ufunc(callback.function) and any(may_overlap(a, target) for a in others):
            what = f"`{callback.__name__}`, whose output may overlap another argument,"
            unsupported(what, "give it a copy of that argument.", Obstacle)


@implements(call_original)
def call_back(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if function in _WRITE_FIRST and args and not isinstance(args[0], Array):
        return _call_back(function, *args, **kwargs)  # for NumPy's error
    return twin_or(partial(_call_back, function), function, *args, **kwargs)


def _call_back(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    named = _by_name(function, args, kwargs)
    spared = {name: False for name in named if name.startswith("overwrite_") and name[10:] in named}
    if named.get("overwrite_input", False) is not False:  # what it leaves depends on the data
        unsupported("The option `overwrite_input`", "leave it out.", Obstacle)
    args = (*({**named, **spared}[name] for name in list(named)[: len(args)]),) if spared else args
    kwargs = {name: spared.get(name, option) for name, option in kwargs.items()}
    found = _called_back(function, args, kwargs)
    spoil_overwritten(function, named)
    return found


def _called_back(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    plan, slots = _planned(function, args, kwargs)
    writer = RecipeWriter(by_value=True)
    arguments, operands = writer.write(tuple(slots)), list(writer.operands)
    if (callback := _rehearsed(plan, arguments, operands)) is None:
        if current().turns_to_twins():
            raise Retrace
        call_library(plan, slots, {})  # raises NumPy's error, or else refuses
        raise Unreachable
    _refuse_unless_apart(callback, slots)
    leaves = leaves_of(callback.expected)
    constants = [value.data for value in operands if isinstance(value, Constant)]
    if len(constants) == len(operands) and not callback.written:
        if all(leaf.base is None and (leaf.dtype in DTYPES or not leaf.rank) for leaf in leaves):
            found = run_at_trace_time(
                callback.invoke, callback.lend(arguments.build(constants, {}))
            )
            return _real_if_so(function, from_plain(found))
    if isinstance(callback.expected, Leaf) and callback.expected.cls is str:
        return Deferred(str, recipe_steps.invoke, snapshot((function, args, kwargs)))
    return _real_if_so(function, _emit(callback, slots))


def _real_if_so(function: Any, found: Any) -> Any:
    if function not in REAL_OR_COMPLEX:
        return found
    is_real, number = found
    real = partial(cast, value_of(number), np.finfo(number.dtype).dtype)
    return branch(truth(is_real), lambda: wrap(real()), lambda: number)


def _emit(callback: Callback, slots: Sequence[Any]) -> Any:
    function, shape = callback.function, None
    is_plain = not callback.names and set(callback.nesting[0]) == {None}
    if isinstance(function, np.ufunc) and function.signature is None and is_plain:
        sizes = joint_sizes([views.shape_of(value_of(arg)) for arg in slots])
        shape = tuple(size.type.content for size in sizes)

    def type_of(leaf: Leaf) -> ArrayType:
        dtype = leaf.dtype.newbyteorder("=")
        if dtype not in DTYPES or leaf.cls not in (np.ndarray, dtype.type, *PYTHON_DTYPES):
            unsupported(f"`{callback.__name__}`, which gives {leaf},", STATE_THE_TYPE, GivesObjects)
        sizes = shape or tuple(dims.unknown_size() for _ in range(leaf.rank))
        return ArrayType(dtype, sizes, leaf.cls in PYTHON_DTYPES)

    leaves, targets = leaves_of(callback.expected), [slots[k] for k in sorted(callback.written)]
    types = [type_of(leaf) for leaf in leaves if leaf.has_value]
    contents = [ArrayType(target.dtype, target.window.dims) for target in targets]
    quick = borrowing(callback, slots)
    values = call_library(quick, slots, {}, [*types, *contents], recipe.BorrowingCall)
    for target, content in zip(targets, values[len(types) :]):
        target.write(content)
    handles, results = list(slots), iter(values)
    for position, leaf in enumerate(leaves):
        if not leaf.has_value:
            handles.append(None if leaf.base is None else handles[leaf.base])
        elif leaf.cls is np.ndarray:
            handles.append(_array_for(callback, position, next(results), handles))
        else:
            handles.append(wrap(next(results)))
    return _rebuilt(callback.expected, iter(handles[len(slots) :]))


def _array_for(callback: Callback, position: int, value: Value, handles: Sequence[Any]) -> Array:
    leaf, slots = leaves_of(callback.expected)[position], handles[: len(callback.loans)]
    if leaf.base is None:
        array = Array.standing_in(value, None)
    elif not isinstance(base := handles[leaf.base], Array):
        unsupported(
            f"`{callback.__name__}`, which gives a view of an array in a list,", cls=Obstacle
        )
    elif leaf.base >= len(slots):
        unsupported(f"`{callback.__name__}`, whose results share memory,", cls=Obstacle)
    else:
        others = snapshot((*slots[: leaf.base], *slots[leaf.base + 1 :]))
        array = perhaps_view(value, base, Viewer(callback, leaf.base, position), *others)
        # Where the view lies may depend on elements that the outside array has yet to be given.
        is_stale = not base.buffer.closure().keys().isdisjoint(current().outside.written())
        if is_stale and callback.function is not np.ndarray.view:
            array.buffer.come_from(_STALE_VIEW)
    array.writeable = leaf.writeable
    if not leaf.dtype.isnative:
        swap(array)
    return array


def _rebuilt(outline: Any, handles: Iterator[Any]) -> Any:
    if isinstance(outline, Leaf):
        return next(handles)
    if isinstance(outline, dict):
        return new_dict({key: _rebuilt(part, handles) for key, part in outline.items()})
    parts = [_rebuilt(part, handles) for part in outline]
    return new_list(parts) if isinstance(outline, list) else tuple.__new__(type(outline), parts)
