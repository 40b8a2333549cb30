"""For stand-ins that cover the usual cases of a function, and leave the others to SciPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from dy2st.library.registry import register
from dy2st.library.scipy.primitives import accept, attempt, constant, second_opinion

TRACED = True

StandIn = TypeVar("StandIn", bound=Callable[..., Any])


def covers(*originals: Any) -> Callable[[StandIn], StandIn]:
    """The stand-in gets its arguments by name. An option that it has no parameter for, or a case
    that it does not `accept`, is left to the original.
    """

    def decorate(stand_in: StandIn) -> StandIn:
        for original in originals:
            register(original)(_backed(stand_in, original))
        return stand_in

    return decorate


def _backed(stand_in: Any, original: Any) -> Callable[..., Any]:
    def backed(*args: Any, **kwargs: Any) -> Any:
        return attempt(stand_in, original, *args, **kwargs)

    return backed


def if_finite(result: Any, samples: Any) -> Any:
    """Whether an infinity ends as one or as a NaN depends on the order of the steps."""
    return second_opinion(result, not np.isfinite(samples).all())


def is_integer(value: Any) -> bool:
    return isinstance(value, (int, np.integer)) and not isinstance(value, bool)


def is_sequence(value: Any) -> bool:
    return isinstance(value, (list, tuple, range)) or (
        isinstance(value, np.ndarray) and value.ndim > 0
    )


def axis_index(axis: Any, rank: int) -> int:
    accept(is_integer(axis))
    axis = constant(axis)
    accept(-rank <= axis < rank)
    return axis % rank


def along(axis: int, start: Any, stop: Any, step: Any = None) -> tuple[slice, ...]:
    """The index that slices one axis."""
    return (slice(None),) * axis + (slice(start, stop, step),)
