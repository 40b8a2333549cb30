"""`dy2st show`: the transformed source. The file is parsed, and never run."""

from __future__ import annotations

import ast
import copy
import difflib
from argparse import Namespace
from collections.abc import Iterator

import gast

from dy2st.cli.console import UsageError, emit, protect_input
from dy2st.cli.targets import Target, find_target
from dy2st.rewrite import rewritten, stages
from dy2st.rewrite.printer import to_source
from dy2st.support.settings import deep_recursion

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def run(options: Namespace) -> None:
    target = find_target(options.target)
    protect_input(target.path, options.output)
    module = _selected(target)
    with deep_recursion():
        if options.passes:
            text = "\n".join(_each_pass(module, options.diff))
        else:
            # Both sides are printed alike, so that a diff has only what the passes changed.
            before = to_source(copy.deepcopy(module)) if options.diff else ""
            text = to_source(rewritten(module, standalone=not target.name))
            if options.diff:
                text = _diff(before, text, target.file, f"{target.file} (transformed)")
    emit(text, "diff" if options.diff else "python", options.output)


def _selected(target: Target) -> ast.Module:
    """The module, or a module of each definition that the target names."""
    module = target.parse()
    if not target.name:
        return module
    found: list[ast.AST] = [module]
    for name in target.name.split("."):
        choices = [definition for scope in found for definition in _definitions(scope)]
        found = [definition for definition in choices if definition.name == name]
        if not found:
            names = list(dict.fromkeys(definition.name for definition in choices))
            close = difflib.get_close_matches(name, names) or names[:10]
            hint = f"; it has {', '.join(close)}" if close else ""
            raise UsageError(f"{target.file} does not define {target.name}{hint}")
    return ast.Module([node for node in found if isinstance(node, Definition)], [])


def _definitions(scope: ast.AST) -> Iterator[Definition]:
    for child in ast.iter_child_nodes(scope):
        if isinstance(child, Definition):
            yield child
        elif not isinstance(child, ast.expr):
            yield from _definitions(child)


def _functions(scope: ast.AST) -> Iterator[ast.stmt]:
    """The functions and methods that the tracer could be given."""
    for definition in _definitions(scope):
        if isinstance(definition, ast.ClassDef):
            yield from _functions(definition)
        elif isinstance(definition, ast.FunctionDef):
            yield definition


def _each_pass(module: ast.Module, as_diff: bool) -> Iterator[str]:
    functions = ast.Module(list(_functions(module)), [])
    for reader, original in (("", module), ("for the tracer, ", functions)):
        previous, before = "original", to_source(copy.deepcopy(original))
        if not (reader or as_diff):
            yield f"# --- original\n{before}"
        for name, tree, _ in stages(copy.deepcopy(original), for_tracer=bool(reader)):
            after, heading = to_source(gast.gast_to_ast(tree)), f"{reader}after {name}"
            if after == before:
                yield f"# --- {heading}: no change\n"
            elif as_diff:
                yield _diff(before, after, previous, heading)
            else:
                yield f"# --- {heading}\n{after}"
            previous, before = heading, after


def _diff(before: str, after: str, *titles: str) -> str:
    old, new = ([f"{line}\n" for line in text.split("\n")[:-1]] for text in (before, after))
    return "".join(difflib.unified_diff(old, new, titles[0], titles[1]))
