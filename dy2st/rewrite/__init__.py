"""Rewrites control flow as calls. It works on syntax alone and knows nothing of graphs."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

import gast

from dy2st.rewrite.base import Context, FunctionPass, explicit_super, functions_in, import_runtime
from dy2st.rewrite.chains import FlattenElifChains
from dy2st.rewrite.closures import HoistClosures
from dy2st.rewrite.desugar import Desugar
from dy2st.rewrite.expressions import LowerExpressions
from dy2st.rewrite.handlers import LowerTry
from dy2st.rewrite.jumps import LowerJumps
from dy2st.rewrite.liveness import ForgetDeadNames
from dy2st.rewrite.patterns import LowerMatch
from dy2st.rewrite.route import route
from dy2st.rewrite.scopes import has_control_flow, inspects_its_frame
from dy2st.rewrite.statements import LowerStatements
from dy2st.support.settings import deep_recursion

PASSES: Sequence[type[FunctionPass]] = (
    FlattenElifChains,
    LowerJumps,
    LowerExpressions,
    LowerStatements,
)
"""These keep a module a correct Python module."""

TRACER_PASSES: Sequence[type[FunctionPass]] = (
    LowerMatch,
    FlattenElifChains,
    HoistClosures,
    Desugar,
    LowerJumps,
    ForgetDeadNames,
    LowerTry,
    LowerExpressions,
    LowerStatements,
)


def stages(
    module: ast.Module,
    for_tracer: bool = False,
    class_name: str = "",
    outer: Sequence[str] = (),
    first: Sequence[type[FunctionPass]] = (),
) -> Iterator[tuple[str, gast.Module, Context]]:
    """Rewrite every function of a module, yielding the one tree after each pass.

    For the tracer, `class_name` mangles private names and `outer` lists the closure's names.
    The passes in `first` run ahead of the usual ones.
    """
    with deep_recursion():
        tree = gast.ast_to_gast(module)
        context = Context(tree, for_tracer)
        for function in functions_in(tree):
            if for_tracer or has_control_flow(function):
                explicit_super(function)
        kept = {f for f in functions_in(tree) if not for_tracer and inspects_its_frame(f)}
        for rewrite in [*first, *(TRACER_PASSES if for_tracer else PASSES)]:
            for function in functions_in(tree):
                if function not in kept:
                    rewrite(context, function).run()
            yield rewrite.__name__, tree, context
        if for_tracer:
            route(tree, context, class_name, outer)
            yield "Route", tree, context


def rewritten(module: ast.Module, standalone: bool = True) -> ast.Module:
    """The module with its control flow as calls. A standalone one imports what it calls."""
    *_, (_, tree, context) = stages(module)
    if standalone:
        import_runtime(tree, context)
    with deep_recursion():
        return gast.gast_to_ast(tree)
