"""The tracer's last pass: every variable becomes a box, and every operation a runtime call.

After it, the only things that Python itself does are to order the evaluation, to bind arguments
and to make closures. So the tracer sees each read and write, and nothing can be frozen by accident.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import gast

from dy2st.rewrite.base import Context, Node, Statements, constant
from dy2st.rewrite.expressions import COMPARISON_SYMBOLS
from dy2st.rewrite.scopes import (
    COMPREHENSIONS,
    bound_names,
    declared,
    is_generated,
    local_names,
    parameters,
)

_OPERATORS = {
    gast.Add: "add",
    gast.Sub: "sub",
    gast.Mult: "mul",
    gast.Div: "truediv",
    gast.FloorDiv: "floordiv",
    gast.Mod: "mod",
    gast.Pow: "pow",
    gast.MatMult: "matmul",
    gast.LShift: "lshift",
    gast.RShift: "rshift",
    gast.BitAnd: "and",
    gast.BitOr: "or",
    gast.BitXor: "xor",
    gast.USub: "neg",
    gast.UAdd: "pos",
    gast.Invert: "invert",
}
_UNSUPPORTED = {
    gast.ClassDef: "A class definition",
    gast.Try: "A `try` around a `yield` whose value is used, or with a jump out of `finally`,",
    gast.TryStar: "`except*`",
    gast.AsyncFunctionDef: "An `async` function",
    gast.TypeAlias: "A `type` statement",
}


def route(module: Node, context: Context, class_name: str, outer: Sequence[str]) -> None:
    """Each function of the module becomes a maker of it, which takes its closure's boxes."""
    router = Router(context, class_name, outer)
    for position, function in enumerate(module.body):
        if isinstance(function, gast.FunctionDef):
            function.args.defaults = []
            function.args.kw_defaults = [None] * len(function.args.kw_defaults)
            name, made = context.helper("make"), router.function(function)
            body = [made, *context.fill("return NAME", function, NAME=function.name)]
            maker = context.block_function(name, body, function, *map(router.box_name, outer))
            module.body[position] = maker


def _is_literal(node: Node) -> bool:
    literals = gast.Constant, gast.Tuple, gast.Load, gast.UnaryOp, gast.BinOp, *_OPERATORS
    return all(isinstance(part, literals) for part in gast.walk(node))


def _names_that_run(statements: Statements) -> set[str]:
    """Those that are mentioned, other than in annotations."""
    names, pending = set(), list(statements)
    while pending:
        node = pending.pop()
        names.add(getattr(node, "id", ""))
        annotations = getattr(node, "annotation", None), getattr(node, "returns", None)
        pending += [child for child in gast.iter_child_nodes(node) if child not in annotations]
    return names


class Router(gast.NodeTransformer):
    def __init__(self, context: Context, class_name: str, outer: Sequence[str]) -> None:
        self.context, self.class_name = context, class_name.lstrip("_")
        self.fill, self.expression = context.fill, context.expression
        self.variables = set(outer)
        self.prefix = "v_"
        while any(name.startswith(self.prefix) for name in context.taken):
            self.prefix += "_"

    def mangled(self, name: str) -> str:
        private = self.class_name and name.startswith("__") and not name.endswith("__")
        return f"_{self.class_name}{name}" if private else name

    def box_name(self, name: str) -> str:
        return self.prefix + self.mangled(name)

    def box(self, name: str, origin: Node) -> Node:
        if self.mangled(name) in self.variables:
            return self.expression("BOX", origin, BOX=self.box_name(name))
        key = constant(self.mangled(name), origin)
        return self.expression("RUNTIME.global_box(__scope__, KEY)", origin, KEY=key)

    def op(self, name: str, origin: Node, *operands: Node) -> Node:
        arguments = [constant(name, origin), *operands]
        return self.expression("RUNTIME.op(ARGUMENTS)", origin, ARGUMENTS=arguments)

    def visited(self, nodes: Iterable[Node]) -> list[Node]:
        results = map(self.visit, nodes)
        return [
            node
            for result in results
            for node in (result if isinstance(result, list) else [result])
        ]

    def is_runtime(self, node: Node) -> bool:
        while isinstance(node, gast.Attribute):
            node = node.value
        return isinstance(node, gast.Name) and node.id == self.context.runtime

    def visit(self, node: Node) -> Any:
        if type(node) in _UNSUPPORTED:
            what = constant(_UNSUPPORTED[type(node)], node)
            return self.fill("RUNTIME.unsupported(WHAT)", node, WHAT=what)
        if isinstance(node, gast.TemplateStr):
            return self.expression("RUNTIME.unsupported('A template string')", node)
        if isinstance(node, (*COMPREHENSIONS, gast.BoolOp)) or len(getattr(node, "ops", ())) > 1:
            return self.expression("RUNTIME.unsupported('A `yield` in this expression')", node)
        return node if self.is_runtime(node) else super().visit(node)

    def function(self, node: Node) -> Node:
        own = [name for name in local_names(node) if name not in self.context.helpers]
        outer, given, header = self.variables, parameters(node), []
        global_names = set(map(self.mangled, declared(node, gast.Global)))
        self.variables = outer - global_names | set(map(self.mangled, own))
        for name in own:
            value = name if name in given else self.expression("RUNTIME.UNBOUND", node)
            if node.args.kwarg and name == node.args.kwarg.id:
                value = self.expression("RUNTIME.new_dict(NAME)", node, NAME=name)
            template, label = "BOX = RUNTIME.Local(LABEL, VALUE)", constant(name, node)
            header += self.fill(template, node, BOX=self.box_name(name), LABEL=label, VALUE=value)
        node.body = header + self.visited(node.body)
        self.variables = outer
        node.decorator_list, node.returns, node.type_params = [], None, []
        for parameter in gast.walk(node.args):
            if isinstance(parameter, gast.Name):
                parameter.annotation = None
        return node

    def visit_FunctionDef(self, node: Node) -> Statements:
        if is_generated(node):
            node.body = self.visited(node.body)
            return [node]
        generic = {parameter.name for parameter in node.type_params}
        if generic and generic & _names_that_run(node.body):
            return self.fill("RUNTIME.unsupported('A type parameter used as a value')", node)
        value = self.expression("NAME", node, NAME=node.name)
        for decorator in reversed(self.visited(node.decorator_list)):
            value = self.expression(
                "RUNTIME.call(DECORATOR, IT)", node, DECORATOR=decorator, IT=value
            )
        node.args.defaults = self.visited(node.args.defaults)
        node.args.kw_defaults = [value and self.visit(value) for value in node.args.kw_defaults]
        return [self.function(node), *self.bind(node.name, value, node)]

    def bind(self, name: str, value: Node, origin: Node) -> Statements:
        if name in self.context.helpers:
            return self.fill("NAME = VALUE", origin, NAME=name, VALUE=value)
        return self.fill("BOX.value = VALUE", origin, BOX=self.box(name, origin), VALUE=value)

    def place(self, target: Node) -> tuple[str, Node, Node]:
        """An attribute or subscript: "attr" or "item", the object and the key."""
        if isinstance(target, gast.Attribute):
            return "attr", self.visit(target.value), constant(self.mangled(target.attr), target)
        return "item", self.visit(target.value), self.visit(target.slice)

    def store(self, target: Node, value: Node) -> Statements:
        if isinstance(target, gast.Name):
            return self.bind(target.id, value, target)
        kind, owner, key = self.place(target)
        arguments = [value, constant(f"set{kind}", target), owner, key]
        return self.fill("RUNTIME.store(ARGUMENTS)", target, ARGUMENTS=arguments)

    def visit_Assign(self, node: Node) -> Statements:
        first, *others = node.targets  # only flags, set to a constant, have several
        value = self.visit(node.value)
        return [statement for target in (first, *others) for statement in self.store(target, value)]

    def visit_AugAssign(self, node: Node) -> Statements:
        name, target = "i" + _OPERATORS[type(node.op)], node.target
        if isinstance(target, gast.Name):
            updated = self.op(name, node, self.visit_Name(target), self.visit(node.value))
            return self.bind(target.id, updated, node)
        kind, owner, key = self.place(target)
        place = self.context.helper("place")
        old = self.expression(
            "RUNTIME.op(GET, *PLACE)", node, GET=constant(f"get{kind}", node), PLACE=place
        )
        return self.fill(
            "PLACE = OWNER, KEY\nRUNTIME.op(SET, *PLACE, NEW)",
            node,
            PLACE=place,
            OWNER=owner,
            KEY=key,
            SET=constant(f"set{kind}", node),
            NEW=self.op(name, node, old, self.visit(node.value)),
        )

    def visit_Delete(self, node: Node) -> Statements:
        statements, targets = [], list(node.targets)
        while targets:
            target = targets.pop(0)
            if isinstance(target, gast.Tuple | gast.List):
                targets[:0] = target.elts
            elif isinstance(target, gast.Name):
                statements += self.fill("del BOX.value", node, BOX=self.box(target.id, node))
            else:
                kind, owner, key = self.place(target)
                statements += self.fill("IT", node, IT=self.op(f"del{kind}", node, owner, key))
        return statements or self.fill("pass", node)

    def visit_Import(self, node: Node) -> Statements:
        statements = []
        for alias in node.names:
            module, attribute = alias.name, None
            if isinstance(node, gast.ImportFrom):
                module, attribute = node.module or "", alias.name
            elif alias.asname and "." in module:
                module, _, attribute = module.rpartition(".")
            parts = [
                constant(part, node) for part in (module, getattr(node, "level", 0), attribute)
            ]
            value = self.expression("RUNTIME.imported(__scope__, PARTS)", node, PARTS=parts)
            statements += self.bind(bound_names([alias])[0], value, node)
        return statements

    visit_ImportFrom = visit_Import

    def nothing(self, node: Node) -> Statements:
        return self.fill("pass", node)

    visit_Global = visit_Nonlocal = visit_AnnAssign = nothing

    def visit_Raise(self, node: Node) -> Statements:
        operands = self.visited(filter(None, (node.exc, node.cause)))
        return self.fill("IT", node, IT=self.op("raise", node, *operands))

    def kept_branch(self, node: Node) -> Node:
        self.generic_visit(node)
        node.test = self.expression("RUNTIME.plain_truth(TEST)", node, TEST=node.test)
        return node

    visit_If = visit_While = visit_IfExp = kept_branch

    def visit_For(self, node: Node) -> Node:
        node.iter = self.expression("RUNTIME.plain_items(IT)", node, IT=self.visit(node.iter))
        node.body, node.orelse = self.visited(node.body), self.visited(node.orelse)
        return node

    def visit_YieldFrom(self, node: Node) -> Node:
        node.value = self.expression("RUNTIME.plain_items(IT)", node, IT=self.visit(node.value))
        return node

    def visit_Name(self, node: Node) -> Node:
        if node.id in self.context.helpers or node.id == "__debug__":
            return node
        return self.expression("BOX.value", node, BOX=self.box(node.id, node))

    def visit_NamedExpr(self, node: Node) -> Node:
        box, value = self.box(node.target.id, node), self.visit(node.value)
        return self.expression("BOX.assign(VALUE)", node, BOX=box, VALUE=value)

    def visit_Attribute(self, node: Node) -> Node:
        kind, owner, key = self.place(node)
        return self.op(f"get{kind}", node, owner, key)

    visit_Subscript = visit_Attribute

    def visit_Slice(self, node: Node) -> Node:
        origin = next(filter(None, (node.lower, node.upper, node.step)), node)
        origin = origin if hasattr(origin, "lineno") else gast.parse("0").body[0]
        parts = [
            self.visit(p) if p else constant(None, origin)
            for p in (node.lower, node.upper, node.step)
        ]
        return self.expression("RUNTIME.slice(PARTS)", origin, PARTS=parts)

    def visit_BinOp(self, node: Node) -> Node:
        return self.op(_OPERATORS[type(node.op)], node, *self.visited([node.left, node.right]))

    def visit_UnaryOp(self, node: Node) -> Node:
        return self.op(_OPERATORS[type(node.op)], node, self.visit(node.operand))

    def visit_Compare(self, node: Node) -> Node:
        operands = self.visited([node.left, *node.comparators])
        return self.op(COMPARISON_SYMBOLS[type(node.ops[0])], node, *operands)

    def visit_Starred(self, node: Node) -> Node:
        return self.expression("RUNTIME.Star(IT)", node, IT=self.visit(node.value))

    def visit_Call(self, node: Node) -> Node:
        self.generic_visit(node)
        if self.is_runtime(node.func):
            return node
        if any(keyword.arg is None for keyword in node.keywords):
            groups = [
                self.expression("{NAME: IT}", node, NAME=constant(k.arg, node), IT=k.value)
                if k.arg
                else self.op("mapping", node, k.value)
                for k in node.keywords
            ]
            node.keywords = self.expression("f(**RUNTIME.keywords(IT))", node, IT=groups).keywords
        node.func, node.args = self.expression("RUNTIME.call", node), [node.func, *node.args]
        return node

    def visit_Tuple(self, node: Node) -> Node:
        starred = any(isinstance(element, gast.Starred) for element in node.elts)
        return self.display(node) if starred else self.generic_visit(node)

    def display(self, node: Node) -> Node:
        return self.op(f"{type(node).__name__.lower()}_of", node, *self.visited(node.elts))

    visit_List = display

    def visit_Set(self, node: Node) -> Node:
        """Python keeps constants in a frozenset, if they are iterated or are three or more."""
        is_iterated = node in self.context.iterated
        if (is_iterated or len(node.elts) > 2) and all(map(_is_literal, node.elts)):
            flag = constant(is_iterated, node)
            return self.op("constant_set", node, flag, *self.visited(node.elts))
        return self.display(node)

    def visit_Dict(self, node: Node) -> Node:
        entries = [
            self.expression("(KEY, VALUE)", node, KEY=self.visit(key), VALUE=value)
            if key
            else self.expression("(VALUE,)", node, VALUE=self.op("mapping", node, value))
            for key, value in zip(node.keys, self.visited(node.values))
        ]
        return self.op("dict_of", node, *entries)

    def visit_JoinedStr(self, node: Node) -> Node:
        return self.op("joined", node, *self.visited(node.values))

    def visit_FormattedValue(self, node: Node) -> Node:
        spec = self.visit(node.format_spec) if node.format_spec else constant("", node)
        conversion = constant(node.conversion, node)
        return self.op("formatted", node, self.visit(node.value), conversion, spec)
