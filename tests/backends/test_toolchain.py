"""Other machines than this one: other compilers, file systems and limits."""

import os
import subprocess
import sys

import pytest

from dy2st.backends.native.toolchain import system

CALL = """
import numpy as np, dy2st
first, second = (dy2st.to_static(f) for f in (lambda x: x + 1, lambda x: x + 2))
print(first(np.zeros(1)), second(np.zeros(1)))
"""


def run(folder, preamble="", **environment):
    (folder / "script.py").write_text(preamble + CALL)
    environment = {**os.environ, "DY2ST_BACKEND": "auto", **environment}
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.stdout == "[1.] [2.]\n", done.stderr
    return done.stderr


def test_a_compiler_that_rejects_native_tuning_is_used_without_it(tmp_path):
    (compiler := tmp_path / "picky").write_text(
        '#!/bin/sh\ncase "$*" in *=native*) echo "unknown value native for -march"; exit 1;; esac\n'
        'exec cc "$@"\n'
    )
    compiler.chmod(0o755)
    assert run(tmp_path, CC=str(compiler), DY2ST_CACHE_DIR=str(tmp_path / "cache")) == ""


@pytest.mark.skipif(sys.platform != "linux", reason="needs memfd_create")
def test_code_runs_from_memory_where_the_temporary_folder_is_noexec(tmp_path):
    preamble = "import os, types\nos.statvfs = lambda _: types.SimpleNamespace(f_flag=os.ST_NOEXEC)"
    assert run(tmp_path, preamble) == ""


def test_with_no_compiler_the_warning_names_the_extra(tmp_path):
    preamble = "import sys\nsys.modules['ziglang'] = None"
    assert "dy2st[cc]" in run(tmp_path, preamble, CC="", PATH=str(tmp_path))


def test_missing_headers_are_named(tmp_path):
    preamble = "import numpy, sysconfig\nreal = sysconfig.get_path\n"
    preamble += "sysconfig.get_path = lambda name: '.' if 'include' in name else real(name)"
    assert "-dev on Debian" in run(tmp_path, preamble)


def test_without_posix_calls_the_numpy_back_end_serves(tmp_path):
    preamble = """
import logging, os, random, sys, sysconfig, threading, numpy
sysconfig.get_paths()
del os.register_at_fork, os.geteuid, os.sched_getaffinity, os.statvfs, sys.abiflags
"""
    assert "runs on NumPy" in run(tmp_path, preamble, CC="no-such-compiler")


GROUPS = {
    "version 2": (
        "0::/jobs/one",
        {"jobs/cpu.max": "250000 100000", "jobs/one/cpu.max": "max 100000"},
        [3],
    ),
    "a container": ("0::/", {"cpu.max": "50000 100000"}, [1]),
    "version 1": (
        "4:memory:/x\n3:cpu,cpuacct:/docker/x",
        {"cpu,cpuacct/cpu.cfs_quota_us": "200000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
        [2],
    ),
    "no limit": ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
}


@pytest.mark.parametrize(("listing", "files", "quotas"), GROUPS.values(), ids=GROUPS)
def test_cpu_quotas(listing, files, quotas, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {**files, "proc/self/cgroup": listing}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(system.cpu_quotas(tmp_path)) == quotas
