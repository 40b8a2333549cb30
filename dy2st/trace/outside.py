"""Brings the objects that existed before the trace into it, and guards what it learns of them.

Numbers and arrays become graph inputs. Containers and instances become boxes whose contents are
looked at only when they are read. Nothing outside is written until the graph exits.
"""

from __future__ import annotations

import builtins
import enum
import functools
import sys
import sysconfig
import types
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from dy2st.graph import dims
from dy2st.graph.ir import Value
from dy2st.graph.types import DTYPES, OBJECT, PYTHON_DTYPES, ArrayType, Type
from dy2st.guards import Guard, Path, order_of, overlaps, slot
from dy2st.recipe import Missing
from dy2st.trace import functions
from dy2st.trace.branches import Local
from dy2st.trace.sizes import Sizes
from dy2st.trace.state import UNBOUND, Box, Trace, refuse
from dy2st.trace.values import Array, Bound, Buffer, Items, Lazy, Opaque, Ref, Scalar, unsupported

_LIBRARIES = {"numpy", "scipy", "dy2st"}
_TRACED_MODULES = {"dy2st.testing"}
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_BY_EQUALITY = (str, bytes, range, frozenset, np.dtype)
_BY_IDENTITY = (
    *(bool, type(None), type(...), type(NotImplemented), type, types.ModuleType, enum.Enum),
    *(np.ufunc, type(np.sum), types.FunctionType, types.MethodDescriptorType, types.UnionType),
    *(types.WrapperDescriptorType, types.MemberDescriptorType, types.GetSetDescriptorType),
    *(property, staticmethod, classmethod, functools.cached_property, np.finfo, np.iinfo),
)


@functools.cache
def is_library(module: str | None) -> bool:
    if module in _TRACED_MODULES:
        return False
    top = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(top), "__file__", None) or _STANDARD_LIBRARY
    return top in _LIBRARIES or (
        top in sys.stdlib_module_names and file.startswith(_STANDARD_LIBRARY)
    )


def is_user_class(cls: type) -> bool:
    """Whether all of an instance's state is in its attributes."""
    neutral = ("object", "ABC", "Generic", "Protocol", "SimpleNamespace")
    own = (
        c.__name__ in neutral if is_library(c.__module__) else c.__flags__ & 1 << 9
        for c in cls.__mro__
    )
    return cls is not object and all(own)


def slots_of(cls: type) -> dict[str, Any]:
    members = (item for base in cls.__mro__ for item in vars(base).items())
    return {
        k: v for k, v in members if isinstance(v, types.MemberDescriptorType) and k != "__dict__"
    }


class Name(Local):
    """A global, a class attribute, or the cell of a closure."""

    unbound = NameError, "name {!r} is not defined"
    key: str


class Outside:
    def __init__(self, trace: Trace, sizes: Sizes) -> None:
        self.trace, self.sizes, self.guard = trace, sizes, Guard()
        self.inputs: list[Value] = []
        self.initial: dict[Box, Any] = {}
        self.ever_written: set[Box] = set()
        self.compared: set[Box] = set()
        """The objects whose identity the program has tested."""
        self._seen: dict[Any, tuple[Any, Any, Path]] = {}
        self._paths: dict[int, Path] = {}
        self._objects: dict[Path, Value] = {}

    def input(self, path: Path, kind: Type) -> Value:
        value = Value(kind, name=path.label)
        value.born = 0
        for symbol in dims.symbols_of(getattr(value.type, "content", None) or 0):
            symbol.born, symbol.name = 0, path.label
        self.inputs.append(value)
        self.guard.inputs.append(path)
        return value

    def object_input(self, path: Any) -> Value:
        if path not in self._objects:
            self._objects[path] = self.input(path, OBJECT)
            self._objects[path].name = f"&{path.label}"
        return self._objects[path]

    def path_of(self, lifted: Any) -> Path | None:
        return self._paths.get(id(lifted))

    def written(self) -> list[Box]:
        boxes = [box for box, content in self.initial.items() if box.content is not content]
        self.ever_written.update(boxes)
        return boxes

    def root(self, thing: Any, label: str) -> Path:
        return self.guard.path("root", None, thing, label)

    def child(self, access: str, parent: Path, key: Any, thing: Any, label: str = "") -> Lazy:
        suffix = f"[{key!r}]" if access == "item" else f".{key}"
        path = self.guard.path(access, parent, key, label or parent.label + suffix)
        return Lazy(lambda: self.lift(thing, path), path)

    def attribute(self, parent: Path, owner: Any, name: str, label: str = "") -> Any:
        return self.child("attribute", parent, name, getattr(owner, name), label).lift()

    def lift(self, thing: Any, path: Path) -> Any:
        cls = type(thing)
        if thing is Missing:
            path.require("is", thing)
            return UNBOUND
        if (cls in PYTHON_DTYPES and cls is not bool) or (
            isinstance(thing, np.generic) and thing.dtype in DTYPES
        ):
            return self.number(thing, path)
        if cls is types.FunctionType and not is_library(thing.__globals__.get("__name__")):
            return self.once(thing, path, self.function)
        if isinstance(thing, _BY_IDENTITY) or _is_library_function(thing):
            path.require("is", thing)
            return thing
        path.require("type", cls)
        if isinstance(thing, _BY_EQUALITY):
            path.require("equal", thing)
            return thing
        if isinstance(thing, tuple):
            path.require("length", len(thing))
            return tuple.__new__(cls, [item.lift() for item in self.items(thing, path)])
        if cls is slice:
            return slice(*(self.attribute(path, thing, name) for name in ("start", "stop", "step")))
        if cls is functools.partial:
            function, args, keywords = (
                self.attribute(path, thing, n) for n in ("func", "args", "keywords")
            )
            return Bound(function, args, tuple((k, v.lift()) for k, v in keywords.content.items()))
        if cls is types.MethodType:
            return Bound(
                self.attribute(path, thing, "__func__"), (self.attribute(path, thing, "__self__"),)
            )
        if hasattr(cls, "lifted_into"):
            return thing.lifted_into(self, path)
        if isinstance(thing, np.ndarray):
            return self.once(thing, path, self.array)
        if cls in (list, dict, set, deque) or is_user_class(cls):
            return self.once(thing, path, self.container)
        return Opaque(self.object_input(path), cls)

    def once(self, thing: Any, path: Path, lift: Callable[[Any, Path], Any]) -> Any:
        """An object that is reached twice is lifted once."""
        if id(thing) in self._seen:
            _, lifted, first = self._seen[id(thing)]
            path.require("same", first)
            return lifted
        lifted = lift(thing, path)
        self._seen[id(thing)], self._paths[id(lifted)] = (thing, lifted, path), path
        return lifted

    def adopt(self, box: Any, path: Path) -> Any:
        box.born, self.initial[box], self._paths[id(box)] = 0, box.content, path
        return box

    def number(self, number: Any, path: Path) -> Any:
        path.require("type", type(number))
        too_big = type(number) is int and not dims.INT_MIN <= number <= dims.INT_MAX
        if too_big or path.label in self.trace.discoveries.specialised:
            path.require("repr", repr(number))
            return number
        if type(number) is int:
            path.require("int64")
        return Scalar(
            self.input(path, ArrayType(np.dtype(type(number)), (), type(number) in PYTHON_DTYPES))
        )

    def array(self, array: np.ndarray, path: Path) -> Array:
        if type(array) is not np.ndarray and not isinstance(array, np.memmap):
            kind = type(array).__name__
            refuse(
                f"`{path.label}` is a {kind}, which gives operations its own meaning.",
                "pass np.asarray of it.",
            )
        if array.dtype not in DTYPES:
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
        shape = self.sizes.shape_of(array, path, self.guard, self.trace.discoveries.specialised)
        builder = self.trace.builder
        blocks, builder.open_blocks = builder.open_blocks, [self.trace.prologue]
        lifted = Array.holding(
            self.input(path, ArrayType(array.dtype, shape)), writeable=array.flags.writeable
        )
        builder.open_blocks = blocks
        for early in (lifted, *lifted.window.shape):
            early.born = 0
        lifted.buffer.order, lifted.buffer.label = order_of(array), path.label
        self.trace.labelled[path.label] = self.adopt(lifted.buffer, path)
        return lifted

    def items(self, sequence: Any, path: Path) -> list[Lazy]:
        return [self.child("item", path, index, item) for index, item in enumerate(sequence)]

    def entries(self, mapping: dict[Any, Any], path: Path, dotted: bool = False) -> dict[Any, Lazy]:
        path.require("keys", tuple(mapping))
        return {
            key: self.child("item", path, key, value, f"{path.label}.{key}" if dotted else "")
            for key, value in mapping.items()
        }

    def container(self, thing: Any, path: Path) -> Ref:
        content: Any
        if isinstance(thing, dict):
            content = self.entries(thing, path)
        elif isinstance(thing, set):
            path.require("keys", tuple(thing))
            content = Items(tuple(thing))
        elif isinstance(thing, list | deque):
            if getattr(thing, "maxlen", None) is not None:
                unsupported("A deque with a maximum length")
            path.require("length", len(thing))
            content = Items(tuple(self.items(thing, path)))
        else:
            content = self.attributes(thing, path)
        return self.adopt(Ref(type(thing), content), path)

    def attributes(self, instance: Any, path: Path) -> dict[str, Any]:
        content = {}
        if hasattr(instance, "__dict__"):
            table = self.guard.path("attribute", path, "__dict__", path.label)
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
        box.key = "cell_contents"
        return self.adopt(box, path)

    def name(self, owner: Any, key: str) -> Name:
        """The box of a name in a module's globals, or in a class's own dict."""
        if (id(owner), key) not in self._seen:
            is_scope = isinstance(owner, dict)
            table, label = (owner, key) if is_scope else (vars(owner), f"{owner.__name__}.{key}")
            content: Any = self.child(
                "lookup", self.root(table, label), key, table.get(key, Missing), label
            )
            if is_scope and key not in table and hasattr(builtins, key):
                content.lift()
                content = getattr(builtins, key)
            box = Name(label, content)
            box.key = key
            self._seen[id(owner), key] = (
                owner,
                self.adopt(box, path := self.root(owner, label)),
                path,
            )
        return self._seen[id(owner), key][1]

    def finish(self) -> frozenset[int]:
        """Guard against aliases of what was written, and return the inputs that may be overwritten."""
        seen = [(thing, getattr(v, "buffer", v), path) for thing, v, path in self._seen.values()]
        for thing, box, path in seen:
            if (
                not isinstance(box, Box)
                or box not in self.ever_written | self.compared
                or path.access == "root"
                and isinstance(box, Name)
            ):
                continue
            for other, other_box, other_path in seen:
                if (
                    other_box is box
                    or type(other) is not type(thing)
                    and not isinstance(other_box, Buffer)
                ):
                    continue
                both_arrays = isinstance(box, Buffer) and isinstance(other_box, Buffer)
                if both_arrays and box in self.ever_written and overlaps(thing, other):
                    refuse(
                        f"`{path.label}` is written, and shares memory with `{other_path.label}`.",
                        "pass a copy of one, or pass the whole array and slice it inside.",
                    )
                path.require(
                    "disjoint" if both_arrays and box in self.ever_written else "distinct",
                    other_path,
                )
        buffers = (box for box in self.ever_written if isinstance(box, Buffer))
        return frozenset(self.inputs.index(self.initial[box]) for box in buffers if box.type.shape)


def _is_library_function(thing: Any) -> bool:
    """A function of a C module, or a method of one of a library's global objects."""
    owner = getattr(thing, "__self__", None)
    return isinstance(thing, types.BuiltinFunctionType) and isinstance(
        owner, types.ModuleType | type | None
    )
