"""A graph ignores floating-point errors, so it cannot serve a caller who has NumPy raise them."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numpy._core import umath

from dy2st.errors import ConversionError, Location

STATE = vars(umath)["_extobj_contextvar"]
"""Its value is a new object after each `np.errstate` or `np.seterr`."""


@lru_cache(maxsize=1)
def is_lenient(state: Any) -> bool:
    """`state` is the present one."""
    return set(np.geterr().values()) <= {"ignore", "warn"}


def refusal(location: Location | None) -> ConversionError:
    modes = ", ".join(f'{k}="{v}"' for k, v in np.geterr().items() if v not in ("ignore", "warn"))
    return ConversionError(
        f"NumPy's error state has {modes}, which a static function cannot honour.",
        'call it under np.errstate(all="ignore"), and test the result with np.isfinite.',
        location,
    )
