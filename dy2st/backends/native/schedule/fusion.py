"""Decides which arrays never get memory, and are computed where they are read."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from dy2st.backends.native.scalars import ELEMENTARY
from dy2st.backends.native.schedule.coverage import has_c_form, is_tiled, keeps_rows
from dy2st.backends.native.schedule.selection import is_selection
from dy2st.graph import Graph
from dy2st.graph.ir import Block, Constant, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.elementwise import Elementwise, cast
from dy2st.graph.ops.indexing import gather
from dy2st.graph.ops.linalg import matmul

BEYOND_CACHE = 100_000
"""From this many elements on, it is quicker to compute an array twice than to store it."""
MAX_FUSED_DEPTH = 40
MIN_STORED_FOR_RESHAPE = 64
MIN_ROWS_TO_TRANSPOSE = 64
"""A product of fewer does not repay a transposed copy of its second operand."""
MAX_REPEATED_COST = 40
"""What a stencil may spend on computing each neighbour again, rather than storing that stage."""

_READERS = {
    "view",
    "reshape",
    "copy",
    "reduce",
    "arg_reduce",
    "cumsum",
    "update",
    "scatter",
    "nonzero",
}


def size_of(value: Value) -> int:
    return value.type.guessed_size


def is_slow(node: Node) -> bool:
    return node.op.name in ELEMENTARY or node.op.name == "cbrt"


def cost_of(node: Node) -> int:
    if is_slow(node):
        return 12
    return 4 if node.op.name in ("divide", "sqrt", "floor_divide", "remainder") else 1


def is_pointwise(node: Node) -> bool:
    """Whether each element of the result can be computed alone."""
    is_kind = isinstance(node.op, Elementwise) or node.op in (
        views.view,
        views.reshape,
        views.iota,
        gather,
    )
    return is_kind and node.output.is_array and has_c_form(node)


def lazy_nodes(graph: Graph) -> set[Node]:
    """Views are free. An element-wise result is computed where it is read, if that is once."""
    users: dict[Value, list[tuple[Node | None, Block]]] = defaultdict(list)
    for block in graph.body.blocks():
        for user, values in [*((node, node.inputs) for node in block.nodes), (None, block.results)]:
            for value in dict.fromkeys(values):
                users[value].append((user, block))
    chooser = _Laziness(users)
    chooser.choose(graph.body)
    return chooser.lazy


class _Laziness:
    def __init__(self, users: dict[Value, list[tuple[Node | None, Block]]]) -> None:
        self.users = users
        self.lazy: set[Node] = set()
        self.reads: dict[Value, set[tuple[Any, ...]] | None] = {}
        """For a lazy value: each reader, its block and the views between. None if it cannot be."""
        self.depth: dict[Value, int] = {}
        self.footprints: dict[Value, float] = {}
        """How many stored elements are read to compute all of an array."""
        self.costs: dict[Value, int] = {}
        """Of computing one element from stored arrays, if all on the way were lazy."""

    def choose(self, block: Block) -> None:
        for node in block.nodes:
            if isinstance(node.op, Elementwise) or node.op is views.view:
                sizes = (self.footprints.get(v, size_of(v)) for v in set(node.inputs) if v.is_array)
                most = size_of(node.output) if node.op is views.view else math.inf
                self.footprints[node.output] = min(sum(sizes), most)
                before = sum(self.costs.get(value, 0) for value in set(node.inputs))
                self.costs[node.output] = before + cost_of(node) * (node.op is not views.view)
        for node in reversed(block.nodes):
            for inner in node.blocks:
                self.choose(inner)
            if is_pointwise(node):
                reads = self.reads[node.output] = self.reads_of(node.output)
                if self.is_worth_fusing(node, reads, block):
                    self.lazy.add(node)

    def reads_of(self, value: Value) -> set[tuple[Any, ...]] | None:
        reads: set[tuple[Any, ...]] = set()
        for user, block in self.users[value]:
            if user is not None and user.op is views.dim:
                continue
            if user is None or not _reads_each_element_once(user, value):
                return None
            if user not in self.lazy:
                reads.add((block, user))
            elif (further := self.reads[user.output]) is None:
                return None
            else:
                moved = user.op is views.view or user.op is views.reshape
                reads |= {(*read, user) for read in further} if moved else further
                self.depth[value] = max(
                    self.depth.get(value, 0), self.depth.get(user.output, 0) + 1
                )
        return reads

    def is_worth_fusing(self, node: Node, reads: set[tuple[Any, ...]] | None, block: Block) -> bool:
        if node.op is views.view and not any(user for user, _ in self.users[node.output]):
            return False  # a result needs memory, so its source may do without
        if node.op.borrows or node.op is views.iota:
            if any(user and _merges_axes(user) for user, _ in self.users[node.output]):
                return node.op is not views.view or not node.inputs[0].shape
            products = ((u, home) for u, home in self.users[node.output] if u and u.op is matmul)
            return all(_suits_product(node, u, home is not block) for u, home in products)
        if is_selection(node) and not any(v.node and is_pointwise(v.node) for v in node.inputs):
            return True
        if reads is None or any(read[0] is not block for read in reads):
            return False
        if _is_large_broadcast(node) and any(
            _merges_axes(way) for read in reads for way in read[2:]
        ):
            return False
        if self.depth.get(node.output, 0) > MAX_FUSED_DEPTH:
            self.depth[node.output] = 0
            return False
        if is_slow(node):
            return len(reads) <= 1
        size = size_of(node.output)
        if size >= BEYOND_CACHE and len({read[1] for read in reads}) == 1:
            if (len(reads) - 1) * self.costs.get(
                node.output, MAX_REPEATED_COST
            ) <= MAX_REPEATED_COST:
                return True
        share = self.footprints.get(node.output, math.inf) / max(size, 1)
        # An outer product, or a scaled array, is no more to read than its stored result would be.
        is_light = share <= 0.25 or (share <= 1.1 and self.costs[node.output] <= 2)
        is_worth_repeating = size >= BEYOND_CACHE and is_light
        # A stored mask would stop the loops that use it from being vectorised.
        is_mask = node.output.dtype == bool and node.op is not cast and node.inputs[0].dtype != bool
        return len(reads) <= 1 or (len(reads) <= 4 and (is_worth_repeating or is_mask))


def _reads_each_element_once(user: Node, value: Value) -> bool:
    if not has_c_form(user) or any(user.inputs[k] is value for k in user.op.consumes):
        return False
    if user.op is views.view:
        return bool(user.output.shape) and not views.window_of(user).repeated_axes
    if isinstance(user.op, Elementwise):
        return size_of(value) >= size_of(user.output)
    if user.op is views.update:
        return value.rank >= len(views.window_of(user).shape) and 1 not in value.shape[:-1]
    if user.op is gather:
        return value is not user.inputs[0] and value.rank == user.output.rank
    return user.op.name in _READERS


def _merges_axes(node: Node) -> bool:
    """Reading a view through such a reshape would take a division for each element."""
    return node.op is views.reshape and node.output.rank < sum(n != 1 for n in node.inputs[0].shape)


def _is_large_broadcast(node: Node) -> bool:
    """So that it too would take a division for each element, if it were read through such a one."""
    is_large = size_of(node.output) >= MIN_STORED_FOR_RESHAPE
    return is_large and not reads_flat(node.output, {node})


def _suits_product(node: Node, product: Node, is_repeated: bool) -> bool:
    if node.op is not views.view:
        return node.op is views.reshape
    if node.output is product.inputs[1] and is_tiled(product) and not keeps_rows(node):
        rows = product.output.type.guessed_size // product.output.shape[-1]  # type: ignore[operator]
        return not is_repeated and rows < MIN_ROWS_TO_TRANSPOSE
    window = views.window_of(node)
    repeats = any(axis >= node.output.rank - 2 for axis in window.repeated_axes)
    return not repeats and all(step == Constant(1) for step in window.steps)


def cone(values: Sequence[Value], computed: set[Node]) -> list[Node]:
    """The nodes that are computed in order to read some values."""
    found: dict[Node, None] = {}
    pending = list(values)
    while pending:
        node = pending.pop().node
        if node is not None and node in computed and node not in found:
            found[node] = None
            pending += node.inputs
    return list(found)


def reads_flat(value: Value, computed: set[Node]) -> bool:
    """Whether one position in C order finds an element: nothing on the way slices or broadcasts."""
    for node in cone([value], computed):
        arrays = [operand for operand in node.inputs if operand.shape]
        if node.op is gather or (node.op is views.view and arrays):
            return False
        if node.op is not views.reshape and any(
            operand.rank != node.output.rank
            or any(a == 1 != b for a, b in zip(operand.shape, node.output.shape))
            for operand in arrays
        ):
            return False
    return True
