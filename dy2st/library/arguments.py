"""What a library call is given: whether it is known ahead of the graph, and examples of it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from dy2st.graph.ir import Constant, Value
from dy2st.graph.types import OBJECT
from dy2st.library.numpy.samples import sample_of, true_samples
from dy2st.trace.boundary.outside import Container
from dy2st.trace.functions import Unconverted
from dy2st.trace.merge.rows import Rows
from dy2st.trace.state import Box, current
from dy2st.trace.values.kinds import Array, Choice, Opaque, Ref, Scalar
from dy2st.trace.values.pooled import Pooled
from dy2st.trace.values.structure import is_traced_function, parts_of


def parts_within(value: Any) -> Iterator[Any]:
    """A value, and all that the program has put in it."""
    yield value
    if isinstance(value, Container) and value not in current().outside.written():
        return
    if isinstance(value, Ref):
        yield from parts_within(value.get())
    elif not (isinstance(value, Array) or is_traced_function(value)):
        for part in parts_of(value):
            yield from parts_within(part)


def is_code(value: Any) -> bool:
    return isinstance(value, Unconverted) or is_traced_function(value)


def _is_fixed(value: Value) -> bool:
    return isinstance(value, Constant) or current().outside.source_of(value) is not None


def _is_early(part: Any) -> bool:
    outside = current().outside
    if isinstance(part, Scalar | Opaque):
        return _is_fixed(part.value)
    if isinstance(part, Array):
        content = part.buffer.get()
        is_as_made = content is outside.initial.get(part.buffer) or (
            isinstance(content, Constant) and part.buffer not in outside.initial
        )
        return is_as_made and (part.is_whole or all(map(_is_fixed, part.window.numbers)))
    if isinstance(part, Box):
        return isinstance(part, Ref) and part not in outside.written()
    return not (isinstance(part, Choice | Rows | Pooled) or is_code(part))


def is_known_early(arguments: Any) -> bool:
    """Whether the guard could make these, before the graph has run."""
    return all(map(_is_early, parts_within(arguments)))


def examples_of(operands: Sequence[Value], arguments: Any) -> Iterator[list[Any]]:
    """The true values of the inputs, and made-up ones for what the graph computes."""
    outside = current().outside
    classes = {it.value: it.cls for it in parts_within(arguments) if isinstance(it, Opaque)}

    def example(value: Value, size: int, integer: int) -> Any:
        if path := outside.source_of(value):
            return outside.things[path]
        if value.type == OBJECT:
            return outside.examples.get(classes.get(value, str), "1")
        return sample_of(value, size, integer)

    yield from () if all(map(_is_fixed, operands)) else true_samples(operands)
    tables = (it for it in outside.things.values() if hasattr(type(it), "__array__"))
    sizes = dict.fromkeys([*(size for it in tables for size in getattr(it, "shape", ())), 8])
    for size, integer in itertools.product(sizes, (1, 0)):
        yield [example(value, size, integer) for value in operands]
        if all(map(_is_fixed, operands)):
            return
