"""The stand-ins that are written in plain Python, by users and by us alike."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

STAND_INS: dict[Any, Callable[..., Any]] = {}
PENDING: dict[str, str] = {}
"""For each module of an optional library: ours, which registers its stand-ins when imported."""


def stand_in_for(function: Any) -> Callable[..., Any] | None:
    for theirs in PENDING.keys() & sys.modules.keys():
        if ours := PENDING.pop(theirs, None):
            import_module(ours)
    return STAND_INS.get(function) if type(function).__hash__ is not None else None
