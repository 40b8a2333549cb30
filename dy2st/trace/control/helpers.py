"""A large helper that is called from many places is traced once, as a graph function.

It must be pure: it writes nothing that its caller can see, calls no Python, and returns new
objects. Its arguments are merged as a loop's are, so what all the calls agree on stays a constant.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from dy2st.errors import ConversionError
from dy2st.graph.copying import as_function
from dy2st.graph.ir import Block, Value
from dy2st.graph.ops import control, views
from dy2st.graph.ops.functions import Function, Invoke
from dy2st.graph.ops.indexing import gather
from dy2st.graph.passes.dead_code import remove_dead_code
from dy2st.graph.types import is_differentiable
from dy2st.trace.control.branches import Outcome, inside, run_arm
from dy2st.trace.control.recursion import ERROR, RESULT, Arguments
from dy2st.trace.discoveries import Site, Unroll
from dy2st.trace.merge import forms
from dy2st.trace.merge.arms import present_arm
from dy2st.trace.merge.joint_types import Fresh, Shape
from dy2st.trace.merge.select_input import Arm, Merge, Sample
from dy2st.trace.state import Box, current
from dy2st.trace.values.byte_order import may_be_swapped
from dy2st.trace.values.kinds import (
    Array,
    Buffer,
    Lifted,
    Ref,
    Scalar,
    class_of,
    is_number,
    number_type,
    resolve,
)
from dy2st.trace.values.memory_order import order_of
from dy2st.trace.values.structure import constant_key, is_traced_function, structure_of

MIN_NODES, MIN_TOTAL_NODES, MIN_TOTAL_NODES_IN_A_LOOP = 20, 250, 1600
"""A call costs time that its code in line would not, so a hot loop gives that up later."""
MAX_TEMPLATES, MAX_ARGUMENT_DEPTH, MAX_WASTED_SIZE = 8, 6, 256


@dataclass
class Template:
    entry: forms.Layout
    example: Arguments
    """What the body was traced with."""
    fixed: Arguments
    """The other arguments. They are kept, so that their ids stay theirs."""
    params: list[Value]
    """The entry's flat values, and then the contents of the outside arrays that are written."""
    function: Function
    free: list[Value]
    exit: forms.Layout
    reads: dict[Box, Any]
    """The older boxes that the body depends on, and what they held."""
    written: dict[Box, Any]
    """What a failed check stores, and what each held. An array's content is a parameter."""

    def is_current(self) -> bool:
        now = current().outside.written()
        is_stored_alike = list(self.written) == now and all(
            isinstance(box, Buffer) or box.content is held for box, held in self.written.items()
        )
        return (is_stored_alike or not self.function.may_not_return) and all(
            box.content is content for box, content in self.reads.items()
        )

    def call(self, arguments: Arguments) -> Outcome:
        given = [*self.entry.pack(arguments.get), *(box.content for box in _arrays(self.written))]
        actual = dict(zip(self.params, given))
        outputs = self.function.emit([actual.get(v, v) for v in self.free], self.exit.types())
        results = self.exit.read(flat := forms.Unpacking(outputs))
        for _, box in flat.boxes:
            box.identity = None  # each call makes objects of its own
        return results[RESULT], results[ERROR]


@dataclass
class Helper:
    name: str
    inlined: dict[Site, tuple[Any, int]] = field(default_factory=dict)
    """The nodes that each place has emitted, in the latest round of the loops around it."""
    templates: dict[Hashable, Template] = field(default_factory=dict)
    attempts: int = 0

    def note_inlined(self, site: Site, nodes: int) -> None:
        trips, before = self.inlined.get(site, (None, 0))
        self.inlined[site] = current().trips, nodes + before * (trips == current().trips)

    def is_worth_sharing(self) -> bool:
        trace, total = current(), sum(nodes for _, nodes in self.inlined.values())
        enough = MIN_TOTAL_NODES_IN_A_LOOP if trace.trips else MIN_TOTAL_NODES
        can_try = bool(self.templates) or self.attempts < MAX_TEMPLATES
        return total >= enough and can_try and trace.watcher.is_idle and not trace.handling

    def call(
        self, callee: Hashable, run: Callable[[Arguments], Any], arguments: Arguments, site: Site
    ) -> Outcome:
        """None if the call has to be traced in line."""
        trace = current()
        if trace.knows(Unroll(site)) or not trace.tailors():
            return None
        outlines = {name: _outline(value) for name, value in arguments.items()}
        fixed = {name: arguments[name] for name, outline in outlines.items() if outline is None}
        data = {name: _detached(value) for name, value in arguments.items() if name not in fixed}
        context = tuple(trace.catchers), trace.iterating, trace.twin_depth
        key = callee, *outlines.values(), *map(constant_key, fixed.values()), context
        template = self.templates.get(key)
        entry = _entry([template.example, data] if template else [data], site)
        if template and not template.entry.agrees_with(entry):
            entry = _entry([template.example, data, _vague(data)], site)
            template = None
        if not (template and template.is_current()):
            if self.attempts >= MAX_TEMPLATES:
                return None
            template = self._traced(run, entry, fixed, list(arguments), site)
            self.attempts = self.attempts + 1 if template else MAX_TEMPLATES
            if template is None:
                return None
            self.templates[key] = template
        for box in template.reads:
            Box.get(box)
        trace.could_unroll.add(site)
        return template.call(data)

    def _traced(
        self,
        run: Callable[[Arguments], Any],
        entry: forms.Layout,
        fixed: Arguments,
        names: list[str],
        site: Site,
    ) -> Template | None:
        trace, body = current(), Block()
        start, written = trace.checkpoint(), {box: box.content for box in trace.outside.written()}
        checks = len(trace.outside.finishers)
        params, stored = (
            list(map(Value, entry.types())),
            {b: Value(b.content.type) for b in _arrays(written)},
        )
        flat, example, known = forms.Unpacking(params), Arguments(), set(trace.outside.compared)

        def traced() -> Any:
            trace.facts = {}
            for box, content in stored.items():
                box.set(content)
            example.update(entry.read(flat))
            return run({name: (example | fixed)[name] for name in names})

        with _apart(), trace.noting_reads() as reads:
            try:
                arm = run_arm(body, traced)
                copies = {box for _, box in flat.boxes}
                seen = (box for box in arm.writes if box.born < start.time or box in copies)
                if arm.outcome is None or any(arm.writes[b] is not stored.get(b) for b in seen):
                    return None
                exit = _finish(arm, start.time, site, copies)
            except ConversionError:
                return None
        compared = (other for box in trace.outside.compared - known for other in box.closure())
        if exit is None or not copies.isdisjoint(compared) or not _can_be_shared(body):
            return None
        if len(trace.outside.finishers) > checks:  # a library's answer depends on when it is asked
            return None
        touched = (other for box in reads - copies for other in box.closure())
        older = {box: box.content for box in touched if box.born < start.time and box not in stored}
        function, free = as_function(self.name, body)
        params += stored.values()
        return Template(entry, example, fixed, params, function, free, exit, older, written)


def _arrays(boxes: Iterable[Box]) -> list[Box]:
    return [box for box in boxes if isinstance(box, Buffer) and isinstance(box.content, Value)]


@contextmanager
def _apart() -> Iterator[None]:
    """Emit nodes that reuse none of the caller's, which another caller might not see."""
    trace = current()
    blocks = trace.builder.open_blocks
    trace.builder.open_blocks = [trace.prologue] * len(blocks)
    try:
        yield
    finally:
        trace.builder.open_blocks = blocks


def _outline(value: Any, depth: int = 0) -> Hashable | None:
    """Equal for the arguments that one template serves. None for what is not plain data."""
    value = resolve(value)
    if isinstance(value, Lifted):
        return tuple(map(class_of, value.options))
    if is_number(value):
        return value if type(value) is bool else class_of(value)
    if isinstance(value, Array):
        if may_be_swapped(value):
            return None
        return value.dtype, value.window.dims, order_of(value), value.is_writeable
    if value is None or type(value) is str:
        return (value,)
    if depth > MAX_ARGUMENT_DEPTH or is_traced_function(value):
        return None
    is_made = isinstance(value, Ref) and value.born > 0
    if (structure := structure_of(value.content if is_made else value)) is None:
        return None
    parts = [_outline(part, depth + 1) for part in structure.parts]
    return None if None in parts else (value.cls if is_made else None, structure.key, *parts)


def _detached(value: Any) -> Any:
    """A copy that shares nothing, so that any array of its type could take its place."""
    value = resolve(value)
    if isinstance(value, Array):
        return Array.standing_in(value.read(), order_of(value), value.is_writeable)
    if isinstance(value, Ref):
        return Ref(value.cls, _detached(Box.get(value)))
    structure = structure_of(value)
    return structure.rebuild(list(map(_detached, structure.parts))) if structure else value


def _vague(value: Any, in_list: bool = False) -> Any:
    """With any number in its lists. Else calls that differ in one each would never agree."""
    if isinstance(value, Ref):
        return Ref(value.cls, _vague(value.content, in_list or value.cls is list))
    if in_list and is_number(value) and type(value) is not bool:
        return Scalar(Value(control.generalise(number_type(value))))
    structure = None if isinstance(value, Array) else structure_of(value)
    return (
        structure.rebuild([_vague(it, in_list) for it in structure.parts]) if structure else value
    )


def _entry(calls: list[Arguments], site: Site) -> forms.Layout:
    """Only what came from outside the graph counts as older, since every caller can see that."""
    merge, arms = Merge(current().began, site, in_loop=True), [present_arm() for _ in calls]
    for name in calls[0]:
        merge.add(name, name, (Sample(arm, given[name]) for arm, given in zip(arms, calls)))
    return merge.layout()


def _finish(arm: Arm, time: int, site: Site, copies: set[Box]) -> forms.Layout | None:
    """Give the body its results, unless the caller could tell them from the true ones."""
    merge = Merge(time, site, in_loop=True)
    for key, value in zip((RESULT, ERROR), arm.outcome or ()):
        merge.add(key, key, [Sample(arm, value)])
    layout = merge.layout()
    sources = {box for candidates in merge.aliases.candidates for _, box in candidates}
    parts = [part for form in layout.forms.values() for part in form.walk()]
    if layout.mutual_aliases or any(box in copies or box.born < time for box in sources):
        return None
    if any(isinstance(part, forms.Form) and forms.is_untracked(part) for part in parts):
        return None
    if any(isinstance(n, Fresh) for part in parts if isinstance(part, Shape) for n in part.sizes):
        return None
    with inside(arm):
        arm.block.results = layout.pack(merge.values_in(arm))
    remove_dead_code(arm.block)
    return layout


def _can_be_shared(body: Block) -> bool:
    """A gradient is as large as its array, so a helper that reads little of one stays in line."""
    inputs = set(body.captures())
    for node in body.walk():
        is_check = node.op is control.check or isinstance(node.op, Invoke)
        if node.op is control.call or (node.op.effect and not is_check):
            return False
        if node.op in (views.view, gather) and (source := node.inputs[0]) in inputs:
            wasted = source.type.guessed_size - 4 * node.output.type.guessed_size
            if wasted > MAX_WASTED_SIZE and is_differentiable(source.type):
                return False
    return True
