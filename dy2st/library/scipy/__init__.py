"""SciPy's functions, as plain Python. Each module loads once the program has imported its subject.

A stand-in honours every option that it accepts. It leaves any other to `call_original`.
"""

from dy2st.library.registry import register_later
from dy2st.library.scipy import tracing

__all__ = ["tracing"]

SUBPACKAGES = {
    "scipy.fft": "fft",
    "scipy.fftpack": "fftpack",
    "scipy.integrate": "integrate",
    "scipy.interpolate": "interpolate",
    "scipy.linalg": "linalg",
    "scipy.ndimage": "ndimage",
    "scipy.signal": "signal",
    "scipy.sparse": "sparse",
    "scipy.sparse.linalg": "sparse.solving",
    "scipy.optimize": "optimize",
    "scipy.spatial.distance": "distance",
    "scipy.special": "special",
    "scipy.stats": "stats",
}
"""For each part of SciPy, our module of stand-ins."""

for _theirs, _ours in SUBPACKAGES.items():
    register_later(_theirs, f"{__name__}.{_ours}")
