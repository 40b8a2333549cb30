"""The tracer's rule for `vmap`: one graph loop, so that each item takes its own path."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from dy2st.graph.builder import Builder
from dy2st.graph.ir import Block, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import TRUE
from dy2st.graph.ops.elementwise import cast, equal, logical_not, not_equal
from dy2st.graph.ops.reductions import anywhere
from dy2st.trace.calls import call
from dy2st.trace.concrete import concrete_index
from dy2st.trace.control.branches import branch, proceed, require, run_scope
from dy2st.trace.control.loops import graph_loop
from dy2st.trace.state import Box, current, user_location
from dy2st.trace.values.kinds import Array, Ref, describe, fail, message, run_at_trace_time, wrap
from dy2st.trace.values.structure import constant_key
from dy2st.transforms import trees
from dy2st.transforms.wrappers import Definition, traced


@traced
def vmap(axes: tuple[Any, Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
    (in_axes, out_axes), definition, builder = axes, Definition.of(function), current().builder
    batches = [
        *map(
            Batch, args, _each(in_axes, args, definition), map(definition.label, range(len(args)))
        ),
        *(Batch(argument, 0, name) for name, argument in kwargs.items()),
    ]
    tables = Tables(_common_size(batches, definition), definition)

    def step(index: Value) -> Value:
        items = [batch.item(index) for batch in batches]
        result = call(function, *items[: len(args)], **dict(zip(kwargs, items[len(args) :])))
        tables.results.clear()
        call(_store, tables, index, result)
        return TRUE

    with builder.inside(Block()) as loop:
        outcome = run_scope(lambda: graph_loop(tables.length, TRUE, step))
    builder.splice(tables.allocations)
    builder.splice(loop)
    proceed(outcome)
    return tables.stacked(out_axes)


def _each(in_axes: Any, args: tuple[Any, ...], definition: Definition) -> list[Any]:
    if (listed := trees.branch_of(in_axes)) is None:
        return [in_axes] * len(args)
    if len(listed.parts) != len(args):
        given = f"`{definition.name}` was given {len(args)} arguments by position"
        raise definition.refusal(f"in_axes has {len(listed.parts)} entries, but {given}.")
    return list(listed.parts.values())


def _axis(axis: Any, rank: int, label: str) -> int:
    return run_at_trace_time(
        normalize_axis_index, concrete_index(axis), rank, f"vmap over `{label}`"
    )


class Batch:
    """An argument, and the axis that each of its leaves is mapped along."""

    def __init__(self, tree: Any, in_axes: Any, label: str) -> None:
        self.tree, self.label = tree, label
        self.mapped: dict[str, tuple[Array, int]] = {}
        pairs = () if in_axes is None else trees.paired(tree, in_axes, label, "in_axes")
        for leaf, axis, name in pairs:
            if axis is not None and trees.is_numeric(leaf):
                if not isinstance(leaf, Array):
                    fail(ValueError, f"vmap cannot map over `{name}`, which is not an array")
                self.mapped[name] = leaf, _axis(axis, leaf.ndim, name)

    def item(self, index: Value) -> Any:
        def sliced(leaf: Any, name: str) -> Any:
            if name not in self.mapped:
                return leaf
            item = leaf.view(views.Window.whole(leaf.window.shape).at(self.mapped[name][1], index))
            return item if item.ndim else wrap(item.read())

        return trees.map_leaves(sliced, self.tree, self.label) if self.mapped else self.tree


def _common_size(batches: list[Batch], definition: Definition) -> Value:
    mapped = (entry for batch in batches for entry in batch.mapped.items())
    sizes = [(name, array.window.shape[axis]) for name, (array, axis) in mapped]
    if not sizes:
        raise definition.refusal(f"vmap of `{definition.name}` has no array to map over.")
    for other in sizes[1:]:
        problem = message("vmap needs one size, but `{}` has {} and `{}` has {}", *sizes[0], *other)
        require(equal(sizes[0][1], other[1]), ValueError, problem)
    return sizes[0][1]


class Tables:
    """An array for each number in the result, made ahead of the loop once its type is known."""

    def __init__(self, length: Value, definition: Definition) -> None:
        self.length, self.definition = length, definition
        self.allocations, self.time = Block(), current().checkpoint().time
        self.boxes: dict[Hashable, Box] = {}
        self.results: dict[Hashable, Any] = {}
        """Each kind of result that the body gave, with a table in place of each number."""

    def store(self, index: Value, value: Value, label: str) -> Box:
        shape = views.shape_of(value)
        known = [size if size.born < self.time else views.ZERO for size in shape]
        if (key := (label, value.dtype, *known)) not in self.boxes:
            with Builder(self.allocations, user_location).active():
                self.boxes[key] = Box(views.zeros(value.dtype, [self.length, *known]))
            self.boxes[key].born = self.time
        table = self.boxes[key]

        def allocate() -> None:
            table.set(views.zeros(value.dtype, [self.length, *shape]))

        if known != shape:  # only the first item can tell
            branch(equal(index, 0), allocate, lambda: None)
            for sizes in zip(shape, views.shape_of(table.get())[1:]):
                problem = f"vmap cannot stack `{label}`, whose shape differs between the items"
                require(equal(*sizes), ValueError, problem)
        row = views.Window.whole([self.length, *shape]).at(0, index)
        table.set(views.write(table.get(), row, cast(value, value.dtype)))
        return table

    def stacked(self, out_axes: Any) -> Any:
        if len(self.results) != 1:
            reason = f"`{self.definition.name}` must return one type of result for vmap to stack."
            raise self.definition.refusal(reason, "give it one type on every path.")
        (result,) = self.results.values()
        axes = {
            label: axis for _, axis, label in trees.paired(result, out_axes, "result", "out_axes")
        }

        def finished(leaf: Any, label: str) -> Any:
            if type(leaf) is not Box:
                return leaf
            table = leaf.get()
            if axes[label] is None:
                return _common_row(table, label)
            order = list(range(1, table.rank))
            order.insert(_axis(axes[label], table.rank, label), 0)
            return Array.holding(views.transpose(table, order))

        return trees.map_leaves(finished, result, "result")


@traced
def _store(tables: Tables, index: Value, result: Any) -> None:
    trees.require_fixed_length(result, "The result")
    kind: list[Hashable] = []

    def stored(leaf: Any, label: str) -> Any:
        if trees.is_numeric(leaf):
            leaf = tables.store(index, trees.read(leaf), label)
        elif not (leaf is None or isinstance(leaf, str)):
            raise tables.definition.refusal(f"vmap cannot stack `{label}`: it is {describe(leaf)}.")
        kind.append((label, constant_key(leaf)))
        return leaf

    def container(original: Ref, content: Any) -> Ref:
        kind.append(original.cls)
        return original.like(content)

    model = trees.map_leaves(stored, result, "result", container)
    tables.results[tuple(kind)] = model


def _common_row(table: Value, label: str) -> Any:
    problem = f"out_axes is None for `{label}`, so it must have one value for all the items"
    require(views.dim(table, axis=0) > 0, ValueError, problem)
    first = views.read(table, views.whole(table).at(0, 0))
    differs = not_equal(table, first) & (equal(table, table) | equal(first, first))
    require(logical_not(anywhere(differs)), ValueError, problem)
    return wrap(first)
