"""For the tracer: `assert`, `with` and compound assignment targets, as simpler statements."""

from __future__ import annotations

import gast

from dy2st.rewrite.base import FunctionPass, Node, Statements, constant


class Desugar(FunctionPass):
    ASSERT = """
        if __debug__ and not TEST:
            raise RUNTIME.op("AssertionError", ARGUMENTS)
    """
    WITH = """
        MANAGER = EXPRESSION
        try: BODY
        except: MANAGER
    """
    """The passes up to `LowerTry` can treat `with` as a `try` that may swallow anything."""

    def visit_Assert(self, node: Node) -> Statements:
        arguments = [node.msg] if node.msg else []
        return self.fill(self.ASSERT, node, TEST=node.test, ARGUMENTS=arguments)

    def visit_With(self, node: Node) -> Statements:
        body = self.block(node.body)
        for item in reversed(node.items):
            manager, entered = self.context.fresh("manager"), self.context.helper("entered")
            if item.optional_vars:
                body = self.assign(item.optional_vars, entered, node) + body
            body = self.fill(
                self.WITH, node, MANAGER=manager, EXPRESSION=item.context_expr, BODY=body
            )
            body[-1].manager, body[-1].entered = manager, entered
        return body

    def assign(self, target: Node, value: Node | str, origin: Node) -> Statements:
        if not isinstance(target, gast.Tuple | gast.List):
            return self.fill("TARGET = VALUE", origin, TARGET=target, VALUE=value)
        parts = self.context.helper("parts")
        stars = [k for k, element in enumerate(target.elts) if isinstance(element, gast.Starred)]
        counts = [constant(count, origin) for count in (len(target.elts), *stars)]
        template = "PARTS = RUNTIME.op('unpack', VALUE, COUNTS)"
        statements = self.fill(template, origin, PARTS=parts, VALUE=value, COUNTS=counts)
        for k, element in enumerate(target.elts):
            part = self.expression("PARTS[K]", origin, PARTS=parts, K=constant(k, origin))
            statements += self.assign(element.value if k in stars else element, part, origin)
        return statements

    def visit_Assign(self, node: Node) -> Statements:
        if len(node.targets) == 1:
            return self.assign(node.targets[0], node.value, node)
        shared = self.context.helper("value")
        statements = self.fill("SHARED = VALUE", node, SHARED=shared, VALUE=node.value)
        return statements + [
            s for target in node.targets for s in self.assign(target, shared, node)
        ]

    def visit_AnnAssign(self, node: Node) -> Statements:
        return self.assign(node.target, node.value, node) if node.value else [node]

    def visit_For(self, node: Node) -> Node:
        item = self.context.helper("element")
        node.body = self.assign(node.target, item, node) + self.block(node.body)
        node.target = self.fill("ITEM = 0", node, ITEM=item)[0].targets[0]
        node.orelse = self.block(node.orelse)
        return node
