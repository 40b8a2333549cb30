"""Warns of a derivative that is zero wherever it is taken, in one of two ways that no one means."""

from __future__ import annotations

from collections.abc import Sequence

from dy2st.autodiff.activity import active_values, causes_of, effects_of
from dy2st.graph.ir import Value
from dy2st.graph.ops.control import stop_gradient, watch
from dy2st.program import Note
from dy2st.trace.state import current, user_location
from dy2st.transforms.arguments import Run, Watched
from dy2st.transforms.wrappers import Definition


def note_sure_zeros(
    run: Run, results: Sequence[Value], definition: Definition, were_chosen: bool
) -> None:
    """Where the user could not choose the arguments, it is enough that one of them has a slope."""
    active = active_values(run.block, run.inputs, results)
    for argument in run.arguments if results and (were_chosen or not active) else ():
        if active.isdisjoint(argument.inputs) and (why := _mistake(run, argument, results)):
            name = definition.label(argument.position)
            text = f"The derivative of `{definition.name}` by `{name}` is always zero: {why}"
            current().notes.append(Note(user_location() or definition.location, "zero", text))


def _mistake(run: Run, argument: Watched, results: Sequence[Value]) -> str | None:
    if set(argument.inputs).isdisjoint([*run.block.captures(), *results]):
        unread = "it is never read, but what it holds is read by another name. Use the argument."
        return unread if argument.has_other_name and argument.inputs else None
    # A zero is no surprise where it was asked for, or in the slope of a slope.
    marked = (node.inputs[0] for node in run.block.walk() if node.op in (stop_gradient, watch))
    if effects_of(run.block, argument.inputs).isdisjoint(marked):
        if not causes_of(run.block, results).isdisjoint(argument.inputs):
            return "only tests and integers depend on it. For a solver, use dy2st.custom_root."
    return None
