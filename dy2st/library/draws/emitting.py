"""Emits a draw: one that back ends know, or else a call of the user's own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from dy2st.graph.ir import Value, as_value
from dy2st.graph.ops.control import TRUE, as_test, host
from dy2st.graph.ops.elementwise import logical_not
from dy2st.graph.ops.reductions import everywhere
from dy2st.graph.types import OBJECT, ArrayType
from dy2st.program.draws import Draw, rehearse
from dy2st.trace.boundary.effects import call_library
from dy2st.trace.boundary.polling import attempt_if
from dy2st.trace.control.branches import branch
from dy2st.trace.purity import GENERATORS
from dy2st.trace.state import Raised, current
from dy2st.trace.values.facts import known
from dy2st.trace.values.kinds import Opaque, class_of, fail, implements, wrap


def drawn(action: Draw, rng: Any, operands: Sequence[Any], kind: ArrayType) -> Value:
    if not (isinstance(rng, Opaque) and issubclass(rng.cls, action.owner)):
        fail(TypeError, f"`{action}` does not apply to a '{class_of(rng).__name__}' object")
    current().outside.advanced.add(GENERATORS)
    return host(rng.value, *map(as_value, operands), function=action, types=(kind,))


def called_back(method: Any, args: Any, kwargs: dict[str, Any], kind: ArrayType) -> Any:
    current().outside.advanced.add(GENERATORS)
    return wrap(call_library(method, args, kwargs, [kind])[0])


def validate(is_usual: Value, owner: type, method: str, args: Any, kwargs: dict[str, Any]) -> None:
    """NumPy is the judge of any parameters that are not plainly valid."""
    if (is_usual := known(as_test(everywhere(is_usual)))) == TRUE:
        return
    call = rehearse, owner, method, args, kwargs
    failed, error = attempt_if(logical_not(is_usual), f"the test of `{method}`'s parameters", *call)

    def raising() -> None:
        raise Raised(error)

    branch(failed, raising, lambda: None)


def define(owners: Sequence[type], names: str, stand_in: Callable[..., Any], *fixed: Any) -> None:
    """The stand-in is given the class and the method's name first."""
    for owner in owners:
        for name in names.split():
            if method := getattr(owner, name, None):
                implements(method)(partial(stand_in, owner, name, *fixed))


def seed(owner: Any, name: str, /, *args: Any, **kwargs: Any) -> None:
    current().outside.advanced.add(GENERATORS)
    call_library(getattr(owner, name), args, kwargs)


def construct(owner: Any, name: str, cls: type | None, /, *args: Any, **kwargs: Any) -> Opaque:
    maker = getattr(owner, name)
    return Opaque(call_library(maker, args, kwargs, [OBJECT])[0], cls or maker)
