"""Finds what a function can tell of how its array arguments are stored, by tracing it for others.

A file has one graph, so a later call must agree with the example in those respects.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dy2st.errors import ConversionError
from dy2st.export.capture import Capture
from dy2st.export.fingerprint import fingerprint
from dy2st.graph.types import ArrayType
from dy2st.program.guard import order_of
from dy2st.support.trees import Place, map_places


class Layout(NamedTuple):
    order: str | None
    native: bool

    @staticmethod
    def of(array: np.ndarray) -> Layout:
        return Layout(order_of(array), array.dtype.isnative)

    def zeros(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        dtype = dtype.newbyteorder("=" if self.native else "S")
        if self.order is None:
            return np.zeros((*shape, 2), dtype)[..., 0]
        return np.zeros(shape, dtype, "F" if self.order == "F" else "C")


def made_writeable(call: Any) -> Any:
    """A file must hold the function's writes, not the errors that a read-only example gives."""
    copies: dict[int, np.ndarray] = {}

    def writeable(leaf: Any, _: Place) -> Any:
        if type(leaf) not in (np.ndarray, np.memmap) or leaf.flags.writeable:
            return leaf
        copy = copies.setdefault(id(leaf), Layout.of(leaf).zeros(leaf.shape, leaf.dtype))
        copy[...] = leaf
        return copy

    changed = map_places(writeable, call)
    return changed if copies else call


Change = tuple[Place, str, Any]
"""An argument, a field of its layout, and another value for that."""


def required_layouts(function: Callable[..., Any], capture: Capture) -> dict[Place, dict[str, Any]]:
    shapes = {}
    for value, place in capture.places.items():
        if isinstance(array := capture.argument_at(place), np.ndarray):
            if isinstance(value.type, ArrayType):  # an axis of one has every order, so widen it
                sizes = zip(array.shape, value.shape)
                shapes[place] = tuple(n if type(size) is int else max(n, 2) for n, size in sizes)
    places = {id(capture.argument_at(place)): place for place in shapes}
    layouts = {place: Layout.of(capture.argument_at(place)) for place in shapes}

    def traced(changes: list[Change]) -> int | None:
        changed = dict(layouts)
        for place, field, other in changes:
            changed[place] = changed[place]._replace(**{field: other})
        made = {
            key: changed[place].zeros(shapes[place], capture.argument_at(place).dtype)
            for key, place in places.items()
        }
        args, kwargs = map_places(lambda leaf, _: made.get(id(leaf), leaf), capture.call)
        try:
            return fingerprint(Capture(function, args, kwargs, target="save"))
        except (ConversionError, TypeError):  # the second is for a dtype that input_spec rejects
            return None

    def telling(changes: list[Change]) -> list[Change]:
        if not changes or traced(changes) == usual:
            return []
        half = len(changes) // 2
        return half and telling(changes[:half]) + telling(changes[half:]) or changes

    usual, first, second = traced([]) if shapes else None, [], []
    for place, layout in layouts.items():
        orders = [None, "C", "F"][: len(shapes[place]) + 1] if shapes[place] else []
        others: list[Change] = [(place, "order", it) for it in orders if it != layout.order]
        first += [*others[:1], (place, "native", not layout.native)]
        second += others[1:]
    required: dict[Place, dict[str, Any]] = {}
    for place, field, _ in telling(first) + telling(second):
        required.setdefault(place, {})[field] = getattr(layouts[place], field)
    return required
