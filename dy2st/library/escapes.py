"""`host_call`, `not_to_static` and cached functions: the user's own code, run as plain Python."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from dy2st.errors import ConversionError
from dy2st.escapes import NotToStatic, host_call
from dy2st.graph import dims
from dy2st.graph.ir import Value
from dy2st.graph.types import DTYPES, INT, OBJECT, PYTHON_DTYPES, ArrayType, Type
from dy2st.program import recipe
from dy2st.program.host_calls import Returns, call_plain_python, check_declaration
from dy2st.program.recipe import Apply, Literal
from dy2st.spec import InputSpec
from dy2st.trace.boundary.effects import emit_attempt
from dy2st.trace.boundary.exposure import Exposure
from dy2st.trace.boundary.outside import Outside, from_outside
from dy2st.trace.boundary.sizes import Sizes
from dy2st.trace.boundary.watching import watch
from dy2st.trace.calls import FALLBACKS, call
from dy2st.trace.concrete import NotConcrete, concrete_index, to_plain
from dy2st.trace.control.branches import run_scope
from dy2st.trace.discoveries import Discovery
from dy2st.trace.exits import RecipeWriter
from dy2st.trace.python.iteration import fixed_items
from dy2st.trace.state import (
    Retrace,
    Trace,
    active,
    current,
    current_site,
    refuse,
    user_location,
)
from dy2st.trace.values.kinds import (
    Array,
    Buffer,
    Opaque,
    Ref,
    Scalar,
    class_of,
    implements,
    is_number,
    narrow,
    pick,
    run_at_trace_time,
    unsupported,
    wrap,
)

_CACHED = type(functools.cache(len))
_inferring: ContextVar[tuple[Any, ...]] = ContextVar("inferring", default=())


class Undeclared(Opaque):
    """A result whose class is not known, so that the program can only hand it on."""

    def __init__(self, value: Value) -> None:
        object.__setattr__(self, "value", value)

    @property
    def cls(self) -> type:  # type: ignore[override]
        refuse(
            "This uses a result of plain Python whose type is not known.",
            "declare it, as in dy2st.not_to_static(returns=dy2st.InputSpec([None])).",
        )


@implements(InputSpec)
def _input_spec(shape: Any, dtype: Any = "float64") -> InputSpec:
    """A size that is known only at run time is left open, rather than fixed by a guard."""
    sizes = [None if isinstance(size, Scalar) else to_plain(size) for size in fixed_items(shape)]
    whole = [s if isinstance(s, str | None) else concrete_index(s) for s in sizes]
    return run_at_trace_time(InputSpec, whole, dtype)


def _types(returns: Returns, sizes: dict[str, dims.Dim]) -> Iterator[Type]:
    def dim(size: int | str | None) -> dims.Dim:
        if isinstance(size, str):
            return sizes.setdefault(size, dims.unknown_size())
        return dims.unknown_size() if size is None else size

    if isinstance(returns, tuple):
        for part in returns:
            yield from _types(part, sizes)
    elif isinstance(returns, InputSpec):
        if returns.dtype not in DTYPES:
            unsupported(f"The dtype {returns.dtype}", "use another dtype.")
        yield ArrayType(returns.dtype, tuple(map(dim, returns.shape)))
    elif returns in PYTHON_DTYPES or (returns and issubclass(returns, np.number | np.bool_)):
        yield ArrayType(np.dtype(returns), python=returns in PYTHON_DTYPES)
    elif returns is not None:
        yield OBJECT


def _result(returns: Returns, values: Iterator[Value]) -> Any:
    if isinstance(returns, tuple):
        return tuple(_result(part, values) for part in returns)
    if returns is None:
        return None
    if (value := next(values)).type != OBJECT:
        return wrap(value)
    return Opaque(value, returns) if returns is not object else Undeclared(value)  # type: ignore[arg-type]


def _call_plain_python(function: Any, args: Any, kwargs: dict[str, Any], returns: Returns) -> Any:
    trace, site, writer = current(), current_site(), RecipeWriter(for_host=True)
    outside, time = trace.outside, trace.checkpoint().time
    exposure = trace.exposure = trace.exposure or Exposure()
    stores = [writer.store(box) for box in outside.written()]
    parts = (
        Literal(user_location()),
        writer.write((function, args, kwargs)),
        Literal(returns),
        writer.write(tuple((store.function, *store.arguments) for store in stores)),
    )
    writer.settle_identities()
    made = writer.watches(time)
    name = getattr(getattr(function, "original", function), "__name__", "a function")
    types = list(_types(returns, {}))
    given = [box for box in made if isinstance(box, Ref | Buffer)]
    count = len(given) + sum(isinstance(kind, ArrayType) and kind.rank > 0 for kind in types)
    ledger = exposure.ledger if count or exposure.aliases else None
    needs = Literal(tuple(exposure.need((site, k)) for k in range(count)))
    sharing = writer.write((ledger, tuple(map(made.get, given)), needs))
    so_far = Apply(call_plain_python, (*parts, sharing, writer.write((tuple(made.values()), ()))))
    outputs, propagate = emit_attempt(writer, so_far, [*types, *[INT] * count], name)
    emitted: Any = outputs[0].node
    action, known = emitted.attrs["function"], len(writer.operands)

    def watch_what_was_read() -> None:
        written = (writer.original(box) for box in outside.ever_written if isinstance(box, Buffer))
        watches = writer.write(((*made.values(), *outside.watches()), tuple(written)))
        arguments = (*action.result.arguments[:-1], watches)
        for node in current().body.walk():  # autodiff may have made copies of the node
            if node.attrs.get("function") is action:
                complete = recipe.HostCall(Apply(recipe.attempt, arguments), name=name)
                node.attrs = node.attrs | {"function": complete}
                node.inputs = [*node.inputs, *list(writer.operands)[known:]]

    outside.plain_calls.append(watch_what_was_read)
    outside.forget_appended()
    exposure.note_call()
    propagate()
    result = _result(returns, values := iter(outputs[2:]))
    for k, (box, number) in enumerate(zip([*given, *_buffers(result)], values)):
        exposure.expose(box, (site, k), number)
    return result


def _buffers(result: Any) -> Iterator[Buffer]:
    for part in result if isinstance(result, tuple) else ():
        yield from _buffers(part)
    yield from [result.buffer] if isinstance(result, Array) else ()


@implements(host_call, takes_choices=True)
def _host_call(fn: Any, /, *args: Any, returns: Any = None, **kwargs: Any) -> Any:
    declared = to_plain(returns)
    run_at_trace_time(check_declaration, declared)
    return _call_plain_python(fn, args, kwargs, declared)


def _imitation(value: Any, outer: Outside) -> Any:
    """A value of the same type, in the trace that is now current."""
    if isinstance(value, Scalar):
        return Scalar(Value(value.value.type))
    if isinstance(value, Array):
        return Array.holding(Value(ArrayType(value.dtype, value.window.dims)))
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [_imitation(narrow(item), outer) for item in value])
    if (thing := outer.original(value)) is not None:
        return from_outside(thing, "an argument")
    return to_plain(value)


def _declaration(value: Any) -> Returns:
    value = narrow(value)
    if type(value) is tuple:
        return tuple(map(_declaration, value))
    if isinstance(value, Array) and value.ndim:
        return InputSpec([None] * value.ndim, value.dtype)
    if value is None:
        return type(None)
    return class_of(value) if is_number(value) or isinstance(value, str) else object


def _inferred(function: Any, args: Any, kwargs: dict[str, Any]) -> Returns:
    """What a function would return, from a trace that is then thrown away."""
    outer, discoveries = current().outside, dict[Discovery, None]()
    args, kwargs = tuple(map(pick, args)), {name: pick(arg) for name, arg in kwargs.items()}

    def imitate() -> Any:
        named = {name: _imitation(arg, outer) for name, arg in kwargs.items()}
        return call(from_outside(function, "the function"), *_imitation(args, outer), **named)

    while function not in _inferring.get():
        trace = Trace(discoveries, outer.trace.runtime)
        trace.outside = Outside(trace, Sizes({}, {}))
        with contextlib.ExitStack() as scope:
            scope.callback(active.reset, active.set(trace))
            scope.callback(_inferring.reset, _inferring.set((*_inferring.get(), function)))
            scope.enter_context(trace.builder.active())
            watch(trace, None)
            try:
                outcome = run_scope(imitate)
            except Retrace:
                continue
            except (ConversionError, NotConcrete):
                break
            if outcome:
                return _declaration(outcome[0])
            break
    return object


def _stand_in(function: Any) -> Callable[..., Any] | None:
    if not isinstance(function, NotToStatic | _CACHED):
        return None

    def as_host_call(*args: Any, **kwargs: Any) -> Any:
        if not current().call_depth:
            refuse(
                "All of this function would run as plain Python.",
                "apply to_static first, below the other decorator.",
            )
        returns = getattr(function, "returns", None)
        returns = returns or _inferred(function.__wrapped__, args, kwargs)
        return _call_plain_python(function, args, kwargs, returns)

    return implements(takes_choices=True)(as_host_call)


FALLBACKS.append(_stand_in)
