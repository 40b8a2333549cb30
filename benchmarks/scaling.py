"""Each workload at ten times its size: does time follow the work, and what does memory do?

Linux only. The rise in peak memory covers the first native call and a warm one, so it includes
the blocks that the runtime keeps between calls.
"""

import importlib
import multiprocessing
import re
import timeit
from pathlib import Path

import numpy as np

import dy2st


def longer(*positions):
    def enlarge(args):
        return [np.concatenate([a] * 10) if k in positions else a for k, a in enumerate(args)]

    return enlarge


def taller_plate(args):
    return [np.repeat(a, 10, axis=0) if isinstance(a, np.ndarray) else a for a in args]


def more_points(args):
    x, y, a, b = longer(0, 2)(args)
    return x, y, a / 10, b


def longer_record(args):
    params, start, times, observed = longer(3)(args)
    return params, start, np.linspace(5.0, 1500.0, len(observed)), observed


TEN_TIMES = {
    "adaptive_ode": longer_record,
    "escape_time": lambda args: [*args[:5], args[5] * 10, args[6]],
    "gmm": longer(3),
    "gru": lambda args: [*longer(5)(args), 750.0],
    "heat": taller_plate,
    "kalman": longer(4),
    "kepler": longer(3, 4),
    "mlp": longer(6, 7),
    "runoff": longer(1, 2, 3, 4),
    "sinkhorn": more_points,
    "soft_dtw": longer(0),
    "tiny_branch": longer(0, 1),
}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(name, native):
    """How many times longer the larger call takes, and how far it raises peak memory."""
    workload = importlib.import_module(f"workloads.{name}")
    small, large = workload.inputs(), TEN_TIMES[name](workload.inputs())
    first, second = (
        dy2st.to_static(workload.run, backend="native") if native else workload.run for _ in "12"
    )
    first(*small)
    before = min(timeit.repeat(lambda: first(*small), number=1, repeat=20 if native else 2))
    if native:
        second.graph(*large)
    Path("/proc/self/clear_refs").write_text("5")
    resident = megabytes("VmRSS")
    after = min(timeit.repeat(lambda: second(*large), number=1, repeat=10 if native else 2))
    return after / before, megabytes("VmHWM") - resident


def main():
    print(
        f"{'workload':<14}{'time, NumPy':>13}{'time, dy2st':>13}{'MB, NumPy':>11}{'MB, dy2st':>11}"
    )
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in TEN_TIMES:
            plain, static = (pool.apply(measure, (name, native)) for native in (False, True))
            times = f"{plain[0]:>12.1f}x{static[0]:>12.1f}x"
            print(f"{name:<14}{times}{plain[1]:>11.1f}{static[1]:>11.1f}", flush=True)


if __name__ == "__main__":
    main()
