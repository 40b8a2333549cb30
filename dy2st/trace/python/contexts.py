"""The `with` statement, whose body arrives as a function of the entered value."""

from __future__ import annotations

import contextlib
import dis
import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import TracebackType
from typing import Any

import numpy as np

from dy2st.graph.ops.elementwise import logical_not
from dy2st.graph.types import BOOL, INT, OBJECT
from dy2st.program import reads
from dy2st.program.error_state import KINDS, LOUD_ACTIONS, covers_numpy
from dy2st.trace.boundary.effects import call_library
from dy2st.trace.boundary.foreign import is_foreign
from dy2st.trace.boundary.outside import from_outside
from dy2st.trace.callbacks import call_host
from dy2st.trace.calls import FAMILIES, call
from dy2st.trace.concrete import to_plain
from dy2st.trace.control.branches import (
    Local,
    attempt,
    branch,
    handle,
    is_option,
    refuse_unless,
    require,
)
from dy2st.trace.discoveries import FilterWarnings
from dy2st.trace.exits import Rebuildable
from dy2st.trace.functions import Unconverted
from dy2st.trace.python.iteration import HasItems, Indexed
from dy2st.trace.python.objects import HasAttributes, special_method
from dy2st.trace.python.truth import truth
from dy2st.trace.state import UNDEFINED, Raised, current, refuse
from dy2st.trace.values.kinds import (
    Composite,
    Opaque,
    class_of,
    fail,
    implements,
    narrow,
    new_dict,
    pick,
    run_at_trace_time,
    unsupported,
    wrap,
)

_DECORATED = contextlib.contextmanager(iter).__code__
"""The code of every function that `contextmanager` makes."""
_IN_ERROR_STATE = np.errstate()(iter).__code__  # type: ignore[attr-defined]


@dataclass(frozen=True, eq=False)
class Manager(Composite):
    """A library's context manager: `run(body, *args)` is the whole statement."""

    cls: type
    run: Callable[..., None]
    args: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Traceback(HasAttributes, Rebuildable):
    """A graph keeps no frames, so all that a program can learn of one is that it is there."""

    cls = TracebackType

    def look_up(self, name: str) -> Any:
        unsupported("Looking into a traceback", "do that outside the static function.")

    def as_recipe(self, writer: Any) -> Any:
        unsupported("Handing a traceback on", "let the exception leave the static function.")


def _protected(
    body: Callable[[], Any],
    catches: Any,
    leave: Callable[[], Any],
    swallows: Callable[[Any], Any],
    is_read: bool = False,
) -> None:
    error = attempt(body, catches, is_read)

    def failed(error: Any) -> None:
        def raise_again() -> None:
            raise Raised(error, implicit=False)

        branch(truth(swallows(error)), lambda: None, raise_again)

    def handler() -> None:
        handle(error, lambda: call(failed, narrow(error)))

    def finished() -> None:
        leave()

    branch(is_option(error, None), finished, handler)


def _reads_error(leave: Any) -> bool:
    """Whether an `__exit__` uses its exception, as a parameter of its own or among `*args`."""
    if (code := getattr(leave, "__code__", None)) is None:
        return True
    names = code.co_varnames[min(code.co_argcount, 2) :][:1]
    used = (step.argval for step in dis.get_instructions(code))
    return any(name in (it if isinstance(it, tuple) else (it,)) for it in used for name in names)


def _with_foreign(manager: Opaque, body: Any) -> None:
    """The `as` name is the manager itself, which is checked if the body reads it."""
    current().outside.has_effects = True
    is_itself = call_library(reads.enter, (manager,), {}, [BOOL])[0]
    if any(step.argval == body.__code__.co_varnames[0] for step in dis.get_instructions(body)):
        reason = f"Entering a {manager.cls.__name__} gives another object."
        refuse_unless(is_itself, reason, "put the `with` around the call of the static function.")

    def leave(error: Any = None) -> Any:
        return wrap(call_library(reads.leave, (manager, error), {}, [BOOL])[0])

    _protected(lambda: call(body, manager), None, leave, leave)


def with_block(manager: Any, body: Any) -> None:
    if isinstance(manager, Manager):
        return manager.run(body, *manager.args)
    enter, leave = (special_method(manager, name) for name in ("__enter__", "__exit__"))
    if (
        (enter is None or leave is None)
        and is_foreign(manager)
        and hasattr(manager.cls, "__exit__")
    ):
        return _with_foreign(manager, body)
    if enter is None or leave is None:
        name = class_of(manager).__name__
        if not hasattr(class_of(manager), "__exit__"):
            fail(TypeError, f"'{name}' object does not support the context manager protocol")
        unsupported(f"`with` on a {name}")
    entered = call(enter)
    _protected(
        lambda: call(body, entered),
        None,
        lambda: call(leave, None, None, None),
        lambda error: call(leave, call(type, error), error, Traceback()),
        _reads_error(class_of(manager).__exit__),  # type: ignore[attr-defined]
    )


def _modes(all: Any = None, **modes: Any) -> dict[str, str]:
    """The options of `np.seterr`, as the mode that they give each kind."""
    every, *given = to_plain((all, *modes.values()), force=True)
    run_at_trace_time(
        np.seterr, every, **dict(zip(modes, given))
    )  # for its errors: `run_at_trace_time` undoes it
    pairs = (*((kind, every) for kind in KINDS), *zip(modes, given))
    return {kind: mode for kind, mode in pairs if mode is not None}


def _with_error_state(body: Any, options: tuple[tuple[str, Any], ...]) -> None:
    with current().float_errors.overriding(dict(map(pick, pick(options)))):
        call(body, None)


@implements(np.errstate)
def _errstate(*, call: Any = UNDEFINED, **modes: Any) -> Manager:
    """The state is known while tracing, so that a block that only ignores errors costs nothing."""
    options = _modes(**modes) | ({} if call is UNDEFINED else {"call": call})
    return Manager(np.errstate, _with_error_state, (tuple(options.items()),))


if hasattr(np, "_no_nep50_warning"):  # NumPy's own source used it until 2.2
    implements(np._no_nep50_warning)(_errstate)


def _call_in_error_state(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`function` was made by `np.errstate` as a decorator."""
    state = inspect.getclosurevars(function).nonlocals["self"]
    if callable(state._call) or hasattr(state._call, "write"):
        unsupported("np.errstate(call=...) as a decorator", "use it in a `with` statement.")
    modes = _modes(**{kind: getattr(state, f"_{kind}") for kind in ("all", *KINDS)})
    with current().float_errors.overriding(modes):
        return call(from_outside(function.__wrapped__, function.__name__), *args, **kwargs)


class _Caller:
    """Through this, a guard reads the error state."""

    modes = property(lambda _: tuple(map(np.geterr().__getitem__, KINDS)))


@implements(np.geterr)
def _geterr() -> Any:
    errors, outside = current().float_errors, current().outside
    caller = _Caller()
    modes = outside.attribute(outside.root(caller, "np.geterr()"), caller, "modes", "np.geterr()")
    return new_dict(
        {
            kind: errors.overrides.get(kind) or pick(errors.settings[kind].get()) or mode
            for kind, mode in zip(KINDS, modes)
        }
    )


@implements(np.seterr)
def _seterr(all: Any = None, *others: Any, **modes: Any) -> Any:
    errors, before = current().float_errors, _geterr()
    if errors.overrides:
        refuse("np.seterr is called inside np.errstate.", "use a second np.errstate instead.")
    modes = _modes(all, **dict(zip(KINDS, others)), **modes)
    for kind, mode in modes.items():
        errors.settings[kind].set(mode)
    errors.is_idle = False
    call_host(np.seterr, (), modes)
    return before


def _expect_action(action: Any, category: Any = Warning) -> None:
    """A filter of the program's own may bring NumPy's warnings to its notice."""
    action, category = to_plain((action, category), force=True)
    if action in LOUD_ACTIONS and covers_numpy(category):
        current().discover(FilterWarnings(action))
    current().float_errors.own_actions |= {action} - {None}


@implements(warnings.simplefilter)
def _simple_filter(action: Any, category: Any = Warning, *args: Any, **kwargs: Any) -> None:
    _expect_action(action, category)
    call_library(warnings.simplefilter, (action, category, *args), kwargs)


@implements(warnings.filterwarnings)
def _filter(
    action: Any, message: Any = "", category: Any = Warning, *args: Any, **kwargs: Any
) -> None:
    _expect_action(action, category)
    call_library(warnings.filterwarnings, (action, message, category, *args), kwargs)


@implements(contextlib.nullcontext, takes_choices=True)
def _null_context(enter_result: Any = None) -> Manager:
    return Manager(contextlib.nullcontext, call, (enter_result,))


def _suppressing(body: Any, classes: tuple[type, ...]) -> None:
    _protected(
        lambda: call(body, None), classes, lambda: None, lambda e: call(isinstance, e, classes)
    )


@implements(contextlib.suppress)
def _suppress(*classes: Any) -> Manager:
    return Manager(contextlib.suppress, _suppressing, (to_plain(classes),))


@dataclass(frozen=True, eq=False)
class _Record(HasItems, Rebuildable):
    """The list of `catch_warnings(record=True)`, which can be counted or handed on."""

    log: Opaque
    cls = list

    def indexed(self) -> Indexed:
        return Indexed(
            lambda: call_host(len, (self.log,), {}, [INT])[0],
            lambda _: unsupported(
                "Reading a recorded warning", "return the list, and read it then."
            ),
        )

    def as_recipe(self, writer: Any) -> Any:
        return writer.write(self.log)


def _catching_warnings(body: Any, named: tuple[tuple[str, Any], ...]) -> None:
    options, errors = dict(map(pick, pick(named))), current().float_errors
    outer_actions = errors.own_actions
    _expect_action(options.get("action"), options.get("category", Warning))
    if options["record"]:
        _expect_action("always")
    saved = Opaque(call_library(warnings.catch_warnings, (), options, [OBJECT])[0], object)

    def restore(error: Any = None) -> bool:
        call_library(warnings.catch_warnings.__exit__, (saved, None, None, None), {})
        return False

    (log,) = call_library(warnings.catch_warnings.__enter__, (saved,), {}, [OBJECT])
    entered = _Record(Opaque(log, list)) if options["record"] else None
    try:
        _protected(lambda: call(body, entered), None, restore, restore)
    finally:
        errors.own_actions = outer_actions


@implements(warnings.catch_warnings)
def _catch_warnings(*, record: Any = False, **options: Any) -> Manager:
    record = bool(to_plain(record, force=True))
    return Manager(
        warnings.catch_warnings, _catching_warnings, ((("record", record), *options.items()),)
    )


def _around_yield(body: Any, generator: Any, args: Any, named: Any) -> None:
    """The generator runs as a function, and the body runs where it yields."""
    yielded = Local("the manager's state", False)

    def at_yield(value: Any) -> None:
        require(logical_not(truth(yielded.value)), RuntimeError, "generator didn't stop")
        yielded.set(True)
        call(body, value)

    call(generator.with_callback, at_yield, *args, **dict(map(pick, named)))
    require(truth(yielded.value), RuntimeError, "generator didn't yield")


def _decorated_generator(function: Any, /, *args: Any, **kwargs: Any) -> Manager:
    generator = from_outside(function.__wrapped__, function.__name__)
    if not (isinstance(generator, Unconverted) and inspect.isgeneratorfunction(generator.original)):
        unsupported(f"The context manager `{function.__name__}`")
    arguments = (generator, args, tuple(kwargs.items()))
    return Manager(contextlib.AbstractContextManager, _around_yield, arguments)


def _stand_in(function: Any) -> Callable[..., Any] | None:
    if (code := getattr(function, "__code__", None)) is _IN_ERROR_STATE:
        return partial(_call_in_error_state, function)
    return partial(_decorated_generator, function) if code is _DECORATED else None


FAMILIES.append(_stand_in)
