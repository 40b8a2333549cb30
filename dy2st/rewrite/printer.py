"""Syntax trees back to source text."""

from __future__ import annotations

import ast
from typing import Any

import astor

from dy2st.support.settings import deep_recursion


class _Generator(astor.SourceGenerator):
    """`astor` lays out the statements, and `ast.unparse` spells what it predates."""

    def expression(self, node: ast.AST, *_: Any, **__: Any) -> None:
        self.write(ast.unparse(node))

    def statement_by_ast(self, node: ast.AST) -> None:
        for line in ast.unparse(node).split("\n"):
            self.statement(node, line)

    visit_JoinedStr = visit_TemplateStr = visit_MatchValue = visit_MatchSingleton = expression
    visit_MatchSequence = visit_MatchMapping = visit_MatchClass = expression
    visit_MatchAs = visit_MatchOr = visit_Dict = visit_Starred = expression
    visit_TypeAlias = statement_by_ast

    def visit_Constant(self, node: ast.Constant) -> None:
        text = ast.unparse(node)
        is_attribute_owner = self.get__pp(node) >= astor.op_util.Precedence.highest
        self.write(f"({text})" if is_attribute_owner and text[0].isdigit() else text)

    def visit_Lambda(self, node: ast.Lambda) -> None:
        with self.delimit(node) as delimiters:
            astor.code_gen.set_precedence(delimiters.p, node.body)
            self.write(f"lambda {ast.unparse(node.args)}".rstrip(), ": ", node.body)

    def visit_Subscript(self, node: ast.Subscript) -> None:
        self.write(ast.unparse(node))

    def visit_Match(self, node: ast.Match) -> None:
        self.statement(node, "match ", node.subject, ":")
        self.body(node.cases)

    def visit_match_case(self, node: ast.match_case) -> None:
        self.statement(node, "case ", node.pattern)
        self.conditional_write(" if ", node.guard)
        self.write(":")
        self.body(node.body)

    def visit_TryStar(self, node: ast.TryStar) -> None:
        for handler in node.handlers:
            handler.starred = True  # type: ignore[attr-defined]
        self.visit_Try(node)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        self.statement(node, "except*" if hasattr(node, "starred") else "except")
        if self.conditional_write(" ", node.type):
            self.conditional_write(" as ", node.name)
        self.write(":")
        self.body(node.body)

    def visit(self, node: Any) -> Any:
        if getattr(node, "type_params", None) and isinstance(node.name, str):
            node.name += f"[{', '.join(map(ast.unparse, node.type_params))}]"
        return super().visit(node)


def to_source(tree: ast.AST) -> str:
    with deep_recursion():
        return astor.to_source(tree, source_generator_class=_Generator, pretty_source="".join)
