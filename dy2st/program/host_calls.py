"""Runs plain Python in the middle of a graph, and checks what it returns and what it changes."""

from __future__ import annotations

import copy
import logging
import operator
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from dy2st.errors import ConversionError, Location, integer_overflow
from dy2st.program import recipe_steps
from dy2st.program.guard import overlaps
from dy2st.program.ledger import NOT_SHARED, Given, Ledger, Need, held_elsewhere
from dy2st.spec import InputSpec

Returns: TypeAlias = "InputSpec | type | tuple[Returns, ...] | None"
Watch: TypeAlias = tuple[str, Any, Any]
"""What the user calls an object, the object, and the part of it that matters (see `_state`)."""

_NUMBER_KINDS = {bool: "b", int: "iu", float: "f", complex: "c"}


def check_declaration(returns: Any) -> None:
    if isinstance(returns, tuple):
        for part in returns:
            check_declaration(part)
    elif returns is np.ndarray or not isinstance(returns, InputSpec | type | None):
        raise TypeError(f"returns is an InputSpec, a class or a tuple of those, not {returns!r}")


def conformed(
    result: Any, returns: Returns, function: Any, location: Location | None = None
) -> Any:
    """The result as its declared type."""
    try:
        return _converted(result, returns, {})
    except OverflowError:
        raise integer_overflow(location) from None
    except TypeError:
        name = getattr(function, "__name__", "the function")
        raise ConversionError(
            f"`{name}` returned {_described(result)}, but {_declared(returns)} was expected.",
            "declare what it returns with `returns=`.",
            location,
        ) from None


def _converted(result: Any, returns: Returns, sizes: dict[str, int]) -> Any:
    if returns is None:
        return None
    if isinstance(returns, tuple):
        if isinstance(result, tuple | list) and len(result) == len(returns):
            return tuple(_converted(item, part, sizes) for item, part in zip(result, returns))
    elif isinstance(returns, InputSpec):
        if _fits(result, returns, sizes):
            return result if returns.shape else np.array(result, returns.dtype)[()]
    elif returns in _NUMBER_KINDS:
        if _fits(result, InputSpec((), returns), sizes) or _kind(result) in _NUMBER_KINDS[returns]:
            return np.array(returns(result), returns).item()
    elif returns is object or type(result) is returns:
        return result
    raise TypeError


def _kind(result: Any) -> str:
    return result.dtype.kind if isinstance(result, np.generic) else "other"


def _fits(result: Any, spec: InputSpec, sizes: dict[str, int]) -> bool:
    if type(result) in _NUMBER_KINDS:
        return not spec.shape and np.result_type(result, spec.dtype) == spec.dtype
    if type(result) is not np.ndarray and not isinstance(result, np.generic):
        return False
    if result.dtype != spec.dtype or result.ndim != len(spec.shape):
        return False
    for size, wanted in zip(result.shape, spec.shape):
        if (sizes.setdefault(wanted, size) if isinstance(wanted, str) else wanted) not in (
            None,
            size,
        ):
            return False
    return True


def _described(result: Any) -> str:
    if isinstance(result, tuple):
        return f"({', '.join(map(_described, result))})"
    if type(result) is np.ndarray:
        return str(InputSpec(result.shape, result.dtype))
    return type(result).__name__


def _declared(returns: Returns) -> str:
    if isinstance(returns, tuple):
        return f"({', '.join(map(_declared, returns))})"
    return getattr(returns, "__name__", str(returns))


def _flattened(result: Any, returns: Returns) -> Iterator[Any]:
    if isinstance(returns, tuple):
        for item, part in zip(result, returns):
            yield from _flattened(item, part)
    elif isinstance(returns, InputSpec) and returns.shape:
        yield np.array(result, order="C")
    elif returns is not None:
        yield result


def _attributes(instance: Any) -> dict[str, Any]:
    state = object.__getstate__(instance)
    in_dict, in_slots = state if isinstance(state, tuple) else (state, None)
    return (in_dict or {}) | (in_slots or {})


def _named(owner: Any, name: str) -> Any:
    if isinstance(owner, dict | type):
        return (owner if isinstance(owner, dict) else vars(owner)).get(name, recipe_steps.Missing)
    try:
        return getattr(owner, name)
    except ValueError:  # an empty cell
        return recipe_steps.Missing


def _state(thing: Any, part: Any) -> tuple[Any, list[Any]]:
    """Data to compare by equality, and objects to compare by identity.

    `part` is one name, or for an instance the attributes whose values do not matter.
    """
    if isinstance(part, str):
        return None, [_named(thing, part)]
    if isinstance(thing, np.ndarray):
        return (thing.shape, thing.tobytes()), []
    if part is not None:
        thing = {name: None if name in part else v for name, v in _attributes(thing).items()}
    return (
        (list(thing), list(thing.values())) if isinstance(thing, dict) else (len(thing), [*thing])
    )


def _reversal(store: Callable[..., None], target: Any, *change: Any) -> Callable[[], None]:
    """What takes back a store that is about to be made."""
    if store is recipe_steps.store_name:
        return partial(store, target, change[0], _named(target, change[0]))
    if store is recipe_steps.store_attributes:
        before, (deleted, changed) = _attributes(target), change
        kept = {name: before[name] for name in (*deleted, *changed) if name in before}
        return partial(store, target, tuple(name for name in changed if name not in before), kept)
    whole = recipe_steps.store_items if store is recipe_steps.store_entries else store
    return partial(whole, target, copy.copy(target))


def call_plain_python(
    location: Location | None,
    call: tuple[Any, tuple[Any, ...], dict[str, Any]],
    returns: Returns,
    stores: Sequence[tuple[Any, ...]],
    sharing: tuple[Ledger, Sequence[Watch], Sequence[Need]],
    state: tuple[Sequence[Watch], Sequence[np.ndarray]],
) -> list[Any]:
    """The graph's pending writes are in place during the call, and only then.

    So the graph finds its inputs as it left them, and stores its writes at its exit as usual.
    After the results comes a number in the ledger for each object given, and each array returned.
    """
    (ledger, made, needs), (watches, written) = sharing, state
    if ledger is not None:
        label = "an object that an earlier call kept or returned"
        watches = [*watches, *((label, ledger.objects[k], p) for k, p in ledger.watched.items())]
    with ExitStack() as cleanup:
        for store, *arguments in stores:
            if store is not list.extend:  # the tracer counts appended items as delivered
                cleanup.callback(_reversal(store, *arguments))
            store(*arguments)
        states = [_state(thing, part) for _, thing, part in watches]
        cleanup.callback(_check_unchanged, watches, states, location)
        given = Given([thing for _, thing, _ in made], call[1], call[2])
        result = recipe_steps.invoke(*call)
        results = list(_flattened(conformed(result, returns, call[0], location), returns))
        arrays = list(_arrays(result, returns))
        del result
        are_shared = given.kept() + held_elsewhere(arrays)
    crossed = [*made, *(("", array, None) for array in arrays)]
    for (_, thing, part), is_shared, need in zip(crossed, are_shared, needs):
        if not (is_shared or id(thing) in ledger.numbers):
            results.append(NOT_SHARED)
            continue
        is_array = isinstance(thing, np.ndarray)
        if need.is_written or (is_array and any(overlaps(thing, other) for other in written)):
            raise ConversionError(
                "Plain Python keeps an object from this call, which the static function writes.",
                "pass a copy to the call, or copy its result.",
                location,
            )
        results.append(number := ledger.enter(thing))
        if need.outlives_a_call:
            ledger.watched[number] = part
    return results


def _arrays(result: Any, returns: Returns) -> Iterator[np.ndarray]:
    if isinstance(returns, tuple):
        for item, part in zip(result, returns):
            yield from _arrays(item, part)
    elif isinstance(returns, InputSpec) and returns.shape:
        yield result


def _check_unchanged(
    watches: Sequence[Watch], states: list[tuple[Any, list[Any]]], location: Location | None
) -> None:
    for (label, thing, part), (data, objects) in zip(watches, states):
        new_data, new_objects = _state(thing, part)
        if data != new_data or not all(map(operator.is_, objects, new_objects)):
            raise ConversionError(
                f"This call to plain Python changed {label}, which the static function also uses.",
                "return the new value, and store it in the static function.",
                location,
            )


def warn_at(location: Location, scope: dict[str, Any], message: Any, category: Any) -> None:
    """`warnings.warn`, as if from the user's line."""
    registry = scope.setdefault("__warningregistry__", {})
    warnings.warn_explicit(
        message, category or UserWarning, *location[:2], scope.get("__name__"), registry
    )


def warn_beyond(levels: int, message: Any, category: Any) -> None:
    """`warnings.warn`, for a frame that many levels outside the static function."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    is_ours = [
        frame.f_globals.get("__name__", "dy2st").split(".")[0] == "dy2st" for frame in frames
    ]
    warnings.warn(message, category, stacklevel=[*is_ours, False].index(False) + levels)


def is_silent(level: int, configures: bool, logger: logging.Logger) -> bool:
    """The module's own functions give the root a handler, whatever its level."""
    return not (logger.isEnabledFor(level) or (configures and not logger.handlers))


def log_at(location: Location, logger: Any, level: int, msg: Any, args: Any, extra: Any) -> None:
    """`Logger.log`, as if from the user's line. No logger means the module's own functions."""
    if logger is None:
        logging.basicConfig()
    if (logger := logger or logging.root).isEnabledFor(level):
        file, line, function = location
        logger.handle(
            logger.makeRecord(logger.name, level, file, line, msg, args, None, function, extra)
        )
