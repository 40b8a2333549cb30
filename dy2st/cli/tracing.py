"""Traces the call that FILE:FUNC, `--input` and `--grad` describe."""

from __future__ import annotations

import inspect
import operator
import re
from argparse import Namespace
from collections.abc import Callable, Sequence
from types import FunctionType, ModuleType
from typing import Any

import dy2st
from dy2st.cli.console import Failure, UsageError
from dy2st.cli.inputs import Member, parse_input, stand_in
from dy2st.cli.targets import Target
from dy2st.function import StaticFunction
from dy2st.program import Program
from dy2st.spec import InputSpec


def traced(target: Target, options: Namespace) -> Program:
    static, args, kwargs = example_call(target, options)
    program, _ = static._program(*args, **kwargs)
    if options.grad is not None:
        program.graph.name = f"grad_{program.graph.name}"
    return program


def example_call(
    target: Target, options: Namespace
) -> tuple[StaticFunction, list[Any], dict[str, Any]]:
    if not target.name:
        raise UsageError(f"name the function, as {options.target}:FUNC")
    inputs = [parse_input(text) for text in options.input]
    module = target.load()
    function = _callable(module, target)
    inputs = inputs or [("", spec) for spec in getattr(function, "_input_spec", ()) if spec]
    inputs = [(n, _member(module, v.name) if isinstance(v, Member) else v) for n, v in inputs]
    call = _bind(function, target.name, inputs)

    specs = [value if isinstance(value, InputSpec) else None for value in call.args]
    static = StaticFunction(function, specs)
    if options.grad is not None:
        static = dy2st.grad(static, _argnums(options.grad, len(call.args)))
    return (
        static,
        list(map(_argument, call.args)),
        {k: _argument(v) for k, v in call.kwargs.items()},
    )


def _member(module: ModuleType, name: str) -> Any:
    try:
        return operator.attrgetter(name)(module)
    except AttributeError:
        raise UsageError(f"{module.__file__} does not define {name}") from None


def _callable(module: ModuleType, target: Target) -> Callable[..., Any]:
    """What a name stands for. A method is bound to an instance made with no arguments."""
    found = _member(module, target.name)
    if not callable(found):
        raise UsageError(f"{target.name} is not a function, but {type(found).__name__}")
    owner_name, _, name = target.name.rpartition(".")
    owner = _member(module, owner_name) if owner_name else None
    if not isinstance(owner, type):
        return found
    if not isinstance(inspect.getattr_static(owner, name), FunctionType | StaticFunction):
        return found
    try:
        return getattr(owner(), name)
    except Exception as error:
        advice = f"Make an instance in the module, and name it as {target.file}:INSTANCE.{name}"
        raise Failure(f"{owner_name}() raised {type(error).__name__}: {error}\n{advice}") from None


def _bind(
    function: Callable[..., Any], name: str, inputs: Sequence[tuple[str, Any]]
) -> inspect.BoundArguments:
    try:
        signature = inspect.signature(function)
    except ValueError:
        raise UsageError(f"{name} is not written in Python") from None
    try:
        return signature.bind(*(v for k, v in inputs if not k), **{k: v for k, v in inputs if k})
    except TypeError as error:
        raise UsageError(f"--input does not fit {name}{signature}: {error}") from None


def _argnums(text: str, count: int) -> int | tuple[int, ...]:
    parts = text.split(",")
    if not all(re.fullmatch("[0-9]{1,4}", part) and int(part) < count for part in parts):
        raise UsageError(f"--grad takes positions below {count}, such as 0 or 0,2, not {text!r}")
    return tuple(map(int, parts)) if len(parts) > 1 else int(text)


def _argument(value: Any) -> Any:
    return stand_in(value) if isinstance(value, InputSpec) else value
