"""Turns lines of the table into functions, and makes their arguments."""

import ast
import functools
import linecache
import re

import numpy as np

from dy2st import InputSpec
from dy2st.testing.observing import observe

SHAPES = {
    "x": "n",
    "y": "n",
    "A": "nn",
    "B": "nn",
    "M": "mn",
    "T": "2mn",
    "i": "n",
    "s": "",
    "k": "",
}


def parameters_of(*lines):
    return [name for name in SHAPES if re.search(rf"(?<![\w.'\"]){name}\b", " ".join(lines))]


@functools.cache
def function_of(line, module=None):
    """The tracer reads a function's source, so the line gets a file name.

    It may use the names of `module`.
    """
    *statements, last = map(ast.unparse, ast.parse(line).body)
    body = [*statements, f"return {last}"]
    source = f"def row({', '.join(parameters_of(line))}):\n    " + "\n    ".join(body)
    return define(source, **(vars(module) if module else {}))


def parts_of(line):
    """The items of a line that is one tuple, each as a line of its own."""
    match ast.parse(line).body:
        case [ast.Expr(ast.Tuple(items))]:
            return list(map(ast.unparse, items))
    return [line]


def together(lines, returning="{}", module=None):
    """One function that runs many lines, each on its own copies, so that they compile as one."""
    functions = {f"line{number}": function_of(line, module) for number, line in enumerate(lines)}
    calls = (
        f"{name}({', '.join(f'{p}.copy()' if SHAPES[p] else p for p in parameters_of(line))}),"
        for name, line in zip(functions, lines)
    )
    body = returning.format(f"[{' '.join(calls)}]")
    return define(f"def row({', '.join(SHAPES)}):\n    return {body}", **functions)


def define(source, **names):
    file = f"<table {hash(source)}>"
    linecache.cache[file] = len(source), None, f"{source}\n".splitlines(keepends=True), file
    scope = {"np": np, "total": total, "__name__": "table", **names}
    exec(compile(source, file, "exec"), scope)
    return scope["row"]


def arguments(dtype=np.float64, n=4, m=3, **replaced):
    random, dtype = np.random.default_rng(7), np.dtype(dtype)

    def draw(*shape):
        if dtype.kind in "fc":
            real, imaginary = random.uniform(0.1, 0.9, (2, *shape))
            return (real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)
        return random.integers(0, 2 if dtype.kind == "b" else 6, shape).astype(dtype)

    made = {"x": draw(n), "y": draw(n), "B": draw(n, n), "M": draw(m, n), "T": draw(2, m, n)}
    made["A"] = draw(n, n) + np.diag(np.arange(n) + 9).astype(dtype)
    made |= {"i": np.arange(n) ** 2 % max(n, 1), "s": 0.7, "k": 2}
    return made | {name: change(made[name]) for name, change in replaced.items()}


def returns(line):
    """Some lines are there for their error."""
    return (
        observe(function_of(line), tuple(map(arguments().get, parameters_of(line)))).error is None
    )


def symbolic_spec(names, given):
    """Every size is a symbol of its own, so that nothing is known to match."""
    return [InputSpec([None] * given[n].ndim, given[n].dtype) if SHAPES[n] else None for n in names]


def total(result):
    """A real number that depends on every inexact element of a result, each in its own way."""
    if isinstance(result, tuple | list):
        return sum(total(part) for part in result)
    if (
        not isinstance(result, np.ndarray | np.inexact | float)
        or np.asarray(result).dtype.kind not in "fc"
    ):
        return 0.0
    flat = np.ravel(result)
    return np.sum(np.sin(0.1 * (flat.real + 0.5 * flat.imag) + np.arange(len(flat))))
