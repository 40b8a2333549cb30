"""Running a callee whose source is traced."""

from __future__ import annotations

import types
from typing import Any

from dy2st.errors import NeedsConstants
from dy2st.trace.state import Box, current, refuse
from dy2st.trace.values.kinds import fail

MAX_CALL_DEPTH = 120


def call_traced(function: types.FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    trace = current()
    if trace.call_depth >= MAX_CALL_DEPTH:
        refuse(
            f"Calls nest more than {MAX_CALL_DEPTH} deep, as recursion on the data does.",
            "write it as a `while` loop.",
            cls=NeedsConstants,
        )
    trace.call_depth += 1
    try:
        result = function(*args, **kwargs)
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next is None:
            fail(TypeError, *error.args)  # the arguments do not fit the parameters
        raise
    finally:
        trace.call_depth -= 1
    if isinstance(result, types.GeneratorType) and result not in trace.generators:
        trace.generators[result] = Box(0), 0
    return result
