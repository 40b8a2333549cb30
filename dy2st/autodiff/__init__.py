"""Reverse-mode differentiation, from graph to graph. A gradient is a graph like any other."""

from dy2st.autodiff.pullbacks import Recording, emit_transpose
from dy2st.autodiff.reverse import emit_with_gradient

__all__ = ["Recording", "emit_transpose", "emit_with_gradient"]
