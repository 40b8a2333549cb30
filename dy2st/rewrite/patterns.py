"""For the tracer: `match`, as an `if` chain."""

from __future__ import annotations

from typing import Any

import gast

from dy2st.rewrite.base import FunctionPass, Node, Statements, constant, located


class LowerMatch(FunctionPass):
    def visit_Match(self, node: Node) -> Statements:
        name = self.context.fresh("subject")
        chain: Statements = []
        for case in reversed(node.cases):
            self.origin, body = case.pattern, self.block(case.body)
            subject = self.expression("NAME", node, NAME=name)
            tests, captures = self.conditions(case.pattern, subject)
            if case.guard:
                tests += [*self.walruses(captures), case.guard]
            else:
                body = [self.fill("NAME = IT", node, NAME=n, IT=it)[0] for n, it in captures] + body
            template = "if TEST: BODY\nelse: REST" if tests else "BODY"
            chain = self.fill(
                template, case.pattern, TEST=self.joined(tests), BODY=body, REST=chain
            )
        return self.fill("NAME = SUBJECT", node, NAME=name, SUBJECT=node.subject) + chain

    def joined(self, tests: list[Node], operator: Any = gast.And) -> Node:
        if len(tests) < 2:
            return tests[0] if tests else constant(True, self.origin)
        return located(gast.BoolOp(operator(), tests), self.origin)

    def walruses(self, captures: list[tuple[str, Node]]) -> list[Node]:
        template = "((NAME := IT), True)[1]"
        return [self.expression(template, self.origin, NAME=name, IT=it) for name, it in captures]

    def conditions(self, pattern: Node, subject: Node) -> tuple[list[Node], list[tuple[str, Node]]]:
        """The tests that a subject must pass, and the names that it then binds."""
        tests: list[Node] = []
        captures: list[tuple[str, Node]] = []

        def about(template: str, **parts: Any) -> Node:
            parts = {
                k: v if isinstance(v, gast.AST | list) else constant(v, pattern)
                for k, v in parts.items()
            }
            copy = gast.ast_to_gast(gast.gast_to_ast(subject))
            return self.expression(template, pattern, IT=copy, **parts)

        def require(inner: Node, part: Node) -> None:
            more_tests, more_captures = self.conditions(inner, part)
            tests.extend(more_tests)
            captures.extend(more_captures)

        if isinstance(pattern, gast.MatchValue):
            tests.append(about("IT == VALUE", VALUE=pattern.value))
        elif isinstance(pattern, gast.MatchSingleton):
            tests.append(about("IT is VALUE", VALUE=pattern.value))
        elif isinstance(pattern, gast.MatchAs | gast.MatchStar):
            if getattr(pattern, "pattern", None):
                require(pattern.pattern, subject)
            captures += [(pattern.name, about("IT"))] if pattern.name else []
        elif isinstance(pattern, gast.MatchOr):
            options = (self.conditions(option, subject) for option in pattern.patterns)
            tests.append(
                self.joined([self.joined(t + self.walruses(c)) for t, c in options], gast.Or)
            )
        elif isinstance(pattern, gast.MatchSequence):
            stars = [
                k for k, inner in enumerate(pattern.patterns) if isinstance(inner, gast.MatchStar)
            ]
            counts = [constant(count, pattern) for count in (len(pattern.patterns), *stars)]
            tests.append(about("RUNTIME.op('matches_sequence', IT, COUNTS)", COUNTS=counts))
            for k, inner in enumerate(pattern.patterns):
                require(inner, about("RUNTIME.op('unpack', IT, COUNTS)[K]", COUNTS=counts, K=k))
        elif isinstance(pattern, gast.MatchMapping):
            tests.append(about("RUNTIME.op('matches_mapping', IT, KEYS)", KEYS=pattern.keys))
            for key, inner in zip(pattern.keys, pattern.patterns):
                require(inner, about("IT[KEY]", KEY=key))
            if pattern.rest:
                captures.append(
                    (pattern.rest, about("RUNTIME.op('without', IT, KEYS)", KEYS=pattern.keys))
                )
        else:
            keys = [*range(len(pattern.patterns)), *pattern.kwd_attrs]
            listed = [constant(key, pattern) for key in keys]
            tests.append(
                about(
                    "RUNTIME.op('matches_class', IT, CLASS, KEYS)", CLASS=pattern.cls, KEYS=listed
                )
            )
            for key, inner in zip(keys, [*pattern.patterns, *pattern.kwd_patterns]):
                require(
                    inner, about("RUNTIME.op('field', IT, CLASS, KEY)", CLASS=pattern.cls, KEY=key)
                )
        return tests, captures
