"""The processor time and resident memory of one call. Reading the peak needs Linux."""

from __future__ import annotations

import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")


class Footprint(NamedTuple):
    seconds: float
    peak: float
    """The whole process at its largest, in MB."""
    added: float
    """How much of that the call added."""


def _megabytes(field: str) -> float:
    (kibibytes,) = re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def measure(call: Callable[[], Any], repeats: int = 1) -> Footprint:
    Path("/proc/self/clear_refs").write_text("5")  # forget this process's peak so far
    before, times = _megabytes("VmRSS"), []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    peak = _megabytes("VmHWM")
    return Footprint(min(times), peak, peak - before)


def in_fresh_process(function: Callable[..., Result], *args: Any) -> Result:
    """Memory that an earlier run has freed would hide what the next one needs."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()
