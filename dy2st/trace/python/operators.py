"""Python's operators and the other pieces of syntax that rewritten code asks for by name."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable
from functools import partial
from types import NotImplementedType
from typing import Any

import numpy as np

from dy2st.errors import NeedsConstants
from dy2st.graph.ops.elementwise import logical_not
from dy2st.graph.types import BOOL, PYTHON_DTYPES
from dy2st.program.reads import ask
from dy2st.trace.boundary.foreign import is_foreign
from dy2st.trace.callbacks import call_host
from dy2st.trace.calls import call, call_pure
from dy2st.trace.concrete import CONTAINERS
from dy2st.trace.control.branches import is_option
from dy2st.trace.libraries import NO_VALUE
from dy2st.trace.merge.forms import box_of
from dy2st.trace.python import (
    containers,
    mappings,
    objects,
    sets,
    statements,
    strings,
    tables,
    text,
)
from dy2st.trace.python.arithmetic import arithmetic
from dy2st.trace.python.iteration import Range
from dy2st.trace.python.mappings import Mapping
from dy2st.trace.python.objects import special_method
from dy2st.trace.python.truth import truth
from dy2st.trace.state import Box, Untracked, current
from dy2st.trace.values.kinds import (
    IMPLEMENTATIONS,
    Array,
    Choice,
    Composite,
    Opaque,
    Ref,
    Scalar,
    Variable,
    class_of,
    fail,
    implements,
    is_number,
    narrow,
    new_list,
    pick,
    run_at_trace_time,
    unsupported,
    wrap,
)
from dy2st.trace.values.pooled import Pooled
from dy2st.trace.values.text import Text

# Each binary operator by its name in the `operator` module, with NumPy's function for it.
_ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "matmul": np.matmul,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_COMPARISONS = {
    "==": ("eq", "eq", np.equal),
    "!=": ("ne", "ne", np.not_equal),
    "<": ("lt", "gt", np.less),
    "<=": ("le", "ge", np.less_equal),
    ">": ("gt", "lt", np.greater),
    ">=": ("ge", "le", np.greater_equal),
}
_COMPARISON_NAMES = [name for name, _, _ in _COMPARISONS.values()]
_BUILTINS = (int, float, complex, str, bytes, tuple, list, dict, set, frozenset, object)
_UNARY = {"neg": np.negative, "pos": np.positive, "invert": np.invert, "abs": np.absolute}


def _is_builtin_number(value: Any) -> bool:
    return class_of(value) in PYTHON_DTYPES


def _is_array_like(value: Any) -> bool:
    return is_number(value) or class_of(value) in (np.ndarray, list, tuple, range)


def _is_numpy(value: Any) -> bool:
    return issubclass(class_of(value), np.ndarray | np.generic)


def _as_operand(value: Any, other: Any) -> Any:
    """A member of an `IntEnum` as the number that it is to the other operand."""
    if (
        isinstance(value, enum.Enum)
        and isinstance(value, int | float)
        and isinstance(other, Variable)
    ):
        number = int(value) if isinstance(value, int) else float(value)
        return np.array(number)[()] if _is_numpy(other) else number
    return value


def _builtin_answers(name: str, owner: Any, other: Any) -> bool:
    """Whether a built-in class's own method takes this operand, whose method then has no turn."""
    mine, theirs = (
        next(base for base in _BUILTINS if issubclass(class_of(side), base))
        for side in (owner, other)
    )
    if _is_numpy(owner) or (name in ("add", "mul", "rmul") and hasattr(mine, "__len__")):
        return False  # a sequence is joined or repeated only as a last resort
    method = getattr(mine(), f"__{name}__", None)
    try:
        return method is not None and method(theirs()) is not NotImplemented
    except (ArithmeticError, TypeError):
        return True


def _outranks_numpy(operand: Any) -> bool:
    """Whether NumPy's operators give way to this operand's."""
    if hasattr(cls := class_of(operand), "__array_ufunc__"):
        return cls.__array_ufunc__ is None
    return getattr(cls, "__array_priority__", 0) > 0


def by_users_method(name: str, reflected: str, left: Any, right: Any) -> Any:
    turns = [(left, right, name), (right, left, reflected)]
    if class_of(left) is class_of(right):
        turns = turns if name in _COMPARISON_NAMES else turns[:1]
    elif issubclass(class_of(right), class_of(left)):
        inherited = getattr(class_of(left), f"__{reflected}__", None)
        if (
            name in _COMPARISON_NAMES
            or getattr(class_of(right), f"__{reflected}__", None) != inherited
        ):
            turns.reverse()
    for owner, other, method_name in turns:
        method, negate = special_method(owner, f"__{method_name}__"), False
        if method is None and name == "ne":
            method, negate = special_method(owner, "__eq__"), True
        if method is None:
            if _builtin_answers(method_name, owner, other):
                break
            continue
        if owner is right and _is_numpy(left) and not _outranks_numpy(owner):
            if isinstance(left, Array) or hasattr(class_of(owner), "__len__"):
                unsupported("Arithmetic between an array and an object")
            other = call(call(getattr, other, "item"))  # NumPy hands the object a built-in
        result = call(method, other)
        if isinstance(result, Choice) and any(o is NotImplemented for o in result.options):
            unsupported("An operator that is implemented for only some data", cls=NeedsConstants)
        is_declined = isinstance(result, Opaque) and result.cls is NotImplementedType
        if result is not NotImplemented and not is_declined:
            return _negated(result) if negate else result
    return NotImplemented


def _binary(name: str, reflected: str, ufunc: np.ufunc, left: Any, right: Any) -> Any:
    function = getattr(operator, f"__{name}__")
    if not (isinstance(left, Variable) and isinstance(right, Variable)):
        if (result := by_users_method(name, reflected, left, right)) is not NotImplemented:
            return result
        left, right = _as_operand(left, right), _as_operand(right, left)
    if is_number(left) and is_number(right):
        if not (isinstance(left, Scalar) or isinstance(right, Scalar)):
            return run_at_trace_time(function, left, right)
        if name == "matmul":
            return run_at_trace_time(function, class_of(left)(1), class_of(right)(1))  # a TypeError
        if class_of(left) is complex and class_of(right) is np.float64:
            right = call(float, right)  # it is a `float`, so `complex` does not hand over to NumPy
        if _is_builtin_number(left) and _is_builtin_number(right):
            return arithmetic(function, left, right)
    if name == "mul":
        for sequence, count in ((left, right), (right, left)):
            if issubclass(class_of(sequence), list | tuple) and is_number(count):
                return containers.repeated(sequence, count)
    if name == "pow" and isinstance(left, Array) and type(right) is int and right == 2:
        return IMPLEMENTATIONS[np.square](left)  # as NumPy does, which matters for bools
    if (_is_numpy(left) or _is_numpy(right)) and _is_array_like(left) and _is_array_like(right):
        return IMPLEMENTATIONS[ufunc](left, right)
    return _other_binary(name, function, left, right)


def _other_binary(name: str, function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    classes = class_of(left), class_of(right)
    if (is_foreign(left) or is_foreign(right)) and (name, classes[0]) != ("mod", str):
        return call(ask, function, left, right)
    if (result := mappings.binary(name, left, right)) is not NotImplemented:
        return result
    if name in _COMPARISON_NAMES and all(issubclass(cls, str) for cls in classes):
        left, right = (str.__str__(it) if isinstance(it, str) else it for it in (left, right))
        classes = class_of(left), class_of(right)  # a `StrEnum`, say, compares as its text
    if (result := text.binary(name, function, left, right)) is not NotImplemented:
        return result
    if set(classes) <= sets.CLASSES and name in sets.OPERATORS:
        return sets.operation(sets.OPERATORS[name], function, left, right)
    if (name == "mod" and classes[0] is str) or (name in ("add", "mul") and str in classes):
        return strings.deferred(function, left, right)
    if classes == (str, str) and name in _COMPARISON_NAMES:
        return strings.measured(function, BOOL, left, right)
    if any(all(issubclass(cls, kind) for cls in classes) for kind in (list, tuple)):
        if name == "add":
            return containers.concatenated(left, right)
        if name in _COMPARISON_NAMES:
            return containers.compare_sequences(function, left, right)
    if name in ("eq", "ne") and set(classes) <= {dict, list, tuple}:
        return name == "ne"
    if name == "or" and classes == (dict, dict):
        return _dict_of((left,), (right,))
    if set(classes) <= {list, tuple, dict, *PYTHON_DTYPES}:
        run_at_trace_time(
            function, *(cls() for cls in classes)
        )  # a TypeError depends on the classes alone
    is_traced = any(isinstance(side, Variable | Box | Text) for side in (left, right))
    if is_traced and any(map(_has_no_operators, (left, right))):
        if name not in ("eq", "ne"):
            names = " and ".join(f"'{cls.__name__}'" for cls in classes)
            fail(TypeError, f"unsupported operand type(s) for {name}: {names}")
        if str in classes and any(issubclass(cls, np.generic) for cls in classes):
            return np.bool_(name == "ne")
        if all(is_number(side) or _has_no_operators(side) for side in (left, right)):
            return identical(left, right) if name == "eq" else _negated(identical(left, right))
        if not any(isinstance(side, Array | Opaque) for side in (left, right)):
            return name == "ne"
    return call_pure(function, left, right)


def _has_no_operators(value: Any) -> bool:
    """Whether only the user's methods, which have had their turn, could combine it with others."""
    is_marker = value is None or value is NO_VALUE
    return is_marker or class_of(value) is str or objects.is_instance(value)


def _in_place(name: str, left: Any, right: Any) -> Any:
    if isinstance(left, Array):
        if not _is_array_like(right := _as_operand(right, left)):
            unsupported(f"Updating an array with a {class_of(right).__name__}")
        return IMPLEMENTATIONS[_ARITHMETIC[name]](left, right, out=left)
    if (method := special_method(left, f"__i{name}__")) is not None:
        if (result := call(method, right)) is not NotImplemented:
            return result
    if is_foreign(left) and hasattr(left.cls, f"__i{name}__"):
        return call(ask, getattr(operator, f"__i{name}__"), left, right)
    if isinstance(left, Mapping):
        unsupported(f"An operator that updates a {left.cls.__name__}", "use `update`.")
    if isinstance(left, Ref) and left.cls in CONTAINERS:
        is_sequence = hasattr(left.cls, "extend")
        is_numeric = _is_numpy(right) if name == "add" else isinstance(right, Array)
        if is_sequence and (is_numeric or special_method(right, f"__r{name}__")):
            return OPERATIONS[name](left, right)  # a number's method comes before a sequence's
        if name == "add" and is_sequence:
            containers.extend(left, right)
        elif name == "or" and left.cls is dict:
            tables.update(left, right)
        elif left.cls is set and class_of(right) in (set, frozenset) and name in sets.UPDATES:
            call(sets.UPDATES[name], left, right)
        elif left.cls is set:
            return OPERATIONS[name](left, right)
        else:
            left.mutate(OPERATIONS[name](left, right).content)
        return left
    result = OPERATIONS[name](left, right)
    return strings.settled(result) if class_of(left) is str else result


def _unary(name: str, operand: Any) -> Any:
    function = abs if name == "abs" else getattr(operator, name)
    if isinstance(operand, Scalar) and _is_builtin_number(operand):
        return arithmetic(function, operand)
    if isinstance(operand, Variable):
        return IMPLEMENTATIONS[_UNARY[name]](operand)
    method = special_method(operand, f"__{name}__")
    return call_pure(function, operand) if method is None else call(method)


def _negated(value: Any) -> Any:
    return wrap(logical_not(truth(value)))


def _original(value: Any) -> Any:
    """A function that is being differentiated is given stand-ins for its arguments."""
    if isinstance(value, Ref) or (isinstance(value, Array) and value.is_whole):
        box = box_of(value)
        return _original(box.stands_for) if box.stands_for is not None else value
    return value


@implements(operator.is_, takes_choices=True)
def identical(left: Any, right: Any) -> Any:
    for value, other in ((narrow(left), right), (narrow(right), left)):
        if isinstance(value, Choice) and other is None:
            return wrap(is_option(value, None))
    left, right = _original(pick(left)), _original(pick(right))
    if class_of(left) is not class_of(right) or left is right:
        return left is right
    if isinstance(left, Scalar) or isinstance(right, Scalar):
        if class_of(left) not in (bool, np.bool_):
            unsupported("`is` between numbers", "use ==.", cls=NeedsConstants)
        return wrap(truth(OPERATIONS["=="](left, right)))
    if isinstance(left, Pooled) and isinstance(right, Pooled):
        return wrap(left.is_(right))
    for side, other in ((left, right), (right, left)):
        if isinstance(side, Pooled):
            side.pool.is_compared = True
            current().outside.compared |= {box for box in other.closure() if box.born == 0}
            return False
    if isinstance(left, Array | Ref):
        first, second = box_of(left), box_of(right)
        may_be_one = first is second and any(getattr(it, "is_merged", 0) for it in (left, right))
        if may_be_one and not (left.is_whole or right.is_whole):  # type: ignore[union-attr]
            unsupported(
                "`is` between views that depend on the data",
                "keep a flag instead.",
                cls=NeedsConstants,
            )
        if second in first.aliases:
            Untracked(
                "Whether these are one object depends on the data.",
                "keep a flag instead.",
                first.aliases[second],
                first,
            ).read()
        current().outside.compared |= {first, second}
        return first is second and left.is_whole and right.is_whole  # type: ignore[union-attr]
    if is_foreign(left) and is_foreign(right):
        return call(ask, operator.is_, left, right)
    if any(isinstance(side, Opaque) for side in (left, right)) and class_of(left) is not str:
        return wrap(call_host(operator.is_, (left, right), {}, [BOOL])[0])
    if any(isinstance(side, Opaque | Composite | tuple | str) for side in (left, right)):
        if not (isinstance(left, str) and isinstance(right, str) and left != right):
            unsupported(
                f"`is` between two {class_of(left).__name__} objects", "use ==.", cls=NeedsConstants
            )
    return False


@implements(operator.contains)
def _contains(container: Any, item: Any) -> Any:
    if (method := special_method(container, "__contains__")) is not None:
        return wrap(truth(call(method, item)))
    if is_foreign(container):
        return call(ask, operator.contains, container, item)
    if isinstance(container, Array):
        return wrap(truth(call(np.any, call(np.equal, container, item))))
    if (table := tables.as_table(container)) is not None:
        return tables.contains(table, item)
    if (is_there := text.contains(container, item)) is not NotImplemented:
        return is_there
    if class_of(container) is class_of(item) is str:
        return strings.measured(operator.contains, BOOL, container, item)
    if class_of(container) in (str, bytes):
        return call_pure(operator.contains, container, item)
    return containers.contains(container, item)


def _subscript(name: str, on_container: Callable[..., Any], on_dict: Callable[..., Any]) -> Any:
    function = getattr(operator, name)

    def subscript(owner: Any, key: Any, *value: Any) -> Any:
        owner, key = pick(owner), pick(key)
        if (method := special_method(owner, f"__{name}__")) is not None:
            return call(method, key, *value)
        if is_foreign(owner):
            return call(ask, function, owner, key, *value)
        if special_method(key, "__index__") and not hasattr(class_of(owner), "keys"):
            key = call(operator.index, key)
        if isinstance(owner, Mapping):
            return owner.subscript(function, key, *value)
        if name == "getitem" and strings.is_run_time_text(owner) and isinstance(key, slice):
            if not isinstance(owner, Text):
                return strings.deferred(function, owner, key)
        if not hasattr(class_of(owner), f"__{name}__") and not isinstance(owner, type):
            fail(TypeError, f"'{class_of(owner).__name__}' object does not support {name}")
        if isinstance(owner, Variable):
            return IMPLEMENTATIONS[getattr(np.ndarray, f"__{name}__")](
                owner, key, *map(pick, value)
            )
        if isinstance(owner, Ref | tuple | range | Range):
            return (on_dict if class_of(owner) is dict else on_container)(owner, key, *value)
        stand_in = IMPLEMENTATIONS.get(getattr(class_of(owner), f"__{name}__", None))
        return (stand_in or partial(call_pure, function))(owner, key, *value)

    return implements(function, takes_choices=True)(subscript)


def _lazy(function: Callable[..., Any]) -> Callable[..., Any]:
    return implements(takes_choices=True)(function)


def _dict_of(*entries: tuple[Any, ...]) -> Ref:
    made = tables.to_dict()
    for entry in entries:
        tables.update(made, entry[0] if len(entry) == 1 else (entry,))
    return made


OPERATIONS: dict[str, Any] = {
    "is": identical,
    "is not": _lazy(lambda left, right: _negated(identical(left, right))),
    "in": lambda item, container: _contains(container, item),
    "not in": lambda item, container: _negated(_contains(container, item)),
    "getitem": _subscript("getitem", containers.get_item, tables.get_item),
    "setitem": _subscript("setitem", containers.set_item, tables.set_item),
    "delitem": _subscript("delitem", containers.delete_item, tables.delete_item),
    "tuple_of": _lazy(lambda *items: items),
    "list_of": _lazy(lambda *items: new_list(items)),
    "set_of": lambda *items: sets.to_set(items),
    "constant_set": sets.of_constants,
    "dict_of": _dict_of,
    "mapping": tables.unpacked_mapping,
    "unpack": containers.unpack,
    "joined": strings.joined,
    "formatted": strings.formatted,
    **{
        f.__name__: f
        for f in (getattr, setattr, delattr, isinstance, list, set, dict, AssertionError)
    },
    **statements.OPERATIONS,
}


def _define(key: str, function: Any, stand_in: Callable[..., Any], *fixed: Any) -> None:
    OPERATIONS[key] = implements(function)(lambda *operands: stand_in(*fixed, *operands))


for _name, _ufunc in _ARITHMETIC.items():
    _define(_name, getattr(operator, f"__{_name}__"), _binary, _name, f"r{_name}", _ufunc)
    _define(f"i{_name}", getattr(operator, f"__i{_name}__"), _in_place, _name)
for _symbol, (_name, _reflected, _ufunc) in _COMPARISONS.items():
    _define(_symbol, getattr(operator, _name), _binary, _name, _reflected, _ufunc)
for _name in _UNARY:
    _define(_name, getattr(operator, _name), _unary, _name)
IMPLEMENTATIONS[abs] = OPERATIONS["abs"]
