"""The primitives. Importing this package registers all of them in `ir.OPS`."""

from dy2st.graph.ops import (
    compiled_ufuncs,
    control,
    determinant,
    elementwise,
    factorisations,
    fourier,
    indexing,
    integers,
    least_squares,
    linalg,
    models,
    reductions,
    sorting,
    special,
    views,
)

__all__ = [
    "compiled_ufuncs",
    "control",
    "determinant",
    "elementwise",
    "factorisations",
    "fourier",
    "indexing",
    "integers",
    "least_squares",
    "linalg",
    "models",
    "reductions",
    "sorting",
    "special",
    "views",
]
