"""`if`, `while` and `for`, as calls on nested functions that assign through `nonlocal`."""

from __future__ import annotations

import gast

from dy2st.rewrite.base import FunctionPass, Node, Statements, constant, located, prepend
from dy2st.rewrite.scopes import (
    FUNCTIONS,
    bound_names,
    declared,
    is_generated,
    own_nodes,
    parameters,
)


class LowerStatements(FunctionPass):
    def run(self) -> None:
        function = self.function
        foreign = {kind: declared(function, kind) for kind in (gast.Global, gast.Nonlocal)}
        self.annotated: set[str] = set()
        super().run()
        shared, direct = set(self.annotated), []
        if not self.context.for_tracer:  # whose variables are boxes, which every block can see
            shared = shared.union(*(self.share(f, foreign[gast.Global]) for f in self.made()))
            direct = bound_names(filter(_is_simple, function.body))
        # A `nonlocal` name must be a local here, which a bare annotation makes it.
        missing = shared.difference(direct, parameters(function), *foreign.values())
        header = [self.fill("NAME: object", function, NAME=name)[0] for name in sorted(missing)]
        header += [
            located(kind(sorted(names)), function) for kind, names in foreign.items() if names
        ]
        prepend(function, header)

    def made(self) -> Statements:
        nodes = own_nodes(self.function.body)
        return [n for n in nodes if isinstance(n, FUNCTIONS) and is_generated(n)]

    def share(self, function: Node, global_names: set[str]) -> set[str]:
        """Declare the names that a generated function binds as those of the user's function."""
        names = set(bound_names(n for n in function.body if not is_generated(n)))
        used = {getattr(node, "id", "") for node in own_nodes(function.body)} | names
        for kind, group in (
            (gast.Nonlocal, names - global_names),
            (gast.Global, used & global_names),
        ):
            if group:
                function.body.insert(0, located(kind(sorted(group)), function))
                function.body[0].shares = True
        return names

    def define(self, stem: str, body: Statements, origin: Node, *params: str) -> Node:
        """Hoist a block as a function, and return the expression that names it."""
        if not body:
            return constant(None, origin)
        self.hoisted.append(self.context.block_function(stem, body, origin, *params))
        return self.expression("NAME", origin, NAME=self.hoisted[-1].name)

    def visit_Global(self, node: Node) -> Statements:
        return self.fill("pass", node)  # moved to the top, so that it covers every block

    visit_Nonlocal = visit_Global

    def visit_AnnAssign(self, node: Node) -> Statements:
        """A name that is declared `nonlocal` cannot be annotated."""
        if not isinstance(node.target, gast.Name):
            return [node]
        if node.value is None:
            if node.simple:  # in brackets, it declares nothing
                self.annotated.add(node.target.id)
            return self.fill("pass", node)
        return self.fill("TARGET = VALUE", node, TARGET=node.target, VALUE=node.value)

    def visit_If(self, node: Node) -> Statements:
        if self.stays(node):
            return [self.generic_visit(node)]
        yes = self.define("if_true", self.block(node.body), node)
        no = self.define("if_false", self.block(node.orelse), node)
        return self.fill("RUNTIME.cond(TEST, YES, NO)", node, TEST=node.test, YES=yes, NO=no)

    def visit_While(self, node: Node) -> Statements:
        if node.kept:
            return [self.generic_visit(node)]
        test = self.define("while_test", self.fill("return TEST", node, TEST=node.test), node)
        body = self.define("while_body", self.block(node.body), node)
        call = self.fill("RUNTIME.while_loop(TEST, BODY, ())", node, TEST=test, BODY=body)
        return call + self.block(node.orelse)

    def visit_For(self, node: Node) -> Statements:
        if node.kept:
            return [self.generic_visit(node)]
        item = self.context.helper("item")
        bind = self.fill("TARGET = ITEM", node, TARGET=node.target, ITEM=item)
        arguments = [node.iter, self.define("for_body", bind + self.block(node.body), node, item)]
        if node.stop:
            arguments.append(self.expression("lambda: STOP", node, STOP=node.stop))
            arguments[-1].generated = True
        call = self.fill("RUNTIME.flow.for_loop(ARGUMENTS)", node, ARGUMENTS=arguments)
        return call + self.block(node.orelse)


def _is_simple(statement: Node) -> bool:
    """Whether every name that a statement binds is bound in the function it stands in."""
    return not any(isinstance(n, FUNCTIONS) and is_generated(n) for n in own_nodes([statement]))
