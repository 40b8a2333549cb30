"""`scipy.fftpack`, the older module, whose cosine and sine transforms are scaled neither way."""

from __future__ import annotations

import numpy as np
from scipy import fftpack

from dy2st.library.scipy.fft import cover_real_transforms, many_axes, one_axis
from dy2st.library.scipy.support import covers

for _name in ("fft", "ifft"):
    covers(getattr(fftpack, _name))(one_axis(getattr(np.fft, _name)))
    covers(getattr(fftpack, f"{_name}2"))(many_axes(getattr(np.fft, f"{_name}n"), (-2, -1)))
for _name in ("dct", "idct", "dst", "idst"):
    cover_real_transforms(fftpack, _name, "forward" if _name.startswith("i") else "backward")
