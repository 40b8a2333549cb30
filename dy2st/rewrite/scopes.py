"""Which names a piece of a function binds and reads, and how control can leave it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, TypeAlias

import gast

Node: TypeAlias = Any

FUNCTIONS = (gast.FunctionDef, gast.AsyncFunctionDef)
COMPREHENSIONS = (gast.ListComp, gast.SetComp, gast.DictComp, gast.GeneratorExp)
LOOPS = (gast.For, gast.AsyncFor, gast.While)
TRIES = (gast.Try, gast.TryStar)
_SUSPENSIONS = (gast.Yield, gast.YieldFrom, gast.Await, gast.AsyncFor, gast.AsyncWith)
_SCOPE_FIELDS = {
    **dict.fromkeys(FUNCTIONS, ("decorator_list", "args")),
    gast.Lambda: ("args",),
    gast.arguments: ("defaults", "kw_defaults"),
    gast.ClassDef: ("decorator_list", "bases", "keywords"),
    gast.comprehension: ("iter", "ifs"),
}
_LEAF_FIELDS = ("ctx", "op", "ops", "attr", "type_comment")
_FRAME_READERS = {"locals", "eval", "exec", "vars", "dir"}


def is_generated(node: Node) -> bool:
    return getattr(node, "generated", False)


@cache
def _child_fields(cls: Any) -> tuple[str, ...]:
    """The fields that may hold nodes of the same scope."""
    if cls in (gast.Name, gast.Constant):
        return ()
    return tuple(name for name in _SCOPE_FIELDS.get(cls, cls._fields) if name not in _LEAF_FIELDS)


def own_nodes(nodes: Iterable[Node]) -> Iterator[Node]:
    """Every node that runs in this scope: not the bodies of the user's functions and classes."""
    pending = list(nodes)[::-1]
    while pending:
        node = pending.pop()
        if type(node) is list:
            pending += node[::-1]
        elif isinstance(node, gast.AST):
            yield node
            cls: Any = type(node)
            fields = ("body",) if "generated" in vars(node) else _child_fields(cls)
            for name in reversed(fields):
                pending.append(getattr(node, name, None))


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


def has_control_flow(function: Node) -> bool:
    kinds = (*LOOPS, gast.If, gast.IfExp, gast.BoolOp, gast.Compare)
    return any(isinstance(node, kinds) for node in own_nodes(function.body))


def inspects_its_frame(function: Node) -> bool:
    return any(
        isinstance(node, gast.Call)
        and (name := getattr(node.func, "id", "")) in _FRAME_READERS
        and len(node.args) == (name in ("eval", "exec"))
        for node in own_nodes(function.body)
    )


def jump_kind(statement: Node) -> str | None:
    """The keyword of a `break`, `continue` or `return`, or of the flag that replaced one."""
    if isinstance(statement, (gast.Break, gast.Continue, gast.Return)):
        return type(statement).__name__.lower()
    return getattr(statement, "jump", None)


def inner_statements(statement: Node) -> list[Node]:
    blocks = ("body", "handlers", "cases", "orelse", "finalbody")
    return [inner for name in blocks for inner in getattr(statement, name, ())]


def jumps_out_of(statements: Iterable[Node]) -> list[Node]:
    """The jumps among these statements whose target lies outside them."""
    found = []
    for statement in statements:
        if jump_kind(statement):
            found.append(statement)
        elif isinstance(statement, LOOPS):
            found += [jump for jump in jumps_out_of(statement.body) if jump_kind(jump) == "return"]
            found += jumps_out_of(statement.orelse)
        elif not isinstance(statement, (*FUNCTIONS, gast.ClassDef)):
            found += jumps_out_of(inner_statements(statement))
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


def holds_real_jump(statement: Node) -> bool:
    return any(not hasattr(jump, "jump") for jump in jumps_out_of([statement]))
