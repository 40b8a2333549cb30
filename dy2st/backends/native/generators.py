"""What C needs to draw from a generator: where its state lies, and NumPy's own distributions.

No layout is assumed. Each is found by looking for a known state, and without it Python draws.
"""

from __future__ import annotations

import ctypes
import random
import struct
import sysconfig
from functools import cache
from typing import Any

import numpy as np


def _offset_of(content: bytes, thing: Any) -> int | None:
    memory = ctypes.string_at(id(thing), type(thing).__basicsize__)
    return memory.index(content) if memory.count(content) == 1 else None


@cache
def twister_offset() -> int | None:
    """In a `random.Random`: how many words are used, and then the words."""
    if sysconfig.get_config_var("Py_GIL_DISABLED"):  # its lock is not to be had
        return None
    (sample := random.Random(0)).random()
    *words, used = sample.getstate()[1]
    return _offset_of(struct.pack("i624I", used, *words), sample)


@cache
def spare_offset() -> int | None:
    """In a `RandomState`: whether it has the second normal variate of a pair, and then that."""
    (sample := np.random.RandomState(0)).standard_normal()
    *_, is_there, value = sample.get_state()
    return _offset_of(struct.pack("id", is_there, value), sample)


@cache
def address_of(distribution: str) -> int | None:
    """One of the functions in NumPy's `distributions.h`."""
    module: Any = vars(np.random)["_generator"]
    function = getattr(ctypes.CDLL(module.__file__), f"random_{distribution}", None)
    return function and ctypes.cast(function, ctypes.c_void_p).value
