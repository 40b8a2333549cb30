"""What this machine offers: a compiler, Python's headers, cores, and a place to run code from."""

from __future__ import annotations

import ctypes
import importlib.util
import math
import os
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_GET_A_COMPILER = 'Set CC to a C compiler that works, or install dy2st with its extra "dy2st[cc]".'

_CLOSE_ON_EXEC = 1


class CompilerError(RuntimeError):
    """No C compiler works, or it rejects our code."""

    def __init__(self, summary: str, output: str = "", advice: str = _GET_A_COMPILER) -> None:
        super().__init__(f"{summary}. {advice}\n{output}".strip())
        self.summary, self.output, self.advice = summary, output, advice


def compiler_command() -> list[str]:
    if os.name != "posix":
        raise CompilerError("native code needs a POSIX system", advice="On Windows, WSL is one.")
    chosen = shlex.split(os.environ.get("CC", ""))
    for name, *options in [chosen] if chosen else [["cc"], ["gcc"], ["clang"]]:
        if found := shutil.which(name):
            return [found, *options]
    if not chosen and (zig := importlib.util.find_spec("ziglang")) and zig.origin:
        return [str(Path(zig.origin).with_name("zig")), "cc", "-g0", "-fno-sanitize=undefined"]
    raise CompilerError(f"`{chosen[0] if chosen else 'cc'}` was not found")


def python_includes() -> list[str]:
    folders = sorted({sysconfig.get_path(name) for name in ("include", "platinclude")})
    if not any(Path(folder, "Python.h").exists() for folder in folders):
        version = sysconfig.get_python_version()
        packages = f"python{version}-dev on Debian and Ubuntu, or python{version}-devel on Fedora"
        raise CompilerError("Python's C headers are missing", advice=f"Install {packages}.")
    return folders


def thread_count() -> int:
    wanted = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if wanted.isdecimal():
        return max(int(wanted), 1)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min([cores, *cpu_quotas()])


def cpu_quotas(root: Path = Path("/")) -> Iterator[int]:
    """In whole cores, for this process's control group and those above it, in either version."""
    if not (listing := root / "proc/self/cgroup").exists():
        return
    for line in listing.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        for level in (Path(group), *Path(group).parents):
            folder = root / "sys/fs/cgroup" / controllers / level.relative_to("/")
            with suppress(OSError):
                quota, period = " ".join((folder / name).read_text() for name in names).split()
                if quota.isdecimal():
                    yield math.ceil(int(quota) / int(period))


@contextmanager
def executable_copy(library: Path) -> Iterator[Path]:
    """The library itself, unless its file system forbids running code."""
    if sys.platform != "linux" or not os.statvfs(library).f_flag & os.ST_NOEXEC:
        yield library
        return
    # A Python built for an old C library, as conda-forge's is, has no `os.memfd_create`.
    with open(ctypes.CDLL(None).memfd_create(b"dy2st", _CLOSE_ON_EXEC), "wb") as memory:
        memory.write(library.read_bytes())
        memory.flush()
        # The loader knows a library by its path, and a descriptor's number is used again.
        (link := library.with_suffix(".memory.so")).symlink_to(f"/proc/self/fd/{memory.fileno()}")
        yield link
