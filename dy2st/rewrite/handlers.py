"""For the tracer: `try`, with the exception as a value that an `if` chain tests."""

from __future__ import annotations

import gast

from dy2st.rewrite.base import FunctionPass, Node, Statements, constant
from dy2st.rewrite.scopes import bound_names, mentioned_names


class LowerTry(FunctionPass):
    ATTEMPT = """
        CATCHES = RUNTIME.catches(lambda: (CLASSES,))
        ERROR = RUNTIME.attempt(BODY, CATCHES, IS_READ)
        if ERROR is None: ELSE
        else: HANDLERS
        ERROR = CATCHES = RUNTIME.UNDEFINED
    """
    HANDLER = """
        if RUNTIME.op("isinstance", ERROR, CATCHES[K]):
            BIND
            RUNTIME.handle(ERROR, BODY)
            UNBIND
        else: OTHERWISE
    """
    FINALLY = """
        ERROR = RUNTIME.attempt(BODY, None)
        RUNTIME.handle(ERROR, CLEANUP)
        if ERROR is not None: raise ERROR
        ERROR = RUNTIME.UNDEFINED
    """

    def define(self, stem: str, body: Statements, origin: Node, *params: str) -> str:
        self.hoisted.append(self.context.block_function(stem, body, origin, *params))
        return self.hoisted[-1].name

    def visit_Try(self, node: Node) -> Statements:
        if self.stays(node):
            return [node]
        body = self.block(node.body)
        if hasattr(node, "manager"):
            function = self.define("with_body", body, node, node.entered)
            return self.fill("RUNTIME.op('with', IT, BODY)", node, IT=node.manager, BODY=function)
        if node.handlers:
            body = self.handled(node, self.define("try_body", body, node))
        if not node.finalbody:
            return body
        return self.fill(
            self.FINALLY,
            node,
            ERROR=self.context.fresh("error"),
            BODY=self.define("protected", body, node),
            CLEANUP=self.define("cleanup", self.block(node.finalbody), node),
        )

    def handled(self, node: Node, attempted: str) -> Statements:
        names = {"ERROR": self.context.fresh("error"), "CATCHES": self.context.fresh("catches")}
        is_read = any(h.name or "sys" in mentioned_names(h) for h in node.handlers)  # `exc_info`
        chain = self.fill("raise ERROR", node, **names)
        for k, handler in reversed(list(enumerate(node.handlers))):
            bound = [handler.name.id] if isinstance(handler.name, gast.Name) else []
            chain = self.fill(
                self.HANDLER,
                handler,
                K=constant(k, handler),
                BIND=[self.fill("NAME = ERROR", handler, NAME=name, **names)[0] for name in bound],
                BODY=self.define("handler", self.block(handler.body), handler),
                UNBIND=[
                    self.fill("NAME = RUNTIME.UNBOUND", handler, NAME=name)[0] for name in bound
                ],
                OTHERWISE=chain,
                **names,
            )
        classes = [h.type or self.expression("RUNTIME.BaseException", h) for h in node.handlers]
        if set(bound_names(node.body)) & {name for c in classes for name in mentioned_names(c)}:
            return self.fill("RUNTIME.unsupported('A `try` that rebinds what it catches')", node)
        orelse = self.block(node.orelse) or self.fill("pass", node)
        statements = self.fill(
            self.ATTEMPT,
            node,
            CLASSES=classes,
            BODY=attempted,
            IS_READ=constant(is_read, node),
            ELSE=orelse,
            HANDLERS=chain,
            **names,
        )
        statements[0].value.args[0].generated = True
        return statements
