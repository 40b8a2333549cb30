"""How a subcommand gives its result, or fails."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from dy2st.support.files import write_file


class Failure(Exception):
    """A fault in the user's code, which is reported without a traceback."""

    status = 1


class UsageError(Failure):
    status = 2


def emit(text: str, language: str = "", output: Path | None = None) -> None:
    if output is not None:
        write_file(output, text.encode())
    elif language and _wants_colour():
        from dy2st.reports.display import coloured

        sys.stdout.write(coloured(text, language))
    else:
        sys.stdout.write(text)


def _wants_colour() -> bool:
    refused = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return sys.stdout.isatty() and not refused


def protect_input(source: Path | None, output: Path | None) -> None:
    """Refuse an output that is the input under any name. None stands for standard input."""
    if output is None or not output.is_file():
        return
    status = os.fstat(0) if source is None else source.stat()
    if os.path.samestat(status, output.stat()):
        raise UsageError(f"{output} is the input, so it is not overwritten")
