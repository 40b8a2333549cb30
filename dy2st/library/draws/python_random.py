"""The module `random`. Its methods are traced from their own source, down to a few primitives."""

from __future__ import annotations

import operator
import random
from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np

from dy2st.errors import integer_overflow
from dy2st.graph import dims
from dy2st.graph.types import FLOAT, INT, ArrayType
from dy2st.library.draws.emitting import called_back, construct, define, drawn, seed
from dy2st.library.stdlib.library_functions import picked
from dy2st.program.draws import Draw
from dy2st.trace.calls import call
from dy2st.trace.concrete import from_plain, index_value
from dy2st.trace.control.branches import refuse_unless, require
from dy2st.trace.state import current, user_location
from dy2st.trace.values.kinds import class_of, fail, message, wrap

_COMPOSED = """
    betavariate binomialvariate choice expovariate gammavariate lognormvariate normalvariate
    paretovariate triangular uniform vonmisesvariate weibullvariate
"""


def _composed(owner: type, name: str, /, *args: Any, **kwargs: Any) -> Any:
    source, outside = getattr(owner, name), current().outside
    converted = outside.function(source, outside.root(source, name))
    converted.lift_attribute = lambda attribute: from_plain(getattr(source, attribute))
    return call(converted, *args, **kwargs)


def _fraction(_: type, name: str, rng: Any, /) -> Any:
    return wrap(drawn(Draw(Random, name), rng, [], FLOAT))


def _bits(_: type, name: str, rng: Any, k: Any, /) -> Any:
    require((count := index_value(k)) >= 0, ValueError, "number of bits must be non-negative")
    error = integer_overflow(user_location())
    refuse_unless(count < 64, error.reason, error.fix, type(error))
    return wrap(drawn(Draw(Random, name), rng, [count], INT))


def _by_python(owner: type, name: str, kind: ArrayType, /, *args: Any, **kwargs: Any) -> Any:
    """For a subclass, which may have another source of bits, and for unusual arguments."""
    return called_back(getattr(owner, name), args, kwargs, kind)


def _between(rng: Any, low: Any, high: Any) -> Any:
    first, last = index_value(low), index_value(high)
    require(first <= last, ValueError, message("empty range, from {} to {}", low, high))
    kind = INT.with_content(dims.unknown([first.type.content], [last.type.content]))
    return wrap(drawn(Draw(Random, "randint"), rng, [first, last], kind))


def _integer(owner: type, name: str, rng: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Unlike the source, it never goes past the last integer, which may be `sys.maxsize`."""
    are_whole = all(issubclass(class_of(arg), int | np.signedinteger) for arg in args)
    if class_of(rng) is Random and are_whole and not kwargs:
        match name, [call(int, arg) for arg in args]:
            case "randint", [low, high]:
                return _between(rng, low, high)
            case "randrange", [start, stop]:
                return _between(rng, start, call(operator.sub, stop, 1))
            case "randrange", [start, _, step]:
                steps = _integer(owner, name, rng, call(len, call(range, *args)))
                return call(operator.add, start, call(operator.mul, step, steps))
            case "randrange" | "_randbelow_with_getrandbits", [stop]:
                return _between(rng, 0, call(operator.sub, stop, 1))
    return _by_python(owner, name, INT, rng, *args, **kwargs)


def _gauss(owner: type, name: str, rng: Any, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
    if class_of(rng) is Random:
        standard = wrap(drawn(Draw(Random, name), rng, [-0.0, 1.0], FLOAT))
    else:
        standard = _by_python(owner, name, FLOAT, rng, -0.0, 1.0)
    return call(operator.add, mu, call(operator.mul, standard, sigma))


def _picks(owner: type, name: str, rng: Any, population: Any, *args: Any, **kwargs: Any) -> Any:
    """The source picks among the positions, so that the items may be of any kind."""
    if name == "sample" and not issubclass(class_of(population), Sequence):
        fail(TypeError, "Population must be a sequence.")
    positions = call(range, call(len, population))
    return picked(population, _composed(owner, name, rng, positions, *args, **kwargs))


def _shuffle(owner: type, name: str, rng: Any, x: Any) -> None:
    if class_of(x) is not list:
        return _composed(owner, name, rng, x)
    positions = call(np.arange, call(len, x))
    _composed(owner, name, rng, positions)
    return x.mutate(picked(x, positions).content)


_MODULE: Any = random
define([Random], _COMPOSED, _composed)
define([Random], "random", _fraction)
define([Random], "getrandbits", _bits)
define([Random], "_randbelow_with_getrandbits _randbelow_without_getrandbits", _integer)
define([Random], "randint randrange", _integer)
define([random.SystemRandom], "random", _by_python, FLOAT)
define([Random], "gauss", _gauss)
define([Random], "sample choices", _picks)
define([Random], "shuffle", _shuffle)
define([Random], "seed setstate", seed)
define([_MODULE], "Random", construct, None)
