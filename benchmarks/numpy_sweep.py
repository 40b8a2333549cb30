"""Time every entry of the NumPy table against NumPy: `python -m benchmarks.numpy_sweep`.

Each runs on small arrays, on large ones, and in a loop over small ones. The times are CPU times on
one thread. An entry is slow if it is under 0.8 times NumPy's speed, and loses a microsecond a call.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # read when NumPy is imported

import argparse
import statistics
import sys
import time
import warnings
from functools import cache

import numpy as np

import dy2st
from tests.library.numpy.programs import (
    SHAPES,
    arguments,
    define,
    function_of,
    parameters_of,
    parts_of,
    returns,
)
from tests.library.numpy.table import CALLED_BACK, LINES, TWINNED, lines_of

TRIPS = 100
LARGE_SECONDS, LARGE_ELEMENTS = 200e-6, 100_000
"""The arrays grow until NumPy takes this long, or one of them is this large."""
BATCH_SECONDS = 500e-6
LEAST_RATIO, ALLOWANCE = 0.8, 1e-6


def entries():
    lines = [*(line for section in LINES.values() for line in section)]
    lines += lines_of(CALLED_BACK, TWINNED)
    return list(dict.fromkeys(part for line in lines for part in parts_of(line)))


def copied(given):
    return [it.copy() if np.ndim(it) else it for it in given]


def seconds(function, given, calls):
    """For each call. They share their arguments, unless they write to them."""
    function(*(warm := copied(given)))
    writes = not all(map(np.array_equal, warm, given))
    copies = [copied(given) if writes else warm for _ in range(calls)]
    start = time.process_time()
    for copy in copies:
        function(*copy)
    return (time.process_time() - start) / calls


@cache
def sized(n, with_matrices):
    if with_matrices:
        return arguments(n=n, m=3 * n // 4)
    random = np.random.default_rng(7)
    vectors = {"x": random.uniform(0.1, 0.9, n), "y": random.uniform(0.1, 0.9, n)}
    return arguments() | vectors | {"i": random.integers(n, size=n)}


def small(entry):
    return function_of(entry), [sized(4, True)[name] for name in parameters_of(entry)], 1


def large(entry):
    function, names = function_of(entry), parameters_of(entry)
    rank = max((SHAPES[name].count("n") + SHAPES[name].count("m") for name in names), default=0)
    if not rank:
        return None
    for n in (round(10 * 1.9**k) for k in range(30)):
        given = [sized(n, rank > 1)[name] for name in names]
        if n**rank > LARGE_ELEMENTS or np.size(result_of(function, given)) > LARGE_ELEMENTS:
            break
        if min(seconds(function, given, 1) for _ in range(2)) > LARGE_SECONDS:
            break
    return function, given, 1


def result_of(function, given):
    """The first array of a result."""
    found = function(*copied(given))
    return found[0] if isinstance(found, tuple | list) and found else found


def looped(entry):
    """Each trip has arguments of its own, so that nothing can be moved out of the loop."""
    function, given, _ = small(entry)
    names = parameters_of(entry)
    own = ", ".join(f"{name}[t]" if SHAPES[name] else f"{name} + t // trips" for name in names)
    source = f"def row({', '.join([*names, 'trips'])}):\n"
    source += f"    for t in range(trips): last = once({own})\n    return last"
    stacked = [np.stack([it] * TRIPS) if np.ndim(it) else it for it in given]
    return define(source, once=function), [*stacked, TRIPS], TRIPS


def compared(function, given, trips):
    """The seconds for one call of the entry: NumPy's, and then ours."""
    static = dy2st.to_static(function, backend="native")
    slowest = max(seconds(it, given, 1) for it in (function, static))
    calls = min(max(round(BATCH_SECONDS / slowest), 2), 100)
    rounds = [[seconds(it, given, calls) for it in (function, static)] for _ in range(5)]
    return [min(times) / trips for times in zip(*rounds)]


def main():
    modes = {"small": small, "large": large, "loop": looped}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="*", help="keep the entries that hold one of these")
    parser.add_argument("--modes", default=",".join(modes))
    parser.add_argument("--all", action="store_true", help="print the quick entries too")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    chosen = [it for it in entries() if any(text in it for text in options.texts or [""])]
    slow_count = 0
    for mode in options.modes.split(","):
        ratios, slow = [], 0
        for entry in filter(returns, chosen):
            try:
                if (trial := modes[mode](entry)) is None:
                    continue
                plain, ours = compared(*trial)
            except dy2st.ConversionError as error:
                print(f"{mode:6}refused: {entry}: {error.reason}", flush=True)
                continue
            except (ValueError, IndexError, TypeError):  # it suits only the small sizes
                continue
            ratios.append(plain / ours)
            slow += (is_slow := plain < LEAST_RATIO * ours and ours - plain > ALLOWANCE)
            if is_slow or options.all:
                times = f"{plain * 1e6:9.1f} µs {ours * 1e6:9.1f} µs {plain / ours:7.2f}x"
                print(f"{mode:6}{'slow' * is_slow:5}{times}  {entry}", flush=True)
        mean = statistics.geometric_mean(ratios or [1])
        print(f"{mode}: {len(ratios)} entries, {mean:.1f}x as a geometric mean, {slow} slow")
        slow_count += slow
    return bool(slow_count)


if __name__ == "__main__":
    sys.exit(main())
