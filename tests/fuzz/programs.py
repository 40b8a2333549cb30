"""A Hypothesis strategy for programs, from a grammar in which `<kind>` stands for any of its forms.

Each variable keeps to one kind, so that most programs run to their end. Floats are compared only
with odd constants, so that rounding cannot flip a branch.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

# Each kind's leaves, and then its compound forms.
EXPRESSIONS = {
    "F": (["p", "q"], []),
    "I": (["i", "j"], []),
    "V": (["a", "b", "x"], []),
    "S": (["u", "w"], []),
    "float": (
        ["p", "q", "t", "0.5", "0", "np.float64(1.5)", "x[0]", "d['s']"],
        [
            "(<float> + <float>)",
            "(<float> * 0.5 - <int>)",
            "np.sin(<float> * <float>)",
            "math.tanh(<float>)",
            "float(<float>)",
            "<vector>[<index>]",
            "<sized>.sum()",
            "m[<index>, <int> % 3]",
            "np.tanh(<vector> @ <vector>)",
            "(<float> if <test> else <float>)",
            "(fs[-1] if fs else 0.25)",
            "sum(fs)",
            "clipped(<sized>, <float>)",
            "o.see(<float>)",
            "(0.5 if best is None else best[0])",
            "sum(e * 0.5 for e in <sized> if e > 0.123)",
            "grid[<index>][-1]",
            "<matrix>[<index>][<int> % 3]",
            "np.tanh(<matrix>).sum()",
            "max(<float>, <float> + 0.0123)",
            "next(above(<sized>, <float>), 0.25)",
            "bump(<float>)",
            "pair[0]",
            "(c := <float>) * 0.5",
            "<sized>.max(initial=0.123)",
            "area(<float>, 0.0, 1.0, <int> % 3)",
            "folded(<sized>, <float>)",
            "walk(<int> % 4, <float>, o)",
            "tabled(<sized>)['size'].sum()",
        ],
    ),
    "int": (
        ["i", "j", "k", "0", "1", "2", "-1", "len(x)"],
        [
            "(<int> + <int>)",
            "(<int> * <int> % 5)",
            "(<int> // 2)",
            "len(<sized>)",
            "len(fs)",
            "o.count",
            "int(np.array([<int>, len(<sized>)])[<int> % 2])",
            "min(<int>, <int>)",
            "max(<int>, <int>)",
            "int((<sized> > 0.317).sum())",
            "(<int> if <test> else <int>)",
            "int(np.array(<matrix>.shape).prod())",
            "int(<order>[<index>])",
            "(<int> % 4 - 1)",
            "<sized>.size",
            "days_between(<int>, <order>)",
        ],
    ),
    "index": (["0", "-1", "<int> % len(x)"], ["<int> % len(x)", "<int> % len(x)", "<int>"]),
    "test": (
        ["p > 0.317", "t < 0.123", "k > 1", "i < j", "x[0] > 0.213", "k % 2", "a[-1] < -0.171"],
        [
            "<float> > 0.317",
            "<float> < -0.171",
            "<int> < <int>",
            "<int> == <int>",
            "(<test> and <test>)",
            "(<test> or <test>)",
            "(not <test>)",
            "(<sized> > 0.613).any()",
            "z is None",
            "len(vs) > 1",
        ],
    ),
    # As long as `x`.
    "vector": (
        ["a", "b", "x", "d['v']"],
        [
            "(<vector> * 0.5 + <float>)",
            "(<vector> - <vector>)",
            "np.sin(<vector> * <vector>)",
            "<vector>[::-1]",
            "<vector>.copy()",
            "m[:, <int> % 3]",
            "np.tanh(m).sum(axis=1)",
            "np.zeros(len(x))",
            "np.where(<vector> > 0.317, <vector>, <float>)",
            "(<vector> if <test> else <vector>)",
            "nudged(<vector>, <float>)",
            "o.vector",
            "(<vector> if best is None else best)",
            "m.T[<int> % 3]",
            "<matrix>[:, <int> % 3]",
            "np.tanh(<matrix> @ <matrix>[0])",
            "<vector>[<order>]",
            "np.roll(<vector>, <int>)",
            "np.sin(np.cumsum(<vector>))",
            "pair[1]",
            "np.asarray(<vector>)",
            "<vector>[:, None].ravel()",
            "rolled_on(<vector>, <int> % 3)",
            "twisted_often(<vector>, <float>, <index>)",
        ],
    ),
    # Of the shape of `m`.
    "matrix": (
        ["m", "g"],
        [
            "<matrix>[::-1]",
            "<matrix>[:, ::-1]",
            "<matrix>.T.T",
            "np.sin(<matrix> + <vector>[:, None])",
            "(<matrix> * 0.5 - <matrix>[<index>])",
            "(<matrix> if <test> else <matrix>)",
            "np.stack([<vector>, <vector>, <vector>], axis=1)",
            "<matrix>[<order>]",
            "np.tanh(<matrix> @ (<matrix>.T @ m) * 0.1)",
        ],
    ),
    # Positions in `x`, as many as it has.
    "order": (
        ["ix", "np.arange(len(x))"],
        ["<order>[::-1]", "((<order> + <int>) % len(x))", "(<order> // 2)", "<order>[<order>]"],
    ),
    # Of any length.
    "sized": (
        ["u", "w", "a"],
        [
            "<sized>[1:]",
            "<sized>[:<int>]",
            "<sized>[<int>::2]",
            "<sized>[::-1]",
            "np.cos(<sized>)",
            "<V>[<V> > 0.123]",
            "np.concatenate([<sized>[:4], <vector>])",
            "np.full(<int> % 3, 0.5)",
            "np.array(fs, float)",
            "(<sized>[:1] * <vector>[:1] + <float>)",
            "(<S> + <S>)",
            "m.reshape(-1)",
            "m[<index>]",
            "(np.concatenate(vs)[-3:] if vs else <sized>)",
            "<matrix>[<index>]",
            "<matrix>[1:, <int> % 3]",
            "<sized>[<int>:<int>:-1]",
            "np.diff(<sized>)",
            "np.append(<sized>[:3], <float>)",
            "np.zeros(np.array([<int> % 3, 2]).prod())",
        ],
    ),
    "anything": (
        ["None", "'done'", "True", "1", "300", "-0.0", "0.0", "np.int8(3)", "np.float32(2)"],
        ["<float>", "<int>", "(<int>, None)", "<sized> + 1", "(<float> > 0.317)", "m * 2"],
    ),
}

SIMPLE = [
    *["<F> = <float>", "<F> += <float>", "<I> = <int> % 7", "<I> += 1"] * 2,
    *["a = <vector>", "b = <vector>", "<S> = <sized>", "<V>[<index>] = <float>"] * 2,
    *["p = np.sin(p + <float>)", "a = np.sin(a + <vector>)"] * 2,
    "u = np.cos(<sized>) * p - u.sum()",
    "b = a - np.sin(a).sum()",
    "u = u[1:] - u[:-1]",
    "a = np.sin(b[::-1] * b - m[:, 0] * m[:, 1])",
    "a, b = b, a",
    "p, q = q, p",
    "<V> *= 0.5",
    "<V> += np.sin(<vector>)",
    "<V>[1:] = <V>[:-1]",
    "<V>[::2] -= <float>",
    "<V>[<V> > 0.317] = <float>",
    "<S>[:<int>] = <float>",
    "m[:, <int> % 3] = <vector>",
    "m[<index>, 1] += <float>",
    "d['s'] = <float>",
    "d['v'] = <vector>",
    "z = <anything>",
    "z = <anything>",
    "fs.append(<float>)",
    "fs.append(<float>)",
    "<F> = fs.pop() if fs else 0.5",
    "<F> = fs.pop(0) if fs else 0.5",
    "fs.insert(<int>, <float>)",
    "fs = fs[<int>:]",
    "vs.append(<sized> * 0.5)",
    "<F> += vs[<int> % len(vs)].sum() if vs else 0",
    "<F> = vs.pop().sum() if vs else 0.5",
    "print(<int>)",
    "best = <vector>",
    "best = <vector> * 0.5 if <test> else None",
    "o.vector = <vector>",
    "grid[<index>].append(<float>)",
    "grid[<index>][0] += <float>",
    "vs = [e * 0.5 for e in vs if len(e) > <int>]",
    "m = m[::-1] * 0.5",
    "m.reshape(-1)[<int> % 3] = <float>",
    *["g = <matrix>", "g = <matrix>", "ix = <order>", "pair = <float>, <vector>"],
    "<matrix>[<index>] = <matrix>[<index>]",
    "<matrix>[<index>][<int> % 3] += <float>",
    "<vector>[<index>] = <float>",
    "<sized>[:1] *= 0.5",
    "<V>[:] = <vector>",
    "<V>[<order>] = <vector>",
    "np.add.at(<V>, <order>, <float>)",
    "np.multiply(<vector>, 0.5, out=<V>)",
    "g -= np.sin(<matrix>)",
    "g[1:] = <matrix>[:-1]",
    "ix[<index>] = <int> % len(x)",
    "q, b = pair",
    "u, w = w, <sized>",
    "a = b = <vector>",
    "<S> = <matrix>[<index>]",
    "vs.append(<sized>)",
    "w = vs[<int> % len(vs)] if vs else w",
    "assert <test>, <int>",
    "relax(<V>, <vector>, <int> % 3)",
    "smooth(<sized>, <float>, <int> % 3)",
    "gather_into(fs, <vector>, <int> % 3)",
    "z = (<int> + np.arange(2)).astype(np.float16) / 3",
]
JUMPS = ["return <result>", "return <result>", "raise KeyError(<int>)"]
LOOPS = [
    "for <name> in range(<int> % 4):",
    "for <name> in range(len(x)):",
    "for <name> in range(4):",
    "for <name> in range(k, 0, -1):",
    "for <name>, <F> in enumerate(<sized>[:3]):",
    "for <name>, <F> in enumerate(fs[:3]):",
    "for <name>, <S> in enumerate(<matrix>[:2]):",
    "for <name>, (p, q) in enumerate(zip(<sized>[:3], <vector>)):",
]
RESULTS = ["p", "q", "i", "j", "a", "b", "u", "w", "z", "fs", "vs", "d", "best", "grid", "o.vector"]
RESULTS += ["g", "ix", "pair", "a[1:]"]
SUMMANDS = ["p", "q", "np.sin(a).sum()", "b[0]", "(u * u).sum()", "sum(fs)", "m[0, 1]", "g[-1, 0]"]

VARIABLES = {
    "p": "t",
    "q": "0.75",
    "i": "0",
    "j": "k",
    "z": "None",
    "a": "x * 0.5",
    "b": "np.cos(x)",
    "u": "x + 1",
    "w": "np.ones(2)",
    "fs": "[]",
    "vs": "[]",
    "d": "{'s': 0.25, 'v': np.sin(x)}",
    "o": "Tracker(x * x)",
    "best": "None",
    "grid": "[[0.5] for _ in range(len(x))]",
    "g": "m * 0.5",
    "ix": "np.arange(len(x))[::-1].copy()",
    "pair": "(0.5, x * t)",
}

CLOSURE = """\
    def bump(amount):
        nonlocal q
        q = q * 0.5 + amount if amount > 0.123 else q
        return q"""

TEMPLATE = """\
import math

import numpy as np

from tests.fuzz.callees import *
from tests.fuzz.helpers import Tracker, above, clipped, nudged, relax


def program(x, m, k, t):
{body}


def loss(x, m, k, t):
    return program(x.copy(), m.copy(), k, t)[0] + 0.0 * t
"""


@dataclass(frozen=True)
class Program:
    source: str
    symbolic: bool
    """Whether the length of `x` is declared as a symbol."""
    seed: int

    def calls(self):
        random = np.random.default_rng(self.seed)
        fixed = 3 if self.seed % 4 else 22  # past what the native back end keeps on its stack
        for length in (3, 1, 5, 2) if self.symbolic else [fixed] * 4:
            x, m = random.normal(size=length), random.normal(size=(length, 3))
            yield x, m, int(random.integers(0, 4)), float(random.normal())

    def __repr__(self):
        text = self.source[self.source.index("def program") :].partition("\n\ndef loss")[0]
        return f"# symbolic={self.symbolic} seed={self.seed}\n{text}"


class Grammar(NamedTuple):
    expressions: dict
    simple: list
    loops: list
    variables: dict
    template: str
    program: type
    counter: str = "<I>"
    """What a loop's index may be assigned to."""
    caught: str = "AssertionError, IndexError, KeyError"
    ending: str = "return <result>"


STRUCTURE = Grammar(EXPRESSIONS, SIMPLE, LOOPS, VARIABLES, TEMPLATE, Program)


class Writer:
    def __init__(self, draw, grammar):
        self.draw, self.grammar, self.counters = draw, grammar, 0
        self.room = self.one_of([3, 5, 5, 8, 8, 12, 25])
        """How many more statements may open a block."""

    def number(self, low, high):
        return self.draw(st.integers(low, high))

    def one_of(self, options):
        return options[self.number(0, len(options) - 1)]

    def fill(self, form, depth=2):
        return re.sub(r"<(\w+)>", lambda found: self.expression(found[1], depth), form)

    def expression(self, kind, depth):
        if kind not in self.grammar.expressions:
            summary = f"{self.one_of(SUMMANDS)} + {self.one_of(SUMMANDS)}"
            return ", ".join([summary, *(self.one_of(RESULTS) for _ in range(3))])
        leaves, compounds = self.grammar.expressions[kind]
        is_compound = compounds and depth > 0 and self.number(0, 4) > 4 - 1.5 * depth
        return self.fill(self.one_of(compounds if is_compound else leaves), depth - 1)

    def block(self, depth, in_loop):
        statements = (self.statement(depth, in_loop) for _ in range(self.number(1, 3)))
        return [f"    {line}" for lines in statements for line in lines]

    def statement(self, depth, in_loop):
        self.room -= 1
        kind = self.number(0, 9 - 2 * depth if depth < 3 and self.room > 0 else 2)
        if kind < 3:
            return [self.fill(self.one_of(self.grammar.simple))]
        if kind == 3 and depth > 0:
            jump = self.one_of([*JUMPS, *["break", "continue"] * 3 * in_loop])
            return [self.fill("if <test>:", 1), self.fill(f"    {jump}", 1)]
        if kind == 4 and self.number(0, 2) == 2:
            body, handler = self.block(depth + 1, in_loop), self.block(3, in_loop)
            if self.number(0, 3) == 3:
                last = self.fill(self.one_of(self.grammar.simple))
                return ["try:", *body, "finally:", f"    {last}"]
            return ["try:", *body, f"except ({self.grammar.caught}):", *handler]
        return self.branch(depth + 1, in_loop) if kind % 2 else self.loop(depth + 1, in_loop)

    def branch(self, depth, in_loop):
        headers = self.one_of([[], ["else:"], ["elif <test>:", "else:"]])
        lines = []
        for header in ["if <test>:", *headers]:
            lines += [self.fill(header), *self.block(depth, in_loop)]
        return lines

    def loop(self, depth, in_loop):
        self.counters += 1
        name = f"n{self.counters}"
        if self.number(0, 2) == 2:
            test = self.fill(f"while {name} < 3 and <test>:")
            lines = [f"{name} = 0", test, f"    {name} += 1"]
        else:
            lines = [self.fill(self.one_of(self.grammar.loops).replace("<name>", name), 1)]
        if self.number(0, 1):
            lines.append(self.fill(f"    {self.grammar.counter} = {name}"))
        lines += self.block(depth, in_loop=True)
        if self.number(0, 7) == 7:
            lines += ["else:", *self.block(depth, in_loop)]
        return lines


def uses(text, name):
    return re.search(rf"\b{name}\b", text) is not None


@st.composite
def programs(draw, grammar):
    writer = Writer(draw, grammar)
    body = [*writer.block(0, False), *writer.block(1, False), writer.fill(f"    {grammar.ending}")]
    if draw(st.booleans()):  # everything counts towards the gradient
        body[-1] = body[-1].replace("return", f"return {' + '.join(SUMMANDS)} +")
    text = "\n".join([CLOSURE, *body] if uses("\n".join(body), "bump") else body)
    setup = [
        f"    {name} = {value}" for name, value in grammar.variables.items() if uses(text, name)
    ]
    source = grammar.template.format(body="\n".join([*setup, text]))
    return grammar.program(source, draw(st.booleans()), writer.number(0, 99))
