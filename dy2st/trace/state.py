"""The state of one trace: boxes that can be rolled back, known facts, and discoveries."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import CodeType, FrameType, ModuleType
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from dy2st.errors import ConversionError, Location, NeedsConstants
from dy2st.graph.builder import Builder
from dy2st.graph.dims import Dim, Symbol, clock
from dy2st.graph.ir import Block, Node, Value
from dy2st.program import Note, Target
from dy2st.trace.discoveries import (
    Discovery,
    PoolContainers,
    PoolInstances,
    ReplaySets,
    Site,
    TraceTwins,
)

if TYPE_CHECKING:
    from dy2st.trace.boundary.float_errors import FloatErrors
    from dy2st.trace.boundary.gathering import Gatherer
    from dy2st.trace.boundary.outside import Outside
    from dy2st.trace.boundary.polling import Polling
    from dy2st.trace.boundary.watching import Watcher
    from dy2st.trace.merge.hints import Hints
    from dy2st.trace.python.set_journal import SetJournal

Blame: TypeAlias = frozenset[Discovery]
"""What another attempt could do to keep track of an object."""
Facts: TypeAlias = dict[Value, frozenset[Any]]
"""The values that a tag or a test can still have on this path."""

MAX_NESTING, MAX_STEPS, STEPS_PER_NODE = 90, 400_000, 2

SCOPE = "__scope__"
"""The global by which rewritten code reaches its module, and by which we know its frames."""


class Signal(BaseException):
    """Steers the tracer. It is no `Exception`, so that nothing swallows it on the way."""


class Raised(Signal):
    """The traced program raises this exception, which is a trace-time value."""

    def __init__(self, exception: Any, implicit: bool = True, is_new: bool = False) -> None:
        trace = current()
        self.exception = trace.watcher.reworded(exception) if implicit else exception
        self.implicit, self.location = implicit, user_location()
        self.context = trace.handling[-1] if trace.handling and (implicit or is_new) else None
        self.iterating = trace.iterating


class Unreachable(Signal):
    """Every path to this point has raised, and the graph already says so."""


class Retrace(Signal):
    """A discovery was made, so start again."""


class NeedsSplit(Signal):
    """The operation can go on once it knows which of a few options a value is.

    `emit` gives that value after the operation's own nodes have been taken back.
    """

    def __init__(self, emit: Callable[[], Value], options: list[int] | None = None) -> None:
        self.emit, self.options = emit, options


class NeedsUnrolling(Signal):
    def __init__(self, index: Symbol) -> None:
        self.index = index


@dataclass(frozen=True)
class Marker:
    name: str

    def __repr__(self) -> str:
        return self.name


UNDEFINED = Marker("undefined")
"""What a dead name holds. It merges with anything."""
UNBOUND = Marker("unbound")


@dataclass(frozen=True)
class Untracked:
    """Content that the tracer has lost track of. That is harmless unless something reads it."""

    reason: str
    fix: str
    blame: Blame = frozenset()
    written: Box | None = field(default=None, compare=False)

    def read(self) -> NoReturn:
        current().discover(*self.blame)
        if self.written is not None:
            current().pool_instances(it for box in self.written.closure() for it in box.closure())
            current().discover(*(it for it in current().could_pool if it.cls is self.written.cls))
        refuse(self.reason, self.fix, cls=NeedsConstants)


class Box:
    """A mutable place: a variable, an array's memory, or the contents of a container or object."""

    cls: Any = None
    """For a box that is an object of the program: the class that the program sees."""
    stands_for: Any = None
    """For the copy of an argument that autodiff watches: the argument."""
    pooling: PoolContainers | None = None
    """For a container that the program has made: what would make it a row."""

    def __init__(self, content: Any, label: Hashable = None) -> None:
        self.content, self.born, self.label = content, next(clock), label
        self.aliases: dict[Box, Blame] = {}
        """The boxes that, on some path, are this very object."""
        self.origin: Box | None = None
        """For a merged object that may be an outside one: holds which, as a trace-time value."""
        self.trips = current().trips
        self.identity: Box | None = None
        """For a merged object: holds where and on which trips the true one was made."""
        self.write_back: Callable[[], None] | None = None
        """For an item of a growing list: stores it there again, after a write."""
        self.companions: list[Box] = []
        """The boxes that say where this one came from. They leave a branch with it."""
        current().boxes.append(self)

    def get(self) -> Any:
        self.note_read()
        return self.peek()

    def note_read(self) -> None:
        for reads in current().readers:
            reads.add(self)

    def peek(self) -> Any:
        """The content, for a use that is no read by the program."""
        return self.content.read() if isinstance(self.content, Untracked) else self.content

    def set(self, content: Any) -> None:
        current().trail.append((self, self.content))
        self.content = content

    def mutate(self, content: Any) -> None:
        self.set(content)
        for alias, blame in self.aliases.items():
            fix = "copy it where the second reference is made."
            alias.set(Untracked(_ALIASED, fix, blame, self))
        if self.write_back is not None:
            self.write_back()

    def come_from(self, origin: Any, identity: Any = None) -> None:
        if origin is not None:
            self.origin = self._companion(origin)
        if identity is not None:
            self.identity = self._companion(identity)

    def change_origin(self, change: Callable[[Any], Any]) -> None:
        """On this path only."""
        if self.origin is None:
            self.origin = self._companion(None)
            self.origin.born = self.born
        self.origin.set(change(self.origin.content))

    def _companion(self, content: Any) -> Box:
        self.companions.append(Box(content))
        return self.companions[-1]

    def add_alias(self, other: Box, blame: Blame) -> None:
        if other is not self:
            self.aliases[other] = other.aliases[self] = blame | self.aliases.get(other, blame)

    def remove_alias(self, other: Box) -> None:
        del self.aliases[other], other.aliases[self]

    def share_with(self, boxes: Iterable[Box]) -> None:
        """Let other boxes be this one, or whatever this one may be."""
        candidates = self.closure()
        for box in boxes:
            for other, blame in candidates.items():
                box.add_alias(other, blame)

    def closure(self) -> dict[Box, Blame]:
        return {self: frozenset(), **self.aliases}


_ALIASED = "This reads an object that may have been changed through another name or a list."


@dataclass(frozen=True)
class Iterating:
    """An iterator is working out its next item, so StopIteration does not simply pass."""

    is_generator: bool
    catchers: int
    """How many are outside it."""


@dataclass(frozen=True)
class Checkpoint:
    time: int
    trail: int
    depth: int
    nodes: int
    forks: int
    notes: int
    boxes: int
    facts: Facts


class Trace:
    outside: Outside
    gatherer: Gatherer
    float_errors: FloatErrors
    polling: Polling
    watcher: Watcher

    def __init__(
        self, discoveries: dict[Discovery, None], runtime: ModuleType, resolve: Callable[..., Any]
    ) -> None:
        self.discoveries, self.runtime, self.resolve = discoveries, runtime, resolve
        """What rewritten code calls, and what decides the meaning of a call."""
        self.for_calls = self.would_tailor = False
        self.target: Target = None
        self.is_lenient = False
        """Whether an export may drop messages, and treat a `raise` as it does an IndexError."""
        self.prologue, self.body = Block(), Block()
        self.builder = Builder(self.prologue, self._locate_node)
        self.builder.open_blocks.append(self.body)
        self.began = next(clock)
        self.trips: tuple[Value, ...] = ()
        """The indices of the enclosing graph loops."""
        self.exposure: Any = None
        self.journal: SetJournal | None = None
        self.trail: list[tuple[Box, Any]] = []
        self.facts: Facts = {}
        self.notes: list[Note] = []
        self.answers: dict[int, tuple[str, str] | None] = {}
        """By callee: how the resolver answered, and the name to show."""
        self.boxes: list[Box] = []
        """Those born on the path to this point."""
        self.contents: dict[Value, tuple[Dim | None, ...]] = {}
        """What is known of the elements of small integer arrays."""
        self.hints: Hints | None = None
        self.reshaped: list[tuple[int, int]] = []
        """For each assignment to `.shape`: when the handle was made, and when it was changed."""
        self.catchers: list[tuple[Any, ...] | None] = []
        """What each enclosing `try` catches, or None for a `finally`."""
        self.handling: list[Any] = []
        self.iterating: Iterating | None = None
        self.forks: list[Any] = []
        self.held_forks = 0
        """How many of them a scope or a checkpoint that is still in use may count on."""
        self.readers: list[set[Box]] = []
        self.generators: dict[Any, tuple[Box, int]] = {}
        """A generator cannot be rolled back: its steps are counted in a box, and in earnest."""
        self.unrollable: set[Symbol] = set()
        """The indices of the enclosing graph loops whose trip count is a constant."""
        self.could_unroll: set[Site] = set()
        """The loops to unroll, as a last resort, if the trace is refused."""
        self.could_pool: dict[PoolContainers, None] = {}
        """For the containers that have gone into a growing list or a hash table."""
        self.tests: set[Value] = set()
        """Of the branches so far."""
        self.could_use_twins = False
        self.unroll_factor = 1
        self.calls: list[Any] = []
        """Those of traced functions that are under way."""
        self.helpers: dict[CodeType, Any] = {}
        """The functions that have been large enough to be worth sharing."""
        self.loop_depth = self.twin_depth = self.steps = 0

    def knows(self, discovery: Discovery) -> bool:
        return discovery in self.discoveries

    def remember(self, *found: Discovery) -> bool:
        """Returns whether any is new."""
        count = len(self.discoveries)
        self.discoveries.update(dict.fromkeys(found))
        return len(self.discoveries) > count

    def discover(self, *found: Discovery) -> None:
        """Start again, unless earlier attempts have taught all this."""
        if self.remember(*found):
            raise Retrace

    def needs_journal(self) -> SetJournal:
        self.discover(ReplaySets())
        assert self.journal
        return self.journal

    def pool_instances(self, values: Iterable[Any]) -> None:
        """Start again with rows for the instances among these, if the program made any."""
        made = (it for it in values if isinstance(it, Box) and it.born and it.cls)
        self.discover(*(PoolInstances(it.cls) for it in made if it.cls.__module__ != "builtins"))

    def tailors(self) -> bool:
        """Whether to emit what only a call from Python needs, and what no file could hold."""
        self.would_tailor = True
        return self.for_calls

    @contextmanager
    def inside(self, iterating: Iterating | None) -> Iterator[None]:
        previous, self.iterating = self.iterating, iterating
        try:
            yield
        finally:
            self.iterating = previous

    def in_iterator(self, is_generator: bool) -> AbstractContextManager[None]:
        return self.inside(Iterating(is_generator, len(self.catchers)))

    def foresee(self, steps: float) -> None:
        """Refuse now what is sure to take far too many more steps."""
        if steps > 2 * MAX_STEPS:
            self.spend(MAX_STEPS)

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            refuse(
                f"Tracing this function takes more than {MAX_STEPS:,} steps.",
                "use loops over arrays in place of recursion and loops over Python containers.",
            )

    @contextmanager
    def noting_reads(self) -> Iterator[set[Box]]:
        self.readers.append(reads := set[Box]())
        try:
            yield reads
        finally:
            self.readers.pop()

    def turns_to_twins(self) -> bool:
        """Have the next attempt trace the twins of the calls back, if there is hope in that."""
        return self.could_use_twins and self.remember(TraceTwins())

    def _locate_node(self) -> Location | None:
        self.spend(STEPS_PER_NODE)
        return user_location()

    def checkpoint(self) -> Checkpoint:
        self.spend()
        self.held_forks = len(self.forks)
        depth, nodes = len(self.builder.open_blocks), len(self.builder.block.nodes)
        if depth > MAX_NESTING:
            refuse(
                f"Branches and loops that depend on the data nest more than {MAX_NESTING} deep.",
                "return early from a helper, or test several conditions in one `if`.",
                cls=NeedsConstants,
            )
        counts = len(self.trail), depth, nodes, len(self.forks), len(self.notes), len(self.boxes)
        return Checkpoint(next(clock), *counts, self.facts)

    def nodes_since(self, start: Checkpoint) -> list[Node]:
        first, *forks = self.builder.open_blocks[start.depth - 1 :]
        blocks = Block(nodes=first.nodes[start.nodes :]), *forks
        return [node for block in blocks for node in block.walk()]

    def undo(self, checkpoint: Checkpoint) -> dict[Box, Any]:
        """Take back the writes since a checkpoint, and return them."""
        if any(made < checkpoint.time < changed for made, changed in self.reshaped):
            refuse(
                "`.shape` is assigned in a branch or loop, to an array from before it.",
                "write `a = a.reshape(...)`.",
                cls=NeedsConstants,
            )
        writes = {box: box.content for box, _ in self.trail[checkpoint.trail :]}
        while len(self.trail) > checkpoint.trail:
            box, content = self.trail.pop()
            box.content = content
        self.facts = checkpoint.facts
        del self.builder.open_blocks[checkpoint.depth :], self.forks[checkpoint.forks :]
        del self.boxes[checkpoint.boxes :]
        return writes

    def rollback(self, checkpoint: Checkpoint) -> None:
        self.undo(checkpoint)
        self.builder.truncate(checkpoint.nodes)
        del self.notes[checkpoint.notes :]


active: ContextVar[Trace] = ContextVar("trace")
current = active.get


def rewritten_frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if SCOPE in frame.f_globals:
            yield frame
        frame = frame.f_back


def user_frames() -> Iterator[FrameType]:
    """From the innermost, without those of the models of library functions, which have no name."""
    return (frame for frame in rewritten_frames() if frame.f_globals["__function__"])


def user_frame() -> FrameType | None:
    return next(user_frames(), None)


def user_location() -> Location | None:
    frame = user_frame()
    return frame and Location(
        frame.f_code.co_filename, frame.f_lineno, frame.f_globals["__function__"]
    )


def current_site() -> Site:
    return tuple((id(frame.f_code), frame.f_lasti) for frame in rewritten_frames())


def note(kind: str, text: str) -> None:
    current().notes.append(Note(user_location(), kind, text))


def refuse(
    reason: str, fix: str = "", *details: str, cls: type[ConversionError] = ConversionError
) -> NoReturn:
    raise cls(reason, fix, user_location(), details)
