"""The operations that cannot tell which kind a lifted number is, and so leave its tag unread.

Any other operation splits on the tag, as on any Choice. So nothing here decides a result: each
shortcut only spares a split where it can show that every kind gives the same bits.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from dy2st.graph.ir import Value
from dy2st.graph.ops.elementwise import cast, equal
from dy2st.graph.types import PYTHON_DTYPES, PYTHON_KINDS
from dy2st.library.numpy.ufuncs import EMITTERS
from dy2st.library.stdlib import builtin_functions, math_functions  # noqa: F401 - for their stand-ins
from dy2st.trace.calls import SHORTCUTS, call
from dy2st.trace.control.branches import branch
from dy2st.trace.merge.lifting import as_kind, converts_alike, survives
from dy2st.trace.python.operators import OPERATIONS
from dy2st.trace.python.truth import truth
from dy2st.trace.values.kinds import (
    IMPLEMENTATIONS,
    Array,
    Lifted,
    class_of,
    is_number,
    narrow,
    number_type,
    number_value,
    possibilities,
    promoted,
)

_COMPARISONS: dict[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_ALIKE_IN = {
    np.add: float,
    np.subtract: float,
    np.multiply: float,
    np.divide: float,
    np.negative: float,
    np.absolute: float,
    np.bitwise_and: bool,
    np.bitwise_or: bool,
    np.bitwise_xor: bool,
}
"""The kind in which Python's own operator computes what NumPy's does, and never overflows."""
_OPERATORS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_REAL_FUNCTIONS = """acos asin atan atan2 cos cosh erf erfc exp expm1 fabs hypot isfinite isinf
    isnan log log10 log1p log2 pow sin sinh sqrt tan tanh"""


def _is_builtin(number: Any) -> bool:
    return class_of(number) in PYTHON_DTYPES


def _dtype(operand: Any) -> np.dtype:
    return operand.dtype if isinstance(operand, Array) else number_type(operand).dtype


def _is_numeric(operand: Any) -> bool:
    return isinstance(operand, Array | Lifted) or is_number(operand)


def _survives(operand: Any, dtype: np.dtype) -> bool:
    return operand.dtype == dtype if isinstance(operand, Array) else survives(operand, dtype)


def _converts_alike(operand: Any, dtype: np.dtype) -> bool:
    return not isinstance(operand, Lifted) or converts_alike(operand, dtype)


def _loop(ufunc: np.ufunc | None, operands: Sequence[Any]) -> tuple[np.dtype, ...] | None:
    """The dtypes that the operands are converted to. Without a ufunc, that is their common one."""
    weak = [_is_builtin(it) and class_of(it) is not bool for it in operands]
    if ufunc is None:
        samples = (class_of(it)() if w else _dtype(it) for it, w in zip(operands, weak))
        return (np.result_type(*samples),) * len(operands)
    kinds = [class_of(it) if w and not all(weak) else _dtype(it) for it, w in zip(operands, weak)]
    try:
        return ufunc.resolve_dtypes((*kinds, *[None] * ufunc.nout))[: ufunc.nin]
    except TypeError:
        return None


def _is_blind(ufunc: np.ufunc | None, operands: Sequence[Any], is_operator: bool = False) -> bool:
    """Whether each combination of kinds computes what the promoted operands do."""
    if not all(map(_is_numeric, operands)):
        return False
    if (loop := _loop(ufunc, list(map(promoted, operands)))) is None:
        return False

    def agrees(combination: Sequence[Any]) -> bool:
        own, in_python = _loop(ufunc, combination), all(map(_is_builtin, combination))
        if ufunc in _COMPARISONS.values() and own is not None and loop[0].kind != "c":
            if all(map(_survives, (*combination, *combination), (*own, *loop))):
                return True
        if is_operator and in_python and not _computes_alike(ufunc, combination):
            return False
        return own == loop

    combinations = itertools.product(*map(possibilities, operands))
    return all(map(_converts_alike, operands, loop)) and all(map(agrees, combinations))


def _computes_alike(ufunc: Any, numbers: Sequence[Any]) -> bool:
    kind = PYTHON_KINDS[np.result_type(*map(class_of, numbers))]
    may_raise = ufunc is np.divide and (type(numbers[1]) not in PYTHON_DTYPES or numbers[1] == 0)
    return _ALIKE_IN.get(ufunc) is kind and not may_raise


def _is_numpys(number: Lifted) -> Value:
    return equal(number.tag, len(number.options) - 1)


def _operator(stand_in: Callable[..., Any], ufunc: np.ufunc, *operands: Any) -> Any:
    if not _is_blind(ufunc, operands, is_operator=True):
        return NotImplemented
    result = stand_in(*map(promoted, operands))
    if any(not any(map(_is_builtin, possibilities(operand))) for operand in operands):
        return result
    value = number_value(result)
    builtin = as_kind(value, PYTHON_KINDS[value.dtype])
    deciders = [it for it in operands if not all(map(_is_builtin, possibilities(it)))]
    if not deciders:
        return builtin
    if len(deciders) == 1 and len(deciders[0].options) == 2:
        tag = deciders[0].tag
    else:
        tag = cast(reduce(operator.or_, map(_is_numpys, deciders)), int, python=True)
    return Lifted(tag, (builtin, result), result)


def _ufunc(stand_in: Callable[..., Any], ufunc: np.ufunc, *operands: Any) -> Any:
    is_blind = len(operands) == ufunc.nin and _is_blind(ufunc, operands)
    return stand_in(*map(promoted, operands)) if is_blind else NotImplemented


def _where(test: Any, *options: Any) -> Any:
    if len(options) != 2 or not _is_blind(None, options):
        return NotImplemented
    return call(np.where, *map(promoted, (test, *options)))


def _clip(a: Any, *bounds: Any) -> Any:
    """Its first operand is made an array, so that one is never weak."""
    if isinstance(a, Lifted) and {_dtype(option) for option in possibilities(a)} != {a.dtype}:
        return NotImplemented
    if not _is_blind(None, [promoted(a), *(bound for bound in bounds if bound is not None)]):
        return NotImplemented
    return call(np.clip, *map(promoted, (a, *bounds)))


def _as_floats(function: Callable[..., Any], *numbers: Any) -> Any:
    lifted = [number for number in numbers if isinstance(number, Lifted)]
    if all(it.dtype.kind != "c" and _converts_alike(it, np.dtype(float)) for it in lifted):
        return call(function, *map(promoted, numbers))
    return NotImplemented


def _position(key: Any) -> Any:
    """An index or a size, without the lifted numbers in it that are integers of any kind."""
    key = narrow(key)
    if isinstance(key, Lifted) and all(_dtype(it).kind in "iu" for it in possibilities(key)):
        return key.promoted
    if isinstance(key, slice):
        return slice(*map(_position, (key.start, key.stop, key.step)))
    return tuple(map(_position, key)) if type(key) is tuple else key


def _subscript(stand_in: Callable[..., Any], owner: Any, key: Any, *stored: Any) -> Any:
    if not isinstance(owner, Array):
        return NotImplemented
    if stored and isinstance(new := stored[0], Lifted) and new.dtype.kind != "c":
        if owner.dtype.kind in "fc" and _converts_alike(new, owner.dtype):
            stored = (new.promoted,)
    return stand_in(owner, _position(key), *stored)


def _range(*bounds: Any) -> Any:
    bounds = _position(bounds)
    return NotImplemented if any(isinstance(b, Lifted) for b in bounds) else call(range, *bounds)


def _extremum(beats: Callable[[Any, Any], Any], best: Any, *others: Any) -> Any:
    """It gives one of its operands as it is, so only the comparisons matter."""
    if not others:
        return NotImplemented

    def better(holder: Any, challenger: Any) -> Any:
        return branch(truth(call(beats, challenger, holder)), lambda: challenger, lambda: holder)

    return reduce(better, others, best)


def _define(stand_in: Callable[..., Any], shortcut: Callable[..., Any], *fixed: Any) -> None:
    SHORTCUTS[stand_in] = partial(shortcut, stand_in, *fixed)


for _name, _function in _OPERATORS.items():
    _define(OPERATIONS[_name], _operator, _function)
    _define(OPERATIONS[f"i{_name}"], _operator, _function)
for _name, _function in {**_COMPARISONS, "neg": np.negative, "abs": np.absolute}.items():
    _define(OPERATIONS[_name], _operator, _function)
for _function in EMITTERS:
    _define(IMPLEMENTATIONS[_function], _ufunc, _function)
for _name in ("getitem", "setitem"):
    _define(OPERATIONS[_name], _subscript)
for _real in (float, *(getattr(math, name) for name in _REAL_FUNCTIONS.split())):
    SHORTCUTS[IMPLEMENTATIONS[_real]] = partial(_as_floats, _real)
SHORTCUTS[IMPLEMENTATIONS[np.where]] = _where
SHORTCUTS[IMPLEMENTATIONS[np.clip]] = _clip
SHORTCUTS[IMPLEMENTATIONS[range]] = _range
SHORTCUTS[IMPLEMENTATIONS[max]] = partial(_extremum, operator.gt)
SHORTCUTS[IMPLEMENTATIONS[min]] = partial(_extremum, operator.lt)
