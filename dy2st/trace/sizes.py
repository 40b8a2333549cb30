"""Decides which dimensions of the outside arrays are constants, and which are symbols."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from dy2st.graph import dims
from dy2st.guards import Guard, Path
from dy2st.spec import InputSpec

History = dict[tuple[str, int], list[tuple[int, ...]]]
"""For each label and rank, the shapes that earlier graphs were built for."""


class Sizes:
    """A dimension that has changed is a symbol. Those that always changed together share one."""

    def __init__(self, specs: dict[str, InputSpec], history: History) -> None:
        self.specs, self.history = specs, history
        self.shapes: dict[tuple[str, int], tuple[int, ...]] = {}
        self.symbols: dict[Hashable, tuple[dims.Dim, Path]] = {}
        self.labels: dict[dims.Symbol, str] = {}
        """The symbols that could be made constants, if the program needs that."""
        self.guessed: set[str] = set()
        """The labels of the dimensions that are symbols only because they have changed."""

    def shape_of(
        self, array: np.ndarray, path: Path, guard: Guard, pinned: set[str]
    ) -> tuple[dims.Dim, ...]:
        self.shapes[path.label, array.ndim] = array.shape
        seen = [*self.history.get((path.label, array.ndim), ()), array.shape]
        spec, keys = self.specs.get(path.label), []
        for axis, sizes in enumerate(zip(*seen)):
            label = f"{path.label}.shape[{axis}]"
            if spec is not None and not isinstance(spec.shape[axis], int):
                key: Hashable = spec.shape[axis] or label
            else:
                key = sizes if len(set(sizes)) > 1 else None
                self.guessed.update([label] if key else [])
            keys.append((None if label in pinned else key, label, sizes))
        if all(key is None for key, _, _ in keys):
            path.require("shape", array.shape)
            return array.shape
        path.require("rank", array.ndim)
        shape = guard.path("attribute", path, "shape", f"{path.label}.shape")
        return tuple(
            self.dim(key, sizes, guard.path("item", shape, axis, label))
            for axis, (key, label, sizes) in enumerate(keys)
        )

    def dim(self, key: Hashable, sizes: tuple[int, ...], path: Path) -> dims.Dim:
        if key is None:
            path.require("equal", sizes[-1])
            return sizes[-1]
        if key in self.symbols:
            path.require("equals", self.symbols[key][1])
        else:
            # Sizes of 0 and 1 need more checks, so they wait until one turns up.
            least = 2 if isinstance(key, tuple) and min(sizes) >= 2 else 0
            name = key if isinstance(key, str) else path.label
            path.require("at least", least)
            self.symbols[key] = dims.unknown_size(least, name, born=0), path
            self.labels[dims.symbols_of(self.symbols[key][0])[0]] = path.label
        return self.symbols[key][0]

    def remember(self) -> None:
        for key, shape in self.shapes.items():
            self.history.setdefault(key, []).append(shape)
