"""The user's leave to export a function without its messages, and with its errors as failures."""

from __future__ import annotations

from collections.abc import Callable
from functools import update_wrapper
from typing import Any

from dy2st.support.liftable import Liftable


class Lenient(Liftable):
    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function, updated=())
        self._input_spec = getattr(function, "_input_spec", None)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)

    def lifted_into(self, outside: Any, path: Any) -> Any:
        outside.trace.is_lenient |= not outside.trace.tailors()  # a call from Python loses nothing
        return outside.attribute(path, self, "__wrapped__", path.label)
