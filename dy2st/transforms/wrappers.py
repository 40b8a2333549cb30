"""A transformed function, as Python holds it and as the tracer does."""

from __future__ import annotations

import contextlib
import functools
import inspect
import pkgutil
import types
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

from dy2st.errors import ConversionError, Location
from dy2st.function import StaticFunction
from dy2st.spec import InputSpec
from dy2st.support.liftable import Liftable
from dy2st.support.reloading import Reloadable
from dy2st.trace.functions import Unconverted
from dy2st.trace.state import SCOPE, user_location
from dy2st.trace.values.kinds import Bound, FunctionLike, implements, narrow

Rule = TypeVar("Rule", bound=Callable[..., Any])
Specs = tuple[InputSpec | None, ...]


def traced(rule: Rule) -> Rule:
    """Let the tracer call one of our functions. It splits on whichever Choices that picks."""
    return implements(rule, takes_choices=True)(rule)


@dataclass(frozen=True, eq=False)
class Applied(FunctionLike):
    """The tracer's form: `rule(options, function, ...)`, waiting for the arguments."""


def applied(rule: Callable[..., Any], options: Any, *functions: Any) -> Applied:
    return Applied(rule, (options, *functions))


class Transformed(Liftable, Reloadable):
    """Python's form. The rule exists only as a trace, so a call makes one."""

    def __init__(self, rule: Callable[..., Any], options: Any, *functions: Any) -> None:
        for function in functions:
            if not callable(function):
                raise TypeError(f"{rule.__name__} needs a callable, not {type(function).__name__}")
        self.rule, self.options, self.functions = rule, options, functions
        self.__name__ = rule.__name__
        if functions:
            functools.update_wrapper(self, functions[0], updated=())

    @functools.cached_property
    def _static(self) -> StaticFunction:
        return StaticFunction(self)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._static._run(args, kwargs, None)

    def family(self) -> Hashable:
        return self.rule, self.options, *map(_code_of, self.functions)

    def lifted_into(self, outside: Any, path: Any) -> Applied:
        for name in ("rule", "options"):
            part = outside.guard.path("attribute", path, name, path.label)
            part.require("equal", getattr(self, name))
        functions = outside.attribute(path, self, "functions", path.label)
        return applied(self.rule, self.options, *functions)

    def __reduce__(self) -> Any:
        """By name where it was made by a decorator, which hides the function that it wraps."""
        with contextlib.suppress(AttributeError, ImportError, ValueError):
            if pkgutil.resolve_name(f"{self.__module__}:{self.__qualname__}") is self:  # type: ignore[attr-defined]
                if self.__module__ != "__main__":
                    return self.__qualname__  # type: ignore[attr-defined]
        return type(self), (self.rule, self.options, *self.functions)

    def __repr__(self) -> str:
        return f"{self.rule.__name__}({', '.join(map(repr, self.functions))})"


class Annotated(Transformed):
    """A function whose transform matters only to its gradient, so Python simply calls it."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.functions[0](*args, **kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)


def settings_of(function: Any) -> tuple[Specs, str | None]:
    """The `input_spec` and `backend` of the static function inside, if there is one."""
    inner = inspect.unwrap(function, stop=lambda found: isinstance(found, StaticFunction))
    if isinstance(inner, types.MethodType):
        return settings_of(inner.__func__)
    return (inner._input_spec, inner._backend) if isinstance(inner, StaticFunction) else ((), None)


def static(rule: Callable[..., Any], options: Any, function: Any) -> StaticFunction:
    return StaticFunction(Transformed(rule, options, function), *settings_of(function))


def run_now(rule: Callable[..., Any], options: Any, function: Any, *args: Any) -> Any:
    """For the transforms that take a function together with its arguments.

    The function is passed as an argument, so a lambda made anew for each call is cached too.
    """
    return _shared(rule, options, _code_of(function), *settings_of(function))(function, *args)


def _code_of(function: Any) -> Any:
    inner = inspect.unwrap(function)
    return getattr(inner, "__code__", type(inner))


@functools.lru_cache(maxsize=128)
def _shared(
    rule: Callable[..., Any], options: Any, code: Any, specs: Specs, backend: str | None
) -> StaticFunction:
    return StaticFunction(Transformed(rule, options), (None, *specs), backend)


@dataclass(frozen=True)
class Definition:
    """What errors say of a trace-time function."""

    name: str = "the function"
    parameters: tuple[str, ...] = ()
    location: Location | None = None

    @staticmethod
    def of(function: Any) -> Definition:
        function = narrow(function)
        if isinstance(function, Applied):
            return Definition.of(function.args[1]) if function.args[1:] else Definition()
        if isinstance(function, Bound):
            inner = Definition.of(function.function)
            return Definition(inner.name, inner.parameters[len(function.args) :], inner.location)
        if isinstance(function, Unconverted):
            function = function.original
        elif SCOPE not in getattr(function, "__globals__", ()):
            return Definition(getattr(function, "__name__", "the function"))
        code = function.__code__
        return Definition(code.co_name, code.co_varnames[: code.co_argcount], Location.of(code))

    def label(self, position: int) -> str:
        return self.parameters[position] if position < len(self.parameters) else f"args[{position}]"

    def refusal(self, reason: str, fix: str = "") -> ConversionError:
        """At the call, if traced code made it, and else at the definition."""
        return ConversionError(reason, fix, user_location() or self.location)
