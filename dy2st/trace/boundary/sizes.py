"""Decides which dimensions of the outside arrays are constants, and which are symbols."""

from __future__ import annotations

from collections.abc import Container, Hashable
from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Block
from dy2st.graph.ops.elementwise import broadcast_size
from dy2st.program.guard import Guard, Path
from dy2st.spec import InputSpec
from dy2st.trace.discoveries import Discovery
from dy2st.trace.state import current

History = dict[tuple[str, int | None], list[Any]]
"""For each label and rank, the shapes that earlier graphs were built for. What is no array has
no rank, and any outline in place of a shape."""
Key = str | tuple[int, ...] | None
"""What makes dimensions equal: a declared name, or the sizes so far. None is for a constant."""


class SizesFromTwo(Discovery):
    """To serve a size of 1 too, the graph would have to broadcast at run time, or be refused."""


class Sizes:
    """A dimension that has changed is a symbol. Those that always changed together share one."""

    def __init__(self, specs: dict[str, InputSpec], history: History) -> None:
        self.specs, self.history = specs, history
        self.shapes: dict[tuple[str, int | None], Any] = {}
        self.symbols: dict[Key, tuple[dims.Dim, Path]] = {}
        self.labels: dict[dims.Symbol, str] = {}
        """The symbols that could be made constants, if the program needs that."""
        self.guessed: set[str] = set()
        """The labels of the dimensions that are symbols only because they have changed."""
        self.serves_ones = False
        """Whether a symbol may be 1 although no call has needed that."""

    def shape_of(
        self, array: np.ndarray, path: Path, guard: Guard, pinned: Container[str]
    ) -> tuple[dims.Dim, ...]:
        """The array's symbolic shape. The guard learns what that takes for granted."""
        self.shapes[path.label, array.ndim] = array.shape
        seen = [*self.history.get((path.label, array.ndim), ()), array.shape]
        labels = [f"{path.label}.shape[{axis}]" for axis in range(array.ndim)]
        spec = self.specs.get(path.label)
        declared = spec.shape if spec else array.shape
        keys = [
            None if label in pinned else self._key(label, wanted, sizes)
            for label, wanted, sizes in zip(labels, declared, zip(*seen))
        ]
        if not any(keys):
            path.require("shape", array.shape)
            return array.shape
        path.require("rank", array.ndim)
        shape = guard.path("attribute", path, "shape", f"{path.label}.shape")
        # A size of 0 needs more checks, so the second graph leaves it to a third.
        is_last = len(set(seen)) > 2
        return tuple(
            self._dim(key, size, guard.path("item", shape, axis, label), is_last)
            for axis, (key, size, label) in enumerate(zip(keys, array.shape, labels))
        )

    @property
    def are_the_first(self) -> bool:
        return bool(self.shapes) and not self.history

    def has_changed(self, label: str, outline: Hashable, times: int = 1) -> bool:
        self.shapes[label, None] = outline
        return len({outline, *self.history.get((label, None), ())}) > times

    def _key(self, label: str, declared: int | str | None, sizes: tuple[int, ...]) -> Key:
        if not isinstance(declared, int):
            return declared or label
        if len(set(sizes)) == 1:
            return None
        self.guessed.add(label)
        return sizes

    def _dim(self, key: Key, size: int, path: Path, is_last: bool) -> dims.Dim:
        if key is None:
            path.require("equal", size)
            return size
        if key in self.symbols:
            path.require("equals", self.symbols[key][1])
        else:
            is_any = isinstance(key, str) or is_last or min(key) < 2
            least = 0 if is_any else 1 + current().knows(SizesFromTwo())
            self.serves_ones |= least == 1
            path.require("at least", least)
            dim = dims.unknown_size(least, key if isinstance(key, str) else path.label, born=0)
            self.symbols[key], self.labels[dims.symbols_of(dim)[0]] = (dim, path), path.label
        return self.symbols[key][0]

    def reconsider(self, body: Block) -> None:
        """A batch of one must not slow down all the others."""
        if self.serves_ones and any(node.op is broadcast_size for node in body.walk()):
            current().discover(SizesFromTwo())

    def remember(self) -> None:
        for key, shape in self.shapes.items():
            self.history.setdefault(key, []).append(shape)
