"""Rewrites the additions to windows that gradients are full of, so that they store less often."""

from __future__ import annotations

from collections import Counter

from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Constant, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.elementwise import add

MAX_SHIFT, MIN_ADDITIONS, MIN_SIZE = 4, 3, 512


def whole_addition(node: Node) -> list[Value] | None:
    """A rule: adding to a window that only renames the axes is an element-wise sum."""
    (array, value), window = node.inputs[:2], views.window_of(node)
    followed = [axis for axis in window.axes if axis is not None and window.dims[axis] != 1]
    if node.attrs["mode"] != "add" or window.repeated_axes or len(set(followed)) < len(followed):
        return None
    for axis, start, step, size in zip(window.axes, window.starts, window.steps, array.shape):
        if (start, step, size) != (views.ZERO, views.ONE, 1 if axis is None else window.dims[axis]):
            return None
    back = [window.axes.index(k) if k in followed else None for k in range(len(window.shape))]
    change = views.broadcast_to(value, window.shape)
    return [array + views.read(change, views.Window.of(back, views.shape_of(array)))]


def postpone_fills(body: Block) -> None:
    """Fill a window just before that is needed. Until then its old contents need no copy."""
    for block in list(body.blocks()):
        waiting: dict[Value, Node] = {}
        for node in block.take_nodes():
            block.nodes += [
                waiting.pop(v) for v in (node.reads() if waiting else ()) if v in waiting
            ]
            if node.op is views.update and isinstance(node.inputs[1], Constant):
                waiting[node.output] = node
            else:
                block.nodes.append(node)
        block.nodes += waiting.values()


def gather_shifted_additions(body: Block) -> None:
    """The adjoint of a stencil adds one array at many offsets. Padded, that takes one pass."""
    uses = Counter(v for block in body.blocks() for v in block.results)
    uses.update(value for node in body.walk() for value in node.inputs)
    for block in list(body.blocks()):
        chains: dict[Value, list[Node]] = {}
        for node in filter(_is_shifted_addition, block.nodes):
            chain = chains.get(node.inputs[0], []) if uses[node.inputs[0]] == 1 else []
            if chain and all(_is_near(node, other) for other in chain):
                chains[node.output] = [*chains.pop(node.inputs[0]), node]
            else:
                chains[node.output] = [node]
        for node in block.take_nodes():
            chain = chains.get(node.output, []) if node.outputs else []
            if len(chain) >= MIN_ADDITIONS:
                with Builder(block, lambda node=node: node.location).active():  # type: ignore[misc]
                    _gather(chain)
            block.nodes.append(node)


def _is_shifted_addition(node: Node) -> bool:
    if node.op is not views.update or node.attrs["mode"] != "add" or node.output.dtype.kind != "f":
        return False
    window = views.window_of(node)
    return (
        window.axes == tuple(range(len(window.shape)))
        and node.inputs[1].shape == window.dims
        and node.inputs[1].type.guessed_size >= MIN_SIZE
        and all(step == views.ONE for step in window.steps)
        and all(isinstance(start, Constant) for start in window.starts)
    )


def _starts(node: Node) -> list[int]:
    return [start.type.content for start in views.window_of(node).starts]


def _is_near(node: Node, other: Node) -> bool:
    sizes = node.inputs[1].shape
    shifts = (abs(a - b) for a, b in zip(_starts(node), _starts(other)))
    # An empty window may start anywhere, so the sizes must be known not to be 0.
    return node.inputs[1] is other.inputs[1] and all(
        shift <= MAX_SHIFT and isinstance(size, int) and size >= 4 * shift
        for shift, size in zip(shifts, sizes)
    )


def _gather(chain: list[Node]) -> None:
    """Makes the last addition do them all, in their order. Adding -0 changes no number."""
    array, sizes = chain[0].inputs[0], views.window_of(chain[0]).dims
    by_axis = list(zip(*map(_starts, chain)))
    margins = [max(starts) - min(starts) for starts in by_axis]

    def window(starts: list[int], widening: int) -> views.Window:
        shape = views.Window.whole([size + widening * gap for size, gap in zip(sizes, margins)])
        return views.Window(shape.axes, shape.shape, tuple(map(Constant, starts)), shape.steps)

    blank = views.broadcast_to(Constant(array.dtype.type(-0.0)), window(margins, 2).shape)
    padded = views.write(blank, window(margins, 0), chain[0].inputs[1])
    hull = window([min(starts) for starts in by_axis], 1)
    total = views.read(array, hull)
    for link in chain:
        shift = [max(starts) - own for starts, own in zip(by_axis, _starts(link))]
        total = add(total, views.read(padded, window(shift, 1)))
    chain[-1].inputs = [array, total, *hull.numbers]
    chain[-1].attrs = {"axes": hull.axes, "mode": "set"}
