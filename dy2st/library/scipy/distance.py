"""`scipy.spatial.distance`. A matrix of distances is made a row at a time, to save memory."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import distance

from dy2st.library.registry import call_original, register
from dy2st.library.scipy.followed import by_source

TRACED = True

Metric = Callable[[Any, Any], Any]

by_source(
    "scipy.spatial.distance",
    """
    braycurtis canberra chebyshev cityblock correlation cosine euclidean hamming jensenshannon
    mahalanobis minkowski seuclidean sqeuclidean
    """,
)


def _cosines(point: Any, others: Any) -> Any:
    lengths = np.sqrt(point @ point) * np.sqrt(np.sum(others * others, axis=1))
    cosines = np.sum(others * point, axis=1) / lengths
    return 1 - np.where(np.abs(cosines) > 1, np.sign(cosines), cosines)


def _chebyshev(point: Any, others: Any) -> Any:
    gaps = np.abs(others - point)
    return np.max(np.where(gaps == gaps, gaps, 0), axis=1, initial=0)


def _metric(metric: Any, options: dict[str, Any]) -> Metric | None:
    """From one point to many, or None if that is left to SciPy."""
    if isinstance(metric, str):
        formula = _formula(metric, options)
        return None if formula is None else partial(_in_double, formula)
    if (
        not callable(metric)
        or "out" in options
        or hasattr(distance, getattr(metric, "__name__", ""))
    ):
        return None
    return lambda u, others: np.array([metric(u, v, **options) for v in others], float)


def _in_double(formula: Metric, point: Any, others: Any) -> Any:
    with np.errstate(all="ignore"):
        return formula(np.asarray(point, float), np.asarray(others, float))


def _formula(name: str, options: dict[str, Any]) -> Metric | None:
    if name == "minkowski" and list(options) == ["p"]:
        p = float(options["p"])
        return lambda u, v: (
            _chebyshev(u, v) if p == np.inf else np.sum(np.abs(v - u) ** p, 1) ** (1 / p)
        )
    if name == "mahalanobis" and list(options) == ["VI"]:
        inverse = np.asarray(options["VI"], float)
        return lambda u, v: np.sqrt(np.sum((v - u) @ inverse * (v - u), axis=1))
    if options:
        return None
    return {
        "euclidean": lambda u, v: np.linalg.norm(v - u, axis=1),
        "minkowski": lambda u, v: np.linalg.norm(v - u, axis=1),
        "sqeuclidean": lambda u, v: np.sum((v - u) ** 2, axis=1),
        "cityblock": lambda u, v: np.sum(np.abs(v - u), axis=1),
        "chebyshev": _chebyshev,
        "cosine": _cosines,
        "correlation": lambda u, v: _cosines(u - u.mean(), v - v.mean(axis=1, keepdims=True)),
    }.get(name)


def _are_points(*arrays: Any) -> bool:
    return all(array.ndim == 2 and array.dtype.kind in "iuf" for array in arrays)


@register(distance.cdist)
def cdist(XA: Any, XB: Any, metric: Any = "euclidean", **options: Any) -> Any:
    a, b, measure = np.asarray(XA), np.asarray(XB), _metric(metric, options)
    if measure is None or not _are_points(a, b):
        return call_original(distance.cdist, XA, XB, metric, **options)
    if a.shape[1] != b.shape[1]:
        raise ValueError("XA and XB must have the same number of columns (i.e. feature dimension.)")
    found = np.empty((len(a), len(b)))
    for row in range(len(a)):
        found[row] = measure(a[row], b)
    return found


def _above_diagonal(row: int, count: int) -> slice:
    """Where that part of a row lies in the condensed form."""
    start = row * count - row * (row + 1) // 2
    return slice(start, start + count - 1 - row)


@register(distance.pdist)
def pdist(X: Any, metric: Any = "euclidean", **options: Any) -> Any:
    points, measure = np.asarray(X), _metric(metric, options)
    if measure is None or not _are_points(points):
        return call_original(distance.pdist, X, metric, **options)
    count = len(points)
    found = np.empty(count * (count - 1) // 2)
    for row in range(count - 1):
        found[_above_diagonal(row, count)] = measure(points[row], points[row + 1 :])
    return found


@register(distance.squareform)
def squareform(X: Any, force: str = "no", checks: bool = True) -> Any:
    given = np.asarray(X)
    if force != "no" or given.ndim != 1:
        return call_original(distance.squareform, X, force, checks)
    count = int(np.sqrt(2 * len(given))) + 1
    if count * (count - 1) != 2 * len(given):
        raise ValueError("Incompatible vector size. It must be a binomial coefficient n choose 2.")
    square = np.zeros((count, count), given.dtype)
    for row in range(count - 1):
        square[row, row + 1 :] = square[row + 1 :, row] = given[_above_diagonal(row, count)]
    return square
