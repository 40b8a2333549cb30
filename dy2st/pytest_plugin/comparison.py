"""One call in the `compare` mode: rehearsed as Python and on NumPy, and then made natively."""

from __future__ import annotations

import contextlib
import io
import logging
import random
import secrets
import sys
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any
from unittest import mock

import numpy as np
import pytest

from dy2st.function import StaticFunction
from dy2st.pytest_plugin.snapshot import GLOBAL_GENERATORS, Snapshot, frozen
from dy2st.testing import failure_report, was_lifted
from dy2st.testing.observing import Observation, disagreements, with_noise
from dy2st.testing.rounding import Tolerance, has_floats, nudged

inner_mode: ContextVar[str | None] = ContextVar("inner_mode", default=None)
"""While a comparison runs, the mode of the static functions that it calls."""

REAL = "auto"
"""The mode of the one run that the test sees."""


class Comparison:
    def __init__(
        self,
        static: StaticFunction,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        run: Callable[[str, tuple[Any, ...], dict[str, Any]], Any],
    ) -> None:
        self.static, self.args, self.kwargs, self.run = static, args, kwargs, run
        program, inputs = static._program(*args, **kwargs)
        # The graph's inputs include every outside object that the function writes.
        names = (param.name.lstrip("&") for param in program.graph.body.params)
        self.outside = dict(zip(names, inputs))
        self.roots = [args, kwargs, *self.outside.values(), *GLOBAL_GENERATORS]
        self.before, self.seed = Snapshot(self.roots), secrets.randbits(128)
        self.is_repeatable = not any(isinstance(it, Iterator) for it in self.before.things())
        """False if plain Python cannot be made to do the same twice, so that nothing compares."""

    def outcome(self, tolerance: Tolerance) -> Any:
        __tracebackhide__ = True
        if not self.is_repeatable:
            return self.run(REAL, self.args, self.kwargs)
        want = self.kept(self.observe("eager", self.args, self.kwargs))
        for backend in ("numpy", REAL):
            self.before.restore()
            seen = self.observe(backend, self.args, self.kwargs)
            if problems := self.problems(want, self.kept(seen), tolerance):
                self.before.restore()
                report = failure_report(self.static, backend, problems, self.args, self.kwargs)
                pytest.fail(report)  # which no `except Exception` in the test can swallow
        sys.stdout.write(seen.printed)
        if seen.error is not None:
            raise seen.error
        return seen.result

    def problems(self, want: Observation, got: Observation, tolerance: Tolerance) -> list[str]:
        """Plain Python gets to show that it reads a clock, say, or that its sums cancel."""
        lifted = was_lifted(self.static)
        if not self.is_repeatable or not any(disagreements(want, got, lifted, tolerance)):
            return []
        after = Snapshot(self.roots)
        self.is_repeatable = not any(disagreements(want, self.again(), False, Tolerance(0, 0)))
        self.before.restore()
        tolerance = with_noise(tolerance, want, self.before.things(), self.again)
        after.restore()
        return [*disagreements(want, got, lifted, tolerance)] if self.is_repeatable else []

    def again(self, generator: np.random.Generator | None = None) -> Observation:
        """Plain Python once more. A generator changes the last bits of its inputs."""
        self.before.restore()
        args, kwargs = self.args, self.kwargs
        if generator is not None:
            arrays = [it for it in self.before.things() if has_floats(it) and _is_writeable(it)]
            for array in arrays:
                array[...] = nudged(array, generator)
            args = tuple(it if _is_writeable(it) else nudged(it, generator) for it in args)
        return self.kept(self.observe("eager", args, kwargs))

    def kept(self, seen: Observation) -> Observation:
        state = {label: self.before.changes(thing) for label, thing in self.outside.items()}
        result, arguments, state = frozen((seen.result, seen.arguments, state))
        return Observation(result, seen.error, arguments, seen.printed, state)

    def observe(self, mode: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Observation:
        result, error = None, None
        with contextlib.ExitStack() as stack:
            stack.callback(inner_mode.reset, inner_mode.set(mode))
            stack.enter_context(_entropy_from(self.seed))
            output = stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
            if mode != REAL:
                stack.enter_context(_unheard())
            try:
                result = self.run(mode, args, kwargs)
            except Exception as raised:
                error = raised
        return Observation(result, error, (*args, *kwargs.values()), output.getvalue())


def _is_writeable(thing: Any) -> bool:
    return isinstance(thing, np.ndarray) and thing.flags.writeable


def _entropy_from(seed: int) -> contextlib.AbstractContextManager[Any]:
    """Each run's unseeded NumPy generators get the same seeds."""
    return mock.patch.object(np.random.bit_generator, "randbits", random.Random(seed).getrandbits)


@contextlib.contextmanager
def _unheard() -> Iterator[None]:
    """A warning is still raised if the filters say so, and other threads still log."""
    call_handlers = logging.Logger.callHandlers

    def unless_rehearsing(logger: logging.Logger, record: logging.LogRecord) -> None:
        if inner_mode.get() is None:
            call_handlers(logger, record)

    with (
        contextlib.redirect_stderr(io.StringIO()),
        warnings.catch_warnings(record=True),
        mock.patch.object(logging.Logger, "callHandlers", unless_rehearsing),
    ):
        yield
