"""Changes to settings that all threads share. The last thread to finish restores them."""

from __future__ import annotations

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

RECURSION_LIMIT = 20_000


def _shared(change: Callable[[], AbstractContextManager[Any]]) -> Callable[[], Any]:
    lock, undo, users = threading.Lock(), ExitStack(), 0

    @contextmanager
    def shared() -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                undo.enter_context(change())
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    undo.close()

    return shared


@contextmanager
def _higher_limit() -> Iterator[None]:
    previous = sys.getrecursionlimit()
    sys.setrecursionlimit(max(previous, RECURSION_LIMIT))
    yield
    sys.setrecursionlimit(previous)


deep_recursion = _shared(_higher_limit)
"""Visitors recurse once for each `elif` arm, and for each term of a long expression."""
no_warnings = _shared(partial(warnings.catch_warnings, action="ignore"))
