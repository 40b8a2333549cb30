"""`scipy.sparse`, in the formats CSR, CSC, COO and DIA.

A matrix from outside stays SciPy's object, whose arrays are read on each call. One that is made
inside is `Assembled`.
"""

from dy2st.library.scipy.sparse import arithmetic, building, combining

__all__ = ["arithmetic", "building", "combining"]
