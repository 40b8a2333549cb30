"""Emits saved nodes into the graph under construction, trusting none of them.

A file states no types but those of its arguments. The rest are inferred again, with new symbols.
"""

from __future__ import annotations

from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from dy2st.errors import ConversionError
from dy2st.graph import dims
from dy2st.graph.builder import current
from dy2st.graph.copying import Copier
from dy2st.graph.ir import OPS, Block, Conditions, Constant, Op, Value
from dy2st.graph.ops import control
from dy2st.graph.ops.conditions import shape_of
from dy2st.graph.ops.elementwise import equal
from dy2st.graph.types import BOOL, PYTHON_DTYPES, ArrayType, StackType, Type
from dy2st.program.recipe import Apply, Exit, Literal
from dy2st.saving.constants import Constants, decode_location, decode_type, expect
from dy2st.trace import state
from dy2st.trace.boundary.suspects import Step


class DeadEnd(Exception):
    """A check that always fails has been emitted, so the rest of the block never runs."""


@dataclass(frozen=True)
class Stack:
    """A stack travels with its depth, so that `pop` can be checked."""

    value: Value
    depth: Value


Saved: TypeAlias = Value | Stack
Data: TypeAlias = dict[str, Any]


def enforce(conditions: Iterable[bool | Value], name: str) -> None:
    problem = f"the saved function gives `{name}` operands that do not suit it"
    for condition in conditions:
        if not isinstance(condition, Value):
            expect(condition, problem)
        elif condition != control.TRUE:
            error = Exit(Apply(ValueError, (Literal(problem),)))
            control.check(condition, error=error, implicit=True)
            if condition == control.FALSE:
                raise DeadEnd


class Replay:
    def __init__(self, constants: Constants, emit_check: Callable[[Value, Data], None]) -> None:
        self.constants, self.emit_check = constants, emit_check
        self.values: ChainMap[int, Value] = ChainMap()
        self.stacks: dict[int, Stack] = {}
        """Those that have not been used yet."""
        self.varying: dict[int, dict[int, set[int]]] = {}
        """For each loop and carried value, the axes whose size has been seen to change."""
        self.known: dict[int, Constant] = {}

    def define(self, numbers: Sequence[int], items: Sequence[Saved]) -> None:
        for number, item in zip(numbers, items, strict=True):
            expect(type(number) is int and number not in self.values, "a value is defined twice")
            if isinstance(item, Stack):
                self.stacks[number] = item
            else:
                self.values[number] = item

    def value(self, operand: Any) -> Value:
        if type(operand) is int:
            expect(operand in self.values, f"value {operand} is not defined where it is used")
            return self.values[operand]
        data = self.constants.decode(operand["constant"])
        if isinstance(data, np.ndarray):
            return self.known.setdefault(id(data), Constant(data))
        is_number = type(data) in PYTHON_DTYPES or isinstance(data, np.generic)
        expect(is_number, "an operand is not a number")
        expect(type(data) is not int or dims.fits_64_bits(data), "an int passes 64 bits")
        return Constant(data)

    def take(self, operand: Any) -> Saved:
        is_stack = type(operand) is int and operand in self.stacks
        return self.stacks.pop(operand) if is_stack else self.value(operand)

    def test(self, operand: Any) -> Value:
        expect((test := self.value(operand)).type == BOOL, "a test is not a bool")
        return test

    def nodes(self, nodes: list[Data]) -> None:
        builder = current()
        for node in nodes:
            with builder.at(decode_location(node["at"]) if "at" in node else builder.locate()):
                outputs = _SPECIAL.get(node["op"], Replay.primitive)(self, node)
            self.define(node["out"], outputs)

    def block(self, block: Data, arguments: Sequence[Saved] = ()) -> list[Saved]:
        self.values = self.values.new_child()
        try:
            self.define(block["in"], arguments)
            self.nodes(block["nodes"])
            return list(map(self.take, block["out"]))
        finally:
            self.values = self.values.parents

    def nested(
        self, into: Block, block: Data, arguments: Sequence[Saved], stacks: dict[int, Stack]
    ) -> list[Saved] | None:
        """Fill a block, which may use up `stacks`. The result is None if it always raises."""
        outer, self.stacks = self.stacks, stacks
        try:
            with current().inside(into):
                return self.block(block, arguments)
        except DeadEnd:
            return None
        finally:
            self.stacks = outer

    def attributes(self, node: Data) -> Data:
        return {key: self.constants.decode(data) for key, data in node.get("attrs", {}).items()}

    def primitive(self, node: Data) -> Sequence[Saved]:
        name, inputs = node["op"], list(map(self.value, node["in"]))
        expect(name in OPS and OPS[name].requires, f"{name!r:.60} is not a primitive")
        attrs = self.attributes(node)
        enforce(OPS[name].requires(*inputs, **attrs), name)  # type: ignore[misc]
        outputs = current().emit(OPS[name], inputs, attrs)
        state.current().float_errors.refuse_on_error(Step(OPS[name], inputs, attrs, outputs))
        return outputs

    def undefined(self, node: Data) -> Sequence[Saved]:
        return [control.undefined(kind=decode_type(node["type"]))]

    def check(self, node: Data) -> Sequence[Saved]:
        self.emit_check(self.test(*node["in"]), node)
        return []

    def new_stack(self, node: Data) -> Sequence[Saved]:
        return [Stack(control.new_stack(kind=StackType(decode_type(node["type"]))), Constant(0))]

    def push(self, node: Data) -> Sequence[Saved]:
        number, operand = node["in"]
        stack, value = self.stacks.pop(number), self.value(operand)
        element = stack.value.type.element
        expect(_kind(value.type) == _kind(element), "a value does not suit its stack")
        enforce(fits(value, element.shape), "push")
        return [Stack(control.push(stack.value, value), stack.depth + 1)]

    def pop(self, node: Data) -> Sequence[Saved]:
        stack = self.stacks.pop(*node["in"])
        enforce([stack.depth > 0], "pop")
        element = stack.value.type.element
        symbolic = {axis for axis, size in enumerate(element.shape) if not isinstance(size, int)}
        types = [stack.value.type, _loosened(element, symbolic)]
        rest, value = current().emit(control.pop, [stack.value], {}, types)
        return [Stack(rest, stack.depth - 1), value]

    def if_(self, node: Data) -> Sequence[Saved]:
        test, (on_true, on_false) = self.test(*node["in"]), node["blocks"]
        if isinstance(test, Constant):
            return self.block(on_true if test.data else on_false)
        start, blocks = next(dims.clock), [Block(), Block()]
        left = [dict(self.stacks) for _ in blocks]
        ends = list(map(self.nested, blocks, (on_true, on_false), [(), ()], left))
        self.stacks = {
            k: s for k, s in self.stacks.items() if left[0].get(k) is s is left[1].get(k)
        }
        alive = [end for end in ends if end is not None]
        pairs = zip(_flat(alive[0]), _flat(alive[-1]), strict=True) if alive else ()
        types = [_joined(first.type, last.type, start) for first, last in pairs]
        for block, end in zip(blocks, ends):
            with current().inside(block):
                block.results = list(map(_placeholder, types)) if end is None else _flat(end)
        outputs = current().append(control.if_, [test], types, blocks=blocks).outputs
        if not alive:
            raise DeadEnd
        return _grouped(outputs)

    def while_(self, node: Data) -> Sequence[Saved]:
        (limit, go, *rest), (saved,) = node["in"], node["blocks"]
        limit, go, initials = self.value(limit), self.test(go), _flat(list(map(self.take, rest)))
        expect(limit.type.is_int, "a loop's limit is not an int")
        if go == control.FALSE or dims.greatest(limit.type.content) <= 0:
            return [Constant(0), *_grouped(initials)]
        varying = self.varying.setdefault(id(node), defaultdict(set))

        def types() -> list[Type]:
            return [_loosened(value.type, varying[k]) for k, value in enumerate(initials)]

        while True:  # suppose that no size changes, until one is seen to
            body = control.loop_block(limit, types())
            end = self.nested(body, saved, _grouped(body.params), {})
            body.results = [control.FALSE, *body.params[1:]] if end is None else _flat(end)
            expect(body.results[0].type == BOOL, "a test is not a bool")
            pairs = zip(body.params[1:], body.results[1:], strict=True)
            changed = [_unequal_axes(param.type, result.type) for param, result in pairs]
            if all(axes <= varying[k] for k, axes in enumerate(changed)):
                return _grouped(control.emit_loop(limit, go, initials, body, types()))
            for k, axes in enumerate(changed):
                varying[k] |= axes

    def call(self, node: Data) -> Sequence[Saved]:
        (saved, *rules), inputs = node["blocks"], list(map(self.value, node["in"]))
        body = Block([Value(value.type) for value in inputs])
        if (end := self.nested(body, saved, body.params, {})) is not None:
            body.results = _flat(end)
        match self.attributes(node), rules:
            case {"recompute": True}, []:
                attrs: Data = {"recompute": True}
            case {
                "name": str(name),
                "results": int(count),
                "refusal": ConversionError() as why,
            }, []:
                attrs = {"name": name, "results": count, "refusal": why}
            case {"name": str(name), "results": int(count)}, [_]:
                attrs = {"name": name, "results": count}
            case _:
                raise ValueError("a call has neither a rule nor a mark")
        types = [value.type for value in body.results]
        expect(not any(isinstance(kind, StackType) for kind in types), "a call returns a stack")
        if end is None:
            Copier().inline(body, inputs)
            raise DeadEnd
        expect(0 <= attrs.get("results", 0) <= len(types), "a call lacks some of its results")
        blocks = [body, *(self.rule(rule, body, attrs["results"]) for rule in rules)]
        return current().append(control.call, inputs, types, attrs, blocks).outputs

    def rule(self, saved: Data, body: Block, count: int) -> Block:
        """From the cotangents, the inputs and the outputs to a cotangent for each input."""
        cotangents = [Value(control.generalise(value.type)) for value in body.results[:count]]
        rule = Block([*cotangents, *(Value(v.type) for v in (*body.params, *body.results))])
        inputs = rule.params[count : count + len(body.params)]
        end = self.nested(rule, saved, rule.params[: len(saved["in"])], {})
        with current().inside(rule), suppress(DeadEnd):
            rule.results = list(map(control.zeros_like, inputs))
            for result, like in zip(_flat(end or rule.results), inputs, strict=True):
                expect(
                    _kind(result.type)[:2] == _kind(like.type)[:2], "a rule gives the wrong type"
                )
                enforce(map(equal, shape_of(result), shape_of(like)), "call")
            rule.results = _flat(end or rule.results)
        return rule


_SPECIAL: dict[str, Callable[[Replay, Data], Sequence[Saved]]] = {
    "undefined": Replay.undefined,
    "check": Replay.check,
    "new_stack": Replay.new_stack,
    "push": Replay.push,
    "pop": Replay.pop,
    "if": Replay.if_,
    "while": Replay.while_,
    "call": Replay.call,
}


def can_be_saved(op: Op) -> bool:
    return op.name in _SPECIAL or op.requires is not None


def fits(value: Value, sizes: Sequence[dims.Dim]) -> Conditions:
    """A value has the constant ones among some sizes."""
    for size, wanted in zip(shape_of(value), sizes, strict=True):
        if isinstance(wanted, int):
            yield equal(size, Constant(wanted))


def _flat(items: Sequence[Saved]) -> list[Value]:
    groups = ((item.value, item.depth) if isinstance(item, Stack) else (item,) for item in items)
    return [value for group in groups for value in group]


def _grouped(values: Sequence[Value]) -> list[Saved]:
    rest = iter(values)
    return [Stack(v, next(rest)) if isinstance(v.type, StackType) else v for v in rest]


def _kind(kind: Any) -> tuple[Any, ...]:
    """What the values that meet at the border of a block must have in common."""
    if isinstance(kind, StackType):
        return _kind(kind.element), [type(size) is int and [size] for size in kind.element.shape]
    return kind.dtype, kind.rank, kind.python


def _loosened(kind: Any, axes: set[int]) -> Any:
    """The type with new symbols for its content, and for the sizes along some axes."""
    if isinstance(kind, StackType):
        return kind
    shape = (dims.unknown_size() if axis in axes else size for axis, size in enumerate(kind.shape))
    return replace(kind, shape=tuple(shape), content=None)


def _unequal_axes(left: Any, right: Any) -> set[int]:
    expect(_kind(left) == _kind(right), "values of different types meet at the end of a block")
    sizes = zip(left.shape, right.shape) if isinstance(left, ArrayType) else ()
    return {axis for axis, (one, other) in enumerate(sizes) if one != other}


def _joined(left: Any, right: Any, start: int) -> Type:
    """The type of an `if`'s result. The symbols born since `start` belong to its blocks."""
    unequal = _unequal_axes(left, right)
    if isinstance(left, StackType):
        return left
    if left.is_int:
        low, high = dims.hull([left.content, right.content])
        return left.with_content(dims.unknown([low], [high]))
    inner = {axis for axis, size in enumerate(left.shape) if dims.birth(size) > start}
    return _loosened(left, unequal | inner)


def _placeholder(kind: Type) -> Value:
    if isinstance(kind, StackType):
        return control.new_stack(kind=kind)
    return control.undefined(kind=control.generalise(kind))
