"""Long `elif` chains, which would nest deeper than Python allows once each arm is a function."""

from __future__ import annotations

import gast

from dy2st.rewrite.base import FunctionPass, Node, Statements, constant

MAX_NESTED_ARMS = 8


class FlattenElifChains(FunctionPass):
    """Find the arm's number with sibling tests, then reach its body by bisection."""

    def visit_If(self, node: Node) -> Node | Statements:
        arms = [node]
        while len(arms[-1].orelse) == 1 and isinstance(arms[-1].orelse[0], gast.If):
            arms.append(arms[-1].orelse[0])
        if len(arms) <= MAX_NESTED_ARMS:
            return self.generic_visit(node)
        name, last = self.context.fresh("arm"), len(arms)
        search = self.fill("ARM = LAST", node, ARM=name, LAST=constant(last, node))
        for number, arm in enumerate(arms):
            search += self.fill(
                "if ARM == LAST and TEST: ARM = NUMBER",
                arm,
                ARM=name,
                LAST=constant(last, arm),
                TEST=arm.test,
                NUMBER=constant(number, arm),
            )
        bodies = [*(arm.body for arm in arms), arms[-1].orelse]

        def dispatch(low: int, high: int) -> Statements:
            if high - low == 1:
                return self.block(bodies[low])
            middle = (low + high) // 2
            return self.fill(
                "if ARM < MIDDLE: BELOW\nelse: ABOVE",
                arms[low],
                ARM=name,
                MIDDLE=constant(middle, node),
                BELOW=dispatch(low, middle),
                ABOVE=dispatch(middle, high),
            )

        return search + dispatch(0, len(bodies))
