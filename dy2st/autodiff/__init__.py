"""Differentiation, from graph to graph. A derivative is a graph like any other."""

from dy2st.autodiff.forward import emit_with_tangents
from dy2st.autodiff.jacobians import emit_with_jacobians
from dy2st.autodiff.pullbacks import Recording
from dy2st.autodiff.reverse import emit_with_gradient

__all__ = ["Recording", "emit_with_gradient", "emit_with_jacobians", "emit_with_tangents"]
