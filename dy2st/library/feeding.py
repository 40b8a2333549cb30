"""Library code that the tracer cannot follow, and that so runs as Python on every call.

A call with no effect whose arguments are known ahead of the graph is a *read*: the guard makes it,
and its result comes in as an input. Any other is made where the graph reaches it.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dy2st.errors import ConversionError
from dy2st.graph.ir import Constant, Value
from dy2st.graph.types import OBJECT
from dy2st.library.numpy.callbacks import sample_of
from dy2st.library.rehearsal import Rehearsal, rehearse, rehearse_read
from dy2st.program import reads, recipe
from dy2st.program.guard import Path, holds
from dy2st.program.host_calls import Returns
from dy2st.program.recipe import Literal
from dy2st.support.trees import leaves_of
from dy2st.trace.boundary.effects import call_library
from dy2st.trace.boundary.foreign import is_foreign
from dy2st.trace.boundary.outside import Container
from dy2st.trace.boundary.plain_calls import declared_result, declared_types, emit_plain_call
from dy2st.trace.discoveries import ReadInOrder, ReadOnEachTrip, Site
from dy2st.trace.exits import RecipeWriter
from dy2st.trace.functions import Unconverted
from dy2st.trace.libraries import has_compiled_core
from dy2st.trace.merge.rows import Rows
from dy2st.trace.purity import is_conventional_read, name_of, reads_the_world
from dy2st.trace.state import (
    Box,
    Raised,
    Unreachable,
    current,
    current_site,
    note,
    refuse,
    user_location,
)
from dy2st.trace.values.kinds import Array, Choice, Opaque, Ref, Scalar, unsupported
from dy2st.trace.values.structure import is_traced_function, parts_of


def parts_within(value: Any) -> Iterator[Any]:
    """A value, and all that the program has put in it."""
    yield value
    if isinstance(value, Container) and value not in current().outside.written():
        return
    if isinstance(value, Ref):
        yield from parts_within(value.get())
    elif not (isinstance(value, Array) or is_traced_function(value)):
        for part in parts_of(value):
            yield from parts_within(part)


def is_known_early(arguments: Any) -> bool:
    """Whether the guard could make these, before the graph has run."""
    outside = current().outside
    for part in parts_within(arguments):
        if isinstance(part, Choice | Rows | Unconverted) or is_traced_function(part):
            return False
        if isinstance(part, Scalar | Opaque) and current().outside.source_of(part.value) is None:
            return False
        if isinstance(part, Array):
            numbers = (part.buffer.get(), *(() if part.is_whole else part.window.numbers))
            if not all(
                isinstance(it, Constant) or current().outside.source_of(it) for it in numbers
            ):
                return False
            if isinstance(numbers[0], Constant) == (part.buffer in outside.initial):
                return False  # a copy of an input, or an outside array that was overwritten
        if isinstance(part, Box) and not isinstance(part, Ref) or part in outside.written():
            return False
    return True


def _is_value(thing: Any) -> bool:
    """Whether an object cannot change, as its having a hash of its own promises."""
    return type(thing).__hash__ not in (None, object.__hash__) or isinstance(thing, type | None)


@dataclass
class LibraryCall:
    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def first(self) -> Any:
        return self.args[0] if self.args else None

    @property
    def name(self) -> str:
        outside, first = current().outside, self.first
        path = (
            current().outside.source_of(first.value)
            if isinstance(first, Opaque)
            else outside.path_of(first)
        )
        if path is None or not is_foreign(first):
            return name_of(self.function)
        if self.function in (reads.stored_attribute, getattr) and isinstance(self.args[1], str):
            return f"{path.label}.{self.args[1]}"
        short = getattr(self.function, "__name__", "")
        if short in ("getitem", "__getitem__"):
            key = self.args[1]
            return f"{path.label}[{key!r}]" if isinstance(key, str | int) else f"{path.label}[...]"
        if getattr(first.cls, short, None) is self.function:
            return f"{path.label}.{short}()"
        return f"{name_of(self.function)}({path.label})"

    def run(self) -> Any:
        everything = self.function, self.args, self.kwargs
        if any(
            isinstance(it, Unconverted) or is_traced_function(it) for it in parts_within(everything)
        ):
            unsupported(f"Handing a function to `{self.name}`")
        is_early = is_known_early(everything) and not current().knows(
            ReadOnEachTrip(current_site())
        )
        writer = RecipeWriter(by_value=not is_early, for_host=True)
        given = writer.write(everything)
        classes = {it.value: it.cls for it in parts_within(everything) if isinstance(it, Opaque)}
        for values in _samples(writer.operands, classes):
            if (found := _rehearsed(*given.build(values, {}))).results or found.has_effect:
                break
        if found.has_effect:
            return self.with_effect(found)
        objects = [it for it in values if type(it) in current().outside.examples or callable(it)]
        may_change = reads_the_world(self.function) or not all(map(_is_value, objects))
        is_late = may_change and (current().outside.has_effects or current().knows(ReadInOrder()))
        outline = reads.outline_of(found.results[0]) if found.results else object
        if not is_early or found.is_volatile or (is_late and _is_numeric(outline)):
            self.keep_apart_from_writes(
                filter(None, map(current().outside.source_of, writer.operands))
            )
            return self.in_order(found)
        call = recipe.Apply(recipe.invoke, given.arguments)  # type: ignore[union-attr]
        return self.read(
            reads.Read(recipe.HostCall(call)), writer.operands, values, may_change, is_late
        )

    def read(
        self, read: reads.Read, operands: list[Value], values: Any, may_change: bool, is_late: bool
    ) -> Any:
        trace, outside = current(), current().outside
        sources = tuple(
            current().outside.source_of(v) or outside.root(it, "")
            for v, it in zip(operands, values)
        )
        path = outside.guard.path("call", None, read, self.name)
        path.sources, thing = sources, read(*values)
        if isinstance(thing, reads.Failed):
            path.require("type", reads.Failed)
            error = outside.guard.path("attribute", path, "error", path.label)
            error.require("type", type(thing.error))
            raise Raised(outside.foreign(thing.error, error))
        note("read", f"`{path.label}` runs as Python before the graph does")
        is_stored = thing is read(*values)
        if is_late:
            early = Opaque(outside.object_input(path), object)
            again = self.rehearsed(object), early, *self.args
            call_library(reads.require_unchanged, again, self.kwargs)
        elif may_change and trace.trips:
            outside.finishers.append(_read_in_order_after_effects)
        if not is_stored:
            self.keep_apart_from_writes(sources)
        if is_stored or not trace.trips or _is_value(thing):
            return self.lifted(thing, path)
        outside.finishers.append(partial(_repeat_if_written, path, current_site()))
        return self.lifted(thing, path)

    def lifted(self, thing: Any, path: Path) -> Any:
        outside, first = current().outside, self.first
        package = type(thing).__module__.partition(".")[0]
        is_kin = is_foreign(first) and first.cls.__module__.partition(".")[0] == package
        if is_kin and has_compiled_core(package) and not isinstance(thing, type | np.ndarray):
            path.require("type", type(thing))
            outside.things[path] = thing
            return outside.foreign(thing, path)
        return outside.lift(thing, path)

    def keep_apart_from_writes(self, sources: Any) -> None:
        """The graph's writes wait for its exit, so the library must not be able to see them."""
        trace, outside = current(), current().outside
        earlier, sources, location = outside.written(), list(sources), user_location()
        name, is_in_loop = self.name, bool(trace.trips)

        def check() -> None:
            for box in outside.ever_written if is_in_loop else earlier:
                target = outside.paths[id(box)]
                for source in sources:
                    if holds(outside.things[source], outside.things[target]):
                        reason = f"`{name}` may read `{target.label}`, which the function writes."
                        raise ConversionError(reason, "write to a copy.", location)
                    source.require("lacks", target)

        outside.finishers.append(check)

    def rehearsed(self, returns: Returns) -> Literal:
        return Literal(reads.Rehearsed(self.function, returns, self.name, user_location()))

    def in_order(self, found: Rehearsal) -> Any:
        if not found.results:  # it raises the library's error, or else refuses
            call_library(self.rehearsed(None), self.args, self.kwargs)
            raise Unreachable
        returns = _expect(*found.results)
        types = list(declared_types(returns, {}))
        flat = partial(reads.flat_results, self.rehearsed(returns).value, len(types))
        flat.__name__ = self.name  # type: ignore[attr-defined]
        result = declared_result(returns, iter(call_library(flat, self.args, self.kwargs, types)))
        for array, example in zip(leaves_of(result, tuple), leaves_of(found.results[0], tuple)):
            if isinstance(array, Array) and not example.flags.owndata:
                _Borrowed(self.name).add_alias(array.buffer, frozenset())
        return result

    def with_effect(self, found: Rehearsal) -> Any:
        if not any(map(is_foreign, self.args[:1])):
            unsupported(f"`{self.name}`, which has an effect,")
        if not found.results:
            return emit_plain_call(self.function, self.args, self.kwargs, object)
        returns = _expect(*found.results)
        return emit_plain_call(self.rehearsed(returns).value, self.args, self.kwargs, returns)


class _Borrowed(Box):
    """Stands for the library's own memory, of which the graph has a copy."""

    def set(self, content: Any) -> None:
        refuse(f"This writes to what `{self.content}` gave, which may be a view.", "copy it first.")


def _is_numeric(outline: Returns) -> bool:
    return outline is not bool and all(it != OBJECT for it in declared_types(outline, {}))


def _expect(result: Any) -> Returns:
    """From here on, the classes of the objects in a result are foreign."""
    for leaf in leaves_of(result, tuple):
        if not (isinstance(leaf, str | None) or _is_numeric(reads.outline_of(leaf))):
            current().outside.examples.setdefault(type(leaf), leaf)
    return reads.outline_of(result)


def _samples(operands: Sequence[Value], classes: dict[Value, type]) -> Iterator[list[Any]]:
    """The true values of the inputs, and made-up ones for what the graph computes."""
    outside = current().outside

    def sample(value: Value, size: int, integer: int) -> Any:
        if path := current().outside.source_of(value):
            return outside.things[path]
        if value.type == OBJECT:
            return outside.examples.get(classes[value], "1")
        return sample_of(value, size, integer)

    sized = (it for it in outside.things.values() if type(it) is np.ndarray or _is_table(it))
    sizes = dict.fromkeys([*(size for it in sized for size in it.shape), 8])
    is_made_up = not all(
        isinstance(it, Constant) or current().outside.source_of(it) for it in operands
    )
    for size, integer in itertools.product(sizes, (1, 0)):
        yield [sample(value, size, integer) for value in operands]
        if not is_made_up:
            return


def _is_table(thing: Any) -> bool:
    return (
        hasattr(type(thing), "__array__")
        and hasattr(type(thing), "shape")
        and not isinstance(thing, type)
    )


def _rehearsed(function: Any, args: Any, kwargs: dict[str, Any]) -> Rehearsal:
    if is_conventional_read(function, args):
        return rehearse_read(partial(function, *args, **kwargs))
    return rehearse(function, args, kwargs)


def _read_in_order_after_effects() -> None:
    if current().outside.has_effects:
        current().discover(ReadInOrder())


def _repeat_if_written(result: Path, site: Site) -> None:
    """Python makes a new result on each trip, and the guard makes one for them all."""
    outside = current().outside
    if outside.has_effects and type(outside.things[result]) in outside.examples:
        current().discover(ReadOnEachTrip(site))
    for box in outside.ever_written:
        path: Path | None = outside.paths[id(box)]
        while path is not None and path is not result:
            path = path.parent
        if path is result:
            current().discover(ReadOnEachTrip(site))


def run_as_python(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(function, Opaque):
        function, args = function.cls.__call__, (function, *args)
    return LibraryCall(function, args, kwargs).run()
