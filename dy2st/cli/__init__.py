"""The `dy2st` command. Each subcommand imports what it needs, so `show` starts without NumPy."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from dy2st.cli.console import Failure
from dy2st.cli.parser import parse_arguments
from dy2st.errors import ConversionError


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Python source is UTF-8, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = parse_arguments(sys.argv[1:] if argv is None else argv)
    try:
        import_module(f"dy2st.cli.{options.command}").run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has all that it wants. Python flushes again at exit, which must not fail.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Failure as failure:
        return _complain(str(failure), failure.status)
    except ConversionError as refusal:
        return _complain(f"cannot convert: {refusal}", 1)
    except OSError as error:
        return _complain(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)
    except KeyboardInterrupt:
        return 130
    return 0


def _complain(message: str, status: int) -> int:
    print(f"dy2st: {message}", file=sys.stderr)
    return status
