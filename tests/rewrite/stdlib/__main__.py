"""`python -m tests.rewrite.stdlib [NAME ...]` checks the rewriter on code that nobody here wrote.

Everything is read from this interpreter's own library and `test` package.
"""

import ast
import json
import os
import subprocess
import sys
import tempfile
import tokenize
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

LIBRARIES = ["textwrap", "fractions", "difflib", "statistics", "argparse"]
SYNTAX_TESTS = [
    *("test_grammar", "test_scope", "test_named_expressions", "test_patma", "test_with"),
    *("test_raise", "test_exception_variations", "test_except_star", "test_augassign"),
    *("test_keywordonlyarg", "test_positional_only_arg", "test_dictcomps", "test_super"),
    *("test_class", "test_decorators", "test_compare", "test_bool", "test_iter", "test_fstring"),
    *("test_generators", "test_yield_from", "test_coroutines", "test_opcodes", "test_global"),
]
LEAST_PASSING, LEAST_REWRITTEN = 0.99, 0.95
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
SUSPENSIONS = (ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor, ast.AsyncWith)


def own_nodes(scope):
    for child in ast.iter_child_nodes(scope):
        yield child
        if not isinstance(child, SCOPES):
            yield from own_nodes(child)


def control_statements(source):
    """How many `if`, `while` and `for` statements the functions that never suspend have."""
    count = 0
    for function in ast.walk(ast.parse(source)):
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            nodes = list(own_nodes(function))
            if not any(isinstance(node, SUSPENSIONS) for node in nodes):
                count += sum(isinstance(node, ast.If | ast.While | ast.For) for node in nodes)
    return count


def outcomes(module, folder, shadowing):
    """Each test's complaint, which is empty if it passed."""
    path = os.pathsep.join([*shadowing, os.getcwd()])
    command = [sys.executable, Path(__file__).with_name("outcomes.py"), module, "outcomes.json"]
    environment = os.environ | {"PYTHONPATH": path, "PYTHONWARNINGS": "ignore"}
    subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
    return json.loads(Path(folder, "outcomes.json").read_text())


def check(name, folder):
    is_test = name.startswith("test_")
    original = find_spec(f"test.{name}" if is_test else name).origin
    command = [sys.executable, "-X", "utf8", "-m", "dy2st", "show", original]
    rewritten = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    tests = name if is_test else f"test_{name}"
    before = outcomes(f"test.{tests}", folder, [])
    Path(folder, f"{name}.py").write_bytes(rewritten)
    after = outcomes(name if is_test else f"test.{tests}", folder, [folder])
    passed = [test for test, complaint in before.items() if not complaint]
    broken = {test: after.get(test, "it is gone") for test in passed if after.get(test) != ""}
    with tokenize.open(original) as file:
        statements = control_statements(file.read())
    left = control_statements(rewritten)
    counts = Counter(tests=len(passed), broken=len(broken), statements=statements, left=left)
    print(f"{name}: {summary(counts)}", flush=True)
    for test, complaint in broken.items():
        print(f"  {test}: {complaint:.100}")
    return counts


def summary(counts):
    return (
        f"{counts['tests'] - counts['broken']} of {counts['tests']} tests pass, "
        f"{counts['statements'] - counts['left']} of {counts['statements']} statements are gone"
    )


def main(names):
    total = Counter()
    for name in names or [*LIBRARIES, *SYNTAX_TESTS]:
        with tempfile.TemporaryDirectory() as folder:
            total.update(check(name, folder))
    print(f"In all: {summary(total)}")
    enough_pass = total["broken"] <= (1 - LEAST_PASSING) * total["tests"]
    enough_gone = total["left"] <= (1 - LEAST_REWRITTEN) * total["statements"]
    return 0 if enough_pass and enough_gone else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
