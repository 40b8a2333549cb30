"""Where functions come from: edited files, notebooks, odd encodings and very long bodies."""

import ast
import importlib.util
import linecache
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import dy2st
from dy2st.rewrite.printer import to_source


@pytest.fixture
def load(tmp_path):
    def load(source):
        path = tmp_path / "module.py"
        path.write_bytes(source if isinstance(source, bytes) else source.encode())
        spec = importlib.util.spec_from_file_location("module", path)
        module = importlib.util.module_from_spec(spec)
        exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
        return module.f, path

    return load


EDITS = {
    "constant": ("def f(x):\n return x + 1\n", "def f(x):\n return x + 1.0\n"),
    "indentation": (
        "def f(x):\n if x:\n  x += 1\n  x *= 2\n x += 3\n return x\n",
        "def f(x):\n if x:\n  x += 1\n x *= 2\n x += 3\n return x\n",
    ),
    "parameters": ("def f(x, *a):\n return a\n", "def f(x, **a):\n return a\n"),
    "nested": ("def f(x):\n return (lambda: x)()\n", "def f(x):\n return (lambda: -x)()\n"),
    "moved": ("def f(x):\n return x\n", "def g(x):\n return x\ndef f(x):\n return -x\n"),
    "broken": ("def f(x):\n return x\n", "def f(x:\n"),
}


@pytest.mark.parametrize(("before", "after"), EDITS.values(), ids=EDITS)
def test_an_edited_file_is_refused(load, before, after):
    function, path = load(before)
    path.write_text(after)
    with pytest.raises(dy2st.ConversionError, match="has changed since"):
        dy2st.to_static(function, backend="numpy")(0)


@pytest.mark.parametrize("hook", ["true", "false"])
def test_an_edit_is_noticed_in_a_module_whose_asserts_pytest_rewrote(tmp_path, hook):
    (tmp_path / "test_edited.py").write_text(
        "import linecache, pathlib, pytest, dy2st\n"
        "def same(x):\n assert x > 0 and (y := x) < 9, f'{x}'\n return y\n"
        "def edited(x):\n assert x > 10\n return x\n"
        "def test_it():\n"
        " path = pathlib.Path(__file__)\n"
        " path.write_text(path.read_text().replace('x > 10', 'x > 0'))\n"
        " linecache.clearcache()\n"
        " assert dy2st.to_static(same, backend='numpy').code\n"
        " with pytest.raises(dy2st.ConversionError, match='has changed since'):\n"
        "  dy2st.to_static(edited, backend='numpy')(1)\n"
    )
    command = [sys.executable, "-m", "pytest", "-o", f"enable_assertion_pass_hook={hook}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout


def test_a_reloaded_file_is_read_again(load):
    _, path = load("def f(x):\n return x\n")
    linecache.getlines(str(path))
    function, _ = load("def f(x):\n return x + 100\n")
    assert dy2st.to_static(function, backend="numpy")(1) == 101


def test_a_function_without_source_is_refused():
    with pytest.raises(dy2st.ConversionError, match="no source code"):
        dy2st.to_static(eval("lambda x: x"))(1)


TEXT = "def f(é):\r\n\tif é > 0:\r\n\t\treturn 'ü'\r\n\treturn f'{é}°'\r\n"


@pytest.mark.parametrize(
    "source", [TEXT.encode("utf-8-sig"), f"# coding: latin-1\r\n{TEXT}".encode("latin-1")]
)
def test_files_as_people_save_them(load, source):
    static = dy2st.to_static(load(source)[0], backend="numpy")
    assert (static(1), static(-1)) == ("ü", "-1°")


def test_a_global_may_have_any_name(load):
    function, _ = load("inner, outer = 1, 3\ndef f(x):\n return x * (outer - inner)\n")
    assert dy2st.to_static(function, backend="numpy")(1) == 2


@pytest.mark.parametrize("head", [b"\xef\xbb\xbf", b"\f\n", b"# coding: latin-1\n# caf\xe9\n"])
def test_a_module_in_a_zip_file(tmp_path, monkeypatch, head):
    name = f"zipped_{head.hex()}"
    with zipfile.ZipFile(tmp_path / "code.zip", "w") as archive:
        archive.writestr(f"{name}.py", head + b"def f(x):\n return 2 * x\n")
    monkeypatch.syspath_prepend(tmp_path / "code.zip")
    assert dy2st.to_static(importlib.import_module(name).f, backend="numpy")(1) == 2


@pytest.mark.skipif(sys.version_info < (3, 12), reason="new in Python 3.12")
def test_type_parameters(load):
    inner = "def f(x):\n def g[T](v: T) -> T:\n  w: T = {}\n  return w\n return g(x)\n"
    assert dy2st.to_static(load(inner.format("2 * v"))[0], backend="numpy")(1) == 2
    for source in (inner.format("T and v"), "def f(x):\n type Pair[T] = tuple[T, T]\n return x\n"):
        static = dy2st.to_static(load(source)[0], backend="numpy")
        assert "[T]" in static.code
        with pytest.raises(dy2st.ConversionError, match="type"):
            static(1)


@pytest.mark.parametrize("source", ["{**(a < b), 1: (yield)}", "[*(a or b), *(c < d)]"])
def test_printed_source_means_the_same(source):
    assert ast.dump(ast.parse(to_source(ast.parse(source)))) == ast.dump(ast.parse(source))


@pytest.mark.parametrize("keyword", ["elif", "if"])
@pytest.mark.parametrize("chosen", [0, 7, 12])
def test_the_arms_that_a_constant_test_rules_out_are_not_traced(load, keyword, chosen):
    arms = "".join(
        f" {keyword} x == {-k}:\n  return {k}\n"
        f" {keyword} name == '{k}':\n  return {'x' if k == chosen else 'open(x)'}\n"
        for k in range(12)
    )
    last = "-x" if chosen == 12 else "open(x)"
    function, _ = load(f"def f(x, name):\n if x > 9:\n  return 0\n{arms} return {last}\n")
    static = dy2st.to_static(function, backend="numpy")
    for x in (10, 3, 0, -5, -11):
        assert static(x, str(chosen)) == function(x, str(chosen))


def test_a_notebook_cell():
    pytest.importorskip("IPython")
    cell = (
        "import dy2st, numpy as np\n"
        "def helper(x): return np.abs(x).sum()\n"
        "@dy2st.to_static(backend='numpy')\n"
        "def f(x): return helper(x) if x[0] else -1.0\n"
        "print(f(np.ones(3)), f(np.zeros(3)))"
    )
    shell = f"import IPython; IPython.InteractiveShell.instance().run_cell({cell!r})"
    done = subprocess.run([sys.executable, "-c", shell], capture_output=True, text=True)
    assert done.stdout == "3.0 -1.0\n"


def long_body(lines):
    steps = (
        f" y = y * 0.5 + {k}\n if y > x[0]:\n  y = y - x[1]\n z = y\n" for k in range(lines // 4)
    )
    return f"def f(x):\n y = x[0]\n{''.join(steps)} return z\n"


def elif_chain(arms):
    rest = "".join(f" elif x[0] < {k}:\n  y = x * {k}\n" for k in range(1, arms))
    return f"def f(x):\n if x[0] < 0:\n  y = -x\n{rest} else:\n  y = x\n return y\n"


def early_returns(count):
    exits = "".join(f" if x[0] < {k}:\n  return x * {k}\n x = x - 0.25\n" for k in range(count))
    return f"def f(x):\n{exits} return x\n"


def long_sum(terms):
    return f"def f(x):\n return {' + '.join(['x[0]'] * terms)}\n"


def long_condition(terms):
    return f"def f(x):\n return {' and '.join(f'x[0] != {k}' for k in range(terms))}\n"


@pytest.mark.parametrize(
    ("write", "size"),
    [
        (long_body, 2000),
        (elif_chain, 200),
        (early_returns, 100),
        (long_sum, 300),
        (long_condition, 60),
    ],
)
def test_long_functions(load, write, size):
    function, _ = load(write(size))
    static = dy2st.to_static(function, backend="numpy")
    for first in (-1.0, 37.0, 150.5, 1e6):
        x = np.array([first, 2.0])
        np.testing.assert_array_equal(static(x), function(x), strict=True)
    compile(static.code, "rewritten", "exec")
