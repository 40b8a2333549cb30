"""For the tracer: lambdas and comprehensions, as functions made of statements."""

from __future__ import annotations

import gast

from dy2st.rewrite.base import FunctionPass, Node, Statements, constant, located
from dy2st.rewrite.scopes import bound_names, declared, suspends

_COLLECTORS = {gast.ListComp: "list", gast.SetComp: "set", gast.DictComp: "dict"}


class HoistClosures(FunctionPass):
    rewrites_expressions = True
    LAMBDA = """
        def MAKER():
            def FUNCTION(): return VALUE
            return FUNCTION
    """
    STREAM = "def PRODUCER(EMIT, ITEMS): BODY"

    def visit_Lambda(self, node: Node) -> Node:
        """The maker runs where the lambda stood, which is when its defaults are evaluated."""
        maker, function = self.context.fresh("make_lambda"), self.context.fresh("lambda_")
        self.hoisted += self.fill(
            self.LAMBDA, node, MAKER=maker, FUNCTION=function, VALUE=node.body
        )
        self.hoisted[-1].body[0].args = node.args
        return self.expression("MAKER()", node, MAKER=maker)

    def comprehension(self, node: Node) -> Node:
        """A producer hands each element to `emit`, which answers whether it has had enough."""
        if suspends([node]):
            return node
        stem = "comprehension" if type(node) in _COLLECTORS else "generator_expression"
        producer, emit, items = map(self.context.fresh, (stem, "emit", "items"))
        walrus_names = bound_names([node])
        if isinstance(node, gast.DictComp):
            node.elt = self.expression("(KEY, VALUE)", node, KEY=node.key, VALUE=node.value)
        template = "if EMIT(IT): return" if isinstance(node, gast.GeneratorExp) else "EMIT(IT)"
        body = self.fill(template, node, EMIT=emit, IT=node.elt)
        for clause in reversed(node.generators):
            for test in reversed(clause.ifs):
                body = self.fill("if TEST: BODY", test, TEST=test, BODY=body)
            source = items if clause is node.generators[0] else clause.iter
            body = self.fill(
                "for TARGET in SOURCE: BODY", node, TARGET=clause.target, SOURCE=source, BODY=body
            )
        body = self.declarations(walrus_names, node) + body
        first = self.visit(node.generators[0].iter)
        self.hoisted += self.fill(
            self.STREAM, node, PRODUCER=producer, EMIT=emit, ITEMS=items, BODY=body
        )
        stream = self.expression(
            "RUNTIME.Stream(PRODUCER, FIRST)", node, PRODUCER=producer, FIRST=first
        )
        if type(node) not in _COLLECTORS:
            return stream
        name = constant(_COLLECTORS[type(node)], node)
        return self.expression("RUNTIME.op(NAME, STREAM)", node, NAME=name, STREAM=stream)

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = comprehension

    def declarations(self, names: list[str], origin: Node) -> Statements:
        """A walrus in a comprehension binds a variable of the function around it."""
        statements = []
        for name in names:
            is_global = name in declared(self.function, gast.Global)
            statements.append(
                located((gast.Global if is_global else gast.Nonlocal)([name]), origin)
            )
            self.hoisted += self.fill("NAME: object", origin, NAME=name)
        return statements

    def visit_AnnAssign(self, node: Node) -> Node:
        node.value = node.value and self.visit(node.value)
        return node
