"""Values, nodes, blocks, and what a primitive is."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from dy2st.errors import Location
from dy2st.graph import dims
from dy2st.graph.types import ArrayType, Type, type_of

OPS: dict[str, Op] = {}
"""Every primitive, by name."""


def _operator(name: str, reflected: bool = False) -> Callable[[Value, Any], Value]:
    if reflected:
        return lambda self, other: OPS[name](other, self)
    return lambda self, other: OPS[name](self, other)


class Value:
    """An SSA value. Its operators emit nodes, for operands of one dtype or Python numbers."""

    __slots__ = ("born", "name", "node", "type")
    __array_ufunc__ = None

    def __init__(self, kind: Type, node: Node | None = None, name: str = "") -> None:
        if isinstance(kind, ArrayType) and kind.is_int and kind.content is None:
            kind = kind.with_content(dims.unknown())
        self.type: Any = kind
        self.node, self.name, self.born = node, name, next(dims.clock)

    @property
    def dtype(self) -> np.dtype:
        return self.type.dtype

    @property
    def shape(self) -> tuple[dims.Dim, ...]:
        return self.type.shape

    @property
    def rank(self) -> int:
        return len(self.type.shape)

    @property
    def is_array(self) -> bool:
        return isinstance(self.type, ArrayType) and bool(self.type.shape)

    @property
    def op(self) -> Op | None:
        return self.node.op if self.node else None

    def __repr__(self) -> str:
        return f"<%{self.name or self.born}: {self.type}>"

    def __bool__(self) -> bool:
        raise TypeError("a graph value has no truth while the graph is being built")

    def __neg__(self) -> Value:
        return OPS["negative"](self)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __floordiv__, __mod__ = _operator("floor_divide"), _operator("remainder")
    __pow__, __matmul__ = _operator("power"), _operator("matmul")
    __and__, __or__ = _operator("bitwise_and"), _operator("bitwise_or")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("less", True), _operator("less_equal", True)


class Constant(Value):
    """A value known while the graph is built. It belongs to no block."""

    __slots__ = ("data", "key")

    def __init__(self, data: Any) -> None:
        if isinstance(data, np.ndarray) and not data.ndim:
            data = data[()]
        super().__init__(type_of(data))
        self.data, self.born = data, 0
        # The text tells 0.0 from -0.0, and makes NaN equal to itself.
        self.key = id(self) if isinstance(data, np.ndarray) else (type(data), repr(data))

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self.key == other.key

    def __repr__(self) -> str:
        return f"<{self.data!r}>"


def is_constant(value: Value, number: Any) -> bool:
    return isinstance(value, Constant) and not value.shape and bool(value.data == number)


@dataclass(eq=False)
class Node:
    op: Op
    inputs: list[Value]
    attrs: dict[str, Any] = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)
    location: Location | None = None
    outputs: list[Value] = field(default_factory=list)

    @property
    def output(self) -> Value:
        return self.outputs[0]

    def add_output(self, kind: Type) -> Value:
        self.outputs.append(Value(kind, self))
        return self.outputs[-1]

    def has_effect(self) -> bool:
        return self.op.effect or any(n.op.effect for b in self.blocks for n in b.walk())

    def reads(self) -> list[Value]:
        """The inputs, and the outer values that the blocks use."""
        return [*self.inputs, *(value for block in self.blocks for value in block.captures())]


@dataclass(eq=False)
class Block:
    """Nodes in order. They may use any value that an enclosing block defined earlier."""

    params: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    known: dict[Hashable, Node] = field(default_factory=dict, repr=False)
    """The builder's table of common subexpressions."""

    def walk(self) -> Iterator[Node]:
        for node in self.nodes:
            yield node
            for block in node.blocks:
                yield from block.walk()

    def blocks(self) -> Iterator[Block]:
        yield self
        for node in self.walk():
            yield from node.blocks

    def take_nodes(self) -> list[Node]:
        """Empties it, to be filled again in order. A builder must not reuse a node yet to come."""
        nodes, self.nodes, self.known = self.nodes, [], {}
        return nodes

    def defined(self) -> list[Value]:
        return [*self.params, *(value for node in self.nodes for value in node.outputs)]

    def captures(self) -> list[Value]:
        used = [*(value for node in self.nodes for value in node.reads()), *self.results]
        own = set(self.defined())
        return [v for v in dict.fromkeys(used) if v not in own and not isinstance(v, Constant)]


class Emitter(Protocol):
    def emit(self, op: Op, inputs: list[Value], attrs: dict[str, Any]) -> list[Value]: ...


emitter: ContextVar[Emitter] = ContextVar("emitter")
"""Where a primitive that is called puts its node."""

Gradients: TypeAlias = Sequence[Value | Callable[[Value], Value] | None]
"""For each leading input: its cotangent, a function that adds it into a running total, or None."""


Conditions: TypeAlias = Iterator[bool | Value]


class Op:
    """A primitive: its type rule, NumPy implementation and gradient. Calling it emits a node.

    Operands are taken on trust. Whoever builds a graph has cast them and emitted a `check` for
    whatever could be wrong, so only the ops with an `effect` raise the program's errors.
    """

    name = ""
    effect = False
    """Never removed, merged or reordered."""
    shareable = True
    """Equal nodes may be merged, and constant ones folded."""
    borrows = False
    """The result can be a view of the first operand's memory."""
    consumes: tuple[int, ...] = ()
    """The operands whose memory the result takes over."""

    is_exact = False
    """It only moves or picks numbers, so NumPy has no floating-point error to report."""
    is_cheap = False
    """Computing it again costs less than saving it for the backward pass."""
    is_linear = False
    """In all its inexact operands together, so a tangent passes through it as a value does."""
    linear_in: tuple[int, ...] = ()
    """The operands in which it is linear one at a time, as a product is."""
    commutes = False
    is_total = False
    """It is safe on operands that have yet to be checked, and slow enough to hoist at any size."""

    infer: Callable[..., Any]
    """(*operands, **attrs) -> the result's type, or a list of types."""
    evaluate: Callable[..., Any]
    """(*arrays, **attrs) -> the result in fresh memory, unless it borrows or consumes."""
    gradient: Callable[..., Gradients] | None = None
    """(node, *cotangents) -> Gradients. Any of the cotangents, but not all, may be None."""
    expand: Callable[..., Value | list[Value]] | None = None
    """(*operands, **attrs) -> the result in other ops, for a target that has no spelling of it."""
    requires: Callable[..., Conditions] | None = None
    """(*operands, **attrs) -> what a saved file must prove. Without it, no file may hold the op.

    A plain condition is about types and attributes, and a file that breaks it is invalid. A graph
    value is about sizes and indices, and becomes a check unless it is proved.
    """

    def simplify(self, *operands: Value, **attrs: Any) -> Value | None:
        """A cheaper value that equals the result, if there is one."""
        return None

    def has_tangent(self, node: Node) -> bool:
        """Whether the gradient rule can be transposed without knowing what the results are for."""
        return self.is_linear or self.gradient is not None

    def size_of(self, node: Node, axis: int) -> Value | None:
        """One dimension of the result, if it can be had without computing the result."""
        return None

    def __call__(self, *operands: Any, **attrs: Any) -> Any:
        outputs = emitter.get().emit(self, list(map(as_value, operands)), attrs)
        return outputs[0] if len(outputs) == 1 else outputs

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return op_named, (self.name,)


AnyOp = TypeVar("AnyOp", bound=Op)


def register(name: str, op: AnyOp) -> AnyOp:
    op.name, OPS[name] = name, op
    return op


def op_named(name: str) -> Op:
    return OPS[name]


def as_value(operand: Any) -> Value:
    return operand if isinstance(operand, Value) else Constant(operand)
