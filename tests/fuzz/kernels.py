"""Random numeric kernels, large enough for the native back end to rearrange their loops.

Offsets are random, so that a kernel is as likely to forbid a transformation as to allow it.
"""

import random
import re
from dataclasses import dataclass
from itertools import count

import numpy as np

FORMS = {
    "M": ["a", "b", "c"],
    "V": ["u", "v"],
    "d": ["", "", " - 1", " + 1"],
    "s": ["1:-1", "1:-1", ":-2", "2:"],
    "slow": ["np.sin", "np.tanh", "np.cos", "np.arctan"],
    "item": ["<V>[i<d>]", "<V>[i<d>]", "<M>[<k>, i<d>]", "<M>[i<d>, 3]", "t", "0.01 * i", "u[<k>]"],
    "k": ["k", "2", "2"],
    "number": ["<item>", "<slow>(<item> + <item>)", "min(<item>, <item>)", "<item> * <item>"],
    "cell": [*["a[i<d>, j<d>]"] * 3, "a[i, j - 1]", "b[i<d>, j<d>]", "<V>[j]", "<V>[i]"],
    "column": ["<M>[:, j<d>]", "<M>[:, j<d>]", "<M>[j<d>]", "<V>"],
    "matrix": [
        *["<M>", "<M>", "<M>.T", "<slow>(<M>)", "<M> * t", "(<M> - <V>)", "<M>[::-1]"],
        *["(<M> - <M>.max(axis=1, keepdims=True))", "(<M> - <M>.mean(axis=0))"],
    ],
    "vector": [
        *["<matrix> @ <V> / n", "<V> @ <matrix> / n", "(<matrix>).sum(axis=1) / n"],
        *["(<matrix>).min(axis=0)", "(<matrix>).mean(axis=0)", "<M>[k] * (<matrix>).max()"],
    ],
    "step": [
        "x = <number>",
        "x += <V>[i - 1]",
        "x = x * 0.5 + <number>",
        "if <item> > 0.3:\n    x = <number>",
        "if <item> > 0.3:\n    x -= <number>\nelse:\n    <V>[i] = <number>",
        "if <item> > 2.9:\n    raise ValueError(i)",
        "while abs(x) > 0.11:\n    x = x * 0.6 - 0.01 * <slow>(<item>)",
        "for m in range(k + 3):\n    x = 0.5 * x + <M>[i, m]",
        "for m in range(i % 5):\n    x += m",
        "m = 0\nwhile m < 9:\n    if x > 1.3:\n        break\n"
        "    x, m = x * 1.1 + 0.2, m + 1\nx += m",
        "x += 1 / float(i - 20 * k + 0.5 * (k != 1))",
    ],
    "lanes": [
        "for i in range(1, n - 1):\n    x = <number>\n    <step>\n    <step>\n    <V>[i<d>] = x",
        "for i in range(n - 2, 0, -1):\n    x = <number>\n    <step>\n    <M>[2, i] += x",
        "for i in range(1, n - 1, 2):\n    x = <number>\n    <step>\n    <V>[i] = x",
    ],
    "tables": [
        "for i in range(1, n - 1):\n    for j in range(1, n - 1):\n"
        "        a[i, j] = 0.3 * <slow>(<cell> + max(<cell>, <cell>))",
        "for i in range(n - 2, 0, -1):\n    for j in range(1, n - 3):\n"
        "        a[i, j] = 0.5 * <slow>(<cell> - <cell>) + 0.2 * a[i, j - 1]",
    ],
    "cells": [
        "for i in range(1, n - 1):\n    for j in range(1, i):\n"
        "        u[i<d>] = 0.5 * u[i<d>] + <cell>",
        "for i in range(1, n - 1):\n    for j in range(1, n - 1):\n"
        "        a[i, j] += 0.2 * <cell>\n"
        "        a[i, j] /= 3",
        "for i in range(1, n + k - 2):\n    v[i] = 0.4 * v[i<d>] + 0.4 * v[i - 1]",
    ],
    "ahead": [
        "for i in range(1, n - 1):\n    t = 0.5 * t + <slow>(<item> * <item>)\n    <V>[i<d>] = t",
        "for i in range(n - 2, k, -2):\n    t = 0.5 * t - <slow>(<slow>(<item>) + <item>)",
        "for i in range(n - k):\n    c[i, i:] = <M>[:, i] @ <M>[:, i:] / n",
        "for i in range(n - k):\n    c[i:, i] = <M>[i:] @ <M>[i] / n",
        "for i in range(n - k):\n    <V>[:] = 0.5 * <V> + <M>[i] @ <matrix> / n",
    ],
    "columns": [
        "for _ in range(7):\n    for j in range(1, n - 1):\n"
        "        a[:, j] = 0.4 * (<column> - <column>)",
        "for i in range(n):\n    for j in range(1, 9):\n"
        "        b[:i, j] += 0.01 * (<M>[:i, j<d>] @ <M>[:i, k]) / n * <M>[:i, j]",
        "for _ in range(7):\n    for j in range(1, n - 1):\n"
        "        c[:, j] = 0.4 * <column> + c[0, j]\n"
        "        if c[5, j] > 2.2:\n            raise KeyError(j)",
    ],
    "statement": [
        "<M>[<s>, <s>] += 0.3 * <M>[<s>, <s>]",
        "<M>[<s>] = 0.5 * (<M>[<s>] - <M>[<s>])",
        "<M>[<s>, <s>] = np.maximum(<M>[<s>, <s>], <M>[<s>, <s>] * t)",
        "w = 0.1 * <M>[<s>, <s>]\n" + "\n".join(["c[<s>, <s>] += w"] * 4),
        "<M>.T[:] += 0.3 * <matrix>",
        "w = <matrix> * 0.3\nw = w[1:] - w[:-1]\n<M>[1:-1] = w[1:] + w[:-1]",
        "<M>[:] = 0.5 * <matrix>",
        "c = <matrix> + 0.5 * <matrix>",
        "<V>[:] = <vector>",
        "t = np.tanh((<matrix>).mean())",
        "mask = <M> > 0.2\n<M>[mask] = <slow>(<M>[mask]) - <M>[mask]",
        "mask = <slow>(<M> * <M>) * <M> > 0.1\nmask[k] = False\n"
        "c = np.where(mask, <slow>(c * t), 0.5 * <M> - c * t)",
        "c = (<M>[:, None, :] @ <M>)[:, 0] / n",
        "c = <M> @ <matrix> / n",
        "c = (np.zeros((n, n)) + <V>) @ <M> / n + <M> @ (np.ones((n, n)) * <V>).T / n",
        "<M>[:5] = <M>[3:8] @ <matrix> / n",
    ],
    "rows": ["<statement>\n<statement>\n<statement>\n<statement>"],
}
FAMILIES = ("lanes", "tables", "cells", "ahead", "columns", "rows")
TEMPLATE = """\
import numpy as np


def program(a, b, u, v, k, t):
    n, c = len(a), a * b
    {body}
    return c, t
"""


@dataclass(frozen=True)
class Kernel:
    source: str
    seed: int

    @property
    def symbolic(self):
        return self.seed % 4 == 3

    def calls(self):
        generator = np.random.default_rng(self.seed)
        for k, n in enumerate(
            (50, 19, 150) if self.symbolic else [(40, 67, 150)[self.seed % 4]] * 3
        ):
            yield (
                *generator.normal(size=(2, n, n)),
                *generator.normal(size=(2, n)),
                k,
                0.3 * k - 0.2,
            )

    def __repr__(self):
        return f"# seed={self.seed}\n{self.source}"


def _filled(text, chooser):
    def line(found):
        form = _filled(chooser.choice(FORMS[found[2]]), chooser)
        return (found[1] or "") + form.replace("\n", "\n" + (found[1] or ""))

    return re.sub(r"(^ *)?<(\w+)>", line, text, flags=re.MULTILINE)


def kernels(first_seed, families=FAMILIES):
    """An endless stream."""
    for seed in count(first_seed * 10**6):
        chooser = random.Random(seed)
        body = _filled("\n".join(f"<{chooser.choice(families)}>" for _ in range(2)), chooser)
        yield Kernel(TEMPLATE.format(body=body.replace("\n", "\n    ")), seed)
