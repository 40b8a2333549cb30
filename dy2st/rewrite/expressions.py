"""`and`, `or`, `not`, chained comparisons and conditional expressions, as calls."""

from __future__ import annotations

import gast

from dy2st.rewrite.base import FunctionPass, Node, constant
from dy2st.rewrite.scopes import bound_names

COMPARISON_SYMBOLS = {
    gast.Eq: "==",
    gast.NotEq: "!=",
    gast.Lt: "<",
    gast.LtE: "<=",
    gast.Gt: ">",
    gast.GtE: ">=",
    gast.Is: "is",
    gast.IsNot: "is not",
    gast.In: "in",
    gast.NotIn: "not in",
}


class LowerExpressions(FunctionPass):
    rewrites_expressions = True
    in_inner_scope = False

    def can_delay(self, *operands: Node) -> bool:
        """A lambda cannot suspend its maker, and a hoisted function cannot see an inner scope."""
        return not self.suspends(operands) and not (self.in_inner_scope and bound_names(operands))

    def delayed(self, operand: Node) -> Node:
        if bound_names([operand]):  # in a lambda, a walrus would bind a name of the lambda's
            body = self.fill("return OPERAND", operand, OPERAND=operand)
            self.hoisted.append(self.context.block_function("operand", body, operand))
            return self.expression("NAME", operand, NAME=self.hoisted[-1].name)
        thunk = self.expression("lambda: OPERAND", operand, OPERAND=operand)
        thunk.generated = True
        return thunk

    def test(self, node: Node) -> Node:
        """Visit an expression of which only the truth matters."""
        return self.visit_BoolOp(node, True) if isinstance(node, gast.BoolOp) else self.visit(node)

    def visit_BoolOp(self, node: Node, as_test: bool = False) -> Node:
        node.values = list(map(self.test if as_test else self.visit, node.values))
        if not self.can_delay(*node.values):
            return node
        names = ("all_", "any_") if as_test else ("and_", "or_")
        name, operands = names[isinstance(node.op, gast.Or)], list(map(self.delayed, node.values))
        return self.expression("RUNTIME.flow.NAME(OPERANDS)", node, NAME=name, OPERANDS=operands)

    def visit_UnaryOp(self, node: Node) -> Node:
        if not isinstance(node.op, gast.Not):
            return self.generic_visit(node)
        return self.expression("RUNTIME.flow.not_(IT)", node, IT=self.test(node.operand))

    def visit_IfExp(self, node: Node) -> Node:
        node.test = self.test(node.test)
        node.body, node.orelse = self.visit(node.body), self.visit(node.orelse)
        if not self.can_delay(node.body, node.orelse):
            return node
        yes, no = self.delayed(node.body), self.delayed(node.orelse)
        return self.expression("RUNTIME.cond(TEST, YES, NO)", node, TEST=node.test, YES=yes, NO=no)

    def visit_Compare(self, node: Node) -> Node:
        self.generic_visit(node)
        if len(node.ops) == 1 or not self.can_delay(*node.comparators):
            return node
        links = [
            self.expression(
                "(SYMBOL, OPERAND)",
                operand,
                SYMBOL=constant(COMPARISON_SYMBOLS[type(op)], operand),
                OPERAND=self.delayed(operand),
            )
            for op, operand in zip(node.ops, node.comparators)
        ]
        return self.expression(
            "RUNTIME.flow.compare(LEFT, LINKS)", node, LEFT=node.left, LINKS=links
        )

    def branching(self, node: Node) -> Node:
        node.test = self.test(node.test)
        node.body, node.orelse = self.block(node.body), self.block(node.orelse)
        return node

    visit_If = branching

    def visit_While(self, node: Node) -> Node:
        if node.stop:
            (flag,) = self.fill("not STOP", node, STOP=node.stop)
            always = getattr(node.test, "value", 0) is True
            template = "RUNNING" if always else "RUNNING and TEST"
            node.test = self.expression(template, node, RUNNING=flag.value, TEST=node.test)
        return self.branching(node)

    def inner_scope(self, node: Node) -> Node:
        outer, self.in_inner_scope = self.in_inner_scope, True
        self.generic_visit(node)
        self.in_inner_scope = outer
        return node

    visit_Lambda = visit_ListComp = visit_SetComp = inner_scope
    visit_DictComp = visit_GeneratorExp = inner_scope

    def visit_AnnAssign(self, node: Node) -> Node:
        node.value = node.value and self.visit(node.value)
        return node
