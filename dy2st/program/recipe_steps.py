"""The functions that recipes apply at run time: they make objects and calls, and store writes."""

from __future__ import annotations

from collections.abc import Callable
from types import CellType, CodeType, FunctionType
from typing import Any

import numpy as np

from dy2st.errors import ConversionError, Location, integer_overflow, raise_at
from dy2st.graph.dims import INT_MAX, INT_MIN
from dy2st.graph.ops.views import Window


class Kept:
    """Stands for the value that a place has, where a store leaves it alone."""


class Missing:
    """Marks a name, key or attribute that is not there."""


def as_tuple(*items: Any) -> tuple[Any, ...]:
    return items


def last(*items: Any) -> Any:
    return items[-1]


def as_named_tuple(cls: Any, *items: Any) -> Any:
    return tuple.__new__(cls, items)


def as_dict(keys: tuple[Any, ...], *values: Any) -> dict[Any, Any]:
    return dict(zip(keys, values))


def as_instance(cls: type, attributes: dict[str, Any]) -> Any:
    maker: Any = next(it for it in cls.__mro__ if not isinstance(it.__new__, FunctionType))
    instance = maker.__new__(cls)  # the class's own `__new__` has run already, in the graph
    store_attributes(instance, (), attributes)
    return instance


def as_view(array: np.ndarray, axes: tuple[int | None, ...], *numbers: int) -> np.ndarray:
    return Window.unflatten(axes, numbers).apply(array)


def read_only(array: np.ndarray) -> np.ndarray:
    if array.flags.writeable:
        (array := array.view()).flags.writeable = False
    return array


VIEWERS: dict[str, Callable[..., np.ndarray]] = {
    **{
        function.__name__: function
        for function in (np.asarray, np.imag, np.ravel, np.real, np.reshape)
    },
    "windows": np.lib.stride_tricks.sliding_window_view,
    "broadcast": lambda array, shape: np.broadcast_arrays(array, np.broadcast_to(0, shape))[0],
}


def view_or(copy: np.ndarray, base: np.ndarray | None, viewer: str, *args: Any) -> np.ndarray:
    """The view that a NumPy function gives of an array, if it gives one."""
    if base is None:
        return copy
    made = VIEWERS[viewer](base, *args)
    return made if np.may_share_memory(made, base) else copy.astype(made.dtype, copy=False)


def cropped(array: np.ndarray, *shape: int) -> np.ndarray:
    return array[tuple(map(slice, shape))].copy()


def detached(array: np.ndarray, *donated: np.ndarray) -> np.ndarray:
    """A graph may leave a result in the memory of an argument that it was free to overwrite."""
    for other in donated:
        if array is other or (array.base is not None and np.may_share_memory(array, other)):
            return array.copy()
    return array


def identified(made: Any, identity: Any, found: dict[Any, Any], location: Location | None) -> Any:
    """One object for the copies that stand for one."""
    if identity is None:
        return made
    is_whole, *birth = identity
    if (not is_whole, *birth) in found:
        reason = "An array and a view of it both leave the function, by way of a loop or a list."
        raise ConversionError(reason, "copy the view where it is made.", location)
    first = found.setdefault(identity, made)
    return first if is_whole else made


def invoke(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


def results_of(count: int, function: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, ...]:
    value = function(*args, **kwargs)
    return (value,) if count == 1 else tuple(value) if count else ()


def located(location: Location | None, function: Any, *args: Any) -> Any:
    try:
        return function(*args)
    except Exception as error:
        failure = error
    raise_at(failure, location)


def attempt(blanks: tuple[Any, ...], function: Any, *args: Any) -> tuple[Any, ...]:
    """Whether a call failed, its exception, and its results or else the blanks."""
    try:
        return False, None, *function(*args)
    except ConversionError:
        raise
    except BaseException as error:
        return True, error, *blanks


def within_64_bits(location: Location | None, function: Callable[..., int], *args: Any) -> int:
    if not INT_MIN <= (result := function(*args)) <= INT_MAX:
        raise integer_overflow(location)
    return result


def as_closure(code: CodeType, scope: dict[str, Any], defaults: Any, *cells: CellType) -> Any:
    function = FunctionType(code, scope, closure=cells)
    function.__defaults__, function.__kwdefaults__ = defaults
    return function


def as_cell(content: Any) -> CellType:
    return CellType() if content is Missing else CellType(content)


def with_cause(error: BaseException, cause: BaseException | None) -> BaseException:
    error.__cause__ = cause
    return error


def with_context(error: BaseException, context: BaseException | None) -> BaseException:
    if error.__context__ is None and error is not context:
        error.__context__ = context
    return error


def if_changed(new: Any, old: Any) -> Any:
    """A place that only some paths write must be left alone on the others."""
    is_same = type(new) is type(old) and new == old and (new != 0 or repr(new) == repr(old))
    return Kept if is_same else new


def store_array(target: np.ndarray, content: Any, before: np.ndarray | None = None) -> None:
    """With `before`, the graph worked on a copy, and another thread may own the rest."""
    if before is not None and content is not target:
        np.copyto(target, content, where=_differs(content, before))
    elif content is not target:
        target[...] = content


def _differs(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    if new.dtype.kind == "c":
        return _differs(new.real, old.real) | _differs(new.imag, old.imag)
    return new.view(bits := f"u{new.itemsize}") != old.view(bits)


def store_entries(target: Any, deleted: tuple[Any, ...], content: dict[Any, Any]) -> None:
    for key in deleted:
        del target[key]
    for key, value in content.items():
        if value is not Kept:
            target[key] = value


def store_items(target: Any, content: Any) -> None:
    target.clear()
    fill = target.update if isinstance(target, dict) else target.extend
    fill(content)


def store_attributes(target: Any, deleted: tuple[str, ...], content: dict[str, Any]) -> None:
    for name in deleted:
        object.__delattr__(target, name)
    for name, value in content.items():
        if value is not Kept:
            object.__setattr__(target, name, value)


def store_name(owner: Any, name: str, value: Any) -> None:
    """Set or delete a global, a class attribute or the contents of a cell."""
    if value is Kept:
        return
    if isinstance(owner, dict):
        owner[name] = value
        if value is Missing:
            del owner[name]
    else:
        setattr(owner, name, value)
        if value is Missing:
            delattr(owner, name)
