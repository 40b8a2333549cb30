"""Makes every call to a static function in one of the plugin's modes."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from dy2st.errors import ConversionError
from dy2st.function import StaticFunction, interceptors
from dy2st.pytest_plugin.branches import Probed
from dy2st.pytest_plugin.comparison import REAL, Comparison, inner_mode
from dy2st.pytest_plugin.summary import Function, Tallies, Tally, tally_of
from dy2st.support.signatures import location_of
from dy2st.testing.rounding import Tolerance
from dy2st.transforms.wrappers import Transformed

Args = tuple[Any, ...]
Kwargs = dict[str, Any]


class Modes:
    def __init__(self, tallies: Tallies, watches_branches: bool) -> None:
        self.tallies, self.watches_branches = tallies, watches_branches
        self.probed = weakref.WeakKeyDictionary[StaticFunction, Probed]()
        self.lock = threading.RLock()
        """A comparison redirects output and rewinds objects, which other threads must not see."""

    @contextmanager
    def entered(self, mode: str, rtol: float | None, atol: float | None) -> Iterator[None]:
        interceptors.append(interceptor := partial(self.intercept, mode, Tolerance(rtol, atol)))
        try:
            yield
        finally:
            interceptors.remove(interceptor)

    def intercept(
        self, mode: str, tolerance: Tolerance, static: StaticFunction, args: Args, kwargs: Kwargs
    ) -> Any:
        __tracebackhide__ = True
        tally = tally_of(self.tallies, _identity(static))
        tally["calls"] += inner_mode.get() is None
        mode, traces = inner_mode.get() or mode, static.cache_info().misses
        run = partial(self.run, static, tally)
        try:
            if mode != "compare":
                return run(mode, args, kwargs)
            with self.lock:
                try:
                    comparison = Comparison(static, args, kwargs, run)
                except ConversionError:
                    comparison = None
                if comparison is None:
                    return static._run(args, kwargs, "numpy")  # it raises, or falls back
                try:
                    return comparison.outcome(tolerance)
                finally:
                    tally["uncompared"] += not comparison.is_repeatable
        finally:
            tally["traces"] += static.cache_info().misses - traces

    def run(
        self, static: StaticFunction, tally: Tally, mode: str, args: Args, kwargs: Kwargs
    ) -> Any:
        __tracebackhide__ = True
        if mode == "eager":
            if type(static.__wrapped__) is Transformed:  # a gradient has no plain form
                return static._run(args, kwargs, "numpy")
            return static.__wrapped__(*args, **kwargs)
        if self.watches_branches and mode != REAL:
            if static not in self.probed:
                self.probed[static] = Probed(static, tally)
            if self.probed[static].has_news(args, kwargs):
                static._program(*args, **kwargs)  # so that its cache_info() stays true
                static = self.probed[static]
        return static._run(args, kwargs, mode)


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
