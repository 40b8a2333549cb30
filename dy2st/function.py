"""`to_static`: a function that traces on demand, and keeps one graph for each kind of call."""

from __future__ import annotations

import ast
import functools
import os
import types
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self, overload

from dy2st import backends, pickling
from dy2st.caching.graphs import GraphCache, Match
from dy2st.errors import ConversionError, Location
from dy2st.graph import Graph
from dy2st.program import error_state
from dy2st.reports.progress import Progress
from dy2st.rewrite import rewritten
from dy2st.rewrite.source import definition_of
from dy2st.spec import InputSpec
from dy2st.support.liftable import Liftable
from dy2st.support.reloading import Reloadable
from dy2st.support.signatures import python_function

if TYPE_CHECKING:
    from dy2st.program import Program

interceptors: list[Callable[[StaticFunction, tuple[Any, ...], dict[str, Any]], Any]] = []
"""While there is one, the last makes every call to a static function. The pytest plugin's hook."""

_DEFINITION = ("__code__", "__closure__", "__defaults__", "__kwdefaults__")


class CacheInfo(NamedTuple):
    hits: int
    misses: int
    """How many graphs were built."""
    currsize: int


class StaticFunction(Liftable, Reloadable):
    """Called as the function that it wraps is."""

    # Each instance has its own `__call__`, so that a warm native one runs no Python at all.
    __slots__ = ("__call__", "__dict__", "__weakref__")
    __call__: Callable[..., Any]
    __qualname__: str

    def __init__(
        self,
        function: Callable[..., Any],
        input_spec: Sequence[InputSpec | None] | None = None,
        backend: str | None = None,
        fallback: bool = False,
    ) -> None:
        if not callable(function):
            raise TypeError(f"to_static needs a callable, not {type(function).__name__}")
        backends.chosen_backend(backend)
        if isinstance(input_spec, InputSpec) or not all(
            spec is None or isinstance(spec, InputSpec) for spec in input_spec or ()
        ):
            raise TypeError("input_spec must be a list with an InputSpec or None for each argument")
        functools.update_wrapper(self, function, updated=())
        self.__wrapped__: Callable[..., Any] = function
        self._input_spec, self._backend = tuple(input_spec or ()), backend
        self._fallback = fallback
        self._start_afresh()

    def _call(self, /, *args: Any, **kwargs: Any) -> Any:
        if interceptors:
            return interceptors[-1](self, args, kwargs)
        if os.environ.get("DY2ST_DISABLE", "") not in ("", "0"):
            return self.__wrapped__(*args, **kwargs)
        return self._run(args, kwargs, self._backend)

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any], backend: str | None) -> Any:
        policy = error_state.present()
        found = self._graphs.find(args, kwargs, policy)
        # Once it has fallen back, a call that no graph serves is not traced again.
        is_ready = backend in found[0].runs if found else "fallback" in self._warned
        if not is_ready:
            found = self._build(found, args, kwargs, backend, policy)
        if found is None:
            return self.__wrapped__(*args, **kwargs)
        entry, inputs = found
        program, run = entry.program, entry.runs[backend]
        if program.supervisor:
            return program.supervisor.run(lambda: program.exit(*run(*inputs)))
        return program.exit(*run(*inputs))

    def _build(
        self,
        found: Match | None,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        backend: str | None,
        policy: error_state.Policy,
    ) -> Match | None:
        chosen = backends.chosen_backend(backend)
        progress = Progress(getattr(self, "__name__", "a function"), "tracing")
        with self._graphs.lock, progress, backends.preparing(chosen):
            try:
                entry, inputs = found or self._graphs.find_or_trace(args, kwargs, policy)
            except ConversionError as refusal:
                if not self._fallback:
                    raise
                self._warn_once("fallback", f"Running as plain Python instead. {refusal}")
                return None
            for note in entry.program.notes:
                if note.kind == "zero":
                    self._warn_once(note.text, note.text, note.location)
            if backend not in entry.runs:
                progress.stage = "compiling"
                entry.runs[backend] = backends.build(entry.program.graph, chosen)
            self._renew_dispatcher()
        return entry, inputs

    def _renew_dispatcher(self) -> None:
        served = [
            (run, entry.program, entry.policies[-1])
            for entry in self._graphs.entries
            if backends.is_native(run := entry.runs.get(self._backend))
            and not (entry.program.supervisor and entry.program.supervisor.holds_signals)
        ]
        if served:
            from dy2st.backends.native.dispatch import dispatcher

            self._graphs.hits = self.cache_info().hits
            self.__call__ = dispatcher(served, self._call, interceptors)

    def _warn_of_retracing(self, count: int, changed: str) -> None:
        message = f"{self!r} has been traced {count} times, because `{changed}` changes."
        self._warn_once("retracing", message)

    def _warn_once(self, topic: str, message: str, location: Location | None = None) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            if location:
                warnings.warn_explicit(message, RuntimeWarning, *location[:2])
            else:
                warnings.warn(message, RuntimeWarning, stacklevel=2)

    def __reduce__(self) -> Any:
        return pickling.reduced(self, self._input_spec, self._backend, self._fallback)

    _twin = functools.cached_property(pickling.twin_of)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        if name not in _DEFINITION:
            return object.__getattribute__(self, name)
        return getattr(python_function(self.__wrapped__), name)

    def __setattr__(self, name: str, value: Any) -> None:
        """A reloader edits a function in place. The guards then notice its new code."""
        if name == "__code__" and value.co_freevars != self.__code__.co_freevars:
            raise RuntimeError("the new code has another closure")
        if name in _DEFINITION:
            setattr(python_function(self.__wrapped__), name, value)
        elif name != "__dict__":
            super().__setattr__(name, value)

    def become(self, new: Self) -> None:
        super().become(new)
        self.cache_clear()

    def __repr__(self) -> str:
        return f"<static {self.__wrapped__!r}>"

    @property
    def code(self) -> str:
        """The function's source, with its control flow as calls."""
        from dy2st.reports.display import Code
        from dy2st.rewrite.printer import to_source

        if (function := python_function(self.__wrapped__)) is None:
            raise TypeError(f"{self.__wrapped__!r} is not written in Python")
        definition = definition_of(function)
        definition.decorator_list = []
        return Code(to_source(rewritten(ast.Module([definition], []), standalone=False)))

    def graph(self, /, *args: Any, **kwargs: Any) -> Graph:
        """The graph that serves a call. It is traced if need be, but not run."""
        return self._program(*args, **kwargs)[0].graph

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """By line: what was lifted, made a Choice, specialised, unrolled or left to Python."""
        from dy2st.reports.explain import report

        return report(self._program(*args, **kwargs)[0])

    def _program(self, /, *args: Any, **kwargs: Any) -> tuple[Program, tuple[Any, ...]]:
        """For the tools: the program that serves a call, and its inputs for that call."""
        entry, inputs = self._graphs.find_or_trace(args, kwargs)
        return entry.program, inputs

    def cache_info(self) -> CacheInfo:
        hits = self._graphs.hits + getattr(self.__call__, "hits", 0)
        return CacheInfo(hits, self._graphs.misses, len(self._graphs.entries))

    def cache_clear(self) -> None:
        if relatives := self._graphs.relatives():
            relatives.clear()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._graphs = GraphCache(self.__wrapped__, self._input_spec, self._warn_of_retracing)
        self._warned: set[str] = set()
        self.__call__ = self._call

    def lifted_into(self, outside: Any, path: Any) -> Any:
        """Inside another static function, this one is traced in line."""
        return outside.attribute(path, self, "__wrapped__", path.label)


@overload
def to_static(
    fn: Callable[..., Any],
    *,
    input_spec: Sequence[InputSpec | None] | None = ...,
    backend: str | None = ...,
    fallback: bool = ...,
) -> StaticFunction: ...
@overload
def to_static(
    *,
    input_spec: Sequence[InputSpec | None] | None = ...,
    backend: str | None = ...,
    fallback: bool = ...,
) -> Callable[[Callable[..., Any]], StaticFunction]: ...
def to_static(
    fn: Any = None, *, input_spec: Any = None, backend: str | None = None, fallback: bool = False
) -> Any:
    """Make a function run as one static graph, with the results that plain Python gives.

    `backend` is "numpy", "native" or "auto"; the default comes from DY2ST_BACKEND, else "auto".
    With `fallback`, a function that cannot be converted warns once and runs as plain Python.
    """
    if fn is None:
        return functools.partial(
            to_static, input_spec=input_spec, backend=backend, fallback=fallback
        )
    return StaticFunction(fn, input_spec, backend, fallback)
