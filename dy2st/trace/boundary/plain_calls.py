"""Emits a call to plain Python that may look at anything, and brings its declared result in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Value
from dy2st.graph.types import DTYPES, INT, OBJECT, PYTHON_DTYPES, ArrayType, Type
from dy2st.program import recipe, recipe_steps
from dy2st.program.host_calls import Returns, call_plain_python
from dy2st.program.recipe import Apply, Literal
from dy2st.spec import InputSpec
from dy2st.trace.boundary.effects import emit_attempt
from dy2st.trace.boundary.exposure import Exposure
from dy2st.trace.exits import RecipeWriter
from dy2st.trace.state import (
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
    unsupported,
    wrap,
)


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


def declared_types(returns: Returns, sizes: dict[str, dims.Dim]) -> Iterator[Type]:
    def dim(size: int | str | None) -> dims.Dim:
        if isinstance(size, str):
            return sizes.setdefault(size, dims.unknown_size())
        return dims.unknown_size() if size is None else size

    if isinstance(returns, tuple):
        for part in returns:
            yield from declared_types(part, sizes)
    elif isinstance(returns, InputSpec):
        if returns.dtype not in DTYPES:
            unsupported(f"The dtype {returns.dtype}", "use another dtype.")
        yield ArrayType(returns.dtype, tuple(map(dim, returns.shape)))
    elif returns in PYTHON_DTYPES or (returns and issubclass(returns, np.number | np.bool_)):
        yield ArrayType(np.dtype(returns), python=returns in PYTHON_DTYPES)
    elif returns is not None:
        yield OBJECT


def declared_result(returns: Returns, values: Iterator[Value]) -> Any:
    if isinstance(returns, tuple):
        return tuple(declared_result(part, values) for part in returns)
    if returns is None:
        return None
    if (value := next(values)).type != OBJECT:
        return wrap(value)
    if returns is type(None):
        return None
    return Opaque(value, returns) if returns is not object else Undeclared(value)  # type: ignore[arg-type]


def emit_plain_call(function: Any, args: Any, kwargs: dict[str, Any], returns: Returns) -> Any:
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
    types = list(declared_types(returns, {}))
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
                complete = recipe.HostCall(Apply(recipe_steps.attempt, arguments), name=name)
                node.attrs = node.attrs | {"function": complete}
                node.inputs = [*node.inputs, *list(writer.operands)[known:]]

    outside.plain_calls.append(watch_what_was_read)
    outside.has_effects = True
    outside.forget_appended()
    exposure.note_call()
    propagate()
    result = declared_result(returns, values := iter(outputs[2:]))
    for k, (box, number) in enumerate(zip([*given, *_buffers(result)], values)):
        exposure.expose(box, (site, k), number)
    return result


def _buffers(result: Any) -> Iterator[Buffer]:
    for part in result if isinstance(result, tuple) else ():
        yield from _buffers(part)
    yield from [result.buffer] if isinstance(result, Array) else ()
