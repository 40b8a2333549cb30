"""Adaptive Gauss-Kronrod quadrature with extrapolation, as `scipy.integrate.quad` does it.

The method is QAGS of Piessens, de Doncker-Kapenga, Überhuber and Kahaner (QUADPACK, 1983). Its
thresholds are kept, so that the integrand is sampled at the same points and the estimates agree.
"""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any

import numpy as np

TRACED = True

Estimate = Callable[[Any, Any], tuple[Any, Any, Any, Any]]

# From the outermost node to the centre: each node, its Kronrod weight, and its Gauss weight.
_RULE_21 = [
    (0.9956571630258081, 0.011694638867371874, 0.0),
    (0.9739065285171717, 0.032558162307964725, 0.06667134430868814),
    (0.9301574913557082, 0.054755896574351995, 0.0),
    (0.8650633666889845, 0.07503967481091996, 0.1494513491505806),
    (0.7808177265864169, 0.0931254545836976, 0.0),
    (0.6794095682990244, 0.10938715880229764, 0.21908636251598204),
    (0.5627571346686047, 0.12349197626206584, 0.0),
    (0.4333953941292472, 0.13470921731147334, 0.26926671930999635),
    (0.2943928627014602, 0.14277593857706009, 0.0),
    (0.14887433898163122, 0.14773910490133849, 0.29552422471475287),
    (0.0, 0.1494455540029169, 0.0),
]
_RULE_15 = [
    (0.9914553711208126, 0.022935322010529224, 0.0),
    (0.9491079123427585, 0.06309209262997856, 0.1294849661688697),
    (0.8648644233597691, 0.10479001032225019, 0.0),
    (0.7415311855993945, 0.14065325971552592, 0.27970539148927664),
    (0.5860872354676911, 0.1690047266392679, 0.0),
    (0.4058451513773972, 0.19035057806478542, 0.3818300505051189),
    (0.20778495500789848, 0.20443294007529889, 0.0),
    (0.0, 0.20948214108472782, 0.4179591836734694),
]


def _samples(rule: Any, is_folded: bool = False) -> Any:
    """In the order of sampling: each node, the sign of its point, and the slot for its value."""
    rule = [rule[-1], *rule[:-1]]
    rows = [
        (node * (2 * side - 1), sign, 2 * pair + side)
        for pair, (node, _, _) in enumerate(rule)
        for sign in ((-1, 1) if is_folded else (1,))
        for side in ((0, 1) if pair else (0,))
    ]
    weights = [row[1:] for row in rule] + [(0, 0)] * (11 - len(rule))
    return rows + [(0, 0, 0)] * (30 - len(rows)), weights


_FINITE = _samples([*_RULE_21[1::2], *_RULE_21[::2]])
_SAMPLES, _WEIGHTS = map(np.array, zip(_FINITE, _samples(_RULE_15), _samples(_RULE_15, True)))


class Trouble(enum.IntEnum):
    NONE, LIMIT, ROUNDING, POINT, EXTRAPOLATION, DIVERGENCE = range(6)


def epsilon() -> float:
    return 2.0**-52


def estimator(f: Callable[[float], float], low: float, high: float) -> Estimate:
    """An infinite range is mapped onto (0, 1], and the whole line is folded first."""
    infinities = int(low == -np.inf) + int(high == np.inf)
    origin, way = (high if infinities == 1 else 0.0, -1.0) if low == -np.inf else (low, 1.0)
    samples, weights = _SAMPLES[infinities], _WEIGHTS[infinities]

    def estimate(start: Any, end: Any) -> tuple[Any, Any, Any, Any]:
        """The integral, its error, and the integrals of `|f|` and of `|f - mean|`."""
        centre, half, values = 0.5 * (start + end), 0.5 * (end - start), np.zeros(22)
        for node, sign, slot in samples[: 15 * infinities or 21]:
            t = centre + half * node
            value = f(float((origin + (1 - t) / t * way) * sign if infinities else t))
            values[int(slot)] += value / t / t if infinities else value
        return _summary(weights, values.reshape(11, 2), half)

    return estimate


def _summary(weights: Any, values: Any, half: Any) -> tuple[Any, Any, Any, Any]:
    with np.errstate(all="ignore"):
        kronrod, gauss = np.cumsum(weights * (values[:, :1] + values[:, 1:]), axis=0)[-1]
        gaps = np.abs(values - 0.5 * kronrod)
        gaps[0, 1] = 0
        size = np.sum(weights[:, :1] * np.abs(values)) * abs(half)
        spread = np.sum(weights[:, :1] * gaps) * abs(half)
        error = abs((kronrod - gauss) * half)
        if spread != 0 and error != 0:
            error = spread * np.fmin(1, (200 * error / spread) ** 1.5)
        if size > 2.0**-1022 / (50 * epsilon()):
            error = np.fmax(50 * epsilon() * size, error)
        return kronrod * half, error, size, spread


class Accelerator:
    """Wynn's epsilon algorithm, which keeps only the last two diagonals of its table."""

    def __init__(self, first: Any) -> None:
        self.table, self.length = np.zeros(52), 1
        self.limits, self.attempts = np.zeros(3), 0
        self.table[0] = first

    def append(self, term: Any) -> None:
        self.table[self.length] = term
        self.length += 1

    def limit(self) -> tuple[Any, Any]:
        """Where the terms are heading, and how far that may be off."""
        table, length = self.table, self.length
        best, least, kept = table[length - 1], np.float64(np.inf), length
        self.attempts += 1
        if length < 3:
            return best, least
        table[length + 1], table[length - 1] = best, np.finfo(float).max
        for column in range((length - 1) // 2):
            at = length - 1 - 2 * column
            north, centre, south, west = table[at - 2], table[at - 1], table[at + 2], table[at]
            if _agree(south, centre) and _agree(centre, north):
                gaps = abs(south - centre) + abs(centre - north)
                return south, np.fmax(gaps, 5 * epsilon() * abs(south))
            table[at], pull = centre, np.float64(0)
            if not (_agree(centre, west) or _agree(south, centre) or _agree(centre, north)):
                pull = 1 / (centre - west) + 1 / (south - centre) - 1 / (centre - north)
            if not abs(pull * centre) > 1e-4:
                kept = 2 * column + 1
                break
            table[at] = east = centre + 1 / pull
            error = abs(south - centre) + abs(east - south) + abs(centre - north)
            if error <= least:
                best, least = east, error
        self.shorten(min(kept, 49))
        error = np.sum(np.abs(best - self.limits)) if self.attempts > 3 else np.float64(np.inf)
        self.limits[self.attempts % 3] = best
        return best, np.fmax(error, 5 * epsilon() * abs(best))

    def shorten(self, kept: int) -> None:
        for at in range(1 - self.length % 2, self.length, 2):
            self.table[at] = self.table[at + 2]
        for at in range(kept):
            self.table[at] = self.table[at + self.length - kept]
        self.length = kept


def _agree(a: Any, b: Any) -> Any:
    return abs(a - b) <= np.fmax(abs(a), abs(b)) * epsilon()


def integral(
    estimate: Estimate, low: Any, high: Any, absolute: Any, relative: Any, limit: int
) -> tuple[Any, Any, int]:
    """The value, its error, and the value of a `Trouble`."""
    area, error, size, spread = estimate(low, high)
    wanted = np.fmax(absolute, relative * abs(area))
    if limit == 1:
        return area, error, Trouble.LIMIT.value
    if wanted < error <= 100 * epsilon() * size:
        return area, error, Trouble.ROUNDING.value
    if (error <= wanted and error != spread) or error == 0:
        return area, error, 0
    return _subdivided(estimate, (low, high, area, error), size, absolute, relative, limit)


def _subdivided(
    estimate: Estimate, whole: Any, size: Any, absolute: Any, relative: Any, limit: int
) -> tuple[Any, Any, int]:
    """Splits the worst interval. Once that is narrow, the others catch up, and it extrapolates."""
    pieces = np.zeros((limit, 4))
    pieces[0] = whole
    area, error, narrow = pieces[0, 2], pieces[0, 3], abs(whole[1] - whole[0]) * 0.375
    has_one_sign, accelerator = abs(area) >= (1 - 50 * epsilon()) * size, Accelerator(area)
    best, best_error, wide_error, left_over, target = area, np.float64(np.inf), error, error, error
    worst = rank = stalls = late_stalls = rises = misses = 0
    is_catching_up, may_extrapolate, trouble = False, True, 0
    for new in range(1, limit):
        start, end, old_area, old_error = pieces[worst]
        halves, is_resolved = np.zeros((2, 4)), True
        halves[0, 0], halves[1, 1] = start, end
        halves[0, 1] = halves[1, 0] = middle = 0.5 * (start + end)
        for side in range(2):
            halves[side, 2], halves[side, 3], _, spread = estimate(halves[side, 0], halves[side, 1])
            is_resolved = is_resolved and bool(spread != halves[side, 3])
        new_area, new_error = halves[0, 2] + halves[1, 2], halves[0, 3] + halves[1, 3]
        area, error = area + new_area - old_area, error + new_error - old_error
        wanted = np.fmax(absolute, relative * abs(area))
        if is_resolved:
            if abs(old_area - new_area) <= 1e-5 * abs(new_area) and new_error >= 0.99 * old_error:
                stalls, late_stalls = stalls + 1, late_stalls + int(is_catching_up)
            rises += int(new >= 10 and new_error > old_error)
        if np.fmax(abs(start), abs(end)) <= (1 + 100 * epsilon()) * (abs(middle) + 2.2e-305):
            trouble = Trouble.POINT.value
        elif new == limit - 1:
            trouble = Trouble.LIMIT.value
        elif stalls >= 10 or rises >= 20:
            trouble = Trouble.ROUNDING.value
        larger = int(halves[1, 3] > halves[0, 3])
        pieces[worst], pieces[new] = halves[larger], halves[1 - larger]
        order = np.argsort(-pieces[: new + 1, 3], kind="stable")
        rank = min(rank, int(np.argmax(order == worst)))
        worst = int(order[rank])
        if error <= wanted:
            return np.cumsum(pieces[:, 2])[-1], error, trouble
        if trouble:
            break
        if new == 1:
            wide_error, target = error, wanted
            accelerator.append(area)
        if new == 1 or not may_extrapolate:
            continue
        wide_error = wide_error - old_error + (new_error if abs(middle - start) > narrow else 0.0)
        if not is_catching_up:
            if abs(pieces[worst, 1] - pieces[worst, 0]) > narrow:
                continue
            is_catching_up, rank = True, 1
        if late_stalls < 5 and wide_error > target:
            reach = new + 1 if new < 2 + limit // 2 else limit + 2 - new
            while rank < reach and abs(pieces[order[rank], 1] - pieces[order[rank], 0]) <= narrow:
                rank += 1
            if rank < reach:
                worst = int(order[rank])
                continue
        accelerator.append(area)
        with np.errstate(all="ignore"):
            candidate, doubt = accelerator.limit()
        misses += 1
        if misses > 5 and best_error < 1e-3 * error:
            trouble = Trouble.EXTRAPOLATION.value
        if doubt < best_error:
            best, best_error, left_over, misses = candidate, doubt, wide_error, 0
            target = np.fmax(absolute, relative * abs(best))
        if trouble or (not misses and best_error <= target):
            break
        may_extrapolate = accelerator.length > 1
        worst, rank, is_catching_up, narrow, wide_error = int(order[0]), 0, False, narrow / 2, error
    plain = np.cumsum(pieces[:, 2])[-1]
    if best_error == np.inf:
        return plain, error, trouble
    if late_stalls >= 5:
        best_error, trouble = best_error + left_over, trouble or Trouble.ROUNDING.value
    with np.errstate(all="ignore"):
        is_worse = (
            best_error / abs(best) > error / abs(area) if best and area else best_error > error
        )
        if trouble and is_worse:
            return plain, error, trouble
        is_lost = (trouble and area == 0) or not (
            has_one_sign or max(abs(best), abs(area)) > size / 100
        )
        if not is_lost and (best / area < 0.01 or best / area > 100 or error > abs(area)):
            trouble = Trouble.DIVERGENCE.value
    return best, best_error, trouble
