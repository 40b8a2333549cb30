"""Runs a graph on JAX's values: `if` is `lax.cond`, and `while` is `lax.scan` or `while_loop`."""

from __future__ import annotations

import functools
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_derivatives import SymbolicZero, custom_vjp_primal_tree_values

from dy2st.autodiff.activity import active_values
from dy2st.autodiff.calls import is_custom
from dy2st.export.jax.primitives import (
    FIRST_SIZE,
    TRANSLATIONS,
    DynamicShape,
    can_translate,
    static,
)
from dy2st.export.jax.raising import unless_failed
from dy2st.export.lowering import cannot_export
from dy2st.graph import dims
from dy2st.graph.ir import Block, Constant, Node, Value
from dy2st.graph.ops import control
from dy2st.graph.ops.control import Loop
from dy2st.graph.passes.dataflow import handovers, reachable
from dy2st.graph.types import BOOL, StackType

MAX_TRIPS = 2**31
"""A loop with a greater limit counts as unbounded."""
FIXED_SHAPES = "give every array a fixed shape, with np.where to mask it, or use static_argnums."
REACHED = Value(BOOL)
"""Whether Python would get here. Under `jax.vmap`, a block runs for the whole batch regardless."""


def _pushes(block: Block, repeats: float) -> Iterator[tuple[Node, float]]:
    """Each push, and how often it can run."""
    for node in block.nodes:
        if node.op is control.push:
            yield node, repeats
        trips = dims.greatest(node.inputs[0].type.content) if node.op is control.while_ else 1
        for inner in node.blocks:
            yield from _pushes(inner, repeats * max(trips, 1))


def stack_capacities(body: Block) -> dict[Node, float]:
    """For each new stack, how many values it can come to hold."""
    flows: dict[Value, list[Value]] = defaultdict(list)
    for node in body.walk():
        if node.op in (control.push, control.pop):
            flows[node.inputs[0]].append(node.output)
        elif node.blocks:
            for source, target in handovers(node):
                flows[source].append(target)
    pushes, capacities = list(_pushes(body, 1)), {}
    for node in body.walk():
        if node.op is control.new_stack:
            versions = reachable(node.outputs, flows)
            capacities[node] = sum(count for push, count in pushes if push.output in versions)
    return capacities


def _refuse(node: Node, what: str, fix: str = FIXED_SHAPES) -> NoReturn:
    cannot_export("JAX", what, fix, node.location)


def _shapes(values: Sequence[Any]) -> Any:
    return jax.tree.map(jnp.shape, list(values))


class Interpreter:
    """A scalar that does not depend on the data stays a Python or NumPy number.

    A stack is a buffer with room for all its values, and a depth.
    """

    def __init__(self, capacities: dict[Node, float], outer: ChainMap[Value, Any] | None = None):
        self.capacities = capacities
        self.values: ChainMap[Value, Any] = (
            ChainMap({REACHED: True}) if outer is None else outer.new_child()
        )

    def get(self, value: Value) -> Any:
        return value.data if isinstance(value, Constant) else self.values[value]

    def array(self, value: Value) -> Any:
        data = self.get(value)
        return data if isinstance(value.type, StackType) else jnp.asarray(data, value.dtype)

    def block(self, block: Block, arguments: Sequence[Any], given: Any = ()) -> list[Any]:
        """`given` pairs outer values with what stands for them here."""
        inner = Interpreter(self.capacities, self.values)
        inner.values.update([*zip(block.params, arguments), *given])
        for node in block.nodes:
            try:
                outputs = _STATEMENTS.get(node.op.name, Interpreter.primitive)(inner, node)
            except DynamicShape:
                _refuse(node, f"`{node.op.name}` with a shape that depends on the data")
            inner.values.update(zip(node.outputs, outputs))
        return list(map(inner.array, block.results))

    def primitive(self, node: Node) -> list[Any]:
        name, known = node.op.name, list(map(self.get, node.inputs))
        if not can_translate(node):
            name = getattr(node.attrs.get("function"), "__name__", name)
            _refuse(node, f"`{name}`", "compute it outside, and pass it in.")
        is_scalar = not any(value.shape for value in (*node.inputs, *node.outputs))
        if is_scalar and not any(isinstance(operand, jax.Array) for operand in known):
            if node.op is control.stop_gradient:
                return known
            with np.errstate(all="ignore"):
                found = node.op.evaluate(*known, **node.attrs)
            return list(found) if len(node.outputs) > 1 else [found]
        count = FIRST_SIZE.get(name, len(known))
        operands = [*map(self.array, node.inputs[:count]), *known[count:]]
        with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
            result = TRANSLATIONS[name](*operands, **node.attrs)
        results = result if isinstance(result, list) else [result]
        return [jnp.asarray(data, value.dtype) for data, value in zip(results, node.outputs)]

    def dim(self, node: Node) -> list[Any]:
        return [np.shape(self.get(*node.inputs))[node.attrs["axis"]]]

    def undefined(self, node: Node) -> list[Any]:
        return [jnp.asarray(node.op.evaluate(**node.attrs))]

    def new_stack(self, node: Node) -> list[Any]:
        element, capacity = node.output.type.element, self.capacities[node]
        if capacity > MAX_TRIPS or element.static_size is None:
            what = "a recursion, or the gradient of a loop, whose size has no constant bound"
            _refuse(node, what, "write it as `for _ in range(limit)` with a `break`.")
        return [(jnp.zeros((max(int(capacity), 1), *element.shape), element.dtype), jnp.int64(0))]

    def push(self, node: Node) -> list[Any]:
        (buffer, depth), value = map(self.array, node.inputs)
        return [(lax.dynamic_update_index_in_dim(buffer, value, depth, 0), depth + 1)]

    def pop(self, node: Node) -> list[Any]:
        buffer, depth = self.get(*node.inputs)
        return [(buffer, depth - 1), lax.dynamic_index_in_dim(buffer, depth - 1, keepdims=False)]

    def report(self, node: Node) -> list[Any]:
        number, *values = map(self.array, node.inputs)
        number = jnp.where(self.get(REACHED), number, 0)
        return unless_failed(number, node.attrs["failures"], values)

    def if_(self, node: Node) -> list[Any]:
        if not isinstance(test := self.get(*node.inputs), jax.Array):
            return self.block(node.blocks[0 if test else 1], [])
        seen = []

        def branch(block: Block, is_taken: Any) -> list[Any]:
            reached = [(REACHED, is_taken & self.get(REACHED))]
            seen.append(_shapes(results := self.block(block, [], reached)))
            if seen[-1] != seen[0]:
                _refuse(node, "an `if` whose branches give different shapes")
            return results

        on_true, on_false = node.blocks
        return lax.cond(test, lambda: branch(on_true, test), lambda: branch(on_false, ~test))

    def traced_captures(self, node: Node) -> list[Value]:
        """JAX's custom derivatives must be given these as arguments."""
        captures = dict.fromkeys(value for block in node.blocks for value in block.captures())
        return [value for value in [*captures, REACHED] if isinstance(self.get(value), jax.Array)]

    def call(self, node: Node) -> list[Any]:
        outer = self.traced_captures(node)

        def run(captured: list[Any], inputs: list[Any], block: Block = node.blocks[0]) -> list[Any]:
            return self.block(block, inputs, zip(outer, captured))

        def forward(*marked: Any) -> Any:
            captured, inputs = custom_vjp_primal_tree_values(marked)
            changing = [value for value, it in zip(outer, marked[0]) if it.perturbed]
            if active_values(node.blocks[0], changing, node.blocks[0].results[:count]):
                _refuse(node, missed, "pass it in by position.")
            if len(node.blocks) < 2:
                raise node.attrs["refusal"]
            outputs = run(captured, inputs)
            return outputs, (captured, inputs, outputs)

        def backward(saved: Any, cotangents: list[Any]) -> Any:
            captured, inputs, outputs = saved
            given = [None if isinstance(g, SymbolicZero) else g for g in cotangents]
            if any(g is not None for g in given[count:]):
                _refuse(node, missed, "return it instead of storing it.")
            seeds = [jnp.zeros_like(y) if g is None else g for g, y in zip(given, outputs[:count])]
            return None, run(captured, [*seeds, *inputs, *outputs], node.blocks[1])

        operands = list(map(self.get, outer)), list(map(self.array, node.inputs))
        if not is_custom(node):
            return jax.checkpoint(run)(*operands)
        count = node.attrs["results"]
        missed = f"a differentiated value that the rule of `{node.attrs.get('name')}` misses"
        custom = jax.custom_vjp(lambda captured, inputs: run(captured, inputs))
        custom.defvjp(forward, backward, symbolic_zeros=True)
        return custom(*operands)

    def while_(self, node: Node) -> list[Any]:
        parts = Loop.of(node)
        body, limit = parts.body, self.get(parts.limit)
        is_counted = not isinstance(limit, jax.Array) and limit <= MAX_TRIPS
        never_stops = is_counted and parts.is_counted
        outer = self.traced_captures(node)
        start = [jnp.int64(0), *map(self.array, [parts.go, *parts.initials])]

        start[1] &= self.get(REACHED)

        def goes_on(state: list[Any]) -> Any:
            return state[1] & (state[0] < limit)

        def trip(captured: list[Any], state: list[Any]) -> list[Any]:
            index, _, *carried = state
            given = dict(zip(outer, captured))
            if not never_stops:
                given[REACHED] = goes_on(state)
            after = [index + 1, *self.block(body, [index, *carried], given.items())]
            if _shapes(after) != _shapes(state):
                _refuse(node, "a loop that changes the shape of an array, or grows a list")
            return after

        def until_done(captured: list[Any], state: list[Any]) -> list[Any]:
            return lax.while_loop(goes_on, functools.partial(trip, captured), state)

        def every_trip(captured: list[Any], state: list[Any]) -> list[Any]:
            def step(state: list[Any], _: None) -> tuple[list[Any], None]:
                run = functools.partial(trip, captured)
                return run(state) if never_stops else lax.cond(state[1], run, list, state), None

            return lax.scan(step, state, length=max(*static(limit), 0))[0]

        loop: Callable[..., list[Any]] = until_done
        if is_counted:
            loop = every_trip if never_stops else _differentiated_as(every_trip, until_done)
        trips, _, *finals = loop(list(map(self.get, outer)), start)
        return [trips, *finals]


def _differentiated_as(model: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """Only a scan has a reverse mode, but only a while loop can stop early: use each for that."""
    both = jax.custom_jvp(function)
    both.defjvp(lambda primals, tangents: jax.jvp(model, primals, tangents))
    return both


_STATEMENTS: dict[str, Callable[[Interpreter, Node], list[Any]]] = {
    "dim": Interpreter.dim,
    "undefined": Interpreter.undefined,
    "new_stack": Interpreter.new_stack,
    "push": Interpreter.push,
    "pop": Interpreter.pop,
    "report": Interpreter.report,
    "if": Interpreter.if_,
    "call": Interpreter.call,
    "while": Interpreter.while_,
}
