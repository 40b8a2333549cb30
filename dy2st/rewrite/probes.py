"""Marks each side of the user's branches with a call, before any other pass has moved them."""

from __future__ import annotations

import gast

from dy2st.rewrite.base import FunctionPass, Node, constant


class PlaceProbes(FunctionPass):
    rewrites_expressions = True

    def probed(self, test: Node, outcome: bool, value: Node | None = None) -> Node:
        place = [constant(part, test) for part in (test.lineno, test.col_offset, outcome)]
        arguments = [*place, value or constant(None, test)]
        return self.expression("RUNTIME.op('probe', ARGUMENTS)", test, ARGUMENTS=arguments)

    def start(self, block: list[Node], test: Node, outcome: bool) -> None:
        block[:0] = self.fill("PROBE", test, PROBE=self.probed(test, outcome))

    def visit_If(self, node: Node) -> Node:
        self.generic_visit(node)
        self.start(node.body, node.test, True)
        if [type(statement) for statement in node.orelse] != [gast.If]:  # an `elif` has its own
            self.start(node.orelse, node.test, False)
        return node

    def visit_IfExp(self, node: Node) -> Node:
        self.generic_visit(node)
        node.body = self.probed(node.test, True, node.body)
        node.orelse = self.probed(node.test, False, node.orelse)
        return node

    def visit_match_case(self, node: Node) -> Node:
        self.generic_visit(node)
        self.start(node.body, node.pattern, True)
        return node
