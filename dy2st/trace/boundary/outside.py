"""Brings the objects that existed before the trace into it, and guards what it learns of them.

Numbers and arrays become graph inputs. Containers and instances become boxes whose contents are
looked at only when they are read. Nothing outside is written until the graph exits.
"""

from __future__ import annotations

import builtins
import enum
import functools
import types
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from dy2st.escapes import NotToStatic
from dy2st.graph import dims
from dy2st.graph.ir import Value
from dy2st.graph.ops.views import Window
from dy2st.graph.types import DTYPES, OBJECT, PYTHON_DTYPES, ArrayType, Type
from dy2st.program.guard import Guard, Path, order_of, slot
from dy2st.program.recipe_steps import Missing
from dy2st.spec import InputSpec
from dy2st.support.liftable import Liftable
from dy2st.trace import functions
from dy2st.trace.boundary.overlaps import as_view_of, memory_of, placement_of
from dy2st.trace.boundary.sizes import Sizes
from dy2st.trace.control.branches import Local
from dy2st.trace.discoveries import CopyFortranArrays, Presume, ReadList, SharesMemory, Specialise
from dy2st.trace.libraries import (
    NO_VALUE,
    is_library_function,
    is_traceable,
    is_user_class,
    slots_of,
)
from dy2st.trace.state import UNBOUND, Box, Trace, current, refuse
from dy2st.trace.values.kinds import (
    Array,
    Bound,
    Items,
    Lazy,
    Opaque,
    Ref,
    Scalar,
)
from dy2st.trace.values.members import Members
from dy2st.trace.values.structure import stored_items

LIFTERS: dict[type, Callable[[Outside, Any, Path], Any]] = {}
"""How to lift the library classes that other modules stand in for."""

LARGE_ARRAY = 4096
"""To copy a smaller one costs next to nothing."""

_ITEM_METHODS = ("__len__", "__iter__", "__getitem__")
_BY_EQUALITY = (str, bytes, range, frozenset, np.dtype, InputSpec)
_BY_IDENTITY = (
    *(bool, type(None), type(...), type(NotImplemented), type, types.ModuleType, enum.Enum),
    *(np.ufunc, type(np.sum), types.FunctionType, types.MethodDescriptorType, types.UnionType),
    *(types.WrapperDescriptorType, types.MemberDescriptorType, types.GetSetDescriptorType),
    *(property, staticmethod, classmethod, functools.cached_property, np.finfo, np.iinfo),
    *(NotToStatic, type(functools.cache(len)), type(NO_VALUE)),
)


def _is_only_its_items(record: tuple[Any, ...]) -> bool:
    """A subclass that is written in C, as that of `sys.float_info` is, may hide fields."""
    try:
        tuple.__new__(type(record))
    except TypeError:
        return False
    return not getattr(record, "__dict__", None)


def from_outside(thing: Any, label: str) -> Any:
    """The trace-time value for an object that was found through no path: a class holds it, say."""
    outside = current().outside
    return outside.lift(thing, outside.root(thing, label))


class Name(Local):
    """A global, a class attribute, or the cell of a closure."""

    unbound = NameError, "name {!r} is not defined"


class Container(Ref):
    """An outside container or instance. The guard says nothing of its content until it is read."""

    def __init__(self, cls: type, load: Callable[[Container], Any]) -> None:
        super().__init__(cls, None)
        del self.content
        self.load, self.born = load, 0
        self.tail: Ref | None = None

    @functools.cached_property
    def content(self) -> Any:  # type: ignore[override]
        return self.load(self)


class Outside:
    def __init__(self, trace: Trace, sizes: Sizes) -> None:
        self.trace, self.sizes, self.guard = trace, sizes, Guard()
        self.inputs: list[Value] = []
        self.initial: dict[Box, Any] = {}
        self.keys: dict[Box, str] = {}
        """For each `Name`, what its owner calls it."""
        self.tails: dict[Box, Container] = {}
        """What is appended to each list that the program does not otherwise use."""
        self.scattered: dict[Box, tuple[Callable[..., None], Path]] = {}
        """For what was gathered from many objects: how to store it back, and the way to those."""
        self.ever_written: set[Box] = set()
        self.replaced: set[Lazy | None] = set()
        """The first values of the attributes that are written."""
        self.compared: set[Box] = set()
        """The objects whose identity the program has tested."""
        self.has_failing_call = False
        """Whether a call's exception leaves the graph by no `check`."""
        self.plain_calls: list[Callable[[], None]] = []
        """For each call to plain Python, what completes it once the trace has ended."""
        self.seen: dict[Any, tuple[Any, Any, Path]] = {}
        self.paths: dict[int, Path] = {}
        self.tables: dict[Path, Path] = {}
        self._pins: dict[Any, Path] = {}
        self.objects: dict[Path, Value] = {}
        self.things: dict[Path, Any] = {}
        """What each path leads to, on this call."""
        self.examples: dict[type, Any] = {}
        """An instance of each foreign class, on which to rehearse."""
        self.finishers: list[Callable[[], None]] = []
        """What must be checked once the trace has ended."""
        self.reads: dict[tuple[Any, ...], tuple[Path, Any]] = {}
        """The calls that the guard makes, so that each round of a loop finds the same ones."""
        self.fresh: dict[Path, tuple[Value, ...] | None] = {}
        """For each of those that makes a new object: the trips on which it stands."""
        self.stored_traces: dict[str, Box] = {}
        self.has_transposed = False
        """Whether a Fortran array has come in as a view, which can do less than a whole array."""
        self.has_effects = False
        """Whether plain Python has run, and may have changed a foreign object."""
        self.changed: list[type] = []
        """The class of the foreign object, for each call that has changed one."""
        self.advanced: set[tuple[type, ...]] = set()
        """The families of streams that the graph has drawn from or written to."""
        self.swapped: dict[Box, np.dtype] = {}
        """The true dtypes of the buffers that are not in the machine's byte order."""

    def input(self, path: Path, kind: Type) -> Value:
        value = Value(kind, name=path.label)
        value.born = 0
        for symbol in dims.symbols_of(getattr(value.type, "content", None) or 0):
            symbol.born, symbol.name = 0, path.label
        self.inputs.append(value)
        self.guard.inputs.append(path)
        return value

    def object_input(self, path: Any) -> Value:
        if path not in self.objects:
            self.objects[path] = self.input(path, OBJECT)
            self.objects[path].name = f"&{path.label}"
        return self.objects[path]

    def module_input(self, scope: dict[str, Any]) -> Value:
        return self.object_input(self.root(scope, "the globals"))

    def original(self, value: Any) -> Any:
        """The outside object that a trace-time value stands for, or None."""
        return next((thing for thing, v, _ in self.seen.values() if v is value), None)

    def path_of(self, lifted: Any) -> Path | None:
        return self.paths.get(id(lifted))

    def source_of(self, value: Value) -> Path | None:
        """The way to an input."""
        return next((p for v, p in zip(self.inputs, self.guard.inputs) if v is value), None)

    def written(self) -> list[Box]:
        boxes = [box for box, content in self.initial.items() if box.content is not content]
        self.ever_written.update(boxes)
        return boxes

    def root(self, thing: Any, label: str) -> Path:
        path = self.guard.path("root", None, thing, label)
        self.things[path] = thing
        return path

    def child(self, access: str, parent: Path, key: Any, thing: Any, label: str = "") -> Lazy:
        suffix = f"[{key!r}]" if access == "item" else f".{key}"
        path = self.guard.path(access, parent, key, label or parent.label + suffix)
        self.things[path] = thing
        return Lazy(lambda: self.lift(thing, path), path)

    def attribute(self, parent: Path, owner: Any, name: str, label: str = "") -> Any:
        return self.child("attribute", parent, name, getattr(owner, name, Missing), label).lift()

    def lift(self, thing: Any, path: Path) -> Any:
        cls, self.things[path] = type(thing), thing
        if thing is Missing:
            path.require("is", thing)
            return UNBOUND
        if (cls in PYTHON_DTYPES and cls is not bool) or (
            isinstance(thing, np.generic) and thing.dtype in DTYPES
        ):
            return self.number(thing, path)
        if cls is types.FunctionType and is_traceable(thing):
            return self.once(thing, path, self.function)
        if cls is np.ufunc and all("O" in loop for loop in thing.types):  # from `np.frompyfunc`
            path.require("type", cls)
            return Opaque(self.object_input(path), cls)
        if isinstance(thing, _BY_IDENTITY) or cls is object or is_library_function(thing):
            path.require("is", thing)
            return thing
        path.require("type", cls)
        if cls in (str, bytes) and (text := self.trace.gatherer.text(thing, path)) is not None:
            return text
        if isinstance(thing, _BY_EQUALITY):
            path.require("equal", thing)
            if isinstance(thing, range | frozenset):  # range(0) equals range(5, 5), and {1} {1.0}
                path.require("repr", repr(thing))
            return thing
        if cls is tuple and self.trace.gatherer.wants(thing, path):
            return self.once(thing, path, functools.partial(LIFTERS[tuple], self))
        if isinstance(thing, tuple) and _is_only_its_items(thing):
            if any(getattr(cls, name) is not getattr(tuple, name) for name in _ITEM_METHODS):
                thing = stored_items(thing)
                path = self.guard.path("slot", path, property(stored_items), path.label)
            path.require("length", len(thing))
            return tuple.__new__(cls, [item.lift() for item in self.items(thing, path)])
        if cls is slice:
            return slice(*(self.attribute(path, thing, name) for name in ("start", "stop", "step")))
        if cls in (functools.partial, types.MethodType, types.BuiltinMethodType):
            return self.bound(thing, path)
        if isinstance(thing, Liftable):
            return thing.lifted_into(self, path)
        if cls is np.ndarray and thing.dtype.kind in "OSTU":
            return self.foreign(thing, path)
        if isinstance(thing, np.ndarray) and not (cls is np.ndarray and thing.dtype.kind in "mMV"):
            return self.once(
                thing, path, self.view if self.trace.knows(SharesMemory(path.label)) else self.array
            )
        if cls in LIFTERS:
            return self.once(thing, path, functools.partial(LIFTERS[cls], self))
        if is_user_class(cls) and (node := self.trace.gatherer.linked(thing, path)) is not None:
            return node
        if cls in (list, dict, set, deque) or is_user_class(cls):
            return self.once(thing, path, self.container)
        return self.foreign(thing, path)

    def foreign(self, thing: Any, path: Path) -> Opaque:
        """An object whose state only its own library can read."""
        self.examples[type(thing)] = self.things[path] = thing
        return Opaque(self.object_input(path), type(thing))

    def bound(self, thing: Any, path: Path) -> Bound:
        def part(name: str) -> Any:
            return self.attribute(path, thing, name)

        if isinstance(thing, functools.partial):
            keywords = tuple((k, v.lift()) for k, v in part("keywords").content.items())
            made: Bound = functions.Partial(part("func"), part("args"), keywords)
        elif isinstance(thing, types.MethodType):
            made = Bound(part("__func__"), (part("__self__"),))
        else:
            made = Bound(getattr(type(thing.__self__), part("__name__")), (part("__self__"),))
        self.seen[id(made)], self.paths[id(made)] = (thing, made, path), path
        return made

    def once(self, thing: Any, path: Path, lift: Callable[[Any, Path], Any]) -> Any:
        """An object that is reached twice is lifted once."""
        if id(thing) in self.seen:
            _, lifted, first = self.seen[id(thing)]
            path.require("same", first)
            return lifted
        lifted = lift(thing, path)
        self.seen[id(thing)], self.paths[id(lifted)] = (thing, lifted, path), path
        return lifted

    def adopt(self, box: Any, path: Path) -> Any:
        box.born, self.initial[box], self.paths[id(box)] = 0, box.content, path
        return box

    def number(self, number: Any, path: Path) -> Any:
        path.require("type", type(number))
        too_big = type(number) is int and not dims.INT_MIN <= number <= dims.INT_MAX
        is_fixed = any(self.trace.knows(kind(path.label)) for kind in (Specialise, Presume))
        if too_big or is_fixed or self._is_ours(path):
            path.require("repr", repr(number))
            return number
        if type(number) is int:
            path.require("int64")
        return Scalar(
            self.input(path, ArrayType(np.dtype(type(number)), (), type(number) in PYTHON_DTYPES))
        )

    def presumption(self, number: Value) -> Presume | None:
        """What would make it a constant, if it is no argument and this is the first graph."""
        path = self.source_of(number) if self.sizes.are_the_first else None
        return Presume(path.label) if path and not path.starts_at_arguments() else None

    def _is_ours(self, path: Path | None) -> bool:
        """The defaults, globals and cells of our own stand-ins never change."""
        while path is not None:
            thing = path.key if path.access == "root" else self.things.get(path)
            scope = thing.__globals__ if type(thing) is types.FunctionType else thing
            if type(scope) is dict and str(scope.get("__name__")).startswith("dy2st.library."):
                return True
            path = path.parent
        return False

    def array(self, array: np.ndarray, path: Path) -> Array:
        if type(array) is not np.ndarray and not isinstance(array, np.memmap):
            kind = type(array).__name__
            refuse(
                f"`{path.label}` is a {kind}, which gives operations its own meaning.",
                "pass np.asarray of it.",
            )
        if (dtype := array.dtype.newbyteorder("=")) not in DTYPES:
            refuse(
                f"`{path.label}` has dtype {array.dtype}, which is not supported.",
                "convert it with astype.",
            )
        for check, wanted in (
            ("dtype", array.dtype),
            ("order", order_of(array)),
            ("writeable", array.flags.writeable),
        ):
            path.require(check, wanted)
        fixed = {found.label for found in self.trace.discoveries if isinstance(found, Specialise)}
        shape = self.sizes.shape_of(array, path, self.guard, fixed)
        if order_of(array) == "F" and array.size >= LARGE_ARRAY and dtype == array.dtype:
            if not self.trace.knows(CopyFortranArrays()) and self.trace.tailors():
                return self.transposed(array, path, shape)
        value = self.input(path, ArrayType(dtype, shape))
        lifted = self.holding(value, path, array.flags.writeable)
        lifted.buffer.order = order_of(array)
        if dtype != array.dtype:
            self.swapped[lifted.buffer] = array.dtype
        return lifted

    def transposed(self, array: np.ndarray, path: Path, shape: tuple[dims.Dim, ...]) -> Array:
        """A graph takes arrays in C order, which the transpose of a Fortran array has."""
        self.has_transposed, base = (
            True,
            self.child("attribute", path, "T", array.T, path.label).path,
        )
        value = self.input(base, ArrayType(array.dtype, shape[::-1]))
        memory = self.holding(value, base, array.flags.writeable)
        lifted = memory.view(Window.of(range(array.ndim)[::-1], memory.window.shape[::-1]))
        lifted.born = 0
        return lifted

    @contextmanager
    def in_prologue(self) -> Iterator[None]:
        builder = self.trace.builder
        blocks, builder.open_blocks = builder.open_blocks, [self.trace.prologue]
        try:
            yield
        finally:
            builder.open_blocks = blocks

    def holding(self, value: Value, path: Path, writeable: bool) -> Array:
        with self.in_prologue():
            lifted = Array.holding(value, writeable=writeable)
        for early in (lifted, *lifted.window.shape):
            early.born = 0
        lifted.buffer.label = path.label
        self.adopt(lifted.buffer, path)
        return lifted

    def view(self, array: np.ndarray, path: Path) -> Array:
        """An array that shares memory with one that is written. Both become views of one input."""
        if memory_of(array) is array:
            return self.array(array, path)
        placement = self.guard.path("slot", path, property(placement_of), path.label)
        placement.require("equal", placement_of(array))
        base = self.guard.path("attribute", path, "base", f"{path.label}.base")
        base.require("type", np.ndarray)
        base.require("shape", memory_of(array).shape)
        owner = self.once(array.base, base, self.array)
        view = as_view_of(owner, array)
        return self.array(array, path) if view is None else view

    def items(self, sequence: Any, path: Path) -> list[Lazy]:
        return [self.child("item", path, index, item) for index, item in enumerate(sequence)]

    def entries(self, mapping: dict[Any, Any], path: Path, dotted: bool = False) -> dict[Any, Lazy]:
        path.require("keys", tuple(mapping))
        return {
            key: self.child("item", path, key, value, f"{path.label}.{key}" if dotted else "")
            for key, value in mapping.items()
        }

    def container(self, thing: Any, path: Path, cls: type | None = None) -> Ref:
        def load(box: Container) -> Any:
            if box.tail is not None:
                self.trace.discover(ReadList(path.label))
            self.initial[box] = self.content(thing, path)
            return self.initial[box]

        box = Container(cls or type(thing), load)
        self.paths[id(box)] = path
        if isinstance(thing, deque):
            self.guard.path("attribute", path, "maxlen", path.label).require("equal", thing.maxlen)
            box.maxlen = thing.maxlen
        return box

    def content(self, thing: Any, path: Path) -> Any:
        if (gathered := self.trace.gatherer.content(thing, path)) is not None:
            return gathered
        if isinstance(thing, dict):
            return self.entries(thing, path)
        if isinstance(thing, set):
            path.require("keys", tuple(thing))
            self.guard.derived(set, [path], path.label).require("keys", tuple(set(thing)))
            journal = self.trace.journal
            return Members.of(thing, journal.adopt(path) if journal else None)
        if not isinstance(thing, list | deque):
            return self.attributes(thing, path)
        path.require("length", len(thing))
        return Items(tuple(self.items(thing, path)))

    def end_of(self, box: Ref) -> Ref:
        """Where to append. A list that is only appended to can grow without a new trace."""
        if not isinstance(box, Container) or box in self.initial:
            return box
        path = self.paths[id(box)]
        if self.trace.knows(ReadList(path.label)):
            return box
        if box.tail is None:
            box.tail = self.adopt(Ref(list, Items(())), path)
            self.tails[box.tail] = box
        return box.tail

    def forget_appended(self) -> None:
        for tail in self.tails.keys() & self.written():
            tail.set(self.initial[tail])

    def attributes(self, instance: Any, path: Path) -> dict[str, Any]:
        content = {}
        if hasattr(instance, "__dict__"):
            table = self.guard.path("attribute", path, "__dict__", path.label)
            self.tables[path] = table
            content = self.entries(vars(instance), table, dotted=True)
        for name, descriptor in slots_of(type(instance)).items():
            member = self.child(
                "slot", path, descriptor, slot(instance, descriptor), f"{path.label}.{name}"
            )
            if slot(instance, descriptor) is Missing:
                member.lift()
            else:
                content[name] = member
        return content

    def function(self, function: types.FunctionType, path: Path) -> Any:
        """Guarded by its code, so that a new closure of the same function needs no new trace."""
        path.require("type", types.FunctionType)
        for name in ("__code__", "__globals__"):
            self.guard.path("attribute", path, name, path.label).require(
                "is", getattr(function, name)
            )
        code, boxes = function.__code__, []
        closure = (
            self.guard.path("attribute", path, "__closure__", path.label)
            if code.co_freevars
            else path
        )
        for index, (name, cell) in enumerate(zip(code.co_freevars, function.__closure__ or ())):
            boxes.append(self.once(cell, self.guard.path("item", closure, index, name), self.cell))
        return functions.Unconverted(
            function, boxes, lambda name: self.attribute(path, function, name)
        )

    def cell(self, cell: types.CellType, path: Path) -> Name:
        descriptor = vars(types.CellType)["cell_contents"]
        box = Name(
            path.label, self.child("slot", path, descriptor, slot(cell, descriptor), path.label)
        )
        self.keys[box] = "cell_contents"
        return self.adopt(box, path)

    def name(self, owner: Any, key: str) -> Name:
        """The box of a name in a module's globals, or in a class's own dict."""
        if (id(owner), key) not in self.seen:
            is_scope = isinstance(owner, dict)
            table, label = (owner, key) if is_scope else (vars(owner), f"{owner.__name__}.{key}")
            content: Any = self.child(
                "lookup", self.root(table, label), key, table.get(key, Missing), label
            )
            if is_scope and key not in table and hasattr(builtins, key):
                content.lift()
                content = self.pinned(builtins, key)
            box = Name(label, content)
            path, self.keys[box] = self.root(owner, label), key
            self.seen[id(owner), key] = owner, self.adopt(box, path), path
        return self.seen[id(owner), key][1]

    def pinned(self, module: types.ModuleType, key: str) -> Any:
        """A library's function or constant, which changes only if a test patches it."""
        found = getattr(module, key, UNBOUND)
        if key in vars(module) and (module, key) not in self._pins:
            if module not in self._pins:
                self._pins[module] = self.root(vars(module), module.__name__)
            path = self.guard.path("lookup", self._pins[module], key, f"{module.__name__}.{key}")
            path.require("is", found)
            self._pins[module, key] = path
        return found

    def _is_used(self, content: Any) -> bool:
        return bool(content.lifted) or content.path in self.objects or content in self.replaced

    def watches(self) -> Iterator[tuple[str, Value, Any]]:
        """All that the graph knows of the outside, as `dy2st.program.host_calls` watches it."""
        for box, content in list(self.initial.items()):
            path = self.paths[id(box)]
            part: str | frozenset[str] | None = self.keys.get(box)
            is_unused = isinstance(content, Lazy) and not self._is_used(content)
            if box in self.tails or (is_unused and box not in self.ever_written):
                continue
            if isinstance(box, Ref) and not issubclass(box.cls, dict) and isinstance(content, dict):
                part = frozenset(k for k, v in content.items() if not self._is_used(v))
            yield f"`{path.label}`", self.object_input(path), part
