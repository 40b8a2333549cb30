"""The lock under which a function is traced and compiled.

A fork waits until no other thread holds one. The child would otherwise inherit locks that nobody
will release, modules that are half imported, and a compiler that is not its own.
"""

from __future__ import annotations

import os
import threading

_builders: list[int] = []
"""A thread for each lock that is held or awaited."""
_changed = threading.Condition()


class BuildLock:
    def __init__(self) -> None:
        self.lock = threading.RLock()

    def __enter__(self) -> None:
        with _changed:
            _builders.append(threading.get_ident())
        try:
            self.lock.acquire()
        except BaseException:
            _leave()
            raise

    def __exit__(self, *exception: object) -> None:
        self.lock.release()
        _leave()


def _leave() -> None:
    with _changed:
        _builders.remove(threading.get_ident())
        _changed.notify_all()


def _before_fork() -> None:
    _changed.acquire()
    # A thread that forks while it builds cannot wait, since the others may be waiting for it.
    _changed.wait_for(lambda: not _builders or threading.get_ident() in _builders)


def _in_child() -> None:
    global _changed
    _changed = threading.Condition()
    _builders[:] = [thread for thread in _builders if thread == threading.get_ident()]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=lambda: _changed.release(), after_in_child=_in_child
    )
