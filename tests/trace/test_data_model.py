"""Python's protocols and built-ins, down to the last bit. Plain Python gives the right answers."""

import copy
import dataclasses
import enum
import functools
import itertools
import math
import operator
import sys
import types
from collections import Counter, namedtuple
from typing import NamedTuple

import numpy as np
import pytest

import dy2st


def outcome(function, *args):
    try:
        return repr(function(*copy.deepcopy(args)))
    except dy2st.ConversionError:
        raise
    except Exception as error:
        return type(error)


def agree(function, *calls, backend="numpy"):
    static = dy2st.to_static(function, backend=backend)
    for args in calls:
        assert outcome(static, *args) == outcome(function, *args), args


def class_with(base=object, /, **methods):
    return type("Custom", (base,), methods)


def since(minor):
    return pytest.mark.skipif(sys.version_info < (3, minor), reason=f"new in Python 3.{minor}")


def table(rows):
    return pytest.mark.parametrize("function", rows.values(), ids=rows)


def updated(function, left, right):
    return function(left, right), left


def stored(owner, name, value):
    setattr(owner, name, value)
    return getattr(owner, name)


# Attributes


def positive_or_missing(owner):
    if owner.x < 0:
        raise AttributeError
    return owner.x


class Getter:
    def __get__(self, owner, cls):
        return positive_or_missing(owner)


class Setter:
    def __set__(self, owner, value):
        raise ValueError


class Gauge:
    plain, cached = property(positive_or_missing), functools.cached_property(positive_or_missing)
    described, checked, unreadable = Getter(), Setter(), property()
    scaled = functools.partial(lambda *args: len(args), 2)

    def __init__(self, x):
        self.x = x


class Hooked(Gauge):
    def __getattr__(self, name):
        return name


class Reading(NamedTuple):
    x: float
    plain = property(positive_or_missing)

    def __getattr__(self, name):
        return name


@dataclasses.dataclass(frozen=True)
class Frozen:
    x: float
    late: int = dataclasses.field(default=1, init=False)


class Thawed(Frozen):
    pass


CHECKED = Gauge(1.0)
vars(CHECKED)["checked"] = 5.0
GETTERS = ("plain", "cached", "described", "unreadable", "absent")

ATTRIBUTES = {
    "hook after a getter": lambda x: [getattr(Hooked(x), name) for name in GETTERS],
    "hook before a default": lambda x: [getattr(Hooked(x), name, None) for name in GETTERS],
    "default after a getter": lambda x: [getattr(Gauge(x), name, None) for name in GETTERS],
    "hasattr runs a getter": lambda x: [hasattr(Gauge(x), name) for name in GETTERS],
    "hook of a named tuple": lambda x: (Reading(x).plain, Reading(x).absent),
    "descriptor with no getter": lambda x: CHECKED.checked,
    "partial in a class": lambda x: Gauge(x).scaled(),
    "frozen field": lambda x: stored(Thawed(x), "x", 1),
    "subclass of a frozen class": lambda x: stored(Thawed(x), "other", x),
    "field that is not initialised": lambda x: dataclasses.replace(Frozen(x), late=2),
    "new attribute of an array": lambda x: stored(np.ones(2) * x, "name", 1),
    "new attribute of a list": lambda x: stored([x], "name", 1),
    "kind of a function": lambda x: (callable(stored), isinstance(stored, types.FunctionType)),
    "attribute of a function": lambda x: (hasattr(stored, "closure"), hasattr(stored, "__call__")),  # noqa: B004
    "kind of a partial": lambda x: isinstance(functools.partial(max, x), functools.partial),
    "fields compare": lambda x: (Frozen(math.nan) == Frozen(math.nan), Frozen(x) == Frozen(2.0)),
}


# Special methods

Pair = namedtuple("Pair", "a b")
Awkward = namedtuple("Awkward", "table indexed look_up")
Lookup = class_with(Pair, __getitem__=lambda self, k: 100.0)
Short = class_with(Pair, __len__=lambda self: 1)
Swapped = class_with(Pair, __iter__=lambda self: iter((self.b, self.a)))
Greater = class_with(Pair, __gt__=lambda self, other: "greater")
Backwards = class_with(__reversed__=lambda self: iter("ab"), __iter__=lambda self: iter("cd"))
Squares = class_with(
    __len__=lambda self: 3, __getitem__=lambda self, k: k * k, __iter__=lambda self: iter("ab")
)
Entries = class_with(
    keys=lambda self: ["ab"], __getitem__=lambda self, k: 1, __iter__=lambda self: iter(["ab"])
)
Unordered = class_with(__getitem__=lambda self, k: (1, 2)[k], __iter__=None)
Closed = class_with(__iter__=lambda self: iter((2.0,)), __contains__=None)
Listed = class_with(__iter__=lambda self: [1, 2])
Reflecting = class_with(
    **dict.fromkeys(["__radd__", "__rmul__", "__rdivmod__"], lambda self, other: "reflected")
)
Dividing = class_with(__divmod__=lambda self, other: other, __floordiv__=lambda self, other: 0)
Initialised = class_with(__init__=lambda self: 1)
LOOKUP, SHORT, SWAPPED = Lookup(1.0, 2.0), Short(1.0, 2.0), Swapped(1.0, 2.0)


class Answering:
    def __init__(self, answer):
        self.answer = answer

    def give(self, *_):
        return self.answer

    __bool__ = __index__ = __float__ = __int__ = __str__ = __repr__ = __format__ = give


class Sized(Answering):
    __len__ = Answering.give


class Countdown:
    def __init__(self, count):
        self.count = count

    def __iter__(self):
        return self

    def __next__(self):
        if self.count < 1:
            raise StopIteration
        self.count -= 1
        return self.count


class Level(enum.IntEnum):
    LOW = 1

    def __radd__(self, other):
        return "reflected"


class Access(enum.Flag):
    READ, WRITE, RUN = 1, 2, 4


def advanced(iterable):
    iterator = iter(iterable)
    return iterator is iterable, next(iterator, None), next(iterator, None), next(iterator, None)


SPECIAL_METHODS = {
    "fields of any name": lambda x: (x in (r := Awkward(x, 1, 2)), list(r), r.look_up),
    "own __reversed__": lambda x: list(reversed(Backwards())),
    "reversed by index": lambda x: list(reversed(Squares())),
    "reversed frozenset": lambda x: list(reversed(frozenset([1]))),
    "fields ignore __getitem__": lambda x: (Lookup(x, 1).a, Lookup(x, 1)[0], *Lookup(x, 1)),
    "items ignore __len__": lambda x: (len(Short(x, 1)), [*Short(x, 1)], Short(x, 1)[-1]),
    "operators ignore __iter__": lambda x: (Swapped(x, 1) + (3,), Swapped(x, 1) == (x, 1)),
    "loops use __iter__": lambda x: (list(Swapped(x, 1)), tuple(Swapped(x, 1)), Swapped(x, 1).a),
    "outside tuples": lambda x: (LOOKUP.a, SHORT.b, len(SHORT), SWAPPED.a, SWAPPED.index(2.0)),
    "tuples across a branch": lambda x: (Swapped(x, 1.0) if x > 0 else Swapped(3.0, x)).a,
    "a subclass compares first": lambda x: Pair(x, 1) < Greater(1, 1),
    "a built-in compares first": lambda x: Short(x, 1) < Greater(1, 1),
    "a built-in adds first": lambda x: (x + Level.LOW, 1 + Level.LOW),
    "list += object": lambda x: updated(operator.iadd, [x], Reflecting()),
    "list *= object": lambda x: updated(operator.imul, [x], Reflecting()),
    "list += array": lambda x: updated(operator.iadd, [x], np.ones(2)),
    "list *= array": lambda x: updated(operator.imul, [x], np.ones(2)),
    "dict |= pairs": lambda x: updated(operator.ior, {"a": 1}, [("b", x)]),
    "divmod": lambda x: (divmod(Dividing(), x), divmod(x, Reflecting())),
    "dict of a mapping": lambda x: (dict(Entries()), {**Entries()}, dict(**Entries())),
    "__iter__ is None": lambda x: list(Unordered()),
    "__contains__ is None": lambda x: x in Closed(),
    "__iter__ gives a list": lambda x: list(Listed()),
    "own iterator": lambda x: advanced(Countdown(x)),
    "__init__ gives a value": lambda x: Initialised(),
    "__bool__ gives a number": lambda x: bool(Answering(x)),
    "__bool__ gives NumPy's": lambda x: bool(Answering(np.float64(x) > 0)),
    "__len__ is negative": lambda x: len(Sized(int(x))),
    "__index__ gives a float": lambda x: operator.index(Answering(x)),
    "__index__ in a range": lambda x: list(range(Answering(int(x)))),
    "__float__ gives an int": lambda x: float(Answering(1)),
    "__float__ gives NumPy's": lambda x: float(Answering(np.float64(x))),
    "__int__ gives a float": lambda x: int(Answering(x)),
    "__str__ gives a number": lambda x: str(Answering(x)),
    "__repr__ gives a number": lambda x: repr(Answering(x)),
    "__format__ gives a number": lambda x: f"{Answering(x)}",
    "no __format__": lambda x: f"{Gauge(x):.2f}" is None,
    "flags contain flags": lambda x: Access(5) in Access(7),
    "an enum contains values": lambda x: 1 in Level,
}


# Built-ins


def grown_between_steps(x, take):
    iterator = iter(entries := {"a": x})
    entries["b"] = x
    return take(iterator)


def half_reversed(x):
    backwards = reversed([x, 1.0, 2.0])
    return next(backwards), list(iter(backwards))


def left_after_a_slice(x):
    list(itertools.islice((seen.append(k) for k in range(5)) if (seen := []) == [] else (), 3, 1))
    return seen


BUILT_INS = {
    "keys are found by hash": lambda x: (np.float32(x / 20) in {0.1}, np.float32(x) in {2: 0}),
    "a number among tuples": lambda x: np.float64(x) in {(1, 2): 0, 2: 1}.keys(),
    "a set in a set": lambda x: {1} in {frozenset([1])},
    "a list in a frozenset": lambda x: [x] in frozenset([1]),
    "lengths decide first": lambda x: [np.ones(2) * x] == [np.ones(2), 1],
    "** is read at once": lambda x: ({**(d := {"a": x}), "b": d.pop("a")}),
    "** in a call": lambda x: dict(**(d := {"a": x}), b=d.pop("a")),
    "** of pairs": lambda x: {**[("a", x)]},
    "next after a change": lambda x: grown_between_steps(x, next),
    "loop after a change": lambda x: grown_between_steps(x, list),
    "next of a list": lambda x: next([x]),
    "half of reversed": half_reversed,
    "empty slice skips": left_after_a_slice,
    "counts add up": lambda x: (Counter({"a": x}, a=2), Counter({"a": -0.0}), Counter(None)),
    "accumulate None": lambda x: list(itertools.accumulate([None, x], lambda a, b: (a, b))),
    "negative repeat": lambda x: list(itertools.product([x], repeat=-1)),
    "sum of text": lambda x: sum(["a"], ""),
    "sum of tenths": lambda x: (sum([x / 20] * 10), sum([1e16, x / 2, -1e16], 0.0)),
    "sum with ints": lambda x: sum([1, 1e16, 1, x / 2, True, -1e16]),
    "sum with NumPy's": lambda x: sum([1e16, x / 2, np.float64(0), 1.0, -1e16]),
    "sum of infinities": lambda x: (sum([x, math.inf, 1.0]), sum([-0.0 * abs(x)], -0.0)),
    "sum in a loop": lambda x: sum(x / 20 for _ in range(int(abs(x)) * 5)),
    "sum of complex numbers": lambda x: sum([complex(x / 20, 0.1)] * 10),
    "initial by name": lambda x: functools.reduce(operator.sub, [x, x], initial=1.0),
    "strict map": lambda x: list(map(max, [x, x], [1.0], strict=True)),
    "exact lengths": lambda x: (math.hypot(1, x, x), math.dist((x, 3, 6), (0, 0, 0))),
    "extreme lengths": lambda x: (math.hypot(x * 1e200, 0, 0), math.hypot(x * 1e-200)),
    "infinite length": lambda x: math.hypot(x, math.nan, math.inf),
    "trunc of NumPy's": lambda x: math.trunc(np.float32(x)),
    "ties": lambda x: (min(0.0, -0.0 * x), max([-0.0 * x, 0.0]), sorted([0.0, -0.0 * x])),
    "NaN in max": lambda x: (max(x * math.nan, 1.0), max(1.0, x * math.nan)),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@table(ATTRIBUTES | SPECIAL_METHODS | BUILT_INS)
def test_matches_plain_python(function):
    agree(function, (2.0,), (-2.0,))


Table = class_with(list, __getitem__=lambda self, k: (10.0, 20.0, 30.0)[k])
Hidden = class_with(list, __iter__=lambda self: iter(()))
TABLE, HIDDEN, COUNT = Table([1.0]), Hidden([1.0]), class_with(int)(2)
NAMED = class_with(tuple)([1.0])
NAMED.name = "one"


def shrunk_twice_a_step(x):
    items = [x, x, x, x]
    return [(item, items.pop(), items.pop()) for item in reversed(items)]


SUBCLASSES = {
    "length of a list subclass": lambda x: len(TABLE),
    "loop over a list subclass": lambda x: list(TABLE),
    "equality with a list subclass": lambda x: [x] == HIDDEN,
    "search of a list subclass": lambda x: x in HIDDEN,
    "attribute of a tuple subclass": lambda x: NAMED.name,
}


@table(SUBCLASSES)
def test_a_subclass_of_a_built_in_answers_for_itself(function):
    agree(function, (2.0,))


REFUSED = {
    "int subclass as an index": lambda x: range(COUNT),
    "copy of an iterator": lambda x: next(copy.copy(iter([x]))),
    "list shrinks under reversed": shrunk_twice_a_step,
}


@table(REFUSED)
def test_is_refused(function):
    function(2.0)
    with pytest.raises(dy2st.ConversionError) as refusal:
        dy2st.to_static(function, backend="numpy")(2.0)
    assert refusal.value.location.file == __file__


@since(14)
def test_a_placeholder_is_refused():
    with pytest.raises(dy2st.ConversionError, match="Placeholder"):
        dy2st.to_static(lambda x: functools.partial(pow, functools.Placeholder, x)(1.0))(2.0)
