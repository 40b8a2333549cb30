"""Tells a difference between floats from rounding."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

NUDGED_RUNS, NUDGE_ULPS, NOISE_MARGIN = 4, 4, 16
_FLOAT = re.compile(r"([-+]?(?:\d+\.\d*(?:e[-+]?\d+)?|\d+e[-+]?\d+))")


@dataclass
class Tolerance:
    rtol: float | None = None
    """By default 1e-9, or 200 ulp in a narrower dtype."""
    atol: float | None = None
    """By default a tenth of `rtol`."""
    noise: dict[str, float] = field(default_factory=dict)
    """For each leaf, how far plain Python's own value moves with the inputs' last bits."""
    scale: float = 1.0
    """The size of the largest input. Noise that is not far below it is a branch, not rounding."""

    def close(self, want: np.ndarray, got: np.ndarray, where: str) -> np.ndarray:
        inexact = [np.finfo(array.dtype).eps for array in (want, got) if array.dtype.kind in "fc"]
        if not inexact:
            return np.asarray(want == got)
        usual = max(200 * float(max(inexact)), 1e-9)
        rtol = usual if self.rtol is None else self.rtol
        atol = rtol / 10 if self.atol is None else self.atol
        noise = min(NOISE_MARGIN * self.noise.get(where, 0), math.sqrt(usual) * self.scale)
        return np.asarray(np.isclose(got, want, rtol=rtol, atol=atol + noise, equal_nan=True))

    def reads_alike(self, want: str, got: str, where: str) -> bool:
        """Whether two texts differ only by the rounding of the floats in them."""
        wanted, given = _FLOAT.split(want), _FLOAT.split(got)
        if len(wanted) == 1 or [*map(str.split, wanted[::2])] != [*map(str.split, given[::2])]:
            return False
        return bool(
            self.close(np.array(wanted[1::2], float), np.array(given[1::2], float), where).all()
        )


class Gauge(Tolerance):
    """Accepts any floats, and takes their differences for noise."""

    def close(self, want: np.ndarray, got: np.ndarray, where: str) -> np.ndarray:
        if want.dtype.kind in "fc":
            with np.errstate(all="ignore"):
                self.noise[where] = max(self.noise.get(where, 0), largest([got - want]))
        return np.ones(want.shape, bool)


def has_floats(thing: Any) -> bool:
    is_numeric = isinstance(thing, float | complex | np.generic) or type(thing) is np.ndarray
    return is_numeric and np.asarray(thing).dtype.kind in "fc"


def largest(things: Iterable[Any]) -> float:
    sizes = (np.abs(thing) for thing in things if has_floats(thing))
    return max((float(np.max(it, where=np.isfinite(it), initial=0)) for it in sizes), default=0)


def nudged(thing: Any, generator: np.random.Generator) -> Any:
    """The same floats but for their last bits. Anything else stays as it is."""
    if not has_floats(thing):
        return thing
    moved = np.array(thing)
    ulps = generator.integers(-NUDGE_ULPS, NUDGE_ULPS + 1, moved.shape)
    with np.errstate(all="ignore"):
        moved *= 1 + np.finfo(moved.dtype).eps * ulps
    return moved if isinstance(thing, np.ndarray) else type(thing)(moved)
