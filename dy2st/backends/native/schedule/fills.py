"""Finds the arrays whose first content nobody sees, as when parts are joined."""

from __future__ import annotations

from collections.abc import Mapping

from dy2st.graph import dims
from dy2st.graph.ir import Node, Value
from dy2st.graph.ops import views


def is_overwritten(array: Value, readers: Mapping[Value, set[Node | None]]) -> bool:
    """Whether all that happens to it is that slabs are set, one after another from end to end."""
    # The memory plan has seen to it that no update reads the array that it takes over.
    axis: int | None = None
    end: dims.Dim = 0
    while axis is None or end != array.shape[axis]:
        match list(readers[array]):
            case [Node(op=views.update, attrs={"mode": "set"}) as node] if node.inputs[0] is array:
                slab = _slab(views.window_of(node), array)
            case _:
                return False
        if slab is None or slab[1] != end or axis not in (None, slab[0]):
            return False
        axis, end, array = slab[0], end + slab[2], node.output
    return True


def _slab(window: views.Window, array: Value) -> tuple[int, dims.Dim, dims.Dim] | None:
    """The one axis that a window cuts short, and its start and length there."""
    followed = [axis for axis in window.axes if axis is not None]
    if len(set(followed)) < len(followed) or any(step != views.ONE for step in window.steps):
        return None
    extents = [
        (k, start.type.content, 1 if axis is None else window.dims[axis])
        for k, (axis, start) in enumerate(zip(window.axes, window.starts))
    ]
    cut = [extent for extent in extents if extent[1:] != (0, array.shape[extent[0]])]
    may_be_empty = any(size != 1 for axis, size in enumerate(window.dims) if axis not in followed)
    return cut[0] if len(cut) == 1 and not may_be_empty else None
