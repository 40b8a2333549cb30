"""What the passes share: fresh names, templates, and a visitor that stays in one function."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any, TypeAlias

import gast

from dy2st.rewrite.scopes import (
    FUNCTIONS,
    holds_real_jump,
    inner_statements,
    is_generated,
    own_nodes,
    suspends,
)

Node: TypeAlias = Any
Statements: TypeAlias = list[Node]
Builder: TypeAlias = Callable[[dict[str, Any], Node], Any]

_LEAVES = (gast.Name, gast.Constant)


class Context:
    def __init__(self, tree: Node, for_tracer: bool) -> None:
        self.for_tracer = for_tracer
        nodes = list(gast.walk(tree))
        self.taken = {name for node in nodes for name in _identifiers(node)}
        self.helpers: set[str] = set()
        """The names of generated functions and their parameters, which are no user variables."""
        self.iterated = {it.iter for it in nodes if isinstance(it, gast.For | gast.comprehension)}
        self._counts: Counter[str] = Counter()
        rebound = for_tracer or any(_rebinds(node, "dy2st") for node in nodes)
        self.runtime = self.fresh("dy2st") if rebound else "dy2st"

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self.taken:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem] + 1}"
        self.taken.add(name)
        return name

    def helper(self, stem: str) -> str:
        self.helpers.add(name := self.fresh(stem))
        return name

    def fill(self, template: str, origin: Node, **parts: Any) -> Statements:
        """Instantiate a template. A part is a node, a list of nodes, or an identifier."""
        parts["RUNTIME"] = self.runtime
        return _template(template)(parts, origin)

    def expression(self, template: str, origin: Node, **parts: Any) -> Node:
        return self.fill(template, origin, **parts)[0].value

    def block_function(self, stem: str, body: Statements, origin: Node, *params: str) -> Node:
        """A generated function, which shares the variables of the user's function around it."""
        (function,) = self.fill("def NAME(): BODY", origin, NAME=self.helper(stem), BODY=body)
        function.args.args = [
            located(gast.Name(p, gast.Param(), None, None), origin) for p in params
        ]
        function.generated = True
        return function


def _identifiers(node: Node) -> Iterator[str]:
    for field in ("id", "name", "asname", "rest"):
        if isinstance(value := getattr(node, field, None), str):
            yield value.partition(".")[0]


def _rebinds(node: Node, name: str) -> bool:
    if isinstance(node, gast.Import):
        return any(alias.asname == name != alias.name for alias in node.names)
    if isinstance(node, gast.ImportFrom):
        return any((alias.asname or alias.name) == name for alias in node.names)
    is_read = isinstance(node, gast.alias) or isinstance(getattr(node, "ctx", None), gast.Load)
    return not is_read and name in _identifiers(node)


def located(node: Node, origin: Node) -> Node:
    """Make a generated node report the user's line."""
    node.lineno = node.end_lineno = origin.lineno
    node.col_offset = node.end_col_offset = origin.col_offset
    return node


def constant(value: Any, origin: Node) -> Node:
    return located(gast.Constant(value, None), origin)


@cache
def _template(source: str) -> Builder:
    return _builder(gast.parse(textwrap.dedent(source)).body)


def _builder(pattern: Any) -> Builder:
    """A function that makes a copy of a template's node, with its holes filled."""
    if isinstance(pattern, list):
        return partial(_build_list, list(map(_builder, pattern)))
    if not isinstance(pattern, gast.AST):
        return lambda parts, origin: parts.get(pattern, pattern)
    fields = [(name, getattr(pattern, name, None)) for name in pattern._fields]
    fixed = {name: v for name, v in fields if v is None or isinstance(v, gast.expr_context)}
    varying = [(name, _builder(value)) for name, value in fields if name not in fixed]
    hole = pattern.value if isinstance(pattern, gast.Expr) else pattern

    def build(parts: dict[str, Any], origin: Node) -> Any:
        if isinstance(hole, gast.Name) and not isinstance(part := parts.get(hole.id, ""), str):
            if hole is pattern or isinstance(part, list):
                return part
        node = gast.AST.__new__(type(pattern))
        vars(node).update(fixed)
        for name, builder in varying:
            setattr(node, name, builder(parts, origin))
        return located(node, origin)

    return build


def _build_list(builders: list[Builder], parts: dict[str, Any], origin: Node) -> list[Any]:
    items = []
    for builder in builders:
        item = builder(parts, origin)
        items += item if isinstance(item, list) else [item]
    return items


class FunctionPass(gast.NodeTransformer):
    """Rewrites one user function, and leaves the bodies of those nested in it to their own run."""

    rewrites_expressions = False

    def __init__(self, context: Context, function: Node) -> None:
        self.context, self.function = context, function
        self.fill, self.expression = context.fill, context.expression
        self.hoisted: Statements = []
        """Definitions to put before the statement being visited."""
        if not hasattr(function, "suspends"):
            function.suspends = suspends(function.body)

    def suspends(self, nodes: Iterable[Node]) -> bool:
        return self.function.suspends and suspends(nodes)

    def stays(self, statement: Node) -> bool:
        """Whether a statement cannot move into a function: it suspends, or holds a real jump."""
        return self.suspends([statement]) or holds_real_jump(statement)

    def run(self) -> None:
        self.function.body = self.block(self.function.body)

    def block(self, statements: Statements) -> Statements:
        return [new for statement in statements for new in self.visit(statement)]

    def visit(self, node: Node) -> Any:
        if not isinstance(node, gast.stmt):
            is_skipped = isinstance(node, gast.expr) and not self.rewrites_expressions
            return node if is_skipped or isinstance(node, _LEAVES) else super().visit(node)
        outer, self.hoisted = self.hoisted, []
        result = super().visit(node)
        hoisted, self.hoisted = self.hoisted, outer
        return hoisted + (result if isinstance(result, list) else [result])

    def visit_FunctionDef(self, node: Node) -> Node:
        if is_generated(node):
            return self.generic_visit(node)
        node.decorator_list = list(map(self.visit, node.decorator_list))
        node.args.defaults = list(map(self.visit, node.args.defaults))
        node.args.kw_defaults = [value and self.visit(value) for value in node.args.kw_defaults]
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: Node) -> Node:
        return node


def functions_in(node: Node) -> Iterator[Node]:
    """The user's functions, outermost first. Those that a pass adds meanwhile are included."""
    if isinstance(node, FUNCTIONS) and not is_generated(node):
        yield node
    for statement in inner_statements(node):
        yield from functions_in(statement)


def explicit_super(function: Node) -> None:
    """`super()` finds its arguments in the calling frame, which a branch function lacks."""
    for first in [*function.args.posonlyargs, *function.args.args][:1]:
        for node in own_nodes(function.body):
            if isinstance(node, gast.Call) and getattr(node.func, "id", "") == "super":
                names = (gast.Name(n, gast.Load(), None, None) for n in ("__class__", first.id))
                node.args = node.args or [located(name, node) for name in names]


def has_docstring(body: Statements) -> bool:
    first = body[0].value if body and isinstance(body[0], gast.Expr) else None
    return isinstance(first, gast.Constant) and isinstance(first.value, str)


def prepend(function: Node, statements: Statements) -> None:
    start = int(has_docstring(function.body))
    function.body[start:start] = statements


def import_runtime(module: Node, context: Context) -> None:
    start = int(has_docstring(module.body))
    start += sum(getattr(node, "module", None) == "__future__" for node in module.body)
    alias = "" if context.runtime == "dy2st" else f" as {context.runtime}"
    module.body[start:start] = gast.parse(f"import dy2st{alias}").body
