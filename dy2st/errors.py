"""The errors that dy2st raises, and the source positions that they point to."""

from __future__ import annotations

import ast
import linecache
from functools import cache
from types import CodeType
from typing import Any, NamedTuple, NoReturn

MAX_LINES = 10
HOST_CALL = "move it out of the static function, or call it through dy2st.host_call."
"""The way out where there is no better one."""


class Location(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int
    function: str

    @staticmethod
    def of(code: CodeType) -> Location:
        return Location(code.co_filename, code.co_firstlineno, code.co_name)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}, in {self.function}"

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).strip()


class ConversionError(Exception):
    """The static function could not do what plain Python does, so it refuses."""

    def __init__(
        self,
        reason: str,
        fix: str = "",
        location: Location | None = None,
        details: tuple[str, ...] = (),
    ) -> None:
        super().__init__(reason)
        self.reason, self.fix, self.location, self.details = reason, fix, location, details

    def __str__(self) -> str:
        lines = [self.reason]
        if self.location:
            lines += [f"  {self.location}", f"    {self.location.text}".rstrip()]
        lines += [f"  {detail}" for detail in self.details]
        lines = "\n".join(lines).splitlines()[: MAX_LINES - 1]
        if self.fix:
            lines.append(f"Fix: {self.fix}")
        return "\n".join(filter(None, lines))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


class Obstacle(ConversionError):
    """What one way of tracing cannot get past. It is a refusal only if no other way is left."""


class NeedsConstants(Obstacle):
    """A structure varies at run time, which it may not do once a loop is unrolled."""


class NoGradient(Obstacle):
    """An op has no gradient rule, which the twin of a function that is called back has."""


class IntegerOverflow(ConversionError, OverflowError):
    """A Python `int` left the 64 bits that a graph gives it."""


def integer_overflow(location: Location | None) -> IntegerOverflow:
    return IntegerOverflow(
        "A Python int grew past 64 bits.",
        "use floats, or reduce the number with % as it grows.",
        location,
    )


def raise_at(error: BaseException, location: Location | None) -> NoReturn:
    """Raise from a frame that stands at the user's line, so that tracebacks show it."""
    context = error.__context__
    try:
        if location is not None:
            exec(_code_at(location, "raise error"), {"error": error})
        raise error
    finally:  # `raise` puts what the caller is handling in its place
        error.__context__ = error.__context__ if context is None else context


def call_at(
    location: Location | None, scope: dict[str, Any], function: Any, args: Any, kwargs: Any
) -> None:
    """Call from the user's line and module, which also decide the filters that a warning meets."""
    code = _code_at(location or Location("<unknown>", 1, ""), "function(*args, **kwargs)")
    exec(code, scope, {"function": function, "args": args, "kwargs": kwargs})


@cache
def _code_at(location: Location, statement: str) -> CodeType:
    tree = ast.parse(statement)
    for node in ast.walk(tree):
        line = location.line
        vars(node).update(lineno=line, end_lineno=line, col_offset=-1, end_col_offset=-1)
    return compile(tree, location.file, "exec").replace(co_name=location.function)
