"""The ways out of a graph, for code that cannot or should not be converted."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, overload

from dy2st.program.host_calls import Returns, check_declaration, conformed
from dy2st.support.reloading import Reloadable


def host_call(fn: Callable[..., Any], /, *args: Any, returns: Returns = None, **kwargs: Any) -> Any:
    """Call `fn` as plain Python each time that a static function gets here.

    `returns` is an `InputSpec`, a class such as `float`, or a tuple of those, and the result is
    checked against it. With None, the result is dropped.
    """
    check_declaration(returns)
    return conformed(fn(*args, **kwargs), returns, fn)


class NotToStatic(Reloadable):
    """A function that static functions call as plain Python."""

    def __init__(self, function: Callable[..., Any], returns: Returns) -> None:
        check_declaration(returns)
        functools.update_wrapper(self, function, updated=())
        self.__wrapped__, self.returns = function, returns

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        result = self.__wrapped__(*args, **kwargs)
        return result if self.returns is None else conformed(result, self.returns, self)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def __reduce__(self) -> str:
        return self.__wrapped__.__qualname__


@overload
def not_to_static(fn: Callable[..., Any], *, returns: Returns = ...) -> NotToStatic: ...
@overload
def not_to_static(*, returns: Returns = ...) -> Callable[[Callable[..., Any]], NotToStatic]: ...
def not_to_static(fn: Any = None, *, returns: Returns = None) -> Any:
    """Make every call to a function a `host_call`.

    Without `returns`, the result's type is worked out from the source. Where it cannot be, the
    result can still be returned, stored, printed or handed to more plain Python.
    """
    if fn is None:
        return functools.partial(not_to_static, returns=returns)
    return NotToStatic(fn, returns)
