"""Makes every call to a static function in one of the plugin's modes."""

from __future__ import annotations

import contextlib
import io
import sys
import threading
import warnings
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import pytest

from dy2st.errors import ConversionError
from dy2st.function import StaticFunction, interceptors
from dy2st.pytest_plugin import branches
from dy2st.pytest_plugin.snapshot import GLOBAL_GENERATORS, Snapshot, frozen
from dy2st.pytest_plugin.summary import Function, Tallies, Tally, tally_of
from dy2st.support.signatures import location_of
from dy2st.testing import failure_report, was_lifted
from dy2st.testing.observing import Observation, disagreements
from dy2st.transforms.wrappers import Transformed

_inner_mode: ContextVar[str | None] = ContextVar("inner_mode", default=None)
"""While a comparison runs, the mode of the static functions that it calls."""


@dataclass
class Call:
    static: StaticFunction
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    tally: Tally


class Modes:
    def __init__(self, tallies: Tallies, watches_branches: bool) -> None:
        self.tallies, self.watches_branches = tallies, watches_branches
        self.probed = weakref.WeakKeyDictionary[StaticFunction, branches.Probed]()
        self.lock = threading.RLock()
        """A comparison redirects output and rewinds objects, which other threads must not see."""
        if watches_branches:
            branches.install()

    def enter(self, mode: str) -> Callable[[], None]:
        """Start a mode, and return the function that ends it."""
        interceptors.append(interceptor := partial(self.intercept, mode))
        return partial(interceptors.remove, interceptor)

    def intercept(
        self, mode: str, static: StaticFunction, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        __tracebackhide__ = True
        call = Call(static, args, kwargs, tally_of(self.tallies, _identity(static)))
        call.tally["calls"] += _inner_mode.get() is None
        mode, traces = _inner_mode.get() or mode, static.cache_info().misses
        try:
            if mode != "compare":
                return self.run(call, mode)
            with self.lock:
                return self.compare(call)
        finally:
            call.tally["traces"] += static.cache_info().misses - traces

    def run(self, call: Call, mode: str, watched: bool = True) -> Any:
        __tracebackhide__ = True
        static, args, kwargs = call.static, call.args, call.kwargs
        if mode == "eager":
            if type(static.__wrapped__) is Transformed:  # a gradient has no plain form
                return static._run(args, kwargs, "numpy")
            return static.__wrapped__(*args, **kwargs)
        if watched and self.watches_branches:
            if static not in self.probed:
                self.probed[static] = branches.Probed(static, call.tally)
            if self.probed[static].has_news(args, kwargs):
                static._program(*args, **kwargs)  # so that its cache_info() stays true
                static = self.probed[static]
        return static._run(args, kwargs, mode)

    def compare(self, call: Call) -> Any:
        """Plain Python and the NumPy back end are rehearsals. The test sees only the last run."""
        __tracebackhide__ = True
        try:
            program, inputs = call.static._program(*call.args, **call.kwargs)
        except ConversionError:
            return self.run(call, "numpy", watched=False)  # it raises, or falls back
        # The graph's inputs include every outside object that the function writes.
        outside = {p.name.lstrip("&"): thing for p, thing in zip(program.graph.body.params, inputs)}
        snapshot = Snapshot([call.args, call.kwargs, *outside.values(), *GLOBAL_GENERATORS])

        def kept(seen: Observation) -> Observation:
            state = {label: snapshot.changes(thing) for label, thing in outside.items()}
            result, arguments, state = frozen((seen.result, seen.arguments, state))
            return Observation(result, seen.error, arguments, seen.printed, state)

        want = kept(self.observe(call, "eager"))
        for backend in ("numpy", "auto"):
            snapshot.restore()
            seen = self.observe(call, backend)
            problems = [*disagreements(want, kept(seen), was_lifted(call.static))]
            if problems:
                snapshot.restore()
                report = failure_report(call.static, backend, problems, call.args, call.kwargs)
                pytest.fail(report)  # which no `except Exception` in the test can swallow
        sys.stdout.write(seen.printed)
        if seen.error is not None:
            raise seen.error
        return seen.result

    def observe(self, call: Call, mode: str) -> Observation:
        result, error, is_rehearsal = None, None, mode != "auto"
        with contextlib.ExitStack() as stack:
            stack.callback(_inner_mode.reset, _inner_mode.set(mode))
            output = stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
            if is_rehearsal:
                stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
                stack.enter_context(warnings.catch_warnings(action="ignore"))
            try:
                result = self.run(call, mode, watched=is_rehearsal)
            except Exception as raised:
                error = raised
        return Observation(result, error, (*call.args, *call.kwargs.values()), output.getvalue())


def _identity(static: StaticFunction) -> Function:
    file, line, _ = location_of(static.__wrapped__) or ("", 0, "")
    return file, line, _name(static)


def _name(function: Any) -> str:
    if isinstance(function, StaticFunction):
        return _name(function.__wrapped__)
    if isinstance(function, Transformed):
        return f"{function.rule.__name__}({', '.join(map(_name, function.functions[:1]))})"
    if isinstance(function, partial):
        return _name(function.func)
    return getattr(function, "__qualname__", type(function).__qualname__)
