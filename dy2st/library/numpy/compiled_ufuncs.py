"""Calls any element-wise ufunc that is not built from primitives, through its own inner loop."""

from __future__ import annotations

import sys
from operator import methodcaller
from typing import Any

import numpy as np

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops.compiled_ufuncs import (
    compiled_ufunc,
    emit_ufunc,
    has_formula,
    result_dtypes,
)
from dy2st.graph.ops.elementwise import logical_not
from dy2st.graph.types import DTYPES
from dy2st.program import recipe_steps
from dy2st.trace.boundary.effects import read_in_order_after_effects
from dy2st.trace.discoveries import ReadInOrder
from dy2st.trace.state import current
from dy2st.trace.values.kinds import wrap

_MODES = property(methodcaller("geterr"))


def by_inner_loop(ufunc: np.ufunc, *operands: Value) -> Any:
    """A loop that fails is run again by NumPy, to raise its exception in the program."""
    if not DTYPES.issuperset(result_dtypes(ufunc, tuple(value.dtype for value in operands))):
        raise NotImplementedError
    if has_formula(ufunc, operands) and not _special_is_quiet():
        *results, succeeded = compiled_ufunc(*operands, function=ufunc)
    else:
        *results, succeeded = _folded(ufunc, operands) or emit_ufunc(ufunc, *operands)
    again: Any = recipe_steps.results_of, 0, ufunc, tuple(map(wrap, operands)), {}
    current().polling.raise_from(logical_not(succeeded), *again)
    return results if ufunc.nout > 1 else results[0]


def _special_is_quiet() -> bool:
    """Whether the guard vouches that `special.errstate` ignores what a formula cannot report."""
    trace, special = current(), sys.modules["scipy.special"]
    if not trace.tailors():
        return True
    if trace.knows(ReadInOrder()):
        return False
    state = trace.outside.guard.path(
        "slot", trace.outside.root(special, "scipy.special"), _MODES, "special.geterr()"
    )
    state.require("equal", modes := special.geterr())
    trace.outside.finishers.append(read_in_order_after_effects)
    return all(modes[kind] == "ignore" for kind in modes.keys() - {"memory"})


def _folded(ufunc: np.ufunc, operands: tuple[Value, ...]) -> list[Value] | None:
    numbers = [value.data for value in operands if isinstance(value, Constant) and not value.shape]
    if len(numbers) < len(operands):
        return None
    with np.errstate(all="ignore"):
        found = compiled_ufunc.evaluate(*numbers, function=ufunc)
    return list(map(Constant, found)) if found[-1] else None
