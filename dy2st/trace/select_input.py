"""Select-input: one value for each name, from the values that several paths give it.

A `Form` is what those values have in common. It packs any one of them into a flat list of graph
values, and unpacks the results of the `if` or the loop into the merged value.

    the same object, or equal built-ins     Same       no graph value at all
    numbers of one type, or liftable ones   Number     one scalar
    arrays of one dtype and rank            ByValue    one array; unequal sizes get a symbol
    containers of one structure             Parts      their items, one by one
    lists of different lengths              ListForm   columns that grow
    anything else                           Either     a tag, and a form for each kind
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, NamedTuple

from dy2st.graph import dims
from dy2st.graph.ir import Block, Constant, Value
from dy2st.graph.types import OBJECT, ArrayType
from dy2st.trace import forms
from dy2st.trace.forms import Form, Fresh
from dy2st.trace.lifting import lifted_type
from dy2st.trace.rows import ListForm, Rows
from dy2st.trace.state import UNDEFINED, Blame, Box, Facts, Site, Spoiled, current, note, refuse
from dy2st.trace.structure import constant_key, structure_of
from dy2st.trace.values import (
    MAX_OPTIONS,
    Array,
    Choice,
    Items,
    Opaque,
    Ref,
    Scalar,
    class_of,
    describe,
    is_number,
    resolve,
)


@dataclass(eq=False)
class Arm:
    """One path into a merge, after its writes were taken back."""

    block: Block
    writes: dict[Box, Any] = field(default_factory=dict)
    facts: Facts = field(default_factory=dict)
    outcome: tuple[Any, Any] | None = None
    """Its value and its pending exception, or None if it never gets this far."""

    def content(self, box: Box) -> Any:
        return self.writes.get(box, box.content)


class Sample(NamedTuple):
    arm: Arm
    value: Any


class Merge:
    """Works out the forms for one `if` or loop. What was born before `time` is outside it."""

    def __init__(self, time: float, site: Site, in_loop: bool = False) -> None:
        self.time, self.site, self.in_loop = time, site, in_loop
        self.forms: dict[Any, Form] = {}
        self.samples: dict[Any, list[Sample]] = {}
        self.escaped: list[tuple[Box, Arm]] = []
        """Boxes born inside that outlive the merge, so that their contents must come along."""
        self.members: list[dict[Arm, dict[Box, Blame]]] = []
        """For each object merged by value: the boxes that it may be, on each path."""
        self.cores: list[set[tuple[Arm, Box]]] = []
        self.slots: dict[Hashable, int] = {}
        self.symbols: dict[Hashable, int] = {}
        self.label: Hashable = None
        self.in_choice = self.in_list = self.force_handles = False

    def add(self, key: Any, label: Hashable, samples: Iterable[Sample]) -> None:
        self.label, self.samples[key] = label, list(samples)
        self.forms[key] = self.form(self.samples[key])
        while self.escaped:
            box, arm = self.escaped.pop()
            if box not in self.forms:
                self.add(box, label, [Sample(arm, arm.content(box))])

    def values_in(self, arm: Arm) -> Callable[[Any], Any]:
        return lambda key: dict(self.samples[key]).get(arm, UNDEFINED)

    def add_box(self, box: Box, arms: Iterable[Arm]) -> None:
        self.add(box, box.label, (Sample(arm, arm.content(box)) for arm in arms))

    def layout(self) -> forms.Layout:
        outer = [
            {
                box: blame
                for boxes in member.values()
                for box, blame in boxes.items()
                if box.born < self.time
            }
            for member in self.members
        ]
        pairs = {
            (first, second): member[arm][box]
            for first, member in enumerate(self.members)
            for second, core in enumerate(self.cores[:first])
            for arm, box in core
            if box in member.get(arm, ())
        }
        return forms.Layout(self.forms, outer, pairs)

    def form(self, samples: list[Sample]) -> Form:
        samples = [sample for sample in samples if sample.value is not UNDEFINED]
        if spoiled := [value for _, value in samples if isinstance(value, Spoiled)]:
            return forms.Same(spoiled[0])
        if not samples or self.is_unchanged(samples):
            return forms.Same(samples[0].value if samples else UNDEFINED)
        flat = [Sample(arm, option) for arm, value in samples for option in _options(arm, value)]
        lifted = self.lift([value for _, value in flat if is_number(value)])
        kinds = forms.Kinds(lifted is not None, self.handles(flat))
        groups: dict[Hashable, list[Sample]] = {}
        for sample in flat:
            groups.setdefault(kinds.of(sample.value), []).append(sample)
        if len(groups) > MAX_OPTIONS:
            refuse(
                f"{self.name()} can be more than {MAX_OPTIONS} different kinds of value here.",
                "give it one type on every path.",
                f"it is {describe(flat[0].value)}, or {describe(flat[-1].value)}, and so on",
            )
        outer, self.in_choice = (
            self.in_choice,
            self.in_choice or len(flat) > len(samples) or len(groups) > 1,
        )
        options = tuple(self.form_of_kind(group, kinds, lifted) for group in groups.values())
        self.in_choice = outer
        if len(options) == 1:
            return options[0]
        if not self.force_handles:
            described = " or ".join(describe(group[0].value) for group in groups.values())
            note("choice", f"{self.name()} is {described}")
        return forms.Either(tuple(groups), options, kinds)

    def name(self) -> str:
        return f"`{self.label}`" if isinstance(self.label, str) else "A value"

    def is_unchanged(self, samples: list[Sample]) -> bool:
        first = samples[0].value
        return all(value is first for _, value in samples) and self.is_outer(first)

    def is_outer(self, value: Any) -> bool:
        if isinstance(value, Choice):
            return value.tag.born < self.time and all(map(self.is_outer, value.options))
        if isinstance(value, Opaque | Rows):
            return (value.value if isinstance(value, Opaque) else value.token).born < self.time
        if isinstance(value, Value | Box | Scalar | Array):
            return value.born < self.time
        structure = structure_of(value)
        return structure is None or all(map(self.is_outer, structure.parts))

    def lift(self, numbers: list[Any]) -> ArrayType | None:
        kind = lifted_type(numbers) if len(set(map(class_of, numbers))) > 1 else None
        if kind is not None:
            note("lifted", f"{self.name()} is lifted to {kind.scalar_class.__name__}")
        return kind

    def handles(self, samples: list[Sample]) -> frozenset[Box]:
        """The arrays and containers that keep their identity, rather than merge by value."""
        boxes = [forms.box_of(value) for _, value in samples if isinstance(value, Array | Ref)]
        outer = frozenset(box for box in boxes if box.born < self.time)
        if self.force_handles or (self.site, self.label) in current().discoveries.by_handle:
            return outer if self.in_loop or self.in_list else frozenset(boxes)
        structures = (structure_of(value) for _, value in samples if isinstance(value, Array))
        one_kind = len({structure.key for structure in structures if structure}) < 2
        return outer if len(set(boxes)) == 1 and one_kind else frozenset()

    def form_of_kind(self, samples: list[Sample], kinds: forms.Kinds, lifted: Any) -> Form:
        first = samples[0].value
        if self.is_unchanged(samples):
            return forms.Same(first)
        if is_number(first):
            return self.number(samples, lifted)
        if isinstance(first, Value):
            same = all(value == first for _, value in samples) and isinstance(first, Constant)
            return (
                forms.Same(first)
                if same
                else forms.Leaf(self.joint_type(samples, lambda v: v.type))
            )
        if isinstance(first, Opaque):
            return forms.Object(OBJECT, first.cls)
        if isinstance(first, Array | Ref) and forms.box_of(first) not in kinds.handles:
            return self.by_value(samples)
        if isinstance(first, Items | Rows):
            lengths = {len(v.items) if isinstance(v, Items) else None for _, v in samples}
            if len(lengths) > 1 or None in lengths:
                return self.growing_list(samples)
        if isinstance(first, Box):
            return self.escape(samples[0])
        structure = structure_of(first)
        if structure is None:
            return forms.Same(first)
        arms = [arm for arm, _ in samples]
        columns = zip(*(structure_of(value).parts for _, value in samples))  # type: ignore[union-attr]
        parts = tuple(self.form(list(map(Sample, arms, column))) for column in columns)
        if isinstance(first, FunctionType) and (lost := [p for p in parts if forms.is_spoiled(p)]):
            return lost[0]
        return forms.Parts(structure.key, parts, structure.rebuild)

    def escape(self, sample: Sample) -> Form:
        if self.in_loop or self.in_list:
            reason = "A closure or iterator that was made in a loop is used after its trip."
            return forms.Same(Spoiled(reason, "make it before the loop."))
        self.escaped.append((sample.value, sample.arm))
        return forms.Same(sample.value)

    def number(self, samples: list[Sample], lifted: ArrayType | None) -> Form:
        first = samples[0].value
        if not isinstance(first, Scalar):
            if all(constant_key(value) == constant_key(first) for _, value in samples):
                return forms.Same(first)
        elif all(getattr(v, "value", None) is first.value for _, v in samples) and self.is_outer(
            first
        ):
            return forms.Same(first)
        if lifted is not None:
            return forms.Number(forms.Shape(lifted, (), None))
        return forms.Number(self.joint_type(samples, forms.type_of_number))

    def joint_type(self, samples: list[Sample], type_of: Callable[[Any], ArrayType]) -> forms.Shape:
        arms, types = [arm for arm, _ in samples], [type_of(value) for _, value in samples]
        shape = tuple(self.dim(arms, sizes, True) for sizes in zip(*(t.shape for t in types)))
        content = self.dim(arms, [t.content for t in types], False) if types[0].is_int else None
        return forms.Shape(ArrayType(types[0].dtype, (), types[0].python), shape, content)

    def dim(self, arms: list[Arm], sizes: Sequence[Any], is_size: bool) -> Any:
        if all(size == sizes[0] for size in sizes) and dims.birth(sizes[0]) < self.time:
            # An empty list has no element to take a symbolic size from.
            if isinstance(sizes[0], int) or not self.in_list:
                return sizes[0]
        low, high = dims.hull(sizes)
        if self.in_loop or self.in_list:  # coarse bounds, so that they settle
            floors = (2, 1, 0) if is_size and not self.in_list else (0,)
            low = next((floor for floor in floors if floor <= low), dims.INT_MIN)
            high = dims.INT_MAX
        if is_size:
            low, high = max(low, 0), min(high, dims.MAX_SIZE)
        # Numbers that are equal on every path share one symbol.
        key = tuple(zip(arms, sizes))
        number = None if self.in_list else self.symbols.setdefault(key, len(self.symbols))
        return Fresh(number, low, high)

    def enrol(self, sources: Iterable[tuple[Arm, Box]]) -> int:
        """Record what a merged object may be, so that a write to either spoils the other."""
        own = frozenset([(self.site, self.label)])
        if not self.in_list:
            self.members.append({})
            self.cores.append(set())
        for arm, box in sources:
            self.cores[-1].add((arm, box))
            found = self.members[-1].setdefault(arm, {})
            found |= {
                other: blame | own | found.get(other, own) for other, blame in box.closure().items()
            }
        return len(self.members) - 1

    def by_value(self, samples: list[Sample]) -> Form:
        first, identity = samples[0].value, tuple((arm, id(value)) for arm, value in samples)
        if identity in self.slots and not (self.in_choice or self.in_list):
            return forms.Again(self.slots[identity])
        boxes = [(arm, forms.box_of(value)) for arm, value in samples]
        contents = [Sample(arm, arm.content(box)) for arm, box in boxes]
        for _, content in contents:
            if isinstance(content, Spoiled):
                return forms.Same(content)
        slot = self.enrol(boxes)
        origin: Form = forms.Same(None)
        if not self.in_list:
            self.force_handles = True
            origin = self.form([Sample(arm, forms.origin_of(value)) for arm, value in samples])
            self.force_handles = False
        if isinstance(first, Ref):
            form: Form = forms.Contents(slot, origin, first.cls, self.form(contents))
        else:
            shape = self.joint_type(
                samples, lambda array: ArrayType(array.dtype, array.window.dims)
            )
            orders = {forms.order_of(value) for _, value in samples}
            writeable = first.writeable and first.buffer.writeable
            form = forms.ByValue(
                slot, origin, shape, orders.pop() if len(orders) == 1 else None, writeable
            )
        if not self.in_choice:
            self.slots[identity] = slot
        return form

    def growing_list(self, samples: list[Sample]) -> Form:
        lengths = [
            len(v.items) if isinstance(v, Items) else v.length.type.content for _, v in samples
        ]
        length = self.dim([arm for arm, _ in samples], lengths, True)
        tokens = [(arm, value.token) for arm, value in samples if isinstance(value, Rows)]
        for arm, token in tokens:
            if isinstance(content := arm.content(token), Spoiled):
                return forms.Same(content)
        slot = self.enrol(tokens)
        items = [
            Sample(arm, item)
            for arm, value in samples
            for item in (value.items if isinstance(value, Items) else [value.example()])
        ]
        outer, self.in_list = self.in_list, True
        element = self.form(items)
        self.in_list = outer
        return ListForm(slot, length, element)


def _options(arm: Arm, value: Any) -> list[Any]:
    value = resolve(value)
    if not isinstance(value, Choice):
        return [value]
    tags = arm.facts.get(value.tag, range(len(value.options)))
    return [option for tag, option in enumerate(value.options) if tag in tags]


def element_form(items: Sequence[Any], rows: Rows | None = None) -> tuple[Form, list[Box]]:
    """The form that covers some items and the elements of a list, and the boxes in those items."""
    merge, arm = Merge(next(dims.clock), ()), Arm(Block(), facts=current().facts)
    merge.enrol([])
    merge.in_list = True
    examples = [] if rows is None else [rows.example()]
    form = merge.form([Sample(arm, item) for item in (*examples, *items)])
    return form, [box for box in merge.members[0].get(arm, ()) if box.born < merge.time]
