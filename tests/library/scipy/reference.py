"""Writes the lists of docs/scipy.md: `python -m tests.library.scipy.reference`.

The names are those of the table, which has a row for each registered function.
"""

import re
import textwrap
from collections import defaultdict
from pathlib import Path

from dy2st.graph.ops.compiled_ufuncs import SLOPES
from tests.library.scipy.table import MODULES, named, registered

PAGE = Path(__file__).parents[3] / "docs" / "scipy.md"
MARKER = "<!-- The rest is written by `python -m tests.library.scipy.reference`. -->\n"
SPELLINGS = {
    r"\._\w+\.": ".",
    r"_gen\b": "",
    r"rv_\w*frozen": "rv_frozen",
    r"\.__call__": "(...)",
    r"\b(csr|csc|coo|dia)_(array|matrix)\.": "sparray.",
}


def listed(names):
    text = ", ".join(f"`{name}`" for name in sorted(set(names), key=str.lower))
    return textwrap.fill(text, 100, break_on_hyphens=False) + "\n"


def functions():
    sections, known = defaultdict(list), registered()
    for module in MODULES.values():
        for name in filter(lambda name: named(name) in known, " ".join(module.ROWS).split()):
            for pattern, spelling in SPELLINGS.items():
                name = re.sub(pattern, spelling, name)
            section, rest = re.fullmatch(
                r"(spatial\.distance|sparse\.linalg|\w+)\.(.*)", name
            ).groups()
            sections[section].append(rest)
    return "".join(f"\n### `scipy.{part}`\n\n{listed(sections[part])}" for part in sorted(sections))


def distributions():
    from dy2st.library.scipy.distributions import CONTINUOUS, DISCRETE

    kinds = {"Continuous": CONTINUOUS, "Discrete": DISCRETE}
    return "".join(f"\n### {kind} distributions\n\n{listed(kinds[kind].split())}" for kind in kinds)


def ufuncs():
    from dy2st.library.scipy.slopes import BY_NAME

    public = {name: SLOPES[ufunc] for name, ufunc in BY_NAME.items() if name[0] != "_"}
    whole = [name for name, rules in public.items() if all(rules)]
    partly = [
        f"{name}({','.join('x' if rule else '_' for rule in rules)})"
        for name, rules in public.items()
        if not all(rules)
    ]
    return (
        f"\n### Ufuncs with a derivative\n\n{listed(whole)}"
        f"\nThese have one only by the arguments marked `x`:\n\n{listed(partly)}"
    )


def current_page():
    return PAGE.read_text().partition(MARKER)[0] + MARKER + functions() + distributions() + ufuncs()


if __name__ == "__main__":
    PAGE.write_text(current_page())
