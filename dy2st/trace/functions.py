"""Turns the user's functions into ones that the tracer can run."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from types import CodeType, FunctionType
from typing import Any

import gast

from dy2st.rewrite import deep_recursion, stages
from dy2st.rewrite.source import class_name_of, definition_of
from dy2st.trace.state import SCOPE, Box
from dy2st.trace.values import unsupported

_compiled: dict[tuple[CodeType, str], tuple[CodeType, str, str]] = {}


@dataclass(eq=False)
class Unconverted:
    """A function from outside. It is rewritten when it is first called."""

    original: FunctionType
    closure: list[Box]
    lift_attribute: Callable[[str], Any]
    cls = FunctionType

    @cached_property
    def converted(self) -> FunctionType:
        original = self.original
        code, runtime, maker = _compile(original)
        namespace = {
            SCOPE: original.__globals__,
            "__function__": original.__code__.co_name,
            "__package__": original.__globals__.get("__package__"),
            runtime: import_module("dy2st.trace.runtime"),
        }
        exec(code, namespace)
        function = namespace[maker](*self.closure)
        if original.__defaults__:
            function.__defaults__ = self.lift_attribute("__defaults__")
        if original.__kwdefaults__:
            function.__kwdefaults__ = self.lift_attribute("__kwdefaults__").content
        return function


def _compile(function: FunctionType) -> tuple[CodeType, str, str]:
    code = function.__code__
    if (code, code.co_filename) not in _compiled:
        definition = definition_of(function)
        if isinstance(definition, ast.AsyncFunctionDef):
            unsupported("An `async` function")
        module = ast.Module([definition], [])
        *_, (_, tree, context) = stages(module, True, class_name_of(code), code.co_freevars)
        with deep_recursion():
            compiled = compile(gast.gast_to_ast(tree), code.co_filename, "exec", dont_inherit=True)
        _compiled[code, code.co_filename] = compiled, context.runtime, tree.body[0].name
    return _compiled[code, code.co_filename]
