"""Time the classic array kernels against plain NumPy: all of them, or the ones named."""

import copy
import statistics
import sys
import time

from kernels import KERNELS

import dy2st
from dy2st.testing.observing import differences

SECONDS_EACH = 0.3


def best_time(function, inputs):
    """Several kernels write to their arguments, so each call gets a copy."""
    times = []
    while len(times) < 3 or sum(times) < SECONDS_EACH and len(times) < 200:
        arguments = copy.deepcopy(inputs)
        start = time.perf_counter()
        result = function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times), (result, arguments)


def main(names):
    ratios = []
    print(f"{'kernel':<24}{'NumPy':>10}{'dy2st':>10}{'speed-up':>10}")
    for name in names or KERNELS:
        kernel = KERNELS[name]
        inputs = kernel.inputs(kernel.benchmark_size)
        plain, expected = best_time(kernel.function, inputs)
        static, actual = best_time(dy2st.to_static(kernel.function, backend="native"), inputs)
        for problem in differences(expected, actual, name, lifted=True):
            sys.exit(problem)
        ratios.append(plain / static)
        print(
            f"{name:<24}{plain * 1e3:>7.2f} ms{static * 1e3:>7.2f} ms{ratios[-1]:>9.1f}x",
            flush=True,
        )
    print(f"geometric mean: {statistics.geometric_mean(ratios):.1f}x")


if __name__ == "__main__":
    main(sys.argv[1:])
