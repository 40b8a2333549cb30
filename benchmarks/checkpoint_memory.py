"""The memory that it takes to differentiate 10,000 steps of a reaction on a 128 x 128 grid.

    python benchmarks/checkpoint_memory.py [--backend numpy|native] [--compare]

Each block of 100 steps is a `checkpoint`. The exit status is 1 if the process passes 300 MB, or if
the gradient disagrees with finite differences. `--compare` also runs without, in about 1.4 GB.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable

import numpy as np
from footprint import Footprint, in_fresh_process, measure

import dy2st

GRID, BLOCKS, STEPS, LIMIT = 128, 100, 100, 300


def advance(u: np.ndarray, rate: float) -> np.ndarray:
    """Allen-Cahn, with fixed edges."""
    u = u.copy()
    for _ in range(STEPS):
        inner = u[1:-1, 1:-1]
        laplacian = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * inner
        inner += 0.1 * laplacian + rate * (inner - inner * inner * inner)
    return u


def simulate(u: np.ndarray, rate: float, block: Callable[..., np.ndarray], blocks: int) -> float:
    for _ in range(blocks):
        u = block(u, rate)
    return np.mean(u * u)


def run(backend: str, checkpointed: bool) -> tuple[Footprint, float]:
    """The footprint of the gradient, and its relative error along one direction."""
    block = dy2st.checkpoint(advance) if checkpointed else advance
    static = dy2st.to_static(simulate, backend=backend)
    gradient, rate, results = dy2st.grad(static, (0, 1), memory_limit=np.inf), 1e-3, []
    u, direction = 0.5 * np.random.default_rng(0).normal(size=(2, GRID, GRID))
    gradient(u, rate, block, 0)
    footprint = measure(lambda: results.extend(gradient(u, rate, block, BLOCKS)))
    up, down = (static(u + h * direction, rate + h * rate, block, BLOCKS) for h in (1e-6, -1e-6))
    slope = np.sum(results[0] * direction) + results[1] * rate
    return footprint, abs(slope * 2e-6 / (up - down) - 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--backend", choices=["numpy", "native"])
    parser.add_argument("--compare", action="store_true")
    options, failed = parser.parse_args(), False
    print(f"{'':<26}{'seconds':>8}{'peak MB':>9}{'added MB':>10}{'error':>9}")
    for backend in [options.backend] if options.backend else ["numpy", "native"]:
        for checkpointed in [True, False] if options.compare else [True]:
            (seconds, peak, added), error = in_fresh_process(run, backend, checkpointed)
            name = f"{backend}, {'with' if checkpointed else 'no'} checkpoint"
            print(f"{name:<26}{seconds:>8.1f}{peak:>9.0f}{added:>10.0f}{error:>9.0e}")
            failed |= not error < 1e-5 or (checkpointed and peak > LIMIT)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
