"""The primitives. Importing this package registers all of them in `ir.OPS`."""

from dy2st.graph.ops import (
    control,
    elementwise,
    factorisations,
    fourier,
    indexing,
    least_squares,
    linalg,
    reductions,
    sorting,
    special,
    views,
)

__all__ = [
    "control",
    "elementwise",
    "factorisations",
    "fourier",
    "indexing",
    "least_squares",
    "linalg",
    "reductions",
    "sorting",
    "special",
    "views",
]
