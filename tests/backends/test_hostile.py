"""Threads, processes, signals, scarce memory, a damaged cache and a broken compiler."""

import os
import signal
import stat
import subprocess
import sys
import textwrap
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

import dy2st
from dy2st.backends.native.toolchain import cache
from dy2st.support import settings

PRELUDE = """
import os, resource, signal, sys, warnings
import numpy as np
import dy2st

@dy2st.to_static
def halve(x):
    while x.max() > 1:
        x = x / 2
    return x.sum()
"""
HALVE = "print(halve(np.array([8.0, 4.0])))"
under_sanitizer = pytest.mark.skipif(
    "asan" in os.environ.get("LD_PRELOAD", ""), reason="it has its own allocator"
)


@pytest.fixture
def script(tmp_path):
    """Starts a program in a process of its own."""

    def start(text, **environment):
        path = tmp_path / f"program_{abs(hash(text))}.py"
        if not path.exists():
            path.write_text(PRELUDE + textwrap.dedent(text))
        environment = {
            **os.environ,
            "DY2ST_BACKEND": "native",
            **{k: str(v) for k, v in environment.items()},
        }
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [sys.executable, path], env=environment, stdout=pipe, stderr=pipe, text=True
        )

    return start


def output(process):
    try:
        out, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return out.strip()


def fake_compiler(folder, body):
    path = folder / "fake-cc"
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_eight_threads_first_compile_and_call_one_function():
    @dy2st.to_static(backend="native")
    def work(x, n):
        for _ in range(n):
            x = np.sin(x) + 0.1
        return x.sum()

    barrier = threading.Barrier(8)

    def call(k):
        barrier.wait()
        return [work(np.full(60_000, k / 8), 3) for _ in range(10)]

    with ThreadPoolExecutor(8) as pool:
        for k, results in enumerate(pool.map(call, range(8))):
            np.testing.assert_allclose(results, work.__wrapped__(np.full(60_000, k / 8), 3))
    assert work.cache_info().misses == 1


def test_threads_that_overlap_leave_the_interpreters_settings_as_they_were():
    before = sys.getrecursionlimit(), list(warnings.filters)
    first, second = ExitStack(), ExitStack()
    for stack in first, second:
        stack.enter_context(settings.deep_recursion())
        stack.enter_context(settings.no_warnings())
    first.close()
    assert sys.getrecursionlimit() == settings.RECURSION_LIMIT
    second.close()
    assert (sys.getrecursionlimit(), warnings.filters) == before


def test_eight_processes_share_a_private_cache_and_a_ninth_compiles_nothing(script, tmp_path):
    log = tmp_path / "log"
    settings = {
        "DY2ST_CACHE_DIR": tmp_path / "cache",
        "CC": fake_compiler(tmp_path, f'echo >> "{log}"; exec cc "$@"'),
    }
    assert [output(p) for p in [script(HALVE, **settings) for _ in range(8)]] == ["1.5"] * 8
    log.unlink()
    assert output(script(HALVE, **settings)) == "1.5" and not log.exists()
    files = [tmp_path / "cache", *(tmp_path / "cache").iterdir()]
    assert len(files) == 3 and not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in files)


def test_a_child_forked_after_a_threaded_run_works(script):
    program = """
        total = dy2st.to_static(lambda x: np.exp(x).sum())
        x = np.zeros(1_000_000)
        total(x)
        if os.fork() == 0:
            os._exit(0 if total(x) == len(x) and halve(np.array([8.0, 4.0])) == 1.5 else 1)
        print(os.wait()[1])
    """
    assert output(script(program, OMP_NUM_THREADS=4)) == "0"


def test_a_fork_while_another_thread_compiles(script):
    program = """
        import threading, time
        threading.Thread(target=halve, args=[np.ones(2)]).start()
        time.sleep(0.05)
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(0 if halve(np.array([8.0, 4.0])) == 1.5 else 1)
        print(os.wait()[1])
    """
    assert output(script(program, PYTHONWARNINGS="ignore")) == "0"


def test_ctrl_c_stops_a_loop_of_searches(script):
    program = """
        @dy2st.to_static
        def sort(x, count):
            for i in range(count):
                j = i + np.argmin(x[i:])
                x[i], x[j] = x[j], x[i]

        sort(x := np.ones(3_000_000), 1)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            sort(x, len(x))
        except KeyboardInterrupt:
            print("stopped")
    """
    assert output(script(program)) == "stopped"


@pytest.mark.parametrize("start", ["1.0", "np.ones(300_000)"])
def test_ctrl_c_stops_an_endless_loop(script, start):
    process = script(f"""
        @dy2st.to_static
        def spin(x, endless):
            while endless > 0:
                x = np.cos(x)
            return x

        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        spin({start}, 0)
        try:
            print("spinning", flush=True)
            spin({start}, 1)
        except KeyboardInterrupt:
            print("stopped", np.max(spin({start}, 0)))
    """)
    assert process.stdout.readline() == "spinning\n"
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert output(process) == "stopped 1.0"


@pytest.mark.parametrize("start", ["1.0", "np.ones(300_000)"])
def test_a_signal_is_noticed_within_a_second_of_work(script, start):
    """Processor time, which a busy machine does not stretch."""
    process = script(
        f"""
        import time

        @dy2st.to_static
        def spin(x, endless):
            while endless > 0:
                x = np.cos(x)
            return x

        signal.signal(signal.SIGPROF, signal.default_int_handler)
        spin({start}, 0)
        begun = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, 0.2)
        try:
            spin({start}, 1)
        except KeyboardInterrupt:
            print(time.process_time() - begun - 0.2)
    """,
        OMP_NUM_THREADS=2,
        OPENBLAS_NUM_THREADS=1,
    )
    assert float(output(process)) < 1


@pytest.mark.parametrize("size", [10**14, 2**61])
def test_an_absurd_allocation_raises_and_leaves_the_function_usable(size):
    static = dy2st.to_static(lambda n: np.zeros((n, 3)), backend="native")
    with pytest.raises(MemoryError):
        static(size)
    assert static(2).shape == (2, 3)


@under_sanitizer
def test_a_loop_that_outgrows_memory_raises(script):
    program = """
        @dy2st.to_static
        def grow(x, n):
            for _ in range(n):
                x = np.concatenate([x, x])
            return x

        grow(np.ones(2), 1)
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        try:
            grow(np.ones(2), 60)
        except MemoryError:
            print(len(grow(np.ones(2), 3)))
    """
    assert output(script(program)) == "16"


@under_sanitizer
def test_no_more_memory_than_numpy_needs(script):
    program = """
        @dy2st.to_static
        def thrifty(x, mask, trips):
            total = np.flatnonzero(mask).sum() * 1.0
            for i in range(trips):
                total += (x @ x.T)[i, 0]
            return total

        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        mask = np.zeros(1 << 27, bool)
        mask[5] = True
        print(thrifty(np.ones((100_000, 3)), mask, 0))
    """
    assert output(script(program, OPENBLAS_NUM_THREADS=1)) == "5.0"


@under_sanitizer
def test_memory_stays_flat_over_a_million_calls(script):
    program = """
        @dy2st.to_static
        def risky(x, i):
            y = np.concatenate([x, x])
            return y * y[i], i

        def calls(count, x=np.ones(100)):
            for k in range(count):
                try:
                    risky(x, 1000 if k % 20 == 0 else 1)
                except IndexError:
                    pass
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

        print(-calls(10_000) + calls(1_000_000))
    """
    assert int(output(script(program))) < 2000  # kilobytes


def test_damaged_entries_are_compiled_again(script, tmp_path):
    folder = tmp_path / "cache"
    assert output(script(HALVE, DY2ST_CACHE_DIR=folder)) == "1.5"
    first, second = folder.iterdir()
    second.write_bytes(first.read_bytes())
    first.write_bytes(first.read_bytes()[:2000])
    (folder / "dy2st-left-by-a-killed-process.part").write_bytes(b"\x7fELF")
    assert output(script(HALVE, DY2ST_CACHE_DIR=folder)) == "1.5"


def test_a_cache_that_cannot_be_written_only_costs_time(script, tmp_path):
    (tmp_path / "file").touch()
    assert output(script(HALVE, DY2ST_CACHE_DIR=tmp_path / "file" / "cache")) == "1.5"


def test_an_unusable_temporary_folder_is_a_missing_compiler(script, tmp_path):
    program = f"""
        import tempfile
        tempfile.tempdir = {str(tmp_path / "absent")!r}
        with warnings.catch_warnings(record=True) as caught:
            print(halve(np.array([8.0, 4.0])), "temporary folder" in str(caught[0].message))
    """
    assert output(script(program, DY2ST_BACKEND="auto")) == "1.5 True"


def test_a_full_disk_leaves_no_entry(tmp_path, monkeypatch):
    def no_space(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setenv("DY2ST_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(os, "replace", no_space)
    assert dy2st.to_static(lambda x: x * 41.5, backend="native")(2.0) == 83
    assert cache.entries() == []


def test_the_cache_is_bounded_and_ignores_what_others_could_write(tmp_path, monkeypatch):
    monkeypatch.setenv("DY2ST_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 3500)
    for number in range(9):
        cache.store(f"f{number}", bytes(1000))
        os.utime(tmp_path / f"dy2st-f{number}.so", (number, number))
    assert [cache.fetch(f"f{n}") is not None for n in range(5, 9)] == [False, True, True, True]
    (tmp_path / "dy2st-f8.so").chmod(0o666)
    assert cache.fetch("f8") is None


def test_other_compiler_flags_make_another_entry(tmp_path, monkeypatch):
    dy2st.to_static(lambda x: x + 1, backend="native")(1.0)  # loads the runtime
    monkeypatch.setenv("DY2ST_CACHE_DIR", str(tmp_path))
    for compiler in ("cc", "cc -g", "cc"):
        monkeypatch.setenv("CC", compiler)
        assert dy2st.to_static(lambda x: x + 7.25, backend="native")(1.0) == 8.25
    assert len(cache.entries()) == 2


@pytest.mark.parametrize(
    "body",
    [
        None,
        "exit 1",
        "kill -9 $$",
        "exit 0",
        'while [ "$1" != -o ]; do shift; done; echo junk > "$2"',
    ],
)
def test_a_broken_compiler_warns_once_on_auto_and_raises_on_native(script, tmp_path, body):
    program = """
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            results = halve(np.array([8.0, 4.0])), halve(np.ones((2, 2)))
        print(*results, [str(warning.message)[:19] for warning in caught])
        try:
            dy2st.to_static(halve.__wrapped__, backend="native")(np.ones(2))
        except RuntimeError as error:
            print("Set CC" in str(error))
    """
    compiler = tmp_path / "absent" if body is None else fake_compiler(tmp_path, body)
    printed = output(
        script(program, CC=compiler, DY2ST_BACKEND="auto", DY2ST_CACHE_DIR=tmp_path / "cache")
    )
    assert printed == "1.5 4.0 ['No C compiler works']\nTrue"


def test_the_users_text_never_enters_generated_code(capsys):
    def größe(main, x):
        print('"); abort(); /* \\', main)
        return x["*/ evil"] * 2

    for backend in ("numpy", "native"):
        static = dy2st.to_static(größe, backend=backend)
        assert static(1.0, {"*/ evil": 4.0}) == 8
    text = dy2st.backends.native.c_source(static.graph(1.0, {"*/ evil": 4.0}))
    assert text.isascii() and "evil" not in text and "abort" not in text
    assert capsys.readouterr().out == '"); abort(); /* \\ 1.0\n' * 2
