"""How the first call, a warm call and memory grow with the size of an outside collection."""

from __future__ import annotations

import os
import tempfile
from dataclasses import dataclass

from footprint import in_fresh_process, measure

import dy2st

SIZES = (1_000, 100_000, 1_000_000)


@dataclass
class Cell:
    level: float
    leak: float


def smoothed(samples):
    level = 0.0
    for sample in samples:
        level = 0.9 * level + 0.1 * sample
    return level


def stepped(cells):
    for _ in range(20):
        for cell in cells:
            cell.level += 0.3 - cell.leak * cell.level


def followed(successor):
    node, seen = 0, set()
    while node not in seen:
        seen.add(node)
        node = successor[node]
    return len(seen)


def one_key(table):
    return table[7] + len(table)


def strong_bases(strand):
    return sum(base in "GC" for base in strand)


WORKLOADS = {
    "list of floats": (smoothed, lambda n: [0.25 * (k % 7) for k in range(n)]),
    "list of objects": (stepped, lambda n: [Cell(k / n, 0.1) for k in range(n)]),
    "dict, walked": (followed, lambda n: {k: (k + 7919) % n for k in range(n)}),
    "dict, one key": (one_key, lambda n: dict.fromkeys(range(n), 1.5)),
    "string": (strong_bases, lambda n: "ACGT" * (n // 4)),
}


def compiler_seconds() -> float:
    return os.times().children_user + os.times().children_system


def run(name: str, size: int) -> str:
    function, make = WORKLOADS[name]
    argument = make(size)
    static = dy2st.to_static(function, backend="native")
    with tempfile.TemporaryDirectory() as os.environ["DY2ST_CACHE_DIR"]:
        dy2st.to_static(smoothed, backend="native")(range(2))  # pays for imports and the runtime
        before = compiler_seconds()
        first = measure(lambda: static(argument))
        seconds = first.seconds + compiler_seconds() - before
    warm, plain = (measure(lambda f=f: f(argument), 3) for f in (static, function))
    cells = seconds, 1e3 * warm.seconds, 1e3 * plain.seconds, first.added
    return f"| {name} | {size:,} | " + "{:.2f} s | {:.4g} ms | {:.4g} ms | {:.0f} MB |".format(
        *cells
    )


if __name__ == "__main__":
    print("| Argument | Items | First call | Warm call | Plain Python | Memory |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in WORKLOADS:
        for size in SIZES:
            print(in_fresh_process(run, name, size), flush=True)
