"""Back ends: each turns a graph into a callable from its inputs to a tuple of its results."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TypeAlias

from dy2st.graph import Graph
from dy2st.support.settings import deep_recursion

Executable: TypeAlias = Callable[..., tuple[Any, ...]]
BACKENDS = ("auto", "native", "numpy")


def chosen_backend(requested: str | None) -> str:
    name = requested or os.environ.get("DY2ST_BACKEND") or "auto"
    if name not in BACKENDS:
        source = "backend" if requested else "DY2ST_BACKEND"
        raise ValueError(f"{source} must be one of {', '.join(BACKENDS)}, not {name!r}")
    return name


@contextlib.contextmanager
def preparing(backend: str) -> Iterator[None]:
    """Meanwhile, do the work that needs no graph. If it fails, `build` says so."""
    if backend == "numpy":
        yield
        return
    from dy2st.backends.native.toolchain.compiler import runtime
    from dy2st.backends.native.toolchain.system import CompilerError

    with contextlib.suppress(CompilerError):
        runtime.start()
    try:
        yield
    finally:
        with contextlib.suppress(CompilerError):
            runtime.finish()


def is_native(executable: Executable | None) -> bool:
    return type(executable).__module__ == "dy2st_runtime"


@deep_recursion()
def build(graph: Graph, backend: str) -> Executable:
    if backend != "numpy":
        from dy2st.backends import native

        try:
            return native.build(graph)
        except native.CompilerError as error:
            if backend == "native":
                raise
            _warn_once(error.summary, error.advice)
    from dy2st.backends import numpy

    return numpy.build(graph)


@cache
def _warn_once(reason: str, advice: str) -> None:
    message = f"No C compiler works ({reason}), so dy2st runs on NumPy, which is slower. {advice}"
    warnings.warn(message, RuntimeWarning, stacklevel=2)
