"""Transposes a pullback. It is linear, so its transpose is its own gradient, taken anywhere."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from dy2st.autodiff.activity import causes_of, effects_of
from dy2st.autodiff.calls import custom_results, is_custom
from dy2st.autodiff.reverse import emit_with_gradient, observing
from dy2st.errors import Location
from dy2st.graph.builder import current
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops import elementwise as ops
from dy2st.graph.ops import views
from dy2st.graph.ops.control import Refusal, as_test, check, new_stack, probe, undefined, zeros_like
from dy2st.graph.ops.reductions import anywhere, reduce
from dy2st.graph.passes.dataflow import handovers
from dy2st.graph.passes.dead_code import remove_dead_code
from dy2st.graph.types import is_differentiable

PullBack: TypeAlias = Callable[[list[Value]], Sequence[Value | None]]

_GUARDS = (ops.equal, ops.not_equal, ops.logical_not, ops.isnan, ops.isfinite, views.dim)
"""With these, a rule keeps a cotangent of zero from meeting an infinite slope."""


def emit_transpose(
    pull_back: PullBack,
    results: Sequence[Value],
    tangents: Sequence[Value | None],
    is_doubtful: bool,
) -> list[Value]:
    """The tangents of some results, from those of the values that `pull_back` gives cotangents.

    A pullback is doubtful if a user's rule is part of it.
    """
    builder = current()
    with observing(None), builder.inside(Block()) as both:
        cotangents = list(map(probe, results))
        with builder.inside(Block()) as linear:
            pairs = zip(pull_back(cotangents), tangents)
            seeds = [(g, tangent) for g, tangent in pairs if g is not None and tangent is not None]
        linear.results = [g for g, _ in seeds]
        if is_doubtful:
            _require_linear(linear, cotangents, pull_back)
        both.results = emit_with_gradient(linear, cotangents, seeds)
    remove_dead_code(both)
    builder.splice(both)
    return both.results


def has_linear_rule(node: Node) -> bool:
    if not is_custom(node) or len(node.blocks) < 2:
        return True
    rule = node.blocks[1]
    return not any(_nonlinear_steps(rule, rule.params[: len(custom_results(node))]))


def _require_linear(block: Block, cotangents: list[Value], pull_back: PullBack) -> None:
    for node in _nonlinear_steps(block, cotangents):
        raise _refusal(node.location)()
    if _may_have_offset(block, effects_of(block, cotangents)):
        for g in (g for g in pull_back(list(map(zeros_like, cotangents))) if g is not None):
            is_zero = ops.logical_not(anywhere(ops.absolute(g) > 0))
            check(as_test(is_zero), error=_refusal(current().locate()), implicit=True)


def _refusal(location: Location | None) -> Refusal:
    return Refusal(
        "This backward rule is not linear in its cotangent, so it gives no tangent.",
        "use dy2st.vjp or dy2st.grad in place of dy2st.jvp.",
        location,
    )


def _nonlinear_steps(block: Block, cotangents: Sequence[Value]) -> Iterator[Node]:
    linear, causes = effects_of(block, cotangents), causes_of(block, block.results)
    for node in block.walk():
        moving = [position for position, value in enumerate(node.inputs) if value in linear]
        if moving and not (node.blocks or causes.isdisjoint(node.outputs) or node.op in _GUARDS):
            if not (_is_sum(node) or len(moving) == 1 and moving[0] in node.op.linear_in):
                yield node


def _is_sum(node: Node) -> bool:
    """Whether a node is linear in all its operands together."""
    if node.op is ops.cast:
        return node.output.dtype.kind in "fcb"
    return node.op.is_linear or (node.op is reduce and node.attrs["kind"] == "add")


def _may_have_offset(block: Block, linear: set[Value]) -> bool:
    """Whether anything but zeros joins what is proportional to the cotangents."""
    joining = list(block.results)
    for node in block.walk():
        if node.blocks:
            joining += [source for source, target in handovers(node) if target in linear]
        elif _is_sum(node) and not linear.isdisjoint(node.outputs):
            joining += node.inputs
    others = (value for value in joining if is_differentiable(value.type) and value not in linear)
    return not all(views.is_zeros(v) or v.op in (undefined, new_stack) for v in others)
