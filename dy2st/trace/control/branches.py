"""Branches and exceptions: tracing both sides of a test, and joining them again.

An exception that nothing catches ends its path with a `check`. One that a `try` may catch is a
value instead, and the rest of the `try` body is traced inside the branch that did not raise: a
*fork*, which stays open until the enclosing block ends. So that forks do not nest without
bound, a run of them is gathered into one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, ParamSpec, TypeAlias, TypeVar

from dy2st.errors import ConversionError
from dy2st.graph.ir import Block, Constant, Value
from dy2st.graph.ops.control import FALSE, Refusal, check, if_
from dy2st.graph.ops.elementwise import equal, logical_not
from dy2st.graph.scopes import expose
from dy2st.graph.types import StackType
from dy2st.program import recipe_steps
from dy2st.trace.discoveries import Site
from dy2st.trace.exits import exit_with
from dy2st.trace.merge.select_input import Arm, Merge, Sample
from dy2st.trace.state import (
    UNBOUND,
    UNDEFINED,
    Box,
    Checkpoint,
    Iterating,
    Raised,
    Unreachable,
    current,
    current_site,
    user_location,
)
from dy2st.trace.values.facts import assume, known, options_of
from dy2st.trace.values.kinds import Choice, Deferred, Scalar, alternatives, exception, narrow

Thunk: TypeAlias = Callable[[], Any]
Outcome: TypeAlias = tuple[Any, Any] | None
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

MAX_FORKS = 8


class Local(Box):
    """A variable of the traced program."""

    unbound: tuple[type[Exception], str] = (
        UnboundLocalError,
        "cannot access local variable {!r} where it is not associated with a value",
    )

    def __init__(self, name: str, content: Any = UNBOUND) -> None:
        super().__init__(content, name)

    @property
    def value(self) -> Any:
        content = narrow(self.get())
        if content is UNBOUND or (isinstance(content, Choice) and _may_be(content, UNBOUND)):
            cls, text = self.unbound
            require(logical_not(is_option(content, UNBOUND)), cls, text.format(self.label))
            content = narrow(content)
        if isinstance(content, Scalar) and content.value.type.python and content.dtype == bool:
            return test.data if isinstance(test := known(content.value), Constant) else content
        return content

    @value.setter
    def value(self, content: Any) -> None:
        self.set(content)

    @value.deleter
    def value(self) -> None:
        self.value  # noqa: B018 - an unbound name cannot be deleted
        self.set(UNBOUND)

    def assign(self, content: Any) -> Any:
        self.set(content)
        return content


def _may_be(choice: Choice, constant: Any) -> bool:
    return any(option is constant for _, option in alternatives(choice))


def is_option(value: Any, constant: Any) -> Value:
    """Whether a value is this very constant, as a test that narrows a Choice."""
    value = narrow(value)
    if not isinstance(value, Choice):
        return Constant(value is constant)
    tags = [tag for tag, option in alternatives(value) if option is constant]
    return equal(value.tag, tags[0]) if tags else FALSE


@dataclass
class Fork:
    test: Value
    site: Site
    time: int
    arms: list[Arm]
    taken: Arm
    opened: Checkpoint


class AnyError(BaseException):
    """Stands for the class of an exception from plain Python, which only the run will tell."""


def is_caught(error: Any, skipped: int = 0) -> bool:
    """By any enclosing `try` but the `skipped` outermost ones."""
    options = [o for _, o in alternatives(error)] if isinstance(error, Choice) else [error]
    for classes in current().catchers[skipped:]:
        for option in options:
            if classes is None or option.cls is AnyError or issubclass(option.cls, classes):
                return True
    return False


def _completed(error: Any, context: Any, iterating: Iterating | None) -> Any:
    """An exception as Python leaves it, given what was being handled and where it was raised."""
    if isinstance(error, Choice):
        parts = (
            o if o in (None, UNDEFINED) else _completed(o, context, iterating)
            for o in error.options
        )
        return replace(error, options=tuple(parts))
    if context is not None and current().tailors():
        error = Deferred(error.cls, recipe_steps.with_context, (error, context))
    if iterating and issubclass(error.cls, StopIteration):
        if is_caught(error, iterating.catchers):
            return error
        if not iterating.is_generator:
            reason = "StopIteration from this call would silently end the iterator around it."
            refuse_unless(FALSE, reason, "give `next` a default, and use a `for` loop.")
        replacement = _completed(
            exception(RuntimeError, "generator raised StopIteration"), error, None
        )
        return Deferred(RuntimeError, recipe_steps.with_cause, (replacement, error))
    return error


def emit_check(ok: Value, error: Any, implicit: bool) -> None:
    recipe, operands = exit_with(error)
    check(ok, *operands, error=recipe, implicit=implicit or current().is_lenient)


def require(ok: Value, cls: type[BaseException], *args: Any) -> None:
    """Raise `cls(*args)` in the traced program unless `ok`."""
    trace, ok, error = current(), known(ok), exception(cls, *args)

    def raising() -> None:
        raise Raised(error)

    if isinstance(ok, Constant) or trace.handling or is_caught(error):
        branch(ok, lambda: None, raising)
    else:
        emit_check(ok, error, implicit=True)
        assume(ok, True)


def run_scope(function: Thunk) -> Outcome:
    """Run the code of one block, then close the forks that it left open."""
    trace = current()
    depth = trace.held_forks = len(trace.forks)
    outcome: Outcome = None
    try:
        outcome = function(), None
    except Raised as raised:
        error = _completed(raised.exception, raised.context, raised.iterating)
        if is_caught(error):
            outcome = UNDEFINED, error
        else:
            with trace.builder.at(raised.location):
                emit_check(FALSE, error, raised.implicit)
    except Unreachable:
        pass
    while len(trace.forks) > depth:
        outcome = _close_fork(outcome)
    return outcome


def _close_fork(outcome: Outcome) -> Outcome:
    trace = current()
    fork = trace.forks.pop()
    fork.taken.outcome, fork.taken.facts = outcome, trace.facts
    fork.taken.writes = trace.undo(fork.opened)
    return _join(fork.test, fork.arms, fork.time, fork.site)


def leaves_few_forks(operation: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For an operation whose checkpoints end with it. A long run of forks before it becomes one."""

    @wraps(operation)
    def guarded(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        trace = current()
        held = trace.held_forks
        try:
            if len(trace.forks) - held > MAX_FORKS:
                _gather_forks(trace.forks[held:])
                trace.held_forks = held
            return operation(*args, **kwargs)
        finally:
            trace.held_forks = held

    return guarded


def _gather_forks(forks: list[Fork]) -> None:
    """Join the paths that have raised, and go on as before in a single fork on none having."""
    trace, first = current(), forks[0]
    if trace.builder.open_blocks[-len(forks) :] != [fork.taken.block for fork in forks]:
        return
    written = [box for fork in forks for arm in fork.arms for box in arm.writes]
    written += [box for box, _ in trace.trail[first.opened.trail :]]
    contents, facts = {box: box.content for box in written}, trace.facts
    boxes, values = trace.boxes[first.opened.boxes :], list[Value]()
    made = [fork.taken.block.defined() for fork in forks]
    outcome: Outcome = UNDEFINED, None
    for fork in reversed(forks):
        values[:0] = (value for value in made.pop() if not isinstance(value.type, StackType))
        outcome, block = _close_fork(outcome), fork.taken.block
        expose(next(it for it in trace.builder.block.nodes if block in it.blocks), block, values)
    trace.held_forks = len(trace.forks)
    proceed(outcome)
    trace.forks[-1].time = first.time  # what the joins made is seen only by the paths that raised
    for box, content in contents.items():
        box.set(content)
    trace.facts = trace.facts | facts
    trace.boxes += boxes


def run_arm(block: Block, function: Thunk) -> Arm:
    trace = current()
    start = trace.checkpoint()
    try:
        trace.builder.open_blocks.append(block)
        arm = Arm(block, outcome=run_scope(function))
        arm.facts = trace.facts
    finally:
        writes = trace.undo(start)
    arm.writes = writes
    return arm


def _resume(arm: Arm) -> None:
    for box, content in arm.writes.items():
        box.set(content)
    current().facts = arm.facts


@contextmanager
def inside(arm: Arm) -> Iterator[None]:
    """Go back to the end of a path, to emit more there."""
    trace = current()
    start = trace.checkpoint()
    trace.builder.open_blocks.append(arm.block)
    _resume(arm)
    try:
        yield
    finally:
        trace.undo(start)


@leaves_few_forks
def branch(test: Value, on_true: Thunk, on_false: Thunk) -> Any:
    test, trace = known(test), current()
    if isinstance(test, Constant):
        return on_true() if test.data else on_false()

    def side(outcome: bool, function: Thunk) -> Arm:
        def assuming() -> Any:
            assume(test, outcome)
            return function()

        return run_arm(Block(), assuming)

    time, site = trace.checkpoint().time, current_site()
    trace.tests.add(test)
    arms = [side(True, on_true), side(False, on_false)]
    for taken, other in (arms, arms[::-1]):
        if taken.outcome and taken.outcome[1] is None and _surely_raises(other):
            trace.forks.append(Fork(test, site, time, arms, taken, trace.checkpoint()))
            trace.builder.open_blocks.append(taken.block)
            _resume(taken)
            return taken.outcome[0]
    return proceed(_join(test, arms, time, site))


def _surely_raises(arm: Arm) -> bool:
    error = arm.outcome and arm.outcome[1]
    if not isinstance(error, Choice):
        return error is not None
    tags = arm.facts.get(error.tag, range(len(error.options)))
    return all(option is not None for tag, option in enumerate(error.options) if tag in tags)


def proceed(outcome: Outcome) -> Any:
    """Go on after a block, on the paths that did not raise."""
    if outcome is None:
        raise Unreachable
    value, error = outcome

    def raising() -> None:
        raise Raised(narrow(error), implicit=False)

    branch(is_option(error, None), lambda: None, raising)
    return value


def _join(test: Value, arms: list[Arm], time: int, site: Site) -> Outcome:
    builder = current().builder
    alive = [arm for arm in arms if arm.outcome is not None]
    if len(alive) < 2:
        # The path that goes on needs no block, and nothing needs merging.
        _emit_raising(test, [Block() if arm in alive else arm.block for arm in arms])
        for arm in alive:
            builder.splice(arm.block)
            _resume(arm)
        return alive[0].outcome if alive else None
    merge = Merge(time, site)
    for box in {box: None for arm in arms for box in arm.writes if box.born < time}:
        merge.add_box(box, arms)
    for part in range(2):
        merge.add(part, None, (Sample(arm, arm.outcome[part]) for arm in arms))  # type: ignore[index]
    layout = merge.layout()
    for arm in arms:
        with inside(arm):
            arm.block.results = layout.pack(merge.values_in(arm))
    needed = any(arm.block.nodes or arm.block.results for arm in arms)
    blocks = [arm.block for arm in arms]
    merged = layout.unpack(
        builder.append(if_, [test], layout.types(), blocks=blocks).outputs if needed else []
    )
    for box, content in merged.items():
        if isinstance(box, Box):
            box.set(content)
    return merged[0], merged[1]


def _emit_raising(test: Value, blocks: list[Block]) -> None:
    builder = current().builder
    nodes = [node for block in blocks for node in block.nodes]
    if len(nodes) == 1 and nodes[0].op is check:
        nodes[0].inputs[0] = test if blocks[1].nodes else logical_not(test)
        builder.block.nodes.append(nodes[0])
    else:
        builder.append(if_, [test], [], blocks=blocks)


def split(value: Value, function: Thunk, options: Sequence[Any] | None = None) -> Any:
    """Trace `function` once for each value that a tag or a small int can have."""
    first, *others = options or options_of(value) or ()

    def chosen() -> Any:
        assume(value, first)
        return function()

    if not others:
        return chosen()
    return branch(equal(value, first), chosen, lambda: split(value, function, others))


def attempt(body: Thunk, classes: tuple[Any, ...] | None, is_read: bool = False) -> Any:
    """Run the body of a `try`. Returns None, an exception, or a Choice of those."""
    trace = current()
    was_read, trace.watcher.reads_errors = trace.watcher.reads_errors, is_read
    trace.watcher.reads_errors |= was_read
    trace.catchers.append(classes)
    try:
        with trace.polling.protecting(classes):
            outcome = run_scope(body)
    finally:
        trace.catchers.pop()
        trace.watcher.reads_errors = was_read
    if outcome is None:
        raise Unreachable
    return outcome[1]


def handle(error: Any, body: Thunk) -> None:
    """Run a handler, or the end of a `finally`, whose error is None on some paths."""
    handling = current().handling
    handling.append(error)
    try:
        body()
    finally:
        handling.pop()


def refuse_unless(ok: Value, reason: str, fix: str, cls: type = ConversionError) -> None:
    """A refusal that only some data brings about, so that it has to wait until run time."""
    if known(ok) != Constant(True):
        check(known(ok), error=Refusal(reason, fix, user_location(), cls), implicit=True)
