"""The graphs of one function: finds the one that serves a call, or traces another."""

from __future__ import annotations

import logging
import os
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias

from dy2st.backends import Executable
from dy2st.caching.build_lock import BuildLock
from dy2st.caching.relatives import NOBODY, relatives_in, rerooted
from dy2st.errors import ConversionError
from dy2st.program import Target
from dy2st.program.error_state import LENIENT, Policy
from dy2st.program.guard import Fetch
from dy2st.spec import InputSpec
from dy2st.support.liftable import Liftable
from dy2st.support.signatures import location_of, positional_names

if TYPE_CHECKING:
    from dy2st.program import Program
    from dy2st.trace.boundary.sizes import History

log = logging.getLogger("dy2st")

MANY_TRACES = 8
MAX_GRAPHS = 512
"""Past this the oldest is dropped, since a process can map only so many libraries."""


@dataclass
class Entry:
    program: Program
    fetch: Fetch
    policies: tuple[Policy | None, ...]
    """Of the callers whom it serves. None stands for the tools that read, save and export it."""
    runs: dict[str | None, Executable] = field(default_factory=dict)


Match: TypeAlias = tuple[Entry, tuple[Any, ...]]
"""The entry that serves a call, and the graph's inputs for that call."""


class GraphCache:
    def __init__(
        self,
        function: Callable[..., Any],
        input_spec: Sequence[InputSpec | None],
        on_many_traces: Callable[[int, str], None],
    ) -> None:
        self.function, self.input_spec, self.on_many_traces = function, input_spec, on_many_traces
        self.entries: list[Entry] = []
        """The newest first."""
        self.history: History = {}
        self.target: Target = None
        self.hits, self.misses, self.lock = 0, 0, BuildLock()

    def find(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], policy: Policy | None
    ) -> Match | None:
        for entry in self.entries:
            if policy in entry.policies and (inputs := entry.fetch(args, kwargs)) is not None:
                self.hits += 1
                return entry, inputs
        return None

    def find_or_trace(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], policy: Policy | None = None
    ) -> Match:
        with self.lock:
            if found := self.find(args, kwargs, policy):
                return found
            found = self._inherit(args, kwargs, policy) or self._trace(args, kwargs, policy)
            self.entries, self.misses = [found[0], *self.entries][:MAX_GRAPHS], self.misses + 1
            return found

    def relatives(self) -> deque[Entry] | None:
        family = self.function.family() if isinstance(self.function, Liftable) else None
        settings = repr(self.input_spec), self.target, os.environ.get("DY2ST_BACKEND")
        with suppress(TypeError):  # an option that cannot be hashed
            return None if family is None else relatives_in((family, *settings))
        return None

    def _inherit(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], policy: Policy | None
    ) -> Match | None:
        for relative in [*(policy and self.relatives() or ())]:
            if policy in relative.policies:
                program = rerooted(relative.program, NOBODY, self.function)
                if (inputs := (fetch := program.guard.compile())(args, kwargs)) is not None:
                    return replace(relative, program=program, fetch=fetch), inputs
        return None

    def _trace(self, args: tuple[Any, ...], kwargs: dict[str, Any], policy: Policy | None) -> Match:
        # Late, so that the native runtime compiles meanwhile.
        from dy2st.library.resolver import resolve
        from dy2st.trace.driver import Request, trace_call

        log.info("tracing %r", self.function)
        alike = [entry for entry in self.entries if policy in entry.policies]
        if (count := len(alike)) >= MANY_TRACES:
            changed = alike[0].program.guard.compile(blame=True)(args, kwargs)
            self.on_many_traces(count, changed)
        names = positional_names(self.function)
        names += [f"args[{k}]" for k in range(len(names), len(args))]
        specs, location = self._specs(names), location_of(self.function)
        program = trace_call(
            Request(
                self.function,
                args,
                kwargs,
                names,
                specs,
                self.history,
                location,
                policy,
                self.target,
            ),
            resolve,
        )
        is_shared = policy in (None, LENIENT) and not program.depends_on_use
        entry = Entry(program, program.guard.compile(), (None, LENIENT) if is_shared else (policy,))
        inputs = entry.fetch(args, kwargs)
        if inputs is None:
            label = program.guard.compile(blame=True)(args, kwargs)
            reason = f"`{label}` is of another kind each time that it is read."
            raise ConversionError(reason, "read it outside the function, and pass it in.", location)
        if policy and (relatives := self.relatives()) is not None:
            orphan = rerooted(program, self.function, NOBODY)
            relatives.appendleft(replace(entry, program=orphan, fetch=lambda *_: None))
        return entry, inputs

    def _specs(self, names: list[str]) -> dict[str, InputSpec]:
        declared = [name for name in names if name != "self"]
        if len(self.input_spec) > len(declared):
            counts = f"{len(self.input_spec)} entries for {len(declared)} positional parameters"
            raise TypeError(f"input_spec has {counts}")
        return {name: spec for name, spec in zip(declared, self.input_spec) if spec}
