"""Gathers the modules of `rows`, and the functions that they must cover."""

import pkgutil
from importlib import import_module

import pytest

from dy2st.library.scipy import SUBPACKAGES
from dy2st.library.scipy.followed import INTERNAL
from dy2st.trace.stand_ins import STAND_INS, stand_in_for
from tests.library.scipy import rows

pytest.importorskip("scipy")

MODULES = {
    found.name: import_module(f"{rows.__name__}.{found.name}")
    for found in pkgutil.iter_modules(rows.__path__)
}


def lines_of(text):
    return [line.strip() for line in text.strip().splitlines()]


def rows_of(module):
    return [line for text in module.ROWS.values() for line in lines_of(text)]


def named(name):
    return pkgutil.resolve_name(f"scipy.{name}")


def registered():
    """Every function of SciPy that has a stand-in of ours, but for its private helpers."""
    for subpackage in SUBPACKAGES:
        stand_in_for(import_module(subpackage))
    return {
        original
        for original, stand_in in STAND_INS.items()
        if stand_in.__globals__["__name__"].startswith("dy2st.library.scipy")
        and original not in INTERNAL
    }
