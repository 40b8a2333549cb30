"""Runs one page of the manual from top to bottom: `python tests/manual.py PAGE`.

| fence         | what happens                                                      |
| `python`      | runs, in one namespace; if it starts with `# NAME.py`, it is saved |
| `text output` | must match what the block before it printed; `...` is a wildcard  |
| `console`     | each `$ command` runs, and must print the lines below it          |
| `sh`          | runs, and must succeed                                            |
| `sh slow`     | the same, but only with DY2ST_SLOW_DOCS=1                         |
"""

import contextlib
import doctest
import io
import linecache
import os
import re
import subprocess
import sys
import textwrap
import types
from pathlib import Path

SKIPPED = 77
NOT_CODE = {"text", "c", "ini", "toml"}
OPTIONAL = (
    "scipy|matplotlib|jax|numba|torch|onnx|onnxruntime|dask|distributed|cloudpickle|IPython|xdist"
    "|hypothesis"
)
MISSING = re.compile(rf"No module named '({OPTIONAL})'|needs the program `dot`")
FENCE = re.compile(r"^( *)```([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def blocks(page):
    text = page.read_text(encoding="utf-8")
    for match in FENCE.finditer(text):
        yield text.count("\n", 0, match.start(3)), match[2].strip(), textwrap.dedent(match[3])


def skip_if_missing(message):
    if missing := MISSING.search(message):
        print(missing[0])
        sys.exit(SKIPPED)


def expect(want, got, where):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    if not doctest.OutputChecker().check_output(want, got, flags):
        sys.exit(f"{where} shows\n{want}\nbut the output is\n{got}")


def shell(script):
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    done = subprocess.run(["bash", "-ec", script], **merged)
    if done.returncode:  # only as the last word, not in the midst of a longer log
        skip_if_missing(done.stdout.strip().rpartition("\n")[2])
    return done


def run_python(source, name, namespace):
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            exec(compile(source, name, "exec"), namespace)
        except ImportError as error:
            skip_if_missing(f"{error} {error.__cause__}")
            raise
    return printed.getvalue()


def run_page(page):
    module = sys.modules["page"] = types.ModuleType("page")
    sys.path[0], printed = os.getcwd(), ""
    for line, kind, text in blocks(page):
        where = f"{page.name}:{line}"
        if kind == "python" and (file := re.match(r"# (\w+\.py)\n", text)):
            Path(file[1]).write_text(text, encoding="utf-8")
        elif kind == "python":
            printed = run_python(text, f"<{where}>", vars(module))
        elif kind == "text output":
            expect(text, printed, where)
        elif kind == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                expect(shown, shell(command).stdout, f"{where}: {command}")
        elif kind == "sh" or (kind == "sh slow" and os.environ.get("DY2ST_SLOW_DOCS")):
            if (done := shell(text)).returncode:
                sys.exit(f"{where} failed:\n{done.stdout}")
        elif kind not in NOT_CODE | {"sh slow"}:
            sys.exit(f"{where}: nothing runs a block of kind {kind!r}")


if __name__ == "__main__":
    run_page(Path(sys.argv[1]))
