"""Hands a graph to another engine. Each exporter imports its library only when it is called."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from dy2st.export.leniency import Lenient

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["lenient", "save_onnx", "to_c", "to_jax", "to_onnx", "to_torch"]


def lenient(static: Callable[..., Any]) -> Callable[..., Any]:
    """For export: a `raise` or `assert` fails the run, and messages are dropped."""
    return Lenient(static)


def to_c(
    static: Callable[..., Any], path: str | PathLike[str], /, *args: Any, **kwargs: Any
) -> None:
    """Write `path.c` and `path.h`, for the example's shapes. The function has the path's stem."""
    import_module(f"{__name__}.c").export(static, path, args, kwargs)


def to_onnx(static: Callable[..., Any], /, *args: Any, **kwargs: Any) -> ModelProto:
    """The model for an example call. The sizes that `input_spec` leaves open are dynamic axes."""
    return _exporter("onnx").export(static, args, kwargs)


def save_onnx(model: ModelProto, path: str | PathLike[str]) -> None:
    """Write a model. Weights past 2 GB move out of it, to `path.data`."""
    _exporter("onnx").save(model, Path(path))


def to_jax(static: Callable[..., Any]) -> Callable[..., Any]:
    """A function of JAX arrays, for `jax.jit`, `jax.vmap` and `jax.grad`. It traces when called."""
    return _exporter("jax").export(static)


def to_torch(static: Callable[..., Any]) -> Callable[..., Any]:
    """A differentiable function of CPU tensors, which dy2st runs forwards and backwards."""
    return _exporter("torch").export(static)


def _exporter(library: str) -> ModuleType:
    if find_spec(library) is None:
        fix = f"pip install 'dy2st[{library}]'"
        raise ModuleNotFoundError(f"to_{library} needs {library}: {fix}", name=library)
    return import_module(f"{__name__}.{library}")
