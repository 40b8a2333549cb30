"""Hands values to Python in the middle of a graph: now, or later as they now stand."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dy2st.errors import NeedsConstants
from dy2st.graph.ir import Value
from dy2st.graph.ops.control import host
from dy2st.graph.types import Type
from dy2st.program import recipe, recipe_steps
from dy2st.program.recipe import Literal
from dy2st.trace.exits import Rebuildable, RecipeWriter
from dy2st.trace.merge.entries import Entries
from dy2st.trace.merge.rows import Rows
from dy2st.trace.pending import shown_to
from dy2st.trace.state import (
    Box,
    current,
    note,
    user_location,
)
from dy2st.trace.values.byte_order import copied_from
from dy2st.trace.values.kinds import (
    Array,
    Choice,
    DictBacked,
    Items,
    Ref,
    narrow,
    unsupported,
)
from dy2st.trace.values.structure import structure_of


def call_host(
    function: Any,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    types: Sequence[Type] = (),
    kind: type[recipe.HostCall] = recipe.HostCall,
) -> list[Value]:
    """Emit a run-time call on copies of the arguments. It returns one value for each type.

    It must not fail: `effects.call_library` is for a call that can.
    """
    writer = RecipeWriter(by_value=True)
    name = getattr(function, "__name__", "a method")
    call = recipe_steps.results_of, len(types), function, tuple(args), kwargs
    action = kind(writer.apply(recipe_steps.located, Literal(user_location()), *call), name=name)
    note("callback", f"{name} is called in Python")
    shown_to(name, writer.operands)
    return current().builder.emit(
        host, list(writer.operands), {"function": action, "types": tuple(types)}
    )


def snapshot(value: Any) -> Any:
    """A copy that later writes do not reach."""
    value = narrow(value)
    if isinstance(value, Array):
        return copied_from(Array.holding(value.read()), value)
    if isinstance(value, Ref):
        return value.like(snapshot(Box.get(value)))
    lists = (value.keys, value.values) if isinstance(value, Entries) else (value,)
    if any(isinstance(rows, Rows) and rows.stored().has_pooled_items for rows in lists):
        unsupported("A copy of objects that are read as a table", cls=NeedsConstants)
    if isinstance(value, Choice):
        return replace(value, options=tuple(map(snapshot, value.options)))
    if isinstance(value, Items | tuple | dict) and (structure := structure_of(value)):
        return structure.rebuild(list(map(snapshot, structure.parts)))
    if isinstance(value, DictBacked):
        return replace(value, table=snapshot(value.table))  # type: ignore[type-var]
    return value.snapshot() if isinstance(value, Rebuildable) else value
