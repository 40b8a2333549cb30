"""NumPy's functions, written in plain Python over the primitives, so gradients and C come free.

Each casts its operands, checks what NumPy would check, and emits nodes. It signals NumPy's own
errors with `fail` or `require`, and leaves a rare case to NumPy with `NotImplementedError`; any
other exception becomes a refusal. A method or attribute is registered under its descriptor, such
as `np.ndarray.sum`.
"""

from dy2st.library.numpy import (
    calculus,
    creation,
    derived,
    einsum,
    fft,
    grids,
    histograms,
    indexing,
    internals,
    joining,
    linalg,
    padding,
    pointwise,
    products,
    quantiles,
    reductions,
    shapes,
    slopes,
    sorting,
    statistics,
    traversal,
    ufuncs,
)

__all__ = [
    "calculus",
    "creation",
    "derived",
    "einsum",
    "fft",
    "grids",
    "histograms",
    "indexing",
    "internals",
    "joining",
    "linalg",
    "padding",
    "pointwise",
    "products",
    "quantiles",
    "reductions",
    "shapes",
    "slopes",
    "sorting",
    "statistics",
    "traversal",
    "ufuncs",
]
