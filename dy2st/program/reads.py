"""The run-time side of library code that runs as Python and feeds the graph."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dy2st.errors import ConversionError, Location
from dy2st.graph.types import DTYPES, PYTHON_DTYPES
from dy2st.program.host_calls import Returns
from dy2st.program.recipe import HostCall
from dy2st.program.recipe_steps import Missing
from dy2st.spec import InputSpec


@dataclass
class Failed:
    """A guard makes its calls ahead of the graph, so an exception waits for its line."""

    error: Exception


@dataclass(frozen=True)
class Read:
    call: HostCall

    def __call__(self, *values: Any) -> Any:
        try:
            return self.call(*values)
        except Exception as error:
            return Failed(error)


def ask(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """For the tracer's own code: have the real function answer, since an argument is foreign."""
    return function(*args, **kwargs)


def items_of(iterable: Any) -> list[Any]:
    return list(iterable)


def stored_attribute(owner: Any, name: str) -> Any:
    """As `getattr`, but it leaves `__getattr__` to the caller."""
    try:
        return owner.__getattribute__(name)
    except AttributeError:
        return Missing


def outline_of(result: Any) -> Returns:
    """The declaration that a result fits exactly."""
    if type(result) is tuple:
        return tuple(map(outline_of, result))
    if type(result) is np.ndarray and result.ndim and result.dtype in DTYPES:
        return InputSpec([None] * result.ndim, result.dtype)
    return type(result)


def _leaves(result: Any) -> Iterator[Any]:
    if type(result) is tuple:
        for part in result:
            yield from _leaves(part)
    elif type(result) is np.ndarray:
        yield np.array(result, order="C")
    else:
        yield np.array(result, type(result)).item() if type(result) in PYTHON_DTYPES else result


@dataclass(frozen=True)
class Rehearsed:
    """A call whose result must have the types that its rehearsal had."""

    function: Callable[..., Any]
    returns: Returns
    name: str
    location: Location | None

    @property
    def __name__(self) -> str:
        return self.name

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        result = self.function(*args, **kwargs)
        if outline_of(result) != self.returns:
            raise ConversionError(
                f"The type of what `{self.name}` gives depends on the data.",
                "do this outside the static function, and pass the result in.",
                self.location,
            )
        return result


def flat_results(call: Rehearsed, count: int, _: Any, /, *args: Any, **kwargs: Any) -> Any:
    """As `recipe_steps.results_of` expects them."""
    leaves = tuple(_leaves(call(*args, **kwargs)))
    return leaves[0] if count == 1 else leaves


def require_unchanged(call: Rehearsed, early: Any, /, *args: Any, **kwargs: Any) -> None:
    """A read that was made ahead of the graph must still hold after the effects before its line."""
    late = call.function(*args, **kwargs)
    if type(late) is type(early) and (late is early or _are_equal(late, early)):
        return
    raise ConversionError(
        f"An earlier call to plain Python changed what `{call.name}` gives.",
        "read it outside the static function, or have that call return the new value.",
        call.location,
    )


def _are_equal(left: Any, right: Any) -> bool:
    try:
        return (left == right) is True
    except ValueError:  # they hold arrays
        return False


def pump(iterator: Any, location: Location | None, *expected: Any) -> None:
    """Advance an iterator that wraps another, whose next item the graph has taken for itself."""
    item = next(iterator, Missing)
    if (item is Missing) != (not expected) or (expected and not _is_alike(item, *expected)):
        raise ConversionError(
            "This iterator does not give the items of the one that it wraps.",
            "make a list of it outside the static function, and loop over that.",
            location,
        )


def enter(manager: Any) -> bool:
    return manager.__enter__() is manager


def leave(manager: Any, error: BaseException | None) -> bool:
    return bool(manager.__exit__(error and type(error), error, error and error.__traceback__))


def close(iterator: Any) -> None:
    """What Python does when a loop lets go of its iterator."""
    if isinstance(iterator, Generator):
        iterator.close()


def _is_alike(item: Any, copy: Any) -> bool:
    if type(item) is not type(copy):
        return False
    if isinstance(item, tuple | list):
        return len(item) == len(copy) and all(map(_is_alike, item, copy))
    if isinstance(item, np.ndarray | np.generic | float | int | complex):
        return np.array_equal(item, copy, equal_nan=True)
    return not isinstance(item, str) or item == copy
