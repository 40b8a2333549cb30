"""Long `elif` chains, which would nest deeper than Python allows once each arm is a function."""

from __future__ import annotations

from typing import Any

import gast

from dy2st.rewrite.base import FunctionPass, Node, Statements, constant

MAX_NESTED_ARMS = 8


class FlattenElifChains(FunctionPass):
    """Find the arm's number with sibling tests, then reach its body by bisection.

    The tracer is told which arms the search has reached, since a constant test rules some out.
    """

    STEP = """
        if SEARCHING:
            if TEST:
                ARM = NUMBER
                SEARCHING = False
        else:
            SEARCHING = False
    """
    """With the `else`, a test that is always true leaves the flag a constant."""

    def visit_If(self, node: Node) -> Node | Statements:
        arms = [node]
        while len(arms[-1].orelse) == 1 and isinstance(arms[-1].orelse[0], gast.If):
            arms.append(arms[-1].orelse[0])
        if len(arms) <= MAX_NESTED_ARMS:
            return self.generic_visit(node)
        context, last = self.context, len(arms)
        names = {"ARM": context.fresh("arm"), "SEARCHING": context.fresh("searching")}
        start, numbered, is_before = "", "NUMBER", "ARM < MIDDLE"
        if context.for_tracer:
            names["REACHED"] = context.helper("reached")
            start, numbered = "REACHED = RUNTIME.flow.Arms()", "RUNTIME.flow.reach(REACHED, NUMBER)"
            is_before = "RUNTIME.flow.is_before(REACHED, ARM, LOW, MIDDLE, HIGH)"

        def fill(template: str, origin: Node, **parts: Any) -> Statements:
            numbers = {k: constant(v, origin) for k, v in parts.items() if isinstance(v, int)}
            return self.fill(template, origin, **names | parts | numbers)

        search = fill(f"{start}\nARM = 0\nSEARCHING = True", node)
        for number, arm in enumerate(arms):
            step = self.STEP.replace("NUMBER", numbered)
            search += fill(step, arm, TEST=arm.test, NUMBER=number)
        search += fill(f"if SEARCHING: ARM = {numbered}", node, NUMBER=last)
        bodies = [*(arm.body for arm in arms), arms[-1].orelse]

        def dispatch(low: int, high: int) -> Statements:
            if high - low == 1:
                return self.block(bodies[low])
            middle = (low + high) // 2
            halves = {"BELOW": dispatch(low, middle), "ABOVE": dispatch(middle, high)}
            template = f"if {is_before}: BELOW\nelse: ABOVE"
            return fill(template, arms[low], LOW=low, MIDDLE=middle, HIGH=high, **halves)

        return search + dispatch(0, len(bodies))
