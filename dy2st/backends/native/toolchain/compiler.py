"""Runs the system's C compiler, unless the cache has the result, and loads what it makes."""

from __future__ import annotations

import hashlib
import importlib.util
import logging
import os
import platform
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__

from dy2st.backends.native.toolchain import cache as disk
from dy2st.backends.native.toolchain import system
from dy2st.backends.native.toolchain.loading import load
from dy2st.backends.native.toolchain.system import CompilerError

log = logging.getLogger("dy2st")

RUNTIME = Path(__file__).parents[1] / "runtime"
SHARED = ["-shared", "-fPIC", "-pipe", "-w", f"-I{RUNTIME}"]
# No contraction and no fast math: either could flip a comparison that plain NumPy decides.
GRAPH_FLAGS = [
    *("-O2", "-fopenmp-simd", "-fwrapv", "-ffp-contract=off", "-fno-math-errno"),
    *("-fno-trapping-math", "-fno-asynchronous-unwind-tables", "-fno-plt", "-lm"),
    # GCC vectorises no loop that has kept a cheap step on a boolean from outside it.
    "--param=lim-expensive=1",
]


# Processors before Ice Lake slow their clock for the widest vectors.
_WIDE = ["-mprefer-vector-width=512"] if __cpu_features__.get("AVX512VBMI2") else []
TUNINGS = [["-march=native", *_WIDE], ["-mcpu=native"], []]
"""Each is dropped once the compiler has rejected it, as those for ARM and POWER may."""
_REJECTS_TUNING = re.compile(r"-m(arch|cpu|tune|prefer)\b|(?<![/\w])native(?![/\w])")


@cache
def _environment() -> str:
    """All that a library depends on, besides its source and its command."""
    sources = [path.read_text() for path in sorted(RUNTIME.glob("*.[ch]"))]
    features = [name for name, present in __cpu_features__.items() if present]
    processor = ""
    if (listing := Path("/proc/cpuinfo")).exists():  # -march=native uses more than NumPy knows of
        lines = listing.read_text().partition("\n\n")[0].splitlines()
        processor = str([line for line in lines if line.startswith(("flags", "Features", "model"))])
    machine = platform.machine(), platform.libc_ver(), features, processor
    return repr((sources, machine, sys.version, sys.abiflags, np.__version__))


@contextmanager
def _using_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CompilerError(f"the compiler or the temporary folder is unusable: {error}") from None


class Build:
    """One library. The compiler starts at once, and runs while the caller does other things."""

    def __init__(self, source: str, flags: Sequence[str]) -> None:
        compiler = system.compiler_command()
        status = os.stat(compiler[0])
        identity = source, compiler, status.st_size, status.st_mtime_ns, flags, _environment()
        self.key = hashlib.sha256(repr(identity).encode()).hexdigest()[:40]
        self.library = disk.fetch(self.key)
        self.process: subprocess.Popen[bytes] | None = None
        with _using_disk():
            self._start(compiler, source, flags)

    def _start(self, compiler: list[str], source: str, flags: Sequence[str]) -> None:
        # On NFS, a file that is loaded outlives its name, and so keeps the folder.
        self.folder = tempfile.TemporaryDirectory(prefix="dy2st-", ignore_cleanup_errors=True)
        self.path = Path(self.folder.name, f"{self.key}.so")
        log.info("%s %s", "compiling" if self.library is None else "cache hit for", self.key)
        if self.library is None:
            self.path.with_suffix(".c").write_text(source)
            files = "-o", str(self.path), str(self.path.with_suffix(".c"))
            command = [*compiler, *SHARED, *files, *flags]
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )

    @contextmanager
    def finished(self) -> Iterator[Path]:
        """A private copy to load, which no later damage to the cache can reach."""
        with self.folder, _using_disk():
            if self.process is None:
                self.path.write_bytes(self.library or b"")
            else:
                output = self.process.communicate()[0].decode(errors="replace")
                if self.process.returncode or not self.path.exists():
                    name, status = self.process.args[0], self.process.returncode  # type: ignore[index]
                    raise CompilerError(f"`{name!s}` failed with status {status}", output[-2000:])
            try:
                with system.executable_copy(self.path) as path:
                    yield path
            except (OSError, ImportError) as error:
                raise CompilerError("what the compiler made cannot be loaded", str(error)) from None
            if self.process is not None:
                disk.store(self.key, self.path.read_bytes())


class _Runtime:
    """The runtime module. It is compiled while the first graph is traced and compiled."""

    def __init__(self) -> None:
        self.module: Any = None
        self.lock = threading.RLock()
        self.build: Build | None = None

    def start(self) -> None:
        with self.lock:
            if self.module is None and self.build is None:
                flags = [f"-I{path}" for path in (*system.python_includes(), np.get_include())]
                flags += ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
                self.build = Build(
                    '#include "runtime.c"', ["-O1", "-DNDEBUG", "-pthread", "-lm", *flags]
                )

    def load(self) -> Any:
        with self.lock:
            self.start()
            self.finish()
        return self.module

    def finish(self) -> None:
        with self.lock:
            build, self.build = self.build, None
            if build is not None:
                with build.finished() as path:
                    spec = importlib.util.spec_from_file_location("dy2st_runtime", path)
                    assert spec is not None
                    self.module = importlib.util.module_from_spec(spec)
                self.module.set_threads(system.thread_count())


runtime = _Runtime()


def entry_point(source: str) -> int:
    """The address of a graph's compiled function."""
    while True:
        tuning = TUNINGS[0]
        try:
            with Build(source, [*GRAPH_FLAGS, *tuning]).finished() as path:
                return load(path)
        except CompilerError as error:
            if not (tuning and _REJECTS_TUNING.search(error.output)):
                raise
            TUNINGS[:] = [other for other in TUNINGS if other != tuning]
