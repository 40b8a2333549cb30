"""Ctrl-C and lack of memory at run time, for a graph whose program has handlers or writes at stake.

While such a graph runs, what a signal's handler raises is held. The graph polls for it between the
trips of its loops, where the program's state is whole, and raises it there as any other exception.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain
from types import FrameType
from typing import Any, cast

import numpy as np

from dy2st.errors import ConversionError, Location, raise_at
from dy2st.program import recipe_steps

FLAG = np.zeros(1, bool)
"""Set while an exception is held. Compiled code reads it too."""
PATIENCE = 0.5
_SIGNALS = [
    getattr(_signal, name) for name in ("SIGINT", "SIGTERM", "SIGALRM") if hasattr(_signal, name)
]
_held: list[BaseException] = []


class Unhandled(ConversionError):
    """An exception stopped a graph where it could not run handlers or keep its writes.

    Each is of that exception's class too, so that the caller's handlers still take it.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return as_refusal, (self.__cause__, self.reason, self.fix, self.location)


@cache
def _refusal_class(cls: Any) -> type:
    """It is made as a built-in one is, since the user's own class may want other arguments."""
    base: Any = next(it for it in cls.__mro__ if it.__module__ == "builtins")
    return type(f"Unhandled{cls.__name__}", (Unhandled, cls), {"__init__": base.__init__})


def as_refusal(error: BaseException, reason: str, fix: str, location: Location | None) -> Any:
    made = _refusal_class(cast(Any, type(error)))(*error.args)
    vars(made).update(vars(error), reason=reason, fix=fix, location=location, details=())
    made.__cause__ = error
    return made


def _is_the_programs(error: BaseException) -> bool:
    """Whether the graph has raised it, after its handlers and its stores."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    codes = [frame.f_code for frame in frames]
    if raise_at.__code__ not in codes:
        return False
    is_from_a_call = recipe_steps.located.__code__ in codes[: codes.index(raise_at.__code__)]
    return not (is_from_a_call and any(map(_handles_a_signal, frames)))


def _handles_a_signal(frame: FrameType) -> bool:
    """Such a function is given the frame that it has interrupted."""
    given = (it if type(it) is tuple else (it,) for it in frame.f_locals.values())
    return bool(frame.f_back) and any(it is frame.f_back for it in chain.from_iterable(given))


def _is_main_thread() -> bool:
    return _thread.get_ident() == threading.main_thread().ident


def raise_held() -> tuple[()]:
    if _held and _is_main_thread():
        FLAG[0] = False
        raise _held.pop()
    return ()


@dataclass
class Supervisor:
    handlers: dict[type[BaseException], Location | None] = field(default_factory=dict)
    """Where the program would catch each class, or clean up after it, around a long step."""
    holds_signals: bool = False
    has_blind_loop: bool = False
    """Whether a long loop does not poll, so that an exception may be held only for a while."""
    writer: Location | None = None
    """The function, if it writes to anything outside."""

    def run(self, call: Callable[[], Any]) -> Any:
        holds = self.holds_signals and _is_main_thread()
        holder = _Holder(self.has_blind_loop) if holds else None
        try:
            return call()
        except BaseException as error:
            self.refuse_if_cut_short(error)
            raise
        finally:
            if holder:
                holder.release()

    def refuse_if_cut_short(self, error: BaseException) -> None:
        if isinstance(error, ConversionError) or _is_the_programs(error):
            return
        name = type(error).__name__
        for cls, location in self.handlers.items():
            if isinstance(error, cls):
                reason = f"{name} came where the graph could not run this statement's handlers."
                fix = "move the `try` or `with` out of the static function."
                raise as_refusal(error, reason, fix, location)
        if self.writer:
            reason = f"{name} came while this function's writes were unfinished."
            awaited = MemoryError if isinstance(error, MemoryError) else KeyboardInterrupt
            fix = f"to keep them, put its body in a `try` with `except {awaited.__name__}: raise`."
            raise as_refusal(error, reason, fix, self.writer)


class _Holder:
    """Stands in for the signals' handlers until it is released."""

    def __init__(self, is_impatient: bool) -> None:
        self.is_impatient, self.is_overdue = is_impatient, False
        self.timer: threading.Timer | None = None
        found = ((number, _signal.getsignal(number)) for number in _SIGNALS)
        self.handlers = {number: handler for number, handler in found if callable(handler)}
        for number in self.handlers:
            _signal.signal(number, self)

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self.is_overdue:
            self.is_overdue = False
            raise_held()
            return
        try:
            self.handlers[number](number, frame)
        except BaseException as error:
            if _held or _is_in_plain_python(frame):  # a second Ctrl-C does not wait
                _held.clear()
                FLAG[0] = False
                raise
            _held.append(error.with_traceback(None))
            FLAG[0] = True
            if self.is_impatient and not self.timer:
                self.timer = threading.Timer(PATIENCE, partial(self._insist, number))
                self.timer.start()

    def _insist(self, number: Any) -> None:
        self.timer, self.is_overdue = None, True
        _thread.interrupt_main(number)

    def release(self) -> None:
        """What no poll has taken is raised now, as if the signal had come a little later."""
        try:
            if timer := self.timer:
                timer.cancel()
                timer.join()
        finally:
            for number, handler in self.handlers.items():
                if _signal.getsignal(number) is self:
                    _signal.signal(number, handler)
        raise_held()


def _is_in_plain_python(frame: FrameType | None) -> bool:
    """A call whose exception goes to the graph may take long, and can be stopped anywhere."""
    while frame and frame.f_code not in (recipe_steps.attempt.__code__, Supervisor.run.__code__):
        frame = frame.f_back
    return frame is not None and frame.f_code is recipe_steps.attempt.__code__
