"""Turns recursive procedures into one loop over explicit stacks, which every later stage knows.

A procedure's body is cut at its calls into *segments*. Each trip of the loop runs one segment, and
hands the next its inputs in *registers*, which are the carried values. A call pushes what the rest
of its caller needs and the number of the segment that goes on, and a return pops them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from dy2st.errors import NeedsConstants
from dy2st.graph import dims
from dy2st.graph.builder import Builder, current
from dy2st.graph.copying import Copier
from dy2st.graph.ir import Block, Constant, Node, Op, Value
from dy2st.graph.ops import control
from dy2st.graph.ops.control import TRUE, UNLIMITED, Loop, generalise, if_, while_
from dy2st.graph.types import BOOL, INT, ArrayType, StackType, Type

MAX_REPEATED_NODES = 8
"""So short a segment is copied to each place that jumps to it, which saves a trip."""


class Recur(Op):
    """`results = recur(*arguments)` calls its `procedure`. It lasts only while that is traced.

    The outermost call holds the body, whose first param is a number that no other call has.
    """

    name, effect = "recur", True


recur = Recur()


def is_closed(call: Node) -> bool:
    """Whether an outermost call holds every procedure that it may come to call."""
    calls = [node for node in Block(nodes=[call]).walk() if node.op is recur]
    held = {node.attrs["procedure"] for node in calls if node.blocks}
    return all(node.attrs["procedure"] in held for node in calls)


def emit_as_loop(call: Node) -> list[Value]:
    return _Machine(call).emit()


@dataclass(eq=False)
class Segment:
    params: list[Value]
    nodes: list[Node] = field(default_factory=list)
    end: Any = None
    needs: dict[Value, None] = field(default_factory=dict)
    """What it and its successors read of the segments before it."""


@dataclass
class Jump:
    target: Segment
    values: Sequence[Value]


@dataclass
class Fork:
    values: Sequence[Value]
    """The test alone."""
    sides: Sequence[Segment]


@dataclass
class Call:
    procedure: Hashable
    values: Sequence[Value]
    resumption: Segment


@dataclass
class Return:
    procedure: Hashable
    values: Sequence[Value]


End: TypeAlias = Jump | Fork | Call | Return


class _Segments:
    """The control-flow graph of some procedures. A branch or loop without a call stays whole."""

    def __init__(self, call: Node) -> None:
        self.all: list[Segment] = []
        self.entries: dict[Hashable, Segment] = {}
        self.results: dict[Hashable, list[Value]] = {}
        self.serials: dict[Segment, Value] = {}
        self.loop_heads: list[Segment] = []
        self.define(call)
        self.find_needs()

    def define(self, call: Node) -> None:
        (body,), procedure = call.blocks, call.attrs["procedure"]
        entry = self.cut(body.params[1:], body.nodes, Return(procedure, body.results))
        self.entries[procedure], self.results[procedure] = entry, call.outputs
        self.serials[entry] = body.params[0]

    def cut(self, params: list[Value], nodes: list[Node], end: End) -> Segment:
        self.all.append(segment := Segment(params, nodes, end))
        for position, node in enumerate(nodes):
            if any(inner.op is recur for inner in Block(nodes=[node]).walk()):
                rest = self.cut(node.outputs, nodes[position + 1 :], end)
                segment.nodes, segment.end = nodes[:position], self.entering(node, rest)
                break
        return segment

    def entering(self, node: Node, rest: Segment) -> End:
        if node.op is recur:
            if node.blocks:
                self.define(node)
            return Call(node.attrs["procedure"], node.inputs, rest)
        if node.op is if_:
            sides = [self.cut([], block.nodes, Jump(rest, block.results)) for block in node.blocks]
            return Fork(node.inputs, sides)
        if node.op is while_:
            return self.entering_loop(Loop.of(node), rest)
        raise NeedsConstants(
            "A recursion on the data passes through a checkpoint or a custom rule.",
            "apply that to the outermost call only.",
            node.location,
        )

    def entering_loop(self, loop: Loop, rest: Segment) -> End:
        count, go = Value(INT.with_content(dims.unknown([0], [dims.INT_MAX - 1]))), Value(BOOL)
        with Builder(testing := Block()).active():
            test = go if loop.limit == UNLIMITED else go & (count < loop.limit)
        with Builder(counting := Block()).active():
            following = count + 1
        head = Segment([count, go, *loop.carried], testing.nodes)
        back = Jump(head, [following, loop.again, *loop.nexts])
        trip = self.cut([loop.index], [*loop.body.nodes, *counting.nodes], back)
        ways = Jump(trip, [count]), Jump(rest, [count, *loop.carried])
        head.end = Fork([test], [self.cut([], [], way) for way in ways])
        self.all.append(head)
        self.loop_heads.append(head)
        return Jump(head, [Constant(0), loop.go, *loop.initials])

    def successors(self, segment: Segment) -> Sequence[Segment]:
        match segment.end:
            case Jump(target):
                return [target]
            case Fork(_, sides):
                return sides
            case Call(procedure, _, resumption):
                return [self.entries[procedure], resumption]
        return []

    def find_needs(self) -> None:
        blocks = {s: Block(s.params, s.nodes, list(s.end.values)) for s in self.all}
        defined = {segment: set(block.defined()) for segment, block in blocks.items()}
        for entry, serial in self.serials.items():
            defined[entry].add(serial)
        inner = set[Value]().union(*defined.values())
        read = {segment: block.captures() for segment, block in blocks.items()}
        while True:
            count = sum(len(segment.needs) for segment in self.all)
            for segment in reversed(self.all):
                later = (value for after in self.successors(segment) for value in after.needs)
                wanted = (v for v in (*read[segment], *later) if v in inner)
                segment.needs |= {value: None for value in wanted if value not in defined[segment]}
            if count == sum(len(segment.needs) for segment in self.all):
                return

    def resumptions(self) -> list[Segment]:
        return [segment.end.resumption for segment in self.all if isinstance(segment.end, Call)]

    def joins(self) -> list[Segment]:
        """The segments that several others jump to, and that are not worth copying."""
        jumps = Counter(s.end.target for s in self.all if isinstance(s.end, Jump))
        return [
            target
            for target, count in jumps.items()
            if count > 1 and not _is_short(target) or target in self.loop_heads
        ]


def _is_short(segment: Segment) -> bool:
    size = sum(1 for _ in Block(nodes=segment.nodes).walk())
    return size <= MAX_REPEATED_NODES and not isinstance(segment.end, Fork)


@dataclass(frozen=True)
class Register:
    """Segments share these by type, so that an array which they all hand on stays where it is."""

    kind: Type
    """With a size of -1 for each that is not a constant."""
    turn: int

    def new_type(self) -> Type:
        if not isinstance(self.kind, ArrayType):
            return self.kind
        sizes = tuple(dims.unknown_size() if size == -1 else size for size in self.kind.shape)
        return ArrayType(self.kind.dtype, sizes, self.kind.python)


def _registers(values: Sequence[Value]) -> Iterator[Register]:
    turns = Counter[Type]()
    for value in values:
        kind = generalise(value.type)
        if value.is_array:
            kind = value.type.with_shape([n if isinstance(n, int) else -1 for n in value.shape])
        turns[kind] += 1
        yield Register(kind, turns[kind])


def _stack_for(value: Value) -> StackType:
    """Arrays share a stack only if their sizes are the same symbols, as a stack's type claims."""
    if not isinstance(value.type, ArrayType):
        raise NeedsConstants(
            "A library object or an exception is kept while a recursive call runs.",
            "make it outside the recursion, or be done with it before the call.",
            value.node.location if value.node else None,
        )
    return StackType(generalise(value.type))  # type: ignore[arg-type]


NEXT, FINISHED = Register(INT, 0), Constant(-1)
"""Holds the number of the segment that the next trip runs."""
RETURNS = StackType(INT)

State: TypeAlias = dict[Register | StackType, Value]


class _Machine:
    def __init__(self, call: Node) -> None:
        self.call, self.segments = call, _Segments(call)
        self.resumptions = self.segments.resumptions()
        self.starts = [*self.segments.entries.values(), *self.resumptions, *self.segments.joins()]
        """The segments that a trip can start with."""
        passed = [*map(self.inputs, self.starts), call.outputs]
        registers = (register for values in passed for register in _registers(values))
        stacks = (_stack_for(value) for segment in self.resumptions for value in segment.needs)
        self.places: list[Any] = list(dict.fromkeys([NEXT, RETURNS, *registers, *stacks]))

    def inputs(self, segment: Segment) -> list[Value]:
        return segment.params if segment in self.resumptions else [*segment.params, *segment.needs]

    def types(self) -> list[Type]:
        return [it.new_type() if isinstance(it, Register) else it for it in self.places]

    def emit(self) -> list[Value]:
        state: State = {
            it: control.new_stack(kind=it) for it in self.places if isinstance(it, StackType)
        }
        state[RETURNS] = control.push(state[RETURNS], FINISHED)
        entry = self.segments.entries[self.call.attrs["procedure"]]
        initials = self.go_to(entry, self.call.inputs, Copier(), state)
        with current().inside(control.loop_block(UNLIMITED, self.types())) as body:
            self.serial, state = body.params[0], dict(zip(self.places, body.params[1:]))
            nexts = self.dispatch(self.starts, state)
            body.results = [nexts[0] > FINISHED, *nexts]
        declared = dict(zip(_registers(self.call.outputs), self.call.outputs))
        types = [declared[it].type if it in declared else kind for it, kind in self.typed()]
        finals = dict(
            zip(self.places, control.emit_loop(UNLIMITED, TRUE, initials, body, types)[1:])
        )
        return [finals[register] for register in declared]

    def typed(self) -> Iterator[tuple[Any, Type]]:
        return zip(self.places, self.types())

    def dispatch(self, starts: list[Segment], state: State) -> list[Value]:
        if len(starts) == 1:
            return self.start(starts[0], dict(state))
        middle = len(starts) // 2
        return control.select(
            state[NEXT] < self.starts.index(starts[middle]),
            lambda: self.dispatch(starts[:middle], state),
            lambda: self.dispatch(starts[middle:], state),
            self.types(),
        )

    def start(self, segment: Segment, state: State) -> list[Value]:
        copier, inputs = Copier(), self.inputs(segment)
        for value, register in zip(inputs, _registers(inputs)):
            # An array leaves its register, so that it can be changed in place.
            copier.copies[value] = state.pop(register) if value.is_array else state[register]
        if segment in self.segments.serials:
            copier.copies[self.segments.serials[segment]] = self.serial
        for value in reversed(segment.needs) if segment in self.resumptions else ():
            copier.copies[value] = _pop(state, value.type, _stack_for(value))
        return self.run(segment, copier, state)

    def run(self, segment: Segment, copier: Copier, state: State) -> list[Value]:
        """Emit a segment, and give what the loop then carries."""
        values = copier.inline(Block(nodes=segment.nodes, results=segment.end.values))
        match segment.end:
            case Jump(target) if target not in self.starts:
                copier.copies.update(zip(target.params, values))
                return self.run(target, copier, state)
            case Jump(target):
                return self.go_to(target, values, copier, state)
            case Fork(_, (yes, no)):
                return control.select(
                    values[0],
                    lambda: self.run(yes, copier, dict(state)),
                    lambda: self.run(no, copier, dict(state)),
                    self.types(),
                )
            case Call(procedure, _, resumption):
                saved = copier.lookup(list(resumption.needs))
                for stack, value in zip(map(_stack_for, resumption.needs), saved):
                    state[stack] = control.push(state[stack], value)
                state[RETURNS] = control.push(state[RETURNS], self.starts.index(resumption))
                return self.go_to(self.segments.entries[procedure], values, copier, state)
        state[NEXT] = _pop(state, INT, RETURNS)
        return self.carried(state, self.segments.results[segment.end.procedure], values)

    def go_to(
        self, segment: Segment, values: Sequence[Value], copier: Copier, state: State
    ) -> list[Value]:
        state[NEXT] = Constant(self.starts.index(segment))
        given = [*values, *copier.lookup(list(segment.needs))]
        return self.carried(state, self.inputs(segment), given)

    def carried(self, state: State, params: list[Value], values: Sequence[Value]) -> list[Value]:
        state = state | dict(zip(_registers(params), values))
        return [state[it] if it in state else control.undefined(kind=k) for it, k in self.typed()]


def _pop(state: State, kind: Type, stack: StackType) -> Value:
    state[stack], value = current().emit(control.pop, [state[stack]], {}, [stack, kind])
    return value
