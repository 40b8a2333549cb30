"""Leaving the graph: turns trace-time values into recipes, for results, errors and host calls."""

from __future__ import annotations

import functools
import operator
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress, takewhile
from types import FunctionType, GeneratorType
from typing import Any

import numpy as np

from dy2st.errors import NeedsConstants
from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Constant, Value
from dy2st.graph.ops import views
from dy2st.program import gathering, recipe, recipe_steps
from dy2st.program.recipe import Apply, Exit, Literal, Recipe
from dy2st.trace.concrete import CONTAINERS
from dy2st.trace.discoveries import CarryIdentities
from dy2st.trace.functions import original_of
from dy2st.trace.merge.entries import Entries, Order, unindexed
from dy2st.trace.merge.forms import LIKE_ITS_ORIGIN, Fresh, Unpacking, identity_of
from dy2st.trace.merge.lifting import is_exact, shares_storage
from dy2st.trace.merge.rows import Rows
from dy2st.trace.state import (
    SCOPE,
    UNBOUND,
    UNDEFINED,
    Box,
    Untracked,
    current,
)
from dy2st.trace.values.byte_order import may_be_swapped, true_dtype
from dy2st.trace.values.kinds import (
    Array,
    Bound,
    Buffer,
    Choice,
    Composite,
    Deferred,
    Items,
    Lazy,
    Lifted,
    Opaque,
    Ref,
    Reshaped,
    Scalar,
    alternatives,
    class_of,
    is_number,
    narrow,
    possibilities,
    resolve,
    unsupported,
)
from dy2st.trace.values.members import Members
from dy2st.trace.values.pooled import Pool, Pooled
from dy2st.trace.values.structure import is_traced_function

MAX_RECIPE_DEPTH = 200
"""A recipe is followed recursively on every call, within the caller's recursion limit."""


class Rebuildable(Composite):
    """A value that says itself how it leaves the graph."""

    def as_recipe(self, writer: RecipeWriter) -> Recipe:
        raise NotImplementedError

    def snapshot(self) -> Rebuildable:
        return self


class RecipeWriter:
    """With `by_value`, outside objects are rebuilt as they now stand in the trace.

    With `for_host`, the objects go to a call in the middle of the graph, not to its caller.
    """

    def __init__(self, by_value: bool = False, for_host: bool = False) -> None:
        self.by_value, self.for_host, self.outside = by_value, for_host, current().outside
        self.operands: list[Value] = []
        self.leaves: dict[Value, Recipe] = {}
        self.row_values: dict[Value, Recipe] = {}
        self.row_blocks: list[Block] = []
        """What is computed from the cells of a row. Python does that, for each."""
        self.pools: dict[Pool, None] = {}
        self.preparations: dict[Any, Recipe | None] = {}
        self.before_rows: list[Recipe] | None = None
        """The preparations for the list that is being written, if one is."""
        self.shared: dict[Any, Recipe | None] = {}
        self.tables: list[Rows] = []
        self.remade: dict[Box, Box] = {}
        """The copies that must leave as the views that they stand for, and how to make those."""
        self.depth = 0
        self.promotes = False
        """Whether a lifted number may leave in its promoted type, as one that is returned does."""

    def leaf(self, value: Value) -> Recipe:
        if isinstance(value, Constant) and not value.shape:
            return Literal(value.data)
        if value in self.row_values:
            return self.row_values[value]
        if value.node is not None and any(value.node in block.nodes for block in self.row_blocks):
            evaluate = functools.partial(value.node.op.evaluate, **value.node.attrs)
            return Apply(evaluate, tuple(map(self.leaf, value.node.inputs)))
        # Two arrays may hold one value, and each needs memory of its own.
        if value.is_array or value not in self.leaves:
            self.leaves[value] = recipe.Leaf(len(self.operands))
            self.operands.append(value)
        return self.leaves[value]

    def apply(self, function: Any, *values: Any) -> Apply:
        self.depth += 1
        if self.depth > MAX_RECIPE_DEPTH:
            unsupported("Handing out objects that nest this deeply")
        parts = tuple(map(self.write, values))
        self.depth -= 1
        return Apply(function, parts)

    def original(self, lifted: Any) -> Recipe:
        """The outside object itself."""
        return self.leaf(self.outside.object_input(self.outside.path_of(lifted)))

    def write(self, value: Any) -> Recipe:
        if isinstance(value, Lazy) and not value.lifted and not self.by_value:
            return self.leaf(self.outside.object_input(value.path))
        value = narrow(value)
        if isinstance(value, Recipe):
            return value
        if isinstance(value, Value | Scalar | Opaque):
            return self.leaf(value if isinstance(value, Value) else value.value)
        if isinstance(value, Lifted):
            return self.lifted(value)
        if isinstance(value, Choice):
            possible = dict(alternatives(value))
            options = (self.write(possible.get(tag)) for tag in range(len(value.options)))
            return recipe.Switch(self.leaf(value.tag), tuple(options))
        if isinstance(value, Array):
            return self.array(value)
        if isinstance(value, Pooled):
            return self.pooled(value)
        if isinstance(value, Ref | Buffer):
            return self.box(value)
        if isinstance(value, Entries):
            pairs = self.apply(zip, value.keys, value.values)
            has_holes = not isinstance(value.holes, int) or value.holes
            return self.apply(
                dict, self.apply(compress, pairs, value.hashes) if has_holes else pairs
            )
        if isinstance(value, Items | Rows):
            return self.rows(value) if isinstance(value, Rows) else self.write(value.items)
        if isinstance(value, dict):
            return self.apply(recipe_steps.as_dict, Literal(tuple(value)), *value.values())
        if isinstance(value, tuple):
            if type(value) is tuple:
                return self.apply(recipe_steps.as_tuple, *value)
            return self.apply(recipe_steps.as_named_tuple, type(value), *value)
        with self.promoting(False):
            if isinstance(value, Deferred):
                return self.apply(value.function, *value.args)
            return self.other(value)

    @contextmanager
    def promoting(self, promotes: bool) -> Iterator[None]:
        before, self.promotes = self.promotes, promotes
        yield
        self.promotes = before

    @contextmanager
    def exactly(self) -> Iterator[None]:
        """For what goes into an outside object: no copies, and no promoted types."""
        before, self.by_value = self.by_value, False
        with self.promoting(False):
            yield
        self.by_value = before

    def after(self, key: Any, prepare: Callable[[], Recipe], made: Recipe) -> Recipe:
        """`made` needs a step to have been taken. That is done once, and not for each row."""
        if key not in self.preparations:
            self.preparations[key] = None
            number, outer, self.before_rows = -len(self.preparations), self.before_rows, None
            self.preparations[key] = recipe.Shared(number, prepare())
            self.before_rows = outer
        step = self.preparations[key] or unsupported("Returning a container that holds itself")
        if self.before_rows is None:
            return Apply(recipe_steps.last, (step, made))
        self.before_rows.append(step)
        return made

    def lifted(self, number: Lifted) -> Recipe:
        if self.promotes and is_exact(number):
            return self.write(number.promoted)

        def written(option: Any) -> Recipe:
            shares = shares_storage(cls := class_of(option), number.dtype)
            return self.apply(cls, number.promoted) if shares else self.write(option)

        return recipe.Switch(self.leaf(number.tag), tuple(map(written, number.options)))

    def other(self, value: Any) -> Recipe:
        if isinstance(value, Untracked):
            value.read()
        if isinstance(value, slice):
            return self.apply(slice, value.start, value.stop, value.step)
        is_outside = self.outside.path_of(value) is not None
        if isinstance(value, Rebuildable) and (self.by_value or not is_outside):
            return value.as_recipe(self)
        if is_outside:
            return self.original(value)
        if is_traced_function(value):
            return self.closure(value)
        if isinstance(value, Bound) and self.for_host:
            call = (value.function, *value.args), dict(value.keywords)
            return self.apply(recipe_steps.invoke, functools.partial, *call)
        if isinstance(value, Box | Composite | GeneratorType):
            unsupported(
                "Handing a method or an iterator out of a static function", cls=NeedsConstants
            )
        return Literal(recipe_steps.Missing if value is UNBOUND or value is UNDEFINED else value)

    def pooled(self, value: Pooled) -> Recipe:
        pool, making = value.pool, value.pool.making()
        if self.for_host and (making or pool.fillings()):
            pool.give_up()
        if self.by_value:
            return pool.give_up() if self.row_values else self.made(value)
        self.pools[pool] = None
        found = self.apply(operator.getitem, pool.objects(), value.row)
        with self.exactly():
            return self.after(pool, lambda: self.apply(*making), found) if making else found

    def fillings(self) -> Iterator[Apply]:
        done: set[Pool] = set()
        while pool := next((it for it in self.pools if it not in done), None):
            done.add(pool)
            yield from (self.apply(*filling) for filling in pool.fillings())

    def members(self, content: Members | Entries | Choice) -> Recipe:
        """A set that has had the same past as Python's, and so has the same order."""
        if isinstance(content := narrow(content), Choice):
            return self.write(replace(content, options=tuple(map(self.members, content.options))))
        if isinstance(content, Members) and content.added is not None:
            return self.apply(set, content.added)
        if isinstance(content, Members) and content.is_reproducible:
            is_plain = not current().tailors() and tuple(set(content.items)) == content.items
            return self.apply(set, content.items) if is_plain else self.apply(content.real)
        if narrow((entries := unindexed(content)).order) is Order.ADDED:
            return self.apply(set, entries.keys)
        return current().needs_journal().leaving(self, entries.version)

    def closure(self, function: FunctionType) -> Recipe:
        """The function that Python would have made, with its variables as they now stand."""
        code, boxes = original_of(function)
        scope = self.leaf(self.outside.module_input(function.__globals__[SCOPE]))
        defaults = function.__defaults__, function.__kwdefaults__
        return self.apply(recipe_steps.as_closure, code, scope, defaults, *map(self.box, boxes))

    def array(self, array: Array) -> Recipe:
        source, window = array.source, array.window
        if self.by_value:
            content = self.content(array.read())
            if may_be_swapped(array):
                return self.apply(np.asarray, content, true_dtype(array))
            return content
        if self.outside.path_of(array) is not None:
            return self.original(array)
        if isinstance(source, Buffer) and source.pieces:
            pieces = map(self.outside.object_input, source.pieces)
            return self.apply(gathering.view_of_piece, *pieces, window.axes, *window.numbers)
        if isinstance(source, Reshaped):
            base: Recipe = self.apply(np.reshape, source.parent, source.shape)
        else:
            base = self.box(source)
        if not array.is_whole:
            base = self.apply(recipe_steps.as_view, base, window.axes, *window.numbers)
        is_free = array.is_writeable is LIKE_ITS_ORIGIN or array.is_writeable
        return base if is_free else self.apply(recipe_steps.read_only, base)

    def content(self, value: Value, keep: Box | None = None) -> Recipe:
        if not value.shape:
            return self.apply(np.array, value)
        donated = (box for box in self.outside.written() if isinstance(box, Buffer))
        others = (
            []
            if self.by_value or self.for_host
            else [self.original(b) for b in donated if b is not keep]
        )
        return self.apply(recipe_steps.detached, value, *others) if others else self.leaf(value)

    def box(self, box: Box) -> Recipe:
        if box.born == 0 and not self.by_value:
            return self.original(box)
        if box not in self.shared:
            self.shared[box] = None
            number, made = len(self.shared), self.made(box)
            if isinstance(box, Ref | Buffer) and not self.by_value and (it := identity_of(box)):
                found = recipe.Shared(recipe.IDENTITIES, Apply(dict, ()))
                where = Literal(box.label[0] if isinstance(box.label, tuple) else None)
                made = self.apply(recipe_steps.identified, made, it, found, where)
            if box.origin is not None and not self.by_value:
                origin = box.origin.content
                options = origin.options if isinstance(origin, Choice) else [origin]
                either = tuple(self.outside_or(made, option) for option in options)
                made = recipe.Switch(self.leaf(origin.tag), either) if either[1:] else either[0]
            if box in self.remade:
                made = self.outside_or(made, self.remade[box].get())
            self.shared[box] = recipe.Shared(number, made)
        return self.shared[box] or unsupported("Returning a container that holds itself")

    def views_beside_their_bases(self) -> dict[Box, Box]:
        """A copy passes for a view unless something else that shares its memory leaves too."""
        return {
            box: box.viewed
            for box in self.shared
            if isinstance(box, Buffer) and box.viewed and box.aliases.keys() & self.shared.keys()
        }

    def outside_or(self, made: Recipe, origin: Any) -> Recipe:
        if isinstance(origin, Deferred):
            return self.apply(origin.function, made, *origin.args)
        return made if origin is None else self.write(origin)

    def made(self, box: Box) -> Recipe:
        content = Box.get(box)
        if box.cls is set:
            with self.promoting(False):
                return self.members(content)
        if isinstance(box, Buffer):
            return self.content(content)
        if not isinstance(box, Ref):
            return self.apply(recipe_steps.as_cell, content)
        # The object may be stored as well as returned, and a store keeps the kind.
        may_be_stored = not all(isinstance(other, Buffer) for other in self.outside.written())
        with self.promoting(self.promotes and not may_be_stored):
            if box.maxlen is not None:
                return self.apply(deque, content, box.maxlen)
            if box.cls in CONTAINERS:
                return self.apply(box.cls, content)
            return self.apply(recipe_steps.as_instance, box.cls, content)

    def watches(self, time: int) -> dict[Box, tuple[str, Any, Any]]:
        """The objects made so far for boxes older than a time, as a host call watches them."""
        found: dict[Box, tuple[str, Any, Any]] = {}
        for box, made in self.shared.items():
            if not isinstance(box, Ref | Buffer):
                found[box] = f"`{box.label}`", made, "cell_contents"
            elif box.born < time:
                is_instance = isinstance(box, Ref) and box.cls not in CONTAINERS
                found[box] = "an object that it was given", made, () if is_instance else None
        return found

    def rows(self, rows: Rows) -> Recipe:
        rows.token.get()
        rows = rows.stored()
        self.tables.append(rows)
        first = -len(self.row_values) * 64 - len(rows.columns) - 1
        positions = tuple(range(first, first + len(rows.columns)))
        cells = iter(map(recipe.Leaf, positions))
        values = list(map(Value, rows.element.types({})))
        self.row_blocks.append(Block())
        if is_outermost := self.before_rows is None:
            self.before_rows = []
        with Builder(self.row_blocks[-1]).active():
            for value, shape in zip(values, rows.element.shapes()):
                cell = next(cells)
                sizes = [next(cells) if isinstance(s, Fresh) else Literal(s) for s in shape.sizes]
                whole = Apply(recipe_steps.cropped, (cell, *sizes))
                self.row_values[value] = whole if sizes else Apply(value.type.scalar_class, (cell,))
                for size, stored in zip(views.shape_of(value), sizes):
                    self.row_values[size] = Apply(int, (stored,))
            item = self.write(rows.element.unpack(Unpacking(values)))
        columns = tuple(map(self.leaf, rows.columns))
        table = recipe.Table(self.leaf(rows.length), columns, positions, item)
        if not is_outermost:
            return table
        steps, self.before_rows = self.before_rows, None
        return Apply(recipe_steps.last, (*steps, table)) if steps else table

    def store(self, box: Box) -> Apply:
        content, before = box.peek(), self.outside.initial[box]
        if box in self.outside.scattered:
            function, owners = self.outside.scattered[box]
            return self.apply(function, self.outside.object_input(owners), content)
        target = self.original(box)
        if box.cls is set:  # the journal's steps are taken on the set itself
            changed = current().needs_journal().leaving(self, unindexed(content).version)
            return self.apply(recipe_steps.last, target, changed)
        if isinstance(box, Buffer):
            content = self.content(content, box)
            return self.apply(recipe_steps.store_array, target, content, *_as_it_came(box))
        if not isinstance(box, Ref):
            content = _if_changed(content, before)
            return self.apply(recipe_steps.store_name, target, self.outside.keys[box], content)
        if box in self.outside.tails:
            return self.apply(list.extend, target, content)
        if box.cls is dict and Entries in map(type, (before, *possibilities(content))):
            return self.apply(recipe_steps.store_items, target, content)
        if box.cls is dict or box.cls not in CONTAINERS:
            function = (
                recipe_steps.store_entries if box.cls is dict else recipe_steps.store_attributes
            )
            return self.apply(function, target, *self.changes(before, resolve(content)))
        if box.cls is list and isinstance(content, Items) and content.size == before.size:
            entries = (dict(enumerate(part.items)) for part in (before, content))
            return self.apply(recipe_steps.store_entries, target, *self.changes(*entries))
        return self.apply(recipe_steps.store_items, target, content)

    def changes(self, before: dict[Any, Any], after: Any) -> tuple[Any, Any]:
        """The keys to delete and then the entries to set, which leave the keys in their order."""
        if isinstance(after, Choice):
            deleted, changed = zip(*(self.changes(before, option) for option in after.options))
            return Choice(after.tag, deleted), Choice(after.tag, changed)
        remaining = iter(before)
        staying = set(takewhile(lambda key: key in remaining, after))
        entries = {
            key: _if_changed(value, before[key]) if key in staying else value
            for key, value in after.items()
            if key not in staying or value is not before[key]
        }
        keys = tuple(key for key in before if key not in staying)
        self.outside.replaced.update(before.get(key) for key in (*keys, *entries))
        return Literal(keys), entries

    def settle_identities(self) -> None:
        """Trace again if two of the objects written so far may be one, and nothing would say so."""
        trace, leaving = current(), {*self.shared, *(rows.token for rows in self.tables)}
        pairs = [(box, other) for box in leaving for other in box.aliases.keys() & leaving]
        repeats = any(rows.element.has_objects and not rows.distinct for rows in self.tables)
        if not ((pairs or repeats) and (trace.tailors() or trace.target == "save")):
            return
        trace.discover(CarryIdentities())
        blame = [box.aliases[other] for box, other in pairs if _may_be_view(box)]
        trace.discover(*frozenset().union(*blame))  # a view keeps its base only by handle


def _may_be_view(box: Box) -> bool:
    identities = possibilities(box.identity.content) if box.identity else []
    return any(isinstance(identity, tuple) and identity[0] is not True for identity in identities)


def _as_it_came(buffer: Buffer) -> list[Value]:
    """Nothing, if the graph writes straight into the caller's memory."""
    trace = current()
    initial = trace.outside.initial[buffer]
    is_copied = buffer.order != "C" or buffer in trace.outside.swapped
    if not (initial.shape and is_copied and trace.tailors()):
        return []
    with trace.builder.inside(trace.prologue):
        if buffer.as_it_came is None:
            buffer.as_it_came = views.copy(initial)
    return [buffer.as_it_came]


def _if_changed(new: Any, old: Any) -> Any:
    node = new.value.node if isinstance(new, Scalar) else None
    is_merged = isinstance(new, Choice) or (node is not None and node.blocks)
    if not (is_merged and isinstance(old, Lazy) and old.lifted):
        return new
    is_plain = is_number(first := resolve(old)) or isinstance(first, str | None)
    return Deferred(object, recipe_steps.if_changed, (new, first)) if is_plain else new


def exit_with(value: Any, is_result: bool = False) -> tuple[Exit, list[Value]]:
    """What to do on leaving with a result or an exception, and the graph values that it needs."""
    leaving = _exit_by(writer := RecipeWriter(), value, is_result)
    if remade := writer.views_beside_their_bases():
        writer = RecipeWriter()
        writer.remade = remade
        leaving = _exit_by(writer, value, is_result)
    return leaving, list(writer.operands)


def _exit_by(writer: RecipeWriter, value: Any, is_result: bool) -> Exit:
    with writer.promoting(is_result):
        result = writer.write(value)
    if isinstance(result, recipe.Shared) and len(writer.shared) == 1:
        result = result.recipe if not writer.outside.written() else result
    stores = (*map(writer.store, writer.outside.written()), *writer.fillings())
    writer.settle_identities()
    return Exit(result, stores)
