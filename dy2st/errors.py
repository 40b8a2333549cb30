"""The errors that dy2st raises, and the source positions that they point to."""

from __future__ import annotations

import linecache
from typing import NamedTuple, NoReturn


class Location(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int
    function: str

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
        if self.fix:
            lines.append(f"Fix: {self.fix}")
        return "\n".join(filter(None, lines))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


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
    if location is not None:
        code = compile("raise error", location.file, "exec")
        code = code.replace(co_firstlineno=location.line, co_name=location.function)
        exec(code, {"error": error})
    raise error
