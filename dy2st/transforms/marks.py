"""The tracer's rules for what changes only a gradient: stopping, recomputing and replacing it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from dy2st.autodiff import calls
from dy2st.errors import ConversionError
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops import control
from dy2st.trace.callbacks import snapshot
from dy2st.trace.calls import call
from dy2st.trace.control.branches import proceed, run_arm, run_scope
from dy2st.trace.merge import forms
from dy2st.trace.merge.arms import Arm
from dy2st.trace.state import UNDEFINED, Untracked, current
from dy2st.trace.values.kinds import Array, Ref, pick
from dy2st.transforms import trees
from dy2st.transforms.arguments import run_watching, share
from dy2st.transforms.wrappers import Definition, traced

orders: ContextVar[int] = ContextVar("orders", default=1)
"""How often the code being traced may be differentiated: once more than is under way, so that the
finished graph can be too. A rule may call its own function, and this is where that stops."""


@contextmanager
def with_orders(count: int) -> Iterator[None]:
    token = orders.set(count)
    try:
        yield
    finally:
        orders.reset(token)


@traced
def stop_gradient(tree: Any) -> Any:
    def stopped(leaf: Any, label: str) -> Any:
        if not trees.is_inexact(leaf):
            return snapshot(leaf)
        return trees.in_place_of(leaf, control.stop_gradient(trees.read(leaf)))

    return trees.map_leaves(stopped, tree)


@traced
def checkpoint(options: None, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    with current().builder.inside(Block()) as body:
        outcome = run_scope(lambda: call(function, *args, **kwargs))
    calls.emit_checkpoint(body)
    return proceed(outcome)


@traced
def custom_vjp(options: None, function: Any, rule: Any, /, *args: Any, **kwargs: Any) -> Any:
    trace, definition = current(), Definition.of(function)
    time = trace.checkpoint().time
    before = trees.copied(args)

    def traced_call(*arguments: Any) -> tuple[Any, Any]:
        result = call(function, *arguments, **kwargs)
        return result, call(trees.copied, result)

    with with_orders(0):
        run = run_watching(traced_call, args, range(len(args)), trees.in_place_of)
    if run.outcome is None or run.result is UNDEFINED:
        trace.builder.splice(run.block)
        return proceed(run.outcome)
    result, output = run.result
    if not trees.has_one_type(output):
        reason = f"The type of the result of `{definition.name}` depends on the data."
        raise definition.refusal(reason, "give it one type on every path.")
    leaves = trees.inexact_leaves(output)
    with trace.builder.inside(run.block):
        run.block.params, run.block.results = run.inputs, list(map(trees.read, leaves))
    node = calls.emit_custom(run.block, definition.name)
    try:
        _trace_rule(node, partial(call, rule, **kwargs), definition, output, before)
    except ConversionError as refusal:  # which matters only if a gradient comes this way
        node.attrs["refusal"] = refusal.with_traceback(None)
    return proceed((made_of(result, iter(node.outputs), time), run.outcome[1]))


def made_of(result: Any, outputs: Iterator[Value], time: int) -> Any:
    """The result, made of the call's outputs. Where it holds older objects, those stay linked."""

    def linked(original: Any, copy: Any) -> Any:
        if isinstance(original, Array | Ref) and forms.box_of(original).born < time:
            forms.box_of(copy).come_from(forms.origin_of(original))
            share(forms.box_of(copy), forms.box_of(original))
        return copy

    def leaf(leaf: Any, label: str) -> Any:
        if not trees.is_inexact(leaf):
            return leaf
        return linked(leaf, trees.in_place_of(leaf, next(outputs)))

    def container(original: Ref, content: Any) -> Ref:
        return linked(original, original.like(content))

    return trees.map_leaves(leaf, result, container=container)


def run_for_later(block: Block, function: Callable[[], Any]) -> Arm:
    """Trace what runs during the backward pass, by when any `try` around this call is over."""
    trace = current()
    catchers, trace.catchers = trace.catchers, []
    try:
        return run_arm(block, function)
    finally:
        trace.catchers = catchers


def _trace_rule(node: Node, rule: Any, definition: Definition, result: Any, args: Any) -> None:
    if not orders.get():
        reason = f"`{definition.name}` is differentiated more often than it was traced for."
        raise definition.refusal(reason, "take all the derivatives in one static function.")
    trace, outputs = current(), calls.custom_results(node)
    block = Block([Value(output.type) for output in outputs])

    def gradients() -> Any:
        cotangent, value = trees.filled(result, block.params), trees.filled(result, outputs)
        arguments = trees.filled(args, node.inputs)
        return call(_rule_results, definition, args, rule(cotangent, value, *arguments))

    start = trace.checkpoint()
    with with_orders(orders.get() - 1):
        arm = run_for_later(block, gradients)
    outer = [
        new for box, new in arm.writes.items() if box.born < start.time and new is not box.content
    ]
    # A host call may change what an earlier one was given, which the next attempt has it check.
    trace.discover(*(why for new in outer if isinstance(new, Untracked) for why in new.blame))
    if outer:
        reason = f"The backward rule of `{definition.name}` writes to an object outside itself."
        raise definition.refusal(reason, "let it compute its result and nothing else.")
    with trace.builder.inside(block):
        block.results = list(
            arm.outcome[0] if arm.outcome else map(control.zeros_like, node.inputs)
        )
    calls.set_rule(node, block)


@traced
def _rule_results(definition: Definition, args: tuple[Any, ...], returned: Any) -> Any:
    returned = pick(returned)
    branch = trees.branch_of(returned)
    if len(args) == 1 and not (type(returned) is tuple and len(returned) == 1):
        gradients = [returned]
    elif branch is not None and len(branch.parts) == len(args):
        gradients = list(branch.parts.values())
    else:
        count = f"for each of its {len(args)} arguments"
        reason = f"The backward rule of `{definition.name}` must return a gradient or None {count}."
        raise definition.refusal(reason)
    return tuple(
        value
        for position, pair in enumerate(zip(args, gradients))
        for value in trees.matching(*pair, definition.label(position), "The rule's gradient")
    )
