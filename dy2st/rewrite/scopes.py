"""Which names a piece of a function binds and reads, and how control can leave it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import gast

Node: TypeAlias = Any

FUNCTIONS = (gast.FunctionDef, gast.AsyncFunctionDef)
COMPREHENSIONS = (gast.ListComp, gast.SetComp, gast.DictComp, gast.GeneratorExp)
LOOPS = (gast.For, gast.AsyncFor, gast.While)
TRIES = (gast.Try, gast.TryStar)
_SUSPENSIONS = (gast.Yield, gast.YieldFrom, gast.Await, gast.AsyncFor, gast.AsyncWith)
_FRAME_READERS = {"locals", "eval", "exec", "vars", "dir"}


def is_generated(node: Node) -> bool:
    return getattr(node, "generated", False)


def own_nodes(nodes: Iterable[Node]) -> Iterator[Node]:
    """Every node that runs in this scope: not the bodies of the user's functions and classes."""
    pending = list(nodes)[::-1]
    while pending:
        yield (node := pending.pop())
        if is_generated(node):
            children = node.body if isinstance(node.body, list) else [node.body]
        elif isinstance(node, (*FUNCTIONS, gast.Lambda)):
            defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
            children = [*getattr(node, "decorator_list", ()), *defaults]
        elif isinstance(node, gast.ClassDef):
            children = [*node.decorator_list, *node.bases, *node.keywords]
        elif isinstance(node, gast.comprehension):
            children = [node.iter, *node.ifs]
        else:
            children = list(gast.iter_child_nodes(node))
        pending += children[::-1]


def bound_names(nodes: Iterable[Node]) -> list[str]:
    names = []
    for node in own_nodes(nodes):
        if isinstance(node, gast.Name) and not isinstance(node.ctx, gast.Load):
            names.append(node.id)
        elif isinstance(node, (*FUNCTIONS, gast.ClassDef, gast.MatchAs, gast.MatchStar)):
            names.append(None if is_generated(node) else node.name)
        elif isinstance(node, gast.MatchMapping):
            names.append(node.rest)
        elif isinstance(node, gast.alias):
            names.append(node.asname or node.name.partition(".")[0])
    return list(dict.fromkeys(filter(None, names)))


def parameters(function: Node) -> list[str]:
    args = function.args
    listed = [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]
    return [parameter.id for parameter in listed if parameter]


def declared(function: Node, kind: Any = (gast.Global, gast.Nonlocal)) -> set[str]:
    """The names in the user's own `global` or `nonlocal` statements."""
    statements = (node for node in own_nodes(function.body) if isinstance(node, kind))
    return {name for node in statements if not hasattr(node, "shares") for name in node.names}


def local_names(function: Node) -> list[str]:
    foreign = declared(function)
    names = dict.fromkeys([*parameters(function), *bound_names(function.body)])
    return [name for name in names if name not in foreign]


def mentioned_names(node: Node) -> set[str]:
    return {inner.id for inner in gast.walk(node) if isinstance(inner, gast.Name)}


def captured_names(function: Node) -> set[str]:
    """The names that the user's nested functions may use at any time."""
    nested = (n for n in own_nodes(function.body) if isinstance(n, FUNCTIONS))
    return {name for n in nested for name in mentioned_names(n) - set(local_names(n))}


def suspends(nodes: Iterable[Node]) -> bool:
    return any(
        isinstance(node, _SUSPENSIONS) or getattr(node, "is_async", False)
        for node in own_nodes(nodes)
    )


def inspects_its_frame(function: Node) -> bool:
    return any(
        isinstance(node, gast.Call)
        and (name := getattr(node.func, "id", "")) in _FRAME_READERS
        and len(node.args) == (name in ("eval", "exec"))
        for node in own_nodes(function.body)
    )


def jump_kind(statement: Node) -> str | None:
    """ "break", "continue" or "return", for such a statement or the flag that replaced it."""
    if isinstance(statement, (gast.Break, gast.Continue, gast.Return)):
        return type(statement).__name__.lower()
    return getattr(statement, "jump", None)


def jumps_out_of(statements: Iterable[Node]) -> list[Node]:
    """The jumps among these statements whose target lies outside them."""
    found = []
    for statement in statements:
        if jump_kind(statement):
            found.append(statement)
        elif isinstance(statement, LOOPS):
            found += [jump for jump in jumps_out_of(statement.body) if jump_kind(jump) == "return"]
            found += jumps_out_of(statement.orelse)
        elif not isinstance(statement, (*FUNCTIONS, gast.ClassDef, gast.expr)):
            found += jumps_out_of(gast.iter_child_nodes(statement))
    return found


def falls_through(statements: list[Node]) -> bool:
    """Whether the end of a block may be reached with no jump pending."""
    for statement in statements:
        if jump_kind(statement) or isinstance(statement, gast.Raise):
            return False
        if isinstance(statement, gast.If) and not falls_through(statement.body):
            skipped_by = getattr(statement, "skipped_by", {"fall"})
            if "fall" not in skipped_by or not falls_through(statement.orelse):
                return False
        elif isinstance(statement, gast.While) and getattr(statement.test, "value", 0) is True:
            if all(jump_kind(jump) != "break" for jump in jumps_out_of(statement.body)):
                return False
        elif isinstance(statement, TRIES):
            paths = [statement.body + statement.orelse, *(h.body for h in statement.handlers)]
            if not any(map(falls_through, paths)):
                return False
    return True


def stays(statement: Node) -> bool:
    """Whether a statement cannot move into a function: it suspends, or holds a real jump."""
    real_jumps = (jump for jump in jumps_out_of([statement]) if not hasattr(jump, "jump"))
    return getattr(statement, "kept", False) or suspends([statement]) or any(real_jumps)
