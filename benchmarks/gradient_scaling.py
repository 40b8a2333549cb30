"""Shows that the time and memory of a gradient grow linearly with the size of a recurrence.

    python benchmarks/gradient_scaling.py [--backend numpy|native] [--size N]

Each function runs on n and on 10n elements. Linear growth is a factor of 10, and quadratic 100.
The exit status is 1 if a factor passes 20.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable

import numpy as np
from footprint import Footprint, in_fresh_process, measure

import dy2st

SIZES = {"numpy": 50_000, "native": 200_000}
LIMIT = 20


def sweeps(x: np.ndarray) -> float:
    a = x.copy()
    for _ in range(4):
        for i in range(1, len(a)):
            if a[i - 1] > 0:
                a[i] = np.sin(a[i] * a[i - 1])
            else:
                a[i] += 0.5 * a[i - 1]
    return np.sum(a * a)


def table(x: np.ndarray) -> float:
    cost = x.reshape(-1, 50)
    best = np.zeros_like(cost)
    for i in range(1, len(cost)):
        for j in range(1, 50):
            if best[i - 1, j] < best[i, j - 1]:
                best[i, j] = np.tanh(best[i - 1, j]) + cost[i, j] ** 2
            else:
                best[i, j] = np.tanh(best[i, j - 1]) + cost[i, j] * cost[i - 1, j]
    return best.sum()


def relaxation(x: np.ndarray) -> float:
    a = x * x
    for i in range(1, len(a) - 1):
        while a[i] > 0.3:
            if a[i - 1] < a[i + 1]:
                a[i - 1] += 0.1 * a[i] * x[i]
            a[i] = 0.5 * np.sin(a[i])
    return np.sum(a * x)


def footprint_of(function: Callable[[np.ndarray], float], backend: str, size: int) -> Footprint:
    static = dy2st.to_static(function, input_spec=[dy2st.InputSpec(["n"])], backend=backend)
    gradient, x = dy2st.grad(static), np.random.default_rng(0).normal(size=size)
    gradient(x[:100])
    return measure(lambda: gradient(x), repeats=2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--backend", choices=SIZES)
    parser.add_argument("--size", type=int, help="n, a multiple of 50")
    options, factors = parser.parse_args(), []
    print(f"{'':<19}{'n':>8}{'ms':>9}{'at 10n':>9}{'factor':>8}{'MB':>8}{'at 10n':>9}{'factor':>8}")
    for backend in [options.backend] if options.backend else SIZES:
        size = options.size or SIZES[backend]
        for function in (sweeps, table, relaxation):
            small, large = (
                in_fresh_process(footprint_of, function, backend, n) for n in (size, 10 * size)
            )
            time, memory = large.seconds / small.seconds, large.added / max(small.added, 1e-3)
            factors += [time, memory]
            print(
                f"{function.__name__:<12}{backend:<7}{size:>8}"
                f"{1e3 * small.seconds:>9.1f}{1e3 * large.seconds:>9.1f}{time:>8.1f}"
                f"{small.added:>8.1f}{large.added:>9.1f}{memory:>8.1f}"
            )
    return int(max(factors) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
