"""Recipes: how to rebuild Python objects from the flat values that leave a graph.

They are data, not closures, so that they can be printed, compared and saved.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import CellType, CodeType, FunctionType
from typing import Any, TypeAlias

import numpy as np

from dy2st.errors import ConversionError, Location, integer_overflow, raise_at
from dy2st.graph.dims import INT_MAX, INT_MIN
from dy2st.graph.ir import Node
from dy2st.graph.ops.control import host
from dy2st.graph.ops.views import Window

Built: TypeAlias = dict[int, Any]
"""The objects made so far that more than one place refers to."""


IDENTITIES = 0
"""The number of the dict that `identified` fills."""
MAX_NESTING = 20
"""Of the source that a recipe becomes. Python's parser has a limit."""
_NUMPY_CLASSES: dict[type, type] = {cls: np.dtype(cls).type for cls in (bool, int, float, complex)}


class Kept:
    """Stands for the value that a place has, where a store leaves it alone."""


class Missing:
    """Marks a name, key or attribute that is not there."""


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
        self.spelled: set[int] = set()

    def name(self, thing: Any) -> str:
        self.scope[name := f"k{id(thing)}"] = thing
        return name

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


def as_tuple(*items: Any) -> tuple[Any, ...]:
    return items


def as_named_tuple(cls: Any, *items: Any) -> Any:
    return tuple.__new__(cls, items)


def as_dict(keys: tuple[Any, ...], *values: Any) -> dict[Any, Any]:
    return dict(zip(keys, values))


def as_instance(cls: type, attributes: dict[str, Any]) -> Any:
    maker: Any = next(it for it in cls.__mro__ if not isinstance(it.__new__, FunctionType))
    instance = maker.__new__(cls)  # the class's own `__new__` has run already, in the graph
    store_attributes(instance, (), attributes)
    return instance


def as_view(array: np.ndarray, axes: tuple[int | None, ...], *numbers: int) -> np.ndarray:
    return Window.unflatten(axes, numbers).apply(array)


VIEWERS: dict[str, Callable[..., np.ndarray]] = {
    **{
        function.__name__: function
        for function in (np.asarray, np.imag, np.ravel, np.real, np.reshape)
    },
    "windows": np.lib.stride_tricks.sliding_window_view,
    "broadcast": lambda array, shape: np.broadcast_arrays(array, np.broadcast_to(0, shape))[0],
}


def view_or(copy: np.ndarray, base: np.ndarray | None, viewer: str, *args: Any) -> np.ndarray:
    """The view that a NumPy function gives of an array, if it gives one."""
    if base is None:
        return copy
    made = VIEWERS[viewer](base, *args)
    return made if np.may_share_memory(made, base) else copy.astype(made.dtype, copy=False)


def cropped(array: np.ndarray, *shape: int) -> np.ndarray:
    return array[tuple(map(slice, shape))].copy()


def detached(array: np.ndarray, *donated: np.ndarray) -> np.ndarray:
    """A graph may leave a result in the memory of an argument that it was free to overwrite."""
    for other in donated:
        if array is other or (array.base is not None and np.may_share_memory(array, other)):
            return array.copy()
    return array


def identified(made: Any, identity: Any, found: dict[Any, Any], location: Location | None) -> Any:
    """One object for the copies that stand for one."""
    if identity is None:
        return made
    is_whole, *birth = identity
    if (not is_whole, *birth) in found:
        reason = "An array and a view of it both leave the function, by way of a loop or a list."
        raise ConversionError(reason, "copy the view where it is made.", location)
    first = found.setdefault(identity, made)
    return first if is_whole else made


def invoke(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


def results_of(count: int, function: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, ...]:
    value = function(*args, **kwargs)
    return (value,) if count == 1 else tuple(value) if count else ()


def located(location: Location | None, function: Any, *args: Any) -> Any:
    try:
        return function(*args)
    except Exception as error:
        failure = error
    raise_at(failure, location)


def attempt(blanks: tuple[Any, ...], function: Any, *args: Any) -> tuple[Any, ...]:
    """Whether a call failed, its exception, and its results or else the blanks."""
    try:
        return False, None, *function(*args)
    except ConversionError:
        raise
    except BaseException as error:
        return True, error, *blanks


def within_64_bits(location: Location | None, function: Callable[..., int], *args: Any) -> int:
    if not INT_MIN <= (result := function(*args)) <= INT_MAX:
        raise integer_overflow(location)
    return result


def as_closure(code: CodeType, scope: dict[str, Any], defaults: Any, *cells: CellType) -> Any:
    function = FunctionType(code, scope, closure=cells)
    function.__defaults__, function.__kwdefaults__ = defaults
    return function


def as_cell(content: Any) -> CellType:
    return CellType() if content is Missing else CellType(content)


def with_cause(error: BaseException, cause: BaseException | None) -> BaseException:
    error.__cause__ = cause
    return error


def with_context(error: BaseException, context: BaseException | None) -> BaseException:
    if error.__context__ is None and error is not context:
        error.__context__ = context
    return error


def if_changed(new: Any, old: Any) -> Any:
    """A place that only some paths write must be left alone on the others."""
    is_same = type(new) is type(old) and new == old and (new != 0 or repr(new) == repr(old))
    return Kept if is_same else new


def store_array(target: np.ndarray, content: Any, before: np.ndarray | None = None) -> None:
    """With `before`, the graph worked on a copy, and another thread may own the rest."""
    if before is not None and content is not target:
        np.copyto(target, content, where=_differs(content, before))
    elif content is not target:
        target[...] = content


def _differs(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    if new.dtype.kind == "c":
        return _differs(new.real, old.real) | _differs(new.imag, old.imag)
    return new.view(bits := f"u{new.itemsize}") != old.view(bits)


def store_entries(target: Any, deleted: tuple[Any, ...], content: dict[Any, Any]) -> None:
    for key in deleted:
        del target[key]
    for key, value in content.items():
        if value is not Kept:
            target[key] = value


def store_items(target: Any, content: Any) -> None:
    if isinstance(target, set):  # its order depends on its past, so only what changed is touched
        kept = set(zip(map(type, content := list(content)), content))
        for member in [it for it in target if (type(it), it) not in kept]:
            target.remove(member)
    else:
        target.clear()
    fill = target.update if isinstance(target, dict | set) else target.extend
    fill(content)


def store_attributes(target: Any, deleted: tuple[str, ...], content: dict[str, Any]) -> None:
    for name in deleted:
        object.__delattr__(target, name)
    for name, value in content.items():
        if value is not Kept:
            object.__setattr__(target, name, value)


def store_name(owner: Any, name: str, value: Any) -> None:
    """Set or delete a global, a class attribute or the contents of a cell."""
    if value is Kept:
        return
    if isinstance(owner, dict):
        owner[name] = value
        if value is Missing:
            del owner[name]
    else:
        setattr(owner, name, value)
        if value is Missing:
            delattr(owner, name)
