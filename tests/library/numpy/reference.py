"""Writes the tables of docs/numpy.md: `python -m tests.library.numpy.reference`.

The names come from the registry. Each column comes from converting the lines that use the name.
"""

import ast
import re
import warnings
from pathlib import Path

import numpy as np

import dy2st
from dy2st.backends.native import has_c_form
from dy2st.library.numpy.registry import COVERED
from tests.library.numpy.programs import (
    SHAPES,
    arguments,
    function_of,
    parameters_of,
    parts_of,
    returns,
    symbolic_spec,
    together,
)
from tests.library.numpy.table import LINES

PAGE = Path(__file__).parents[3] / "docs" / "numpy.md"
MARKER = "<!-- The rest is written by `python -m tests.library.numpy.reference`. -->\n"
SUBSCRIPTED = ("mgrid", "ogrid", "r_", "c_", "s_")
GIVEN = arguments()


def names_of(covered):
    """As a user writes them, with a method as `ndarray.sum` or `ufunc.at`."""
    if owner := getattr(covered, "__objclass__", None):
        return [f"{owner.__name__}.{covered.__name__}"]
    if covered.__name__ == "__getitem__":
        return [f"np.{n}" for n in SUBSCRIPTED if type(getattr(np, n)).__getitem__ is covered]
    for module in (np, np.linalg, np.fft, np.lib.stride_tricks):
        if vars(module).get(covered.__name__) is covered:
            return [f"{module.__name__.replace('numpy', 'np')}.{covered.__name__}"]
    raise LookupError(covered)


def uses(name, code):
    """Whether the code names it at all, and whether it is the last thing that the code does."""
    owner, _, attribute = name.partition(".")
    pattern = {
        "np": re.escape(name),
        "ufunc": rf"np\.\w+\.{attribute}",
        "ndarray": rf"(?!np\.[\w.]+$).*\.{attribute}",
    }[owner]
    tree = ast.parse(code)
    named = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and re.fullmatch(pattern, ast.unparse(node))
    ]
    last = tree.body[-1].value
    return bool(named), getattr(last, "func", last) in named and len(tree.body) == 1


def examples_of(name):
    """The section that a name belongs to, and the parts of lines that show it."""
    attribute = name.rpartition(".")[2]
    found = [
        (section, part, *uses(name, part))
        for section, lines in LINES.items()
        for line in lines
        if attribute in line
        for part in parts_of(line)
    ]
    found = [f for f in found if f[3]] or [f for f in found if f[2]]
    if not found:
        raise LookupError(f"no line of the table uses {name}")
    return found[0][0], [part for _, part, _, _ in found]


def is_native(code):
    names = parameters_of(code)
    static = dy2st.to_static(
        function_of(code), input_spec=symbolic_spec(names, GIVEN), backend="numpy"
    )
    nodes = static.graph(*map(GIVEN.get, names)).walk()
    return all(has_c_form(node) or node.op.expand for node in nodes)


def has_slope(code):
    loss = dy2st.to_static(together([code], "total({}) + 0 * s"), backend="numpy")
    floats = [
        k for k, name in enumerate(SHAPES) if name in parameters_of(code) and name not in "ik"
    ]
    return bool(floats) and any(
        map(np.any, dy2st.grad(loss, tuple(floats))(*map(GIVEN.get, SHAPES)))
    )


def tables():
    rows = {section: [] for section in LINES}
    for name in sorted({name for covered in COVERED for name in names_of(covered)}, key=str.lower):
        section, examples = examples_of(name)
        with warnings.catch_warnings(action="ignore"):
            examples = [code for code in examples[:3] if returns(code)]
            native, slope = any(map(is_native, examples)), any(map(has_slope, examples))
        rows[section].append(
            f"| `{name}` | {'yes' if native else 'no'} | {'yes' if slope else '-'} |\n"
        )
    header = "| name | native | differentiable |\n|---|---|---|\n"
    return "".join(
        f"\n### {section}\n\n{header}{''.join(found)}" for section, found in rows.items()
    )


def current_page():
    return PAGE.read_text().partition(MARKER)[0] + MARKER + tables()


if __name__ == "__main__":
    PAGE.write_text(current_page())
