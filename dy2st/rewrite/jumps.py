"""`break`, `continue` and early `return`, as flags that guard the statements after them."""

from __future__ import annotations

from dataclasses import dataclass

import gast

from dy2st.rewrite.base import Context, FunctionPass, Node, Statements, constant, prepend
from dy2st.rewrite.scopes import (
    TRIES,
    falls_through,
    jump_kind,
    jumps_out_of,
    own_nodes,
)

MAX_NESTED_EXITS = 4


@dataclass
class Target:
    """A function or loop. `skip` passes over the rest of its body, and `stop` also ends it."""

    skip: str | None
    stop: str | None


class LowerJumps(FunctionPass):
    """Leaves marks for liveness: `jump` and `declares` on flags, `skipped_by` on guards."""

    def __init__(self, context: Context, function: Node) -> None:
        super().__init__(context, function)
        self.targets: list[Target] = []
        self.depth = self.protected = 0
        tries = (node for node in own_nodes(function.body) if isinstance(node, TRIES))
        # A jump out of `finally` swallows the exception in flight, which no flag can do.
        self.keeps_all = any(jumps_out_of(node.finalbody) for node in tries)
        self.keeps_returns = self.keeps_all or function.suspends
        self.result = ""

    def run(self) -> None:
        function, last = self.function, self.function.body[-1]
        early = any(jump is not last for jump in jumps_out_of(function.body))
        self.keeps_returns |= not early
        if self.keeps_returns:
            self.targets.append(Target(None, None))
            return super().run()
        returned, self.result = self.context.fresh("returned"), self.context.fresh("result")
        self.targets.append(Target(returned, returned))
        if falls_through(function.body):
            function.body += self.fill("return", last)
        function.body = self.block(function.body) + self.fill("return IT", last, IT=self.result)
        function.result = self.result
        prepend(function, self.declare(returned, function))

    def declare(self, flag: str | None, origin: Node) -> Statements:
        statements = self.set_flags([flag], False, origin)
        for statement in statements:
            statement.declares = flag
        return statements

    def set_flags(self, flags: list[str | None], state: bool, origin: Node) -> Statements:
        names = [
            self.fill("FLAG = 0", origin, FLAG=f)[0].targets[0] for f in dict.fromkeys(flags) if f
        ]
        return (
            self.fill("FLAGS = STATE", origin, FLAGS=names, STATE=constant(state, origin))
            if names
            else []
        )

    def lowered_kinds(self, statements: Statements) -> set[str]:
        return {jump.jump for jump in jumps_out_of(statements) if hasattr(jump, "jump")}

    def guard(self, flag: str | None, body: Statements, skipped_by: set[str]) -> Statements:
        if not (body and skipped_by - {"fall"}):
            return body
        (guard,) = self.fill("if not FLAG: BODY", body[0], FLAG=flag, BODY=body)
        guard.skipped_by = set(skipped_by)
        if self.context.for_tracer:  # so that a jump on every path leaves the flag a constant
            guard.orelse = self.set_flags([flag], True, body[0])
        return [guard]

    def block(self, statements: Statements) -> Statements:
        lowered: Statements = []
        chunk: Statements = []
        pending: set[str] = set()
        for position, statement in enumerate(statements):
            nests = self.adopt_rest(statement, statements[position + 1 :])
            self.depth += nests
            chunk += (new := self.visit(statement))
            self.depth -= nests
            if kinds := self.lowered_kinds(new):
                lowered += self.guard(self.targets[-1].skip, chunk, pending)
                chunk, pending = [], pending | kinds
            if nests:
                break
        return lowered + self.guard(self.targets[-1].skip, chunk, pending)

    def adopt_rest(self, statement: Node, rest: Statements) -> bool:
        """After `if ...: return`, the rest reads best as an `else`, while nesting is shallow."""
        if not (isinstance(statement, gast.If) and rest and self.depth < MAX_NESTED_EXITS):
            return False
        if falls_through(statement.body) or not jumps_out_of(statement.body) or self.suspends(rest):
            return False
        statement.orelse += rest
        return True

    def generic_visit(self, node: Node) -> Node:
        for field in ("body", "orelse", "finalbody"):
            if isinstance(node, gast.stmt | gast.ExceptHandler | gast.match_case):
                if getattr(node, field, None):
                    setattr(node, field, self.block(getattr(node, field)))
        for clause in [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]:
            self.generic_visit(clause)
        return node

    def flags_of(self, kind: str | None) -> list[str | None]:
        if kind == "continue":
            return [self.targets[-1].skip]
        left = self.targets if kind == "return" else self.targets[-1:]
        return [flag for target in left for flag in (target.stop, target.skip)]

    def jump(self, node: Node) -> Statements:
        flags = self.set_flags(self.flags_of(jump_kind(node)), True, node)
        for statement in flags:
            statement.jump = jump_kind(node)
        return flags or [node]

    visit_Break = visit_Continue = jump

    def visit_Return(self, node: Node) -> Statements:
        if self.keeps_returns:
            return [node]
        value = node.value or constant(None, node)
        return self.fill("IT = VALUE", node, IT=self.result, VALUE=value) + self.jump(node)

    def loop(self, node: Node) -> Statements:
        kinds = {str(jump_kind(jump)) for jump in jumps_out_of(node.body)}
        node.kept = (
            self.keeps_all or self.suspends([node]) or (self.keeps_returns and "return" in kinds)
        )
        stop = self.context.fresh("stop") if kinds - {"continue"} and not node.kept else None
        skip = self.context.fresh("skip") if "continue" in kinds and not node.kept else None
        self.targets.append(Target(skip or stop, stop))
        # Telling the tracer that no jump is pending at the top of a trip saves it some merges.
        known = [flag for kind in sorted(kinds - {"continue"}) for flag in self.flags_of(kind)]
        reset = self.set_flags(known if self.context.for_tracer and stop else [], False, node)
        node.body = self.declare(skip, node) + reset + self.block(node.body)
        self.targets.pop()
        node.stop, node.orelse = stop, self.block(node.orelse)
        if stop and node.orelse:
            (guard,) = node.orelse = self.guard(stop, node.orelse, {"break"})
            guard.skipped_by = {"fall"} | kinds & {"return"}
        return [*self.declare(stop, node), node]

    visit_For = visit_While = visit_AsyncFor = loop

    def protecting(self, node: Node) -> Statements:
        self.protected += 1
        self.generic_visit(node)
        self.protected -= 1
        if isinstance(node, TRIES):
            node.orelse = self.guard(
                self.targets[-1].skip, node.orelse, self.lowered_kinds(node.body)
            )
        kinds = self.lowered_kinds([node])
        cleans_up = getattr(node, "finalbody", True) or hasattr(node, "manager")
        if not (self.protected and kinds and cleans_up):
            return [node]
        # Clean-up code that raises cancels the jump, and a handler further out may go on.
        flags = [flag for kind in sorted(kinds) for flag in self.flags_of(kind)]
        template = "try: STATEMENT\nexcept:\n  CANCEL\n  raise"
        return self.fill(
            template, node, STATEMENT=[node], CANCEL=self.set_flags(flags, False, node)
        )

    visit_Try = visit_TryStar = visit_With = visit_AsyncWith = protecting
