"""The `dy2st` command."""

import codecs
import io
import linecache
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import dy2st
from dy2st.cli import main

MODEL = '''\
import numpy as np

print("importing")
WEIGHTS = {"w": np.ones((3, 2))}


def größe(x, limit):
    """Déjà vu."""
    scale = 1
    while np.sum(x * x) > limit:
        if x.max() > 3:
            scale = x.max()
        x = x / 2
    return np.sum(x) * scale


def project(params, x, mode="sum"):
    return np.sum(x @ params["w"]) if mode == "sum" else x


def unconvertible(x):
    return open("log.txt").read()


class Solver:
    def step(self, x):
        return x if x.sum() > 0 else -x


class Tuned(Solver):
    def __init__(self, rate):
        self.rate = rate


tuned = Tuned(2)
'''
COMMAND = [sys.executable, "-m", "dy2st"]
needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("model.py").write_text(MODEL, encoding="utf-8")

    def run(*argv):
        try:
            status = main(argv)
        except SystemExit as stop:
            status = stop.code
        return Result(status, *capsys.readouterr())

    yield run
    for name in [name for name in sys.modules if name.startswith("user_package")]:
        del sys.modules[name]


def test_version_and_help(cli):
    assert cli("--version") == (0, f"dy2st {dy2st.__version__}\n", "")
    for command in ([], ["show"], ["graph"], ["check"], ["cache"]):
        status, out, _ = cli(*command, "--help")
        assert status == 0 and "examples:\n  dy2st " in out


def test_show_prints_a_module_that_runs_without_running_it(cli):
    assert cli("show", "model.py", "-o", "static.py") == (0, "", "")
    text = Path("static.py").read_text(encoding="utf-8")
    assert text == cli("show", "model.py").out
    assert "def größe" in text and "Déjà vu." in text and "while np" not in text
    plain, static = (runpy.run_path(file)["größe"] for file in ("model.py", "static.py"))
    assert static(np.array([9.0, 1.0]), 1.0) == plain(np.array([9.0, 1.0]), 1.0) == 2.8125


def test_show_finds_a_method(cli):
    assert cli("show", "model.py:Solver.step").out == (
        "def step(self, x):\n    return dy2st.cond(x.sum() > 0, lambda: x, lambda: -x)\n"
    )


def test_show_finds_a_module_without_running_its_packages(cli):
    Path("user_package/inner").mkdir(parents=True)
    Path("user_package/__init__.py").write_text("raise SystemExit('ran')")
    shutil.copy("model.py", "user_package/inner/model.py")
    assert cli("show", "user_package.inner.model:größe") == cli("show", "model.py:größe")


@pytest.mark.parametrize("name", ["", ":größe"])
def test_show_reads_standard_input(cli, monkeypatch, name):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(MODEL.encode())))
    assert cli("show", f"-{name}", "-o", "-") == cli("show", f"model.py{name}")


SAVED_AS = {
    "BOM": codecs.BOM_UTF8 + MODEL.encode(),
    "CRLF": MODEL.replace("\n", "\r\n").encode(),
    "tabs": MODEL.replace("    ", "\t").encode(),
    "Latin-1": f"# -*- coding: latin-1 -*-\n{MODEL}".encode("latin-1"),
    "no last newline": MODEL.rstrip().encode(),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(cli, content):
    commands = [
        ("show", "model.py"),
        ("show", "model.py:größe", "--diff"),
        ("graph", "model.py:größe", "-i", "float64[n]", "float"),
    ]
    clean = [cli(*command) for command in commands]
    Path("model.py").write_bytes(content)
    linecache.clearcache()
    assert [cli(*command) for command in commands] == clean
    assert all(result.status == 0 and result.out for result in clean)


@pytest.mark.parametrize(
    "content", [b"x = 1\ndef f(:\n", b"x = 1\nreturn x\n", b"x = 1\ny = '\xe9'\n", b"if 1:\npass"]
)
def test_a_syntax_error_has_its_file_and_line(cli, content):
    Path("broken.py").write_bytes(content)
    for command in ("show", "check"):
        status, out, err = cli(command, "broken.py:f")
        assert (status, out) == (1, "") and err.startswith("dy2st: broken.py:2: ")


def test_diff_has_only_what_the_passes_changed(cli):
    lines = cli("show", "model.py:Solver", "--diff").out.splitlines()
    assert [line for line in lines[2:] if line[0] in "+-"] == [
        "-        return x if x.sum() > 0 else -x",
        "+        return dy2st.cond(x.sum() > 0, lambda: x, lambda: -x)",
    ]


@pytest.mark.parametrize("target", ["model.py", "model.py:Solver.step"])
def test_passes_shows_each_stage(cli, target):
    out = cli("show", target, "--passes").out
    assert out.startswith("# --- original\n") and "# --- after LowerExpressions\n" in out
    assert "'sum'" in out.partition("# --- for the tracer, after Route\n")[2]
    assert "+++ after LowerExpressions\n" in cli("show", target, "--passes", "--diff").out


@pytest.mark.parametrize("output", ["model.py", "./model.py", "soft.py", "hard.py"])
def test_the_input_is_never_overwritten(cli, output):
    os.symlink("model.py", "soft.py")
    os.link("model.py", "hard.py")
    for command in (["show", "model"], ["graph", "model.py:Solver.step", "-i", "float64[2]"]):
        status, _, err = cli(*command, "-o", output)
        assert status == 2 and "is the input" in err
    assert Path("model.py").read_text(encoding="utf-8") == MODEL


def test_standard_input_is_never_overwritten(cli):
    with open("model.py") as source:
        done = subprocess.run([*COMMAND, "show", "-", "-o", "model.py"], stdin=source)
    assert done.returncode == 2 and Path("model.py").read_text(encoding="utf-8") == MODEL


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "required: COMMAND"),
        ("show absent.py", 2, "absent.py: No such file"),
        ("show absent.inner:f", 2, "absent.inner: No such file or module"),
        ("show .", 2, "Is a directory"),
        ("show :f", 2, "names no file"),
        ("show sys", 2, "not a Python source file"),
        ("show model.py:projet", 2, "does not define projet; it has project"),
        ("show model.py -o absent/out.py", 2, "absent/out.py: No such file"),
        ("graph model.py", 2, "as model.py:FUNC"),
        ("graph model.py:absent", 2, "does not define absent"),
        ("graph model.py:WEIGHTS", 2, "not a function"),
        ("graph model.py:größe -i float", 2, "missing a required argument: 'limit'"),
        ("graph model.py:größe -i float float limit=2", 2, "multiple values"),
        ("graph model.py:größe -i flaot64[n] float", 2, "the dtype flaot64 is not one of"),
        ("graph model.py:größe -i float64[-1] float", 2, "not '-1'"),
        ("graph model.py:größe -i float64[99999999999,99999999999] 1", 2, "can be no array"),
        ("graph model.py:größe -i @absent float", 2, "does not define absent"),
        ("graph model.py:größe -i float64[n] float --grad 2", 2, "positions below 2"),
        ("graph model.py:größe -i int64[n] float --grad", 1, "cannot convert"),
        ("check model.py:Tuned.step -i float64[n]", 1, "model.py:INSTANCE.step"),
        ("check model.py:unconvertible -i float", 1, "model.py:22, in unconvertible"),
        ("check model.py:project -i @WEIGHTS float64[4]", 1, "raises on every call"),
    ],
)
def test_a_mistake_gets_a_message_and_a_status(cli, arguments, status, message):
    result = cli(*arguments.split())
    assert result.status == status and message in result.err


@pytest.mark.parametrize("statement", ["import absent_module", "raise SystemExit(0)"])
def test_a_failing_import_names_its_line(cli, statement):
    Path("script.py").write_text(f"x = 1\n{statement}\n")
    status, _, err = cli("check", "script.py:f")
    assert status == 1 and err.startswith("dy2st: script.py:2: importing it raised")


@pytest.mark.parametrize(
    ("arguments", "header"),
    [
        ("größe -i float32[n,3] float", "größe(%x: float32[n, 3], %limit: float)"),
        ("größe -i limit=int8 -i x=float64[n,n]", "größe(%x: float64[n, n], %limit: int8[])"),
        ("größe -i float64[n] -1e-3 --grad", "grad_größe(%x: float64[n], %limit: float)"),
        ("Solver.step -i int32[2]", "step(%x: int32[2]"),
        ("tuned.step -i int32[n]", "step(%x: int32[n]"),
        ("project -i @WEIGHTS float64[n,3] 'sum'", "project(%x: float64[n, 3], %params['w']: "),
    ],
)
def test_graph_has_the_declared_inputs(cli, arguments, header):
    status, out, err = cli("graph", *f"model.py:{arguments}".split())
    assert (status, err) == (0, "importing\n") and out.startswith(f"graph {header}")


def test_graph_imports_a_file_within_its_package_and_uses_its_spec(cli):
    Path("user_package").mkdir()
    Path("user_package/__init__.py").write_text("import dy2st\nROW = dy2st.InputSpec(['n'])")
    Path("user_package/random.py").write_text(
        "from . import dy2st, ROW\n@dy2st.to_static(input_spec=[ROW])\ndef f(x): return -x"
    )
    for target in ("user_package/random.py:f", "user_package.random:f"):
        assert cli("graph", target).out.startswith("graph f(%x: float64[n]):")


GRAPH = "graph", "model.py:größe", "-i", "float64[n]", "float"


def test_graph_as_dot_and_c(cli):
    dot = cli(*GRAPH, "--format", "dot").out
    assert "digraph" in dot and "while np.sum(x * x) &gt; limit:" in dot
    cli(*GRAPH, "--c", "-o", "a.txt")
    cli(*GRAPH, "-o", "b.c")
    assert "#include" in Path("a.txt").read_text() and "#include" in Path("b.c").read_text()


@needs_dot
def test_graph_as_a_picture(cli):
    assert "</svg>" in cli(*GRAPH, "--grad", "--format", "svg").out
    cli(*GRAPH, "-o", "graph.png")
    assert Path("graph.png").read_bytes().startswith(b"\x89PNG")


def test_a_picture_says_that_it_needs_graphviz(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    status, _, err = cli(*GRAPH, "-o", "graph.svg")
    assert status == 1 and "install Graphviz" in err and not Path("graph.svg").exists()


def test_check_gives_the_report_of_explain(cli):
    status, out, _ = cli("check", "model.py:größe", "-i", "float64[2]", "float")
    static = dy2st.to_static(runpy.run_path(str(Path("model.py").resolve()))["größe"])
    assert (status, out) == (0, static.explain(np.ones(2), 1.0) + "\n")
    assert "lifted: `scale` is lifted to float64" in out


def test_cache_info_and_clear(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("DY2ST_CACHE_DIR", str(folder := tmp_path / "cache"))
    assert cli("cache", "info").out == f"{folder}: 0 compiled modules, 0.0 MB\n"
    dy2st.to_static(lambda x: np.cbrt(x) * 0.1357, backend="native")(1.0)
    (folder / "notes.txt").write_text("not ours")
    assert " 0 compiled" not in cli("cache", "info").out
    assert "removed" in cli("cache", "clear").out
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(("terminal", "no_color"), [(True, ""), (True, "1"), (False, "")])
def test_colour_is_for_terminals(cli, monkeypatch, terminal, no_color):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    assert ("\x1b[" in cli("show", "model.py").out) == (terminal and not no_color)


def test_a_closed_pipe_is_quiet(cli):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "show", "model.py"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_output_is_utf8_in_any_locale(cli):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    out = subprocess.check_output([*COMMAND, "show", "model.py"], env=environment)
    assert "größe".encode() in out
