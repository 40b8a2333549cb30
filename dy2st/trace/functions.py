"""Turns the user's functions into ones that the tracer can run."""

from __future__ import annotations

import ast
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from types import CodeType, FrameType, FunctionType
from typing import Any

import gast

from dy2st.rewrite import stages
from dy2st.rewrite.probes import PlaceProbes
from dy2st.rewrite.source import class_name_of, definition_of
from dy2st.rewrite.yields import PushProtectedYields, PushYields, yields_as_calls
from dy2st.support.settings import deep_recursion
from dy2st.trace.discoveries import PushItems
from dy2st.trace.libraries import is_library
from dy2st.trace.probes import is_probing
from dy2st.trace.state import SCOPE, Box, current
from dy2st.trace.values.kinds import Bound, unsupported

_CONSTANT_DEFAULTS = (bool, int, float, str)
_ORIGINAL = "__original__"
_compiled: dict[tuple[CodeType, str, bool, bool, bool], tuple[CodeType, str, str]] = {}


class Partial(Bound):
    cls: Any = partial


@dataclass(eq=False)
class Unconverted:
    """A function from outside. It is rewritten when it is first called."""

    original: FunctionType
    closure: list[Box]
    lift_attribute: Callable[[str], Any]
    cls = FunctionType

    @cached_property
    def converted(self) -> FunctionType:
        return self._convert(inline_yield=False)

    @cached_property
    def with_callback(self) -> FunctionType:
        """A generator function that takes a function first, and calls it in place of yielding."""
        return self._convert(inline_yield=True)

    def _convert(self, inline_yield: bool) -> FunctionType:
        original = self.original
        pushes = current().knows(PushItems(original.__code__))
        code, runtime, maker = _compile(original, inline_yield, pushes)
        is_model = _is_hidden(original.__globals__.get("__name__", ""))
        namespace: dict[str, Any] = {
            SCOPE: original.__globals__,
            _ORIGINAL: original.__code__,
            "__function__": "" if is_model else original.__code__.co_name,
            runtime: current().runtime,
        }
        exec(code, namespace)
        function = namespace[maker](*self.closure)
        function.__qualname__ = original.__qualname__
        defaults = (*(original.__defaults__ or ()), *(original.__kwdefaults__ or {}).values())
        if is_model and all(type(it) in _CONSTANT_DEFAULTS or it is None for it in defaults):
            function.__defaults__ = original.__defaults__  # a library's never change
            function.__kwdefaults__ = original.__kwdefaults__
            return function
        if original.__defaults__:
            function.__defaults__ = self.lift_attribute("__defaults__")
        if original.__kwdefaults__:
            function.__kwdefaults__ = self.lift_attribute("__kwdefaults__").content
        return function


def _is_hidden(module: str) -> bool:
    """Whether a module's frames stay out of messages."""
    return is_library(module) or module.startswith(
        ("dy2st.trace.", "dy2st.library.", "dy2st.support.")
    )


def _compile(function: FunctionType, inline_yield: bool, pushes: bool) -> tuple[CodeType, str, str]:
    code = function.__code__
    has_probes = is_probing() and not _is_hidden(function.__globals__.get("__name__", ""))
    if (key := (code, code.co_filename, inline_yield, pushes, has_probes)) not in _compiled:
        definition = definition_of(function)
        if isinstance(definition, ast.AsyncFunctionDef):
            unsupported("An `async` function")
        module = ast.Module([yields_as_calls(definition) if inline_yield else definition], [])
        first: list[Any] = [
            PushYields if pushes else PushProtectedYields,
            *[PlaceProbes] * has_probes,
        ]
        *_, (_, tree, context) = stages(module, True, class_name_of(code), code.co_freevars, first)
        with deep_recursion():
            compiled = compile(gast.gast_to_ast(tree), code.co_filename, "exec", dont_inherit=True)
        _compiled[key] = compiled, context.runtime, tree.body[0].name
    return _compiled[key]


def _namespace() -> dict[str, Any]:
    """That of the rewritten function which is being traced."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    return next(frame.f_globals for frame in frames if SCOPE in frame.f_globals)


def is_own_frame(frame: FrameType) -> bool:
    """Whether Python has this frame too, so that it is not one of the rewriter's blocks."""
    return is_own_code(frame.f_code, frame.f_globals)


def is_own_code(code: CodeType, namespace: dict[str, Any]) -> bool:
    name, original = code.co_name, namespace[_ORIGINAL]
    names = {code.co_name for code in (original, *_descendants(original))}
    return name in names or name.startswith("lambda_")


def push_instead() -> None:
    """Trace again with this function's generators as streams, unless that has been tried."""
    current().discover(PushItems(_namespace()[_ORIGINAL]))


def original_of(function: FunctionType) -> tuple[CodeType, list[Box]]:
    """Python's own code for a function that was defined while tracing, and its cells' boxes."""
    traced = function.__code__
    candidates = [
        code
        for code in _descendants(function.__globals__[_ORIGINAL])
        if _signature(code) == _signature(traced)
        and (code.co_name == traced.co_name or _is_same_lambda(code, traced))
    ]
    contents = (cell.cell_contents for cell in function.__closure__ or ())
    boxes = {box.label: box for box in contents if isinstance(box, Box)}
    if len(candidates) != 1 or not boxes.keys() >= set(candidates[0].co_freevars):
        unsupported("Handing this closure out", "define it outside the static function.")
    return candidates[0], [boxes[name] for name in candidates[0].co_freevars]


def original_constants() -> Iterator[Any]:
    """Those of Python's own code for the function that is being traced."""
    original = _namespace()[_ORIGINAL]
    return (it for code in (original, *_descendants(original)) for it in code.co_consts)


def _descendants(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _descendants(constant)


def _signature(code: CodeType) -> tuple[Any, ...]:
    return code.co_firstlineno, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _is_same_lambda(original: CodeType, traced: CodeType) -> bool:
    """Rewritten code keeps the positions of the expressions that it came from."""

    def starts(code: CodeType) -> set[tuple[Any, Any]]:
        places = (place for part in (code, *_descendants(code)) for place in part.co_positions())
        return {(line, column) for line, _, column, _ in places if column}

    return original.co_name == "<lambda>" and bool(starts(original) & starts(traced))
