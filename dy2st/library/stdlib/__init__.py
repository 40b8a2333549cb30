"""Stand-ins for the built-ins and the standard library."""

from dy2st.library.stdlib import (
    builtin_functions,
    combinators,
    effects,
    introspection,
    library_functions,
    math_functions,
    memoising,
    namespaces,
    queues,
)

__all__ = [
    "builtin_functions",
    "combinators",
    "effects",
    "introspection",
    "library_functions",
    "math_functions",
    "memoising",
    "namespaces",
    "queues",
]
