"""Python's built-in functions."""

from __future__ import annotations

import builtins
import operator
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dy2st.graph.ir import Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops.control import as_test, stop_gradient
from dy2st.graph.types import FLOAT, INT, Type
from dy2st.library.stdlib import integers
from dy2st.program import recipe_steps
from dy2st.program.recipe import Literal
from dy2st.trace.boundary.effects import call_library
from dy2st.trace.calls import call, call_pure
from dy2st.trace.concrete import NotConcrete, index_value, to_plain
from dy2st.trace.control.branches import Local, branch, require
from dy2st.trace.python import containers
from dy2st.trace.python.arithmetic import converted, to_int
from dy2st.trace.python.iteration import for_each
from dy2st.trace.python.objects import call_model, checked_result, is_instance, special_method
from dy2st.trace.python.operators import by_users_method
from dy2st.trace.python.strings import is_run_time_text, measured
from dy2st.trace.python.tables import in_any_order
from dy2st.trace.python.text import digit_or
from dy2st.trace.python.truth import only_element, truth
from dy2st.trace.state import UNDEFINED, user_location
from dy2st.trace.values.kinds import (
    Array,
    Variable,
    class_of,
    fail,
    implements,
    is_number,
    number_value,
    pick,
    run_at_trace_time,
    unsupported,
    wrap,
)
from dy2st.trace.values.text import Text

_COMPENSATED = (float, complex) if sys.version_info >= (3, 14) else (float,)


@implements(slice, takes_choices=True)
def _slice(*bounds: Any) -> slice:
    return slice(*bounds)


@implements(operator.index)
def _index(value: Any) -> Any:
    method = special_method(value, "__index__")
    return wrap(index_value(value)) if method is None else call(int, checked_result(method, int))


@implements(pow)
def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return call(operator.pow, base, exp)
    if all(class_of(number) is int for number in (base, exp, mod)):
        constants = [number for number in (base, exp, mod) if type(number) is int]
        if len(constants) == 3 or any(number.bit_length() > 63 for number in constants):
            return computed(pow, INT, base, exp, mod)
        return call_model(integers.power_modulo, base, exp, mod)
    return call_pure(pow, base, exp, mod)


def computed(function: Callable[..., Any], kind: Type, *args: Any) -> Any:
    """A pure function that no primitive matches: Python runs it, at run time if need be."""
    try:
        return run_at_trace_time(function, *to_plain(args))
    except NotConcrete:
        if kind == INT:
            function, args = (
                recipe_steps.within_64_bits,
                (Literal(user_location()), function, *args),
            )
        return wrap(call_library(function, args, {}, [kind])[0])


@implements(len)
def _len(container: Any) -> Any:
    if (method := special_method(container, "__len__")) is not None:
        length = pick(call(operator.index, call(method)))
        require(number_value(length) >= 0, ValueError, "__len__() should return >= 0")
        return length
    if is_run_time_text(container) and not isinstance(container, Text):
        return measured(len, INT, container)
    if isinstance(container, Array) and not container.ndim:
        fail(TypeError, "len() of unsized object")
    if not hasattr(class_of(container), "__len__"):
        fail(TypeError, f"object of type '{class_of(container).__name__}' has no len()")
    return (
        len(container.names or ())
        if isinstance(container, np.dtype)
        else containers.length(container)
    )


def scalar_of(value: Variable) -> Value:
    if isinstance(value, Array):
        if value.ndim and np.lib.NumpyVersion(np.__version__) >= "2.4.0":
            fail(TypeError, "only 0-dimensional arrays can be converted to Python scalars")
        return only_element(
            value, TypeError, "only length-1 arrays can be converted to Python scalars"
        )
    return value.read()


def _conversion(cls: type, convert: Callable[[Value], Value]) -> None:
    def conversion(*args: Any) -> Any:
        if len(args) == 1 and isinstance(args[0], Variable):
            if class_of(args[0]) is complex:
                fail(TypeError, f"{cls.__name__}() argument must be a real number, not 'complex'")
            return wrap(convert(scalar_of(args[0])))
        if len(args) == 1 and is_run_time_text(args[0]):
            parsed = partial(computed, cls, INT if cls is int else FLOAT, *args)
            return digit_or(args[0], parsed) if cls is int else parsed()
        method = special_method(args[0], f"__{cls.__name__}__") if args else None
        if method is None or len(args) > 1:
            return call_pure(cls, *args)
        return call(cls, checked_result(method, cls))

    implements(cls)(conversion)


_conversion(int, to_int)
_conversion(float, lambda value: ops.cast(value, float, python=True))


@implements(complex)
def _complex(*parts: Any) -> Any:
    if not any(isinstance(part, Variable) for part in parts):
        return call_pure(complex, *parts)
    values = [scalar_of(p) if isinstance(p, Variable) else number_value(p) for p in parts]
    if len(values) == 1:
        return wrap(ops.cast(values[0], complex, python=True))
    first, second = values
    real, imaginary = (ops.cast(value, float, python=True) for value in values)
    if second.dtype.kind == "c":
        real = real - ops.cast(ops.imag(second), float, python=True)
    if first.dtype.kind == "c":
        imaginary = imaginary + ops.cast(ops.imag(first), float, python=True)
    return wrap(ops.complex_(real, imaginary))


def _real(number: Any) -> Any:
    if class_of(number) is not complex:
        return call(operator.pos, number)
    return wrap(ops.cast(number_value(number), float, python=True))


def _imaginary(number: Any) -> Any:
    if class_of(number) is not complex:
        return class_of(number)().imag
    return wrap(ops.imag(number_value(number)))


def _conjugate(number: Any) -> Any:
    if class_of(number) is not complex:
        return call(operator.pos, number)
    return wrap(ops.conjugate(number_value(number)))


_PARTS = _real, _imaginary
for _cls in (int, float, complex):
    for _name, _part in (("real", _real), ("imag", _imaginary), ("conjugate", _conjugate)):
        implements(getattr(_cls, _name))(_part)
for _method in (int.bit_length, int.bit_count):
    implements(_method)(partial(computed, _method, INT))


@implements(float.is_integer)
def _is_integer(number: Any) -> Any:
    value = number_value(number)
    return wrap(as_test(ops.isfinite(value) & ops.equal(ops.floor(value), value)))


@implements(round)
def _round(number: Any, ndigits: Any = None) -> Any:
    if (method := special_method(number, "__round__")) is not None:
        return call(method) if ndigits is None else call(method, ndigits)
    if not isinstance(number, Variable) and not isinstance(ndigits, Variable):
        return call_pure(round, number, ndigits)
    if not hasattr(class_of(number), "__round__"):
        fail(TypeError, f"type {class_of(number).__name__} doesn't define __round__ method")
    value = number_value(number)
    if ndigits is None:
        return wrap(to_int(ops.rint(value) if value.dtype.kind == "f" else value))
    if not value.type.python:
        return np.round(number, to_plain(ndigits, force=True))
    # Python rounds the exact decimal expansion, which no short formula does.
    return computed(round, FLOAT if value.dtype.kind == "f" else INT, number, ndigits)


@implements(divmod)
def _divmod(top: Any, bottom: Any) -> Any:
    if not all(isinstance(side, Variable) or is_number(side) for side in (top, bottom)):
        if (result := by_users_method("divmod", "rdivmod", top, bottom)) is not NotImplemented:
            return result
        if is_instance(top) or is_instance(bottom):
            fail(TypeError, "unsupported operand type(s) for divmod()")
    return call(operator.floordiv, top, bottom), call(operator.mod, top, bottom)


@implements(sum)
def _sum(iterable: Any, /, start: Any = 0) -> Any:
    """From Python 3.12, a run of built-in floats keeps count of what rounding has lost."""
    if issubclass(class_of(start), str | bytes):
        fail(TypeError, "sum() can't sum strings")
    total, lost = Local("the sum", start), Local("the rounding error", 0.0)
    is_compensated = Local("compensated", sys.version_info >= (3, 12))

    def add(item: Any) -> None:
        total.set(call(operator.add, total.value, item))

    def add_compensated(before: Any, item: Any) -> None:
        if not {class_of(before), class_of(item)} <= {bool, int, *_COMPENSATED}:
            total.set(call(_restored, before, lost.value))
            lost.set(0.0)
            is_compensated.set(False)
            return add(item)
        add(item)
        counts = class_of(item) in _COMPENSATED or sys.version_info >= (3, 14)
        if counts and class_of(before) in _COMPENSATED:
            lost.set(call(operator.add, lost.value, call(_rounding_error, before, item)))

    def step(item: Any) -> None:
        compensated = partial(call, add_compensated, total.value, item)
        branch(truth(is_compensated.value), compensated, partial(add, item))

    for_each(iterable, step)
    return call(_restored, total.value, lost.value) if sys.version_info >= (3, 12) else total.value


def _rounding_error(left: Any, right: Any) -> Any:
    if complex in (class_of(left), class_of(right)):
        return _complex(*(call(_rounding_error, part(left), part(right)) for part in _PARTS))
    first, second = (stop_gradient(converted(number, float)) for number in (left, right))
    total = first + second
    share = total - first
    return wrap((first - (total - share)) + (second - share))


def _restored(total: Any, lost: Any) -> Any:
    if class_of(total) is complex:
        return _complex(*(call(_restored, part(total), part(lost)) for part in _PARTS))
    if class_of(total) is not float or type(lost) is float and not lost:
        return total
    value, error = number_value(total), converted(lost, float)
    return wrap(ops.where(ops.isfinite(error) & ops.not_equal(error, 0), value + error, value))


def _search(iterable: Any, sought: bool) -> Value:
    found = Local("found", False)

    def look(item: Any) -> None:
        found.set(wrap(truth(item) if sought else ops.logical_not(truth(item))))

    for_each(iterable, look, lambda: number_value(found.value))
    return number_value(found.value)


implements(any)(lambda iterable: wrap(_search(iterable, True)))
implements(all)(lambda iterable: wrap(ops.logical_not(_search(iterable, False))))


def _better(beats: Any, challenger: Any, holder: Any) -> Any:
    if class_of(challenger) is class_of(holder) is int:  # this keeps what is known of their bounds
        extremum = ops.maximum if beats is operator.gt else ops.minimum
        return wrap(extremum(number_value(holder), number_value(challenger)))
    return branch(truth(call(beats, challenger, holder)), lambda: challenger, lambda: holder)


def _extremum(name: str, beats: Any) -> Callable[..., Any]:
    def extremum(*args: Any, key: Any = None, **options: Any) -> Any:
        if key is None and len(args) > 1 and not options:
            best = args[0]
            for challenger in args[1:]:
                best = call(_better, beats, challenger, best)
            return best
        (iterable,) = args if len(args) == 1 else (args,)
        leader, found = Local(f"the {name}", UNDEFINED), Local("found", False)

        def consider(item: Any) -> None:
            entry = item, item if key is None else call(key, item)
            wins = branch(
                truth(found.value), lambda: call(beats, entry[1], leader.value[1]), lambda: True
            )
            branch(truth(wins), lambda: leader.set(entry), lambda: None)
            found.set(True)

        def empty() -> Any:
            return run_at_trace_time(getattr(builtins, name), (), **options)

        for_each(in_any_order(iterable) if key is None else iterable, consider)
        return branch(truth(found.value), lambda: leader.value[0], empty)

    return extremum


implements(max)(_extremum("max", operator.gt))
implements(min)(_extremum("min", operator.lt))


def _refuse_reflection(name: str, *args: Any) -> None:
    unsupported(f"`{name}`", "use the variables directly.")


for _function in (eval, exec, locals):
    implements(_function)(partial(_refuse_reflection, _function.__name__))
