"""`scipy.optimize`."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import optimize

from dy2st.library.registry import call_original, register

TRACED = True


@register(optimize.rosen)
def rosen(x: Any) -> Any:
    x = np.asarray(x)
    if x.dtype.kind != "f" or not x.ndim:
        return call_original(optimize.rosen, x)
    return np.sum(100.0 * (x[1:] - x[:-1] ** 2.0) ** 2.0 + (1 - x[:-1]) ** 2.0, axis=0)
