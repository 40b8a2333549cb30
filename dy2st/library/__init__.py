"""Stand-ins for what libraries offer. Importing this package registers all of them."""

from dy2st.library import draws, escapes, instances, lifted, numpy, protocols, scipy, stdlib

__all__ = ["draws", "escapes", "instances", "lifted", "numpy", "protocols", "scipy", "stdlib"]
