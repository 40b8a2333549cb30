"""Shows what a slow conversion is doing, where a person is waiting for it."""

from __future__ import annotations

import builtins
import sys
import threading
import time
from contextlib import suppress

PATIENCE, REFRESH = 2.0, 0.5


def _is_watched() -> bool:
    shell = getattr(builtins, "get_ipython", lambda: None)()
    with suppress(AttributeError, ValueError):  # there is no stream, or it is closed
        return getattr(shell, "kernel", None) is not None or sys.stderr.isatty()
    return False


class Progress:
    """One line on standard error, which is erased at the end."""

    def __init__(self, name: str, stage: str) -> None:
        self.name, self.stage = name, stage
        self._is_done, self._thread = threading.Event(), threading.Thread(target=self._show)

    def __enter__(self) -> Progress:
        if _is_watched():
            self._thread.daemon = True
            self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._is_done.set()
        if self._thread.is_alive():
            self._thread.join()

    def _show(self) -> None:
        start, line = time.monotonic(), ""
        with suppress(OSError, ValueError):
            while not self._is_done.wait(REFRESH if line else PATIENCE):
                text = f"dy2st: {self.stage} {self.name} ({time.monotonic() - start:.0f} s)"
                line = text.ljust(len(line))
                print(f"\r{line}", end="", file=sys.stderr, flush=True)
            if line:
                print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)
