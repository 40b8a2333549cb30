"""Makes a graph report NumPy's floating-point errors, where the program or its caller would notice.

After each library call that the user's code makes, the graph tests whether a step of it may have
gone wrong. If so, the library's own function runs on the same arguments, from the user's line. So
the report is NumPy's, whatever a stand-in or a pass has done, and the value stays the graph's.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from dy2st.autodiff.reverse import observing
from dy2st.escapes import host_call
from dy2st.graph.ir import Constant, Node, Value
from dy2st.graph.ops.control import FALSE, TRUE, host, select
from dy2st.graph.ops.elementwise import isnan, logical_not
from dy2st.program import error_state
from dy2st.program.error_state import KINDS, LENIENT, Policy
from dy2st.program.recipe import HostCall, Literal
from dy2st.trace.boundary.polling import attempt_if
from dy2st.trace.boundary.suspects import Step, any_not_finite, either, somewhere
from dy2st.trace.callbacks import snapshot
from dy2st.trace.concrete import is_concrete, to_plain
from dy2st.trace.control.branches import branch, emit_check, is_caught, refuse_unless
from dy2st.trace.discoveries import SkipHandlers
from dy2st.trace.exits import RecipeWriter
from dy2st.trace.state import SCOPE, Box, Checkpoint, Raised, current, user_frame, user_location
from dy2st.trace.values.kinds import (
    IMPLEMENTATIONS,
    Array,
    Choice,
    Opaque,
    class_of,
    exception,
    is_number,
    narrow,
    wrap,
)


class FloatErrors:
    def __init__(self, policy: Policy) -> None:
        self.policy, self.is_idle = policy, policy == LENIENT
        self.settings = {kind: Box(None) for kind in KINDS}
        """What `np.seterr` has set."""
        self.overrides: dict[str, Any] = {}
        """The options of the enclosing `np.errstate` blocks."""
        self.own_actions: frozenset[str] = frozenset()
        """Those of the program's own warnings filters that are in force."""
        self._scopes: dict[int, Value] = {}

    @contextmanager
    def overriding(self, options: dict[str, Any]) -> Iterator[None]:
        previous, self.overrides = self.overrides, self.overrides | options
        self.is_idle &= all(mode == "ignore" for mode in options.values())
        try:
            yield
        finally:
            self.overrides = previous

    def noticed(self) -> dict[str, set[str]]:
        """For each kind of error that could be noticed here, the modes that it may have."""
        found, unnoticed = {}, {"ignore"} if self.policy.actions else {"ignore", "warn"}
        for kind, callers in zip(KINDS, self.policy.modes):
            setting = self.settings[kind].content
            options = setting.options if isinstance(setting, Choice) else [setting]
            if modes := {self.overrides.get(kind) or it or callers for it in options} - unnoticed:
                found[kind] = modes
        return found

    def examine(
        self,
        steps: list[Step],
        start: Checkpoint,
        result: Any,
        function: Any,
        args: Any,
        kwargs: Any,
    ) -> None:
        """After a call whose stand-in took these steps."""
        noticed, can_see = self.noticed(), current().builder.can_see
        if not ((noticed or self.policy.actions) and (steps or _is_folded(result))):
            return
        if all(is_number(it) and class_of(it) is int for it in (result, *args)):
            return  # whatever steps it took, it was Python's own arithmetic
        if function is operator.setitem:  # to keep the old array would be to copy it
            if not isinstance(target := narrow(args[0]), Array):
                return
            function, args = np.array, (args[2], target.dtype)
        options = {name: option for name, option in kwargs.items() if name != "out"}
        args, options = _as_it_was(start, (args, options))
        kwargs = snapshot(kwargs) | options
        if is_concrete(given := (args, tuple(kwargs.values()))):
            plain, values = to_plain(given)
            test: Value = Constant(
                error_state.complains(function, plain, dict(zip(kwargs, values)))
            )
        else:
            test = either(
                step.is_suspect("under" in noticed) if all(map(can_see, step.outputs)) else TRUE
                for step in steps
                if noticed or step.drops_imaginary_part()
            )
            if noticed and not steps and isinstance(result, np.inexact):  # as for an empty median
                test = Constant(not np.isfinite(result))
        self._report(test, error_state.repeat_at, function, args, kwargs)

    def refuse_on_error(self, step: Step) -> None:
        """For a loaded function, which has no NumPy call to repeat."""
        noticed = self.noticed()
        can_raise = "error" in self.policy.actions or any(it != {"warn"} for it in noticed.values())
        if noticed and can_raise and step.may_fail():
            refuse_unless(
                logical_not(step.is_suspect("under" in noticed, closely=True)),
                "A loaded function cannot report the floating-point error that may have come here.",
                'call it under np.errstate(all="ignore"), and test the result with np.isfinite.',
            )

    def noting_slopes(self) -> AbstractContextManager[None]:
        """Have the derivatives emitted meanwhile note where a slope ceases to be finite."""
        return observing(_note_slope if self.noticed() else None)

    def report_slopes(self, gradients: Iterable[Value]) -> None:
        """What was noted is no error if it was masked on its way to the gradients."""
        if self.noticed():
            self._report(TRUE, error_state.report_slope, wrap(any_not_finite(gradients)))

    def _report(self, test: Value, reporter: Any, *arguments: Any) -> None:
        if test == FALSE:
            return
        modes = set[str]().union(*self.noticed().values())
        arguments = (Literal(user_location()), self._scope(), self.overrides, *arguments)
        if modes & {"call", "log"}:  # the user's handler may read and write anything
            as_python = IMPLEMENTATIONS[host_call]
            return branch(test, lambda: as_python(reporter, *arguments), lambda: None)
        failed, error = attempt_if(test, "a report", reporter, *arguments)

        def raising() -> None:
            raise Raised(error)

        classes: list[type[Exception]] = [FloatingPointError] if "raise" in modes else []
        classes += [np.exceptions.ComplexWarning] if "error" in self.policy.actions else []
        if not any(is_caught(exception(cls)) for cls in classes):
            emit_check(logical_not(failed), error, implicit=True)
        elif current().knows(SkipHandlers()):
            refuse_unless(
                logical_not(failed),
                "A floating-point error came, whose way to its handler cannot be converted.",
                "shorten the body of the `try` or `with`, or move it out of the static function.",
            )
        else:
            current().polling.has_polled = True
            branch(failed, raising, lambda: None)

    def _scope(self) -> Any:
        if (frame := user_frame()) is None:
            return {}
        scope = frame.f_globals[SCOPE]
        if id(scope) not in self._scopes:
            self._scopes[id(scope)] = current().outside.module_input(scope)
        return Opaque(self._scopes[id(scope)], dict)


def _note_slope(node: Node, cotangents: Sequence[Value | None], changes: Sequence[Any]) -> None:
    changes = [change for change in changes if isinstance(change, Value)]
    if not (changes and Step(node.op, node.inputs, node.attrs, node.outputs).may_fail()):
        return

    def note() -> list[Value]:
        writer = RecipeWriter()
        is_nan = either(somewhere(isnan(change)) for change in changes)
        action = writer.apply(error_state.note_slope, Literal(node.location), is_nan)
        return host(*writer.operands, function=HostCall(action), types=())

    given = [cotangent for cotangent in cotangents if cotangent is not None]
    select(any_not_finite(changes) & logical_not(any_not_finite(given)), note, list, [])


def _is_folded(result: Any) -> bool:
    """Whether NumPy may have computed a result while it was traced."""
    if isinstance(result, Array):
        return isinstance(result.buffer.content, Constant)
    return (
        isinstance(result, np.generic) or isinstance(result, tuple) and any(map(_is_folded, result))
    )


def _as_it_was(start: Checkpoint, value: Any) -> Any:
    trace = current()
    now = trace.checkpoint()
    for box, content in reversed(trace.trail[start.trail :]):
        box.set(content)
    copy = snapshot(value)
    trace.undo(now)
    return copy
