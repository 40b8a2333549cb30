"""For the tracer: a context manager's generator, as a function that runs the body of the `with`."""

from __future__ import annotations

import ast
import copy
from typing import Any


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
    """`yield x` becomes `body(x)`, where `body` is a new first parameter."""
    callback = "the body"  # no identifier, so that it cannot clash with one
    definition = copy.deepcopy(definition)
    definition.body = list(map(_CallInstead(callback).visit, definition.body))
    definition.args.posonlyargs.insert(0, ast.arg(callback))
    return ast.fix_missing_locations(definition)
