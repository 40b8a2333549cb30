"""Registers the stand-ins. What one of them lacks is left to a call back into Python."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from dy2st.library.numpy.callbacks import call_back
from dy2st.library.numpy.twins import without_idle_options
from dy2st.trace.concrete import from_plain
from dy2st.trace.libraries import NO_VALUE
from dy2st.trace.state import current
from dy2st.trace.values.byte_order import copied_from, may_be_swapped
from dy2st.trace.values.kinds import Variable, implements
from dy2st.trace.values.text import keep_options_constant

StandIn = TypeVar("StandIn", bound=Callable[..., Any])

COVERED: list[Any] = []
"""Every NumPy function, method and attribute that has a stand-in."""

_KEEP_BYTE_ORDER = """
    delete diag diagflat fftshift flatten gradient ifftshift imag insert pad ravel
    repeat reshape roll sort take tile
""".split()
"""What these make has the byte order of their first argument."""
_MAY_KEEP_BYTE_ORDER = """
    around block compress extract fix full histogram matrix_power meshgrid nan_to_num round unique
    unwrap
""".split()


_WIDEN_HALVES = ("calculus", "fft", "histograms", "linalg", "quantiles", "statistics")
"""The modules that leave float16 to NumPy, which widens it at steps of its own choosing."""


def _is_half(argument: Any) -> bool:
    dtype = argument.dtype if isinstance(argument, Variable | np.generic) else argument
    return dtype is np.float16 or (
        isinstance(dtype, np.dtype | str) and dtype in ("e", "f2", "float16")
    )


def stands_for(*originals: Any) -> Callable[[StandIn], StandIn]:
    """An option that the stand-in has no parameter for, or raises `NotImplementedError` for, works
    all the same: NumPy's own function is then called at run time.
    """

    def register(stand_in: StandIn) -> StandIn:
        for original in originals:
            implements(original)(backed(stand_in, original))
            COVERED.append(original)
        return stand_in

    return register


def backed(stand_in: Callable[..., Any], original: Any) -> Callable[..., Any]:
    module = (stand_in.func if isinstance(stand_in, partial) else stand_in).__module__

    def attempt(*args: Any, **kwargs: Any) -> Any:
        keep_options_constant((*args, *kwargs.values()))
        start = current().checkpoint()
        kwargs = {name: option for name, option in kwargs.items() if option is not NO_VALUE}
        if current().twin_depth:
            args, kwargs = without_idle_options(args, kwargs)
        try:
            given = [*args, *kwargs.values()]
            if original.__name__ in _MAY_KEEP_BYTE_ORDER and any(map(may_be_swapped, given)):
                raise NotImplementedError
            if any(map(_is_half, given)) and module.endswith(_WIDEN_HALVES):
                raise NotImplementedError
            found = stand_in(*args, **kwargs)
            found = from_plain(found) if isinstance(found, np.ndarray) else found
            return copied_from(found, given[0]) if original.__name__ in _KEEP_BYTE_ORDER else found
        except NotImplementedError:
            pass
        except TypeError as error:
            if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise  # from inside, so the arguments did fit
        current().rollback(start)
        return call_back(original, *args, **kwargs)

    return attempt
