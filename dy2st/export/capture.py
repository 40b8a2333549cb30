"""Traces a function for one call, and sorts its inputs into arguments and captured weights."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from dy2st.errors import ConversionError, Location
from dy2st.function import StaticFunction
from dy2st.graph.ir import Value
from dy2st.program import Program, Target, recipe
from dy2st.program.guard import Guard, Path
from dy2st.support.signatures import location_of, positional_names
from dy2st.support.trees import Place, map_places


@dataclass(frozen=True)
class Attribute:
    name: str


def follow(arguments: Any, place: Place) -> Any:
    for key in place:
        arguments = getattr(arguments, key.name) if isinstance(key, Attribute) else arguments[key]
    return arguments


class Capture:
    """The trace is a new one, so only `input_spec` makes a size symbolic, not earlier calls."""

    def __init__(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        symbolic: bool = True,
        target: Target = "export",
    ) -> None:
        spec = getattr(function, "_input_spec", None) if symbolic else None
        self.location, names = location_of(function), positional_names(function)[: len(args)]
        self.positional = [*names, *(f"args_{k}" for k in range(len(args) - len(names)))]
        program, inputs = _traced(function, spec, target, args, kwargs)
        if any(map(any, self._repeats(program.guard))) and not program.exit.stores:
            # That the example holds one array twice says nothing about later calls.
            args, kwargs = map_places(_distinct, (args, kwargs))
            program, inputs = _traced(function, spec, target, args, kwargs)
        for first, second in self._repeats(program.guard):
            if (first is None) != (second is None):
                name = (first or second or ())[0]
                self.refuse(f"The function also captures its argument `{name}`.", "pass a copy.")
        for path in program.guard.paths:
            if path.access == "call" and path.starts_at_arguments():
                reason = f"`{path.label}` runs as Python on an argument, which only Python can do."
                self.refuse(reason, "pass in what it gives.")
        self.graph, self.exit = program.traced, program.exit
        self.call, self.arguments = (args, kwargs), self.named(args, kwargs)
        self.places: dict[Value, Place] = {}
        self.weights: dict[Value, Any] = {}
        for value, path, data in zip(self.graph.body.params, program.guard.inputs, inputs):
            if place := self._place_of(path):
                self.places[value] = place
            else:
                self.weights[value] = data
        self.checks: dict[Place, dict[str, Any]] = {}
        """What the guard asks of each part of the arguments that the function looked at."""
        for path in program.guard.paths:
            if (place := self._place_of(path)) and path.checks:
                for check, wanted in path.checks:
                    wanted = self._place_of(wanted) if isinstance(wanted, Path) else wanted
                    self.checks.setdefault(place, {})[check] = wanted

    def named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(self.positional, args)) | kwargs

    def argument_at(self, place: Place) -> Any:
        return follow(self.arguments, place)

    def refuse(self, reason: str, fix: str, location: Location | None = None) -> NoReturn:
        raise ConversionError(reason, fix, location or self.location)

    def _repeats(self, guard: Guard) -> Iterator[tuple[Place | None, Place | None]]:
        """The pairs of ways to one object. None is a way that does not start at the arguments."""
        for path in guard.paths:
            for check, other in path.checks:
                if check == "same":
                    yield self._place_of(other), self._place_of(path)

    def _place_of(self, path: Path) -> Place | None:
        if path.parent is None:
            return None
        if path.parent.access in ("args", "kwargs"):
            return (self.positional[path.key] if path.parent.access == "args" else path.key,)
        parent = self._place_of(path.parent)
        if parent is None or path.access not in ("item", "attribute", "slot"):
            return None
        name = path.key.__name__ if path.access == "slot" else path.key
        return (*parent, path.key if path.access == "item" else Attribute(name))


def _traced(
    function: Any, spec: Any, target: Target, args: Any, kwargs: Any
) -> tuple[Program, tuple[Any, ...]]:
    static = StaticFunction(function, spec)
    static._graphs.target = target
    return static._program(*args, **kwargs)


def uses_of_shared(leaving: recipe.Exit) -> Counter[int]:
    """How many places refer to each shared object, by its number."""
    uses: Counter[int] = Counter()
    pending = [leaving.result, *leaving.stores]
    while pending:
        match pending.pop():
            case recipe.Apply(_, parts) | recipe.Switch(_, parts):
                pending += parts
            case recipe.Table(item=item):
                pending += [item, item]  # once for each row
            case recipe.Shared(number, inner):
                uses[number] += 1
                pending += [inner] * (uses[number] == 1)
    return uses


def _distinct(leaf: Any, _: Place) -> Any:
    return leaf.view() if isinstance(leaf, np.ndarray) else leaf
