"""The functions of SciPy that have no stand-in. They are called back, which is exact.

That has no gradient, so once one has been refused, the next trace tries their source.
"""

from __future__ import annotations

from types import FunctionType
from typing import Any

from dy2st.library.arguments import is_code, parts_within
from dy2st.library.feeding import run_as_python
from dy2st.library.numpy.callbacks import GivesObjects, call_back, can_call_back
from dy2st.library.scipy.sources import try_to_follow
from dy2st.trace.calls import call
from dy2st.trace.discoveries import TraceTwins
from dy2st.trace.exits import Rebuildable
from dy2st.trace.purity import may_be_pure
from dy2st.trace.state import SCOPE, current, rewritten_frames
from dy2st.trace.values.kinds import Opaque


def is_left_to_scipy(callee: Any, arguments: Any) -> bool:
    """One that is given the user's code has to be traced, and so have its helpers."""
    if not (isinstance(callee, FunctionType) and callee.__module__.startswith("scipy.")):
        return False
    callers = (frame.f_globals[SCOPE].get("__name__", "") for frame in rewritten_frames())
    is_helper = next(callers, "").startswith("scipy.")
    return may_be_pure(callee) and not (is_helper or any(map(is_code, parts_within(arguments))))


def _has_objects(arguments: Any) -> bool:
    return any(isinstance(part, Opaque | Rebuildable) for part in parts_within(arguments))


def leave_to_scipy(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A call back can take writes and views, and the other way can take objects."""
    trace = current()
    if can_call_back(function) and not _has_objects((args, kwargs)):
        start = trace.checkpoint()
        try:
            return call_back(function, *args, **kwargs)
        except GivesObjects:
            trace.rollback(start)
    return run_as_python(function, *args, **kwargs)


def follow_or_leave(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    trace = current()
    if not _has_objects((args, kwargs)):
        trace.could_use_twins = True
        if trace.knows(TraceTwins()):
            if (found := call(try_to_follow, function, *args, **kwargs)) is not NotImplemented:
                return found
    return leave_to_scipy(function, *args, **kwargs)
