"""Select-input: one value for each name, from the values that several paths give it.

A `Form` is what those values have in common. It packs any one of them into a flat list of graph
values, and unpacks the results of the `if` or the loop into the merged value.

    the paths give                          form       what crosses the border
    the same object, or equal built-ins     Same       nothing
    numbers of one type                     Number     one scalar
    numbers that can be lifted              LiftedNumber  a tag, and the promoted scalar
    arrays of one dtype and rank            ByValue    one array; unequal sizes get a symbol
    containers of one structure             Parts      their items, one by one
    lists of different lengths              ListForm   columns that grow
    strings that are data, or very many     Codes      their code points
    a hash table, and other dicts or sets   TableForm  two growing lists and an index
    anything else                           Either     a tag, and a form for each kind
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any, NoReturn

from dy2st.errors import NeedsConstants
from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.types import OBJECT
from dy2st.trace.discoveries import MergeByHandle, Site
from dy2st.trace.merge import forms
from dy2st.trace.merge.aliases import Aliases, are_distinct, boxes_in
from dy2st.trace.merge.arms import Arm, Sample, is_older, present_arm
from dy2st.trace.merge.contents import array_type, value_type
from dy2st.trace.merge.entries import Entries, TableForm, unindexed
from dy2st.trace.merge.forms import Form, Same
from dy2st.trace.merge.joint_types import JointTypes, Shape
from dy2st.trace.merge.lifting import LiftedNumber, in_promotion_order, lifted_type, shares_storage
from dy2st.trace.merge.rows import ListForm, Rows
from dy2st.trace.merge.text_forms import form_of_texts, share_codes, texts_as_data
from dy2st.trace.state import UNDEFINED, Box, Untracked, current, note, refuse
from dy2st.trace.values.facts import MAX_OPTIONS
from dy2st.trace.values.kinds import (
    Items,
    Opaque,
    Ref,
    class_of,
    describe,
    is_number,
    number_type,
)
from dy2st.trace.values.members import Members
from dy2st.trace.values.memory_order import order_of
from dy2st.trace.values.pooled import Pooled, is_object
from dy2st.trace.values.structure import constant_key, structure_of

__all__ = ["Arm", "Merge", "Sample", "holding"]

MAX_DEPTH, SHALLOW, MAX_NESTED_OBJECTS = 64, 12, 200


@dataclass(frozen=True)
class Place:
    """Where a value lies: in which variable, and inside what."""

    label: Hashable
    depth: int = 0
    in_choice: bool = False
    in_list: bool = False
    is_table: bool = False
    """It is the content of a dict or set, and not the attributes of an instance."""
    is_origin: bool = False
    """It says which object another value is, or where it lies, so only its identity matters."""
    owners: tuple[frozenset[Sample], ...] = ()
    """The objects around it that are merged by value: for each, which one it is on each path."""

    @property
    def name(self) -> str:
        return f"`{self.label}`" if isinstance(self.label, str) else "A value"


class Merge:
    """Works out the forms for one `if` or loop. What was born before `time` is outside it."""

    def __init__(self, time: int, site: Site, in_loop: bool = False) -> None:
        self.time, self.site, self.in_loop = time, site, in_loop
        self.types, self.aliases = JointTypes(time, in_loop), Aliases(time)
        self.forms: dict[Any, Form] = {}
        self.samples: dict[Any, list[Sample]] = {}
        self.escaped: list[Sample] = []
        """Boxes born inside that outlive the merge, so that their contents must come along."""
        self.slots: dict[Hashable, int] = {}
        """The objects merged so far, by which object each path had."""

    def add(
        self, key: Any, label: Hashable, samples: Iterable[Sample], is_origin: bool = False
    ) -> None:
        self.samples[key] = list(samples)
        is_table = isinstance(key, Ref) and key.cls in (dict, set)
        self.forms[key] = self.form(
            self.samples[key], Place(label, is_table=is_table, is_origin=is_origin)
        )
        while self.escaped:
            arm, box = self.escaped.pop()
            for part in (box, *box.companions):
                if part not in self.forms:
                    self.add(part, label, [Sample(arm, arm.content(part))], part is not box)

    def add_box(self, box: Box, arms: Iterable[Arm]) -> None:
        self.add(box, box.label, (Sample(arm, arm.content(box)) for arm in arms))

    def values_in(self, arm: Arm) -> Callable[[Any], Any]:
        return lambda key: dict(self.samples[key]).get(arm, UNDEFINED)

    def layout(self) -> forms.Layout:
        return forms.Layout(self.forms, self.aliases.outer(self.forms), self.aliases.mutual())

    def form(self, samples: list[Sample], place: Place) -> Form:
        """Sort the values by kind. One kind has a form of its own, and several make a Choice."""
        given, samples = samples, [sample for sample in samples if sample.value is not UNDEFINED]
        if lost := _untracked(samples):
            return lost
        if not samples or self.is_unchanged(samples):
            return Same(samples[0].value if samples else UNDEFINED)
        is_large_tree = place.depth > SHALLOW and len(self.aliases.sources) > MAX_NESTED_OBJECTS
        if place.depth > MAX_DEPTH or is_large_tree:
            self.too_deep(place)
        every = [option for sample in given for option in sample.options()]
        options = [option for option in every if option.value is not UNDEFINED]
        values = [value for _, value in options]
        kinds = forms.Kinds(
            self.lifted(options, place),
            self.handles(options, place),
            texts_as_data(values),
            _are_hashed(values, place),
        )
        groups: dict[Hashable, list[Sample]] = {}
        for option in options:
            groups.setdefault(kinds.of(option.value), []).append(option)
        in_choice = place.in_choice or len(options) > len(samples) or len(groups) > 1
        inner = replace(place, depth=place.depth + 1, in_choice=in_choice)
        if len(groups) > 1:
            _report_choice([group[0].value for group in groups.values()], place)
        slots = {key: self.form_of_kind(group, kinds, inner) for key, group in groups.items()}
        # A view is checked only on the paths that make it, so a later merge must know the others.
        is_guarded = len(options) < len(every) and not (place.is_origin or place.in_list)
        if not slots or (is_guarded and any(form.has_views for form in slots.values())):
            slots[UNDEFINED] = Same(UNDEFINED)
        first, *others = slots.values()
        return forms.Either(tuple(slots), (first, *others), kinds) if others else first

    def too_deep(self, place: Place) -> NoReturn:
        """Objects that link in a circle cannot be copied. They become rows, or stay themselves."""
        boxes = [box for found in self.aliases.sources for _, box in found]
        current().pool_instances(boxes)
        if any(box.born < self.time for box in boxes):
            current().discover(MergeByHandle(self.site, place.label))
        reason = f"{place.name} holds itself, or nests too deeply."
        refuse(reason, "keep its items in a list.", cls=NeedsConstants)

    def form_of_kind(self, samples: list[Sample], kinds: forms.Kinds, place: Place) -> Form:
        first = samples[0].value
        if self.is_unchanged(samples):
            return Same(first)
        if is_number(first):
            if kinds.lifted:
                return self.lifted_numbers(samples, kinds.lifted, place)
            return self.numbers(samples, place)
        if isinstance(first, Value):
            return self.graph_values(samples, place)
        if isinstance(first, Opaque):
            return forms.Object(OBJECT, first.cls)
        if kinds.texts(first) and not share_codes(texts := [v for _, v in samples], self.time):
            return form_of_texts(texts)
        if kinds.hashes:
            return self.hash_table(samples, place)
        if is_object(first) and forms.box_of(first) not in kinds.handles:
            return self.by_value(samples, place)
        if type(first) in (Items, Rows) and not _have_one_length(samples):
            return self.growing_list(samples, place)
        if isinstance(first, Box) and not isinstance(first, Pooled):
            return self.escape(samples[0], place)
        return self.parts(samples, place)

    def is_unchanged(self, samples: list[Sample]) -> bool:
        first = samples[0].value
        return all(value is first for _, value in samples) and is_older(first, self.time)

    def lifted(self, samples: list[Sample], place: Place) -> Shape | None:
        """The one type that the numbers among these values become, if they have several."""
        numbers = [value for _, value in samples if is_number(value)]
        if len(set(map(class_of, numbers))) < 2 or (kind := lifted_type(numbers)) is None:
            return None
        note("lifted", f"{place.name} is lifted to {kind.scalar_class.__name__}")
        return Shape(kind)

    def handles(self, samples: list[Sample], place: Place) -> frozenset[Box]:
        """The arrays and containers that keep their identity, rather than merge by value."""
        objects = [value for _, value in samples if is_object(value)]
        boxes = frozenset(map(forms.box_of, objects))
        outer = frozenset(box for box in boxes if box.born < self.time)
        if place.is_origin or current().knows(MergeByHandle(self.site, place.label)):
            # One born in a loop or for a list stands for many objects, so it has no one identity.
            return outer if self.in_loop or place.in_list else boxes
        views = {found.key for found in map(structure_of, objects) if found}
        return outer if len(boxes) == 1 and len(views) <= 1 else frozenset()

    def lifted_numbers(self, samples: list[Sample], lifted: Shape, place: Place) -> Form:
        classes = in_promotion_order({class_of(value) for _, value in samples})
        narrower = tuple(
            None
            if shares_storage(cls, lifted.scalar.dtype)
            else self.numbers([s for s in samples if class_of(s.value) is cls], place)
            for cls in classes
        )
        return LiftedNumber(forms.Number(lifted), classes, narrower)

    def numbers(self, samples: list[Sample], place: Place) -> Form:
        first = samples[0].value
        keys = {constant_key(value) for _, value in samples}
        if len(keys) == 1 and is_older(first, self.time):
            return Same(first)
        typed = [Sample(arm, number_type(value)) for arm, value in samples]
        return forms.Number(self.types.shape(typed, place.in_list))

    def graph_values(self, samples: list[Sample], place: Place) -> Form:
        """The contents of a buffer, or one of the numbers that place a view."""
        first = samples[0].value
        if isinstance(first, Constant) and all(value == first for _, value in samples):
            return Same(first)
        typed = [Sample(arm, value_type(value)) for arm, value in samples]
        return forms.Leaf(self.types.shape(typed, place.in_list))

    def by_value(self, samples: list[Sample], place: Place) -> Form:
        """A new array, container or instance that holds what the path's own one held."""
        identity = tuple((arm, id(value)) for arm, value in samples)
        is_unconditional = not (place.in_choice or place.in_list)
        if is_unconditional and identity in self.slots:
            return forms.Again(self.slots[identity])
        boxes = [Sample(arm, forms.box_of(value)) for arm, value in samples]
        contents = [Sample(arm, arm.content(box)) for arm, box in boxes]
        if lost := _untracked(contents):
            return lost

        slot = self.aliases.enrol(boxes, MergeByHandle(self.site, place.label), place.in_list)
        origins = [Sample(arm, forms.origin_of(value, arm.content)) for arm, value in samples]
        origin = self.form(origins, replace(place, is_origin=True))
        if isinstance(origin, Same) and isinstance(lost := origin.value, Untracked):
            origin = Same(replace(lost, blame=lost.blame | {MergeByHandle(self.site, place.label)}))
        identities = [Sample(arm, forms.identity_of(value, arm.content)) for arm, value in samples]
        lineage = forms.Lineage(origin, self.form(identities, replace(place, is_origin=True)))
        first = samples[0].value
        form: Form
        if isinstance(first, Ref):
            if (owner := frozenset(boxes)) in place.owners:
                self.too_deep(place)
            inner = replace(place, is_table=first.cls in (dict, set), owners=(*place.owners, owner))
            form = forms.Contents(
                slot, lineage, first.cls, self.form(contents, inner), first.maxlen
            )
        else:
            typed = [Sample(arm, array_type(v, arm.content(v.buffer))) for arm, v in samples]
            order, *other_orders = {order_of(value) for _, value in samples}
            shape = self.types.shape(typed, place.in_list)
            writeable = forms.joint_writeability([value for _, value in samples])
            form = forms.ByValue(slot, lineage, shape, None if other_orders else order, writeable)
        if is_unconditional:
            self.slots[identity] = slot
        return form

    def hash_table(self, samples: list[Sample], place: Place) -> Form:
        tables = [Sample(arm, unindexed(value)) for arm, value in samples]
        if _have_one_length([Sample(arm, table.keys) for arm, table in tables]):
            arm, first = tables[0]  # their keys and values must become lists all the same
            tables.append(Sample(arm, replace(first, keys=Rows.empty(), values=Rows.empty())))
        return TableForm(self.parts(tables, place))

    def growing_list(self, samples: list[Sample], place: Place) -> Form:
        tables = [Sample(arm, value) for arm, value in samples if isinstance(value, Rows)]
        tokens = [Sample(arm, rows.token) for arm, rows in tables]
        if lost := _untracked([Sample(arm, arm.content(token)) for arm, token in tokens]):
            return lost
        slot = self.aliases.enrol(tokens, MergeByHandle(self.site, place.label), place.in_list)
        lengths = [Sample(arm, value.size) for arm, value in samples]
        length = self.types.size(lengths, place.in_list)
        items = [Sample(arm, item) for arm, value in samples for item in value.examples()]
        element = self.form(items, replace(place, in_list=True))
        is_queue = not place.in_list and any(rows.is_queue for _, rows in tables)
        distinct = all(are_distinct(sample, self.aliases) for sample in samples)
        arrangement, *others = {v.arrangement if isinstance(v, Rows) else None for _, v in samples}
        is_kept = element.has_objects and not (others or place.in_list)
        return ListForm(slot, length, element, is_queue, distinct, arrangement if is_kept else None)

    def escape(self, sample: Sample, place: Place) -> Form:
        """A box that was born inside: a closure's cell, an iterator, or an object's handle."""
        if self.in_loop or place.in_list:
            reason = "A closure or iterator that was made in a loop is used after its trip."
            return Same(Untracked(reason, "make it before the loop."))
        self.escaped.append(sample)
        return Same(sample.value)

    def parts(self, samples: list[Sample], place: Place) -> Form:
        """Values of one structure merge part by part. Those with none are equal constants."""
        first, arms = samples[0].value, [arm for arm, _ in samples]
        structures = [found for _, value in samples if (found := structure_of(value))]
        if not structures:
            return Same(first)
        columns = zip(*(structure.parts for structure in structures))
        parts = tuple(self.form(list(map(Sample, arms, column)), place) for column in columns)
        if isinstance(first, FunctionType) and (lost := list(filter(forms.is_untracked, parts))):
            return lost[0]
        return forms.Parts(structures[0].key, parts, structures[0].rebuild)


def _untracked(samples: list[Sample]) -> Form | None:
    """What the tracer has lost track of on one path, it has lost after the merge."""
    return next((Same(value) for _, value in samples if isinstance(value, Untracked)), None)


def _are_hashed(contents: list[Any], place: Place) -> bool:
    if not (place.is_table and all(isinstance(it, dict | Members | Entries) for it in contents)):
        return False
    keys = {found.key for found in map(structure_of, contents) if found}
    return Entries in map(type, contents) or len(keys) > MAX_OPTIONS


def _have_one_length(lists: list[Sample]) -> bool:
    return all(isinstance(value, Items) and value.size == lists[0].value.size for _, value in lists)


def _report_choice(examples: list[Any], place: Place) -> None:
    if len(examples) > MAX_OPTIONS:
        current().pool_instances(examples)
        refuse(
            f"{place.name} can be more than {MAX_OPTIONS} different kinds of value here.",
            "give it one type on every path.",
            f"it is {describe(examples[0])}, or {describe(examples[-1])}, and so on",
            cls=NeedsConstants,
        )
    if not place.is_origin:
        note("choice", f"{place.name} is {' or '.join(map(describe, examples))}")


def holding(rows: Rows, items: Sequence[Any]) -> Rows:
    """The same list, with an element form wide enough for some new items too."""
    merge, arm = Merge(next(dims.clock), ()), present_arm()
    slot = merge.aliases.enrol([Sample(arm, rows.token)], None, in_list=False)
    samples = [Sample(arm, item) for item in (*rows.examples(), *items)]
    element = merge.form(samples, Place(None, in_list=True))
    distinct = rows.distinct and are_distinct(
        Sample(arm, tuple(items)), merge.aliases, rows.token.aliases
    )
    if isinstance(element, Same) and rows.element == Same(UNDEFINED) and len(items) == 1:
        boxes = list(boxes_in(Sample(arm, items[0])))  # the one item stays as its own handle
        distinct = None not in boxes and len(set(boxes)) == len(boxes)
    for source, blame in merge.aliases.outer()[slot].items():
        rows.token.add_alias(source, blame)
        if source.pooling:
            current().could_pool[source.pooling] = None
    return replace(rows.converted(element), distinct=distinct)
