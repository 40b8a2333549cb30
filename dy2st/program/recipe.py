"""Recipes: how to rebuild Python objects from the flat values that leave a graph.

They are data, not closures, so that they can be printed, compared and saved.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from dy2st.graph.ir import Node
from dy2st.graph.ops.control import host
from dy2st.program.recipe_steps import as_dict, as_tuple, cropped
from dy2st.support.scope import name_in

Built: TypeAlias = dict[int, Any]
"""The objects made so far that more than one place refers to."""


IDENTITIES = 0
"""The number of the dict that `identified` fills."""
MAX_NESTING = 20
"""Of the source that a recipe becomes. Python's parser has a limit."""
_NUMPY_CLASSES: dict[type, type] = {cls: np.dtype(cls).type for cls in (bool, int, float, complex)}


@dataclass(frozen=True, eq=False)
class Literal:
    value: Any

    def build(self, values: Sequence[Any], built: Built) -> Any:
        return self.value


@dataclass(frozen=True)
class Leaf:
    position: int

    def build(self, values: Sequence[Any], built: Built) -> Any:
        return values[self.position]


@dataclass(frozen=True)
class Apply:
    function: Callable[..., Any]
    arguments: tuple[Recipe, ...]

    def build(self, values: Sequence[Any], built: Built) -> Any:
        return self.function(*[part.build(values, built) for part in self.arguments])


@dataclass(frozen=True)
class Switch:
    tag: Recipe
    options: tuple[Recipe, ...]

    def build(self, values: Sequence[Any], built: Built) -> Any:
        return self.options[self.tag.build(values, built)].build(values, built)


@dataclass(frozen=True)
class Shared:
    number: int
    recipe: Recipe

    def build(self, values: Sequence[Any], built: Built) -> Any:
        if self.number not in built:
            built[self.number] = self.recipe.build(values, built)
        return built[self.number]


@dataclass(frozen=True)
class Table:
    """A list with one item for each row of some columns.

    The item's recipe sees the outer values at their positions, and the row's at `positions`.
    """

    length: Recipe
    columns: tuple[Recipe, ...]
    positions: tuple[int, ...]
    item: Recipe

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.length, self.columns, self.positions, self.item)

    def build(self, values: Sequence[Any], built: Built) -> Any:
        comprehension, own = self._compiled
        if comprehension and own.isdisjoint(built):
            return comprehension(values, built)
        columns = [column.build(values, built) for column in self.columns]
        row: Any = dict(values if isinstance(values, dict) else enumerate(values))
        items = []
        built.setdefault(IDENTITIES, {})  # the one thing that the rows share
        for index in range(self.length.build(values, built)):
            row.update(zip(self.positions, (column[index] for column in columns)))
            items.append(self.item.build(row, dict(built)))
        return items

    @cached_property
    def _compiled(self) -> tuple[Callable[..., Any] | None, set[int]]:
        """With the numbers of the objects that it makes anew for each row."""
        source = _TableSource()
        try:
            return eval(f"lambda values, built: {source.of(self)}", source.scope), source.spelled
        except _TooIntricate:
            return None, set()


Recipe: TypeAlias = Literal | Leaf | Apply | Switch | Shared | Table


@dataclass(frozen=True)
class Exit:
    """Builds a result, an exception or a call's value, and stores the pending writes.

    Each store is a function, its target, and the target's new content.
    """

    result: Recipe
    stores: tuple[Apply, ...] = ()
    name: str = ""
    """What to print for it, if not the name of its outermost function."""

    def __call__(self, *values: Any) -> Any:
        return self.runner(*values)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.result, self.stores, self.name)

    @cached_property
    def runner(self) -> Callable[..., Any]:
        return self.compiled({})

    def compiled(self, quicker: dict[Any, Any]) -> Callable[..., Any]:
        """One Python function, which calls a back end's own versions of some of the helpers."""
        source = _Source(quicker)
        lines = ["built = {}", f"result = {source.of(self.result)}"]
        # Every argument is built before anything is stored.
        lines += [f"s{k} = ({source.listed(it.arguments)})" for k, it in enumerate(self.stores)]
        lines += [f"{source.name(it.function)}(*s{k})" for k, it in enumerate(self.stores)]
        exec(f"def leave(*values): {'; '.join(lines)}; return result", source.scope)
        return source.scope["leave"]

    def __repr__(self) -> str:
        target = getattr(self.result, "function", getattr(self.result, "value", None))
        return self.name or getattr(target, "__name__", "...")


class HostCall(Exit):
    """The action of a host node."""


class BorrowingCall(HostCall):
    """It neither writes nor keeps its arrays, so a back end need not give it copies."""


class RareCall(HostCall):
    """It is no step of the program: in a rare case, it gets a library's own result or error."""


def needs_python(node: Node) -> bool:
    return node.op is host and not isinstance(node.attrs["function"], RareCall)


class _Source:
    def __init__(self, quicker: dict[Any, Any]) -> None:
        self.quicker = {id(function): other for function, other in quicker.items()}
        self.scope: dict[str, Any] = {}
        self.name = partial(name_in, self.scope)
        self.spelled: set[int] = set()

    def listed(self, parts: Sequence[Recipe], depth: int = 0) -> str:
        return "".join(f"{self.of(part, depth + 1)}, " for part in parts)

    def of(self, part: Recipe, depth: int = 0) -> str:
        match part:
            case Literal(value):
                return self.name(value)
            case Leaf(position):
                return f"values[{position:d}]"
            case _ if depth > MAX_NESTING:
                pass
            case Shared(number, inner):
                made = f"{self.name(part)}.build(values, built)"
                if number not in self.spelled:
                    self.spelled.add(number)
                    made = f"built.setdefault({number:d}, {self.of(inner, depth + 2)})"
                return f"(built[{number:d}] if {number:d} in built else {made})"
            case Apply(function, (Literal(keys), *items)) if function is as_dict:
                pairs = (f"{self.name(k)}: {self.of(v, depth + 1)}" for k, v in zip(keys, items))
                return f"{{{', '.join(pairs)}}}"
            case Apply(function, (inner,)) if function is _class_made_by(inner):
                return self.of(inner, depth)
            case Apply(function, (Apply(inner, items),)) if (function, inner) == (list, as_tuple):
                return f"[{self.listed(items, depth)}]"
            case Apply(function, arguments):
                callee = self.quicker.get(id(function), function)
                listed = f"({self.listed(arguments, depth)})"
                return listed if callee is as_tuple else self.name(callee) + listed
        return f"{self.name(part)}.build(values, built)"


def _class_made_by(part: Recipe) -> type | None:
    """For a new container, which so needs no copy."""
    if isinstance(part, Apply) and part.function in (dict, as_dict):
        return dict
    return list if isinstance(part, Table) else None


class _TooIntricate(Exception):
    pass


class _TableSource(_Source):
    """Spells a table as a comprehension, unless a row holds one object twice."""

    def __init__(self) -> None:
        super().__init__({})
        self.cells: dict[int, tuple[str, dict[str, str]]] = {}
        """By position: its column, and the names that the loop over that binds, by iterable."""

    def of(self, part: Recipe, depth: int = 0) -> str:
        match part:
            case _ if depth > MAX_NESTING:
                raise _TooIntricate
            case Table():
                return self.comprehension(part, depth + 2)
            case Apply(type() as cls, (Leaf(position),)) if position in self.cells:
                return self.cell(position, cls)
            case Leaf(position) if position in self.cells:
                return self.cell(position, None)
            case Switch(tag, options):
                *others, last = (self.of(option, depth + len(options)) for option in options)
                test = self.of(tag, depth + 1)
                earlier = (f"{it} if {test} == {k} else " for k, it in enumerate(others))
                return f"({''.join(earlier)}{last})"
            case Shared(number, inner) if number != IDENTITIES:
                if number in self.spelled:
                    raise _TooIntricate
                self.spelled.add(number)
                return self.of(inner, depth)
            case Shared():
                return f"built.setdefault({IDENTITIES}, {{}})"
        return super().of(part, depth)

    def cell(self, position: int, cls: type | None) -> str:
        column, names = self.cells[position]
        items = column if cls is None else f"{self.name(_each_as)}({self.name(cls)}, {column})"
        return names.setdefault(items, f"c{abs(position)}_{len(names)}")

    def comprehension(self, table: Table, depth: int) -> str:
        length, names = self.of(table.length, depth), dict[str, str]()
        for position, column in zip(table.positions, table.columns):
            if isinstance(column, Apply) and column.function is cropped:  # each cell crops itself
                column = column.arguments[0]
            self.cells[position] = f"{self.of(column, depth)}[:{length}]", names
        item = self.of(table.item, depth)
        if list(names.values()) == [item] and isinstance(table.item, Apply):
            return "".join(names)
        loop = f"{', '.join(names.values())}, in zip({', '.join(names)})"
        return f"[{item} for {loop if names else f'_ in range({length})'}]"


def _each_as(cls: type, column: np.ndarray) -> list[Any]:
    if column.ndim > 1 or column.dtype.type is not _NUMPY_CLASSES.get(cls, cls):
        return list(map(cls, column))
    return column.tolist() if cls in _NUMPY_CLASSES else list(column)
