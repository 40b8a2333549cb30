"""Finds out whether a library call has an effect, without letting it have one.

The call runs on copies of its arguments, under a profiler that stops it before it reaches the
operating system, a logger or the user's own code.
"""

from __future__ import annotations

import copy
import cProfile
import io
import pickle
import random
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from dy2st.program.guard import holds
from dy2st.support.settings import no_warnings
from dy2st.trace.libraries import is_installed, is_library

_SYSTEM = {"_io", "io", "posix", "nt", "_socket", "select", "_signal", "_posixsubprocess", "fcntl"}
_HARMLESS = {"fspath", "stat", "lstat", "getcwd", "readlink", "urandom", "getpid", "text_encoding"}
_READING = {"open", "read", "readline", "readinto", "readable", "peek", "seek", "tell", "close"}
_READING |= {"__enter__", "__exit__", "seekable", "fileno", "fstat", "listdir", "scandir", "access"}
_EFFECTS = {"print", "input", "sleep", "start_new_thread", "start_joinable_thread", "breakpoint"}


class _Effect(BaseException):
    pass


@dataclass(frozen=True)
class Rehearsal:
    has_effect: bool
    results: tuple[Any, ...] = ()
    """What it gave, if it got that far."""
    is_volatile: bool = False
    """Whether it gave something else the second time, as a clock does."""
    is_shared: bool = False
    """Whether it gave the very same object the second time."""
    kept: tuple[bool, ...] = ()
    """For each argument, whether the result holds it."""
    warns: bool = False


@contextmanager
def _stopping_effects(may_read_files: bool) -> Iterator[list[Any]]:
    """It gives a list, which stays empty unless there is a warning."""
    importing: list[FrameType] = []
    warned: list[Any] = []
    outlets = "Logger.handle", *(f"{type(it).__name__}.write" for it in (sys.stdout, sys.stderr))

    def profile(frame: FrameType, event: str, callee: Any) -> None:
        if importing:
            importing[:] = () if event == "return" and frame is importing[0] else importing
        elif event == "call":
            module = frame.f_globals.get("__name__", "")
            if "importlib" in module:
                importing.append(frame)
            elif _is_users(module, frame) or frame.f_code.co_qualname in outlets:
                raise _Effect
        elif event == "c_call" and _is_effect(callee, may_read_files):
            raise _Effect
        elif event == "c_call" and callee is warnings.warn:
            warned.append(callee)

    previous = sys.getprofile()
    sys.setprofile(profile)
    try:
        yield warned
    finally:
        sys.setprofile(previous if callable(previous) else None)
        if isinstance(previous, cProfile.Profile):
            previous.enable()


def _is_users(module: str, frame: FrameType) -> bool:
    is_generated = frame.f_code.co_filename == "<string>"  # by `dataclasses` or `namedtuple`
    return not (is_generated or is_library(module) or is_installed(module))


def _is_effect(callee: Any, may_read_files: bool) -> bool:
    name, owner = callee.__name__, callee.__self__
    if isinstance(owner, io.StringIO | io.BytesIO):
        return owner is sys.stdout or owner is sys.stderr
    if (callee.__module__ or type(owner).__module__) in _SYSTEM or isinstance(owner, io.IOBase):
        return not (name in _HARMLESS or name[0] == "_" or (may_read_files and name in _READING))
    return name in _EFFECTS


def rehearse_read(function: Any, args: Any, kwargs: dict[str, Any]) -> Rehearsal:
    """For what is a read by Python's conventions, so that it needs no copies."""
    try:
        with no_warnings(), np.errstate(all="ignore"), _stopping_effects(True) as warned:
            results = [function(*args, **kwargs) for _ in range(2)]
    except _Effect:
        return Rehearsal(True)
    except Exception:
        return Rehearsal(False)
    return replace(_outcome(results, args, kwargs), warns=bool(warned))


def _outcome(results: list[Any], args: Any, kwargs: dict[str, Any]) -> Rehearsal:
    first, second = results
    kept = tuple(holds(first, argument) for argument in (*args, *kwargs.values()))
    return Rehearsal(False, (first,), is_shared=first is second, kept=kept)


def rehearse(function: Any, args: Any, kwargs: dict[str, Any]) -> Rehearsal:
    streams = np.random.get_state(legacy=False), random.getstate()
    try:
        with _stopping_effects(may_read_files=False):
            function, args, kwargs = given = copy.deepcopy((function, args, kwargs))
            before = _state(given)
    except (Exception, _Effect):  # it holds a file or a lock, and is there for its effects
        return Rehearsal(has_effect=True)
    results, has_effect = [], False
    try:
        with no_warnings(), np.errstate(all="ignore"), _stopping_effects(False) as warned:
            results.append(function(*args, **kwargs))
            if not (has_effect := _state(given) != before):
                results.append(function(*args, **kwargs))
    except _Effect:
        has_effect = True
    except Exception:
        pass
    if _differ(streams, (np.random.get_state(legacy=False), random.getstate())):
        has_effect = True
        np.random.set_state(streams[0])
        random.setstate(streams[1])
    if has_effect or len(results) < 2:
        return Rehearsal(has_effect, tuple(results[:1]))
    return replace(
        _outcome(results, args, kwargs), is_volatile=_differ(*results), warns=bool(warned)
    )


class _ByValue(pickle.Pickler):
    """Equal for equal states, whichever strings happen to be one object."""

    def persistent_id(self, thing: Any) -> Any:
        if isinstance(thing, type | FunctionType | ModuleType | re.Match):
            return f"code {id(thing)}"
        return (
            f"text {thing!a}"
            if type(thing) is str and thing[:5] not in ("text ", "code ")
            else None
        )

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
            return tuple, ((str(thing.dtype), thing.shape, thing.tobytes()),)
        return NotImplemented


def _state(thing: Any) -> bytes:
    _ByValue(stream := io.BytesIO()).dump(thing)
    return stream.getvalue()


def _differ(first: Any, second: Any) -> bool:
    try:
        return _state(first) != _state(second)
    except Exception:
        return False
