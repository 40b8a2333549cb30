"""Python's truth test, as a graph value."""

from __future__ import annotations

import enum
from typing import Any

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import as_test
from dy2st.graph.ops.elementwise import equal
from dy2st.trace.calls import call
from dy2st.trace.control.branches import require
from dy2st.trace.merge.lifting import is_exact
from dy2st.trace.python.objects import checked_result, special_method
from dy2st.trace.state import Box
from dy2st.trace.values.facts import known
from dy2st.trace.values.kinds import (
    IMPLEMENTATIONS,
    Array,
    Choice,
    Composite,
    Lifted,
    Opaque,
    Ref,
    Scalar,
    class_of,
    implements,
    narrow,
    number_value,
    run_at_trace_time,
    unsupported,
    wrap,
)


def truth(value: Any) -> Value:
    value = narrow(value)
    if isinstance(value, Lifted) and is_exact(value):
        value = value.promoted
    if isinstance(value, Scalar):
        return known(value.value)
    if isinstance(value, Choice | Array | Box | Composite | Opaque) or _decides_itself(value):
        return known(number_value(call(_bool, value)))
    return Constant(run_at_trace_time(bool, value))


def _decides_itself(value: Any) -> bool:
    """For an enum or a named tuple: whether the user's own method gives its truth."""
    is_constant = isinstance(value, tuple | enum.Enum)
    return is_constant and any(special_method(value, name) for name in ("__bool__", "__len__"))


def only_element(array: Array, cls: type[Exception], problem: str) -> Value:
    for size in array.window.shape:
        require(equal(size, 1), cls, problem)
    return views.read(array.read(), views.Window.of([None] * array.ndim, []))


@implements(bool)
def _bool(value: Any = False) -> Any:
    if isinstance(value, Array):
        problem = "The truth value of an array with more than one element is ambiguous."
        return wrap(as_test(only_element(value, ValueError, f"{problem} Use a.any() or a.all()")))
    if not (isinstance(value, Box | Composite | Opaque) or _decides_itself(value)):
        return wrap(truth(value))
    if (method := special_method(value, "__bool__")) is not None:
        return checked_result(method, bool)
    if special_method(value, "__len__") is not None or hasattr(class_of(value), "__len__"):
        return wrap(truth(IMPLEMENTATIONS[len](value)))
    if hasattr(cls := class_of(value), "__bool__") and not isinstance(value, Ref):
        unsupported(f"The truth of a {cls.__name__}")
    return True
