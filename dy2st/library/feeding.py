"""Library code that the tracer cannot follow, and that so runs as Python on every call.

A call with no effect whose arguments are known ahead of the graph is a *read*: the guard makes it,
and its result comes in as an input. Any other is made where the graph reaches it.
"""

from __future__ import annotations

import gc
from collections.abc import Iterator
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops.elementwise import cast
from dy2st.graph.ops.reductions import reduce
from dy2st.graph.types import OBJECT, is_differentiable
from dy2st.library.arguments import examples_of, is_code, is_known_early, parts_within
from dy2st.library.numpy.callbacks import call_back, can_call_back
from dy2st.library.rehearsal import Rehearsal, rehearse, rehearse_read
from dy2st.program import reads, recipe, recipe_steps
from dy2st.program.error_state import LOUD_ACTIONS
from dy2st.program.guard import Path
from dy2st.program.host_calls import Returns
from dy2st.program.recipe import Literal
from dy2st.trace.boundary.effects import call_library, in_error_state, read_in_order_after_effects
from dy2st.trace.boundary.foreign import is_foreign
from dy2st.trace.boundary.outside import Container
from dy2st.trace.boundary.plain_calls import declared_result, declared_types, emit_plain_call
from dy2st.trace.discoveries import CallInOrder, ReadInOrder
from dy2st.trace.exits import RecipeWriter
from dy2st.trace.libraries import is_installed, is_library, is_user_class
from dy2st.trace.pending import ancestors, keep_apart_from_writes
from dy2st.trace.purity import (
    is_changeable,
    is_conventional_read,
    is_immutable,
    is_lookup,
    looks_like_a_write,
    name_of,
    reads_the_world,
    streams_read,
)
from dy2st.trace.python.objects import is_instance
from dy2st.trace.state import (
    UNBOUND,
    Box,
    Raised,
    Unreachable,
    current,
    current_site,
    note,
    refuse,
    user_location,
)
from dy2st.trace.values.kinds import (
    Array,
    Buffer,
    Opaque,
    Ref,
    Variable,
    class_of,
    number_value,
    unsupported,
    wrap,
)
from dy2st.trace.values.structure import constant_key
from dy2st.trace.values.text import keep_options_constant


def run_as_python(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    keep_options_constant((*args, *kwargs.values()))
    if isinstance(function, Opaque):
        function, args = function.cls.__call__, (function, *args)
    return LibraryCall(function, args, kwargs).run()


class LibraryCall:
    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs
        self.trace, self.outside, self.site = current(), current().outside, current_site()
        self.everything = function, args, kwargs
        self.parts = list(parts_within(self.everything))
        self.receiver = args[0] if args and is_foreign(args[0]) else None
        self.name = self._name()

    def _name(self) -> str:
        """As the user would write it."""
        path = self.receiver and self.outside.source_of(self.receiver.value)
        short = getattr(self.function, "__name__", "")
        if is_lookup(self.function):
            owner = path.label if path else class_of(self.args[0]).__name__
            key = repr(self.args[1]) if isinstance(self.args[1], str | int) else "..."
            return f"{owner}[{key}]" if "item" in short else f"{owner}.{self.args[1]}"
        if path is None:
            return name_of(self.function)
        is_method = getattr(class_of(self.receiver), short, None) is self.function
        return f"{path.label}.{short}()" if is_method else f"{name_of(self.function)}({path.label})"

    def run(self) -> Any:
        if any(map(is_code, self.parts)):
            unsupported(f"Handing a function to `{self.name}`")
        objects = [self.outside.examples[it.cls] for it in self.parts if is_foreign(it)]
        is_early = is_known_early(self.everything) and not self.follows_the_graph(objects)
        writer = RecipeWriter(by_value=not is_early, for_host=True)
        given = writer.write(self.everything)
        if any(it is None for it in objects):  # its making had effects, so we have no example
            return self.with_effect(Rehearsal(has_effect=True))
        for values in examples_of(writer.operands, self.everything):
            if (found := _rehearsed(*given.build(values, {}))).results or found.has_effect:
                break
        if found.has_effect or (is_early and self.may_write_once_it_works(found, objects)):
            return self.with_effect(replace(found, has_effect=True))
        self.lend(found)
        is_getter = not (self.args or self.kwargs or isinstance(self.function, type))
        may_change = is_getter or reads_the_world(self.function) or any(map(is_changeable, objects))
        is_late = may_change and self.follows_effects()
        if (is_late or not is_early) and self.receiver and any(map(_is_itself_only, self.parts)):
            return self.with_effect(found)  # which hands over the objects, and not copies
        if is_early and not (found.is_volatile or self.must_warn_in_place(found)):
            if not (is_late and found.results and self.is_better_late(found)):
                call = recipe.Apply(in_error_state(recipe_steps.invoke), given.arguments)  # type: ignore[union-attr]
                self.watch_containers()
                read = reads.Read(recipe.HostCall(call))
                return self.read(read, writer.operands, values, may_change, is_late)
        held = (self.outside.source_of(it.value) for it in self.parts if is_foreign(it))
        keep_apart_from_writes(self.name, filter(None, held))
        return self.in_order(found)

    def follows_the_graph(self, objects: list[Any]) -> bool:
        """Whether it must wait for its line, though its arguments are known before."""
        streams, advanced = streams_read(self.function, objects), self.outside.advanced
        if self.trace.knows(CallInOrder(self.site)) or streams & advanced:
            return True

        def check() -> None:  # an earlier trip may have advanced one
            self.trace.discover(*[CallInOrder(self.site)] * bool(streams & advanced))

        self.outside.finishers += [check] * bool(streams and self.trace.trips)
        return False

    def must_warn_in_place(self, found: Rehearsal) -> bool:
        """Ahead of the graph, a warning would miss the program's filters, and its branches."""
        own, loud = self.trace.float_errors.own_actions, self.trace.float_errors.policy.actions
        if found.warns and loud:
            return True
        is_stored = found.is_shared and is_lookup(self.function)
        return not is_stored and bool(own.intersection(LOUD_ACTIONS) or (own and loud))

    def may_write_once_it_works(self, found: Rehearsal, objects: list[Any]) -> bool:
        """A method that raised, as `remove` does for what is absent, has shown nothing."""
        if found.results or self.receiver is None or is_immutable(objects[0]):
            return False
        return not is_conventional_read(self.function, (objects[0],))

    def follows_effects(self) -> bool:
        return self.outside.has_effects or self.trace.knows(ReadInOrder())

    def watch_containers(self) -> None:
        """Plain Python is held to leave alone only what the trace has read."""
        if containers := tuple(it for it in self.parts if isinstance(it, Container)):
            if self.follows_effects():
                RecipeWriter(by_value=True).write(containers)
            elif self.trace.trips:
                self.outside.finishers.append(read_in_order_after_effects)

    def is_better_late(self, found: Rehearsal) -> bool:
        """A number can simply be read again. A flag or a stored array is worth more as an input."""
        (result,) = found.results
        is_kept = type(result) is bool or (isinstance(result, np.ndarray) and found.is_shared)
        return _is_numeric(result) and (reads_the_world(self.function) or not is_kept)

    def read(
        self, read: reads.Read, operands: list[Value], values: Any, may_change: bool, is_late: bool
    ) -> Any:
        outside, thing = self.outside, read(*values)
        is_stored = thing is read(*values) and (is_lookup(self.function) or not is_immutable(thing))
        is_stored &= not (is_immutable(thing) and hasattr(class_of(self.receiver), "__array__"))
        is_reusable = is_stored or is_immutable(thing) or bool(self.trace.trips)
        key = self.site, *operands, _spelling(read.call.result)
        if not (is_reusable and key in outside.reads) or isinstance(thing, Iterator):
            sources = tuple(map(self.source, operands))
            if self.is_in_its_dict(values):
                path = outside.guard.path("attribute", sources[0], self.args[1], self.name)
            else:
                path = outside.guard.path("call", None, read, self.name)
            path.sources = sources
            outside.reads[key] = path, self.lifted(thing, path)
            outside.fresh[path] = None if is_stored else self.trace.trips
        path, lifted = outside.reads[key]
        if path.access == "call":
            note("read", f"`{self.name}` runs as Python before the graph does")
        if is_late:
            early = Opaque(outside.object_input(path), object)
            given = self.rehearsed(object), early, *self.args
            call_library(reads.require_unchanged, given, self.kwargs)
        elif may_change and self.trace.trips:
            outside.finishers.append(read_in_order_after_effects)
        is_fetched = is_stored and not self.looks_deeper(thing, values)
        again = CallInOrder(self.site)
        keep_apart_from_writes(self.name, path.sources, again, is_stored=is_fetched)
        if self.trace.trips and not (is_stored or is_immutable(thing)):
            outside.finishers.append(partial(self.repeat_if_written, path))
        if isinstance(thing, reads.Failed):
            raise Raised(lifted)
        return lifted

    def looks_deeper(self, item: Any, values: Any) -> bool:
        """Whether a subscript found a number or a text in another object, as a proxy does."""
        is_plain = "item" in getattr(self.function, "__name__", "") and is_immutable(item)
        return is_plain and not any(part is item for part in gc.get_referents(*values))

    def is_in_its_dict(self, values: Any) -> bool:
        """The guard can then follow an attribute with no call to Python."""
        if self.function is not reads.stored_attribute or len(values) != 1:
            return False
        owner, name = values[0], self.args[1]
        return name in getattr(owner, "__dict__", ()) and not hasattr(type(owner), name)

    def source(self, operand: Value) -> Path:
        if not isinstance(operand, Constant):
            return self.outside.source_of(operand)  # type: ignore[return-value]
        constant = self.outside.root(operand.data, "")
        copy = self.outside.guard.path("call", None, np.array, "a constant")
        copy.sources, self.outside.things[copy] = (constant,), None
        return copy

    def lifted(self, thing: Any, path: Path) -> Any:
        outside, cls = self.outside, type(thing)
        if cls is reads.Failed:
            path.require("type", cls)
            thing, path = thing.error, outside.guard.path("attribute", path, "error", path.label)
        elif cls is not np.matrix and not self.is_part_of_the_receiver(cls):
            return outside.lift(thing, path)
        path.require("type", type(thing))
        return outside.foreign(thing, path)

    def is_part_of_the_receiver(self, cls: type) -> bool:
        """A library's helper object stays foreign, even if it is written in plain Python."""
        is_theirs = is_library(cls.__module__) or is_installed(cls.__module__)
        is_related = _package(cls) == _package(class_of(self.receiver))
        return is_theirs and is_related and is_user_class(cls)

    def repeat_if_written(self, result: Path) -> None:
        """Python makes a new result on each trip, and the guard makes one for them all."""
        outside = self.outside
        is_library_object = type(outside.things.get(result)) in outside.examples
        may_be_changed = outside.has_effects if is_library_object else self.leaves(result)
        if may_be_changed or any(
            result in ancestors(outside.paths[id(box)]) for box in outside.ever_written
        ):
            self.trace.discover(CallInOrder(self.site))

    def leaves(self, result: Path) -> bool:
        """Whether the graph hands out the object itself. Another read may have it for free."""
        if (value := self.outside.objects.get(result)) is None:
            return False
        body = self.trace.body
        return value in body.results or any(value in node.inputs for node in body.walk())

    def lend(self, found: Rehearsal) -> None:
        """A result that keeps a copy of the program's own object would not see a write to that."""
        for argument, is_kept in zip((*self.args, *self.kwargs.values()), found.kept):
            for part in parts_within(argument) if is_kept else ():
                box = part.buffer if isinstance(part, Array) else part
                if isinstance(box, Ref | Buffer) and (
                    box.born or not is_known_early(self.everything)
                ):
                    _Borrowed(f"an object that `{self.name}` keeps").add_alias(box, frozenset())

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
        args = tuple(trace.get() for trace in self.stored_traces()), *self.args
        result = declared_result(returns, iter(call_library(flat, args, self.kwargs, types)))
        if found.results[0] is recipe_steps.Missing:
            return UNBOUND
        for array, example in zip(_flat(result), _flat(found.results[0])):
            if isinstance(array, Array) and (found.is_shared or not example.flags.owndata):
                _Borrowed(f"what `{self.name}` gave").add_alias(array.buffer, frozenset())
        return result

    def stored_traces(self) -> list[Box]:
        """For each package, a number that depends on all that the graph has put in its objects.

        A later call takes it too, so that a gradient by that way is refused, and is not just zero.
        """
        traces = self.outside.stored_traces
        for package in (
            packages := sorted({_package(it.cls) for it in self.parts if is_foreign(it)})
        ):
            traces.setdefault(package, Box(0.0)).born = 0
        return [traces[package] for package in packages]

    def with_effect(self, found: Rehearsal) -> Any:
        if self.receiver is None:
            if can_call_back(self.function):
                return call_back(self.function, *self.args, **self.kwargs)
            unsupported(f"`{self.name}`, which has an effect,")
        self.outside.changed += [self.receiver.cls] * found.has_effect
        source = self.outside.source_of(self.receiver.value)
        if source and self.outside.fresh.get(source) is not None:  # it is made only to be changed
            sites = (key[0] for key, (path, _) in self.outside.reads.items() if path is source)
            self.trace.discover(*map(CallInOrder, sites))
        values = (part.read() for part in self.parts if isinstance(part, Variable))
        for value in (value for value in values if is_differentiable(value.type)):
            total = cast(reduce(value, kind="add", axes=tuple(range(value.rank))), float, True)
            for trace in self.stored_traces():
                trace.set(wrap(number_value(trace.get()) + total))
        if not found.results:
            return emit_plain_call(self.function, self.args, self.kwargs, object)
        returns = _expect(*found.results)
        return emit_plain_call(self.rehearsed(returns).value, self.args, self.kwargs, returns)


class _Borrowed(Box):
    """Stands for the library's side of an object of which the graph has a copy."""

    def set(self, content: Any) -> None:
        refuse(
            f"This writes to {self.content}, and the library would not see that.", "copy it first."
        )


def _spelling(part: Any) -> Any:
    """Equal for two recipes that make the same thing from the same operands."""
    if isinstance(part, recipe.Recipe):
        return type(part), *(_spelling(getattr(part, field.name)) for field in fields(part))
    return tuple(map(_spelling, part)) if type(part) is tuple else constant_key(part)


def _is_itself_only(value: Any) -> bool:
    return is_instance(value) and value.cls.__eq__ is object.__eq__


def _package(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _flat(result: Any) -> list[Any]:
    """A named tuple stays whole, as an object of its library."""
    return [it for part in result for it in _flat(part)] if type(result) is tuple else [result]


def _is_numeric(result: Any) -> bool:
    return all(kind != OBJECT for kind in declared_types(reads.outline_of(result), {}))


def _expect(result: Any) -> Returns:
    """From here on, the classes of the objects in a result are foreign."""
    for leaf in _flat(result):
        if not (isinstance(leaf, str | None) or _is_numeric(leaf)):
            current().outside.examples.setdefault(type(leaf), leaf)
    return reads.outline_of(result)


def _rehearsed(function: Any, args: Any, kwargs: dict[str, Any]) -> Rehearsal:
    if is_conventional_read(function, args):
        return rehearse_read(function, args, kwargs)
    found = rehearse(function, args, kwargs)
    if looks_like_a_write(function, args, kwargs, found.results):
        return replace(found, has_effect=True)
    return found
