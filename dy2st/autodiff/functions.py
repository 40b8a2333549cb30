"""The gradient of a graph function is another one, which runs it again and then backwards.

So a call saves only its inputs, and all the calls share one backward pass.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple, TypeAlias

from dy2st.autodiff.rerun import muted
from dy2st.graph.builder import Builder
from dy2st.graph.copying import Copier, as_function
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops.control import generalise, watch, zeros_like
from dy2st.graph.ops.dependence import Dependence
from dy2st.graph.ops.elementwise import cast, where
from dy2st.graph.ops.functions import Function
from dy2st.graph.ops.models import sloped_like
from dy2st.graph.ops.views import broadcast_to, shape_of
from dy2st.graph.passes.dead_code import remove_dead_code
from dy2st.graph.types import BOOL, ArrayType

Differentiate: TypeAlias = Callable[[Block, list[Value], list[tuple[Value, Value]]], list[Value]]


class Pullback(NamedTuple):
    function: Function
    takes: list[tuple[str, int]]
    """What each of its params is: an input, a cotangent or a mask, and which."""


def emit_pullback(
    node: Node, cotangents: Sequence[Value | None], active: Container[Value], by: Differentiate
) -> list[tuple[Value, Value]]:
    """Each active input of a call, with its cotangent."""
    function, near = node.attrs["function"], Dependence(node.outputs)
    given = {k: g for k, g in enumerate(cotangents) if g is not None}
    wanted = tuple(k for k, value in enumerate(node.inputs) if value in active)
    moving = tuple(k for k, g in given.items() if near.follows(g))
    pullback = function.derived(_pullback, wanted, tuple(given), moving, by)

    def operand(role: str, k: int) -> Value:
        if role == "mask":
            mask = near.may_be_nonzero(given[k])
            return broadcast_to(cast(mask, bool), shape_of(given[k]))
        return node.inputs[k] if role == "input" else given[k]

    inputs = [node.inputs[k] for k in wanted]
    operands = [operand(*taken) for taken in pullback.takes]
    return list(zip(inputs, pullback.function.emit(operands, [value.type for value in inputs])))


def _pullback(
    function: Function,
    wanted: tuple[int, ...],
    seeded: tuple[int, ...],
    moving: tuple[int, ...],
    differentiate: Differentiate,
) -> Pullback:
    """The `moving` cotangents depend on the results, so a zero in one may be an accident."""
    body = function.derived(muted).body
    params = {("input", k): Value(param.type) for k, param in enumerate(body.params)}
    inputs = list(params.values())
    for k in seeded:
        params["cotangent", k] = Value(generalise(body.results[k].type))
        params["mask", k] = Value(ArrayType(BOOL.dtype, body.results[k].shape))
    with Builder(both := Block()).active() as builder:
        with builder.inside(Block()) as forward:
            results = Copier().inline(body, inputs)
            seeds = {k: params["cotangent", k] for k in seeded}
            for k in moving:  # the search for singular points follows this back to the result
                model = where(params["mask", k], results[k], zeros_like(results[k]))
                seeds[k] = sloped_like(seeds[k], model)
        pairs = [(results[k], seed) for k, seed in seeds.items()]
        both.results = differentiate(forward, [inputs[k] for k in wanted], pairs)
    for mark in filter(None, (seeds[k].node for k in moving)):
        mark.op, mark.inputs = watch, mark.inputs[:1]
    remove_dead_code(both)
    closed, free = as_function(f"the gradient of {function.name}", both)
    roles = {value: role for role, value in params.items()}
    return Pullback(closed, [roles[value] for value in free])
