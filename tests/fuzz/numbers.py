"""A grammar whose programs round in only one way, so that they are compared bit for bit.

Its variables change kind freely, and its inputs are the awkward ones: small integers, float32,
signed zeros, NaN, huge and tiny values, ties and ill-conditioned matrices.
"""

import numpy as np

from tests.fuzz.programs import Grammar, Program

EXPRESSIONS = {
    "N": (["p", "q", "r"], []),
    "constant": (
        "0 1 2 -1 300 True False 0.0 -0.0 0.1 0.5 1e300 5e-324 math.inf 1700000000.5".split()
        + ["2**53 + 1", "np.float32(0.1)", "np.int8(100)", "np.uint8(3)", "np.float64(2)"],
        [],
    ),
    "number": (
        ["p", "q", "r", "p", "q", "t", "k", "(<constant>)", "(<constant>)", "x[0]", "y[-1]"],
        [
            *(f"(<number> {sign} <number>)" for sign in "+ + - - * * / / // %".split()),
            *["(<number> if <test> else <number>)"] * 4,
            *(f"{name}(<number>, <number>)" for name in "min max min max np.maximum".split()),
            *(f"{name}(<number>)" for name in "abs float int round math.floor -".split()),
            "(<number> or <number>)",
            "(<number> > <number>)",
            "math.sqrt(abs(<number>))",
            "np.copysign(1.0, float(<number>))",
            "np.clip(<number>, 0, <number>)",
            "<vector>[<number> > 0 and 1 or 0]",
            "<vector>[k % len(x)]",
            *(f"<vector>.{name}()" for name in "sum sum mean prod argmax argmin".split()),
            "sum([<number>, <number>, <number>])",
            "(fs[-1] if fs else <number>)",
            "np.array(fs).sum()",
            "np.array([<number>, <number>])[0]",
        ],
    ),
    "vector": (
        ["x", "y", "a"],
        [
            *(f"(<vector> {sign} <number>)" for sign in "+ - * /".split()),
            "(<vector> * <vector>)",
            "np.where(<vector> > <number>, <vector>, <number>)",
            "np.sqrt(np.abs(<vector> * 1.0))",
            "np.cumsum(<vector>)",
            "np.argsort(<vector>, stable=True)",
            "<vector>.astype(np.float32)",
            "np.full(len(x), <number>)",
            "<vector>[::-1].copy()",
        ],
    ),
    "test": (
        ["p > 0", "x[0] < q", "k > 1", "t > 0", "y[0] == y[-1]", "r"],
        [
            *(f"<number> {sign} <number>" for sign in "< <= == != >".split()),
            "(<test> and <test>)",
            "(not <test>)",
            "<N> is False",
            "isinstance(<number>, int)",
            "isinstance(<number>, float)",
            "math.isnan(<number>)",
            "is_singular(m)",
        ],
    ),
    "int": (["k"], []),
    "result": (["None"], []),
}

SIMPLE = [
    *["<N> = <number>", "<N> += <number>", "<N> = <constant>"] * 2,
    "<N> = max(<N>, <number>)",
    "p, q = q, p",
    "a[k % len(x)] = <number>",
    "a += <number>",
    "y[0] = <number>",
    "fs.append(<number>)",
    "seen['number'] = <number>",
    "seen['vector'] = <vector>",
    "print(f'{<number>}', type(<number>).__name__)",
]
LOOPS = [
    "for <name> in range(k % 4):",
    "for <name> in range(5):",
    "for <name>, <N> in enumerate(<vector>[:4]):",
]
VARIABLES = {"p": "0", "q": "t", "r": "False", "a": "x * 1.0", "fs": "[]"}
TEMPLATE = """\
import math

import numpy as np

from tests.fuzz.helpers import is_singular


def program(x, y, m, k, t, seen):
{body}
"""

FLOATS = [0.0, -0.0, 1.0, 1.0, -2.5, 0.1, 3.0, 1e16, 1e-30, -1e30, np.nan, np.inf]
MATRICES = [
    np.arange(1.0, 10).reshape(3, 3),
    1 / (np.arange(3)[:, None] + np.arange(3) + 1.0),
    np.diag([1e200, 1e-200, 1.0]),
    np.array([[0.1, 0.2, 0.3], [0.2, 0.4, 0.6], [1.0, 0.0, 1.0]]),
]


def awkward(random, dtype, length):
    if np.dtype(dtype).kind == "f":
        extremes = [np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal]
        return random.choice(np.array([*FLOATS, *extremes], dtype), length)
    limits = np.iinfo(dtype)
    return random.choice(np.array([0, 1, 1, 3, 100, limits.min, limits.max], dtype), length)


class NumbersProgram(Program):
    def calls(self):
        random = np.random.default_rng(self.seed)
        dtypes = random.choice(["f8", "f8", "f4", "i1", "u1", "i2", "i8"], 2)
        for length in (3, 1, 9, 2, 140, 3) if self.symbolic else [3 + self.seed % 2 * 17] * 6:
            x, y = (awkward(random, dtype, length) for dtype in dtypes)
            k, t = int(random.integers(0, 5)), float(random.choice(FLOATS))
            yield x, y, MATRICES[random.integers(4)], k, t, {"number": None, "vector": None}


NUMBERS = Grammar(
    EXPRESSIONS,
    SIMPLE,
    LOOPS,
    VARIABLES,
    TEMPLATE,
    NumbersProgram,
    counter="<N>",
    caught="ArithmeticError, TypeError, ValueError",
    ending="seen['all'] = p, q, r, a, fs",
)
