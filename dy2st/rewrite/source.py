"""Finds the syntax tree of a live function, and makes sure that it is what Python runs."""

from __future__ import annotations
import __future__

import ast
import bisect
import copy
import dis
import inspect
import linecache
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from types import CodeType, FunctionType
from typing import Any

from dy2st.errors import ConversionError, Location
from dy2st.rewrite.notebooks import texts_under_magics
from dy2st.support.settings import deep_recursion, no_warnings

_PADDING = ("PUSH_NULL", "EXTENDED_ARG", "NOP")


def definition_of(function: FunctionType) -> ast.FunctionDef:
    """The function's definition, whose parts are shared. A lambda's has the form of a `def`."""
    return definition_and_text(function)[0]


def definition_and_text(function: FunctionType) -> tuple[ast.FunctionDef, str | bytes]:
    code = function.__code__
    location, has_text = Location.of(code), False
    with deep_recursion(), no_warnings():  # Python gave them when it compiled the file
        for text in filter(None, _texts(function)):
            has_text = code.co_filename != "<string>"  # that is any `eval`, and also `python -c`
            for node in _candidates(text, code):
                if _is_source_of(_as_imported(node, function, text), code):
                    return _as_def(copy.copy(node)), text
    if not has_text:
        raise ConversionError(
            f"`{code.co_name}` has no source code to read.",
            "define it in a file or a notebook cell, or call it through dy2st.host_call.",
            location,
        )
    raise ConversionError(
        f"The source of `{code.co_name}` has changed since Python loaded it.",
        "reload the module, or restart Python.",
        location,
    )


def class_name_of(code: CodeType) -> str:
    """The innermost class around a function, which decides how its private names are mangled."""
    *parts, _ = code.co_qualname.split(".")
    classes = [a for a, b in zip(parts, [*parts[1:], ""]) if "<locals>" not in (a, b)]
    return next((name for name in reversed(classes) if name.isidentifier()), "")


def _texts(function: FunctionType) -> Iterator[str | bytes]:
    """Whatever may hold the function's source, the likeliest first."""
    file, scope = function.__code__.co_filename, function.__globals__
    for _ in range(2):
        with suppress(UnicodeDecodeError):
            yield "".join(linecache.getlines(file, scope))
        linecache.checkcache(file)  # it may hold the text from before a reload
    if file.startswith("<frozen ") and scope.get("__file__"):
        yield "".join(linecache.getlines(scope["__file__"]))
    if get_data := getattr(scope.get("__loader__"), "get_data", None):
        with suppress(OSError):
            yield get_data(file)  # Python's parser reads bytes that `linecache` cannot
    if file.startswith("<"):
        yield from texts_under_magics(scope, function.__code__.co_name.strip("<>"))


def _nodes(text: str | bytes) -> Iterable[ast.AST]:
    try:
        return ast.walk(ast.parse(text))
    except (SyntaxError, ValueError):
        return ()


@lru_cache(maxsize=32)
def _definitions(text: str | bytes) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for node in _nodes(text):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            found.setdefault(getattr(node, "name", "<lambda>"), []).append(node)
    return found


def _candidates(text: str | bytes, code: CodeType) -> list[Any]:
    """The nearest first. A reloader may have compiled a definition apart from its file."""

    def distance(node: Any) -> int:
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
        return abs(first - code.co_firstlineno)

    return sorted(_definitions(text).get(code.co_name, ()), key=distance)


def _is_source_of(node: Any, code: CodeType) -> bool:
    if _compiles_to(node, code):
        return True
    if isinstance(node, ast.Lambda) or _rewritten_by_pytest(code):
        return False
    # A reloader compiles it as `ast.unparse` lays it out, and line breaks can change the jumps.
    return _compiles_to(ast.parse(ast.unparse(node)).body[0], code)


def _as_def(node: Any) -> ast.FunctionDef:
    if not isinstance(node, ast.Lambda):
        return node
    definition: Any = ast.parse("def lambda_(): return").body[0]
    definition.args, definition.body[0].value = node.args, node.body
    ast.copy_location(definition.body[0], node.body)
    return ast.copy_location(definition, node)


def _as_imported(node: Any, function: FunctionType, text: str | bytes) -> Any:
    """In a test module, pytest has rewritten the asserts that Python runs."""
    if not _rewritten_by_pytest(function.__code__):
        return node
    from _pytest.assertion.rewrite import rewrite_asserts

    config = getattr(function.__globals__.get("__loader__"), "config", None)
    module = ast.Module([node := copy.deepcopy(node)], [])
    source = text.encode() if isinstance(text, str) else text
    rewrite_asserts(module, source, function.__code__.co_filename, config)
    return node


def _compiles_to(node: Any, code: CodeType) -> bool:
    owner, closure = class_name_of(code), ", ".join(code.co_freevars)
    # Python compiles a name by the scopes around it, so the wrapper must bind none of its own.
    own = owner or getattr(node, "name", "lambda_")
    hiding = f"{'nonlocal' if own in code.co_freevars else 'global'} {own}"
    scope = f"{hiding}\n  class {owner}: pass" if owner else f"{hiding}\n  if 1: pass"
    module: Any = ast.parse(f"def outer({closure}):\n def inner():\n  {scope}")
    statement = ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.Lambda) else node
    inner = module.body[0].body[0]
    inner.name, inner.body[1].body = "<inner>", [statement]
    flags = code.co_flags & __future__.annotations.compiler_flag
    try:
        compiled = compile(module, code.co_filename, "exec", flags, dont_inherit=True)
    except SyntaxError:
        return False
    return _fingerprint(code) in map(_fingerprint, _named(compiled, code.co_name, 3 + bool(owner)))


def _nested(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _rewritten_by_pytest(code: CodeType) -> bool:
    return "@pytest_ar" in code.co_names or any(map(_rewritten_by_pytest, _nested(code)))


def _named(code: CodeType, name: str, depth: int) -> list[CodeType]:
    if not depth:
        return [code] if code.co_name == name else []
    found = []
    for inner in _nested(code):
        is_scaffolding = inner.co_name.startswith("<generic parameters")
        found += _named(inner, name, depth if is_scaffolding else depth - 1)
    return found


def _fingerprint(code: CodeType) -> list[Any]:
    """The instructions, less the details that depend on what else the module holds."""
    listing: Any = dis.Bytecode(code)
    steps = [step for step in listing if step.opname not in _PADDING]
    position = partial(bisect.bisect_left, [step.offset for step in steps])
    counts = code.co_posonlyargcount, code.co_argcount, code.co_kwonlyargcount
    stars = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    marks: list[Any] = [counts, stars, code.co_varnames[: sum(counts[1:]) + stars.bit_count()]]
    marks += [list(map(position, entry[:3])) for entry in listing.exception_entries]
    for step in steps:
        detail = code.co_consts[step.arg] if step.opname == "KW_NAMES" else step.argval
        if isinstance(detail, CodeType):
            detail = _fingerprint(detail)
        elif step.opcode in dis.hasjrel:
            detail = position(detail)
        elif isinstance(detail, frozenset):
            detail = sorted(map(repr, detail))
        else:  # a nested class holds its qualified name
            detail = repr(detail).rpartition(".<locals>.")[2]
        marks.append((step.opname.replace("METHOD", "ATTR"), detail))
    return marks
