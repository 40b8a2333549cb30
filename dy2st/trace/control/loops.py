"""Loops: when one becomes a graph loop, and how what it carries settles."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from dy2st.errors import ConversionError, NeedsConstants
from dy2st.graph import dims
from dy2st.graph.ir import Block, Constant, Value
from dy2st.graph.ops.control import FALSE, TRUE, UNLIMITED, check, emit_loop, loop_block
from dy2st.graph.ops.elementwise import logical_not
from dy2st.graph.passes.dataflow import reachable
from dy2st.trace.control.branches import (
    Local,
    Thunk,
    branch,
    inside,
    is_option,
    leaves_few_forks,
    proceed,
    refuse_unless,
    run_arm,
)
from dy2st.trace.discoveries import KeepAsLoop, PoolInstances, Site, Unroll
from dy2st.trace.libraries import is_users
from dy2st.trace.merge import forms
from dy2st.trace.merge.hints import Hints, shared_hints
from dy2st.trace.merge.joint_types import Shape
from dy2st.trace.merge.rows import ListForm, Rows
from dy2st.trace.merge.select_input import Arm, Merge
from dy2st.trace.state import (
    MAX_STEPS,
    UNDEFINED,
    Box,
    NeedsUnrolling,
    current,
    current_site,
    note,
    refuse,
)
from dy2st.trace.values.facts import known
from dy2st.trace.values.kinds import Lazy, describe, is_number, number_value, wrap

MAX_ROUNDS, MAX_HEIGHTS, MAX_LOOP_DEPTH = 24, 5, 16
MAX_UNROLLED_TRIPS = 2000
TINY_TRIPS, TINY_NEST = 3, 9
PROBED_TRIPS, PROBED_NODES, PROBED_PURE_TRIPS = 4, 64, 200


def graph_loop(limit: Value, go: Value, step: Callable[[Value], Value]) -> None:
    """Emit a loop over `step(index)`, which answers whether to go on."""
    if go == FALSE:
        return
    trace, error = current(), Local("", None)
    entry = Arm(trace.builder.block, facts=trace.facts)
    time = trace.checkpoint().time
    with nested(), shared_hints() as hints:
        layout, last = _settle(entry, limit, step, error, hints)
    with inside(last):
        going, failed = last.outcome or (UNDEFINED, None)
        going = FALSE if going is UNDEFINED else number_value(going) & is_option(failed, None)
        carried = layout.pack(lambda box: box.content if last.outcome else UNDEFINED)
        last.block.results = [going, *carried]
    if limit == UNLIMITED and going.born < time:
        _refuse_to_wait(go & going, last.block)
    _, *finals = emit_loop(limit, go, layout.pack(entry.content), last.block, layout.types())
    if go == TRUE and dims.least(limit.type.content) > 0:  # so no tag is still the first one
        finals = [new if _is_fixed_int(new) else final for new, final in zip(carried, finals)]
    _enter(layout, finals)
    if isinstance(limit, Constant) and any(isinstance(b.content, Rows) for b in layout.forms):
        trace.could_unroll.add(current_site())
    proceed((None, error.content))


def _refuse_to_wait(is_endless: Value, body: Block) -> None:
    """Outside state is read once for each call, so a loop cannot see another thread change it."""
    trace = current()
    may_raise = any(node.op is check and not node.attrs["implicit"] for node in body.walk())
    has_flag = _reads_array(is_endless) or any(map(_is_data, trace.outside.initial.values()))
    if may_raise or trace.catchers or not has_flag:
        return
    refuse_unless(
        logical_not(is_endless),
        "Only another thread or a signal handler could end this loop.",
        "read the flag with dy2st.host_call(getattr, ..., returns=bool), or loop in plain Python.",
    )


def _reads_array(test: Value) -> bool:
    nodes = (node for block in current().builder.open_blocks for node in block.nodes)
    inputs = {value: node.inputs for node in nodes for value in node.outputs}
    sources = reachable([test], inputs)
    return any(value.is_array or (value.node and value.node.blocks) for value in sources)


def _is_data(content: Any) -> bool:
    """Whether an outside box has been read, and holds more than a module, function or array."""
    if not isinstance(content, Lazy):
        return not (callable(content) or isinstance(content, Value))
    return any(is_number(it) or isinstance(it, str | enum.Enum | None) for it in content.lifted)


def _is_fixed_int(value: Value) -> bool:
    return isinstance(value, Constant) and value.type.is_int


def _settle(
    entry: Arm, limit: Value, step: Callable[[Value], Value], error: Box, hints: Hints
) -> tuple[forms.Layout, Arm]:
    """What the loop carries, and its body as traced from that.

    Each round traces the body from the merge of every state seen at its top so far. The first
    carries nothing, so a number or a size is given up only once a trip has been seen to change it.
    """
    trace, site = current(), current_site()
    start = trace.checkpoint()
    arms = [entry, hints.imagined_trip(site)]
    layouts = [_layout(arms, start.time, site)]
    while True:
        del trace.notes[start.notes :]
        body = loop_block(limit, layouts[-1].types())
        entered: dict[Box, Any] = {}
        arm = run_arm(body, partial(_trip, layouts[-1], body, limit, step, entered))
        if len(layouts) == 1:
            _drop_idle_guesses(arms[1], arm, entered)
        if arm.outcome is not None:
            arm.writes[error] = arm.outcome[1]
            arms.append(arm)
        layouts.append(_layout(arms, start.time, site))
        if layouts[-1].agrees_with(layouts[-2]):
            del trace.boxes[start.boxes :]
            hints.remember(site, layouts[-1])
            return layouts[-1], arm
        _refuse_endless_change(layouts, arms)


def _drop_idle_guesses(guess: Arm, trip: Arm, entered: dict[Box, Any]) -> None:
    """A hint may take one object for another, even for one that the graph no longer has."""
    for box, content in entered.items():
        if not isinstance(box, Local) and trip.writes[box] is content:
            guess.writes.pop(box, None)
            del trip.writes[box]


def _layout(arms: list[Arm], time: int, site: Site) -> forms.Layout:
    merge = Merge(time, site, in_loop=True)
    for box in dict.fromkeys(box for arm in arms for box in arm.writes if box.born < time):
        merge.add_box(box, arms)
        if merge.forms[box] == forms.Same(box.content):
            del merge.forms[box]
    return merge.layout()


def _enter(layout: forms.Layout, values: list[Value]) -> dict[Box, Any]:
    contents = layout.unpack(values)
    for box, content in contents.items():
        box.set(content)
    return contents


def _trip(
    layout: forms.Layout,
    body: Block,
    limit: Value,
    step: Callable[[Value], Value],
    entered: dict[Box, Any],
) -> Any:
    trace = current()
    entered |= _enter(layout, body.params[1:])
    start, outer, trace.trips = trace.checkpoint(), trace.trips, (*trace.trips, body.params[0])
    try:
        going = known(step(body.params[0]))
    finally:
        trace.trips = outer
    trace.polling.end_trip(start, limit, going)
    return wrap(going)


def _refuse_endless_change(layouts: list[forms.Layout], arms: list[Arm]) -> None:
    for box, form in layouts[-1].forms.items():
        history = [layout.forms[box] for layout in layouts if box in layout.forms]
        if len(history) < MAX_HEIGHTS or form == history[-2]:
            continue
        if len(set(map(height, history))) >= MAX_HEIGHTS or len(layouts) > MAX_ROUNDS:
            linked = (part.cls for part in form.walk() if isinstance(part, forms.Contents))
            current().discover(*(PoolInstances(cls) for cls in linked if is_users(cls)))
            name = f"`{box.label}`" if isinstance(box.label, str) else "a container"
            refuse(
                f"The rank or structure of {name} changes on every trip of this loop.",
                "append each piece to a list, and call np.stack after the loop.",
                f"before the loop: {name} is {describe(arms[0].content(box))}",
                f"after one trip:  {name} is {describe(arms[2].content(box))}",
                cls=NeedsConstants,
            )


def height(form: Any) -> int:
    """How many levels of containers and axes a value has."""
    if isinstance(form, Shape):
        return len(form.sizes)
    inner = max(map(height, forms.children(form)), default=0)
    return inner + isinstance(form, forms.Parts | ListForm)


@contextmanager
def nested() -> Iterator[None]:
    trace = current()
    if trace.loop_depth >= MAX_LOOP_DEPTH:
        refuse(
            f"Loops nest more than {MAX_LOOP_DEPTH} deep.",
            "write recursion as a `while` loop, or run one loop over several indices.",
            cls=NeedsConstants,
        )
    trace.loop_depth += 1
    try:
        yield
    finally:
        trace.loop_depth -= 1


@leaves_few_forks
def while_loop(test: Callable[[], Value], body: Thunk) -> None:
    """Run plain Python trips while that is cheap; else take them back and trace one graph loop."""
    trace, site = current(), current_site()
    start = trace.checkpoint()

    def trip(_: Value) -> Value:
        body()
        return test()

    def as_graph_loop(go: Value) -> None:
        graph_loop(UNLIMITED, go, trip)

    def unrolled() -> None:
        trips = 0
        while isinstance(go := known(test()), Constant) and go.data:
            limit_unrolling(trips := trips + 1)
            body()
        note("unrolled", f"the first {trips} trips of this loop are unrolled")
        as_graph_loop(go)

    if trace.knows(Unroll(site)):
        return unrolled()
    stayed_plain = True
    if not trace.knows(KeepAsLoop(site)):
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
        trace.remember(KeepAsLoop(site))
    try:
        as_graph_loop(known(test()))
    except NeedsConstants as obstacle:
        if not stayed_plain:
            raise
        trace.rollback(start)
        try:
            unrolled()
        except ConversionError:
            raise obstacle from None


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


def unrolled_loop(trips: Iterator[Thunk], stopped: Callable[[], Value], total: int = 0) -> None:
    """Each trip is a sibling of the last, guarded by the flag that a `break` sets."""
    trace, start = current(), current().steps
    for count, trip in enumerate(trips):
        limit_unrolling(count // trace.unroll_factor)
        if count > TINY_NEST and (spent := trace.steps - start) > MAX_STEPS // 20:
            trace.foresee(spent / count * (total - count))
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
            unrolled_loop((partial(trip, k) for k in range(trips)), stopped, trips)

    if not isinstance(count, Constant):
        return graph_loop(count, TRUE, step) if dims.greatest(count.type.content) > 0 else None
    if count.data <= 1 or (
        count.data <= TINY_TRIPS and count.data * trace.unroll_factor <= TINY_NEST
    ):
        return unrolled(count.data)
    can_unroll = count.data * trace.unroll_factor <= MAX_UNROLLED_TRIPS
    if not (can_unroll and trace.knows(Unroll(site))):
        start = trace.checkpoint()
        try:
            return graph_loop(count, TRUE, step)
        except NeedsUnrolling as need:
            if need.index not in index_symbols:
                raise
        except NeedsConstants:
            if not index_symbols:
                raise
        trace.rollback(start)
        trace.remember(Unroll(site))
    note("unrolled", f"this loop is unrolled {count.data} times")
    unrolled(count.data)
