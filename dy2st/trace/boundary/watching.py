"""Follows the library calls that the user's code makes, for the errors that only a repeat can tell.

A stand-in gives a function's value, but neither its warnings nor the wording of its exceptions.
Where the program could notice those, the graph runs the function itself on the same arguments.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass, field
from functools import cache
from types import FrameType, GeneratorType
from typing import Any

import numpy as np

from dy2st.graph.ir import Op, Value
from dy2st.graph.ops.control import check, host, poll
from dy2st.graph.types import OBJECT
from dy2st.program import recipe
from dy2st.program.error_state import LENIENT, Policy
from dy2st.trace.boundary.float_errors import FloatErrors
from dy2st.trace.boundary.polling import POLL, Polling
from dy2st.trace.boundary.suspects import Step
from dy2st.trace.discoveries import FilterWarnings
from dy2st.trace.exits import RecipeWriter
from dy2st.trace.functions import Unconverted
from dy2st.trace.libraries import is_library
from dy2st.trace.state import Box, Trace, current, user_frame
from dy2st.trace.values.kinds import IMPLEMENTATIONS, Composite, Deferred, Opaque, Ref


@dataclass
class _Call:
    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    frame: FrameType | None
    steps: list[Step] = field(default_factory=list)
    can_repeat: bool = True


def watch(trace: Trace, policy: Policy | None) -> None:
    """Prepare the current trace for a caller's policy, or with None for the tools."""
    modes, actions = policy or LENIENT
    trace.for_calls, trace.watcher, trace.polling = policy is not None, Watcher(), Polling()
    own = {found.action for found in trace.discoveries if isinstance(found, FilterWarnings)}
    trace.float_errors = FloatErrors(Policy(modes, actions | own))


class Watcher:
    def __init__(self) -> None:
        self.reads_errors = False
        """Whether an enclosing handler takes its exception by name."""
        self._open: _Call | None = None

    @property
    def is_idle(self) -> bool:
        return not self.reads_errors and current().float_errors.is_idle

    def call(self, function: Any, stand_in: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        trace, outer = current(), self._open
        if self.is_idle or (outer and outer.frame is user_frame()):
            return stand_in(*args, **kwargs)
        if outer:  # a library function has called the user's code in turn
            outer.can_repeat = False
        function = _operators().get(stand_in) or (function if _is_librarys(function) else None)
        is_watched = function and all(map(_is_data, (*args, *kwargs.values())))
        call = self._open = _Call(function, args, kwargs, user_frame()) if is_watched else None
        start, trace.builder.on_emit = trace.checkpoint(), self._observe
        try:
            result = stand_in(*args, **kwargs)
            self._open = None
            if call and call.can_repeat and function not in (operator.getitem, getattr):
                trace.float_errors.examine(call.steps, start, result, function, args, kwargs)
            return result
        finally:
            self._open = outer

    def _observe(self, op: Op, inputs: list[Value], attrs: Any, outputs: list[Value]) -> None:
        if self._open is None:
            return
        if op.effect:  # a call back makes its own report
            self._open.can_repeat &= op in (check, poll) or repr(attrs.get("function")) == POLL
        elif (step := Step(op, inputs, attrs, outputs)).may_fail():
            self._open.steps.append(step)

    def reworded(self, error: Any) -> Any:
        """The exception that the function under way would raise, in place of its stand-in's."""
        call, builder = self._open, current().builder
        if not (self.reads_errors and call and call.can_repeat and call.frame is user_frame()):
            return error
        if not isinstance(error, Deferred) or error.cls in (KeyError, StopIteration):
            return error
        given = (*call.args, *call.kwargs.values())
        if any(isinstance(it, Ref) and it.born == 0 and it.cls is not list for it in given):
            return error  # to copy it would be to guard all that it holds
        if not current().tailors():
            return error
        writer = RecipeWriter(by_value=True)
        parts = error, call.function, call.args, call.kwargs
        action = recipe.HostCall(writer.apply(_own_error, *parts), name="the wording of an error")
        attrs = {"function": action, "types": (OBJECT,)}
        return Opaque(builder.append(host, writer.operands, [OBJECT], attrs).output, error.cls)


def _own_error(ours: Exception, function: Any, args: Any, kwargs: Any) -> tuple[Exception]:
    try:
        with np.errstate(all="ignore"):
            function(*args, **kwargs)
    except type(ours) as error:
        return (error.with_traceback(None),)
    return (ours,)  # the copies of the arguments differ, as in being writeable


@cache
def _operators() -> dict[Any, Any]:
    """Rewritten code asks for an operator by its stand-in."""
    functions = filter(callable, (*vars(operator).values(), abs, unpacking))
    return {IMPLEMENTATIONS[f]: f for f in functions if f in IMPLEMENTATIONS}


def unpacking(items: Any, count: int, star: int | None = None) -> None:
    """What Python does for `a, *b = items`."""
    targets = "".join("*_," if position == star else "_," for position in range(count))
    exec(f"[{targets}] = items", {"items": items})


def _is_librarys(function: Any) -> bool:
    owner = getattr(function, "__objclass__", function)
    module = "numpy" if isinstance(owner, np.ufunc) else getattr(owner, "__module__", None)
    return module is not None and not module.startswith("dy2st") and is_library(module)


def _is_data(value: Any) -> bool:
    if isinstance(value, Box | Composite | Opaque | GeneratorType):
        return isinstance(value, Ref) and "__call__" not in dir(value.cls)
    return isinstance(value, type | np.ufunc) or not (
        callable(value) or isinstance(value, Unconverted)
    )
