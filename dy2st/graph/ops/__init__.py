"""The primitives. Importing this package registers all of them in `ir.OPS`."""

from dy2st.graph.ops import control, elementwise, indexing, linalg, reductions, views

__all__ = ["control", "elementwise", "indexing", "linalg", "reductions", "views"]
