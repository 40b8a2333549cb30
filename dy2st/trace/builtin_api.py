"""Python's built-in functions."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from dy2st.errors import IntegerOverflow
from dy2st.graph.ir import Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.types import PYTHON_DTYPES
from dy2st.trace import containers
from dy2st.trace.arithmetic import refuse_unless
from dy2st.trace.branches import Local, branch, require
from dy2st.trace.calls import call, call_pure
from dy2st.trace.concrete import index_value, thaw
from dy2st.trace.exits import call_host
from dy2st.trace.iteration import for_each
from dy2st.trace.objects import special_method
from dy2st.trace.state import UNDEFINED
from dy2st.trace.truth import only_element, truth
from dy2st.trace.values import (
    Array,
    Scalar,
    Variable,
    class_of,
    fail,
    implements,
    number_value,
    unsupported,
    wrap,
)

implements(slice, takes_choices=True)(lambda *bounds: slice(*bounds))
implements(operator.index)(lambda value: wrap(index_value(value)))
implements(pow)(
    lambda base, exp, mod=None: (
        call(operator.pow, base, exp) if mod is None else call_pure(pow, base, exp, mod)
    )
)


@implements(len)
def _len(container: Any) -> Any:
    if (method := special_method(container, "__len__")) is not None:
        return call(method)
    if (
        not hasattr(class_of(container), "__len__")
        or isinstance(container, Array)
        and not container.ndim
    ):
        fail(TypeError, f"object of type '{class_of(container).__name__}' has no len()")
    return containers.length(container)


def scalar_of(value: Variable) -> Value:
    if isinstance(value, Array):
        if value.ndim and np.lib.NumpyVersion(np.__version__) >= "2.4.0":
            fail(TypeError, "only 0-dimensional arrays can be converted to Python scalars")
        return only_element(
            value, TypeError, "only length-1 arrays can be converted to Python scalars"
        )
    return value.read()


def to_int(value: Value) -> Value:
    """Truncate as `int` does."""
    if value.dtype.kind == "f":
        require(
            ops.logical_not(ops.isnan(value)), ValueError, "cannot convert float NaN to integer"
        )
        require(ops.isfinite(value), OverflowError, "cannot convert float infinity to integer")
    if value.dtype.kind == "f" or value.dtype == np.uint64:
        fits = value < 2**63 if value.dtype.kind == "u" else (value < 2**63) & (value >= -(2**63))
        refuse_unless(
            fits, "A Python int grew past 64 bits.", "keep it as a float.", IntegerOverflow
        )
    return ops.cast(value, int, python=True)


def _conversion(cls: type, convert: Callable[[Value], Value]) -> None:
    def conversion(*args: Any) -> Any:
        if len(args) == 1 and isinstance(args[0], Variable):
            if class_of(args[0]) is complex:
                fail(TypeError, f"{cls.__name__}() argument must be a real number, not 'complex'")
            return wrap(convert(scalar_of(args[0])))
        method = special_method(args[0], f"__{cls.__name__}__") if args else None
        return call_pure(cls, *args) if method is None else call(method)

    implements(cls)(conversion)


_conversion(int, to_int)
_conversion(float, lambda value: ops.cast(value, float, python=True))


@implements(complex)
def _complex(*parts: Any) -> Any:
    if not any(isinstance(part, Variable) for part in parts):
        return call_pure(complex, *parts)
    real, *imaginary = (
        ops.cast(scalar_of(p) if isinstance(p, Variable) else number_value(p), complex, python=True)
        for p in parts
    )
    return wrap(real + imaginary[0] * 1j if imaginary else real)


for _cls in PYTHON_DTYPES:
    implements(_cls.real)(
        lambda z: (
            wrap(ops.cast(z.value, float, python=True))
            if isinstance(z, Scalar) and z.dtype.kind == "c"
            else z
            if isinstance(z, Scalar)
            else z.real
        )
    )  # type: ignore[attr-defined]
    implements(_cls.imag)(
        lambda z: (
            wrap(ops.imag(z.value))
            if isinstance(z, Scalar) and z.dtype.kind == "c"
            else class_of(z)(0).imag
            if isinstance(z, Scalar)
            else z.imag
        )
    )  # type: ignore[attr-defined]
    implements(_cls.conjugate)(
        lambda z: wrap(ops.conjugate(number_value(z))) if class_of(z) is complex else +z
    )  # type: ignore[attr-defined]


@implements(round)
def _round(number: Any, ndigits: Any = None) -> Any:
    if not isinstance(number, Variable) and not isinstance(ndigits, Variable):
        return call_pure(round, number, ndigits)
    if not hasattr(class_of(number), "__round__"):
        fail(TypeError, f"type {class_of(number).__name__} doesn't define __round__ method")
    value = number_value(number)
    if ndigits is None:
        return wrap(to_int(ops.rint(value) if value.dtype.kind == "f" else value))
    if not value.type.python:
        return np.round(number, thaw(ndigits, force=True))
    # Python rounds the exact decimal expansion, which no short formula does.
    return wrap(call_host(round, (number, ndigits), {}, [value.type.with_content(None)])[0])


@implements(divmod)
def _divmod(top: Any, bottom: Any) -> tuple[Any, Any]:
    return call(operator.floordiv, top, bottom), call(operator.mod, top, bottom)


@implements(sum)
def _sum(iterable: Any, start: Any = 0) -> Any:
    total = Local("the sum", start)
    for_each(iterable, lambda item: total.set(call(operator.add, total.value, item)))
    return total.value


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
            return (
                options["default"]
                if options
                else fail(ValueError, f"{name}() arg is an empty sequence")
            )

        for_each(iterable, consider)
        return branch(truth(found.value), lambda: leader.value[0], empty)

    return extremum


implements(max)(_extremum("max", operator.gt))
implements(min)(_extremum("min", operator.lt))


@implements(sorted)
def _sorted(iterable: Any, key: Any = None, reverse: bool = False) -> Any:
    items = containers.fixed_items(iterable)
    keys = tuple(item if key is None else call(key, item) for item in items)
    order = call_pure(
        sorted, tuple((k, -n if reverse else n) for n, k in enumerate(keys)), reverse=reverse
    )
    return containers.new_list(items[abs(n)] for _, n in order.content.items)


for _function in (eval, exec, locals, globals, vars):
    implements(_function)(
        lambda *_, name=_function.__name__: unsupported(f"`{name}`", "use the variables directly.")
    )
