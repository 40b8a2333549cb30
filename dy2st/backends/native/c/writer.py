"""What the C of every op is written with: memory, elements, NumPy's loops and calls back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from dy2st.backends.native.c.code import Code, Place, Term, held_as
from dy2st.backends.native.c.elements import address, corner, element_of
from dy2st.backends.native.c.kernels import Kernels
from dy2st.backends.native.loops.lowering import kernel_nest
from dy2st.backends.native.scalars import FIRST_LOOPS, word_field
from dy2st.backends.native.schedule.coverage import is_small
from dy2st.graph import Graph
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.functions import Function
from dy2st.graph.passes.memory import MemoryPlan
from dy2st.graph.types import ArrayType
from dy2st.program.recipe import BorrowingCall, HostCall

_OBJECT, _BUILTIN, _NUMPY, _DONATED, _LENT = range(5)


def signature(
    values: Sequence[Value], donated: frozenset[int] = frozenset(), lends: bool = False
) -> bytes:
    def crossing(position: int, kind: Any) -> tuple[int, int, int]:
        if not isinstance(kind, ArrayType):
            return _OBJECT, 0, 0
        how = _DONATED if position in donated else _BUILTIN if kind.python else _NUMPY
        how = _LENT if lends and kind.shape else how
        return how, np.dtype(kind.dtype.str).num, kind.rank

    return bytes(byte for k, value in enumerate(values) for byte in crossing(k, value.type))


class Writer(ABC):
    def __init__(self, plan: MemoryPlan) -> None:
        self.plan, self.code = plan, Code()
        self.kernels = Kernels(self.code)
        self.callbacks: list[tuple[Any, bytes, bytes]] = []
        self.loops: list[Any] = [*FIRST_LOOPS]
        self.functions: dict[Function, str] = {}
        """The C names of the graph functions written so far."""
        self.temporaries: list[Value] = []
        """Released after the node being written."""
        self.uses_threads = True
        self.in_parallel = False

    @abstractmethod
    def block(self, block: Block) -> None: ...

    @abstractmethod
    def for_function(self, graph: Graph) -> Writer:
        """A writer of another graph into the same C file."""

    def element(self, value: Value, index: Sequence[str]) -> str:
        return element_of(self.code, self.plan.lazy, value, index)

    def make_room(self, value: Value, sizes: Sequence[Term | None]) -> None:
        if not value.shape:
            return self.code.declare(value)
        self.code.set_sizes(value, sizes)
        self.code.allocate(value)

    def stored(self, value: Value) -> Value:
        """The value in memory, until the end of the node being written."""
        if not self.plan.is_lazy(value):
            return value
        if (start := self._start_of(value)) is None:
            self.temporaries.append(self.copied(value))
            return self.temporaries[-1]
        data = self.code.variable(held_as(value.type), start)
        self.code.places[alias := Value(value.type)] = Place(data, self.code.place(value).sizes)
        return alias

    def _start_of(self, value: Value) -> str | None:
        """Where an array begins, if it lies in memory in one piece and in C order."""
        if (node := value.node) is None or not self.plan.is_lazy(value):
            return self.code.name(value)
        if node.op is views.reshape:
            return self._start_of(node.inputs[0]) if node.inputs[0].shape else None
        if node.op is not views.view or self.plan.is_lazy(base := node.inputs[0]):
            return None
        window = views.window_of(node)
        is_one_piece = base.shape and window.is_contiguous_in(base.shape)
        return f"&{address(self.code, base, corner(self.code, window))}" if is_one_piece else None

    def copied(self, value: Value) -> Value:
        node = Node(views.copy, [value])
        self.make_room(node.add_output(value.type), self.code.place(value).sizes)
        self.kernels.add(kernel_nest([node], [node], self.plan.lazy))
        self.kernels.flush()
        return node.output

    def hand_on(self, value: Value, result: Value) -> None:
        """For an op that works in place. Only one of the two types may show the array is small."""
        if is_small(value.type) != is_small(result.type):
            self.kernels.flush()
            value = self.code.moved(value, result.type)
        self.code.places[result] = self.code.place(value)

    def numpy_loop(self, ufunc: np.ufunc, types: str) -> str:
        if (loop := (ufunc, ufunc.types.index(types))) not in self.loops:
            self.loops.append(loop)
        return f"ctx->loops[{self.loops.index(loop)}]"

    def send(self, values: Sequence[Value]) -> str:
        terms = []
        for value in map(self.stored, values):
            terms.append((held_as(value.type), self.code.name(value)))
            terms += [("int64_t", size) for size in self.code.sizes(value)]
        return self.code.words(terms)

    def receive(self, values: Sequence[Value], words: str, owned: bool = True) -> None:
        code, position = self.code, 0
        for value in values:
            ctype, rank = held_as(value.type), value.rank if value.is_array else 0
            data = code.variable(ctype, f"{words}[{position}].{word_field(ctype)}")
            sizes = [
                None
                if isinstance(value.shape[k], int)
                else code.variable("int64_t", f"{words}[{position + 1 + k}].i")
                for k in range(rank)
            ]
            code.places[value] = code.set_sizes(value, sizes) if rank else Place(None)
            code.places[value].data = data
            if owned and is_small(value.type):
                code.allocate(value)
                code.copy_bytes(code.name(value), data.name, value)
                code.line(f"ctx->release(ctx, {data.name});")
            position += 1 + rank

    def callback(
        self, function: Any, inputs: Sequence[Value], outputs: Sequence[Value] = ()
    ) -> str:
        arguments = self.send(inputs)
        given = signature(inputs, lends=isinstance(function, BorrowingCall))
        function = function.runner if isinstance(function, HostCall) else function
        self.callbacks.append((function, given, signature(outputs)))
        return f"ctx, {len(self.callbacks) - 1}, {arguments}"
