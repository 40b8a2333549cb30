"""dy2st: native code and gradients of any order from plain NumPy, control flow included."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dy2st import flow
from dy2st.errors import ConversionError
from dy2st.flow import cond, while_loop

if TYPE_CHECKING:
    from dy2st import export
    from dy2st.escapes import host_call, not_to_static
    from dy2st.function import to_static
    from dy2st.library.registry import register
    from dy2st.saving import load, save
    from dy2st.spec import InputSpec
    from dy2st.transforms import (
        checkpoint,
        custom_root,
        custom_vjp,
        grad,
        hessian,
        jacobian,
        jvp,
        stop_gradient,
        value_and_grad,
        vjp,
        vmap,
    )

__version__ = "0.1.0"
__all__ = [
    "ConversionError",
    "InputSpec",
    "checkpoint",
    "cond",
    "custom_root",
    "custom_vjp",
    "export",
    "flow",
    "grad",
    "hessian",
    "host_call",
    "jacobian",
    "jvp",
    "load",
    "not_to_static",
    "register",
    "save",
    "stop_gradient",
    "to_static",
    "value_and_grad",
    "vjp",
    "vmap",
    "while_loop",
]

# Loaded on first use, so that the pytest plugin and rewritten modules do not import NumPy.
_HOMES = {
    "InputSpec": "spec",
    "checkpoint": "transforms",
    "custom_root": "transforms",
    "custom_vjp": "transforms",
    "grad": "transforms",
    "hessian": "transforms",
    "host_call": "escapes",
    "jacobian": "transforms",
    "jvp": "transforms",
    "load": "saving",
    "not_to_static": "escapes",
    "register": "library.registry",
    "save": "saving",
    "stop_gradient": "transforms",
    "to_static": "function",
    "value_and_grad": "transforms",
    "vjp": "transforms",
    "vmap": "transforms",
}


def __getattr__(name: str) -> Any:
    if name == "export":
        return import_module("dy2st.export")
    if name not in _HOMES:
        raise AttributeError(f"module 'dy2st' has no attribute {name!r}")
    return getattr(import_module(f"dy2st.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
