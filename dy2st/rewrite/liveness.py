"""For the tracer: sets dead names to `undefined`, so that no merge has to reconcile them."""

from __future__ import annotations

from typing import TypeAlias

import gast

from dy2st.rewrite.base import FunctionPass, Node, Statements
from dy2st.rewrite.scopes import (
    LOOPS,
    TRIES,
    bound_names,
    captured_names,
    falls_through,
    jump_kind,
    jumps_out_of,
    local_names,
    own_nodes,
)

Names: TypeAlias = frozenset[str]
Targets: TypeAlias = dict[str | None, Names]
"""What is live after each kind of jump, and in the handlers that an exception may reach."""


def _reads(*nodes: Node) -> Names:
    found = set()
    for node in own_nodes(filter(None, nodes)):
        if isinstance(node, gast.Name) and not isinstance(node.ctx, gast.Store):
            found.add(node.id)
        elif isinstance(node, gast.AugAssign) and isinstance(node.target, gast.Name):
            found.add(node.target.id)
    return frozenset(found)


def _kills(statement: Node) -> set[str]:
    if isinstance(statement, gast.FunctionDef):
        return {statement.name}
    targets = statement.targets if isinstance(statement, gast.Assign) else []
    return {target.id for target in targets if isinstance(target, gast.Name)}


def _flags(statements: Statements) -> set[str]:
    return {node.declares for node in own_nodes(statements) if hasattr(node, "declares")}


class ForgetDeadNames(FunctionPass):
    def run(self) -> None:
        body = self.function.body
        self.forgettable = set(local_names(self.function)) - captured_names(self.function)
        self.forgettable -= _flags(body) | self.context.helpers
        result = frozenset([getattr(self.function, "result", "")])
        self.live_before(body, frozenset(), {"return": result, "raise": frozenset()}, True)

    def live_before(self, block: Statements, live: Names, targets: Targets, edit: bool) -> Names:
        for position in reversed(range(len(block))):
            statement = block[position]
            live |= targets["raise"]
            if kind := jump_kind(statement):
                live = targets[kind] | _reads(statement)
            elif isinstance(statement, gast.If):
                live = self.before_if(statement, live, targets, edit)
            elif isinstance(statement, LOOPS):
                live = self.before_loop(statement, live, targets, edit)
                if edit:
                    block[position:position] = self.forget(statement.body, live, statement)
            elif isinstance(statement, TRIES):
                live = self.before_try(statement, live, targets, edit)
            elif isinstance(statement, gast.Raise):
                live = _reads(statement)
            else:
                live = live - _kills(statement) | _reads(statement)
        return live | targets["raise"]

    def forget(self, region: Statements, live: Names, origin: Node) -> Statements:
        dead = sorted(set(bound_names(region)) & self.forgettable - live | _flags(region))
        forgotten = (self.fill("NAME = RUNTIME.UNDEFINED", origin, NAME=name) for name in dead)
        return [statement for (statement,) in forgotten]

    def live_at_end(
        self, block: Statements, kinds: set[str], live: Names, targets: Targets
    ) -> Names:
        kinds = kinds | {str(jump_kind(jump)) for jump in jumps_out_of(block)}
        after = live if "fall" in kinds and falls_through(block) else frozenset()
        return after.union(targets["raise"], *(targets[kind] for kind in kinds - {"fall"}))

    def before_if(self, node: Node, live: Names, targets: Targets, edit: bool) -> Names:
        skipped_by = getattr(node, "skipped_by", {"fall"})
        before = _reads(node.test) | self.live_before(node.body, live, targets, edit)
        if not hasattr(node, "skipped_by"):
            before |= self.live_before(node.orelse, live, targets, edit)
        if edit:
            both = node.body + node.orelse
            for block, kinds in ((node.body, {"fall"}), (node.orelse, skipped_by)):
                block += self.forget(both, self.live_at_end(block, kinds, live, targets), node)
        return before

    def before_loop(self, node: Node, live: Names, targets: Targets, edit: bool) -> Names:
        test = getattr(node, "test", None)
        head = self.live_before(node.orelse, live, targets, edit)
        head = frozenset() if getattr(test, "value", 0) is True else head | _reads(test)
        inner = targets | {"break": live, "continue": head}
        head |= self.live_before(node.body, head, inner, False)
        if edit:
            inner["continue"] = head
            self.live_before(node.body, head, inner, True)
            node.body += self.forget(
                node.body, self.live_at_end(node.body, {"fall"}, head, inner), node
            )
        return head | _reads(getattr(node, "iter", None))

    def before_try(self, node: Node, live: Names, targets: Targets, edit: bool) -> Names:
        if node.finalbody:  # it runs on every way out, so nothing in it is forgotten
            cleanup = _reads(*node.finalbody)
            live, targets = live | cleanup, {k: names | cleanup for k, names in targets.items()}
        caught = targets["raise"].union(
            *(self.live_before(h.body, live, targets, edit) | _reads(h.type) for h in node.handlers)
        )
        live = self.live_before(node.orelse, live, targets, edit)
        return self.live_before(node.body, live, targets | {"raise": caught}, edit)
