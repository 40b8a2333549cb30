"""Loops: when one becomes a graph loop, and how what it carries settles."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from dy2st.errors import ConversionError
from dy2st.graph import dims
from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Constant, Value
from dy2st.graph.ops.control import FALSE, TRUE, UNLIMITED, emit_loop, loop_block
from dy2st.graph.ops.elementwise import logical_not
from dy2st.trace import forms
from dy2st.trace.branches import Local, Thunk, branch, inside, is_option, proceed, run_arm
from dy2st.trace.rows import Rows
from dy2st.trace.select_input import Arm, Merge
from dy2st.trace.state import (
    UNDEFINED,
    Box,
    NeedsUnrolling,
    Site,
    current,
    current_site,
    note,
    refuse,
)
from dy2st.trace.values import Array, Buffer, Scalar, describe, is_number, known, number_value, wrap

MAX_ROUNDS = 24
MAX_UNROLLED_TRIPS = 2000
TINY_TRIPS, TINY_NEST = 3, 9
PROBED_TRIPS, PROBED_NODES, PROBED_PURE_TRIPS = 4, 64, 200


def graph_loop(limit: Value, go: Value, step: Callable[[Value], Value]) -> None:
    """Emit a loop over `step(index)`, which answers whether to go on.

    Each round traces the body from the merge of every state seen at its top so far. It starts by
    carrying nothing, and ends when a round shows nothing new.
    """
    trace, site = current(), current_site()
    error = Local("", None)
    start = trace.checkpoint()
    entry = Arm(trace.builder.block, facts=trace.facts)
    arms = [entry, _hinted_arm(site, start.time)]
    carried = dict.fromkeys(arms[1].writes)
    layout = _layout(carried, arms, start.time, site)
    for _ in range(MAX_ROUNDS):
        del trace.notes[start.notes :]
        body = loop_block(limit, layout.types())
        arm = run_arm(body, lambda: _trip(layout, body, step))  # noqa: B023
        if arm.outcome is not None:
            arm.writes[error] = arm.outcome[1]
            carried |= {
                b: None
                for b, new in arm.writes.items()
                if b.born < start.time and new is not b.content
            }
            arms.append(arm)
        layout, previous = _layout(carried, arms, start.time, site), layout
        if layout == previous:
            break
    else:
        _refuse_unsettled(previous, layout, arms)
    trace.discoveries.carried[site] = _hints(layout)
    with inside(arm):
        going, failed = arm.outcome or (UNDEFINED, None)
        going = FALSE if going is UNDEFINED else number_value(going) & is_option(failed, None)
        body.results = [going, *layout.pack(lambda box: box.content if arm.outcome else UNDEFINED)]
    _, *finals = emit_loop(limit, go, layout.pack(entry.content), body, layout.types())
    _enter(layout, finals)
    if any(isinstance(box.content, Rows) for box in carried) and isinstance(limit, Constant):
        trace.could_unroll.add(site)
    proceed((None, error.content))


def _layout(carried: dict[Box, None], arms: list[Arm], time: int, site: Site) -> forms.Layout:
    merge = Merge(time, site, in_loop=True)
    for box in carried:
        merge.add_box(box, arms)
    return merge.layout()


def _enter(layout: forms.Layout, values: list[Value]) -> None:
    for box, content in layout.unpack(values).items():
        box.set(content)


def _trip(layout: forms.Layout, body: Block, step: Callable[[Value], Value]) -> Any:
    _enter(layout, body.params[1:])
    return wrap(known(step(body.params[0])))


def _signature(content: Any) -> Hashable:
    if isinstance(content, Value | Array):
        return type(content)
    return forms.type_of_number(content) if is_number(content) else None


def _hints(layout: forms.Layout) -> dict[Hashable, Any]:
    simple = (forms.Leaf, forms.ByValue)
    return {
        (box.label, _signature(box.content)): form
        for box, form in layout.forms.items()
        if isinstance(form, simple) and _signature(box.content) is not None
    }


def _hinted_arm(site: Site, time: int) -> Arm:
    """An imagined trip that changes what this loop changed when it was last traced."""
    trace, arm = current(), Arm(Block())
    for (label, signature), form in trace.discoveries.carried.get(site, {}).items():  # type: ignore[misc]
        box = trace.labelled.get(label)
        if box is None or box.born > time or _signature(box.content) != signature:
            continue
        with Builder(arm.block).active():
            if isinstance(box, Buffer):
                arm.writes[box] = Value(box.content.type)
            elif isinstance(box.content, Array):
                arm.writes[box] = Array.holding(
                    Value(box.content.buffer.type.with_shape(box.content.window.dims))
                )
            elif isinstance(form, forms.Number) and isinstance(
                form.shape.content, forms.Fresh | None
            ):
                arm.writes[box] = Scalar(Value(form.shape.instantiate({})))
    return arm


def _refuse_unsettled(before: forms.Layout, after: forms.Layout, arms: list[Arm]) -> None:
    box = next(
        (b for b, form in after.forms.items() if before.forms.get(b) != form),
        next(iter(after.forms)),
    )
    name = f"`{box.label}`" if isinstance(box.label, str) else "a container"
    refuse(
        f"The type or structure of {name} changes on every trip of this loop.",
        "append each piece to a list, and combine them after the loop.",
        f"before the loop: {name} is {describe(arms[0].content(box))}",
        f"after one trip:  {name} is {describe(arms[2].content(box))}",
    )


def while_loop(test: Callable[[], Value], body: Thunk) -> None:
    """Run plain Python trips while that is cheap; else take them back and trace one graph loop."""
    trace, site = current(), current_site()
    start, found = trace.checkpoint(), trace.discoveries

    def as_graph_loop(go: Value) -> None:
        if not (isinstance(go, Constant) and not go.data):
            graph_loop(UNLIMITED, go, lambda _: (body(), test())[1])

    def unrolled() -> None:
        trips = 0
        while isinstance(go := known(test()), Constant) and go.data:
            limit_unrolling(trips := trips + 1)
            body()
        note("unrolled", f"the first {trips} trips of this loop are unrolled")
        as_graph_loop(go)

    if site in found.unrolled:
        return unrolled()
    stayed_plain = True
    if site not in found.graph_loops:
        trips = 0
        while isinstance(go := known(test()), Constant):
            if not go.data:
                return None
            nodes = len(trace.builder.block.nodes) - start.nodes
            if trips >= (PROBED_TRIPS if nodes else PROBED_PURE_TRIPS) or nodes > PROBED_NODES:
                break
            body()
            trips += 1
        stayed_plain = isinstance(go, Constant)
        trace.rollback(start)
        found.graph_loops.add(site)
    try:
        as_graph_loop(known(test()))
    except ConversionError as refusal:
        if not stayed_plain:
            raise
        trace.rollback(start)
        try:
            unrolled()
        except ConversionError:
            raise refusal from None


def limit_unrolling(trips: int) -> None:
    if trips * current().unroll_factor > MAX_UNROLLED_TRIPS:
        refuse(
            f"This loop would have to be unrolled more than {MAX_UNROLLED_TRIPS} times.",
            "keep the items in an array rather than in a Python container.",
        )


@contextmanager
def _unrolling(trips: int) -> Iterator[None]:
    trace = current()
    factor, trace.unroll_factor = trace.unroll_factor, trace.unroll_factor * max(trips, 1)
    try:
        yield
    finally:
        trace.unroll_factor = factor


def unrolled_loop(trips: Iterator[Thunk], stopped: Callable[[], Value]) -> None:
    """Each trip is a sibling of the last, guarded by the flag that a `break` sets."""
    for count, trip in enumerate(trips):
        limit_unrolling(count // current().unroll_factor)
        branch(stopped() if count else FALSE, lambda: None, trip)
        if known(stopped()) == TRUE:
            break


def counted_loop(count: Value, trip: Callable[[Any], None], stopped: Callable[[], Value]) -> None:
    """`trip(index)` for each index below `count`: one graph loop, unless that cannot be."""
    trace, site = current(), current_site()
    index_symbols: list[dims.Symbol] = []

    def step(index: Value) -> Value:
        if isinstance(count, Constant) and count.data * trace.unroll_factor <= MAX_UNROLLED_TRIPS:
            index_symbols.extend(dims.symbols_of(index.type.content))
            trace.unrollable.update(index_symbols)
        trip(wrap(index))
        return logical_not(stopped())

    def unrolled(trips: int) -> None:
        limit_unrolling(trips)
        with _unrolling(trips):
            unrolled_loop((lambda k=k: trip(k) for k in range(trips)), stopped)  # type: ignore[misc]

    if not isinstance(count, Constant):
        return graph_loop(count, TRUE, step) if dims.greatest(count.type.content) > 0 else None
    if count.data <= 1 or (
        count.data <= TINY_TRIPS and count.data * trace.unroll_factor <= TINY_NEST
    ):
        return unrolled(count.data)
    if site not in trace.discoveries.unrolled:
        start = trace.checkpoint()
        try:
            return graph_loop(count, TRUE, step)
        except NeedsUnrolling as need:
            if need.index not in index_symbols:
                raise
        except ConversionError:
            if not index_symbols:
                raise
        trace.rollback(start)
    note("unrolled", f"this loop is unrolled {count.data} times")
    unrolled(count.data)
    trace.discoveries.unrolled.add(site)
