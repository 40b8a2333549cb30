"""Loads a graph's library, and unloads it when the graph is gone."""

from __future__ import annotations

import ctypes
import weakref
from pathlib import Path


class EntryPoint(int):
    """The address of a library's function. The library stays loaded for as long as this lives."""

    lease: _Lease


class _Lease:
    pass


def load(path: Path) -> EntryPoint:
    library = ctypes.CDLL(str(path))
    address = EntryPoint(ctypes.cast(library.dy_main, ctypes.c_void_p).value or 0)
    address.lease = _Lease()
    unload = weakref.finalize(
        address.lease, ctypes.CDLL(None).dlclose, ctypes.c_void_p(library._handle)
    )
    unload.atexit = False  # a daemon thread may still be running it
    return address
