"""`scipy.linalg`, for one matrix at a time. A stack of them is left to SciPy."""

from dy2st.library.scipy.linalg import equations, lapack, matrices, spectra

__all__ = ["equations", "lapack", "matrices", "spectra"]
