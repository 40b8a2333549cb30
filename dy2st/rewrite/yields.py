"""For the tracer: generator functions, as functions that call their consumer."""

from __future__ import annotations

import ast
import copy
from typing import Any

import gast

from dy2st.rewrite.base import FunctionPass, Node, Statements
from dy2st.rewrite.scopes import TRIES, own_nodes, parameters, suspends


class _CallInstead(ast.NodeTransformer):
    def __init__(self, callback: str) -> None:
        self.callback = callback

    def visit_Yield(self, node: ast.Yield) -> ast.expr:
        value = self.visit(node.value) if node.value else ast.Constant(None)
        return ast.copy_location(ast.Call(ast.Name(self.callback, ast.Load()), [value], []), node)

    def nested(self, node: Any) -> Any:
        return node

    visit_FunctionDef = visit_Lambda = nested


def yields_as_calls(definition: ast.FunctionDef) -> ast.FunctionDef:
    """For a context manager: `yield x` becomes `body(x)`, where `body` is a new first parameter."""
    callback = "the body"  # no identifier, so that it cannot clash with one
    definition = copy.deepcopy(definition)
    definition.body = list(map(_CallInstead(callback).visit, definition.body))
    definition.args.posonlyargs.insert(0, ast.arg(callback))
    return ast.fix_missing_locations(definition)


class PushYields(FunctionPass):
    """A generator function returns a stream instead, as a generator expression does."""

    only_if_protected = False
    STREAM = """
        def PRODUCER(EMIT, ARGUMENTS):
            (PARAMETERS,) = ARGUMENTS
            BODY
        return RUNTIME.Stream(PRODUCER, (VALUES,))
    """
    CLOSABLE_STREAM = """
        def PRODUCER(EMIT, ARGUMENTS):
            (PARAMETERS,) = ARGUMENTS
            try: BODY
            except RUNTIME.GeneratorExit: pass
        return RUNTIME.ClosableStream(PRODUCER, (VALUES,))
    """
    """For a generator that could tell that it is closed. It cannot be one that is pulled from."""

    def run(self) -> None:
        function = self.function
        if not (function.suspends and _can_push(function)):
            return
        nodes = own_nodes(function.body)
        is_protected = suspends(node for node in nodes if isinstance(node, (*TRIES, gast.With)))
        if self.only_if_protected and not is_protected:
            return
        self.stop = "raise RUNTIME.GeneratorExit" if is_protected else "return"
        producer, self.emit, given = map(self.context.fresh, ("producer", "emit", "arguments"))
        names = parameters(function)
        function.suspends, function.body = (
            False,
            self.fill(
                self.CLOSABLE_STREAM if is_protected else self.STREAM,
                function,
                PRODUCER=producer,
                EMIT=self.emit,
                ARGUMENTS=given,
                PARAMETERS=[self.fill("IT = 0", function, IT=name)[0].targets[0] for name in names],
                VALUES=[self.expression("IT", function, IT=name) for name in names],
                BODY=self.block(function.body),
            ),
        )

    def visit_Expr(self, node: Node) -> Statements:
        if not isinstance(node.value, gast.Yield | gast.YieldFrom):
            return [node]
        value = node.value.value or self.expression("None", node)
        if isinstance(node.value, gast.Yield):
            return self.fill(f"if EMIT(IT): {self.stop}", node, EMIT=self.emit, IT=value)
        template = f"for ITEM in IT:\n if EMIT(ITEM): {self.stop}"
        item = self.context.fresh("item")
        return self.fill(template, node, EMIT=self.emit, IT=value, ITEM=item)


class PushProtectedYields(PushYields):
    only_if_protected = True


def _can_push(function: Node) -> bool:
    """Nothing may use what a `yield` gives."""
    nodes = list(own_nodes(function.body))
    statements = {node.value for node in nodes if isinstance(node, gast.Expr)}
    yields = {node for node in nodes if isinstance(node, gast.Yield | gast.YieldFrom)}
    return isinstance(function, gast.FunctionDef) and yields <= statements
