"""Differentiation, from graph to graph. A derivative is a graph like any other."""

from dy2st.autodiff.forward import emit_with_tangents
from dy2st.autodiff.jacobians import emit_with_jacobians
from dy2st.autodiff.pullbacks import Recording
from dy2st.autodiff.reverse import emit_with_gradient
from dy2st.autodiff.segments import MemoryLimit
from dy2st.autodiff.shelving import emit_with_pullback

__all__ = [
    "MemoryLimit",
    "Recording",
    "emit_with_gradient",
    "emit_with_jacobians",
    "emit_with_pullback",
    "emit_with_tangents",
]
