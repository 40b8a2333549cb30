"""Gives a loop its arrays with their axes in the order in which it goes through them.

A loop over columns then reads neighbours in memory, at the price of one transposed copy.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import TypeAlias

from dy2st.graph import dims
from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Node, Value, is_constant
from dy2st.graph.ops import views
from dy2st.graph.ops.control import Loop, check, if_, while_
from dy2st.graph.passes.dataflow import handovers, reachable
from dy2st.graph.types import GUESSED_DIM, ArrayType

Order: TypeAlias = tuple[int, ...]
MIN_PASSES = 3
"""How often a loop must cross an array to repay a copy of it."""
LONG_AXIS = 1000
"""With each axis this long one crossing does, since a column spans more pages than a core keeps."""


def choose_layouts(body: Block) -> None:
    for node in body.take_nodes():
        with Builder(body, lambda node=node: node.location).active():  # type: ignore[misc]
            restored = list(_transpose_arrays(node)) if node.op is while_ else []
            body.nodes.append(node)
            for original, final, order in restored:
                view = _unshared_view(final, _inverse(order))
                view.outputs, original.node = [original], view
                body.nodes.append(view)


def _transpose_arrays(node: Node) -> Iterator[tuple[Value, Value, Order]]:
    """Yields each result that the loop has lost, the one in its place, and that one's order."""
    loop = Loop.of(node)
    for array in (value for value in loop.body.captures() if value.is_array and value.rank > 1):
        if order := _better_order(loop, array, {array}, copies=1):
            moved = views.transpose(array, order)
            moved = views.copy(moved) if moved.op is views.view else moved
            for user in loop.body.walk():
                if user.op is views.view and user.inputs[0] is array:
                    user.inputs[0] = moved
                    _permute_window(user, order)
    for initial, array, final in zip(loop.initials, loop.carried, loop.finals):
        versions = _versions(node, array) if array.is_array and array.rank > 1 else None
        if versions and (order := _better_order(loop, array, versions, copies=2)):
            _permute_versions(loop.body, versions, order)
            position = loop.carried.index(array)
            node.inputs[2 + position] = views.transpose(initial, order)
            moved = node.outputs[1 + position] = Value(_permuted(final, order), node)
            yield final, moved, order


def _versions(node: Node, array: Value) -> set[Value] | None:
    """All that a carried array becomes, if the loop only reads and writes windows of it."""
    loop = Loop.of(node)
    nodes = list(loop.body.walk())
    pairs = [pair for n in nodes if n.op in (if_, while_) for pair in handovers(n)]
    pairs += [(n.inputs[0], n.output) for n in nodes if n.op is views.update]
    pairs += zip(loop.nexts, loop.carried)
    flows: dict[Value, list[Value]] = defaultdict(list)
    for source, target in pairs:
        flows[source].append(target)
    versions = reachable([array], flows)
    if any(target in versions and source not in versions for source, target in pairs):
        return None
    for user in nodes:
        is_windowed = user.op in (views.view, views.update, views.dim)
        is_free = user.op in (if_, while_, check)
        if not is_free and not versions.isdisjoint(user.inputs[is_windowed:]):
            return None
        if user.blocks and not is_free and not versions.isdisjoint(user.reads()):
            return None
    return versions if versions.intersection(loop.carried) == {array} else None


def _better_order(loop: Loop, array: Value, versions: set[Value], copies: int) -> Order | None:
    guesses = {
        symbol: float(GUESSED_DIM) for size in array.shape for symbol in dims.symbols_of(size)
    }
    votes: dict[Order, float] = defaultdict(float)
    staying, passes = 0.0, 1 if min(map(dims.least, array.shape)) >= LONG_AXIS else MIN_PASSES
    for window, size, trips in _windows(loop, versions, guesses, 1):
        inner = max((axis for axis, length in enumerate(window.dims) if length != 1), default=None)
        if inner is None or window.axes[-1] == inner:
            staying += size * trips
        elif window.axes.count(inner) == 1 and is_constant(
            window.steps[window.axes.index(inner)], 1
        ):
            ranks = [-1 if axis is None else axis if axis <= inner else -1 for axis in window.axes]
            order = tuple(sorted(range(array.rank), key=ranks.__getitem__))
            votes[order] += size * trips / passes
    best = max(votes, key=votes.__getitem__, default=None)
    cost = staying + copies * array.type.guessed_size
    return best if best and votes[best] >= cost else None


def _windows(
    loop: Loop, versions: set[Value], guesses: dict[dims.Symbol, float], runs: float
) -> Iterator[tuple[views.Window, float, float]]:
    """Each window of the array, its likely size, and how often it is likely to be used."""
    trips = _likely(loop.limit.type.content, guesses) if loop.is_counted else 1
    guesses.update(dict.fromkeys(dims.symbols_of(loop.index.type.content), trips / 2))
    for node in loop.body.nodes:
        if node.op is while_:
            yield from _windows(Loop.of(node), versions, guesses, runs * trips)
        elif node.op in (views.view, views.update) and node.inputs[0] in versions:
            window = views.window_of(node)
            yield window, math.prod(_likely(size, guesses) for size in window.dims), runs * trips


def _likely(size: dims.Dim, guesses: dict[dims.Symbol, float]) -> float:
    """What has nothing to do with the array's size may be small, so it is taken to be."""

    def guess(symbol: dims.Symbol) -> float:
        if symbol.name in ("max", "min") and symbol.arguments:
            return (max if symbol.name == "max" else min)(
                _likely(a, guesses) for a in symbol.arguments
            )
        is_count = symbol.lowers == (0,) and not symbol.arguments and len(symbol.uppers) == 1
        limit = symbol.uppers[0] if is_count and symbol.uppers[0] != dims.MAX_SIZE else 0
        return guesses[symbol] if symbol in guesses else _likely(limit, guesses) / 2

    terms = dims.terms_of(size).items()
    return max(sum(math.prod(map(guess, symbols), start=count) for symbols, count in terms), 1)


def _permute_versions(body: Block, versions: set[Value], order: Order) -> None:
    for version in versions:
        version.type = _permuted(version, order)
    for block in body.blocks():
        for node in block.take_nodes():
            if node.op is check:  # it hands the array's last state to the caller
                for k in (k for k, value in enumerate(node.inputs) if value in versions):
                    with Builder(block).active():
                        block.nodes.append(_unshared_view(node.inputs[k], _inverse(order)))
                    node.inputs[k] = block.nodes[-1].output
            elif node.op is views.dim and node.inputs[0] in versions:
                node.attrs = {"axis": order.index(node.attrs["axis"])}
            elif node.op in (views.view, views.update) and node.inputs[0] in versions:
                _permute_window(node, order)
            block.nodes.append(node)


def _unshared_view(array: Value, order: Order) -> Node:
    """A node that transposes, and is in no block yet."""
    shape = views.shape_of(array)
    window = views.Window.of(_inverse(order), [shape[axis] for axis in order])
    node = Node(views.view, [array, *window.numbers], {"axes": window.axes})
    node.add_output(_permuted(array, order))
    return node


def _permute_window(node: Node, order: Order) -> None:
    old = views.window_of(node)
    numbers = (part[k] for part in (old.starts, old.steps) for k in order)
    node.inputs[-2 * len(order) :] = numbers
    node.attrs = {**node.attrs, "axes": tuple(old.axes[k] for k in order)}


def _permuted(array: Value, order: Order) -> ArrayType:
    return array.type.with_shape([array.shape[axis] for axis in order])


def _inverse(order: Order) -> Order:
    return tuple(map(order.index, range(len(order))))
