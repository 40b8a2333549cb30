"""The grammar of `programs`, with long outside lists, picked objects, hash tables and text."""

import numpy as np

from tests.fuzz.helpers import Ball
from tests.fuzz.programs import STRUCTURE, TEMPLATE, VARIABLES, Program

EXPRESSIONS = {
    **STRUCTURE.expressions,
    "float": (
        ["p", "q", "t", "0.5", "x[0]", "ball.x", "mine.x"],
        [
            "(<float> * 0.5 + <float>)",
            "np.sin(<float> * <float>)",
            "(<float> if <test> else <float>)",
            "x[<index>]",
            "data['numbers'][<int>]",
            "sum(data['numbers'][<int>:])",
            "sum(data['runs'][<int>])",
            "data['arrays'][<int>].sum()",
            "data['prices'].get(<key>, 0.25)",
            "table.get(<key>, 0.5)",
            "table[<key>]",
            "sum(table.values())",
            "sum(groups[<key>])",
            "sum(recent)",
            "<ball>.x",
            "(heapq.heappop(heap)[1] if heap else 0.5)",
        ],
    ),
    "int": (
        ["i", "j", "k", "0", "1", "-1", "len(x)"],
        [
            "(<int> + <int>)",
            "(<int> * <int> % 5)",
            "(<int> if <test> else <int>)",
            "len(table)",
            "len(seen)",
            "len(<text>)",
            "ord(<letter>) % 7",
            "<text>.find(<letter>)",
            "<ball>.hits",
            "len(data['runs'][<int>])",
        ],
    ),
    "test": (
        ["p > 0.317", "k > 1", "i < j", "x[0] > 0.213", "k % 2"],
        [
            "<float> > 0.317",
            "<key> in table",
            "<key> in seen",
            "<key> in data['prices']",
            "<ball> is <ball>",
            "<text> == <text>",
            "<text> < <text>",
            "<letter> in <text>",
        ],
    ),
    "key": (["i", "j", "k", "2"], ["<int>", "<int>", "float(<int>)", "(<int>, k)", "<letter>"]),
    "letter": (["'a'", "data['text'][k]"], ["data['text'][<int>]", "chr(97 + <int> % 3)"]),
    "text": (
        ["word", "data['text']", "'ab'"],
        ["<letter>", "<text>[<int>:]", "<text>[:<int>]", "(<text>[:4] + <letter>)", "<text>[::-1]"],
    ),
    "ball": (
        ["ball", "mine"],
        ["data['balls'][<int>]", "made[<index>]", "(<ball> if <test> else <ball>)"],
    ),
    "sized": (["x"], ["x[<int>:]", "data['arrays'][<int>]"]),
}
SIMPLE = [
    *["<F> = <float>", "<F> += <float>", "<I> = <int> % 7", "<I> += 1"],
    *["table[<key>] = <float>", "seen.add(<key>)", "<ball>.x += <float>"] * 2,
    "table[<key>] += <float>",
    "<F> = table.pop(<key>, 0.5)",
    "<F> = table.setdefault(<key>, <float>)",
    "del table[<key>]",
    "table = dict(table)",
    "table.clear()",
    "seen.discard(<key>)",
    "seen ^= {<key>, 'ab'}",
    "seen = seen - table.keys()",
    "seen.add(str(<int>))",
    "groups[<key>].append(<float>)",
    "recent.append(<float>)",
    "heapq.heappush(heap, (<int> * 100 + len(heap) + len(table), <float>))",
    "data['numbers'][<int>] = <float>",
    "data['numbers'].append(<float>)",
    "data['runs'][<int>][0] += <float>",
    "data['arrays'][<int>][:1] += <float>",
    "data['prices'][<key>] = <float>",
    "data['prices'].pop(<key>, None)",
    "data['balls'][<int>] = data['balls'][<int>]",
    "ball = data['balls'][<int>]",
    "mine = made[<index>]",
    "<ball>.hits += 1",
    "word = <text>",
    "word += <letter>",
]
LOOPS = [
    "for <name> in range(<int> % 4):",
    "for <name> in range(len(x)):",
    "for <name>, <F> in enumerate(list(table.values())[:3]):",
    "for <name>, ball in enumerate(data['balls'][<int>::7]):",
    "for <name>, mine in enumerate(made):",
    "for <name>, word in enumerate(<text>[:3]):",
]
OWN_VARIABLES = {
    "table": "{}",
    "seen": "set()",
    "groups": "defaultdict(list)",
    "recent": "deque(maxlen=2)",
    "heap": "[]",
    "word": "''",
    "ball": "data['balls'][0]",
    "made": "[Ball(e) for e in x]",
    "mine": "Ball(t)",
}
IMPORTS = """\
import heapq
from collections import defaultdict, deque

from tests.fuzz.helpers import Ball
"""
SUMMARY = "sum(table.values()) + sum(e.x for e in made) + sum(data['numbers']) + ball.x + p + q"
RESULTS = "table, list(seen), word, ball, mine, list(groups.items()), list(recent)"


class CollectionsProgram(Program):
    def calls(self):
        for length, arguments in enumerate(super().calls(), 18):
            numbers = np.random.default_rng(length).normal(size=length).tolist()
            data = {
                "numbers": numbers,
                "runs": [numbers[: 1 + n % 6] for n in range(length)],
                "arrays": [np.array(numbers[: n % 3]) for n in range(length)],
                "prices": dict(enumerate(numbers)),
                "balls": list(map(Ball, numbers)),
                "text": "abcéb"[length % 3 :] * 4,
            }
            yield *arguments, data


COLLECTIONS = STRUCTURE._replace(
    expressions=EXPRESSIONS,
    simple=SIMPLE,
    loops=LOOPS,
    variables=VARIABLES | OWN_VARIABLES,
    template=IMPORTS + TEMPLATE.replace("k, t)", "k, t, data)"),
    program=CollectionsProgram,
    ending=f"return {SUMMARY}, {RESULTS}",
)
